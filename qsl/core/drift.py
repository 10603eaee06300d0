"""Terms that change between rows though no signal does, such as `age`, `now` and `integral`.

Checkers and monitors cut a pause until, within each piece, every such term runs one way and no comparison
changes. The values at a piece's two ends then speak for all of it. For terms that curve, see curves.py.
"""

import math
from collections.abc import Container
from typing import Any, TypeAlias

from qsl import core
from qsl.errors import Error

Real: TypeAlias = Any  # a float, or an array of them

_ZERO, _ONE, _MINUS_ONE = core.Scalar(0.0), core.Scalar(1.0), core.Scalar(-1.0)
# Where a periodic function first turns round or jumps, and how often.
_PHASES = {
    "sin": (math.pi / 2, math.pi),
    "cos": (0.0, math.pi),
    "tan": (math.pi / 2, math.pi),
    "wrap": (-math.pi, math.tau),
}
MOST_TURNS = 100_000  # of a periodic function, in the pauses of one log or in one of a stream


def is_weighted(node: core.Over) -> bool:
    """Whether it weighs values by time."""
    return node.statistic not in ("min", "max", "percentile") and not (node.span and node.span.in_steps)


def drifts(node: core.Node, drifting: Container[core.Node]) -> bool:
    """Given which of its children do."""
    match node:
        case core.Age() | core.Now():
            return True
        case core.Over("percentile"):
            return False
        case core.Over(_, term, span):
            return is_weighted(node) or (term in drifting and not (span and span.in_steps))
        case core.Ago(term, span):
            return term in drifting and not span.in_steps
        case core.AtLast(_, term) | core.Unwrap(term):
            return term in drifting
        case core.Unary() | core.Binary() | core.If() | core.Aggregate():
            return any(child in drifting for child in node.children)
    return False


def drifting_parts(*roots: core.Node) -> set[core.Node]:
    found: set[core.Node] = set()
    for node in core.walk(*roots):
        if drifts(node, found):
            found.add(node)
    return found


def sides(node: core.Node) -> list[tuple[core.Term, core.Term]]:
    """The pairs of terms at whose crossing a part changes, turns round or loses its value."""
    match node:
        case core.Compare(_, left, right) | core.Binary("min" | "max", left, right):
            return [(left, right)]
        case core.Unary("abs" | "positive" | "nonnegative" | "sign" | "sqrt" | "log", operand):
            return [(operand, _ZERO)]
        case core.Unary("asin" | "acos", operand):
            return [(operand, _ONE), (operand, _MINUS_ONE)]
        case core.Binary("/", _, divisor):
            return [(divisor, _ZERO)]
        case core.Binary("*" | "hypot" | "atan2", left, right):
            return [(left, _ZERO), (right, _ZERO)]
        case core.Over("min" | "max", term, span) if not (span and span.in_steps):
            return [(node, term)]  # it may fall as an old peak leaves, until the term overtakes it
    return []


def turns(node: core.Node) -> core.Term | None:
    """For a function that is periodic or goes in steps, the number of the period or step that it is in."""
    match node:
        case core.Unary("floor" | "ceil" | "round"):
            return node
        case core.Unary(function, angle) if function in _PHASES:
            first, period = map(core.Scalar, _PHASES[function])
            return core.Unary("floor", core.Binary("/", core.Binary("-", angle, first), period))
        case core.Binary("mod", value, divisor):
            return core.Unary("round", core.Binary("/", core.Binary("-", value, node), divisor))
    return None


def too_many_turns(node: core.Node) -> Error:
    return Error(
        f"this steps or repeats over {MOST_TURNS:,} times between rows; "
        "to take it on messages only, put it inside at_last(received(...), ...)",
        node.place,
    )


def peak(weight: Real, variance: Real, gain: Real, shift: Real, spread: Real) -> tuple[Real, Real]:
    """The microseconds until a window's variance is greatest, as a numerator and a denominator.

    Each microsecond adds `gain` to its weight, and `shift` and `spread` to the sums of the distances from its
    present mean and of their squares. The variance is concave in the shares of the values that enter and
    leave, so it has one peak, where its derivative is 0.
    """
    rise = spread - gain * variance
    return rise * weight, 2 * shift * shift - gain * rise
