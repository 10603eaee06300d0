"""Chosen entries at chosen instants: to find where a body changes between rows, and to explain it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qsl import core
from qsl.checker.lists.reach import widened
from qsl.checker.lists.scopes import EntryScope, Floats, FollowingScope, Scope, in_blocks
from qsl.checker.lists.tracks import by_identities, reach_within
from qsl.core.channels import Variable
from qsl.traces.series import Integers, Mask, runs

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists

_BLOCK = 1 << 17


class Moments(FollowingScope):
    """`chosen` has, on each row, the identity of a variable that has a key, or else its position."""

    def __init__(self, lists: Lists, instants: Integers, chosen: Mapping[Variable, Integers]) -> None:
        super().__init__(lists)
        self.instants, self.chosen = instants, chosen

    @property
    def variables(self) -> frozenset[Variable]:
        return frozenset(self.chosen)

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
class Pieces:
    """Pieces of pauses, by their first instants. Each is there once for every choice of entries."""

    lists: Lists
    firsts: Integers
    chosen: Mapping[Variable, Integers]

    @property
    def ends(self) -> Integers:
        """The first instants, above the last."""
        return np.stack([self.firsts, self.firsts + 1])

    @property
    def times(self) -> Integers:
        """Of the `ends`."""
        return self.lists.evaluation.timeline.times[self.ends]

    def only(self, which: Mask) -> Pieces:
        return Pieces(self.lists, self.firsts[which], {one: own[which] for one, own in self.chosen.items()})

    def values(self, term: core.Term, instants: Integers) -> Floats:
        """`instants` has a column for each piece."""
        if not self.chosen:
            return self.lists.evaluation.series(term).values[instants]
        chosen = {one: np.tile(own, len(instants)) for one, own in self.chosen.items()}
        return Moments(self.lists, instants.ravel(), chosen).series(term).values.reshape(instants.shape)


def pieces_of(lists: Lists, node: core.Node, roots: Sequence[core.Node]) -> Iterator[Pieces]:
    """All of them, in blocks, for every entry that the variables in this part of `roots` can stand for."""
    assert lists.evaluation.instants is not None
    pieces = lists.evaluation.instants.pieces
    if not lists.free(node):
        yield Pieces(lists, pieces, {})
        return
    for part in reversed(list(core.walk(*map(lists.share, roots)))):
        if isinstance(part, core.Quantifier):
            lists.admit(part)
    variables = [variable for variable in lists.quantifiers if variable in lists.free(node)]
    is_followed = all(lists.quantifiers[variable].key is not None for variable in variables)
    for firsts, chosen in (_of_lives if is_followed else _of_present)(lists, variables, pieces):
        if len(firsts):
            yield Pieces(lists, firsts, chosen)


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
