"""`ros2:ROBOT.toml`. Nothing here makes a node; the last test runs those that do, in isolation."""

import ast
import json
import math
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Message

import pytest
from scipy.spatial.transform import Rotation

import acl
from runtime.drivers import DriverError, create
from runtime.drivers.ros2 import fields
from runtime.drivers.ros2.bridge.reading import Unmentioned, read
from runtime.drivers.ros2.connection import Connection
from runtime.drivers.ros2.description import Description
from runtime.drivers.ros2.layouts import Slot, from_bridge, without_ros
from runtime.drivers.ros2.readings import Readings
from tests.runtime.bench import ROOT
from tests.runtime.drivers import isolation
from tests.runtime.drivers.rigs import EXAMPLES

HERE = Path(__file__).parent
SCAN = {"angle_min": 0, "angle_increment": math.pi / 4, "range_min": 0.1, "range_max": 8}


@pytest.fixture(scope="module")
def layouts():
    return without_ros("jazzy", Message(content={"messages": {}}))


@pytest.fixture(scope="module")
def field(layouts):
    def reader(kind, path, *options):
        plan = fields.reading(layouts, kind.replace("/", "/msg/"), path, *options)
        return lambda *mounting, **message: read(plan, Message(**message), *mounting)

    return reader


@pytest.mark.parametrize(
    ("path", "reduce", "degrees", "expected"),
    [
        ("ranges", "min", [-45, 45], 2),
        ("ranges", "mean", [-45, 45], 2.5),
        ("ranges", "min", [90, 90], 8),  # no return
        ("ranges", "min", [90, 135], 0),  # too near
        ("ranges", "min", [180, 225], None),  # nothing valid
        ("ranges[-2:]", "sum", None, 7),
        ("ranges[1]", None, None, None),
        ("ranges[8]", None, None, None),
        ("range_max", None, None, 8),
        ("min(ranges)", None, None, None),  # as in QSL
        ("min(nonzero(ranges))", None, None, 2),
        ("length(valid(ranges))", None, None, 5),
        ("ranges", "count", None, 8),
    ],
)
def test_a_scan_is_reduced_to_what_it_validly_measured(field, path, reduce, degrees, expected):
    ranges = [2, 0, math.inf, -math.inf, math.nan, 9, 4, 3]
    assert field("sensor_msgs/LaserScan", path, reduce, degrees)(ranges=ranges, **SCAN) == expected


@pytest.mark.parametrize(
    ("roll", "yaw", "ray"), [(0, 0, 2), (0, 90, 0), (0, 180, 6), (180, 0, 6), (180, 45, 7)]
)
def test_degrees_are_the_robots_however_the_laser_is_mounted(field, roll, yaw, ray):
    mounting = tuple(Rotation.from_euler("xz", [roll, yaw], degrees=True).as_quat())
    left = field("sensor_msgs/LaserScan", "ranges", "min", [80, 100])
    assert left(mounting, ranges=range(1, 9), **SCAN) == ray + 1


def test_ranges_keys_quaternions_and_times(field):
    assert field("sensor_msgs/Range", "range")(range=math.inf, min_range=0.1, max_range=4) == 4
    elbow = field("sensor_msgs/JointState", 'position["elbow"]')
    assert elbow(name=["hip", "elbow"], position=[1, 2]) == 2
    assert elbow(name=["elbow"], position=[]) is None
    with pytest.raises(Unmentioned):
        elbow(name=["wheel"], position=[3])
    last = field("trajectory_msgs/JointTrajectory", 'points[-1].positions["b"]')
    assert last(joint_names=["a", "b"], points=[Message(positions=[1, 2]), Message(positions=[3, 4])]) == 4

    values = [Message(key="Volts", value="12"), Message(key="Temperature", value="41.5")]
    status = [Message(name="fan", values=[]), Message(name="motor", values=values, level=b"\2")]
    heat = 'status["motor"].values["Temperature"].value'
    for path, expected in [(heat, "41.5"), (f"number({heat})", 41.5), ('status["motor"].level', 2)]:
        assert field("diagnostic_msgs/DiagnosticArray", path)(status=status) == expected

    yaw = field("sensor_msgs/Imu", "orientation.yaw")
    assert yaw(orientation=Message(x=0, y=0, z=-1, w=1)) == -math.pi / 2
    assert yaw(orientation=Message(x=0, y=0, z=0, w=0)) is None
    assert field("std_msgs/Header", "stamp")(stamp=Message(sec=3, nanosec=250_000_000)) == 3.25


@pytest.mark.parametrize("resting", [0, 1])
def test_a_boolean_that_changed_and_changed_back_is_seen_for_one_tick(resting):
    sensor = {"topic": "/stop", "default": resting, "timeout": math.inf, "is_heartbeat": False}
    readings, seen = Readings({"stop": sensor}, lambda moment: moment), []
    for changes in (0, 2, 2, 3, 4, 4):
        readings.take({"stop": [(resting + changes) % 2, 0, changes]})
        seen.append(readings.at(0)["stop"] != resting)
    assert seen == [False, True, False, True, False, False]


def test_layouts_are_read_as_rclpy_spells_them():
    kinds = {
        "double[9]": Slot("double", True, 9),
        "sequence<a/B>": Slot("a/msg/B", True),
        "sequence<string<5>, 3>": Slot("string", True, 3),
        "string<22>": Slot("string"),
        "string<22>[2]": Slot("string", True, 2),
    }
    assert from_bridge({"T": {kind: kind for kind in kinds}})["T"] == kinds


# The fields of the published definitions that the examples could use, as rclpy would describe them.
PUBLISHED = {
    "nav2_msgs/action/NavigateToPose.Goal": {"pose": "geometry_msgs/PoseStamped", "behavior_tree": "string"},
    "nav2_msgs/action/NavigateToPose.Feedback": {
        "number_of_recoveries": "int16",
        "distance_remaining": "float",
    },
    "nav2_msgs/action/Spin.Goal": {"target_yaw": "float", "time_allowance": "builtin_interfaces/Duration"},
    "nav2_msgs/action/BackUp.Goal": {
        "target": "geometry_msgs/Point",
        "speed": "float",
        "time_allowance": "builtin_interfaces/Duration",
    },
    "nav2_msgs/srv/ClearEntireCostmap.Request": {"request": "std_msgs/Empty"},
    "control_msgs/action/GripperCommand.Goal": {"command": "control_msgs/GripperCommand"},
    "control_msgs/action/GripperCommand.Result": {"position": "double", "stalled": "boolean"},
    "control_msgs/msg/GripperCommand": {"position": "double", "max_effort": "double"},
}


@pytest.mark.parametrize("example", ["nav2", "gripper"])
def test_the_examples_fit_the_published_definitions(layouts, example):
    description = Description(str(EXAMPLES / example / "robot.toml"))
    skills = description.parts(layouts | from_bridge(PUBLISHED))["goals"].values()
    assert all(
        all([*each["fields"], *each["results"].values(), *each["feedback"].values()]) for each in skills
    )
    with pytest.raises(acl.Error, match=r"ROS's Python has no \w+_msgs/action/\w+; install or build"):
        description.parts(layouts)


def test_a_text_field_of_a_type_that_only_ros_knows_must_be_declared(tmp_path):
    (file := tmp_path / "robot.toml").write_text(
        'sensors.job = { topic = "job", type = "our/Job", field = "name" }'
    )
    with pytest.raises(acl.Error, match="name is text; set text = true"):
        Description(str(file)).parts({"our/msg/Job": {"name": Slot("string")}})


def test_the_bridge_needs_only_python_3_10_and_rclpy():
    for path in (ROOT / "runtime" / "drivers" / "ros2" / "bridge").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            assert {name.partition(".")[0] for name in names} <= {"rclpy", *sys.stdlib_module_names} - {
                "tomllib"
            }


@pytest.mark.parametrize(
    ("python", "message"),
    [
        (None, "no python3 on the path has rclpy; source ROS's setup.bash"),
        ("./none", "cannot run .*/none: No such file"),
        (f"{sys.executable} -I", "No module named 'rclpy'"),
        ("sh -c 'echo Permission denied >&2'", "ended without starting the ROS bridge: Permission denied"),
    ],
)
def test_a_python_that_cannot_be_the_bridge(tmp_path, monkeypatch, python, message):
    if not python:
        monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "robot.toml").write_text(f'python = "{python}"' if python else "")
    with pytest.raises(DriverError, match=message):
        create(f"ros2:{tmp_path / 'robot.toml'}").__enter__()


def test_the_bridge_travels_through_a_shell_that_has_none_of_our_files():
    """As ssh does, this joins its arguments into one command, after a login script has had its say."""
    if not (python := isolation.ros_python("kilted")).exists():
        pytest.skip(isolation.obstacle())
    ssh = ["sh", "-c", 'cd /; printf Welcome; cat | env -i sh -c "$*" | cat', "ssh"]
    connection = Connection([*ssh, shlex.quote(str(python))])
    try:
        assert connection.layouts(["std_msgs/msg/Bool", "no/msg/Such"]) == {
            "std_msgs/msg/Bool": {"data": "boolean"}
        }
    finally:
        connection.close()


@pytest.mark.timeout(600)
def test_against_rclpy_in_a_network_of_its_own(tmp_path):
    if obstacle := isolation.obstacle():
        pytest.skip(obstacle)
    tests = [*sorted(HERE.glob("test_ros2*_isolated.py")), HERE / "test_suite.py", f"--basetemp={tmp_path}"]
    command = [
        *isolation.UNSHARE,
        sys.executable,
        "-m",
        isolation.__name__,
        "-q",
        "-pno:cacheprovider",
        "-kros2",
        *tests,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


ROUND_TRIP = """
import json, sys
from rclpy.serialization import deserialize_message, serialize_message
from bridge.node import interface
from bridge.reading import read
from bridge.writing import write
for kind, writing, value, reading in json.load(sys.stdin):
    write(writing, message := interface(kind)(), value, interface)
    print(json.dumps(read(reading, deserialize_message(serialize_message(message), type(message)))))
"""


@pytest.mark.parametrize("distro", isolation.DISTROS)
def test_every_kind_of_field_survives_ross_own_serialisation(distro):
    if not (python := isolation.ros_python(distro)).exists():
        pytest.skip(isolation.obstacle())
    values = {
        "bool": 1,
        "byte": 200,
        "char": 65,
        "float32": -0.5,
        "int8": -128,
        "uint64": 2**40,
        "string": "é",
    }
    cases = [
        (f"test_msgs/msg/{kind}", f"{name}_values[2]", value)
        for kind in ("Arrays", "BoundedSequences", "UnboundedSequences")
        for name, value in values.items()
    ]
    cases += [
        ("test_msgs/msg/UnboundedSequences", "basic_types_values[1].byte_value", 7),
        ("test_msgs/action/NestedMessage.Goal", "nested_field_no_pkg.duration_value", -1.25),
        ("nav_msgs/msg/Path", "poses[1].pose.orientation", -3),
    ]
    connection = Connection([str(python)])
    known = from_bridge(connection.layouts([kind for kind, _, _ in cases]))
    connection.close()
    plans = [
        (kind, fields.writing(known, kind, path), value, fields.reading(known, kind, path))
        for kind, path, value in cases
    ]
    folder = ROOT / "runtime" / "drivers" / "ros2"
    output = subprocess.check_output(
        [python, "-Bc", ROUND_TRIP], input=json.dumps(plans), text=True, cwd=folder
    )
    assert list(map(json.loads, output.splitlines())) == pytest.approx([value for _, _, value in cases])
