"""Familiar tasks, with other kinds of command and poorer sensors."""

import math
from collections import deque
from dataclasses import replace
from typing import ClassVar

import numpy as np

from benchmarks.experiments.training.machines import Machine, action
from benchmarks.experiments.training.vehicles import Car, Wheeled

SPEEDS = dict.fromkeys(("vx", "vy", "vz"), (-0.4, 0.4))


def named(point, values):
    return {f"{point}.{axis}": float(value) for axis, value in zip("xyz", values, strict=False)}


def point(s, name, axes="xyz"):
    return np.array([s[f"{name}.{axis}"] for axis in axes])


class Picker(Machine):
    """Its fingers open unless they are told to close."""

    period = 0.1
    actions: ClassVar = {"move": action("arm", **SPEEDS), "grip": action("fingers", close=(0, 1))}

    def start(self, draw):
        cube, goal = ((draw(0.25, 0.55), draw(-0.2, 0.2), 0.02) for _ in range(2))
        return named("hand", (0.4, 0, 0.25)) | named("cube", cube) | named("goal", goal) | {"held": 0}

    def velocity(self, s, given):
        return np.array(given["move"][:3])

    def advance(self, s, given):
        hand, cube = point(s, "hand"), point(s, "cube")
        moved = np.maximum(hand + self.velocity(s, given) * self.period, [0, -1, 0.02])
        held = given["grip"][0] > 0.5 and np.linalg.norm(hand - cube) < 0.03
        cube = cube + moved - hand if held else [*cube[:2], 0.02]
        s |= named("hand", moved) | named("cube", cube) | {"held": float(held)}


class PlacedPicker(Picker):
    """It is sent a place in its workspace, from -1 to 1, and has a top speed."""

    actions: ClassVar = Picker.actions | {"move": action("arm", **dict.fromkeys("xyz", (-1, 1)))}

    def velocity(self, s, given):
        wanted = np.array(given["move"]) * [0.3, -0.3, 0.2] + [0.4, 0, 0.2]
        return np.clip(5 * (wanted - point(s, "hand")), -0.5, 0.5)


class WristedPicker(Picker):
    actions: ClassVar = Picker.actions | {"move": action("arm", **SPEEDS, spin=(-1, 1))}


class NoisyPicker(Picker):
    noise = 0.005


class BlinkingPicker(Picker):
    """The goal is in the air, and the camera misses every fourth frame."""

    def start(self, draw):
        return super().start(draw) | {"goal.z": 0.3}

    def read(self, now):
        seen = super().read(now)
        return replace(seen, readings={**seen.readings, "cube.x": None}) if self.ticks % 4 == 1 else seen


class Ball(Machine):
    """A tick's push moves it less than the camera's noise."""

    period, noise = 0.05, 1.0
    actions: ClassVar = {"push": action("table", a=(-1, 1), b=(-1, 1))}

    def start(self, draw):
        return {"x": draw(-150, 150), "y": draw(-150, 150), "_x": 0, "_y": 0}

    def advance(self, s, given):
        for axis, push in zip("xy", given["push"], strict=True):
            s[f"_{axis}"] += 300 * push * self.period
            s[axis] += s[f"_{axis}"] * self.period


class Valley(Machine):
    period, noise = 0.05, 0.2
    actions: ClassVar = {"drive": action("motor", power=(-1, 1))}

    def start(self, draw):
        return {"x": draw(-10, 10), "_speed": 0}

    def advance(self, s, given):
        s["_speed"] += 0.1 * given["drive"][0] - 0.25 * math.sin(0.03 * s["x"])
        s["x"] += s["_speed"]
        if s["x"] < -100:  # a wall keeps it from leaving by the wrong side
            s |= {"x": -100, "_speed": 0}


class Remote(Machine):
    """Commands take seven ticks to arrive."""

    period = 0.05
    actions: ClassVar = {"move": action("arm", **SPEEDS)}

    def start(self, draw):
        self.sent = deque([(0, 0, 0)] * 7)
        return named("hand", [draw(-0.3, 0.3) for _ in "xyz"])

    def advance(self, s, given):
        self.sent.append(given["move"])
        s |= named("hand", point(s, "hand") + np.array(self.sent.popleft()) * self.period)


class ServoCar(Car):
    """It goes straight at 90."""

    actions: ClassVar = {"drive": action("base", speed=(-1, 1), steer=(0, 180))}

    def advance(self, s, given):
        speed, steer = given["drive"]
        super().advance(s, {"drive": (speed, (steer - 90) / 150)})


class PulsedBase(Wheeled):
    """A wheel stands at a pulse of 1500, or with none."""

    actions: ClassVar = {"wheels": action("base", left=(1000, 2000), right=(1000, 2000))}

    def advance(self, s, given):
        super().advance(s, {"wheels": [pulse and (pulse - 1500) / 50 for pulse in given["wheels"]]})


class Unplugged(Ball):
    def read(self, now):
        seen = super().read(now)
        return replace(seen, readings={**seen.readings, "y": None})


class Pole(Machine):
    """Only positions are sensed."""

    period, noise = 0.02, 0.0003
    actions: ClassVar = {"push": action("motor", force=(-10, 10))}

    def start(self, draw):
        return {"cart": 0, "tilt": draw(-0.03, 0.03), "_cart": 0, "_tilt": 0}

    def advance(self, s, given):
        force = given["push"][0]
        for name, acceleration in (("cart", force - 0.7 * s["tilt"]), ("tilt", 16 * s["tilt"] - 1.5 * force)):
            s[f"_{name}"] += acceleration * self.period
            s[name] += s[f"_{name}"] * self.period


class Links(Machine):
    """Torques turn two joints, whose encoders wrap and give no speed."""

    period = 0.04
    actions: ClassVar = {"torque": action("arm", first=(-1, 1), second=(-1, 1))}

    def start(self, draw):
        joints = {"q1": draw(-180, 180), "q2": draw(30, 120), "_q1": 0, "_q2": 0}
        goal = named("goal", self.tip(draw(-180, 180), draw(30, 120)))
        return joints | named("tip", self.tip(joints["q1"], joints["q2"])) | goal

    def advance(self, s, given):
        for joint, torque in zip(("q1", "q2"), given["torque"], strict=True):
            s[f"_{joint}"] += (1500 * torque - s[f"_{joint}"]) * self.period
            s[joint] = math.remainder(s[joint] + s[f"_{joint}"] * self.period, 360)
        s |= named("tip", self.tip(s["q1"], s["q2"]))

    def tip(self, first, second):
        angles = np.radians([first, first + second])
        return 0.3 * np.cos(angles).sum(), 0.3 * np.sin(angles).sum()
