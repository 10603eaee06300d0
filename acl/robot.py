"""What the language knows of a robot: its sensors, its actions and their limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from qsl.errors import Source

# A reading that is absent, None or NaN is missing.
Readings: TypeAlias = Mapping[str, float | str | None]


class Command(NamedTuple):
    action: str
    arguments: tuple[float, ...] = ()


# By actuator. One that is left out is at rest.
Commands: TypeAlias = Mapping[str, Command]


@dataclass(frozen=True)
class Action:
    """A primitive: it commands one actuator for as long as it runs."""

    actuator: str
    parameters: Sequence[str] = ()
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    help: str = ""


@dataclass(frozen=True)
class Robot:
    sensors: Sequence[str]
    actions: Mapping[str, Action]
    name: str = "robot"
    library: Source | None = None  # ACL that is loaded with the robot
    at_rest: Mapping[str, str] = field(default_factory=dict)  # by actuator, in words: "stops", "holds"
    unavailable: Mapping[str, str] = field(default_factory=dict)  # sensors that it lacks, each with why
    sensor_help: Mapping[str, str] = field(default_factory=dict)
