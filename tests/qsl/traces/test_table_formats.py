"""Feather, HDF5, spreadsheets, LeRobot data sets and users' own formats; and files that we cannot read."""

import datetime
import gzip
import json
import re
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import qsl
from qsl.traces import find_logs
from qsl.traces.formats import own

TABLE = {"time": [0.0, 0.1, 0.2], "speed": [0.5, 12.6, 1.0], "mode": ["idle", "go", "go"]}


def holds(text, log):
    return qsl.formula(text).check(log).holds


def write_feather(path, table, opener=pa.ipc.new_file):
    table = pa.table(table)
    with opener(str(path), table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, 2)
    return path


def write_stream(path, table):
    return write_feather(path, table, pa.ipc.new_stream)


def write_hdf5(path, datasets, **options):
    with h5py.File(path, "w", **options) as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def write_user_block(path, table):
    return write_hdf5(path, table, userblock_size=512)


def write_compound(path, table):
    kinds = [("time", ">f8"), ("speed", "f4"), ("mode", "S8")]
    return write_hdf5(path, {"log": np.array(list(zip(*table.values(), strict=True)), kinds)})


def write_sheets(path, sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


def rows_of(table):
    return [list(table), *zip(*table.values(), strict=True)]


def write_sheet(path, table):
    return write_sheets(path, {"run": rows_of(table)})


WRITERS = [write_feather, write_stream, write_hdf5, write_user_block, write_compound, write_sheet]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("name", ["log", "log.csv"])
def test_a_table_is_the_same_in_every_format_whatever_its_name(tmp_path, write, name):
    trace = qsl.read_trace(write(tmp_path / name, TABLE))
    assert {name: trace[name].tolist() for name in trace} == TABLE
    assert trace.time.tolist() == TABLE["time"]


@pytest.mark.parametrize("write", WRITERS)
def test_time_that_runs_backwards_and_a_cut_file_are_errors(tmp_path, write):
    path = write(tmp_path / "log", TABLE | {"time": [0.0, 0.2, 0.1]})
    with pytest.raises(qsl.Error, match=r"row 2.*backwards"):
        qsl.read_trace(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(qsl.Error, match=r"cannot read \S+ as"):
        qsl.read_trace(path)


def test_hdf5_arrays_constants_and_what_does_not_fit(tmp_path):
    datasets = {
        "obs/qpos": np.arange(6.0).reshape(3, 2),
        "obs/timestamp": np.array([[0], [0.1], [0.2]], np.float32),
        "obs/pose": np.ones((3, 2, 2)),
        "obs/image": np.zeros((3, 64, 64, 3), np.uint8),
        "done": [False, False, True],
        "states": np.zeros(4),
        "mass": 2.5,
        "id": np.full(3, 2**60 + 1),
    }
    path = write_hdf5(tmp_path / "a.h5", datasets)
    assert holds(
        "eventually[200ms, 200ms](done and obs.qpos[1] == 5 and mass == 2.5 and sum(obs.pose) == 4)", path
    )
    problems = {
        "states": "4 rows",
        "max(obs.image)": "image",
        "obs.pose[1]": "lists within",
        "id": "too large",
    }
    for term, problem in problems.items():
        with pytest.raises(qsl.Error, match=problem):
            holds(f"{term} > 0", path)


def test_hdf5_keeps_the_observation_after_the_last_action(tmp_path):
    datasets = {"observations": [0, 1, 9], "actions": [[1, 2], [3, 4]], "rewards": [1, 1]}
    log = qsl.open_log(write_hdf5(tmp_path / "a.h5", datasets))
    assert qsl.formula("always(observations < 5)").check(log).holds is False
    assert qsl.formula("always(max(actions) < 5 and count(rewards == 1) <= 2)").check(log).holds


def test_hdf5_groups_of_episodes_are_traces(tmp_path, cli):
    datasets = {f"data/demo_{number}/obs/force": [1.0, number] for number in (10, 2, 0)}
    path = write_hdf5(tmp_path / "a.hdf5", datasets | {"mask/train": ["demo_0"]})
    logs = qsl.open_logs(path, rate=10)
    assert [log.name.removeprefix(str(path)) for log in logs] == [f"[group=demo_{n}]" for n in (0, 2, 10)]
    assert [holds("always(obs.force < 5)", log) for log in logs] == [True, True, False]
    assert cli("qsl", "check", "-e", "always(obs.force < 5)", str(tmp_path)).exit_code == 1
    with pytest.raises(qsl.Error, match=r"3 traces.*open_logs"):
        holds("always(obs.force < 5)", path)


def test_hdf5_groups_with_clocks_are_topics_and_numbered_joints_are_no_episodes(tmp_path):
    datasets = {
        "imu/time": np.arange(100) / 10,
        "imu/a": np.ones(100),
        "gps/t": np.arange(10) / 5,
        "gps/a": np.ones(10),
    }
    path = write_hdf5(tmp_path / "a.h5", datasets)
    assert [holds(f"always({topic}.a == 1)", path) for topic in ("imu", "gps")] == [True, None]
    path = write_hdf5(tmp_path / "b.h5", {"joint_1/q": [1, 2], "joint_2/q": [3, 4]})
    assert holds("always(joint_1.q < joint_2.q)", path) is True


def test_a_frame_in_pandas_layout(tmp_path):
    stamps = 1_700_000_000 * 10**6 + np.array([0, 100_000])
    block = {"df/axis1": stamps, "df/block0_items": [b"x", b"y"], "df/block0_values": [[1, 2], [3, 4]]}
    with h5py.File(write_hdf5(tmp_path / "a.h5", block), "a") as file:
        file["df"].attrs.update(pandas_type=np.bytes_("frame"), nblocks=1)
        file["df/axis1"].attrs.update(kind=np.bytes_("datetime64[us]"), name=np.bytes_("N."))
    assert holds("y == 2 and eventually[100ms, 100ms](x == 3)", tmp_path / "a.h5") is True


def test_a_sheet_as_people_save_it(tmp_path):
    start = datetime.datetime(2024, 1, 31, 23, 59, 59)
    times = [start + datetime.timedelta(seconds=step / 2) for step in range(4)]
    rows = [
        ["Run 7, corridor"],
        [],
        ["Time", "Speed", "on"],
        *zip(times, [1, None, "#DIV/0!", 2.5], [True] * 4, strict=True),
    ]
    trace = qsl.read_trace(write_sheets(tmp_path / "a.xlsx", {"run": [*rows, ["Total", 3.5]]}))
    np.testing.assert_array_equal(trace["speed"], [1, 1, np.nan, 2.5])
    assert np.diff(trace.time).tolist() == [0.5] * 3 and trace["on"].all()


def test_a_formula_with_no_saved_result_is_not_an_empty_cell(tmp_path):
    path = write_sheets(tmp_path / "a.xlsx", {"run": [["time", "force"], [0, 1], [0.1, "=B2*9"]]})
    with pytest.raises(qsl.Error, match="never calculated, as in cell B3"):
        qsl.read_trace(path)


@pytest.mark.parametrize("title", [[], [["Run 7"], []]])
def test_a_long_sheet_of_numbers_follows_the_same_rules(tmp_path, title):
    rows = [[step / 10, 1, 2, 5] for step in range(80)]
    rows[60][1:3], rows[70][1] = [None, "oops"], "#N/A"
    log = qsl.open_log(write_sheets(tmp_path / "a.xlsx", {"run": [*title, [*"txyz"], *rows]}))
    assert len(log.read([])) == 80 and holds("always(z > 4)", log) is True
    assert [holds(f"always[0, {end}s](x < z)", log) for end in (6.5, 7.5)] == [True, None]
    with pytest.raises(qsl.Error, match=rf"a.xlsx:{62 + len(title)}.*oops"):
        holds("y > 0", log)


def test_sheets_are_traces_or_topics_and_notes_are_left_out(tmp_path):
    notes = [["Tested on"], ["Monday"]]
    sheets = {"notes": notes, "a": rows_of(TABLE), "b": rows_of(TABLE | {"speed": [0, 0, 0]})}
    logs = qsl.open_logs(write_sheets(tmp_path / "a.xlsx", sheets))
    assert [holds("always(speed < 5)", log) for log in logs] == [False, True]
    assert "notes" in logs[0].whole().notes[0]
    sheets = {"drive": rows_of(TABLE), "battery": rows_of({"time": [0.0, 0.2], "volts": [12, 11]})}
    assert holds("always(drive.speed < 20 and battery.volts > 10)", write_sheets(tmp_path / "b.xlsx", sheets))


def write_lerobot(folder, version, names, episodes=3):
    def episode(index):
        state = pa.array([[index, 0.1 * frame] for frame in range(4)], pa.list_(pa.float32()))
        times = pa.array(np.arange(4) / 30, pa.float32())
        indices = {"episode_index": [index] * 4, "task_index": [index % 2] * 4}
        return pa.table({"observation.state": state, "timestamp": times, **indices})

    (folder / "meta").mkdir(parents=True)
    (folder / "data/chunk-000").mkdir(parents=True)
    features = {"observation.state": {"shape": [2], "names": names}}
    (folder / "meta/info.json").write_text(json.dumps({"fps": 30, "total_episodes": 3, "features": features}))
    if version == 2:
        tasks = [{"task_index": 0, "task": "pick"}, {"task_index": 1, "task": "place"}]
        (folder / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
        files = {f"episode_{index:06}": episode(index) for index in range(episodes)}
    else:
        tasks = pa.table({"task_index": [0, 1], "__index_level_0__": ["pick", "place"]})
        parquet.write_table(tasks, folder / "meta/tasks.parquet")
        files = {
            "file-000": pa.concat_tables(map(episode, range(episodes - 1))),
            "file-001": episode(episodes - 1),
        }
    for name, table in files.items():
        parquet.write_table(table, folder / f"data/chunk-000/{name}.parquet")
    return folder


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "names", [["pan.pos", "grip"], {"motors": ["pan.pos", "grip"]}, {"grip": 1, "pan.pos": 0}]
)
def test_lerobot(tmp_path, version, names):
    folder = write_lerobot(tmp_path / "set", version, names)
    assert list(find_logs([str(tmp_path)])) == [str(folder)]
    logs = qsl.open_logs(folder)
    for term in ('observation.state["pan.pos"]', "observation.state.pan.pos", "observation.state[0]"):
        assert [holds(f"always({term} < 2 and age({term}) < 1s)", log) for log in logs] == [True, True, False]
    assert [holds('task == "place"', log) for log in logs] == [False, True, False]
    assert holds('eventually[100ms, 100ms](observation.state["grip"] == 0.3)', logs[2]) is True
    with pytest.raises(qsl.Error, match=r"no entry grib.*grip"):
        holds('observation.state["grib"] > 0', logs[0])


def test_a_data_set_that_lacks_episodes_says_so(tmp_path):
    first, _ = qsl.open_logs(write_lerobot(tmp_path, 2, None, episodes=2))
    assert "only 2 of its 3 episodes" in first.whole().notes[0]


def test_the_real_data_set_has_the_values_of_pyarrow(real_data):
    folder = real_data / "logs/lerobot"
    table = parquet.read_table(folder / "data/chunk-000/file-000.parquet")
    traces = [log.whole() for log in qsl.open_logs(folder)]
    assert list(map(len, traces)) == [373, 374, 372, 373]
    for name, feature in json.loads((folder / "meta/info.json").read_text())["features"].items():
        if feature["dtype"] != "video":
            theirs = np.array(table[name].to_pylist(), feature["dtype"]).reshape(len(table), -1)
            signals = [f"{name}.{entry}" for entry in feature["names"] or ()] or [name]
            ours = np.vstack([np.column_stack([trace[each] for each in signals]) for trace in traces])
            np.testing.assert_array_equal(ours.astype(theirs.dtype), theirs)


def _zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("run.csv", "t,x\n0,1\n")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npz", lambda path: np.savez(path, x=[1]), "NumPy archive"),
        ("a.zip", _zip, "ZIP archive; unpack"),
        ("a.csv", lambda path: path.write_bytes(b"MATLAB 5.0 MAT-file" + bytes(200)), "MATLAB file"),
        (
            "a.bag",
            lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"),
            "git lfs pull",
        ),
        ("a.ulg.gz", lambda path: path.write_bytes(gzip.compress(b"ULog")), "compressed; unpack"),
        ("a.dat", lambda path: path.write_bytes(bytes(range(1, 255))), "none of the formats.*Parquet.*ULog"),
        ("a.ulg", lambda path: path.write_text("t,x\n" * 9), "as a ULog"),
        ("a.tlog", lambda path: path.write_text("t,x\n" * 9), "no messages"),
    ],
)
def test_a_file_that_cannot_be_read_has_its_format_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(qsl.Error, match=message):
        qsl.open_log(tmp_path / name)


@pytest.mark.parametrize(
    ("start", "module", "extra"),
    [
        (b"ULog\x01\x12\x35", "pyulog", "drones"),
        (b"\xa3\x95\x80", "pymavlink", "drones"),
        (b"\x89HDF\r\n\x1a\n", "h5py", "hdf5"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, start, module, extra):
    (tmp_path / "log").write_bytes(start)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(qsl.Error, match=rf"needs {module}.*acl-qsl\[{extra}\]"):
        qsl.open_log(tmp_path / "log")


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source, entries):
        (tmp_path / "cartlog.py").write_text(source)
        (tmp_path / "cartlog-1.dist-info").mkdir()
        (tmp_path / "cartlog-1.dist-info/METADATA").write_text("Name: cartlog\nVersion: 1\n")
        (tmp_path / "cartlog-1.dist-info/entry_points.txt").write_text(entries)
        monkeypatch.syspath_prepend(tmp_path)
        own.installed.cache_clear()

    yield install
    sys.modules.pop("cartlog", None)
    own.installed.cache_clear()


def test_the_manual_s_own_format(tmp_path, install, cli):
    page = (Path(__file__).parents[3] / "docs/logs.md").read_text()
    source = re.search(r'```python title="cartlog.py"\n(.*?)```', page, re.S)[1]
    group, entry = re.search(r'\[project.entry-points."(.*)"\]\n(.*)', page).groups()
    install(source, f"[{group}]\n{entry.replace(chr(34), '')}\nbroken = nowhere:FORMAT\n")
    records = np.array([(0, 0.5), (100, 2.5)], [("time", "<u4"), ("speed", "<f4")])
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/a.cart").write_bytes(b"CART" + records.tobytes())
    assert (
        cli("qsl", "check", "-e", "eventually[100ms, 100ms](speed == 2.5)", str(tmp_path / "runs")).exit_code
        == 0
    )
    (tmp_path / "torn").write_bytes(b"CART123")
    with pytest.raises(qsl.Error, match=r"cannot read \S+torn: its format's reader raised ValueError"):
        qsl.open_log(tmp_path / "torn")
    (tmp_path / "other").write_bytes(bytes(range(1, 9)))
    with pytest.raises(qsl.Error, match=r"telemetry, cart;.*broken.*cannot be loaded"):
        qsl.open_log(tmp_path / "other")


def test_an_own_format_may_have_topics(tmp_path, install):
    topics = '{"a": {"time": [0, 1.5], "x": [1, 2]}, "b": qsl.Trace({"x": [5]}, time=[0])}'
    install(
        f"import qsl\nFORMAT = qsl.LogFormat(lambda _: {topics}, ('.mine',))",
        "[qsl.formats]\nm = cartlog:FORMAT",
    )
    (tmp_path / "run.MINE").write_text("anything")
    assert holds("always(a.x < b.x) and eventually[1s, 2s](received(a))", tmp_path / "run.MINE") is True
