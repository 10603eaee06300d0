import gc
import json
import math
from decimal import Decimal

import numpy as np
import pytest

import acl
from acl.engine.activities.ordering import ParallelActivity
from tests.acl.robots import ROBOT


def start(text, **options):
    return acl.parse("").start_form(text, ROBOT, **options)


def story(run):
    return [(event.kind, event.subject, event.name, event.outcome, event.text) for event in run.events]


def test_events_nest():
    run = start("(with-timeout 1 (unwind-protect (move+100) (log 1)))")
    run.tick(5, {})
    assert [event.name for event in run.events] == ["<repl>", "move+100", "move"]
    run.tick(6, {})
    assert {event.time for event in run.events} == {6}
    assert story(run) == [
        ("stop", "primitive", "move", "cancelled", "timeout"),
        ("stop", "program", "move+100", "cancelled", "timeout"),
        ("start", "cleanup", "<repl>", None, ""),
        ("log", "", "", None, "1"),
        ("stop", "cleanup", "<repl>", "success", ""),
        ("stop", "program", "<repl>", "timeout", ""),
    ]


def test_what_is_running():
    run = start("(with-interrupt ((= bump 1) (grip 1)) (parallel ahead (turn 1)))")
    assert run.tree() is None
    run.tick(0, {"bump": 0})
    assert run.activities == (("<repl>", "ahead", "move+100", "move"), ("<repl>", "turn"))
    assert run.activity == "ahead turn"
    run.tick(1, {"bump": 1})
    run.tick(3, {"bump": 1})
    assert run.activity == "grip"
    (interrupt,) = json.loads(json.dumps(run.tree()))["children"]
    shown = [(child["form"], child["state"], child["elapsed"]) for child in interrupt["children"]]
    assert shown == [("(grip 1)", "running", 2), ("parallel", "suspended", 1)]


def test_cleanup_limit_can_be_set():
    run = start("(unwind-protect (finish success) (move 1))", cleanup_limit=1)
    assert [bool(run.tick(time, {})) for time in (0, 1, 1.5)] == [True, True, False]
    assert "limit of 1 s" in run.error


def test_a_caller_cannot_disturb_the_commands():
    run = start("(move 1)")
    run.tick(0, {}).clear()
    assert run.tick(1, {}) == {"wheels": acl.Command("move", (1,))}


@pytest.mark.parametrize(
    ("time", "readings", "why"),
    [
        (math.nan, {"x": 1}, "time of this tick is nan"),
        (1, {"x": [1, 2]}, "not a number or a string"),
        (1, None, "must be a mapping by sensor name, not NoneType"),
        (1, ["x"], "must be a mapping by sensor name, not list"),
        ("soon", {"x": 1}, "must be a number of seconds, not str"),
        (1e308, {"x": 1}, "time of this tick is too large"),
    ],
)
def test_nonsense_from_the_caller_rests_everything(time, readings, why):
    run = start("(move x)")
    assert run.tick(0, {"x": 1})
    assert run.tick(time, readings) == {}
    assert run.outcome == "error" and why in run.error and "internal" not in run.error


def test_an_internal_fault_rests_everything(monkeypatch):
    run = start("(parallel (move 1) (turn 1))")
    run.tick(0, {})
    monkeypatch.setattr(ParallelActivity, "step", lambda self: {}["bug"])
    assert run.tick(1, {}) == {}
    assert run.error == "internal error: KeyError: 'bug'"
    assert [(event.kind, event.outcome) for event in run.events] == [("stop", "error")] * 3


def test_each_nested_cleanup_and_interrupt_adds_at_most_one_limit_to_a_cancel():
    def moving(seconds):
        return f"(race (wait {seconds}) (move 1))"

    form = "(move 1)"
    for _ in range(3):
        form = f"(unwind-protect {form} {moving(9.5)})"
    for sensor in "ab":
        form = f"(with-interrupt ((= {sensor} 1) {moving(9.5)}) {form})"
    run = acl.parse("").start_form(form, ROBOT)
    run.tick(0, {"a": 0, "b": 0})
    run.cancel()
    ticks = 1
    while run.tick(ticks / 2, {"a": ticks == 2, "b": ticks == 30}):
        ticks += 1
    assert run.outcome == "cancelled" and 45 < ticks / 2 <= 5 * acl.CLEANUP_LIMIT


def test_nothing_piles_up():
    run = start("""
      (with-interrupt ((= bump 1) (log "bump"))
        (repeat (unwind-protect (race ahead (turn (rate x)) (wait 2))
                  (wait-until (or (/= bump 2) (> (rate y) 0))))))""")

    def objects_after(ticks):
        for tick in ticks:
            run.tick(tick, {"x": tick, "bump": tick % 7 == 0})
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(100))
    assert objects_after(range(100, 3000)) - before < 100
    assert run.outcome is None


@pytest.mark.parametrize("nan", [np.float32("nan"), np.array(np.nan), Decimal("nan")], ids=repr)
def test_a_nan_of_any_type_is_missing_and_never_quietly_false(nan):
    run = acl.parse("").start_form("(initiate (move 1) (termination-conditions (success (< x 5))))", ROBOT)
    assert run.tick(0, {"x": nan}) == {} and "the reading of x is missing" in run.error
