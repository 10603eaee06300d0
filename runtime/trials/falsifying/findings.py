"""What one run shows: each formula's verdict, and the margins that guide the search."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from qsl.checker import Result
from qsl.checker.objectives import Gauge, Objective
from qsl.checker.vacuity import idle_premises
from runtime.control.faults import ACTUAL
from runtime.recording import Header, Tick
from runtime.sim.runs import sees_only_the_start
from runtime.trials.falsifying.search import Approach

# "vacuous": a pass that tested nothing. "partial": a pass with a window that ran off the trace.
# "pending": a failure only of a window that the time limit cut short.
Verdict: TypeAlias = Literal["held", "violated", "vacuous", "partial", "pending", "unknown"]
IMPOSSIBLE, CRASHED = "impossible", "crashed"


class Ruling(NamedTuple):
    verdict: Verdict
    why: str = ""  # it proves nothing
    coast: float = 0.0  # the seconds after the program's end that were judged
    is_excused: bool = False  # it fails in the coast, but only by the plant's own dynamics


@dataclass(frozen=True)
class Finding:
    outcome: str  # the program's, or IMPOSSIBLE for the scene, or CRASHED for the simulator
    reason: str = ""
    duration: float = 0.0
    rulings: Mapping[str, Ruling] = field(default_factory=dict)  # by formula
    approaches: Mapping[str, Approach] = field(default_factory=dict)  # by objective: FORMULA NUMBER CONJUNCT
    features: Mapping[str, float] = field(default_factory=dict)  # +SIGNAL: its greatest; -SIGNAL: minus least
    reached: Sequence[int] = ()  # positions among the program's branches
    recording: tuple[Header, list[Tick]] | None = None  # of a violation, with its coast

    @property
    def violated(self) -> list[str]:
        return [name for name, ruling in self.rulings.items() if ruling.verdict == "violated"]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"recording": None}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Finding:
        rulings = {name: Ruling(*each) for name, each in stored["rulings"].items()}
        approaches = {name: Approach(*each) for name, each in stored["approaches"].items()}
        return replace(Finding(**stored), rulings=rulings, approaches=approaches)


def judged(result: Result, ways: Sequence[Objective], timed_out: bool) -> tuple[Ruling, dict[str, Approach]]:
    """The ruling on a formula, and how near the run came to each way of violating it."""
    gauge = Gauge(result, timed_out)
    approaches = {
        f"{result.bound.name} {number} {way.text}": Approach(gauge.margins(way), way.premises)
        for number, way in enumerate(ways)
    }
    if result.holds is False and timed_out and gauge.may_hold(result.bound.root):
        return Ruling("pending", "the time limit cut a window short"), approaches
    return _ruling(result), approaches


def _ruling(result: Result) -> Ruling:
    if result.holds is None:
        return Ruling("unknown", str(result.unknown))
    if not result.holds:
        return Ruling("violated")
    if sees_only_the_start(result.bound.root):
        return Ruling("vacuous", "it is only about the first tick; for every tick, write always(...)")
    if not result.doubts:
        return Ruling("held")
    if idle := next(idle_premises(result.evaluation, result.bound.root), None):
        return Ruling("vacuous", idle)
    return Ruling("partial", result.doubts[0])


def extremes(columns: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """The features of a run's numeric signals."""
    for name, column in columns.items():
        if not isinstance(column, list) and not name.startswith(ACTUAL):
            values = np.asarray(column)
            for sign, value in (("+", np.fmax.reduce(values)), ("-", -np.fmin.reduce(values))):
                if math.isfinite(value):
                    yield sign + name, float(value)


def signal_sizes(finding: Finding) -> dict[str, float]:
    """For each signal its range or, if it never changed, its value."""
    features = finding.features
    greatest = {name[1:]: value for name, value in features.items() if name.startswith("+")}
    return {name: value + features.get(f"-{name}", 0) or abs(value) for name, value in greatest.items()}
