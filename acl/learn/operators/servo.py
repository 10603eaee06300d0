"""Servo operators: where an action's arguments set the sensors' rates, all axes are steered at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import acl
from acl.language.syntax import Part
from acl.learn.arrays import Floats
from acl.learn.expressions import all_of, comment, figure, rounded, weighted
from acl.learn.operators.activities import activity_call
from acl.learn.operators.conditions import beyond, has_reading, symbol
from acl.learn.operators.model import Operator, Operators, Ramp, Sensor
from acl.learn.operators.remarks import rounded_up
from acl.learn.operators.signs import alarms
from acl.learn.operators.steps import Steer, Step
from acl.learn.operators.watchdog import patience

_MOST_MISFIT = 0.2  # of a sensor's fastest rate
_LEAST_INDEPENDENCE = 0.1  # the smallest singular value of the scaled rates, as a share of the largest


@dataclass(frozen=True)
class Axis:
    step: Steer
    sensor: Sensor
    fastest: float  # the rate to ask for, so that no argument goes beyond what was tried

    @property
    def ramps(self) -> list[Ramp]:
        return [drive.means.effect for drive in self.step.drives]

    @property
    def error(self) -> Part:
        return beyond(self.sensor, rounded(self.step.drives[0].aim, self.step.tolerance))


@dataclass(frozen=True)
class Servo:
    action: str
    operators: Sequence[Operator]
    axes: Sequence[Axis]
    inverse: Floats  # for each argument, how much of it gives a unit of each axis's rate
    tick: float

    @property
    def gain(self) -> float:
        """Per second. It is critically damped for a machine that coasts as this one does."""
        lag = max(max(ramp.coast / ramp.rate, 0.0) for axis in self.axes for ramp in axis.ramps)
        return 1 / (4 * (lag + self.tick / 2))

    def forms(self) -> Iterator[Part]:
        rates = [
            ("clamp", ("*", rounded(-self.gain, self.gain, 2), axis.error), -axis.fastest, axis.fastest)
            for axis in self.axes
        ]
        arguments = (
            weighted([(rate, rounded(weight, weight, 3)) for rate, weight in zip(rates, row, strict=True)])
            for row in self.inverse.tolist()
        )
        readings = all_of(*(has_reading(axis.sensor) for axis in self.axes))
        near = all_of(*(("<=", ("abs", axis.error), _inner(axis)) for axis in self.axes))
        crossing = max((axis.sensor.period or axis.sensor.span) / axis.fastest for axis in self.axes)
        conditions = (
            ("lost", ("not", readings)),
            ("success", near),
            ("timeout", (">", "elapsed", rounded_up(1.5 * crossing + 10 / self.gain))),
        )
        experiences = sum(len(operator.experiences) for operator in self.operators)
        yield comment(
            f"The arguments of {self.action} set these rates, in {experiences} experiences. Each axis asks "
            f"for {figure(self.gain, 2)} times its error a second, and for no more than was tried."
        )
        yield ("conditional", (("not", readings), ("wait", self.tick), ("finish", "lost")))
        yield (
            "race",
            ("initiate", (self.action, *arguments), ("termination-conditions", *conditions)),
            comment("Give up unless each axis that is still away keeps closing in."),
            *map(self._watchdog, self.axes),
        )

    def _watchdog(self, axis: Axis) -> Part:
        mark, away, known = f"{symbol(axis.sensor)}-away", ("abs", axis.error), has_reading(axis.sensor)
        stride = axis.sensor.stride(axis.fastest)
        wait = max(patience(ramp, stride, axis.fastest) for ramp in axis.ramps)
        # Near the goal it slows down, so there a share of what is left will do.
        kept = rounded(1 - min(self.gain / 4, 0.5), 1, 4)
        closer = (
            "<=",
            away,
            ("max", ("-", mark, rounded(stride, stride, 3)), ("*", kept, mark), _inner(axis)),
        )
        return (
            "repeat",
            ("wait-until", all_of(known, (">", away, _inner(axis)))),
            (
                "let",
                [(mark, away)],
                ("with-timeout", rounded_up(wait), ("wait-until", all_of(known, closer))),
            ),
            ("conditional", (":timeout", ("finish", "stalled"))),
        )


def _inner(axis: Axis) -> float:
    """Near enough to stop, with room left for the coast."""
    near = min(axis.step.tolerance, max(axis.step.tolerance / 2, 2 * axis.sensor.noise))
    return rounded(near, near, 3)


def servo_for(model: Operators, steps: Sequence[Step]) -> Servo | None:
    """One action that makes all these steps together, if there is one and nothing can get in its way."""
    steers = [step for step in steps if isinstance(step, Steer) and _is_free(model, step)]
    if len(steers) < len(steps):
        return None
    calls: dict[tuple[str, int], list[Operator]] = defaultdict(list)
    for operator in model.operators:
        if operator.ramps and operator.can_be_called and not operator.note.ends_itself:
            call = activity_call(operator.activity)
            calls[call.head or "", len(call.code)].append(operator)
    servos = (_fitted(model, action, operators, steers) for (action, _), operators in calls.items())
    return next(filter(None, servos), None)


def _is_free(model: Operators, step: Steer) -> bool:
    """It can go either way, and has no precondition and no sign of trouble to watch for."""
    if len(step.drives) < 2 or step.finding or model.sensor(step.goal.sensor).glitches:
        return False
    return not any(
        drive.needs or drive.means.effect.signs or any(alarms(model, drive.means.operator))
        for drive in step.drives
    )


def _fitted(model: Operators, action: str, operators: list[Operator], steps: list[Steer]) -> Servo | None:
    calls = (activity_call(operator.activity).code for operator in operators)
    tried = np.array([[each.value for each in call if isinstance(each, acl.Number)] for call in calls])
    rates = np.array([[_rate(operator, step.goal.sensor) for step in steps] for operator in operators])
    fastest = np.abs(rates).max(axis=0)
    if tried.shape[1] < len(steps) or not fastest.all() or (tried.min(axis=0) * tried.max(axis=0) > 0).any():
        return None
    reach = np.minimum(tried.max(axis=0), -tried.min(axis=0))  # either way from rest
    effects = np.linalg.lstsq(tried, rates, rcond=None)[0]
    scaled = effects * reach[:, None] / fastest
    strengths = np.linalg.svd(scaled, compute_uv=False)
    is_linear = (np.abs(tried @ effects - rates) <= _MOST_MISFIT * fastest).all()
    if not is_linear or strengths[-1] <= _LEAST_INDEPENDENCE * strengths[0]:
        return None
    shares = np.linalg.pinv(scaled.T)  # of each argument's reach, for each axis at its fastest
    shares[np.abs(shares) < 0.02] = 0
    speeds = 0.98 * fastest / np.abs(shares).sum(axis=1).max()  # less a margin for rounding
    axes = [
        Axis(step, model.sensor(step.goal.sensor), rounded(speed, speed, 3))
        for step, speed in zip(steps, speeds.tolist(), strict=True)
    ]
    return Servo(action, operators, axes, shares * reach[:, None] / fastest, model.tick)


def _rate(operator: Operator, sensor: str) -> float:
    return next((ramp.rate for ramp in operator.ramps if ramp.sensor == sensor), 0.0)
