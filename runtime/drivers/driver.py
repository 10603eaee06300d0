"""The one interface between the control loop and any robot."""

import math
import signal
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from acl import Commands, Readings, Results, Robot
from qsl.errors import Error

# After a longer gap in its commands a robot's own watchdog may have stopped it, and it must stay stopped.
LONGEST_STALL = 1.0
REST = "rest"  # the action of an actuator that has no command


class DriverError(Error):
    """The robot cannot be reached, or has stopped answering."""


def refuse_exit(error: BaseException) -> None:
    """A driver's sys.exit(0) would pass for a success. Only a worker that is told to end may exit."""
    if isinstance(error, SystemExit) and error.code != 128 + signal.SIGTERM:
        raise DriverError(f"the driver called sys.exit({error.code!r})") from error


class ImpossibleScene(Error):
    """A simulator's settings and seed leave no way to lay out its scene."""


class Setting(NamedTuple):
    """A number of a simulator that `--set` and `acl falsify` can choose."""

    default: float | None  # None where the seed draws it
    low: float = -math.inf
    high: float = math.inf
    help: str = ""


@dataclass(frozen=True)
class Observation:
    time: float
    readings: Readings
    # Seconds since each reading was measured; one that is left out is fresh.
    ages: Mapping[str, float] = field(default_factory=dict)
    # A simulator's true state. It is recorded for judging a run and never shown to a program.
    truth: Mapping[str, float | str] = field(default_factory=dict)
    # The goals that have ended, by number. Giving one again does no harm.
    results: Results = field(default_factory=dict)


@dataclass(frozen=True)
class Options:
    """What the command line says about any robot; a driver takes what applies to it."""

    seed: int = 0
    gui: bool = False
    # Those that were chosen, and the defaults of the others that the driver's class declares.
    settings: Mapping[str, float] = field(default_factory=dict)


class Driver(ABC):
    """A robot, made as `Driver(argument, options)` from `--robot KIND:ARGUMENT`.

    Making one touches no hardware, so programs can be checked against `robot` with nothing attached.
    Once open, the loop calls `read` and then `write` on every tick. Neither may block.
    """

    robot: Robot
    period: float  # seconds a tick
    simulated: bool = False  # it keeps its own time, so the loop need not wait between ticks
    stale_after: float = 0.5  # the age in seconds beyond which a reading counts as missing
    text_sensors: Collection[str] = ()  # the sensors whose readings are text
    exploring: str = ""  # the ARGUMENT that `acl explore` uses when none is given
    environment_code: str = ""  # `acl train` reuses no episode that was run under other code
    ran_out: str = "the log has run out"  # what it means when `read` gives None
    longest_episode: float = math.inf  # seconds after which a simulator ends an episode by itself
    settings: Mapping[str, Setting] = {}  # by name; their values come in `options.settings`

    # These two are kept by the runtime.
    created_with: Options | None = None
    highest_goal_number: int = 0

    def __init__(self, argument: str = "", options: Options | None = None) -> None:
        self.argument, self.options = argument, options or Options()

    def open(self) -> None:  # noqa: B027
        """Connect, and leave every actuator at rest."""

    @abstractmethod
    def read(self, now: float) -> Observation | None:
        """The latest readings, or None when a log has run out.

        `now` is seconds since the first tick. A simulated robot answers with its own time instead.
        """

    @abstractmethod
    def write(self, commands: Commands) -> None:
        """Apply these commands and rest every other actuator. A simulated robot then moves on a period.

        Start a goal when its number appears, and cancel it when the number goes. Answer it either way.
        """

    def late_sensors(self) -> Mapping[str, str]:
        """By sensor, what to tell a user whose program lacked a reading because of its age."""
        return {}

    def is_at_rest(self) -> bool | None:
        """Whether a simulator's scene has stopped moving. With None, that is judged from its signals."""
        return None

    def close(self) -> None:  # noqa: B027
        """Cancel every goal, rest every actuator and disconnect. It may be called twice, or after a fault."""

    def __enter__(self) -> Self:
        try:
            self.open()
        except BaseException as error:
            self.close()
            refuse_exit(error)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
