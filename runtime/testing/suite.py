"""The tests of one file: running each, and judging its runs."""

from __future__ import annotations

import shlex
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import acl
import qsl
from acl import Coverage
from acl.language.definitions import named_in_comment
from qsl.errors import Diagnostic, Error, Place, Source
from qsl.report import Verdict
from runtime.control.jobs import Job, Script
from runtime.control.setup import Setup
from runtime.drivers import Driver, create
from runtime.drivers.faults import SKILL_FAULTS, Fault
from runtime.recording import Defined, Header, Tick
from runtime.recording.texts import require_possible_texts
from runtime.sim.runs import Judgement, SimulatedRun, coast_note, run_command, sees_only_the_start, true_table
from runtime.testing.deeds import compare, ending_of, goals_of
from runtime.testing.scripted import play
from runtime.testing.syntax import Case, named_robot, read_case


@dataclass
class _Played:
    """One run of a test."""

    ticks: list[Tick]  # up to the program's end
    judge: Callable[[qsl.Formula], Judgement]
    was_cut: bool  # by the limit, or by a simulator that ended its episode
    failures: Sequence[Diagnostic] = ()
    faults: Sequence[Fault] = ()  # those that acted
    repeat: Callable[[float], str] = lambda coast: ""  # how to see a simulated one again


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
        doubts: list[list[str]] = [[] for _ in case.formulas]  # one for each run on which it proved nothing
        unmet, defined = list(case.faults), Defined.by(driver.robot, self._module)
        for played in self._runs(case, robot, driver):
            if played.failures:
                return "\n".join(map(str, played.failures))
            failures, coast = list(_mismatches(case, played)), 0.0
            for (formula, place), notes in zip(case.formulas, doubts, strict=True):
                judgement = played.judge(formula)
                require_possible_texts(judgement.result.bound.root, driver.robot, defined)
                if failure := _violation(judgement, place, played):
                    failures.append(failure)
                    coast = max(coast, judgement.coast)
                notes += judgement.result.doubts[:1]
            if failures:
                return "\n".join([*map(str, failures), played.repeat(coast)]).rstrip()
            unmet = [fault for fault in unmet if fault not in played.faults]
        return "\n".join(map(str, _vacuities(case, unmet, doubts)))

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
                played = _scripted(case, driver, job, run)
            else:
                setup = Setup(robot, seed, settings=case.settings, faults=(*case.faults,), limit=case.limit)
                played = self._simulated(setup, job, run, case.coast)
            self._coverage |= Coverage.of(run)
            yield played

    def _simulated(self, setup: Setup, job: Job, run: acl.Run, coast: float | None) -> _Played:
        simulated = SimulatedRun(setup, job, run, coast)
        return _Played(
            simulated.ticks,
            lambda formula: simulated.judge(formula.check),
            was_cut=simulated.timed_out or simulated.ran_out,
            faults=list(filter(simulated.has_suffered, setup.faults)),
            repeat=partial(self._repeat, job, setup),
        )

    def _repeat(self, job: Job, setup: Setup, coast: float) -> str:
        path = Path(self.path)
        command = run_command(path.name, str(job.program), job.arguments, setup, coast)
        if path.parent != Path():
            command = f"cd {shlex.quote(str(path.parent))} && {command}"
        return f"with seed {setup.seed}; to repeat it: {command}"


def _scripted(case: Case, driver: Driver, job: Job, run: acl.Run) -> _Played:
    ticks, failures = play(case, driver, job, run)
    trace = cache(lambda: true_table(Header.of(driver), ticks).trace())
    return _Played(ticks, lambda formula: Judgement(formula.check(trace())), run.outcome is None, failures)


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


def _violation(judgement: Judgement, place: Place | None, played: _Played) -> Diagnostic | None:
    result = judgement.result
    if sees_only_the_start(result.bound.root):
        raise Error("this formula sees only the first tick; write always(...) or eventually(...)", place)
    if result.holds:
        return None
    notes = [coast_note(played.ticks[-1].time - played.ticks[0].time)] if judgement.coast else []
    return Diagnostic("\n".join([result.explanation, *notes]), place)


def _vacuities(case: Case, unmet: list[Fault], doubts: list[list[str]]) -> Iterator[Diagnostic]:
    """What no run of the test has tested."""
    for fault in unmet:
        why = "met no goal" if fault.kind in SKILL_FAULTS else "never began: no run lasted so long"
        yield Diagnostic(f'"{fault}" {why}', case.place)
    for (_, place), notes in zip(case.formulas, doubts, strict=True):
        if len(notes) == max(1, len(case.seeds)):
            yield Diagnostic(f"this holds, but proves nothing: {notes[0]}", place)
