"""The simulated Pioneer's skills. They work from its noisy readings and a map, never from the true state."""

import math
from collections.abc import Callable, Generator
from functools import partial
from statistics import median
from typing import TypeAlias

from acl import Command, Commands, Readings, Result, Skill
from runtime.drivers import DriverError
from runtime.drivers.pioneer import CHANNELS, PERIOD
from runtime.sim.pioneer import navigation, shape
from runtime.sim.pioneer.localisation import Localiser
from runtime.sim.pioneer.navigation import Costmap, Point
from runtime.sim.pioneer.vision import FOCAL_LENGTH
from runtime.sim.pioneer.world import Pose, Scene

_steered = partial(Skill, "drive", moves=["steering"])
SKILLS = {
    "go-to": _steered(
        ["x", "y"],
        ["no-path", "blocked"],
        resumable=True,
        help="plan a path to a point, and follow it",
    ),
    "compute-path": Skill(
        "planner", ["x", "y"], ["no-path"], ["distance"], resumable=True, help="plan a path for follow-path"
    ),
    "follow-path": _steered(
        [], ["no-path", "blocked"], resumable=True, help="follow the latest path, even as it changes"
    ),
    "clear-local-costmap": Skill("local-costmap", resumable=True, help="make the follower forget its bumps"),
    "clear-global-costmap": Skill("global-costmap", resumable=True, help="make the planner forget its bumps"),
    "spin": _steered(["angle"], ["blocked"], help="turn on the spot by so many degrees, + anticlockwise"),
    "back-up": Skill("drive", ["distance"], ["blocked"], help="reverse by so many mm"),
    "detect": Skill(
        "camera", ["colour"], ["missing"], ["x", "y"], resumable=True, help="where the block of a colour is"
    ),
    "reach": _steered(
        ["x", "y"], ["missed", "blocked"], resumable=True, help="take a point between the paddles"
    ),
}

Motion: TypeAlias = tuple[float, float]  # the speed and the turn rate
# A goal's work. It yields once a tick.
Work: TypeAlias = Generator[Motion, None, Result]

_STILL = (0.0, 0.0)
_ARRIVED = 60.0  # mm
_PATIENCE = round(8 / PERIOD)  # ticks in which a path's follower must move by _PROGRESS
_PROGRESS = 100.0
_STALE_PATH = round(2 / PERIOD)  # ticks that it waits for a path that is free
_RECOIL = 250.0  # mm that it backs away from a bump, to have room to turn
_FRAMES = 8
_SPECK = 3  # pixels high
_FARTHEST = 3000.0  # mm; beyond, a row of pixels is too many of them
_OVERREACH = 75.0  # mm that `reach` goes past its point


class Skills:
    """The server of every skill: a goal starts when its number appears, and is cancelled when that goes."""

    def __init__(self, scene: Scene) -> None:
        self._global, self._local = Costmap(scene), Costmap(scene)
        self._localiser = Localiser(navigation.surveyed(scene), scene.start)
        self._path: list[Point] | None = None
        self._readings: Readings = {}
        self._wanted: set[int] = set()
        self._working: dict[int, tuple[str, Work]] = {}  # by goal, each with its actuator
        self.results: dict[int, Result] = {}  # of the latest tick

    def serve(self, commands: Commands, readings: Readings) -> Commands:
        """The commands for the motors: the program's primitives, and what its goals add."""
        self._readings, self.results = readings, {}
        self._localiser.update(readings, listen=bool(self._working))
        self._accept(commands)
        motors = {actuator: command for actuator, command in commands.items() if not command.goal}
        for goal, (actuator, work) in list(self._working.items()):
            try:
                speed, rate = next(work)
            except StopIteration as end:
                self.results[goal] = end.value
                del self._working[goal]
                continue
            if actuator == "drive":
                motors.setdefault("drive", Command("move", (speed,)))
                motors.setdefault("steering", Command("turn", (rate,)))
        return motors

    def _accept(self, commands: Commands) -> None:
        wanted = {command.goal: command for command in commands.values() if command.goal}
        for goal in (self._wanted - wanted.keys()) & self._working.keys():
            actuator, _ = self._working[goal]
            self._working[goal] = actuator, self._ending(actuator, "cancelled")
        for goal in wanted.keys() - self._wanted:
            command = wanted[goal]
            begin: Callable[..., Work] = getattr(self, f"_{command.action.replace('-', '_')}")
            _require_arguments(command)
            self._working[goal] = SKILLS[command.action].actuator, begin(*command.arguments)
        self._wanted = set(wanted)

    def _ending(self, actuator: str, outcome: str, **values: float) -> Work:
        """The wheels answer only once they have stopped, or when braking has had its time."""
        for _ in range(round(1.5 / PERIOD) if actuator == "drive" else 0):
            yield _STILL
            if not self._reading("l-wheel-vel") and not self._reading("r-wheel-vel"):
                break
        return Result(outcome, values)

    def _go_to(self, x: float, y: float) -> Work:
        path = navigation.plan(self._global, self._place, (x, y))
        return self._follow(lambda: path, self._global)

    def _compute_path(self, x: float, y: float) -> Work:
        path = self._path = navigation.plan(self._global, self._place, (x, y))
        if path is None:
            return self._ending("planner", "no-path")
        return self._ending("planner", "success", distance=round(navigation.length(path), 1))

    def _follow_path(self) -> Work:
        return self._follow(lambda: self._path, self._local)

    def _follow(self, latest: Callable[[], list[Point] | None], costmap: Costmap) -> Work:
        milestone, stuck, waited = self._place, 0, 0
        while (path := latest()) is not None:
            if math.dist(self._place, path[-1]) < _ARRIVED:
                return (yield from self._ending("drive", "success"))
            if self._reading("bump"):
                self._global.mark_ahead(self._pose)
                self._local.mark_ahead(self._pose)
                yield from self._back_up(_RECOIL)
                return Result("blocked")
            ahead = navigation.remaining(path, self._pose)
            waited = waited + 1 if costmap.blocks(ahead[:8]) else 0
            stuck += 1
            if math.dist(self._place, milestone) > _PROGRESS:
                milestone, stuck = self._place, 0
            if stuck > _PATIENCE or waited > _STALE_PATH:
                return (yield from self._ending("drive", "blocked"))
            yield _STILL if waited else navigation.pursue(ahead, self._pose)
        return (yield from self._ending("drive", "no-path"))

    def _clear_local_costmap(self) -> Work:
        self._local.marks.clear()
        return self._ending("local-costmap", "success")

    def _clear_global_costmap(self) -> Work:
        self._global.marks.clear()
        return self._ending("global-costmap", "success")

    def _spin(self, angle: float) -> Work:
        heading = self._reading("heading")
        for _ in range(round((5 + abs(angle) / 30) / PERIOD)):
            before, heading = heading, self._reading("heading")
            angle -= math.remainder(heading - before, 360)
            if abs(angle) < 1.5:
                return (yield from self._ending("drive", "success"))
            if self._reading("bump"):
                break
            yield 0.0, max(-60.0, min(60.0, 1.5 * angle))
        return (yield from self._ending("drive", "blocked"))

    def _back_up(self, distance: float) -> Work:
        start = self._odometry
        for tick in range(round((3 + abs(distance) / 50) / PERIOD)):
            left = distance - math.dist(start, self._odometry)
            if left < 10:
                return (yield from self._ending("drive", "success"))
            # There is one bumper signal, and at first it may be what the robot is backing away from.
            if self._reading("bump") and tick * PERIOD > 1.5:
                break
            yield -max(30.0, min(120.0, left)), 0.0
        return (yield from self._ending("drive", "blocked"))

    def _detect(self, colour: str) -> Work:
        channel = next(channel for channel, seen in CHANNELS.items() if seen == colour)
        sightings = []
        for _ in range(_FRAMES):
            depth = self._reading(f"vis-{channel}-dist")
            if self._reading(f"vis-{channel}-height") > _SPECK and 0 < depth < _FARTHEST:
                left = -self._reading(f"vis-{channel}-x") * depth / FOCAL_LENGTH
                sightings.append(self._pose.point(shape.CAMERA * 1000 + depth, left))
            yield _STILL
        if len(sightings) < _FRAMES / 2:
            return Result("missing")
        x, y = (round(median(values), 1) for values in zip(*sightings, strict=True))
        return Result("success", {"x": x, "y": y})

    def _reach(self, x: float, y: float) -> Work:
        for _ in range(round((10 + math.dist(self._place, (x, y)) / 50) / PERIOD)):
            gap = math.dist(self._place, (x, y)) - shape.GRIPPER_BACK * 1000
            if self._reading("gripper-beam"):
                return (yield from self._ending("drive", "success"))
            if self._reading("bump"):
                return (yield from self._ending("drive", "blocked"))
            if gap < -_OVERREACH:
                break
            speed = max(50.0, min(200.0, 0.6 * gap))
            yield navigation.steer(self._pose, (x, y), speed, within=8) if gap > 100 else (speed, 0.0)
        return (yield from self._ending("drive", "missed"))

    def _reading(self, sensor: str) -> float:
        return float(self._readings[sensor] or 0)

    @property
    def _odometry(self) -> Point:
        return self._reading("odom-x"), self._reading("odom-y")

    @property
    def _place(self) -> Point:
        return self._pose.x, self._pose.y

    @property
    def _pose(self) -> Pose:
        return self._localiser.pose


def _require_arguments(command: Command) -> None:
    for parameter, value in zip(SKILLS[command.action].parameters, command.arguments, strict=True):
        if parameter == "colour":
            if value not in CHANNELS.values():
                raise DriverError(f"the camera sees {', '.join(CHANNELS.values())}, and not {value}")
        elif not isinstance(value, float | int) or abs(value) > 1e6:
            raise DriverError(
                f"the {parameter} of {command.action} must be a number within ±1e6, not {value}"
            )
