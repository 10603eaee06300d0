"""Trying activities from varied starts, and recording each with the rest before and after it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np

import acl
from acl.engine import forms
from acl.engine.expressions import Constant
from acl.learn import ActivityNote, ActivityNotes, activity_call, read_model, write_model
from acl.learn.model_files import moved_file
from acl.learn.operators.timing import DURATION
from qsl.errors import Error
from qsl.traces import Trace
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.report import Report
from runtime.control.setup import Setup
from runtime.drivers import BUILT_IN
from runtime.process.workers import Workers
from runtime.trials.experiences import NOTES, ends_itself
from runtime.trials.runner import Runner, Texts, Trial, script_of

_FAVOURED = 0.7  # the share of episodes
_RARE = 0.3  # the share of episodes below which a sensor seldom changes


@dataclass(frozen=True)
class Episode(Trial):
    """Activities one after another, with a rest around each."""

    exploration: Exploration
    sources: Texts
    notes: dict[str, ActivityNote]

    def setup(self, given: Setup) -> Setup:
        return replace(given, record=str(self.exploration.folder / f"episode-{self.number:05}.csv"))

    def perform(self, loop: Loop, runner: Runner) -> Report:
        script = script_of(runner.robot, self.sources)
        rest = max(1, round(self.exploration.pause / loop.driver.period))
        if not loop.ticks:  # otherwise the last episode's rest serves
            loop.idle(rest)
        for label, seconds in self.exploration.draw(self.number, self.notes):
            form = acl.form("with-timeout", seconds, ("run-to-completion", activity_call(label)))
            report = loop.run(Job(script, form=acl.one_line(form), activity=label), list_actions=False)
            loop.idle(rest)
            if loop.interrupted:
                return Report("explore", "cancelled", 0.0, "interrupted")
            if report.outcome in ("cancelled", "error"):
                break
        return replace(report, program=label)


@dataclass(frozen=True)
class Exploration:
    runner: Runner
    folder: Path
    activities: tuple[str, ...]  # each as ACL: a name, or a call with constant arguments
    files: tuple[str, ...]
    steps: int  # activities in an episode
    durations: Mapping[str, tuple[float, float]]  # seconds, for activities that never end; else DURATION
    limit: float  # seconds, for one that does
    pause: float
    favoured: tuple[str, ...] = ()  # most episodes open with one of these

    def run(self, episodes: int, workers: Workers, advance: Callable[[], object]) -> Report | None:
        """Add episodes to the folder. Gives the report of the activity that cut them short, if any."""
        self.runner.require_safe(workers)
        sources, notes = self.load()  # mistakes show before anything is written or moves
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / NOTES
        earlier = read_model(path, ActivityNotes).activities if path.exists() else {}
        write_model(path, ActivityNotes(earlier | notes), overwrite=True)
        first = self._last_number() + 1
        trials = [Episode(number, self, sources, notes) for number in range(first, first + episodes)]
        with closing(self.runner.run([trials], workers)) as results:
            for result in results:
                if result.halts:
                    return result.report
                advance()
        return None

    def load(self) -> tuple[Texts, dict[str, ActivityNote]]:
        robot = self.runner.driver().robot
        loads = [acl.form("load", acl.String(file)) for file in self.files]
        script = Script().extended(acl.write(*loads), robot) if loads else Script()
        notes = {}
        for label in self.activities:
            defined = script.module.definitions.get(activity_call(label).head or "")
            place = defined.place if defined else None
            file = moved_file(place.source.name, Path(), self.folder) if place else None
            notes[label] = ActivityNote(ends_itself(script.module, label, robot), file)
        sources = tuple(script.steps[0].items()) if loads else ()
        return sources, notes

    def _last_number(self) -> int:
        taken = (path.stem.removeprefix("episode-") for path in self.folder.glob("episode-*.csv"))
        return max((int(number) for number in taken if number.isdecimal()), default=0)

    def draw(self, number: int, notes: dict[str, ActivityNote]) -> Iterator[tuple[str, float]]:
        """An episode's activities, each with the most seconds that it gets."""
        random = Random(f"episode {self.runner.seed} {number}")
        # A fresh start teaches most about the user's programs, and what runs until something happens.
        openers = [label for label, note in notes.items() if note.file or not note.ends_itself]
        if self.steps == 1 or not openers:
            openers = list(self.activities)
        label = openers[(number - 1) % len(openers)]
        if self.favoured and random.random() < _FAVOURED:
            label = random.choice(self.favoured)
        for _ in range(self.steps):
            duration = self.durations.get(label, DURATION)
            seconds = self.limit if notes[label].ends_itself else round(random.uniform(*duration), 3)
            yield label, seconds
            label = random.choice([other for other in self.activities if other != label] or [label])


def in_exploring_world(runner: Runner) -> Runner:
    """A simulator may have a world that is made for exploring. It is used unless the user names another."""
    world, names_none = runner.driver().exploring, runner.robot in BUILT_IN or ":" not in runner.robot
    return replace(runner, robot=f"{runner.robot}:{world}") if world and names_none else runner


def rare_causes(traces: Sequence[Trace], sensors: Iterable[str], labels: Collection[str]) -> tuple[str, ...]:
    """For sensors that seldom change, the activity that first changed each in each episode.

    What a plan needs of such a sensor rests on a few lucky tries, so those activities are worth more.
    """
    causes: list[str] = []
    for sensor in sensors:
        found = []
        for trace in traces:
            readings, activities = trace[sensor], trace["activity"]
            changes = np.flatnonzero(np.abs(np.diff(readings)) > 0)
            if len(changes):  # it may have come while the machine coasted
                found += [label for label in activities[: changes[0] + 1] if label in labels][-1:]
        if len(found) < _RARE * len(traces):
            causes += found
    return tuple(causes)


def basic_activities(robot: acl.Robot) -> tuple[str, ...]:
    """The library's programs that run one primitive at one setting; else each primitive, gently, each way."""
    module = acl.parse("")
    programs: dict[str, list[str]] = {action: [] for action in robot.actions}
    for name, definition in module.visible(robot).items():
        is_plain = definition.kind == "program" and not definition.parameters
        if is_plain and (action := _only_action(module, name, robot)):
            programs[action].append(name)
    labels: list[str] = []
    for action, names in programs.items():
        labels += names or _settings(action, robot.actions[action])
    return tuple(labels)


def _only_action(module: acl.Module, program: str, robot: acl.Robot) -> str | None:
    """The primitive that is all of a program, if its arguments are constant."""
    try:
        body = module.prepare(program, robot).program.body
    except Error:  # it needs a sensor that this robot lacks
        return None
    if isinstance(body, forms.Sequence) and len(body.forms) == 1:
        body = body.forms[0]
    if isinstance(body, forms.Primitive) and all(isinstance(given, Constant) for given in body.arguments):
        return body.action
    return None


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
