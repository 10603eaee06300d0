"""Transforms as tf2 takes them, and a simulator's clock."""

import json
import math

import numpy as np
import pytest
from mcap.writer import Writer
from scipy.spatial.transform import Rotation, Slerp

import qsl
from qsl import Error
from qsl.core import Signal
from qsl.core.channels import Column, Transform
from qsl.traces import open_log, open_logs
from qsl.traces.trace import hold
from tests.qsl.traces.bags import write_bag
from tests.qsl.traces.reading import samples

X = Transform("map", "base", "x")


def transform(stamp, x=0.0, parent="map", child="base", rotation=(0, 0, 0, 1)):
    pose = {"translation": {"x": x}, "rotation": dict(zip("xyzw", rotation, strict=True))}
    return {"header": {"stamp": stamp, "frame_id": parent}, "child_frame_id": child, "transform": pose}


def sent(logged, *transforms, topic="/tf"):
    return topic, "tf2_msgs/TFMessage", logged, {"transforms": transforms}


def opened(tmp_path, messages, clock="log"):
    in_order = sorted(messages, key=lambda message: message[2])
    return open_log(write_bag(tmp_path / "run.mcap", "mcap", in_order), clock=clock)


@pytest.mark.parametrize("clock", ["log", "header"])
@pytest.mark.parametrize(
    "odd",
    [
        transform(100.15, 9, rotation=(0, 0, 0, 0)),
        transform(100.15, 9, rotation=(0, 0, 0, 1.006)),
        transform(100.15, math.nan),
        transform(100.15, 9, parent=""),
        transform(100.15, 9, parent="/base"),
        transform(80, 9),
        transform(0, 9),
    ],
)
def test_what_tf2_ignores(tmp_path, odd, clock):
    messages = [sent(step / 10, transform(100 + step / 10, step)) for step in range(4)]
    assert samples(opened(tmp_path, [*messages, sent(0.15, odd)], clock), X) == [0, 1, 2, 3]


@pytest.mark.parametrize("age", [0.25, 2.05])
def test_a_late_transform_counts_only_at_its_stamp(tmp_path, age):
    messages = [sent(step / 10, transform(100 + step / 10, 1)) for step in range(40)]
    messages.append(sent(3.01, transform(103 - age, 9)))
    assert set(samples(opened(tmp_path, messages), X)) == {1}
    assert samples(opened(tmp_path, messages, "header"), X).index(9) == math.ceil((3 - age) * 10)


def test_the_last_kind_of_link_wins(tmp_path):
    messages = [sent(step / 10, transform(step / 10, 1)) for step in range(10)]
    messages += [sent(1, transform(0, 2), topic="/tf_static"), ("/end", "std_msgs/Empty", 30, {})]
    log = opened(tmp_path, messages)
    assert qsl.formula('always[1s, inf](tf("map", "base").x == 2)').check(log).holds


def test_namespaces(tmp_path):
    def robot(name, x):
        fixed = sent(0, transform(0, 10, child="odom"), topic=f"{name}/tf_static")
        return [fixed, sent(0, transform(0, x, parent="odom"), topic=f"{name}/tf")]

    assert samples(opened(tmp_path, robot("/a", 1)), X) == [11]
    log = opened(tmp_path, [*robot("/a", 1), *robot("/b", 2)])
    with pytest.raises(Error, match="/a/tf and /b/tf; name one"):
        samples(log, X)
    assert qsl.formula('tf("map", "base", "/b/tf").x - tf("map", "base", "a").x == 1').check(log).holds


def test_links_are_interpolated_at_their_own_stamps(tmp_path):
    rng = np.random.default_rng(1)
    stamps = [100 + np.arange(8) / 4, 100.1 + np.arange(8) / 4]
    turns, xs = [Rotation.random(8, rng) for _ in stamps], rng.normal(size=(2, 8))
    frames = [("map", "odom"), ("odom", "base")]
    messages = [
        sent(
            step / 4,
            *(transform(stamps[n][step], xs[n, step], *frames[n], turns[n][step].as_quat()) for n in (0, 1)),
        )
        for step in range(8)
    ]
    messages += [("/sonar", "sensor_msgs/Range", 1, {"header": {"stamp": 100.93}})]
    log, heading = opened(tmp_path, messages, "header"), Transform("map", "base", "heading")
    trace = log.read([X, heading, Column("sonar.range")])
    times = trace.time[1:]
    assert len(times) == 15
    outer, inner = (Slerp(stamps[n], turns[n])(times) for n in (0, 1))
    near, far = (np.interp(times, stamps[n], xs[n]) for n in (0, 1))
    expected = near + outer.as_matrix()[:, 0, 0] * far, (outer * inner).as_euler("ZYX")[:, 0]
    found = [hold(trace, Signal(channel)).values[1:] for channel in (X, heading)]
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("clock", ["log", "header"])
@pytest.mark.parametrize(("period", "phase"), [(0.1, 0), (0.1, 0.03), (0.02, 0.01), (1, 0.55)])
def test_two_moving_frames_are_compared_at_one_time(tmp_path, clock, period, phase):
    """Both drive at 1 m/s, a metre apart."""
    messages = [sent(now, transform(100 + now, now)) for now in np.arange(0, 6, 0.1)]
    leads = np.arange(phase, 6, period)
    messages += [sent(now + 0.001, transform(100 + now, now + 1, child="leader")) for now in leads]
    log = opened(tmp_path, messages, clock)
    assert qsl.formula('always(abs(tf("base", "leader").x - 1) < 0.0001)').check(log).holds


@pytest.mark.parametrize("times", [[0.35], [0.05, 1.05, 2.05]])
def test_a_frame_at_rest_holds_no_other_back(tmp_path, times):
    messages = [sent(step / 10, transform(100 + step / 10, step == 15)) for step in range(25)]
    messages += [sent(now, transform(100 + now, child="dock")) for now in times]
    assert qsl.formula('always(tf("dock", "base").x < 1)').check(opened(tmp_path, messages)).holds is False


@pytest.mark.parametrize(("count", "holds"), [(100, True), (60, None)])
def test_a_link_stamped_ahead_invents_no_dropout_of_another(tmp_path, count, holds):
    messages = [sent(step / 10, transform(102 + step / 10, child="odom")) for step in range(100)]
    messages += [sent(step / 10, transform(100 + step / 10, parent="odom")) for step in range(count)]
    formula = qsl.formula('always[2s, inf](tf("map", "base").x < 1)')
    assert formula.check(opened(tmp_path, messages, "header")).holds is holds


@pytest.mark.parametrize(("first", "holds"), [(1, True), (30, None)])
def test_a_link_stamped_ahead_starts_late_only_if_it_was_logged_late(tmp_path, first, holds):
    messages = [sent(step / 10, transform(101 + step / 10, child="odom")) for step in range(first, 100)]
    messages += [sent(step / 10, transform(100 + step / 10, parent="odom")) for step in range(100)]
    formula = qsl.formula('always(tf("map", "base").x < 1)')
    assert formula.check(opened(tmp_path, messages, "header")).holds is holds


@pytest.mark.parametrize(("latency", "holds"), [(1.5, True), (15, None)])
def test_one_topics_latency_makes_no_other_start_late(tmp_path, latency, holds):
    messages = [
        (topic, "sensor_msgs/Range", step / 10, {"header": {"stamp": stamp + step / 10}})
        for topic, stamp in [("/near", 100), ("/far", 100 - latency)]
        for step in range(200)
    ]
    log = opened(tmp_path, messages, "header")
    assert qsl.formula("always(near.range == far.range)").check(log).holds is holds
    on_time = (
        "always(age(near) < 0.2 and age(far) < 0.2 and min(frequency(near, 1s), frequency(far, 1s)) > 8)"
    )
    assert qsl.formula(on_time).check(log).holds is bool(holds)


@pytest.mark.parametrize(("stop", "holds"), [(100, True), (95, False)])
def test_a_link_stamped_ahead_invents_no_standstill_at_the_end(tmp_path, stop, holds):
    messages = [sent(step / 10, transform(101 + step / 10, child="odom")) for step in range(100)]
    messages += [sent(step / 10, transform(100 + step / 10, min(step, stop), "odom")) for step in range(100)]
    log = opened(tmp_path, messages, "header")
    for frame in ("map", "odom"):
        assert qsl.formula(f'always(rate(tf("{frame}", "base").x, 200ms) > 5)').check(log).holds is holds


@pytest.mark.parametrize("clock", ["log", "header"])
@pytest.mark.parametrize("latency", [0.001, 0.7, -0.7])
def test_a_dip_between_the_slower_frames_stamps_is_seen(tmp_path, clock, latency):
    messages = [
        sent(1 + step / 50, transform(100 + step / 50, step / 50 + 0.8 * (step == 127)))
        for step in range(300)
    ]
    messages += [sent(1 + now + latency, transform(100 + now, now + 1, child="leader")) for now in range(7)]
    result = qsl.formula('always(tf("base", "leader").x > 0.5)').check(opened(tmp_path, messages, clock))
    assert (result.holds, result.size.value) == (False, pytest.approx(0.2))


def test_a_link_outside_the_chain_may_have_any_clock(tmp_path):
    messages = [
        sent(step / 10, transform(step % 20, child="cart"), transform(1e9 + step / 10)) for step in range(50)
    ]
    assert qsl.formula('always(tf("map", "base").x == 0)').check(opened(tmp_path, messages, "header")).holds


@pytest.mark.parametrize("clock", ["log", "header"])
@pytest.mark.parametrize("is_list", [False, True])
def test_foxgloves_transforms(tmp_path, clock, is_list):
    links = [(0, "odom", "base", 10), *((step, "map", "odom", step) for step in range(4))]
    with (tmp_path / "run.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("/tf", "json", 0)
        for step, parent, child, x in links:
            one = {"timestamp": {"sec": 100 + step, "nsec": 0}, "parent_frame_id": parent}
            one |= {"child_frame_id": child, "translation": {"x": x, "y": 0, "z": 0}}
            one |= {"rotation": {"x": 0, "y": 0, "z": 0, "w": 1}}
            data = json.dumps({"transforms": [one]} if is_list else one).encode()
            writer.add_message(channel, step * 10**9, data, 0)
        writer.finish()
    assert samples(open_log(tmp_path / "run.mcap", clock=clock), X) == [10, 11, 12, 13]


def simulated(start, speed):
    """Ten seconds at half speed, with a clock that ticks less often than the robot reports."""
    ticks = [("/clock", "rosgraph_msgs/Clock", start + step / 2, {"clock": step / 4}) for step in range(21)]
    places = [
        ("/x", "std_msgs/Float64", start + step / 10, {"data": speed * step / 20}) for step in range(103)
    ]
    return ticks + places


def test_the_simulators_clock(tmp_path):
    formula = qsl.formula("always[100ms, inf](abs(rate(x) - 2) < 0.001)")
    assert formula.check(opened(tmp_path, simulated(0, 2), "sim")).holds
    log = opened(tmp_path, simulated(0, 2) + simulated(11, 3), "sim")
    with pytest.raises(Error, match=r"backwards at message 21 of /clock.*--split-by resets"):
        formula.check(log)
    runs = open_logs(tmp_path / "run.mcap", clock="sim", split_by="resets")
    assert [formula.check(run).holds for run in runs] == [True, False]
    with pytest.raises(Error, match="needs one /clock"):
        formula.check(opened(tmp_path, simulated(0, 2)[21:], "sim"))
