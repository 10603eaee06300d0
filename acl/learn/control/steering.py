"""Vehicles that go only the way they face: wheeled bases, boats and cars."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from acl.learn.arrays import Floats
from acl.learn.control.design import Aim, Controller, Design, Draft, Knob, Settings
from acl.learn.control.experience import MOST_SENSORS, Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.terms import Term, combination, minus, significant, times, total

_STRIDES = (1, 3, 9)  # ticks
_ALIGNED = 0.7  # the least agreement of motion with a heading, where 0 is chance and 1 is no slip
_EXPLAINED = 0.5


def _angles(experience: Experience) -> Iterator[Term]:
    """Every way to read the sensors as a heading: radians, degrees, a sine and cosine, or a quaternion."""
    names = [name for name in experience.sensors[:MOST_SENSORS] if experience.moves(name)]
    for name in names:
        yield name
        yield ("radians", name)
    for one, other in combinations(names, 2):
        if np.nanmedian(np.abs(np.hypot(experience[one], experience[other]) - 1)) < 0.02:
            yield ("atan2", one, other)
            yield times(2, ("atan2", one, other))


class Strides:
    """The experience in spans of so many ticks. Over a longer one, motion stands out more from noise."""

    def __init__(self, plane: Sequence[Term], experience: Experience, ticks: int) -> None:
        self.plane, self._experience, self.ticks = plane, experience, ticks
        self.rows = experience.steps_within(ticks)  # on which a span begins

    def controls(self) -> Floats:
        commands = self._experience.commands[:, self._experience.controls.graded]
        return np.asarray(np.mean([commands[self.rows + tick] for tick in range(self.ticks)], axis=0))

    def turn_rates(self, heading: Term, rows: NDArray[np.intp]) -> Floats:
        turns = self._experience[heading][rows + self.ticks] - self._experience[heading][rows]
        return np.asarray(((turns + math.pi) % math.tau - math.pi) / self._seconds)

    def velocities(self, heading: Term, rows: NDArray[np.intp]) -> NDArray[np.complex128]:
        """Of the errors, as complex numbers whose real part lies along the heading."""
        x, y = (self._experience[error] for error in self.plane)
        moves = (x[rows + self.ticks] - x[rows]) + 1j * (y[rows + self.ticks] - y[rows])
        middle = self._experience[heading][rows] + self.turn_rates(heading, rows) * self._seconds / 2
        return np.asarray(moves / self._seconds * np.exp(-1j * middle))

    @property
    def _seconds(self) -> float:
        return self.ticks * self._experience.period


def _heading(angles: Sequence[Term], strides: Strides) -> Term | None:
    """The angle of the line along which the errors move, in their plane."""
    best, heading = _ALIGNED, None
    for angle in angles:
        squares = strides.velocities(angle, strides.rows) ** 2  # which makes forwards and backwards alike
        agreement = np.nansum(squares) / max(np.nansum(np.abs(squares)), 1e-300)
        if abs(agreement) > best:
            offset = float(np.angle(agreement)) / 2
            best, heading = abs(agreement), total(angle, significant(offset) if abs(offset) > 0.03 else 0.0)
    if heading is not None:
        back, forth = np.nanquantile(strides.velocities(heading, strides.rows).real, [0.05, 0.95])
        if forth < -back / 4:  # it seems only to reverse, so it faces the other way
            return total(heading, significant(math.pi, 6))
    return heading


@dataclass(frozen=True)
class Motion:
    """A speed or a rate of turn is `effects` * controls + `bias` + `inertia` * its value a tick before."""

    effects: Floats
    bias: float  # of controls whose neutral is not zero, such as pulse widths
    inertia: float
    explained: float

    @staticmethod
    def fitted(controls: Floats, gains: Floats, values: Floats, before: Floats, ticks: int) -> Motion:
        """To means over spans of so many ticks. The controls and the bias act in proportion to `gains`."""
        middle = controls.mean(axis=0)
        columns = np.column_stack([(controls - middle) * gains[:, None], gains, before])
        fit = sparse_fit(columns, values, trims=False)
        inertia = float(np.clip(fit.weights[-1], 0, 1)) ** (1 / ticks)
        memory = sum(inertia**tick for tick in range(ticks))
        effects = fit.weights[:-2] / memory
        at_middle = fit.weights[-2] if np.nanstd(gains) else fit.constant
        bias = float(at_middle / memory - effects @ middle)
        is_offset = abs(bias) > np.abs(effects) @ controls.std(axis=0)
        return Motion(effects, significant(bias, 4) if is_offset else 0.0, inertia, fit.explained)

    @property
    def is_controlled(self) -> bool:
        return bool(self.effects.any()) and self.explained > _EXPLAINED

    def effort(self, wanted: Term, measured: Term, tracking: float) -> Term:
        """What the controls must add in a tick, to close at least the share `tracking` of the gap."""
        loss = 1 - self.inertia
        correction = times(max(0.0, tracking - loss), minus(wanted, measured))
        return total(times(loss, wanted), correction, -self.bias)


@dataclass(frozen=True)
class Vehicle:
    plane: Sequence[Term]  # the two errors of position
    heading: Term
    drive: Motion
    turn: Motion
    is_car: bool  # it turns only in proportion to its speed


@dataclass(frozen=True)
class Parking:
    """The last part of a goal that also says which way to face."""

    within: float  # the distance that counts as there
    turn: Term  # what is left to turn, in radians


class Steering(Design):
    """One mix of the controls drives and another turns."""

    def __init__(self, vehicle: Vehicle, parking: Parking | None, experience: Experience) -> None:
        self.label = "steering towards the goal" if vehicle.is_car else "turning towards the goal and driving"
        self._vehicle, self._parking, self._controls = vehicle, parking, experience.controls
        self._drive, self._turn = vehicle.drive, vehicle.turn
        self._tracking = 0.25 / (1 + experience.delay)
        quick = min(0.2, 30 / experience.ticks) / experience.period
        self.knobs = {"drive": Knob(quick / 2, 0.7), "turn": Knob(2.0 if vehicle.is_car else quick, 0.7)}

    def write(self, settings: Settings, draft: Draft) -> Controller:
        x, y = self._vehicle.plane
        facing = draft.define("facing", self._vehicle.heading, "The way that the robot drives, in radians.")
        along, across = ("cos", facing), ("sin", facing)
        note = "How far the goal is along that way, and across it."
        ahead = draft.define("goal-ahead", ("-", ("+", ("*", along, x), ("*", across, y))), note)
        aside = draft.define("goal-aside", ("-", ("*", across, x), ("*", along, y)))
        speed = ("+", ("*", along, ("rate", x)), ("*", across, ("rate", y)))
        if self._vehicle.is_car:
            wanted, turning = self._as_car(ahead, aside, settings, draft)
            note = "Steer towards the goal. If it is inside the turning circle, make room first."
        else:
            wanted = times(settings["drive"], ahead)
            bearing: Term = ("atan2", aside, ahead)
            if self._parking:
                is_there = ("<", ("hypot", ahead, aside), self._parking.within)
                note = "Once it is there, it turns to face as the goal says."
                bearing = draft.define("to-turn", ("if", is_there, self._parking.turn, bearing), note)
            spin = times(settings["turn"], bearing)
            turning = self._turn.effort(spin, ("rate", ("unwrap", facing)), self._tracking)
            note = "Turn towards the goal, and drive as far as it is ahead."
        # Driving is limited before it is mixed in, so that it cannot drown the turn.
        driving = ("clamp", self._drive.effort(wanted, speed, self._tracking), *self._range(self._drive))
        efforts = [draft.define("driving", driving), draft.define("turning", turning)]
        return Controller(self._controls.activity(self._mixed(efforts)), note)

    def _as_car(self, ahead: Term, aside: Term, settings: Settings, draft: Draft) -> tuple[Term, Term]:
        """Its wanted speed, and its effort of turning for each unit of speed."""
        lock = min(abs(end + self._turn.bias) for end in self._range(self._turn))
        radius = 1.1 * max(1 - self._turn.inertia, 0.05) / max(lock, 1e-12)
        centre = ("hypot", ahead, ("-", ("abs", aside), significant(radius)))
        is_tight = draft.define("too-tight", ("<", centre, significant(radius)))
        steer = times(settings["turn"] * lock, ("atan2", aside, ahead))
        speed = times(settings["drive"], ("hypot", ahead, aside))
        if self._range(self._drive)[0] + self._drive.bias < 0:
            speed = ("if", is_tight, ("-", speed), speed)
        return speed, total(("if", is_tight, ("-", steer), steer), -self._turn.bias)

    def _range(self, motion: Motion) -> tuple[float, float]:
        graded = self._controls.graded
        ends = motion.effects * [self._controls.low[graded], self._controls.high[graded]]
        return significant(ends.min(axis=0).sum()), significant(ends.max(axis=0).sum())

    def _mixed(self, efforts: list[Term]) -> dict[int, Term]:
        reach = self._controls.reach[self._controls.graded]
        effects = np.array([self._drive.effects, self._turn.effects]) * reach
        sizes = np.abs(effects).sum(axis=1)
        shares = np.linalg.pinv(effects / sizes[:, None])
        shares[np.abs(shares) < 0.05] = 0
        weights = shares / sizes * reach[:, None]
        return {
            control: combination(dict(zip(efforts, row, strict=True)), digits=4)
            for control, row in zip(self._controls.graded, weights, strict=True)
            if row.any()
        }


def _vehicle(heading: Term, strides: Strides) -> Vehicle | None:
    controls, spans = strides.controls(), (strides.rows, strides.rows - strides.ticks)
    speeds, earlier_speeds = (strides.velocities(heading, rows).real for rows in spans)
    turns, earlier_turns = (strides.turn_rates(heading, rows) for rows in spans)
    ones = np.ones(len(speeds))
    drive = Motion.fitted(controls, ones, speeds, earlier_speeds, strides.ticks)
    spinning = Motion.fitted(controls, ones, turns, earlier_turns, strides.ticks)
    steered = Motion.fitted(controls, speeds, turns, earlier_turns, strides.ticks)
    is_car = steered.is_controlled and (steered.explained > spinning.explained or not spinning.is_controlled)
    turn = steered if is_car else spinning
    is_usable = drive.is_controlled and turn.is_controlled
    return Vehicle(strides.plane, heading, drive, turn, is_car) if is_usable else None


def _find_vehicle(plane: Sequence[Term], experience: Experience) -> Vehicle | None:
    angles = [signed for angle in _angles(experience) for signed in (angle, times(-1, angle))]
    for ticks in _STRIDES:
        strides = Strides(plane, experience, ticks)
        heading = _heading(angles, strides)
        if heading is not None and (vehicle := _vehicle(heading, strides)):
            return vehicle
    return None


def _parking(vehicle: Vehicle, error: Term, within: float, experience: Experience) -> Parking | None:
    """None unless the error is an angle that turning alone changes."""
    turns, changes = (experience.change(term, experience.steps) for term in (vehicle.heading, error))
    is_turning = np.abs(turns) > np.nanmedian(np.abs(turns))
    if vehicle.is_car or not is_turning.any():
        return None
    # Quartiles overlook the steps on which either angle wraps.
    low, ratio, high = np.nanquantile(changes[is_turning] / turns[is_turning], [0.25, 0.5, 0.75])
    if not high - low < 0.5 * abs(ratio):
        return None
    return Parking(significant(within), times(-1 / ratio, error, digits=2))


def steerings(aim: Aim, experience: Experience) -> Iterator[Design]:
    """For a goal that is a place in the plane, or a place and a heading."""
    if len(aim.errors) == 2 and (vehicle := _find_vehicle(aim.errors, experience)):
        yield Steering(vehicle, None, experience)
    if len(aim.errors) == 3:
        for at, angle in enumerate(aim.errors):
            others = [other for other in range(3) if other != at]
            vehicle = _find_vehicle([aim.errors[other] for other in others], experience)
            within = 0.7 * min(aim.scales[other] for other in others)
            if vehicle and (parking := _parking(vehicle, angle, within, experience)):
                yield Steering(vehicle, parking, experience)
