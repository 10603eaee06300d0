"""Why a verdict is unknown: the signal and the row that leave it open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np

from qsl import core
from qsl.checker import bits
from qsl.checker.evaluation import Evaluation
from qsl.checker.wording import quote
from qsl.core.channels import Transform


@dataclass(frozen=True)
class Gap:
    """`signal` is None only where the missing value reads no signal."""

    signal: str | None
    row: int
    time: float | None
    description: str

    def __str__(self) -> str:
        return self.description


_Step: TypeAlias = tuple[core.Node, int]


def find_gap(evaluation: Evaluation, root: core.Formula) -> Gap:
    """The nearest missing value on which the verdict depends."""
    node: core.Node = root
    row, written = evaluation.start, node
    while True:
        written = node if node.place else written
        if isinstance(node, core.Term):
            step = _in_term(evaluation, node, row)
        else:
            step = _in_formula(evaluation, cast(core.Formula, node), row)
        if isinstance(step, str):
            break
        node, row = step
    timeline, signals = evaluation.timeline, core.signals(node)
    subject = str(node.channel) if isinstance(node, core.Signal) else quote(written)
    return Gap(
        str(signals[0].channel) if signals else None,
        row,
        timeline.seconds(row),
        f"{subject} is unknown {timeline.describe(row)}: {step}",
    )


def _in_formula(evaluation: Evaluation, node: core.Formula, row: int) -> _Step:
    match node:
        case core.Compare(_, left, right):
            return left if evaluation.value(left, row) is None else right, row
        case core.TextIs(signal):
            return signal, row
        case core.Spatial(_, definition, reads):
            return next((term for term in reads if evaluation.value(term, row) is None), definition), row
        case core.Until(left, right):
            window = evaluation.timeline.window(node, row)
            nearest = cast(int, bits.seek(evaluation.truth(right).high, window))
            doubt = evaluation.seek(left, None, range(row, nearest, window.step))
            return (right, nearest) if doubt is None else (left, doubt)
        case core.Next(operand) | core.Eventually(operand) | core.Always(operand):
            return operand, cast(int, evaluation.seek(operand, None, evaluation.timeline.window(node, row)))
    return next(operand for operand in core.operands(node) if evaluation.verdict(operand, row) is None), row


def _in_term(evaluation: Evaluation, node: core.Term, row: int) -> _Step | str:
    timeline = evaluation.timeline
    match node:
        case core.Signal():
            return _silence(evaluation, node, row)
        case core.Count(formula, span):
            rows = range(row, timeline.before(row, span.length + 1, span.in_steps), -1)
            return formula, cast(int, evaluation.seek(formula, None, rows))
        case core.Ago(term, span):
            then = timeline.before(row, span.length, span.in_steps)
            return (term, then) if then >= 0 else "the trace does not reach that far back"
        case core.AtLast(formula, term):
            latest = bits.seek(evaluation.truth(formula).high, range(row, -1, -1))
            if latest is None:
                return f"{quote(formula)} has not held yet"
            return term if evaluation.verdict(formula, latest) else formula, latest
    for operand in node.children:
        if evaluation.value(cast(core.Term, operand), row) is None:
            return operand, row
    if isinstance(node, core.Rate):
        return "it has no known sample far enough back"
    return "its arithmetic has no answer there, like 0 / 0 or the root of a negative number"


def _silence(evaluation: Evaluation, signal: core.Signal, row: int) -> str:
    series, timeline = evaluation.trace.series(signal.channel), evaluation.timeline
    sampled = evaluation.sampled(signal)
    if not sampled.any():
        return "it has no sample at all"
    if not sampled[: row + 1].any():
        first = timeline.describe(int(sampled.argmax()))
        return f"its first sample is {first}; a `default` statement gives it a value before that"
    latest = row - int(sampled[row::-1].argmax())
    if series.values[latest] < 0 if series.labels is not None else np.isnan(series.values[latest]):
        if isinstance(signal.channel, Transform):
            return "a link of its chain is silent, or is NaN; `stale tf` sets the limit on silence"
        return (
            "its sample is NaN"
            if latest == row
            else f"its latest sample, {timeline.describe(latest)}, is NaN"
        )
    return (
        f"it has been silent since its sample {timeline.describe(latest)}; a `stale` statement sets the limit"
    )
