"""Moving extremes and means of evenly spaced, finite values, whose window is a fixed number of rows.

The rows are cut into blocks a window wide, so each window is the end of one block and the start of the next
(van Herk, Gil and Werman). No branch then depends on the data. `tails` has room for two blocks.
"""

import math

import numpy as np

from qsl import core
from qsl.checker.moving import Values
from qsl.checker.native import kernel
from qsl.checker.timeline import Times


def slide_evenly(node: core.Over, values: Values, times: Times, out: Values) -> bool:
    """Fills `out`, if this way serves."""
    if node.span is None or node.statistic not in ("min", "max", "mean") or len(values) < 2:
        return False
    period = int(times[1] - times[0]) if len(times) else 1
    if not period or not 0 < node.span.length < period * len(values):
        return False
    width = -(-node.span.length // period)
    is_weighted = node.statistic == "mean" and len(times) > 0
    if (is_weighted and node.span.length % period) or _is_uneven(times, period):
        return False
    tails = np.empty(2 * width + 4)
    if is_weighted:  # the present row has no weight yet
        out[0] = values[0]
        return not _means(values[:-1], width, tails, out[1:]) and math.isfinite(values[-1])
    if node.statistic == "mean":
        return not _means(values, width + 1, tails, out)
    return not _extremes(values, width + 1, 1 if node.statistic == "max" else -1, tails, out)


@kernel()
def _is_uneven(times: Times, period: int) -> int:
    differences = 0
    for row in range(1, len(times)):
        differences |= (times[np.uint64(row)] - times[np.uint64(row - 1)]) ^ period
    return differences


@kernel(forceinline=True)
def _better(a: float, b: float, sign: int) -> float:
    return (b if b > a else a) if sign > 0 else (b if b < a else a)


@kernel(forceinline=True)
def _signed_extremes(values: Values, width: int, sign: int, tails: Values, out: Values) -> int:
    nothing, has_gap = -sign * math.inf, False
    tails[:] = nothing
    earlier, present = 0, width + 1
    for start in range(0, len(values), width):
        size = min(width, len(values) - start)
        head = tail = nothing
        for step in range(size):
            value, back = values[np.uint64(start + step)], size - 1 - step
            has_gap |= value != value
            head = _better(head, value, sign)
            out[np.uint64(start + step)] = _better(head, tails[np.uint64(earlier + step + 1)], sign)
            tail = _better(tail, values[np.uint64(start + back)], sign)
            tails[np.uint64(present + back)] = tail
        earlier, present = present, earlier
    return int(has_gap)


@kernel()
def _extremes(values: Values, width: int, sign: int, tails: Values, out: Values) -> int:
    """Gives 1 if a value is NaN."""
    if sign > 0:
        return _signed_extremes(values, width, 1, tails, out)
    return _signed_extremes(values, width, -1, tails, out)


@kernel()
def _means(values: Values, width: int, tails: Values, out: Values) -> int:
    """Gives 1 if a sum is not finite. A block's first value is in all its windows, and is their origin."""
    tails[:] = 0.0
    earlier, present, has_gap = 0, width + 1, False
    for start in range(0, len(values), width):
        size = min(width, len(values) - start)
        origin, next_origin = values[start], values[min(start + width, len(values) - 1)]
        head = tail = 0.0
        for step in range(size):
            back = size - 1 - step
            head += values[np.uint64(start + step)] - origin
            total = head + tails[np.uint64(earlier + step + 1)]
            out[np.uint64(start + step)] = origin + total / (width if start else step + 1)
            tail += values[np.uint64(start + back)] - next_origin
            tails[np.uint64(present + back)] = tail
        has_gap |= not abs(head + tail) < math.inf
        earlier, present = present, earlier
    return int(has_gap)
