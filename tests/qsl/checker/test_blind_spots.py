"""A pass is in doubt where a window did not look: between steady rows, or beyond the log's ends."""

import numpy as np
import pytest

import qsl

EACH_SECOND = {"ok": [1] * 8, "bad": [1, 1, 1, 0, 1, 1, 1, 1], "go": [0, 0, 0, 0, 1, 0, 0, 0]}


def checked(text, period=1.0):
    return qsl.formula(text).check(qsl.Trace(EACH_SECOND, time=np.arange(8) * period))


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("always[200ms, 800ms](not ok)", "always[200ms, 800ms](not ok)"),
        ("not eventually[3.2s, 3.8s](not bad)", "eventually[3.2s, 3.8s](not bad)"),
        ("always(go implies historically[0, 500ms](bad))", "historically[0, 500ms](bad)"),
        ("always[1s, inf](frequency(ok, 500ms) > 1.5)", "frequency(ok, 500ms)"),
        ("always(count(ok, 500ms) >= 1)", "count(ok, 500ms)"),
        ("not (ok until[200ms, 800ms] ok)", "ok until[200ms, 800ms] ok"),
    ],
)
def test_a_window_that_falls_between_steady_rows(text, part):
    result = checked(text)
    (doubt,) = result.doubts
    assert result.holds and part in doubt and doubt.endswith("until the next row, the formula fails")


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("always[200ms, 800ms](ok)", 1),
        ("always(go implies eventually[0, 100ms](bad))", 1),
        ("always(go implies always[2s, 2s](bad))", 1),
        ("always(go implies historically[0, 50ms](ok))", 0.02),
    ],
)
def test_a_pass_that_held_values_bear_out_is_in_no_doubt(text, period):
    result = checked(text, period)
    assert result.holds and not result.doubts


def test_a_narrow_window_in_a_quantifier():
    trace = qsl.Trace({"ps": [[{"id": 1, "x": 5}]] * 8}, time=np.arange(8.0))
    result = qsl.formula("all(p in ps by p.id: always[200ms, 800ms](p.x < 1))").check(trace)
    assert result.holds and "less time than lies between rows" in result.doubts[0]


def test_a_window_that_a_term_reads_may_run_past_the_end():
    assert "ran past the end" in checked("if(always[0, 9s](ok), 1, 2) < 2").doubts[0]
    assert not checked("always(duration(once[0, 2s](go)) < 5s)").doubts
