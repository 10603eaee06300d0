"""Traces and results as data frames and pictures."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import qsl

FLOAT = "std_msgs/msg/Float64"


@pytest.fixture
def bag(tmp_path):
    """`speed` counts up at 10 Hz from 0 s, and `load` down at 20 Hz from 0.01 s."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    messages = [(100 * n, "/speed", n) for n in range(10)] + [(50 * n + 10, "/load", -n) for n in range(19)]
    with Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        topics = {name: writer.add_connection(name, FLOAT, typestore=store) for name in ("/speed", "/load")}
        for time, topic, value in sorted(messages):
            writer.write(topics[topic], time * 10**6, store.serialize_cdr(store.types[FLOAT](value), FLOAT))
    return tmp_path / "bag"


def test_a_trace_as_frames():
    columns = {"x": [None, 1, None], "mode": ["a", None, "b"], "q": np.eye(3), "scan": np.ones((3, 99))}
    trace = qsl.Trace(columns, time=[0, 0.1, 0.2])
    with pytest.warns(UserWarning, match="scan is left out"):
        frame = trace.to_pandas()
    assert list(frame) == ["time", "x", "mode", "q"]
    np.testing.assert_array_equal(frame[["time", "x"]], [[0, np.nan], [0.1, 1], [0.2, 1]])
    assert list(frame["mode"]) == ["a", "a", "b"] and list(frame["q"][1]) == [0, 1, 0]
    assert trace.to_polars("scan")["scan"].to_numpy().shape == (3, 99)


def test_a_result_has_its_own_time_axis(bag):
    trace = qsl.read_trace(bag)
    result = qsl.formula("always(speed < 7)").check(trace)
    assert len(trace.to_polars()) == len(trace.time) == 29
    frame = result.to_pandas()
    assert list(frame) == ["time", "holds", "violated", "margin", "speed"]
    assert list(frame.time) == list(result.times) == [n / 10 for n in range(10)]
    assert list(frame.holds) == list(result.truth) and list(frame.speed[frame.violated]) == [7, 8, 9]


def test_values_by_text(bag):
    result = qsl.parse("const k = 2\nformula f = always(speed < 7)")["f"].check(bag)
    assert list(result.values("speed")) == list(range(10))
    np.testing.assert_array_equal(result.values("k * speed + load"), [np.nan] + [1] * 9)
    with pytest.raises(qsl.Error, match="no signal sped"):
        result.values("sped")


def test_unknown_is_missing_and_a_signal_keeps_its_values():
    frame = qsl.formula("margin < 2").check({"margin": [1, np.nan, 5]}).to_pandas()
    assert list(frame.holds) == [True, pd.NA, False]
    np.testing.assert_array_equal(frame[["margin", "margin (signal)"]], [[1, 1], [np.nan] * 2, [-3, 5]])


def test_a_drawing_keeps_a_spike():
    x = np.zeros(50_000)
    x[31_234] = 15.07
    result = qsl.formula("always(x < 0.3)").check({"x": x})
    figure = result.plot(Figure())
    assert max(figure.axes[0].lines[0].get_ydata()) == 15.07 and "x = 15.07" in figure.get_suptitle()
    assert result._repr_png_().startswith(b"\x89PNG")


def test_a_topic_that_only_the_metadata_declares(bag, cli):
    document = yaml.safe_load((bag / "metadata.yaml").read_text())
    bumper = {"name": "/bumper", "type": "std_msgs/msg/Bool"}
    topics = document["rosbag2_bagfile_information"]["topics_with_message_count"]
    topics.append({"topic_metadata": bumper, "message_count": 0})
    (bag / "metadata.yaml").write_text(yaml.safe_dump(document))
    never = "not eventually(received(bumper))"
    output = cli("qsl", "check", "--json", "-e", never, "-e", "always(not bumper)", str(bag)).output
    asked, assumed = map(json.loads, output.splitlines())
    assert (asked["holds"], assumed["holds"]) == (True, None) and never in assumed["explanation"]
