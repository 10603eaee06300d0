"""From a solver's numbers to tidy coordinates that the checker has confirmed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from qsl import core
from qsl.calculi.algebra import all_of
from qsl.reasoner.descent import Shortfall
from qsl.reasoner.forms import ROUNDING, Values, Variable
from qsl.reasoner.interfaces import Check, Witness
from qsl.reasoner.logic import Below, Proposition, Row
from qsl.reasoner.terms import Terms
from qsl.reasoner.translation import preconditions
from qsl.traces import Trace

# A column of values for each signal.
Scenes: TypeAlias = Mapping[str, Any]

_DIGITS = (2, 3, 4, 6, 9, 12)
_CLEARANCE = 1e-8
_NUDGED = 200


def exact_scenes(
    points: Sequence[Mapping[Variable, float]],
    goal: Proposition,
    below: Below,
    terms: Terms,
    *,
    is_proved: bool,
) -> Scenes | None:
    """The signals' values, one column each, for every rounding of the points that meets the goal.

    `is_proved` says that the goal is known to have a solution, as a linear one is by now.
    """
    free = {variable: None for form in terms.signals.values() for variable in form.variables}
    table = np.array([[point.get(variable, 0.0) for variable in free] for point in points])
    with np.errstate(all="ignore"):
        tried = np.vstack([[*(np.round(row, digits) for digits in _DIGITS), row] for row in table])
    values = Values(zip(free, tried.T, strict=True))

    def is_broken(row: Row) -> Any:
        excess = row.form.value(values)
        size = sum(np.abs(float(coefficient) * values[variable]) for variable, coefficient in row.form.terms)
        if not row.strict:
            return 1.0 - (excess <= ROUNDING * size)
        # Where other rows get the benefit of rounding, a strict one that is barely met may be unmet.
        return 1.0 - (excess < (0 if is_proved and not row.approximate else -_CLEARANCE * size))

    with np.errstate(all="ignore"):
        kept = Shortfall(below, is_broken)(goal) + np.zeros(len(tried)) == 0
    return {name: form.value(values)[kept] for name, form in terms.signals.items()} if kept.any() else None


def confirmed(scenes: Scenes, formula: core.Formula, terms: Terms, check: Check) -> Witness | None:
    """The first of the scenes on which the checker says that the formula holds."""
    names = list(scenes)
    table = np.array(list(scenes.values())).T if names else np.zeros((1, 0))
    tidy = np.array([[float(f"{value:.13g}") for value in row] for row in table])
    table = np.stack([tidy, table], axis=1).reshape(2 * len(table), len(names))
    # An equation such as x + 0.1 == 0.3 may hold only for a neighbour of the nearest float.
    for rows in (table, _neighbours(table)):
        columns = {name: _column(name, rows[:, index] + 0.0, terms) for index, name in enumerate(names)}
        # Rounding can take away a length or a truth value, and the checker would then refuse all scenes.
        for each in (all_of(preconditions(formula)), formula):
            trace = Trace(columns or {"row": np.zeros(1)})
            holds = check(core.Bound("witness", each, {}), trace).truth
            if not holds.any():
                break
            columns = {name: column[holds] for name, column in columns.items()}
        else:
            return {name: column[0].item() for name, column in columns.items()}
    return None


def _neighbours(table: Any) -> Any:
    random = np.random.default_rng(0)
    rows = table[random.integers(len(table), size=_NUDGED)]
    steps = random.integers(-3, 4, rows.shape) * (random.random(rows.shape) < 0.5)
    return rows + steps * np.spacing(rows) * (rows != 0)


def _column(name: str, values: Any, terms: Terms) -> Any:
    if name not in terms.texts:
        return values
    texts = {float(number): text for text, number in terms.texts[name].items()}
    other = "other"
    while other in terms.texts[name]:
        other += "_"
    return np.array([texts.get(value, other) for value in values.tolist()])
