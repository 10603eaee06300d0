"""The percentile of the samples in a window of the past, in logarithmic time a sample."""

import math

import numpy as np

from qsl.checker.moving import Values
from qsl.checker.native import kernel
from qsl.traces.series import Integers, Mask


def moving_percentile(
    values: Values, kept: Mask, sampled: Mask, clock: Integers, span: int, percent: float
) -> Values:
    is_missing = np.isnan(values)
    counted = kept & sampled & ~is_missing
    samples = values[counted]
    order = np.argsort(samples)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    starts, stops = np.searchsorted(clock[counted], clock - span), np.cumsum(counted, dtype=np.int64)
    out, tree = np.empty(len(values)), np.zeros(len(order) + 1, np.int64)
    _percentiles(samples[order], ranks, starts, stops, np.array([percent / 100]), tree, out)
    latest_gap = np.maximum.accumulate(np.where(kept & is_missing, clock, np.iinfo(np.int64).min))
    out[latest_gap >= clock - span] = math.nan
    return out


@kernel(forceinline=True)
def _add(tree: Integers, rank: int, amount: int) -> None:
    place = rank + 1
    while place < len(tree):
        tree[place] += amount
        place += place & -place


@kernel(forceinline=True)
def _rank_after(tree: Integers, stride: int, skipped: int) -> int:
    """The rank of the sample that has `skipped` lesser ones in the window."""
    rank = 0
    while stride:
        if rank + stride < len(tree) and tree[rank + stride] <= skipped:
            rank += stride
            skipped -= tree[rank]
        stride >>= 1
    return rank


@kernel()
def _percentiles(
    ordered: Values,
    ranks: Integers,
    starts: Integers,
    stops: Integers,
    share: Values,
    tree: Integers,
    out: Values,
) -> None:
    """A Fenwick tree counts, by rank, the samples from each row's start to its stop."""
    start = stop = 0
    stride, value = 1, math.nan
    while 2 * stride < len(tree):
        stride *= 2
    for row in range(len(out)):
        if starts[row] != start or stops[row] != stop:
            for sample in range(stop, stops[row]):
                _add(tree, ranks[sample], 1)
            for sample in range(start, starts[row]):
                _add(tree, ranks[sample], -1)
            start, stop, value = starts[row], stops[row], math.nan
            if start < stop:
                position = share[0] * (stop - start - 1)
                below = int(position)
                value, part = ordered[_rank_after(tree, stride, below)], position - below
                above = ordered[_rank_after(tree, stride, below + 1)] if part > 0 else value
                if above != value:
                    value = value * (1 - part) + above * part
        out[row] = value
