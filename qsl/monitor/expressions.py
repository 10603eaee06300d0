"""Arithmetic as Python expressions, which give NaN where it has no value."""

import math
from collections.abc import Callable, Mapping

from qsl import core
from qsl.core.functions import BINARY, UNARY


def _divide_by_zero(dividend: float, zero: float) -> float:
    return dividend * math.copysign(math.inf, zero)


def _hypot(a: float, b: float) -> float:
    try:
        return abs(complex(a, b))  # C's hypot, as offline; math.hypot can differ in the last place
    except OverflowError:
        return math.inf


FUNCTIONS: dict[str, Callable[..., object]] = {
    "sqrt": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "atan2": math.atan2,
    "hypot": _hypot,
    "divide_by_zero": _divide_by_zero,
    **{f"core_{name}": function for name, function in UNARY.items()},
    **{f"core_{name}": function for name, function in BINARY.items()},
}
_ARITHMETIC = {
    "neg": "-{0}",
    "abs": "abs({0})",
    "sqrt": "sqrt({0}) if {0} >= 0.0 else NAN",
    "sin": "sin({0}) if -INF < {0} < INF else NAN",
    "cos": "cos({0}) if -INF < {0} < INF else NAN",
    "positive": "1.0 if {0} > 0.0 else 0.0 if {0} <= 0.0 else NAN",
    "nonnegative": "{0} if {0} >= 0.0 else NAN",
    "+": "{0} + {1}",
    "-": "{0} - {1}",
    "*": "{0} * {1}",
    "/": "{0} / {1} if {1} else divide_by_zero({0}, {1})",
    "min": "{0} if {0} < {1} else {1} if {0} >= {1} else NAN",
    "max": "{0} if {0} > {1} else {1} if {0} <= {1} else NAN",
    "hypot": "hypot({0}, {1}) if {0} == {0} and {1} == {1} else NAN",
    "atan2": "atan2({0}, {1})",
}
_CHOICE = "{1} if {0} == 2 else {2} if {0} == 0 or {1} == {2} else NAN"


def expression(node: core.Unary | core.Binary | core.If, names: Mapping[core.Node, str]) -> str:
    """`names` has the variables with its operands. The expression may call the `FUNCTIONS`."""
    if isinstance(node, core.If):
        return _CHOICE.format(names[node.condition], names[node.then], names[node.otherwise])
    operands = [
        names[each] for each in ((node.operand,) if isinstance(node, core.Unary) else (node.left, node.right))
    ]
    if node.function in _ARITHMETIC:
        return _ARITHMETIC[node.function].format(*operands)
    return f"core_{node.function}({', '.join(operands)})"
