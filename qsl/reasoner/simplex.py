"""The simplex method in exact arithmetic, for the few rows that a proof rests on.

A value is a pair (r, k) that stands for r + k·δ with δ infinitesimal, which is how strict rows are met.
Each row has a basic unknown with an upper bound; the problem's own variables have none. Taking the
lowest index at every choice (Bland's rule) ensures an end.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import Rational, Variable, rational
from qsl.reasoner.logic import Row

_Value: TypeAlias = tuple[Rational, Rational]
_Tableau: TypeAlias = dict[int, dict[int, Rational]]


def solve_exactly(rows: Sequence[Row], budget: Budget) -> dict[Variable, float] | list[Row]:
    """A solution, or else rows that have none."""
    variables = dict.fromkeys(variable for row in rows for variable in row.form.variables)
    columns = {variable: -1 - index for index, variable in enumerate(variables)}
    tableau = {
        index: {columns[variable]: coefficient for variable, coefficient in row.form.terms}
        for index, row in enumerate(rows)
    }
    bounds: list[_Value] = [(-row.form.constant, -row.strict) for row in rows]
    values: dict[int, _Value] = dict.fromkeys([*columns.values(), *tableau], (0, 0))
    while violated := [basic for basic in tableau if basic >= 0 and values[basic] > bounds[basic]]:
        budget.spend(len(rows) // 4 + 1)
        basic = min(violated)
        # A row's unknown outside the basis sits on its bound, so it can only fall.
        movable = [column for column, coefficient in tableau[basic].items() if column < 0 or coefficient > 0]
        if not movable:
            return [rows[index] for index in (basic, *tableau[basic])]
        _pivot(tableau, values, basic, min(movable), bounds[basic])
    limits = [
        Fraction(bound[0] - values[index][0], values[index][1] - bound[1])
        for index, bound in enumerate(bounds)
        if values[index][1] > bound[1]
    ]
    delta = min(limits, default=Fraction(1))
    return {variable: float(values[at][0] + delta * values[at][1]) for variable, at in columns.items()}


def _pivot(tableau: _Tableau, values: dict[int, _Value], leaving: int, entering: int, target: _Value) -> None:
    equation = tableau.pop(leaving)
    inverse = rational(Fraction(1, equation.pop(entering)))
    step = [(target[part] - values[leaving][part]) * inverse for part in (0, 1)]
    solved = {leaving: inverse} | {column: rational(-each * inverse) for column, each in equation.items()}
    values[leaving] = target
    tableau[entering] = {entering: 1}
    for basic, other in tableau.items():
        if factor := other.pop(entering, 0):
            values[basic] = (values[basic][0] + factor * step[0], values[basic][1] + factor * step[1])
            for column, coefficient in solved.items():
                other[column] = rational(other.get(column, 0) + factor * coefficient)
                if not other[column]:
                    del other[column]
