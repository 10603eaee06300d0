"""Writes the code for the terms that read more than held values, and for following those that drift."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import nullcontext

from qsl import core
from qsl.core import curves, drift
from qsl.monitor.expressions import expression
from qsl.monitor.history import Delay, Slope, Straightening, Unwrapping, last_before_flip, last_in_turn
from qsl.monitor.inputs import Inputs, signals_of
from qsl.monitor.moving import DriftingDelay, Extreme, Weighted
from qsl.monitor.nodes import Reported
from qsl.monitor.percentiles import Percentile
from qsl.monitor.script import Script, indented

_OF_AN_ENTRY = re.compile(r"\beach_[sv]\d+\b")  # as lists/loops.py names its variables


class LookingBack:
    """The base of `Present`. `names` has the variable that holds each node's value on this row."""

    def __init__(self, script: Script, inputs: Inputs) -> None:
        self.script, self.inputs = script, inputs
        self.names: dict[core.Node, str] = {}
        self.flips: list[str] = []  # cuts where a comparison changes as a term drifts; they come last
        self._drifting: set[core.Node] = set()
        # For a history that drifts: its value at a later `instant` of the piece, given its term's there.
        self._later: dict[core.Node, Callable[[str], str]] = {}
        script.namespace.update(last_before_flip=last_before_flip, last_in_turn=last_in_turn)

    def _note(self, node: core.Node) -> None:
        """Of any node, after its children and before its own code."""
        if drift.drifts(node, self._drifting):
            self._drifting.add(node)

    def _follow(self, node: core.Node) -> None:
        """After a node's own code, end the piece wherever it may turn or change."""
        if self._drifting.isdisjoint(node.children):
            return
        for curve in curves.curves(node, self._drifting):
            self._straighten(node, curve)
        for left, right in drift.sides(node):
            if not self._drifting.isdisjoint((left, right)):
                sides = self._at_instant((left, right), "{0} < {1}, {0} > {1}")
                self.flips.append(f"end = last_before_flip({self._define(sides, self.flips)}, now, end)")
        if turns := drift.turns(node):
            number = self._define(self._at_instant((turns,), "{0}"), self.flips)
            self.flips.append(f"end = last_in_turn({self.script.constant(node)}, {number}, now, end)")

    def _straighten(self, node: core.Node, curve: curves.Curve) -> None:
        script = self.script
        for part in core.walk(curve.term):
            if isinstance(part, core.Over) and part not in self.names and isinstance(part.term, core.Scalar):
                self.names[part.term] = script.constant(part.term.value)  # a weight, which no formula names
                self._note(part)
                self.names[part] = self._over(part)
        at = self._define(self._at_instant((curve.term, curve.size), "{0}, {1}"), self.flips)
        arguments = f"{script.constant(node)}, {script.constant(curve)}, {at}, now, end"
        self.flips.append(f"end = {script.new(Straightening)}.last({arguments})")

    def _follow_entries(self, node: core.Aggregate, scope: LookingBack, is_kept: str) -> None:
        """For a reduction whose body drifts: each entry leaves a function in the loop that `scope` writes."""
        if node.body not in self._drifting:
            return
        self._drifting.add(node)
        functions, name = self.script.local("[]"), self.script.name("f")
        body = scope._at_instant((node.body,), "{0}")
        own = "".join(f", {each}={each}" for each in sorted(set(_OF_AN_ENTRY.findall("\n".join(body)))))
        lines = [f"def {name}(instant{own}):", *indented(body), f"{functions}.append({name})"]
        scope.script.write(f"if not real and {is_kept}:", *indented(lines))
        later = f"aggregate({node.reduction!r}, [entry(instant) for entry in {functions}])"
        self._later[node] = lambda _: f"{later} if {self.names[node]} == {self.names[node]} else NAN"

    def _at_instant(self, terms: tuple[core.Term, ...], result: str) -> list[str]:
        """The body of a function of `instant`, which returns `result` of the terms' values there."""
        names, lines = dict(self.names), []

        def later(node: core.Node) -> str:
            if node in done or (node in self.names and node not in self._drifting):
                return names[node]
            done.add(node)
            if isinstance(node, core.Scalar):
                value = self.script.constant(node.value)
            elif isinstance(node, core.Unary | core.Binary | core.If):
                value = expression(node, {child: later(child) for child in node.children})
            elif node not in self._later:
                return names[node]
            elif isinstance(node, core.Ago | core.AtLast | core.Over | core.Unwrap):
                value = self._later[node](later(node.term))
            else:
                value = self._later[node]("")
            names[node] = self.script.name("p")
            lines.append(f"{names[node]} = {value}")
            return names[node]

        done: set[core.Node] = set()
        values = list(map(later, terms))
        return [*lines, f"return {result.format(*values)}"]

    def _define(self, body: list[str], lines: list[str]) -> str:
        name = self.script.name("f")
        lines += [f"def {name}(instant):", *indented(body)]
        return name

    def _linger(self, term: core.Term, statement: str) -> None:
        """At the end of a piece, run a statement on the value to which a term has drifted."""
        if term in self._drifting:
            lines: list[str] = []
            value = f"{self._define(self._at_instant((term,), '{0}'), lines)}(end)"
            # Before the lingers of the terms inside it, which must still be as they were at `now`.
            self.script.lingers[:0] = [*lines, statement.format(value)]

    def _history(self, node: core.History) -> str:  # noqa: C901 - a case for each kind
        script, names = self.script, self.names
        match node:
            case core.Count():
                return self._count(node)
            case core.Ago():
                return self._ago(node)
            case core.AtLast():
                return self._at_last(node)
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
            case core.Now():
                self._later[node] = lambda _: "instant / 1e6"
                return script.local(f"{script.position(in_steps=False)} / 1e6")
            case core.Frequency():
                return self._frequency(node)
            case core.AtEnd():
                raise AssertionError("a Template refuses metrics")
            case core.Over():
                return self._percentile(node) if node.statistic == "percentile" else self._over(node)
            case core.Unwrap(term):
                turns = script.new(Unwrapping)
                self._later[node] = lambda angle: f"{turns}.at({angle})"
                self._linger(term, f"{turns}.linger({{}})")
                return script.local(f"{turns}.step({names[term]})")

    def _at_last(self, node: core.AtLast) -> str:
        truth, latest = self.names[node.formula], self.script.state("NAN")
        self.script.write(f"if {truth}: {latest} = {self.names[node.term]} if {truth} == 2 else NAN")
        self._later[node] = lambda value: f"{value} if {truth} == 2 else {latest}"
        self._linger(node.term, f"if {truth} == 2: {latest} = {{}}")
        return latest

    def _ago(self, node: core.Ago) -> str:
        script, span, value = self.script, node.span, self.names[node.term]
        here = script.position(span.in_steps)
        if node in self._drifting:
            delay = script.new(DriftingDelay, span.length)
            script.cut(f"{delay}.next_change(now)")
            self._follow_track(node, delay)
            return script.local(f"{delay}.step({here}, real, {value})")
        delay, result = script.new(Delay, span.length, math.nan), script.stepped("NAN")
        step = f"{result} = {delay}.step({here}, {value})"
        if span.in_steps:
            script.write(f"if real: {step}")
        else:
            script.write(step)
            script.cut(f"{delay}.next_change()")
        return result

    def _follow_track(self, node: core.Ago | core.Over, track: str) -> None:
        self._later[node] = lambda value: f"{track}.at(instant, {value})"
        self._linger(node.term, f"{track}.linger(end, {{}})")

    def _over(self, node: core.Over) -> str:
        script, span = self.script, node.span
        window = script.new(Extreme if node.statistic in ("min", "max") else Weighted, node.statistic, span)
        operands = f"real, {self.names[node.term]}, {self.names[node.during] if node.during else 2}"
        if span and span.in_steps:
            result = script.stepped("NAN")
            script.write(f"if real: {result} = {window}.step(row, {operands})")
            return result
        if span is None and node not in self._drifting:  # it needs no clock
            return script.local(f"{window}.step(0, {operands})")
        script.cut(f"{window}.next_change(now)")
        if node.statistic == "std" and node.term not in self._drifting:
            script.cut(f"{window}.peak(now)")
        self._follow_track(node, window)
        return script.local(f"{window}.step({script.position(in_steps=False)}, {operands})")

    def _percentile(self, node: core.Over) -> str:
        script, span, value = self.script, node.span, self.names[node.term]
        window = script.new(Percentile, node.percent, span.length if span else math.inf)
        during = self.names[node.during] if node.during else 2
        operands = f"{self.inputs.sampled(node.term)}, {value}, {during}"
        if span is None:
            return script.local(f"{window}.step(0, {operands})")
        if span.in_steps:
            result = script.stepped("NAN")
            script.write(f"if real: {result} = {window}.step(row, {operands})")
            return result
        script.cut(f"{window}.next_change(now)")
        script.lingers.append(f"{window}.linger(end)")
        return script.local(f"{window}.step({script.position(in_steps=False)}, {operands})")

    def _age(self, node: core.Age) -> str:
        script = self.script
        now, latest = script.position(in_steps=False), script.state("None")
        script.write(f"if first and {latest} is None: {latest} = {now}")
        age = script.local(f"({now} - {latest}) / 1e6")
        script.carries.append(f"if {self.inputs.sampled(node.term)}: {latest} = {now}")
        script.write(script.carries[-1])
        script.cut("limit")  # where it is greatest
        self._later[node] = lambda _: f"(instant - {latest}) / 1e6"
        return age

    def _frequency(self, node: core.Frequency) -> str:
        script = self.script
        now, length = script.position(in_steps=False), script.constant(node.span.length)
        expiries, ready = script.state("deque()"), script.state("INF")
        script.write(
            f"if first: {ready} = {now} + {length}",
            f"if {self.inputs.sampled(node.term)}: {expiries}.append({now} + {length})",
            f"while {expiries} and {expiries}[0] <= {now}: {expiries}.popleft()",
        )
        script.cut(ready)
        script.cut(f"{expiries}[0]", expiries)
        return script.local(f"len({expiries}) / ({length} / 1e6) if {now} >= {ready} else NAN")

    def _count(self, node: core.Count) -> str:
        script, truth, span = self.script, self.names[node.formula], node.span
        is_counted = self.inputs.sampled(node.formula) if signals_of(node.formula) else "real"
        if span is None:
            total = script.state("0.0")
            script.write(
                f"if {truth} == 2 and ({is_counted}): {total} += 1.0", f"elif {truth} == 1: {total} = NAN"
            )
            return total
        held, unknown, result = script.state("deque()"), script.state("-INF"), script.stepped("0.0")
        here, length = script.position(span.in_steps), script.constant(span.length)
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
