import math

import pytest

import qsl

TRACE = qsl.Trace({"x": [1, 2, 9], "gappy": [1, math.nan, 1]}, time=[0, 1, 2], name="run")


def test_a_pass_is_silent(tmp_path):
    (tmp_path / "run.csv").write_text("t,x\n0,1\n")
    for log in (TRACE, tmp_path / "run.csv", {"x": [3]}):
        qsl.assert_holds("always(x < 10)", log)


@pytest.mark.parametrize(("text", "reason"), [("always(x < 5)", "x = 9"), ("always(gappy > 0)", "NaN")])
def test_a_failure_or_an_unknown_gives_the_explanation(text, reason):
    with pytest.raises(AssertionError, match=reason) as raised:
        qsl.assert_holds(qsl.formula(text), TRACE)
    assert str(raised.value) == f"run: {qsl.formula(text).check(TRACE).explanation}"


def test_strict():
    qsl.assert_holds("always(x < 0 implies x > 5)", TRACE)
    with pytest.raises(AssertionError, match="never held"):
        qsl.assert_holds("always(x < 0 implies x > 5)", TRACE, strict=True)


def test_a_file_gives_every_failure_and_cannot_be_empty():
    with pytest.raises(AssertionError, match=r"(?s)run: a fails.*run: c fails"):
        qsl.assert_holds(qsl.parse("formula a = x > 1 formula b = x > 0 formula c = x > 2"), TRACE)
    with pytest.raises(qsl.Error, match="has no formulas"):
        qsl.assert_holds(qsl.parse("const a = 1"), TRACE)


@pytest.mark.parametrize(
    "text", ["rms_over(x) < 2", "count(x > 5) == 0", "always(x > 0) and duration(x > 5) < 1s"]
)
def test_a_statistic_of_no_data_yet_is_no_pass(text):
    log = qsl.Trace({"x": [1, 9, 9]}, time=[0, 1, 2])
    with pytest.raises(AssertionError, match="only at the start"):
        qsl.assert_holds(text, log)
    qsl.assert_holds(text, qsl.Trace({"x": [1, 1, 1]}, time=[0, 1, 2]))
    qsl.assert_holds(qsl.parse("metric top = max_over(x) formula f = top == 9"), log, strict=True)
