"""Atoms with a term, such as `count` or `if`, that reads a formula which looks ahead.

Their terms are numbers, which cannot be pending. So rows wait in a queue until that formula is settled
on them, and are then run, in order, through the atom's own code.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from qsl import core
from qsl.core.drift import drifting_parts
from qsl.errors import Error
from qsl.monitor.gates import PENDING, SETTLED, TRUE, Ending, Gate, keep
from qsl.monitor.inputs import Inputs
from qsl.monitor.operators import Operator
from qsl.monitor.present import Present
from qsl.monitor.script import Script, indented

_SOURCE = """
def begin():
    return [{initial}]

def evaluate(state, values, truths):
    [{state}], [{values}], [{truths}] = state, values, truths
    {body}
    state[:] = [{state}]
    return {result}
"""


def _endless(*formulas: core.Node) -> core.Node | None:
    """A future operator with no upper bound, if they have one."""
    windowed = (node for node in core.walk(*formulas) if isinstance(node, core.Windowed))
    return next((node for node in windowed if not node.past and node.window.high is None), None)


class Lagging(Operator):
    def __init__(self, begin: Callable[[], list[Any]], evaluate: Callable[..., int]) -> None:
        super().__init__(TRUE)
        self.state, self.evaluate = begin(), evaluate
        self.rows: deque[tuple[Gate, list[Any], list[Gate]]] = deque()

    def step(self, values: list[Any], gates: list[Gate]) -> Gate:
        result, rows = Gate(), self.rows
        rows.append((result, values, gates))
        while rows and PENDING not in (truths := [gate.value for gate in rows[0][2]]):
            promise, values, _ = rows.popleft()
            keep(promise, SETTLED[self.evaluate(self.state, values, truths)])
        return result

    def held(self) -> Iterable[Gate]:
        return [gate for promise, _, gates in self.rows for gate in (promise, *gates)]

    def end(self, ending: Ending) -> None:
        state = deepcopy(self.state)
        for promise, values, gates in self.rows:
            ending.values[promise] = self.evaluate(state, values, list(map(ending, gates)))


class LaggingAtom:
    """An atom's nodes: the `terms` that must wait, the `formulas` that they wait for, and what is `ready`."""

    def __init__(self, atom: core.Node, present: Mapping[core.Node, str]) -> None:
        self.atom = atom
        self.formulas: list[core.Node] = []
        self.ready: dict[core.Node, str] = {}
        self.terms: set[core.Node] = set()
        stack = list(atom.children)
        while stack:
            node = stack.pop()
            if node in present:
                self.ready[node] = present[node]
            elif not isinstance(node, core.Term):
                self.formulas.append(node)
            elif node not in self.terms:
                self.terms.add(node)
                stack += node.children
        if unbounded := _endless(*self.formulas):
            raise Error(
                "inside count, at_last, if or a statistic this needs an upper bound, "
                "or a monitor would have to keep every row; give it one, or check the recorded log",
                unbounded.place,
            )
        # Pauses are cut before such a term is known, so nothing could cut one where it crosses a limit.
        drifting = drifting_parts(atom)
        followed = core.walk(*drifting.intersection([*self.terms, *self.ready]))
        if any(isinstance(node, core.Now | core.Over) and node in drifting for node in followed):
            raise Error(
                "a monitor cannot follow a term that both looks ahead and changes between rows; "
                "say it with past operators, or check the recorded log",
                atom.place,
            )

    def compile(self, main: Script, inputs: Inputs, positive: bool) -> tuple[tuple[Any, ...], str]:
        """Lagging's arguments, and the source of the values that its step takes."""
        script = Script(main)
        present = Present(script, inputs)
        present.names |= {node: f"ready{index}" for index, node in enumerate(self.ready)}
        truths = [f"truth{index}" for index in range(len(self.formulas))]
        present.names |= zip(self.formulas, truths, strict=True)
        for node in core.walk(self.atom):
            if node in self.terms or node is self.atom:
                present.add(node)
        main.needs_time |= script.needs_time
        context = ["row", "now", "end", "real", "first", *inputs.samples(self.atom)]
        defined = script.run(
            _SOURCE.format(
                initial=", ".join(script.initial.values()),
                state=", ".join(script.initial),
                values=", ".join([*context, *(present.names[node] for node in self.ready)]),
                truths=", ".join(truths),
                body="\n    ".join([*script.lines, "if not real:", *indented(script.lingers or ["pass"])]),
                result=f"{'' if positive else '2 - '}{present.names[self.atom]}",
            )
        )
        return (defined["begin"], defined["evaluate"]), ", ".join([*context, *self.ready.values()])
