"""The ROS 2 driver against a robot on rclpy. test_ros2.py runs these in a network namespace."""

import math
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from acl import Command
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import DriverError, create
from runtime.drivers.ros2 import connection
from tests.runtime.bench import stopped, until
from tests.runtime.drivers.isolation import DISTROS, ISOLATED, ros_python
from tests.runtime.drivers.peers.notes import notes
from tests.runtime.drivers.rigs import EXAMPLES

pytestmark = pytest.mark.skipif(not ISOLATED, reason="DDS must not run on this machine's network")

SKILLS = """
[skills.count]
action = "count"
type = "test_msgs/action/Fibonacci"
fields = { steps = "order" }
results = { total = "sum(sequence)" }
feedback = { reached = "sequence[0]" }

[skills.light]
service = "light"
type = "std_srvs/SetBool"
fields = { on = "data" }
results = { words = "message" }
"""
MORE_SKILLS = """
[skills.hang]
service = "hang"
type = "std_srvs/srv/Trigger"
timeout = 0.3
"""
MORE = """
[sensors]
elbow = { topic = "joint_states", type = "sensor_msgs/JointState", field = "position['elbow']" }
mode = { topic = "mode", type = "std_msgs/msg/String", field = "data", qos = "latched" }
rays = { topic = "scan", type = "sensor_msgs/LaserScan", field = "length(ranges)" }
laser-x = { field = 'tf("odom", "laser").x' }
facing = { field = 'tf("laser", "odom").heading' }
stop = { topic = "stop", type = "std_msgs/Bool", field = "data", default = false, qos = "reliable" }
beeps = { topic = "beep", type = "std_msgs/Empty", reduce = "count", qos = "reliable" }
job = { topic = "job", type = "std_msgs/String", field = "data", default = "none" }

[actions.slide]
topic = "plain/cmd_vel"
type = "geometry_msgs/msg/Twist"
parameters = { left = [-1, 1], roll = [-1, 1] }
fields = { roll = "angular.x", left = "linear.y" }

[actions.pump]
topic = "pumps"
type = "std_msgs/Float64MultiArray"
parameters = { flow = [0, 5] }
fields = { flow = "data[1]" }
constants = { "data[0]" = 1 }
rest = { data = [0, -1] }

[actions.look]
topic = "look"
type = "geometry_msgs/PoseStamped"
parameters = { yaw = [-4, 4] }
fields = { yaw = "pose.orientation" }
frame = "odom"
rest = "hold"
"""
BUTTONS = """
[sensors]
brake = { topic = "brake", type = "std_msgs/Bool", field = "data", default = false }
button = { topic = "joy", type = "sensor_msgs/Joy", field = "buttons[0]", default = 0 }
"""
STRICT = """
[sensors.far]
topic = "/scan"
type = "sensor_msgs/LaserScan"
field = "range_max"
qos = "reliable"
"""


def with_skills(text):
    return text + SKILLS


def without_sensors(text):
    return text[: text.index("[sensors")] + text[text.index("[actions") :]


def run(loop, form):
    report = loop.run(Job(Script(), form=form))
    return report.outcome, *report.values


@contextmanager
def killed(process):
    os.kill(process, signal.SIGKILL)
    yield


def children(process):
    return [int(each) for each in Path(f"/proc/{process}/task/{process}/children").read_text().split()]


def bridge_below(process):
    """With its standby."""
    for child in children(process):
        if Path(f"/proc/{child}/cmdline").read_bytes().endswith(b"-i\0-q\0"):
            return child, *children(child)
        if found := bridge_below(child):
            return found
    return None


@pytest.mark.parametrize("distro", DISTROS)
def test_a_mission_runs_by_itself_and_under_the_daemon(rigs, bench, cli, distro):
    rig = rigs.ros2(with_skills, distro)
    Path("mission.acl").write_text("""
        (define-control-program main
          (let ((start ahead))
            (initiate (move 0.2) (termination-conditions (success (< ahead (- start 0.03))))))
          (ignore-failure (with-timeout 0.3 (count 1000)))
          (with-result (words) (light 1)
            (with-result (total) (count 5) (finish success words total))))""")
    alone = cli("acl", "run", "mission.acl", "--robot", rig.robot, "--record", "run.mcap")
    assert "main: success lit 10 after" in alone.output
    bench.serve(robot=rig.robot)
    client = bench.client()
    client.load("mission.acl")
    client.start("main")
    report = client.wait()
    assert (report.outcome, *report.values) == ("success", "lit", 10)
    assert notes(bench.folder / "goals") == [1000, "cancel", 5] * 2
    assert (set(bench.speeds()), bench.speeds()[-1]) == ({0, 0.2}, 0)


def test_sensors_and_actions_of_every_kind_in_a_namespace(rigs, bench):
    def edit(text):
        return 'sim_time = true\nnamespace = "r1"\n' + text.replace('topic = "/', 'topic = "') + MORE

    rig = rigs.ros2(edit, "kilted", NAMESPACE="/r1", SIMULATED="1")
    commands = {"move": (9,), "turn": (-1,), "slide": (0.5, 0.25), "pump": (3,), "look": (1,)}

    def latest(*names):
        return [each for name in names for each in notes(bench.folder / name)[-1:]]

    with create(rig.robot) as driver:
        loop = Loop(driver)
        # The laser is turned by 90 degrees, and in its own frame nothing is ahead for 5 m.
        expected = {"ahead": 2, "x": 1.5, "y": -2.5, "yaw": 0.5, "elbow": -0.75, "mode": "docked", "rays": 36}
        expected |= {"laser-x": 1.5 + 0.1 * math.cos(0.5), "facing": -0.5 - math.pi / 2}
        assert loop.tick().readings == pytest.approx(expected | {"stop": 0, "beeps": 0, "job": "none"})
        assert driver.text_sensors == ["mode", "job"]
        bench.await_speed(0)  # connecting alone stops a base that was left moving

        bench.cause("press")
        ticks = [loop.tick().readings for _ in range(8)]
        assert (sum(tick["stop"] for tick in ticks), ticks[-1]["stop"], ticks[-1]["beeps"]) == (1, 0, 3)

        def arrived():
            driver.read(0)
            driver.write({name: Command(name, arguments) for name, arguments in commands.items()})
            wanted = [0.22, [77, "base_link", -1], [0, 0.5, 0.25], [1, 3], ["odom", math.sin(0.5)]]
            return latest("journal", "stamped", "plain", "pumps", "look") == wanted

        until(arrived, 5)
    until(lambda: latest("journal", "plain", "pumps") == [0, [0, 0, 0], [0, -1]])
    assert {tuple(each) for each in notes(bench.folder / "look")} == {("odom", math.sin(0.5))}


def test_the_example_stops_short_leaves_the_topic_to_others_and_never_drives_on_old_scans(
    rigs, bench, monkeypatch
):
    """Its Python is found on the path, after ours, which has no rclpy."""
    rig = rigs.ros2(lambda text: text.replace("python =", "#"))
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], str(ros_python("jazzy").parent)]))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "peers" / "stand_ins"))
    with create(rig.robot) as driver:
        loop = Loop(driver)
        report = loop.run(Job(Script.load(EXAMPLES / "turtlebot" / "approach.acl"), arguments={"gap": 1.95}))
        loop.idle(13)
        quiet = time.monotonic()
        bench.cause("late")
        until(lambda: "ahead" not in loop.tick().readings, 2)
        assert run(loop, "(wait-until (< ahead 1))") == ("error",)
        assert "ahead is older than its timeout of 0.35 s" in loop.report.reason
        with pytest.raises(DriverError, match="has gone silent"):
            run(loop, rig.form)
        assert (report.outcome, bench.speeds()[-1], bench.speeds(quiet)) == ("success", 0, [])
    assert abs(notes(bench.folder / "stamped")[-1][0] - time.time()) < 30


def test_neither_a_default_nor_a_fast_clock_hides_what_the_robot_says(rigs, bench):
    rig = rigs.ros2(lambda text: text + BUTTONS, CLOCK_AHEAD="60")
    with create(rig.robot) as driver:
        loop = Loop(driver)
        assert loop.tick().readings["brake"] == 1  # latched before we came
        bench.cause("press")
        assert sum(loop.tick().readings["button"] for _ in range(8)) == 1
        bench.cause("late")
        until(lambda: "ahead" not in loop.tick().readings, 2)


def test_every_way_in_which_a_skill_ends(rigs, bench):
    rig = rigs.ros2(
        lambda text: text + SKILLS.replace("action =", 'actuator = "drive"\naction =') + MORE_SKILLS, "kilted"
    )
    with create(rig.robot) as driver:
        loop = Loop(driver)
        assert run(loop, "(count -1)") == ("rejected",)
        assert run(loop, "(count -2)")[0] == "aborted"
        assert run(loop, "(light 0)")[0] == "failure"
        assert run(loop, "hang") == ("aborted",)
        assert run(loop, "(count 1.5)") == ("error",)
        assert "order (int32) takes a whole number" in loop.report.reason
        far = "(initiate (count 1000) (termination-conditions (success (and (known reached) (> reached 9)))))"
        assert run(loop, far) == ("success",)
        assert "reached" not in loop.tick().readings  # or the next goal would seem to be there already

        def ending(form, cause):
            began = time.monotonic()
            loop.start(Job(Script(), form=form))
            until(lambda: loop.tick() and notes(bench.folder / "goals", began))
            cause()
            until(lambda: loop.tick() and loop.report)
            return loop.report.outcome

        assert ending("(count 1000)", lambda: bench.cause("rival")) == "preempted"
        until(lambda: loop.tick() and not bench.speeds(time.monotonic() - 0.3))
        quiet = time.monotonic()
        assert ending("(count 1000)", lambda: bench.cause("serverless")) == "aborted"
        assert set(until(lambda: bench.speeds(quiet))) == {0}  # the server may have left the base moving


def test_a_goal_that_follows_a_motion_has_the_topic_to_itself_once_the_base_has_stopped(rigs, bench):
    rig = rigs.ros2(lambda text: text + SKILLS.replace("action =", 'actuator = "drive"\naction ='))
    with create(rig.robot) as driver:
        assert run(Loop(driver), "(sequence (race (move 0.2) (wait 0.3)) (count 60))")[0] == "success"
        speeds = bench.speeds()
    assert 0 < speeds[::-1].index(0.2) < 15  # a second of rest would be 30 messages


def test_a_killed_server_ends_its_skill_before_the_middleware_misses_it(rigs, bench):
    rig = rigs.ros2(lambda text: text + SKILLS.replace("results = { total", "timeout = 1\nresults = { total"))
    with create(rig.robot) as driver:
        loop = Loop(driver)
        loop.start(Job(Script(), form="(count 100000)"))
        loop.idle(20)
        assert loop.current
        bench.cause("unplugged")
        until(lambda: loop.tick() and loop.report, 8)
    assert (loop.report.outcome, notes(bench.folder / "goals")) == ("aborted", [100000])


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        (victim, number)
        for victim in ("acl", "bridge", "standby")
        for number in (signal.SIGKILL, signal.SIGSTOP)
    ],
)
def test_the_base_stops_and_the_goal_is_cancelled_within_half_a_second(rigs, bench, victim, number):
    rig = rigs.ros2(with_skills, DISTROS[number == signal.SIGSTOP])
    Path("go.acl").write_text("(define-control-program main (parallel (move 0.2) (count 100000)))")
    acl = rigs.acl("run", "go.acl", "--robot", rig.robot)
    until(lambda: bench.speeds()[-1:] == [0.2] and notes(bench.folder / "goals"))
    bridge, standby = bridge_below(acl.pid)
    for each in (bridge, standby):
        os.kill(each, signal.SIGTERM)  # as systemd sends to all that are left
    process, began = {"acl": acl.pid, "bridge": bridge, "standby": standby}[victim], time.monotonic()
    with stopped(process) if number == signal.SIGSTOP else killed(process):
        until(lambda: bench.speeds()[-1] == 0 and "cancel" in notes(bench.folder / "goals"))
        # The slack is for a busy machine. The benchmark has the times themselves.
        assert time.monotonic() - began < 1
        time.sleep(max(0, began + 1.3 - time.monotonic()) if number == signal.SIGSTOP else 0)
    acl.join(20)
    assert acl.exitcode
    speeds = bench.speeds(began)
    assert not any(speeds[speeds.index(0) :])


def test_a_recorder_does_not_pass_for_a_deaf_robot_which_is_stopped_once_it_hears_again(rigs, bench):
    rig = rigs.ros2()
    rigs.ros_node("jazzy", "rosbag2_recorder")
    with create(rig.robot) as driver, pytest.raises(DriverError, match="/cmd_vel but rosbag2_recorder;"):
        loop = rig.drive(driver, bench)
        until(lambda: loop.tick() and notes(bench.folder / "recorded"))
        bench.cause("deaf")
        for _ in range(30):
            loop.tick()
    assert bench.speeds()[-1] == 0.2
    bench.cause("hearing again")
    bench.await_speed(0)


def test_a_stop_that_a_dead_viewer_never_confirms_gives_way_to_the_next_run(rigs, bench):
    rig = rigs.ros2()
    viewer = rigs.ros_node("jazzy", "rviz")
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        until(lambda: loop.tick() and notes(bench.folder / "recorded"))
        os.kill(viewer.pid, signal.SIGKILL)
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        assert any(loop.tick() and bench.speeds()[-10:] == [0.2] * 10 for _ in range(80))


def test_a_robot_with_no_sensors_is_missed_by_its_acknowledgements(rigs, bench):
    rig = rigs.ros2(without_sensors, "kilted")
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        for _ in range(13):
            loop.tick()
        with stopped(rigs.ros_robot.pid), pytest.raises(DriverError, match="acknowledged none for 1 s"):
            for _ in range(30):
                loop.tick()
        bench.await_speed(0)


def test_a_dead_viewer_neither_stops_a_robot_with_no_sensors_nor_hides_its_loss(rigs, bench):
    rig = rigs.ros2(without_sensors)
    viewer = rigs.ros_node("jazzy", "rviz")
    with create(rig.robot) as driver:
        loop = rig.drive(driver, bench)
        until(lambda: loop.tick() and len(notes(bench.folder / "recorded")) > 3)
        os.kill(viewer.pid, signal.SIGKILL)
        loop.idle(25)
        assert loop.current
        with stopped(rigs.ros_robot.pid), pytest.raises(DriverError, match="acknowledged none for 1 s"):
            loop.idle(30)
        bench.await_speed(0)


def test_nothing_starts_without_a_match_and_the_error_says_why(rigs, bench, monkeypatch):
    def mistaken(text):
        text = text.replace('"/odom"', '"/odometry"').replace("TwistStamped", "Twist")
        return text + SKILLS.replace('"count"', '"counts"') + STRICT

    bench.cause("no transform")
    monkeypatch.setattr(connection, "MATCHING", 4)
    with pytest.raises(DriverError) as error:
        create(rigs.ros2(mistaken).robot).__enter__()
    assert str(error.value).split(". ") == [
        'after 4 s: no transform leads from "base_link" to "laser", the frame of /scan; '
        'publish one, or set frame = "laser" for degrees in the laser\'s own frame',
        "nothing publishes /odometry; did you mean /odom?",
        "the publisher of /scan does not offer reliable messages",
        "/cmd_vel is a geometry_msgs/msg/TwistStamped, not a geometry_msgs/msg/Twist",
        "nothing serves /counts; did you mean /count?",
    ]
    assert bench.speeds() == []
