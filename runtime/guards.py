"""QSL formulas that no program may violate. They see the sensors and what the program is about to do."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import acl
import qsl
from qsl import Formula, core
from qsl.core.timing import is_invariant
from qsl.errors import Place
from qsl.monitor import can_settle
from qsl.traces import Names, fold
from qsl.traces.columns import Layout
from runtime.recording import CommandColumns, Defined, Tick
from runtime.recording.signals import RUNNING, VARIABLE, Value, program_signals
from runtime.recording.texts import activity_names, require_possible_texts, text_tests

File: TypeAlias = str | Path | qsl.Spec


class Stop(NamedTuple):
    reason: str
    is_fault: bool
    cancels: bool = False  # the cleanups may run


class Guards:
    """Every formula of some files, compiled once for a robot. Those of `cancelling` let cleanups run."""

    def __init__(self, files: Iterable[File], robot: acl.Robot, *, cancelling: Iterable[File] = ()) -> None:
        self._robot = robot
        signals = [*robot.sensors, "activity", *CommandColumns(robot).at_rest]
        names = _OpenNames(Layout(signals, (), f"the robot {robot.name}"))
        self._guards = [_Guard(formula, names, cancels=False) for formula in _formulas(files)]
        self._guards += [_Guard(formula, names, cancels=True) for formula in _formulas(cancelling)]
        self._open = {name: place for name, place in names.asked.items() if self._is_read(name)}
        text = [signal for guard in self._guards for signal, _ in guard.text_tests]
        self._commands = CommandColumns(robot, text)
        for guard in self._guards:
            require_possible_texts(guard.root, robot)

    def _is_read(self, signal: str) -> bool:
        return any(signal in guard.watch.signals for guard in self._guards)

    def require(self, defined: Defined, reachable: Collection[str] = ()) -> dict[str, str]:
        """Refuse a guard that names what is not defined, or that a `reachable` skill would get past.

        Gives the names of programs and variables as matched.
        """
        for guard in self._guards:
            require_possible_texts(guard.root, self._robot, defined)
        matched = {}
        if self._open:
            names = Names(defined.signals, owner="what is loaded")
            matched = {name: names.require(name, place) for name, place in self._open.items()}
        called = set(map(str.casefold, reachable))
        for skill in (name for name in self._robot.skills if name.casefold() in called):
            for guard in self._guards:
                self._require_sight(guard, skill, {matched.get(name, name) for name in guard.watch.signals})
        return matched

    def _require_sight(self, guard: _Guard, skill: str, read: set[str]) -> None:
        """A skill chooses its own speeds, while the arguments of its actuator's primitives read 0."""
        actuator, arguments = self._robot.skills[skill].actuator, self._commands.arguments
        if read & {f"goal.{actuator}", f"command.{actuator}", RUNNING + skill.casefold(), *arguments[skill]}:
            return
        moved = [actuator, *self._robot.skills[skill].moves]
        primitives = [name for name, action in self._robot.actions.items() if action.actuator in moved]
        if blind := sorted(read & {column for name in primitives for column in arguments[name]}):
            raise acl.Error(
                f"this would guard nothing while the skill {skill} has {actuator}, because {blind[0]} is 0 "
                f"then; bound a sensor, or leave skills out, as in always(goal.{actuator} == 0 implies ...)",
                guard.place,
            )

    def watch(self, defined: Defined, reachable: Collection[str]) -> Watch:
        """Fresh monitors for one run."""
        return Watch(self._guards, self._commands, self.require(defined, reachable))


class _OpenNames(Names):
    """Takes any `running.NAME` or `variable.NAME`, since guards are loaded before the programs."""

    def __init__(self, layout: Layout) -> None:
        names = layout.names
        super().__init__(names.all, {array: names.lists(array) for array in names.arrays}, names.owner)
        self.layout = layout
        self.asked: dict[str, Place | None] = {}

    def find(self, name: str, place: Place | None = None) -> str | None:
        found = super().find(name, place)
        if found is None and fold(name).startswith((RUNNING, VARIABLE)):
            self.asked.setdefault(name, place)
            return name
        return found


def _formulas(files: Iterable[File]) -> Iterator[Formula]:
    for file in files:
        formulas = file if isinstance(file, qsl.Spec) else qsl.load(file)
        if not formulas:
            raise acl.Error(f"{formulas.sources[0].name} has no formula, so it would guard nothing")
        yield from formulas.values()


class _Guard:
    def __init__(self, formula: Formula, names: _OpenNames, cancels: bool) -> None:
        self.cancels = cancels
        self.place = formula.place
        self.title = f"the guard {formula.name} ({formula.place})"
        bound = formula.bind(names)
        if not can_settle(bound.root, False):
            raise acl.Error(
                f"{formula.name} can never be violated while a program runs, so it would guard nothing; "
                "give its eventually or until a time limit",
                formula.place,
            )
        self.watch = acl.Watch(bound, "violated", names.layout)
        self.root, self.text_tests = bound.root, text_tests(bound.root)
        self._activities = {test.text for signal, test in self.text_tests if signal == "activity"}
        self.limits_commands = any(name.startswith("command.") for name in self.watch.signals)
        self.invariant = _invariant(bound, names.layout) if cancels and self.limits_commands else None

    def overlooks(self, activity: str) -> str | None:
        """A name that it compares `activity` with, and that is running although the two texts differ."""
        if not self._activities or activity in self._activities:
            return None
        running = set(map(str.casefold, activity_names(activity)))
        return next((name for name in sorted(self._activities) if name.casefold() in running), None)


def _invariant(bound: core.Bound, layout: Layout) -> acl.Watch | None:
    """For `always(condition)`, a watch that fires on each tick on which the condition is false."""
    root = bound.root
    while isinstance(root, core.Named):
        root = root.operand
    if isinstance(root, core.Always) and is_invariant(root):
        with suppress(acl.Error):  # the condition looks ahead, or needs a warm-up
            return acl.Watch(replace(bound, root=core.Not(root.operand)), "holds", layout)
    return None


class Watch:
    """The guards over one run.

    Once a guard has cancelled it, the cleanups are still held to every guard that aborts, and to every guard
    that names a command. The others are let go: the cleanups are there to deal with what those saw.
    """

    def __init__(self, guards: Sequence[_Guard], commands: CommandColumns, names: Mapping[str, str]) -> None:
        self.fired = False
        self._commands = commands
        self._names = names
        self._watchers = {guard: acl.Watcher(guard.watch) for guard in guards}
        # A violated monitor stays violated. These go on, and remember what came before the violation.
        self._invariants = {guard: acl.Watcher(guard.invariant) for guard in guards if guard.invariant}

    def check(self, tick: Tick) -> Stop | None:
        """Why this tick's commands must not go out, if they must not."""
        if not self._watchers:
            return None
        signals = self._signals(tick)
        for watcher in self._invariants.values():
            watcher.fires(tick.time, signals)
        stops = {guard: stop for guard in self._watchers if (stop := self._judge(guard, tick.time, signals))}
        if not stops:
            return None
        self.fired = True
        stop = min(stops.values(), key=lambda stop: stop.cancels)
        if stop.cancels:
            self._hold_the_cleanups(violated=stops)
        return stop

    def _signals(self, tick: Tick) -> dict[str, Value]:
        signals = {**tick.readings, "activity": tick.activity, **self._commands.values(tick)}
        if self._names:
            present = program_signals(tick)
            for written, name in self._names.items():
                signals[written] = present.get(name, 0.0 if name.startswith(RUNNING) else math.nan)
        return signals

    def _judge(self, guard: _Guard, time: float, signals: Mapping[str, Value]) -> Stop | None:
        watcher = self._watchers[guard]
        if watcher.fires(time, signals):
            reason = f"{guard.title} is violated{guard.watch.values(signals)}"
            return Stop(reason, is_fault=False, cancels=guard.cancels and not self.fired)
        if watcher.doubt:
            return Stop(f"{guard.title} cannot be evaluated: {watcher.doubt}", is_fault=True)
        if name := guard.overlooks(str(signals["activity"])):
            return Stop(
                f'{guard.title} would overlook {name}, because the activity is "{signals["activity"]}"; '
                "ask running.NAME of a program, and command.ACTUATOR of an action",
                is_fault=True,
            )
        return None

    def _hold_the_cleanups(self, violated: Collection[_Guard]) -> None:
        for guard in list(self._watchers):
            if guard.cancels and not guard.limits_commands:
                del self._watchers[guard]
            elif guard in violated:
                self._watchers[guard] = self._invariants.get(guard) or acl.Watcher(guard.watch)
        self._invariants = {}
