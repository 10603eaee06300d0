"""Margins as one float a row. NaN never gets here, as an unknown margin is a pair of bounds; nor does -0.

A margin's cost is that of its trips to memory. So the common operators have kernels that take a sign, for
a minimum, and a direction, for the past, and that may write over their operand.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.native import kernel
from qsl.checker.operators import Bounds, Operators
from qsl.checker.timeline import Timeline, Times
from qsl.core.timing import counts_rows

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
        return 0.0 - plane

    def meet(self, left: Margins, right: Margins) -> Margins:
        return np.minimum(left, right)

    def join(self, left: Margins, right: Margins) -> Margins:
        return np.maximum(left, right)

    def mirror(self, plane: Margins) -> Margins:
        return plane[::-1].copy()

    def advance(self, plane: Margins, steps: int) -> Margins:
        return np.concatenate((plane[steps:], np.full(min(steps, self.rows), -np.inf)))

    def until(self, left: Margins, right: Margins) -> Margins:
        return _until(1, left, right, np.empty(self.rows))

    def eventually(self, plane: Margins) -> Margins:
        return _to_the_end(1, 1, plane, np.empty(self.rows))

    def within_steps(self, plane: Margins, steps: int) -> Margins:
        return _within_steps(1, 1, steps, plane, np.empty(self.rows))

    def within_time(self, plane: Margins, times: Times, backwards: bool, low: int, high: int) -> Margins:
        clock = -times[::-1] if backwards else times
        return _within_time(1, 1, clock, low, high, np.empty(self.rows), plane, np.empty(self.rows))


class MarginOperators(Operators[Margins]):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(Reals(timeline.rows), timeline)

    def apply_over(
        self, node: core.Formula, operands: Sequence[Bounds[Margins]], is_spent: Sequence[bool]
    ) -> Bounds[Margins]:
        write = self._kernel(node)
        if write is None or len(set(operands)) < len(operands):
            return self.apply(node, operands)
        if isinstance(node, core.Not | core.Implies):
            operands = [Bounds(operands[0].high, operands[0].low), *operands[1:]]
        is_open = any(each.low is not each.high for each in operands)
        spent = (each for each, is_free in zip(operands, is_spent, strict=True) if is_free)
        target = next((each for each in spent if (each.low is not each.high) == is_open), None)
        if target and isinstance(node, core.And | core.Or):  # it is read before it is written
            operands = [target, *(each for each in operands if each is not target)]
        rows = self._timeline.rows
        low = write(*(each.low for each in operands), target.low if target else np.empty(rows))
        if not is_open:
            return Bounds(low, low)
        return Bounds(
            low, write(*(each.high for each in operands), target.high if target else np.empty(rows))
        )

    def _kernel(self, node: core.Formula) -> Callable[..., Margins] | None:
        """What takes the operands and then the array to write."""
        match node:
            case core.Not():
                return partial(np.subtract, 0.0)
            case core.And() | core.Or():
                return partial(_fold, np.minimum if isinstance(node, core.And) else np.maximum)
            case core.Implies():
                return _implies
            case core.Until(window=window) if window == core.Window():
                return partial(_until, -1 if node.past else 1)
            case core.Always() | core.Eventually():
                return self._window_kernel(node)
        return None

    def _window_kernel(self, node: core.Always | core.Eventually) -> Callable[..., Margins] | None:
        timeline, window = self._timeline, node.window
        sign, step = -1 if isinstance(node, core.Always) else 1, -1 if node.past else 1
        sees_held_values = not window.in_steps and (window.high if node.past else window.low)
        if timeline.instants is not None and (counts_rows(node) or sees_held_values):
            return None
        longest = timeline.extent(window.in_steps)
        high = longest if window.high is None else min(window.high, longest)
        if not window.low and high == longest:
            return partial(_to_the_end, sign, step)
        if window.in_steps:
            return None if window.low else partial(_within_steps, sign, step, high)
        low = min(window.low, longest + 1)
        return partial(_within_time, sign, step, timeline.times, low, max(low, high), np.empty(timeline.rows))


def _fold(operation: np.ufunc, first: Margins, *others: Margins) -> Margins:
    *operands, out = others
    for operand in operands or [first]:
        first = operation(first, operand, out=out)
    return out


@kernel()
def _greater(a: float, b: float) -> float:
    """One instruction, where `max` would also look for NaN."""
    return a if a > b else b


@kernel()
def _at(rows: int, step: int, count: int) -> np.uint64:
    """The row that many from the first or, with a `step` of -1, from the last."""
    return np.uint64(count if step > 0 else rows - 1 - count)


@kernel()
def _implies(premise: Margins, conclusion: Margins, out: Margins) -> Margins:
    for row in range(len(out)):
        out[row] = _greater(0.0 - premise[row], conclusion[row])
    return out


@kernel()
def _until(step: int, left: Margins, right: Margins, out: Margins) -> Margins:
    later = -np.inf
    for count in range(len(out)):
        row = _at(len(out), -step, count)
        waiting = left[row] if left[row] < later else later
        out[row] = later = _greater(right[row], waiting)
    return out


@kernel()
def _to_the_end(sign: int, step: int, plane: Margins, out: Margins) -> Margins:
    best = -np.inf
    for count in range(len(out)):
        row = _at(len(out), -step, count)
        best = _greater(best, sign * plane[row])
        out[row] = sign * best
    return out


@kernel()
def _within_steps(sign: int, step: int, steps: int, plane: Margins, out: Margins) -> Margins:
    """In blocks as long as the window, each window is the tail of one block and the head of the next."""
    rows = len(out)
    for first in range(0, rows, steps + 1):
        stop = min(first + steps + 1, rows)
        tail = head = -np.inf
        for count in range(stop - 1, first - 1, -1):
            out[_at(rows, step, count)] = tail = _greater(tail, sign * plane[_at(rows, step, count)])
        for count in range(first, stop):
            row = _at(rows, step, count)
            out[row] = sign * _greater(out[row], head)
            if count + steps + 1 < rows:
                head = _greater(head, sign * plane[_at(rows, step, count + steps + 1)])
    return out


@kernel()
def _within_time(
    sign: int, step: int, times: Times, low: int, high: int, tails: Margins, plane: Margins, out: Margins
) -> Margins:
    """The window is split at `pivot`: `tails` has the maximum from each row up to it, `head` the one beyond.

    When the window's start reaches the pivot, the pivot jumps to its end, so each row is read twice in all.
    """
    rows = len(out)
    start = stop = pivot = 0
    head = -np.inf
    for count in range(rows):
        now = times[_at(rows, step, count)]
        start = max(start, count)
        while low and start < rows and step * (times[_at(rows, step, start)] - now) < low:
            start += 1
        while stop < rows and step * (times[_at(rows, step, stop)] - now) <= high:
            head = _greater(head, sign * plane[_at(rows, step, stop)])
            stop += 1
        if start >= pivot:
            pivot, head, tail = stop, -np.inf, -np.inf
            for back in range(stop - start):
                tails[back] = tail = _greater(tail, sign * plane[_at(rows, step, stop - 1 - back)])
        best = _greater(tails[np.uint64(pivot - 1 - start)], head) if start < stop else -np.inf
        out[_at(rows, step, count)] = sign * best
    return out
