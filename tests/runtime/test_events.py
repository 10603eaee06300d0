"""qsl collect --each, terms that span marks, -D and --allow."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import qsl

STEPS = """
signal error = y - target
formula response = @step (target != ago(target, 1 step))
    and eventually[0, 9s] @settled always[0, 2s](abs(error) < 0.05)
    collect settling = settled.time - step.time at settled
    collect overshoot = max_over(error * sign(target - at(step, y)), from: step) at settled
    collect peak = max_over(abs(y), from: step, to: settled) at step
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("time,x,mode\n0,1,idle\n1,4,auto\n2,1,auto\n3,6,idle\n4,6,idle\n")


def table(result):
    return list(csv.DictReader(result.stdout.splitlines()))


def test_settling_time_overshoot_and_peak_agree_with_numpy(cli):
    time, levels = np.arange(5000) / 100, np.array([0, 1, -2, 0.5, 3])
    target, since = levels[np.arange(5000) // 1000], np.arange(5000) % 1000 / 100
    y = target - np.diff(levels, prepend=0).repeat(1000) * np.exp(-since) * np.cos(4 * since)
    np.savetxt("steps.csv", np.c_[time, target, y], delimiter=",", header="time,target,y", comments="")
    Path("steps.qsl").write_text(STEPS)
    rows = table(cli("qsl", "collect", "--each", "steps.qsl", "steps.csv"))
    assert len(rows) == 4
    for step, row in zip(range(1000, 5000, 1000), rows, strict=True):
        settled = step + np.flatnonzero(abs(y - target)[step : step + 1000] >= 0.05)[-1] + 1
        between = slice(step, settled + 1)
        expected = {
            "step.time": time[step],
            "settled.time": time[settled],
            "settling": time[settled] - time[step],
            "overshoot": ((y - target)[between] * np.sign(target[step] - y[step])).max(),
            "peak": abs(y[between]).max(),
        }
        assert {name: float(row[name]) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_statistics_between_marks_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    time = np.cumsum(random.choice([0.01, 0.02, 3.0], 300, p=[0.5, 0.47, 0.03])).round(2)
    x, on = random.normal(size=300), np.arange(300) // 10 % 2
    x[[5, 33]] = np.nan  # between two events, and within one
    terms = {
        "min_over(x, from: a)": lambda x, t: x.min(),
        "mean_over(x, from: a)": lambda x, t: np.average(x[:-1], weights=np.diff(t)),
        "rms_over(x - at(a, x), from: a)": lambda x, t: (
            np.average((x - x[0])[:-1] ** 2, weights=np.diff(t)) ** 0.5
        ),
        "integral(x, from: a, while: x > 0)": lambda x, t: x[:-1].clip(0) @ np.diff(t),
        "duration(x > 0, from: a)": lambda x, t: (x[:-1] > 0) @ np.diff(t),
        "count(x > 0, from: a)": lambda x, t: (x > 0).sum(),
        "percentile_over(x, 80, from: a)": lambda x, t: np.percentile(x, 80),
    }
    spec = qsl.parse(
        f"stale never formula f = @a rises(on) and eventually @b not on collect {', '.join(terms)} at b"
    )
    events = spec["f"].check(qsl.Trace({"x": x, "on": on}, time=time)).events
    assert [event.marks for event in events] == [{"a": row, "b": row + 10} for row in range(10, 290, 20)]
    for event in events:
        rows = slice(event.marks["a"], event.marks["b"] + 1)
        expected = [None if np.isnan(x[rows]).any() else f(x[rows], time[rows]) for f in terms.values()]
        assert list(event.collected.values()) == pytest.approx(expected, abs=1e-5)


def test_an_absent_mark_or_marks_out_of_order_give_no_value():
    spec = qsl.parse("""formula f = @a x == 1 and eventually(@b x == 4) and (eventually(@c x > 9) or true)
        collect max_over(x, from: b, to: a), c.time - a.time, at(b, 2 * x),
            max_over(x, from: a, to: b) at a""")
    assert list(spec["f"].check("a.csv").collected.values()) == [None, None, 8, 4]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("max_over(x, from: z)", "z is not a mark"),
        ("max_over(x, 2s, from: a)", "no span"),
        ("abs(x, from: a)", "takes no from"),
        ("max_over(x - at(a, x))", "not here"),
        ("count(x > at(a, x), from: a)", "not here"),
    ],
)
def test_misplaced_marks_are_refused(term, message):
    with pytest.raises(qsl.Error, match=message):
        qsl.parse(f"formula f = @a x > 0 collect {term} at a")


def test_each_stretch_is_a_row_and_gaps_are_told(cli):
    Path("gap.csv").write_text("time,x\n0,5\n1,nan\n2,1\n")
    result = cli("qsl", "collect", "--each", "-e", "@high x > 3", "a.csv", "gap.csv")
    assert [row["trace"] for row in table(result)] == ["a.csv", "a.csv", "gap.csv"]
    assert [(float(row["high.time"]), float(row["end_time"])) for row in table(result)] == [
        (1, 1),
        (3, 4),
        (0, 0),
    ]
    assert "gap.csv: it is unknown" in result.stderr


def test_a_constant_is_set_through_used_files_and_other_constants(cli):
    Path("limits.qsl").write_text('const limit = 2 const wait = 1s const rest = "none"')
    Path("s.qsl").write_text("""use "limits.qsl" const top = 2 * limit
        formula low = always(x <= top) formula soon = eventually[0, wait](x > 5)
        formula starts = mode == rest""")
    given = ["-D", "limit=3", "-D", "wait=3", "-Drest=idle"]
    assert "3 failed" in cli("qsl", "check", "s.qsl", "a.csv").stdout
    assert cli("qsl", "check", "s.qsl", "a.csv", *given).exit_code == 0
    assert cli("qsl", "check", "-e", "always(x < top)", "-D", "top=7", "a.csv").exit_code == 0
    assert cli("qsl", "reason", "-e", "1 < x < top", "-D", "top=0").exit_code == 1


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("limt=3", "limit"),
        ("low=3", "not with const"),
        ("x=0", "signal of a.csv"),
        ("wait=500", "needs a unit"),
        ("limit=1 formula f = true", "-D limit"),
        ("limit", "NAME=VALUE"),
    ],
)
def test_a_constant_that_cannot_be_set_is_refused(cli, pair, message):
    Path("s.qsl").write_text("const limit = 9 const wait = 5ms formula low = always(x < limit)")
    result = cli("qsl", "check", "s.qsl", "a.csv", "-D", pair)
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_allowed_failure_is_reported_but_does_not_fail_the_run(cli):
    Path("s.qsl").write_text("formula low = always(x < 5) formula high = always(x > 0) formula odd = z > 0")
    check = ["qsl", "check", "s.qsl", "a.csv", "-f", "low", "-f", "high"]
    result = cli(*check, "--allow", "low", "--junit", "out.xml")
    assert (result.exit_code, "low fails" in result.stdout, "allowed" in result.stdout) == (0, True, True)
    assert "<failure" not in Path("out.xml").read_text()
    line = json.loads(cli(*check, "--allow", "low", "--json").stdout.splitlines()[0])
    assert (line["holds"], line["passed"], line["allowed"]) == (False, False, True)
    assert cli(*check, "--allow", "high").exit_code == 1
    assert cli(*check, "--allow", "lwo").exit_code == 2
    assert cli(*check, "-f", "odd", "--allow", "low", "--allow", "odd").exit_code == 2


def test_junit_has_the_metrics(cli):
    Path("s.qsl").write_text("metric peak = max_over(x) formula low = always(x < 9)")
    assert cli("qsl", "check", "s.qsl", "a.csv", "--junit", "out.xml").exit_code == 0
    assert 'name="peak"' in Path("out.xml").read_text()


def test_a_constant_reaches_guards_and_programs(cli, monkeypatch):
    monkeypatch.setenv("ACL_SOCKET", "unused.sock")
    Path("go.acl").write_text("(define-control-program go (wait 1))")
    Path("brief.qsl").write_text("const limit = 9s formula brief = always(duration(true) < limit)")
    run = ["acl", "run", "go.acl", "--robot", "sim:pioneer", "--guard", "brief.qsl"]
    assert cli(*run, "-D", "limit=0.3").exit_code == 1
    assert cli(*run).exit_code == 0
    misspelt = cli(*run, "-D", "limt=0.3")
    assert (misspelt.exit_code, misspelt.stdout) == (2, "")


def test_events_go_to_parquet_with_exact_latencies_on_unix_time(cli):
    import polars as pl

    Path("b.csv").write_text("time,e\n1700000000.1,0\n1700000000.2,1\n1700000000.3,1\n1700000000.4,0\n")
    Path("b.qsl").write_text(
        "formula f = @a rises(e) and eventually(@b not e)\n collect lag = b.time - a.time at b"
    )
    assert cli("qsl", "collect", "--each", "b.qsl", "b.csv", "-o", "b.parquet").exit_code == 0
    assert pl.read_parquet("b.parquet").select("trace", "lag").rows() == [("b.csv", 0.2)]


@pytest.mark.parametrize(("missing", "is_doubted"), [(0, False), (3, True), (5, False)])
def test_a_mark_that_was_found_across_a_gap_is_doubted(missing, is_doubted):
    speed = np.array([1.0, 1, 1, 1, 0, 0])
    speed[missing] = np.nan
    trace = qsl.Trace({"estop": [1, 1, 1, 1, 1, 0], "speed": speed}, time=range(6))
    result = qsl.formula("estop and eventually(@halt speed < 0.1)").check(trace)
    note = (
        "@halt may have been met sooner than at 4 s (row 4), as `@halt speed < 0.1` is unknown at 3 s (row 3)"
    )
    assert result.notes == result.events[0].notes == ((note,) if is_doubted else ())
