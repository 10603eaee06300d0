"""Machines that move themselves or a load about."""

import math
from typing import ClassVar

from benchmarks.experiments.training.machines import Machine, action


def roll(s, speed, turn_rate, seconds):
    s["x"] += speed * seconds * math.cos(s["yaw"])
    s["y"] += speed * seconds * math.sin(s["yaw"])
    s["yaw"] = math.remainder(s["yaw"] + turn_rate * seconds, math.tau)


class Tracked(Machine):
    """Two unequal, sluggish tracks, a compass, and a position that is noisy beside a tick's travel."""

    period, noise = 0.1, 0.01
    actions: ClassVar = {"tracks": action("base", left=(-255, 255), right=(-255, 255))}

    def start(self, draw):
        goal = {"goal-x": draw(-6, 6), "goal-y": draw(-6, 6)}
        return {"x": 0, "y": 0, "compass": draw(0, 360), "_left": 0, "_right": 0} | goal

    def advance(self, s, given):
        s["_left"] += (0.95 * given["tracks"][0] / 255 - s["_left"]) / 3
        s["_right"] += (given["tracks"][1] / 255 - s["_right"]) / 3
        travel = (s["_left"] + s["_right"]) / 2 * self.period
        s["x"] += travel * math.sin(math.radians(s["compass"]))
        s["y"] += travel * math.cos(math.radians(s["compass"]))
        s["compass"] = (s["compass"] + math.degrees(s["_left"] - s["_right"]) / 0.8 * self.period) % 360


class Wheeled(Machine):
    """Two wheels, and a dock to face the right way at."""

    period = 0.1
    actions: ClassVar = {"wheels": action("base", left=(-10, 10), right=(-10, 10))}

    def start(self, draw):
        goal = {"goal-x": draw(-2, 2), "goal-y": draw(-2, 2), "goal-yaw": draw(-3, 3)}
        return {"x": 0, "y": 0, "yaw": draw(-3, 3)} | goal

    def advance(self, s, given):
        left, right = (0.05 * speed for speed in given["wheels"])
        roll(s, (left + right) / 2, (right - left) / 0.3, self.period)


class Car(Machine):
    """It cannot turn on the spot, and some goals lie inside its turning circle."""

    period = 0.1
    actions: ClassVar = {"drive": action("base", speed=(-1, 1), steer=(-0.6, 0.6))}

    def start(self, draw):
        return {"x": 0, "y": 0, "yaw": draw(-3, 3), "goal-x": draw(-3, 3), "goal-y": draw(-3, 3)}

    def advance(self, s, given):
        speed, steer = given["drive"]
        roll(s, speed, speed * math.tan(steer) / 0.6, self.period)


class Boat(Machine):
    """Two propellers, and no sensor of speed."""

    period = 0.1
    actions: ClassVar = {"thrust": action("propellers", port=(-30, 30), starboard=(-30, 30))}

    def start(self, draw):
        goal = {"goal-x": draw(-8, 8), "goal-y": draw(-8, 8)}
        return {"x": 0, "y": 0, "yaw": draw(-3, 3), "_surge": 0, "_spin": 0} | goal

    def advance(self, s, given):
        port, starboard = given["thrust"]
        s["_surge"] += ((port + starboard) / 30 - s["_surge"]) * self.period
        s["_spin"] += ((starboard - port) / 20 - 1.5 * s["_spin"]) * self.period
        roll(s, s["_surge"], s["_spin"], self.period)


class Hoist(Machine):
    """A trolley with a load on a 2 m rope."""

    period = 0.05
    actions: ClassVar = {"push": action("trolley", force=(-20, 20))}

    def start(self, draw):
        return {"x": draw(-1, 1), "speed": 0, "swing": 0, "swing-rate": 0, "goal-x": draw(-3, 3)}

    def advance(self, s, given):
        acceleration = given["push"][0] / 10 - 0.2 * s["speed"]
        s["speed"] += acceleration * self.period
        s["x"] += s["speed"] * self.period
        pull = -9.81 * math.sin(s["swing"]) - acceleration * math.cos(s["swing"])
        s["swing-rate"] += pull / 2 * self.period
        s["swing"] += s["swing-rate"] * self.period


class Drone(Machine):
    """Two rotors in an upright plane."""

    period = 0.02
    actions: ClassVar = {"rotors": action("rotors", left=(0, 10), right=(0, 10))}

    def start(self, draw):
        place = {"x": draw(-0.5, 0.5), "y": draw(1.5, 2.5), "tilt": draw(-0.05, 0.05)}
        return place | {"vx": 0, "vy": 0, "spin": 0, "goal-x": draw(-1, 1), "goal-y": draw(1.5, 3)}

    def advance(self, s, given):
        left, right = given["rotors"]
        s["vx"] -= (left + right) * math.sin(s["tilt"]) * self.period
        s["vy"] += ((left + right) * math.cos(s["tilt"]) - 9.81) * self.period
        s["spin"] += 5 * (right - left) * self.period
        for place, speed in (("x", "vx"), ("y", "vy"), ("tilt", "spin")):
            s[place] += s[speed] * self.period
