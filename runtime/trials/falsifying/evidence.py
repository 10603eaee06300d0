"""What the runs of a search that found nothing do show, and what they leave open."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import betaincinv

from runtime.trials.falsifying.scenarios import Scenario
from runtime.trials.falsifying.subject import CRASHED, IMPOSSIBLE, Finding

CONFIDENCE = 0.95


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
        self.trouble: Gap | None = None  # a crash, an error or an unknown verdict that no fault explains
        self._judged: set[str] = set()
        self._uniform: dict[str, Counter[bool]] = defaultdict(Counter)  # by formula, whether it held

    def add(self, scenario: Scenario, finding: Finding, is_uniform: bool = False) -> None:
        self.runs += 1
        self.outcomes[finding.outcome] += 1
        self.reached.update(finding.reached)
        if finding.outcome == IMPOSSIBLE:
            self._note("had an impossible scene", finding.reason, scenario, is_trouble=False)
            return
        is_broken = finding.outcome in (CRASHED, "error")
        if finding.outcome == CRASHED:
            self._note("crashed", finding.reason, scenario, is_trouble=True)
        elif is_broken:
            self._note("ended in an error", finding.reason, scenario, is_trouble=not scenario.faults)
        for name in self._formulas:
            verdict = "unknown" if is_broken else finding.verdicts[name]
            if verdict == "vacuous":
                self._note(f"did not test {name}", finding.notes[name], scenario, is_trouble=False)
            elif verdict == "cut":
                self._note(f"ended with {name} pending", finding.notes[name], scenario, is_trouble=False)
            elif verdict == "unknown" and not is_broken:
                self._note(f"left {name} unknown", finding.notes[name], scenario, not scenario.faults)
            if verdict in ("held", "vacuous"):
                self._judged.add(name)
            if is_uniform and verdict != "vacuous":
                self._uniform[name][verdict == "held"] += 1

    @property
    def is_sound(self) -> bool:
        """Whether every formula was judged, and nothing went wrong that a fault does not explain."""
        return self.trouble is None and len(self._judged) == len(self._formulas)

    def bound(self, formula: str) -> Bound | None:
        """Clopper and Pearson's. None if no random run both tested the formula and passed."""
        held, unjudged = self._uniform[formula][True], self._uniform[formula][False]
        return (
            Bound(float(betaincinv(unjudged + 1, held, CONFIDENCE)), held + unjudged, unjudged)
            if held
            else None
        )

    def _note(self, what: str, why: str, scenario: Scenario, is_trouble: bool) -> None:
        gap = self.gaps.setdefault(what, Gap(why, scenario))
        gap.runs += 1
        if is_trouble and self.trouble is None:
            gap.why, gap.scenario, self.trouble = why, scenario, gap
