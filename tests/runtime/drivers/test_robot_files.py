"""Mistakes in a ROBOT.toml are shown where they are, with nothing attached."""

import re
import shutil
import tomllib

import pytest

import acl
from runtime.drivers import create
from tests.runtime.drivers.rigs import EXAMPLES

MANY = ", ".join(f"p{number} = [0, 1]" for number in range(12))
SERIAL = [
    ('port = "/dev/ttyACM0"', "", "# The robot", "the file needs a port"),
    ("baud = 115200", "buad = 9600", "buad", "did you mean baud?"),
    ("baud = 115200", "baud = 1200", "baud", "1200 baud cannot carry"),
    ("baud = 115200", "watchdog = 0.1", "watchdog", "at least four ticks, 0.2 s"),
    ("baud = 115200", 'rate = "fast"', "rate", "must be a number"),
    ("[-1, 1]", "[1, -1]", "parameters", "forward has its ends swapped"),
    ("[-1, 1]", "[-1, inf]", "parameters", "must be two numbers"),
    ("bump =", '"front bump" =', '"front bump"', "'front bump' cannot be a name"),
    ("bump =", "time =", "time", "time has a meaning already"),
    ("actions.honk", "actions.wait", "[actions.wait]", "ACL has its own wait"),
    ("actions.honk", 'actions."rest"', '[actions."rest"]', "ACL has its own rest"),
    ("bump =", "a-b = {}\na_b =", "a_b", "the same name"),
    ("library.acl", "none.acl", "library", "cannot read"),
    ("forward = [-1, 1]", MANY, "[actions.drive]", "a board holds 160"),
]
ROS = [
    ("LaserScan", "Laserscan", "type", "did you mean sensor_msgs/msg/LaserScan?"),
    ('"/scan"', '"/front scan"', "topic", "is not a topic's name"),
    ('"/scan"', '"/odom"', "type", "/odom already has the type"),
    ('field = "ranges"', "", "[sensors.ahead]", "ahead needs a field"),
    ('"ranges"', '"rangs"', "field", "did you mean ranges?"),
    ('"ranges"', '"ranges[1:5]"', "field", "degrees goes only with"),
    ('"ranges"', '"ranges[a]"', "field", "cannot read the field"),
    ('"ranges"', "\"ranges['a']\"", "field", "has no list of names"),
    ('reduce = "min"', "", "field", "set reduce to one of min"),
    ("pose.orientation", "pose.position", "field", "is not a quaternion"),
    ("position.x", "position.x.y", "field", "pose.pose.position.x has no fields"),
    ("position.x", "position[0]", "field", "position is not an array"),
    ("TwistStamped", "Pose", "type", "say what to publish at rest"),
    ('{ speed = "linear.x" }', "{}", "fields", "each parameter needs a field"),
    ('"angular.z"', '"linear.x"', "fields", 'write actuator = "drive" here'),
    ('"angular.z"', '"angular.w"', "fields", "Vector3 has no field w"),
    ('TwistStamped"', 'TwistStamped"\nrest = "hold"', "rest", "would never stop the robot"),
    ('"linear.x"', '"header.frame_id"', "fields", "takes text, not -0.22"),
    ('reduce = "min"', 'reduce = "min"\ndefault = "far"', "default", "must be a number"),
    ('distro = "jazzy"', 'namespace = "my robot"', "namespace", "is not a namespace"),
    ('distro = "jazzy"', 'skills.go = { type = "a/B" }', "skills", "either an action or a service"),
    ('distro = "jazzy"', '[skills.move]\ntype = "a/B"', "[skills.move]", "an action is called move too"),
    ('distro = "jazzy"', '[skills.go]\naction = "go"\ntype = "a/srv/B"', "type", "package/action/Name"),
    ('"jazzy"', '"noetic"', "distro", "must be one of"),
    ('distro = "jazzy"', '[messages]\n"a/Loop" = "Loop.msg"', '"a/Loop"', "contains itself"),
    (
        'distro = "jazzy"',
        '[messages]\n"a/Outer" = "Loop.msg"',
        '"a/Outer"',
        "uses a/msg/Loop, which is not defined",
    ),
    ('distro = "jazzy"', '[messages]\n"a/B" = "robot.toml"', '"a/B"', "is not a message definition"),
]


@pytest.mark.parametrize(
    ("kind", "old", "new", "line", "message"),
    [("serial", *case) for case in SERIAL] + [("ros2", *case) for case in ROS],
)
def test_mistakes(tmp_path, kind, old, new, line, message):
    shutil.copytree(EXAMPLES / {"serial": "rover", "ros2": "turtlebot"}[kind], tmp_path, dirs_exist_ok=True)
    (tmp_path / "Loop.msg").write_text("Loop[] inner\n")
    file = tmp_path / "robot.toml"
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(acl.Error) as error:
        create(f"{kind}:{file}")
    (mistake,) = error.value.diagnostics
    assert message in mistake.message
    assert mistake.place.excerpt().strip().startswith(line)


def test_a_definition_is_read_as_ros_reads_it(tmp_path):
    (tmp_path / "Wheel.msg").write_bytes(
        b'uint8 Slow=0x1\r\nwstring<=9 label "left"\r\nfloat32[<=2] speeds [0, 0]'
    )
    (file := tmp_path / "robot.toml").write_text("""
        messages = { "our/Wheel" = "Wheel.msg" }
        sensors.label = { topic = "wheel", type = "our/Wheel", field = "label" }
        sensors.speed = { topic = "wheel", type = "our/Wheel", field = "speeds[1]" }""")
    assert create(f"ros2:{file}").text_sensors == ["label"]


def test_a_file_saved_on_windows_describes_the_same_robot(tmp_path):
    original, copy = EXAMPLES / "turtlebot" / "robot.toml", tmp_path / "robot.toml"
    copy.write_text(original.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert create(f"ros2:{copy}").robot == create(f"ros2:{original}").robot


def test_a_port_in_place_of_the_file_is_not_opened():
    with pytest.raises(acl.Error, match=r"--robot serial:ROBOT\.toml"):
        create("serial:/dev/null")


def test_the_manuals_sketch_reports_every_sensor_of_its_file(programs):
    page = (programs.parent / "docs" / "serial.md").read_text()
    declared = tomllib.loads(re.search(r'title="rover.toml"\n(.*?)```', page, re.DOTALL)[1])["sensors"]
    assert re.findall(r'host\.report\("(\w+)"', page) == list(declared)
