"""A QSL test never stays unknown unnoticed, and is not stopped by what it allows for."""

import math

import pytest

import acl
from tests.acl.robots import ROBOT


def start(question, formula):
    return acl.parse("").start_form(f'(wait-until ({question} "{formula}"))', ROBOT)


def ending(question, formula, xs):
    """The outcome, and the tick on which it came."""
    run = start(question, formula)
    for tick, x in enumerate(xs):
        run.tick(tick, {"x": x, "y": 1})
        if run.outcome:
            return run.outcome, tick
    return None


@pytest.mark.parametrize(
    ("question", "formula", "bad"),
    [
        ("violated", "always(sqrt(x) < 5)", -1),
        ("violated", "always(x / x < 5)", 0),
        ("violated", "always(x - x < 5)", math.inf),
        ("violated", "always(y > 0 implies eventually[0, 9s](sqrt(x) > 5))", -1),
        ("violated", "always(ago(sqrt(x), 1s) < 5)", -1),
        ("violated", "always(at_last(y > 0, sqrt(x)) < 5)", -1),
        ("violated", "always(count(sqrt(x) > 5, 9s) < 1)", -1),
        ("violated", "always(count(next(sqrt(x) > 5), 9s) < 1)", -1),
        ("violated", "always(rate(y, 9s) < 1 and sqrt(x) < 5)", -1),
        ("violated", "always(known(x) implies sqrt(x) < 5)", -1),
        ("satisfied", "eventually(sqrt(x) > 5)", -1),
        ("holds", "sqrt(x) > 5", -1),
        ("holds", "x > 5 and historically(sqrt(x) < 5)", -1),
    ],
)
def test_arithmetic_with_no_value_is_an_error(question, formula, bad):
    assert ending(question, formula, [1, 1, bad, 1]) == ("error", 2)


@pytest.mark.parametrize(
    ("question", "formula"),
    [
        ("violated", "always(x >= 0 implies sqrt(x) < 5)"),
        ("violated", "always(known(sqrt(x)) implies sqrt(x) < 5)"),
        ("violated", "always((x < 0 or sqrt(x) < 5) and rate(y, 9s) < 1)"),
        ("violated", "always[2s, inf](at_last(x >= 0, sqrt(x)) < 5)"),
        ("violated", "always(abs(rate(x, 1s)) < 5)"),
        ("violated", "always[0, 9s](x - ago(x, 2s) < 5)"),
        ("satisfied", "always[1s, 2s](rate(x, 1s) < 5) and eventually(x > 5)"),
        ("holds", "historically[0, 1s](rate(y, 1s) < 5) and x > 5"),
        ("holds", "historically(known(rate(y, 1s)) implies rate(y, 1s) < 5) and x > 5"),
    ],
)
def test_a_warm_up_or_a_case_that_is_allowed_for_is_no_error(question, formula):
    assert ending(question, formula, [-1, -1, 1, -1, 1, 36]) == ("success", 5)


@pytest.mark.parametrize(
    ("question", "formula"),
    [
        ("satisfied", "always[0, 2s](abs(rate(x, 1s)) < 5)"),
        ("violated", "eventually[0, 2s](x > ago(x, 1s))"),
        ("violated", "y > 0 until rate(x, 1s) > 5"),
        ("violated", "rate(x, 1s) < 5"),
        ("satisfied", "always[1s, 3s](rate(x, 2s) < 5)"),
        ("satisfied", "eventually[0, 1s](rate(ago(x, 1s), 1s) < 5)"),
        ("violated", "always(y > 0) and eventually[0, 2s](rate(x, 1s) > 1)"),
        ("violated", "always(once(rate(x, 1s) > 5))"),
        ("holds", "historically(rate(x, 1s) < 5)"),
    ],
)
def test_a_test_that_its_warm_up_would_leave_unknown_for_good_is_refused(question, formula):
    with pytest.raises(acl.Error, match="still unknown when") as raised:
        start(question, formula)
    assert raised.value.diagnostics[0].place.text.startswith(("rate", "ago"))
