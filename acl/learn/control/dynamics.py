"""Inverse dynamics: the controls that hold an arm up against its weight, and accelerate its joints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.control.experience import Experience
from acl.learn.control.regression import sparse_fit
from acl.learn.control.terms import Term, combination

MOST_JOINTS = 4
_HEAVY = 0.05  # the share of a control's reach from which a load is worth holding


@dataclass(frozen=True)
class Dynamics:
    """A joint's control is its `load`, plus its `inertias` times each joint's change of speed in a tick."""

    loads: list[Term]
    inertias: list[list[Term]]


def loaded_dynamics(
    controls: Sequence[int], speeds: Sequence[Term], postures: Sequence[Term], experience: Experience
) -> Dynamics | None:
    """None if the machine bears no load, or the model explains little."""
    if len(controls) > MOST_JOINTS:
        return None
    steps = experience.steps

    def during(terms: Sequence[Term]) -> Floats:
        return (experience.table(terms, steps) + experience.table(terms, steps + 1)) / 2

    waves = [posture for posture in postures if isinstance(posture, tuple)]
    factors = np.column_stack([np.ones(len(steps)), during(waves)])
    moving = during(speeds)
    columns = np.hstack(
        [
            during(postures),
            *(factors * experience.change(speed, steps)[:, None] for speed in speeds),
            # Friction and Coriolis forces vanish at rest. They are fitted only so as not to bias the others.
            moving,
            *(factors * (a * b)[:, None] for a, b in combinations_with_replacement(moving.T, 2)),
        ]
    )
    dynamics, is_heavy = Dynamics([], []), False
    for control in controls:
        fit = sparse_fit(columns, experience.commands[steps, control], most=6 * len(controls), trims=False)
        if fit.explained < 0.9:
            return None
        weights, rest = np.split(fit.weights, [len(postures)])
        load = combination(dict(zip(postures, weights, strict=True)), fit.constant)
        is_heavy |= np.nanmean(np.abs(experience[load])) > _HEAVY * experience.controls.reach[control]
        rows = rest[: len(speeds) * factors.shape[1]].reshape(len(speeds), -1)
        dynamics.loads.append(load)
        dynamics.inertias.append(
            [combination(dict(zip(waves, row[1:], strict=True)), row[0]) for row in rows]
        )
    return dynamics if is_heavy else None
