"""Plans whose goal is read from the sensors when they run: an action for each of many goals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

import acl
from acl.language.syntax import Code, code
from acl.learn.errors import UnreachableError
from acl.learn.forward.planner import SAMPLES, Plan, Planner
from qsl import Error

_GOALS = {1: 60, 2: 20}  # along each sensed effect's range, by the number of those


@dataclass(frozen=True)
class SensedGoal:
    effect: str
    reading: Code  # an expression
    edges: tuple[float, ...]  # of the bands of readings, each of which gets one action


@dataclass(frozen=True)
class PlanTable:
    sensed: tuple[SensedGoal, ...]
    plans: dict[tuple[int, ...], Plan]  # by the band of each sensed goal


def read_expression(text: str) -> Code:
    nodes = code(acl.read(text, "--goal"))
    if len(nodes) != 1 or not isinstance(nodes[0], acl.Symbol | acl.List):
        raise Error(f"a goal is a number, a sensor or one ACL expression, not {text}")
    return nodes[0]


def plan_table(
    planner: Planner,
    goal: Mapping[str, float | str],
    samples: int = SAMPLES,
    seed: int = 0,
    tolerance: Mapping[str, float] | None = None,
) -> PlanTable:
    """In `goal`, text is an ACL expression of the robot's sensors."""
    fixed = {name: value for name, value in goal.items() if not isinstance(value, str)}
    texts = {name: value for name, value in goal.items() if isinstance(value, str)}
    if len(texts) not in _GOALS:
        raise Error(f"one or two goals can be read from sensors, not {len(texts)}")
    count, sensed, left = _GOALS[len(texts)], [], planner.tolerances(tolerance or {})
    for name, text in texts.items():
        effect = planner.effect(name)
        room = left.get(effect.name, 0.0)
        edges, band = np.linspace(effect.low - room, effect.high + room, count + 1, retstep=True)
        if room:  # the goal that is read may lie half a band from the one that was planned for
            if room <= band / 2:
                raise UnreachableError(f"{count} goals for {name} lie {band:.2g} apart: too far for {room:g}")
            left[effect.name] = room - float(band) / 2
        sensed.append(SensedGoal(name, read_expression(text), tuple(edges.tolist())))
    plans = {}
    for bands in product(range(count), repeat=len(sensed)):
        middles = {one.effect: sum(one.edges[at : at + 2]) / 2 for one, at in zip(sensed, bands, strict=True)}
        plans[bands] = planner.plan(fixed | middles, samples, seed, left)
    return PlanTable(tuple(sensed), plans)
