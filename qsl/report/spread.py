"""A metric across the logs, beside those of the baseline: where each one's dot goes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qsl.baseline import Sample, values_of, yardsticks
from qsl.checker.measuring import Measurement, figure


class Dot(NamedTuple):
    """Places are in percent, from the left and from the top. An unknown value has no `y`."""

    x: float
    y: float | None
    measurement: Measurement


@dataclass(frozen=True)
class Side:
    name: str
    left: float
    right: float
    dots: list[Dot]
    mean: float | None
    band: tuple[float, float] | None  # a standard deviation either way


@dataclass(frozen=True)
class Spread:
    sides: list[Side]
    labels: list[tuple[float, str]]


def spread(new: Sequence[Measurement], baseline: Sequence[Measurement]) -> Spread:
    finite = [each.value for each in (*baseline, *new) if math.isfinite(each.value)]
    low, high = min(finite, default=0.0), max(finite, default=0.0)

    def height(value: float) -> float:
        """The margins are left to infinities."""
        if high / 2 == low / 2:
            return 50.0 if math.isfinite(value) else 50 - math.copysign(50, value)
        return round(max(0.0, min(100.0, 88 - 76 * ((value / 2 - low / 2) / (high / 2 - low / 2)))), 1)

    def side(name: str, runs: Sequence[Measurement], left: float, right: float) -> Side:
        dots = [
            Dot(
                round(left + (right - left) * (number + 0.5) / len(runs), 2),
                None if math.isnan(each.value) else height(each.value),
                each,
            )
            for number, each in enumerate(runs)
        ]
        sample = Sample.of(values_of(yardsticks(runs) if runs is baseline else runs), 0)
        mean, deviation = sample.mean, sample.deviation
        band = (height(mean + deviation), height(mean - deviation)) if math.isfinite(deviation) else None
        return Side(name, left, right, dots, height(mean) if math.isfinite(mean) else None, band)

    middle = (
        round(max(25.0, min(75.0, 100 * len(baseline) / (len(baseline) + len(new)))), 1) if baseline else 0
    )
    sides = [side("baseline", baseline, 0, middle)] if baseline else []
    labels = {height(value): figure(value) for value in (low, high) if finite}
    return Spread([*sides, side("new", new, middle, 100)], list(labels.items()))
