"""What is under test, and one run of it with its verdicts. All of it pickles, for workers."""

from __future__ import annotations

import json
import math
import shlex
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

import acl
import qsl
from acl.engine.expressions import Constant, Expression, Sensor
from acl.engine.forms import Form
from qsl import Error, Trace, core
from qsl.checker import check
from qsl.checker.objectives import Gauge, Objective, objectives
from qsl.errors import Source, suggestion
from qsl.language.constants import Constants
from qsl.traces import Names
from runtime.control.faults import ACTUAL, unfaulted
from runtime.control.jobs import Job
from runtime.control.report import Report
from runtime.control.setup import Setup
from runtime.drivers import ImpossibleScene
from runtime.recording import Header, Table, Tick
from runtime.trials.falsifying.scenarios import Scenario
from runtime.trials.falsifying.search import Approach
from runtime.trials.runner import Runner, Texts, prepared_of, script_of

# A pass that tested nothing is "vacuous". A failure only of a window that the time limit cut short is "cut".
Verdict: TypeAlias = Literal["held", "violated", "vacuous", "cut", "unknown"]
IMPOSSIBLE, CRASHED = "impossible", "crashed"


@dataclass(frozen=True)
class Finding:
    """What a run showed."""

    outcome: str  # the program's, or IMPOSSIBLE for the scene, or CRASHED for the simulator
    reason: str = ""
    duration: float = 0.0
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    notes: Mapping[str, str] = field(default_factory=dict)  # by formula, why it is vacuous or unknown
    approaches: Mapping[str, Approach] = field(default_factory=dict)  # by objective: FORMULA NUMBER CONJUNCT
    features: Mapping[str, float] = field(default_factory=dict)  # +SIGNAL: its greatest; -SIGNAL: minus least
    reached: Sequence[int] = ()  # positions among the program's branches
    recording: tuple[Header, list[Tick]] | None = None  # of a violation

    @property
    def violated(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict == "violated"]


@dataclass(frozen=True)
class Subject:
    runner: Runner
    sources: Texts
    program: str
    spec_sources: Texts
    formulas: tuple[str, ...]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those that are not searched
    settings: Mapping[str, float] = field(default_factory=dict)
    # By parameter of the spec, the program's parameter that it goes to. The others are settings.
    routes: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)  # from -D; the texts have them already
    coasting: float = 0.0  # seconds for which a run goes on at rest after its program

    @staticmethod
    def of(
        runner: Runner,
        module: acl.Module,
        program: str | None,
        spec: qsl.Spec,
        formulas: Sequence[str] = (),
        arguments: Mapping[str, Any] = {},
        settings: Mapping[str, float] = {},
    ) -> Subject:
        """Raises what can be found wrong without a run."""
        driver = runner.driver()
        if not driver.simulated:
            raise Error(
                f"{runner.robot} is a real robot, and acl falsify looks for crashes; give a simulator"
            )
        if not (names := tuple(spec[name].name for name in formulas or spec)):
            raise Error(f"{spec.sources[0].name} has no formula to falsify")
        sources, program = tuple(module.sources.items()), program or module.default_program()
        prepared = prepared_of(runner.robot, sources, program)
        taken = {_folded(each.name): each.name for each in prepared.program.parameters}
        routes = {name: taken[_folded(name)] for name in spec.task.parameters if _folded(name) in taken}
        for name, (low, high) in spec.task.parameters.items():
            if _folded(name) in map(_folded, arguments if name in routes else settings):
                raise Error(f"{name} is a parameter of {spec.sources[0].name}, so it cannot be fixed too")
            if name in routes:
                continue
            if name not in driver.settings:
                known = [*taken.values(), *driver.settings]
                hint = suggestion(name, known) or f"; they have {', '.join(known) or 'none'}"
                raise Error(
                    f"{name} is neither a parameter of {program} nor a setting of {runner.robot}{hint}"
                )
            _, least, most, _ = driver.settings[name]
            if low < least or high > most:
                raise Error(f"the setting {name} must be from {least:g} to {most:g}, not {low:g} to {high:g}")
        for name in settings.keys() - driver.settings.keys():
            raise Error(f"{runner.robot} has no setting {name}{suggestion(name, driver.settings)}")
        prepared.start({**arguments, **dict.fromkeys(routes.values(), 0.0)})
        texts = tuple((source.name, source.text) for source in spec.sources)
        return Subject(runner, sources, program, texts, names, arguments, settings, routes)

    @property
    def spec(self) -> qsl.Spec:
        return _spec(self.spec_sources)

    @property
    def prepared(self) -> acl.Prepared:
        return prepared_of(self.runner.robot, self.sources, self.program)

    def defaults(self) -> dict[str, float]:
        """Of the parameters that have one within their range."""
        program, settings = self.prepared.program, self.runner.driver().settings
        written = {
            parameter.name: default.constant
            for parameter, default in zip(program.parameters, program.defaults, strict=True)
            if isinstance(default, Constant)
        }
        found = {}
        for name, (low, high) in self.spec.task.parameters.items():
            value = written.get(self.routes[name]) if name in self.routes else settings[name].default
            if isinstance(value, int | float) and low <= value <= high:
                found[name] = float(value)
        return found

    def branches(self) -> list[acl.Branch]:
        arguments = {**self.arguments, **dict.fromkeys(self.routes.values(), 0.0)}
        return sorted(acl.Coverage.of(self.prepared.start(arguments)).branches)

    def used(self) -> list[str]:
        """The sensors that the program reads, and the skills that it calls."""
        called = set(map(str.casefold, self.prepared.callable))
        skills = [name for name in self.runner.driver().robot.skills if name.casefold() in called]
        return [*_sensors_read(self.prepared.program), *skills]

    def command(self, scenario: Scenario) -> str:
        """It repeats the run."""
        words = ["acl", "run", self.sources[0][0], self.program]
        for name, value in self._arguments(scenario).items():
            words += ["--arg", f"{name}={_spelt(value)}"]
        words += [word for guard in self.runner.guards for word in ("--guard", guard[0][0])]
        words += self.definitions([*self.sources, *(each for guard in self.runner.guards for each in guard)])
        return shlex.join([*words, *self._setup(scenario).command_line()])

    def definitions(self, files: Sequence[tuple[str, str]]) -> list[str]:
        """The -D options for a command that reads these files, since it refuses any other."""
        words = []
        for name, value in self.constants.items():
            constant = Constants({name: value})
            for file, text in files:
                if file.lower().endswith(".qsl"):
                    constant.edited(Source(file, text))
            with suppress(Error):
                constant.require_all_set()
                words += ["-D", f"{name}={value}"]
        return words

    def run(self, scenario: Scenario) -> Finding:
        """A mistake in a formula is raised. Whatever the simulator raises is a finding."""
        job = Job(script_of(self.runner.robot, self.sources), self.program, self._arguments(scenario))
        run, guards, ticks = self.prepared.start(dict(job.arguments)), self.runner.load_guards(), list[Tick]()
        guards.require(job.names(_robot_of(self.runner.robot)), run.callable)
        try:
            # What a simulator prints must not get into the JSON.
            with redirect_stdout(sys.stderr), self._setup(scenario).loop(guards) as loop:
                loop.sinks.append(ticks.append)
                loop.start(job, run)
                while loop.current:
                    loop.tick()
                loop.idle(round(self.coasting / loop.driver.period))
        except ImpossibleScene as error:
            return Finding(IMPOSSIBLE, str(error))
        except Exception as error:  # the user's simulator may raise anything
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{frame.filename}:{frame.lineno}: {type(error).__name__}: "
            return Finding(CRASHED, f"{'' if isinstance(error, Error) else where}{error}")
        assert loop.report is not None
        if not ticks:
            return Finding(CRASHED, "the simulator ended before its first tick")
        coverage = acl.Coverage.of(run)
        reached = [at for at, branch in enumerate(sorted(coverage.branches)) if branch in coverage.reached]
        header = Header.of(loop.driver)
        return self._judged(scenario, loop.report, header, self._labelled(ticks, scenario), reached)

    def _arguments(self, scenario: Scenario) -> dict[str, Any]:
        return {**self.arguments, **{own: scenario.parameters[name] for name, own in self.routes.items()}}

    def _setup(self, scenario: Scenario) -> Setup:
        chosen = {name: value for name, value in scenario.parameters.items() if name not in self.routes}
        settings = {**self.settings, **chosen}
        robot = self.runner.robot
        return Setup(robot, scenario.seed, settings=settings, faults=scenario.faults, limit=scenario.limit)

    def _labelled(self, ticks: list[Tick], scenario: Scenario) -> list[Tick]:
        """A parameter that a formula reads becomes part of the true state, unless a signal has its name."""
        read = {name: value for name, value in scenario.parameters.items() if self.spec.reads.find(name)}
        if not read:
            return ticks
        signals = Names([*_robot_of(self.runner.robot).sensors, *ticks[0].truth])
        read = {name: value for name, value in read.items() if not signals.find(name)}
        return [tick._replace(truth={**tick.truth, **read}) for tick in ticks]

    def _judged(
        self, scenario: Scenario, report: Report, header: Header, ticks: list[Tick], reached: list[int]
    ) -> Finding:
        table = _table(header, ticks)
        trace, signals = table.trace(), tuple(table.columns)
        was_cut = report.outcome == "cancelled" and report.time >= scenario.limit - header.period
        verdicts: dict[str, Verdict] = {}
        notes, approaches = {}, dict[str, Approach]()
        for name in self.formulas:
            verdicts[name], note, found = judged(*_bound(self.spec_sources, name, signals), trace, was_cut)
            approaches |= found
            if note:
                notes[name] = note
        features = {f"branch {at}": 1.0 for at in reached} | dict(extremes(table.columns))
        recording = (header, ticks) if "violated" in verdicts.values() else None
        return Finding(
            report.outcome,
            report.reason,
            report.time,
            verdicts,
            notes,
            approaches,
            features,
            reached,
            recording,
        )


def judged(
    bound: core.Bound, ways: Sequence[Objective], trace: Trace, was_cut: bool
) -> tuple[Verdict, str, dict[str, Approach]]:
    """A formula's verdict, why that proves nothing if it does not, and how near each objective came."""
    result = check(bound, trace)
    gauge = Gauge(result, was_cut)
    approaches = {
        f"{bound.name} {number} {objective.text}": Approach(gauge.margins(objective), objective.premises)
        for number, objective in enumerate(ways)
    }
    if result.holds is None:
        return "unknown", str(result.unknown), approaches
    if result.holds and not core.looks_ahead(bound.root):
        return "vacuous", "it is only about the first tick; for every tick, write always(...)", approaches
    if result.holds:
        return ("vacuous", result.doubts[0], approaches) if result.doubts else ("held", "", approaches)
    if was_cut and gauge.may_hold(bound.root):
        return "cut", "the time limit cut a window short", approaches
    return "violated", "", approaches


def true_trace(header: Header, ticks: Sequence[Tick], name: str) -> Trace:
    return _table(header, ticks).trace(name)


def _table(header: Header, ticks: Sequence[Tick]) -> Table:
    table = Table(header)
    for tick in ticks:
        table(unfaulted(tick))
    return table


def extremes(columns: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for name, column in columns.items():
        if not isinstance(column, list) and not name.startswith(ACTUAL):
            values = np.asarray(column)
            for sign, value in (("+", np.fmax.reduce(values)), ("-", -np.fmin.reduce(values))):
                if math.isfinite(value):
                    yield sign + name, float(value)


def _sensors_read(program: Any) -> list[str]:
    seen: dict[int, Any] = {}
    waiting = [program]
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        if isinstance(part, Mapping):
            waiting += part.values()
        elif isinstance(part, tuple | list):
            waiting += part
        elif isinstance(part, Form | Expression) or type(part).__module__.startswith("acl.engine"):
            waiting += getattr(part, "__dict__", {}).values()
    return [part.name for part in seen.values() if isinstance(part, Sensor)]


def _folded(name: str) -> str:
    """ACL writes stop-gap where QSL must write stop_gap."""
    return name.casefold().replace("-", "_")


def _spelt(value: Any) -> str:
    """The reverse of `acl.literal`."""
    if isinstance(value, str):
        return value if acl.literal(value) == value else json.dumps(value, ensure_ascii=False)
    return str(value).lower().removesuffix(".0")


@lru_cache(maxsize=8)
def _robot_of(robot: str) -> acl.Robot:
    return Runner(robot).driver().robot


@lru_cache(maxsize=8)
def _spec(texts: Texts) -> qsl.Spec:
    return qsl.load(texts[0][0], acl.reader(dict(texts)))


@lru_cache(maxsize=256)
def _bound(texts: Texts, formula: str, signals: tuple[str, ...]) -> tuple[core.Bound, list[Objective]]:
    bound = _spec(texts)[formula].bind(Names(signals, owner="the run"))
    return bound, objectives(bound.root)
