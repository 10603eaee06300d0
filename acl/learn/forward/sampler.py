"""A distribution over actions that the conclusions of rules reshape.

As in Wolter and Kirsch, a conclusion multiplies the weight of every action by exp(-d), d being its distance
from the region that the conclusion allows. The paper keeps weights on a grid, whose cells multiply with each
parameter. Here they are kept on random candidates, which are drawn anew where the weight has gathered.
"""

from __future__ import annotations

import math

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.forward.model import ForwardModel
from acl.learn.forward.tree import predict
from qsl.reasoner import Region

_CANDIDATES = 1024
_UNGUIDED_EVERY = 8  # one sample in so many ignores the conclusions, so that wrong ones exclude nothing
_FIRST_RENEWAL = 4  # samples; each later renewal comes after twice as many
_NEGLIGIBLE = 3.0  # a penalty this far above the least
_RISK_AVERSION = 8.0  # the penalty of an action that is sure to fail the model's filter


class Sampler:
    def __init__(self, model: ForwardModel, samples: int, seed: int) -> None:
        self._model, self._random = model, np.random.default_rng(seed)
        self._count = max(_CANDIDATES, 2 * samples)
        self._low, self._high = np.array([(each.low, each.high) for each in model.inputs]).T
        self._unguided = self._guided = self._pool(self._low, self._high)
        self._regions: list[Region] = []
        self._drawn, self._renewal = 0, _FIRST_RENEWAL

    def draw(self) -> tuple[list[float], float]:
        """An action, and its chance of passing the model's filter."""
        if self._drawn == self._renewal:
            self._renewal *= 2
            if self._regions:
                self._renew(*self._guided.weighty_box())
        self._drawn += 1
        return (self._guided if self._drawn % _UNGUIDED_EVERY else self._unguided).take(self._random)

    def prefer(self, region: Region) -> None:
        if self._guided is self._unguided:
            self._guided = self._pool(self._low, self._high)
        self._regions.append(region)
        self._guided.penalise(region)

    def _renew(self, low: Floats, high: Floats) -> None:
        self._guided = self._pool(np.maximum(low, self._low), np.minimum(high, self._high))
        for region in self._regions:
            self._guided.penalise(region)

    def _pool(self, low: Floats, high: Floats) -> _Pool:
        # Stored by columns, which is how regions measure them fastest.
        columns = [
            drawn_from(*ends, self._random.random(self._count)) for ends in zip(low, high, strict=True)
        ]
        points, chance = np.array(columns).T, self._model.chance
        spacing = (high - low) * self._count ** (-1 / len(low))
        return _Pool(points, predict(chance, points).clip(0, 1) if chance else np.ones(len(points)), spacing)


class _Pool:
    """Candidates, each with a penalty: the negated logarithm of its weight."""

    def __init__(self, points: Floats, chances: Floats, spacing: Floats) -> None:
        self._points, self._chances, self._spacing = points, chances, spacing
        self._penalties = _RISK_AVERSION * (1 - chances)

    def take(self, random: np.random.Generator) -> tuple[list[float], float]:
        # Weights that underflow are slow to compute and add nothing.
        totals = np.exp(np.maximum(self._penalties.min() - self._penalties, -100)).cumsum()
        taken = totals.searchsorted(random.random() * totals[-1])
        self._penalties[taken] = math.inf
        return self._points[taken].tolist(), float(self._chances[taken])

    def penalise(self, region: Region) -> None:
        distances = region.distance(self._points)
        if math.isfinite(distances[0]):  # a conclusion that allows nothing teaches nothing
            self._penalties += distances

    def weighty_box(self) -> tuple[Floats, Floats]:
        weighty = self._points[self._penalties <= self._penalties.min() + _NEGLIGIBLE]
        return weighty.min(axis=0) - 2 * self._spacing, weighty.max(axis=0) + 2 * self._spacing


def drawn_from(low: float, high: float, shares: Floats) -> Floats:
    """So far along a range, with no more digits than matter."""
    digits = 5 - math.floor(math.log10(high - low)) if high > low else 0
    return np.round(low + shares * (high - low), digits).clip(low, high)
