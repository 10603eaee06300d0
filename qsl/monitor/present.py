"""Writes the code for everything that a row settles at once: terms, atoms and past operators.

A term is a float, NaN if unknown. A formula is 0, 1 or 2 (false, unknown, true), so that `and` is the
minimum, `or` the maximum and `not` is 2 - x.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext

from qsl import core
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.errors import Error
from qsl.monitor.history import Delay, Slope, last_before_flip
from qsl.monitor.inputs import Inputs
from qsl.monitor.nodes import Reported
from qsl.monitor.past import previous, since
from qsl.monitor.script import Script, indented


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
    "last_before_flip": last_before_flip,
    "no_length": _no_length,
    "no_truth_value": no_truth_value,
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
    "nonnegative": "{0} if {0} >= 0.0 else NAN",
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


def _arithmetic(node: core.Unary | core.Binary, names: Mapping[core.Node, str]) -> str:
    operands = (node.operand,) if isinstance(node, core.Unary) else (node.left, node.right)
    return _ARITHMETIC[node.function].format(*(names[operand] for operand in operands))


def _sides(node: core.Node) -> tuple[core.Term, ...]:
    """The terms at whose crossing a part changes, or turns round."""
    match node:
        case core.Compare(_, left, right) | core.Binary("min" | "max", left, right):
            return left, right
        case core.Unary("abs" | "positive", operand):
            return (operand,)
    return ()


class Present:
    """`names` has the variable that holds each node's value on this row."""

    def __init__(self, script: Script, inputs: Inputs) -> None:
        self.script, self.inputs = script, inputs
        self.names: dict[core.Node, str] = {}
        self.flips: list[str] = []  # cuts where a comparison changes as an `age` grows; they come last
        self._sampled_at: dict[core.Node, str] = {}  # for each `age`
        self._ageing: set[core.Node] = set()  # those, and arithmetic on them
        script.namespace.update(_FUNCTIONS)

    def add(self, node: core.Node) -> None:
        """The node's children must have been added."""
        if not self._ageing.isdisjoint(sides := _sides(node)):
            self._cut_at_flip(sides)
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
            case core.Unary() | core.Binary():
                if not self._ageing.isdisjoint(node.children):
                    self._ageing.add(node)
                return script.local(_arithmetic(node, names))
        return self._history(node)

    def _history(self, node: core.History) -> str:
        script, names = self.script, self.names
        match node:
            case core.Count():
                return self._count(node)
            case core.Ago(term, span):
                return self._ago(names[term], span)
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
            case core.Age():
                return self._age(node)
            case Reported(term):
                has_reported = script.state("0.0")
                script.carries.append(f"if {self.inputs.sampled(term)}: {has_reported} = 1.0")
                script.write(script.carries[-1])
                return has_reported
            case core.Received(term):
                return script.local(f"1.0 if {self.inputs.sampled(term)} else 0.0")

    def _ago(self, value: str, span: core.Span) -> str:
        script = self.script
        delay, result = script.new(Delay, span.length, math.nan), script.stepped("NAN")
        step = f"{result} = {delay}.step({script.position(span.in_steps)}, {value})"
        if span.in_steps:
            script.write(f"if real: {step}")
        else:
            script.write(step)
            script.cut(f"{delay}.next_change()")
        return result

    def _age(self, node: core.Age) -> str:
        script = self.script
        now, latest = script.position(in_steps=False), script.state("None")
        script.write(f"if first and {latest} is None: {latest} = {now}")
        age = script.local(f"({now} - {latest}) / 1e6")
        script.carries.append(f"if {self.inputs.sampled(node.term)}: {latest} = {now}")
        script.write(script.carries[-1])
        script.cut("limit")  # where it is greatest
        self._sampled_at[node] = latest
        self._ageing.add(node)
        return age

    def _cut_at_flip(self, sides: tuple[core.Term, ...]) -> None:
        """Cut a piece where a growing `age` takes one side past the other, or a single one past 0."""
        names, lines = dict(self.names), []
        for node in filter(self._ageing.__contains__, core.walk(*sides)):
            names[node] = self.script.name("p")
            if isinstance(node, core.Unary | core.Binary):
                lines.append(f"{names[node]} = {_arithmetic(node, names)}")
            else:
                lines.append(f"{names[node]} = (instant - {self._sampled_at[node]}) / 1e6")
        left, right, *_ = *(names[side] for side in sides), "0.0"
        lines.append(f"return {left} < {right}, {left} > {right}")
        self.flips += ["def sides(instant):", *indented(lines), "end = last_before_flip(sides, now, end)"]

    def _count(self, node: core.Count) -> str:
        script, truth, span = self.script, self.names[node.formula], node.span
        held, unknown, result = script.state("deque()"), script.state("-INF"), script.stepped("0.0")
        here, length = script.position(span.in_steps), script.constant(span.length)
        is_counted = self.inputs.sampled(node.formula) if core.signals(node.formula) else "real"
        with script.on_real_rows() if span.in_steps else nullcontext():
            oldest = script.local(f"{here} - {length}")
            script.write(
                f"if {truth} == 2 and ({is_counted}): {held}.append({here})",
                f"elif {truth} == 1: {unknown} = {here}",
                f"while {held} and {held}[0] < {oldest}: {held}.popleft()",
                f"{result} = float(len({held})) if {unknown} < {oldest} else NAN",
            )
        if not span.in_steps:
            script.cut(f"{held}[0] + {length} + 1", held)
            script.cut(f"{unknown} + {length} + 1", f"{truth} != 1")
            script.lingers.append(f"if {truth} == 1: {unknown} = end")
        return result

    def _atom(self, node: core.Atom) -> str:
        script, names = self.script, self.names
        match node:
            case core.Constant(truth):
                return "2" if truth else "0"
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
