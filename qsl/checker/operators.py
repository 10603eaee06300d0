"""The Boolean and temporal operators, written once for truth and for margins.

Both are lattices, and a value with unknown parts is the pair of its least and greatest completion: for
truth, that is Kleene's logic. Past operators are future ones on the mirrored trace.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Generic, Protocol, TypeVar

from qsl import core
from qsl.checker.instants import Instants
from qsl.checker.timeline import Timeline, Times
from qsl.core.timing import counts_rows
from qsl.traces.series import Integers

Plane = TypeVar("Plane")


class Lattice(Protocol[Plane]):
    """A plane has one value a row. Rows past the end count as the bottom: false, or minus infinity."""

    def resized(self, rows: int) -> Lattice[Plane]: ...
    def take(self, plane: Plane, rows: Integers) -> Plane: ...  # row -1 is past the end
    def negate(self, plane: Plane) -> Plane: ...
    def meet(self, left: Plane, right: Plane) -> Plane: ...
    def join(self, left: Plane, right: Plane) -> Plane: ...
    def mirror(self, plane: Plane) -> Plane: ...
    def advance(self, plane: Plane, steps: int) -> Plane: ...
    def until(self, left: Plane, right: Plane) -> Plane: ...
    def eventually(self, plane: Plane) -> Plane: ...
    def within_steps(self, plane: Plane, steps: int) -> Plane: ...
    def within_time(self, plane: Plane, times: Times, backwards: bool, low: int, high: int) -> Plane: ...


@dataclass(frozen=True, eq=False)
class Bounds(Generic[Plane]):
    """`low` and `high` are one object where nothing is unknown, and the work is then done once."""

    low: Plane
    high: Plane


def boundwise(operation: Callable[..., Plane], *operands: Bounds[Plane]) -> Bounds[Plane]:
    low = operation(*(operand.low for operand in operands))
    if all(operand.low is operand.high for operand in operands):
        return Bounds(low, low)
    return Bounds(low, operation(*(operand.high for operand in operands)))


class Operators(Generic[Plane]):
    def __init__(self, lattice: Lattice[Plane], timeline: Timeline) -> None:
        self._lattice, self._timeline = lattice, timeline

    def apply(self, node: core.Formula, operands: Sequence[Bounds[Plane]]) -> Bounds[Plane]:
        """The value of `node`, given those of its children."""
        lattice = self._lattice
        match node:
            case core.Not():
                return self._not(operands[0])
            case core.And() | core.Or():
                operation = lattice.meet if isinstance(node, core.And) else lattice.join
                return reduce(lambda left, right: boundwise(operation, left, right), operands)
            case core.Implies():
                return self._implies(*operands)
            case core.Iff():
                return boundwise(lattice.meet, self._implies(*operands), self._implies(*operands[::-1]))
            case core.Next() | core.Eventually() | core.Always() | core.Until():
                return boundwise(lambda *planes: self.temporal(node, *planes), *operands)
        raise AssertionError(node)

    def apply_over(
        self, node: core.Formula, operands: Sequence[Bounds[Plane]], is_spent: Sequence[bool]
    ) -> Bounds[Plane]:
        """`apply`, which may write over the operands that nothing else will read."""
        return self.apply(node, operands)

    def temporal(self, node: core.Temporal, *planes: Plane) -> Plane:
        if self._timeline.instants is not None and counts_rows(node):
            return self._on_log_rows(self._timeline.instants, node, *planes)
        mirror = self._lattice.mirror
        return mirror(self._ahead(node, *map(mirror, planes))) if node.past else self._ahead(node, *planes)

    def _on_log_rows(self, instants: Instants, node: core.Temporal, *planes: Plane) -> Plane:
        if isinstance(node, core.Eventually | core.Always) and node.window.high is None:
            # Steps say only where this window starts. From there it covers every instant.
            planes = (self.temporal(replace(node, window=core.Window()), *planes),)
            node = replace(node, window=core.Window(node.window.low, node.window.low))
        lattice = self._lattice.resized(len(instants.steps))
        operators = Operators(lattice, Timeline(len(instants.steps), None))
        on_rows = operators.temporal(node, *(self._lattice.take(plane, instants.steps) for plane in planes))
        return lattice.take(on_rows, instants.step)

    def _not(self, operand: Bounds[Plane]) -> Bounds[Plane]:
        return boundwise(self._lattice.negate, Bounds(operand.high, operand.low))

    def _implies(self, premise: Bounds[Plane], conclusion: Bounds[Plane]) -> Bounds[Plane]:
        return boundwise(self._lattice.join, self._not(premise), conclusion)

    def _ahead(self, node: core.Temporal, *planes: Plane) -> Plane:
        negate, advance = self._lattice.negate, self._lattice.advance
        match node:
            case core.Next(_, weak):
                return negate(advance(negate(planes[0]), 1)) if weak else advance(planes[0], 1)
            case core.Eventually(_, window, past):
                return self._eventually(planes[0], window, past)
            case core.Always(_, window, past):
                return negate(self._eventually(negate(planes[0]), window, past))
        return self._until(planes[0], planes[1], node.window, node.past)

    def _eventually(self, plane: Plane, window: core.Window, past: bool) -> Plane:
        """On a row of the window, or in a value that is held into it from an earlier one."""
        lattice, instants = self._lattice, self._timeline.instants
        found = self._on_some_row(plane, window, past)
        if instants is None or window.in_steps or not (window.high if past else window.low):
            return found
        held = instants.held_into(window, past)
        if past:
            return lattice.join(found, lattice.mirror(lattice.take(lattice.mirror(plane), held)))
        return lattice.join(found, lattice.take(plane, held))

    def _on_some_row(self, plane: Plane, window: core.Window, past: bool) -> Plane:
        lattice, longest = self._lattice, self._timeline.extent(window.in_steps)
        low, high = (
            min(window.low, longest + 1),
            longest if window.high is None else min(window.high, longest),
        )
        if low and not window.in_steps:
            return lattice.within_time(plane, self._timeline.times, past, low, max(low, high))
        if low:
            plane = lattice.advance(plane, low)
        if high == longest:
            return lattice.eventually(plane)
        if window.in_steps:
            return lattice.within_steps(plane, high - low)
        return lattice.within_time(plane, self._timeline.times, past, 0, high)

    def _until(self, left: Plane, right: Plane, window: core.Window, past: bool) -> Plane:
        """A bounded `until` is an unbounded one from the window's start, with some `right` in the window.

        The nearest `right` from there is then in the window too. To hold from the window's start, `left`
        and the next row's `until` hold on every row before it.
        """
        lattice = self._lattice
        holds = lattice.until(left, right)
        if window.low:
            waiting = lattice.negate(lattice.meet(left, lattice.advance(holds, 1)))
            holds = lattice.negate(
                self._on_some_row(waiting, core.Window(0, window.low - 1, window.in_steps), past)
            )
        return holds if window.high is None else lattice.meet(holds, self._eventually(right, window, past))
