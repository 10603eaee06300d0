"""Gaussian process regression: a prediction, and how unsure it is.

The kernel is a Matérn 5/2 with a length for each input, plus a linear term and noise. Its settings maximise
the marginal likelihood under wide log-normal priors, which keep a dozen examples from being overfitted.
Inputs run from 0 to 1, and the target is standardised. Along an input that `is_choice`, two points are
either equal or a distance of 1 apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from acl.learn.arrays import Flags, Floats

_TUNING_ROWS = 120
_BLOCK = 1000  # rows whose means are found at once, which bounds the memory
# The centre and the spread of the logarithm of each length, and of the signal, the slope and the noise.
_LENGTH_PRIOR, _OTHER_PRIORS = (0.0, 1.0), ((-0.3, 1.0), (0.0, 1.0), (-2.3, 1.5))
_LOG_BOUNDS = (-6.0, 4.0)

_SURROGATE_STEPS = 12
_SURROGATE_PRIOR_SPREAD = 1.5
_USUAL_NOISE, _LEAST_NOISE = 1e-3, 1e-6  # variances, as shares of the signal's


@dataclass(frozen=True)
class Kernel:
    lengths: tuple[float, ...]
    signal: float  # a standard deviation, as are the next two
    slope: float
    noise: float

    def between(self, first: Floats, second: Floats, is_choice: Flags) -> Floats:
        """The covariance of each pair of points, without the noise."""
        from scipy.spatial.distance import cdist

        weights = np.array(self.lengths) ** -2.0
        squares = cdist(first, second, "sqeuclidean", w=weights * ~is_choice)
        for axis in np.flatnonzero(is_choice):
            squares += weights[axis] * (first[:, axis, None] != second[:, axis])
        covariance = self.signal**2 * _matern(squares)
        return covariance + self.slope**2 * _linear(first, second) if self.slope else covariance


class Posterior:
    """What a kernel makes of the examples."""

    def __init__(self, kernel: Kernel, X: Floats, y: Floats, is_choice: Flags | None = None) -> None:
        self._kernel, self._X = kernel, X
        self._is_choice = np.zeros(X.shape[1], bool) if is_choice is None else is_choice
        self._mean, self._scale = float(y.mean()), float(y.std())
        self._whitening = _whitening(kernel.between(X, X, self._is_choice) + kernel.noise**2 * np.eye(len(X)))
        self._weights = self._whitening.T @ (self._whitening @ (y - self._mean))
        self.noise = self._scale * kernel.noise  # in the target's own unit

    def mean(self, X: Floats) -> Floats:
        blocks = np.array_split(X, len(X) // _BLOCK + 1)
        parts = [self._kernel.between(block, self._X, self._is_choice) @ self._weights for block in blocks]
        return self._mean + np.concatenate(parts)

    def predict(self, X: Floats) -> tuple[Floats, Floats]:
        """Means and standard deviations. One more trial would also have the `noise`."""
        kernel = self._kernel
        covariance = kernel.between(X, self._X, self._is_choice)
        prior = kernel.signal**2 + kernel.slope**2 * (1 + ((X - 0.5) ** 2).sum(axis=1))
        explained = ((covariance @ self._whitening.T) ** 2).sum(axis=1)
        variance = np.maximum(prior - explained, 1e-10 * prior)
        return self._mean + covariance @ self._weights, self._scale * np.sqrt(variance)


def tune(X: Floats, y: Floats, start: Kernel | None = None) -> Kernel:
    """The kernel for noisy trials, tuned until it converges."""
    rows = np.random.default_rng(0).permutation(len(y))[:_TUNING_ROWS]
    likelihood = Likelihood(X[rows], _standardised(y)[rows], np.zeros(X.shape[1], bool))
    centre, spread = np.transpose([*[_LENGTH_PRIOR] * X.shape[1], *_OTHER_PRIORS])

    def misfit(logs: Floats) -> tuple[float, Floats]:
        variances = np.exp(2 * logs[-3:])
        fit = likelihood.at(logs[:-3], *variances)
        return fit.misfit, np.append(fit.by_log_length, 2 * variances * fit.by_variance)

    first = np.log([*start.lengths, start.signal, start.slope, start.noise]) if start else centre
    best = _most_probable(misfit, centre, spread, first, [_LOG_BOUNDS] * len(first), {"ftol": 1e-5})
    *lengths, signal, slope, noise = np.exp(best).tolist()
    return Kernel(tuple(lengths), signal, slope, noise)


def surrogate(X: Floats, y: Floats, is_choice: Flags) -> Posterior:
    """A process for a search, which fits a new one at each step to runs that lie close together.

    So it is tuned briefly, with no linear term, little noise, and lengths that suit the runs' own extent.
    """
    likelihood = Likelihood(X, _standardised(y), is_choice, fits_scale=True)
    extents = np.where(is_choice, 1.0, 2 * np.maximum(X.std(axis=0), 1e-5))
    # Lengths grow with the root of the dimension, or in a large space every point would be far away.
    centre = np.log([*extents * math.sqrt(len(extents)), _USUAL_NOISE])

    def misfit(logs: Floats) -> tuple[float, Floats]:
        noise = math.exp(logs[-1])
        fit = likelihood.at(logs[:-1], 1.0, 0.0, noise + _LEAST_NOISE)
        return fit.misfit, np.append(fit.by_log_length, noise * fit.by_variance[-1])

    bounds = [(each - 5, each + 7) for each in centre]
    options = {"maxfun": _SURROGATE_STEPS, "maxiter": _SURROGATE_STEPS}
    best = _most_probable(misfit, centre, _SURROGATE_PRIOR_SPREAD, centre, bounds, options)
    noise = math.exp(best[-1]) + _LEAST_NOISE
    scale = likelihood.at(best[:-1], 1.0, 0.0, noise).scale
    kernel = Kernel(tuple(np.exp(best[:-1])), math.sqrt(scale), 0.0, math.sqrt(scale * noise))
    return Posterior(kernel, X, y, is_choice)


@dataclass(frozen=True)
class Fit:
    misfit: float  # the negative log likelihood, less a constant
    by_log_length: Floats  # its gradient
    by_variance: Floats  # likewise, for the signal, the slope and the noise
    scale: float  # by which all three variances were multiplied


class Likelihood:
    """The marginal likelihood of examples. With `fits_scale`, at the best multiple of the covariance."""

    def __init__(self, X: Floats, y: Floats, is_choice: Flags, fits_scale: bool = False) -> None:
        gaps = X[:, None] - X
        self._squares = np.where(is_choice, gaps != 0, gaps**2).reshape(-1, X.shape[1])  # a row for each pair
        self._linear, self._y, self._fits_scale = _linear(X, X), y, fits_scale

    def at(self, log_lengths: Floats, signal: float, slope: float, noise: float) -> Fit:
        """The last three are variances."""
        y, count, inverse_squares = self._y, len(self._y), np.exp(-2 * log_lengths)
        squares = (self._squares @ inverse_squares).reshape(count, count)
        matern = _matern(squares)
        whitening = _whitening(signal * matern + slope * self._linear + noise * np.eye(count))
        inverse = whitening.T @ whitening
        weights = inverse @ y
        scale = float(y @ weights) / count + 1e-12 if self._fits_scale else 1.0
        misfit = (y @ weights / scale + count * math.log(scale)) / 2 - np.log(whitening.diagonal()).sum()
        # The derivative along any change dK of the covariance is the sum of pull * dK.
        pull = (inverse - np.outer(weights, weights) / scale) / 2
        by_square = signal * (pull * _matern_slope(squares)).ravel() @ self._squares
        by_variance = np.array([np.vdot(pull, matern), np.vdot(pull, self._linear), pull.trace()])
        return Fit(misfit, -2 * inverse_squares * by_square, by_variance, scale)


def _most_probable(
    misfit: Callable[[Floats], tuple[float, Floats]],
    centre: Floats,
    spread: Floats | float,
    first: Floats,
    bounds: list[tuple[float, float]],
    options: Any,
) -> Floats:
    """The settings with the greatest posterior density, under a normal prior on each."""
    from scipy.optimize import minimize

    def objective(settings: Floats) -> tuple[float, Floats]:
        value, gradient = misfit(settings)
        excess = (settings - centre) / spread
        return value + float(excess @ excess) / 2, gradient + excess / spread

    return minimize(objective, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def _whitening(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor."""
    from scipy.linalg import lapack

    inverse: Floats = lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
    return inverse


def _standardised(y: Floats) -> Floats:
    return (y - float(y.mean())) / (float(y.std()) or 1.0)


def _matern(squares: Floats) -> Floats:
    """The correlation at these squared distances."""
    distance = np.sqrt(5 * squares)
    correlation: Floats = (1 + distance + 5 / 3 * squares) * np.exp(-distance)
    return correlation


def _matern_slope(squares: Floats) -> Floats:
    distance = np.sqrt(5 * squares)
    slope: Floats = -5 / 6 * (1 + distance) * np.exp(-distance)
    return slope


def _linear(first: Floats, second: Floats) -> Floats:
    return 1 + (first - 0.5) @ (second - 0.5).T
