"""Faults that users of other monitors report. A trace is one character a row."""

import math

import numpy as np
import pytest

import qsl


def digits(**columns):
    return qsl.Trace({name: [math.nan if c == "?" else int(c) for c in row] for name, row in columns.items()})


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("eventually(a and next(b))", {"a": "001", "b": "000"}, "000"),
        ("not a until[0, 1 steps] a", {"a": "01"}, "11"),
        ("a weak_until b", {"a": "11", "b": "00"}, "11"),
        ("eventually[0, 50 steps](a)", {"a": "010"}, "110"),
        ("always(a) and weak_next(false) and not next(true) and once(a)", {"a": "1"}, "1"),
        ("a release b", {"a": "0100", "b": "1101"}, "1101"),
        ("always[70, 1000000000000 steps](a)", {"a": "000"}, "111"),
    ],
)
def test_truth(text, columns, expected):
    assert "".join(str(int(holds)) for holds in qsl.formula(text).check(digits(**columns)).truth) == expected


def test_a_second_check_agrees_and_the_input_is_left_alone():
    values, time = np.array([0.0, 1.0, math.nan, 1.0]), np.arange(4.0)
    values.flags.writeable = time.flags.writeable = False
    trace = qsl.Trace({"a": values}, time=time)
    formula = qsl.formula("eventually[0, 50 steps](a) and once[0, 1s](ago(a, 1s) > 0 or a < 1)")
    assert formula.check(trace).summary() == formula.check(trace).summary()
    np.testing.assert_array_equal(formula.margin(trace), formula.margin(trace))
    np.testing.assert_array_equal(trace["a"], [0, 1, math.nan, 1])


def test_a_misspelt_signal_is_an_error():
    with pytest.raises(qsl.Error, match="did you mean speed"):
        qsl.formula("always(not sped > 1)").check(digits(speed="00"))


@pytest.mark.parametrize(
    "text", ["always(a < 2)", "always(not a > 2)", "always(a != 2)", "always(max(a, 1) < 2)"]
)
def test_nan_is_never_a_pass(text):
    result = qsl.formula(text).check(digits(a="1?1"))
    assert result.holds is None and not result
    assert math.isnan(qsl.formula(text).margin(digits(a="1?1"))[0])


def test_a_gap_that_cannot_matter_leaves_the_verdict_alone():
    assert qsl.formula("always(a < 2)").check(digits(a="1?3")).holds is False
    assert qsl.formula("always(a < 2 or b)").check(digits(a="1?1", b="010")).holds is True


@pytest.mark.parametrize(
    ("text", "holds"), [("a > 1", False), ("a >= 1", True), ("not a > 1", True), ("a == 1", True)]
)
def test_a_verdict_does_not_come_from_a_margin_of_zero(text, holds):
    assert qsl.formula(text).margin(digits(a="1")).tolist() == [0]
    assert qsl.formula(text).check(digits(a="1")).holds is holds


def test_bounces_are_counted():
    def bounces(count):
        return "true" if count == 0 else f"eventually(p and (p until (not p and {bounces(count - 1)})))"

    trace = digits(p="0110" * 5 + "0" * 60 + "10")
    assert [qsl.formula(bounces(count)).check(trace).holds for count in (6, 7)] == [True, False]


@pytest.mark.parametrize(
    ("text", "message", "at"),
    [
        ("x > 0 and eventually[0, 1s](x > 1)", "no time.*bound in seconds", "eventually[0, 1s](x > 1)"),
        ("rate(x, 2 steps) > 0", "no time.*rate", "rate(x, 2 steps)"),
        ("age(x) < 1", "no time.*age", "age(x)"),
        ("count(x > 0, 1s) < 1", "no time.*span in seconds", "count(x > 0, 1s)"),
        ("x > 0 release[0, 1s] x > 1", "no time", "x > 0 release[0, 1s] x > 1"),
        ("x > 0 and mode > 1", 'mode holds text.*"idle"', "mode > 1"),
        ('x > 0 and x == "idle"', "x holds numbers", 'x == "idle"'),
        ("ago(if(allen{b}(i, i), 1, 0), 1 step) < 1", "i has a length of 0 at row 1", "allen{b}(i, i)"),
        ("allen{b}(i, i)", "i has a length of 0 at row 1", "allen{b}(i, i)"),
    ],
)
def test_a_trace_that_does_not_fit_is_an_error_at_the_part_that_needs_more(text, message, at):
    trace = qsl.Trace({"x": [1, 2], "mode": ["idle", "run"], "i.lo": [0, 1], "i.hi": [1, 1]})
    for evaluate in (qsl.formula(text).check, qsl.formula(text).margin):
        with pytest.raises(qsl.Error, match=message) as caught:
            evaluate(trace)
        assert caught.value.diagnostics[0].place.text == at


def test_an_empty_trace_is_an_error():
    with pytest.raises(qsl.Error, match="empty"):
        qsl.formula("always(x > 0)").check({"x": []})
