from collections import defaultdict

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from qsl.core.channels import Column, Entry, Transform
from qsl.traces import open_log, read_trace
from tests.qsl.traces.reading import samples


def test_pioneer_trials(real_data):
    trials = {path.stem: read_trace(path) for path in (real_data / "pioneer1").glob("*.csv")}
    assert len(trials) == 4
    assert all(np.median(np.diff(trial.microseconds)) == 100_000 for trial in trials.values())
    assert trials["T79"]["grip_bumper"].argmax() == 30
    assert trials["T195"]["grip_bumper"].argmax() == 25
    assert trials["T195"]["grip_front_beam"].argmax() == 13


def test_scitos(real_data):
    trace = read_trace(real_data / "logs/scitos_wall_following.csv", rate=9)
    near = np.flatnonzero(trace["s15"] < 0.5)
    assert (len(trace), len(near), near[0], trace.time[9]) == (5456, 4, 1317, 1)
    assert trace["output"][0] == "Slight-Right-Turn"


def test_motion_capture(real_data):
    trace = read_trace(real_data / "logs/freiburg1_xyz-groundtruth.txt")
    assert (len(trace), trace["tz"].max(), trace.microseconds[0]) == (3000, 1.7616, 1305031098665900)


def test_husky(real_data):
    log = open_log(real_data / "logs/husky_test1.bag")
    speeds = samples(log, "husky_velocity_controller.odom.twist.twist.linear.x")
    assert (len(speeds), round(max(speeds), 5), round(np.ptp(log.whole().time))) == (3952, 1.01663, 395)


def test_a_turtles_frame_is_where_its_pose_says(real_data):
    log = open_log(real_data / "logs/turtlesim_example.bag")
    assert samples(log, Transform("world", "turtle2", "x"))[-1] == pytest.approx(
        samples(log, "turtle2.pose.x")[-1], abs=1e-3
    )


@pytest.mark.parametrize("name", ["husky_test1.bag", "turtlesim_example.bag", "tf_example"])
def test_fields_agree_with_rosbags(real_data, name):
    messages = defaultdict(list)
    with AnyReader([real_data / "logs" / name]) as reader:
        for connection, _, data in reader.messages():
            if len(messages[connection.topic]) < 200:
                messages[connection.topic].append(reader.deserialize(data, connection.msgtype))
    log = open_log(real_data / "logs" / name)
    log.read(Entry(name, 0) if name in log.names.arrays else Column(name) for name in log.names.all)
    for signal, [(topic, path), *_] in log.sources.items():
        expected = messages[topic.name]
        if path.endswith("stamp") or signal == "rosout.topics":
            continue
        for field in path.split("."):
            expected = [getattr(value, field) for value in expected]
            if isinstance(expected[0], list | np.ndarray):
                expected = [value[0] for value in expected]
        if topic.fields[path][0].dtype == "f4":
            expected = [float(str(np.float32(value))) for value in expected]
        channel = Entry(signal, 0) if signal in log.names.arrays else Column(signal)
        assert samples(log, channel)[:200] == expected, signal
