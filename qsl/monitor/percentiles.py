"""The percentile of the samples in a window of the past."""

import math
from collections import deque

from sortedcontainers import SortedList


class Percentile:
    def __init__(self, percent: float, span: float) -> None:
        self.share, self.span = percent / 100, span
        self.ordered = SortedList()
        self.recent: deque[tuple[int, float]] = deque()
        self.gap: int | None = None  # the latest instant that was unknown
        self.is_missing = False

    def step(self, now: int, is_sample: bool, value: float, during: int) -> float:
        """`during` is 0, 1 or 2 for false, unknown or true."""
        self.is_missing = during == 1 or (during == 2 and value != value)
        if self.is_missing:
            self.gap = now
        elif is_sample and during:
            self.ordered.add(value)
            if self.span < math.inf:
                self.recent.append((now, value))
        while self.recent and self.recent[0][0] < now - self.span:
            self.ordered.remove(self.recent.popleft()[1])
        if not self.ordered or (self.gap is not None and self.gap >= now - self.span):
            return math.nan
        below, part = divmod(self.share * (len(self.ordered) - 1), 1)
        low: float = self.ordered[int(below)]
        high: float = self.ordered[int(below) + 1] if part else low
        return low if low == high else low * (1 - part) + high * part

    def linger(self, end: int) -> None:
        if self.is_missing:
            self.gap = end

    def next_change(self, now: int) -> float:
        """When the oldest sample, or a gap that has ended, leaves the window."""
        leaving = [self.recent[0][0]] if self.recent else []
        if self.gap is not None and not self.is_missing and self.gap >= now - self.span:
            leaving.append(self.gap)
        return min(leaving, default=math.inf) + self.span + 1
