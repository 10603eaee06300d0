"""Past operators after a late start: they see the rows before it, but pass over what was unknown on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from qsl import core
from qsl.checker.bits import Bits, Plane
from qsl.checker.operators import Bounds, Operators, boundwise
from qsl.checker.reals import MarginOperators, Margins
from qsl.checker.timeline import Timeline

Values = TypeVar("Values")


class _PassingOver(Operators[Values], ABC):
    @abstractmethod
    def passed_over(self, bounds: Bounds[Values], value: bool) -> Bounds[Values]:
        """With `value` wherever it is unknown before the start."""

    @abstractmethod
    def _spliced(self, early: Values, late: Values) -> Values: ...

    def apply(self, node: core.Formula, operands: Sequence[Bounds[Values]]) -> Bounds[Values]:
        strict = super().apply(node, operands)
        if not (isinstance(node, core.Temporal) and node.past) or strict.low is strict.high:
            return strict
        # Each operand takes the value that changes nothing, as if its row were not there.
        *left, right = operands
        neutral = isinstance(node, core.Always) or (isinstance(node, core.Next) and node.weak)
        known = [*(self.passed_over(each, True) for each in left), self.passed_over(right, neutral)]
        return boundwise(self._spliced, strict, super().apply(node, known))


class LateOperators(_PassingOver[Plane]):
    def __init__(self, bits: Bits, timeline: Timeline, start: int) -> None:
        super().__init__(bits, timeline)
        self._early = bits.between(0, start)

    def _spliced(self, early: Plane, late: Plane) -> Plane:
        return early & self._early | late & ~self._early

    def passed_over(self, truth: Bounds[Plane], value: bool) -> Bounds[Plane]:
        gaps = (truth.low ^ truth.high) & self._early
        return Bounds(truth.low | gaps, truth.high) if value else Bounds(truth.low, truth.high & ~gaps)


class LateMargins(_PassingOver[Margins], MarginOperators):
    def __init__(self, timeline: Timeline, start: int) -> None:
        super().__init__(timeline)
        self._start = start

    def _kernel(self, node: core.Formula) -> Callable[..., Margins] | None:
        return None if isinstance(node, core.Temporal) and node.past else super()._kernel(node)

    def _spliced(self, early: Margins, late: Margins) -> Margins:
        return np.concatenate([early[: self._start], late[self._start :]])

    def passed_over(self, margins: Bounds[Margins], value: bool) -> Bounds[Margins]:
        low, high = margins.low[: self._start], margins.high[: self._start]
        gaps = (low < 0) != (high < 0)
        if value:
            return Bounds(self._spliced(np.where(gaps, high, low), margins.low), margins.high)
        return Bounds(margins.low, self._spliced(np.where(gaps, low, high), margins.high))
