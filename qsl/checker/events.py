"""What is collected at a formula's marks, once or for every stretch on which it holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from qsl import core
from qsl.checker import bits, witness
from qsl.checker.evaluation import Evaluation, Value
from qsl.checker.history import Values
from qsl.checker.intervals import OnDemand
from qsl.checker.lists.offenders import single
from qsl.checker.looking_back import FOR_EVER, slide, slopes_within
from qsl.checker.percentiles import moving_percentile
from qsl.checker.program import Given, calculate
from qsl.checker.timeline import Interval
from qsl.core.anchors import anchored, origin
from qsl.traces import Series
from qsl.traces.series import Mask

_ZERO, _ONE = core.Scalar(0.0), core.Scalar(1.0)


@dataclass(frozen=True)
class Event(Interval):
    """A stretch on which a formula holds, with the marks that are met from its first instant.

    `notes` say which of those a gap leaves in doubt.
    """

    marks: dict[str, int]
    mark_times: dict[str, float | None]
    collected: dict[str, Value]
    notes: tuple[str, ...]


def collected(evaluation: Evaluation, bound: core.Bound, marks: Mapping[str, int]) -> dict[str, Value]:
    return _Collector(evaluation, bound).columns(marks)


def each(evaluation: Evaluation, bound: core.Bound) -> Sequence[Event]:
    runs, timeline = bits.runs(evaluation.where(bound.root, True)), evaluation.timeline
    collector = _Collector(evaluation, bound)

    def event(position: int) -> Event:
        first, last = runs[position].tolist()
        marks = witness.marks(evaluation, bound.root, first)
        return Event(
            **vars(timeline.interval(first, last)),
            marks={name: timeline.log_row(row) for name, row in marks.items()},
            mark_times={name: timeline.seconds(row) for name, row in marks.items()},
            collected=collector.columns(marks),
            notes=tuple(witness.doubts(evaluation, bound.root, first)),
        )

    return OnDemand(len(runs), event)


class _Collector:
    """Works out what depends on the marks on the rows between them alone, and all else once."""

    def __init__(self, evaluation: Evaluation, bound: core.Bound) -> None:
        self._evaluation, self._columns = evaluation, bound.collected
        self._anchored = {node for column in bound.collected for node in anchored(column.term)}
        self._whole: Callable[[core.Term | Given], Series] = cache(evaluation.series)
        self._sampled: Callable[[core.Node], Mask] = cache(evaluation.sampled)
        self._counts: Callable[[core.Formula], Values] = cache(self._counted)
        self._marks: Mapping[str, int] = {}

    def columns(self, marks: Mapping[str, int]) -> dict[str, Value]:
        self._marks = marks
        return {column.label: single(self._at(column.mark, column.term)) for column in self._columns}

    def _at(self, mark: str, term: core.Term) -> Series:
        row = self._marks.get(mark)
        return Series(np.full(1, math.nan)) if row is None else self._series(term, row, row + 1)

    def _series(self, term: core.Term, start: int, stop: int) -> Series:
        def read(source: core.Term | Given) -> Series:
            if source not in self._anchored:
                return self._whole(source).take(slice(start, stop))
            assert isinstance(source, core.AtLast | core.Over | core.Count)
            mark = origin(source) or ""
            if isinstance(source, core.AtLast):
                value = self._at(mark, source.term)
                return Series(value.values.repeat(stop - start), None, value.labels)
            values, first = np.full(stop - start, math.nan), self._marks.get(mark, stop)
            if first < stop:
                known = min(stop - start, stop - first)
                values[-known:] = self._running(source, first, stop)[-known:]
            return Series(values)

        if isinstance(term, core.Signal | core.Member | core.History):
            return read(term)
        return Series(calculate(term, stop - start, read))

    def _numbers(self, term: core.Term, start: int, stop: int) -> Values:
        series = self._series(term, start, stop)
        return series.values if series.labels is None else np.full(stop - start, math.nan)

    def _running(self, node: core.Over | core.Count, start: int, stop: int) -> Values:
        """The statistic from `start` up to each row before `stop`."""
        since_the_mark = node.formula if isinstance(node, core.Count) else node.during
        assert since_the_mark is not None
        _, condition = core.operands(since_the_mark)
        if isinstance(node, core.Count):
            return np.cumsum(self._counts(condition)[start:stop])
        is_kept = self._numbers(core.If(condition, _ONE, _ZERO), start, stop)
        values = np.where(np.isnan(is_kept), math.nan, self._numbers(node.term, start, stop))
        kept = is_kept != 0
        if node.statistic == "percentile":
            sampled = self._sampled(node.term)[start:stop]
            return moving_percentile(values, kept, sampled, np.arange(len(values)), FOR_EVER, node.percent)
        times = self._evaluation.timeline.times[start:stop]
        return slide(node, values, kept, self._slopes(values, start), times)

    def _slopes(self, values: Values, start: int) -> Values:
        if (instants := self._evaluation.instants) is None:
            return np.empty(0)
        first, stop = np.searchsorted(instants.pieces, [start, start + len(values) - 1])
        return slopes_within(instants.pieces[first:stop] - start, values, instants.times[start:])

    def _counted(self, formula: core.Formula) -> Values:
        truth, unpack = self._evaluation.counted(formula), self._evaluation.bits.unpack
        return np.where(unpack(truth.low ^ truth.high), math.nan, unpack(truth.low))
