"""A log whose signals do not all start on the first row has its verdict taken on a later one.

Whatever looks back from there still sees the rows before it, but passes over what was unknown on them.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation, Truth
from qsl.checker.gaps import find_cause
from qsl.checker.instants import Instants
from qsl.checker.operators import Operators
from qsl.checker.passing_over import LateMargins, LateOperators
from qsl.checker.reals import Margins
from qsl.checker.timeline import Timeline
from qsl.core import skipping
from qsl.core.timing import Timing
from qsl.traces import Trace, pace
from qsl.traces.holding import Chained, reports

_WARMING = (core.Ago, core.Rate, core.Frequency)


class LateEvaluation(Evaluation):
    def __init__(self, trace: Trace, instants: Instants | None, start: int) -> None:
        super().__init__(trace, instants)
        self.start = start
        self.operators = self._late = LateOperators(self.bits, self.timeline, start)

    def on(self, instants: Instants) -> Evaluation:
        finer = Timeline(len(instants.times), instants.times, instants)
        start = finer.locate(self.timeline.log_row(self.start), self.timeline.seconds(self.start))
        return LateEvaluation(self.trace, instants, start)

    def remembered(self, formula: core.Formula) -> Truth:
        return self._late.passed_over(self.truth(formula), False)

    def _margin_operators(self) -> Operators[Margins]:
        return LateMargins(self.timeline, self.start)


def late_start(evaluation: Evaluation, root: core.Formula) -> int:
    """The first row on which every signal has reported and every `rate`, `ago` and `frequency` has a value.

    It is 0 if that takes longer than `pace.start_limit` plus their spans, or if a value on the rows to be
    skipped is missing for any other reason: a NaN must not turn into a pass.
    """
    ready = _ready_rows(evaluation, root)
    if not ready:
        return 0
    start, remembering, free = ready[root], skipping.remembering(root), core.free_variables(root)
    atoms = [node for node in core.upward(root) if isinstance(node, core.Atom) and node not in remembering]
    terms: list[core.Term] = [node for node in ready if isinstance(node, core.Signal | core.Withheld)]
    terms += [node.term for node in ready if isinstance(node, core.Over) and node.term not in remembering]
    terms = [term for term in terms if not free[term]]
    gaps = chain(
        (evaluation.seek(test, False, range(start)) for test in skipping.entry_tests(root)),
        (evaluation.seek(atom, None, range(ready[atom], start)) for atom in atoms),
        (evaluation.seek(core.Known(each), False, range(ready[each], start)) for each in terms),
    )
    if not start or any(gap is not None for gap in gaps):
        return 0
    # Starting later moves the windows, and must not move them off a value that is missing after the start.
    return start if find_cause(evaluation, root).row < start else 0


def _ready_rows(evaluation: Evaluation, root: core.Formula) -> dict[core.Node, int] | None:
    """The first row on which each part has all that it reads; None if any is too late."""
    timeline = evaluation.timeline
    ready: dict[core.Node, int] = {}
    allowed: dict[core.Node, int] = {}
    for node in core.down_to(root, lambda node: isinstance(node, Timing)):
        row = ready[node] = _ready_row(evaluation, node, ready)
        if row >= timeline.rows or (row and not timeline.is_timed and isinstance(node, core.Signal)):
            return None
        elapsed = int(timeline.times[row] - timeline.times[0]) if timeline.is_timed else 0
        grace = max((allowed.get(part, pace.LATE_START) for part in node.children), default=pace.LATE_START)
        if isinstance(node, core.Signal) and timeline.is_timed:
            grace = _start_limit(evaluation.trace, node)
        if isinstance(node, _WARMING):
            grace = max(grace, elapsed) if node.span.in_steps else grace + node.span.length
        if isinstance(node, core.Ago | core.Frequency):
            grace = max(grace, elapsed)  # among steady rows, its history comes with the next one
        if elapsed > grace:
            return None
        allowed[node] = grace
    return ready


def _start_limit(trace: Trace, signal: core.Signal) -> int:
    assert trace.microseconds is not None
    sources = reports(trace.series(signal.channel), trace.microseconds, pace.REMEMBERED_SAMPLES)
    limit = max((pace.start_limit(times.tolist()) for times in sources), default=pace.LATE_START)
    return limit + trace.heard([signal])[0] - trace.extent[0]


def _ready_row(evaluation: Evaluation, node: core.Node, ready: Mapping[core.Node, int]) -> int:
    if isinstance(node, core.Signal) and node.default is None:
        series = evaluation.trace.series(node.channel)
        is_static = isinstance(series, Chained) and not series.links
        return 0 if is_static or evaluation.earlier_sample(node) is not None else _sample(evaluation, node, 0)
    row = max((ready.get(part, 0) for part in node.children), default=0)
    return _warmed_up(evaluation, node, row) if isinstance(node, _WARMING) else row


def _sample(evaluation: Evaluation, term: core.Term, row: int, after: int = 0) -> int:
    """The row of the term's first sample from `row` on, `after` some others; past the end if none."""
    sampled = evaluation.sampled(term)[row:]
    if not after and sampled.any():
        return row + int(sampled.argmax())
    samples = np.flatnonzero(sampled)
    return row + int(samples[after]) if after < len(samples) else evaluation.rows


def _warmed_up(evaluation: Evaluation, node: core.Ago | core.Rate | core.Frequency, row: int) -> int:
    span, after = node.span, evaluation.timeline.after
    if isinstance(node, core.Frequency):
        times, start = evaluation.timeline.times, evaluation.trace.heard(core.signals(node))[0]
        return after(row, span.length + max(start - int(times[row]), 0), False)
    if isinstance(node, core.Ago):
        return after(row, span.length, span.in_steps)
    if span.in_steps:
        return _sample(evaluation, node.term, row, span.length)
    first = _sample(evaluation, node.term, row)
    if first == evaluation.rows:
        return first
    return _sample(evaluation, node.term, after(first, span.length, False))
