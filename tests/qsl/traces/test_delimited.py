import csv
import gzip
import io
import math
import random
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qsl
from qsl import Error
from qsl.core.channels import Entry, Reduced
from qsl.monitor import Stream
from qsl.traces import open_log, open_logs, read_trace, write_csv
from qsl.traces.formats.text import blocks, delimited, large
from qsl.traces.formats.text.header import find_header
from qsl.traces.formats.text.rows import Header
from qsl.traces.formats.times import TimeReader, Timing
from tests.qsl.traces.reading import listed, read_by_polars, samples

CLEAN = "time,x,mode\n0.0,1.5,idle\n0.1,-2.25,turn left\n0.2,1234.5,idle\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def save(text, name="log.csv"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 256)


SPELLINGS = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1234,5", "1.234,5"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "sep line": "sep=;\n" + EUROPEAN,
    "padding": CLEAN.replace(",", " , "),
    "aligned": 'time   x  mode\n 0.0  1.5 idle\n 0.1 -2.25 "turn left"\n 0.2 1234.5  idle\n',
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Run 7, the kitchen\n\n" + CLEAN,
    "title as wide as the table": "Run seven, the kitchen, Monday\n" + CLEAN,
    "padded title": "Run 7,,\n,,\n" + CLEAN,
    "metadata": "robot,pioneer\nrate,10,Hz\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("0.1,", "#0.05,9,idle\n# a remark\n0.1,") + "# end\n",
    "header in a comment": "# a log\n# time,x,mode\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data": "time,x,mode\n" + BODY.replace("\n", ",\n"),
    "units": "Time (s),X [m],MODE\n" + BODY,
    "units row": "time,x,mode\ns,m/s,\n" + BODY,
    "dashes for units": "time,x,mode\n-,-,\n" + BODY,
    "unfamiliar units row": "time,x,mode\n,furlongs,\n" + BODY,
    "milliseconds": "time_ms,x,mode\n0,1.5,idle\n100,-2.25,turn left\n200,1234.5,idle\n",
    "joined logs": CLEAN.replace("0.2,", "time,x,mode\n0.2,"),
    "index column": ",time,x,mode\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_alike(saved, spelling):
    trace = read_trace(saved(SPELLINGS[spelling]))
    assert trace.time.tolist() == [0, 0.1, 0.2]
    assert trace["x"].tolist() == [1.5, -2.25, 1234.5]
    assert trace["mode"].tolist() == ["idle", "turn left", "idle"]
    assert samples(open_log(saved(SPELLINGS[spelling]), rate=10), "mode") == ["idle", "turn left", "idle"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_lines_alone_give_the_same_rows(spelling):
    lines = list(io.StringIO(SPELLINGS[spelling].lstrip("\ufeff"), newline=""))
    header = find_header(lines, "a stream")
    assert len(list(header.rows(lines[header.length :], "a stream", 1))) == 3


@pytest.mark.parametrize("name", ["log.csv.gz", "LOG.CSV.GZ"])
def test_compressed(saved, name):
    assert len(read_trace(saved(gzip.compress(CLEAN.encode()), name))) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8(saved):
    assert len(read_trace(saved(CLEAN, "caf\udce9.csv"))) == 3


def test_empty_cells_hold_and_nan_is_unknown(saved):
    trace = read_trace(saved("t,x,mode,ok\n0,,a,True\n1,2,,false\n2,,nan,\n3,NaN,none,TRUE\n4,N/A,,\n"))
    assert listed(trace["x"]) == [None, 2, 2, None, None]
    assert listed(trace["mode"]) == ["a", "a", None, "none", "none"]
    assert listed(trace["ok"]) == [1, 0, 0, 1, 1]


def test_tables_of_one_column_or_only_text(saved):
    assert read_trace(saved("x\n1\n2\n"))["x"].tolist() == [1, 2]
    assert read_trace(saved("my speed\n1\n2\n"))["my_speed"].tolist() == [1, 2]
    assert read_trace(saved("mode\nturn left\ngo on\n"))["mode"].tolist() == ["turn left", "go on"]
    assert read_trace(saved("a,b\ns,m\nm,s\n"))["b"].tolist() == ["m", "s"]
    assert read_trace(saved("id,x\n#1,5\n#2,6\n"))["x"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "log.csv is empty"),
        ("t,x\n", "no rows"),
        ("1,2\n3,4\n", "log.csv:1: the table has no header"),
        ("1305031098.66 1.3 0.6\n1305031098.67 1.3 0.6\n", "log.csv:1: the table has no header"),
        ("1700000000,5,odom,0.5\n1700000000,6,odom,0.6\n", "log.csv:1: the table has no header"),
        ("t,x\n1000000000,1\n1000004000,1\n", r"--time 't\[us\]'"),
        ("t,x\n1000000000000,1\n1000010000000,1\n", r"--time 't\[ns\]'"),
        ("time (frames),x\n0,1\n1,1\n", "unit in doubt"),
        ("date,time,x\n01/02/2024,10:00:00,1\n02/02/2024,10:00:00,1\n", "could start with the day"),
        ("t,x\n0,1\n1\n", "log.csv:3: this row has 1 cell, but the header has 2"),
        ("t,x\n0,1,2\n1,2,3\n", "log.csv:2: this row has 3 cells"),
        ("t,x\n0,1\n\n2,1\n1,1\n", r"log.csv:5 \(row 2\): time runs backwards.*--split-by"),
        ("t,x\n0,1\n,2\n", "log.csv:3 .* has no t"),
        ("t,x\n0,1\nnan,2\n", "log.csv:3 .* not a time"),
        ("t,x\n0,1\nsoon,2\n", "log.csv:3 .*'soon' is not a number"),
        ("t,x\n0,1\n1,1o\n2,3\n", "log.csv:3 .*column x, '1o' is not a number"),
        ('t,x\n0,"1,234"\n', "log.csv:2 .*1,234 could be 1234 .*thousands separators"),
        ("t;x\n0;1,234\n", "log.csv:2 .*1,234 could be"),
        ("t;x\n0,5;1.234\n1,5;2,5\n", "log.csv:2 .*1.234 could be"),
        (
            "t,x\n01/02/2024 10:00,1\n",
            "log.csv:2 .*01/02/2024 10:00 could start with the day.*year-month-day",
        ),
        ("timestamp,x\n112574307,1\n112578307,1\n", r"--time 'timestamp\[us\]'"),
        ("t;x\n0;1.200\n1;15\n", "log.csv:2 .*1.200 could be"),
        ("t,x\n45352.41667,1\n45352.41668,1\n", r"--time 't\[days\]'"),
        ("t,x\n#DIV/0!,1\n1,2\n2,3\n", "log.csv:2 .*#DIV/0!"),
        ("t,x,x\n0,1,2\n", "2 columns are called x"),
        ('t,x,note\n0,1,"a\n1,2,b\n', "log.csv:2: a quotation mark"),
        ("t,x\n0,1\n".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "ZIP archive"),
    ],
)
def test_mistakes_name_their_place(saved, text, message):
    with pytest.raises(Error, match=message):
        read_trace(saved(text))["x"]


START = 1_706_708_096_000_000  # 2024-01-31 13:34:56 UTC


@pytest.mark.parametrize(
    ("column", "cell", "microseconds"),
    [
        ("stamp", "1706708096.000001", START + 1),
        ("stamp", "1706708096001", START + 1000),
        ("stamp", "1706708096000001", START + 1),
        ("stamp", "1706708096000001499", START + 1),
        ("stamp", "1706708096000001501", START + 2),
        ("%time", "1500", 2),
        ("#timestamp [ns]", "3000", 3),
        ("Time (min)", "1.5", 90_000_000),
        ("time", "2024-01-31T13:34:56.0000016Z", START + 2),
        ("time", "2024-01-31 14:34:56.5+01:00", START + 500_000),
        ("time", "2024-01-31 14:34:56 +0100", START),
        ("time", "2024-01-31 13:34:56", START),
        ("time", "2024/01/31 13:34:56.25", START + 250_000),
        ("time", "31.01.2024 13:34:56", START),
        ("time", "1/31/2024 1:34:56 PM", START),
        ("time", "00:01:02.5", 62_500_000),
    ],
)
def test_times(saved, column, cell, microseconds):
    assert read_trace(saved(f"{column},x\n{cell},1\n")).microseconds.tolist() == [microseconds]
    assert TimeReader(Timing(column))(cell) == microseconds


def test_time_options(saved):
    path = saved("clock,T,x\n100,21.5,1\n300,21.0,2\n")
    assert read_trace(path, time="clock[ms]").time.tolist() == [0.1, 0.3]
    assert read_trace(path, rate=4).time.tolist() == [0, 0.25]
    for options in ({"rate": 0}, {"rate": math.nan}, {"time": "clok"}):
        with pytest.raises(Error):
            read_trace(path, **options)


def test_a_rate_says_what_it_replaces_and_yields_to_a_named_column(saved):
    timed, untimed = saved("t,x\n0,1\n2,1\n", "timed.csv"), saved("x\n1\n1\n")
    assert "replaces the times in t" in read_trace(timed, rate=4).notes[0]
    assert read_trace(untimed, rate=4).notes == ()
    assert [read_trace(path, time="t", rate=4).time[1] for path in (timed, untimed)] == [2, 0.25]
    assert "does not use --clock" in read_trace(timed, clock="header").notes[0]


def test_a_unit_in_doubt_stops_only_what_depends_on_it(saved):
    path = saved("time,x,sparse\n0,1,1\n1000,2,\n2000,3,1\n")
    assert qsl.formula("always(x < 5)").check(path).holds
    for text in ("eventually[0, 1s](x > 1)", "always(sparse < 5)"):
        with pytest.raises(Error, match=r"--time 'time\[ms\]'"):
            qsl.formula(text).check(path)
    with pytest.raises(Error, match="backwards"):
        qsl.formula("always(x < 5)").check(saved("time,x\n0,1\n1000,2\n0,3\n"))


def test_times_that_are_assumed_to_be_seconds(saved):
    assert read_trace(saved("time,x\n0,1\n1,1\n1,1\n")).notes == ()
    assert "rows are 100 s apart" in read_trace(saved("time,x\n0,1\n100,1\n")).notes[0]
    assert read_trace(saved("time,x\n1700000000,1\n1700003600,1\n")).time[1] == 1700003600
    assert read_trace(saved("T (°C),x\n21,1\n20,1\n")).time is None


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("stamp.nanosec,stamp.sec,x\n500000000,7,1\n5000,8,1\n", None),
        ("header.stamp.secs,header.stamp.nsecs,x\n7,500000000,1\n8,5000,1\n", "header.stamp"),
        ('{"stamp":{"sec":7,"nanosec":500000000},"x":1}\n{"stamp":{"sec":8,"nanosec":5000},"x":1}\n', None),
        ("time_sec,time_nsec,x\n7.5,7500000000,1\n8.000005,8000005000,1\n", None),
    ],
)
def test_stamps_in_two_columns(saved, text, time):
    assert read_trace(saved(text), time=time).time.tolist() == [7.5, 8.000005]
    stream = Stream(io.BytesIO(text.encode()), "stdin", [qsl.formula("always(x > 0)").bind], time)
    assert [row.time for row in stream] == [7.5, 8.000005]


def test_a_date_beside_the_time_of_day(saved):
    trace = read_trace(saved("Date,Time,x\n31.01.2024,23:59:59,1\n01.02.2024,00:00:01,2\n"))
    assert trace.time.tolist() == [1706745599, 1706745601]


@pytest.mark.parametrize(
    ("text", "cause"), [("t,d\n0,12 mm\n", "move mm to the header"), ('{"d": "12"}\n', "no quotation marks")]
)
def test_numbers_written_as_text_are_explained(saved, text, cause):
    with pytest.raises(Error, match=cause):
        qsl.formula("always(d < 20)").check(saved(text))


def test_split_lets_time_restart(saved):
    logs = open_logs(saved("run,t,x\nb,0,1\nb,1,2\na,0,\na,1,4\n"), split_by="RUN")
    assert [log.name[-7:] for log in logs] == ["[run=b]", "[run=a]"]
    assert [listed(log.whole()["x"]) for log in logs] == [[1, 2], [None, 4]]


def test_rostopic(saved):
    text = "%time,field.name0,field.name1,field.velocity0,field.velocity1\n1000000000,hip,elbow,0.5,-2.0\n"
    log = open_log(saved(text))
    assert samples(log, Entry("field.velocity", "elbow")) == [-2]
    assert samples(log, Reduced("field.velocity", "max", absolute=True)) == [2]
    assert log.whole().time.tolist() == [1]


def test_motion_capture_headers(saved):
    text = (
        "Format Version,1.23,Take Name,demo,Capture Frame Rate,120.000000\n\n"
        ",Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body\n,Name,drone,drone,cart,cart\n,ID,1,1,2,2\n"
        ",,Rotation,Position,Rotation,Position\nFrame,Time (Seconds),X,X,X,X\n0,0.0,1,2,3,4\n1,0.5,5,6,7,8\n"
    )
    trace = read_trace(saved(text))
    assert trace["cart.position.x"].tolist() == [4, 8]
    assert trace.time.tolist() == [0, 0.5]


@pytest.mark.parametrize("labels", [(",Type", ",Name", ",ID"), ("Type,", "Name,", "ID,"), (",", ",", ",")])
def test_motive_leaves_some_columns_of_its_last_header_row_blank(saved, labels):
    text = (
        "Format Version,1.23,Take Name,demo,Take Notes,,Capture Frame Rate,120.000000\n\n"
        "{},Rigid Body,Rigid Body,Rigid Body Marker,Marker,Marker\n{},drone,drone,tip,tip,tip\n"
        "{},A1,A1,A1,B2,B2\n,,Position,Mean Marker Error,Position,Position,Marker Quality\n"
        "Frame,Time (Seconds),X,,X,X,\n0,0.0,1,2,3,4,5\n1,0.5,1,2,3,4,5\n"
    )
    trace = read_trace(saved(text.format(*labels)))
    names = "drone.position.x", "drone.mean_marker_error", "marker.tip.position.x", "tip.marker_quality"
    assert [trace[name][0] for name in names] == [1, 2, 4, 5]


def test_vicon(saved):
    text = (
        "Trajectories\n100\n,,Ann:toe,,Ann:heel,,\nFrame,Sub Frame,X,Y,X,Y\n,,mm,mm,mm,mm\n"
        "1,0,1,2,3,4\n2,0,5,6,7,8\n\n"
    )
    assert read_trace(saved(text), rate=100)["Ann:heel.y"].tolist() == [4, 8]


@pytest.mark.parametrize(
    "header", ["Format Version,1.23\n\nFrame,Time,X,Y", "Trajectories\n100\nFrame,Sub Frame,X,Y"]
)
def test_a_marker_that_was_not_seen_is_unknown(saved, header):
    text = f"{header}\n0,0,1,1\n1,0,,\n2,0,3,3\n"
    formula = qsl.formula("always(x < 9)")
    assert formula.check(open_log(saved(text), rate=100)).unknown.row == 1
    stream = Stream(io.BytesIO(text.encode()), "stdin", [formula.bind], None, 100)
    assert math.isnan(list(stream)[1].samples["X"])


def test_a_late_bad_cell_is_named_and_spoils_only_its_column(saved, small_blocks):
    rows = [f"{row},{'oops' if row == 700 else row},{row}\n" for row in range(900)]
    trace = read_trace(saved("t,x,y\n\n" + "".join(rows)))
    assert trace["y"].tolist() == list(range(900))
    with pytest.raises(Error, match=r"log.csv:703 \(row 700\).*'oops'"):
        trace["x"]
    with pytest.raises(Error, match=r"log\.csv:902: this row has 2"):
        read_trace(saved("t,x,y\n" + "".join(rows) + "1,2\n"))


@pytest.mark.parametrize("separator", [",", ";"])
def test_blocks_join_up_whatever_is_in_them(saved, small_blocks, separator):
    rng = random.Random(1)
    lines, expected = ["t|late|note\n"], []
    for row in range(600):
        lines += rng.choice([[]] * 30 + [["\n"], ["||\n"], ["# why\n"]])
        late = rng.choice([None, row / 8]) if row > 300 else None
        note = rng.choice(["a"] * 20 + ["two\nlines", 'say "hi"'])
        quoted = note if note == "a" else '"' + note.replace('"', '""') + '"'
        lines.append(f"{row / 4}|{'' if late is None else late}|{quoted}\n")
        expected.append((row / 4, late, note))
    text = "".join(lines).replace(".", "," if separator == ";" else ".").replace("|", separator)
    log = open_log(saved(text))
    assert log.whole().time.tolist() == [time for time, _, _ in expected]
    assert samples(log, "late") == [late for _, late, _ in expected if late is not None]
    assert samples(log, "note") == [note for _, _, note in expected]


CELLS = st.sampled_from(
    ["", "-0", ".5", "5.", "1e-3", "nan", " 2", "-", ".", "1.2.3", "é\x0b-\xac", "12345678.9", 'a,"b",']
)


@given(
    st.lists(st.lists(CELLS, min_size=5, max_size=7), min_size=2, max_size=3),
    st.dictionaries(st.integers(0, 5), st.sampled_from([pa.float64(), pa.string()]), min_size=1, max_size=3),
    st.booleans(),
)
def test_polars_takes_only_rows_of_the_right_width(rows, types, evened):
    rows = [[*row, ""][:6] if evened else row for row in rows]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    is_even = {len(row) for row in rows} == {6}
    header = Header(tuple("abcdef"), ",", 0)
    assert large.count_rows(text.getvalue().encode(), header) == (len(rows) if is_even else 0)
    if found := large.parse(text.getvalue().encode(), header, types):
        expected = [
            [(str if kind == pa.string() else float)(row[column]) if row[column] else None for row in rows]
            for column, kind in types.items()
        ]
        assert is_even and repr([column.to_pylist() for column in found]) == repr(expected)


@pytest.mark.parametrize(("width", "others"), [(3, [259]), (300, [44, 556]), (257, [1])])
def test_a_width_is_not_counted_modulo_256(width, others):
    block = b"".join(b"," * (cells - 1) + b"1\n" for cells in [width, *others])
    assert large.count_rows(block, Header(("a",) * width, ",", 0)) == 0


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('Run "7"\n\nmode,t\n"a,b",0.5\nc,1.5', None),
        ('\ufeff"a,b",0.5\r\nc,1.5\r\n', "mode,t"),
        ("t;mode\n0,5;a,b\n1,5;c\n", None),
    ],
)
def test_polars_takes_a_file_as_people_save_it(saved, monkeypatch, text, columns):
    read_by_polars(monkeypatch)
    monkeypatch.delattr(delimited.Delimited, "_by_arrow")
    trace = read_trace(saved(text), columns=columns)
    assert (trace.time.tolist(), trace["mode"].tolist()) == ([0.5, 1.5], ["a,b", "c"])


def test_polars_rounds_numbers_correctly():
    rng = random.Random(5)
    texts = [f"{2**53 + 1}", f"{2**53 + 1}.00", f"{2**53 + 3}.0", "0." + "0" * 30 + "1", "9" * 25]
    for _ in range(20_000):
        digits = "0" * rng.randrange(4) + str(rng.randrange(10 ** rng.randrange(14, 19)))
        point = rng.randrange(len(digits))
        texts.append(f"{rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}")
    stamps = [1_700_000_000_000_000_001 + row for row in range(len(texts))]
    block = "".join(f"{stamp},{text}\n" for stamp, text in zip(stamps, texts, strict=True)).encode()
    found = large.parse(block, Header(("t", "x"), ",", 0), {0: pa.int64(), 1: pa.float64()})
    assert found[0].to_pylist() == stamps
    assert found[1].to_pylist() == list(map(float, texts))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_large_file_gives_the_same_values(saved, small_blocks, monkeypatch, ending):
    read_by_polars(monkeypatch)
    text = "a,t,b,c,d,e\n" + "".join(f"x,{row},,{row % 7 or ''},y,{-row}\n" for row in range(200))
    log = open_log(saved(text.replace("\n", ending)))
    assert samples(log, "c") == [row % 7 for row in range(200) if row % 7]
    assert samples(log, "d") == ["y"] * 200
    assert samples(log, "e") == [-row for row in range(200)]
    with pytest.raises(Error, match=":152: this row has 7 cells"):
        samples(open_log(saved(text.replace("-150", "1,2"))), "c")


def test_cells_longer_than_the_csv_modules_limit(saved):
    limit = csv.field_size_limit(1000)
    try:
        assert len(read_trace(saved(f't,events\n0,"{"x," * 100_000}"\n# end\n'))["events"][0]) == 200_000
    finally:
        assert csv.field_size_limit(limit) == 1000


WORDS = st.text("=+-@#%'\" ,;\t\n1.ae<|", max_size=5).map(str.rstrip) | st.sampled_from(
    ["NaN", "true", "007", "=1+1", "N/A"]
)


@settings(max_examples=50)
@given(WORDS.filter(str.strip), st.lists(st.tuples(WORDS, st.floats()), min_size=1, max_size=8))
def test_what_is_written_reads_back(saved, name, rows):
    file = io.StringIO()
    write_csv(file, ["time", name, "x"], [(row, word, number) for row, (word, number) in enumerate(rows)])
    trace = read_trace(saved(file.getvalue()))
    assert trace.names.all == ("time", name, "x")
    assert trace[name].tolist() == [word for word, _ in rows]
    np.testing.assert_array_equal(trace["x"], [number for _, number in rows])


def test_a_spreadsheet_is_given_nothing_to_run():
    file = io.StringIO()
    write_csv(file, ["=1+1", "b"], [["@SUM(A1)", -1.5], [None, np.True_]])
    assert file.getvalue() == "'=1+1,b\n'@SUM(A1),-1.5\n,1\n"


def test_a_row_of_units_may_repeat_the_headers(tmp_path):
    (tmp_path / "log.csv").write_text("Time [ms],speed (m/s)\nms,m/s\n0,1\n100,2\n")
    trace = read_trace(tmp_path / "log.csv")
    assert (trace.time.tolist(), trace["speed"].tolist()) == ([0, 0.1], [1, 2])
