"""The ROS 2 driver against a robot on Fast DDS. test_ros2.py runs these in a network namespace."""

import os
import subprocess
import time

import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from acl import Command
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import DriverError, create
from runtime.drivers.ros2 import driver as ros2
from tests.runtime.bench import until
from tests.runtime.drivers.isolation import ISOLATED
from tests.runtime.drivers.rigs import EXAMPLES

pytestmark = pytest.mark.skipif(not ISOLATED, reason="DDS must not run on this machine's network")

WHEEL = "bool is_on\nbyte status\nuint8[] faults\nint16 current\n"
MORE = """
[messages]
"my_robot/msg/Wheel" = "Wheel.msg"

[sensors]
elbow = { topic = "joint_states", type = "sensor_msgs/JointState", field = "position['elbow']" }
mode = { topic = "/mode", type = "std_msgs/msg/String", field = "data", qos = "latched" }
on = { topic = "/left/wheel", type = "my_robot/msg/Wheel", field = "is_on", qos = "reliable" }
status = { topic = "/left/wheel", type = "my_robot/msg/Wheel", field = "status" }
faults = { topic = "/left/wheel", type = "my_robot/msg/Wheel", field = "faults", reduce = "sum" }
current = { topic = "/left/wheel", type = "my_robot/msg/Wheel", field = "current" }

[actions.slide]
topic = "/plain/cmd_vel"
type = "geometry_msgs/msg/Twist"
parameters = { left = [-1, 1], roll = [-1, 1] }
fields = { roll = "angular.x", left = "linear.y" }
"""


@pytest.fixture(scope="module")
def store():
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(WHEEL, "my_robot/msg/Wheel"))
    return store


def received(bench, store):
    """The newest message of each type that the robot has had, as rosbags reads its bytes."""
    lines = (bench.folder / "twists").read_text().split("\n")[:-1]
    newest = dict(map(str.split, lines))
    return {
        name: store.deserialize_cdr(bytes.fromhex(data), f"geometry_msgs/msg/{name}")
        for name, data in newest.items()
    }


def test_the_robots_messages_are_laid_out_as_rosbags_lays_them_out(built, store):
    messages = {}
    for line in subprocess.check_output([built("ros_robot"), "print"], text=True).splitlines():
        mangled, data = line.split()
        package, _, _, name = mangled.removesuffix("_").split("::")
        messages[name] = store.deserialize_cdr(bytes.fromhex(data), f"{package}/msg/{name}")
        assert store.serialize_cdr(messages[name], f"{package}/msg/{name}").hex() == data
    odometry, scan = messages["Odometry"], messages["LaserScan"]
    assert (odometry.pose.pose.position.y, odometry.twist.twist.angular.z) == (-2.5, 0.6)
    assert (scan.range_min, scan.range_max, scan.ranges[90], scan.header.frame_id) == (
        0.125,
        8,
        0.25,
        "laser",
    )


def test_fields_are_read_and_twists_are_merged(rigs, bench, store):
    (bench.folder / "Wheel.msg").write_text(WHEEL)
    rig = rigs.ros2(edit=lambda text: f"sim_time = true\n{text}{MORE}")
    commands = {
        "drive": Command("move", (9,)),
        "steering": Command("turn", (-1,)),
        "slide": Command("slide", (0.5, 0.25)),
    }
    with create(rig.robot) as driver:
        expected = {"ahead": 2, "x": 1.5, "y": -2.5, "yaw": 0.5, "elbow": -0.75, "mode": "docked"}
        assert driver.read(0).readings == pytest.approx(
            expected | {"on": 1, "status": 200, "faults": 9, "current": -300}
        )
        assert driver.text_sensors == ["mode"]
        bench.await_speed(0)  # connecting alone stops a base that was left moving
        driver.write(commands)
        until(
            lambda: (got := received(bench, store))["Twist"].linear.y and got["TwistStamped"].twist.linear.x
        )
        plain, stamped = (received(bench, store)[name] for name in ("Twist", "TwistStamped"))
    assert (plain.linear.x, plain.linear.y, plain.angular.x) == (0, 0.5, 0.25)
    assert (stamped.twist.linear.x, stamped.twist.angular.z) == (0.22, -1)
    assert (stamped.header.stamp.sec, stamped.header.frame_id) == (77, "base_link")


def test_the_example_stops_short_and_then_leaves_the_topic_to_others(rigs, bench, store, monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    with create(rigs.ros2().robot) as driver:
        loop = Loop(driver)
        report = loop.run(Job(Script.load(EXAMPLES / "turtlebot" / "approach.acl"), arguments={"gap": 1.95}))
        loop.idle(13)
        quiet = time.monotonic()
        loop.idle(2)
        assert (report.outcome, bench.speeds()[-1], bench.speeds(quiet)) == ("success", 0, [])
    assert abs(received(bench, store)["TwistStamped"].header.stamp.sec - time.time()) < 30


def test_a_subscriber_that_goes_away_is_an_error(rigs, bench):
    rig = rigs.ros2()
    with create(rig.robot) as driver, pytest.raises(DriverError, match="nothing subscribes to /cmd_vel"):
        loop = rig.drive(driver, bench)
        bench.cause("deaf")
        for _ in range(30):
            loop.tick()


def test_nothing_starts_without_a_match_and_the_error_says_why(rigs, bench, monkeypatch):
    def mistaken(text):
        text = text.replace('"/odom"', '"/odometry"').replace("TwistStamped", "Twist")
        return text.replace('reduce = "min"', 'reduce = "min"\nqos = "reliable"')

    monkeypatch.setattr(ros2, "_MATCHING", 3)
    with pytest.raises(DriverError) as error:
        create(rigs.ros2(edit=mistaken).robot).__enter__()
    assert str(error.value).split(". ") == [
        f"after 3 s in ROS domain {os.environ['ROS_DOMAIN_ID']}: "
        "/cmd_vel is a geometry_msgs/msg/TwistStamped, not a geometry_msgs/msg/Twist",
        "the publisher of /scan does not offer reliable messages of this layout",
        "nothing publishes /odometry; did you mean /odom?",
    ]
    assert bench.speeds() == []
