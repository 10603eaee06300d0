"""Controls that say where to be, and leave the getting there to the machine's own servo."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from acl.learn.arrays import Floats
from acl.learn.control.experience import MOST_SENSORS, Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.terms import Term, combination


@dataclass(frozen=True)
class Setpoint:
    """A sensor, `position`, that settles at `scale` * a control + `offset`, about `lag` seconds late."""

    control: int
    position: str
    scale: float
    offset: float
    lag: float

    @property
    def holding(self) -> Term:
        """The control that keeps it where it is."""
        return combination({self.position: 1 / self.scale}, -self.offset / self.scale, digits=4)


def setpoints(experience: Experience) -> list[Setpoint]:
    """For each control, the sensor that follows it most surely."""
    steps, found = experience.steps, []
    for control in experience.controls.graded:
        best: tuple[float, Setpoint | None] = (0.3, None)
        for name in experience.sensors[:MOST_SENSORS]:
            change, before = experience.change(name, steps), experience.change(name, steps - 1)
            columns = np.column_stack([experience.commands[steps, control], experience[name][steps], before])
            fit, coasting = (sparse_fit(each, change, trims=False) for each in (columns, before[:, None]))
            push, pull, inertia = fit.weights
            merit = 1 - (1 - fit.explained) / max(1 - coasting.explained, 1e-9)
            if push and pull < 0 and merit > best[0]:
                lag = max(0.0, (1 - inertia) / -pull - 1) * experience.period
                best = merit, Setpoint(control, name, push / -pull, fit.constant / -pull, lag)
        if setpoint := best[1]:
            found.append(_calibrated(setpoint, experience))
    return found


def _calibrated(rough: Setpoint, experience: Experience) -> Setpoint:
    """A servo's top speed biases a linear fit, and a wrong scale or offset would jerk the joint."""
    if 0.7 < rough.scale < 1.4 and abs(rough.offset) < 0.3 * experience.controls.reach[rough.control]:
        return replace(rough, scale=1.0, offset=0.0)
    steps, name = experience.steps, rough.position
    rows = np.column_stack([experience[name][steps + shift] for shift in (-1, 0, 1)])
    is_known = np.isfinite(rows).all(axis=1)
    (earlier, now, later), commands = rows[is_known].T, experience.commands[steps[is_known], rough.control]
    fastest = float(np.abs(later - now).max())

    def misses(guess: Floats) -> Floats:
        scale, offset, gain, top, inertia = guess
        pulled = np.clip(gain * (scale * commands + offset - now), -top, top)
        return np.asarray((pulled + inertia * (now - earlier) - (later - now)) / fastest)

    start = [rough.scale, rough.offset, 1 / (1 + rough.lag / experience.period), 0.7 * fastest, 0.0]
    sizes = [abs(rough.scale), experience.spread(name), 1.0, fastest, 1.0]
    scale, offset, *_ = least_squares(misses, start, x_scale=sizes, max_nfev=50).x
    return replace(rough, scale=float(scale), offset=float(offset)) if scale * rough.scale > 0 else rough
