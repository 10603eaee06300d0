"""Follows identities through time, each only over the stretch of the log that can matter to it.

A bounded operator needs a stretch around the rows asked for. An unbounded one needs the identity's life and
a border: beyond that, every part of the formula has the value that it has for nobody, an identity that is
never present. That is worked out once, and stands in for the rest of the log.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import TYPE_CHECKING, cast

import numpy as np

from qsl import core
from qsl.checker.lists.reach import Reach, is_unbounded, reach_of, widened
from qsl.checker.lists.scopes import Floats, Scope, as_numbers, in_blocks
from qsl.checker.lists.stretches import Columns, Stretch, timeline_of
from qsl.checker.looking_back import look_back
from qsl.checker.operators import Bounds, Operators, boundwise
from qsl.checker.passing_over import LateMargins
from qsl.checker.program import Given
from qsl.checker.reals import Reals
from qsl.checker.timeline import Timeline
from qsl.core.channels import Variable
from qsl.traces import Series
from qsl.traces.series import Integers, Mask, offsets_of, runs

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists

_BLOCK = 1 << 19  # rows of stretches at a time


class Tracks(Scope):
    """Stretches of instants, end to end. `codes` has the identities that the variables keep in each.

    `lives`, if given, are the first and the last instant of each at which it may differ from nobody.
    """

    def __init__(
        self,
        lists: Lists,
        codes: Mapping[Variable, Integers],
        stretches: tuple[Integers, Integers],
        lives: tuple[Integers, Integers] | None = None,
    ) -> None:
        super().__init__(lists)
        self._codes, self._lives = codes, lives
        self._firsts, self._lasts = stretches
        self._lengths = self._lasts - self._firsts + 1
        self.offsets, self.instants = offsets_of(self._lengths), runs(self._firsts, self._lengths)
        self._positions: dict[Variable, Integers] = {}

    def identity(self, variable: Variable) -> Integers:
        return np.repeat(self._codes[variable], self._lengths)

    def position(self, variable: Variable) -> Integers:
        if variable not in self._positions:
            self._positions[variable] = self.lists.identities(variable).positions(
                self, self.identity(variable)
            )
        return self._positions[variable]

    @cached_property
    def _timelines(self) -> list[Timeline]:
        ends = zip(self._firsts.tolist(), self._lasts.tolist(), strict=True)
        return [timeline_of(self.lists.evaluation.timeline, first, last + 1) for first, last in ends]

    def _each(self) -> Iterator[tuple[Timeline, slice, int]]:
        """Each stretch's timeline and rows, and how many of those come before a late start."""
        rows = (slice(*ends) for ends in pairwise(self.offsets.tolist()))
        starts = np.clip(self.lists.evaluation.start - self._firsts, 0, self._lengths)
        return zip(self._timelines, rows, starts.tolist(), strict=True)

    def value(self, node: core.Temporal | core.History, as_margin: bool) -> Bounds[Floats]:
        if as_margin:
            return self._margin(cast(core.Temporal, node))
        values = self.read(Given(node) if isinstance(node, core.Temporal) else node).values
        return Bounds(values, values)

    def _timed(self, node: core.Temporal | core.History) -> Series:
        if isinstance(node, core.Temporal):
            operands = [_as_margin(self.truth(operand)) for operand in core.operands(node)]
            margin = self._applied(node, operands, False)
            values = as_numbers(Bounds(margin.low > 0, margin.high > 0))
        else:
            values, columns = np.empty(len(self)), Columns(self, node)
            for timeline, rows, start in self._each():
                values[rows] = look_back(Stretch(columns, timeline, rows, start), node)
        return Series(self._with_borders(node, Bounds(values, values), False).low)

    def _timed_margin(self, node: core.Temporal) -> Bounds[Floats]:
        operands = [self.margin(operand) for operand in core.operands(node)]
        return self._with_borders(node, self._applied(node, operands, True), True)

    def _applied(
        self, node: core.Temporal, operands: list[Bounds[Floats]], as_margin: bool
    ) -> Bounds[Floats]:
        if self._lives is not None and isinstance(node, core.Windowed) and is_unbounded(node):
            self._continue(node, operands[-1], as_margin)
        is_known = all(operand.low is operand.high for operand in operands)
        low = np.empty(len(self))
        high = low if is_known else np.empty(len(self))
        for timeline, rows, start in self._each():
            is_late = start and node.past
            operators = LateMargins(timeline, start) if is_late else Operators(Reals(timeline.rows), timeline)
            values = operators.apply(node, [boundwise(itemgetter(rows), operand) for operand in operands])
            low[rows], high[rows] = values.low, values.high
        return Bounds(low, high)

    def _continue(self, node: core.Windowed, goal: Bounds[Floats], as_margin: bool) -> None:
        """Puts what the rest of the log comes to in the row at which each stretch cuts it off."""
        assert self._lives is not None
        if node.past:
            rows = self.offsets[:-1][self._firsts < self._lives[0]]
        else:
            rows = self.offsets[1:][self._lasts > self._lives[1]] - 1
        rest = self._nobody.value(self.lists.share(replace(node, window=core.Window())), as_margin)
        low, high = rest.low[self.instants[rows]], rest.high[self.instants[rows]]
        if not as_margin:
            low, high = np.where(low == 1, np.inf, -np.inf), np.where(high == 0, -np.inf, np.inf)
        goal.low[rows], goal.high[rows] = low, high

    @property
    def _nobody(self) -> Tracks:
        return self.lists.nobody(frozenset(self._codes))

    def _with_borders(self, node: core.Node, values: Bounds[Floats], as_margin: bool) -> Bounds[Floats]:
        """A window that a stretch cuts short is wrong, and an unbounded operator would spread that."""
        if self._lives is None:
            return values
        reach, is_border = _reach(self.lists, node), np.zeros(len(self), bool)
        if not reach.foresees:
            is_border |= self.instants < np.repeat(self._lives[0], self._lengths)
        if not reach.remembers:
            is_border |= self.instants > np.repeat(self._lives[1], self._lengths)
        nobody = self._nobody.value(cast(core.Temporal, node), as_margin)
        return boundwise(lambda own, other: np.where(is_border, other[self.instants], own), values, nobody)


def _as_margin(truth: Bounds[Mask]) -> Bounds[Floats]:
    return Bounds(np.where(truth.low, np.inf, -np.inf), np.where(truth.high, np.inf, -np.inf))


def nobody(lists: Lists, variables: frozenset[Variable]) -> Tracks:
    codes = {variable: np.array([lists.identities(variable).nobody]) for variable in variables}
    return Tracks(lists, codes, (np.array([0]), np.array([lists.evaluation.rows - 1])))


def _parts(lists: Lists, node: core.Node) -> list[core.Node]:
    own = lists.free(node)
    return [part for part in core.walk(node) if not own.isdisjoint(lists.free(part))]


def _reach(lists: Lists, node: core.Node) -> Reach:
    return reach_of(_parts(lists, node))


def reach_within(lists: Lists, node: core.Quantifier) -> Reach:
    """How far its body looks, at least as far as the next frame."""
    reach = reach_of([*(part for part in core.walk(node) if lists.free(part)), node])
    return replace(reach, depth=max(reach.depth, 1))


def followed(scope: Scope, node: core.Temporal | core.History, as_margin: bool) -> Bounds[Floats]:
    """The node on each row of the scope, for the identities there. Truth is 1, 0 or NaN."""
    lists, instants = scope.lists, scope.instants
    codes = {variable: scope.identity(variable) for variable in lists.free(node)}
    order, is_new = by_identities(list(codes.values()), instants)
    low = np.full(len(scope), -np.inf if as_margin else np.nan)
    result = Bounds(low, np.full(len(scope), np.inf) if as_margin else low)
    if not len(order):
        return result
    reach, asked = _reach(lists, node), instants[order]
    frames = [lists.identities(variable).frames for variable in codes]
    lows, highs = widened(reach, lists.evaluation.timeline, frames)
    if reach.is_bounded:
        is_new[1:] |= lows[asked[1:]] > highs[asked[:-1]]
    starts = np.append(np.flatnonzero(is_new), len(order))
    codes = {variable: own[order[starts[:-1]]] for variable, own in codes.items()}
    firsts, lasts = asked[starts[:-1]], asked[starts[1:] - 1]
    if not reach.is_bounded:
        for variable, own in codes.items():
            firsts = np.minimum(firsts, lists.identities(variable).firsts[own])
            lasts = np.maximum(lasts, lists.identities(variable).lasts[own])
        firsts = np.zeros_like(firsts) if reach.needs_start or _counts_absence(lists, node) else lows[firsts]
        lasts = np.full_like(lasts, len(highs) - 1) if reach.needs_end else highs[lasts]
    lives, firsts, lasts = (firsts, lasts), lows[firsts], highs[lasts]
    for block in in_blocks(lasts - firsts + 1, _BLOCK):
        tracks = Tracks(
            lists,
            {variable: own[block] for variable, own in codes.items()},
            (firsts[block], lasts[block]),
            None if reach.is_bounded else (lives[0][block], lives[1][block]),
        )
        rows = slice(starts[block.start], starts[block.stop])
        places = np.repeat(tracks.offsets[:-1] - firsts[block], np.diff(starts)[block]) + asked[rows]
        values = tracks.value(node, as_margin)
        result.low[order[rows]], result.high[order[rows]] = values.low[places], values.high[places]
    return result


def by_identities(codes: Sequence[Integers], instants: Integers) -> tuple[Integers, Mask]:
    """The rows that have every identity, sorted by those and then by time; and where the next begin."""
    order = np.lexsort([instants, *codes])
    order = order[np.min(codes, axis=0)[order] >= 0]
    return order, np.any([np.diff(own[order], prepend=-1) != 0 for own in codes], axis=0)


def _counts_absence(lists: Lists, node: core.Node) -> bool:
    """Whether a term with no span would come out otherwise if the log began just before the identity."""
    variables = lists.free(node)
    return any(
        not _is_idle(lists.nobody(variables), part)
        for part in _parts(lists, node)
        if isinstance(part, core.History) and is_unbounded(part) and lists.free(part) <= variables
    )


def _is_idle(nobody: Tracks, term: core.History) -> bool:
    if isinstance(term, core.Age):
        return isinstance(term.term, core.Member)
    gate = next((part for part in term.children if isinstance(part, core.Formula)), None)
    if gate is not None and not nobody.truth(gate).high.any():
        return True
    own = nobody.series(term).values
    if isinstance(term, core.AtLast) and np.isnan(own).all():  # as if its formula had never held
        return True
    if isinstance(term, core.Over) and term.statistic not in ("min", "max", "integral"):
        return bool(np.isnan(own).all())
    inputs = [
        as_numbers(nobody.truth(part))
        if isinstance(part, core.Formula)
        else nobody.series(cast(core.Term, part)).values
        for part in term.children
    ]
    return all(len(np.unique(values)) == 1 for values in (own, *inputs))
