import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acl
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.control.replay import replay
from runtime.recording import read_header, read_ticks, recorder
from tests.runtime.carts import CART, PROGRAMS, Cart

SCRIPT = Script().extended(PROGRAMS, CART)


@pytest.mark.parametrize("log", ["run.csv", "run.mcap"])
def test_a_recording_needs_none_of_its_sources(cli, bench, log):
    Path("lib").mkdir()
    Path("lib/near.qsl").write_text('use "limits.qsl"\nformula short = always(position < limit)')
    Path("lib/limits.qsl").write_text("const limit = 0.7")
    Path("lib/go.acl").write_text(
        '(load "near.qsl") (load "../cart.acl") (define-control-program (go speed)'
        " (initiate (forever speed) (termination-conditions (success (violated short)))))"
    )
    assert (
        cli("acl", "run", "lib/go.acl", "--robot", "cart", "--arg", "speed=2", "--record", log).exit_code == 0
    )
    Path("lib").rename("gone")
    Path("cart.acl").unlink()
    result = cli("acl", "replay", log)
    assert (result.exit_code, result.output) == (
        0,
        "go: the same commands on all 5 ticks, ending in success\n",
    )


@pytest.mark.parametrize(
    ("old", "new", "row", "recorded", "replayed"),
    [
        ("(drive 2)", "(drive (if (< position 0.5) 2 2.0000001))", 3, "(drive 2)", "(drive 2.0000001)"),
        ("(>= position goal)", "(>= position 0.3)", 2, "(drive 2)", "ends with success"),
        ("(>= position goal)", "(>= position 7)", 5, "ends with success", "(drive 2)"),
        ("(success (>=", "(arrived (>=", 5, "ends with success", "ends with arrived"),
    ],
)
def test_an_edited_program_differs_at_the_first_tick_it_can(cli, bench, old, new, row, recorded, replayed):
    cli("acl", "run", "cart.acl", "--robot", "cart", "--record", "run.csv")
    Path("edited.acl").write_text(PROGRAMS.replace(old, new))
    result = cli("acl", "replay", "run.csv", "edited.acl")
    assert result.exit_code == 1
    assert f"differs at tick {row} " in result.output
    assert f"recorded: {recorded}" in result.output
    assert f"replayed: {replayed}" in result.output
    assert (
        json.loads(cli("acl", "replay", "run.csv", "edited.acl", "--json").stdout)["difference"]["row"] == row
    )


def test_a_run_that_a_guard_stopped_replays(cli, bench):
    Path("safe.qsl").write_text("formula safe = always(position < 0.5)")
    result = cli("acl", "run", "cart.acl", "--robot", "cart", "--guard", "safe.qsl", "--record", "run.csv")
    assert (result.exit_code, "violated, with position = 0.6" in result.stderr) == (1, True)
    assert cli("acl", "replay", "run.csv").exit_code == 0


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([None, None, "start", "pause", "resume", "cancel", "abort"]), max_size=25),
    st.sampled_from([".csv", ".mcap"]),
)
def test_any_outside_events_replay(tmp_path_factory, happenings, suffix):
    path, cart = tmp_path_factory.mktemp("replay") / f"run{suffix}", Cart(changes={9: {"position": None}})
    runs = 0
    with recorder(path, cart) as sink:
        loop = Loop(cart, sinks=[sink])
        for happening in ["start", *happenings]:
            if happening == "start" and not loop.current:
                runs += 1
                loop.start(Job(SCRIPT, form="(unwind-protect (main 3) (with-timeout 0.3 (drive elapsed)))"))
            elif happening not in (None, "start"):
                loop.request(happening)
            loop.tick()
    assert [comparison.difference for comparison in replay(path)] == [None] * runs


def released(tmp_path, old="", new=""):
    """Made by 0.1.0, from a program that has tests which could never hold, and names now built in."""
    text = (Path(__file__).parent / "recording/version1-idle-tests.csv").read_text()
    (tmp_path / "old.csv").write_text(text.replace(old, new))
    return tmp_path / "old.csv"


def test_a_recorded_program_replays_although_it_may_no_longer_start(cli, tmp_path):
    log = released(tmp_path)
    assert cli("acl", "replay", log).output == "main: the same commands on all 3 ticks, ending in success\n"
    [started] = next(read_ticks(log, read_header(log))).events[:1]
    with pytest.raises(acl.Error) as refusal:
        Script.rebuild(started["sources"], CART)
    assert len(refusal.value.diagnostics) == 3


@pytest.mark.parametrize(
    ("new", "status", "message"),
    [("(drive nothing)", 2, "qsl still reads its data"), ("(drive 3)", 1, "from an earlier release")],
)
def test_a_change_since_the_recording_is_named(cli, tmp_path, new, status, message):
    result = cli("acl", "replay", released(tmp_path, "(drive list)", new))
    assert (result.exit_code, message in result.stderr) == (status, True)


def test_only_a_recording_can_be_replayed(cli, bench):
    Path("log.csv").write_text("time,x\n0,1\n")
    result = cli("acl", "replay", "log.csv")
    assert (result.exit_code, "--robot replay:log.csv" in result.stderr) == (2, True)


def run_on_log(cli, tmp_path, log, test):
    path = tmp_path / "watch.acl"
    path.write_text(
        f"(define-control-program watch (initiate (move 50) (termination-conditions (seen {test}))))"
    )
    return cli("acl", "run", path, "--robot", f"replay:{log}", "--json")


@pytest.mark.parametrize(
    ("test", "outcome", "time"),
    [
        ("(< range 5)", "seen", 0.75),
        ("(= gripper-beam 1)", "seen", 0.25),
        ('(= mode "dock")', "seen", 0.75),
        ("(< range 0)", "cancelled", 2.0),
    ],
)
def test_any_log_is_a_robot_on_its_own_clock(cli, tmp_path, test, outcome, time):
    log = tmp_path / "log.csv"
    log.write_text(
        "Time,Range [mm],GRIPPER_BEAM,mode\n100,9,0,roam\n100.25,,1,\n100.75,4,1,dock\n102,3,1,dock\n"
    )
    report = json.loads(run_on_log(cli, tmp_path, log, test).stdout)
    assert (report["outcome"], report["time"]) == (outcome, time)
    assert report["actions"] == [{"name": "move", "start": 0, "end": time}]


def test_a_log_without_time_is_given_a_rate(cli, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("x\n0\n1\n2\n")
    assumed = run_on_log(cli, tmp_path, log, "(= x 2)")
    assert (json.loads(assumed.stdout)["time"], "no time column" in assumed.stderr) == (0.2, True)
    assert json.loads(run_on_log(cli, tmp_path, f"{log}@4Hz", "(= x 2)").stdout)["time"] == 0.5
    assert "has no such column" in run_on_log(cli, tmp_path, log, "(= bump 1)").stderr


def test_the_log_that_is_replayed_is_never_overwritten(cli, bench):
    cli("acl", "run", "cart.acl", "--robot", "cart", "--record", "run.csv")
    before = Path("run.csv").read_bytes()
    result = cli("acl", "run", "cart.acl", "--robot", "replay:run.csv", "--record", "run.csv", "--overwrite")
    assert (result.exit_code, Path("run.csv").read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("log", "test", "time"),
    [
        ("pioneer1/T195.csv", "(= bump 1)", 2.5),
        ("pioneer1/T79.csv", "(= grip-bumper 1)", 3.0),
        ("logs/scitos_wall_following.csv@9", "(< s15 0.5)", 1317 / 9),
    ],
)
def test_real_logs(cli, tmp_path, real_data, log, test, time):
    report = json.loads(run_on_log(cli, tmp_path, real_data / log, test).stdout)
    assert (report["outcome"], report["time"]) == ("seen", pytest.approx(time))


def test_a_recording_does_not_tell_where_anything_is_installed(cli, programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("time,grip-position\n0,0\n0.1,nan\n")
    Path("lift.acl").write_text("(define-control-program lift gripper-up)")
    result = cli("acl", "run", "lift.acl", "--robot", "replay:log.csv", "--record", "run.csv")
    assert "error: pioneer/library.acl:" in result.output
    recorded = Path("run.csv").read_text()
    assert str(programs.parent) not in recorded and str(tmp_path) not in recorded
    assert cli("acl", "replay", "run.csv").exit_code == 0
