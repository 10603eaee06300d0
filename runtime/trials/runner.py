"""The one trial runner: side by side in simulation, and one trial at a time on a real robot.

A simulated trial has a scene of its own, which depends only on the seed and the trial's number.
A real robot stays open, and each trial goes on from where the last one left it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from random import Random
from typing import Generic, TypeAlias, TypeVar

import acl
import qsl
from qsl import Error, Spec, Trace
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.report import Report
from runtime.control.setup import Setup
from runtime.drivers import Driver, Options, create, portable
from runtime.guards import Guards
from runtime.process.workers import Workers
from runtime.recording import Header, Table, Tick

# A file's name and text, and then those of what it loads. With these a worker needs no file.
Texts: TypeAlias = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Trial(ABC):
    """What to do with an open robot. It must pickle."""

    number: int

    @abstractmethod
    def perform(self, loop: Loop, runner: Runner) -> Report: ...

    def setup(self, given: Setup) -> Setup:
        """How to open the robot, if this trial is the one that does. With `record`, no ticks are kept."""
        return given

    def recorded(self, tick: Tick) -> Tick:
        """What the result keeps of a tick."""
        return tick


@dataclass(frozen=True)
class ProgramTrial(Trial):
    """One run of a program, which is cancelled at the time limit."""

    sources: Texts
    program: str
    arguments: Mapping[str, float]
    limit: float  # seconds

    def perform(self, loop: Loop, runner: Runner) -> Report:
        job = Job(script_of(runner.robot, self.sources), self.program, self.arguments)
        if loop.pace:
            loop.pace.restart()  # storing the last trial took time
        loop.start(job, prepared_of(runner.robot, self.sources, self.program).start(dict(self.arguments)))
        loop.tick()
        began = loop.latest.time
        while loop.current and loop.latest.time - began < self.limit:
            loop.tick()
        loop.request("cancel", f"it had not ended within the limit of {self.limit:g} s")
        while loop.current:
            loop.tick()
        assert loop.report is not None
        return loop.report


T = TypeVar("T", bound=Trial)


@dataclass(frozen=True)
class Result(Generic[T]):
    trial: T
    report: Report
    header: Header
    ticks: list[Tick]
    halts: bool  # no trial may follow it

    def trace(self) -> Trace:
        return trace_of(self.header, self.ticks, f"trial {self.trial.number}")


@dataclass(frozen=True)
class Runner:
    robot: str
    seed: int = 0
    guards: tuple[Texts, ...] = ()
    gui: bool = False
    settings: Mapping[str, float] = field(default_factory=dict)  # of a simulator

    @staticmethod
    def of(
        robot: str,
        seed: int = 0,
        guards: Iterable[Spec] = (),
        gui: bool = False,
        settings: Mapping[str, float] = {},
    ) -> Runner:
        """Raises the guards' mistakes."""
        robot = portable(robot)
        texts = tuple(map(texts_of, guards))
        _guards(robot, texts)
        return Runner(robot, seed, texts, gui, dict(settings))

    def driver(self) -> Driver:
        """One that is not open, to ask what the robot is like."""
        return create(self.robot, Options(self.seed, self.gui, self.settings))

    def load_guards(self) -> Guards:
        return _guards(self.robot, self.guards)

    def require_safe(self, workers: Workers) -> None:
        """Callers that write anything before they `run` ask this first."""
        if self.driver().simulated:
            return
        if not self.guards:
            raise Error(
                "this moves a real robot at random, so it needs --guard FILE.qsl: "
                "formulas such as always(force < 20) that stop the robot when they are violated"
            )
        if workers.cluster or (workers.processes or 1) > 1:
            raise Error("a real robot runs one trial at a time, so it takes neither --jobs nor --cluster")

    def run(self, rounds: Iterable[Sequence[T]], workers: Workers, batch: int = 1) -> Generator[Result[T]]:
        """The results in order, up to one that halts. Closing the generator stops all work.

        A round is asked for only once the results of the last have been taken, so it may depend on them.
        A worker takes `batch` trials at once.
        """
        self.require_safe(workers)
        if not self.driver().simulated:
            yield from self._session(chain.from_iterable(rounds), self.seed)
            return
        for trials in rounds:
            batches = [trials[start : start + batch] for start in range(0, len(trials), batch)]
            with (Workers(1) if self.gui else workers).map(self.simulate, batches, name=_span) as outcomes:
                for results in outcomes:
                    if isinstance(results, Error):
                        raise results
                    for result in results:
                        yield result
                        if result.halts:
                            return

    def simulate(self, trials: Sequence[T]) -> list[Result[T]]:
        """Run trials in this process, each in its own scene."""
        results: list[Result[T]] = []
        for trial in trials:
            scene = Random(f"scene {self.seed} {trial.number}").randrange(2**31)
            results += self._session([trial], scene)
        return results

    def _session(self, trials: Iterable[T], seed: int) -> Generator[Result[T]]:
        """Open the robot once for all these trials."""
        waiting = iter(trials)
        if (first := next(waiting, None)) is None:
            return
        setup = first.setup(Setup(self.robot, seed, self.gui, settings=self.settings))
        # A simulation that writes no file can be dropped at any moment, and may not be on the main thread.
        is_disposable = setup.driver.simulated and setup.record is None
        with (
            setup.loop(self.load_guards()) as loop,
            nullcontext() if is_disposable else loop.stopped_by_signals(),
        ):
            for trial in chain([first], waiting):
                result = self._perform(trial, loop, keep_ticks=setup.record is None)
                yield result
                if result.halts:
                    return
                if loop.interrupted:
                    raise KeyboardInterrupt

    def _perform(self, trial: T, loop: Loop, keep_ticks: bool) -> Result[T]:
        ticks: list[Tick] = []
        if keep_ticks:
            loop.sinks = [lambda tick: ticks.append(trial.recorded(tick))]
        report = trial.perform(loop, self)
        # A guard or the time limit ends only one simulated trial, since the next starts afresh.
        can_go_on = loop.driver.simulated and not loop.interrupted
        halts = report.outcome == "error" or (report.outcome == "cancelled" and not can_go_on)
        return Result(trial, report, Header.of(loop.driver), ticks, halts)


def texts_of(spec: Spec) -> Texts:
    return tuple((source.name, source.text) for source in spec.sources)


@lru_cache(maxsize=8)
def spec_of(texts: Texts) -> Spec:
    """The reverse of `texts_of`."""
    name, _ = texts[0]
    return qsl.load(name, acl.reader(dict(texts)))


def trace_of(header: Header, ticks: Iterable[Tick], name: str) -> Trace:
    table = Table(header)
    for tick in ticks:
        table(tick)
    return table.trace(name)


@lru_cache(maxsize=8)
def script_of(robot: str, sources: Texts) -> Script:
    return Script.rebuild([dict(sources)], create(robot).robot) if sources else Script()


@lru_cache(maxsize=8)
def prepared_of(robot: str, sources: Texts, program: str) -> acl.Prepared:
    return script_of(robot, sources).module.prepare(program, create(robot).robot)


@lru_cache(maxsize=8)
def _guards(robot: str, guards: tuple[Texts, ...]) -> Guards:
    return Guards(list(map(spec_of, guards)), create(robot).robot)


def _span(batch: Sequence[Trial]) -> str:
    first, last = batch[0].number, batch[-1].number
    return f"trial {first}" if first == last else f"trials {first} to {last}"
