"""When a stream's signals go stale."""

from __future__ import annotations

import math
from collections import deque
from itertools import islice, pairwise
from typing import NamedTuple

from qsl.traces.pace import (
    JITTER,
    REMEMBERED_SAMPLES,
    RUN,
    SHORTEST_SILENCE,
    SILENT_PERIODS,
    are_steady,
    silence_limit,
)

_LEAST_SILENCES = {"steady": SHORTEST_SILENCE, "never": math.inf}


class Stale(NamedTuple):
    """A signal that went stale before or on `row`."""

    signal: str
    row: int
    time: float  # the last moment at which it had a value, in seconds


class Silence:
    """One signal's. `taken` has the times of its latest samples."""

    def __init__(self, setting: int | str = "steady") -> None:
        self._follows_pace = setting == "steady"
        self.taken: deque[int] = deque(maxlen=REMEMBERED_SAMPLES if self._follows_pace else 1)
        self._least = _LEAST_SILENCES[setting] if isinstance(setting, str) else setting
        self._is_slow = False
        self._expiry = (-math.inf, math.inf)  # a sample's time, and the first instant when it is too old

    def expiry(self, now: int) -> float:
        """The first instant at which the latest sample is too old; it may be inf if that is after `now`."""
        if not self.taken or (silence := now - self.taken[-1]) <= self._least:
            return math.inf
        latest = self.taken[-1]
        if self._expiry[0] != latest:
            if self._follows_pace and self._keeps_pace(silence):
                return math.inf
            limit = silence_limit(self.taken) if self._follows_pace else self._least
            self._expiry = latest, latest + limit + 1
        return self._expiry[1]

    def horizon(self, now: int, shortest: float) -> float:
        """An instant up to which it cannot go stale, if no rows come closer together than `shortest`."""
        limit = SILENT_PERIODS * shortest
        is_slow = self._follows_pace and limit > self._least and self._is_no_faster(shortest)
        if is_slow and self.taken[-1] + limit > now:
            return self.taken[-1] + limit
        if not self.taken:
            return now + self._least
        latest = self.taken[-1]
        if self._expiry[0] != latest:
            return latest + self._least
        return min(now + self._least, self._expiry[1] - 1 if self._expiry[1] > now else math.inf)

    def interrupt(self) -> None:
        """A row has come that `horizon` was not told to expect."""
        self._is_slow = False

    def _is_no_faster(self, shortest: float) -> bool:
        """Once its latest run of intervals is this slow, so is every later one."""
        if not self._is_slow and len(intervals := self._latest_run()) == RUN:
            self._is_slow = min(intervals) >= shortest and max(intervals) <= JITTER * min(intervals)
        return self._is_slow

    def _keeps_pace(self, silence: int) -> bool:
        """This spares a slow, steady signal the search for its period on every sample."""
        return len(intervals := self._latest_run()) == RUN and are_steady([*intervals, silence])

    def _latest_run(self) -> list[int]:
        return [later - earlier for later, earlier in pairwise(islice(reversed(self.taken), RUN + 1))]
