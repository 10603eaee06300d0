"""A trace's time axis: whole microseconds that never run backwards."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces import exact, leaps
from qsl.traces.series import Integers

Where: TypeAlias = Callable[[int], str]  # a row's place, in words

SECOND = 10**9  # units are counted in nanoseconds
LATEST = 4e17  # microseconds: sums of a few times must fit in 64 bits
_BLOCK = 1 << 15  # times that are converted at once, in the processor's cache


def scaled(values: Any, size: int) -> Any:
    """A number, or an array, in units of `size` nanoseconds as microseconds. Integers stay exact."""
    if np.asarray(values).dtype.kind == "i":
        return values * (size // 1000) if size >= 1000 else (values + 500) // 1000
    product = np.asarray(values * (size / 1000))
    return np.rint(product, out=product).astype(np.int64)


def from_numbers(values: NDArray[Any], size: int, where: Where) -> Integers:
    limit = LATEST * 1000 / size
    if len(values) and not -limit <= values.min() <= values.max() <= limit:
        row = int(np.argmin(np.abs(values.astype(np.float64)) <= limit))
        problem = "is out of range" if math.isfinite(values[row]) else "is not a time"
        raise Error(f"{where(row)}: the time {values[row]} {problem}")
    microseconds = np.empty(len(values), np.int64)
    for start in range(0, len(values), _BLOCK):
        microseconds[start : start + _BLOCK] = scaled(values[start : start + _BLOCK], size)
    return microseconds


def from_python(time: Any, where: Where) -> Integers:
    """Seconds, or numpy dates or durations, checked."""
    try:
        values = np.asarray(time)
        dated = values.dtype.kind in "Mm"
        if not dated:
            values = exact.as_written(values)
    except (TypeError, ValueError):
        raise Error("time must be a sequence of numbers, in seconds") from None
    if values.ndim != 1:
        raise Error("time must be a sequence with one number of seconds a row")
    if dated and np.isnat(values).any():
        raise Error(f"{where(int(np.isnat(values).argmax()))}: the time is missing")
    if dated:
        return in_order(scaled(values.astype(f"{values.dtype.kind}8[ns]").view(np.int64), 1), where)
    return in_order(from_numbers(values, SECOND, where), where)


def at_rate(rows: int, rate: float) -> Integers:
    return from_numbers(np.arange(rows) / rate, SECOND, lambda row: f"row {row} at --rate {rate}")


def in_order(microseconds: Integers, where: Where, hint: str = "") -> Integers:
    backwards = microseconds[1:] < microseconds[:-1]
    jumps = np.flatnonzero(backwards) + 1 if backwards.any() else leaps.find_leaps(microseconds)
    if len(jumps):
        row = int(jumps[0])
        before, after = (microseconds[row - 1 : row + 1] / 1e6).tolist()
        raise Error(f"{where(row)}: {leaps.jump(before, after)}{hint}")
    return microseconds
