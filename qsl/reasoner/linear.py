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
# Successive stretches of a row's slack and what each is worth: a little room everywhere comes first.
_ROOM = ((0.02, 400), (0.08, 20), (0.9, 1))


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
        self._solutions: list[dict[Variable, float]] = []

    def conflict(self) -> list[Row] | None:
        """Rows that cannot hold together, or None if all can."""
        if not self._rows:
            return None
        result = self._widest(self._strict)
        exact_rows = [row for row in self._rows if not row.approximate]
        if result.success:
            self._solutions.append(self._by_variable(result.x))
            if -result.fun > _CLEAR_SLACK:
                self._slack = -result.fun
                if len(exact_rows) < len(self._rows) or self._is_met(result.x[:-1]):
                    return None
        proof = result if result.success else self._widest(np.ones(len(self._rows)))
        weights = -proof.ineqlin.marginals if proof.success else np.zeros(len(self._rows))
        weights[weights < _ROUNDING * weights.max()] = 0
        blamed = [row for row, weight in zip(self._rows, weights, strict=True) if weight]
        if any(row.approximate for row in blamed):
            return blamed if self._is_proof(weights) else None
        if isinstance(outcome := solve_exactly(blamed, self._budget), list):
            return outcome
        if isinstance(outcome := solve_exactly(exact_rows, self._budget), list):
            return outcome
        self._solutions.append(outcome)
        return None

    def solutions(self, *, roomy: bool = True) -> list[dict[Variable, float]]:
        """After `conflict` has found none. The first has room in every row that can, or else is compact."""
        if not self._slack:
            return self._solutions or [{}]
        rows, columns = self._matrix.shape
        # The variables are split into positive and negative parts, so that small coordinates are preferred.
        costs = [np.full(2 * columns, 1e-3), *(-worth * roomy * (1 + 4 * self._strict) for _, worth in _ROOM)]
        bounds = [(0.0, np.inf)] * (2 * columns)
        bounds += [(strict * min(self._slack / 2, _ROOM[0][0]), _ROOM[0][0]) for strict in self._strict]
        bounds += [(0.0, width) for width, _ in _ROOM[1:] for _ in range(rows)]
        blocks: Any = [self._matrix, -self._matrix, *[sparse.eye_array(rows)] * len(_ROOM)]
        result = self._solve(np.concatenate(costs), sparse.hstack(blocks), bounds)
        if not result.success:
            return self._solutions
        return [self._by_variable(result.x[:columns] - result.x[columns : 2 * columns]), *self._solutions]

    def _widest(self, slackened: Any) -> Any:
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

    def _is_met(self, point: Any) -> bool:
        """To within rounding, which is far finer than the solver's own tolerance."""
        excess = self._matrix @ point - self._limits
        return bool(np.all(excess <= 1e-14 * (abs(self._matrix) @ np.abs(point))))

    def _is_proof(self, weights: Any) -> bool:
        """Whether the weighted sum of the rows reads 0 < 0, or 0 <= something negative."""
        cancels = np.all(np.abs(weights @ self._matrix) <= _ROUNDING * (weights @ abs(self._matrix)))
        limit, rounding = weights @ self._limits, _ROUNDING * (weights @ np.abs(self._limits))
        return bool(cancels and (limit <= rounding if weights @ self._strict else limit < -rounding))
