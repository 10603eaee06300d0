"""`ros2:ROBOT.toml`. Nothing here makes a DDS participant; the last test runs those that do, in isolation."""

import math
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace as Message

import pytest
from rosbags.typesys import Stores, get_typestore

import acl
from runtime.drivers.ros2.conventions import cyclone_configuration, dds_topic, dds_type, domain_id
from runtime.drivers.ros2.fields import Field, Unmentioned
from tests.runtime.bench import ROOT

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def field():
    layouts = {name: dict(fields) for name, (_, fields) in get_typestore(Stores.ROS2_JAZZY).fielddefs.items()}
    return lambda type, path, reduce=None, degrees=None: Field(
        layouts, f"sensor_msgs/msg/{type}", path, reduce, degrees
    )


def test_names_are_mangled_as_ros_does():
    assert dds_topic("/robot1/cmd_vel") == "rt/robot1/cmd_vel"
    assert dds_type("std_msgs/msg/String") == "std_msgs::msg::dds_::String_"


def test_the_domain_is_read_as_ros_reads_it():
    assert domain_id({}) == 0
    assert [domain_id({"ROS_DOMAIN_ID": text}) for text in ("", "42", "010", "0x10")] == [0, 42, 8, 16]
    for text in ("lab", "-1", "233", "4x"):
        with pytest.raises(acl.Error, match="ROS_DOMAIN_ID must be"):
            domain_id({"ROS_DOMAIN_ID": text})


def test_discovery_keeps_to_the_range_that_ros_is_given():
    assert cyclone_configuration({"CYCLONEDDS_URI": "own.xml"}) == "own.xml"
    for confined in ({"ROS_LOCALHOST_ONLY": "1"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}):
        assert '"127.0.0.1"/></Interfaces><AllowMulticast>false' in cyclone_configuration(confined)
    assert '<Peer address="a"/><Peer address="b"/>' in cyclone_configuration({"ROS_STATIC_PEERS": "a;b"})
    with pytest.raises(acl.Error, match="is OFF"):
        cyclone_configuration({"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"})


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
    ],
)
def test_a_scan_is_reduced_to_what_it_validly_measured(field, path, reduce, degrees, expected):
    ranges = [2, 0, math.inf, -math.inf, math.nan, 9, 4, 3]
    scan = Message(angle_min=0, angle_increment=math.pi / 4, range_min=0.1, range_max=8, ranges=ranges)
    assert field("LaserScan", path, reduce, degrees).read(scan) == expected


def test_ranges_joints_and_quaternions(field):
    assert field("Range", "range").read(Message(range=math.inf, min_range=0.1, max_range=4)) == 4
    elbow = field("JointState", 'position["elbow"]')
    assert elbow.read(Message(name=["hip", "elbow"], position=[1, 2])) == 2
    assert elbow.read(Message(name=["elbow"], position=[])) is None
    with pytest.raises(Unmentioned):
        elbow.read(Message(name=["wheel"], position=[3]))
    yaw = field("Imu", "orientation", "yaw")
    assert yaw.read(Message(orientation=Message(x=0, y=0, z=-1, w=1))) == -math.pi / 2
    assert yaw.read(Message(orientation=Message(x=0, y=0, z=0, w=0))) is None


def test_against_fast_dds_in_a_network_of_its_own(tmp_path):
    pytest.importorskip("cyclonedds")
    if not (shutil.which("g++") and Path("/usr/include/fastdds").is_dir()):
        pytest.skip("Fast DDS is not installed: apt-get install g++ libfastrtps-dev libfastcdr-dev")
    unshare = ["unshare", "-n", "-i"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("`unshare -n -i` is refused, and DDS must not run on this machine's network")
    tests = [HERE / "test_suite.py", HERE / "test_ros2_isolated.py", f"--basetemp={tmp_path}"]
    command = [
        *unshare,
        sys.executable,
        "-m",
        "tests.runtime.drivers.isolation",
        "-q",
        "-pno:cacheprovider",
        *tests,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout
