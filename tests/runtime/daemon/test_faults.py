"""Whatever fails, the robot stops, and it never moves again unasked."""

import os
import resource
import signal
import time
from itertools import islice
from pathlib import Path

import pytest

import acl
import qsl
from tests.runtime.bench import until


def recorder_of(engine):
    return int(Path(f"/proc/{engine}/task/{engine}/children").read_text())


@pytest.mark.parametrize("victim", ["engine", "loader", "recorder"])
def test_the_death_of_any_process_rests_the_robot_and_ends_the_daemon(bench, victim):
    daemon = bench.serve("--record", "run.mcap", robot=bench.slow_robot)
    client = bench.driving("tidy", detached=True)
    processes = client.status()["processes"]
    os.kill(processes.get(victim) or recorder_of(processes["engine"]), signal.SIGKILL)
    assert bench.ticks_until_rest() <= 2
    assert "has died" in daemon.communicate()[1]
    assert (daemon.returncode, bench.speeds()[-1], -1 in bench.speeds()) == (2, 0, False)
    with pytest.raises(acl.Error, match="has died"):
        client.status()


def test_after_kill_9_the_robot_rests_and_a_restart_moves_nothing(bench):
    daemon = bench.serve(robot=bench.slow_robot)
    bench.driving(detached=True)
    daemon.kill()
    assert bench.ticks_until_rest() <= 2
    daemon.communicate()  # which waits for its other processes too
    restarted = time.monotonic()
    bench.serve()
    client = bench.client()
    assert not any(tick.commands for tick in islice(client.watch(), 3))
    assert (client.status()["state"], any(bench.speeds(restarted))) == ("idle", False)


def test_sigterm_rests_the_robot(bench):
    daemon = bench.serve(robot=bench.slow_robot)
    client = bench.driving("tidy")
    os.killpg(daemon.pid, signal.SIGTERM)
    assert bench.ticks_until_rest() <= 2
    assert (client.wait().reason, daemon.wait(), -1 in bench.speeds()) == ("SIGTERM", 0, False)


def test_a_stale_reading_ends_the_program_and_an_unplugged_robot_the_daemon(bench):
    daemon = bench.serve()
    client = bench.driving("careful")
    bench.cause("stale")
    assert bench.ticks_until_rest() <= 1
    assert "wall-range is missing" in client.wait().reason
    client.start("forever")
    bench.await_speed(1)
    bench.cause("unplugged")
    assert bench.ticks_until_rest() <= 1
    assert (client.wait().outcome, daemon.wait()) == ("error", 2)
    assert daemon.stderr.read().endswith("error: the cart is unplugged\n")


def test_a_frozen_server_cannot_leave_the_robot_moving(bench):
    daemon = bench.serve(silence=1)
    bench.driving(detached=True)
    daemon.send_signal(signal.SIGSTOP)
    bench.await_speed(0)


def test_a_driver_that_hangs_is_killed_and_the_robot_rested(bench):
    daemon = bench.serve()
    bench.driving()
    bench.cause("hung")
    assert "no tick for 1 s" in daemon.communicate()[1]
    assert bench.speeds()[-1] == 0


def test_a_stop_is_confirmed_although_the_engine_is_frozen(bench):
    daemon = bench.serve()
    client = bench.driving(detached=True)
    os.kill(client.status()["processes"]["engine"], signal.SIGSTOP)
    assert client.stop() == "forever"
    assert (bench.speeds()[-1], daemon.wait()) == (0, 2)


def test_a_full_disk_stops_the_robot_and_keeps_what_was_written(bench, cli):
    def limit_file_sizes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    daemon = bench.serve("--record", "run.csv", preexec_fn=limit_file_sizes)
    client = bench.client()
    client.start(form=f'(race (drive 1) (repeat (log "{"x" * 20_000}")))')
    assert client.wait().outcome == "error"
    assert "cannot record to run.csv: File too large" in daemon.communicate()[1]
    assert (daemon.returncode, bench.speeds()[-1]) == (2, 0)
    assert "the same commands" in cli("acl", "replay", "run.csv").output


def test_a_stalled_disk_delays_no_tick(bench):
    bench.serve("--record", "run.csv", robot=f"{bench.robot}@100")
    client = bench.client()
    os.kill(recorder_of(client.status()["processes"]["engine"]), signal.SIGSTOP)
    client.start(form=f'(race (drive 1) (repeat 50 (log "{"x" * 50_000}")))')
    assert client.wait(timeout=30).outcome == "success"


@pytest.mark.parametrize("log", ["run.mcap", "run.csv"])
def test_all_but_the_last_second_survives_killing_every_process(bench, cli, log):
    daemon = bench.serve("--record", log, robot=f"{bench.robot}@50")
    client = bench.driving()
    reached = until(lambda: (now := client.status()["time"]) > 1.5 and now)
    os.killpg(daemon.pid, signal.SIGKILL)
    daemon.wait()
    assert qsl.read_trace(log).time[-1] > reached - 1
    assert "where the recording ends" in cli("acl", "replay", log).output


@pytest.mark.parametrize("file", ["daemon.sock", "run.mcap"])
def test_a_deleted_socket_or_recording_stops_the_robot(bench, file):
    daemon = bench.serve("--record", "run.mcap")
    bench.driving(detached=True)
    Path(file).unlink()
    Path(file).touch()  # another's, which must stay
    assert f"{file}" in (said := daemon.communicate()[1]) and "deleted" in said
    assert (daemon.returncode, bench.speeds()[-1], Path(file).exists()) == (2, 0, True)


def test_acl_run_stops_too_when_its_recording_is_deleted(bench):
    run = bench.acl("run", "cart.acl", "forever", "--robot", bench.robot, "--record", "run.csv")
    bench.await_speed(1)
    Path("run.csv").unlink()
    assert "run.csv: it has been deleted" in run.communicate()[1]
    assert (run.returncode, bench.speeds()[-1]) == (2, 0)
