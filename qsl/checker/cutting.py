"""Cuts a log's pauses wherever a part of a formula changes, from its innermost parts outwards.

A part that looks a fixed time away changes only that long before or after its operand does. So the cost
follows the number of changes, and not the length of a pause.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import Instants, distinct, sees_between_rows
from qsl.checker.lists.moments import PieceEnds
from qsl.core import curves, drift
from qsl.traces.series import Integers, Mask

Changes: TypeAlias = Callable[[Evaluation, core.Formula], Integers]

_SHORTEST_PROBED = 9  # microseconds; a shorter piece gets a row on each
_MOST_BENDS = 3_000_000  # cuts that one part's curves may add to a log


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
    drifting = drift.drifting_parts(*roots)
    for parts in _levels(roots, drifting):
        cuts = [cut for node in parts for cut in _shifted_changes(evaluation, node, changes)]
        evaluation = _cut(evaluation, cuts)
        level = [node for node in parts if not evaluation.lists.is_per_entry(node)]
        spreads = [node for node in level if isinstance(node, core.Over) and node.statistic == "std"]
        peaks = [
            _peaks(evaluation, node) for node in spreads if node in drifting and node.term not in drifting
        ]
        evaluation = _cut(evaluation, peaks)
        turning = [node for node in parts if not drifting.isdisjoint(node.children)]
        for node in turning:
            evaluation = _straightened(evaluation, node, curves.curves(node, drifting), roots)
        while cuts := [
            cut
            for node in turning
            for view in evaluation.lists.views(node, roots)
            for cut in _turning_points(view, node)
            if len(cut)
        ]:
            evaluation = _cut(evaluation, cuts)
    return evaluation


def _levels(roots: Sequence[core.Node], drifting: set[core.Node]) -> list[list[core.Node]]:
    """The parts that need cuts, in groups of which each depends only on those before it."""
    depths: dict[core.Node, int] = {}
    levels: dict[int, list[core.Node]] = defaultdict(list)
    for node in core.walk(*roots):
        depths[node] = max((depths[child] for child in node.children), default=0)
        may_turn = not drifting.isdisjoint(node.children) and (
            drift.sides(node) or drift.turns(node) or curves.curves(node, drifting)
        )
        if sees_between_rows(node) or may_turn:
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


def _shifted_changes(evaluation: Evaluation, node: core.Node, changes: Changes) -> Iterator[Integers]:  # noqa: C901
    times = evaluation.timeline.times
    if evaluation.lists.is_per_entry(node):
        yield from (times + shift for shift in _every_shift(node) if sees_between_rows(node))
        return
    match node:
        case core.Next(operand):
            yield changes(evaluation, operand) + 1
        case core.Ago(term, span):
            yield _changes(evaluation, evaluation.series(term).values) + span.length
        case core.Count(formula, core.Span() as span):
            yield truth_changes(evaluation, formula) + span.length
            yield times[evaluation.bits.unpack(evaluation.counted(formula).low)] + span.length + 1
        case core.Frequency(term, span):
            yield np.append(times[evaluation.sampled(term)], times[0]) + span.length
        case core.Over(_, term, span, during):
            found = _changes(evaluation, evaluation.series(term).values)
            found = found if during is None else distinct(found, truth_changes(evaluation, during))
            yield found + 1  # a new value has weight from the microsecond after
            if span:
                yield found + span.length
            if span and node.statistic == "percentile":
                yield times[evaluation.sampled(term)] + span.length + 1
        case core.Eventually() | core.Always() | core.Until():
            low, high = node.window.low, node.window.high
            found = np.concatenate([changes(evaluation, operand) for operand in core.operands(node)])
            shifts = {low, high or 0, max(low - 1, 0) if isinstance(node, core.Until) else 0} - {0}
            yield from (found + shift if node.past else found - shift for shift in shifts)
            if not node.past:  # so that an explanation can give the ends of the verdict's own window
                yield times[evaluation.start] + np.array([low, low if high is None else high + 1])


def _every_shift(node: core.Node) -> set[int]:
    """For a part that follows a list's entries. One of them may change at any instant, or just after."""
    shifts = set()
    match node:
        case core.Next():
            shifts = {1}
        case core.Ago(span=span) | core.Count(span=span) | core.Frequency(span=span) | core.Over(span=span):
            shifts = {0, span.length} if span else {0}
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            bounds = {
                window.low,
                window.high or 0,
                max(window.low - 1, 0) if isinstance(node, core.Until) else 0,
            }
            shifts = {bound if node.past else -bound for bound in bounds - {0}}
    return shifts | {shift + 1 for shift in shifts}


def _peaks(evaluation: Evaluation, node: core.Over) -> Integers:
    """Cuts where a standard deviation turns from rising to falling."""
    pieces, times, span = _instants(evaluation).pieces, evaluation.timeline.times, node.span
    kept = node.term if node.during is None else core.If(node.during, node.term, core.Scalar(np.nan))

    def at_starts(term: core.Term) -> NDArray[np.float64]:
        return evaluation.series(term).values[pieces]

    mean, seconds = (
        at_starts(replace(node, statistic="mean")),
        replace(node, statistic="integral", term=core.Scalar(1.0)),
    )
    with np.errstate(all="ignore"):
        enters = at_starts(kept) - mean
        leaves = at_starts(core.Ago(kept, span) if span else core.Scalar(np.nan)) - mean
        gain = np.isnan(leaves).astype(int) - np.isnan(enters)
        enters, leaves = np.nan_to_num(enters), np.nan_to_num(leaves)
        weight, variance = at_starts(seconds) * 1e6, at_starts(node) ** 2
        wait = np.divide(*drift.peak(weight, variance, gain, enters - leaves, enters**2 - leaves**2))
    is_within = (wait > 0) & (wait < times[pieces + 1] - times[pieces])
    cuts: Integers = times[pieces[is_within]] + wait[is_within].astype(np.int64) + 1
    return cuts


def _straightened(
    evaluation: Evaluation, node: core.Node, watched: list[curves.Curve], roots: Sequence[core.Node]
) -> Evaluation:
    """Cuts pieces in three until the curves are nearly straight in each."""
    if not watched:
        return evaluation
    pieces, times = _instants(evaluation).pieces, evaluation.timeline.times
    firsts, lasts, added = times[pieces], times[pieces + 1], 0
    while len(firsts):
        is_long = lasts - firsts >= _SHORTEST_PROBED
        every = (firsts[~is_long, None] + np.arange(_SHORTEST_PROBED)).clip(max=lasts[~is_long, None])
        instants = curves.probes(firsts[is_long], lasts[is_long])
        is_bent = _bent(_cut(evaluation, instants[1:3]), node, watched, roots, instants)
        first, early, late, last = (each[is_bent] for each in instants)
        if (added := added + 2 * len(first)) > _MOST_BENDS:
            raise curves.too_many_bends(node)
        evaluation = _cut(evaluation, [every.ravel(), early, late])
        firsts, lasts = (
            np.column_stack(ends).ravel() for ends in ((first, early, late), (early - 1, late - 1, last))
        )
    return evaluation


def _bent(
    probed: Evaluation,
    node: core.Node,
    watched: list[curves.Curve],
    roots: Sequence[core.Node],
    instants: list[Integers],
) -> Mask:
    """Of the pieces that have these probes, those in which a curve bends, for any entry of a list."""
    is_bent = np.zeros(len(instants[0]), bool)
    for view in probed.lists.views(node, roots) if len(is_bent) else ():
        pieces = _instants(view).pieces
        starts = view.timeline.times[pieces]
        which = np.searchsorted(instants[0], starts).clip(max=len(is_bent) - 1)
        pieces, which = (each[instants[0][which] == starts] for each in (pieces, which))
        times = [each[which] for each in instants]
        rows = np.searchsorted(probed.timeline.times, np.concatenate(times))
        entries = view.moved(np.tile(pieces, 4), rows) if isinstance(view, PieceEnds) else None
        for curve in watched:
            values, sizes = (
                (view.series(term).values[rows] if entries is None else entries.series(term).values).reshape(
                    4, -1
                )
                for term in (curve.term, curve.size)
            )
            with np.errstate(all="ignore"):
                is_bent[which[curve.bends(times, list(values), sizes[0] + sizes[3])]] = True
    return is_bent


def _turning_points(evaluation: Evaluation, node: core.Node) -> Iterator[Integers]:
    for left, right in drift.sides(node):
        yield _crossings(evaluation, left, right)
    if turns := drift.turns(node):
        pieces, times = _instants(evaluation).pieces, evaluation.timeline.times
        numbers = evaluation.series(turns).values
        with np.errstate(all="ignore"):
            passed = np.nan_to_num(np.abs(numbers[pieces + 1] - numbers[pieces]), posinf=0)
        if passed.sum() > drift.MOST_TURNS:
            raise drift.too_many_turns(node)
        pieces = pieces[passed > 0]
        yield (times[pieces] + times[pieces + 1] + 1) // 2


def _crossings(evaluation: Evaluation, left: core.Term, right: core.Term) -> Integers:
    """Cuts in the pieces within which one term drifts past the other.

    Interpolation finds a straight line's crossing at once, and halving bounds the rounds for a curve.
    """
    pieces, times = _instants(evaluation).pieces, evaluation.timeline.times
    with np.errstate(all="ignore"):
        values = evaluation.series(left).values
        excess = values - evaluation.series(right).values
        pieces = pieces[np.abs(np.sign(excess[pieces]) - np.sign(excess[pieces + 1])) > 0]
        # Terms that differ only by rounding would cross at every microsecond.
        is_noise = [
            np.abs(excess[end]) <= 3 * np.spacing(np.abs(values[end])) for end in (pieces, pieces + 1)
        ]
        pieces = pieces[~(is_noise[0] & is_noise[1])]
        share = np.nan_to_num(excess[pieces] / (excess[pieces] - excess[pieces + 1]))
    starts, lengths = times[pieces], times[pieces + 1] - times[pieces]
    crossing = starts + (share * lengths).astype(np.int64)
    return np.concatenate([crossing, crossing + 1, crossing + 2, starts + (lengths + 1) // 2])
