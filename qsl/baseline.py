"""Which differences between two sets of logs are beyond the scatter between runs.

Metrics get Student's t-test, which needs only one run on one side. Formulas get Fisher's exact test. Holm's
method then keeps the chance of any false alarm at all to `LEVEL`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from qsl.wording import json_value

if TYPE_CHECKING:
    from qsl.checker.measuring import Measurement

LEVEL = 0.05
_SHARE_ALONE = 0.2  # of the chance of a false alarm, spent on single runs
_LEAST_COVERAGE = 0.99  # of a baseline run with a gap
_ROUNDING = 1e-12  # values that differ by this share of their size are the same


@dataclass(frozen=True)
class Runs:
    """By name, a metric's measurement on each log, and whether a formula held there (None for unknown)."""

    metrics: Mapping[str, Sequence[Measurement]] = field(default_factory=dict)
    formulas: Mapping[str, Sequence[bool | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """One side. `runs` have a value; `incomplete` ones have none, or one that rests on a part of the log."""

    runs: int
    mean: float
    deviation: float
    incomplete: int

    @staticmethod
    def of(values: Sequence[float], incomplete: int) -> Sample:
        with np.errstate(all="ignore"):
            mean = float(np.mean(values)) if values else math.nan
            deviation = float(np.std(values, ddof=1)) if len(values) > 1 else math.nan
        return Sample(len(values), mean, deviation, incomplete)


@dataclass(frozen=True)
class Difference:
    """A formula's mean is the share of runs on which it held. `p` is adjusted for the number of tests."""

    name: str
    kind: Literal["metric", "formula"]
    baseline: Sample
    new: Sample
    p: float | None

    @property
    def change(self) -> float:
        return 0.0 if self.new.mean == self.baseline.mean else self.new.mean - self.baseline.mean

    @property
    def differs(self) -> bool:
        return self.p is not None and self.p < LEVEL

    @property
    def verdict(self) -> Literal["higher", "lower", "within scatter", "too few runs"]:
        if self.differs:
            return "higher" if self.change > 0 else "lower"
        # Three passes against three failures are no proof, but there was no scatter either.
        is_reversed = self.kind == "formula" and abs(self.change) == 1
        return "too few runs" if self.p is None or is_reversed else "within scatter"

    @property
    def passed(self) -> bool:
        """Nothing says which way is better for a metric, so either fails. So does missing data."""
        is_better = self.kind == "formula" and (self.change > 0 or self.new.mean == 1)
        return not self.new.incomplete and (is_better or self.verdict == "within scatter")

    def summary(self) -> dict[str, Any]:
        """Plain data that is strict JSON."""
        baseline, new = (
            {key: json_value(value) for key, value in vars(side).items()}
            for side in (self.baseline, self.new)
        )
        return {
            self.kind: self.name,
            "baseline": baseline,
            "new": new,
            "change": json_value(self.change),
            "p": self.p,
            "differs": self.differs,
            "verdict": self.verdict,
            "passed": self.passed,
        }


def compare(new: Runs, baseline: Runs) -> list[Difference]:
    """For each metric and then each formula that either side has."""
    found = [
        _of_metric(name, baseline.metrics.get(name, ()), new.metrics.get(name, ()))
        for name in {**new.metrics, **baseline.metrics}
    ]
    found += [
        _of_formula(name, baseline.formulas.get(name, ()), new.formulas.get(name, ()))
        for name in {**new.formulas, **baseline.formulas}
    ]
    differences = [difference for difference, _ in found]
    # What never varies can raise no alarm, so it does not count as a test.
    tests = sorted(
        (each.p, index) for index, (each, varies) in enumerate(found) if varies and each.p is not None
    )
    adjusted = 0.0
    for done, (p, index) in enumerate(tests):
        adjusted = min(max(adjusted, p * (len(tests) - done)), 1.0)
        differences[index] = replace(differences[index], p=adjusted)
    return differences


def _of_metric(
    name: str, baseline: Sequence[Measurement], new: Sequence[Measurement]
) -> tuple[Difference, bool]:
    """The difference before Holm's adjustment, and whether the values vary at all."""
    old, fresh = values_of(yardsticks(baseline)), values_of(new)
    old_gaps, fresh_gaps = (sum(not each.is_whole for each in side) for side in (baseline, new))
    samples = Sample.of(old, old_gaps), Sample.of(fresh, fresh_gaps)
    return Difference(name, "metric", *samples, _student(old, fresh)), not _is_constant([*old, *fresh])


def _of_formula(
    name: str, baseline: Sequence[bool | None], new: Sequence[bool | None]
) -> tuple[Difference, bool]:
    """Likewise. An unknown in the baseline is no failure, and so cannot excuse a new one."""
    old, fresh = [float(held) for held in baseline if held is not None], [float(bool(held)) for held in new]
    samples = Sample.of(old, baseline.count(None)), Sample.of(fresh, new.count(None))
    return Difference(name, "formula", *samples, _fisher(old, fresh)), not _is_constant([*old, *fresh])


def yardsticks(baseline: Sequence[Measurement]) -> list[Measurement]:
    """A run that lost much of its data would widen the scatter, and a regression could hide in that."""
    return [each for each in baseline if each.is_whole or each.coverage >= _LEAST_COVERAGE]


def values_of(runs: Sequence[Measurement]) -> list[float]:
    return [each.value for each in runs if not math.isnan(each.value)]


def _is_constant(values: Sequence[float]) -> bool:
    return not values or math.isclose(min(values), max(values), rel_tol=_ROUNDING)


def _student(old: Sequence[float], new: Sequence[float]) -> float | None:
    if not (old and new):
        return None
    if _is_constant([*old, *new]):
        return 1.0
    if len(old) == len(new) == 1:
        return None
    values = np.array([*old, *new])
    if np.isinf(values).any():  # as a time to collision may be; it has no mean, but it has a rank
        from scipy.stats import rankdata

        values = rankdata(values)
    # Worst cases and latencies have long tails, so a difference must show on a log scale too.
    scales = [values / np.abs(values).max(), *([np.log(values)] if values.min() > 0 else [])]
    sides = [np.split(each, [len(old)]) for each in scales]
    together = max(_t_test(*each) for each in sides)
    if len(new) == 1 or len(old) == 1 or (_is_constant(old) and not (values % 1).any()):
        return together  # a few counts are often equal by chance, which says little of their scatter
    # One wild run widens its own side's scatter enough to hide in it, so each is also tested alone.
    alone = min(max(_t_test(first, second[[run]]) for first, second in sides) for run in range(len(new)))
    return min(together / (1 - _SHARE_ALONE), alone * len(new) / _SHARE_ALONE, 1.0)


def _t_test(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    from scipy.special import stdtr

    freedom = len(first) + len(second) - 2
    variance = (first.var() * len(first) + second.var() * len(second)) / freedom
    error = math.sqrt(variance * (1 / len(first) + 1 / len(second)))
    distance = 0.0 if _is_constant([first.mean(), second.mean()]) else abs(second.mean() - first.mean())
    return float(2 * stdtr(freedom, -distance / error)) if error else float(distance == 0)


def _fisher(old: Sequence[float], new: Sequence[float]) -> float | None:
    if not (old and new):
        return None
    if _is_constant([*old, *new]):
        return 1.0
    from scipy.stats import fisher_exact  # slow to import

    counts = np.array([[side.count(1), side.count(0)] for side in (old, new)])
    return float(fisher_exact(counts).pvalue)
