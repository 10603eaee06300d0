"""Looks for coordinates that satisfy a proposition that is not linear. Finding none proves nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import Values, Variable
from qsl.reasoner.logic import Below, Disjunction, Proposition, Row, reachable, rows_of

_SAMPLES = 1000
_STEPS = 40
# How far inside each inequality to aim: first far enough to survive rounding to a few digits.
_MARGINS = (0.05, 1e-7)
_UNDEFINED = 1e6


class Shortfall:
    """How far each part of a proposition is from holding, for arrays of values at once."""

    def __init__(self, below: Below, of_row: Callable[[Row], Any]) -> None:
        self._below, self._of_row = below, of_row
        self._known: dict[Proposition, Any] = {}

    def __call__(self, part: Proposition) -> Any:
        if part not in self._known:
            if isinstance(part, Row):
                self._known[part] = self._of_row(part)
            else:
                join, total = (np.minimum, np.inf) if isinstance(part, Disjunction) else (np.add, 0.0)
                for each in self._below(part):
                    total = join(total, self(each))
                self._known[part] = total
        return self._known[part]


class Descent:
    def __init__(self, goal: Proposition, below: Below, free: Sequence[Variable], budget: Budget) -> None:
        self._goal, self._below, self._free, self._budget = goal, below, free, budget
        self._rows = set(rows_of(goal, below))
        self._random = np.random.default_rng(0)

    def near(self, solution: Mapping[Variable, float], others: int) -> Iterator[dict[Variable, float]]:
        """Promising points, reached from `solution` and from the best of many random starts."""
        start = np.array([solution.get(variable, 0.0) for variable in self._free])
        # Whole numbers often meet conditions exactly, such as three points in a line.
        shape = (len(start), _SAMPLES)
        lattice = [self._random.integers(-reach, reach + 1, shape) for reach in (1, 2, 4, 12)]
        jolts = self._random.normal(size=shape) * np.logspace(-2, 1, _SAMPLES) * (1 + np.abs(start).max())
        points = np.hstack([*lattice, start[:, None] + jolts])
        costs = self._shortfall(points, _MARGINS[0])(self._goal) + np.zeros(points.shape[1])
        best = points.T[np.argsort(costs, kind="stable")[:others]]
        solved = [best[0]] if costs.min() == 0 else []
        for point in [*solved, start, *best]:
            for margin in _MARGINS:
                point, cost = self._descend(point, margin)
                if cost < margin**2:
                    yield dict(zip(self._free, point.tolist(), strict=True))

    def _excess(self, row: Row, values: Values, margin: float) -> Any:
        is_equation = not row.strict and Row(-row.form, False, row.approximate) in self._rows
        with np.errstate(all="ignore"):
            excess = row.form.value(values) + (0 if is_equation else margin)
        return np.maximum(np.fmin(excess, _UNDEFINED), 0)

    def _values(self, points: Any) -> Values:
        return Values(zip(self._free, points, strict=True))

    def _shortfall(self, points: Any, margin: float) -> Shortfall:
        values = self._values(points)
        return Shortfall(self._below, lambda row: self._excess(row, values, margin) ** 2)

    def _descend(self, point: Any, margin: float) -> tuple[Any, float]:
        """Gauss-Newton steps on the rows of the nearest alternatives, each as long as does most good."""
        lengths = 0.5 ** np.arange(-1, 10)
        for _ in range(_STEPS):
            self._budget.spend()
            shortfall = self._shortfall(point, margin)
            cost = float(shortfall(self._goal))
            if cost < 1e-30:
                break
            rows = self._unmet(shortfall)
            nudges = np.diag(1e-7 * (1 + np.abs(point)))
            values = self._values(np.column_stack([point, point[:, None] + nudges]))
            with np.errstate(all="ignore"):
                table = np.array([row.form.value(values) + np.zeros(len(point) + 1) for row in rows])
                slopes = np.nan_to_num((table[:, 1:] - table[:, :1]) / nudges.diagonal(), posinf=0, neginf=0)
            step = np.linalg.lstsq(slopes, -np.sqrt([shortfall(row) for row in rows]), rcond=1e-6)[0]
            tried = point[:, None] + step[:, None] * lengths
            costs = self._shortfall(tried, margin)(self._goal) + np.zeros(len(lengths))
            if not costs.min() < 0.99 * cost:
                break
            point, cost = tried[:, costs.argmin()], float(costs.min())
        return point, cost

    def _unmet(self, shortfall: Shortfall) -> list[Row]:
        def nearest(part: Proposition) -> Sequence[Proposition]:
            return [min(part.parts, key=shortfall)] if isinstance(part, Disjunction) else self._below(part)

        return [each for each in reachable(self._goal, nearest) if isinstance(each, Row) and shortfall(each)]
