"""Refutes small propositions by case splitting and Fourier-Motzkin elimination.

This serves the notes of `qsl check`, which cannot wait for Z3 to load. Every row is filed under its first
variable, whose coefficient is 1 or -1, so adding an upper bound to a lower one eliminates that variable.
Each row remembers the cases that it rests on, and a refutation that rests on none of a split's own
cases serves for all of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from qsl.reasoner.budget import Budget
from qsl.reasoner.forms import Rational, Variable
from qsl.reasoner.logic import FALSE, Disjunction, Proposition, Row, below_zero, conjuncts, parts_of

# The depths of the splits that something rests on.
_Cases: TypeAlias = frozenset[int]
_Terms: TypeAlias = tuple[tuple[Variable, Rational], ...]
# For each first term, and then for each sum of terms, the tightest row.
_Bounds: TypeAlias = dict[tuple[Variable, Rational], dict[_Terms, tuple[Row, _Cases]]]
_Split: TypeAlias = tuple[Sequence[Proposition], _Cases]


def is_refuted(goal: Proposition, budget: Budget) -> bool:
    """Whether no values satisfy the goal, with whatever is not linear taken as an unknown."""
    return _refute(goal, frozenset(), {}, [], 0, budget) is not None


def _refute(
    assumed: Proposition, cases: _Cases, bounds: _Bounds, splits: list[_Split], depth: int, budget: Budget
) -> _Cases | None:
    """The cases that contradict one another once `assumed` is added, or None if there is a solution."""
    bounds, splits = dict(bounds), list(splits)
    for part in conjuncts(assumed):
        if not isinstance(part, Row):
            splits.append((part.parts if isinstance(part, Disjunction) else parts_of(part), cases))
        elif (conflict := _add(part, cases, bounds, budget)) is not None:
            return conflict
    if not splits:
        return None
    alternatives, blamed = splits.pop(min(range(len(splits)), key=lambda index: len(splits[index][0])))
    for alternative in alternatives:
        budget.spend()
        conflict = _refute(alternative, frozenset([depth]), bounds, splits, depth + 1, budget)
        if conflict is None or depth not in conflict:
            return conflict
        blamed |= conflict - {depth}
    return blamed


def _add(first: Row, rests_on: _Cases, bounds: _Bounds, budget: Budget) -> _Cases | None:
    """File a row and all that follows from it. Returns the cases to blame if that includes 0 < 0."""
    pending = [(first, rests_on)]
    while pending:
        row, cases = pending.pop()
        terms = row.form.terms
        alike = bounds.get(terms[0], {})
        if terms in alike and _tightness(alike[terms][0]) >= _tightness(row):
            continue
        bounds[terms[0]] = {**alike, terms: (row, cases)}
        variable, sign = terms[0]
        for opposite, its_cases in bounds.get((variable, -sign), {}).values():
            budget.spend()
            total = below_zero(row.form + opposite.form, strict=row.strict or opposite.strict)
            if total is FALSE:
                return cases | its_cases
            if isinstance(total, Row):
                pending.append((total, cases | its_cases))
    return None


def _tightness(row: Row) -> tuple[Rational, bool]:
    return row.form.constant, row.strict
