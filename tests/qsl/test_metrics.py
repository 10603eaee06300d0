"""Metrics, against numpy and evo."""

import math

import numpy as np
import pytest

import qsl
from qsl import core

NAN = math.nan


def trace(time=None, **columns):
    rows = len(next(iter(columns.values())))
    return qsl.Trace(
        {name: np.array(each, float) for name, each in columns.items()}, time=time or list(range(rows))
    )


def measured(term, log):
    return qsl.parse("").metric(term).measure(log)


def test_metrics_agree_with_numpy_on_uneven_rows():
    rng = np.random.default_rng(0)
    time, x = np.cumsum(rng.integers(1, 400, 500)) / 1000, rng.normal(size=500)
    spec = qsl.parse(
        """stale never
        metric area = integral(x)  metric rms = rms_over(x)  metric tail = percentile_over(x, 99)
        metric above = duration(x > 1)  metric mean = area / integral(1)  metric last = x"""
    )
    held, seconds = x[:-1], np.diff(time)
    found = spec.measure(trace(list(time), x=x))
    assert dict(found) == pytest.approx(
        {
            "area": held @ seconds,
            "rms": np.average(held**2, weights=seconds) ** 0.5,
            "tail": np.percentile(x, 99),
            "above": seconds[held > 1].sum(),
            "mean": np.average(held, weights=seconds),
            "last": x[-1],
        }
    )
    assert found.to_polars().row(0, named=True) == found.to_pandas().iloc[0].to_dict() == found.row()


def test_metrics_agree_with_numpy_on_a_real_bag(real_data):
    log, name = qsl.open_log(real_data / "logs/husky_test1.bag"), "imu.data.linear_acceleration.x"
    bound, rows = qsl.formula(f"{name} > 0").read(log)
    x, seconds = rows.series(core.signals(bound.root)[0].channel).values, np.diff(rows.microseconds) / 1e6
    assert measured(f"percentile_over({name}, 99)", log).value == pytest.approx(np.percentile(x, 99))
    assert measured(f"max_over({name})", log).value == x.max()
    rms = np.average(x[:-1] ** 2, weights=seconds) ** 0.5
    assert measured(f"rms_over({name})", log).value == pytest.approx(rms, rel=1e-4)


def test_trajectory_error_agrees_with_evo():
    """The figures are evo 1.38.1's APE of the translation, unaligned, on these poses as TUM files."""
    t = np.arange(2000) / 20
    truth = np.array([5 * np.cos(t / 7), 3 * np.sin(t / 5), 0.01 * t])
    estimate = truth + np.array([0.002 * t, 0.05 * np.sin(3 * t), 0.3 * np.exp(-((t - 60) ** 2))])
    poses = {"truth": truth, "estimate": estimate}
    log = trace(
        list(t), **{f"{name}.{axis}": poses[name][i] for name in poses for i, axis in enumerate("xyz")}
    )
    for term, expected in {
        "rms_over({}, 1e9 steps)": 0.125302042,
        "mean_over({}, 1e9 steps)": 0.111488086,
        "std_over({}, 1e9 steps)": 0.057192730,
        "percentile_over({}, 50)": 0.106013474,
        "max_over({})": 0.325583498,
    }.items():
        assert measured(term.format("distance(estimate, truth)"), log).value == pytest.approx(
            expected, abs=2e-9
        )
    assert measured("rms_over(distance(estimate, truth))", log).value == pytest.approx(0.125302, rel=1e-3)


@pytest.mark.parametrize(
    ("term", "value", "coverage"),
    [
        ("integral(x)", 7, 0.75),
        ("mean_over(x)", 7 / 3, 0.75),
        ("mean_over(x, 1h)", 7 / 3, 0.75),
        ("percentile_over(x, 50)", 3, 0.75),
        ("count(x > 1)", 3, 0.75),
        ("duration(x > 1)", 2, 0.75),
        ("max_over(y, while: x < 5)", 3, 0.75),
        ("max_over(integral(x))", 7, 0.75),
        ("max_over(x, while: y != 2)", 5, 1),
        ("integral(log(-x))", NAN, 0),
        ("ago(x, 2s)", NAN, 0),
    ],
)
def test_a_gap_is_left_out_and_said_and_no_formula_passes_on_it(term, value, coverage):
    log = trace(x=[1, 2, NAN, 4, 5], y=range(5))
    found = measured(term, log)
    assert (found.value, found.coverage) == pytest.approx((value, coverage), nan_ok=True)
    assert found.is_whole == (coverage == 1)
    assert qsl.parse(f"metric m = {term} formula f = m < 99")["f"].check(log).holds is (
        found.is_whole or None
    )


def test_a_gap_that_takes_no_time_is_still_said():
    assert str(measured("max_over(x)", trace(x=[1, 2, NAN]))) == "2 (covers 99.9%)"


def test_a_warm_up_is_no_gap_but_is_not_covered():
    log = trace(x=[0, 1, 3, 4, 5])
    spec = qsl.parse("metric top = max_over(rate(x))  formula f = top == 2")
    found = spec.metrics["top"].measure(log)
    assert (found.value, found.coverage, found.is_whole) == (2, 0.75, True)
    assert spec["f"].check(log).holds


def test_a_formula_sees_the_final_value_on_every_row():
    spec = qsl.parse("metric top = max_over(x)  formula low = top < 3  formula peak = x == top  to -1s")
    log = trace(x=[1, 3, 2, 9])
    assert (spec["low"].check(log).holds, spec["peak"].check(log).first) == (False, 1)
    with pytest.raises(qsl.Error, match="no value until a log ends"):
        spec.overruled({"to": "9s"})["low"].monitor(["x"])


def test_the_word_is_still_free_for_a_column():
    assert qsl.parse("formula f = always(metric > 0) metric metric2 = metric")["f"].check(trace(metric=[1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metric x = mean_over(x) formula f = always(x < 2)", "both a metric and a signal"),
        ("metric m = x > 1", "expected a number"),
        ("metric a = b metric b = a", "in terms of itself"),
        ("metric m = percentile_over(x, 101)", "from 0 to 100"),
        ("metric m = percentile_over(x, 2s)", "before any span"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(qsl.Error, match=message):
        qsl.parse(text)["f"].check(trace(x=[0, 3]))


def test_a_percentile_follows_an_identity_and_a_late_start():
    rows = [{"p": [{"id": 1, "v": v}, {"id": 2, "v": 0}]} for v in (1, 9, 2)]
    monitor = qsl.formula("always(all(e in p by e.id: percentile_over(e.v, 50) < 5))").monitor()
    assert [monitor.step(time, row) for time, row in enumerate(rows)] == [None, False, False]
    # Only x's samples count, and not the rows on which y has one.
    monitor = qsl.formula("always(y > 0) and eventually(percentile_over(x, 50) == 5)").monitor(["x", "y"])
    for time, row in enumerate([{"y": 1}, {"x": 1}, {"y": 1}, {"y": 1}, {"x": 9}]):
        monitor.step(time / 10, row)
    assert monitor.finish()
