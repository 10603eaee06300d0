"""From examples to forward models, and which filter gives the best one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from acl.learn.arrays import Flags, Floats
from acl.learn.forward.examples import Examples
from acl.learn.forward.model import MOST_ROWS, Effect, ForwardModel, Process, Range, shares
from acl.learn.forward.tree import Node, folds_of, learn_tree, predict
from acl.learn.gaussian_process import Posterior, tune
from qsl import Error

FEWEST_ROWS = 10  # one for each fold
_MOST_PROCESS_INPUTS = 30
_FEW_ROWS = 60  # up to here each fold tunes its own kernel, since a shared one would flatter the error
_NEGLIGIBLE = 1e-3  # of an effect's range: errors far below this count as equal
_STANDARD_ERRORS = 2.0  # by which a filter must lower the error, or it may be luck


@dataclass(frozen=True)
class Fitted:
    model: ForwardModel
    # Cross-validated and absolute: a row an example, a column an effect. NaN where it was not learned from.
    errors: Floats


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
    if validate:
        return _validated(examples, filter, smooth, tree_only).model
    return _model_of_trees(examples, filter, smooth)


def fit_filters(
    examples: Examples, *, smooth: bool = True, tree_only: bool = False
) -> dict[str | None, Fitted]:
    """A model with no filter, then one for each that leaves enough examples. A lone filter is obeyed."""
    filters: list[str | None] = [*examples.passes] if len(examples.passes) == 1 else [None, *examples.passes]
    # With too few for the first, fitting it says so.
    enough = [filters[0], *(each for each in filters[1:] if examples.usable(each).sum() >= FEWEST_ROWS)]
    return {each: _validated(examples, each, smooth, tree_only) for each in enough}


def best_model(fits: Sequence[Fitted]) -> ForwardModel:
    """The one that most surely improves on the first, on the examples that both have; or else the first.

    A filter gains nothing by leaving out the examples that are hard to predict. It gains only where leaving
    them out makes for better predictions of the rest. Of equals, the one with the most rows wins.
    """

    def merit(fit: Fitted) -> tuple[float, int]:
        gains = _gains(fit, fits[0])
        return gains.sum() - _STANDARD_ERRORS * gains.std() * math.sqrt(len(gains)), fit.model.rows

    return max(fits, key=merit).model


def errors_on_rows_of(fit: Fitted, other: Fitted) -> Floats:
    """The mean absolute errors of `other`, over the examples that `fit` learned from."""
    errors: Floats = other.errors[~np.isnan(fit.errors[:, 0])].mean(axis=0)
    return errors


def _gains(fit: Fitted, baseline: Fitted) -> Floats:
    """For each of its examples, the log of the factor by which it lowers the product of the errors."""
    floors = [_NEGLIGIBLE * effect.span for effect in baseline.model.effects]
    gains: Floats = np.log((baseline.errors + floors) / (fit.errors + floors)).sum(axis=1)
    return gains[~np.isnan(gains)]


def _model_of_trees(examples: Examples, filter: str | None, smooth: bool) -> ForwardModel:
    usable = examples.usable(filter)
    X, Y = examples.X[usable], examples.Y[usable]
    if len(X) < FEWEST_ROWS:
        condition = f"pass {filter}" if filter else f"have a value for {' and '.join(examples.effects)}"
        raise Error(f"only {len(X)} of {len(usable):,} examples {condition}; a model needs {FEWEST_ROWS}")
    inputs = tuple(
        Range(name, float(x.min()), float(x.max())) for name, x in zip(examples.inputs, X.T, strict=True)
    )
    effects = tuple(
        Effect(name, float(y.min()), float(y.max()), learn_tree(X, y, smooth))
        for name, y in zip(examples.effects, Y.T, strict=True)
    )
    chance = None if usable.all() else learn_tree(examples.X, usable.astype(float), smooth=True)
    return ForwardModel(inputs, effects, len(X), filter, chance)


def _validated(examples: Examples, filter: str | None, smooth: bool, tree_only: bool) -> Fitted:
    model, usable = _model_of_trees(examples, filter, smooth), examples.usable(filter)
    X, Y = examples.X[usable], examples.Y[usable]
    has_process = not tree_only and len(model.inputs) <= _MOST_PROCESS_INPUTS
    remembered = np.random.default_rng(0).permutation(len(X)) < (MOST_ROWS if has_process else 0)
    effects, errors = [], np.full(examples.Y.shape, np.nan)
    for column, (effect, y) in enumerate(zip(model.effects, Y.T, strict=True)):
        validation = _Validation(X, shares(model.inputs, X), y, remembered, smooth)
        misses, process = validation.tree_errors(), None
        mae, rmse = _mae_and_rmse(misses)
        if has_process:
            choices = validation.process(corrects=None), validation.process(corrects=effect.tree)
            process, misses = min(choices, key=lambda choice: choice[0].rmse)
        effects.append(replace(effect, mae=mae, rmse=rmse, process=process))
        errors[usable, column] = np.abs(misses)
    tried = tuple(map(tuple, X[remembered].tolist()))
    return Fitted(replace(model, effects=tuple(effects), tried=tried), errors)


class _Validation:
    """Ten-fold cross-validation of one effect's models."""

    def __init__(self, X: Floats, scaled: Floats, y: Floats, remembered: Flags, smooth: bool) -> None:
        self._X, self._scaled, self._y, self._remembered = X, scaled, y, remembered
        # The rows that each fold holds out, and what its tree predicts for every row.
        self._folds = [
            (held, predict(learn_tree(X[~held], y[~held], smooth), X)) for held in folds_of(len(y))
        ]

    def tree_errors(self) -> Floats:
        errors = np.empty(len(self._y))
        for held, by_tree in self._folds:
            errors[held] = (by_tree - self._y)[held]
        return errors

    def process(self, corrects: Node | None) -> tuple[Process, Floats]:
        """A Gaussian process of the effect, or of what a tree gets wrong, and its error on each row."""
        X, y, remembered = self._scaled, self._y, self._remembered
        residuals = y - predict(corrects, self._X) if corrects else y
        kernel = tune(X[remembered], residuals[remembered])
        errors = np.empty(len(y))
        for held, by_tree in self._folds:
            known, residuals = remembered & ~held, y - by_tree if corrects else y
            own = tune(X[known], residuals[known], kernel) if len(y) <= _FEW_ROWS else kernel
            errors[held] = Posterior(own, X[known], residuals[known]).mean(X[held]) - residuals[held]
        seen = tuple(y[remembered].tolist())
        return Process(kernel, seen, corrects is not None, *_mae_and_rmse(errors)), errors


def _mae_and_rmse(errors: Floats) -> tuple[float, float]:
    return float(np.abs(errors).mean()), math.sqrt((errors**2).mean())
