"""`acl offer` and `qsl monitor --ros` against plain rclpy nodes, in test_ros2.py's network namespace."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

import qsl
from tests.runtime.bench import until
from tests.runtime.drivers.isolation import DISTROS, ISOLATED, ros_python
from tests.runtime.drivers.rigs import DOMAINS, PEERS

pytestmark = pytest.mark.skipif(not ISOLATED, reason="DDS must not run on this machine's network")

SUCCEEDED, CANCELED, ABORTED = 4, 5, 6  # action_msgs/GoalStatus
OK, WARN, ERROR, STALE = range(4)  # diagnostic_msgs/DiagnosticStatus
MISSION = """
(define-variable laps 0)
(define-control-program (main order)
  (when (< order 0) (finish lost))
  (unwind-protect
    (repeat order (increment! laps) (race (drive 1) (wait 0.3)))
    (race (drive -1) (wait 0.2)))
  (finish success (list laps 7)))
"""
OFFER = ["--action", "/mission", "--type", "test_msgs/action/Fibonacci"]
# Each with its verdict, and its level before the end.
FORMULAS = {
    "slow": ("always(cmd_vel.linear.x < 0.3)", False, ERROR),
    "bounded": ("always(cmd_vel.linear.x <= 0.5)", True, OK),
    "one_spike": ("always(cmd_vel.linear.x > 0.3 implies next(cmd_vel.linear.x < 0.3))", True, OK),
    "clear": ("always(min(scan.ranges[1:]) > 0.25)", False, ERROR),
    "as_written": ("eventually(scan.ranges[0] == 0.3)", True, OK),
    "scan_dies": ("always(max(scan.ranges) < 9)", None, STALE),
    "fresh": ("always[500ms, inf](age(scan) < 1)", False, ERROR),
    "elbow": ('always(joint_states.position["elbow"] < 1 and mode == "docked")', True, OK),
    "closes": ("always(rises(door) implies eventually[0, 500ms](not door))", False, ERROR),
    "beeps": ("always(rises(door) implies eventually[0, 500ms](beep))", True, OK),
    "keeps_gap": ('always[0, 800ms](abs(tf("cam", "van").x - 1.5) < 0.001)', True, OK),
    "goes_far": ('always(tf("map", "cam").x < 1.4)', False, ERROR),
    "pose_dies": ('always(tf("map", "cam").x < 9)', None, STALE),
    "every_ray": ("always(all(r in scan.ranges: r > 0.25))", False, ERROR),
    "some_joint": ("always(any(p in joint_states.position: p >= 0))", True, OK),
}
TYPES = {
    "/cmd_vel": "geometry_msgs/msg/Twist",
    "/scan": "sensor_msgs/msg/LaserScan",
    "/joint_states": "sensor_msgs/msg/JointState",
    "/mode": "std_msgs/msg/String",
    "/door": "std_msgs/msg/Bool",
    "/beep": "std_msgs/msg/Empty",
    "/tf": "tf2_msgs/msg/TFMessage",
    "/tf_static": "tf2_msgs/msg/TFMessage",
}


class User:
    def __init__(self, process):
        self.process = process

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def hear(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, command):
        self.tell(command)
        return self.hear()


@pytest.fixture
def start(bench, rigs):
    """Starts a program in this test's own ROS domain."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    bench.environment["ROS_DOMAIN_ID"] = str(next(DOMAINS))

    def started(*command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = rigs.enter_context(subprocess.Popen(command, env=bench.environment, text=True, **pipes))
        rigs.callback(process.kill)
        return process

    return started


def offering(bench, start, distro, *robot):
    Path("mission.acl").write_text(MISSION)
    values = ["--result", "sequence", "--feedback", "laps=sequence[0]"]
    offer = bench.acl("offer", "mission.acl", *OFFER, *values, "--python", ros_python(distro), *robot)
    client = User(start(ros_python(distro), PEERS / "ros_user.py", "client"))
    assert offer.stderr.readline() == "offering main as /mission\n"
    return offer, client


@pytest.mark.parametrize("distro", DISTROS)
def test_a_mission_is_an_action(bench, start, distro):
    bench.serve()
    offer, client = offering(bench, start, distro, "--connect")
    assert client.ask("send 2") == [True]
    status, result, feedback = client.ask("result")
    assert (status, result, feedback[0], feedback[-1]) == (SUCCEEDED, [2, 7], [1], [2])
    assert (client.ask("send -1"), client.ask("result")[0]) == ([True], ABORTED)

    assert client.ask("send 999") == [True]
    bench.await_speed(1)
    assert client.ask("send 1") == [False]
    before = len(bench.speeds())
    assert (client.ask("cancel"), client.ask("result")[0]) == ([0], CANCELED)
    assert (-1 in bench.speeds()[before:], bench.speeds()[-1]) == (True, 0)

    client.ask("send 999")
    bench.await_speed(1)
    offer.terminate()
    assert (client.ask("result")[0], offer.wait(), bench.speeds()[-1]) == (ABORTED, 0, 0)


def test_a_cleanup_that_outlasts_its_limit_aborts_the_goal(bench, start):
    _, client = offering(bench, start, "jazzy", "--robot", bench.robot, "--cleanup-limit", "0.05")
    assert client.ask("send 999") == [True]
    bench.await_speed(1)
    assert (client.ask("cancel"), client.ask("result")[0]) == ([0], ABORTED)


@pytest.mark.parametrize(("victim", "fate"), [("offer", signal.SIGKILL), ("bridge", signal.SIGSTOP)])
def test_the_robot_rests_when_a_goal_could_no_longer_be_cancelled(bench, start, victim, fate):
    bench.serve()
    offer, client = offering(bench, start, "jazzy", "--connect")
    client.ask("send 999")
    bench.await_speed(1)
    bridge = int(Path(f"/proc/{offer.pid}/task/{offer.pid}/children").read_text())
    os.kill(offer.pid if victim == "offer" else bridge, fate)
    try:
        watcher = bench.client()
        until(lambda: watcher.status()["state"] == "idle")
        assert (watcher.status()["last"]["reason"], bench.speeds()[-1]) == ("its client has gone", 0)
    finally:
        os.kill(bridge, signal.SIGCONT)
    assert client.ask("result")[0] == ABORTED


def test_a_mission_that_does_not_fit_its_action_is_refused(bench, cli):
    Path("mission.acl").write_text(MISSION.replace("order", "rounds"))
    options = ["--python", ros_python("jazzy"), "--robot", "cart"]
    offer = cli("acl", "offer", "mission.acl", *OFFER, *options)
    assert "give --field rounds=FIELD, from order" in offer.output
    assert offer.exit_code == 2


@pytest.mark.parametrize("distro", DISTROS)
def test_live_topics_get_the_verdicts_of_their_bag(start, distro):
    Path("spec.qsl").write_text("".join(f"formula {name} = {each[0]}\n" for name, each in FORMULAS.items()))
    talker = User(start(ros_python(distro), PEERS / "ros_user.py", "talker"))
    talker.tell("play")
    python = f"env PYTHONPATH={PEERS / 'tf_carrier'} {ros_python(distro)}"
    monitor = start("qsl", "monitor", "spec.qsl", "--ros", "--json", "--python", python)
    assert (said := monitor.stderr.readline()).startswith("watching /beep, /cmd_vel"), (
        said + monitor.stderr.read()
    )
    expected = {f"qsl: {name}": level for name, (_, _, level) in FORMULAS.items()}
    heard, levels, has_played = [], {}, False
    while not (has_played and levels == expected) and len(heard) < 1000:
        heard.append(talker.hear())
        has_played |= heard[-1] == ["played"]
        if heard[-1][0] == "diagnostics":
            levels = {name: level for name, (level, _) in heard[-1][1].items()}
    monitor.send_signal(signal.SIGINT)
    output, errors = monitor.communicate()
    assert (levels, errors, monitor.returncode) == (expected, "", 1), output
    with Writer("bag", version=8) as bag:
        store = get_typestore(Stores.ROS2_JAZZY)
        topics = {topic: bag.add_connection(topic, kind, typestore=store) for topic, kind in TYPES.items()}
        for _, moment, topic, data in (each for each in heard if each[0] == "message"):
            bag.write(topics[topic], moment, bytes.fromhex(data))
    trace = qsl.read_trace("bag")
    live = {line["formula"]: line["holds"] for line in map(json.loads, output.splitlines())}
    assert live == {name: formula.check(trace).holds for name, formula in qsl.load("spec.qsl").items()}
    assert live == {name: verdict for name, (_, verdict, _) in FORMULAS.items()}
