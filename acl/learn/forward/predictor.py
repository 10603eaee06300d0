"""What a stored model predicts for actions, and how far that can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.forward.model import ForwardModel, shares
from acl.learn.forward.tree import predict
from acl.learn.gaussian_process import Posterior


@dataclass(frozen=True)
class Forecast:
    """Each array has a row for each action. The first three have a column for each effect."""

    means: Floats
    deviations: Floats  # the process's own, noise included
    straying: Floats  # the cross-validated error, scaled by the distance from the nearest trial
    chances: Floats  # of passing the model's filter


class Predictor:
    """For a model that remembers its trials."""

    def __init__(self, model: ForwardModel) -> None:
        from scipy.spatial import KDTree

        self._model = model
        self.tried = np.array(model.tried)
        X = shares(model.inputs, self.tried)
        self._nearest = KDTree(np.unique(X, axis=0))
        # Cross-validation measured the error about this far from a trial.
        gaps = self._nearest.query(self._nearest.data, k=[2])[0]
        self._usual_gap = float(np.mean(gaps)) if np.isfinite(gaps).all() else 1.0
        self._posteriors = []
        for effect, by_tree in zip(model.effects, self._by_trees(self.tried).T, strict=True):
            assert effect.process is not None
            self._posteriors.append(Posterior(effect.process.kernel, X, effect.process.seen - by_tree))
        self.of_tried = self.forecast(self.tried)

    def means(self, actions: Floats) -> Floats:
        X = shares(self._model.inputs, actions)
        return np.transpose([each.mean(X) for each in self._posteriors]) + self._by_trees(actions)

    def forecast(self, actions: Floats) -> Forecast:
        model, X = self._model, shares(self._model.inputs, actions)
        means, deviations = np.stack([each.predict(X) for each in self._posteriors], axis=-1)
        deviations = np.hypot(deviations, [each.noise for each in self._posteriors])
        gaps = self._nearest.query(X)[0] / self._usual_gap
        straying = np.outer(gaps, [effect.errors[1] for effect in model.effects])
        risks = 1 - predict(model.chance, actions).clip(0, 1) if model.chance else np.zeros(len(X))
        # The remembered trials all passed, which is better evidence close to one than the tree is.
        risks *= 1 - 0.75 * np.exp(-(gaps**2))
        return Forecast(means + self._by_trees(actions), deviations, straying, 1 - risks)

    def _by_trees(self, actions: Floats) -> Floats:
        """What the processes correct: for each effect, its tree's prediction or else zero."""
        predicted = np.zeros((len(actions), len(self._model.effects)))
        for column, effect in enumerate(self._model.effects):
            if effect.process and effect.process.corrects_tree:
                predicted[:, column] = predict(effect.tree, actions)
        return predicted
