"""Constraint networks in one calculus: closed, and searched for one base relation on every edge."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba.core import event

from qsl.calculi import intervals
from qsl.reasoner import closure
from qsl.reasoner.budget import Budget, clock, off_the_clock
from qsl.reasoner.closure import CHUNK
from qsl.reasoner.logic import Related
from qsl.reasoner.tables import ord_horn, table

MOST_RELATIONS = 31  # the bits of a label
MOST_THINGS = 1000  # closure takes cubic time, and cannot be interrupted
_FIRST_RESTART = 100


class _Compiling(event.Listener):  # type: ignore[misc]
    """numba holds its lock while it compiles or loads any kernel, the checker's included."""

    def on_start(self, _: event.Event) -> None:
        clock.stop()

    def on_end(self, _: event.Event) -> None:
        clock.start()


event.register("numba:compiler_lock", _Compiling())


class _Bits:
    """A calculus's tables as the kernels read them."""

    @off_the_clock()
    def __init__(self, name: str) -> None:
        self.name, self.table = name, table(name)
        relations = self.table.relations
        self.bit = {relation: 1 << index for index, relation in enumerate(relations)}
        self.everything = self.label(relations)
        self.converses = _unions(np.array([self.bit[self.table.converse[each]] for each in relations]))
        bases = np.array([[self.label(self.table.composition[a, b]) for a in relations] for b in relations])
        self.composition = _unions(np.moveaxis(_unions(bases), -1, 0))

    def label(self, relations: Iterable[str]) -> int:
        return sum(self.bit[relation] for relation in relations)

    def relations(self, label: int) -> frozenset[str]:
        return frozenset(relation for relation, bit in self.bit.items() if label & bit)

    @cached_property
    @off_the_clock()
    def splits(self) -> tuple[Any, Any]:
        """For each label, the part to try first, and the cost of branching on it.

        An Allen label splits into the largest sets on which closure decides, and those into base relations.
        The loosest come first, because they seldom have to be taken back.
        """
        signatures = intervals.ALLEN if self.name == "allen" else intervals.RCC8
        loosest_first = sorted(signatures, key=lambda relation: signatures[relation].count("1"))
        weight = {relation: 3 - signatures[relation].count("1") for relation in signatures}
        easy = ord_horn() if self.name == "allen" else set()
        parts = [self.label(each) for each in easy if len(each) > 1]
        parts.sort(key=lambda part: (-sum(weight[each] ** 2 for each in self.relations(part)), part))
        labels = np.arange(self.everything + 1)
        first = labels.copy()
        for part in reversed([*parts, *(self.bit[relation] for relation in loosest_first)]):
            first[labels & part == part] = part
        pieces, rest = np.zeros_like(labels), labels.copy()
        while rest.any():
            pieces += rest > 0
            rest &= ~first[rest]
        for relation in reversed(loosest_first):
            first[(pieces == 1) & (labels & self.bit[relation] > 0)] = self.bit[relation]
        # Labels that are one piece already wait until the rest are, since closure then vouches for them.
        return first, np.where(pieces > 1, pieces + np.bitwise_count(labels) / 2, 1e15)


def _unions(bases: Any) -> Any:
    """From an entry for each base relation, one for each chunk and each set of the relations in it."""
    chunks = -(-len(bases) // CHUNK)
    unions = np.zeros((chunks, 1 << CHUNK, *bases.shape[1:]), np.int32)
    for index, entry in enumerate(bases):
        chunk, bit = divmod(index, CHUNK)
        unions[chunk, np.arange(1 << CHUNK) >> bit & 1 == 1] |= entry
    return unions


_bits = cache(_Bits)


class Network:
    def __init__(self, constraints: Sequence[Related]) -> None:
        self.calculus = constraints[0].calculus
        self._bits = bits = _bits(self.calculus)
        nodes: dict[Hashable, int] = {}
        self._constraints = constraints
        ends = [[nodes.setdefault(thing, len(nodes)) for thing in each.things] for each in constraints]
        self._edges = np.array(ends)
        self._labels = np.full((len(nodes), len(nodes)), bits.everything, np.int32)
        np.fill_diagonal(self._labels, bits.bit[bits.table.identity])
        given = np.array([bits.label(each.relations) for each in constraints], np.int32)
        reverse = sum(part[given >> CHUNK * at & (1 << CHUNK) - 1] for at, part in enumerate(bits.converses))
        np.bitwise_and.at(self._labels, tuple(self._edges.T), given)
        np.bitwise_and.at(self._labels, tuple(self._edges.T[::-1]), reverse)
        # A pair enters the trail at most once for each relation that it loses.
        self._trail = np.empty((len(nodes) ** 2 * len(bits.bit) // 2 + len(ends), 5), np.int64)
        self._blame = np.zeros(self._labels.shape)

    def close(self) -> bool:
        """Remove the relations that no third object allows. False if a pair is left with none."""
        if not self._labels.all():
            return False
        count = len(self._edges)
        self._trail[:count, :2] = self._edges
        self._trail[:count, closure.NEW] = self._labels[tuple(self._edges.T)]
        return closure.propagate(*self._state(), _links(np.ones(self._labels.shape, bool)), 0, count)[0]

    def refine(self, budget: Budget) -> bool:
        """After `close`, for Allen or RCC-8: leave one relation on each edge. False if it cannot be done.

        In these two calculi, closure on the triangles of a chordal graph decides as much as on all.
        """
        failures, links = _FIRST_RESTART, _links(_chordal(len(self._labels), self._edges))
        while True:
            budget.spend()
            start = clock()
            outcome = closure.refine(*self._state(), links, self._edges, *self._bits.splits, failures)
            if outcome != closure.INTERRUPTED:
                return outcome == closure.SOLVED
            affordable = failures * budget.seconds_left / max(clock() - start, 1e-6)
            failures = int(min(failures * 1.5, affordable + 1))

    def labels(self) -> dict[Related, frozenset[str]]:
        """What is left of each constraint."""
        left = self._labels[tuple(self._edges.T)].tolist()
        return dict(zip(self._constraints, map(self._bits.relations, left), strict=True))

    def _state(self) -> tuple[Any, Any, Any, Any, Any]:
        return self._labels, self._bits.composition, self._bits.converses, self._trail, self._blame


def _chordal(count: int, edges: Any) -> Any:
    """The edges and their chords: each object in turn, fewest neighbours first, joins up its neighbours."""
    linked, left = np.eye(count, dtype=bool), np.ones(count, bool)
    linked[tuple(edges.T)] = linked[tuple(edges.T[::-1])] = True
    degrees = linked.sum(axis=1)
    while left.any():
        node = np.flatnonzero(left)[degrees[left].argmin()]
        left[node] = False
        around = np.flatnonzero(linked[node] & left)
        linked[np.ix_(around, around)] = True
        if len(around) == left.sum():
            break
        degrees[around] = (linked[around] & left).sum(axis=1)
    return linked


def _links(linked: Any) -> Any:
    padded = np.pad(linked, [(0, 0), (0, -len(linked) % 64)])
    return np.packbits(padded, axis=1, bitorder="little").view(np.int64)
