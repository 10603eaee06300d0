"""Filling a folder with trials of a program, each with other values of a task's parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import acl
from acl.learn.forward import Examiner, Performer
from acl.learn.model_files import digest, moved_file
from qsl import Error, Spec
from qsl.errors import suggestion
from qsl.traces.names import Names, fold
from runtime.process.workers import Workers
from runtime.recording import Header, Layout, Tick
from runtime.trials.designs import Action, Design
from runtime.trials.folder import Entry, Settings, TrialFolder
from runtime.trials.runner import ProgramTrial, Result, Runner, Texts

_BATCH = 8  # trials that a worker takes at once, since one alone is hardly worth sending


@dataclass(frozen=True)
class ActionTrial(ProgramTrial):
    action: Action

    def recorded(self, tick: Tick) -> Tick:
        """The action's parameters replace a simulator's true state, which no learner may see."""
        return tick._replace(truth=self.action)


@dataclass(frozen=True)
class TaskProgram:
    """The program that performs a task's actions."""

    sources: Texts
    name: str
    arguments: dict[str, str]  # the program's name for each of the task's parameters, in the program's order
    limit: float  # seconds

    @staticmethod
    def of(
        spec: Spec, module: acl.Module, robot: acl.Robot, program: str | None = None, limit: float = 60.0
    ) -> TaskProgram:
        """Raises the program's mistakes, and any mismatch with the task."""
        name = program or _program_for(spec, module)
        module.check(robot, name)
        definition = module.visible(robot)[name.casefold()]
        arguments = _arguments(list(spec.task.parameters), definition)
        return TaskProgram(tuple(module.sources.items()), definition.name, arguments, limit)

    def trials(self, actions: Iterable[Action], first: int = 1) -> list[ActionTrial]:
        return [
            ActionTrial(number, self.sources, self.name, self._renamed(action), self.limit, action)
            for number, action in enumerate(actions, first)
        ]

    def _renamed(self, action: Action) -> dict[str, float]:
        return {argument: action[name] for name, argument in self.arguments.items()}


@dataclass(frozen=True)
class Babbling:
    runner: Runner
    spec: Spec
    program: TaskProgram
    design: Design
    folder: TrialFolder
    keep: str | None = None

    def run(
        self, total: int, workers: Workers, advance: Callable[[int], object]
    ) -> Result[ActionTrial] | None:
        """Bring the folder up to this many trials. Gives the one that stopped it early, if one did."""
        self.runner.require_safe(workers)
        driver = self.runner.driver()
        examiner = Examiner(self.spec, [] if self.keep is None else [self.keep])
        examiner.bind(self._signals(Header.of(driver)))  # mistakes show before anything is written or moves
        with self.folder.resumed(self._settings(), to_disk=not driver.simulated) as add:
            done = self.folder.entries()
            advance(min(len(done), total))
            with closing(self.runner.run(self._rounds(done, total), workers, _BATCH)) as results:
                for result in results:
                    done.append(self._entry(result, examiner))
                    add(done[-1], result.header, result.ticks)
                    advance(1)
                    if result.halts:
                        return result
        return None

    def _rounds(self, done: Sequence[Entry], total: int) -> Iterator[list[ActionTrial]]:
        """`done` grows between one round and the next."""
        while len(done) < total and (actions := self.design.upcoming([each.finding for each in done], total)):
            yield self.program.trials(actions, len(done) + 1)

    def _signals(self, header: Header) -> Names:
        parameters = tuple(self.program.arguments)
        taken = Names([*Layout(header).signals, "time", "events"])
        if clash := next((name for name in parameters if taken.find(name)), None):
            raise Error(f"the parameter {clash} has the name of a signal that is recorded; rename it")
        signals = Layout(replace(header, truth=parameters)).signals
        return Names(signals, owner=f"a trial on {self.runner.robot}")

    def _settings(self) -> Settings:
        runner, program = self.runner, self.program
        performer = Performer(
            moved_file(program.sources[0][0], Path(), self.folder.path),
            program.name,
            tuple(program.arguments),
            digest(text for _, text in program.sources),
        )
        chosen = sorted(runner.settings.items())
        return Settings(
            " --set ".join([runner.robot, *(f"{name}={value!r}" for name, value in chosen)]),
            runner.seed,
            performer,
            self.spec.task.parameters,
            self.design.description,
            self.keep,
            digest(source.text for source in self.spec.sources) if self._examines else None,
            digest(text for guard in runner.guards for _, text in guard),
            program.limit,
        )

    @property
    def _examines(self) -> bool:
        """Whether the task's formulas decide which trials are kept or made."""
        return self.keep is not None or self.design.learns

    def _entry(self, result: Result[ActionTrial], examiner: Examiner) -> Entry:
        trial, outcome = result.trial, result.report.outcome
        kept, effects = bool(result.ticks) and self.keep is None, {}
        if outcome == "success" and self._examines:
            finding = examiner.examine(trial.action, result.trace())
            kept = kept or bool(finding.passes)
            effects = dict(finding.effects) if kept and self.design.learns else {}
        return Entry(trial.number, trial.action, outcome, kept, effects)


def _program_for(spec: Spec, module: acl.Module) -> str:
    """The only program that takes the task's parameters, or else the file's default."""
    wanted = set(map(fold, spec.task.parameters))
    fitting = [
        each.name
        for each in module.programs.values()
        if wanted <= {fold(parameter.name) for parameter in each.parameters}
    ]
    return fitting[0] if len(fitting) == 1 else module.default_program()


def _arguments(declared: Sequence[str], program: acl.Definition) -> dict[str, str]:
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
    return {by_folded[fold(name)]: name for name in own[: len(declared)]}
