"""Transforms and lists on live topics, beside the bag of the same messages. Nothing here needs ROS."""

import math

import numpy as np
import pytest
from mcap.reader import make_reader
from scipy.spatial.transform import Rotation

import qsl
from qsl.core.channels import Transform
from runtime.commands import live_topics
from runtime.drivers.ros2 import watching
from runtime.drivers.ros2.bridge.frames import Pose, Tree
from runtime.drivers.ros2.live_poses import LivePose
from tests.qsl.traces.bags import write_bag
from tests.qsl.traces.reading import samples
from tests.qsl.traces.test_transforms import opened, sent, transform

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
    judge = live_topics.TopicJudge("formula", follower, as_json=False)
    for _, channel, record in records:
        moment, topic = (record.log_time - records[0][2].log_time) / 1e9, channel.topic
        paths = watching.links.FIELDS if topic in follower.trees else follower.paths[topic].values()
        fields = watching._fields(graph.topics[topic], paths, record.data)
        judge.take([watching.Message(moment, topic, fields)], moment)
    judge.end([])
    judge.finish()
    return judge.holds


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
def test_live_lists_get_the_verdict_of_their_bag(tmp_path, text, verdict):
    lists = [status("cpu", 0, 50)], [], [status("motor", 1, 90), status("cpu", 0, 60)]
    messages = [
        ("/diagnostics", "diagnostic_msgs/DiagnosticArray", time, {"status": each})
        for time, each in enumerate(lists)
    ]
    path, formula = write_bag(tmp_path / "run.mcap", "mcap", messages), qsl.formula(text)
    assert (live_verdict(path, formula), formula.check(qsl.open_log(path)).holds) == (verdict, verdict)


def test_transforms_chain_as_matrices_do():
    random, tree, poses = np.random.default_rng(0), Tree(), [np.eye(4)]
    for child in range(1, 12):
        parent, link = random.integers(child), np.eye(4)
        turn = Rotation.from_quat(random.normal(size=4))
        link[:3, :3], link[:3, 3] = turn.as_matrix(), random.normal(size=3)
        poses.append(poses[parent] @ link)
        tree.add(f"/{parent}", f"{child}", 0, Pose(tuple(link[:3, 3]), tuple(turn.as_quat())), False)
    for parent, child in np.ndindex(12, 12):
        pose = tree.chain(str(parent), str(child)).pose()
        expected = np.linalg.inv(poses[parent]) @ poses[child]
        assert pose.position == pytest.approx(expected[:3, 3])
        assert Rotation.from_quat(pose.rotation).as_matrix() == pytest.approx(expected[:3, :3])
    assert tree.chain("0", "elsewhere") is None


@pytest.mark.parametrize("seed", range(20))
def test_a_live_pose_has_the_samples_of_its_bag(tmp_path, seed):
    """Links move, rest, come late or malformed, and change parent. One of the two frames stands still."""
    random, messages = np.random.default_rng(seed), []
    for parent, child in [("map", "odom"), ("odom", "cart"), ("cart", "base")]:
        period, lead = random.choice([0.1, 0.25, 0.7]), random.choice([0, 0, -0.3, 1, 5])
        for step, logged in enumerate(np.arange(random.random(), 6, period)):
            if step < 2 or random.random() < 0.8:
                x, rotation = random.normal(), Rotation.random(rng=random).as_quat()
            stamp, scale = 100 + logged + lead, 1
            if step >= 2:
                stamp, scale = stamp - 0.8 * (random.random() < 0.05), 1 + (random.random() < 0.05)
            parent = "odom" if child == "base" and step == 30 else parent
            messages.append((logged, stamp, x, parent, child, rotation * scale))
    messages.sort()
    log = opened(tmp_path, [sent(logged, transform(*rest)) for logged, *rest in messages])
    for part in ("x", "heading", "pitch"):
        channel = Transform("map", "base", part)
        live, found = LivePose(channel, "never"), []
        for logged, stamp, x, parent, child, rotation in messages:
            values = [[each] for each in (parent, child, stamp * 1e9, x, 0, 0, *rotation)]
            found.append(
                live.take(round(logged * 1e6), dict(zip(watching.links.FIELDS, values, strict=True)), False)
            )
        assert [each for each in found if each is not None] == pytest.approx(samples(log, channel), abs=1e-3)


@pytest.mark.parametrize("latency", [0.001, 0.3, -0.3])
def test_two_moving_frames_are_compared_live_at_the_slower_ones_stamps(latency):
    """The base drives at 1 m/s and the cart at 3 m/s, so they are twice the time apart."""
    messages = [(step / 10, step / 10, step / 10, "base") for step in range(-10, 70)]
    messages += [(now + latency, now, 3 * now, "cart") for now in np.arange(0.05, 6)]
    live, found = LivePose(Transform("base", "cart", "x"), "never"), set()
    for logged, stamp, x, child in sorted(messages):
        values = [[each] for each in ("map", child, (100 + stamp) * 1e9, x, 0, 0, 0, 0, 0, 1)]
        sample = live.take(round(logged * 1e6), dict(zip(watching.links.FIELDS, values, strict=True)), False)
        if sample is not None and logged > 2:
            found.add(round(sample, 3))
    assert found >= {4.1, 6.1, 8.1, 10.1}
