"""The instants at which a formula is evaluated: a log's rows, and enough of the time between them.

Where rows do not come steadily, a formula means what it would with a row at every microsecond. Such a
pause is cut into pieces within which no part of the formula changes, and each piece is given two rows of
its own, at its first and its last microsecond. A window that overlaps a piece then holds one of those rows,
or else starts inside the piece.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qsl import core
from qsl.core.drift import is_weighted
from qsl.errors import Error
from qsl.traces import Trace
from qsl.traces.series import Integers, Mask


@dataclass(frozen=True)
class Instants:
    log_times: Integers
    rows: range  # those of the log that are judged
    pause_starts: Integers
    pause_ends: Integers  # included
    cuts: Integers  # where each piece starts, in order

    def cut_at(self, times: Integers) -> Instants:
        """With a piece starting at each of these times that is in a pause; itself if none is new."""
        if not len(self.cuts):
            return self
        cuts = distinct(self.cuts, times[self.in_pause(times)])
        return self if len(cuts) == len(self.cuts) else replace(self, cuts=cuts)

    def in_pause(self, times: Integers) -> Mask:
        pause = np.searchsorted(self.pause_starts, times, "right") - 1
        within: Mask = (pause >= 0) & (times <= np.append(self.pause_ends, 0)[pause])
        return within

    @cached_property
    def _between(self) -> Integers:
        before_cuts = self.cuts[self.in_pause(self.cuts - 1)] - 1
        return distinct(self.cuts, before_cuts, self.pause_ends)

    @cached_property
    def _places(self) -> Integers:
        return np.searchsorted(self.log_times, self._between) - self.rows.start

    @cached_property
    def times(self) -> Integers:
        return np.insert(self.log_times[self.rows.start : self.rows.stop], self._places, self._between)

    @cached_property
    def is_row(self) -> Mask:
        return np.insert(np.ones(len(self.rows), bool), self._places, False)

    @cached_property
    def held(self) -> Integers:
        """The log's latest row at each instant, or -1 before its first."""
        return np.cumsum(self.is_row) + (self.rows.start - 1)

    @cached_property
    def steps(self) -> Integers:
        """The instants that `next` and `steps` count: the rows or, if there are none, the first."""
        return np.flatnonzero(self.is_row) if self.rows else np.zeros(1, np.int64)

    @cached_property
    def step(self) -> Integers:
        """The position in `steps` that each instant shares its value with."""
        return np.maximum(self.held - self.rows.start, 0)

    @cached_property
    def pieces(self) -> Integers:
        """The first instant of each piece that has microseconds between its two."""
        return np.flatnonzero(~self.is_row[:-1] & ~self.is_row[1:] & (np.diff(self.times) > 1))

    def position(self, rows: Integers) -> Integers:
        """The first instant that is at or after each of the log's rows."""
        return np.searchsorted(self.held, rows)

    def held_into(self, window: core.Window, past: bool, which: slice = slice(None)) -> Integers:
        """The instant whose value lasts into each instant's window in seconds from before it, or -1.

        A steady row's value does so only if the window, seen from a pause, would otherwise be empty.
        """
        times = self.times
        width = times[-1] - times[0] if window.high is None else window.high - window.low
        earliest = times[which] + (-(window.high or 0) if past else window.low)
        found = np.searchsorted(times, earliest, "right") - 1
        is_held = (times[found] < earliest) & (earliest < times[-1])
        is_empty = times[np.minimum(found + 1, len(times) - 1)] > earliest + width
        return np.where(is_held & (self.in_pause(earliest) | (is_empty & ~self.is_row[which])), found, -1)


def distinct(*parts: Integers) -> Integers:
    """The sorted union. Merging sorted runs is many times faster than the hashing of `np.unique`."""
    merged = np.sort(np.concatenate(parts), kind="stable")
    return merged[np.diff(merged, prepend=merged[:1] - 1) > 0]


def sees_between_rows(node: core.Node) -> bool:
    """Whether its value can change in a pause, though no signal does."""
    match node:
        case core.Eventually() | core.Always() | core.Until():
            return not node.window.in_steps
        case core.Ago(_, span) | core.Count(_, span):
            return span is not None and not span.in_steps
        case core.Over(span=span):
            return is_weighted(node) or (span is not None and not span.in_steps)
        case core.Next():
            return node.in_edge
    return isinstance(node, core.Age | core.Received | core.Now | core.Frequency)


def first_instants(trace: Trace, bound: core.Bound, unsteady: Integers | None = None) -> Instants | None:
    """The pauses that matter to a formula, cut where a signal goes silent. None if the rows will do.

    The `unsteady` rows are followed by a pause, whatever their pace.
    """
    times = trace.microseconds
    if times is None:
        return None
    start, end = _judged(trace, bound)
    rows = range(int(np.searchsorted(times, start)), int(np.searchsorted(times, end, "right")))
    nodes = list(core.walk(*bound.roots))
    silences = (trace.silences(node).starts for node in nodes if isinstance(node, core.Signal))
    expiries = np.concatenate([np.empty(0, np.int64), *silences])
    # A pause goes by the row before it, which for the one at the log's start is -1.
    before = [np.array([rows.start - 1, rows.stop - 1]), np.searchsorted(times, expiries) - 1]
    if any(isinstance(node, core.Received) for node in nodes):
        before.append(np.arange(len(times)))  # no message stands for the time after it, however steady
    elif any(map(sees_between_rows, nodes)):
        before.append(trace.pauses)
    row = distinct(*before) if unsteady is None else distinct(*before, unsteady)
    last = len(times) - 1
    starts = np.where(row < 0, start, np.maximum(times[row] + 1, start))
    ends = np.where(row == last, end, np.minimum(times[np.minimum(row + 1, last)] - 1, end))
    starts, ends = starts[starts <= ends], ends[starts <= ends]
    if not len(starts) and len(rows) == len(times):
        return None
    return Instants(times, rows, starts, ends, starts).cut_at(expiries)


def _judged(trace: Trace, bound: core.Bound) -> tuple[int, int]:
    """The first and the last microsecond between `from` and `to`."""
    first, last = trace.extent

    def placed(offset: int | None, otherwise: int) -> int:
        return otherwise if offset is None else offset + (last if offset < 0 else first)

    start, end = max(placed(bound.start, first), first), min(placed(bound.end, last), last)
    if start > end:
        raise Error(f"`from` and `to` leave nothing of {trace.name}, which lasts {(last - first) / 1e6:g} s")
    return start, end
