"""The core's functions of plain floats. Each gives NaN where it has no value, and raises nothing."""

import math
from collections.abc import Callable

from qsl.core.terms import BinaryFunction, UnaryFunction

HIGHEST_BIT = 63


def _floor(value: float) -> float:
    return float(math.floor(value)) if math.isfinite(value) else value


def _round(value: float) -> float:
    """A half goes away from zero."""
    whole = _floor(abs(value))
    return math.copysign(whole + (abs(value) - whole >= 0.5), value) + 0.0


def _exp(value: float) -> float:
    try:
        return math.exp(value)
    except OverflowError:
        return math.inf


def _log(value: float) -> float:
    if value == 0:
        return -math.inf
    return math.log(value) if value > 0 else math.nan


def _bit(value: float, position: float) -> float:
    if abs(value) < 2**53 and value % 1 == 0 and 0 <= position <= HIGHEST_BIT and position % 1 == 0:
        return float(int(value) >> int(position) & 1)
    return math.nan


UNARY: dict[UnaryFunction, Callable[[float], float]] = {
    "floor": _floor,
    "ceil": lambda value: 0.0 - _floor(-value),
    "round": _round,
    "sign": lambda value: value if math.isnan(value) else float((value > 0) - (value < 0)),
    "exp": _exp,
    "log": _log,
    "tan": lambda angle: math.tan(angle) if math.isfinite(angle) else math.nan,
    "asin": lambda value: math.asin(value) if abs(value) <= 1 else math.nan,
    "acos": lambda value: math.acos(value) if abs(value) <= 1 else math.nan,
    "wrap": lambda angle: (angle + math.pi) % math.tau - math.pi,
}
BINARY: dict[BinaryFunction, Callable[[float, float], float]] = {
    "mod": lambda value, divisor: value % divisor if divisor else math.nan,
    "bit": _bit,
}
