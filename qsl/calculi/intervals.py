"""Allen's relations, the block algebra and RCC-8 on boxes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import TypeAlias

from qsl.calculi.algebra import add, all_of, any_of, compare, equals, least, negate, scale, subtract, unary
from qsl.calculi.bodies import Extent
from qsl.core import Formula, Scalar, Term

# A base relation is told from the others by a few features, each with the levels 0, 1 and 2.
Signatures: TypeAlias = Mapping[str, str]
# A feature, a level, and whether the feature reaches that level.
Test: TypeAlias = tuple[int, int, bool]

# For [a, b] and [c, d]: b against c, a against d, a against c and b against d, as less, equal or more.
ALLEN: Signatures = {
    "b": "0000",
    "m": "1000",
    "o": "2000",
    "s": "2010",
    "d": "2020",
    "f": "2021",
    "eq": "2011",
    "fi": "2001",
    "di": "2002",
    "si": "2012",
    "oi": "2022",
    "mi": "2122",
    "bi": "2222",
}
# Contact (none, at the edge, inside); the first within the second (no, at an edge, clear); the reverse.
RCC8: Signatures = {
    "dc": "000",
    "ec": "100",
    "po": "200",
    "tpp": "210",
    "ntpp": "220",
    "tppi": "201",
    "ntppi": "202",
    "eq": "211",
}
_SIGNATURES = {"allen": ALLEN, "rcc8": RCC8}

# What a conjunction can ask of one feature, as levels and whether they are reached.
_LEVEL_TESTS: list[tuple[tuple[int, bool], ...]] = [
    (), ((1, True),), ((2, True),), ((1, False),), ((2, False),), ((1, True), (2, False)),
]  # fmt: skip

# The Allen relations that every axis must be in for an RCC-8 feature to reach levels 1 and 2.
_RCC8_LEVELS = (
    (ALLEN.keys() - {"b", "bi"}, ALLEN.keys() - {"b", "bi", "m", "mi"}),
    ({"s", "d", "f", "eq"}, {"d"}),
    ({"si", "di", "fi", "eq"}, {"di"}),
)


def capped(tolerance: float, first: Extent, second: Extent, may_be_flat: bool = False) -> Term:
    """The tolerance, but at most a quarter of the shorter extent where both have a length."""
    if tolerance == 0 or first.is_flat or second.is_flat:
        return Scalar(tolerance)
    shorter = least(first.size, second.size)
    cap = scale(shorter, 0.25)
    if may_be_flat:  # on a row where a size is 0, the cap is the tolerance itself
        cap = add(subtract(Scalar(tolerance), scale(unary("positive", shorter), tolerance)), cap)
    return least(Scalar(tolerance), cap)


def allen(relations: Iterable[str], first: Extent, second: Extent, tolerance: float) -> Formula:
    slack = capped(tolerance, first, second)
    ends = [(first.high, second.low), (first.low, second.high), (first.low, second.low)]
    ends.append((first.high, second.high))

    def holds(feature: int, level: int, reached: bool) -> Formula:
        left, right = ends[feature]
        difference = subtract(left, right)
        if not equals(slack, 0) or isinstance(difference, Scalar):
            left, right = difference, slack if level == 2 else unary("neg", slack)
        if level == 2:
            return compare(left, ">" if reached else "<=", right)
        return compare(left, ">=" if reached else "<", right)

    return _spelled_out("allen", relations, holds)


def rcc8(relations: Iterable[str], axes: Sequence[tuple[Extent, Extent]], tolerance: float) -> Formula:
    def holds(feature: int, level: int, reached: bool) -> Formula:
        everywhere = all_of(allen(_RCC8_LEVELS[feature][level - 1], *axis, tolerance) for axis in axes)
        return everywhere if reached else negate(everywhere)

    return _spelled_out("rcc8", relations, holds)


def _spelled_out(name: str, relations: Iterable[str], holds: Callable[[int, int, bool], Formula]) -> Formula:
    test = cache(holds)
    return any_of(all_of(test(*each) for each in tests) for tests in _cover(name, frozenset(relations)))


@cache
def _cover(name: str, chosen: frozenset[str]) -> list[tuple[Test, ...]]:
    """Every largest part of `chosen` that one conjunction describes.

    The parts overlap, so a margin has no false zero on the seam between two chosen relations.
    """
    within = {members: tests for members, tests in _conjunctions(name).items() if members <= chosen}
    return [tests for members, tests in within.items() if not any(members < other for other in within)]


@cache
def _conjunctions(name: str) -> dict[frozenset[str], tuple[Test, ...]]:
    """The fewest tests for each set of relations that a conjunction of tests can pick out."""
    signatures = _SIGNATURES[name]
    features = range(len(signatures["eq"]))
    passing = {
        (feature, level, reached): {
            relation for relation, levels in signatures.items() if (int(levels[feature]) >= level) == reached
        }
        for feature, level, reached in product(features, (1, 2), (True, False))
    }
    candidates = (
        tuple((feature, *test) for feature in features for test in choice[feature])
        for choice in product(_LEVEL_TESTS, repeat=len(features))
    )
    found: dict[frozenset[str], tuple[Test, ...]] = {}
    for tests in sorted(candidates, key=len):
        if members := frozenset(signatures).intersection(*(passing[test] for test in tests)):
            found.setdefault(members, tests)
    return found
