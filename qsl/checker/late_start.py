"""A file whose signals do not all start on the first row has its verdict taken on a later one.

Whatever looks back from there still sees the rows before it, but passes over what was unknown on them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.bits import Plane
from qsl.checker.evaluation import Evaluation, Truth
from qsl.checker.operators import Bounds, Operators, boundwise
from qsl.traces import Trace

_GRACE = 1_000_000  # microseconds


class LateEvaluation(Evaluation):
    def __init__(self, trace: Trace, start: int) -> None:
        super().__init__(trace)
        self.start = start
        self.operators = self._late = _LateOperators(self)

    def _remembered(self, formula: core.Formula) -> Truth:
        return self._late.passed_over(self.truth(formula), False)

    def _look_back(self, term: core.History) -> NDArray[np.float64]:
        values = super()._look_back(term)
        if isinstance(term, core.Count | core.AtLast):
            gap = self.seek(term.formula, None, range(self.start))
            values[self.start if gap is None else gap : self.start] = np.nan
        return values


class _LateOperators(Operators[Plane]):
    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation.bits, evaluation.timeline)
        self._early = evaluation.bits.between(0, evaluation.start)

    def apply(self, node: core.Formula, operands: Sequence[Truth]) -> Truth:
        strict = super().apply(node, operands)
        if not (isinstance(node, core.Temporal) and node.past) or strict.low is strict.high:
            return strict
        # Each operand takes the value that changes nothing, as if its row were not there.
        *left, right = operands
        neutral = isinstance(node, core.Always) or (isinstance(node, core.Next) and node.weak)
        known = [*(self.passed_over(each, True) for each in left), self.passed_over(right, neutral)]
        return boundwise(lambda a, b: a & self._early | b & ~self._early, strict, super().apply(node, known))

    def passed_over(self, truth: Truth, value: bool) -> Truth:
        """With `value` wherever it is unknown before the start."""
        gaps = (truth.low ^ truth.high) & self._early
        return Bounds(truth.low | gaps, truth.high) if value else Bounds(truth.low, truth.high & ~gaps)


def late_start(evaluation: Evaluation, root: core.Formula) -> int:
    """The first row on which every signal has reported and every `rate` and `ago` has its history.

    It is 0 if that takes longer than a second plus their spans, or if a value on the rows to be skipped
    is missing for any other reason: a NaN must not turn into a pass.
    """
    timeline = evaluation.timeline
    ready: dict[core.Node, int] = {}
    allowed: dict[core.Node, int] = {}
    remembering: set[core.Node] = set()  # these stay unknown until early gaps are passed over
    for node in core.walk(root):
        parts = node.children
        row = max((ready[part] for part in parts), default=0)
        allowed[node] = max((allowed[part] for part in parts), default=_GRACE)
        if isinstance(node, core.Count | core.AtLast) or not remembering.isdisjoint(parts):
            remembering.add(node)
        if isinstance(node, core.Signal) and node.default is None:
            row = _sample(evaluation, node, 0)
        elif isinstance(node, core.Ago | core.Rate):
            row = _warmed_up(evaluation, node, row)
        if row >= timeline.rows:
            return 0
        elapsed = int(timeline.times[row] - timeline.times[0]) if timeline.is_timed else 0
        if isinstance(node, core.Ago | core.Rate):
            spanned = allowed[node] + node.span.length
            allowed[node] = max(allowed[node], elapsed) if node.span.in_steps else spanned
        if elapsed > allowed[node] or (row and not timeline.is_timed and isinstance(node, core.Signal)):
            return 0
        ready[node] = row
    start = ready[root]
    atoms = [node for node in core.upward(root) if isinstance(node, core.Atom) and node not in remembering]
    signals = [node for node in ready if isinstance(node, core.Signal)]
    if any(evaluation.seek(atom, None, range(ready[atom], start)) is not None for atom in atoms):
        return 0
    if any(
        evaluation.seek(core.Known(each), False, range(ready[each], start)) is not None for each in signals
    ):
        return 0
    return start


def _sample(evaluation: Evaluation, term: core.Term, row: int, skipping: int = 0) -> int:
    """The row of the term's first sample from `row` on, after `skipping` some; past the end if none."""
    samples = evaluation.sampled(term)[row:].nonzero()[0]
    return row + int(samples[skipping]) if skipping < len(samples) else evaluation.rows


def _warmed_up(evaluation: Evaluation, node: core.Ago | core.Rate, row: int) -> int:
    span, after = node.span, evaluation.timeline.after
    if isinstance(node, core.Ago):
        return after(row, span.length, span.in_steps)
    if span.in_steps:
        return _sample(evaluation, node.term, row, span.length)
    first = _sample(evaluation, node.term, row)
    return (
        first
        if first == evaluation.rows
        else _sample(evaluation, node.term, after(first, span.length, False))
    )
