"""Worst values and closest calls, against numpy and the plain transcription of margins."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings

import qsl
from qsl import core
from qsl.checker import Evaluation, check
from qsl.checker.measured import conjuncts
from qsl.checker.sizes import Sizes
from tests.qsl.semantics import Semantics
from tests.qsl.strategies import bound, formulas, logs, trace_of

NAN = math.nan
RUN = {
    "speed": [0.0, 0.4, 1.3, 1.2, 0.6, 9.0, 0.1, 0.0],
    "estop": [0, 0, 0, 1, 1, 0, 1, 0],
    "cap": [1, 1, 2, 2, 2, 10, 2, 2],
}


def checked(text, columns=RUN):
    rows = len(next(iter(columns.values())))
    return qsl.formula(text).check(qsl.Trace(columns, time=np.arange(rows) / 10))


def test_a_violation_may_span_blocks(monkeypatch):
    monkeypatch.setattr("qsl.checker.ranking.BLOCK", 3)
    speed = [0, 2, 3, 4, 9, 2, 0, 0, 0, 0, 0, 0, 5, 0, 2, 7]
    result = checked("always(0 <= speed < 1)", {"speed": speed})
    assert [(each.start, each.worst.value) for each in result.violations] == [(1, 9), (14, 7), (12, 5)]


def test_a_drift_is_no_near_miss():
    error = np.array([0.1, 0.301, 0.1, 0.302, 4.0, 15.07, 2.0, 0.1, 0.305, 0.31])
    zero = np.zeros(len(error))
    columns = {"estimate.x": error, "estimate.y": zero, "truth.x": zero, "truth.y": zero}
    result = checked("always(distance(estimate, truth) < 0.3)", columns)
    assert [each.worst.value for each in result.violations] == [15.07, 0.31, 0.301]
    assert "worst at 0.5 s (row 5): distance(estimate, truth) = 15.07" in result.explanation
    assert "0.302" not in result.explanation
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["size"] == summary["violations"][0]["worst"]
    assert [summary["size"][key] for key in ("value", "limit", "row", "time")] == [15.07, 0.3, 5, 0.5]


@pytest.mark.parametrize(
    ("text", "holds", "value", "row"),
    [
        ("always(speed < 1)", False, 9.0, 5),
        ("always(10 > speed)", True, 9.0, 5),
        ("not eventually(speed > 1)", False, 9.0, 5),
        ("always(speed < cap)", True, 0.4, 1),
        ("always(estop implies speed < 0.01)", False, 1.2, 3),
        ("always(estop implies speed < 5)", True, 1.2, 3),
        ("always(not estop or speed < 5)", True, 1.2, 3),
        ("always(cap < 2.01 implies speed < 5)", True, 1.3, 2),
        ("always(speed > 5 implies not estop)", True, 1.2, 3),
        ("always(not estop and speed < 1)", False, 9.0, 5),
        ("always(rises(estop) implies eventually[0, 200ms](speed < 0.5))", False, 0.6, 4),
        ("always(rises(speed > 1) implies eventually[0, 200ms](speed < 0.7))", True, 0.6, 4),
        ("eventually(speed > 10)", False, 9.0, 5),
        ("always[0, 300ms](speed < 2)", True, 1.3, 2),
        ("speed < 2 until estop", True, 1.3, 2),
        ("always(speed == 0)", False, 9.0, 5),
        ("always(historically(rate(speed, 100ms) < 100))", True, 84.0, 5),
    ],
)
def test_the_value_that_a_user_would_look_for(text, holds, value, row):
    result = checked(text)
    assert (result.holds, result.size.value, result.size.row) == (holds, pytest.approx(value), row)


@pytest.mark.parametrize(
    "text", ["always(not estop)", "eventually(estop)", "always(cap > 99 implies speed < 1)"]
)
def test_no_size_without_a_number_that_decides(text):
    assert checked(text).size is None


def test_each_requirement_has_its_closest_call():
    result = checked("always(-5 < speed < 9.5 and cap > 0)")
    assert [(each.term, each.value) for each in result.closest_calls] == [
        ("speed", 9),
        ("cap", 1),
        ("speed", 0),
    ]


@pytest.mark.parametrize(
    ("x", "holds", "value", "partial"),
    [
        ([None, None, 1, 4, 2], True, 4, False),
        ([None, None, 6, 8, 2], False, 8, False),
        ([1, 4, NAN, 3, 2], None, 4, True),
        ([1, 6, NAN, 8, 7], False, 8, True),
        ([1, 6, math.inf, 1, 7], False, math.inf, False),
    ],
)
def test_late_starts_and_gaps(x, holds, value, partial):
    result = checked("always(x < 5)", {"x": x})
    assert (result.holds, result.size.value, result.size.partial) == (holds, value, partial)
    assert ("of what is known" in result.explanation) == partial


def test_many_violations_are_in_the_order_of_their_peaks():
    x = np.random.default_rng(0).integers(0, 100, 1500).astype(float)
    result = checked("always(x < 70)", {"x": x})
    runs = [
        run for run in np.split(np.arange(len(x)), np.flatnonzero(np.diff(x < 70)) + 1) if x[run[0]] >= 70
    ]
    expected = sorted((-x[run].max(), run[0], run[x[run].argmax()]) for run in runs)
    assert [(-each.worst.value, each.start, each.worst.row) for each in result.violations] == expected
    assert f"the earliest of all begins at {runs[0][0] / 10:g} s" in result.explanation


@pytest.mark.parametrize(("limit", "holds"), [(1, False), (0.1, True)])
def test_the_entry_that_came_nearest(limit, holds):
    def tracks(*gaps):
        return [{"id": 10 + at, "gap": gap, "moves": at > 0} for at, gap in enumerate(gaps)]

    columns = {"tracks": [tracks(0, 0.9, 3), tracks(0, 0.8, 0.2), tracks(0, 2)]}
    for body in "in tracks: p.moves implies p.gap", "in tracks where p.moves: p.gap":
        result = checked(f"always(all(p {body} > {limit}))", columns)
        size = result.size
        assert (result.holds, size.value, size.row, size.offenders[0].identity) == (holds, 0.2, 1, 12)


def test_deep_windows_on_a_long_log_say_that_they_have_no_size():
    formula = qsl.formula("always(" + "eventually(x < 2 and " * 20 + "x < 3" + ")" * 21)
    assert formula.check({"x": np.ones(10)}).size.value == 1
    result = formula.check({"x": np.ones(1_000_000)})
    assert result.holds and result.size is None and "no size is given" in result.explanation


def test_the_closest_call_of_a_long_log_is_the_first_of_its_equals():
    x = np.zeros(600_000)
    x[[5, 300_000, 599_999]] = 1, 2, 2
    assert qsl.formula("always(x < 3)").check({"x": x}).size.row == 300_000


def test_a_metric_has_no_moment():
    result = qsl.parse("metric top = max_over(speed)\nformula f = top < 5")["f"].check(RUN | {"t": range(8)})
    assert result.size.value == 9 and "speed =" not in result.explanation


@settings(max_examples=150)
@given(formulas(history=False), logs(gaps=False))
def test_a_size_is_the_margin_of_its_conjunct(formula, log):
    oracle, evaluation = Semantics(log.rows, log.times), Evaluation(trace_of(log))
    margins = [oracle.margins(part, 0)[0] for part in conjuncts(formula)]
    sizes = Sizes(evaluation, formula).closest_calls(is_open=False)
    assert {size.margin for size in sizes} <= set(margins)
    if oracle.verdicts(formula)[0]:
        assert min(margins, default=0) >= 0


@settings(max_examples=100)
@given(formulas(depth=2), logs())
def test_a_size_has_the_sign_of_its_verdict(formula, log):
    result = check(bound(core.Always(formula)), trace_of(log))
    margins = [each.worst.margin for each in result.violations if each.worst]
    assert margins == sorted(margins) and max(margins, default=0) <= 0
    assert not result.holds or all(size.margin >= 0 for size in result.closest_calls)
