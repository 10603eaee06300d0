import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import qsl
from tests.runtime.bench import until


def test_json_is_as_documented(cli, bench):
    result = cli("acl", "run", "cart.acl", "--robot", "cart", "--arg", "goal=0.5", "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "program": "main",
        "outcome": "success",
        "time": 0.3,
        "actions": [{"name": "drive", "start": 0.0, "end": 0.3}],
    }


def test_the_account_says_what_the_robot_did(cli, bench):
    Path("trip.acl").write_text(
        '(load "cart.acl") (define-control-program trip (main 0.3) (log "at" position)'
        " (with-timeout 0.1 (drive (* 50 position))))"
    )
    result = cli("acl", "run", "trip.acl", "--robot", "cart")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[:5] == [
        "0.00 s trip",
        "0.00 s main",
        "0.00 s (drive 2)",
        "0.20 s main: success",
        "0.20 s log: at 0.4",
    ]
    assert "0.20 s (drive 10)" in lines
    assert any("clamped" in line for line in lines)
    assert (lines[-1], result.exit_code) == ("trip: timeout after 0.30 s", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cart.acl", "give --robot"),
        ("cart.acl --robot sim:pioner", "did you mean sim:pioneer?"),
        ("cart.acl --robot wird:x", "did you mean wired?"),
        ("cart.acl --robot zzz", "the kinds are cart, "),
        ("cart.acl --robot replay", "needs a log"),
        ("cart.acl --robot replay:none.csv", "cannot read none.csv"),
        ("none.acl --robot cart", "cannot read none.acl"),
        ("cart.acl forevr --robot cart", "did you mean forever?"),
        ("cart.acl --robot cart --arg gaol=1", "did you mean goal?"),
        ("cart.acl --robot cart --arg goal", "NAME=VALUE"),
        ("cart.acl --robot cart --record run.txt", ".csv or .mcap"),
        ("cart.acl --robot cart --record cart.acl/run.csv", "cannot record"),
        ("cart.acl --robot cart --detach", "needs --connect"),
        ("cart.acl --connect --seed 2", "belongs to `acl serve`"),
        ("cart.acl --connect", "no daemon is listening"),
    ],
)
def test_mistakes_get_a_message(cli, bench, arguments, message):
    result = cli("acl", "run", *arguments.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_nothing_is_touched_until_the_checks_pass(cli, bench):
    Path("bad.acl").write_text("(define-control-program bad (drive 1) (wait-until (> postion 1)))")
    Path("old.csv").write_text("precious")
    result = cli("acl", "run", "bad.acl", "--robot", bench.robot, "--record", "old.csv", "--overwrite")
    assert "bad.acl:1:54" in result.stderr
    assert (result.exit_code, bench.speeds(), Path("old.csv").read_text()) == (2, [], "precious")


def test_check_reports_every_file(cli, bench):
    Path("a.acl").write_text("(define-control-program a (drive 99))")
    Path("b.acl").write_text("(define-control-program b (fly))")
    result = cli("acl", "check", "a.acl", "cart.acl", "b.acl", "--robot", bench.robot)
    assert (result.exit_code, result.stdout, bench.speeds()) == (2, "cart.acl: ok\n", [])
    assert "a.acl:1:" in result.stderr
    assert "b.acl:1:" in result.stderr


def test_checking_and_running_import_nothing_heavy(bench, programs):
    Path("safe.qsl").write_text("formula safe = always(position < 9)")
    script = f"""
import sys
from runtime.commands.acl import main
main(["check", "{programs}/pioneer/grasp.acl", "--robot", "sim:pioneer"], standalone_mode=False)
try:
    main("run cart.acl --robot cart --guard safe.qsl --record run.csv".split())
finally:
    print(sorted({{"numba", "scipy", "pybullet", "pyarrow"}} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], env=bench.environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "[]")


def test_ctrl_c_cancels_and_a_second_one_aborts(bench):
    process = bench.acl(
        "run", "cart.acl", "slow-to-tidy", "--robot", bench.robot, "--record", "run.csv", "--json"
    )
    bench.await_speed(1)
    os.killpg(process.pid, signal.SIGINT)
    bench.await_speed(-1)
    os.killpg(process.pid, signal.SIGINT)
    assert bench.ticks_until_rest() <= 2
    assert json.loads(process.communicate()[0])["outcome"] == "cancelled"
    assert process.returncode == 1
    assert bench.acl("replay", "run.csv").wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP])
def test_other_signals_abort(bench, number):
    process = bench.acl("run", "cart.acl", "tidy", "--robot", bench.robot)
    bench.await_speed(1)
    process.send_signal(number)
    assert bench.ticks_until_rest() <= 2
    assert number.name in process.communicate()[1]
    assert -1 not in bench.speeds()


def test_a_driver_that_fails_is_rested_and_recorded(bench):
    process = bench.acl("run", "cart.acl", "tidy", "--robot", bench.robot, "--record", "run.mcap", "--json")
    bench.await_speed(1)
    bench.cause("unplugged")
    assert bench.ticks_until_rest() <= 1
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["outcome"], err) == (
        2,
        "error",
        "error: the cart is unplugged\n",
    )
    assert qsl.read_trace("run.mcap")["activity"][-1] == "idle"


def test_output_that_nobody_reads_does_not_hold_up_the_robot(bench):
    Path("chatty.acl").write_text(
        f'(define-control-program chatty (race (drive 1) (repeat (log "{"x" * 20000}"))))'
    )
    bench.acl("run", "chatty.acl", "--robot", f"{bench.robot}@100")
    until(lambda: bench.speeds().count(1) > 30)


def test_the_paper_s_grasp_replays_exactly(cli, programs, tmp_path):
    pytest.importorskip("pybullet")
    grasp, log = programs / "pioneer" / "grasp.acl", tmp_path / "grasp.csv"
    first = cli("acl", "run", grasp, "--robot", "sim:pioneer", "--seed", 3, "--record", log, "--json")
    again = cli("acl", "run", grasp, "--robot", f"replay:{log}", "--json")
    assert (first.exit_code, first.stdout) == (0, again.stdout)
    assert qsl.read_trace(log)["object.lifted"][-1] == 1
    assert cli("acl", "replay", log).exit_code == 0
