"""Numbers as they were written: signals are float64, which must not change what a log says."""

import re
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces.names import fold

LIMIT = 2**53  # from here on, neighbouring integers share a float
NARROW = frozenset({np.float32, np.float16})
_BLOCK = 1 << 14  # values, so that the passes over them stay in the cache
_WHOLE = re.compile(r"[+-]?(?:0[xX]([0-9a-fA-F]+)|(\d{16,300}|\d{1,3}(?:\D\d{3}){5,99})(?:[.,]0*)?)", re.A)
_STAMP = re.compile(r"(.*[._%])?(t|time|timestamp|stamp|ns|nanos|nanoseconds)")


def as_written(values: NDArray[Any]) -> NDArray[np.float64]:
    """As float64. A narrower float becomes the shortest decimal that it stands for: 0.1, not 0.100000001."""
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return values.astype(np.float64, copy=False)
    narrow = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(-1)
    wide = np.empty(len(narrow))
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(narrow), _BLOCK):
            wide[start : start + _BLOCK] = _shortest(narrow[start : start + _BLOCK])
    return wide.reshape(values.shape)


def widened(value: Any) -> Any:
    """`as_written` for one value of any type."""
    return float(as_written(np.asarray(value))) if type(value) in NARROW else value


def _shortest(narrow: NDArray[Any]) -> NDArray[np.float64]:
    """Of the finest decimal grid that is coarser than a float's spacing, at most one point rounds to it.

    Any shorter decimal is on that grid too. If none does, a point of the next grid will.
    """
    fraction_bits = np.finfo(narrow.dtype).nmant
    exponents = narrow.view(f"u{narrow.itemsize}") >> fraction_bits
    scales = _scales(narrow.dtype).take(exponents)
    wide = narrow.astype(np.float64)
    found = np.rint(wide * scales) / scales
    misses = np.flatnonzero(found.astype(narrow.dtype) != narrow)
    wide, scales = wide[misses], scales[misses] * 10
    finer = np.rint(wide * scales) / scales
    found[misses] = np.where(finer.astype(narrow.dtype) == narrow[misses], finer, wide)
    written: NDArray[np.float64] = found
    return written


@cache
def _scales(dtype: np.dtype[Any]) -> NDArray[np.float64]:
    """That grid's points to a unit, for each sign and exponent. Large floats are whole already."""
    kind = np.finfo(dtype)
    spacings = np.maximum(np.arange(1 << kind.nexp), 1) + kind.minexp - 1 - kind.nmant  # as powers of 2
    places = np.maximum(np.floor(-spacings * np.log10(2)), 0)
    return np.array([float(10 ** int(place)) for place in places] * 2)


def is_stamp(name: str) -> bool:
    """Nanoseconds since 1970 are past the limit, but a float keeps their microseconds, as all times do."""
    return _STAMP.fullmatch(fold(name)) is not None


def problem(number: int) -> str:
    return (
        f"{number} is too large for a float to tell from its neighbours; "
        "subtract an offset, or store it as text"
    )


def _is_too_large(number: int) -> bool:
    """Past 64 bits, digits that a float holds exactly are a float that was printed in full."""
    size = abs(number)
    return size >= LIMIT and not (2**64 < size < 2**1023 and float(size) == size)


def first_too_large(values: Any) -> int | None:
    """The first such integer in an array, or in lists however nested."""
    if isinstance(values, int | np.integer) or (isinstance(values, Decimal) and values.is_finite()):
        return int(values) if _is_too_large(int(values)) else None
    if not isinstance(values, list | tuple):
        if not hasattr(values, "__array__"):
            return None
        array = np.ma.compressed(values) if np.ma.isMaskedArray(values) else np.asarray(values).reshape(-1)
        if array.dtype.kind in "iu" and array.dtype.itemsize == 8:
            large = array[(array >= LIMIT) | (array <= -LIMIT)]
            return int(large[0]) if len(large) else None
        values = array.tolist() if array.dtype.kind == "O" else []
    if set(map(type, values)) <= {float, str, bool, type(None)}:
        return None
    others = (value for value in values if type(value) is not int or abs(value) >= LIMIT)
    return next(filter(None, map(first_too_large, others)), None)


def suspects(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """The positions of floats that are large enough to have been such integers."""
    if np.fmax.reduce(values, initial=0) < LIMIT and np.fmin.reduce(values, initial=0) > -LIMIT:
        return np.empty(0, np.int64)
    return np.flatnonzero((np.abs(values) >= LIMIT) & np.isfinite(values))


def refusal(name: str, values: Any, what: str) -> Error | None:
    """The error for reading this signal, if it has an integer that a float cannot hold."""
    number = first_too_large(values)
    return None if number is None or is_stamp(name) else Error(f"in {what}, {problem(number)}")


def check_cell(name: str, cell: str) -> None:
    """Raises ValueError for such an integer written out."""
    cell = cell.strip().replace("−", "-")
    if not (whole := _WHOLE.fullmatch(cell)) or is_stamp(name):
        return
    size = int(whole[1], 16) if whole[1] else int(re.sub(r"\D", "", whole[2]))
    if _is_too_large(size):
        raise ValueError(problem(-size if cell.startswith("-") else size))
