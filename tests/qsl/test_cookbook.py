"""Each recipe on a bag that meets it and on bags that break it, through the parser, readers and checker."""

import math
import re
from random import Random

import pytest

import qsl
from tests.qsl.test_cookbook_scenes import RECIPES
from tests.qsl.traces.bags import EPOCH, KINDS, write_bag


def topic(name, kind, hertz, fields, start=0.0, end=8.0, silent=(0, 0)):
    """`fields(time)` at a rate, with the jitter of a real recorder."""
    jitter = Random(name)
    times = (
        start + count / hertz + jitter.uniform(0, 0.003) for count in range(round((end - start) * hertz))
    )
    return [(name, kind, time, fields(time)) for time in times if not silent[0] <= time < silent[1]]


def flags(name, *changes):
    return [(name, "std_msgs/Bool", time, {"data": value}) for time, value in changes]


def odometry(speed=lambda time: 0.0, x=lambda time: 0.0, **timing):
    def fields(time):
        pose = {"position": {"x": x(time), "y": 2.0}, "orientation": {"w": 1.0}}
        return {"pose": {"pose": pose}, "twist": {"twist": {"linear": {"x": speed(time)}}}}

    return topic("/odom", "nav_msgs/Odometry", 25, fields, **{"start": 0.3} | timing)


def scans(beams=lambda time: {}, hertz=10, **timing):
    def fields(time):
        special = {0: math.inf, 7: math.nan, 179: 0.0, 90: 0.4, 181: math.nan} | beams(time)
        return {"ranges": [special.get(beam, 3.0) for beam in range(360)]}

    return topic("/scan", "sensor_msgs/LaserScan", hertz, fields, **{"start": 0.6} | timing)


def link(parent, child, x=0.0, y=0.0, z=0.0, yaw=0.0):
    transform = {
        "translation": {"x": x, "y": y, "z": z},
        "rotation": {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)},
    }
    return {"transforms": [{"header": {"frame_id": parent}, "child_frame_id": child, "transform": transform}]}


def transforms(hertz, links, **timing):
    return topic("/tf", "tf2_msgs/TFMessage", hertz, links, **timing)


def estop(braking=0.25, creeps=False, pressed=3, **timing):
    def speed(time):
        return 0.1 if creeps and 4 < time < 4.2 else 0.0 if pressed + braking < time < 6 else 0.8

    return odometry(speed, **timing) + flags("/estop", (pressed, True), (6, False))


def laser(beam=180, near=2.0, speed=0.8, **timing):
    return odometry(lambda time: speed) + scans(
        lambda time: {beam: near} if 4 <= time < 4.1 else {}, **timing
    )


def joints(elbow=-1.4, finger=0.1, **timing):
    def arm(time):
        speeds = [("shoulder", 0.9 * math.sin(time)), ("elbow", elbow if time > 5 else 1.2)]
        names, velocities = zip(*speeds[:: 1 if int(time) % 2 else -1], strict=True)
        return {"name": names, "velocity": velocities}

    def gripper(time):
        return {"name": ["finger"], "velocity": [finger if time > 2 else 0.0]}

    state = "/joint_states", "sensor_msgs/JointState"
    return topic(*state, 50, arm) + topic(*state, 10, gripper, start=0.5, **timing)


def acceleration(up=0.8, down=1.8):
    noise = Random(1)
    return odometry(lambda time: max(0, min(up * (time - 1), 1, down * (7 - time))) + noise.uniform(0, 0.005))


def rate(**timing):
    return odometry() + scans(**timing)


def retries(starts):
    def fields(time):
        return {"data": "retrying" if any(0 <= time - start < 3 for start in starts) else "driving"}

    return topic("/nav/state", "std_msgs/String", 2, fields, end=130)


def geofence(y=lambda time: 0.0, **timing):
    """The odometry's frame is turned a quarter turn in the map."""
    drive = transforms(25, lambda time: link("odom", "base_link", y(time), -time))
    return drive + transforms(5, lambda time: link("map", "odom", 1.0, yaw=math.pi / 2), start=0.7, **timing)


def frames(swing=1.0, **timing):
    """The tool swings at a radius of 0.5, and would pass 0.1 under the camera at a quarter turn."""
    fixed = [link("base_link", "camera_link", y=0.5, z=0.7), link("arm", "tool0", x=0.5)]
    arm = transforms(25, lambda time: link("base_link", "arm", z=0.6, yaw=swing * time / 8), **timing)
    others = transforms(10, lambda time: link("odom", "base_link", time), start=0.2)
    return [("/tf_static", "tf2_msgs/TFMessage", 0.4, each) for each in fixed] + arm + others


def drift(creep=0.005, first=1.0, jump=0.0, **timing):
    def x(time):
        if jump and 6 < time < 6.2:
            return math.nan
        return max(0, min(time - 3, 2)) + creep * max(0, time - 5.5) + jump * (time > 6)

    return odometry(x=x, **timing) + flags("/docked", (first, True), (3, False), (5.2, True))


def turtles(gap=0.5, side=0.0):
    def poses(name, behind, y, start):
        return topic(name, "geometry_msgs/Pose2D", 20, lambda time: {"x": time - behind(time), "y": y}, start)

    leader = poses("/turtle1/pose", lambda time: 0, 5.0, 0)
    return leader + poses("/turtle2/pose", lambda time: max(gap, 4 - time), 5.0 + side, 0.3)


# A recipe's bag, how it differs from the usual one, and when each formula then fails (None: it is unknown).
CASES = [
    (estop, {}, {}),
    (estop, {"braking": 0.35}, {"stops_in_time": 3.3}),
    (estop, {"creeps": True}, {"stops_in_time": 4.0}),
    (estop, {"end": 3.05}, {"stops_in_time": 3.3}),
    (estop, {"silent": (3.4, 5.5)}, {"stops_in_time": None}),
    (estop, {"pressed": 0}, {}),
    (estop, {"pressed": 0, "braking": 0.5}, {"stops_in_time": 0.3}),
    (laser, {}, {}),
    (laser, {"beam": 300, "near": -math.inf}, {"clearance": 4.0}),
    (laser, {"end": 2, "speed": 0.3}, {"clearance": None}),
    (laser, {"near": 0.8, "speed": 0.3}, {}),
    (laser, {"near": 0.8}, {"room_to_brake": 4.0}),
    (laser, {"beam": 300, "near": 0.2}, {"clearance": 4.0}),
    (laser, {"silent": (3, 6)}, {"room_to_brake": None, "clearance": None}),
    (joints, {}, {}),
    (joints, {"elbow": -1.6}, {"joint_speeds": 5.0}),
    (joints, {"finger": 0.3}, {"joint_speeds": 2.0}),
    (joints, {"end": 4}, {"joint_speeds": None}),
    (acceleration, {}, {}),
    (acceleration, {"up": 1.3}, {"gentle": 1.1}),
    (acceleration, {"down": 3.0}, {"gentle": 6.75}),
    (rate, {}, {}),
    (rate, {"start": 2.55}, {"starts_in_time": 0.3, "no_dropout": 1.3, "at_least_9_hz": 6.3}),
    (rate, {"silent": (3.05, 3.25)}, {"no_dropout": 3.25}),
    (rate, {"end": 7}, {"no_dropout": 7.15, "at_least_9_hz": 7.5}),
    (rate, {"hertz": 7}, {"at_least_9_hz": 6.3}),
    (retries, {"starts": (10, 30, 50, 71, 95)}, {}),
    (retries, {"starts": (10, 45, 55, 71, 95)}, {"few_retries": 95}),
    (retries, {"starts": (0, 10, 20, 30)}, {"few_retries": 30}),
    (geofence, {}, {}),
    (geofence, {"y": lambda time: max(0, 2 * time - 11)}, {"stays_in_yard": 7.5}),
    (geofence, {"y": lambda time: 1.6}, {"avoids_pit": 0.7}),
    (geofence, {"silent": (2, 6)}, {"stays_in_yard": None, "avoids_pit": None}),
    (frames, {}, {}),
    (frames, {"swing": 2.0}, {"tool_clears_camera": 5.4}),
    (frames, {"end": 4}, {"tool_clears_camera": None}),
    (drift, {}, {}),
    (drift, {"first": 0.0}, {}),
    (drift, {"creep": 0.02}, {"stays_put": 6.5}),
    (drift, {"jump": 0.5}, {"stays_put": 6.2}),
    (drift, {"silent": (5.5, 7.5)}, {"stays_put": None}),
    (turtles, {}, {}),
    (turtles, {"gap": 1.0}, {"catches_up": 0}),
    (turtles, {"gap": -0.5}, {"catches_up": 0}),
    (turtles, {"gap": 0.1, "side": 0.4}, {"catches_up": 0}),
]


@pytest.mark.parametrize(
    ("number", "bag", "changes", "expected"), [(number, *case) for number, case in enumerate(CASES)]
)
def test_recipe(number, bag, changes, expected, programs, tmp_path):
    kind = KINDS[number % len(KINDS)]
    messages = sorted(bag(**changes), key=lambda message: message[2])
    log = qsl.open_log(write_bag(tmp_path / f"run.{'bag' if kind == 'ros1' else kind}", kind, messages))
    for name, formula in qsl.load(programs / "cookbook" / f"{bag.__name__}.qsl").items():
        result = formula.check(log)
        if name not in expected:
            assert result.holds and (changes or not result.doubts), result.explanation
        elif expected[name] is None:
            assert result.holds is None and "silent" in result.explanation, result.explanation
        else:
            assert result.holds is False, result.explanation
            assert result.violations[0].start_time - EPOCH == pytest.approx(expected[name], abs=0.06)


@pytest.mark.parametrize("bag", [laser, joints, acceleration, rate, geofence, frames, drift])
def test_no_recipe_passes_once_its_topics_have_died(bag, programs, tmp_path):
    messages = [each for each in bag() if each[2] < 5.5] + flags("/heartbeat", (20, True))
    path = write_bag(tmp_path / "run.bag", "ros1", sorted(messages, key=lambda message: message[2]))
    with pytest.raises(AssertionError, match=r"silent|`age.*` is false"):
        qsl.assert_holds(qsl.load(programs / "cookbook" / f"{bag.__name__}.qsl"), path)


def test_the_real_turtles(programs, real_data):
    spec = qsl.load(programs / "cookbook" / "turtles.qsl")
    bag = qsl.open_log(real_data / "logs" / "turtlesim_example.bag")
    qsl.assert_holds(spec, bag)
    swapped = spec["catches_up"].place.text.replace("follower, leader", "leader, follower")
    assert spec.formula(swapped).check(bag).holds is False


def test_the_page_shows_the_files(programs):
    page = (programs.parent / "docs" / "cookbook.md").read_text()
    shown = re.findall(r'^## (.*)\n\n```qsl title="(.*)"\n([^`]*)```', page, re.MULTILINE)
    files = {path.name: path.read_text() for path in (programs / "cookbook").glob("*.qsl")}
    assert {name: f"# {title}.\n\n{text}" for title, name, text in shown} == files
    tested = {bag.__name__ for bag, _, _ in CASES} | {*RECIPES, "drone"}  # see test_flights for the drone
    assert {f"{name}.qsl" for name in tested} == files.keys()
