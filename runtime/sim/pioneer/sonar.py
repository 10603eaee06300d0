"""Seven sonars that take turns, each a fan of rays."""

import math
from random import Random

from runtime.drivers.pioneer import NO_ECHO, SONARS
from runtime.sim.physics import Physics
from runtime.sim.pioneer import shape
from runtime.sim.pioneer.bodies import Group
from runtime.sim.pioneer.world import Pose

_TURNS = ((0, 1), (2, 3, 4), (5, 6))
FAN = [math.radians(degrees) for degrees in (-15, -7.5, 0, 7.5, 15)]
_NEAREST = 195
_JITTER = 2.5  # mm
# Sound that meets a surface further than about this from square on is reflected away.
GLANCING = math.radians(45)
_GLANCING_SPREAD = math.radians(4)


class Sonars:
    def __init__(self, physics: Physics, robot: Pose, noise: float, random: Random) -> None:
        self._physics, self._noise, self._random = physics, noise, random
        self._turn = random.randrange(len(_TURNS))
        self.readings = {f"sonar-{index}": self._ping(robot, index) for index in range(len(SONARS))}

    def fire(self, robot: Pose) -> None:
        """Refresh those whose turn it is."""
        self._turn = (self._turn + 1) % len(_TURNS)
        for index in _TURNS[self._turn]:
            self.readings[f"sonar-{index}"] = self._ping(robot, index)

    def _ping(self, robot: Pose, index: int) -> float:
        ahead, left, degrees = SONARS[index]
        x, y = robot.point(ahead / 1000, left / 1000)
        axis = robot.heading + math.radians(degrees)
        least_square = math.cos(self._random.gauss(GLANCING, _GLANCING_SPREAD * self._noise))
        nearest = 1.0
        for spread in FAN:
            cos, sin = math.cos(axis + spread), math.sin(axis + spread)
            body, _, fraction, _, normal = self._physics.rayTest(
                (x, y, shape.SONAR_HEIGHT),
                (x + cos * NO_ECHO / 1000, y + sin * NO_ECHO / 1000, shape.SONAR_HEIGHT),
                collisionFilterMask=Group.THINGS,
            )[0]
            if body >= 0 and -(normal[0] * cos + normal[1] * sin) >= least_square:
                nearest = min(nearest, fraction)
        if nearest == 1:
            return NO_ECHO
        echo = max(nearest * NO_ECHO + self._random.gauss(0, _JITTER * self._noise), _NEAREST)
        return min(float(round(echo)), NO_ECHO)
