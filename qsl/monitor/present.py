"""Writes the code for everything that a row settles at once: terms, atoms and past operators.

A term is a float, NaN if unknown. A formula is 0, 1 or 2 (false, unknown, true), so that `and` is the
minimum, `or` the maximum and `not` is 2 - x.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from qsl import core
from qsl.errors import Error
from qsl.monitor.history import Delay, Slope
from qsl.monitor.inputs import Inputs
from qsl.monitor.script import Script


def _divide_by_zero(dividend: float, zero: float) -> float:
    return dividend * math.copysign(math.inf, zero)


def _hypot(a: float, b: float) -> float:
    try:
        return abs(complex(a, b))  # C's hypot, as offline; math.hypot can differ in the last place
    except OverflowError:
        return math.inf


def _kleene_iff(left: str, right: str) -> str:
    """With false, unknown and true shifted to -1, 0 and 1, `iff` is a product."""
    return f"1 + ({left} - 1) * ({right} - 1)"


def _no_length(name: str, atom: core.Spatial, length: float, row: int) -> Error:
    needs = f"{atom.constraint.calculus} needs a length above 0"
    return Error(f"row {row}: {name} has a length of {length:g}, but {needs}", atom.place)


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "no_length": _no_length,
    "sqrt": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "atan2": math.atan2,
    "hypot": _hypot,
    "divide_by_zero": _divide_by_zero,
}
_ARITHMETIC = {
    "neg": "-{0}",
    "abs": "abs({0})",
    "sqrt": "sqrt({0}) if {0} >= 0.0 else NAN",
    "sin": "sin({0}) if -INF < {0} < INF else NAN",
    "cos": "cos({0}) if -INF < {0} < INF else NAN",
    "positive": "1.0 if {0} > 0.0 else 0.0 if {0} <= 0.0 else NAN",
    "+": "{0} + {1}",
    "-": "{0} - {1}",
    "*": "{0} * {1}",
    "/": "{0} / {1} if {1} else divide_by_zero({0}, {1})",
    "min": "{0} if {0} < {1} else {1} if {0} >= {1} else NAN",
    "max": "{0} if {0} > {1} else {1} if {0} <= {1} else NAN",
    "hypot": "hypot({0}, {1}) if {0} == {0} and {1} == {1} else NAN",
    "atan2": "atan2({0}, {1})",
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


class Present:
    """`names` has the variable that holds each node's value on this row."""

    def __init__(self, script: Script, inputs: Inputs) -> None:
        self.script, self.inputs = script, inputs
        self.names: dict[core.Node, str] = {}
        script.namespace.update(_FUNCTIONS)

    def add(self, node: core.Node) -> None:
        """The node's children must have been added."""
        if isinstance(node, core.Term):
            self.names[node] = self._term(node)
        elif isinstance(node, core.Atom):
            self.names[node] = self._atom(node)
        else:
            self.names[node] = self._operator(node)

    def _term(self, node: core.Term) -> str:
        script, names = self.script, self.names
        match node:
            case core.Scalar(value):
                return script.constant(float(value))
            case core.Signal():
                return self.inputs.hold(node)
            case core.Unary(function, operand):
                return script.local(_ARITHMETIC[function].format(names[operand]))
            case core.Binary(function, left, right):
                return script.local(_ARITHMETIC[function].format(names[left], names[right]))
            case core.Count(formula, span):
                return self._count(names[formula], span)
            case core.Ago(term, span):
                delay = script.new(Delay, span.length, math.nan)
                return script.local(f"{delay}.step({script.position(span.in_steps)}, {names[term]})")
            case core.AtLast(formula, term):
                latest = script.state("NAN")
                script.write(
                    f"if {names[formula]}: {latest} = {names[term]} if {names[formula]} == 2 else NAN"
                )
                return latest
            case core.Rate(term, span):
                samples, slope = script.new(Slope, span.length, span.in_steps), script.state("NAN")
                now = script.position(in_steps=False)
                script.write(
                    f"if {self.inputs.sampled(term)}: {slope} = {samples}.sample({now}, {names[term]})"
                )
                return script.local(f"{slope} if {names[term]} == {names[term]} else NAN")
            case core.Age(term):
                now, latest = script.position(in_steps=False), script.state("0")
                age = script.local(f"({now} - {latest}) / 1e6 if row else 0.0")
                script.write(f"if not row or {self.inputs.sampled(term)}: {latest} = {now}")
                return age

    def _count(self, truth: str, span: core.Span) -> str:
        script = self.script
        held, unknown = script.state("deque()"), script.state("-INF")
        here = script.position(span.in_steps)
        oldest = script.local(f"{here} - {script.constant(span.length)}")
        script.write(
            f"if {truth} == 2: {held}.append({here})",
            f"elif {truth}: {unknown} = {here}",
            f"while {held} and {held}[0] < {oldest}: {held}.popleft()",
        )
        return script.local(f"float(len({held})) if {unknown} < {oldest} else NAN")

    def _atom(self, node: core.Atom) -> str:
        script, names = self.script, self.names
        match node:
            case core.Constant(value):
                return "2" if value else "0"
            case core.Compare(operator, left, right):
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
            case core.Next(operand, weak):
                remembered = script.state("2" if weak else "0")
                result = script.local(remembered)
                script.write(f"{remembered} = {names[operand]}")
                return result
            case core.Eventually(operand, window):
                return self._since(None, names[operand], window)
            case core.Always(operand, window):
                violated = self._since(None, script.local(f"2 - {names[operand]}"), window)
                return script.local(f"2 - {violated}")
            case core.Until(left, right, window):
                return self._since(names[left], names[right], window)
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

    def _since(self, left: str | None, right: str, window: core.Window) -> str:
        certainly = self._witnessed(left and f"{left} != 2", f"{right} == 2", window)
        possibly = self._witnessed(left and f"not {left}", right, window)
        return self.script.local(f"2 if {certainly} else 1 if {possibly} else 0")

    def _witnessed(self, broken: str | None, witness: str, window: core.Window) -> str:
        """The test for `since` in two-valued logic. Of the witnesses old enough, only the latest counts."""
        script = self.script
        here, latest = script.position(window.in_steps), script.state("-INF")
        if window.low:
            recent, low = script.state("deque()"), script.constant(window.low)
            # With no upper bound the first witness serves for good.
            is_needed = f" and not {recent}" if window.high is None else ""
            if broken:
                script.write(f"if {broken}: {latest} = -INF; {recent}.clear()")
            script.write(
                f"if {witness}{is_needed}: {recent}.append({here})",
                f"while {recent} and {here} - {recent}[0] >= {low}: {latest} = {recent}.popleft()",
            )
        else:
            script.write(f"if {witness}: {latest} = {here}")
            if broken:
                script.write(f"elif {broken}: {latest} = -INF")
        if window.high is None:
            return f"{latest} > -INF"
        return f"{here} - {latest} <= {script.constant(window.high)}"
