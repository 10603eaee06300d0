"""Several files as one log."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qsl
from qsl.traces.formats.merged import Merged, Part
from tests.qsl.traces.bags import EPOCH, KINDS, write_bag


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def holds(text, log):
    return qsl.formula(text).check(log).holds


def table(name, start=0, end=5, column="x", value=lambda time: time, shift=0):
    rows = (f"{shift + step / 10:.3f},{value(step / 10)}\n" for step in range(start * 10, end * 10))
    Path(name).write_text(f"time,{column}\n" + "".join(rows))
    return name


def link(topic, time, parent, child, x):
    transform = {"translation": {"x": x}, "rotation": {"w": 1.0}}
    fields = {"header": {"frame_id": parent}, "child_frame_id": child, "transform": transform}
    return topic, "tf2_msgs/TFMessage", time, {"transforms": [fields]}


def bag(name, kind, start, end, static=False, tf_end=99):
    times = [step / 10 for step in range(start * 10, end * 10)]
    messages = [link("/tf_static", start, "base", "laser", 1.0)] * static
    for time in times:
        messages.append(("/x", "std_msgs/Float64", time, {"data": time}))
        messages += [link("/tf", time, "odom", "base", time)] * (time < tf_end)
    return str(write_bag(Path(name), kind, messages))


def test_rows_at_one_time_are_one_row():
    log = qsl.join_logs({"gt": table("a.csv"), "est": table("b.csv")})
    assert holds("always(gt.x == est.x)", log) is True
    assert len(log.whole()) == 50


def test_parts_follow_on_in_any_order():
    log = qsl.join_logs([table("b.csv", 5, 9), table("a.csv")])
    assert log.whole()["x"].tolist() == [step / 10 for step in range(90)]
    assert holds("always(x == 4.9 implies eventually[0, 100ms](x == 5))", log) is True


def test_a_shared_instant_loses_no_row():
    Path("a.csv").write_text("time,mode\n0,a\n1,b\n")
    Path("b.csv").write_text("time,mode\n1,c\n2,a\n")
    assert list(qsl.join_logs(["a.csv", "b.csv"]).whole()["mode"]) == [*"abca"]


def test_a_file_that_ends_early_or_a_pause_is_silence():
    log = qsl.join_logs([table("a.csv", end=2), table("b.csv", column="y")])
    assert [holds(f"always({name} < 9)", log) for name in "xy"] == [None, True]
    assert holds("always(x < 99)", qsl.join_logs([table("a.csv"), table("b.csv", 9, 12)])) is None


@pytest.mark.parametrize("rows", ["0,1", "0,1\n0.5,2", "0,1\n0.1,2\n0.2,1\n2,2", "0,1\n1,1\n2,1"])
def test_a_file_says_nothing_after_its_end_however_it_reported(rows, cli):
    Path("a.csv").write_text(f"time,mode\n{rows}\n")
    log = qsl.join_logs(["a.csv", table("b.csv")])
    assert [holds(f"always{span}(mode < 9)", log) for span in ("", "[0, 1s]")] == [None, True]
    assert np.isnan(log.whole()["mode"][-1])
    check = ("qsl", "check", "-e", "always(mode < 9)", "--join", "a.csv", "b.csv")
    assert cli(*check, "--stale", "never").exit_code == 0


def test_a_value_holds_into_the_next_file_only_if_that_follows_at_once():
    Path("a.csv").write_text("time,x,mode\n0,1,1\n1,1,\n")
    for start, verdict in [(1.5, True), (4, None)]:
        Path("b.csv").write_text(f"time,x,mode\n{start},1,\n9,1,\n")
        assert holds("always(mode == 1)", qsl.join_logs(["a.csv", "b.csv"])) is verdict


def test_a_static_transform_outlasts_its_bag():
    log = qsl.join_logs({"a": bag("a.bag", "ros1", 0, 1, static=True), "b": table("b.csv", shift=EPOCH)})
    assert holds('always(tf("base", "laser").x == 1 and b.x < 9)', log) is True


def test_the_header_clock_excuses_no_silence_after_its_bag_has_ended():
    times = [step / 10 for step in range(20)]
    messages = [
        ("/p", "geometry_msgs/PointStamped", at + 0.05, {"header": {"stamp": EPOCH + at}}) for at in times
    ]
    files = {"a": write_bag(Path("a.bag"), "ros1", messages), "b": table("b.csv", shift=EPOCH)}
    log = qsl.join_logs(files, clock="header")
    assert [holds(f"always({text} < 1)", log) for text in ("age(a.p)", "a.p.point.x")] == [False, None]
    assert holds("always[0, 2s](age(a.p) < 1)", log) is True


def test_any_log_is_a_data_frame():
    log = qsl.open_log(bag("a.bag", "ros1", 0, 1))
    assert log.to_pandas("x")["x"].tolist() == [step / 10 for step in range(10)]
    assert qsl.open_log(table("a.csv")).to_polars().equals(qsl.read_trace("a.csv").to_polars())


def test_two_files_never_take_turns_at_one_signal():
    with pytest.raises(qsl.Error, match=r"a.csv and b.csv both have x.*prefix"):
        holds("always(x < 9)", qsl.join_logs([table("a.csv"), table("b.csv", 1, 4)]))


def test_clocks_apart_are_an_error_that_gives_the_offset(cli):
    files = [f"gt={table('a.csv')}", f"est={table('b.csv', shift=EPOCH + 0.25)}"]
    check = ("qsl", "check", "-e", "always(gt.x == est.x)", "--join", *files)
    refused = cli(*check)
    assert refused.exit_code == 2 and "neither overlap nor follow on" in refused.output
    assert cli(*check, *refused.output.split()[-2:]).exit_code == 0
    assert holds("always(a.x == b.x)", qsl.join_logs({"a": "a.csv", "b": "b.csv"}, {"a.csv": EPOCH + 0.25}))
    for offset, message in [
        ("ets=1s", "no prefix"),
        ("est=1 day", "--offset takes"),
        ("1s", "--offset takes"),
    ]:
        assert message in cli(*check, "--offset", offset).output


def test_what_cannot_be_joined(cli):
    Path("b.csv").write_text("y\n1\n")
    with pytest.raises(qsl.Error, match=r"b.csv has no time"):
        qsl.join_logs([table("a.csv"), "b.csv"])
    with pytest.raises(qsl.Error, match=r"cannot read c.csv"):
        qsl.join_logs(["a.csv", "c.csv"])
    assert "needs --join" in cli("qsl", "check", "-e", "gt.x > 0", "gt=a.csv").output


@pytest.mark.parametrize("kind", KINDS)
def test_split_bags_share_their_static_transforms(kind):
    log = qsl.join_logs([bag("b.bag", kind, 3, 6), bag("a.bag", kind, 0, 3, static=True)])
    assert (
        holds('always(tf("odom", "laser").x > 0.9) and eventually(tf("odom", "laser").x > 6.8)', log) is True
    )
    with pytest.raises(qsl.Error, match="neither overlap"):
        qsl.join_logs(["a.bag", bag("c.bag", kind, 30, 33)])


def test_a_bag_beside_a_table_keeps_its_transforms_and_their_silence():
    truth = table("a.csv", shift=EPOCH)
    for name, tf_end, verdict in [("a.bag", 99, True), ("b.bag", 2, None)]:
        log = qsl.join_logs({"gt": truth, "est": bag(name, "ros1", 0, 5, True, tf_end)})
        assert (
            holds("always(abs(gt.x - est.x) < 0.11 and age(est.x) < 200ms and age(gt) < 200ms)", log) is True
        )
        assert holds('always(tf("odom", "laser").x < gt.x + 1.2)', log) is verdict
    both = qsl.join_logs({"a": "a.bag", "b": "b.bag"})
    assert [holds(f'always(tf("odom", "base", "{each}").x < 9)', both) for each in "ab"] == [True, None]


def test_every_command_joins(cli):
    files = ["--join", f"gt={table('a[1].csv')}", f"est={table('b.csv')}"]
    listed = json.loads(cli("qsl", "signals", "--json", *files).output)
    assert {signal["name"] for signal in listed["signals"]} == {"gt.time", "gt.x", "est.time", "est.x"}
    Path("a.qsl").write_text("formula f = eventually(@m (gt.x + est.x > 9))\ncollect gt.x at m")
    for command in (["check"], ["find"], ["collect"], ["report", "-o", "a.html"]):
        result = cli("qsl", *command, "a.qsl", *files)
        assert result.exit_code == 0, result.output


def test_learning_joins(cli):
    rows = [
        f"{step / 10},{'push' if step % 20 >= 10 else 'idle'},{max(step % 20 - 10, 0)}" for step in range(130)
    ]
    for name, part in {"a.csv": rows[:55], "b.csv": rows[55:], "whole.csv": rows}.items():
        Path(name).write_text("\n".join(["time,activity,force", *part]))
    joined = cli("acl", "learn", "--join", "b.csv", "a.csv")
    assert joined.exit_code == 0 and joined.output == cli("acl", "learn", "whole.csv").output


@pytest.fixture(scope="module")
def formulas():
    texts = [
        "always(x == 2 implies eventually[0, 200ms](y > 0))",
        "x < 2 until next(y == x)",
        "always(x >= y)",
    ]
    return list(map(qsl.formula, texts))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=4, max_size=30), st.integers(1, 3))
def test_a_table_cut_into_columns_and_stretches_keeps_its_verdicts(formulas, rows, cut):
    (x, y), time = np.array(rows, float).T, np.arange(len(rows)) / 10
    pieces = [({"x": x[:cut]}, time[:cut]), ({"x": x[cut:]}, time[cut:]), ({"y": y}, time + 7)]
    parts = [Part(qsl.Trace(*piece), offset=-7 * 10**6 * ("y" in piece[0])) for piece in pieces]
    whole, joined = qsl.Trace({"x": x, "y": y}, time), Merged("joined", parts)
    for formula in formulas:
        assert formula.check(joined).holds == formula.check(whole).holds
