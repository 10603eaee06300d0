"""Machines whose controls act differently in different postures, such as arms."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.control.design import Aim, Controller, Design, Draft, Knob, Settings
from acl.learn.control.dynamics import Dynamics, loaded_dynamics
from acl.learn.control.experience import MOST_SENSORS, Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.setpoints import Setpoint, setpoints
from acl.learn.control.terms import Term, combination, minus, names_in, significant, times, total


@dataclass(frozen=True)
class Joint:
    """A control, and the speed that it sets: at once if `speed` is None, else by accelerating it.

    With a `setpoint`, the control is instead the position that the joint's own servo goes to.
    """

    control: int
    speed: Term | None = None
    pull: float = 1.0  # the speed's change in a tick, for each unit of the control
    setpoint: Setpoint | None = None


def driven_joints(experience: Experience) -> list[Joint]:
    """For each control, the sensor or rate that it accelerates most surely."""
    steps, graded = experience.steps, experience.controls.graded
    sensors = experience.sensors[:MOST_SENSORS]
    commands = experience.commands[steps][:, graded]
    best: dict[int, tuple[float, Joint]] = {}
    speeds: list[Term] = [*sensors, *map(experience.rate, sensors)]
    for speed in speeds:
        change = experience.change(speed, steps)
        others = experience.table([speed, *(name for name in sensors if name != speed)], steps)
        fit = sparse_fit(np.hstack([commands, others]), change)
        strengths = np.abs(fit.weights[: len(graded)]) * commands.std(axis=0)
        if strengths.any() and fit.weights[len(graded)] > -0.5:  # it keeps most of its speed
            at = int(strengths.argmax())
            share = min(1.0, strengths[at] / np.nanstd(change))
            merit = fit.explained * strengths[at] / strengths.sum() * math.sqrt(share)
            merit *= 0.7 if isinstance(speed, tuple) else 1
            if merit > best.get(at, (0.1,))[0]:
                best[at] = merit, Joint(graded[at], speed, float(fit.weights[at]))
    return [best[at][1] for at in sorted(best)]


def _servoed_joints(experience: Experience) -> list[Joint]:
    return [Joint(each.control, ("rate", each.position), setpoint=each) for each in setpoints(experience)]


def _speeds(joint: Joint, experience: Experience) -> Floats:
    """During each step."""
    steps = experience.steps
    if joint.speed is None:
        commands: Floats = experience.commands[steps, joint.control]
        return commands
    after: Floats = experience[joint.speed][steps + 1]
    before: Floats = experience[joint.speed][steps]
    return after if isinstance(joint.speed, tuple) else (before + after) / 2


def _postures(aim: Aim, experience: Experience, joints: Sequence[Joint]) -> list[Term]:
    """What a Jacobian may depend on: the sensors, and the sine and cosine of any that may be an angle."""
    speeds, named = [joint.speed for joint in joints], names_in(*aim.errors)
    sensors = [name for name in dict.fromkeys([*named, *experience.sensors]) if name not in speeds]
    sensors = [name for name in sensors if name in experience.sensors][:MOST_SENSORS]
    sizes = {name: np.nanmax(np.abs(experience[name])) for name in sensors if name not in named}
    if not any(map(experience.moves, sizes)):  # the goal is about the joints themselves
        sizes = {name: np.nanmax(np.abs(experience[name])) for name in sensors}
    turning = [name for name, size in sizes.items() if size > 1 and experience.moves(name)]
    angles: list[Term] = [("radians", name) if sizes[name] > 20 else name for name in turning[:8]]
    # The links of a planar arm lie along the running sums of its angles.
    postures = [*sensors, *_waves([*angles, *_running_sums(angles[:4])[1:]])]
    if len(aim.errors) == 3:  # such an arm may stand on a turning base
        links = _waves(_running_sums(angles[1:4]))
        postures += [*links[2:], *(("*", base, link) for base in _waves(angles[:1]) for link in links)]
    return postures


def _running_sums(angles: Sequence[Term]) -> list[Term]:
    return [total(*angles[: count + 1]) for count in range(len(angles))]


def _waves(angles: Sequence[Term]) -> list[Term]:
    return [(function, angle) for angle in angles for function in ("sin", "cos")]


@dataclass(frozen=True)
class Jacobian:
    joints: Sequence[Joint]
    entries: list[list[Term]]  # for each joint and error, the error's rate at a unit of the joint's speed
    explained: float

    @staticmethod
    def fitted(aim: Aim, experience: Experience, joints: Sequence[Joint]) -> Jacobian:
        steps, postures = experience.steps, _postures(aim, experience, joints)
        middle = (experience.table(postures, steps) + experience.table(postures, steps + 1)) / 2
        factors = np.column_stack([np.ones(len(steps)), middle])
        columns = np.hstack([factors * _speeds(joint, experience)[:, None] for joint in joints])
        fits = [
            sparse_fit(columns, experience.change(error, steps) / experience.period, most=3 * len(joints) + 2)
            for error in aim.errors
        ]
        entries: list[list[Term]] = [[] for _ in joints]
        sizes = np.sqrt(np.nanmean(columns**2, axis=0))
        for fit in fits:
            shares = np.abs(fit.weights) * sizes
            weights = np.where(shares > 0.03 * shares.max(), fit.weights, 0.0).reshape(len(joints), -1)
            for column, row in zip(entries, weights, strict=True):
                column.append(combination(dict(zip(postures, row[1:], strict=True)), row[0]))
        return Jacobian(joints, entries, min(fit.explained for fit in fits))

    def moves(self, at: int) -> bool:
        return any(entry != 0 for entry in self.entries[at])


class ResolvedRate(Design):
    """Each joint takes the speed that would best reduce the error if it moved alone.

    With two errors the joints share the work by damped least squares instead.
    """

    def __init__(
        self,
        label: str,
        aim: Aim,
        experience: Experience,
        jacobian: Jacobian,
        shares: bool,
        dynamics: Dynamics | None = None,
    ) -> None:
        self._dynamics = dynamics
        self.label, self._aim, self._jacobian, self._shares = label, aim, jacobian, shares
        self._controls, self._steps = experience.controls, len(experience.steps)
        self._moving = [at for at in range(len(jacobian.joints)) if jacobian.moves(at)]
        squares = [np.sum([experience[each] ** 2 for each in jacobian.entries[at]], 0) for at in self._moving]
        fastest = [np.nanquantile(np.abs(_speeds(joint, experience)), 0.9) for joint in jacobian.joints]
        self._fastest = [float(speed) for speed in fastest]
        self.knobs = {
            "gain": Knob(min(0.3 / (1 + experience.delay), 12 / experience.ticks) / experience.period, 0.5),
            "damping": Knob(0.02 * float(np.nanmean(squares)), 1.0),
        }
        if jacobian.joints[0].setpoint:
            self.knobs |= {"lead": Knob(0.5, 0.7), "speed": Knob(0.7, 0.5)}
        elif jacobian.joints[0].speed is not None:
            self.knobs |= {"tracking": Knob(0.7 / (1 + experience.delay), 0.3), "speed": Knob(1.0, 0.5)}

    def write(self, settings: Settings, draft: Draft) -> Controller:
        errors, joints = self._aim.errors, self._jacobian.joints
        note = f"How fast each error changes with each joint: a Jacobian, fitted to {self._steps} steps."
        columns: dict[int, list[Term]] = {}
        for at in self._moving:
            control = self._controls.all[joints[at].control]
            columns[at] = []
            for count, entry in enumerate(self._jacobian.entries[at], 1):
                columns[at].append(draft.define(f"d{count}-{control.parameter}", entry, note))
                note = ""
        damping = significant(settings["damping"], 2)
        pulls = self._least_squares(list(columns.values()), damping, draft) if self._shares else errors
        speeds: dict[int, Term] = {}
        for at, column in columns.items():
            wanted: Term = _dot(column, pulls)
            if not self._shares:
                wanted = ("/", wanted, total(_dot(column, column), damping))
            name = f"{self._controls.all[joints[at].control].parameter}-wanted"
            note = "" if speeds else "The joints' speeds."
            speeds[at] = draft.define(name, times(-settings["gain"], wanted), note)
        if joints[0].setpoint:
            return self._moving_setpoints(speeds, settings, draft)
        if self._dynamics:
            laws = self._computed_torques(self._dynamics, speeds, settings, draft)
        else:
            laws = {joints[at].control: self._law(at, speed, settings) for at, speed in speeds.items()}
        note = "Give each joint the speed that reduces the errors."
        return Controller(self._controls.activity(laws), note)

    def _least_squares(self, columns: list[list[Term]], damping: float, draft: Draft) -> list[Term]:
        """The solution w of (J J' + damping) w = error, by Cramer's rule."""
        first, second = ([column[axis] for column in columns] for axis in (0, 1))
        note = "Damped least squares: solve (J J' + damping) w = error."
        a = draft.define("j11", total(_dot(first, first), damping), note)
        b = draft.define("j12", _dot(first, second))
        c = draft.define("j22", total(_dot(second, second), damping))
        determinant = draft.define("determinant", ("-", ("*", a, c), ("*", b, b)))
        x, y = self._aim.errors
        return [
            draft.define("w1", ("/", ("-", ("*", c, x), ("*", b, y)), determinant)),
            draft.define("w2", ("/", ("-", ("*", a, y), ("*", b, x)), determinant)),
        ]

    def _moving_setpoints(self, speeds: dict[int, Term], settings: Settings, draft: Draft) -> Controller:
        starts, laws = [], {}
        for at, joint in enumerate(self._jacobian.joints):
            assert joint.setpoint
            setpoint, control = joint.setpoint, self._controls.all[joint.control]
            start = draft.name(f"{control.parameter}-at-start")
            starts.append((start, setpoint.holding))
            draft.reads(setpoint.holding)
            most = significant(settings["speed"] * self._fastest[at])
            speed = times(1 / setpoint.scale, ("clamp", speeds.get(at, 0.0), -most, most))
            moved = ("integral", speed, ("-", control.low, start), ("-", control.high, start))
            laws[joint.control] = total(start, moved, times(settings["lead"] * setpoint.lag, speed))
        note = "From where each joint is, move its setpoint at the speed that reduces the errors."
        return Controller(("let", tuple(starts), self._controls.activity(laws)), note)

    def _law(self, at: int, wanted: Term, settings: Settings) -> Term:
        joint = self._jacobian.joints[at]
        return wanted if joint.speed is None else self._speeding(at, wanted, settings, joint.pull)

    def _speeding(self, at: int, wanted: Term, settings: Settings, pull: float = 1.0) -> Term:
        """The change of speed to make in a tick, over `pull`."""
        speed = self._jacobian.joints[at].speed
        assert speed is not None
        most = significant(settings["speed"] * self._fastest[at])
        return times(min(settings["tracking"], 1.2) / pull, minus(("clamp", wanted, -most, most), speed))

    def _computed_torques(
        self, dynamics: Dynamics, speeds: dict[int, Term], settings: Settings, draft: Draft
    ) -> dict[int, Term]:
        joints = self._jacobian.joints
        names = [self._controls.all[joint.control].parameter for joint in joints]
        changes: list[Term] = [
            draft.define(f"{name}-change", self._speeding(at, speeds.get(at, 0.0), settings))
            for at, name in enumerate(names)
        ]
        laws, note = {}, "What it takes to hold each joint still."
        for joint, name, load, inertias in zip(joints, names, dynamics.loads, dynamics.inertias, strict=True):
            laws[joint.control] = total(draft.define(f"{name}-load", load, note), _dot(inertias, changes))
            note = ""
        return laws


def _dot(left: Sequence[Term], right: Sequence[Term]) -> Term:
    return total(*(("*", one, other) for one, other in zip(left, right, strict=True)))


def jacobians(aim: Aim, experience: Experience) -> Iterator[Design]:
    choices = {
        "controls": [Joint(control) for control in experience.controls.graded],
        "speeds": driven_joints(experience),
        "setpoints": _servoed_joints(experience),
    }
    fitted = {kind: Jacobian.fitted(aim, experience, joints) for kind, joints in choices.items() if joints}
    for kind, jacobian in sorted(fitted.items(), key=lambda item: -round(item[1].explained, 2)):
        is_constant = not any(names_in(*column) for column in jacobian.entries)
        if not math.isfinite(jacobian.explained) or jacobian.explained < 0.6:
            continue
        label = f"a learned Jacobian of the {kind}"
        if kind == "speeds":
            speeds = [joint.speed for joint in jacobian.joints if joint.speed is not None]
            controls = [joint.control for joint in jacobian.joints]
            postures = _postures(aim, experience, jacobian.joints)
            dynamics = loaded_dynamics(controls, speeds, postures, experience)
            if dynamics and any(map(jacobian.moves, range(len(controls)))):
                shares = len(aim.errors) == 2
                yield ResolvedRate("computed torque", aim, experience, jacobian, shares, dynamics)
        if is_constant and kind != "setpoints":  # linear feedback does the same
            continue
        if len(aim.errors) == 2:
            yield ResolvedRate(f"{label}, by least squares", aim, experience, jacobian, shares=True)
        yield ResolvedRate(f"{label}, joint by joint", aim, experience, jacobian, shares=False)
