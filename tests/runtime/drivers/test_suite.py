"""What every driver does. Those of real robots are judged by what reaches the far end of the wire."""

import math
import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

import acl
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import BUILT_IN, DriverError, create
from runtime.recording import Table, recorder
from tests.runtime.drivers.isolation import ISOLATED

REAL = ["ros2"] if ISOLATED else ["pioneer", "serial", "udp_cart"]
SIMULATORS = [kind for kind in BUILT_IN if kind.startswith("sim:")]
SIMULATED = [] if ISOLATED else [*SIMULATORS, "gym:Pendulum-v1", "replay"]


@pytest.fixture(params=REAL)
def rig(request, rigs):
    return getattr(rigs, request.param)()


@pytest.fixture(params=SIMULATED + REAL)
def robot(request, rigs):
    if request.param in REAL:
        return getattr(rigs, request.param)().robot
    if request.param == "replay":
        (rigs.folder / "log.csv").write_text("time,range\n" + "".join(f"{n / 10},{n}\n" for n in range(50)))
        return "replay:log.csv"
    pytest.importorskip("gymnasium" if request.param.startswith("gym:") else "pybullet")
    return request.param


def a_motion(robot):
    """The form of the robot's first action, with arguments that are within its limits."""
    name, action = next(iter(robot.actions.items()))
    limits = [action.limits.get(parameter, (-1, 1)) for parameter in action.parameters]
    arguments = [max(low, -1e3) / 4 + 3 * min(high, 1e3) / 4 for low, high in limits]
    return f"({name} {' '.join(map(str, arguments))})"


def write_program(rig):
    Path("go.acl").write_text(f"(define-control-program main {rig.form})")
    return "go.acl"


def test_every_built_in_driver_is_in_the_suite():
    assert {kind for kind in BUILT_IN if not kind.startswith("sim:")} == {
        "gym",
        "replay",
        "pioneer",
        "serial",
        "ros2",
    }


def test_it_is_described_with_nothing_attached(robot, bench):
    heavy = "{'pybullet', 'rclpy', 'numba', 'scipy'}"
    script = f"import sys, runtime.drivers as d; d.create({robot!r}); print(*{heavy} & sys.modules.keys())"
    done = subprocess.run(
        [sys.executable, "-c", script], env=bench.environment, capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr, any(bench.speeds())) == ("", "", False)
    driver = create(robot)
    driver.close()
    described = driver.robot
    assert acl.Robot.from_data(described.to_data()).to_data() == described.to_data()
    assert driver.period > 0
    assert set(driver.text_sensors) <= set(described.sensors)
    assert not set(described.unavailable) & set(described.sensors)
    Job(Script(), form=a_motion(described)).start(described)


def test_it_runs_a_program_that_replays_and_opens_again(robot, cli):
    driver = create(robot)
    with recorder("run.csv", driver) as file, driver:
        table = Table(driver)
        loop = Loop(driver, sinks=[table, file])
        report = loop.run(Job(Script(), form=f"(with-timeout {3 * driver.period} {a_motion(driver.robot)})"))
        observation = driver.read(loop.latest.time + driver.period)
    driver.close()
    assert report.outcome == "timeout"
    assert list(table.trace().time) == sorted(set(table.trace().time))
    assert "the same commands" in cli("acl", "replay", "run.csv").output
    known = {
        name: value for name in driver.robot.sensors if (value := observation.readings.get(name)) is not None
    }
    assert known
    assert all(isinstance(value, str) == (name in driver.text_sensors) for name, value in known.items())
    assert not any(value in (math.inf, -math.inf) for value in known.values())
    with driver:
        assert driver.read(0.0) is not None
        driver.write({})


@pytest.mark.parametrize("robot", SIMULATORS, indirect=True)
def test_every_goal_is_answered_once_it_is_cancelled(robot):
    with create(robot) as driver:
        loop = Loop(driver)
        for name, skill in driver.robot.skills.items():
            arguments = " ".join('"red"' if each == "colour" else "500" for each in skill.parameters)
            report = loop.run(Job(Script(), form=f"(with-timeout {3 * driver.period} ({name} {arguments}))"))
            assert (report.reason, loop.goals.unanswered) == ("", {})
        assert loop.goals.highest == len(driver.robot.skills)


def test_a_long_move_is_steady_and_closing_rests_the_robot(rig, bench):
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        began = time.monotonic()
        for _ in range(25):  # longer than any watchdog
            loop.tick()
        # A Pioneer is told to rest before its speed after any tick that was half a second late.
        speeds = bench.speeds(began)
        assert len(speeds) >= 20
        assert len(speeds) - speeds.count(rig.speed) <= loop.pace.overruns // 4
    bench.await_speed(0)


def test_a_silent_robot_is_told_to_rest_within_half_a_second(rig, bench):
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        bench.cause("silent")
        with pytest.raises(DriverError, match="has gone silent"):
            for _ in range(round(0.5 / driver.period)):
                loop.tick()
        bench.await_speed(0)


def test_an_unplugged_robot_is_an_error(rig, bench):
    with create(rig.robot) as driver, pytest.raises(DriverError, match=r"unplugged|has gone silent"):
        loop = rig.drive(driver, bench)
        bench.cause("unplugged")
        for _ in range(10):
            loop.tick()
    assert loop.report.outcome == "error"


def test_the_daemon_keeps_a_second_out_and_rests_the_robot_within_two_ticks_of_anything(
    rigs, rig, bench, cli
):
    daemon = bench.serve(robot=rig.robot)

    def driving(form=rig.form):
        client = bench.client()
        client.start(form=form)
        bench.await_speed(rig.speed)
        return client

    client = driving(f"(race {rig.form} (sequence (wait 0.5) (log (/ 1 (* 0 elapsed)))))")
    assert client.wait().outcome == "error"
    assert bench.ticks_until_rest() <= 2

    client.start(form=rig.form)
    bench.await_speed(rig.speed)
    if not rig.robot.startswith("udp-cart"):  # the example takes no lock
        second = bench.acl("serve", "--robot", rig.robot, "--socket", bench.folder / "second.sock")
        assert "another program is using it" in second.communicate()[1]
        assert (second.returncode, client.status()["state"], bench.speeds()[-1]) == (2, "running", rig.speed)
    assert cli("acl", "stop").exit_code == 0
    assert bench.ticks_until_rest() <= 2
    client.close()

    vanishing = rigs.acl("run", write_program(rig), "--connect")
    bench.await_speed(rig.speed)
    vanishing.kill()
    vanishing.join()
    assert bench.ticks_until_rest() <= 2

    driving()
    daemon.terminate()
    assert bench.ticks_until_rest() <= 2
    assert (daemon.wait(), bench.speeds()[-1]) == (0, 0)


def test_a_restart_after_kill_9_moves_nothing_and_a_daemon_stops_what_its_engine_left(rigs, rig, bench):
    run = rigs.acl("run", write_program(rig), "--robot", rig.robot)
    bench.await_speed(rig.speed)
    os.killpg(run.pid, signal.SIGKILL)
    run.join()
    if rig.robot.startswith("ros2"):  # that base has no watchdog, so this is the driver's
        bench.await_speed(0)
    bench.serve(robot=rig.robot)
    bench.await_speed(0)
    client = bench.client()
    assert not any(tick.commands for tick in islice(client.watch(), 3))
    speeds = bench.speeds()
    assert not any(speeds[speeds.index(0, speeds.index(rig.speed)) :])

    client.start(form=rig.form)
    bench.await_speed(rig.speed)
    os.kill(client.status()["processes"]["engine"], signal.SIGKILL)
    bench.await_speed(0)
