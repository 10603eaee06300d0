"""Comparing two sets of runs."""

import math

import numpy as np
import pytest
from scipy import stats

from qsl.baseline import Runs, compare
from qsl.checker.measuring import Measurement


def runs(*metrics, held=None):
    measured = {str(name): [Measurement("", "", float(v)) for v in each] for name, each in enumerate(metrics)}
    return Runs(measured, {} if held is None else {"f": held})


def test_p_is_scipys_with_holms_adjustment_and_constants_cost_nothing():
    old, new = [-1, 0, 2, 1], [5, 7, 4]
    metric, same, formula = compare(runs(new, [1] * 3, held=[False] * 3), runs(old, [1] * 4, held=[True] * 4))
    assert metric.p == pytest.approx(2 * stats.ttest_ind(old, new).pvalue / 0.8)
    assert (metric.verdict, same.verdict, formula.p) == ("higher", "within scatter", pytest.approx(1 / 35))


@pytest.mark.parametrize("sizes", [(3, 3), (1, 10)])
@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_false_alarms_over_ten_metrics_stay_near_one_in_twenty(distribution, sizes):
    draw = getattr(np.random.default_rng(7), distribution)
    nights = (compare(*(runs(*draw(size=(10, size))) for size in sizes)) for _ in range(300))
    assert np.mean([any(each.differs for each in night) for night in nights]) < 0.085  # 3 standard errors


@pytest.mark.parametrize(
    ("new", "old", "verdict", "passed"),
    [
        (runs([2]), runs([1]), "too few runs", False),
        (runs([0.1 + 0.2] * 3), runs([0.3] * 3), "within scatter", True),
        (runs([0.349, 0.35, 0.574]), runs([0.35, 0.348, 0.351, 0.352, 0.35]), "higher", False),
        (runs([0.1, 0.1, 0.1 + 1e-17, 0.5]), runs([0.1] * 3), "higher", False),
        (runs([1, 1]), runs([2, 2]), "lower", False),
        (runs([1, 2, 1.5, 3]), runs([math.inf] * 4), "lower", False),
        (runs([math.nan] * 3), runs([1, 2, 3]), "too few runs", False),
        (runs(held=[False] * 3), runs(held=[True] * 3), "too few runs", False),
        (runs(held=[True] * 5), runs(held=[False] * 5), "higher", True),
        (runs(held=[True, True, None]), runs(held=[True] * 3), "within scatter", False),
    ],
)
def test_edges(new, old, verdict, passed):
    (found,) = compare(new, old)
    assert (found.verdict, found.passed) == (verdict, passed)


def test_a_baseline_run_that_lost_its_data_hides_no_regression():
    old = runs([10, 10.1, 10.2])
    old.metrics["0"].append(Measurement("", "", 1.0, 0.1, "a dropout"))
    (found,) = compare(runs([6, 6.1, 6.2]), old)
    assert (found.verdict, found.baseline.runs, found.baseline.incomplete) == ("lower", 3, 1)


@pytest.mark.parametrize("held", [True, False])
def test_an_unknown_baseline_excuses_no_failure(held):
    (found,) = compare(runs(held=[held] * 4), runs(held=[None] * 4))
    assert found.passed == held
