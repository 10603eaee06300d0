import math
import random
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
import zstandard
from mcap.writer import IndexType
from mcap.writer import Writer as McapWriter
from scipy.spatial.transform import Rotation

from qsl import Error
from qsl.core import Signal
from qsl.core.channels import Column, Entry, Reduced, Reports, Transform
from qsl.traces import find_logs, hold, open_log, open_logs, read_trace
from qsl.traces.formats.bags import topics
from tests.qsl.traces.bags import CUSTOM, EPOCH, KINDS, write_bag
from tests.qsl.traces.reading import listed, samples

SPEED = Column("cmd_vel.linear.x")


def driving(count=200):
    for step in range(count):
        yield "/cmd_vel", "geometry_msgs/Twist", step / 10, {"linear": {"x": step}}
        if step % 4 == 0:
            yield "/estop", "std_msgs/Bool", step / 10 + 0.05, {"data": step >= 100}


def random_fields(rng):
    def several(make, count=None):
        return [make() for _ in range(rng.randrange(4) if count is None else count)]

    def word():
        return "é" * rng.randrange(2) + "w" * rng.randrange(9)

    def point():
        return {"tag": rng.randrange(256), "x": rng.random(), "y": rng.randrange(-999, 999)}

    def part():
        return {
            "name": word(),
            "points": several(point),
            "gains": several(lambda: rng.randrange(9)),
            "on": True,
        }

    return {
        "small": rng.randrange(-128, 128),
        "points": several(point),
        "count": rng.randrange(65536),
        "values": several(rng.random),
        "label": word(),
        "parts": several(part),
        "big": rng.randrange(-(2**50), 2**50),
        "words": several(word),
        "pair": several(point, 2),
        "triple": several(lambda: rng.randrange(-9, 9), 3),
        "last": rng.randrange(99) / 4,
    }


def under(value, path):
    if isinstance(value, list):
        return [entry for item in value for entry in under(item, path)]
    return under(value[path[0]], path[1:]) if path else [value]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ros1", {}),
        ("ros1", {"compression": "bz2"}),
        ("ros1", {"compression": "lz4"}),
        ("sqlite", {}),
        ("sqlite", {"compression": "file"}),
        ("sqlite", {"compression": "message"}),
        ("mcap-folder", {}),
        ("mcap-folder", {"compression": "storage"}),
        ("mcap", {"compression": "zstd"}),
        ("mcap", {"compression": "lz4", "little_endian": False}),
        ("mcap", {"use_chunking": False}),
        ("mcap", {"index_types": IndexType.NONE, "repeat_channels": False, "repeat_schemas": False}),
    ],
)
def test_every_field_of_a_custom_type(tmp_path, monkeypatch, kind, options):
    monkeypatch.setattr(topics, "_BATCH_BYTES", 8000)
    rng = random.Random(kind)
    fields = [random_fields(rng) for _ in range(60)]
    messages = [("/a/b", "demo/All", step, one) for step, one in enumerate(fields)]
    log = open_log(write_bag(tmp_path / "run", kind, messages, **options))
    assert len(log.names.all) == 20
    trace = log.whole()
    assert trace.notes == ()
    assert trace.time.tolist() == [EPOCH + step for step in range(60)]
    for name in log.names.all:
        expected = [under(one, name.split(".")[2:]) for one in fields]
        if name in log.names.arrays:
            lengths = samples(log, Reduced(name, "length"))
            assert [row[: int(n)] for row, n in zip(trace[name].tolist(), lengths, strict=True)] == expected
        else:
            assert [[value] for value in trace[name].tolist()] == expected


@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_the_messages_of_the_topics_read(tmp_path, kind):
    path = write_bag(tmp_path / "run", kind, driving())
    for log in (open_log(path), read_trace(path)):
        assert len(log.read([SPEED])) == 200
        assert len(log.read([Column("estop")])) == 50
        assert len(log.read([SPEED, Reports("estop")])) == 250
    whole = read_trace(path)
    assert listed(whole["estop.data"][:3]) == [None, 0, 0]
    assert samples(whole[:5], SPEED) == [0, 1, 2, 3]
    assert [len(part.read([SPEED])) for part in open_logs(path, split_by="estop")] == [1, 100, 99]


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("ros1", None), ("ros1", "lz4"), ("mcap", None), ("mcap", "zstd"), ("sqlite", None)],
)
def test_a_bag_cut_anywhere_gives_its_start(tmp_path, kind, compression):
    path = write_bag(tmp_path / "run", kind, driving(600), compression)
    data = (next(path.glob("*.db3")) if path.is_dir() else path).read_bytes()
    counts = []
    for size in [*range(20, len(data), len(data) // 25 + 1), len(data) - 9]:
        (tmp_path / "cut").write_bytes(data[:size])
        try:
            log = open_log(tmp_path / "cut")
            speeds = samples(log, SPEED)
        except Error:
            counts.append(0)
            continue
        assert speeds == list(range(len(speeds)))
        assert "truncated" in log.read([SPEED]).notes[0]
        counts.append(len(speeds))
    assert counts == sorted(counts)
    assert counts[-1] > 540
    assert len(set(counts)) > 10


def test_a_ros1_recorder_killed_in_its_first_chunk(tmp_path):
    data = bytearray(write_bag(tmp_path / "run.bag", "ros1", driving(), chunk_size=10**6).read_bytes())
    index_field = data.index(b"index_pos=") + 10
    data[index_field : index_field + 8] = bytes(8)
    chunk = data.index(b"    \x29\0\0\0") + 4
    (length,) = struct.unpack_from("<I", data, chunk + 45)
    data[chunk + 45 : chunk + 49] = bytes(4)
    (tmp_path / "run.bag.active").write_bytes(data[: chunk + 49 + length - 5])
    trace = open_log(tmp_path / "run.bag.active").read([SPEED])
    assert len(trace) == 199
    assert "truncated" in trace.notes[0]


def test_a_ros2_recorder_killed_with_messages_in_its_journal(tmp_path):
    (source,) = write_bag(tmp_path / "source", "sqlite", driving(5)).glob("*.db3")
    (tmp_path / "run").mkdir()
    with closing(sqlite3.connect(source)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "INSERT INTO messages SELECT id + 99, topic_id, timestamp + 1000000000, data FROM messages"
        )
        database.commit()
        for end in ("", "-wal"):
            shutil.copy(f"{source}{end}", tmp_path / "run" / f"run_0.db3{end}")
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    trace = open_log(tmp_path / "run").read([SPEED])
    assert len(trace) == 10
    assert "truncated" in trace.notes[0]
    assert before == {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_damage_is_an_error_and_never_a_crash(tmp_path, kind):
    rng = random.Random(2)
    messages = [("/a", "demo/All", step, random_fields(rng)) for step in range(20)]
    data = write_bag(
        tmp_path / "run", kind, messages, **{"enable_crcs": False} if kind == "mcap" else {}
    ).read_bytes()
    refused = 0
    for _ in range(60):
        damaged = bytearray(data)
        position = rng.randrange(len(data) - 4)
        damaged[position : position + 4] = rng.choice([b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4)])
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            samples(open_log(tmp_path / "damaged"), Reduced("a.parts.points.x", "sum"))
        except Error:
            refused += 1
    assert refused > 5


def test_a_wrong_checksum_is_reported(tmp_path):
    path = write_bag(tmp_path / "run.mcap", "mcap", driving())
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 77), struct.pack("<d", 78)))
    with pytest.raises(Error, match="checksum"):
        open_log(path).read([SPEED])


def test_a_file_compressed_in_several_frames_is_read_whole(tmp_path):
    data = write_bag(tmp_path / "run.mcap", "mcap", driving(50)).read_bytes()
    frames = (zstandard.compress(data[start : start + 3000]) for start in range(0, len(data), 3000))
    (tmp_path / "packed.mcap.zst").write_bytes(b"".join(frames))
    whole, packed = (read_trace(tmp_path / name) for name in ("run.mcap", "packed.mcap.zst"))
    assert (list(packed.time), packed.notes) == (list(whole.time), ())


def test_a_bag_in_several_files(tmp_path):
    (tmp_path / "run").mkdir()
    messages = list(driving(48))
    for part in range(12):
        write_bag(tmp_path / "run" / f"run_{part}.mcap", "mcap", messages[part * 5 : part * 5 + 5])
    (tmp_path / "other.csv").touch()
    assert list(find_logs([str(tmp_path)])) == [str(tmp_path / "other.csv"), str(tmp_path / "run")]
    assert samples(open_log(tmp_path / "run"), SPEED) == list(range(48))
    (tmp_path / "run" / "metadata.yaml").write_text("relative_file_paths:\n  - run_0.mcap\n  - run_12.mcap\n")
    with pytest.raises(Error, match=r"lacks run_12\.mcap"):
        open_log(tmp_path / "run")


def test_a_bag_that_stores_no_definitions(tmp_path):
    path = write_bag(tmp_path / "run", "sqlite", [*driving(3), ("/point", "demo/Point", 1, {"y": 7})])
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.execute("DROP TABLE message_definitions")
    assert samples(open_log(path), SPEED) == [0, 1, 2]
    assert samples(open_log(path), Reports("point")) == [1]
    with pytest.raises(Error, match=r"put its definition in .*run/demo/msg/Point.msg"):
        samples(open_log(path), "point.y")
    (path / "demo/msg").mkdir(parents=True)
    (path / "demo/msg/Point.msg").write_text(CUSTOM["demo/msg/Point"])
    assert samples(open_log(path), "point.y") == [7]


def test_idl_and_topics_that_cannot_be_decoded(tmp_path):
    idl = "=" * 80 + "\nIDL: demo/msg/Level\nmodule demo { module msg { struct Level { double value; }; }; };"
    with (tmp_path / "run.mcap").open("wb") as file:
        writer = McapWriter(file)
        writer.start()
        for topic, name, language, text, encoding in [
            ("/level", "demo/msg/Level", "ros2idl", idl, "cdr"),
            ("/loop", "demo/msg/Loop", "ros2msg", "Loop[] inner", "cdr"),
            ("/other", "Other", "protobuf", "", "protobuf"),
        ]:
            channel = writer.register_channel(
                topic, encoding, writer.register_schema(name, language, text.encode())
            )
            writer.add_message(channel, 0, b"\0\1\0\0" + struct.pack("<d", 2.5), 0)
        writer.finish()
    log = open_log(tmp_path / "run.mcap")
    assert samples(log, "level.value") == [2.5]
    for name, message in (("loop.inner", "contains itself"), ("other.x", "protobuf"), ("other", "protobuf")):
        with pytest.raises(Error, match=message):
            samples(log, name)


def test_a_recording_names_its_own_fields(tmp_path):
    messages = [("/tick", "std_msgs/String", step, {"data": text}) for step, text in enumerate(["a", "nan"])]
    log = open_log(
        write_bag(tmp_path / "run.mcap", "mcap", messages, metadata={"signals": '{"data": "my-mode"}'})
    )
    assert log.names.all == ("my-mode",)
    assert samples(log, "my_mode") == ["a", None]


def test_joints_by_name_from_two_publishers(tmp_path):
    states = [(["hip", "elbow"], [1, 2]), (["finger"], [9]), (["elbow", "hip"], [3, 4]), (["elbow"], [])]
    messages = [
        ("/joint_states", "sensor_msgs/JointState", step, {"name": names, "velocity": speeds})
        for step, (names, speeds) in enumerate(states)
    ]
    log = open_log(write_bag(tmp_path / "run.mcap", "mcap", messages))
    assert samples(log, Entry("joint_states.velocity", "elbow")) == [2, 3, None]


def test_age_reads_a_topic_and_not_those_beneath_it(tmp_path):
    messages = [("/beat", "std_msgs/Empty", 0, {}), ("/beat/slow", "std_msgs/Empty", 1, {})]
    assert len(open_log(write_bag(tmp_path / "run.bag", "ros1", messages)).read([Reports("beat")])) == 1


def ranges(stamps):
    return [
        ("/sonar", "sensor_msgs/Range", step, {"header": {"stamp": stamp}, "range": step})
        for step, stamp in enumerate(stamps)
    ]


def test_header_clock(tmp_path):
    messages = [*ranges([EPOCH + 0.5, EPOCH + 0.25]), *driving(1)]
    log = open_log(write_bag(tmp_path / "a.mcap", "mcap", messages), clock="header")
    assert samples(log, "sonar.range") == [1, 0]
    trace = log.read([Column("sonar.range"), SPEED])
    assert (trace.time - EPOCH).tolist() == [0, 0.25, 0.5]
    assert trace.notes == ("/cmd_vel has no header, so it is timed by when it was logged",)


@pytest.mark.parametrize(
    ("stamps", "message"), [([0, 0], "all zero"), ([50, 3], "backwards at message 1"), ([5, 6], "no header")]
)
def test_header_stamps_that_cannot_be_trusted(tmp_path, stamps, message):
    log = open_log(write_bag(tmp_path / "a.mcap", "mcap", [*ranges(stamps), *driving(1)]), clock="header")
    with pytest.raises(Error, match=message):
        log.read([Column("sonar.range"), SPEED])


def link(seconds, parent, child, position=(0, 0, 0), rotation=(0, 0, 0, 1), topic="/tf"):
    transform = {
        "translation": dict(zip("xyz", position, strict=True)),
        "rotation": dict(zip("xyzw", rotation, strict=True)),
    }
    stamped = {"header": {"frame_id": parent}, "child_frame_id": child, "transform": transform}
    return topic, "tf2_msgs/TFMessage", seconds, {"transforms": [stamped]}


@pytest.mark.parametrize("kind", KINDS)
def test_transforms_agree_with_matrices(tmp_path, kind):
    rng = np.random.default_rng(3)
    parents = {"odom": "map", "base": "odom", "cart": "map", "laser": "base"}
    messages, matrices, expected = [], {}, []
    for step, child in enumerate(["laser", *["odom", "base", "cart"] * 5]):
        position, rotation = rng.normal(size=3), Rotation.from_quat(rng.normal(size=4))
        topic = "/tf_static" if child == "laser" else "/tf"
        messages.append(link(step / 10, "/" + parents[child], child, position, rotation.as_quat(), topic))
        matrices[child] = np.block([[rotation.as_matrix(), position[:, None]], [np.eye(4)[3]]])
        if len(matrices) == 4:
            pose = np.linalg.inv(matrices["cart"]) @ matrices["odom"] @ matrices["base"] @ matrices["laser"]
            expected.append([*pose[:3, 3], math.atan2(pose[1, 0], pose[0, 0])])
    log = open_log(write_bag(tmp_path / "run", kind, messages))
    found = [samples(log, Transform("cart", "laser", part)) for part in ("x", "y", "z", "heading")]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-9)


def test_one_silent_link_makes_the_chain_unknown(tmp_path):
    messages = [link(step / 10, "odom", "base", (step, 0, 0)) for step in range(40)]
    messages += [link(step / 10, "map", "odom") for step in range(10)]
    messages += [link(0, "c", "d"), link(0, "e", "f"), link(0, "f", "e")]
    messages.sort(key=lambda message: message[2])
    log = open_log(write_bag(tmp_path / "run.mcap", "mcap", messages))
    base = Transform("map", "base", "x")
    found = listed(hold(log.read([base]), Signal(base)).values)
    assert found[-21:] == [19] + [None] * 20
    for frame, message in (
        ("bass", "did you mean base"),
        ("d", "does not connect"),
        ("e", "does not connect"),
    ):
        with pytest.raises(Error, match=message):
            samples(log, Transform("map", frame, "x"))


@pytest.mark.parametrize("topic", ["/tf", "/tf_static"])
def test_a_frame_follows_its_latest_parent(tmp_path, topic):
    messages = [
        link(0, "map", "table", (10, 0, 0), topic="/tf_static"),
        link(0.1, "map", "hand", (1, 0, 0)),
        link(0.2, "table", "cup", (0.5, 0, 0), topic=topic),
        link(0.3, "map", "hand", (2, 0, 0)),
        link(0.4, "hand", "cup", (0.25, 0, 0), topic=topic),
        link(0.5, "map", "hand", (3, 0, 0)),
        link(0.6, "nowhere", "cup", topic=topic),
        link(0.7, "table", "cup", (0.75, 0, 0), topic=topic),
    ]
    cup = Transform("map", "cup", "x")
    trace = open_log(write_bag(tmp_path / "run.mcap", "mcap", messages)).read([cup])
    assert listed(hold(trace, Signal(cup)).values)[2:] == [10.5, 10.5, 2.25, 3.25, None, 10.75]


def test_options_for_tables_are_not_ignored_in_silence(tmp_path):
    path = write_bag(tmp_path / "run.mcap", "mcap", driving(3))
    assert read_trace(path, time="header.stamp", rate=9).notes == (
        "a bag does not use --time and --rate; its messages are timed by when they were logged (see --clock)",
    )


def test_a_missing_signal_is_answered_with_topics_or_with_its_topics_fields(tmp_path):
    names = open_log(write_bag(tmp_path / "run.bag", "ros1", driving())).names
    with pytest.raises(Error, match=r"no signal docked; it has /cmd_vel, /estop$"):
        names.require("docked")
    with pytest.raises(Error, match=r"it has cmd_vel.linear.x, cmd_vel.linear.y, cmd_vel.linear.z$"):
        names.require("cmd_vel.linear.how_fast_it_goes_in_metres_a_second")
