"""Writes the code for what a row tells of the rows to come."""

from __future__ import annotations

from collections.abc import Callable

from qsl import core
from qsl.core.permanence import Permanence, Test
from qsl.core.timing import counts_rows
from qsl.monitor.script import Script
from qsl.monitor.shifts import is_timeless


class Lasting(Permanence):
    """Permanence, with each condition as Python source."""

    def __init__(self, script: Script, has_value: Callable[[core.Node, bool], str]) -> None:
        super().__init__()
        self.script, self._has_value = script, has_value

    def has_value(self, node: core.Node, value: bool) -> str:
        return self._has_value(node, value)

    def _test(self, node: core.Node, value: bool) -> Test:
        test = super()._test(node, value)
        # A pause would keep the value that it has now.
        return self._all(test, self._now(node, value, test)) if counts_rows(node) else test

    def condition(self, one_decides: bool, parts: list[str]) -> str:
        return self.script.local((" or " if one_decides else " and ").join(parts))


class Coming(Lasting):
    """The same for the next row alone, on which `previous(f)` is what f is now."""

    def __init__(self, lasting: Lasting) -> None:
        super().__init__(lasting.script, lasting.has_value)
        self._lasting = lasting

    def _test(self, node: core.Node, value: bool) -> Test:
        if isinstance(node, core.Next) and node.past:
            is_kept = self._is_kept(node.operand) if node.in_edge else True
            return self._all(self.has_value(node.operand, value), is_kept)
        return self._lasting(node, value) if isinstance(node, core.Temporal) else super()._test(node, value)

    def _is_kept(self, operand: core.Formula) -> Test:
        """The test that no pause can change it before the next row, which an edge would see."""
        settings = {signal.stale_after for signal in core.signals(operand)} - {"never"}
        if not is_timeless(list(core.walk(operand))) or settings - {"steady"}:
            return "now == INF"
        return "(row < 2 or now == INF)" if settings else True  # a period takes three samples
