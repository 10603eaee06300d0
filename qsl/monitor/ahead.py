"""Writes the code for the parts of a formula that look ahead, whose values are gates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from qsl import core
from qsl.core.permanence import Test
from qsl.core.timing import counts_rows
from qsl.monitor import operators
from qsl.monitor.gates import FALSE, SETTLED, TRUE, join
from qsl.monitor.lagging import Lagging, LaggingAtom
from qsl.monitor.nodes import Tallied
from qsl.monitor.outlook import Coming, Lasting
from qsl.monitor.present import Present

Signed = tuple[core.Node, bool]  # a formula, and whether it is meant as it stands rather than negated

# Tests, as Python source.
YES, NO, _FIRST_ROW = "True", "False", "first"


class Ahead:
    def __init__(self, present: Present, nodes: Sequence[core.Node], asked: str = _FIRST_ROW) -> None:
        """`nodes` has each node after its children, and ends with the root, which matters where `asked`."""
        script = self.script = present.script
        self.inputs, self.present = present.inputs, present.names
        waiting = (node for node in nodes if isinstance(node, core.Atom) and node not in self.present)
        self.lagging: dict[core.Node, LaggingAtom] = {
            atom: LaggingAtom(atom, self.present) for atom in waiting if not isinstance(atom, core.Quantified)
        }
        self.operators: list[str] = []
        self.is_unbounded = False  # whether gates can pile up for ever
        self.gates: dict[Signed, str] = {}
        script.namespace.update(SETTLED=SETTLED, join=join)
        self.wanted = self._find_wanted(nodes, asked)
        self.lasting = Lasting(script, self._has_value)
        self.coming = Coming(self.lasting)
        self._write_all(nodes)
        self.root = self.gates[nodes[-1], True]

    def _write_all(self, nodes: Sequence[core.Node]) -> None:
        future = list(filter(core.is_future, nodes))
        below_future = set(core.walk(*future))
        below_next = set(core.walk(*(node for node in future if isinstance(node, core.Next))))
        for node in nodes:
            for positive in (True, False):
                if (node, positive) in self.wanted:
                    self.gates[node, positive] = self._write(node, positive)
            if node in below_future and node is not nodes[-1]:
                self.lasting.add(node)
                if node in below_next:
                    self.coming.add(node)

    def _find_wanted(self, nodes: Sequence[core.Node], of_root: str) -> dict[Signed, str]:
        """For each gate, the test that its value on this row can matter. If not, any value will do."""
        asked: dict[Signed, set[str]] = defaultdict(set, {(nodes[-1], True): {of_root}})
        wanted = {}
        for node in reversed(nodes):
            for positive in (True, False):
                if node in self.present or (node, positive) not in asked:
                    continue
                tests = asked[node, positive]
                test = tests.pop() if len(tests) == 1 else YES
                if counts_rows(node):  # a pause wants the value of a real row
                    test = "opening" if test == _FIRST_ROW else YES
                wanted[node, positive] = test
                if isinstance(node, core.Temporal | core.Atom):
                    test = YES
                elif test != _FIRST_ROW and isinstance(node, core.And | core.Or | core.Implies):
                    parts, top = self._parts(node, positive), _top(node, positive)
                    open_tests = [
                        f"{self._value(*part)} != {top}" for part in parts if part[0] in self.present
                    ]
                    test = self.script.local(" and ".join([test, *open_tests])) if open_tests else test
                for part in self._parts(node, positive):
                    asked[part].add(test)
        return wanted

    def _parts(self, node: core.Node, positive: bool) -> Iterator[Signed]:
        """The operands, with a negation pushed down to them."""
        match node:
            case core.Not(operand):
                yield operand, not positive
            case core.Implies(premise, conclusion):
                yield from ((premise, not positive), (conclusion, positive))
            case core.Iff(left, right):
                yield from ((left, True), (right, positive), (left, False), (right, not positive))
            case _ if node in self.lagging:
                yield from ((formula, True) for formula in self.lagging[node].formulas)
            case _:
                yield from ((child, positive) for child in node.children)

    def _value(self, node: core.Node, positive: bool) -> str:
        return self.present[node] if positive else f"2 - {self.present[node]}"

    def _gate(self, node: core.Node, positive: bool) -> str:
        return (
            f"SETTLED[{self._value(node, positive)}]" if node in self.present else self.gates[node, positive]
        )

    def _has_value(self, node: core.Node, value: bool) -> str:
        if node in self.present:
            return f"{self.present[node]} == {TRUE if value else FALSE}"
        positive = (node, True) in self.gates
        return f"{self.gates[node, positive]}.value == {TRUE if value == positive else FALSE}"

    def _write(self, node: core.Node, positive: bool) -> str:
        script, wanted, top = self.script, self.wanted[node, positive], _top(node, positive)
        parts = [self._gate(*part) for part in self._parts(node, positive)]
        if node in self.lagging:
            functions, values = self.lagging[node].compile(script, self.inputs, positive)
            return script.local(f"{self._new(Lagging, *functions)}.step([{values}], [{', '.join(parts)}])")
        match node:
            case Tallied():
                return script.local(f"{self._new(operators.Tally)}.step(now, {parts[0]})")
            case core.Not():
                return parts[0]
            case core.Iff():
                both = [f"join({FALSE}, {parts[index]}, {parts[index + 1]})" for index in (0, 2)]
                return self._join(TRUE, both, wanted)
            case core.Next(past=True, in_edge=True):
                return script.local(f"{self._new(operators.Previous, top)}.step({parts[0]}, now < end)")
            case core.Next(past=True):
                return self._on_real_rows(top, f"{self._new(operators.Previous, top)}.step({parts[0]})")
            case core.Next(operand, weak):
                later, ended = self._new(operators.Later, top, 1), self.coming(operand, weak)
                return self._on_real_rows(top, f"{later}.step(row, row, {parts[0]}, {wanted}, {ended})")
            case core.Eventually() | core.Always() | core.Until():
                return self._windowed(node, positive)
        return self._join(top, parts, wanted)

    def _on_real_rows(self, top: int, step: str, in_steps: bool = True) -> str:
        """The gate that a step gives. If it counts `in_steps`, a pause does not take it."""
        if not in_steps:
            return self.script.local(step)
        held = self._new(operators.Held, top)
        self.script.write(f"if real: {held}.gate = {step}", f"if opening: {held}.begin(real)")
        return self.script.local(f"{held}.gate")

    def _join(self, top: int, gates: list[str], wanted: str) -> str:
        result = self.script.local(f"SETTLED[{FALSE}]")
        self.script.write(f"if {wanted}:", f"    {result} = {gates[0]}")
        self.script.write(*(f"    {result} = join({top}, {result}, {gate})" for gate in gates[1:]))
        return result

    def _windowed(self, node: core.Windowed, positive: bool) -> str:
        """`a until[l,u] b` is three things together, and `since` mirrors them.

        b holds somewhere in the window; a holds on the rows nearer than l; and unbounded `a until b`
        holds on the window's first row. Its nearest witness is then in the window.
        """
        script, wanted, top = self.script, self.wanted[node, positive], _top(node, positive)
        left, right, is_witnessed = core.as_until(node)
        low, high, in_steps = node.window.low, node.window.high, node.window.in_steps
        here, last = script.position(in_steps), "row" if in_steps else "end"
        ended = self.lasting(right, not is_witnessed)
        first = self._gate(left, positive) if left else f"SETTLED[{top}]"
        second = self._gate(right, positive)
        if wanted == _FIRST_ROW and not (node.past or left or low) and high is None:
            return self._ever(right, positive, top, ended)

        def over_window(top: int, low: int, high: int, operand: str, ended: Test) -> str:
            if node.past:
                step = f"{self._new(operators.BoundedOnce, top, low, high)}.step({here}, {last}, {operand})"
            else:
                within = self._new(operators.Within, top, low, high, in_steps)
                step = f"{within}.step({here}, {last}, {operand}, {wanted}, {ended})"
            return self._on_real_rows(top, step, in_steps)

        parts = []
        if high is not None:
            parts.append(over_window(top, low, high, second, ended))
        if left or high is None:
            parts.append(self._unbounded(node, positive, f"{first}, {second}", ended))
        self._add_held(node, top, second, wanted, parts)
        if left and low:
            parts.append(over_window(TRUE - top, 0, low - 1, first, NO))
        return parts[0] if len(parts) == 1 else self._join(TRUE - top, parts, YES if node.past else wanted)

    def _add_held(self, node: core.Windowed, top: int, operand: str, wanted: str, parts: list[str]) -> None:
        """From a pause, a window that falls between two steady rows sees the value that is held there."""
        script, low, high = self.script, node.window.low, node.window.high
        if node.window.in_steps or not low or high is None:
            return
        if node.past:
            held = script.local(
                f"{self._new(operators.HeldBehind, top, low, high)}.step(now, end, {operand})"
            )
            script.write(f"if not real: {parts[0]} = join({top}, {parts[0]}, {held})")
            return
        ahead = self._new(operators.HeldAhead, top, low, high)
        script.write(
            f"if not real or {ahead}.open:",
            f"    gate = {ahead}.step(now, end, {operand}, not real and {wanted})",
            *(f"    {part} = join({top}, {part}, gate)" for part in parts),
        )

    def _unbounded(self, node: core.Windowed, positive: bool, operands: str, ended: Test) -> str:
        """`until` or `since` with no bounds, as it stands on the window's first row."""
        script, wanted, top = self.script, self.wanted[node, positive], _top(node, positive)
        low, in_steps = node.window.low, node.window.in_steps
        here, last = script.position(in_steps), "row" if in_steps else "end"
        skips_pauses = counts_rows(node) and (node.window.high is not None or isinstance(node, core.Until))
        if node.past:
            gate = self._on_real_rows(
                top, f"{self._new(operators.Since, top)}.step({operands})", skips_pauses
            )
            if not low:
                return gate
            earlier = self._new(operators.Earlier, top, low)
            return self._on_real_rows(top, f"{earlier}.step({here}, {last}, {gate})", in_steps)
        self.is_unbounded = True
        step = f"{self._new(operators.Until, top)}.step({operands}, {YES if low else wanted}, {ended})"
        gate = self._on_real_rows(top, step, skips_pauses)
        if not low:
            return gate
        later = self._new(operators.Later, top, low)
        return self._on_real_rows(top, f"{later}.step({here}, {last}, {gate}, {wanted}, {ended})", in_steps)

    def _ever(self, operand: core.Node, positive: bool, top: int, ended: Test) -> str:
        ever = self._new(operators.Ever, top)
        step = f"{ever}.step({self._gate(operand, positive)}, {ended})"
        if operand in self.present:  # most rows change nothing
            step = f"if {self._value(operand, positive)} != {TRUE - top} or {ended}: {step}"
        self.script.write(step)
        return self.script.state(f"{ever}.promise")

    def _new(self, kind: type[operators.Operator], *arguments: object) -> str:
        self.operators.append(self.script.new(kind, *arguments))
        return self.operators[-1]


def _top(node: core.Node, positive: bool) -> int:
    is_dual = isinstance(node, core.And | core.Always) or (isinstance(node, core.Next) and node.weak)
    return FALSE if is_dual == positive else TRUE
