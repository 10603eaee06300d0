"""Letting the planner choose the next trials, so that their effects spread evenly."""

from dataclasses import replace

import numpy as np

from acl.learn.forward.examples import Examples
from acl.learn.forward.fitting import FEWEST_ROWS, fit_model
from acl.learn.forward.model import Range
from acl.learn.forward.planner import Planner
from qsl.task import Task

_FIRST_ROUND = 30
_BEYOND = 0.1  # goals reach this share of the range past the effects seen so far
_GOALS_TO_CHOOSE_FROM = 200


def round_after(done: int) -> range:
    """The round of the trial that follows so many. Rounds grow, so that fitting stays a small cost."""
    current = range(_FIRST_ROUND)
    while done not in current:
        current = range(current.stop, current.stop + current.stop // 3)
    return current


def planned_actions(task: Task, examples: Examples, count: int, seed: int) -> list[dict[str, float]]:
    """Actions for the goals that lie furthest from any effect so far; none if too little has worked."""
    usable = examples.usable()
    if usable.sum() < FEWEST_ROWS:
        return []
    whole = tuple(Range(name, *ends) for name, ends in task.parameters.items())
    model = replace(fit_model(examples, validate=False), inputs=whole)
    planner, random = Planner(model, task), np.random.default_rng(seed)
    reached = examples.Y[usable].T.tolist()
    actions = []
    for index in range(count):
        effect, seen = model.effects[index % len(reached)], reached[index % len(reached)]
        margin = _BEYOND * effect.span
        goals = random.uniform(effect.low - margin, effect.high + margin, _GOALS_TO_CHOOSE_FROM)
        seen.append(float(goals[np.abs(goals[:, None] - seen).min(axis=1).argmax()]))
        actions.append(planner.plan({effect.name: seen[-1]}, seed=int(random.integers(2**32))).action)
    return actions
