"""One identity's stretch of instants, in the form in which the terms that look back take an evaluation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from qsl import core
from qsl.checker.bits import Bits, Plane
from qsl.checker.instants import Instants
from qsl.checker.lists.scopes import Scope
from qsl.checker.operators import Bounds, boundwise
from qsl.checker.passing_over import LateOperators
from qsl.checker.timeline import Timeline
from qsl.core.timing import Timing
from qsl.traces import Series
from qsl.traces.series import Mask


def timeline_of(whole: Timeline, start: int, stop: int) -> Timeline:
    times = whole.times[start:stop] if whole.is_timed else None
    return Timeline(stop - start, times, whole.instants and _instants_of(whole.instants, start, stop))


def _instants_of(whole: Instants, start: int, stop: int) -> Instants | None:
    """None where rows are all that there is."""
    is_row, times, held = whole.is_row[start:stop], whole.times[start:stop], whole.held[start:stop]
    if is_row.all():
        return None
    pauses = slice(
        np.searchsorted(whole.pause_ends, times[0]), np.searchsorted(whole.pause_starts, times[-1], "right")
    )
    part = replace(
        whole,
        rows=range(held[0] + (not is_row[0]), held[-1] + 1),
        pause_starts=whole.pause_starts[pauses],
        pause_ends=whole.pause_ends[pauses],
    )
    # Its cuts could not give these, since a stretch may begin or end within a piece.
    vars(part).update(times=times, is_row=is_row, held=held)
    return part


class Columns:
    """What one term that looks back reads, on all the rows of a scope."""

    def __init__(self, scope: Scope, term: core.History) -> None:
        self.trace = scope.lists.evaluation.trace
        self.series: Callable[[core.Term], Series] = cache(scope.series)
        self.truth: Callable[[core.Formula], Bounds[Mask]] = cache(scope.truth)
        self.sampled: Callable[[core.Node], Mask] = cache(partial(_sampled, scope, term))


def _sampled(scope: Scope, term: core.History, node: core.Node) -> Mask:
    """A list that lacks an identity is an unknown sample of its fields, but it was not seen then."""
    sampled: Mask = scope.lists.sampled(node)[scope.instants]
    if isinstance(node, core.Member) and isinstance(term, Timing):
        sampled &= scope.index(node.signal, node.steps) >= 0
    return sampled


class Stretch:
    """The `looking_back.Past` of one identity."""

    def __init__(self, columns: Columns, timeline: Timeline, rows: slice, start: int) -> None:
        self._columns, self._rows, self.start = columns, rows, start
        self.trace, self.timeline, self.instants = columns.trace, timeline, timeline.instants
        self.rows, self.bits = timeline.rows, Bits(timeline.rows)

    def series(self, term: core.Term) -> Series:
        return self._columns.series(term).take(self._rows)

    def sampled(self, node: core.Node) -> Mask:
        return self._columns.sampled(node)[self._rows]

    def earlier_sample(self, node: core.Node) -> None:
        return None

    def truth(self, formula: core.Formula) -> Bounds[Plane]:
        truth: Bounds[Any] = self._columns.truth(formula)
        return boundwise(lambda rows: self.bits.pack(rows[self._rows]), truth)

    def remembered(self, formula: core.Formula) -> Bounds[Plane]:
        truth = self.truth(formula)
        if not self.start:
            return truth
        return LateOperators(self.bits, self.timeline, self.start).passed_over(truth, False)

    def counted(self, formula: core.Formula) -> Bounds[Plane]:
        truth = self.remembered(formula)
        sure = truth.low & self.bits.pack(self.sampled(formula))
        return Bounds(sure, sure | truth.low ^ truth.high)
