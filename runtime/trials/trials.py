"""One trial: an ACL program run with one action's parameters, as the robot's own sensors saw it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from random import Random
from typing import TypeAlias

import acl
import qsl
from qsl import Error, Spec, Trace
from qsl.errors import suggestion
from qsl.traces.names import Names, fold
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.report import Report
from runtime.drivers import Driver, Options, create
from runtime.guards import Guards
from runtime.recording import Header, Table, Tick
from runtime.recording.model import Layout

Action: TypeAlias = Mapping[str, float]
Texts: TypeAlias = tuple[tuple[str, str], ...]  # a file's name and text, and then those of what it loads


@dataclass(frozen=True)
class Trial:
    """Its ticks have the action's parameters where a recording has a simulator's true state."""

    number: int
    action: Action
    report: Report
    header: Header
    ticks: list[Tick]

    def trace(self) -> Trace:
        return trace_of(self.header, self.ticks, f"trial {self.number}")


def trace_of(header: Header, ticks: Iterable[Tick], name: str) -> Trace:
    table = Table(header)
    for tick in ticks:
        table(tick)
    return table.trace(name)


@dataclass(frozen=True)
class Trials:
    """How to run any trial. It holds the text of every file, so a worker needs none of them."""

    robot: str
    seed: int
    sources: Texts
    program: str
    arguments: tuple[
        tuple[str, str], ...
    ]  # the task's and the program's name for each, in the latter's order
    guards: tuple[Texts, ...]
    limit: float  # seconds

    @staticmethod
    def of(
        spec: Spec,
        module: acl.Module,
        robot: str,
        program: str | None = None,
        seed: int = 0,
        guards: Iterable[Spec] = (),
        limit: float = 60.0,
    ) -> Trials:
        """Raises the mistakes of the program and of the guards, and any mismatch with the task."""
        described = create(robot).robot
        name = program or _program_for(spec, module)
        module.check(described, name)
        definition = module.visible(described)[name.casefold()]
        arguments = _arguments(list(spec.task.parameters), definition)
        texts = tuple(tuple((source.name, source.text) for source in guard.sources) for guard in guards)
        trials = Trials(robot, seed, tuple(module.sources.items()), definition.name, arguments, texts, limit)
        _prepared(trials)
        return trials

    @cached_property
    def names(self) -> Names:
        """The signals of a trial."""
        header, parameters = Header.of(create(self.robot)), tuple(name for name, _ in self.arguments)
        taken = Names([*Layout(header).signals, "time", "events"])
        if clash := next((name for name in parameters if taken.find(name)), None):
            raise Error(f"the parameter {clash} has the name of a signal that is recorded; rename it")
        return Names(Layout(replace(header, truth=parameters)).signals, owner=f"a trial on {self.robot}")

    def loop(self, driver: Driver) -> Loop:
        return Loop(driver, guards=_prepared(self).guards)

    def simulate(self, batch: Sequence[tuple[int, Action]]) -> list[Trial]:
        """Each numbered action in a scene of its own, which depends only on the seed and the number."""
        trials = []
        for number, action in batch:
            seed = Random(f"scene {self.seed} {number}").randrange(2**31)
            with create(self.robot, Options(seed)) as driver:
                trials.append(self.run(self.loop(driver), number, action))
        return trials

    def run(self, loop: Loop, number: int, action: Action) -> Trial:
        prepared, ticks = _prepared(self), list[Tick]()
        arguments = {argument: action[name] for name, argument in self.arguments}
        loop.sinks = [lambda tick: ticks.append(tick._replace(truth=action))]
        if loop.pace:
            loop.pace.restart()
        loop.start(Job(prepared.script, self.program, arguments), prepared.program.start(arguments))
        is_late = False
        while loop.current:
            loop.tick()
            if loop.current and not is_late and ticks[-1].time - ticks[0].time >= self.limit:
                is_late = True
                loop.request("cancel", f"it had not ended within the limit of {self.limit:g} s")
        assert loop.report is not None
        return Trial(number, action, loop.report, Header.of(loop.driver), ticks)


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class _Prepared:
    script: Script
    program: acl.Prepared
    guards: Guards


@lru_cache(maxsize=8)
def _prepared(trials: Trials) -> _Prepared:
    robot = create(trials.robot).robot
    script = Script.rebuild([dict(trials.sources)], robot)
    guards = [qsl.load(texts[0][0], acl.reader(dict(texts))) for texts in trials.guards]
    return _Prepared(script, script.module.prepare(trials.program, robot), Guards(guards, robot))


def _program_for(spec: Spec, module: acl.Module) -> str:
    """The only program that takes the task's parameters, or else the file's default."""
    wanted = set(map(fold, spec.task.parameters))
    fitting = [
        each.name
        for each in module.programs.values()
        if wanted <= {fold(parameter.name) for parameter in each.parameters}
    ]
    return fitting[0] if len(fitting) == 1 else module.default_program()


def _arguments(declared: Sequence[str], program: acl.Definition) -> tuple[tuple[str, str], ...]:
    """A plan passes them by position, so the task's parameters must be the program's first."""
    by_folded = {fold(name): name for name in declared}
    own = [parameter.name for parameter in program.parameters]
    for name in declared:
        if fold(name) not in map(fold, own):
            hint = suggestion(name, own)
            raise Error(f"{program.name} does not take the task's parameter {name}{hint}", program.place)
    for position, parameter in enumerate(program.parameters):
        if fold(parameter.name) not in by_folded and (position < len(declared) or parameter.default is None):
            message = f"the task has no parameter {parameter.name}; declare it, or put it last with a default"
            raise Error(message, program.place)
    return tuple((by_folded[fold(name)], name) for name in own[: len(declared)])
