"""Machines that are too weak to go straight there, and must swing."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from acl.learn.control.accelerations import accelerations
from acl.learn.control.design import Aim, Controller, Design, Draft, Knob, Settings, shown
from acl.learn.control.experience import MOST_SENSORS, Experience
from acl.learn.control.jacobian import Joint, driven_joints
from acl.learn.control.regression import sparse_fit
from acl.learn.control.terms import Term, combination, minus, significant, simplified, total

MOST_JOINTS = 2


class Pump(Design):
    def __init__(self, joint: Joint, experience: Experience) -> None:
        assert joint.speed is not None
        self._joint, self._speed, self._controls = joint, joint.speed, experience.controls
        self.label = f"pumping energy into {shown(joint.speed)}"
        self.knobs = {"threshold": Knob(0.0, 0.1 * experience.spread(joint.speed), adds=True)}

    def _push(self, test: Term) -> Term:
        """Full effort, which raises the speed while the test holds and lowers it otherwise."""
        control = self._controls.all[self._joint.control]
        ends = (control.high, control.low)
        return ("if", test, *(ends if self._joint.pull > 0 else reversed(ends)))

    def write(self, settings: Settings, draft: Draft) -> Controller:
        law = self._push((">=", self._speed, significant(settings["threshold"], 2)))
        note = "Push the way that it is already going, so that each swing is higher than the last."
        return Controller(self._controls.activity({self._joint.control: law}), note)


class SwingUp(Pump):
    """Pumps up to the energy that the goal has at rest, and catches it there."""

    def __init__(self, joint: Joint, experience: Experience, height: Term, place: Term) -> None:
        """`height` is the potential energy, and `place` the speed's integral, both from the goal's."""
        super().__init__(joint, experience)
        self.label = f"swinging {shown(self._speed)} up and catching it"
        self._height, self._place = height, place
        depth = abs(float(np.nanmin(experience[height]))) or 1.0
        self._period = experience.period
        self.knobs = {
            "surplus": Knob(0.0, 0.03 * depth, adds=True),
            "catch": Knob(0.08 * depth, 0.6),
            "stiffness": Knob(0.35, 0.4),
        }

    def write(self, settings: Settings, draft: Draft) -> Controller:
        speed, joint = self._speed, self._joint
        note = (
            "Potential energy above the goal's, as learned from how the speed changes; and the whole energy."
        )
        height = draft.define("height", self._height, note)
        energy = draft.define("energy", ("+", height, ("*", 0.5, speed, speed)))
        lacking = minus(significant(settings["surplus"], 2), energy)
        pumping = self._push((">=", ("*", lacking, speed), 0.0))
        rate = settings["stiffness"]
        holding = simplified(
            combination({self._place: -(rate**2) / self._period / joint.pull, speed: -2 * rate / joint.pull}),
            digits=3,
        )
        law = ("if", (">", height, -significant(settings["catch"], 2)), holding, pumping)
        note = "Near the top, hold it there. Elsewhere, push so as to give it the energy of the top."
        return Controller(self._controls.activity({joint.control: law}), note)


def _swing_up(joint: Joint, experience: Experience) -> Iterator[Design]:
    assert joint.speed is not None
    steps, speed = experience.steps, joint.speed
    sensors = [name for name in experience.sensors if name != speed][:MOST_SENSORS]
    angles = [name for name in sensors if np.nanmax(np.abs(experience[name])) > 1.5]
    terms: list[Term] = [*sensors, *((function, name) for name in angles for function in ("sin", "cos"))]
    changes = experience.table(terms, steps + 1) - experience.table(terms, steps)
    middle = experience[speed][steps] + experience.change(speed, steps) / 2
    work = joint.pull * experience.commands[steps, joint.control] * middle
    potential = sparse_fit(changes, work - middle * experience.change(speed, steps), most=2)
    if potential.explained < 0.8:
        return
    height = combination(dict(zip(terms, potential.weights, strict=True)))
    top = int(np.nanargmax(experience[height]))  # the goal is taken to be the summit
    depths = np.abs(experience[height][steps] - experience[height][top])
    near = np.argsort(depths)[: max(len(steps) // 10, 10)]
    travel = sparse_fit(changes[near], middle[near] * experience.period, most=1)
    place = combination(dict(zip(terms, travel.weights, strict=True)))
    if travel.weights.any() and math.isfinite(origin := experience[place][top]):
        place = total(place, -significant(origin) if abs(origin) > 0.2 * experience.spread(place) else 0.0)
        yield SwingUp(joint, experience, total(height, -significant(experience[height][top])), place)


def _noisy_joints(aim: Aim, experience: Experience) -> list[Joint]:
    """Where no sensor gives a speed, and a tick's change of speed is lost in noise."""
    if len(aim.errors) > 1 or not (found := accelerations(aim.errors, experience)):
        return []
    graded = experience.controls.graded
    at = int(np.abs(found.effects[0] * experience.controls.reach[graded]).argmax())
    pull = found.effects[0, at] / found.ticks**2 / experience.period
    return [Joint(graded[at], ("rate", aim.errors[0]), pull)]


def pumps(aim: Aim, experience: Experience) -> Iterator[Design]:
    joints = driven_joints(experience) or _noisy_joints(aim, experience)
    for joint in joints if len(joints) <= MOST_JOINTS else ():
        yield Pump(joint, experience)
        yield from _swing_up(joint, experience)
