"""Where the robot is on its map: odometry, corrected by the sonars with an extended Kalman filter.

Lengths are millimetres. The odometry is good until the wheels slip in a bump, so the filter waits for one.
"""

import math
from collections.abc import Sequence

from acl import Readings
from runtime.drivers.pioneer import NO_ECHO, SONARS
from runtime.sim.pioneer.sonar import FAN, GLANCING
from runtime.sim.pioneer.world import Pose, Thing

_SLIP = (30.0, 30.0, math.radians(3))  # the spread in x, y and heading that a tick of pushing adds
_DRIFT = (1.0, 1.0, math.radians(0.05))  # the same for any tick
_ECHO_SPREAD = 30.0
_GATE = 2.5  # an echo that is off by more standard deviations than this came from something else
_NUDGES = (5.0, 5.0, 0.005)  # for the slopes
_NEAREST = 220.0  # a sonar reads no less than about this
_EDGE = 40.0  # a nudge that changes an echo by more has moved the beam onto another surface

_AXES = range(3)


class Localiser:
    def __init__(self, surveyed: Sequence[Thing], start: Pose) -> None:
        self.pose = self._odometry = Pose(start.x * 1000, start.y * 1000, start.heading)
        self._surveyed = surveyed
        self._covariance = [[0.0] * 3 for _ in _AXES]
        self._has_slipped = False
        self._echoes: dict[int, float] = {}

    def update(self, readings: Readings, *, listen: bool) -> None:
        """Once a tick. Only with `listen` are the sonars used, which is what takes time."""
        x, y, heading = (float(readings[name] or 0) for name in ("odom-x", "odom-y", "heading"))
        self._has_slipped |= bool(readings["bump"])
        self._predict(Pose(x, y, math.radians(heading)), _SLIP if readings["bump"] else _DRIFT)
        for index in range(len(SONARS)) if listen and self._has_slipped else ():
            echo = float(readings[f"sonar-{index}"] or 0)
            # The sonars take turns, so a reading that has not changed is an old one.
            if echo != self._echoes.get(index, echo) and _NEAREST < echo < NO_ECHO:
                self._correct(index, echo)
            self._echoes[index] = echo

    def _predict(self, odometry: Pose, spreads: Sequence[float]) -> None:
        before, self._odometry, old = self._odometry, odometry, self.pose
        if not self._has_slipped:
            self.pose = odometry
            return
        x, y = old.point(*before.offset(odometry.x, odometry.y))
        self.pose = Pose(x, y, old.heading + math.remainder(odometry.heading - before.heading, math.tau))
        if odometry == before:
            return
        # An error in the heading becomes one in the position, across the direction of travel.
        lever, p = (old.y - y, x - old.x, 0.0), self._covariance
        self._covariance = [
            [p[i][j] + lever[i] * p[2][j] + lever[j] * p[i][2] + lever[i] * lever[j] * p[2][2] for j in _AXES]
            for i in _AXES
        ]
        for i in _AXES:
            self._covariance[i][i] += spreads[i] ** 2

    def _correct(self, index: int, echo: float) -> None:
        expected = self._expected_echo(self.pose, index)
        if expected >= NO_ECHO:
            return
        nudged = [Pose(*(self.pose[j] + _NUDGES[j] * (i == j) for j in _AXES)) for i in _AXES]
        changes = [self._expected_echo(pose, index) - expected for pose in nudged]
        if max(map(abs, changes)) > _EDGE:
            return
        slopes, p = [changes[i] / _NUDGES[i] for i in _AXES], self._covariance
        shared = [sum(p[i][j] * slopes[j] for j in _AXES) for i in _AXES]
        variance = sum(slopes[i] * shared[i] for i in _AXES) + _ECHO_SPREAD**2
        if (echo - expected) ** 2 > _GATE**2 * variance:
            return
        self.pose = Pose(*(self.pose[i] + shared[i] / variance * (echo - expected) for i in _AXES))
        self._covariance = [[p[i][j] - shared[i] * shared[j] / variance for j in _AXES] for i in _AXES]

    def _expected_echo(self, robot: Pose, index: int) -> float:
        ahead, left, degrees = SONARS[index]
        x, y = robot.point(ahead, left)
        origins = [(box, box.pose.offset(x / 1000, y / 1000)) for box in self._surveyed]
        nearest = NO_ECHO
        for spread in FAN:
            heading = robot.heading + math.radians(degrees) + spread
            distance, squareness = min(_hit(box, origin, heading) for box, origin in origins)
            if squareness >= math.cos(GLANCING):
                nearest = min(nearest, distance * 1000)
        return nearest


def _hit(box: Thing, origin: tuple[float, float], heading: float) -> tuple[float, float]:
    """The metres to a box along a ray, and the cosine of the angle at which it meets the side.

    `origin` is in the box's own frame. This is most of a mission's time, so both axes are written out.
    """
    (x, y), (length, width, _) = origin, box.size
    turned = heading - box.pose.heading
    cos, sin = math.cos(turned) or 1e-12, math.sin(turned) or 1e-12
    far_x, far_y = length / 2 if cos > 0 else -length / 2, width / 2 if sin > 0 else -width / 2
    enters_x, enters_y = (-far_x - x) / cos, (-far_y - y) / sin
    entry, squareness = (enters_x, cos) if enters_x > enters_y else (enters_y, sin)
    if 0 < entry <= (far_x - x) / cos and entry <= (far_y - y) / sin:
        return entry, abs(squareness)
    return math.inf, 0.0
