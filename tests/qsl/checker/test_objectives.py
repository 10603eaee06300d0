"""Objectives against the checker's verdict, which has an oracle of its own."""

import pytest
from hypothesis import given, settings

import qsl
from qsl.checker import check
from qsl.checker.objectives import Gauge, objectives
from tests.qsl.strategies import bound, formulas, logs, trace_of


@settings(max_examples=150)
@given(formulas(), logs())
def test_some_objective_is_met_just_where_the_formula_fails(root, log):
    result = check(bound(root), trace_of(log))
    gauge = Gauge(result, was_cut=False)
    if result.start == 0:  # after a late start the checker passes over early gaps, and a guide need not
        met = [min(gauge.margins(objective)) > 0 for objective in objectives(root)]
        assert any(met) == (result.holds is False)
    assert result.holds is False or result.start or Gauge(result, was_cut=True).may_hold(root)


def margins(text, **columns):
    result = qsl.formula(text).check(qsl.Trace(columns, time=range(len(columns["x"]))))
    return [Gauge(result, was_cut=False).margins(objective) for objective in objectives(result.bound.root)]


def test_each_conjunct_has_its_own_margin_and_a_conclusion_counts_where_its_premise_does_best():
    assert margins("always(x < 10 and y < 0.5)", x=[1, 7, 3], y=[0, 0.25, 0.1]) == [[-3], [-0.25]]
    assert margins("always(x > 9 implies y < 5)", x=[1, 7, 3], y=[4, 1, 2]) == [[-2, -4]]
    assert margins("always(x > 2 implies y < 5)", x=[1, 7, 4], y=[4, 1, 2]) == [[5, -3]]


def test_a_flag_that_answers_later_is_nearer_to_missing_its_deadline():
    late, early = (margins("eventually[0, 5s](x == 1)", x=[0] * n + [1] * (9 - n))[0][0] for n in (4, 1))
    assert early < late < 0


@pytest.mark.parametrize(
    ("text", "may_hold"),
    [
        ("always(x > 1 implies eventually[0, 2s](x < 1))", True),
        ("x < 5 until[0, 9s] x > 5", True),
        ("x < 1 until[0, 9s] x > 5", False),
        ("eventually[0, 2s](x > 5)", False),
        ("eventually(x > 5)", False),
        ("always[0, 9s](x < 1)", False),
    ],
)
def test_a_failure_that_rests_on_a_window_cut_short_is_open(text, may_hold):
    result = qsl.formula(text).check(qsl.Trace({"x": [0, 0, 0, 2]}, time=range(4)))
    assert (result.holds, Gauge(result, was_cut=True).may_hold(result.bound.root)) == (False, may_hold)
