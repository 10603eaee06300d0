"""Linear feedback: a learned linear model of the sensors that matter, and its LQR."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl.learn.arrays import Floats
from acl.learn.control.design import Aim, Controller, Design, Draft, Knob, Settings
from acl.learn.control.experience import Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.residuals import Residual
from acl.learn.control.terms import Term, combination, names_in, significant, total

MOST_STATES = 16
_EFFORTS = 10.0 ** np.arange(4, -3, -1)
_STRIDE = 0.2  # of the usual way to the goal
_SIDE_WEIGHT = 0.1  # of a sensor that the goal does not name, at its usual spread


@dataclass(frozen=True)
class LinearModel:
    """next = A state + B controls, where the state's last entry is 1."""

    states: list[Term]
    a: Floats
    b: Floats
    steps: int


def linear_model(
    first: Sequence[Term], others: Sequence[Term], experience: Experience, rows: NDArray[np.intp]
) -> LinearModel:
    """Of these terms, and of whichever of the others are needed to predict them."""
    graded = experience.controls.graded
    candidates: list[Term] = list(dict.fromkeys([*first, *others]))
    columns = np.hstack([experience.commands[rows][:, graded], experience.table(candidates, rows)])
    rates: list[Term] = [("rate", term) for term in first if _needs_rate(term, columns, experience, rows)]
    candidates, columns = candidates + rates, np.hstack([columns, experience.table(rates, rows)])
    states, fits = list(dict.fromkeys(first)), []
    for state in states:  # which grows
        change, rate = experience.change(state, rows), ("rate", state)
        if rate in rates:  # it coasts at that rate, however well some other sensor seems to predict it
            fit = sparse_fit(columns, change - experience.period * experience[rate][rows])
            fit.weights[len(graded) + candidates.index(rate)] += experience.period
        else:
            fit = sparse_fit(columns, change)
        fits.append(fit)
        used = [term for term, weight in zip(candidates, fit.weights[len(graded) :], strict=True) if weight]
        states += [term for term in used if term not in states][: max(0, MOST_STATES - len(states))]
    a, b = np.eye(len(states) + 1), np.zeros((len(states) + 1, len(graded)))
    places = [len(graded) + candidates.index(state) for state in states]
    for row, fit in enumerate(fits):
        a[row] += [*fit.weights[places], fit.constant]
        b[row] = fit.weights[: len(graded)]
    return LinearModel(states, a, b, len(rows))


def _needs_rate(term: Term, columns: Floats, experience: Experience, rows: NDArray[np.intp]) -> bool:
    """A rate stands in for a speed that no sensor gives. In a fall, the position alone nearly tells it."""
    change = experience.change(term, rows)
    left = 1 - sparse_fit(columns, change).explained
    with_rate = np.column_stack([columns, experience["rate", term][rows]])
    return left > 0.1 or (left > 0.003 and 1 - sparse_fit(with_rate, change).explained < 0.7 * left)


class Choice(NamedTuple):
    label: str
    aim: Aim
    extras: Sequence[Term]  # other states to keep near their start
    rows: NDArray[np.intp]  # that the model is fitted to
    is_paced: bool = False  # a far goal is treated as a near one, so that it causes no violent move


class Regulator(Design):
    def __init__(self, choice: Choice, experience: Experience) -> None:
        label, aim, extras, rows, is_paced = choice
        self.label, self._aim, self._experience = label, aim, experience
        others = [name for name in experience.sensors if not extras or name in names_in(*aim.errors)]
        self._model = linear_model([*aim.errors, *extras], others, experience, rows)
        self._extras = extras
        self._controls, self._graded = experience.controls, experience.controls.graded
        self._reach = self._controls.reach[self._graded]
        self._holding = np.zeros(len(self._graded))  # the controls that hold the goal, as against gravity
        self.is_useful = bool(self._model.b.any())
        self.knobs = {"effort": Knob(self._plan() if self.is_useful else 1.0, 1.5)}
        if extras:
            self.knobs["side"] = Knob(_SIDE_WEIGHT, 1.5)
        self._journeys = _journeys(aim, experience) if is_paced else {}
        if self._journeys:
            self.knobs["stride"] = Knob(_STRIDE, 0.8)

    def _plan(self) -> float:
        """The gentlest feedback that does about as well as any, on the model and within the limits."""
        for _ in range(2):
            runs = [self._rehearse(self._gains(effort, _SIDE_WEIGHT)) for effort in _EFFORTS]
            least = min(cost for cost, _ in runs)
            best = next(at for at, (cost, _) in enumerate(runs) if cost <= least * 1.1 + 0.05)
            self._holding = runs[best][1]
        return float(_EFFORTS[best])

    def _rehearse(self, gains: Floats) -> tuple[float, Floats]:
        """The mean cost from the starts that were seen, and the controls at the end."""
        model, aim = self._model, self._aim
        starts = np.nan_to_num(self._experience.table(model.states, self._experience.firsts[:20]))
        state = np.hstack([starts, np.ones((len(starts), 1))])
        low, high = self._controls.low[self._graded], self._controls.high[self._graded]
        places = [model.states.index(error) for error in aim.errors]
        costs = []
        sent = deque([np.zeros((len(state), len(low)))] * self._experience.delay)
        for _ in range(min(self._experience.ticks, 400)):
            sent.append(np.clip(state @ gains.T, low, high))
            controls = sent.popleft()
            state = np.clip(state @ model.a.T + controls @ model.b.T, -1e12, 1e12)
            costs.append(np.log1p(3 * np.linalg.norm(state[:, places] / aim.scales, axis=1)).mean())
        has_settled = costs[-1] < np.log1p(9) and np.abs(controls).max() < self._reach.max() * 2
        return float(np.mean(costs) + costs[-1]), np.median(controls, axis=0) * has_settled

    def _gains(self, effort: float, side: float) -> Floats:
        """By the Riccati recursion over a finite horizon, which also serves where a state cannot be moved."""
        model, experience = self._model, self._experience
        size = len(model.a)
        q = np.zeros((size, size))
        for error, scale in zip(self._aim.errors, self._aim.scales, strict=True):
            q[(model.states.index(error),) * 2] += scale**-2
        for extra in self._extras:
            row = np.zeros(size)
            row[model.states.index(extra)], row[-1] = 1, -_home(extra, experience)
            q += side * np.outer(row, row) / experience.spread(extra) ** 2
        r = np.diag(effort / self._reach**2)
        a = model.a.copy()
        a[:, -1] += model.b @ self._holding
        cost, gains = q, np.zeros((len(r), size))
        with np.errstate(all="ignore"):
            for _ in range(min(experience.ticks, 300)):
                if not np.abs(cost).max() < 1e12 * np.abs(q).max():
                    break
                gains = -np.linalg.lstsq(r + model.b.T @ cost @ model.b, model.b.T @ cost @ a, rcond=None)[0]
                closed = a + model.b @ gains
                cost = q + gains.T @ r @ gains + closed.T @ cost @ closed
        gains[:, -1] += self._holding
        return gains

    def write(self, settings: Settings, draft: Draft) -> Controller:
        gains = self._gains(settings["effort"], settings.get("side", 0.0))
        laws = {
            control: self._law(row, reach, settings.get("stride", 0.0))
            for control, row, reach in zip(self._graded, gains, self._reach, strict=True)
            if row[:-1].any()
        }
        states = ", ".join(names_in(*self._model.states))
        note = (
            f"Linear feedback (LQR), from a model of {states} that was fitted to {self._model.steps} steps."
        )
        return Controller(self._controls.activity(laws), note)

    def _law(self, gains: Floats, reach: float, stride: float) -> Term:
        """Without the terms that hardly count."""
        states, experience = self._model.states, self._experience
        sizes = np.abs(gains[:-1]) * [experience.spread(state) for state in states]
        slight = min(0.01 * sizes.max(), 0.02 * reach)
        weights, constant = {}, gains[-1]
        for state, gain, size in zip(states, gains, sizes, strict=False):
            # A slight pull home is all that keeps a cart from drifting off its rail.
            if size >= (slight / 100 if state in self._extras else slight):
                most = significant(stride * self._journeys.get(state, 0.0), 2)
                weights[("clamp", state, -most, most) if most else state] = gain
            elif state not in self._aim.errors:
                constant += gain * np.nanmean(experience[state])
        return combination(weights, constant if abs(constant) > 0.005 * reach else 0.0, digits=4)


def _home(term: Term, experience: Experience) -> float:
    """Where it starts, or zero if that is as likely."""
    starts = experience[term][experience.firsts]
    usual = float(np.nanmedian(starts))
    return 0.0 if abs(usual) < max(2 * float(np.nanstd(starts)), 0.1 * experience.spread(term)) else usual


def _journeys(aim: Aim, experience: Experience) -> dict[Term, float]:
    """The usual size at the start of each error that starts far from its goal."""
    sizes = np.nanmean(np.abs(experience.table(aim.errors, experience.firsts)), axis=0)
    triples = zip(aim.errors, sizes, aim.scales, strict=True)
    return {error: float(size) for error, size, scale in triples if size > 3 * scale}


def regulators(aim: Aim, experience: Experience, is_kept: bool) -> Iterator[Design]:
    """One that minds only the goal, and others that keep the rest of the machine near its start."""
    named, steps = names_in(*aim.errors), experience.steps
    others = [name for name in experience.sensors if name not in named and experience.moves(name)]
    near = steps[np.argsort(aim.distance(experience)[steps], kind="stable")[: max(len(steps) // 3, 40)]]
    choices = [Choice("linear feedback", aim, [], steps)]
    calm = _near_start(others, experience)
    if others := _smooth(others, experience, calm if is_kept else steps)[: MOST_STATES - len(aim.errors)]:
        choices.insert(
            0 if is_kept else 1, Choice("linear feedback on the whole machine", aim, others, steps)
        )
    if len(near) < len(steps):
        choices.append(Choice(f"{choices[0].label}, modelled near the goal", aim, choices[0].extras, near))
    if is_kept and others:  # holding the rest of the machine still may be what keeps the goal
        errors = [total(name, -significant(_home(name, experience))) for name in others]
        start = Aim.of(map(Residual, errors), experience)
        choices.append(Choice("linear feedback to where it starts", start, errors, calm))
    if _journeys(aim, experience):
        choices.append(Choice("linear feedback, a little way at a time", aim, others, steps, is_paced=True))
    for choice in choices:
        if (design := Regulator(choice, experience)).is_useful:
            yield design


def _near_start(names: Sequence[str], experience: Experience) -> NDArray[np.intp]:
    steps = experience.steps
    offsets = experience.table(names, steps) - [_home(name, experience) for name in names]
    distances = np.linalg.norm(offsets / [experience.spread(name) for name in names], axis=1)
    return steps[np.argsort(distances, kind="stable")[: max(len(steps) // 2, 40)]]


def _smooth(names: Sequence[str], experience: Experience, steps: NDArray[np.intp]) -> list[str]:
    """Those whose course a linear model can follow, from the sensors or else with their rates too."""
    sensors = experience.sensors[: 4 * MOST_STATES]
    rates: list[Term] = [("rate", name) for name in sensors]
    for terms, enough in ((sensors, 0.9), ([*sensors, *rates], 0.7)):  # rates are noisier
        columns = np.hstack([experience.commands[steps], experience.table(terms, steps)])
        fits = {
            name: sparse_fit(columns, experience.change(name, steps)) for name in names[: 2 * MOST_STATES]
        }
        if smooth := [name for name, fit in fits.items() if fit.explained > enough]:
            return smooth
    return []
