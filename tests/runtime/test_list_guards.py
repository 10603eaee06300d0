"""Quantifiers in guards, over numbered sensors, and in monitors of live topics."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from mcap.reader import make_reader

import acl
import qsl
from runtime.commands import live_topics
from runtime.drivers.ros2 import watching
from runtime.guards import Guards
from tests.qsl.traces.bags import write_bag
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


def status(name, level, temperature):
    return {"name": name, "level": level, "values": [{"key": "Temperature", "value": str(temperature)}]}


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("always(all(s in diagnostics.status: s.level < s.ERROR))", True),
        ("always(all(s in diagnostics.status: s.level < s.WARN))", False),
        ('always(all(s in diagnostics.status: number(s.values["Temperature"].value) < 80))', False),
        ('always(number(diagnostics.status["cpu"].values["Temperature"].value) < 80)', True),
    ],
)
def test_live_topics_get_the_verdict_of_their_bag(tmp_path, text, verdict):
    lists = [status("cpu", 0, 50)], [], [status("motor", 1, 90), status("cpu", 0, 60)]
    messages = [
        ("/diagnostics", "diagnostic_msgs/DiagnosticArray", time, {"status": each})
        for time, each in enumerate(lists)
    ]
    path, formula = write_bag(tmp_path / "run.mcap", "mcap", messages), qsl.formula(text)
    with path.open("rb") as file:
        records = list(make_reader(file).iter_messages())
    graph = watching._Graph({each.topic: [schema.name, schema.data.decode()] for schema, each, _ in records})
    follower = watching.Follower(formula.bind, graph)
    paths = {topic: set(own.values()) for topic, own in follower.paths.items()}
    watcher, judge = (
        SimpleNamespace(_topics=graph.topics, _paths=paths),
        live_topics.TopicJudge("f", follower, False),
    )
    for time, (_, channel, record) in enumerate(records):
        fields = watching.Watcher._fields(watcher, channel.topic, record.data)
        judge.take([watching.Message(time, channel.topic, fields)], time)
    judge.end([])
    judge.finish()
    assert (judge.holds, formula.check(qsl.open_log(path)).holds) == (verdict, verdict)
