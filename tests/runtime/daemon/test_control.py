"""Clients of a daemon that is working."""

import json
import signal
import stat
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

import acl
from runtime.control.jobs import Script
from runtime.daemon import default_socket
from runtime.process.endpoint import connect
from tests.runtime.bench import stopped, until
from tests.runtime.carts import CART


def test_one_client_controls_and_anyone_watches_or_stops(bench, cli):
    bench.serve()
    assert stat.S_IMODE(bench.socket.stat().st_mode) == 0o600
    controller, other = bench.driving("tidy"), bench.client()
    for request in (
        other.pause,
        other.cancel,
        lambda: other.start("forever"),
        lambda: other.load(bench.programs),
    ):
        with pytest.raises(acl.Error, match="another client controls"):
            request()
    with pytest.raises(acl.Error, match="tidy is still running"):
        controller.start("forever")
    with pytest.raises(acl.Error, match="only a simulated robot"):
        controller.reset()
    for tick in islice(other.watch(), 2):
        assert tick.commands == {"wheels": acl.Command("drive", (1.0,))}

    status = cli("acl", "status").output
    assert "running tidy" in status
    assert "(drive 1)" in status
    assert cli("acl", "stop", "--connect", str(bench.socket)).output == "stopped tidy\n"
    assert bench.speeds()[-1] == 0  # by the time that it answers
    assert (controller.wait().outcome, controller.report.reason) == ("cancelled", "acl stop")
    assert -1 not in bench.speeds()
    assert cli("acl", "stop").output == "nothing was running\n"
    assert json.loads(cli("acl", "status", "--json").output)["last"]["program"] == "tidy"

    second = cli("acl", "serve", "--robot", bench.robot)
    assert (second.exit_code, "another daemon is listening" in second.stderr) == (2, True)
    controller.close()
    other.start("fails")
    assert other.wait().outcome == "missed"


def test_pause_step_resume_and_cancel_are_recorded(bench, cli):
    daemon = bench.serve("--record", "run.mcap", robot=f"{bench.robot}@50")
    client = bench.driving("tidy")
    client.pause()
    moved = bench.speeds().count(1)
    assert (bench.speeds()[-1], client.status()["state"]) == (0, "paused")
    client.step(3)
    bench.await_speed(0)
    assert bench.speeds().count(1) == moved + 3
    client.resume()
    assert bench.speeds()[-1] == 1
    client.cancel()
    assert client.wait().outcome == "cancelled"
    assert -1 in bench.speeds()
    daemon.terminate()
    assert daemon.wait() == 0
    assert not bench.socket.exists()
    assert "tidy: the same commands" in cli("acl", "replay", "run.mcap").output


def test_a_failed_reload_changes_nothing(bench):
    bench.serve()
    client = bench.driving()
    Path("bad.acl").write_text("(define-control-program forever (drive 99))")
    with pytest.raises(acl.Error, match=r"bad\.acl:1:"):
        client.load("bad.acl")
    assert client.status()["state"] == "running"
    client.stop()
    client.start("forever", {"speed": 3})
    bench.await_speed(3)

    client.load(Script().extended("(define-control-program forever (drive 5))", CART))
    assert client.status()["state"] == "running"
    assert bench.speeds()[-1] == 3  # a program keeps the definitions that it started with
    client.stop()
    client.start("forever")
    bench.await_speed(5)


def test_a_program_ends_with_its_client_unless_it_is_detached(bench, cli):
    bench.serve(robot=bench.slow_robot)
    client = bench.acl("run", "cart.acl", "tidy", "--connect")
    bench.await_speed(1)
    client.kill()
    client.wait()
    assert bench.ticks_until_rest() <= 2

    assert cli("acl", "run", "cart.acl", "forever", "--connect", bench.socket, "--detach").exit_code == 0
    visitor = bench.client()
    visitor.pause()
    visitor.resume()
    visitor.close()
    watcher = bench.client()
    assert all(tick.commands for tick in islice(watcher.watch(), 3))
    assert watcher.status()["detached"]
    following = bench.acl("status", "--watch", "--json")
    status, tick = (json.loads(following.stdout.readline()) for _ in range(2))
    assert (status["program"], tick["commands"]) == ("forever", {"wheels": ["drive", [1]]})


def test_a_client_that_goes_silent_loses_its_program(bench):
    daemon = bench.serve(silence=None)

    def ticks_of_a_frozen_client():
        client = bench.acl("run", "cart.acl", "tidy", "--connect")
        bench.await_speed(1)
        client.send_signal(signal.SIGSTOP)
        ticks = bench.ticks_until_rest()
        client.send_signal(signal.SIGCONT)
        assert "silent" in client.communicate()[1]
        return ticks

    # Half a second. A busy machine can add to it now and then, but never take from it.
    assert any(ticks_of_a_frozen_client() <= 5 for _ in range(3))
    daemon.terminate()
    assert bench.speeds()[-1] == 0


def test_a_client_that_computes_with_pythons_lock_keeps_its_program(bench):
    bench.serve(silence=None)
    client = bench.driving()
    # In one call of C code, so the thread that sends the signs of life cannot run.
    any(map((time.monotonic() + 1).__lt__, iter(time.monotonic, None)))
    assert client.status()["state"] == "running"


def test_a_start_whose_client_went_silent_during_the_load_moves_nothing(bench):
    bench.serve(silence=0.1)
    loader = bench.client().status()["processes"]["loader"]
    with connect(bench.socket) as connection, connection.makefile("rb") as replies:
        with stopped(loader):
            connection.sendall(b'{"request": "start", "form": "(drive 1)"}\n')
            until(lambda: bench.client().status()["controlled"])
            time.sleep(0.3)
        assert b"was silent" in replies.readline()
    assert not any(bench.speeds())


def test_stop_imports_nothing_slow():
    check = (
        "import sys, runtime.commands.acl.stop; print({'numpy', 'lark', 'acl', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_ctrl_c_in_a_connected_run_cancels(bench):
    bench.serve()
    client = bench.acl("run", "cart.acl", "tidy", "--connect")
    until(lambda: "(drive 1)" in client.stdout.readline())
    client.send_signal(signal.SIGINT)
    assert "tidy: cancelled" in client.communicate()[0]
    assert (client.returncode, -1 in bench.speeds()) == (1, True)


def test_ctrl_c_while_a_connected_run_is_loading_moves_nothing(bench):
    bench.serve()
    watcher = bench.client()
    with stopped(watcher.status()["processes"]["loader"]):
        client = bench.acl("run", "cart.acl", "tidy", "--connect")
        until(lambda: watcher.status()["controlled"])
        client.send_signal(signal.SIGINT)
        assert client.wait() == 1
        until(lambda: not watcher.status()["controlled"])
    watcher.start(form="(wait 0)")
    assert (watcher.wait().outcome, any(bench.speeds())) == ("success", False)


def test_guards_and_a_simulator_that_runs_flat_out(bench, cli):
    Path("safe.qsl").write_text("formula gentle = always(command.drive.speed < 5)")
    bench.serve("--guard", "safe.qsl", robot="cart")
    arguments = ("acl", "run", "cart.acl", "--arg", "goal=400", "--json")
    assert cli(*arguments, "--connect").stdout == cli(*arguments, "--robot", "cart").stdout
    result = cli("acl", "run", "--connect", "cart.acl", "forever", "--arg", "speed=6")
    assert (result.exit_code, "the guard gentle" in result.stderr) == (1, True)

    client = bench.client()
    client.start(form=f"(wait {'(+ 0 ' * 450}1{')' * 450})")
    assert client.wait().time == 1
    indirect = """(load "cart.acl") (define-macro (twice x) (sequence x (second)))
        (define-control-program second fails) (define-control-program first (twice (wait 0)))"""
    client.start("first", script=Script().extended(indirect, CART))
    assert client.wait().outcome == "missed"
    client.start(form="(drive 1)")
    assert client.stop() == "<repl>"


def test_the_default_socket_is_refused_in_a_folder_that_others_can_change(tmp_path, monkeypatch):
    monkeypatch.delenv("ACL_SOCKET", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    assert default_socket() == tmp_path / "acl" / "daemon.sock"
    (tmp_path / "acl").mkdir()
    (tmp_path / "acl").chmod(0o777)
    with pytest.raises(acl.Error, match="not yours alone"):
        default_socket()


def test_a_file_is_not_replaced_by_the_socket(bench, cli):
    result = cli("acl", "serve", "--robot", "cart", "--socket", "cart.acl")
    assert (result.exit_code, "is not a socket" in result.stderr, bench.programs.is_file()) == (2, True, True)
