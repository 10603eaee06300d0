"""Costmaps, a planner and a path follower. Lengths are millimetres, in the world's frame."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import TypeAlias

from runtime.sim.pioneer import shape
from runtime.sim.pioneer.world import Pose, Scene, Thing

Point: TypeAlias = tuple[float, float]
Cell: TypeAlias = tuple[int, int]

_CELL = 100.0
_TURNING_RADIUS = math.hypot(shape.REACH, shape.WIDTH / 2) * 1000
_LETHAL = shape.WIDTH / 2 * 1000 + 40  # the robot's middle cannot be nearer than this to an obstacle
_COMFORTABLE = _TURNING_RADIUS + 150
_CRAMPED_COST = 12.0  # of a step at the lethal distance, where one in the open costs 1
_MOST_CELLS = 20_000  # that one search visits
_STEPS = [(dx, dy, math.hypot(dx, dy)) for dx, dy in product((-1, 0, 1), repeat=2) if dx or dy]
_LOOKAHEAD = 300.0


def surveyed(scene: Scene) -> list[Thing]:
    """The robot's map: what is fixed, and tall enough for a survey by sonar to have found it."""
    return [thing for thing in scene.things if not thing.mass and thing.size[2] >= shape.SONAR_HEIGHT]


class Costmap:
    """The map, and marks where the robot has bumped into more."""

    def __init__(self, scene: Scene) -> None:
        self._room = scene.room
        self._surveyed = surveyed(scene)
        self._surveyed_clearance: dict[Cell, float] = {}
        self.marks: list[Point] = []

    def mark_ahead(self, robot: Pose) -> None:
        """The bumpers do not say where they were touched, so the robot's whole width is marked."""
        self.marks += [robot.point(shape.REACH * 1000 + 50, left) for left in (-150, 0, 150)]

    def clearance(self, cell: Cell) -> float:
        point = _middle(cell)
        if cell not in self._surveyed_clearance:
            distances = (_distance(point, thing) for thing in self._surveyed)
            is_indoors = _distance(point, self._room) == 0
            self._surveyed_clearance[cell] = min(distances, default=math.inf) if is_indoors else 0.0
        return min([self._surveyed_clearance[cell], *(math.dist(point, mark) for mark in self.marks)])

    def blocks(self, path: Sequence[Point]) -> bool:
        """The path's first point is where the robot already is."""
        clearances = [self.clearance(_cell(point)) for point in path]
        return any(not _is_allowed(before, after) for before, after in pairwise(clearances))


def plan(costmap: Costmap, start: Point, goal: Point) -> list[Point] | None:
    """The cheapest path by A*, or None if the search finds none."""
    first, last = _cell(start), _cell(goal)
    if costmap.clearance(last) < _LETHAL:
        return None
    costs, parents, visited = {first: 0.0}, {first: first}, set[Cell]()
    frontier = [(0.0, first)]
    while frontier and len(visited) < _MOST_CELLS:
        _, cell = heapq.heappop(frontier)
        if cell == last:
            return [*map(_middle, _cells_before(last, parents)), goal]
        if cell in visited:
            continue
        visited.add(cell)
        for neighbour, step in _steps_from(cell, costmap):
            if costs[cell] + step < costs.get(neighbour, math.inf):
                costs[neighbour], parents[neighbour] = costs[cell] + step, cell
                heapq.heappush(frontier, (costs[neighbour] + math.dist(neighbour, last), neighbour))
    return None


def length(path: Sequence[Point]) -> float:
    return sum(math.dist(*leg) for leg in pairwise(path))


def remaining(path: Sequence[Point], robot: Pose) -> Sequence[Point]:
    """The path from its point that is nearest to the robot."""
    return path[min(range(len(path)), key=lambda index: math.dist(path[index], (robot.x, robot.y))) :]


def pursue(path: Sequence[Point], robot: Pose) -> tuple[float, float]:
    """The speed and the turn rate towards a point a little way along the path."""
    here = (robot.x, robot.y)
    carrot = next((point for point in path if math.dist(point, here) > _LOOKAHEAD), path[-1])
    return steer(robot, carrot, min(250.0, max(60.0, 0.7 * math.dist(here, path[-1]))))


def steer(robot: Pose, target: Point, speed: float, within: float = 30) -> tuple[float, float]:
    """Turn on the spot until the target is `within` so many degrees of straight ahead."""
    ahead, left = robot.offset(*target)
    bearing = math.degrees(math.atan2(left, ahead))
    return speed * max(0.0, 1 - abs(bearing) / within), max(-60.0, min(60.0, 1.5 * bearing))


def _steps_from(cell: Cell, costmap: Costmap) -> Iterator[tuple[Cell, float]]:
    here = costmap.clearance(cell)
    for dx, dy, distance in _STEPS:
        neighbour = (cell[0] + dx, cell[1] + dy)
        there = costmap.clearance(neighbour)
        if _is_allowed(here, there):
            cramped = max(0.0, _COMFORTABLE - there) / (_COMFORTABLE - _LETHAL)
            yield neighbour, distance * (1 + (_CRAMPED_COST - 1) * cramped)


def _is_allowed(before: float, after: float) -> bool:
    """Whether a step between these clearances may be taken. A robot that is too near may move away."""
    return after >= _LETHAL or after > before


def _cells_before(cell: Cell, parents: dict[Cell, Cell]) -> list[Cell]:
    cells = []
    while parents[cell] != cell:
        cell = parents[cell]
        cells.append(cell)
    return cells[::-1]


def _cell(point: Point) -> Cell:
    return round(point[0] / _CELL), round(point[1] / _CELL)


def _middle(cell: Cell) -> Point:
    return cell[0] * _CELL, cell[1] * _CELL


def _distance(point: Point, thing: Thing) -> float:
    ahead, left = thing.pose.offset(point[0] / 1000, point[1] / 1000)
    return 1000 * math.hypot(max(abs(ahead) - thing.size[0] / 2, 0), max(abs(left) - thing.size[1] / 2, 0))
