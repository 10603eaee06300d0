"""QSL formulas that no program may violate. They see sensors, the activity and the pending commands."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import acl
import qsl
from qsl import Formula
from qsl.monitor import can_settle
from qsl.traces import Names
from runtime.recording import CommandColumns, Tick


class Stop(NamedTuple):
    reason: str
    is_fault: bool


class Guards:
    """Every formula of some files, compiled once for a robot."""

    def __init__(self, files: Iterable[str | Path | qsl.Spec], robot: acl.Robot) -> None:
        self._commands = CommandColumns(robot)
        names = Names([*robot.sensors, "activity", *self._commands.at_rest], owner=f"the robot {robot.name}")
        self._guards: list[_Guard] = []
        for file in files:
            formulas = file if isinstance(file, qsl.Spec) else qsl.load(file)
            if not formulas:
                raise acl.Error(f"{formulas.sources[0].name} has no formula, so it would guard nothing")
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
        self.watch = acl.Watch(bound, "violated")


class Watch:
    def __init__(self, guards: Sequence[_Guard], commands: CommandColumns) -> None:
        self.fired = False
        self._commands = commands
        self._watchers = {guard: acl.Watcher(guard.watch) for guard in guards}

    def check(self, tick: Tick) -> Stop | None:
        """Why this tick's commands must not go out, if they must not."""
        if not self._watchers:
            return None
        signals = {**tick.readings, "activity": tick.activity, **self._commands.values(tick.commands)}
        for guard, watcher in self._watchers.items():
            if watcher.fires(tick.time, signals):
                stop = Stop(f"{guard.title} is violated{guard.watch.values(signals)}", is_fault=False)
            elif watcher.doubt:
                stop = Stop(f"{guard.title} cannot be evaluated: {watcher.doubt}", is_fault=True)
            else:
                continue
            self.fired = True
            return stop
        return None
