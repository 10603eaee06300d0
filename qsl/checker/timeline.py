"""Which rows a window or a span covers, and how to name a row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl import core

Times = NDArray[np.int64]


@dataclass(frozen=True)
class Interval:
    """The rows from `start` to `end`, both included, and their times in seconds if the trace has any."""

    start: int
    end: int
    start_time: float | None
    end_time: float | None

    def __str__(self) -> str:
        is_single = self.start == self.end
        rows = f"row {self.start}" if is_single else f"rows {self.start} to {self.end}"
        if self.start_time is None or self.end_time is None:
            return f"{'at' if is_single else 'on'} {rows}"
        start, end = _in_seconds(self.start_time), _in_seconds(self.end_time)
        return f"at {start} ({rows})" if is_single else f"from {start} to {end} ({rows})"


class Timeline:
    def __init__(self, rows: int, microseconds: Times | None) -> None:
        self.rows, self.is_timed = rows, microseconds is not None
        self.times: Times = read_only(np.empty(0, np.int64) if microseconds is None else microseconds)

    def extent(self, in_steps: bool) -> int:
        """The distance from the first row to the last."""
        return self.rows - 1 if in_steps else int(self.times[-1] - self.times[0])

    def after(self, row: int, distance: int, in_steps: bool) -> int:
        """The first row, from `row` on, at least `distance` after it; one past the last if there is none."""
        if in_steps or distance > self.extent(in_steps):
            return min(row + distance, self.rows) if in_steps else self.rows
        return max(row, int(np.searchsorted(self.times, self.times[row] + distance, "left")))

    def before(self, row: int, distance: int, in_steps: bool) -> int:
        """The last row, up to `row`, at least `distance` before it; -1 if there is none."""
        if in_steps or distance > self.extent(in_steps):
            return max(row - distance, -1) if in_steps else -1
        return min(row, int(np.searchsorted(self.times, self.times[row] - distance, "right")) - 1)

    def window(self, node: core.Temporal, row: int) -> range:
        """The rows that `node` looks at from `row`, the nearest first."""
        window = core.Window(1, 1) if isinstance(node, core.Next) else node.window
        seek, end, step = (self.before, -1, -1) if node.past else (self.after, self.rows, 1)
        beyond = end if window.high is None else seek(row, window.high + 1, window.in_steps)
        return range(seek(row, window.low, window.in_steps), beyond, step)

    def overrun(self, window: core.Window, past: bool) -> range:
        """The rows whose window reaches off the trace or, if it has no upper bound, begins off it."""
        reach = window.low if window.high is None else window.high
        if past:
            return range(self.after(0, reach, window.in_steps))
        return range(self.before(self.rows - 1, reach, window.in_steps) + 1, self.rows)

    def seconds(self, row: int) -> float | None:
        return int(self.times[row]) / 1e6 if self.is_timed else None

    def describe(self, first: int, last: int | None = None) -> str:
        return str(self.interval(first, first if last is None else last))

    def interval(self, first: int, last: int) -> Interval:
        return Interval(first, last, self.seconds(first), self.seconds(last))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that is one type to numba, whoever owns the array, so that a kernel is compiled once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _in_seconds(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + " s"
