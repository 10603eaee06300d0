"""QSL formulas that no program may violate. They see sensors, the activity and the pending commands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import acl
import qsl
from qsl import core
from qsl.monitor import can_settle
from qsl.spec import Formula
from qsl.traces import Names
from runtime.recording import CommandColumns, Tick, Value


class Stop(NamedTuple):
    reason: str
    is_fault: bool


class Guards:
    """Every formula of some files, compiled once for a robot."""

    def __init__(self, paths: Iterable[str | Path], robot: acl.Robot) -> None:
        self._commands = CommandColumns(robot)
        names = Names([*robot.sensors, "activity", *self._commands.at_rest], owner=f"the robot {robot.name}")
        self._guards: list[_Guard] = []
        for path in paths:
            formulas = qsl.load(path)
            if not formulas:
                raise acl.Error(f"{path} has no formula, so it would guard nothing")
            self._guards += [_Guard(formula, names) for formula in formulas.values()]

    def watch(self) -> Watch:
        """Fresh monitors for one run."""
        return Watch(self._guards, self._commands)


class _Guard:
    def __init__(self, formula: Formula, names: Names) -> None:
        self.title = f"the guard {formula.name} ({formula.place})"
        bound = formula.bind(names)
        if not can_settle(bound.root, False):
            raise acl.Error(
                f"{formula.name} can never be violated while a program runs, so it would guard nothing; "
                "give its eventually or until a time limit",
                formula.place,
            )
        invariant = _invariant(bound.root)
        self.is_invariant = invariant is not None
        self.watch = acl.Watch(replace(bound, root=invariant or bound.root), every_row=self.is_invariant)


def _invariant(root: core.Formula) -> core.Formula | None:
    """F, if this is always(F) and F should have a value on every tick. Then one with none is a fault."""
    while isinstance(root, core.Named):
        root = root.operand
    if not isinstance(root, core.Always) or root.past or root.window != core.Window():
        return None
    starts_unknown = any(isinstance(node, core.Ago | core.Rate | core.AtLast) for node in core.walk(root))
    return None if starts_unknown or core.looks_ahead(root.operand) else root.operand


class Watch:
    def __init__(self, guards: Sequence[_Guard], commands: CommandColumns) -> None:
        self.fired = False
        self._commands = commands
        self._monitors = {guard: guard.watch.start() for guard in guards}

    def check(self, tick: Tick) -> Stop | None:
        """Why this tick's commands must not go out, if they must not."""
        if not self._monitors:
            return None
        signals = {**tick.readings, "activity": tick.activity, **self._commands.values(tick.commands)}
        for guard in list(self._monitors):
            if stop := self._check(guard, tick.time, signals):
                self.fired = True
                return stop
        return None

    def _check(self, guard: _Guard, time: float, signals: Mapping[str, Value]) -> Stop | None:
        try:
            verdict = self._monitors[guard].step(time, guard.watch.samples(signals))
        except acl.Error as error:
            return Stop(f"{guard.title} cannot be evaluated: {error}", is_fault=True)
        if verdict is False:
            return Stop(f"{guard.title} is violated{_values(guard, signals)}", is_fault=False)
        if name := guard.watch.lacking(signals):
            return Stop(f"{guard.title} cannot be evaluated: the reading of {name} is missing", is_fault=True)
        if guard.is_invariant and verdict is None:
            return Stop(f"{guard.title} cannot be evaluated{_values(guard, signals)}", is_fault=True)
        if verdict and not guard.is_invariant:
            del self._monitors[guard]
        return None


def _values(guard: _Guard, signals: Mapping[str, Value]) -> str:
    shown = (
        f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value}"
        for name in guard.watch.signals
        for value in [signals.get(name, "missing")]
    )
    return f", with {', '.join(shown)}" if guard.watch.signals else ""
