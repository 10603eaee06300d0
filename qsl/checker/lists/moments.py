"""Chosen entries at chosen instants: to find where a body changes between rows, and to explain it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qsl import core
from qsl.checker.lists.reach import widened
from qsl.checker.lists.scopes import EntryScope, FollowingScope, Scope, in_blocks
from qsl.checker.lists.tracks import by_identities, reach_within
from qsl.checker.timeline import Timeline
from qsl.core.channels import Variable
from qsl.traces import Series
from qsl.traces.series import Integers, runs

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists

_BLOCK = 1 << 17


class Moments(FollowingScope):
    """`chosen` has, on each row, the identity of a variable that has a key, or else its position."""

    def __init__(self, lists: Lists, instants: Integers, chosen: Mapping[Variable, Integers]) -> None:
        super().__init__(lists)
        self.instants, self.chosen = instants, chosen

    def identity(self, variable: Variable) -> Integers:
        return self.chosen[variable]

    def position(self, variable: Variable) -> Integers:
        if self.lists.quantifiers[variable].key is None:
            return self.chosen[variable]
        return self.lists.identities(variable).positions(self, self.chosen[variable])


def _choices(scope: Scope, variables: Sequence[Variable]) -> dict[Variable, Integers]:
    quantifiers = scope.lists.quantifiers
    return {
        one: scope.position(one) if quantifiers[one].key is None else scope.identity(one) for one in variables
    }


def through(entry: EntryScope, instants: Integers) -> Moments:
    """One entry at other times."""
    chosen = _choices(entry, list(entry.variables))
    return Moments(entry.lists, instants, {one: np.repeat(own, len(instants)) for one, own in chosen.items()})


@dataclass(frozen=True)
class PieceEnds:
    """Stands in for an evaluation whose rows are the two ends of some pieces, once for each entry."""

    scope: Moments
    timeline: Timeline
    pieces: Integers

    @property
    def instants(self) -> PieceEnds:
        return self

    def series(self, term: core.Term) -> Series:
        return self.scope.series(term)

    def moved(self, rows: Integers, instants: Integers) -> Moments:
        """The entries on some of its rows, at other instants of the same pause."""
        return Moments(self.scope.lists, instants, {one: own[rows] for one, own in self.scope.chosen.items()})


def piece_ends(lists: Lists, node: core.Node) -> Iterator[PieceEnds]:
    """For every entry that the node's variables can stand for."""
    evaluation = lists.evaluation
    assert evaluation.instants is not None
    variables = [variable for variable in lists.quantifiers if variable in lists.free(node)]
    is_followed = all(lists.quantifiers[variable].key is not None for variable in variables)
    for pieces, chosen in (_of_lives if is_followed else _of_present)(
        lists, variables, evaluation.instants.pieces
    ):
        if len(pieces):
            ends = np.column_stack([pieces, pieces + 1]).reshape(-1)
            scope = Moments(lists, ends, {one: np.repeat(own, 2) for one, own in chosen.items()})
            yield PieceEnds(
                scope, Timeline(len(ends), evaluation.timeline.times[ends]), np.arange(0, len(ends), 2)
            )


def _entries(lists: Lists, variables: list[Variable], rows: Integers) -> Scope:
    scope = lists.whole
    for variable in variables:
        scope = scope.entries(lists.quantifiers[variable], rows)
        rows = np.arange(len(scope))
    return scope


def _of_present(
    lists: Lists, variables: list[Variable], pieces: Integers
) -> Iterator[tuple[Integers, dict[Variable, Integers]]]:
    counts, _ = lists.whole.counts(lists.quantifiers[variables[0]])
    for block in in_blocks(counts[pieces] ** len(variables), _BLOCK):
        scope = _entries(lists, variables, pieces[block])
        yield scope.instants, _choices(scope, variables)


def _of_lives(
    lists: Lists, variables: list[Variable], pieces: Integers
) -> Iterator[tuple[Integers, dict[Variable, Integers]]]:
    """A window may look at a time when the identity is absent."""
    frames = [lists.identities(variable).frames for variable in variables]
    scope = _entries(lists, variables, np.unique(np.concatenate(frames)))
    codes = _choices(scope, variables)
    order, is_new = by_identities(list(codes.values()), scope.instants)
    if not len(order):
        return
    reach = reach_within(lists, lists.quantifiers[variables[0]])
    lows, highs = widened(reach, lists.evaluation.timeline, frames)
    firsts, lasts = order[is_new], order[np.roll(is_new, -1)]
    starts = np.searchsorted(pieces, lows[scope.instants[firsts]])
    counts = np.searchsorted(pieces, highs[scope.instants[lasts]], "right") - starts
    for block in in_blocks(counts, _BLOCK):
        rows = np.repeat(firsts[block], counts[block])
        yield pieces[runs(starts[block], counts[block])], {one: own[rows] for one, own in codes.items()}
