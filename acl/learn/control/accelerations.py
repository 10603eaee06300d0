"""How controls accelerate a thing whose speed is not sensed, and whose position is noisy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.control.experience import Experience
from acl.learn.control.regression import Fit, sparse_fit
from acl.learn.control.terms import Term

_SPANS = (2, 4, 8, 16)  # ticks; a push's effect grows as their square, and noise does not grow
_EXPLAINED = 0.75


@dataclass(frozen=True)
class Accelerations:
    """How much further each term goes in a span of `ticks` than in the last, for a unit of each control."""

    effects: Floats
    ticks: int


def accelerations(terms: Sequence[Term], experience: Experience) -> Accelerations | None:
    """Over the shortest span in which they show clearly. None unless the terms coast."""
    graded = len(experience.controls.graded)
    for ticks in (span for span in _SPANS if span > experience.delay):
        fits = [_fitted(term, ticks, experience) for term in terms]
        keeps_speed = all(fit.weights[graded] > -0.5 for fit in fits)
        if keeps_speed and all(fit.explained > _EXPLAINED and fit.weights[:graded].any() for fit in fits):
            return Accelerations(np.array([fit.weights[:graded] for fit in fits]), ticks)
    return None


def _fitted(term: Term, ticks: int, experience: Experience) -> Fit:
    rows, values = experience.steps_within(ticks), experience[term]
    commands = experience.commands[:, experience.controls.graded]
    # A second difference feels each command by its nearness to the middle.
    pushes = sum((ticks - abs(shift)) * commands[rows + shift] for shift in range(-ticks, ticks)) / ticks**2
    before, after = values[rows] - values[rows - ticks], values[rows + ticks] - values[rows]
    return sparse_fit(np.column_stack([pushes, before, values[rows]]), after - before)
