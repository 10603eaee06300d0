"""A robot that flicks a puck over a table, which a camera watches."""

import math
from random import Random

from acl import Action, Robot
from runtime.drivers import Driver, Observation

FRICTION = 1.0  # m/s²
BOARD = 0.5  # m from the middle line to the board on each side


class Rink(Driver):
    robot = Robot(
        name="rink",
        sensors=["puck.x", "puck.y", "puck.speed"],
        actions={"flick": Action("cue", ["speed", "angle"], {"speed": (0, 3), "angle": (-1, 1)})},
    )
    period = 0.05
    simulated = True

    def __init__(self, argument, options):
        self.seed = options.seed

    def open(self):
        self.time = self.x = self.y = self.speed = 0.0
        self.angle = None

    def read(self, now):
        return Observation(self.time, {"puck.x": self.x, "puck.y": self.y, "puck.speed": self.speed})

    def write(self, commands):
        if "cue" in commands and self.angle is None:
            speed, self.angle = commands["cue"].arguments
            self.speed = speed * Random(self.seed).gauss(1, 0.005)
        if self.speed > 0:
            self.x += self.speed * math.cos(self.angle) * self.period
            self.y += self.speed * math.sin(self.angle) * self.period
            self.speed = max(0.0, self.speed - FRICTION * self.period)
            if abs(self.y) >= BOARD and self.y * self.angle > 0:
                self.speed, self.angle = self.speed / 2, -self.angle
        self.time += self.period
