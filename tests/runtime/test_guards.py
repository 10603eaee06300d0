"""A guard guards, or is refused before the robot moves."""

import pytest

import acl
import qsl
from runtime.control.jobs import Job
from runtime.control.loop import Loop
from runtime.guards import Guards
from runtime.recording import Defined
from tests.runtime.test_loop import CART, SCRIPT, Cart


def guards(formula):
    return Guards([qsl.parse(f"formula safe = {formula}")], CART)


def run(formula, changes=None):
    cart = Cart(changes=changes)
    job = Job(SCRIPT, form="(with-timeout 1 (drive 1))")
    return Loop(cart, guards=guards(formula)).run(job), cart.written


BRIEF = [
    "position < 2",
    "historically(position < 2)",
    "always[0s, 0s](position < 2)",
    "next(position < 2)",
    "position > 1 implies eventually[0, 1s](position > 2)",
    "always(position < 9) and position < 2",
    "position < 2 or always(position < 9)",
]


@pytest.mark.parametrize("formula", BRIEF)
def test_what_is_judged_only_at_the_start_is_refused(formula):
    with pytest.raises(acl.Error, match="inside always"):
        guards(formula)
    with pytest.raises(acl.Error, match="inside always"):
        acl.parse("").start_form(f'(wait-until (violated "{formula}"))', CART)


@pytest.mark.parametrize("action", ["drvie", "Drive", ""])
def test_an_action_that_does_not_exist_is_refused(action):
    with pytest.raises(acl.Error, match=f'has no action "{action}"') as raised:
        guards(f'always(command.wheels != "{action}")')
    assert "drive" in str(raised.value)


def test_an_activity_must_be_defined():
    for activity in ("tidy", "drive", "idle", "tidy drive", "(drive 1)"):
        guards(f'always(activity == "{activity}" implies position < 1)').require(
            Defined.by(CART, SCRIPT.module)
        )
    with pytest.raises(acl.Error, match="did you mean tidy"):
        guards('always(activity == "tidyy" implies position < 1)').require(Defined.by(CART, SCRIPT.module))


@pytest.mark.parametrize(
    ("formula", "ticks"),
    [
        ("always(position <= at_last(position > 9, position))", 0),
        ("always[300ms, inf](position <= at_last(position > 9, position))", 3),
        ("always(position > 0.15 implies eventually[0, 9s](at_last(position > 9, position) > 1))", 2),
        ("always(at_last(rate(position, 200ms) > 9, position) < 5)", 2),
        ("always(known(wall_range) or position < 9) and always(wall_range > 0)", 4),
    ],
)
def test_a_guard_that_is_unknown_past_its_warm_up_stops_the_robot(formula, ticks):
    report, written = run(formula, {4: {"wall-range": None}})
    assert (report.outcome, written) == ("error", [1] * ticks + [0])
    assert "unknown past its warm-up" in report.reason


@pytest.mark.parametrize(
    "formula",
    [
        "always[0s, 0s](position < 1) and always(position < 9)",
        "always(rate(rate(position, 200ms), 2 steps) < 9)",
        "always(count(rate(position, 200ms) > 9, 300ms) < 1)",
        "always(not once(rate(position, 200ms) > 9))",
        "always(known(wall_range) implies rate(wall_range, 200ms) < 9)",
        "always(known(at_last(position > 9, position)) implies at_last(position > 9, position) < 1)",
        "always(position > 0.35 implies always[0, 1s](position - at_last(position > 0.35, position) < 9))",
    ],
)
def test_a_guard_may_warm_up_and_need_not_know_what_cannot_matter(formula):
    assert run(formula, {4: {"wall-range": None}})[0].outcome == "timeout"
