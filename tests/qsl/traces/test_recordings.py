"""Which files are one log, and bags whose clocks cannot be trusted."""

import gzip
import json
from pathlib import Path

import pytest
from rosbags import rosbag1

import qsl
from qsl import Error
from qsl.traces import find_logs, open_log, open_logs, read_trace
from runtime.recording import Recorder, read_header, read_ticks
from tests.qsl.traces.bags import EPOCH, KINDS, write_bag
from tests.qsl.traces.reading import samples


def speeds(start, count=10, value=None, topic="/speed"):
    return [
        (topic, "std_msgs/Float64", start + step / 10, {"data": step if value is None else value})
        for step in range(count)
    ]


def folder_of(folder, starts):
    folder.mkdir()
    for name, start in starts.items():
        write_bag(folder / name, "mcap", speeds(start, value=start))
    return folder


def found(*arguments):
    return [name.rpartition("/")[2] for name in find_logs(map(str, arguments))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("first", "second", "count", "word"),
    [(0, 0, 30, "backwards"), (0, 0, 5, "backwards"), (-EPOCH, 0, 30, "leaps"), (0, 10**6, 30, "leaps")],
)
def test_a_log_clock_that_is_set(tmp_path, kind, first, second, count, word):
    def run(start, number):
        label = ("/trial", "std_msgs/Int32", start, {"data": number})
        return [label, *speeds(start, count, number)]

    path = write_bag(tmp_path / "run", kind, [*run(first, 1), *run(second, 2)])
    for signal in ("speed", "trial"):
        with pytest.raises(Error, match=rf"{word} at message \d+ of /\w+.*--split-by resets"):
            samples(open_log(path), signal)
    for key in ("resets", "trial"):
        assert [samples(run, "speed") for run in open_logs(path, split_by=key)] == [[1] * count, [2] * count]


@pytest.mark.parametrize("kind", KINDS)
def test_topics_written_one_after_another_are_no_reset(tmp_path, kind):
    path = write_bag(tmp_path / "run", kind, [*speeds(0, 200), *speeds(5, 50, topic="/other")])
    assert samples(open_log(path), "other") == list(range(50))
    assert len(open_logs(path, split_by="resets")) == 1


def stamped(topic, logged, stamp):
    header = {"stamp": stamp, "frame_id": "map"}
    if topic != "/tf":
        return topic, "sensor_msgs/Range", logged, {"header": header, "range": 2}
    still = {"rotation": {"w": 1}}
    links = [
        {"header": header | {"stamp": 100 + logged}, "child_frame_id": "cart", "transform": still},
        {"header": header, "child_frame_id": "base", "transform": still},
    ]
    return topic, "tf2_msgs/TFMessage", logged, {"transforms": links}


@pytest.mark.parametrize(
    ("topic", "formula"), [("/sonar", "always(sonar.range > 1)"), ("/tf", 'always(tf("map", "base").x < 1)')]
)
@pytest.mark.parametrize(("shift", "word"), [(-50, "backwards"), (600, "leaps"), (EPOCH, "leaps")])
def test_stamps_that_are_set(tmp_path, topic, formula, shift, word):
    messages = [stamped(topic, step / 10, 100 + step / 10 + shift * (step >= 20)) for step in range(40)]
    path = write_bag(tmp_path / "run.mcap", "mcap", messages)
    assert qsl.formula(formula).check(path).holds
    with pytest.raises(Error, match=f"{word} at message 20 of {topic}"):
        qsl.formula(formula).check(open_log(path, clock="header"))
    runs = open_logs(path, clock="header", split_by="resets")
    assert [qsl.formula(formula).check(run).holds for run in runs] == [True, True]


@pytest.mark.parametrize(
    "stamp", [lambda time: time - 0.7, lambda time: time / 2, lambda time: time * 3, lambda time: time * 0.98]
)
def test_the_header_clock_invents_no_dropout_and_hides_none(tmp_path, stamp):
    def holds(name, count):
        sonar = [stamped("/sonar", step / 10, 50 + stamp(step / 10)) for step in range(count)]
        path = write_bag(tmp_path / name, "mcap", sorted([*sonar, *speeds(0.05, 600)], key=lambda m: m[2]))
        return qsl.formula("always(age(sonar) < 500ms)").check(open_log(path, clock="header")).holds

    assert (holds("whole.mcap", 600), holds("dies.mcap", 500)) == (True, False)


def test_stamps_that_freeze_are_a_dropout(tmp_path):
    messages = [stamped("/sonar", step / 10, 100 + min(step, 30) / 10) for step in range(200)]
    log = open_log(write_bag(tmp_path / "run.mcap", "mcap", messages), clock="header")
    assert qsl.formula("always(age(sonar) < 1s)").check(log).holds is False


def test_a_ros1_bag_with_no_definitions(tmp_path):
    with rosbag1.Writer(tmp_path / "run.bag") as writer:
        for topic, kind, md5, data in [
            ("/level", "std_msgs/msg/Int8", "0" * 32, b"\x63"),
            ("/own", "demo/msg/Level", "0" * 32, b"\x63"),
            ("/beat", "demo/msg/Beat", "d41d8cd98f00b204e9800998ecf8427e", b""),
        ]:
            writer.write(writer.add_connection(topic, kind, msgdef="", md5sum=md5), 10**9, data)
    log = open_log(tmp_path / "run.bag")
    assert (samples(log, "level"), samples(log, "beat")) == ([99], [1])
    with pytest.raises(Error, match="does not define demo/msg/Level"):
        qsl.formula("always(own < 50)").check(log)


@pytest.mark.parametrize("listing", ["[b.mcap, 'a.mcap']", "\n    - run/b.mcap\n    - run/a.mcap.zstd"])
def test_a_bag_is_what_its_metadata_lists(tmp_path, listing):
    folder = folder_of(tmp_path / "run", {"b.mcap": 0, "a.mcap": 1, "other.mcap": 2})
    (folder / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  relative_file_paths: {listing}\n")
    (folder / "notes.csv").write_text("x\n1\n")
    assert samples(open_log(folder), "speed") == [0] * 10 + [1] * 10
    assert read_trace(folder).notes == (
        f"{folder} also holds notes.csv, other.mcap: not part of the bag, so not read",
    )
    assert found(folder / "*") == ["metadata.yaml", "notes.csv", "other.mcap"]


NEWER = ["0_new_2026_06_01-10_00_00.mcap", "1_new_2026_06_01-10_00_01.mcap"]


@pytest.mark.parametrize(
    ("names", "second_start", "is_one"),
    [
        (["run_0.mcap", "run_1.mcap"], 1, True),
        (["renamed_0.mcap", "renamed_1.mcap"], 1, True),
        (NEWER, 1, True),
        (NEWER, 0, False),
        (["run_0.mcap", "run_1.mcap"], 0, False),
        (["run_0.mcap", "run_1.mcap"], 3600, False),
        (["run_0.mcap", "run_2.mcap"], 1, False),
        (["trial_1.mcap", "trial_2.mcap"], 1, False),
    ],
)
def test_parts_without_metadata_are_joined_only_if_they_follow(tmp_path, names, second_start, is_one):
    folder = folder_of(tmp_path / "run", dict(zip(names, (0, second_start), strict=True)))
    assert found(folder) == (["run"] if is_one else names)
    if is_one:
        assert samples(open_log(folder), "speed") == [0] * 10 + [1] * 10


def test_a_killed_recorder_leaves_half_its_metadata(tmp_path):
    path = write_bag(tmp_path / "run", "sqlite", speeds(0))
    (path / "metadata.yaml").write_text("rosbag2_bagfile_information: {")
    assert samples(open_log(path), "speed") == list(range(10))


@pytest.fixture(params=["csv", "mcap"])
def rotated(request, tmp_path):
    """Twelve ticks in parts, by the daemon's own recorder."""
    sample = Path(__file__).parents[2] / "runtime/recording/version1.csv"
    header = read_header(sample)
    tick = next(read_ticks(sample, header))
    with Recorder(tmp_path / f"run.{request.param}", header, rotate=1) as record:
        for step in range(12):
            record(tick._replace(time=step / 10))
    return tmp_path / f"run.{request.param}"


def test_rotated_parts_are_one_log(rotated):
    assert len(list(rotated.parent.iterdir())) == 12
    assert found(rotated.parent) == found(rotated.parent / "run*") == [rotated.name]
    trace = read_trace(rotated)
    assert (trace.time.tolist(), trace.notes) == ([step / 10 for step in range(12)], ())
    assert len(read_trace(rotated.with_stem("run.0009"))) == 3
    rotated.with_stem("run.0012").touch()
    assert "run.0012" in read_trace(rotated).notes[0]
    rotated.with_stem("run.0004").unlink()
    with pytest.raises(Error, match=r"run\.0004\.\w+ is missing"):
        read_trace(rotated)


def test_numbered_tables_are_not_parts(tmp_path):
    for name in ("run.csv", "run.0001.csv"):
        (tmp_path / name).write_text("time,x\n0,1\n")
    assert found(tmp_path) == ["run.0001.csv", "run.csv"]


START = 'time,x,mode,events\n0.0,1.0,a,"[{""event"": ""acl-recording""}]"\n0.1,2.0,a,\n'
LAST = '0.2,35.0,"é\nb","[{""event"": ""end""}]"\n'.encode()


@pytest.mark.parametrize("size", range(1, len(LAST)))
@pytest.mark.parametrize(("name", "pack"), [("run.csv", bytes), ("run.csv.gz", gzip.compress)])
def test_a_recording_with_a_torn_last_row(tmp_path, name, pack, size):
    (tmp_path / name).write_bytes(pack(START.encode() + LAST[:size]))
    trace = read_trace(tmp_path / name)
    has_every_value = LAST[:size].endswith((b'b",', b']"'))
    assert trace["x"].tolist() == [1, 2, 35][: 2 + has_every_value]
    assert "truncated" in trace.notes[0]


def test_a_later_part_with_more_signals(tmp_path):
    (tmp_path / "run.csv").write_text(START)
    mark = START.splitlines()[1].partition(",a,")[2]
    (tmp_path / "run.0001.csv").write_text(f"time,x,running.go,state,events\n2.0,3.0,1.0,on,{mark}\n")
    trace = read_trace(tmp_path / "run.csv")
    assert (trace["running.go"].tolist(), trace["state"].tolist()) == ([0, 0, 1], [None, None, "on"])
    for name, start, fields in (("a.mcap", 0, {"x": "x"}), ("a.0001.mcap", 1, {"x": "x", "y": "running.go"})):
        metadata = {"signals": json.dumps(fields), "header": "acl-recording"}
        message = ("/acl/tick", "demo/Point", start, {"x": start, "y": 1})
        write_bag(tmp_path / name, "mcap", [message], metadata=metadata)
    log = open_log(tmp_path / "a.mcap")
    assert samples(log, "running.go") == samples(log, "x") == [0, 1]


def test_one_part_does_not_hide_the_logs_beside_it(tmp_path):
    assert found(folder_of(tmp_path / "alone", {NEWER[0]: 0})) == ["alone"]
    assert found(folder_of(tmp_path / "logs", {NEWER[0]: 0, "a.mcap": 0})) == [NEWER[0], "a.mcap"]


def test_a_reset_between_listed_parts(tmp_path):
    folder = folder_of(tmp_path / "run", {"a.mcap": 5, "b.mcap": 0})
    (folder / "metadata.yaml").write_text("relative_file_paths: [a.mcap, b.mcap]")
    with pytest.raises(Error, match="backwards at message 10 of /speed"):
        read_trace(folder)
    assert [samples(run, "speed")[0] for run in open_logs(folder, split_by="resets")] == [5, 0]
