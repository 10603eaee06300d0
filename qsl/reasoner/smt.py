"""Puts a proposition to Z3, which chooses among its alternatives in exact arithmetic.

Z3 is only told what is true, so its refutations are proofs. Its solutions may be spurious, because three
things reach it as unknowns: functions that it does not have, multiples of a rounded sine, and a relation
that the caller does not spell out. A judge therefore sees each choice, and Z3 learns what it refuses.
"""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import z3

from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.forms import ROUNDING, Form, Rational, Variable
from qsl.reasoner.logic import Below, Disjunction, Proposition, Related, Row, reachable

# Given a complete choice, returns some of its parts that cannot hold together, or None to accept it.
Judge: TypeAlias = Callable[[list[Proposition]], Iterable[Proposition] | None]

_SECONDS_TO_STOP = 1.0
_DIGITS = 40  # after the point, of an irrational value


class Solver:
    """If `polynomial`, products and lengths have their meaning; otherwise they are unknowns too."""

    def __init__(self, root: Proposition, below: Below, budget: Budget, *, polynomial: bool = False) -> None:
        self._root, self._below, self._budget, self._polynomial = root, below, budget, polynomial
        # In a context of its own, an answer depends neither on other threads nor on earlier questions.
        self._context = z3.Context()
        self._solver = (
            z3.Tactic("qfnra", self._context).solver() if polynomial else z3.SimpleSolver(self._context)
        )
        self._solver.set(ctrl_c=False)
        self._formulas: dict[Proposition, Any] = {}
        self._unknowns: dict[Hashable, Any] = {}
        self._numbers: dict[Rational, Any] = {}
        self._model: Any = None
        self._outcome = z3.unknown
        self._solver.add(self._formula(root))

    def solve(self, judge: Judge) -> bool:
        """Whether some choice of rows and relations makes the root true and is accepted by `judge`."""
        while self._is_satisfiable():
            self._model = self._solver.model()
            needed = reachable(self._root, self._needed)
            refused = judge([part for part in needed if isinstance(part, Row | Related)])
            if refused is None:
                return True
            self._solver.add(z3.Not(z3.And(*map(self._formula, refused), self._context)))
        return False

    def point(self) -> dict[Variable, float]:
        """After `solve` has succeeded: the floats that are nearest to its solution."""
        point = {}
        for variable, term in self._unknowns.items():
            if isinstance(variable, Variable):
                value = self._model.eval(term, model_completion=True)
                rational = value.approx(_DIGITS) if z3.is_algebraic_value(value) else value
                point[variable] = float(rational.as_fraction())
        return point

    def _is_satisfiable(self) -> bool:
        """Z3 works in a thread, so that this one is there to see Ctrl-C and the time limit."""
        self._budget.spend()
        finished = threading.Event()
        threading.Thread(target=self._check, args=[finished], name="z3", daemon=True).start()
        try:
            in_time = finished.wait(min(self._budget.seconds_left, threading.TIMEOUT_MAX))
        finally:
            self._stop(finished)
        if not in_time or self._outcome == z3.unknown:
            raise Exhausted
        return bool(self._outcome == z3.sat)

    def _check(self, finished: threading.Event) -> None:
        self._outcome = z3.unknown
        try:
            self._outcome = self._solver.check()
        finally:
            finished.set()

    def _stop(self, finished: threading.Event) -> None:
        """An interruption is lost if it comes before Z3 has begun, so it is repeated."""
        grace = Budget(_SECONDS_TO_STOP)
        while not finished.is_set() and grace.seconds_left:
            self._solver.interrupt()
            finished.wait(0.01)

    def _needed(self, part: Proposition) -> Sequence[Proposition]:
        if isinstance(part, Disjunction):
            return [next(each for each in part.parts if self._holds(each))]
        return self._below(part)

    def _holds(self, part: Proposition) -> bool:
        return bool(z3.is_true(self._model.eval(self._formulas[part], model_completion=True)))

    def _formula(self, part: Proposition) -> Any:
        if part not in self._formulas:
            self._budget.spend()
            self._formulas[part] = self._row(part) if isinstance(part, Row) else self._junction(part)
        return self._formulas[part]

    def _junction(self, part: Proposition) -> Any:
        operands = [self._formula(each) for each in self._below(part)]
        if isinstance(part, Related) and not operands:
            return z3.FreshBool(ctx=self._context)
        return self._apply(z3.Z3_mk_or if isinstance(part, Disjunction) else z3.Z3_mk_and, operands)

    def _row(self, row: Row) -> Any:
        total = self._rounded_sum(row.form) if row.approximate else self._sum(row.form)
        compare = z3.Z3_mk_lt if row.strict else z3.Z3_mk_le
        return z3.BoolRef(compare(self._context.ref(), total.ast, self._number(0).ast), self._context)

    def _sum(self, form: Form) -> Any:
        multiples = [self._times(factor, self._variable(variable)) for variable, factor in form.terms]
        return self._apply(z3.Z3_mk_add, [*multiples, self._number(form.constant)], z3.ArithRef)

    def _rounded_sum(self, form: Form) -> Any:
        """Exact arithmetic on rounded sines would prove that the spokes of a hexagon do not meet.

        So a multiple is an unknown. In a linear problem each variable has its own, which other rows share.
        Otherwise terms with one factor stay together, so that the error is relative to their difference.
        """
        groups: dict[tuple[Rational, Variable | None], list[Form]] = defaultdict(list)
        for variable, factor in form.terms:
            sign = 1 if factor > 0 else -1
            groups[factor * sign, None if self._polynomial else variable].append(variable.form * sign)
        multiples = [self._rounded_multiple(factor, Form.sum(parts)) for (factor, _), parts in groups.items()]
        if form.constant:
            sign = 1 if form.constant > 0 else -1
            multiples.append(self._rounded_multiple(form.constant * sign, Form(constant=sign)))
        return self._apply(z3.Z3_mk_add, multiples, z3.ArithRef)

    def _rounded_multiple(self, factor: Rational, form: Form) -> Any:
        if factor == 1:
            return self._sum(form)
        if form.unsigned() != form:
            return self._times(-1, self._rounded_multiple(factor, -form))
        if (factor, form) not in self._unknowns:
            self._unknowns[factor, form] = multiple = z3.FreshReal(ctx=self._context)
            if self._polynomial:  # for a linear problem, the judge knows as much
                error = Fraction(repr(ROUNDING)) * math.ceil(factor)
                low, high = self._sum(form * (factor - error)), self._sum(form * (factor + error))
                is_rising = z3.And(low <= multiple, multiple <= high)
                self._solver.add(z3.Or(is_rising, z3.And(high <= multiple, multiple <= low)))
        return self._unknowns[factor, form]

    def _variable(self, variable: Variable) -> Any:
        if variable not in self._unknowns:
            self._unknowns[variable] = self._define(variable)
        return self._unknowns[variable]

    def _define(self, variable: Variable) -> Any:
        """The other functions are defined by lemmas, in terms of these two."""
        if self._polynomial and variable.function == "product":
            return z3.Product([self._sum(factor) for factor in variable.arguments])
        unknown = z3.FreshReal(ctx=self._context)
        if self._polynomial and variable.function == "norm":
            squares = [component * component for component in map(self._sum, variable.arguments)]
            self._solver.add(unknown >= 0, unknown * unknown == z3.Sum(squares))
        return unknown

    def _times(self, factor: Rational, term: Any) -> Any:
        return term if factor == 1 else self._apply(z3.Z3_mk_mul, [self._number(factor), term], z3.ArithRef)

    def _number(self, value: Rational) -> Any:
        if value not in self._numbers:
            self._numbers[value] = z3.RealVal(str(value), self._context)
        return self._numbers[value]

    def _apply(self, operator: Any, operands: Sequence[Any], sort: Any = z3.BoolRef) -> Any:
        """By Z3's C interface, since its Python operators spend most of their time checking sorts."""
        array = (z3.Ast * len(operands))(*(operand.ast for operand in operands))
        return sort(operator(self._context.ref(), len(operands), array), self._context)
