import csv
import json
import math
import os
import random
import resource
import shutil
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

import qsl
from acl import Command
from runtime.control.replay import replay
from runtime.process.link import Child
from runtime.recording import BackgroundRecorder, Header, Recorder, Table, Tick, read_header, read_ticks
from tests.runtime.bench import until
from tests.runtime.carts import CART

HEADER = Header(replace(CART, sensors=["position", "wall-range", "Wall_Range 2", "mode"]), 0.1, text={"mode"})
both_formats = pytest.mark.parametrize("suffix", [".csv", ".mcap"])


def tick(row, readings, **more):
    commands = {"wheels": Command("drive", (row / 7,)), "horn": Command("beep")} if row % 2 else {}
    return Tick(row / 10, readings, "go", commands, {"cart.x": row / 3}, [])._replace(**more)


TICKS = [
    tick(0, {"position": 0.1 + 0.2, "wall-range": math.inf}),
    tick(1, {"position": 1e-320, "mode": "=dock"}, events=[{"event": "log", "text": 'a "b",\nc'}]),
    tick(2, {"wall-range": 5.0}),
]


def record(path, ticks, **options):
    with Recorder(path, HEADER, **options) as recorder:
        for each in ticks:
            recorder(each)
    return path


def read(path):
    return list(read_ticks(path, read_header(path)))


@both_formats
@settings(max_examples=40)
@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(HEADER.robot.sensors),
            st.floats(allow_nan=False)
            | st.text(max_size=5)
            | st.sampled_from(["NaN", "12", "", "'", "\r\n"]),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_every_reading_comes_back_exactly(tmp_path_factory, suffix, rows):
    ticks = [tick(row, readings) for row, readings in enumerate(rows)]
    again = read(record(tmp_path_factory.mktemp("exact") / f"run{suffix}", ticks))
    assert again == ticks
    assert [repr(sorted(each.readings.items())) for each in again] == [
        repr(sorted(row.items())) for row in rows
    ]


def test_csv_is_a_plain_table(tmp_path):
    with record(tmp_path / "run.csv", TICKS).open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == [
        *("time", *HEADER.robot.sensors, "activity"),
        *("command.wheels", "command.horn", "command.drive.speed", "cart.x", "events"),
    ]
    assert [row["command.wheels"] for row in rows] == ["rest", "drive", "rest"]
    assert rows[1]["mode"] == "'=dock"
    assert json.loads(rows[0]["events"])[0]["version"] == 2


@both_formats
def test_files_and_memory_give_the_same_trace(tmp_path, suffix):
    table = Table(HEADER)
    for each in TICKS:
        table(each)
    in_memory, stored = table.trace(), qsl.read_trace(record(tmp_path / f"run{suffix}", TICKS))
    assert set(stored) - {"time", "events"} == set(in_memory)
    assert list(stored.time) == list(in_memory.time)
    for name in in_memory:
        np.testing.assert_array_equal(stored[name], in_memory[name], name)
    assert math.isnan(stored["position"][2])  # missing, not held
    assert list(stored["mode"]) == [None, "=dock", None]


def test_other_libraries_decode_the_mcap(tmp_path):
    path = record(tmp_path / "run.mcap", TICKS)
    with path.open("rb") as file:
        summary = make_reader(file, validate_crcs=True).get_summary()
    assert (summary.channels[1].message_encoding, summary.schemas[1].encoding) == ("cdr", "ros2msg")
    with AnyReader([path]) as reader:
        messages = [(time, reader.deserialize(data, link.msgtype)) for link, time, data in reader.messages()]
    time, second = messages[1]
    assert (time, second.position, second.mode) == (100_000_000, 1e-320, "=dock")
    assert (second.command_drive_speed, second.cart_x) == (1 / 7, 1 / 3)


def test_a_long_mcap_is_indexed_in_constant_memory(tmp_path):
    def write(rows):
        for row in rows:
            recorder(tick(row, {"position": row}))
            recorder.flush()

    with Recorder(tmp_path / "run.mcap", HEADER) as recorder:
        write(range(1000))
        before = sys.getallocatedblocks()
        write(range(1000, 3000))
        assert sys.getallocatedblocks() - before < 2000
    with recorder.path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert (
            len(reader.get_summary().chunk_indexes) == reader.get_summary().statistics.message_count == 3000
        )
        found = islice(reader.iter_messages(reverse=True), 2)
        assert [message.log_time for *_, message in found] == [2999 * 10**8, 2998 * 10**8]


@both_formats
def test_a_file_cut_anywhere_gives_the_ticks_before_the_cut(tmp_path, suffix):
    path, ticks, ends = tmp_path / f"run{suffix}", [tick(row, {"position": row}) for row in range(4)], []
    with Recorder(path, HEADER) as recorder:
        for each in ticks:
            recorder(each)
            recorder.flush()
            ends.append(path.stat().st_size)
    whole = path.read_bytes()
    for size in range(ends[0], len(whole), 7):
        path.write_bytes(whole[:size])
        found = read(path)
        assert found == ticks[: len(found)]
        assert len(found) >= sum(end <= size for end in ends)


@both_formats
def test_damage_is_reported(tmp_path, suffix):
    path = record(tmp_path / f"run{suffix}", TICKS)
    data = path.read_bytes()
    path.write_bytes(
        data.replace(b",5.0,", b",x,") if suffix == ".csv" else data[:200] + bytes(9) + data[209:]
    )
    with pytest.raises(qsl.Error, match=r"row 2|damaged"):
        read(path)


@both_formats
def test_nothing_is_overwritten_unasked(tmp_path, suffix):
    path = record(tmp_path / f"run{suffix}", TICKS)
    with pytest.raises(qsl.Error, match="it exists"):
        record(path, TICKS[:1])
    assert read(record(path, [], overwrite=True)) == TICKS
    assert read(record(path, TICKS[:1], overwrite=True)) == TICKS[:1]
    assert not record(tmp_path / f"empty{suffix}", []).exists()


@both_formats
def test_rotation_loses_nothing_and_each_part_stands_alone(tmp_path, suffix):
    ticks = [tick(row, {"position": math.sin(row), "mode": "roam"}) for row in range(60)]
    with Recorder(tmp_path / f"run{suffix}", HEADER, rotate=4000) as recorder:
        for each in ticks:
            recorder(each)
            recorder.flush()
    parts = sorted(tmp_path.glob("run.0*"))
    assert parts
    assert all(path.stat().st_size < 8000 for path in tmp_path.iterdir())
    assert read(recorder.path) == ticks
    assert len(qsl.read_trace(recorder.path)) == len(ticks)
    assert read(parts[-1]) == ticks[-len(qsl.read_trace(parts[-1])) :]
    with pytest.raises(qsl.Error, match="part of an earlier recording"):
        record(recorder.path, TICKS, overwrite=True)


@both_formats
def test_large_parts_are_one_log_and_a_missing_one_is_named(tmp_path, suffix):
    rng = random.Random(0)
    ticks = [tick(row, {"position": 1.0, "mode": rng.randbytes(20_000).hex()}) for row in range(20)]
    path = tmp_path / f"run{suffix}"
    with Recorder(path, HEADER, rotate=100_000) as recorder:
        for each in ticks:
            recorder(each)
            recorder.flush()
    assert len(qsl.read_trace(path)) == len(read(path)) == len(ticks)
    (tmp_path / f"run.0001{suffix}").unlink()
    for reader in (qsl.read_trace, read):
        with pytest.raises(qsl.Error, match=f"run.0001{suffix} is missing"):
            reader(path)


@both_formats
def test_the_background_recorder_writes_the_same_file(tmp_path, suffix):
    with BackgroundRecorder(Recorder(tmp_path / f"behind{suffix}", HEADER)) as recorder:
        for each in TICKS:
            recorder(each)
    assert (tmp_path / f"behind{suffix}").read_bytes() == record(
        tmp_path / f"run{suffix}", TICKS
    ).read_bytes()


def test_a_slow_sync_holds_back_no_tick_from_the_file(tmp_path, monkeypatch):
    done = tmp_path / "done"
    monkeypatch.setattr(os, "fsync", lambda _: until(done.exists, timeout=60))
    with BackgroundRecorder(Recorder(tmp_path / "run.csv", HEADER)) as recorder:
        for row in range(2):
            recorder(tick(row, {"position": 1234.0 + row}))
            until(lambda row=row: str(1234 + row) in (tmp_path / "run.csv").read_text())
        done.touch()


def test_a_disk_that_was_full_from_the_start_is_left_no_empty_file(tmp_path):
    def on_a_full_disk(link):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        try:
            record(tmp_path / "run.mcap", TICKS)
        except qsl.Error as error:
            link.send(str(error))

    assert "File too large" in Child(on_a_full_disk).finish(timeout=30)[0]
    assert not list(tmp_path.iterdir())


@both_formats
@pytest.mark.parametrize(("version", "ticks"), [(1, 6), (2, 7)])
def test_every_released_version_still_replays(suffix, version, ticks):
    path = Path(__file__).with_name(f"version{version}{suffix}")
    (comparison,) = replay(path)
    assert (comparison.difference, comparison.ticks, comparison.outcome) == (None, ticks, "success")
    assert len(qsl.read_trace(path)) == ticks


@pytest.mark.parametrize("ending", [b"", b"\n", b"\0" * 50])
def test_a_torn_last_row_is_left_out_with_a_note(tmp_path, ending):
    last = tick(3, {"mode": "größe\nzwei"}, events=[{"event": "log", "text": "x"}])
    intact = record(tmp_path / "intact.csv", TICKS).stat().st_size
    path = record(tmp_path / "run.csv", [*TICKS, last])
    whole = path.read_bytes()
    for size in range(intact + 1, len(whole) - 4):
        path.write_bytes(whole[:size] + ending)
        notes = []
        found = list(read_ticks(path, read_header(path), notes.append))
        # A line break just where the events begin makes a whole row that has none.
        assert found[:3] == TICKS
        assert len(found) == 4 or notes == [f"{path} is truncated; only its intact part was read"]
        assert len(found) == 3 or (ending == b"\n" and whole[:size].rstrip(b'"').endswith(b"1.0,"))


LATER = tick(
    3,
    {},
    events=[{"event": "run", "programs": ["dock", "undock"]}],
    running=("dock",),
    variables={"count": 2.0, "room": "lab", "route": ((1.0, "a"), (2.0, "b")), "done": True},
)


@both_formats
def test_a_later_program_gets_columns_in_the_same_file_and_in_memory(tmp_path, suffix):
    ticks, table = [*TICKS, LATER, tick(4, {})], Table(HEADER)
    path = record(tmp_path / f"run{suffix}", ticks)
    for each in ticks:
        table(each)
    assert read(path) == ticks
    assert list(tmp_path.iterdir()) == [path]
    for trace in (qsl.read_trace(path), table.trace()):
        assert (list(trace["running.dock"]), any(trace["running.undock"])) == ([0, 0, 0, 1, 0], False)
        assert [trace[f"variable.{name}"][3] for name in LATER.variables] == [2, "lab", 2, 1]
        assert math.isnan(trace["variable.count"][4])


@both_formats
def test_no_tick_waits_for_a_long_rewrite_and_closing_leaves_one_file(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("runtime.recording.files.MOST_REWRITTEN", 2)
    ticks = [*TICKS, LATER, tick(4, {}), tick(5, {}), tick(6, {}, running=("last",))]
    with Recorder(path := tmp_path / f"run{suffix}", HEADER) as recorder:
        for each in ticks:
            recorder(each)
        recorder.flush()
        assert (read(path), len(list(tmp_path.iterdir()))) == (ticks, 3)
    assert (read(path), list(tmp_path.iterdir())) == (ticks, [path])
    assert list(qsl.read_trace(path)["running.last"]) == [0] * 6 + [1]


@both_formats
@pytest.mark.parametrize("noticed_by", ["flush", "close"])
@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.rename(path.with_name("trash")),
        lambda path: Path(shutil.copy(path, path.with_name("edited"))).replace(path),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(bytes(path.stat().st_size)),
        lambda path: path.write_bytes(b"a longer file" * 10_000),
    ],
)
def test_a_file_that_is_taken_away_is_a_fault(tmp_path, suffix, noticed_by, harm):
    with Recorder(tmp_path / "logs" / f"run{suffix}", HEADER) as recorder:
        recorder(TICKS[0])
        recorder.flush()
        harm(recorder.path)
        with pytest.raises(qsl.Error, match=r"deleted|cut it short"):
            recorder(TICKS[1])
            getattr(recorder, noticed_by)()


@both_formats
def test_finished_parts_may_be_deleted(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("runtime.recording.files.MOST_REWRITTEN", 2)
    with Recorder(tmp_path / f"run{suffix}", HEADER) as recorder:
        for each in [*TICKS, LATER]:
            recorder(each)
        recorder.path.unlink()
    assert read(tmp_path / f"run.0001{suffix}") == [LATER]


@both_formats
def test_a_long_file_is_followed_by_a_wider_part(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("runtime.recording.files.MOST_REWRITTEN", 2)
    monkeypatch.setattr("runtime.recording.files.MOST_JOINED", 2)
    path = record(tmp_path / f"run{suffix}", [*TICKS, LATER])
    assert read(path) == [*TICKS, LATER]
    assert read(tmp_path / f"run.0001{suffix}") == [LATER]
    assert list(qsl.read_trace(path)["running.dock"]) == [0, 0, 0, 1]


def test_a_newer_version_is_refused(tmp_path):
    path = record(tmp_path / "run.csv", TICKS)
    path.write_text(path.read_text().replace('""version"":2', '""version"":3'))
    with pytest.raises(qsl.Error, match="version 3"):
        read(path)


def test_a_long_event_is_read_without_changing_the_callers_csv_limit(tmp_path):
    path, events = tmp_path / "run.csv", [{"event": "log", "text": "x" * 200_000}]
    with Recorder(path, HEADER) as record:
        record(tick(0, {"position": 1.0}, events=events))
    before = csv.field_size_limit(1000)
    try:
        (read,) = read_ticks(path, read_header(path))
    finally:
        assert csv.field_size_limit(before) == 1000
    assert read.events == events
