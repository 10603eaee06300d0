"""Linear forms with exact coefficients. Whatever is not linear becomes a variable of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, Literal, TypeAlias

import numpy as np

Rational: TypeAlias = int | Fraction
# "if" is its second argument where the first is above zero, and zero elsewhere.
Function: TypeAlias = Literal["free", "max", "if", "product", "norm", "/", "sqrt", "sin", "cos", "atan2"]
PIECEWISE_LINEAR = ("max", "if")
ROUNDING = 1e-11  # the relative error that is put down to floating point

_NUMERICAL: dict[Function, Any] = {
    "max": np.maximum,
    "if": lambda test, value: np.heaviside(test, 0) * value,
    "product": lambda *factors: reduce(np.multiply, factors),
    "norm": lambda *components: reduce(np.hypot, components),
    "/": np.divide,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "atan2": np.arctan2,
}


def rational(value: Rational) -> Rational:
    """Whole numbers as ints, whose arithmetic and hashing are many times faster."""
    return value.numerator if value.denominator == 1 else value


@dataclass(frozen=True, eq=False)
class Variable:
    index: int  # arguments come before the variables that use them
    function: Function
    arguments: tuple[Form, ...] = ()

    @cached_property
    def form(self) -> Form:
        return Form(((self, 1),))

    @cached_property
    def cases(self) -> int:
        """The number of linear pieces."""
        return sum(form.cases for form in self.arguments) if self.function in PIECEWISE_LINEAR else 1


class Form:
    """A sum of multiples of variables, in the order of their indices, and a constant."""

    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, terms: tuple[tuple[Variable, Rational], ...] = (), constant: Rational = 0) -> None:
        self.terms, self.constant = terms, rational(constant)
        self._hash: int | None = None

    @staticmethod
    def sum(parts: Iterable[Form]) -> Form:
        totals: dict[Variable, Rational] = {}
        constant: Rational = 0
        for part in parts:
            constant += part.constant
            for variable, coefficient in part.terms:
                totals[variable] = totals[variable] + coefficient if variable in totals else coefficient
        terms = [(variable, rational(total)) for variable, total in totals.items() if total]
        return Form(tuple(sorted(terms, key=lambda term: term[0].index)), constant)

    def __add__(self, other: Form | Rational) -> Form:
        return Form.sum((self, other)) if isinstance(other, Form) else Form(self.terms, self.constant + other)

    def __sub__(self, other: Form | Rational) -> Form:
        return self + -other

    def __neg__(self) -> Form:
        return self * -1

    def __mul__(self, factor: Rational) -> Form:
        if factor == 1:
            return self
        terms = tuple((variable, rational(each * factor)) for variable, each in self.terms) if factor else ()
        return Form(terms, self.constant * factor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.terms == other.terms and self.constant == other.constant

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.terms, self.constant))
        return self._hash

    @property
    def variables(self) -> list[Variable]:
        return [variable for variable, _ in self.terms]

    @property
    def cases(self) -> int:
        return reduce(int.__mul__, (variable.cases for variable in self.variables), 1)

    def without(self, variable: Variable) -> Form:
        return Form(tuple(term for term in self.terms if term[0] is not variable), self.constant)

    def unsigned(self) -> Form:
        """One representative for a form and its negative."""
        return -self if (self.terms[0][1] if self.terms else self.constant) < 0 else self

    def value(self, values: Mapping[Variable, Any]) -> Any:
        """As a float, or as an array where the values are arrays."""
        total = float(self.constant)
        for variable, coefficient in self.terms:
            total = total + float(coefficient) * values[variable]
        return total


class Values(dict[Variable, Any]):
    """Given the free variables, works out the others when they are asked for."""

    def __missing__(self, variable: Variable) -> Any:
        if variable.function == "free":
            return 0.0
        with np.errstate(all="ignore"):
            self[variable] = _NUMERICAL[variable.function](*(form.value(self) for form in variable.arguments))
        return self[variable]


def dependencies(forms: Iterable[Form]) -> Iterator[Variable]:
    """Each variable of the forms, and of those variables' arguments, once."""
    seen: set[Variable] = set()
    stack = list(forms)
    while stack:
        for variable in stack.pop().variables:
            if variable not in seen:
                seen.add(variable)
                stack.extend(variable.arguments)
                yield variable
