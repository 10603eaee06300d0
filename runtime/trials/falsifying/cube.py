"""The unit cube in which a search moves, and the ways to draw points in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from acl.learn.arrays import Floats


class Axis(NamedTuple):
    choices: int = 0  # if it is not a quantity, how many values it has
    family: str = ""  # axes such as throttle1 and throttle2, which may be one signal over time


class Cube:
    """Its last axis is the scene's seed."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.size = len(axes)
        self._choices = np.array([axis.choices for axis in axes])
        self.is_choice = self._choices > 0
        self._families = [axis.family for axis in axes]

    def snapped(self, points: Floats) -> Floats:
        """Within the cube, and with one value for each choice."""
        points, counts = np.clip(points, 0, 1), np.maximum(self._choices, 1)
        chosen = np.minimum(np.floor(points * counts), counts - 1)
        return np.where(self.is_choice, (chosen + 0.5) / counts, points)

    def uniform(self, random: Generator) -> Floats:
        return self.snapped(random.random(self.size))

    def extreme(self, random: Generator) -> Floats:
        """A corner, or a point on a face. A family tends to keep its value from one member to the next."""
        point, latest = random.random(self.size), dict[str, float]()
        inside, keeping = random.choice([0, 0, 0.4]), random.choice([0.3, 0.8, 1])
        for axis, family in enumerate(self._families):
            if family and family in latest and random.random() < keeping:
                point[axis] = latest[family]
            elif not self.is_choice[axis] and random.random() >= inside:
                point[axis] = round(point[axis])
            latest[family] = point[axis]
        return self.snapped(point)

    def around(self, centres: Floats, radius: float, random: Generator) -> Floats:
        """A point near each, moved along some of its quantities."""
        count = len(centres)
        moves = random.random(centres.shape) < random.choice([1.5 / self.size, 0.5, 1], (count, 1))
        steps = radius * random.choice([0.1, 0.4, 1], (count, 1)) * random.standard_normal(centres.shape)
        moved: Floats = centres + steps * (moves & ~self.is_choice)
        return np.clip(moved, 0, 1)

    def rechosen(self, point: Floats, chance: float, random: Generator) -> Floats:
        """With each choice drawn again, at this chance."""
        return np.where(self.is_choice & (random.random(self.size) < chance), self.uniform(random), point)

    def distances(self, points: Floats, centre: Floats) -> Floats:
        gaps = np.where(self.is_choice, 0.1 * (points != centre), points - centre)
        distances: Floats = np.sqrt((gaps**2).sum(axis=-1))
        return distances
