"""Gaussian process regression: a prediction, and how unsure it is.

The kernel is a Matérn 5/2 with a length for each input, plus a linear term and noise. Its settings maximise
the marginal likelihood under wide log-normal priors, which keep a dozen examples from being overfitted.
Inputs are in shares of their ranges, and the target is standardised.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from acl.learn.forward.tree import Floats

MOST_ROWS = 600  # that a process remembers; time grows with the cube of this
MOST_INPUTS = 30
_TUNING_ROWS = 120
# The centre and the spread of the logarithm of each length, and of the signal, the slope and the noise.
_LENGTH_PRIOR, _OTHER_PRIORS = (0.0, 1.0), ((-0.3, 1.0), (0.0, 1.0), (-2.3, 1.5))
_LOG_BOUNDS = (-6.0, 4.0)


@dataclass(frozen=True)
class Kernel:
    lengths: tuple[float, ...]
    signal: float
    slope: float
    noise: float

    def __post_init__(self) -> None:
        if not all(1e-4 < value < 1e3 for value in (*self.lengths, self.signal, self.slope, self.noise)):
            raise ValueError("no tuning gives these settings")

    def between(self, first: Floats, second: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        r = math.sqrt(5) * cdist(first / self.lengths, second / self.lengths)
        return self.signal**2 * (1 + r + r * r / 3) * np.exp(-r) + self.slope**2 * _linear(first, second)


class Posterior:
    """What a kernel makes of the examples, whose inputs run from 0 to 1."""

    def __init__(self, kernel: Kernel, X: Floats, y: Floats) -> None:
        from scipy.linalg import solve_triangular

        self._kernel, self._X = kernel, X
        self._mean, self._scale = float(y.mean()), float(y.std())
        root = np.linalg.cholesky(kernel.between(X, X) + kernel.noise**2 * np.eye(len(X)))
        self._whitening: Floats = solve_triangular(root, np.eye(len(X)), lower=True)
        self._weights = self._whitening.T @ (self._whitening @ (y - self._mean))

    def mean(self, X: Floats) -> Floats:
        return self._mean + self._kernel.between(X, self._X) @ self._weights

    def deviation(self, X: Floats) -> Floats:
        """The standard deviation of one more trial at each row."""
        kernel = self._kernel
        known = kernel.between(X, self._X) @ self._whitening.T
        prior = kernel.signal**2 + kernel.slope**2 * (1 + ((X - 0.5) ** 2).sum(axis=1))
        variance: Floats = np.maximum(prior - (known**2).sum(axis=1), 0) + kernel.noise**2
        return self._scale * np.sqrt(variance)


def tune(X: Floats, y: Floats, start: Kernel | None = None) -> Kernel:
    from scipy.optimize import minimize

    rows = np.random.default_rng(0).permutation(len(y))[:_TUNING_ROWS]
    X, y = X[rows], (y[rows] - y.mean()) / (y.std() or 1)
    centre, spread = np.transpose([*[_LENGTH_PRIOR] * X.shape[1], *_OTHER_PRIORS])
    squares, linear = (X[:, None] - X) ** 2, _linear(X, X)

    def objective(logs: Floats) -> tuple[float, Floats]:
        value, gradient = _negative_log_likelihood(logs, squares, linear, y)
        excess = (logs - centre) / spread
        return value + float(excess @ excess) / 2, gradient + excess / spread

    first = np.log([*start.lengths, start.signal, start.slope, start.noise]) if start else centre
    bounds = [_LOG_BOUNDS] * len(first)
    best = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5})
    *lengths, signal, slope, noise = np.exp(best.x).tolist()
    return Kernel(tuple(lengths), signal, slope, noise)


def _linear(first: Floats, second: Floats) -> Floats:
    return 1 + (first - 0.5) @ (second - 0.5).T


def _negative_log_likelihood(
    logs: Floats, squares: Floats, linear: Floats, y: Floats
) -> tuple[float, Floats]:
    """With its gradient. `squares` has the squared difference in each input, for each pair of examples."""
    from scipy.linalg import cho_factor, cho_solve

    inverse_squares, (signal, slope, noise) = np.exp(-2 * logs[:-3]), np.exp(2 * logs[-3:])
    r = np.sqrt(5 * squares @ inverse_squares)
    decay, identity = signal * np.exp(-r), np.eye(len(y))
    parts = ((1 + r + r * r / 3) * decay, slope * linear, noise * identity)
    factor = cho_factor(parts[0] + parts[1] + parts[2], lower=True)
    inverse = cho_solve(factor, identity)
    weights = inverse @ y
    # The derivative along any change dK of the covariance is half the sum of misfit * dK.
    misfit = inverse - np.outer(weights, weights)
    by_length = 5 / 6 * np.tensordot(misfit * (1 + r) * decay, squares, 2) * inverse_squares
    gradient = np.concatenate([by_length, [(misfit * part).sum() for part in parts]])
    return float(y @ weights / 2 + np.log(np.diag(factor[0])).sum()), gradient
