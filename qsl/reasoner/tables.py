"""Converse and composition tables, found by trying the calculi's definitions on every arrangement."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations, product
from typing import TypeAlias

from qsl import core
from qsl.calculi import Extent, calculus, directions, intervals
from qsl.calculi.algebra import ZERO, compare
from qsl.errors import Error

POINT: dict[str, core.Comparison] = {"<": "<", "=": "==", ">": ">"}

# The relations of a to b, of b to c and of a to c in some scene.
_Triangle: TypeAlias = tuple[str, str, str]


@dataclass(frozen=True)
class CompositionTable:
    relations: tuple[str, ...]
    identity: str
    converse: Mapping[str, str]
    composition: Mapping[tuple[str, str], frozenset[str]]


@cache
def table(name: str) -> CompositionTable:
    """For "point", "allen", "rcc8", or a Star calculus such as "star4" or "fullstar4"."""
    if name == "point":
        relations, triangles = tuple(POINT), _point_triangles()
    else:
        kind = calculus(name)
        relations = kind.relations
        if name in ("allen", "rcc8"):
            triangles = _allen_triangles() if name == "allen" else _rcc8_triangles()
        elif kind.family in ("star", "fullstar"):
            triangles = set(_star_triangles(name))
        else:
            raise Error(f"{name} has no composition table")
    composition = defaultdict(set)
    for first, second, third in triangles:
        composition[first, second].add(third)
    identity = next(
        one for one in relations if all(composition[one, other] == {other} for other in relations)
    )
    converse = {first: second for first, second, third in triangles if third == identity}
    return CompositionTable(
        relations, identity, converse, {pair: frozenset(each) for pair, each in composition.items()}
    )


def _holding(relations: Iterable[str], definition: Callable[[set[str]], core.Formula]) -> str:
    """The one base relation whose definition, on constants, folds to true."""
    (name,) = (name for name in relations if isinstance(it := definition({name}), core.Constant) and it.value)
    return name


def _triangles(relation: Mapping[tuple[int, int], str], count: int) -> set[_Triangle]:
    return {(relation[a, b], relation[b, c], relation[a, c]) for a, b, c in product(range(count), repeat=3)}


def _point_triangles() -> set[_Triangle]:
    def between(a: int, b: int) -> str:
        return _holding(POINT, lambda name: compare(core.Scalar(a), POINT[name.pop()], core.Scalar(b)))

    return _triangles({(a, b): between(a, b) for a, b in product(range(3), repeat=2)}, 3)


@cache
def _interval_pairs() -> tuple[list[Extent], dict[tuple[int, int], str]]:
    """Three intervals have six ends, so six places give every order of them."""
    extents = [Extent.between(core.Scalar(low), core.Scalar(high)) for low, high in combinations(range(6), 2)]

    def between(a: int, b: int) -> str:
        return _holding(intervals.ALLEN, lambda name: intervals.allen(name, extents[a], extents[b], 0))

    return extents, {(a, b): between(a, b) for a, b in product(range(len(extents)), repeat=2)}


def _allen_triangles() -> set[_Triangle]:
    extents, relation = _interval_pairs()
    return _triangles(relation, len(extents))


def _rcc8_triangles() -> set[_Triangle]:
    """Three rectangles are three intervals on each axis."""
    extents, relation = _interval_pairs()
    example = {name: (extents[a], extents[b]) for (a, b), name in relation.items()}

    def between(x: str, y: str) -> str:
        return _holding(intervals.RCC8, lambda name: intervals.rcc8(name, [example[x], example[y]], 0))

    boxes = {axes: between(*axes) for axes in product(example, repeat=2)}
    pairs = product(_allen_triangles(), repeat=2)
    return {(boxes[x[0], y[0]], boxes[x[1], y[1]], boxes[x[2], y[2]]) for x, y in pairs}


def _star_triangles(name: str) -> Iterator[_Triangle]:
    """Two steps of any lengths add up to every bearing strictly between theirs.

    Each line and three bearings inside each sector stand for all, since they give every order of one
    step and the reverse of the other.
    """
    kind = calculus(name)
    assert kind.granularity is not None
    layout = directions.zones(kind.family, kind.granularity)
    half_turn = 8 * kind.granularity

    def at(bearing: int) -> str:
        angle = math.pi * bearing / half_turn
        target = core.Scalar(math.sin(angle)), core.Scalar(math.cos(angle))
        return _holding(layout, lambda zone: directions.star(layout, zone, (ZERO, ZERO), target))

    zones = [at(bearing) for bearing in range(2 * half_turn)] * 2
    yield "same", "same", "same"
    for first in range(0, 2 * half_turn, 2):
        yield from [("same", zones[first], zones[first]), (zones[first], "same", zones[first])]
        for second in range(first, first + half_turn + 1, 2):
            sums = set(zones[first + 1 : second]) or {zones[first]}
            if second == first + half_turn:
                sums = {zones[first], zones[second], "same"}
            for zone in sums:
                yield from [(zones[first], zones[second], zone), (zones[second], zones[first], zone)]


@cache
def ord_horn() -> set[frozenset[str]]:
    """The sets of Allen relations on which closure decides (Nebel and Bürckert's ORD-Horn class).

    They are the conjunctions of clauses on the ends in which every literal but one says "differs".
    """
    signatures = intervals.ALLEN

    def where(feature: int, levels: str) -> frozenset[str]:
        return frozenset(name for name, signature in signatures.items() if signature[feature] in levels)

    features = range(len(signatures["eq"]))
    heads = [frozenset(), *(where(feature, levels) for feature in features for levels in ("01", "1", "12"))]
    bodies = [each for size in range(len(features) + 1) for each in combinations(features, size)]
    clauses = {
        reduce(frozenset.union, (where(feature, "02") for feature in body), head)
        for head, body in product(heads, bodies)
    }
    found = {frozenset(signatures)}
    for clause in clauses:
        found |= {clause & earlier for earlier in found}
    return found
