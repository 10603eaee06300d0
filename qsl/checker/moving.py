"""Kernels for statistics over a window of the past. Each takes constant time a row, however long the span.

Nothing is ever subtracted from a running total, so none drifts, and a huge or infinite value leaves no
trace once it has left. Instead a window is a front and a back. New rows join the back's total. When the
front runs out, the rows of the window become the front, and each gets the total from it to the front's end.

A row's value lasts until the next row. In these kernels:
- `times` is empty for a span in steps, where every row weighs 1, the present one too;
- `kept` is empty if all rows are, and `slopes` (a microsecond) if values are level between rows.
"""

import math
from enum import IntEnum, auto
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.checker.native import kernel
from qsl.checker.timeline import Times

Values: TypeAlias = NDArray[np.float64]
Kept: TypeAlias = NDArray[np.bool_]
# A weight, an origin, and the weighted sums of the distances from that origin and of their squares. The
# origin is one of the values, so that a large offset costs no precision and a constant's mean is exact.
Sums: TypeAlias = tuple[float, float, float, float]
_ONE, _TWO, _THREE = map(np.uint64, (1, 2, 3))  # numba tests any signed index for being negative


class Kind(IntEnum):
    INTEGRAL = auto()
    MEAN = auto()
    RMS = auto()
    STD = auto()


@kernel(forceinline=True)
def _clock(times: Times, row: int) -> int:
    return times[np.uint64(row)] if len(times) else row


@kernel(forceinline=True)
def _oldest(times: Times, oldest: int, edge: int) -> int:
    """The first row whose value lasts until `edge`."""
    while _clock(times, oldest) < edge and _clock(times, oldest + 1) <= edge:
        oldest += 1
    return oldest


@kernel(forceinline=True)
def _is_kept(kept: Kept, row: int) -> bool:
    return bool(kept[np.uint64(row)]) if len(kept) else True


@kernel(forceinline=True)
def _height(values: Values, kept: Kept, row: int, sign: int) -> float:
    value = sign * values[np.uint64(row)]
    return value if _is_kept(kept, row) else -math.inf


@kernel(forceinline=True)
def _greater(a: float, b: float) -> float:
    return b if b > a else a


@kernel(forceinline=True)
def _extreme(
    values: Values,
    kept: Kept,
    slopes: Values,
    times: Times,
    span: int,
    sign: int,
    fronts: Values,
    out: Values,
) -> None:
    oldest = front_end = 0
    latest = unknown = -1
    back = fronts[0] = -math.inf
    for row in range(len(out)):
        height = _height(values, kept, row, sign)
        if _is_kept(kept, row):
            latest, unknown = row, row if np.isnan(height) else unknown
        edge = _clock(times, row) - span
        oldest = _oldest(times, oldest, edge)
        if oldest > front_end:
            front_end, back = row, -math.inf
            for each in range(row, oldest - 1, -1):
                fronts[np.uint64(row - each)] = back
                back = _greater(back, _height(values, kept, each, sign))
            back = -math.inf
        elif row > front_end:
            back = _greater(back, height)
        first = _height(values, kept, oldest, sign)
        if len(slopes):
            first += sign * slopes[oldest] * max(edge - times[oldest], 0)
        best = _greater(_greater(back, first), fronts[np.uint64(front_end - oldest)])
        out[np.uint64(row)] = sign * best if unknown < oldest <= latest else math.nan


@kernel()
def extreme(
    values: Values,
    kept: Kept,
    slopes: Values,
    times: Times,
    span: int,
    sign: int,
    fronts: Values,
    out: Values,
) -> None:
    """The maximum or, with a `sign` of -1, the minimum. Each branch gets a leaner copy of the loop."""
    if len(kept) or len(slopes) or not len(times):
        _extreme(values, kept, slopes, times, span, sign, fronts, out)
    elif sign > 0:
        _extreme(values, kept, slopes, times, span, 1, fronts, out)
    else:
        _extreme(values, kept, slopes, times, span, -1, fronts, out)


@kernel(forceinline=True)
def _joined(kind: int, a: Sums, b: Sums) -> Sums:
    if kind == Kind.INTEGRAL:
        return 1.0, 0.0, a[2] + b[2], 0.0
    if a[0] == 0:
        return b
    shift = b[1] - a[1]
    moved = b[0] * shift
    squares = a[3] + (b[3] + shift * (moved + 2 * b[2])) if kind == Kind.STD else 0.0
    return a[0] + b[0], a[1], a[2] + (b[2] + moved), squares


@kernel(forceinline=True)
def _stretch(
    kind: int, values: Values, kept: Kept, slopes: Values, row: int, skipped: int, length: int
) -> Sums:
    """The sums of a row's value over `length` microseconds, which begin `skipped` after it."""
    level, weight, variance = values[np.uint64(row)], float(length), 0.0
    if not length or not _is_kept(kept, row):
        return 0.0, 0.0, 0.0, 0.0
    if len(slopes):
        level += slopes[row] * (skipped + (weight - 1) / 2)
        variance = slopes[row] * slopes[row] * (weight * weight - 1) / 12
    if kind == Kind.RMS:
        level = level * level + variance
    if kind == Kind.INTEGRAL or not abs(level) < math.inf:
        return weight, 0.0, weight * level, math.nan
    return weight, level, 0.0, weight * variance


@kernel(forceinline=True)
def _lost(a: float, b: float) -> float:
    """What rounding takes from a + b (Knuth's two-sum)."""
    total = a + b
    share = total - a
    lost = (a - (total - share)) + (b - share)
    return lost if lost == lost else 0.0


@kernel(forceinline=True)
def _result(kind: int, sums: Sums, latest: float) -> float:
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
def _sliding(
    kind: int,
    values: Values,
    kept: Kept,
    slopes: Values,
    times: Times,
    span: int,
    fronts: Values,
    out: Values,
) -> None:
    oldest = front_end = 0
    latest = unknown = -1
    nothing = back = (0.0, 0.0, 0.0, 0.0)
    for row in range(len(out)):
        if _is_kept(kept, row):
            latest, unknown = row, row if np.isnan(values[np.uint64(row)]) else unknown
        edge = _clock(times, row) - span
        oldest = _oldest(times, oldest, edge)
        # The oldest row may be partly outside, so it is in neither the front nor the back.
        if oldest >= front_end:
            front_end, back = max(row, 1), nothing
            for each in range(front_end - 1, oldest - 1, -1):
                at = np.uint64(4 * (front_end - 1 - each))
                fronts[at], fronts[at + _ONE], fronts[at + _TWO], fronts[at + _THREE] = back
                length = _clock(times, min(each + 1, row)) - _clock(times, each)
                back = _joined(kind, back, _stretch(kind, values, kept, slopes, each, 0, length))
            back = nothing
        elif row > front_end:
            length = _clock(times, row) - _clock(times, row - 1)
            back = _joined(kind, back, _stretch(kind, values, kept, slopes, row - 1, 0, length))
        total = back
        if oldest < row:
            at = np.uint64(4 * (front_end - 1 - oldest))
            total = _joined(
                kind, total, (fronts[at], fronts[at + _ONE], fronts[at + _TWO], fronts[at + _THREE])
            )
            skipped = max(edge - _clock(times, oldest), 0)
            length = _clock(times, oldest + 1) - _clock(times, oldest) - skipped
            total = _joined(kind, total, _stretch(kind, values, kept, slopes, oldest, skipped, length))
        if not len(times):
            total = _joined(kind, total, _stretch(kind, values, kept, slopes, row, 0, 1))
        is_known = unknown < oldest and (latest >= oldest or kind == Kind.INTEGRAL)
        out[np.uint64(row)] = (
            _result(kind, total, values[np.uint64(max(latest, 0))]) if is_known else math.nan
        )


@kernel()
def sliding(
    kind: int,
    values: Values,
    kept: Kept,
    slopes: Values,
    times: Times,
    span: int,
    fronts: Values,
    out: Values,
) -> None:
    """`fronts` has room for four numbers a row. Each branch gets a leaner copy of the loop."""
    if len(kept) or len(slopes) or not len(times) or kind == Kind.RMS:
        _sliding(kind, values, kept, slopes, times, span, fronts, out)
    elif kind == Kind.INTEGRAL:
        _sliding(Kind.INTEGRAL.value, values, kept, slopes, times, span, fronts, out)
    elif kind == Kind.MEAN:
        _sliding(Kind.MEAN.value, values, kept, slopes, times, span, fronts, out)
    else:
        _sliding(Kind.STD.value, values, kept, slopes, times, span, fronts, out)


@kernel()
def running(kind: int, values: Values, kept: Kept, slopes: Values, times: Times, out: Values) -> None:
    """From the first row on. These sums grow for ever, so what rounding takes from them is kept too."""
    weight = origin = total = squares = total_lost = squares_lost = 0.0
    latest, is_known = math.nan, True
    for row in range(len(out)):
        if row:
            new = _stretch(kind, values, kept, slopes, row - 1, 0, times[row] - times[row - 1])
            origin = origin if weight else new[1]
            shift = new[1] - origin
            more_total, more_squares = new[2] + new[0] * shift, new[3] + new[0] * shift * shift
            total_lost += _lost(total, more_total)
            squares_lost += _lost(squares, more_squares)
            weight, total, squares = weight + new[0], total + more_total, squares + more_squares
        if _is_kept(kept, row):
            latest = values[row]
            is_known &= not np.isnan(latest)
        sums = weight, origin, total + total_lost, squares + squares_lost
        out[np.uint64(row)] = _result(kind, sums, latest) if is_known else math.nan
