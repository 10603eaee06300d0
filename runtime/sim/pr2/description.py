"""What programs know of the simulated PR2, and the measures of its right arm, in m, rad and s."""

from typing import NamedTuple

from acl.robot import Action, Robot


class Joint(NamedTuple):
    low: float
    high: float
    speed: float
    torque: float


# These are the PR2's own. An angle of 0 is straight, and a negative one bends the hand up and back.
ELBOW = Joint(-2.32, 0.0, 3.3, 30.0)
WRIST = Joint(-2.09, 0.0, 3.08, 10.0)
UPPER_ARM, FOREARM, HAND = 0.4, 0.321, 0.18
# The shoulder's lift axis with the torso raised by 0.3 m, and the upper arm's fixed slope below level.
SHOULDER = (0.05, -0.188, 1.09)
SHOULDER_LIFT = 0.5
TURN_RATE = 1.5

_SENSORS = {
    "elbow": "the right elbow's angle, rad",
    "wrist": "the right wrist's angle, rad",
    "holding": "1 until the jar has left the gripper",
    "touching": "1 if the jar is held, or has touched the robot since the last tick",
    **{f"robot.{axis}": "the middle of the base, m" for axis in "xy"},
    "robot.heading": "rad anticlockwise from +x",
    **{f"{thing}.{axis}": f"the {thing}'s centre, m" for thing in ("jar", "bin") for axis in "xyz"},
    **{f"{thing}.size_{axis}": f"the {thing}'s extent, m" for thing in ("jar", "bin") for axis in "xyz"},
    "jar.speed": "m/s",
    "jar.landed": "1 once the jar has touched the floor",
}

PR2 = Robot(
    name="pr2",
    sensors=tuple(_SENSORS),
    sensor_help=_SENSORS,
    actions={
        "bend": Action(
            "arm",
            ("elbow", "wrist", "seconds"),
            {"elbow": (ELBOW.low, ELBOW.high), "wrist": (WRIST.low, WRIST.high), "seconds": (0.01, 60)},
            "move to these angles in this time, or as fast as the joints can",
        ),
        "release": Action("gripper", help="let go of the jar"),
        "turn": Action(
            "base", ("rate",), {"rate": (-TURN_RATE, TURN_RATE)}, "turn at rad/s, + anticlockwise"
        ),
    },
    at_rest={"arm": "holds", "gripper": "holds", "base": "stops"},
)
