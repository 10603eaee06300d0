"""From examples to forward models, and which filter gives the best one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acl.learn.arrays import Flags, Floats
from acl.learn.forward.examples import Examples
from acl.learn.forward.model import MOST_ROWS, Effect, ForwardModel, Process, Range, shares
from acl.learn.forward.tree import ModelTree, Node, folds_of, predict
from acl.learn.gaussian_process import Posterior, tune
from qsl import Error

FEWEST_ROWS = 10  # one for each fold
_MOST_PROCESS_INPUTS = 30
_FEW_ROWS = 60  # up to here each fold tunes its own kernel, since a shared one would flatter the error


def fit_model(
    examples: Examples,
    filter: str | None = None,
    *,
    smooth: bool = True,
    validate: bool = True,
    tree_only: bool = False,
) -> ForwardModel:
    """A model of the examples that pass `filter`, with errors by ten-fold cross-validation if `validate`.

    Those errors choose between a Gaussian process and a tree that one corrects. With `tree_only`, or nothing
    to choose by, the model is the paper's M5' tree.
    """
    usable = examples.usable(filter)
    X, Y = examples.X[usable], examples.Y[usable]
    if len(X) < FEWEST_ROWS:
        condition = f"pass {filter}" if filter else f"have a value for {' and '.join(examples.effects)}"
        raise Error(f"only {len(X)} of {len(usable):,} examples {condition}; a model needs {FEWEST_ROWS}")
    inputs = tuple(
        Range(name, float(x.min()), float(x.max())) for name, x in zip(examples.inputs, X.T, strict=True)
    )
    has_process = validate and not tree_only and len(inputs) <= _MOST_PROCESS_INPUTS
    remembered = np.random.default_rng(0).permutation(len(X)) < MOST_ROWS * has_process
    effects = []
    for name, y in zip(examples.effects, Y.T, strict=True):
        effect = Effect(name, float(y.min()), float(y.max()), _tree(X, y, smooth))
        if validate:
            folds = [(held, predict(_tree(X[~held], y[~held], smooth), X)) for held in folds_of(len(y))]
            mae, rmse = _sizes([(by_tree - y)[held] for held, by_tree in folds])
            effect = replace(effect, mae=mae, rmse=rmse)
            if has_process:
                data = (shares(inputs, X), y, remembered)
                plain = _process(*data, None, [(held, np.zeros(len(y))) for held, _ in folds])
                correcting = _process(*data, predict(effect.tree, X), folds)
                effect = replace(effect, process=min(plain, correcting, key=lambda one: one.rmse))
        effects.append(effect)
    chance = None if usable.all() else _tree(examples.X, usable.astype(float), smooth=True)
    tried = tuple(map(tuple, X[remembered].tolist()))
    return ForwardModel(inputs, tuple(effects), len(X), filter, chance, tried=tried)


def _process(
    X: Floats, y: Floats, remembered: Flags, by_tree: Floats | None, folds: Sequence[tuple[Flags, Floats]]
) -> Process:
    """Each fold is the rows that it holds out, and the predictions that its process is to correct."""
    kernel = tune(X[remembered], (y if by_tree is None else y - by_tree)[remembered])
    errors = []
    for held, base in folds:
        known, left = remembered & ~held, y - base
        own = tune(X[known], left[known], kernel) if len(y) <= _FEW_ROWS else kernel
        scored = np.flatnonzero(held)[:MOST_ROWS]
        errors.append(Posterior(own, X[known], left[known]).mean(X[scored]) - left[scored])
    return Process(kernel, tuple(y[remembered].tolist()), by_tree is not None, *_sizes(errors))


def _sizes(errors: Sequence[Floats]) -> tuple[float, float]:
    joined = np.concatenate(errors)
    return float(np.abs(joined).mean()), math.sqrt((joined**2).mean())


def best_model(models: Sequence[ForwardModel]) -> ForwardModel:
    """The one with the least product of mean absolute errors, so that no effect's unit matters.

    Errors that are only rounding count as equal, and of equals the first with the most rows wins.
    """
    floors = [
        1e-6 * max(each.span for each in same) for same in zip(*(m.effects for m in models), strict=True)
    ]

    def badness(model: ForwardModel) -> tuple[float, int]:
        errors = (max(effect.errors[0], floor) for effect, floor in zip(model.effects, floors, strict=True))
        return sum(map(math.log, errors)), -model.rows

    return min(models, key=badness)


def _tree(X: Floats, y: Floats, smooth: bool) -> Node:
    root = ModelTree(smooth).fit(X, y).root
    assert root is not None
    return root
