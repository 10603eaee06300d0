"""Simulators as users write them, each in a few lines."""

# ruff: noqa: RUF012

import math
from random import Random

from acl import Action, Robot
from runtime.drivers import Driver, Observation, Setting


class Plant(Driver):
    period, simulated = 0.1, True

    def open(self):
        vars(self).update(self.options.settings)
        self.random = Random(self.options.seed)

    def write(self, commands):
        self.step(commands["motor"].arguments[0] if commands else 0.0)


class Cart(Plant):
    """The wall is at 5 m."""

    robot = Robot(["x", "v"], {"push": Action("motor", ["force"])})
    settings = {"x": Setting(0), "v": Setting(0), "drag": Setting(0.5), "noise": Setting(0)}

    def read(self, now):
        readings = {"x": self.x + self.random.gauss(0, self.noise), "v": self.v}
        return Observation(now, readings, truth={"gap": 5 - self.x, "crashed": float(self.x >= 5)})

    def step(self, force):
        self.v += (force - self.drag * self.v) * self.period
        self.x += self.v * self.period


class Rangefinder(Cart):
    """Its only sign of the wall is a reading that is noisy, rounded, or taken on every few ticks."""

    robot = Robot(["range", "v"], {"push": Action("motor", ["force"])})
    settings = Cart.settings | {"rounding": Setting(1e-9), "every": Setting(1)}

    def read(self, now):
        if round(now / self.period) % self.every == 0:
            gap = 5 - self.x + self.random.gauss(0, self.noise)
            self.range = round(gap / self.rounding) * self.rounding
        return Observation(now, {"range": self.range, "v": self.v}, truth={"crashed": float(self.x >= 5)})


class Rover(Plant):
    """It stops dead, and its battery drains even at rest."""

    robot = Robot(["battery"], {"drive": Action("motor", ["speed"])})
    settings = {"battery": Setting(100)}

    def read(self, now):
        return Observation(now, {"battery": self.battery})

    def step(self, speed):
        self.battery -= (0.2 + 5 * speed) * self.period


class Heater(Plant):
    """The room is at 10 degrees, and the element takes `lag` seconds to follow its command."""

    robot = Robot(["temp"], {"heat": Action("motor", ["power"])})
    settings = {"temp": Setting(10), "lag": Setting(0.1), "noise": Setting(0), "element": Setting(0)}

    def read(self, now):
        return Observation(now, {"temp": self.temp + self.random.gauss(0, self.noise)})

    def step(self, power):
        self.element += (power - self.element) * self.period / self.lag
        self.temp += (4 * self.element - 0.1 * (self.temp - 10)) * self.period


class Pendulum(Plant):
    """Upright at 0, on a trolley that keeps any speed it is given. It is damped, so it comes to rest."""

    robot = Robot(["angle", "spin"], {"torque": Action("motor", ["torque"])})
    period = 0.02
    settings = {"angle": Setting(0.1), "spin": Setting(0), "x": Setting(0), "v": Setting(0)}

    def read(self, now):
        return Observation(
            now,
            {"angle": self.angle, "spin": self.spin},
            truth={"fallen": float(abs(self.angle) > 1), "clock": now, "x": self.x},
        )

    def step(self, torque):
        self.spin += (10 * math.sin(self.angle) - 2 * self.spin + torque) * self.period
        self.angle += self.spin * self.period
        self.v -= 0.1 * torque * self.period
        self.x += self.v * self.period


class Brittle(Pendulum):
    """Its model does not reach to the floor."""

    def step(self, torque):
        super().step(torque)
        if abs(self.angle) > 1.5:
            raise ValueError("out of range")


class Pipe(Plant):
    """What is pumped arrives three seconds later, and the tank bursts at 5."""

    robot = Robot(["level"], {"pump": Action("motor", ["flow"])})

    def open(self):
        self.flows = [0.0] * 30

    def read(self, now):
        return Observation(now, {"level": sum(self.flows[:-30]) * self.period})

    def step(self, flow):
        self.flows.append(flow)
        if sum(self.flows[:-30]) * self.period > 5:
            raise ValueError("it has burst")


class Tank(Plant):
    """It leaks until it is empty."""

    robot = Robot(["level"], {"pump": Action("motor", ["flow"])})
    settings = {"level": Setting(0)}

    def read(self, now):
        return Observation(now, {"level": self.level})

    def step(self, flow):
        self.level = max(0, self.level + (flow - 0.3 * math.sqrt(self.level)) * self.period)
