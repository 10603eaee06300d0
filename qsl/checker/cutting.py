"""Cuts a log's pauses wherever a part of a formula changes, from its innermost parts outwards.

A part that looks a fixed time away changes only that long before or after its operand does. So the cost
follows the number of changes, and not the length of a pause.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import Instants, distinct, sees_between_rows
from qsl.checker.lists.moments import Pieces, pieces_of
from qsl.core import curves, drift
from qsl.traces.series import Integers, Mask

Changes: TypeAlias = Callable[[Evaluation, core.Formula], Integers]

_SHORTEST_PROBED = 9  # microseconds; a shorter piece gets a row on each
_MOST_BENDS = 3_000_000  # cuts that one part's curves may add to a log


def truth_changes(evaluation: Evaluation, formula: core.Formula) -> Integers:
    truth = evaluation.truth(formula)
    return _changes(evaluation, evaluation.bits.unpack(truth.low), evaluation.bits.unpack(truth.high))


def _margin_changes(evaluation: Evaluation, formula: core.Formula) -> Integers:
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
        spreads = [node for node in parts if isinstance(node, core.Over) and node.statistic == "std"]
        spreads = [node for node in spreads if node in drifting and node.term not in drifting]
        peaks = [_peaks(evaluation, node) for node in spreads if not evaluation.lists.free(node)]
        evaluation = _cut(evaluation, peaks)
        turning = [node for node in parts if not drifting.isdisjoint(node.children)]
        for node in turning:
            evaluation = _straightened(evaluation, node, curves.curves(node, drifting), roots)
        while cuts := [
            cut
            for node in turning
            for pieces in pieces_of(evaluation.lists, node, roots)
            for cut in _turning_points(pieces, node)
            if len(cut)
        ]:
            evaluation = _cut(evaluation, cuts)
    return evaluation


def exact_margins(evaluation: Evaluation, root: core.Formula) -> Evaluation:
    """`exact` for margins, which also change where truth does not.

    One that slopes between rows can be at its extreme on a window's very edge, or where it meets another.
    """
    if evaluation.instants is None or not len(evaluation.instants.cuts):
        return evaluation
    sloping = core.containing(root, drift.drifting_parts(root).__contains__)
    parts = [node for node in core.upward(root) if node in sloping]
    rows = evaluation.timeline.times[evaluation.instants.is_row]
    edges = [rows + edge for node in parts if isinstance(node, core.Windowed) for edge in _edges(node)]
    comparisons = (node for node in parts if isinstance(node, core.Compare))
    sizes = [core.Unary("abs", core.Binary("-", node.left, node.right)) for node in comparisons]
    evaluation = exact(_cut(evaluation, edges), [root], _margin_changes)
    while True:
        pieces = Pieces(evaluation.lists, _instants(evaluation).pieces, {})
        finer = _cut(evaluation, [_crossings(pieces, *pair) for pair in combinations(sizes, 2)])
        if finer is evaluation:
            return evaluation
        evaluation = finer


def _edges(node: core.Windowed) -> list[int]:
    """The times from a row to the first instant of its window, and to the first after it."""
    if node.window.in_steps:
        return []
    low, high = node.window.low, node.window.high or 0
    return [-high, 1 - low] if node.past else [low, high + 1]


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
    if evaluation.lists.free(node):  # some entry of a list may change at any instant, or just after
        shifts = _shifts(node) if sees_between_rows(node) else set()
        yield from (times + shift + after for shift in shifts for after in (0, 1))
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
            found = np.concatenate([changes(evaluation, operand) for operand in core.operands(node)])
            yield from (found + shift for shift in _shifts(node))
            if not node.past:  # so that an explanation can give the ends of the verdict's own window
                yield times[evaluation.start] + np.array(_edges(node))


def _shifts(node: core.Node) -> set[int]:
    """How long after a change in its operands a part may change."""
    match node:
        case core.Next():
            return {1}
        case core.Ago(span=span) | core.Count(span=span) | core.Frequency(span=span) | core.Over(span=span):
            return {0, span.length} if span else {0}
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            wait = max(window.low - 1, 0) if isinstance(node, core.Until) else 0
            return {bound if node.past else -bound for bound in (window.low, window.high, wait) if bound}
    return set()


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
    if not len(is_bent):
        return is_bent
    starts, clock = instants[0], probed.timeline.times
    for every in pieces_of(probed.lists, node, roots):
        pieces = every.only(np.isin(clock[every.firsts], starts, kind="sort"))
        if not len(pieces.firsts):
            continue
        which = np.searchsorted(starts, clock[pieces.firsts])
        times = [each[which] for each in instants]
        rows = np.searchsorted(clock, times)
        for curve in watched:
            values, sizes = pieces.values(curve.term, rows), pieces.values(curve.size, rows)
            with np.errstate(all="ignore"):
                is_bent[which[curve.bends(times, list(values), sizes[0] + sizes[-1])]] = True
    return is_bent


def _turning_points(pieces: Pieces, node: core.Node) -> Iterator[Integers]:
    for left, right in drift.sides(node):
        yield _crossings(pieces, left, right)
    if turns := drift.turns(node):
        first, last = pieces.values(turns, pieces.ends)
        with np.errstate(all="ignore"):
            passed = np.nan_to_num(np.abs(last - first), posinf=0)
        if passed.sum() > drift.MOST_TURNS:
            raise drift.too_many_turns(node)
        starts, ends = pieces.only(passed > 0).times
        yield (starts + ends + 1) // 2


def _crossings(pieces: Pieces, left: core.Term, right: core.Term) -> Integers:
    """Cuts in the pieces within which one term drifts past the other.

    Interpolation finds a straight line's crossing at once, and halving bounds the rounds for a curve.
    """
    with np.errstate(all="ignore"):
        values = pieces.values(left, pieces.ends)
        first, last = excess = values - pieces.values(right, pieces.ends)
        # Terms that differ only by rounding would cross at every microsecond.
        is_noise = (np.abs(excess) <= 3 * np.spacing(np.abs(values))).all(axis=0)
        crosses = (np.abs(np.sign(first) - np.sign(last)) > 0) & ~is_noise
        share = np.nan_to_num(first / (first - last))[crosses]
    starts, ends = pieces.only(crosses).times
    crossing = starts + (share * (ends - starts)).astype(np.int64)
    return np.concatenate([crossing, crossing + 1, crossing + 2, (starts + ends + 1) // 2])
