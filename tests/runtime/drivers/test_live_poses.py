"""`tf(...)` on live topics beside the bag of the same messages. The tests' ROS has no tf2_msgs."""

import math
from types import SimpleNamespace

import pytest
from mcap.reader import make_reader

import qsl
from runtime.commands import live_topics
from runtime.drivers.ros2 import watching
from tests.qsl.traces.bags import write_bag
from tests.qsl.traces.test_transforms import sent, transform

TURNED = (0, 0, math.sqrt(0.5), math.sqrt(0.5))
LASER = 'tf("map", "laser")'


def scene(localised_until):
    yield sent(0, transform(0, 0.5, "base", "laser"), topic="/tf_static")
    for step in range(60):
        now = step / 10
        yield sent(now, transform(100 + now, now, "odom", "base"))
        if step <= localised_until:
            yield sent(now + 0.01, transform(100 + now, 1, "map", "odom", TURNED))
    yield sent(2.05, transform(101, 99, "odom", "base"), transform(103, 99, "odom", "base", (0, 0, 0, 0)))


def live_verdict(path, formula):
    with path.open("rb") as file:
        records = list(make_reader(file).iter_messages())
    graph = watching._Graph({each.topic: [schema.name, schema.data.decode()] for schema, each, _ in records})
    follower = watching.Follower(formula.bind, graph)
    watcher = SimpleNamespace(_topics=graph.topics, _paths=dict.fromkeys(graph.topics, watching.links.FIELDS))
    judge = live_topics._Judge("formula", follower, as_json=False)
    for _, channel, record in records:
        moment = (record.log_time - records[0][2].log_time) / 1e9
        fields = watching.Watcher._fields(watcher, channel.topic, record.data)
        judge.take([watching.Message(moment, channel.topic, fields)], moment)
    judge.finish([])
    return judge.verdicts.said[0][0]


@pytest.mark.parametrize(
    ("text", "localised_until", "verdict"),
    [
        (f"always(abs({LASER}.x - 1) < 0.001 and {LASER}.y < 6.41 and {LASER}.heading > 1.57)", 60, True),
        (f"always({LASER}.y < 6.39)", 60, False),
        (f"always({LASER}.y < 7)", 20, None),
        (f"always({LASER}.y < 7 or true) and always(age({LASER}.y) < 0.5)", 20, True),
        ('always(tf("base", "laser").x == 0.5 and tf("laser", "odom").x < 0)', 20, True),
    ],
)
def test_a_live_pose_gets_the_verdict_of_its_bag(tmp_path, text, localised_until, verdict):
    path = write_bag(tmp_path / "run.mcap", "mcap", sorted(scene(localised_until), key=lambda each: each[2]))
    formula = qsl.parse(f"formula safe = {text}")["safe"]
    assert (live_verdict(path, formula), formula.check(qsl.read_trace(path)).holds) == (verdict, verdict)
