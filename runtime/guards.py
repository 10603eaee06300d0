"""QSL formulas that no program may violate. They see sensors, the activity and the pending commands."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import acl
import qsl
from qsl import Formula, core
from qsl.errors import suggestion
from qsl.monitor import can_settle
from qsl.traces import Names
from runtime.recording import IDLE, REST, CommandColumns, Tick


class Stop(NamedTuple):
    reason: str
    is_fault: bool


class Guards:
    """Every formula of some files, compiled once for a robot."""

    def __init__(self, files: Iterable[str | Path | qsl.Spec], robot: acl.Robot) -> None:
        self._robot = robot
        self._commands = CommandColumns(robot)
        names = Names([*robot.sensors, "activity", *self._commands.at_rest], owner=f"the robot {robot.name}")
        self._guards: list[_Guard] = []
        for file in files:
            formulas = file if isinstance(file, qsl.Spec) else qsl.load(file)
            if not formulas:
                raise acl.Error(f"{formulas.sources[0].name} has no formula, so it would guard nothing")
            self._guards += [_Guard(formula, names) for formula in formulas.values()]
        for actuator in {action.actuator for action in robot.actions.values()}:
            actions = [name for name, action in robot.actions.items() if action.actuator == actuator]
            for test in self._text_tests(f"command.{actuator}"):
                _require_among(test, test.text, [*actions, REST], f"the actuator {actuator} has no action")

    def require_activities(self, *modules: acl.Module) -> None:
        """Refuse a guard that compares `activity` with what no program of these modules can be doing."""
        if not (tests := self._text_tests("activity")):
            return
        definitions = [each for module in modules for each in module.visible(self._robot).values()]
        programs = [each.name for each in definitions if each.kind == "program"]
        known = [*programs, *self._robot.actions, IDLE]
        for test in tests:
            for name in _activity_names(test.text):
                _require_among(test, name, known, "nothing that is loaded defines the activity")

    def _text_tests(self, signal: str) -> list[core.TextIs]:
        tests = [test for guard in self._guards for test in guard.text_tests]
        return [test for test in tests if str(test.signal.channel) == signal]

    def watch(self) -> Watch:
        """Fresh monitors for one run."""
        return Watch(self._guards, self._commands)


def _activity_names(text: str) -> list[str]:
    """Parallel activities are joined with spaces, and exploring records calls such as `(move 100)`."""
    words = text.strip("()").split()
    return [word for word in words if not isinstance(acl.literal(word), float)] or [text]


def _require_among(test: core.TextIs, name: str, known: Collection[str], complaint: str) -> None:
    if name not in known:
        hint = suggestion(name, known) or f"; the choices are: {', '.join(known)}"
        raise acl.Error(f'{complaint} "{name}", so this would guard nothing{hint}', test.place)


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
        self.text_tests = [node for node in core.walk(bound.root) if isinstance(node, core.TextIs)]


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
