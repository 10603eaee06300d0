"""Trying activities from varied starts, and recording each with the rest before and after it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random

import acl
from acl.engine import forms
from acl.engine.expressions import Constant
from acl.learn import ActivityNote, ActivityNotes, activity_call, read_model, write_model
from qsl.errors import Error
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.report import Report
from runtime.control.setup import Setup
from runtime.process.workers import Workers
from runtime.trials.experiences import NOTES, ends_itself


@dataclass(frozen=True)
class Exploration:
    setup: Setup
    folder: Path
    activities: tuple[str, ...]  # each as ACL: a name, or a call with constant arguments
    files: tuple[str, ...]
    steps: int  # activities in an episode
    duration: tuple[float, float]  # seconds, for an activity that never ends
    limit: float  # seconds, for one that does
    pause: float

    def run(self, episodes: int, advance: Callable[[], object]) -> Report | None:
        """Add episodes to the folder. Gives the report of the activity that cut them short, if any."""
        driver = self.setup.driver
        if not driver.simulated and not self.setup.guards:
            raise Error(
                "exploring moves a real robot at random, so it needs --guard FILE.qsl: "
                "formulas such as always(sonar_3 > 300) that stop the robot when they are violated"
            )
        notes = self._notes  # and the static checks, before anything is written or moves
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / NOTES
        earlier = read_model(path, ActivityNotes).activities if path.exists() else {}
        write_model(path, ActivityNotes(earlier | notes))
        taken = (path.stem.removeprefix("episode-") for path in self.folder.glob("episode-*.csv"))
        first = 1 + max((int(number) for number in taken if number.isdecimal()), default=0)
        numbers = range(first, first + episodes)
        if not driver.simulated:
            return self._session(self.setup, numbers, advance)
        portable = replace(self, setup=replace(self.setup))  # without the cached driver and script
        workers = Workers(1 if self.setup.paced else None)
        with workers.map(portable._simulate, numbers, advance, "episode {}".format) as results:
            stopped = next((result for result in results if result is not None), None)
        if isinstance(stopped, Error):
            raise stopped
        return stopped

    @cached_property
    def _script(self) -> Script:
        loads = (acl.form("load", acl.String(file)) for file in self.files)
        return Script().extended(acl.write(*loads), self.setup.driver.robot) if self.files else Script()

    @cached_property
    def _notes(self) -> dict[str, ActivityNote]:
        notes, module = {}, self._script.module
        for label in self.activities:
            defined = module.definitions.get(activity_call(label).head or "")
            file = (
                os.path.relpath(defined.place.source.name, self.folder) if defined and defined.place else None
            )
            notes[label] = ActivityNote(ends_itself(module, label, self.setup.driver.robot), file)
        return notes

    def _simulate(self, number: int) -> Report | None:
        """A guard only ends a simulated episode, since the next one starts afresh."""
        scene = Random(f"scene {self.setup.seed} {number}").randrange(2**31)
        return self._session(replace(self.setup, seed=scene), [number], lambda: None)

    def _session(self, setup: Setup, numbers: Sequence[int], advance: Callable[[], object]) -> Report | None:
        record = str(self.folder / f"episode-{numbers[0]:05}.csv")
        with replace(setup, record=record).loop() as loop, loop.stopped_by_signals():
            loop.idle(self._ticks(self.pause))
            for number in numbers:
                stopped = self._episode(loop, number)
                if loop.interrupted:
                    return Report("explore", "cancelled", 0.0, "interrupted")
                if stopped and (stopped.outcome == "error" or not loop.driver.simulated):
                    return stopped
                advance()
        return None

    def _episode(self, loop: Loop, number: int) -> Report | None:
        random = Random(f"episode {self.setup.seed} {number}")
        # A fresh start teaches most about the user's programs, and what runs until something happens.
        openers = [label for label, note in self._notes.items() if note.file or not note.ends_itself]
        if self.steps == 1 or not openers:
            openers = list(self.activities)
        label = openers[(number - 1) % len(openers)]
        for _ in range(self.steps):
            seconds = (
                self.limit if self._notes[label].ends_itself else round(random.uniform(*self.duration), 3)
            )
            form = acl.form("with-timeout", seconds, ("run-to-completion", activity_call(label)))
            report = loop.run(Job(self._script, form=acl.one_line(form), activity=label), list_actions=False)
            loop.idle(self._ticks(self.pause))
            if report.outcome in ("cancelled", "error"):
                return replace(report, program=label)
            label = random.choice([other for other in self.activities if other != label] or [label])
        return None

    def _ticks(self, seconds: float) -> int:
        return max(1, round(seconds / self.setup.driver.period))


def basic_activities(robot: acl.Robot) -> tuple[str, ...]:
    """The library's programs that run one primitive at one setting; else each primitive, gently, each way."""
    module = acl.parse("")
    found: dict[str, list[str]] = {name: [] for name in robot.actions}
    for name, definition in module.visible(robot).items():
        if definition.kind != "program" or definition.parameters:
            continue
        try:
            body = module.prepare(name, robot).program.body
        except Error:  # it needs a sensor that this robot lacks
            continue
        if isinstance(body, forms.Sequence) and len(body.forms) == 1:
            body = body.forms[0]
        if isinstance(body, forms.Primitive) and all(isinstance(given, Constant) for given in body.arguments):
            found[body.action].append(name)
    return tuple(
        label for name, labels in found.items() for label in labels or _settings(name, robot.actions[name])
    )


def _settings(name: str, action: acl.Action) -> list[str]:
    if not action.parameters:
        return [name.lower()]
    if unlimited := [parameter for parameter in action.parameters if parameter not in action.limits]:
        raise Error(
            f"{name} has no limits for {unlimited[0]}; say what to try, as in --activity '({name} 1)'"
        )
    limits = [action.limits[parameter] for parameter in action.parameters]
    calls = []
    for varied, (low, high) in enumerate(limits):
        for end in (high, low):
            arguments = [min(max(0.0, least), most) for least, most in limits]
            if end != arguments[varied]:
                arguments[varied] += (end - arguments[varied]) / 4
                calls.append(acl.one_line(acl.form(name.lower(), *(round(value, 9) for value in arguments))))
    return calls
