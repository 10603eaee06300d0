"""Verdicts between rows, against the same log with a row at every microsecond."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.checker import Evaluation, Result, check, margin
from qsl.checker.cutting import exact
from qsl.checker.instants import first_instants
from qsl.traces import pace
from tests.qsl.semantics import EveryInstant
from tests.qsl.strategies import TICK, Grammar, Log, bound, random_log, trace_of


class Microseconds(Grammar):
    """Bounds of a few microseconds, so that the oracle can afford every instant; also events and edges."""

    def __init__(self, rng, ages):
        self.ages = ages
        super().__init__(rng, widest=9)

    def _signal(self, name, default):
        return replace(super()._signal(name, default), stale_after=self.rng.choice(["never", "never", 6]))

    def _unit(self):
        return self.rng.random() < 0.2, 1

    def _history(self, depth):
        term = super()._history(depth)
        return core.Received(term.term) if isinstance(term, core.Age) else term

    def atom(self, depth=0):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.1:
            now = self.formula(1)
            return core.And((now, core.Next(core.Not(now), past=True, in_edge=True)))
        if roll < 0.25 and self.ages:
            age = core.Age(self.term(0))
            age = rng.choice([age, core.Unary("abs", core.Binary("-", age, core.Scalar(6e-6)))])
            return core.Compare(rng.choice(["<", "<=", "==", ">"]), age, core.Scalar(rng.randint(0, 7) / 1e6))
        return super().atom(depth)


def draw(seed, ages):
    rng = random.Random(seed)
    rows = random_log(rng, rng.randint(1, 7)).rows
    times = np.cumsum([rng.choice([0, 1, 2, 5, 9, 17]) for _ in rows]).tolist()
    ends = times[0] - rng.choice([0, 0, 8]), times[-1] + rng.choice([0, 1, 12])
    trace = trace_of(Log(rows, times))
    trace.log_ends = ends
    return Microseconds(rng, ages).formula(rng.randint(1, 3)), trace, EveryInstant(rows, times, *ends)


@pytest.fixture
def nothing_is_steady(monkeypatch):
    for name in ("FAST", "JITTER", "ROUNDING"):
        monkeypatch.setattr(pace, name, 0)


SEEDS = range(500)


def assert_exact(formula, trace, oracle, seed):
    result, expected = check(bound(formula), trace), oracle.verdicts(formula)
    evaluation = result.evaluation
    if evaluation.start:  # the oracle knows of no late start
        evaluation = exact(Evaluation(trace, first_instants(trace, bound(formula))), [formula])
    found = [evaluation.verdict(formula, row) for row in range(evaluation.rows)]
    on_rows = evaluation.on_log_rows(np.array(found, object), None).tolist()
    assert on_rows == [expected[i] for i in oracle.real], seed
    held = np.searchsorted(evaluation.timeline.times, oracle.times, "right") - 1
    between = [i for i in range(len(expected)) if i not in oracle.real]
    assert [found[held[i]] for i in between] == [expected[i] for i in between], seed
    assert expected[0] in (None, result.holds), seed
    return result


def test_truth_is_exact_at_every_instant(nothing_is_steady):
    for seed in SEEDS:
        result = assert_exact(*draw(seed, ages=True), seed)
        assert seed % 4 or result.summary(), seed


def test_margins_are_exact_on_every_row(nothing_is_steady):
    for seed in SEEDS[::2]:
        formula, trace, oracle = draw(seed, ages=False)
        expected = np.array(oracle.margin(formula))[oracle.real]
        np.testing.assert_array_equal(margin(bound(formula), trace), expected, str(seed))


def at_every_microsecond(formula, trace):
    instants = first_instants(trace, formula)
    return Evaluation(trace, instants.cut_at(np.arange(*trace.extent)))


@pytest.mark.parametrize(
    "text",
    [
        "always[30us, 150us](age(x) < 1ms)",
        "once[30us, 150us](age(x) < 20us)",
        "eventually(age(x) > 100us and age(x) < 180us)",
        "age(x) < 200us until[0, 262us] age(y) > 40us",
        "historically[10us, 90us](mean_over(y, 200us) > 0)",
        "always[0, 450us](eventually[0, 79us](y < 1 since[114us, 280us] x > 0))",
        "always(y > -1 implies eventually[350us, 362us](x > 0))",
    ],
)
def test_margins_and_sizes_that_peak_within_a_pause(text):
    columns = {"x": [0.5, 1.5, 0.25, 2, 1.75], "y": [0.75, -2, 0.125, -1.5, -3]}
    trace = qsl.Trace(columns, time=np.array([0, 390, 410, 445, 800]) / 1e6)
    formula = qsl.formula(text).bind(trace.names)
    dense = at_every_microsecond(formula, trace)
    expected, result = dense.on_log_rows(dense.margin(formula.root), np.nan), check(formula, trace)
    np.testing.assert_allclose(margin(formula, trace), expected, atol=1e-12)
    np.testing.assert_allclose(result.to_polars()["margin"], expected, atol=1e-12)
    size = Result(formula, dense).size
    assert (result.size and result.size.margin) == (size and pytest.approx(size.margin, abs=1e-12))


def test_an_evenly_spaced_table_is_checked_on_its_rows_alone():
    for seed in range(100):
        rng = random.Random(seed)
        rows = random_log(rng, rng.randint(1, 20), gaps=False).rows
        trace = trace_of(Log(rows, [row * TICK + rng.randint(0, 1) for row in range(len(rows))]))
        assert first_instants(trace, bound(Grammar(rng).formula(3))) is None


def test_any_stretch_of_any_log_is_explained():
    for seed in SEEDS[::2]:
        rng = random.Random(seed)
        formula, log = Grammar(rng).formula(3), random_log(rng, 25)
        start, end = sorted(rng.randint(0, log.times[-1] - log.times[0]) for _ in range(2))
        result = check(core.Bound("formula", formula, {}, start=start, end=end), trace_of(log))
        assert bool(result.violations) == (result.holds is False), seed
        assert (result.focus is None) == bool(result.holds) and result.summary(), seed
        assert len(result.truth) == 25 and not math.isnan(result.unknown.held if result.unknown else 0)
