"""A whole search: saved violations first, then new runs; and what it finds is shrunk, confirmed and saved."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, TypeAlias

from qsl import Error
from runtime.drivers.pyfile import DriverFile
from runtime.process.workers import Lost, Workers
from runtime.trials.falsifying.evidence import Evidence
from runtime.trials.falsifying.findings import CRASHED, Finding, signal_sizes
from runtime.trials.falsifying.folder import Folder, Journal, Violation
from runtime.trials.falsifying.scenarios import Scenario, Space
from runtime.trials.falsifying.search import Search
from runtime.trials.falsifying.shrinking import shrunk
from runtime.trials.falsifying.subject import Subject

Run: TypeAlias = Callable[[Sequence[Scenario]], Iterator[Finding]]

_HOPELESS = 30  # runs. If none of so many could be judged, the rest would not be.
_CONFIRMATIONS = 3


class Hit(NamedTuple):
    scenario: Scenario
    finding: Finding


class Call(NamedTuple):
    """The run that came nearest to a violation."""

    formula: str
    conjunct: str
    margin: float  # what the first demand that was missed lacked
    is_premise: bool  # whether that is a premise
    scenario: Scenario
    coast: float


@dataclass
class Outcome:
    evidence: Evidence
    violation: Violation | None = None
    saved: Path | None = None
    closest: dict[str, Call] = field(default_factory=dict)  # by formula, the nearest first
    regressions: int = 0  # saved violations that were run
    mended: int = 0  # those of them in which the formula was tested, and held
    resumed: int = 0
    skipped: list[str] = field(default_factory=list)


class Campaign:
    def __init__(
        self,
        subject: Subject,
        space: Space,
        workers: Workers,
        *,
        budget: int,
        seed: int = 0,
        advance: Callable[[], object] = lambda: None,
    ) -> None:
        self._subject, self._space, self._workers = subject, space, workers
        self._budget, self._seed, self._advance = budget, seed, advance
        self._outcome = Outcome(Evidence(subject.formulas))

    def run(self, folder: Folder) -> Outcome:
        with folder.journal() as journal:
            digest = _digest(self._subject)
            saved = self._regression(folder)
            if hit := saved or self._search(journal):
                formula = hit.finding.violated[0]
                with self._running() as run:
                    plain = hit if saved else self._shrunk(hit, formula, run)
                    confirmed = _confirmed(plain, formula, run) or _confirmed(hit, formula, run)
                self._outcome.saved, self._outcome.violation = folder.save(
                    self._subject, digest, *(confirmed or hit), formula, confirmed is not None
                )
        return self._outcome

    def _search(self, journal: Journal) -> Hit | None:
        """Up to the first violation."""
        evidence, middle = self._outcome.evidence, self._space.middle
        first = self._space.scenario(middle)
        with self._running() as run:
            pilot = next(run([first]))
            if self._take(first, pilot):
                return Hit(first, pilot)
            space = self._space = replace(self._space, duration=pilot.duration, sizes=signal_sizes(pilot))
            # With the first run in it, the digest also shows most changes to what a simulator reads.
            journal.begin(_digest(self._subject, space, self._seed, pilot), self._budget)
            search = Search(space.cube, self._seed)
            search.tell(middle, pilot.approaches, pilot.features)
            done = [Hit(first, pilot)]
            while len(done) < self._budget:
                proposals = search.ask()[: self._budget - len(done)]
                scenarios = [space.scenario(proposal.point) for proposal in proposals]
                for proposal, hit in zip(proposals, self._round(scenarios, run, journal), strict=True):
                    if self._take(hit.scenario, hit.finding, proposal.is_uniform):
                        return hit
                    search.tell(proposal.point, hit.finding.approaches, hit.finding.features)
                    done.append(Hit(hit.scenario, replace(hit.finding, features={})))
                if evidence.outcomes[CRASHED] == evidence.runs >= _HOPELESS:
                    break
        journal.end(self._budget)
        for objective, number in search.closest():
            call = _call(objective, *done[number])
            self._outcome.closest.setdefault(call.formula, call)
        return None

    @contextmanager
    def _running(self) -> Iterator[Run]:
        """Gives a function whose results must all be taken before it is called again."""
        with self._workers.pool(self._subject.run, name=lambda scenario: "the run") as map_:

            def run(scenarios: Sequence[Scenario]) -> Iterator[Finding]:
                for finding in map_(scenarios):
                    if isinstance(finding, Error) and not isinstance(finding, Lost):
                        raise finding
                    yield Finding(CRASHED, str(finding)) if isinstance(finding, Error) else finding

            yield run

    def _round(self, scenarios: list[Scenario], run: Run, journal: Journal) -> Iterator[Hit]:
        known = list(map(journal.get, scenarios))
        fresh = run([scenario for scenario, finding in zip(scenarios, known, strict=True) if not finding])
        for scenario, finding in zip(scenarios, known, strict=True):
            self._outcome.resumed += finding is not None
            if finding is None:
                finding = next(fresh)
                journal.add(scenario, finding)
            yield Hit(scenario, finding)

    def _take(self, scenario: Scenario, finding: Finding, is_uniform: bool = False) -> bool:
        self._outcome.evidence.add(scenario, finding, is_uniform)
        self._advance()
        return bool(finding.violated)

    def _regression(self, folder: Folder) -> Hit | None:
        """Runs the saved violations, up to the first that is still there."""
        saved: dict[str, tuple[Scenario, str]] = {}  # each scenario once, with the formula that it violated
        for path, violation in folder.violations().items():
            try:
                scenario = self._fitted(violation.scenario)
                saved.setdefault(str(scenario), (scenario, violation.formula))
            except Error as error:
                self._outcome.skipped.append(f"{path}: {error}")
        if not saved:
            return None
        with self._running() as run:
            findings = run([scenario for scenario, _ in saved.values()])
            for (scenario, formula), finding in zip(saved.values(), findings, strict=True):
                self._outcome.regressions += 1
                if self._take(scenario, finding):
                    return Hit(scenario, finding)
                ruling = finding.rulings.get(formula)
                if ruling and ruling.verdict == "held" and finding.outcome != "error":
                    self._outcome.mended += 1
        return None

    def _fitted(self, saved: Scenario) -> Scenario:
        """For the parameters as they are declared now."""
        space = self._space
        known = {**space.scenario(space.middle).parameters, **self._subject.defaults(), **saved.parameters}
        for name, (low, high) in space.ranges.items():
            if not low <= known[name] <= high:
                raise Error(f"{name} = {known[name]:g} is outside its range now")
            if name in space.integers and not float(known[name]).is_integer():
                raise Error(f"{name} = {known[name]:g} is not a whole number")
        for fault in saved.faults:
            fault.require_possible(self._subject.runner.driver().robot)
        parameters = {name: known[name] for name in space.ranges}
        return replace(saved, parameters=parameters, limit=max(saved.limit, space.limit))

    def _shrunk(self, hit: Hit, formula: str, run: Run) -> Hit:
        findings = {str(hit.scenario): hit.finding}
        width = self._workers.local_count(4) or 4

        def will_do(finding: Finding) -> bool:
            """Not if it fails only because the program now breaks down."""
            return formula in finding.violated and (
                finding.outcome != "error" or hit.finding.outcome == "error"
            )

        def first_violating(candidates: Iterable[Scenario]) -> Scenario | None:
            waiting = list(candidates)
            for start in range(0, len(waiting), width):
                batch = waiting[start : start + width]
                new = [each for each in batch if str(each) not in findings]
                for scenario, finding in zip(new, run(new), strict=True):
                    findings[str(scenario)] = replace(finding, recording=None)
                if found := next((each for each in batch if will_do(findings[str(each)])), None):
                    return found
            return None

        scenario = shrunk(hit.scenario, self._space, self._subject.defaults(), first_violating)
        return Hit(scenario, findings[str(scenario)])


def _call(objective: str, scenario: Scenario, finding: Finding) -> Call:
    approach = finding.approaches[objective]
    formula, _, conjunct = objective.split(" ", 2)
    missed = ((at, -margin) for at, margin in enumerate(approach.margins) if margin <= 0)
    demand, margin = next(missed, (len(approach.margins), math.nan))
    coast = finding.rulings[formula].coast
    return Call(formula, conjunct, round(margin, 12), demand < approach.premises, scenario, coast)


def _confirmed(hit: Hit, formula: str, run: Run) -> Hit | None:
    """A simulator that does not keep to its seed gets a few tries."""
    for _ in range(_CONFIRMATIONS):
        (finding,) = run([hit.scenario])
        if formula in finding.violated:
            return Hit(hit.scenario, finding)
    return None


def _digest(subject: Subject, *more: object) -> str:
    """It changes with whatever a run's result may depend on."""
    tested = replace(subject, runner=replace(subject.runner, seed=0))
    digest = hashlib.sha256(repr((version("acl-qsl"), tested, more)).encode())
    for file in filter(Path.is_file, _files_of(subject.runner.robot)):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _files_of(robot: str) -> list[Path]:
    """Those in its name, such as a world, and the modules that a driver's file imported from beside it."""
    files = [Path(word) for word in robot.split(":")]
    if isinstance(robot, DriverFile):
        folder = robot.path.parent
        imported = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
        within = (Path(file) for file in imported if file.startswith(str(folder)))
        files += sorted(file for file in within if folder in file.parents[:2])
    return files
