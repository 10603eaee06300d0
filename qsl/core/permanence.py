"""Whether a formula will keep one value on every row yet to come.

`historically(safe)` is false for good once it is false, and that settles
`eventually(goal and historically(safe))`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from qsl import core

Test: TypeAlias = bool | str  # a text stands for a condition on the rows so far
_DEPENDS = "it depends on the rows"


class Permanence:
    """For each formula and value, the test that it has that value for good.

    A monitor spells the conditions out as code, by overriding `has_value` and `condition`.
    """

    def __init__(self) -> None:
        self._tests: dict[tuple[core.Node, bool], Test] = {}

    def __call__(self, node: core.Node, value: bool) -> Test:
        return self._tests.get((node, value), False)

    def may_become_permanent(self, node: core.Node, value: bool) -> bool:
        return self(node, value) is not False

    def has_value(self, node: core.Node, value: bool) -> str:
        """The condition that a formula has a value on this row."""
        return _DEPENDS

    def condition(self, one_decides: bool, parts: list[str]) -> str:
        """The condition that any of the parts holds or, unless `one_decides`, that all do."""
        return _DEPENDS

    def add(self, node: core.Node) -> None:
        """The node's children must have been added."""
        for value in (False, True):
            self._tests[node, value] = self._test(node, value)

    def _test(self, node: core.Node, value: bool) -> Test:
        match node:
            case core.Constant(constant):
                return constant == value
            case core.Not(operand):
                return self(operand, not value)
            case core.And(operands) | core.Or(operands):
                one_decides = value == isinstance(node, core.Or)
                return self._join(one_decides, (self(operand, value) for operand in operands))
            case core.Implies(premise, conclusion):
                return self._join(value, (self(premise, not value), self(conclusion, value)))
            case core.Iff(left, right):
                return self._any(
                    *(self._all(self(left, side), self(right, side == value)) for side in (False, True))
                )
            case core.Next(operand, weak, past=False):
                return self(operand, value) if value == weak else False
            case core.Next(operand):
                return self._all(self(operand, value), self._now(operand, value, self(operand, value)))
            case core.Eventually() | core.Always() | core.Until():
                return self._windowed(node, value)
        return False

    def _windowed(self, node: core.Windowed, value: bool) -> Test:
        left, right, top = core.as_until(node)
        low = node.window.low
        on_left = self(left, value) if left else value == top
        on_right = self(right, value)
        if value == top:
            persists = on_left if node.past and node.window.high is None else False
            return self._any(
                False if low else on_right, self._all(persists, self._now(node, value, persists))
            )
        if not node.past or on_right is True:
            return self._any(on_right, on_left if low else False)
        if low:
            return on_left
        return self._all(on_right, self._any(on_left, self._now(node, value, on_right)))

    def _now(self, node: core.Node, value: bool, needed: Test) -> Test:
        return needed is not False and self.has_value(node, value)

    def _any(self, *tests: Test) -> Test:
        return self._join(True, tests)

    def _all(self, *tests: Test) -> Test:
        return self._join(False, tests)

    def _join(self, one_decides: bool, tests: Iterable[Test]) -> Test:
        tests = list(tests)
        if one_decides in tests:
            return one_decides
        conditions = [test for test in tests if isinstance(test, str)]
        return self.condition(one_decides, conditions) if conditions else not one_decides
