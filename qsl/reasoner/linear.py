"""Settles a conjunction of rows with HiGHS.

A solver in floating point accepts a < b together with b < a, so the program maximises the least slack of
the strict rows. Where there is none, its duals name the rows to blame, and those are checked again: in
exact arithmetic or, if they have rounded sines in them, to within the rounding.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import Variable
from qsl.reasoner.logic import Row
from qsl.reasoner.simplex import solve_exactly

_CLEAR_SLACK = 1e-6  # ten times what HiGHS allows a row to be violated by
_ROUNDING = 1e-11
_ROOM = 1.0  # more slack than this makes a scene no clearer


class Program:
    def __init__(self, rows: Sequence[Row], budget: Budget) -> None:
        self._rows, self._budget = rows, budget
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
        self._slack = 0.0
        self._solution: dict[Variable, float] = {}

    def conflict(self) -> list[Row] | None:
        """Rows that cannot hold together, or None if all can."""
        if not self._rows:
            return None
        result = self._widest(self._strict)
        if result.success and -result.fun > _CLEAR_SLACK:
            self._slack, self._solution = -result.fun, self._by_variable(result.x)
            if any(row.approximate for row in self._rows) or self._is_met(result.x[:-1]):
                return None
        elif result.success and any(row.approximate for row in self._rows):
            self._solution = self._by_variable(result.x)
        proof = result if result.success else self._widest(np.ones(len(self._rows)))
        weights = -proof.ineqlin.marginals if proof.success else np.zeros(len(self._rows))
        weights[weights < _ROUNDING * weights.max()] = 0
        blamed = [row for row, weight in zip(self._rows, weights, strict=True) if weight]
        if any(row.approximate for row in blamed):
            return blamed if self._is_proof(weights) else None
        for rows in (blamed, [row for row in self._rows if not row.approximate]):
            outcome = solve_exactly(rows, self._budget)
            if isinstance(outcome, list):
                return outcome
            exact = outcome
        self._solution = self._solution or exact
        return None

    def solutions(self) -> list[dict[Variable, float]]:
        """After `conflict` has found none: the clearest first, with room in every row that can have it."""
        if not self._slack:
            return [self._solution]
        rows, columns = self._matrix.shape
        # The variables are split into positive and negative parts, so that small coordinates are preferred.
        result = self._solve(
            np.concatenate([np.full(2 * columns, 1e-4), -0.1 - self._strict]),
            sparse.hstack([self._matrix, -self._matrix, sparse.eye_array(rows)]),
            [(0, None)] * (2 * columns) + [(strict * self._slack / 2, _ROOM) for strict in self._strict],
        )
        if not result.success:
            return [self._solution]
        return [self._by_variable(result.x[:columns] - result.x[columns : 2 * columns]), self._solution]

    def _widest(self, slackened: Any) -> Any:
        columns = len(self._columns)
        matrix = sparse.hstack([self._matrix, sparse.csr_array(slackened[:, None])])
        return self._solve([0] * columns + [-1], matrix, [(None, None)] * columns + [(None, _ROOM)])

    def _solve(self, costs: Any, matrix: Any, bounds: Any) -> Any:
        options: Any = {"time_limit": self._budget.seconds_left}
        result = linprog(costs, matrix, self._limits, bounds=bounds, method="highs-ds", options=options)
        self._budget.spend()
        return result

    def _by_variable(self, point: Any) -> dict[Variable, float]:
        return dict(zip(self._columns, point.tolist(), strict=False))

    def _is_met(self, point: Any) -> bool:
        """To within rounding, which is far finer than the solver's own tolerance."""
        excess = self._matrix @ point - self._limits
        return bool(np.all(excess <= 1e-14 * (abs(self._matrix) @ np.abs(point))))

    def _is_proof(self, weights: Any) -> bool:
        """Whether the weighted sum of the rows reads 0 < 0, or 0 <= something negative."""
        cancels = np.all(np.abs(weights @ self._matrix) <= _ROUNDING * (weights @ abs(self._matrix)))
        limit, rounding = weights @ self._limits, _ROUNDING * (weights @ np.abs(self._limits))
        return bool(cancels and (limit <= rounding if weights @ self._strict else limit < -rounding))
