"""Writes the loops of quantifiers that look ahead: each identity has operators of its own."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy

from qsl import core
from qsl.monitor.ahead import Ahead, Signed
from qsl.monitor.gates import FALSE, TRUE, UNKNOWN
from qsl.monitor.lists.identities import Prospects
from qsl.monitor.lists.loops import Body, Loops
from qsl.monitor.script import indented


class Following(Ahead):
    def __init__(self, present: Loops, root: core.Node, asked: str = "first") -> None:
        """`asked` is the test that the root's value on this row can matter."""
        self._followed = present.followed
        super().__init__(present, core.down_to(root, lambda node: isinstance(node, core.Quantifier)), asked)

    def _parts(self, node: core.Node, positive: bool) -> Iterator[Signed]:
        return iter(()) if isinstance(node, core.Quantified) else super()._parts(node, positive)

    def _write(self, node: core.Node, positive: bool) -> str:
        if not isinstance(node, core.Quantified):
            return super()._write(node, positive)
        script, (formula, scope, variables, snapshot) = self.script, self._followed[node]
        top = FALSE if (node.kind == "all") == positive else TRUE
        each, is_wanted = script.name("prospect"), script.name("wanted")
        scope = copy(scope)
        body = scope.script = Body(script)
        inner = Following(scope, formula if positive else core.Not(formula), is_wanted)
        script.needs_time |= body.needs_time
        self.is_unbounded |= inner.is_unbounded
        operators = f"[{', '.join(body.initial.values())}], {script.constant(node.over[0].list)}"
        prospects = script.state(f"{script.constant(Prospects)}({operators})")
        self.operators.append(prospects)
        gate = script.local(f"SETTLED[{TRUE - top} if {snapshot}.is_whole else {UNKNOWN}]")
        lines = [
            f"[{', '.join(body.initial)}] = {each}.operators",
            f"{is_wanted} = {is_wanted} and {self.wanted[node, positive]}",
            *body.lines,
            f"if {is_wanted}:",
            f"    {gate} = join({top}, {gate}, {inner.root})",
            f"    {each}.give({inner.root}, {inner.is_unbounded})",
        ]
        loop = f"for {each}, {is_wanted}, [{', '.join(variables)}] in {prospects}.step({snapshot}):"
        script.write(loop, *indented(lines))
        return gate
