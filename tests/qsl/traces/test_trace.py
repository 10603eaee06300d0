import math
import pickle
import subprocess
import sys
import warnings
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsl import Error, Trace, core
from qsl.core.channels import Column, Entry, Reduced, Reports
from qsl.traces import hold, holding
from tests.qsl import semantics
from tests.qsl.traces.reading import listed, samples

NAN = math.nan


def test_columns_of_every_kind():
    trace = Trace(
        {"TRANS-VEL": [1, None, 3], "on": [True, False, True], "mode": ["a", None, NAN], "scan": np.eye(3)},
        time=[0, 0.1, 0.3],
    )
    assert len(trace) == 3
    assert trace["trans_vel"].tolist() == [1, 1, 3]
    assert trace["on"].tolist() == [1, 0, 1]
    assert trace["mode"].tolist() == ["a", "a", None]
    assert (trace["scan"] == np.eye(3)).all()
    assert trace.time.tolist() == [0, 0.1, 0.3]
    assert "Mode" in trace
    assert pickle.loads(pickle.dumps(trace[1:]))["trans_vel"].tolist() == [1, 3]


def test_floats_are_shared_and_protected():
    values = np.arange(4.0)
    trace = Trace({"x": values})
    assert hold(trace, core.Signal(Column("x"))).values is values
    assert values.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        trace["x"][0] = 1


@pytest.mark.parametrize(
    ("columns", "time", "message"),
    [
        ({}, None, "empty"),
        ({"x": []}, None, "empty"),
        ({"x": [1, 2], "y": [1]}, None, "column x has 2 rows but column y has 1"),
        ({"x": [1, 2]}, [0], "time has 1"),
        ({"x": [1, 2, 3]}, [0, 2, 1], "row 2: time runs backwards"),
        ({"x": [1, 2]}, [0, NAN], "row 1: the time nan"),
        ({"x": [1, 2]}, [0, 1.7e18], "row 1: .* out of range"),
        ({"x": [1]}, ["noon"], "seconds"),
        ({"x": [1, "a"]}, None, "a number on row 0 but 'a' on row 1"),
        ({"x": [1j]}, None, "neither"),
        ({"x": 3}, None, "sequence"),
        ([1, 2], None, "named columns"),
    ],
)
def test_mistakes(columns, time, message):
    with pytest.raises(Error, match=message):
        Trace(columns, time)


def test_a_slice_starts_with_the_values_then_held():
    trace = Trace({"x": [1, None, None, 4, None, None]}, time=range(6))
    for rows in (slice(1, 5), slice(None, None, 2), slice(-1, None)):
        assert trace[rows]["x"].tolist() == trace["x"][rows].tolist()
        assert trace[rows].time.tolist() == trace.time[rows].tolist()
    with pytest.raises(Error, match="no rows"):
        trace[3:3]


def test_parts_do_not_see_each_others_samples():
    parts = Trace({"robot": [7, 2, 7, None], "x": [1, None, None, 4]}).split("robot")
    assert {value: listed(part["x"]) for value, part in parts.items()} == {"7": [1, 1, 4], "2": [None]}


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, 100_000, 100_000, 100_000, 150_000, 400_000, 1_000_000, 3_000_000]),
            st.sampled_from([None, None, 1.0, 2.0, 3.0, NAN]),
            st.integers(1, 8),
        ),
        min_size=1,
        max_size=20,
    ),
    st.sampled_from(["steady", "steady", "never", 0, 150_000]),
    st.sampled_from([None, 9.0]),
    st.sampled_from([1, 7, 1000]),
)
def test_holding_follows_the_semantics(runs, stale_after, default, piece):
    times = np.cumsum([step for step, _, count in runs for _ in range(count)]).tolist()
    values = [value for _, value, count in runs for _ in range(count)]
    signal = core.Signal(Column("x"), default, stale_after)
    oracle = semantics.Semantics([{} if value is None else {"x": value} for value in values], times)
    with patch.object(holding, "_PIECE", piece):
        held = hold(Trace({"x": values}, np.array(times) / 1e6), signal).values
    np.testing.assert_array_equal(held, [oracle.held(signal, row) for row in range(len(values))])


@pytest.mark.parametrize("erratic", range(26, 32))
def test_a_steady_run_is_forgotten_after_32_intervals(erratic):
    times = np.cumsum(
        [0] + [1000] * 5 + [50_000 * 5 ** (k // 5) if k % 5 == 0 else 1 for k in range(erratic)]
    ).tolist()
    trace = Trace({"x": [1.0] * len(times) + [None]}, np.array([*times, times[-1] + 10**8]) / 1e6)
    assert math.isnan(trace["x"][-1]) == (semantics.silence_limit(times) < math.inf) == (erratic < 28)


def test_defaults_for_text():
    trace = Trace({"mode": [None, "run"], "never": [None, None], "x": [None, 1]})
    assert hold(trace, core.Signal(Column("mode"), "idle")).plain().tolist() == ["idle", "run"]
    assert hold(trace, core.Signal(Column("never"), "idle")).plain().tolist() == ["idle", "idle"]
    with pytest.raises(Error, match="x holds numbers"):
        hold(trace, core.Signal(Column("x"), "idle"))


ENDS = st.none() | st.integers(-5, 5)


@given(
    st.lists(st.lists(st.sampled_from([-2.0, 0.5, 3.0, NAN, math.inf]), max_size=5), min_size=1, max_size=6),
    st.sampled_from(["min", "max", "sum", "mean", "length"]),
    ENDS,
    ENDS,
    st.booleans(),
    st.booleans(),
)
def test_reductions(rows, reduction, start, stop, absolute, valid):
    def plainly(row):
        entries = row[start:stop]
        known = [abs(entry) if absolute else entry for entry in entries if entry == entry]
        if reduction == "length" or (reduction == "sum" and not entries):
            return len(known if valid else entries)
        if len(known) < len(entries) and not valid:
            return None
        return {"min": min, "max": max, "sum": sum, "mean": np.mean}[reduction](known) if known else None

    with warnings.catch_warnings(action="error"):
        found = samples(Trace({"a": rows}), Reduced("a", reduction, start, stop, absolute, valid=valid))
    assert found == [plainly(row) for row in rows]


def test_entries():
    trace = Trace({"arm.name": [["hip", "elbow"], ["elbow"], ["hip"]], "arm.speed": [[1, 2], [3], [4]]})
    assert samples(trace, Entry("arm.speed", "elbow")) == [2, 3]
    assert samples(trace, Entry("arm.speed", 1)) == [2, None, None]
    assert samples(trace, Entry("arm.speed", -1)) == [2, 3, 4]
    assert samples(trace, Entry("arm.name", 0)) == ["hip", "elbow", "hip"]
    with pytest.raises(Error, match="did you mean elbow"):
        samples(trace, Entry("arm.speed", "elbo"))
    with pytest.raises(Error, match="at most 2 entries"):
        samples(trace, Entry("arm.speed", 2))


def test_numbered_columns_are_an_array_whose_entries_hold():
    trace = Trace({"/scan/ranges[0]": [1, None, None], "/scan/ranges[1]": [5, 2, None], "x": [0, 0, 0]})
    assert samples(trace, Reduced("scan.ranges", "min")) == [1, 1]
    assert samples(trace, Entry("scan.ranges", 1)) == [5, 2]
    assert samples(trace, Reports("scan")) == [1, 1]


def test_importing_loads_no_reader():
    code = "import sys, qsl; print({'pyarrow', 'rosbags', 'numba', 'zstandard'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
