"""Warping distances between every pair of series."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from acl.learn.arrays import Floats
from qsl.errors import Error

MOST_SERIES = 20_000  # whose matrix takes 3.2 GB


def dtw_matrix(series: Iterable[ArrayLike], *, threads: int | None = None) -> Floats:
    """The least sum of squared differences over all warpings of each pair, over their mean length.

    A series has the shape (rows,) or (rows, channels). Every core is used unless `threads` is given.
    """
    import numba

    from acl.learn.operators.warping import LANES, warp_block

    arrays = _checked(series)
    count = len(arrays)
    distances = np.zeros((count, count))
    if count < 2:
        return distances
    order = np.argsort([len(array) for array in arrays], kind="stable")
    lengths = np.array([len(arrays[index]) for index in order])
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    rows = np.ascontiguousarray(np.concatenate([arrays[index] for index in order]))

    def fill(stop: int) -> None:
        first = max(0, stop - LANES)
        costs = np.empty((stop - 1, LANES))
        warp_block(rows, offsets[: stop + 1], first, costs)
        means = costs[:, : stop - first] / ((lengths[: stop - 1, None] + lengths[first:stop]) / 2)
        distances[np.ix_(order[: stop - 1], order[first:stop])] = means
        distances[np.ix_(order[first:stop], order[: stop - 1])] = means.T

    # From the longest down: the big jobs start first, and the block with idle lanes is the cheapest.
    with ThreadPoolExecutor(threads or numba.config.NUMBA_NUM_THREADS) as pool:
        list(pool.map(fill, range(count, 0, -LANES)))
    return distances


def _checked(series: Iterable[ArrayLike]) -> list[Floats]:
    arrays: list[Floats] = []
    for index, given in enumerate(series):
        if index == MOST_SERIES:
            raise Error(f"at most {MOST_SERIES:,} series can be compared at once")
        try:
            array = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            raise Error(f"series {index} is not an array of numbers") from None
        if array.ndim not in (1, 2):
            raise Error(f"series {index} has the shape {array.shape}; give (rows,) or (rows, channels)")
        if array.size == 0:
            raise Error(f"series {index} is empty")
        array = array.reshape(len(array), -1)
        if not np.isfinite(array).all():
            row = np.flatnonzero(~np.isfinite(array).all(axis=1))[0]
            raise Error(f"series {index} has NaN or infinity on row {row}; fill or drop that row")
        if arrays and array.shape[1] != arrays[0].shape[1]:
            raise Error(
                f"series {index} has {array.shape[1]} channels, but series 0 has {arrays[0].shape[1]}"
            )
        arrays.append(array)
    return arrays
