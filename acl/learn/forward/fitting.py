"""From examples to forward models, and which filter gives the best one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acl.learn.forward.examples import Examples
from acl.learn.forward.model import Effect, ForwardModel, Range
from acl.learn.forward.tree import Floats, ModelTree, Node, cross_validate
from qsl import Error

FEWEST_ROWS = 10  # one for each fold


def fit_model(
    examples: Examples, filter: str | None = None, *, smooth: bool = True, validate: bool = True
) -> ForwardModel:
    """A model of the examples that pass `filter`, with errors by ten-fold cross-validation if `validate`."""
    usable = examples.usable(filter)
    X, Y = examples.X[usable], examples.Y[usable]
    if len(X) < FEWEST_ROWS:
        condition = f"pass {filter}" if filter else f"have a value for {' and '.join(examples.effects)}"
        raise Error(f"only {len(X)} of {len(usable):,} examples {condition}; a model needs {FEWEST_ROWS}")
    effects = []
    for name, y in zip(examples.effects, Y.T, strict=True):
        effect = Effect(name, float(y.min()), float(y.max()), _tree(X, y, smooth))
        if validate:
            errors = cross_validate(X, y, smooth=smooth) - y
            effect = replace(effect, mae=float(np.abs(errors).mean()), rmse=math.sqrt((errors**2).mean()))
        effects.append(effect)
    inputs = (
        Range(name, float(x.min()), float(x.max())) for name, x in zip(examples.inputs, X.T, strict=True)
    )
    chance = None if usable.all() else _tree(examples.X, usable.astype(float), smooth=True)
    return ForwardModel(tuple(inputs), tuple(effects), len(X), filter, chance)


def best_model(models: Sequence[ForwardModel]) -> ForwardModel:
    """The one with the least product of mean absolute errors, so that no effect's unit matters.

    Errors that are only rounding count as equal, and of equals the first with the most rows wins.
    """
    floors = [
        1e-6 * max(each.span for each in same) for same in zip(*(m.effects for m in models), strict=True)
    ]

    def badness(model: ForwardModel) -> tuple[float, int]:
        errors = (max(effect.mae, floor) for effect, floor in zip(model.effects, floors, strict=True))
        return sum(map(math.log, errors)), -model.rows

    return min(models, key=badness)


def _tree(X: Floats, y: Floats, smooth: bool) -> Node:
    root = ModelTree(smooth).fit(X, y).root
    assert root is not None
    return root
