import math
from datetime import date, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import qsl
from qsl import Error
from qsl.core.channels import Entry, Reduced
from qsl.traces import as_log, open_log, read_trace
from tests.qsl.traces.reading import listed, samples

COLUMNS = {
    "stamp": [1706708096000001499, 1706708096100000000, 1706708096200000000],
    "x": [1.0, None, math.nan],
    "ok": [True, None, False],
    "mode": ["a", None, "b"],
    "pose": [{"x": 1}, None, {"x": 3}],
    "scan": [[3.0, 2.0], None, []],
    "markers": [[{"id": 1}, {"id": 2}], [], None],
}
JSON_LINES = """
{"stamp": 1706708096000001499, "x": 1, "ok": true, "mode": "a", "pose": {"x": 1}, "scan": [3, 2], \
"markers": [{"id": 1}, {"id": 2}]}
{"stamp": 1706708096100000000, "x": null, "markers": []}

{"stamp": 1706708096200000000, "x": NaN, "ok": false, "mode": "b", "pose": {"x": 3}, "scan": []}
"""


@pytest.fixture(params=["arrow", "polars", "parquet", "jsonl"])
def log(request, tmp_path):
    path = tmp_path / f"log.{request.param}"
    if request.param == "parquet":
        pyarrow.parquet.write_table(pa.table(COLUMNS), path, row_group_size=2)
    elif request.param == "jsonl":
        path.write_text(JSON_LINES)
    else:
        return as_log(pa.table(COLUMNS) if request.param == "arrow" else pl.DataFrame(COLUMNS))
    return open_log(path)


def test_typed_tables_read_alike(log):
    trace = log.whole()
    assert trace.microseconds.tolist() == [1706708096000001, 1706708096100000, 1706708096200000]
    assert log.names.arrays == {"scan", "markers.id"}
    assert listed(trace["x"]) == [1, 1, None]
    assert listed(trace["ok"]) == [1, 1, 0]
    assert listed(trace["mode"]) == ["a", "a", "b"]
    assert listed(trace["pose.x"]) == [1, 1, 3]
    assert samples(log, Reduced("scan", "min")) == [2, None]
    assert samples(log, Reduced("markers.id", "length")) == [2, 0]
    assert samples(log.split("mode")["a"], Entry("markers.id", 1)) == [2, None]


def test_pandas():
    frame = pd.DataFrame(
        {
            "x": [1.0, math.nan],
            "count": pd.array([1, None], "Int64"),
            "mode": pd.Categorical(["a", "b"]),
            "mixed": [1, "a"],
        },
        index=pd.to_datetime(["2024-01-31 13:34:56.0", "2024-01-31 13:34:56.5"], utc=True),
    )
    trace = as_log(frame).whole()
    assert trace.time.tolist() == [1706708096, 1706708096.5]
    assert (listed(trace["x"]), listed(trace["count"]), listed(trace["mode"])) == (
        [1, None],
        [1, 1],
        ["a", "b"],
    )
    with pytest.raises(Error, match="column mixed"):
        trace["mixed"]


def test_pandas_cannot_tell_nan_from_an_empty_cell_so_the_verdict_says_how_to():
    frame, formula = pd.DataFrame({"t": [0, 0.1, 0.2], "x": [1.5, None, 1.5]}), qsl.formula("always(x > 1)")
    result = formula.check(frame)
    assert result.holds is None and "frame.convert_dtypes()" in result.explanation
    result = formula.check(frame.convert_dtypes())
    assert result.holds and not result.notes


def test_a_time_of_day_goes_with_its_typed_date():
    frame = pl.DataFrame({"date": [date(2024, 1, 31), date(2024, 2, 1)], "time": [time(10), time(10, 0, 1)]})
    assert as_log(frame).whole().time.tolist() == [1706695200, 1706695200 + 86_401]


def test_polars_categories():
    frame = pl.DataFrame({"mode": pl.Series(["a", "b"], dtype=pl.Categorical)})
    assert samples(as_log(frame), "mode") == ["a", "b"]


def test_what_is_not_a_table():
    with pytest.raises(Error, match="not list"):
        as_log([1, 2])
    with pytest.raises(Error, match="no rows"):
        as_log(pd.DataFrame({"x": []})).whole()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"x": 1}\n{"x": \n', r"a.jsonl:2:\d+: this line is not one whole JSON object"),
        ("a.jsonl", "[1]\n", "a.jsonl:1: each line"),
        ("a.jsonl", '{"x":' * 100_000, "a.jsonl:1: the nesting"),
        ("a.jsonl", '{"t": 1, "x": 1}\n\n{"x": 1}\n', "a.jsonl:3 .* no t"),
        ("a.jsonl", '{"x": 1}\n\n{"x": "b"}\n', "a.jsonl:3"),
        ("a.parquet", "PAR1", "as Parquet"),
        ("a.bag", "a bag in name alone", "not a bag"),
        ("a.mcap", "", "truncated"),
    ],
    ids=range(8),
)
def test_mistakes(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(Error, match=message):
        read_trace(tmp_path / name)["x"]


def test_the_categories_that_polars_writes(tmp_path):
    modes = pl.Series(["a", None, "b"], dtype=pl.Categorical)
    pl.DataFrame({"time": [0, 1, 2], "mode": modes}).write_ipc(tmp_path / "log.arrow")
    assert read_trace(tmp_path / "log.arrow")["mode"].tolist() == ["a", "a", "b"]


ELAPSED = pd.to_timedelta([0, 0.05, 61, 86_401.5], "s")


@pytest.mark.parametrize("start", [pd.Timedelta(0), pd.Timestamp("2024-01-31")])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_unnamed_index_of_times_that_pandas_saved(start, ending, tmp_path):
    path = tmp_path / f"log.{ending}"
    getattr(pd.DataFrame({"x": range(4)}, start + ELAPSED), f"to_{ending}")(path)
    times = read_trace(path).time
    assert times - times[0] == pytest.approx(ELAPSED.total_seconds(), abs=1e-6)


def test_elapsed_times_in_json_lines(tmp_path):
    frame = pd.DataFrame({"time": ELAPSED, "x": range(4)})
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True, date_format="iso")
    assert read_trace(tmp_path / "log.jsonl").time.tolist() == [0, 0.05, 61, 86_401.5]


def test_elapsed_times_that_pandas_saved_as_days_are_not_seconds(tmp_path):
    path = tmp_path / "log.xlsx"
    pd.DataFrame({"time": pd.to_timedelta(range(5), "s"), "x": range(5)}).to_excel(path, index=False)
    with pytest.raises(Error, match=r"--time 'time\[days\]'"):
        qsl.formula("always[0, 1s](x < 2)").check(open_log(path))
    assert read_trace(path, time="time[days]").time.tolist() == [0, 1, 2, 3, 4]
