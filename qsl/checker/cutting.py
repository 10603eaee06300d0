"""Cuts a log's pauses wherever a part of a formula changes, from its innermost parts outwards.

A part that looks a fixed time away changes only that long before or after its operand does. So the cost
follows the number of changes, and not the length of a pause.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import Instants, distinct, sees_between_rows
from qsl.traces.series import Integers

Changes: TypeAlias = Callable[[Evaluation, core.Formula], Integers]


def truth_changes(evaluation: Evaluation, formula: core.Formula) -> Integers:
    truth = evaluation.truth(formula)
    return _changes(evaluation, evaluation.bits.unpack(truth.low), evaluation.bits.unpack(truth.high))


def margin_changes(evaluation: Evaluation, formula: core.Formula) -> Integers:
    margin = evaluation.margin_bounds(formula)
    return distinct(_changes(evaluation, margin.low, margin.high), truth_changes(evaluation, formula))


def exact(evaluation: Evaluation, roots: Sequence[core.Node], changes: Changes = truth_changes) -> Evaluation:
    """The evaluation on enough instants for every part of `roots` to be exact."""
    if evaluation.instants is None or not len(evaluation.instants.cuts):
        return evaluation
    ageing = {
        part for root in roots for part in core.containing(root, lambda node: isinstance(node, core.Age))
    }
    for level in _levels(roots, ageing):
        cuts = [cut for node in level for cut in _shifted_changes(evaluation, node, changes)]
        evaluation = _cut(evaluation, cuts)
        sides = [pair for node in level if node in ageing and (pair := _sides(node))]
        while cuts := [cut for pair in sides if len(cut := _crossings(evaluation, *pair))]:
            evaluation = _cut(evaluation, cuts)
    return evaluation


def _levels(roots: Sequence[core.Node], ageing: set[core.Node]) -> list[list[core.Node]]:
    """The parts that need cuts, in groups of which each depends only on those before it."""
    depths: dict[core.Node, int] = {}
    levels: dict[int, list[core.Node]] = defaultdict(list)
    for node in core.walk(*roots):
        depths[node] = max((depths[child] for child in node.children), default=0)
        if sees_between_rows(node) or (node in ageing and _sides(node)):
            depths[node] += 1
            levels[depths[node]].append(node)
    return [levels[depth] for depth in sorted(levels)]


def _instants(evaluation: Evaluation) -> Instants:
    assert evaluation.instants is not None
    return evaluation.instants


def _cut(evaluation: Evaluation, cuts: list[Integers]) -> Evaluation:
    if not cuts:
        return evaluation
    finer = _instants(evaluation).cut_at(np.concatenate(cuts))
    return evaluation if finer is evaluation.instants else evaluation.on(finer)


def _changes(evaluation: Evaluation, *columns: np.ndarray) -> Integers:
    """The times at which any of the columns changes. So does everything at the ends of what is judged."""
    times = evaluation.timeline.times
    differs = np.zeros(len(times) - 1, bool)
    for column in columns:
        is_known = column == column
        differs |= (column[1:] != column[:-1]) & (is_known[1:] | is_known[:-1])
    # Between steady rows, the old value leaves a window before the new one enters.
    return np.concatenate(
        [times[1:][differs], times[:-1][differs] + 1, [times[0], times[evaluation.start], times[-1] + 1]]
    )


def _shifted_changes(evaluation: Evaluation, node: core.Node, changes: Changes) -> Iterator[Integers]:
    times = evaluation.timeline.times
    match node:
        case core.Next(operand):
            yield changes(evaluation, operand) + 1
        case core.Ago(term, span):
            yield _changes(evaluation, evaluation.series(term).values) + span.length
        case core.Count(formula, span):
            yield truth_changes(evaluation, formula) + span.length
            yield times[evaluation.bits.unpack(evaluation.counted(formula).low)] + span.length + 1
        case core.Eventually() | core.Always() | core.Until():
            low, high = node.window.low, node.window.high
            found = np.concatenate([changes(evaluation, operand) for operand in core.operands(node)])
            shifts = {low, high or 0, max(low - 1, 0) if isinstance(node, core.Until) else 0} - {0}
            yield from (found + shift if node.past else found - shift for shift in shifts)
            if not node.past:  # so that an explanation can give the ends of the verdict's own window
                yield times[evaluation.start] + np.array([low, low if high is None else high + 1])


def _sides(node: core.Node) -> tuple[core.Term, core.Term] | None:
    """The two terms at whose crossing a part changes, or turns round."""
    match node:
        case core.Compare(_, left, right) | core.Binary("min" | "max", left, right):
            return left, right
        case core.Unary("abs" | "positive", operand):
            return operand, core.Scalar(0.0)
    return None


def _crossings(evaluation: Evaluation, left: core.Term, right: core.Term) -> Integers:
    """Cuts in the pieces within which `age` takes one term past the other.

    Interpolation finds a straight line's crossing at once, and halving bounds the rounds for a curve.
    """
    pieces, times = _instants(evaluation).pieces, evaluation.timeline.times
    with np.errstate(all="ignore"):
        excess = evaluation.series(left).values - evaluation.series(right).values
        pieces = pieces[np.abs(np.sign(excess[pieces]) - np.sign(excess[pieces + 1])) > 0]
        share = np.nan_to_num(excess[pieces] / (excess[pieces] - excess[pieces + 1]))
    starts, lengths = times[pieces], times[pieces + 1] - times[pieces]
    crossing = starts + (share * lengths).astype(np.int64)
    return np.concatenate([crossing, crossing + 1, crossing + 2, starts + (lengths + 1) // 2])
