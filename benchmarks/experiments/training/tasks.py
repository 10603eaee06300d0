"""The tasks, each with a judge that reads the simulator's true state where it has one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from runtime.drivers import BUILT_IN

PROGRAMS = Path(str(files("acl.programs")))
HERE = Path(__file__).parent
FACES_DOCK = "eventually(always(abs(wrap(yaw - goal_yaw)) < 0.1))"

for kind in ("Gantry", "Rover", "Oven", "Hoverer", "Scara", "ServoArm", "Table", "Disguised"):
    BUILT_IN[kind.lower()] = f"{__package__}.machines:{kind}"
for kind in ("Tracked", "Wheeled", "Car", "Boat", "Hoist", "Drone"):
    BUILT_IN[kind.lower()] = f"{__package__}.vehicles:{kind}"


@dataclass(frozen=True)
class Task:
    robot: str
    requirement: str
    episodes: int
    limit: float
    judge: Callable | None = None  # of an episode's ticks; without one, the requirement is checked
    by_hand: Path | None = None


def ends_in_success(ticks):
    return ticks[-1].truth["environment.success"] == 1


def is_terminated(ticks):
    return ticks[-1].truth["environment.terminated"] == 1


def lasts(steps):
    return lambda ticks: len(ticks) > steps and not is_terminated(ticks)


def ends_within_2_cm(ticks):
    return math.hypot(ticks[-1].readings["miss.x"], ticks[-1].readings["miss.y"]) < 0.02


def has_lifted(ticks):
    return bool(ticks[-1].truth["object.lifted"])


def shipped(name, episodes, limit, judge):
    path = PROGRAMS / "gym" / name
    requirement = path.with_suffix(".qsl").read_text()
    return Task(f"gym:{path}.toml", requirement, episodes, limit, judge, HERE / "by_hand" / f"{name}.acl")


def stays(test):
    return f"formula goal = eventually(always({test}))"


def at_goal(within):
    return stays(f"distance(achieved_goal, desired_goal) < {within}")


def near(*pairs, within):
    squares = " + ".join(f"({one} - {other}) * ({one} - {other})" for one, other in pairs)
    return stays(f"sqrt({squares}) < {within}")


def arrives(within, axes="xy"):
    return near(*((axis, f"goal_{axis}") for axis in axes), within=within)


def disguised(name, episodes):
    requirement = near(("k8", "k4"), ("k2", "k9"), ("k5", "k6"), within=50)
    return Task(f"disguised:{PROGRAMS / 'gym' / name}.toml", requirement, episodes, 2, ends_in_success)


def written(plant, requirement, episodes=100):
    return Task(f"gym:{__package__}.environments:{plant}-v0", requirement, episodes, 10)


def entries_near(*pairs, within):
    return near(*((f"observation_{one}", f"observation_{other}") for one, other in pairs), within=within)


MAIN = {
    "fetch-reach": shipped("fetch-reach", 20, 2, ends_in_success),
    "inverted-pendulum": shipped("inverted-pendulum", 40, 40, lasts(1000)),
    "point-maze": shipped("point-maze", 40, 3, ends_in_success),
    "fetch-pick-and-place": shipped("fetch-pick-and-place", 300, 2, ends_in_success),
    "fetch-push": shipped("fetch-push", 1000, 2, ends_in_success),
    "reacher": shipped("reacher", 300, 1, ends_within_2_cm),
    "mountain-car": shipped("mountain-car", 300, 33.3, is_terminated),
    "pioneer": Task(
        "sim:pioneer",
        (PROGRAMS / "pioneer" / "fetch.qsl").read_text(),
        200,
        60,
        has_lifted,
        PROGRAMS / "pioneer" / "grasp.acl",
    ),
}

# The method was developed on these too.
OTHERS = {
    "plain-pick-and-place": Task("gym:FetchPickAndPlace-v4", at_goal(0.05), 300, 2, ends_in_success),
    "disguised-pick-and-place": disguised("fetch-pick-and-place", 300),
    "pendulum": Task("gym:Pendulum-v1", stays("observation_0 > 0.95"), 200, 10),
    "double-pendulum": Task(
        "gym:InvertedDoublePendulum-v5",
        "formula upright = always(abs(observation_1) < 0.5 and abs(observation_2) < 0.5)",
        60,
        50,
        lasts(1000),
    ),
    "hopper": Task(
        "gym:Hopper-v5",
        "formula stands = always(observation_0 > 0.8 and abs(observation_1) < 0.2)",
        60,
        8,
        lasts(1000),
    ),
    "gantry": Task("gantry", near(*((f"part_{a}", f"bin_{a}") for a in "abd"), within=20), 200, 12),
    "rover": Task("rover", near(("east", "dock_east"), ("north", "dock_north"), within=0.15), 100, 25),
    "oven": Task("oven", "formula goal = eventually(always[0s, 60s](abs(celsius - wanted) < 2))", 100, 400),
    "hoverer": Task("hoverer", stays("abs(altitude - setpoint) < 0.05"), 100, 6),
    "scara": Task("scara", near(("tool_x", "hole_x"), ("tool_y", "hole_y"), within=5), 100, 5),
    "table": Task("table", near(("s3", "s5"), ("s4", "s6"), within=3), 300, 10),
    "claw": written("Claw", entries_near((0, 3), (1, 4), within=0.03), 150),
    "puck": written("Puck", entries_near((4, 6), (5, 7), within=0.07)),
    "upright-arm": written("UprightArm", entries_near((4, 6), (5, 7), within=0.04)),
    "servo-arm": Task("servoarm", arrives(0.01, "xyz"), 150, 4),
    "tracked": Task("tracked", arrives(0.3), 100, 25),
    "wheeled": Task("wheeled", f"{arrives(0.1)} and {FACES_DOCK}", 150, 30),
    "car": Task("car", arrives(0.3), 100, 30),
    "boat": Task("boat", arrives(0.5), 100, 40),
    "hoist": Task("hoist", arrives(0.05, "x") + " and always(abs(swing) < 0.2)", 100, 15),
    "drone": Task("drone", arrives(0.1) + " and always(abs(tilt) < 0.7)", 150, 6),
}

# Nothing was changed to suit these.
UNSEEN = {
    "disguised-push": disguised("fetch-push", 300),
    "plain-reacher": Task("gym:Reacher-v5", stays("hypot(observation_8, observation_9) < 0.01"), 300, 1),
    "tumbling-drone": Task("drone", arrives(0.1), 150, 6),
    "u-maze": Task("gym:PointMaze_UMaze-v3", at_goal(0.45), 100, 6, ends_in_success),
    "drifter": written("Drifter", entries_near((0, 4), (1, 5), within=0.1), 40),
    "crane": written("Crane", entries_near((0, 4), (1, 5), (2, 6), within=3)),
    "cart": written("Cart", entries_near((2, 4), within=0.1) + " and always(abs(observation_0) < 15)", 40),
    "beam": written("Beam", entries_near((0, 4), within=0.03), 40),
    "arm": written("Arm", entries_near((4, 6), (5, 7), within=0.04)),
    "swing": written("Swing", stays("cos(observation_0) < -0.97")),
}

TASKS = MAIN | OTHERS | UNSEEN
