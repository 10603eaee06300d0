"""Moving statistics: the checker and the monitors against a transcription, and against each other."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.checker import check, margin
from qsl.core.channels import Column
from qsl.monitor import Template
from tests.qsl.checker.test_instants import Microseconds, assert_exact, nothing_is_steady  # noqa: F401 - a fixture
from tests.qsl.monitor.test_same_verdict import SPACINGS, Events, assert_same, stream
from tests.qsl.moving import STATISTICS, OnEveryInstant, OnRows, Statistics, weighted
from tests.qsl.strategies import TICK, Grammar, Log, bound, random_log, trace_of

X = core.Signal(Column("x"), stale_after="never")


class Coarse(Statistics, Grammar):
    second = 0.3


class Live(Statistics, Events):
    second = 0.3


class Fine(Statistics, Microseconds):
    second = 4e-6


class Drifting(Fine):
    """Terms of terms that are straight lines between rows."""

    def statistic(self):
        rng = self.rng
        ramp = rng.choice([core.Now(), core.Age(self.term(0)), core.Over("integral", self.term(0), None)])
        ramp = core.Binary("/", ramp, core.Scalar(7.3e-6))
        span = core.Span(rng.randint(0, 9), in_steps=False)
        return rng.choice(
            [
                core.Over(rng.choice(["min", "max"]), ramp, rng.choice([span, None])),
                core.Ago(ramp, span),
                core.AtLast(self.plain_formula(), ramp),
                core.Binary("mod", ramp, core.Scalar(0.9)),
                core.Unary(rng.choice(["sin", "cos", "tan", "wrap", "floor", "asin", "log"]), ramp),
                core.Unary("sqrt", core.Binary("-", core.Scalar(1.1), ramp)),
            ]
        )


class Curving(Fine):
    """Terms that may turn round within a pause."""

    def statistic(self):
        rng = self.rng

        def ramp():
            line = rng.choice([core.Age(self.term(0)), core.Over("integral", self.term(0), None)])
            return core.Binary("-", core.Binary("/", line, core.Scalar(17.3e-6)), core.Scalar(0.61))

        def curve():
            statistic = rng.choice(["mean", "rms", "std"])
            return core.Over(
                statistic, self.term(0), rng.choice([None, core.Span(rng.randint(9, 40), False)])
            )

        span = rng.choice([None, core.Span(rng.randint(3, 40), False)])
        return rng.choice(
            [
                core.Over(rng.choice(["mean", "rms", "std", "min", "max"]), ramp(), span),
                core.Binary(rng.choice("+-*"), curve(), rng.choice([curve, ramp])()),
                core.Binary("*", ramp(), ramp()),
            ]
        )


def test_a_curve_is_followed_through_its_turns(nothing_is_steady):  # noqa: F811
    """The limit is just short of a peak or a trough that lies within a pause."""
    tried = 0
    for seed in range(70):
        rng = random.Random(seed)
        rows = random_log(rng, 4).rows
        times = np.cumsum([rng.choice([2, 9, 40]) for _ in rows]).tolist()
        log, oracle = Log(rows, times), OnEveryInstant(rows, times, times[0], times[-1])
        term = Curving(rng, ages=False).statistic()
        values = np.array([oracle.term(term, i) for i in range(len(oracle.times))])
        with np.errstate(invalid="ignore"):
            turns = np.flatnonzero(np.diff(values)[1:] * np.diff(values)[:-1] < -1e-12) + 1
        for turn in [each for each in turns if each not in oracle.real][:2]:
            is_peak, tried = values[turn] > values[turn - 1], tried + 1
            limit = core.Scalar(values[turn] + (-1e-8 if is_peak else 1e-8))
            is_past = core.Compare(">" if is_peak else "<", term, limit)
            certain = core.And((is_past, core.Known(term), core.Known(core.Received(X))))
            lasted = core.Over("integral", core.If(certain, core.Scalar(1e6), core.Scalar(0.0)))
            expected = [oracle.term(lasted, i) for i in oracle.real]
            assert agrees(lasted, log, expected), seed
    assert tried > 15


def sparse_log(rng):
    rows = random_log(rng, rng.randint(1, 7)).rows
    times = np.cumsum([rng.choice([0, 1, 2, 5, 9, 17]) for _ in rows]).tolist()
    return Log(rows, times), OnEveryInstant(rows, times, times[0], times[-1])


def agrees(term, log, expected, tolerance=1e-9):
    """Both the checker and a monitor give the term these values on the rows."""
    rows = [{**row, "expected": value} for row, value in zip(log.rows, expected, strict=True)]
    wanted = core.Signal(Column("expected"), stale_after="never")
    error = core.Unary("abs", core.Binary("-", term, wanted))
    is_close = core.Compare("<=", error, core.Binary("*", core.Unary("abs", wanted), core.Scalar(tolerance)))
    is_right = core.Or(
        (is_close, core.Compare("==", term, wanted), core.Compare("<", error, core.Scalar(1e-13)))
    )
    formula = bound(
        core.And((core.Iff(core.Known(term), core.Known(wanted)), core.Implies(core.Known(term), is_right)))
    )
    monitor = Template(formula, every_row=True).start()
    live = [monitor.step(time / 1e6, row) for time, row in zip(log.times, rows, strict=True)]
    assert live == [True] * len(rows)
    found = check(bound(core.Known(term)), trace_of(log)).values(term)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-13)
    return True


def test_values_on_rows():
    for seed in range(100):
        rng = random.Random(seed)
        rows = random_log(rng, rng.randint(1, 40)).rows
        log, grammar = (
            Log(rows, [1_700_000_000_000_000 + row * TICK for row in range(len(rows))]),
            Coarse(rng),
        )
        grammar.signals = {name: replace(each, stale_after="never") for name, each in grammar.signals.items()}
        term, oracle = grammar.statistic(), OnRows(log.rows, log.times)
        if isinstance(term, core.Over) and term.span and not term.span.in_steps:  # to end between two rows
            term = replace(term, span=core.Span(term.span.length + rng.choice([0, 30_000]), False))
        assert agrees(term, log, [oracle.term(term, i) for i in range(len(rows))]), seed


@pytest.mark.parametrize("grammar", [Fine, Drifting])
def test_truth_is_exact_at_every_instant(grammar, nothing_is_steady):  # noqa: F811
    for seed in range(100):
        rng = random.Random(seed)
        (log, oracle), formula = sparse_log(rng), grammar(rng, ages=False).formula(rng.randint(0, 2))
        assert assert_exact(formula, trace_of(log), oracle, seed).summary(), seed


@pytest.mark.parametrize("grammar", [Fine, Drifting])
def test_a_monitor_sees_every_instant(grammar):
    """It adds up the microseconds on which a test holds. With `received`, no interval counts as steady."""
    for seed in range(40):
        rng = random.Random(seed)
        (log, oracle), atom = sparse_log(rng), grammar(rng, ages=False).statistic()
        atom = core.Compare("<", atom, core.Scalar(rng.choice([0.137, 0.413, 0.771])))
        event = core.Known(core.Received(X))
        for test in atom, core.Not(atom), core.Known(atom.left):
            certain = core.And((test, core.Known(core.AtLast(test, core.Scalar(0.0))), event))
            term = core.Over("integral", core.If(certain, core.Scalar(1e6), core.Scalar(0.0)))
            assert agrees(term, log, [oracle.term(term, i) for i in oracle.real]), seed


def test_weighing_a_term_that_drifts():
    for seed in range(40):
        rng = random.Random(seed)
        (log, oracle), grammar = sparse_log(rng), Fine(rng, ages=False)
        x = grammar.signals["x"]
        ramp = core.Binary("*", rng.choice([core.Age(x), core.Over("integral", x)]), core.Scalar(1e6))
        term = core.Binary("+", grammar.over(ramp), core.Binary("*", core.Received(x), core.Scalar(0.0)))
        assert agrees(term, log, [oracle.term(term, i) for i in oracle.real]), seed


def test_margins_on_rows(nothing_is_steady):  # noqa: F811
    for seed in range(40):
        rng = random.Random(seed)
        log, oracle = sparse_log(rng)
        formula = core.Always(Fine(rng, ages=False).atom())
        expected = np.array(oracle.margin(formula))[oracle.real]
        np.testing.assert_allclose(
            margin(bound(formula), trace_of(log)), expected, atol=1e-9, err_msg=str(seed)
        )


@pytest.mark.parametrize("spacing", SPACINGS)
def test_monitors_give_the_checkers_verdict(spacing):
    for seed in range(16):
        rng = random.Random(f"{spacing} {seed}")
        log = stream(rng, spacing, may_start_late=seed % 2)
        assert_same(bound(Live(rng, history=False).requirement()), log, seed)


def hard_log(kind, rows=300):
    noise = np.random.default_rng(0).normal(size=rows)
    values = {"offset": 1e9 + noise * 1e-3, "constant": np.full(rows, 0.1)}.get(kind, noise)
    values[50] = {"huge": 1e30, "infinite": math.inf}.get(kind, values[50])
    return Log([{"x": value} for value in values.tolist()], [row * TICK for row in range(rows)])


@pytest.mark.parametrize("kind", ["offset", "huge", "infinite", "constant"])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_precision_survives(kind, statistic):
    log, term = hard_log(kind, 90), core.Over(statistic, X, core.Span(1_250_000, in_steps=False))
    oracle = OnRows(log.rows, log.times)
    assert agrees(term, log, [oracle.term(term, i) for i in range(len(log.rows))], 1e-12)


def test_a_constant_is_its_own_mean_exactly():
    text = "always(mean_over(x, 1s) == 0.1 and rms_over(x) == 0.1 and std_over(x, 3s) == 0)"
    assert qsl.formula(text).check(trace_of(hard_log("constant"))).holds


def test_a_sum_from_the_start_does_not_drift():
    values = np.full(1_000_000, 0.1) + np.arange(1_000_000) % 3 / 7
    values[[5, 6]] = 1e18, -1e18
    trace, term = qsl.Trace({"x": values}, time=np.arange(len(values)) / 1e3), core.Over("integral", X)
    found = check(bound(core.Known(term)), trace).values(term)[-1]
    assert found == pytest.approx(math.fsum(values[:-1]) / 1e3, rel=1e-11)
    log = Log([{"x": value} for value in values[:30].tolist()], [row * TICK for row in range(30)])
    expected = [weighted("integral", [(value, TICK) for value in values[:row].tolist()]) for row in range(30)]
    assert agrees(term, log, expected, 1e-12)


def both(text, rows):
    """The verdict, on which the checker and a monitor must agree. `rows` has the samples by their time."""
    formula, names = qsl.formula(text), {name for row in rows.values() for name in row}
    trace = qsl.Trace({name: [row.get(name) for row in rows.values()] for name in names}, time=list(rows))
    monitor = formula.monitor()
    for time, samples in rows.items():
        monitor.step(time, samples)
    result = formula.check(trace)
    assert monitor.finish() is result.holds
    return result


DOOR = {0: {"open": 0}, 10: {"open": 1}, 50: {"open": 0}, 3_000_000: {"open": 0}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("always(std_over(open, 4s) < 0.4999)", False),
        ("always(std_over(open, 4s) <= 0.5)", True),
        ("eventually(duration(open) == 40s) and always(duration(open) <= 40s)", True),
        ("always(duration(open, 30s) < 30s)", False),
        ("always[20s, 20s](mean_over(open) == 0.5 and min_over(open, 10s) == 1)", True),
        ("always(open implies mod(min(now(), 99), 25) < 24)", False),
        ("always(max_over(age(open), 10ms) < 2999950s)", False),
        ("always(mean_over(age(open), 10ms) < 2999950s)", True),
        ("always(integral(0.1) <= 0.1 * now() or not open or open)", True),
        ("always(frequency(open, 45s) > 0)", False),
        ("always(count(open) <= 1)", True),
        ("always(integral(30 - now()) < 449.99)", False),
        ("always(integral(30 - now()) < 450.01)", True),
        ("always(now() * (60 - now()) < 899.99)", False),
        ("always[50s, inf](mean_over(age(open)) > 14.14)", True),
        ("always[51s, inf](mean_over(age(open)) > 14.9)", False),
        ("always(std_over(open, 8s) - mean_over(open, 8s) < 0.207)", False),
        ("always(std_over(open, 8s) - mean_over(open, 8s) < 0.2072)", True),
        ("always(std_over(open, 8s) < mean_over(open, 8s) + 0.207)", False),
        ("always[0, 20s](mean_over(open, 30s) == mean_over(open, 40s))", True),
        ("always(integral(std_over(open, 4s)) < 3.141)", False),
        ("always(integral(std_over(open, 4s)) < 3.142)", True),
        ("always(if(eventually[0, 5s](open), 1, 0) == open)", False),
        ("always(open or atan2(now() - 5, -1) < 3.1)", False),
    ],
)
def test_between_the_rows_of_a_door(text, expected):
    assert both(text, DOOR).holds is expected


def late_rows(first):
    return {row / 10: {"y": 0, **({"x": first if row == 2 else 1} if row >= 2 else {})} for row in range(30)}


def test_a_late_start_is_passed_over_but_a_nan_is_not():
    text = "always(y == 0 and max_over(x) < 5 and frequency(y, 1s) == 10)"
    assert both(text, late_rows(1)).holds is True
    assert both("always(y == 0 and rate(mean_over(x, 1s), 500ms) == 0)", late_rows(1)).holds is True
    assert both(text, late_rows(9)).holds is False
    assert both(text, late_rows(math.nan)).holds is None
    assert both(text.replace("(x)", "(sqrt(x))"), late_rows(-1)).holds is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("always[2s, inf](mean_over(x) < 5)", "x is unknown at 0.2 s (row 2): its sample is NaN"),
        ("always(mean_over(y, 1s, while: y > 1) < 5)", "`y > 1` has not held within its span"),
        ("always(frequency(y, 9s) > 5)", "the trace does not reach that far back"),
    ],
)
def test_an_unknown_statistic_is_explained(text, reason):
    assert reason in both(text, late_rows(math.nan)).explanation


def test_a_monitor_refuses_what_it_could_not_follow():
    with pytest.raises(qsl.Error, match="both looks ahead and changes between rows"):
        both("always(std_over(if(eventually[0, 5s](open), 1, 0), 4s) < 0.4)", DOOR)
    assert both("always(max_over(if(eventually[0, 5s](open), 1, 0), 4s) == open)", DOOR).holds is False


def test_without_time():
    trace = qsl.Trace({"x": [1.0, 2.0, 6.0]})
    assert qsl.formula("eventually(mean_over(x, 1 steps) == 4 and min_over(x) == 1)").check(trace).holds
    with pytest.raises(qsl.Error, match="has no time, which a statistic"):
        qsl.formula("mean_over(x) > 0").check(trace)


def test_endless_repeats_are_refused():
    formula = qsl.formula("always(open or mod(now(), 1ms) < 1)")
    with pytest.raises(qsl.Error, match="repeats over 100,000 times"):
        formula.check(qsl.Trace({"open": [0, 0, 0]}, time=[0, 1, 1e5]))
    monitor = formula.monitor()
    with pytest.raises(qsl.Error, match="repeats over 100,000 times"):
        for time in 0, 1e5:
            monitor.step(time, {"open": 0})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("always(max(p in ps: now() - p.stamp) < 3)", False),
        ("always(max(p in ps where p.id == 2: now() - p.stamp) < 7.1)", True),
        ("always(max_over(sum(p in ps by p.id: duration(p.stamp == 1))) < 99)", True),
        ("always(max_over(min(p in ps: now() - p.stamp)) < 6.9)", False),
    ],
)
def test_a_monitor_follows_a_reduction_between_rows(text, expected):
    monitor = qsl.formula(text).monitor()
    for time in 0, 1, 9, 9.5:
        monitor.step(time, {"ps": [{"id": 1, "stamp": time}, {"id": 2, "stamp": time + 1}]})
    assert monitor.finish() is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("always(all(p in ps: (now() - p.stamp) * (p.stamp + 6 - now()) < 8.999))", False),
        ("always(all(p in ps by p.id: (now() - p.stamp) * (p.stamp + 6 - now()) < 9.001))", True),
        ("always(all(p in ps by p.id: integral(p.stamp + 2 - now()) < 7.01))", True),
        ("always(all(p in ps by p.id: integral(p.stamp + 2 - now()) < 6.99))", False),
        ("always(max(p in ps: (now() - 4) * (2 * p.id - 3)) > 0.01)", False),
    ],
)
def test_the_curves_of_entries(text, expected):
    rows = {time: {"ps": [{"id": 1, "stamp": time}, {"id": 2, "stamp": time + 1}]} for time in (0, 1, 9, 9.5)}
    assert both(text, rows).holds is expected


@pytest.mark.parametrize("statistic", ["min", "max", "mean"])
def test_evenly_spaced_rows_over_many_blocks(statistic):
    for seed in range(30):
        rng = random.Random(seed)
        rows = [{"x": rng.uniform(1, 9)} for _ in range(rng.randint(2, 30))]
        rng.choice(rows)["x"] = rng.choice([0.5, 1e18, math.inf, math.nan])
        log, width = Log(rows, [row * TICK for row in range(len(rows))]), rng.randint(1, 7)
        span = rng.choice([core.Span(width, True), core.Span(width * TICK - rng.choice([0, 0, 7]), False)])
        term, oracle = core.Over(statistic, X, span), OnRows(log.rows, log.times)
        assert agrees(term, log, [oracle.term(term, i) for i in range(len(rows))]), seed


def test_endless_bends_are_refused(monkeypatch):
    monkeypatch.setattr("qsl.checker.cutting._MOST_BENDS", 10)
    monkeypatch.setattr("qsl.core.drift.MOST_TURNS", 10)
    formula = qsl.formula("always(open or now() * (60 - now()) < 999)")
    with pytest.raises(qsl.Error, match="curves too much"):
        formula.check(qsl.Trace({"open": [0, 0, 0]}, time=[0, 1, 99]))
    monitor = formula.monitor()
    with pytest.raises(qsl.Error, match="curves too much"):
        for time in 0, 1, 99:
            monitor.step(time, {"open": 0})
