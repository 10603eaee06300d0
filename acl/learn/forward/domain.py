"""Where a model may be believed: near the examples that it was learned from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.expressions import rounded
from acl.learn.forward.model import Range, shares

_MARGIN = 0.1  # of a range, at either end: random trials stop short of a parameter's limits
_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Bound:
    """A weighted sum of the inputs lies from `low` to `high`."""

    weights: tuple[float, ...]
    low: float
    high: float


def bounds_of(inputs: Sequence[Range], actions: Floats) -> Iterator[Bound]:
    """A bound on each input, and one across each direction in which the actions hardly varied.

    Inputs that rose and fell together say nothing of what happens when only one is high.
    """
    for unit, each in zip(np.eye(len(inputs)).tolist(), inputs, strict=True):
        margin = _MARGIN * (each.high - each.low)
        yield Bound(tuple(unit), rounded(each.low - margin, margin), rounded(each.high + margin, margin))
    varies = np.array([each.low < each.high for each in inputs])
    if varies.sum() < 2 or len(actions) <= 2 * len(inputs):
        return
    scaled = shares(inputs, actions)[:, varies]
    # Few examples look thinner than their source, by up to this factor (Marchenko and Pastur).
    thinning = 1 - math.sqrt(scaled.shape[1] / len(scaled))
    for axis in np.linalg.eigh(np.cov(scaled.T)).eigenvectors.T:
        weights = np.zeros(len(inputs))
        weights[varies] = axis
        weights /= [each.span for each in inputs]
        along = actions @ weights
        middle, spread = along.mean(), _DEVIATIONS * along.std() / thinning
        reach = max(spread, np.abs(along - middle).max()) + _MARGIN / 2
        if reach < np.abs(axis).sum() / 2:  # otherwise the inputs' own bounds say as much
            yield Bound(tuple(weights.tolist()), float(middle - reach), float(middle + reach))
