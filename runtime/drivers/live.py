"""What the drivers of real robots share: waiting to connect, lasting trouble, short presses and limits."""

import math
import time
from collections.abc import Iterator

from acl import Commands, Readings, Robot
from runtime.drivers.driver import LONGEST_STALL, DriverError

LONGEST_GAP = 1.5 * LONGEST_STALL  # between commands, after which no motion resumes

_POLL = 0.005


def polling(seconds: float, every: float = _POLL) -> Iterator[None]:
    """Go round for this long, and once more after the last sleep. Only for opening and closing."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(every)
        yield


class FaultTimer:
    """Expires when a fault has lasted for `seconds` on end.

    That takes three ticks at least, so that a pause of this process is not held against the robot.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._asked = time.monotonic()
        self._spent = 0.0

    def expired(self, wrong: bool) -> bool:
        now = time.monotonic()
        self._spent = self._spent + min(now - self._asked, 0.4 * self._seconds) if wrong else 0.0
        self._asked = now
        return self._spent > self._seconds


class Switches:
    """A Boolean that changed and changed back between two ticks is seen in its other state for one tick.

    `note` every sample as it comes, and pass each tick's latest readings through `seen`. A Boolean is a
    reading of 0 or 1, and any other passes as it is.
    """

    def __init__(self) -> None:
        self._shown: dict[str, object] = {}  # on the last tick, or else the first sample
        self._since: set[tuple[str, bool]] = set()

    def note(self, samples: Readings) -> None:
        for name, value in samples.items():
            self._shown.setdefault(name, value)
            if value in (0, 1):
                self._since.add((name, bool(value)))

    def seen(self, latest: Readings) -> dict[str, float | str | None]:
        readings = dict(latest)
        for name, state in self._since:
            if latest.get(name) == self._shown.get(name) == (not state):
                readings[name] = float(state)
        self._shown, self._since = {**readings}, set()
        return readings


class Setpoints:
    """Turns the commands of primitives into arguments by action, within their limits.

    The loop aborts a program that has stalled, but this process can also be frozen between the loop's look at
    the clock and the write. Going on then would move a robot that its watchdog has long since stopped.
    """

    def __init__(self, robot: Robot) -> None:
        self._actions = robot.actions
        self._moved: float | None = None

    def of(self, commands: Commands) -> dict[str, list[float]]:
        now = time.monotonic()
        if commands and self._moved is not None and now - self._moved > LONGEST_GAP:
            raise DriverError(
                f"no command went out for {now - self._moved:.1f} s, so the motion will not resume"
            )
        self._moved = now if commands else None
        return {
            name: self._limited(name, arguments) for name, arguments, goal in commands.values() if not goal
        }

    def _limited(self, name: str, arguments: tuple[float, ...]) -> list[float]:
        action = self._actions[name]
        if not all(map(math.isfinite, arguments)):
            raise DriverError(f"{name} cannot take {', '.join(map(str, arguments))}")
        limits = (action.limits[parameter] for parameter in action.parameters)
        return [max(low, min(high, value)) for value, (low, high) in zip(arguments, limits, strict=True)]
