"""Whether a formula gets easier or harder to satisfy as a constant grows, whatever the log.

Each part rises (1) or falls (-1) with the constant, or does not depend on it (0); a formula rises from
false to true. A part that no rule covers is refused, so a monotone formula may be, but no other is accepted.
"""

from collections.abc import Mapping

from qsl import core
from qsl.checker.wording import written_around
from qsl.tightening.knob import SYMBOL, not_monotone

_SLOPES = {
    **dict.fromkeys(("positive", "floor", "ceil", "round", "sign", "exp"), 1),
    "neg": -1,
}
# With a signal in their operand, these would turn unknown on some rows as the constant moves.
_PARTIAL_SLOPES = {"sqrt": 1, "log": 1, "asin": 1, "acos": -1, "nonnegative": 1}
_SIDES = {"<": (-1, 1), "<=": (-1, 1), ">": (1, -1), ">=": (1, -1)}
_NEVER_NEGATIVE = ("abs", "sqrt", "exp", "positive", "nonnegative", "acos", "hypot")


def direction(root: core.Formula, name: str) -> int:
    """1 if a greater constant is easier to satisfy, -1 if harder, and 0 if the formula does not use it."""
    moves: dict[core.Node, int] = {}
    signs: dict[core.Node, int] = {}
    for node in core.walk(root):
        signs[node] = _sign(node, signs)
        if isinstance(node, core.Signal):
            moves[node] = int(node.channel == SYMBOL)
            continue
        slopes = _slopes(node, signs) if any(moves[child] for child in node.children) else []
        found = {moves[child] * slope for child, slope in slopes if moves[child]}
        covered = {child for child, _ in slopes}
        if 0 in found or len(found) > 1 or any(moves[each] for each in {*node.children} - covered):
            is_product = isinstance(node, core.Binary) and node.function == "*"
            is_scaled = is_product and not all(moves[child] for child in node.children)
            advice = "; if its factor is never negative, put that in abs()" if is_scaled else ""
            raise not_monotone(name, written_around(node, root).place, advice)
        moves[node] = found.pop() if found else 0
    return moves[root]


def _slopes(node: core.Node, signs: Mapping[core.Node, int]) -> list[tuple[core.Node, int]]:  # noqa: C901, PLR0912
    """The children with which the node rises (1) or falls (-1) while the others stay as they are."""
    match node:
        case core.Unary(function, operand):
            is_constant = all(signal.channel == SYMBOL for signal in core.signals(operand))
            slopes = _SLOPES | _PARTIAL_SLOPES if is_constant else _SLOPES
            return [(operand, slopes.get(function, 0))]
        case core.Binary("+" | "min" | "max", left, right):
            return [(left, 1), (right, 1)]
        case core.Binary("-", left, right):
            return [(left, 1), (right, -1)]
        case core.Binary("*", left, right):
            return [(left, signs[right]), (right, signs[left])]
        case core.Binary("/", left, right):
            return [(left, signs[right])]
        case core.If(condition, core.Scalar(then), core.Scalar(otherwise)):
            return [(condition, 1 if then >= otherwise else -1)]
        case core.If(_, then, otherwise):
            return [(then, 1), (otherwise, 1)]
        case core.Over("min" | "max" | "mean" | "integral" | "percentile", term):
            return [(term, 1)]
        case core.Ago(term) | core.AtLast(_, term) | core.AtEnd(term) | core.Aggregate(body=term):
            return [(term, 1)]
        case core.Count(formula):
            return [(formula, 1)]
        case core.Compare(operator, left, right) if operator in _SIDES:
            return list(zip((left, right), _SIDES[operator], strict=True))
        case core.Quantified(kind=kind, where=where, body=body):
            return [(body, 1), *([(where, 1 if kind == "any" else -1)] if where else [])]
        case core.Not(operand):
            return [(operand, -1)]
        case core.Implies(premise, conclusion):
            return [(premise, -1), (conclusion, 1)]
    is_positive = isinstance(node, core.Named | core.Mark | core.And | core.Or | core.Temporal)
    return [(child, 1) for child in node.children] if is_positive else []


def _sign(node: core.Node, signs: Mapping[core.Node, int]) -> int:
    """1 for a term that is never negative, -1 for one that is never positive, and otherwise 0."""
    match node:
        case core.Scalar(value):
            return 1 if value >= 0 else -1
        case core.Unary(function) | core.Binary(function) if function in _NEVER_NEGATIVE:
            return 1
        case core.Unary("neg", operand):
            return -signs[operand]
        case core.Binary("*" | "/" as function, left, right):
            return 1 if function == "*" and left is right else signs[left] * signs[right]
        case core.Binary("max", left, right) if 1 in (signs[left], signs[right]):
            return 1
        case core.Binary("+" | "min" | "max", left, right) if signs[left] == signs[right]:
            return signs[left]
    return int(isinstance(node, core.Age | core.Count | core.Frequency))
