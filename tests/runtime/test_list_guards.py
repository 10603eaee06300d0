"""Quantifiers in guards, over numbered sensors."""

import math
from dataclasses import replace

import pytest

import acl
import qsl
from runtime.guards import Guards
from tests.runtime.carts import CART

SLOTS = [f"people[{slot}].{field}" for slot in range(2) for field in ("id", "x")]
ROBOT = replace(CART, sensors=[*CART.sensors, *SLOTS])
NAN = math.nan


def judged(text, *ticks):
    """For each tick: "stop" if the guard is violated, "blind" if it cannot be evaluated, else None."""
    (guard,) = Guards([qsl.parse(f"formula safe = {text}")], ROBOT)._guards
    watcher, outcomes = acl.Watcher(guard.watch), []
    for tick, readings in enumerate(ticks):
        fires = watcher.fires(tick / 10, {"position": 0.0, **dict(zip(SLOTS, readings, strict=True))})
        outcomes.append("stop" if fires else watcher.doubt and "blind")
    return outcomes


def test_a_guard_stops_for_any_entry():
    text = (
        "always(all(p in people where known(p.id): clearance(circle(position, 0, 1), point(p.x, 0)) > 0.5))"
    )
    assert judged(text, (1, 5, None, None), (1, 4, 2, 1.25)) == [None, "stop"]


@pytest.mark.parametrize(
    "text",
    [
        "always(all(p in people: p.x > 1))",
        "always(all(p in people where known(p.id): p.x > 1))",
        "always(min(people.x) > 1)",
        "always(all(p in people by p.id: eventually[0, 1s](p.x > 1)))",
    ],
)
def test_a_guard_does_not_go_on_without_an_entrys_value(text):
    assert judged(text, (1, 5, 2, 5), (1, 5, 2, NAN)) == [None, "blind"]


def test_a_guard_follows_an_identity_from_slot_to_slot():
    text = "always(all(p in people by p.id: rate(p.x) > -15))"
    ticks = (1, 9, 2, 3), (2, 3, 1, 9), (2, 3, 3, 1), (2, 3, 3, 1), (3, 1, 2, 1)
    assert judged(text, *ticks) == [None, None, None, None, "stop"]
