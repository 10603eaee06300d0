"""Margins as one float a row. NaN never gets here: an unknown margin is a pair of bounds."""

import numpy as np
from numpy.typing import NDArray

from qsl.checker.native import kernel
from qsl.checker.timeline import Times, read_only

Margins = NDArray[np.float64]


class Reals:
    """The operations of `operators.Lattice` on the margins of a trace of `rows` rows."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    def take(self, plane: Margins, rows: NDArray[np.int64]) -> Margins:
        return np.append(plane, -np.inf)[rows]

    def resized(self, rows: int) -> "Reals":
        return Reals(rows)

    def negate(self, plane: Margins) -> Margins:
        return -plane

    def meet(self, left: Margins, right: Margins) -> Margins:
        return np.minimum(left, right)

    def join(self, left: Margins, right: Margins) -> Margins:
        return np.maximum(left, right)

    def mirror(self, plane: Margins) -> Margins:
        return plane[::-1].copy()

    def advance(self, plane: Margins, steps: int) -> Margins:
        return np.concatenate((plane[steps:], np.full(min(steps, self.rows), -np.inf)))

    def until(self, left: Margins, right: Margins) -> Margins:
        out = np.empty(self.rows)
        _until(left, right, out)
        return out

    def eventually(self, plane: Margins) -> Margins:
        out = np.empty(self.rows)
        np.maximum.accumulate(plane[::-1], out=out[::-1])
        return out

    def within_steps(self, plane: Margins, steps: int) -> Margins:
        return self.within_time(plane, np.arange(self.rows, dtype=np.int64), False, 0, steps)

    def within_time(self, plane: Margins, times: Times, backwards: bool, low: int, high: int) -> Margins:
        clock = read_only(-times[::-1] if backwards else times)
        out = np.empty(self.rows)
        _sliding_maximum(plane, clock, low, high, np.empty(self.rows), out)
        return out


@kernel()
def _until(left: Margins, right: Margins, out: Margins) -> None:
    later = -np.inf
    for row in range(len(left) - 1, -1, -1):
        out[row] = later = max(right[row], min(left[row], later))


@kernel()
def _sliding_maximum(plane: Margins, times: Times, low: int, high: int, tails: Margins, out: Margins) -> None:
    """The window is split at `pivot`: `tails` has the maximum from each row up to it, `head` the one beyond.

    When the window's start reaches the pivot, the pivot jumps to its end, so each row is read twice in all.
    """
    start = stop = pivot = 0
    head = -np.inf
    for row in range(len(plane)):
        start = max(start, row)
        while start < len(plane) and times[start] - times[row] < low:
            start += 1
        while stop < len(plane) and times[stop] - times[row] <= high:
            head = max(head, plane[stop])
            stop += 1
        if start >= pivot:
            pivot, head, tail = stop, -np.inf, -np.inf
            for inner in range(stop - 1, start - 1, -1):
                tails[inner] = tail = max(tail, plane[inner])
        out[row] = max(tails[start], head) if start < stop else -np.inf
