"""Terms that curve between rows, and so may turn round there, or cross another twice.

A piece of a pause is probed at its ends and thirds, and cut until each such term is nearly straight in it:
its slopes in the three thirds agree to within a half, so that a cubic through the probes runs one way. The
parts that curve are tested one by one, so that two sharp bends cannot hide each other.
"""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsl import core
from qsl.core import drift
from qsl.core.drift import Real
from qsl.errors import Error

PRECISION = 1e-4  # of its size, to which a curve is remembered in straight lines
_ROUNDING, _LEAST = 4e-15, 1e-12  # of the size of a term's operands; and at any size
_ONE, _MICROSECOND = core.Scalar(1.0), core.Scalar(1e-6)
_KINKED = ("neg", "abs", "nonnegative", "wrap", "+", "-", "min", "max")  # straight between their cuts


@dataclass(frozen=True)
class Curve:
    term: core.Term
    size: core.Term  # to which its rounding errors are proportional
    is_precise: bool = False

    def bends(self, instants: Sequence[Real], values: Sequence[Real], size: Real) -> Real:
        """Whether a piece needs cutting, given its four probes."""
        a, b, c = ((values[i + 1] - values[i]) / (instants[i + 1] - instants[i]) for i in range(3))
        spread = (abs(a - b) + abs(b - c) + abs(a - c)) / 2
        bulge = spread * (instants[3] - instants[0]) / 3
        is_bent = (2 * spread > abs(a)) | (2 * spread > abs(b)) | (2 * spread > abs(c))
        if self.is_precise:
            is_bent |= bulge > PRECISION * (abs(values[0]) + abs(values[3]))
        is_rounding = (bulge <= _ROUNDING * size) & (size < math.inf)
        return is_bent & (bulge > _LEAST) & (bulge < math.inf) & np.logical_not(is_rounding)


def probes(first: Real, last: Real) -> list[Real]:
    third = (last - first) // 3
    return [first, first + third, last - third, last]


def too_many_bends(node: core.Node) -> Error:
    return Error(
        "this curves too much between rows to be followed; "
        "to take it on messages only, put it inside at_last(received(...), ...)",
        node.place,
    )


def curves(node: core.Node, drifting: Container[core.Node]) -> list[Curve]:
    """What must be nearly straight for a part to run one way, and for its sides to cross at most once."""
    if not any(child in drifting for child in node.children):
        return []
    bent = _curving(node, drifting)
    watched: list[core.Term] = []
    precise: core.Term | None = None
    match node:
        case core.Compare(_, left, right) | core.Binary("min" | "max", left, right):
            if left in drifting and right in drifting and (left in bent or right in bent):
                watched = [core.Binary("-", left, right)]
        case core.Binary(_, left, right) if left in drifting and right in drifting and node in bent:
            watched = [node]
        case core.Aggregate() if node in bent:
            watched, precise = [node], node  # it has a corner where one entry overtakes another
        case core.Over(statistic, term, span) if node in drifting and term in drifting:
            precise = term if span or drift.is_weighted(node) else None
            watched = [node] if drift.is_weighted(node) else []
            if watched and statistic != "integral":  # it moves fastest while it has little weight
                weight = replace(node, statistic="integral", term=_ONE)
                watched.append(core.Binary("/", _ONE, core.Binary("+", weight, _MICROSECOND)))
        case core.Ago(term) if node in drifting:
            precise = term
    if not watched and precise not in bent:
        return []
    sizes: dict[core.Node, core.Term] = {}
    inner = [part for part in bent if isinstance(part, core.Term) and part is not node]
    return [Curve(term, _size(term, drifting, sizes), term is precise) for term in [*inner, *watched]]


def _curving(node: core.Node, drifting: Container[core.Node]) -> list[core.Node]:
    """Of a node's parts, children first. What an entry's variable reads stays within its reduction."""
    found: dict[core.Node, bool] = {}

    def visit(part: core.Node) -> None:
        for child in () if isinstance(part, core.Aggregate) else part.children:
            if child in drifting and child not in found:
                visit(child)
        found[part] = _bends_itself(part, drifting) or any(map(found.get, part.children))

    visit(node)
    return [part for part, is_curved in found.items() if is_curved]


def _bends_itself(node: core.Node, drifting: Container[core.Node]) -> bool:
    """Whether it curves even where its operands are straight."""
    match node:
        case core.Over(statistic, term):
            return statistic != "integral" or term in drifting
        case core.Binary("*", left, right):
            return left in drifting and right in drifting
        case core.Binary("/" | "mod", _, divisor):
            return divisor in drifting
        case core.Unary(function) | core.Binary(function):
            return function not in _KINKED
    return isinstance(node, core.Aggregate)


def _size(term: core.Term, drifting: Container[core.Node], known: dict[core.Node, core.Term]) -> core.Term:
    """`now() - stamp` is small, but is rounded as coarsely as `now()`."""

    def of(part: core.Term) -> core.Term:
        return _size(part, drifting, known) if part in drifting else core.Unary("abs", part)

    if term not in known:
        size: core.Term = core.Unary("abs", term)
        match term:
            case core.Binary("*", left, right):
                size = core.Binary("*", of(left), of(right))
            case core.Binary("/", left, right):
                size = core.Binary("/", of(left), core.Unary("abs", right))
            case core.If(condition, then, otherwise):
                size = core.If(condition, of(then), of(otherwise))
            case core.Unary() | core.Binary() | core.Over() | core.Ago() | core.AtLast() | core.Unwrap():
                for child in term.children:
                    if isinstance(child, core.Term):
                        size = core.Binary("+", size, of(child))
        known[term] = size
    return known[term]
