"""When ticks are due in real time."""

import math
import time
from collections.abc import Callable

_BINS_AN_OCTAVE = 16
_OCTAVES = 32  # of microseconds: over an hour


def time_with_sleep() -> float:
    """Seconds on a clock that, unlike time.monotonic, runs on while the computer is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Lateness:
    """How late ticks woke, in bins 4% wide so that it never grows."""

    def __init__(self) -> None:
        self._bins = [0] * (_BINS_AN_OCTAVE * _OCTAVES)
        self.worst = 0.0

    def add(self, seconds: float) -> None:
        self.worst = max(self.worst, seconds)
        position = math.ceil(math.log2(max(seconds * 1e6, 1)) * _BINS_AN_OCTAVE)
        self._bins[min(position, len(self._bins) - 1)] += 1

    def quantile(self, share: float) -> float:
        remaining = share * sum(self._bins)
        for position, count in enumerate(self._bins):
            remaining -= count
            if count and remaining <= 0:
                return min(math.pow(2, position / _BINS_AN_OCTAVE) / 1e6, self.worst)
        return 0.0

    def to_json(self) -> dict[str, float]:
        return {"median": self.quantile(0.5), "p99": self.quantile(0.99), "worst": self.worst}


class Pace:
    """Deadlines at whole periods from the first tick, so that lateness never adds up.

    A deadline that is missed by half a period is an overrun. It is left out, so ticks never come in a burst.
    """

    def __init__(
        self,
        period: float,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.period = period
        self.overruns = 0
        self.lateness = Lateness()
        self._clock = clock
        self._sleep = sleep
        self._origin: float | None = None
        self._slot = 0

    def remaining(self) -> float:
        """Seconds until the next tick is due."""
        return 0.0 if self._origin is None else self._origin + self._slot * self.period - self._clock()

    def wait(self) -> float:
        """Sleep until the next deadline, and return the seconds since the first."""
        if self._origin is None:
            self._origin = self._clock()
            self._slot = 1
            return 0.0
        if (remaining := self.remaining()) > 0:
            self._sleep(remaining)
        now = self._clock() - self._origin
        self.lateness.add(now - self._slot * self.period)
        nearest = max(self._slot, round(now / self.period))
        self.overruns += nearest - self._slot
        self._slot = nearest + 1
        return now

    def restart(self) -> None:
        """Go on after a deliberate gap, which is not an overrun."""
        if self._origin is not None:
            self._slot = math.floor((self._clock() - self._origin) / self.period) + 1
