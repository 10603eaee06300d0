"""What the runs of a search that found nothing do show, and what they leave open."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import betaincinv

from runtime.trials.falsifying.findings import CRASHED, IMPOSSIBLE, Finding, Ruling, Verdict
from runtime.trials.falsifying.scenarios import Scenario

CONFIDENCE = 0.95
_GAPS = {
    "vacuous": "did not test {}",
    "partial": "tested only part of {}",
    "pending": "ended with {} pending",
    "unknown": "left {} unknown",
}


@dataclass
class Gap:
    """Runs that prove nothing for one kind of reason, and the first of them."""

    why: str
    scenario: Scenario
    runs: int = 0


class Bound(NamedTuple):
    """On the chance that a uniformly random run which tests a formula violates it."""

    chance: float
    runs: int
    unjudged: int  # of those; they count as violations


class Evidence:
    def __init__(self, formulas: tuple[str, ...]) -> None:
        self._formulas = formulas
        self.runs = 0
        self.outcomes: Counter[str] = Counter()
        self.reached: set[int] = set()
        self.gaps: dict[str, Gap] = {}
        self._trouble: Gap | None = None  # a crash, an error or an unknown verdict that no fault explains
        self.excused: Counter[str] = Counter()  # by formula, the runs whose coast failed and did not count
        self._tested: set[str] = set()
        self._latest_doubt: dict[str, str] = {}  # by formula
        self._uniform: dict[str, Counter[bool]] = defaultdict(Counter)  # by formula, whether it held

    def add(self, scenario: Scenario, finding: Finding, is_uniform: bool = False) -> None:
        self.runs += 1
        self.outcomes[finding.outcome] += 1
        self.reached.update(finding.reached)
        if finding.outcome == IMPOSSIBLE:
            self._note("had an impossible scene", finding.reason, scenario)
            return
        is_broken = finding.outcome in (CRASHED, "error")
        if finding.outcome == CRASHED:
            self._note("crashed", finding.reason, scenario, is_trouble=True)
        elif is_broken:
            self._note("ended in an error", finding.reason, scenario, is_trouble=not scenario.faults)
        for name in self._formulas:
            verdict = "unknown" if is_broken else self._take(name, finding.rulings[name], scenario)
            if is_uniform and verdict not in ("vacuous", "partial"):
                self._uniform[name][verdict == "held"] += 1

    def _take(self, formula: str, ruling: Ruling, scenario: Scenario) -> Verdict:
        verdict = ruling.verdict
        self.excused[formula] += ruling.is_excused
        if verdict in ("held", "partial"):
            self._tested.add(formula)
        if verdict in _GAPS:
            is_trouble = verdict == "unknown" and not scenario.faults
            self._note(_GAPS[verdict].format(formula), ruling.why, scenario, is_trouble)
            self._latest_doubt[formula] = ruling.why
        return verdict

    @property
    def objection(self) -> str | None:
        """Why the search is no pass: trouble that no fault explains, or a formula that no run tested."""
        if self._trouble:
            return f"not every run could be judged: {self._trouble.why}"
        for name in self._formulas:
            if name not in self._tested:
                why = self._latest_doubt.get(name) or next(iter(self.gaps.values())).why
                return f"no run tested {name}: {why}"
        return None

    def bound(self, formula: str) -> Bound | None:
        """Clopper and Pearson's. None if no random run both tested the formula and passed."""
        held, unjudged = self._uniform[formula][True], self._uniform[formula][False]
        if not held:
            return None
        return Bound(float(betaincinv(unjudged + 1, held, CONFIDENCE)), held + unjudged, unjudged)

    def _note(self, what: str, why: str, scenario: Scenario, is_trouble: bool = False) -> None:
        gap = self.gaps.setdefault(what, Gap(why, scenario))
        gap.runs += 1
        if is_trouble and self._trouble is None:
            gap.why, gap.scenario, self._trouble = why, scenario, gap
