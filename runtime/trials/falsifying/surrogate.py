"""A Gaussian process that predicts one margin from the runs so far."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

Floats: TypeAlias = NDArray[np.float64]

_FITTING_STEPS = 12
_LEAST_NOISE = 1e-6
_USUAL_NOISE = math.log(1e-3)
_PRIOR_WIDTH = 1.5  # of each logarithm


class Surrogate:
    """A Matérn 5/2 kernel with a length for each axis. On an axis of choices, points are equal or not."""

    def __init__(self, points: Floats, values: Floats, is_choice: NDArray[np.bool_]) -> None:
        self._points, self._is_choice = points, is_choice
        self._mean, self._spread = values.mean(), values.std() or 1.0
        self._values = (values - self._mean) / self._spread
        gaps = points[:, None] - points
        self._squares = np.where(is_choice, gaps != 0, gaps**2).reshape(-1, len(is_choice))
        # Lengths grow with the root of the dimension, or in a large space every point would be far away.
        extents = np.where(is_choice, 1.0, np.maximum(points.std(axis=0), 1e-5) * 2)
        self._usual = np.append(np.log(extents * math.sqrt(len(is_choice))), _USUAL_NOISE)
        bounds = [(each - 5, each + 7) for each in self._usual]
        options: Any = {"maxfun": _FITTING_STEPS, "maxiter": _FITTING_STEPS}
        fitted = minimize(
            self._misfit, self._usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        self._weights = np.exp(-2 * fitted.x[:-1])
        self._inverse, _, _ = self._solved(fitted.x)
        self._alpha = self._inverse @ self._values
        self._variance = self._values @ self._alpha / len(values)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and standard deviations."""
        roots = np.sqrt(self._weights) * ~self._is_choice
        new, old = (points - self._points[0]) * roots, (self._points - self._points[0]) * roots
        squares = (new**2).sum(axis=1)[:, None] + (old**2).sum(axis=1) - 2 * new @ old.T
        for axis in np.flatnonzero(self._is_choice):
            squares += self._weights[axis] * (points[:, axis, None] != self._points[:, axis])
        likeness, _ = _matern(np.maximum(squares, 0))
        unexplained = np.maximum(1 - ((likeness @ self._inverse) * likeness).sum(axis=1), 1e-10)
        mean = self._mean + self._spread * (likeness @ self._alpha)
        return mean, self._spread * np.sqrt(self._variance * unexplained)

    def _solved(self, logs: Floats) -> tuple[Floats, float, Floats]:
        """The covariance's inverse and log determinant, and its slope against each squared distance."""
        count = len(self._points)
        likeness, slope = _matern((self._squares @ np.exp(-2 * logs[:-1])).reshape(count, count))
        factor, _ = lapack.dpotrf(likeness + (math.exp(logs[-1]) + _LEAST_NOISE) * np.eye(count), lower=True)
        root, _ = lapack.dtrtri(factor, lower=True)
        return root.T @ root, 2 * float(np.log(factor.diagonal()).sum()), slope

    def _misfit(self, logs: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, with the variance profiled out, and its gradient."""
        inverse, log_determinant, slope = self._solved(logs)
        count, alpha = len(self._points), inverse @ self._values
        variance = self._values @ alpha / count + 1e-12
        pull = (inverse - np.outer(alpha, alpha) / variance) / 2
        lengths = -2 * np.exp(-2 * logs[:-1]) * ((pull * slope).ravel() @ self._squares)
        oddness = (logs - self._usual) / _PRIOR_WIDTH
        misfit = (count * math.log(variance) + log_determinant + oddness @ oddness) / 2
        return misfit, np.append(lengths, math.exp(logs[-1]) * pull.trace()) + oddness / _PRIOR_WIDTH


def _matern(squares: Floats) -> tuple[Floats, Floats]:
    distance = np.sqrt(5 * squares)
    decay = np.exp(-distance)
    return (1 + distance + 5 / 3 * squares) * decay, -5 / 6 * (1 + distance) * decay
