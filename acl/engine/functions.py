"""The built-in functions of numbers. Those that QSL has too keep its names and its values."""

import math
import operator
from collections.abc import Callable
from functools import reduce

from qsl.core.functions import UNARY


def clamp(value: float, low: float, high: float) -> float:
    if low > high:
        raise ValueError
    return low if value < low else high if value > high else value


def _subtract(first: float, *others: float) -> float:
    return reduce(operator.sub, others, first) if others else -first


def _divide(first: float, *others: float) -> float:
    return reduce(operator.truediv, others, first) if others else 1 / first


# Each function with the least and the most arguments that it takes.
ARITHMETIC: dict[str, tuple[Callable[..., float], int, float]] = {
    # Not sum(), whose rounding differs between Python versions: a replay must give the same commands.
    "+": (lambda *terms: reduce(operator.add, terms or (0.0,)), 0, math.inf),
    "-": (_subtract, 1, math.inf),
    "*": (lambda *factors: math.prod(factors, start=1.0), 0, math.inf),
    "/": (_divide, 1, math.inf),
    "^": (math.pow, 2, 2),
    "abs": (abs, 1, 1),
    "sign": (lambda value: float((value > 0) - (value < 0)), 1, 1),
    "min": (lambda *values: min(values), 1, math.inf),
    "max": (lambda *values: max(values), 1, math.inf),
    "floor": (UNARY["floor"], 1, 1),
    "ceil": (UNARY["ceil"], 1, 1),
    "round": (UNARY["round"], 1, 1),
    "mod": (operator.mod, 2, 2),
    "sqrt": (math.sqrt, 1, 1),
    "exp": (math.exp, 1, 1),
    "log": (math.log, 1, 1),
    "hypot": (math.hypot, 1, math.inf),
    "sin": (math.sin, 1, 1),
    "cos": (math.cos, 1, 1),
    "tan": (math.tan, 1, 1),
    "asin": (math.asin, 1, 1),
    "acos": (math.acos, 1, 1),
    "atan2": (math.atan2, 2, 2),
    "degrees": (math.degrees, 1, 1),
    "radians": (math.radians, 1, 1),
    "wrap": (UNARY["wrap"], 1, 1),
    "wrap-degrees": (lambda angle: (angle + 180) % 360 - 180, 1, 1),
    "clamp": (clamp, 3, 3),
}


def bit(value: float, index: float) -> bool:
    """A negative number is read in two's complement."""
    if not (value.is_integer() and index.is_integer()):
        raise ValueError
    return bool(int(value) >> int(index) & 1)


def number(text: str) -> float:
    value = float(text)
    if not math.isfinite(value) or "_" in text:
        raise ValueError
    return value
