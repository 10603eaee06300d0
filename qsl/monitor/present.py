"""Writes the code for everything that a row settles at once: terms, atoms and past operators.

A term is a float, NaN if unknown. A formula is 0, 1 or 2 (false, unknown, true), so that `and` is the
minimum, `or` the maximum and `not` is 2 - x.
"""

from __future__ import annotations

from collections.abc import Callable

from qsl import core
from qsl.core.patterns import compiled, has_part
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.errors import Error
from qsl.monitor.expressions import FUNCTIONS, expression
from qsl.monitor.inputs import Inputs, equates_signals
from qsl.monitor.looking_back import LookingBack
from qsl.monitor.past import previous, since
from qsl.monitor.script import Script
from qsl.traces.spelling import number_in


def _kleene_iff(left: str, right: str) -> str:
    """With false, unknown and true shifted to -1, 0 and 1, `iff` is a product."""
    return f"1 + ({left} - 1) * ({right} - 1)"


def _no_length(name: str, atom: core.Spatial, length: float, row: int) -> Error:
    needs = f"{atom.constraint.calculus} needs a length above 0"
    return Error(f"row {row}: {name} has a length of {length:g}, but {needs}", atom.place)


def _as_number(value: float | str) -> float:
    return number_in(value) if isinstance(value, str) else value


def _equality(node: core.Compare, left: float | str, right: float | str, row: int) -> int:
    """Of two signals that may both be texts or both be numbers."""
    if left != left or right != right:
        return 1
    if isinstance(left, str) != isinstance(right, str):
        raise Error(
            f"row {row}: this compares {left!r:.40} with {right!r:.40}, but only one is text", node.place
        )
    return 2 if (left == right) == (node.operator == "==") else 0


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "no_length": _no_length,
    "no_truth_value": no_truth_value,
    "has_part": has_part,
    "as_number": _as_number,
    "equality": _equality,
    **FUNCTIONS,
}
# With NaN on either side, neither test holds.
_COMPARISONS = {
    "<": "2 if {0} < {1} else 0 if {0} >= {1} else 1",
    "<=": "2 if {0} <= {1} else 0 if {0} > {1} else 1",
    ">": "2 if {0} > {1} else 0 if {0} <= {1} else 1",
    ">=": "2 if {0} >= {1} else 0 if {0} < {1} else 1",
    "==": "2 if {0} == {1} else 0 if {0} < {1} or {0} > {1} else 1",
    "!=": "0 if {0} == {1} else 2 if {0} < {1} or {0} > {1} else 1",
}


class Present(LookingBack):
    def __init__(self, script: Script, inputs: Inputs) -> None:
        super().__init__(script, inputs)
        script.namespace.update(_FUNCTIONS)

    def add(self, node: core.Node) -> None:
        """The node's children must have been added."""
        self._note(node)
        if isinstance(node, core.Term):
            self.names[node] = self._term(node)
        elif isinstance(node, core.Atom):
            self.names[node] = self._atom(node)
        else:
            self.names[node] = self._operator(node)
        self._follow(node)

    def _term(self, node: core.Term) -> str:
        script, names = self.script, self.names
        match node:
            case core.Scalar(value):
                return script.constant(float(value))
            case core.Signal():
                return self.inputs.hold(node)
            case core.Unary() | core.Binary() | core.If():
                return script.local(expression(node, names))
            case core.Number(text):
                return script.local(f"as_number({names[text]})")
        assert isinstance(node, core.History), node
        return self._history(node)

    def _atom(self, node: core.Atom) -> str:
        script, names = self.script, self.names
        match node:
            case core.Constant(truth):
                return "2" if truth else "0"
            case core.Compare(_, left, right) if self._may_compare_texts(node):
                return script.local(f"equality({script.constant(node)}, {names[left]}, {names[right]}, row)")
            case core.TextHas(signal, part, is_pattern):
                if is_pattern:
                    compiled(part)  # now, and not during a step
                held = names[signal]
                found = f"has_part({held}, {script.constant(part)}, {is_pattern})"
                return script.local(f"1 if {held} != {held} else 2 if {found} else 0")
            case core.Compare(operator, left, right):
                if isinstance(node, IsTrue):
                    value = names[left]
                    fault = f"no_truth_value({script.constant(left.place)}, {value}, 'on row %d' % row)"
                    script.write(f"if {value} and {value} != 1.0 and {value} == {value}: raise {fault}")
                return script.local(_COMPARISONS[operator].format(names[left], names[right]))
            case core.TextIs(signal, text):
                held = names[signal]
                return script.local(
                    f"2 if {held} == {script.constant(text)} else 0 if {held} == {held} else 1"
                )
            case core.Known(term):
                return script.local(f"2 if {names[term]} == {names[term]} else 0")
            case core.Spatial():
                return self._spatial(node)
        raise AssertionError(node)

    def _may_compare_texts(self, node: core.Compare) -> bool:
        def is_number(side: core.Term) -> bool:
            return isinstance(side, core.Signal) and self.inputs.kinds[str(side.channel)] == "number"

        return equates_signals(node) and not (is_number(node.left) and is_number(node.right))

    def _operator(self, node: core.Node) -> str:
        script, names = self.script, self.names
        match node:
            case core.Not(operand):
                return script.local(f"2 - {names[operand]}")
            case core.And(operands):
                return self._extreme("<", [names[operand] for operand in operands] or ["2"])
            case core.Or(operands):
                return self._extreme(">", [names[operand] for operand in operands] or ["0"])
            case core.Implies(premise, conclusion):
                return self._extreme(">", [f"2 - {names[premise]}", names[conclusion]])
            case core.Iff(left, right):
                return script.local(_kleene_iff(names[left], names[right]))
            case core.Next(operand):
                return previous(script, node, names[operand])
            case core.Eventually(operand, window):
                return since(script, None, names[operand], window)
            case core.Always(operand, window):
                violated = since(script, None, script.local(f"2 - {names[operand]}"), window)
                return script.local(f"2 - {violated}")
            case core.Until(left, right, window):
                return since(script, names[left], names[right], window)
        raise AssertionError(node)

    def _spatial(self, node: core.Spatial) -> str:
        script, names = self.script, self.names
        for name, length in node.lengths:
            fault = f"no_length({script.constant(name)}, {script.constant(node)}, {names[length]}, row)"
            script.write(f"if {names[length]} <= 0.0: raise {fault}")
        gaps = " or ".join(f"{names[term]} != {names[term]}" for term in node.reads)
        return script.local(f"1 if {gaps or False} else {names[node.definition]}")

    def _extreme(self, beats: str, values: list[str]) -> str:
        result = self.script.local(values[0])
        self.script.write(*(f"if {value} {beats} {result}: {result} = {value}" for value in values[1:]))
        return result
