"""A machine unlike the Pioneer: a slewing crane in metres and radians at 25 Hz, whose motors die away slowly.

Its hook latches on to a crate when lowered over it, and snags under a beam when raised there.
"""

import math
from random import Random

import acl
from runtime.drivers import Driver, Observation

CRATE, BEAM = 1.0, -2.0  # bearings
LAG = 0.2  # seconds


def wrapped(angle):
    return (angle + math.pi) % (2 * math.pi) - math.pi


class Crane(Driver):
    robot = acl.Robot(
        name="crane",
        sensors=["Hook_Height", "jib", "amps", "laser", "latched", "oil-temperature"],
        actions={
            "hoist": acl.Action("winch", ["speed"], {"speed": (-2, 2)}),
            "slew": acl.Action("turntable", ["rate"], {"rate": (-1.6, 1.6)}),
        },
    )
    period = 0.04
    simulated = True

    def __init__(self, argument, options):
        self.simulated = argument != "real"
        self.random = Random(options.seed)
        near = self.random.choice([CRATE, CRATE, BEAM, None])
        self.jib = wrapped(self.random.uniform(-4, 4) if near is None else self.random.gauss(near, 0.3))
        self.height = self.random.uniform(0.6, 1.8)
        self.time = self.speed = self.rate = self.amps = 0.0
        self.latched = self.snagged = False

    def read(self, now):
        noise = self.random.gauss
        readings = {
            "Hook_Height": self.height + noise(0, 0.002),
            "jib": wrapped(self.jib + noise(0, 0.001)),
            "amps": self.amps + noise(0, 0.1),
            "laser": self.height + 0.4 + noise(0, 0.004) if self.height < 2 else -1,
            "latched": float(self.latched),
            "oil-temperature": noise(40, 0.2),
        }
        truth = {"height": self.height, "bearing": self.jib, "snagged": float(self.snagged)}
        return Observation(self.time, readings, truth=truth)

    def write(self, commands):
        speed, rate = (
            commands[name].arguments[0] if name in commands else 0 for name in ("winch", "turntable")
        )
        self.time += self.period
        self.speed += (speed - self.speed) * self.period / LAG
        self.rate += (rate - self.rate) * self.period / LAG
        self.jib = wrapped(self.jib + self.rate * self.period)
        self.snagged = abs(self.jib - BEAM) < 0.6 and self.height >= 1.9 and speed > 0
        if self.snagged:
            self.speed = 0
        self.height = max(0.2, self.height + self.speed * self.period)
        self.latched |= self.height < 0.5 and abs(self.jib - CRATE) < 0.3
        self.amps = 12 if self.snagged else 6 * abs(speed)
