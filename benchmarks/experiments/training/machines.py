"""Small machines behind drivers of their own, as users would write them: any names, units and scales."""

import math
from collections import deque
from dataclasses import replace
from random import Random
from typing import ClassVar

from acl import Action, Command, Robot
from runtime.drivers import Driver, Observation
from runtime.sim.gym import GymRobot


def action(actuator, **limits):
    return Action(actuator, tuple(limits), limits)


class Machine(Driver):
    """`start` gives the state, and `advance` changes it. Names that begin with _ are not sensed."""

    simulated = True
    actions = None
    noise = 0.0  # on every reading

    def __init__(self, argument, options):
        self.seed = options.seed
        self.open()
        self.robot = Robot([name for name in self.state if name[0] != "_"], self.actions)

    def open(self):
        self.random, self.ticks = Random(self.seed), 0
        self.state = self.start(self.random.uniform)

    def read(self, now):
        readings = {name: value + self.random.gauss(0, self.noise) for name, value in self.state.items()}
        return Observation(self.ticks * self.period, readings)

    def write(self, commands):
        self.ticks += 1
        given = {command.action: command.arguments for command in commands.values()}
        rest = {name: (0.0,) * len(each.parameters) for name, each in self.actions.items() if each.parameters}
        self.advance(self.state, rest | given)


class Gantry(Machine):
    """Millimetres, with depth counted downwards, and a magnet that takes a part only from above."""

    period, noise = 0.05, 0.2
    actions: ClassVar = {
        "jog": action("axes", w=(-150, 150), u=(-400, 400), v=(-400, 400)),
        "energise": Action("magnet"),
    }

    def start(self, draw):
        head = {"depth": 100, "bridge": draw(300, 500), "trolley": draw(300, 500)}
        part = {"part-a": draw(200, 600), "part-b": draw(200, 600), "part-d": 400}
        return (
            head
            | part
            | {"bin-a": draw(200, 600), "bin-b": draw(200, 600), "bin-d": draw(250, 400), "_held": 0}
        )

    def advance(self, s, given):
        w, u, v = (speed * self.period for speed in given["jog"])
        w = min(w, 400 - s["depth"])
        near = (
            math.dist((s["bridge"], s["trolley"], s["depth"]), (s["part-b"], s["part-a"], s["part-d"])) < 25
        )
        s["_held"] = float("energise" in given and near)
        for head, part, shift in (("depth", "part-d", w), ("bridge", "part-b", -u), ("trolley", "part-a", v)):
            s[head] += shift
            s[part] += shift * s["_held"]
        s["part-d"] = min(400, s["part-d"] + (0 if s["_held"] else 40))


class Rover(Machine):
    """It drives and turns, with its heading in degrees."""

    period = 0.1
    actions: ClassVar = {"go": action("base", speed=(-0.5, 0.5), spin=(-60, 60))}

    def start(self, draw):
        return {
            "east": 0,
            "north": 0,
            "yaw": draw(0, 360),
            "dock-east": draw(-3, 3),
            "dock-north": draw(-3, 3),
        }

    def advance(self, s, given):
        speed, spin = given["go"]
        s["east"] += speed * self.period * math.cos(math.radians(s["yaw"]))
        s["north"] += speed * self.period * math.sin(math.radians(s["yaw"]))
        s["yaw"] = (s["yaw"] + spin * self.period) % 360


class Oven(Machine):
    """A heater that cannot cool, behind an element that is not sensed."""

    period, noise = 1.0, 0.1
    actions: ClassVar = {"heat": action("element", percent=(0, 100))}

    def start(self, draw):
        return {"celsius": draw(18, 25), "wanted": draw(80, 180), "_element": 0}

    def advance(self, s, given):
        s["_element"] += (given["heat"][0] - s["_element"]) / 8
        s["celsius"] += 0.03 * s["_element"] - (s["celsius"] - 20) / 100


class Hoverer(Machine):
    """Thrust against gravity, with no sensor of speed."""

    period, noise = 0.02, 0.001
    actions: ClassVar = {"throttle": action("rotor", newtons=(0, 30))}

    def start(self, draw):
        return {"altitude": draw(1, 2), "setpoint": draw(1, 4), "_climb": 0}

    def advance(self, s, given):
        s["_climb"] += (given["throttle"][0] / 1.2 - 9.81 - 0.2 * s["_climb"]) * self.period
        s["altitude"] += s["_climb"] * self.period
        if s["altitude"] < 0:
            s["altitude"] = s["_climb"] = 0


class Scara(Machine):
    """Two joints in degrees, set by their speeds, and a tool in millimetres."""

    period = 0.05
    actions: ClassVar = {"joints": action("arm", first=(-90, 90), second=(-120, 120))}

    def start(self, draw):
        reach, bearing = draw(200, 480), draw(-1, 1.5)
        goal = {"hole-x": reach * math.cos(bearing), "hole-y": reach * math.sin(bearing)}
        return self.placed({"j1": draw(-30, 30), "j2": draw(40, 100)} | goal)

    def advance(self, s, given):
        s["j1"] += given["joints"][0] * self.period
        s["j2"] += given["joints"][1] * self.period
        self.placed(s)

    def placed(self, s):
        first, both = math.radians(s["j1"]), math.radians(s["j1"] + s["j2"])
        s["tool-x"] = 300 * math.cos(first) + 220 * math.cos(both)
        s["tool-y"] = 300 * math.sin(first) + 220 * math.sin(both)
        return s


class ServoArm(Machine):
    """Three hobby servos on a turning base. Each is sent an angle in degrees, and has a top speed."""

    period = 0.05
    actions: ClassVar = {"pose": action("arm", base=(-110, 110), shoulder=(-30, 100), elbow=(-150, 10))}

    def start(self, draw):
        goal = self.tip(draw(-70, 70), draw(10, 80), draw(-120, -30))
        joints = {"q1": draw(-10, 10), "q2": draw(40, 60), "q3": draw(-90, -60)}
        return joints | self.tip(*joints.values()) | {f"goal-{axis}": at for axis, at in goal.items()}

    def advance(self, s, given):
        for joint, wanted in zip(("q1", "q2", "q3"), given["pose"], strict=True):
            s[joint] += max(-6, min(6, 0.4 * (wanted - s[joint])))
        s |= self.tip(s["q1"], s["q2"], s["q3"])

    def tip(self, *angles):
        base, shoulder, elbow = map(math.radians, angles)
        reach = 0.2 * math.cos(shoulder) + 0.18 * math.cos(shoulder + elbow)
        height = 0.08 + 0.2 * math.sin(shoulder) + 0.18 * math.sin(shoulder + elbow)
        return {"x": reach * math.cos(base), "y": reach * math.sin(base), "z": height}


class Table(Machine):
    """A round paddle that pushes a disc in the plane, in centimetres."""

    period = 0.05
    actions: ClassVar = {"slide": action("paddle", a=(-40, 40), b=(-40, 40))}

    def start(self, draw):
        angle = draw(0, 2 * math.pi)
        disc = {"s3": 15 * math.cos(angle), "s4": 15 * math.sin(angle)}
        return {"s1": draw(-3, 3), "s2": draw(-3, 3)} | disc | {"s5": draw(-20, 20), "s6": draw(-20, 20)}

    def advance(self, s, given):
        s["s2"] += given["slide"][0] * self.period
        s["s1"] -= given["slide"][1] * self.period
        apart = (s["s3"] - s["s2"], s["s4"] - s["s1"])
        if (distance := math.hypot(*apart)) < 5:
            s["s3"] += apart[0] * (5 / distance - 1)
            s["s4"] += apart[1] * (5 / distance - 1)


class Disguised(Driver):
    """A Fetch in millimetres, with shuffled and nameless axes, z down, noise and a tick's delay."""

    simulated = True
    NAMES: ClassVar = {
        **{"hand.z": "k1", "block.y": "k2", "hand.x": "k3", "target.x": "k4", "block.z": "k5"},
        **{"target.z": "k6", "hand.y": "k7", "block.x": "k8", "target.y": "k9"},
    }

    def __init__(self, argument, options):
        self.inner, self.random = GymRobot(argument, options), Random(options.seed)
        self.period, self.longest_episode = self.inner.period, self.inner.longest_episode
        self.ran_out = self.inner.ran_out
        limits = {"p": (-250, 250), "jaw": (0, 100), "q": (-250, 250), "r": (-250, 250)}
        self.robot = Robot(list(self.NAMES.values()), {"arm": action("arm", **limits)})

    def open(self):
        self.inner.open()
        self.queue = deque([{}])

    def close(self):
        self.inner.close()

    def read(self, now):
        seen = self.inner.read(now)
        return seen and replace(
            seen,
            readings={
                alias: (-1000 if name.endswith("z") else 1000) * seen.readings[name]
                + self.random.gauss(0, 0.5)
                for name, alias in self.NAMES.items()
            },
        )

    def write(self, commands):
        p, jaw, q, r = commands["arm"].arguments if commands else (0, 100, 0, 0)
        inner = {"move": Command("move", (-r / 250, p / 250, q / 250))}
        if "grip" in self.inner.robot.actions:
            inner["grip"] = Command("grip", (1 - jaw / 50,))
        self.queue.append(inner)
        self.inner.write(self.queue.popleft())
