"""Servo operators: which sensors the controls steer, and the feedback that takes them to a place."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.control.accelerations import accelerations
from acl.learn.control.controls import Controls
from acl.learn.control.design import Aim, Controller, Design, Draft, Knob, Settings, shown
from acl.learn.control.experience import Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.setpoints import Setpoint, setpoints
from acl.learn.control.terms import Term, combination, minus, significant, times, total

_INERTIAL = 0.6  # the share of its speed that a term keeps for a tick, from which it must be braked
_SPAN = 4  # ticks
_STIFFEST = 0.5  # the most of an error to remove in a tick


@dataclass(frozen=True)
class Response:
    """A term's change in a tick: `effects` * controls + `inertia` * its last change + `drift`."""

    effects: tuple[float, ...]
    inertia: float
    drift: float
    delay: int  # ticks before a control begins to act
    setpoint: Setpoint | None = None  # if so, the effect is of the control's lead over where the term is


def response_of(term: Term, experience: Experience) -> Response | None:
    """None unless the controls explain at least half of what the term's own inertia does not."""
    steps, graded = experience.steps, experience.controls.graded
    change, before = experience.change(term, steps), experience.change(term, steps - 1)
    columns = np.column_stack([experience.commands[steps][:, graded], before])
    for trims in (True, False):  # where commands seldom change, trimming drops the very rows that tell
        fit, coasting = (sparse_fit(each, change, trims=trims) for each in (columns, before[:, None]))
        if fit.weights[:-1].any() and 1 - fit.explained <= 0.5 * (1 - coasting.explained):
            effects = np.zeros(len(experience.controls.all))
            effects[graded] = fit.weights[:-1]
            return Response(tuple(effects.tolist()), float(fit.weights[-1]), fit.constant, experience.delay)
    return None


def responses_of(experience: Experience) -> dict[str, Response]:
    """Of each sensor that the controls steer, by its speed or by its position."""
    responses = {
        name: found
        for name in experience.sensors
        if (found := response_of(name, experience) or _response_in_noise(name, experience))
    }
    placed = [each for each in setpoints(experience) if _needs_position(each, experience)]
    for each in placed if len(placed) > 1 else ():  # one alone is more likely a finger than a hand
        effects = np.zeros(len(experience.controls.all))
        effects[each.control] = _STIFFEST * each.scale  # so that the stiffest law sends it straight there
        responses[each.position] = Response(tuple(effects.tolist()), 0.0, 0.0, 0, each)
    return responses


def _response_in_noise(name: str, experience: Experience) -> Response | None:
    """Fitted over several ticks, for a sensor whose noise hides what happens in one."""
    rows, graded = experience.steps_within(_SPAN), experience.controls.graded
    earlier, now, later = (experience.change(name, rows + shift) for shift in (-1, 0, 1))
    bends, next_bends = np.nan_to_num(now - earlier), np.nan_to_num(later - now)
    if not bends @ next_bends < -0.1 * (bends @ bends):  # noise zigzags, and motion does not
        return None
    effects = np.zeros(len(experience.controls.all))
    if found := accelerations([name], experience):
        effects[graded] = found.effects[0] / found.ticks**2
        return Response(tuple(effects.tolist()), 1.0, 0.0, experience.delay)
    sums = sum(experience.commands[rows + tick][:, graded] for tick in range(_SPAN))
    fit = sparse_fit(np.asarray(sums), experience[name][rows + _SPAN] - experience[name][rows])
    effects[graded] = fit.weights
    return Response(tuple(effects.tolist()), 0.0, 0.0, experience.delay) if fit.explained > 0.75 else None


def _needs_position(setpoint: Setpoint, experience: Experience) -> bool:
    """End stops also make what is sent a speed seem to settle, but they explain far less."""
    steps, name = experience.steps, setpoint.position
    columns = np.column_stack(
        [experience[name][steps], experience.change(name, steps - 1), experience.commands[steps]]
    )
    whole, without = (sparse_fit(each, experience.change(name, steps)) for each in (columns, columns[:, 1:]))
    return 1 - whole.explained < 0.7 * (1 - without.explained)


class Servo:
    """Moves some terms, such as the axes of a hand, by given amounts."""

    def __init__(
        self, terms: Sequence[Term], responses: Sequence[Response], controls: Controls, period: float
    ) -> None:
        self.terms, self._controls, self._period = terms, controls, period
        self._delay = max(response.delay for response in responses)
        self._inertia = min(1.0, float(np.mean([response.inertia for response in responses])))
        effects = np.array([response.effects for response in responses]) * controls.reach
        self._pulls = np.abs(effects).sum(axis=1)
        effects[np.abs(effects) < 0.05 * self._pulls[:, None]] = 0
        self.used = [at for at in range(len(controls.all)) if effects[:, at].any()]
        strengths = np.linalg.svd(effects / self._pulls[:, None], compute_uv=False)
        self.is_complete = len(strengths) == len(terms) and strengths[-1] > 0.1  # every axis on its own
        self._inverse: Floats = np.linalg.pinv(effects) * controls.reach[:, None]
        self._holding = -self._inverse @ [response.drift for response in responses]
        self._holding[np.abs(self._holding) < 0.15 * controls.reach] = 0
        self.setpoints = {each.setpoint.control: each.setpoint for each in responses if each.setpoint}

    def stiffness(self, span: float) -> float:
        """The share of an error to remove in a tick, so that a control is at its limit `span` away."""
        pull = float(self._pulls.min())
        if self._inertia < _INERTIAL:
            return min(_STIFFEST / (1 + 0.7 * self._delay), pull / (1 - self._inertia) / span)
        return min(0.15 / (1 + self._delay), math.sqrt(pull / span) / 2)

    def laws(self, shifts: Sequence[Term], stiffness: float) -> dict[int, Term]:
        gain = stiffness * (1 - self._inertia)
        if self._inertia >= _INERTIAL:  # critically damped
            gain = max(gain, (2 * stiffness) ** 2)
            lead = max(0.0, 4 * stiffness - (1 - self._inertia)) / gain * self._period
            brakes = (times(lead, ("rate", term)) for term in self.terms)
            shifts = [minus(shift, brake) for shift, brake in zip(shifts, brakes, strict=True)]
        laws = {}
        for at in self.used:
            row = gain * self._inverse[at]
            row[np.abs(row * self._pulls) < 0.01 * np.abs(row * self._pulls).max()] = 0
            laws[at] = combination(dict(zip(shifts, row, strict=True)), self._holding[at])
            if at in self.setpoints:
                laws[at] = total(self.setpoints[at].holding, laws[at])
        return laws


class Pid(Design):
    """For what is too slow or too noisy to be modelled from one tick to the next."""

    def __init__(
        self, aim: Aim, experience: Experience, effects: Floats, window: int, coasts: bool = False
    ) -> None:
        """`effects` are on the errors' speeds over `window` ticks or, if it `coasts`, their accelerations."""
        self._aim, self._controls = aim, experience.controls
        self._seconds = window * experience.period
        self._inverse = np.linalg.pinv(effects / np.array(aim.scales)[:, None]) / aim.scales
        if coasts:  # nearly critically damped
            self.label = "PID feedback that brakes"
            self.knobs = {"gain": Knob(0.2, 0.7), "lead": Knob(4.0, 0.4), "reset": Knob(0.005, 1.5)}
        else:
            self.label = "PID feedback"
            self.knobs = {"gain": Knob(0.7, 1.0), "lead": Knob(0.1, 1.5), "reset": Knob(0.15, 1.0)}

    def write(self, settings: Settings, draft: Draft) -> Controller:
        error, most = draft.local("error"), draft.local("most")
        integral = ("integral", error, ("-", most), most)
        reset = settings["reset"] / self._seconds
        body = total(error, times(settings["lead"] * self._seconds, ("rate", error)), times(reset, integral))
        pid = draft.function("pid", body, "An error, with its rate and its integral.", [error, most])
        gains = -settings["gain"] * self._inverse
        # An integral alone can just bring a control to its limit.
        limits = 2 / np.maximum(np.abs(gains).max(axis=0) * reset, 1e-12)
        calls = [
            (pid, each, significant(limit, 2)) for each, limit in zip(self._aim.errors, limits, strict=True)
        ]
        laws = {
            at: combination(dict(zip(calls, row * self._controls.reach[at], strict=True)))
            for at, row in zip(self._controls.graded, gains, strict=True)
            if np.abs(row * self._aim.scales).max() > 1e-9
        }
        note = f"PID feedback on {', '.join(map(shown, self._aim.errors))}."
        return Controller(self._controls.activity(laws), note)


def pids(aim: Aim, experience: Experience) -> Iterator[Design]:
    """Its model is the change over a twentieth of an episode, against the mean controls in that time."""
    window = max(1, min(experience.ticks // 20, int(np.median(experience.lasts - experience.firsts)) // 4))
    ends = zip(experience.firsts, experience.lasts, strict=True)
    rows = np.concatenate([np.arange(first, last - window + 1) for first, last in ends])
    graded = experience.controls.graded
    sums = np.cumsum(np.vstack([np.zeros(len(graded)), experience.commands[:, graded]]), axis=0)
    means = (sums[rows + window] - sums[rows]) / window / experience.controls.reach[graded]
    fits = [
        sparse_fit(np.column_stack([means, values[rows]]), values[rows + window] - values[rows])
        for values in (experience[error] for error in aim.errors)
    ]
    effects = np.array([fit.weights[:-1] for fit in fits])
    if effects.any():
        yield Pid(aim, experience, effects, window)
    if found := accelerations(aim.errors, experience):
        yield Pid(
            aim, experience, found.effects * experience.controls.reach[graded], found.ticks, coasts=True
        )
