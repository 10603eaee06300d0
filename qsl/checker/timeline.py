"""Which rows a window or a span covers, and how to name a row.

Inside the checker a row is any instant that is evaluated. `log_row` gives the log's own number for one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.instants import Instants
from qsl.core.timing import counts_rows
from qsl.wording import in_seconds

Times = NDArray[np.int64]


@dataclass(frozen=True)
class Interval:
    """The rows from `start` to `end`, both included, and their times in seconds if the trace has any.

    An end that lies between two rows has its own time, and the number of the row before it.
    """

    start: int
    end: int
    start_time: float | None
    end_time: float | None

    def __str__(self) -> str:
        is_single = self.start == self.end
        rows = f"row {self.start}" if is_single else f"rows {self.start} to {self.end}"
        if self.start_time is None or self.end_time is None:
            return f"{'at' if is_single else 'on'} {rows}"
        start, end = in_seconds(self.start_time), in_seconds(self.end_time)
        return f"at {start} ({rows})" if is_single and start == end else f"from {start} to {end} ({rows})"


class Timeline:
    def __init__(self, rows: int, microseconds: Times | None, instants: Instants | None = None) -> None:
        self.rows, self.is_timed, self.instants = rows, microseconds is not None, instants
        self.times: Times = read_only(np.empty(0, np.int64) if microseconds is None else microseconds)

    def extent(self, in_steps: bool) -> int:
        """The distance from the first row to the last."""
        return self.rows - 1 if in_steps else int(self.times[-1] - self.times[0])

    def after(self, row: int, distance: int, in_steps: bool) -> int:
        """The first row, from `row` on, at least `distance` after it; one past the last if there is none."""
        if in_steps:
            return self._stepped(row, distance)
        if distance > self.extent(in_steps):
            return self.rows
        return max(row, int(np.searchsorted(self.times, self.times[row] + distance, "left")))

    def before(self, row: int, distance: int, in_steps: bool) -> int:
        """The last row, up to `row`, at least `distance` before it; -1 if there is none."""
        if in_steps:
            return self._stepped(row, -distance)
        if distance > self.extent(in_steps):
            return -1
        return min(row, int(np.searchsorted(self.times, self.times[row] - distance, "right")) - 1)

    def _stepped(self, row: int, steps: int) -> int:
        if self.instants is None:
            return min(max(row + steps, -1), self.rows)
        step, rows = int(self.instants.step[row]) + steps, self.instants.steps
        return -1 if step < 0 else int(rows[step]) if step < len(rows) else self.rows

    def window(self, node: core.Temporal, row: int) -> range:
        """The rows that `node` looks at from `row`, the nearest first."""
        seek, end, step = (self.before, -1, -1) if node.past else (self.after, self.rows, 1)
        if isinstance(node, core.Next):
            neighbour = seek(row, 1, True) if counts_rows(node) else row + step
            return range(neighbour, end if neighbour == end else neighbour + step, step)
        window = node.window
        if window == core.Window():
            return range(row, end, step)
        near = seek(row, window.low, window.in_steps)
        beyond = end if window.high is None else seek(row, window.high + 1, window.in_steps)
        held = self._held_into(node, row)
        # Within a piece, the row at its other end has the same value and is in the window.
        if held is not None and (near == beyond or not self._is_between(held)):
            near, beyond = (near, held - 1) if node.past else (held, beyond)
        return range(near, beyond, step)

    def _held_into(self, node: core.Windowed, row: int) -> int | None:
        if self.instants is None or node.window.in_steps or (node.past and node.window.high is None):
            return None
        held = int(self.instants.held_into(node.window, node.past, slice(row, row + 1))[0])
        return None if held < 0 else held

    def _is_between(self, row: int) -> bool:
        return self.instants is not None and not self.instants.is_row[row]

    def overrun(self, window: core.Window, past: bool) -> range:
        """The rows whose window reaches off the trace or, if it has no upper bound, begins off it."""
        reach = window.low if window.high is None else window.high
        if not reach:
            return range(0)
        if past:
            return range(self.after(0, reach, window.in_steps))
        if window.in_steps:
            return range(max(self.before(self.rows - 1, reach - 1, True), 0), self.rows)
        return range(self.before(self.rows - 1, reach, False) + 1, self.rows)

    def log_row(self, row: int) -> int:
        return row if self.instants is None else max(int(self.instants.held[row]), 0)

    def locate(self, log_row: int, seconds: float | None) -> int:
        """The row that has this `log_row` and these `seconds`."""
        if self.instants is None or seconds is None:
            return log_row
        first = int(np.searchsorted(self.times, round(seconds * 1e6)))
        return first if self._is_between(first) else int(self.instants.position(np.array(log_row)))

    def seconds(self, row: int) -> float | None:
        return int(self.times[row]) / 1e6 if self.is_timed else None

    def describe(self, first: int, last: int | None = None) -> str:
        return str(self.interval(first, first if last is None else last))

    def describe_window(self, node: core.Windowed, row: int) -> str:
        """With its true ends, where they fall in a pause."""
        rows = self.window(node, row)
        first, last = sorted((rows[0], rows[-1]))
        if self.instants is None or node.window.in_steps:
            return self.describe(first, last)
        reach = np.array(
            [node.window.low, self.extent(False) if node.window.high is None else node.window.high]
        )
        ends = np.sort(self.times[row] + (-reach if node.past else reach)).clip(self.times[0], self.times[-1])
        ends = np.where(self.instants.in_pause(ends), ends, self.times[[first, last]])
        return str(Interval(self.log_row(first), self.log_row(last), *(ends / 1e6).tolist()))

    def interval(self, first: int, last: int) -> Interval:
        """A run that lasts right up to a row of the log ends on the row before, as among steady rows."""
        if self.instants is not None and last + 1 < self.rows and self.instants.is_row[last + 1]:
            latest = self._stepped(last, 0)
            last = latest if first <= latest <= last else last
        return Interval(self.log_row(first), self.log_row(last), self.seconds(first), self.seconds(last))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that is one type to numba, whoever owns the array, so that a kernel is compiled once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
