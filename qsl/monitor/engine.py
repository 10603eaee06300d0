"""A formula compiled to Python: the functions that evaluate it on one row, or one piece of a pause.

`step` is the whole path of a steady row, in one function. Any other row goes to `detour` (see pacing.py),
which calls the same code in its two stages: `present`, and then `ahead` for what looks ahead.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from qsl import core
from qsl.core.monitorability import can_settle
from qsl.errors import Error
from qsl.monitor.circuit import LEAST_ROWS_BETWEEN_SWEEPS, Circuit
from qsl.monitor.gates import PENDING, SETTLED, VERDICTS, Gate
from qsl.monitor.inputs import Inputs, Samples
from qsl.monitor.lists.following import Following
from qsl.monitor.lists.loops import Loops
from qsl.monitor.nodes import Tallied
from qsl.monitor.script import Script, indented
from qsl.monitor.shifts import Shifts, is_timeless

Step: TypeAlias = Callable[[float | None, Mapping[str, Any]], bool | None]
Frame: TypeAlias = tuple[Any, ...]  # the present values that the second stage reads

_GATES_AN_OPERATOR = 3

_SOURCE = """
def read(time, samples, row, last):
    now = microseconds(time, last, row + 1, needs_time)
    if now < last: raise out_of_order(now, last, row + 1)
    {read}
    return now, [{samples}]

def start(caller):
    detour, fail, horizon_after, times, [{taken}] = caller
    row = last = shortest = longest = 0
    horizon = -INF
    {initial}

    def step(time, samples):
        nonlocal row, last, horizon, {state}
        if time.__class__ is float and -1e11 < time < 1e11: now = round(time * 1e6)
        elif time is None and last == INF: now = INF
        elif (time.__class__ is int or time.__class__ in SURE) and -1e11 < time < 1e11:
            now = time * 1_000_000 if time.__class__ is int else round(float(time) * 1e6)
        else: return detour(time, samples)
        if {is_uneven} or (now > horizon and now > (horizon := horizon_after(last))):
            return detour(time, samples)
        {read_steady}
        row += 1
        last = now
        {note_time}
        try:
            {steady}
        except Error as error:
            fail(error)  # the row is half done, so nothing later can be trusted
            raise

    def admit(*limits):
        nonlocal row, last, shortest, longest, horizon
        reached = row, last
        (row, last, shortest, longest), horizon = limits, -INF
        return reached

    def hold(values):
        nonlocal {state}
        [{samples}] = values
        {hold}

    def carry(now, values):
        nonlocal {state}
        [{samples}] = values
        {carry}

    def present(row, now, end, real, first, values):
        nonlocal {state}
        [{samples}], limit = values, end
        {present}
        return end, ({frame})

    def ahead(row, now, end, real, first, frame):
        nonlocal {ahead_state}
        [{frame}], opening = frame, {unstepped}
        if real: {unstepped} = False
        {ahead}

    def save():
        return [{present_state}], [{ahead_state}]

    def load(of_present, of_ahead):
        nonlocal {state}
        [{present_state}], [{ahead_state}] = of_present, of_ahead

    def values():
        return {{{values}}}

    return step, admit, hold, carry, present, ahead, save, load, values
"""


class Caller(NamedTuple):
    """What an engine's `step` needs."""

    detour: Step
    fail: Callable[[Error], None]
    horizon_after: Callable[[int], float]  # given the latest row's time, the last instant that it may take
    times: deque[int]  # it adds each row's time here,
    taken: Sequence[deque[int]]  # and here for each signal with a sample


class Engine(NamedTuple):
    """One evaluation's functions. The second stage's state begins with the root's gate and the circuit."""

    step: Step
    # Given the latest row's number and time, and the shortest and longest interval that `step` may take by
    # itself. Gives back the number and time that it had reached.
    admit: Callable[[int, float, float, float], tuple[int, int]]
    hold: Callable[[Samples], None]  # signals take these values, though no sample came
    carry: Callable[[int, Samples], None]  # takes a row from before `from`
    present: Callable[[int, int, int, bool, bool, Samples], tuple[int, Frame]]
    ahead: Callable[[int, int, int, bool, bool, Frame], bool | None]
    save: Callable[[], tuple[list[Any], list[Any]]]
    load: Callable[[list[Any], list[Any]], None]
    values: Callable[[], dict[str, float | str]]

    def circuit(self) -> tuple[Gate, Circuit]:
        root, circuit, *_ = self.save()[1]
        return root, circuit

    def verdict(self) -> bool | None:
        root, _ = self.circuit()
        return VERDICTS[root.value]

    def settle(self, verdict: bool) -> None:
        of_present, (_, *rest) = self.save()
        self.load(of_present, [SETTLED[VERDICTS.index(verdict)], *rest])


class Program:
    """With `every_row`, the verdict is the formula's value on the latest row, and not on the first."""

    def __init__(self, root: core.Formula, every_row: bool) -> None:
        self.every_row = every_row
        self._root = root = core.Sharing()(root)
        self._nodes = nodes = list(core.walk(root))
        script = Script()
        inputs = Inputs(script, nodes)
        self.kinds, self.signals = inputs.kinds, core.signals(nodes[-1])
        self.is_timeless = is_timeless(nodes)
        self.withholdings = dict.fromkeys(node.reason for node in nodes if isinstance(node, core.Withheld))
        read, present = script.take_lines(), Loops(script, inputs)
        for node in filter(core.is_future, nodes if every_row else ()):
            raise Error("this looks ahead, so the formula has no present value", node.place)
        present.add_all(nodes[-1])
        present_lines, present_state = script.take_lines(), list(script.initial)
        pause = ["if not real:", *indented([*script.cuts, *present.flips, *script.lingers] or ["pass"])]
        defined = _variables([*read, *present_lines, *present_state])
        if nodes[-1] in present.names:
            _write_verdict(script, present.names[nodes[-1]], every_row)
        else:
            _write_ahead(script, present, nodes)
        unstepped = script.state("True")
        self.held_steps = [present_state.index(name) for name in script.held_steps]
        script.namespace.update(Error=Error, SETTLED=SETTLED, VERDICTS=VERDICTS, needs_time=script.needs_time)
        source = _SOURCE.format(
            read=_block(read, 1),
            is_uneven="now - last < shortest"
            if self.is_timeless
            else "(gap := now - last) > longest or gap < shortest",
            note_time="" if self.is_timeless else "times.append(now)",
            read_steady=_block(read, 2),
            samples=", ".join(inputs.samples(nodes[-1])),
            taken=", ".join(inputs.taken.values()),
            initial=_block([f"{name} = {initial}" for name, initial in script.initial.items()], 1),
            state=", ".join(script.initial),
            present_state=", ".join(present_state),
            ahead_state=", ".join(list(script.initial)[len(present_state) :]),
            steady=_on_a_steady_row(_block([*inputs.holding(timed=True), *present_lines, *script.lines], 3)),
            hold=_block(inputs.holding(timed=False), 2),
            carry=_block([*inputs.holding(timed=False), *script.carries], 2),
            present=_block([*inputs.holding(timed=False), *present_lines, *pause], 2),
            frame="".join(f"{name}, " for name in sorted(defined & _variables(script.lines))),
            unstepped=unstepped,
            ahead=_block(script.lines, 2),
            values=", ".join(f"{script.constant(name)}: {held}" for name, held in inputs.held.items()),
        )
        functions = script.run(source)
        self._start = functions["start"]
        self.read: Callable[[Any, Mapping[str, Any], int, float], tuple[int, Samples]] = functions["read"]

    @cached_property
    def shifts(self) -> Shifts:
        return Shifts(self._nodes)

    @cached_property
    def early_verdicts(self) -> list[bool]:
        root = self._root
        return [] if isinstance(root, Tallied) else [each for each in (False, True) if can_settle(root, each)]

    def start(self, caller: Caller | None = None) -> Engine:
        """An engine with no caller is not to be given a `step`."""
        unused = None, None, None, None, [None] * len(self.signals)
        return Engine(*self._start(caller or unused))


def _block(lines: list[str], depth: int) -> str:
    return f"\n{'    ' * depth}".join(lines)


def _variables(lines: list[str]) -> set[str]:
    return set(re.findall(r"\b[sv]\d+\b", "\n".join(lines)))


def _on_a_steady_row(source: str) -> str:
    """With these as constants, Python's compiler drops the tests for them."""
    known = {"real": "True", "first": "False", "opening": "False", "end": "now"}
    return re.sub(r"\b(real|first|opening|end)\b", lambda word: known[word[0]], source)


def _write_verdict(script: Script, value: str, every_row: bool) -> None:
    root, _ = script.state("None"), script.state(f"{script.constant(Circuit)}([], 0)")
    script.write(f"if {every_row or 'first'}: {root} = SETTLED[{value}]", f"return VERDICTS[{root}.value]")


def _write_ahead(script: Script, present: Loops, nodes: list[core.Node]) -> None:
    root, circuit = script.state("None"), script.state(f"{script.constant(Circuit)}([], 0)")
    sweep_at = script.state(str(LEAST_ROWS_BETWEEN_SWEEPS))
    script.write(f"if not first and {root}.value != {PENDING}: return VERDICTS[{root}.value]")
    ahead = Following(present, nodes[-1])
    gates_a_row = _GATES_AN_OPERATOR * len(ahead.operators) + len(ahead.gates)
    script.write(
        "if first:",
        f"    {root} = {ahead.root}",
        f"    {circuit} = {script.constant(Circuit)}([{', '.join(ahead.operators)}], {gates_a_row})",
    )
    if ahead.is_unbounded:
        script.write(f"if row >= {sweep_at}: {sweep_at} = row + {circuit}.sweep({root})")
    script.write(f"return VERDICTS[{root}.value]")
