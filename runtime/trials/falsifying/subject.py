"""What is under test, and one run of it with its verdicts. All of it pickles, for workers."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import acl
import qsl
from acl.engine.expressions import Constant
from qsl import Error, core
from qsl.checker import check
from qsl.checker.objectives import Objective, objectives
from qsl.errors import Source, suggestion
from qsl.language.constants import Constants
from qsl.traces import Names
from runtime.control.jobs import Job
from runtime.control.setup import Setup
from runtime.drivers import Driver, ImpossibleScene
from runtime.recording.texts import require_possible_texts
from runtime.sim.runs import SimulatedRun, run_command
from runtime.trials.falsifying.findings import CRASHED, IMPOSSIBLE, Finding, Ruling, extremes, judged
from runtime.trials.falsifying.scenarios import Scenario
from runtime.trials.falsifying.search import Approach
from runtime.trials.runner import Runner, Texts, prepared_of, script_of, spec_of, texts_of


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
    coast: float | None = None  # from --coast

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
        for name, ends in spec.task.parameters.items():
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
            _require_within(driver, name, *ends)
        for name in settings.keys() - driver.settings.keys():
            raise Error(f"{runner.robot} has no setting {name}{suggestion(name, driver.settings)}")
        prepared.start({**arguments, **dict.fromkeys(routes.values(), 0.0)})
        return Subject(runner, sources, program, texts_of(spec), names, arguments, settings, routes)

    @property
    def spec(self) -> qsl.Spec:
        return spec_of(self.spec_sources)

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
        skills = [name for name in _robot_of(self.runner.robot).skills if name.casefold() in called]
        return [*self.prepared.sensors, *skills]

    def command(self, scenario: Scenario, coast: float = 0.0) -> str:
        """The command that repeats a run."""
        guards = self.runner.guards
        more = [word for (file, _), *_ in guards for word in ("--guard", file)]
        more += self.definitions([*self.sources, *(each for guard in guards for each in guard)])
        file, _ = self.sources[0]
        return run_command(file, self.program, self._arguments(scenario), self._setup(scenario), coast, more)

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
        run, guards = self.prepared.start(dict(job.arguments)), self.runner.load_guards()
        robot = _robot_of(self.runner.robot)
        defined = job.names(robot)
        guards.require(defined, run.callable)
        read = {name: value for name, value in scenario.parameters.items() if self.spec.reads.find(name)}
        # What a simulator prints must not get into the JSON.
        with redirect_stdout(sys.stderr):
            try:
                simulated = SimulatedRun(self._setup(scenario), job, run, self.coast, guards, read)
            except ImpossibleScene as error:
                return Finding(IMPOSSIBLE, str(error))
            except Error as error:
                return Finding(CRASHED, str(error))
            except Exception as error:  # the user's simulator may raise anything
                frame = traceback.extract_tb(error.__traceback__)[-1]
                return Finding(CRASHED, f"{frame.filename}:{frame.lineno}: {type(error).__name__}: {error}")
            for name in self.formulas:
                bound, _ = _bound(self.spec_sources, name, tuple(simulated.columns))
                require_possible_texts(bound.root, robot, defined)
            return self._finding(simulated, acl.Coverage.of(run))

    def _arguments(self, scenario: Scenario) -> dict[str, Any]:
        return {**self.arguments, **{own: scenario.parameters[name] for name, own in self.routes.items()}}

    def _setup(self, scenario: Scenario) -> Setup:
        chosen = {name: value for name, value in scenario.parameters.items() if name not in self.routes}
        settings = {**self.settings, **chosen}
        robot = self.runner.robot
        return Setup(robot, scenario.seed, settings=settings, faults=scenario.faults, limit=scenario.limit)

    def _finding(self, run: SimulatedRun, coverage: acl.Coverage) -> Finding:
        rulings: dict[str, Ruling] = {}
        approaches: dict[str, Approach] = {}
        for name in self.formulas:
            bound, ways = _bound(self.spec_sources, name, tuple(run.columns))
            result, coast, is_excused = run.judge(partial(check, bound))
            ruling, found = judged(result, ways, run.timed_out)
            rulings[name] = ruling._replace(coast=coast, is_excused=is_excused)
            approaches |= found
        reached = [at for at, branch in enumerate(sorted(coverage.branches)) if branch in coverage.reached]
        features = {f"branch {at}": 1.0 for at in reached} | dict(extremes(run.columns))
        report = run.report
        finding = Finding(report.outcome, report.reason, report.time, rulings, approaches, features, reached)
        if finding.violated:
            return replace(finding, recording=(run.header, [*run.ticks, *run.coast_ticks]))
        return finding


def _require_within(driver: Driver, name: str, low: float, high: float) -> None:
    setting = driver.settings[name]
    if low < setting.low or high > setting.high:
        allowed = f"from {setting.low:g} to {setting.high:g}"
        raise Error(f"the setting {name} must be {allowed}, not {low:g} to {high:g}")


def _folded(name: str) -> str:
    """ACL writes stop-gap where QSL must write stop_gap."""
    return name.casefold().replace("-", "_")


@lru_cache(maxsize=8)
def _robot_of(robot: str) -> acl.Robot:
    return Runner(robot).driver().robot


@lru_cache(maxsize=256)
def _bound(texts: Texts, formula: str, signals: tuple[str, ...]) -> tuple[core.Bound, list[Objective]]:
    bound = spec_of(texts)[formula].bind(Names(signals, owner="the run"))
    return bound, objectives(bound.root)
