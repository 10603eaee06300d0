"""Kernels for statistics over a window of the past. Each takes constant time a row, however long the span.

Nothing is ever subtracted from a running total, so none drifts, and a huge or infinite value leaves no
trace once it has left. Instead a window is a front and a back. New rows join the back's total. When the
front runs out, the rows of the window become the front, and each gets the total from it to the front's end.

The exported kernels call their loop from several branches, so that each case gets a leaner copy of it.
"""

import math
from enum import IntEnum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.checker.native import kernel
from qsl.checker.timeline import Times

Values: TypeAlias = NDArray[np.float64]
Kept: TypeAlias = NDArray[np.bool_]
_ONE, _TWO, _THREE = map(np.uint64, (1, 2, 3))  # numba tests any signed index for being negative


class Kind(IntEnum):
    INTEGRAL = auto()
    MEAN = auto()
    RMS = auto()
    STD = auto()


class _Rows(NamedTuple):
    """A row's value lasts until the next row."""

    values: Values
    kept: Kept  # empty if all rows are
    slopes: Values  # a microsecond; empty if values are level between rows
    times: Times  # empty for a span in steps, where every row weighs 1, the present one too


class _Sums(NamedTuple):
    """The weighted sums of the distances from `origin`, and of their squares.

    The origin is one of the values, so that a large offset costs no precision and a constant's mean is exact.
    """

    weight: float
    origin: float
    total: float
    squares: float


@kernel(forceinline=True)
def _clock(rows: _Rows, row: int) -> int:
    return rows.times[np.uint64(row)] if len(rows.times) else row


@kernel(forceinline=True)
def _oldest(rows: _Rows, oldest: int, edge: int) -> int:
    """The first row whose value lasts until `edge`."""
    while _clock(rows, oldest) < edge and _clock(rows, oldest + 1) <= edge:
        oldest += 1
    return oldest


@kernel(forceinline=True)
def _is_kept(rows: _Rows, row: int) -> bool:
    return bool(rows.kept[np.uint64(row)]) if len(rows.kept) else True


@kernel(forceinline=True)
def _height(rows: _Rows, row: int, sign: int) -> float:
    value = sign * rows.values[np.uint64(row)]
    return value if _is_kept(rows, row) else -math.inf


@kernel(forceinline=True)
def _greater(a: float, b: float) -> float:
    return b if b > a else a


@kernel(forceinline=True)
def _extreme(sign: int, rows: _Rows, span: int, fronts: Values, out: Values) -> None:
    oldest = front_end = 0
    latest = unknown = -1
    back = fronts[0] = -math.inf
    for row in range(len(out)):
        height = _height(rows, row, sign)
        if _is_kept(rows, row):
            latest, unknown = row, row if np.isnan(height) else unknown
        edge = _clock(rows, row) - span
        oldest = _oldest(rows, oldest, edge)
        if oldest > front_end:
            front_end, back = row, -math.inf
            for each in range(row, oldest - 1, -1):
                fronts[np.uint64(row - each)] = back
                back = _greater(back, _height(rows, each, sign))
            back = -math.inf
        elif row > front_end:
            back = _greater(back, height)
        first = _height(rows, oldest, sign)
        if len(rows.slopes):
            first += sign * rows.slopes[oldest] * max(edge - rows.times[oldest], 0)
        best = _greater(_greater(back, first), fronts[np.uint64(front_end - oldest)])
        out[np.uint64(row)] = sign * best if unknown < oldest <= latest else math.nan


@kernel()
def extreme(
    sign: int, values: Values, kept: Kept, slopes: Values, times: Times, span: int, room: Values, out: Values
) -> None:
    """The maximum or, with a `sign` of -1, the minimum. `room` holds a number for each row."""
    rows = _Rows(values, kept, slopes, times)
    if len(kept) or len(slopes) or not len(times):
        _extreme(sign, rows, span, room, out)
    elif sign > 0:
        _extreme(1, rows, span, room, out)
    else:
        _extreme(-1, rows, span, room, out)


@kernel(forceinline=True)
def _joined(kind: int, a: _Sums, b: _Sums) -> _Sums:
    if kind == Kind.INTEGRAL:
        return _Sums(1.0, 0.0, a.total + b.total, 0.0)
    if a.weight == 0:
        return b
    shift = b.origin - a.origin
    moved = b.weight * shift
    squares = a.squares + (b.squares + shift * (moved + 2 * b.total)) if kind == Kind.STD else 0.0
    return _Sums(a.weight + b.weight, a.origin, a.total + (b.total + moved), squares)


@kernel(forceinline=True)
def _stretch(kind: int, rows: _Rows, row: int, skipped: int, length: int) -> _Sums:
    """The sums of a row's value over `length` microseconds, which begin `skipped` after it."""
    level, weight, variance = rows.values[np.uint64(row)], float(length), 0.0
    if not length or not _is_kept(rows, row):
        return _Sums(0.0, 0.0, 0.0, 0.0)
    if len(rows.slopes):
        slope = rows.slopes[row]
        level += slope * (skipped + (weight - 1) / 2)
        variance = slope * slope * (weight * weight - 1) / 12
    if kind == Kind.RMS:
        level = level * level + variance
    if kind == Kind.INTEGRAL or not abs(level) < math.inf:
        return _Sums(weight, 0.0, weight * level, math.nan)
    return _Sums(weight, level, 0.0, weight * variance)


@kernel(forceinline=True)
def _lost(a: float, b: float) -> float:
    """What rounding takes from a + b (Knuth's two-sum)."""
    total = a + b
    share = total - a
    lost = (a - (total - share)) + (b - share)
    return lost if lost == lost else 0.0


@kernel(forceinline=True)
def _result(kind: int, sums: _Sums, latest: float) -> float:
    weight, origin, total, squares = sums
    if kind == Kind.INTEGRAL:
        return total / 1e6
    if kind == Kind.STD:
        return (
            math.sqrt(_greater(squares * weight - total * total, 0.0)) / weight if weight else latest - latest
        )
    if not weight:
        return abs(latest) if kind == Kind.RMS else latest
    mean = (origin * weight + total) / weight if total else origin
    return math.sqrt(_greater(mean, 0.0)) if kind == Kind.RMS else mean


@kernel(forceinline=True)
def _sliding(kind: int, rows: _Rows, span: int, fronts: Values, out: Values) -> None:
    oldest = front_end = 0
    latest = unknown = -1
    nothing = back = _Sums(0.0, 0.0, 0.0, 0.0)
    for row in range(len(out)):
        if _is_kept(rows, row):
            latest, unknown = row, row if np.isnan(rows.values[np.uint64(row)]) else unknown
        edge = _clock(rows, row) - span
        oldest = _oldest(rows, oldest, edge)
        # The oldest row may be partly outside, so it is in neither the front nor the back.
        if oldest >= front_end:
            front_end, back = max(row, 1), nothing
            for each in range(front_end - 1, oldest - 1, -1):
                at = np.uint64(4 * (front_end - 1 - each))
                fronts[at], fronts[at + _ONE], fronts[at + _TWO], fronts[at + _THREE] = back
                length = _clock(rows, min(each + 1, row)) - _clock(rows, each)
                back = _joined(kind, back, _stretch(kind, rows, each, 0, length))
            back = nothing
        elif row > front_end:
            length = _clock(rows, row) - _clock(rows, row - 1)
            back = _joined(kind, back, _stretch(kind, rows, row - 1, 0, length))
        total = back
        if oldest < row:
            at = np.uint64(4 * (front_end - 1 - oldest))
            front = _Sums(fronts[at], fronts[at + _ONE], fronts[at + _TWO], fronts[at + _THREE])
            total = _joined(kind, total, front)
            skipped = max(edge - _clock(rows, oldest), 0)
            length = _clock(rows, oldest + 1) - _clock(rows, oldest) - skipped
            total = _joined(kind, total, _stretch(kind, rows, oldest, skipped, length))
        if not len(rows.times):
            total = _joined(kind, total, _stretch(kind, rows, row, 0, 1))
        is_known = unknown < oldest and (latest >= oldest or kind == Kind.INTEGRAL)
        out[np.uint64(row)] = (
            _result(kind, total, rows.values[np.uint64(max(latest, 0))]) if is_known else math.nan
        )


@kernel()
def sliding(
    kind: int, values: Values, kept: Kept, slopes: Values, times: Times, span: int, room: Values, out: Values
) -> None:
    """`room` holds four numbers for each row."""
    rows = _Rows(values, kept, slopes, times)
    if len(kept) or len(slopes) or not len(times) or kind == Kind.RMS:
        _sliding(kind, rows, span, room, out)
    elif kind == Kind.INTEGRAL:
        _sliding(Kind.INTEGRAL.value, rows, span, room, out)
    elif kind == Kind.MEAN:
        _sliding(Kind.MEAN.value, rows, span, room, out)
    else:
        _sliding(Kind.STD.value, rows, span, room, out)


@kernel()
def running(kind: int, values: Values, kept: Kept, slopes: Values, times: Times, out: Values) -> None:
    """From the first row on. These sums grow for ever, so what rounding takes from them is kept too."""
    rows = _Rows(values, kept, slopes, times)
    weight = origin = total = squares = total_lost = squares_lost = 0.0
    latest, is_known = math.nan, True
    for row in range(len(out)):
        if row:
            new = _stretch(kind, rows, row - 1, 0, times[row] - times[row - 1])
            origin = origin if weight else new.origin
            shift = new.origin - origin
            more_total = new.total + new.weight * shift
            more_squares = new.squares + new.weight * shift * shift
            total_lost += _lost(total, more_total)
            squares_lost += _lost(squares, more_squares)
            weight, total, squares = weight + new.weight, total + more_total, squares + more_squares
        if _is_kept(rows, row):
            latest = values[row]
            is_known &= not np.isnan(latest)
        sums = _Sums(weight, origin, total + total_lost, squares + squares_lost)
        out[np.uint64(row)] = _result(kind, sums, latest) if is_known else math.nan
