"""A bound formula, compiled once into a step function of which each monitor gets its own copy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from qsl import core
from qsl.core.channels import Column
from qsl.errors import Error
from qsl.monitor.ahead import Ahead
from qsl.monitor.circuit import LEAST_ROWS_BETWEEN_SWEEPS, Circuit
from qsl.monitor.derived import Derived
from qsl.monitor.gates import PENDING, VERDICTS
from qsl.monitor.inputs import Inputs
from qsl.monitor.present import Present
from qsl.monitor.responses import restated
from qsl.monitor.script import Script

_GATES_AN_OPERATOR = 3

_SOURCE = """
def start():
    {initial}

    def step(time, samples):
        nonlocal {state}
        if failure: raise failure.with_traceback(None)
        {read}
        try:
            {evaluate}
        except Error as error:
            failure = error  # the row is half done, so nothing later can be trusted
            raise

    def finish():
        if row < 0: raise Error("the monitor has had no rows, and an empty trace has no verdict")
        if failure: raise failure.with_traceback(None)
        return VERDICTS[{ending}]

    def values():
        return {{{values}}}

    return step, finish, values
"""


class Run(NamedTuple):
    """One monitor. `step` and `finish` are as in Monitor; `values` gives what each signal now holds."""

    step: Callable[[float | None, Mapping[str, Any]], bool | None]
    finish: Callable[[], bool | None]
    values: Callable[[], dict[str, float | str]]


class Template:
    """Makes fresh monitors cheaply. Their samples are flat, and keyed by the names that were bound.

    With `every_row`, a step gives the formula's value on that row, and not the verdict on the trace.
    """

    def __init__(self, bound: core.Bound, *, every_row: bool = False) -> None:
        self.bound, self.every_row = bound, every_row
        shared = core.Sharing()
        root = shared(bound.root)
        nodes = list(core.walk(root if every_row else shared(restated(root))))
        script = Script()
        inputs = Inputs(script, nodes)
        present = Present(script, inputs)
        script.initial["failure"] = "None"
        read, script.lines = script.lines, []
        for node in nodes:
            if core.is_future(node):
                if every_row:
                    raise Error("this looks ahead, so the formula has no present value", node.place)
            elif all(child in present.names for child in node.children):
                present.add(node)
        if nodes[-1] in present.names:
            ending = _write_present(script, present.names[nodes[-1]], every_row)
        else:
            ending = _write_ahead(script, present, nodes)
        script.namespace.update(Error=Error, VERDICTS=VERDICTS, needs_time=script.needs_time)
        source = _SOURCE.format(
            initial="\n    ".join(f"{name} = {initial}" for name, initial in script.initial.items()),
            state=", ".join(script.initial),
            read="\n        ".join(read),
            evaluate="\n            ".join(script.lines),
            ending=ending,
            values=", ".join(f"{script.constant(name)}: {held}" for name, held in inputs.held.items()),
        )
        self._start = script.run(source)["start"]
        self.kinds = inputs.kinds
        self.derived = [
            signal.channel for signal in core.signals(nodes[-1]) if type(signal.channel) is not Column
        ]

    def start(self) -> Run:
        run = Run(*self._start())
        if not self.derived:
            return run
        derived = Derived(self.derived)

        def step(time: float | None, samples: Mapping[str, Any]) -> bool | None:
            return run.step(time, derived.added_to(samples))

        def finish() -> bool | None:
            for error in derived.never_found.values():  # an entry that was never there may be misspelt
                raise error
            return run.finish()

        return Run(step, finish, run.values)

    def __reduce__(self) -> tuple[Callable[..., Template], tuple[core.Bound]]:
        return partial(Template, every_row=self.every_row), (self.bound,)


def _write_present(script: Script, value: str, every_row: bool) -> str:
    verdict = script.state("1")
    script.write(f"if {every_row or 'not row'}: {verdict} = {value}", f"return VERDICTS[{verdict}]")
    return verdict


def _write_ahead(script: Script, present: Present, nodes: list[core.Node]) -> str:
    root, sweep_at = script.state("None"), script.state(str(LEAST_ROWS_BETWEEN_SWEEPS))
    script.write(f"if row and {root}.value != {PENDING}: return VERDICTS[{root}.value]")
    ahead = Ahead(present, nodes)
    gates_a_row = _GATES_AN_OPERATOR * len(ahead.operators) + len(ahead.gates)
    circuit = script.state(f"{script.constant(Circuit)}([{', '.join(ahead.operators)}], {gates_a_row})")
    script.write(f"if not row: {root} = {ahead.root}")
    if ahead.is_unbounded:
        script.write(f"if row >= {sweep_at}: {sweep_at} = row + {circuit}.sweep({root})")
    script.write(f"return VERDICTS[{root}.value]")
    return f"{circuit}.ending({root})"
