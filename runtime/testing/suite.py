"""The tests of one file: running each, and judging its runs."""

from __future__ import annotations

import shlex
import traceback
from collections.abc import Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

import acl
from acl import Coverage
from acl.language.definitions import named_in_comment
from acl.language.syntax import quoted
from qsl.errors import Diagnostic, Error, Source
from qsl.report import Verdict
from runtime.control.faults import INJECTED, unfaulted
from runtime.control.jobs import Job, Script
from runtime.control.setup import Setup
from runtime.drivers import Driver, create
from runtime.recording import Header, Table, Tick
from runtime.testing.deeds import compare, ending_of, goals_of
from runtime.testing.scripted import play
from runtime.testing.syntax import Case, named_robot, read_case, require_about_the_run


@dataclass
class _Played:
    """One run of a test."""

    header: Header
    ticks: list[Tick]
    failures: list[Diagnostic]
    was_cut: bool  # by the limit
    repeat: str = ""  # how to see a simulated one again


class Suite:
    def __init__(self, path: str | Path) -> None:
        self.path = str(path)
        self._script = Script.load(path)
        self._module = self._script.module
        self._folder = Path(path).parent.absolute()
        self._robots: dict[str, Driver] = {}
        self._coverage = Coverage()

    @property
    def tests(self) -> list[acl.Definition]:
        return list(self._module.tests)

    def run(self, test: acl.Definition) -> Verdict:
        """A mistake in the test or the program is an error; a run that goes wrong is a failure."""
        try:
            with chdir(self._folder):  # where its robot's files are
                failure = self._failure(test)
        except Error as error:
            placed = (Diagnostic(each.message, each.place or test.place) for each in error.diagnostics)
            return Verdict(self.path, test.name, "error", "\n".join(map(str, placed)))
        except Exception:  # the user's simulator may raise anything
            return Verdict(self.path, test.name, "error", traceback.format_exc(limit=-2).rstrip())
        return Verdict(self.path, test.name, "failed" if failure else "held", failure or "passed")

    def coverage(self) -> Coverage:
        """Of the tests so far, over every program that the file can see, called or not."""
        coverage = self._coverage
        for driver in self._robots.values():
            for name in self._module.programs:
                with suppress(Error):  # it needs another robot
                    coverage |= Coverage.untried(self._module.prepare(name, driver.robot).program)
        return coverage

    def _failure(self, test: acl.Definition) -> str:
        robot = self._robot_of(test)
        if robot not in self._robots:
            self._robots[robot] = create(robot)
        driver = self._robots[robot]
        case = read_case(test, self._module, driver.robot)
        if case.seeds and not driver.simulated:
            raise Error(f"a test with seeds needs a simulator, and {robot} is a real robot")
        doubts: dict[int, list[str]] = {}  # by formula, one for each run on which it proved nothing
        longest = 0.0
        for played in self._runs(case, robot, driver):
            if failures := played.failures or [
                *_mismatches(case, played),
                *_violations(case, played, doubts),
            ]:
                return "\n".join([*map(str, failures), *filter(None, [played.repeat])])
            longest = max(longest, round(played.ticks[-1].time - played.ticks[0].time, 6))
        if idle := [fault for fault in case.faults if fault.at > longest]:
            return str(Diagnostic(f'"{idle[0]}" never began: no run lasted over {longest:g} s', case.place))
        return "\n".join(
            str(Diagnostic(f"this holds, but proves nothing: {notes[0]}", case.formulas[index][1]))
            for index, notes in doubts.items()
            if len(notes) == max(1, len(case.seeds))
        )

    def _robot_of(self, test: acl.Definition) -> str:
        if clause := named_robot(test):
            return clause.value
        name = self._module.name
        if comment := named_in_comment(Source(name, self._module.sources[name]), ";", "robot"):
            return comment.text
        raise Error('this test needs (robot "ROBOT"), or the file a line such as "; robot: sim:pioneer"')

    def _runs(self, case: Case, robot: str, driver: Driver) -> Iterator[_Played]:
        prepared = self._module.prepare(case.program, driver.robot)
        names = [each.name for each in prepared.program.parameters]
        job = Job(self._script, prepared.program.name, dict(zip(names, case.arguments, strict=False)))
        seeds: Sequence[int | None] = case.seeds
        for seed in seeds or [None]:
            run = prepared.start(case.arguments)
            if seed is None:
                played = _Played(Header.of(driver), *play(case, driver, job, run), run.outcome is None)
            else:
                setup = Setup(robot, seed, settings=case.settings, faults=(*case.faults,), limit=case.limit)
                played = _simulate(setup, job, run)
                played.repeat = f"with seed {seed}; to repeat it: {self._command(job, setup)}"
            self._coverage |= Coverage.of(run)
            yield played

    def _command(self, job: Job, setup: Setup) -> str:
        words = ["acl", "run", Path(self.path).name, str(job.program)]
        for name, value in job.arguments.items():
            words += ["--arg", f"{name}={value if isinstance(value, float) else quoted(value)}"]
        command = shlex.join([*words, *setup.command_line()])
        folder = Path(self.path).parent
        return command if folder == Path() else f"cd {shlex.quote(str(folder))} && {command}"


def _simulate(setup: Setup, job: Job, run: acl.Run) -> _Played:
    ticks: list[Tick] = []
    with setup.loop() as loop:
        loop.sinks.append(ticks.append)
        loop.start(job, run)
        while loop.current:
            loop.tick()
    assert loop.report is not None
    # A simulator that ends the episode makes no tick to say so.
    was_cut = loop.report.outcome == "cancelled" and not loop.report.reason.startswith(INJECTED)
    failures = [] if ticks else [Diagnostic(f"the run had no tick: {loop.report.reason}", None)]
    return _Played(Header.of(setup.driver), ticks, failures, was_cut)


def _mismatches(case: Case, played: _Played) -> Iterator[Diagnostic]:
    last = played.ticks[-1]
    ending = ending_of(last)
    # Every step was reached, so an ending on the last one has been compared with what that expects.
    is_expected = case.steps and case.steps[-1].expected and round(case.steps[-1].time, 6) == last.time
    if case.outcome and played.was_cut:
        yield Diagnostic(f"the run had not ended by itself after {last.time:g} s", case.outcome.place)
    elif case.outcome:
        yield from compare(case.outcome, ending, f"after {last.time:g} s")
    elif ending and ending[0].values[0] == "error" and not is_expected:
        yield Diagnostic(f"the run ended in an error: {ending[0].values[1]}", case.place)
    if case.goals:
        yield from compare(case.goals, goals_of(played.ticks), "as goals")


def _violations(case: Case, played: _Played, doubts: dict[int, list[str]]) -> Iterator[Diagnostic]:
    if not case.formulas:
        return
    table = Table(played.header)
    for tick in played.ticks:
        table(unfaulted(tick))
    trace = table.trace()
    for index, (formula, place) in enumerate(case.formulas):
        result = formula.check(trace)
        require_about_the_run(result.bound, place)
        if not result.holds:
            yield Diagnostic(result.explanation, place)
        elif result.doubts:
            doubts.setdefault(index, []).append(result.doubts[0])
