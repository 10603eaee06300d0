"""Linear programs on the rows that Z3 has chosen, solved by HiGHS in floating point.

They do two things that exact arithmetic does not: leave room in every row, so that a witness survives
rounding and the checker's tolerance, and refute rows with rounded sines in them to within that rounding.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import ROUNDING, Variable
from qsl.reasoner.logic import Proposition, Row

_CLEAR_SLACK = 1e-6  # ten times what HiGHS allows a row to be violated by
# Successive stretches of a row's slack and what each is worth: a little room everywhere comes first.
_ROOM = ((0.02, 400), (0.08, 20), (0.9, 1))


class Program:
    def __init__(self, chosen: Sequence[Proposition], budget: Budget) -> None:
        self._rows = rows = [part for part in chosen if isinstance(part, Row)]
        self._budget = budget
        self._columns: dict[Variable, int] = {}
        entries = [
            (float(coefficient), index, self._columns.setdefault(variable, len(self._columns)))
            for index, row in enumerate(rows)
            for variable, coefficient in row.form.terms
        ]
        coefficients, *positions = zip(*entries, strict=True) if entries else ((), (), ())
        self._matrix: Any = sparse.csr_array(
            (np.array(coefficients), positions), (len(rows), len(self._columns))
        )
        self._limits = np.array([-float(row.form.constant) for row in rows])
        self._strict = np.array([float(row.strict) for row in rows])

    def conflict(self) -> list[Row] | None:
        """Rows, some with rounded sines, that cannot hold together. The duals name them."""
        if not any(row.approximate for row in self._rows) or self._slack > _CLEAR_SLACK:
            return None
        proof = self._widest if self._widest.success else self._maximise_slack(np.ones(len(self._rows)))
        if not proof.success:
            return None
        weights = -proof.ineqlin.marginals
        weights[weights < ROUNDING * weights.max()] = 0
        blamed = [row for row, weight in zip(self._rows, weights, strict=True) if weight]
        return blamed if any(row.approximate for row in blamed) and self._is_proof(weights) else None

    def solutions(self, *, roomy: bool = True) -> list[dict[Variable, float]]:
        """The first has room in every row that can, or else is compact. None may be exact."""
        if not self._rows or not self._widest.success:
            return []
        widest = self._by_variable(self._widest.x)
        if self._slack <= _CLEAR_SLACK:
            return [widest]
        rows, columns = self._matrix.shape
        # The variables are split into positive and negative parts, so that small coordinates are preferred.
        costs = [np.full(2 * columns, 1e-3), *(-worth * roomy * (1 + 4 * self._strict) for _, worth in _ROOM)]
        bounds = [(0.0, np.inf)] * (2 * columns)
        bounds += [(strict * min(self._slack / 2, _ROOM[0][0]), _ROOM[0][0]) for strict in self._strict]
        bounds += [(0.0, width) for width, _ in _ROOM[1:] for _ in range(rows)]
        blocks: Any = [self._matrix, -self._matrix, *[sparse.eye_array(rows)] * len(_ROOM)]
        result = self._solve(np.concatenate(costs), sparse.hstack(blocks), bounds)
        if not result.success:
            return [widest]
        return [self._by_variable(result.x[:columns] - result.x[columns : 2 * columns]), widest]

    @cached_property
    def _widest(self) -> Any:
        """Floating point accepts a < b with b < a, so the least slack of the strict rows is maximised."""
        return self._maximise_slack(self._strict)

    @property
    def _slack(self) -> float:
        return float(-self._widest.fun) if self._widest.success else 0.0

    def _maximise_slack(self, slackened: Any) -> Any:
        columns = len(self._columns)
        matrix = sparse.hstack([self._matrix, sparse.csr_array(slackened[:, None])])
        return self._solve([0] * columns + [-1], matrix, [(None, None)] * columns + [(None, 1)])

    def _solve(self, costs: Any, matrix: Any, bounds: Any) -> Any:
        options: Any = {"time_limit": self._budget.seconds_left}
        result = linprog(costs, matrix, self._limits, bounds=bounds, method="highs-ds", options=options)
        self._budget.spend()
        return result

    def _by_variable(self, point: Any) -> dict[Variable, float]:
        return dict(zip(self._columns, point.tolist(), strict=False))

    def _is_proof(self, weights: Any) -> bool:
        """Whether the weighted sum of the rows reads 0 < 0, or 0 <= something negative."""
        cancels = np.all(np.abs(weights @ self._matrix) <= ROUNDING * (weights @ abs(self._matrix)))
        limit, rounding = weights @ self._limits, ROUNDING * (weights @ np.abs(self._limits))
        return bool(cancels and (limit <= rounding if weights @ self._strict else limit < -rounding))
