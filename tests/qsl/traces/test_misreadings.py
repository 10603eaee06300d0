"""No row of a table is dropped, and no number is read as another."""

import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qsl
from qsl import Error
from qsl.monitor import Stream
from qsl.traces import open_log, open_logs, read_trace
from qsl.traces.exact import as_written
from qsl.traces.formats.search import find_logs
from qsl.traces.formats.text import blocks
from tests.qsl.traces.bags import KINDS, write_bag
from tests.qsl.traces.reading import samples


def saved(folder, text):
    (folder / "log.csv").write_text(text)
    return folder / "log.csv"


def streamed(text, formula="always(x < 100)"):
    return list(Stream(io.BytesIO(text.encode()), "log.csv", [qsl.formula(formula).bind]))


def stored(folder, container, columns):
    rows = list(zip(*columns.values(), strict=True))
    path = folder / f"log.{container}"
    if container == "frame":
        return pd.DataFrame(columns)
    if container == "parquet":
        pq.write_table(pa.table(columns), path)
    elif container == "jsonl":
        path.write_text("".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows))
    else:
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [columns, *rows]))
    return path


CONTAINERS = ("csv", "jsonl", "parquet", "frame")
LATER = "".join(f"{row / 10},0,20\n" for row in range(2, 30))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("time,x\n0,9\n0.1,9\ntime,x,temp\n" + LATER, 2),
        ("time,x,mode,gear\n0,9,a,b\ntime,x,temp\n" + LATER, 2),
        ("# time,x\n0,9\n0.1,9\n# time,x,temp\n" + LATER, 2),
        ("0,9,20\n0.1,9,20\ntime,x,temp\n" + LATER, 1),
        ("0,9\ntime,x,temp\n" + LATER, 1),
        ("0,9,idle\ntime,x,mode\n0.1,0,idle\n0.2,0,idle\n0.3,0,idle\n", 1),
        ("a,0,9\nmode,time,x\nb,0.1,0\nb,0.2,0\nb,0.3,0\n", 1),
        ("x\n9\nx,y\n1,2\n1,2\n1,2\n1,2\n", 2),
        ("time,temp,x\n0,20,9\ntime,x,temp\n" + LATER, 3),
        ("# time,temp,x\n0,20,9\n# time,x,temp\n" + LATER, 3),
        ("time,temp,x\n0,20,9\n# time,x,temp\n" + LATER, 3),
        ("# time [ms],x,temp\n0,9,20\n# time [s],x,temp\n" + LATER, 3),
        ("time,x,temp\n0,9,20\ntime,y,temp\n" + LATER, 3),
        ("time,x,temp\n0,9,20\n# time,y,z\n" + LATER, 3),
        ("# time,x,temp\n0,9,20\n# stamp,y,z\n" + LATER, 3),
    ],
)
def test_rows_under_another_header_are_refused(tmp_path, text, line):
    with pytest.raises(Error, match=rf"log.csv:{line}: .*header"):
        samples(open_log(saved(tmp_path, text)), "x")
    with pytest.raises(Error, match="header"):
        streamed(text)


def test_a_header_of_text_columns_that_changes_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 256)
    text = "mode,gear\n" + "run,low\n" * 300 + "gear,mode\n" + "low,stop\n" * 300
    with pytest.raises(Error, match=r"log\.csv:302: the header changes"):
        samples(open_log(saved(tmp_path, text)), "mode")


@pytest.mark.parametrize(
    "text",
    [
        "tag,time,x\n1,0,1\n#2,0.1,9\n3,0.2,1\n",
        "tag,time,x\na,0,1\n# b,0.1,9\nc,0.2,1\n",
        "tag;time;x\n1;0;1\n//b;0.1;9\n3;0.2;1\n",
        "tag,time,x\n#1,0,1\n#2,0.1,9\n#3,0.2,1\n",
        "tag,time,x\n1,0,1\n#paused, then, resumed\n2,0.1,9\n3,0.2,1\n",
        "time,x\n0,1\n Time , X\n0.1,9\n# time was short\n0.2,1\n",
        "rate,gain\n10,2\n\ntime,x,y\n0,1,1\n0.1,9,1\n0.2,1,1\n",
        "2024-01-31,,\ntime,x,y\n0,1,1\n0.1,9,1\n0.2,1,1\n",
        "Robot,7\nDate,2024-01-31\ntime,x,y\n0,1,1\n0.1,9,1\n0.2,1,1\n",
    ],
)
def test_only_what_cannot_be_data_is_passed_over(tmp_path, text):
    assert samples(open_log(saved(tmp_path, text)), "x") == [1, 9, 1]
    assert [row.samples["x"] for row in streamed(text)] == [1, 9, 1]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("times", [[0, 5, 10, 15], [7, 9, 11], [100, 110, 119, 130, 141], [0.0, 20.0, 40.0]])
def test_steady_whole_steps_leave_the_unit_in_doubt(tmp_path, container, times):
    log = stored(tmp_path, container, {"time": times, "x": [1] * len(times)})
    assert qsl.formula("always(x < 2)").check(log).holds
    with pytest.raises(Error, match=r"unit in doubt.*time\[ms\]"):
        qsl.formula("always(abs(rate(x)) < 1)").check(log)
    with pytest.raises(Error, match="unit in doubt"):
        streamed("time,x\n" + "".join(f"{time},1\n" for time in times))


@pytest.mark.parametrize(
    "times", [[0, 1, 2, 3], [0, 10, 50, 60], [0, 2.5, 5], [1.7e9, 1.7e9 + 5, 1.7e9 + 10]]
)
def test_other_steps_are_seconds(tmp_path, times):
    path = stored(tmp_path, "csv", {"time": times, "x": [1] * len(times)})
    assert read_trace(path).time.tolist() == [row.time for row in streamed(path.read_text())] == times


def test_only_a_long_log_of_irregular_whole_steps_is_in_doubt(tmp_path):
    times = np.cumsum(np.random.default_rng(0).lognormal(3, 2, 200).astype(int) + 1).tolist()
    assert read_trace(stored(tmp_path, "csv", {"time": times[:40], "x": [1] * 40})).time[-1] == times[39]
    with pytest.raises(Error, match="unit in doubt"):
        read_trace(stored(tmp_path, "csv", {"time": times, "x": [1] * 200}))


@pytest.mark.parametrize("term", ["max(r)", "r[-1]", "max(each in r: each)"])
@pytest.mark.parametrize(
    ("stale", "until", "verdict"),
    [("", 1.5, True), ("", 3, None), ("stale r after 300ms", 1.5, None), ("stale after never", 3, True)],
)
def test_each_column_of_an_array_goes_stale_as_the_user_said(tmp_path, term, stale, until, verdict):
    rows = "".join(f"{step / 10},1,{2 if step <= 8 else ''}\n" for step in range(31))
    (tmp_path / "a.qsl").write_text(f"{stale}\nformula f = always[0, {until}s]({term} == 2)")
    assert qsl.load(tmp_path / "a.qsl")["f"].check(saved(tmp_path, f"t,r[0],r[1]\n{rows}")).holds is verdict


def test_a_hole_needs_the_unit(tmp_path):
    path = stored(tmp_path, "csv", {"time": [*range(0, 200, 5), 9000], "x": [1] * 41})
    with pytest.raises(Error, match="unit in doubt"):
        qsl.formula("always(x < 2)").check(path)


def test_float32_times_are_what_was_written(tmp_path):
    times = np.array([16.3, 16.4, 4000.1], np.float32)
    traces = [
        read_trace(stored(tmp_path, "parquet", {"time": times})),
        qsl.traces.as_log(pd.DataFrame({"time": times})).whole(),
        qsl.Trace({"x": [1, 2, 3]}, time=times),
    ]
    assert [trace.microseconds.tolist() for trace in traces] == [[16_300_000, 16_400_000, 4_000_100_000]] * 3
    with pytest.raises(Error, match="too coarse"):
        read_trace(stored(tmp_path, "parquet", {"time": np.float32([1.7e9, 1.7e9 + 1])}))


@given(st.lists(st.floats(2**-10, 2**23, width=32), min_size=1))
def test_narrow_floats_agree_with_how_numpy_prints_them(values):
    narrow = np.float32(values)
    assert as_written(narrow) == pytest.approx(narrow.astype(str).astype(float), rel=1e-12, abs=1e-12)


def test_decimals_are_what_was_written(tmp_path):
    written = [Decimal(tenths) / 10 for tenths in range(1, 300)]
    columns = {"time": written, "x": written, "a": [[one] for one in written]}
    for trace in (read_trace(stored(tmp_path, "parquet", columns)), qsl.Trace(columns, time=written)):
        assert trace["x"].tolist() == trace["a"][:, 0].tolist() == list(map(float, written))
        assert trace.microseconds.tolist() == list(range(100_000, 30_000_000, 100_000))


@pytest.mark.parametrize("container", [*CONTAINERS, "trace", *KINDS])
@pytest.mark.parametrize("first", [2**53, -(2**62)])
def test_integers_that_a_float_cannot_hold_are_refused_when_read(tmp_path, container, first):
    columns = {"time": [0, 1], "id": [first, first + 1], "x": [2**53 - 2, 2**53 - 1]}
    if container in KINDS:
        messages = [
            (f"/{name}", "std_msgs/Int64", row, {"data": columns[name][row]})
            for row in (0, 1)
            for name in ("id", "x")
        ]
        log = write_bag(tmp_path / "run", container, messages)
    else:
        log = qsl.Trace(columns) if container == "trace" else stored(tmp_path, container, columns)
    assert qsl.formula("always[1 steps, inf](x > ago(x, 1 steps))").check(log).holds
    with pytest.raises(Error, match=f"{first} is too large for a float"):
        qsl.formula("always[1 steps, inf](id > ago(id, 1 steps))").check(log)


def test_huge_floats_and_nanosecond_stamps_are_still_read(tmp_path):
    stamp = 1_700_000_000_000_000_001
    trace = read_trace(saved(tmp_path, f"%time,field.header.stamp,x\n{stamp},{stamp},3.4e38\n"))
    assert (trace["field.header.stamp"][0], trace["x"][0]) == (1.7e18, 3.4e38)


@pytest.mark.parametrize("container", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(("later", "word"), [(1.7e9, "leaps"), (5e5, "leaps"), (0, "backwards")])
def test_a_table_whose_clock_is_set(tmp_path, container, later, word):
    times = [start + row / 2 for start in (0, later) for row in range(4)]
    path = stored(tmp_path, container, {"time": times, "x": list(range(8))})
    with pytest.raises(Error, match=f"row 4.*{word}.*--split-by resets"):
        read_trace(path)
    assert [samples(run, "x") for run in open_logs(path, split_by="resets")] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_stream_whose_clock_leaps():
    with pytest.raises(Error, match=r"log\.csv:4: time leaps"):
        streamed("time,x\n0,1\n0.5,1\n1700000000,1\n")


def test_days_between_changes_are_no_leap(tmp_path):
    assert len(read_trace(saved(tmp_path, "time_s,x\n0,1\n10,0\n200000,1\n200030,0\n900000,1\n"))) == 5


@pytest.mark.parametrize("text", [f"time,x\n0,{2**53 + 1}\n", f'{{"time": 0, "x": {2**53 + 1}}}\n'])
def test_a_stream_refuses_such_integers_too(cli, text):
    result = cli("qsl", "monitor", "-e", "always(x > 0)", stdin=text)
    assert result.exit_code == 2
    assert "too large for a float" in result.stderr


@pytest.mark.parametrize("container", ["parquet", "frame", "trace", "scalars", *KINDS])
def test_float32_values_are_what_was_written(tmp_path, container):
    columns = {"time": [0, 1, 2], "x": np.float32([12.6, 0.7, 0.1])}
    if container in KINDS:
        messages = [("/x", "std_msgs/Float32", row, {"data": x}) for row, x in enumerate(columns["x"])]
        log = write_bag(tmp_path / "run", container, messages)
    elif container in ("trace", "scalars"):
        log = qsl.Trace({"x": columns["x"] if container == "trace" else list(columns["x"])})
    else:
        log = stored(tmp_path, container, columns)
    assert qsl.formula("always(x == 12.6 or x == 0.7 or x == 0.1)").check(log).holds
    assert not qsl.formula("eventually(x > 12.6)").check(log).holds


def test_every_kind_of_narrow_float_rounds_back_to_itself():
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32)
    for narrow in (
        bits.view(np.float32),
        bits.view(">f4"),
        np.arange(2**16, dtype=np.uint16).view(np.float16),
    ):
        np.testing.assert_array_equal(as_written(narrow).astype(narrow.dtype), narrow)


@pytest.mark.parametrize("time", ["{}", "12:00:0{}"])
def test_totals_in_place_of_a_time_are_passed_over(tmp_path, time):
    text = "time,x\n" + "".join(f"{time.format(row)},1\n" for row in range(9)) + "\nTotal,9\nMax:,1\n"
    assert samples(open_log(saved(tmp_path, text)), "x") == [1] * 9
    assert samples(open_log(saved(tmp_path, text), rate=10), "x") == [1] * 9
    assert len(streamed(text)) == 9


@pytest.mark.parametrize(
    ("label", "last"), [("7", "Total"), ("", "Sum"), ("a", "Grand total"), ("7", "mean")]
)
def test_plain_totals_are_left_out_with_a_note(tmp_path, label, last):
    trace = read_trace(saved(tmp_path, "tag,x\n" + f"{label},1\n" * 30 + f"{last},30\nMax,1\n"))
    assert trace["x"].tolist() == [1] * 30 and "log.csv:32" in trace.notes[0]
    with pytest.raises(Error, match="seems to sum up"):  # it has a time, so it may be data
        read_trace(saved(tmp_path, f"tag,time,x\n{label},0,1\n{label},0.1,1\n{last},0.2,2\n"))


@pytest.mark.parametrize(("label", "last"), [("7", "Max"), ("idle", "Sum")])
def test_other_totals_are_refused(tmp_path, label, last):
    text = "tag,x\n" + f"{label},1\n" * 30 + f"{last},30\n"
    with pytest.raises(Error, match=rf"log.csv:32: .*{last}, seems to sum up"):
        samples(open_log(saved(tmp_path, text)), "x")


@pytest.mark.parametrize("labels", ["low low low max", "mean low low mean", "sum sum sum sum"])
def test_such_words_may_be_data(tmp_path, labels):
    text = "gear,x\n" + "".join(f"{label},1\n" for label in labels.split())
    assert samples(open_log(saved(tmp_path, text)), "x") == [1] * 4


def test_units_come_again_with_the_header(tmp_path):
    text = "time,x\ns,m\n0,1\n0.1,2\ntime,x\n{}\n0.2,3\n"
    assert samples(open_log(saved(tmp_path, text.format("s,m"))), "x") == [1, 2, 3]
    with pytest.raises(Error, match=r"log\.csv:6: the header changes"):
        samples(open_log(saved(tmp_path, text.format("s,mm"))), "x")


@pytest.mark.parametrize("burst", [2, 3, 5])
def test_whole_steps_in_bursts_leave_the_unit_in_doubt(tmp_path, burst):
    times = [row // burst * 20 + row % burst for row in range(100)]
    with pytest.raises(Error, match="unit in doubt"):
        read_trace(stored(tmp_path, "csv", {"time": times, "x": times}))


@pytest.mark.parametrize(
    "names",
    [
        "a_0 a_1 b_0 b_1",
        "0_a_2024_01_01-10_00_00 1_a_2024_01_01-10_00_05 0_b_2024_01_01-11_00_00 1_b_2024_01_01-11_00_05",
        "0_a_2024_01_01-10_00_00 1_a_2024_01_01-10_00_05 0_a_2024_01_01-11_00_00 1_a_2024_01_01-11_00_05",
    ],
)
def test_two_killed_recordings_in_a_folder_are_two_logs(tmp_path, names):
    for name, start in zip(names.split(), (0, 5, 3600, 3605), strict=True):
        messages = [("/x", "std_msgs/Float64", start + row, {"data": start + row}) for row in range(5)]
        write_bag(tmp_path / f"{name}.mcap", "mcap", messages)
    found = [samples(open_log(name), "x") for name in find_logs([str(tmp_path)])]
    assert found == [list(range(10)), list(range(3600, 3610))]


@pytest.mark.parametrize(("slow_until", "holds"), [(20, True), (17, False)])
def test_latency_is_no_dropout_at_the_end(tmp_path, slow_until, holds):
    def messages(topic, until, latency):
        return [
            (topic, "geometry_msgs/PointStamped", row / 10 + latency, {"header": {"stamp": 100 + row / 10}})
            for row in range(until * 10)
        ]

    both = sorted(messages("/quick", 23, 0) + messages("/slow", slow_until, 3), key=lambda one: one[2])
    log = open_log(write_bag(tmp_path / "run.mcap", "mcap", both), clock="header")
    for formula in ("slow.point.x == 0", "age(slow) < 200ms"):
        assert bool(qsl.formula(f"always(quick.point.x == 0 and {formula})").check(log).holds) == holds


def test_a_lone_column_of_text_keeps_cells_that_start_with_a_hash(tmp_path):
    assert samples(open_log(saved(tmp_path, "tag\na\n#b\n# a remark\nc\n")), "tag") == ["a", "#b", "c"]


@pytest.mark.parametrize("cell", ["9 007 199 254 740 993", "9.007.199.254.740.993,0", "−9007199254740993"])
def test_large_integers_are_refused_however_they_are_spelt(tmp_path, cell):
    with pytest.raises(Error, match="9007199254740993 is too large"):
        samples(open_log(saved(tmp_path, f"time;x\n0,5;{cell}\n")), "x")


@pytest.mark.parametrize("left", ["\0" * 4096, "time,x,y,ev", "time,x,y,events\n0.1,2"])
def test_a_last_part_that_was_cut_before_its_first_row(tmp_path, left):
    path = saved(tmp_path, 'time,x,events\n0.0,1.0,"[{""event"": ""acl-recording""}]"\n')
    path.with_stem("log.0001").write_text(left)
    assert "log.0001.csv is truncated" in read_trace(path).notes[0]
