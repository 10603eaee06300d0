"""Core terms as linear forms, such that equal terms get equal forms."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterable
from fractions import Fraction
from itertools import product
from typing import TypeAlias, cast

from qsl import core
from qsl.calculi import algebra
from qsl.core import functions
from qsl.reasoner.forms import Form, Function, Rational, Variable, rational

# A float stands for a constant that is not finite.
Value: TypeAlias = Form | float
Vector: TypeAlias = tuple[Form, Form]

ONE = Form(constant=1)
HALF = Fraction(1, 2)
_MOST_MONOMIALS = 400
_MOST_FACTORS = 8


def decimal(value: float) -> Rational:
    """The number as a person would have written it."""
    return rational(Fraction(repr(float(value))))


def owner(signal: str) -> str:
    """The object whose coordinate this would be: "can" for can.x, and "" for speed."""
    return signal.replace("/", ".").rpartition(".")[0]


def is_opaque(node: core.Node) -> bool:
    """Whether it is a function of which the solvers know nothing."""
    if isinstance(node, core.Unary | core.Binary):
        return node.function in functions.UNARY or node.function in functions.BINARY
    return isinstance(node, core.If | core.Number | core.TextHas)


class Terms:
    """The variables of one problem.

    A box's centre and size along an axis become its two sides, because most constraints compare one
    side with another, and solving is far quicker on such differences.
    """

    def __init__(self, signals: Iterable[core.Signal] = (), *, rounded: bool = False) -> None:
        self.signals: dict[str, Form] = {}
        self.sizes: dict[str, Form] = {}
        self.texts: dict[str, dict[str, int]] = {}  # a text signal's value is the number of its text
        self.squares: dict[Form, None] = {}
        self.angles: dict[tuple[Vector, Vector], None] = {}  # pairs of vectors that TPCC compares
        self._rounded = rounded
        self._text_numbers: dict[str, int] = {}
        self._variables: dict[Hashable, Variable] = {}
        self._values: dict[core.Term, Value] = {}
        self._sharing = core.Sharing()
        names = dict.fromkeys(str(signal.channel) for signal in signals)
        for name in names:
            if match := re.fullmatch(r"(.+[./])size_([xyz])", name):
                low, high = (self._free((name, side)) for side in ("low", "high"))
                self.sizes[name] = self.signals[name] = high - low
                if (centre := match[1] + match[2]) in names:
                    self.signals[centre] = (low + high) * HALF
        self.signals = {name: self._signal(name) for name in names}

    def __call__(self, term: core.Term) -> Value:
        if term not in self._values:
            self._values[term] = self._convert(algebra.unguarded(term))
        return self._values[term]

    def text_number(self, signal: str, text: str) -> int:
        """The same for every signal, since two may be compared."""
        number = self._text_numbers.setdefault(text, len(self._text_numbers) + 1)
        return self.texts.setdefault(signal, {}).setdefault(text, number)

    def unknown(self, node: core.Node) -> Form:
        """A variable for something that has no meaning here, shared by nodes of the same structure."""
        return self._free(self._sharing(node))

    def apply(self, function: Function, *arguments: Form) -> Form:
        key = (function, arguments)
        if key not in self._variables:
            self._variables[key] = Variable(len(self._variables), function, arguments)
        return self._variables[key].form

    def maximum(self, left: Form, right: Form) -> Form:
        difference = left - right
        if not difference.terms:
            return left if difference.constant > 0 else right
        return self.apply("max", *((left, right) if difference.terms[0][1] > 0 else (right, left)))

    def absolute(self, form: Form) -> Form:
        return self.maximum(form, -form)

    def norm(self, *components: Form) -> Form:
        flat: list[Form] = []
        for component in components:
            inner = component.terms[0][0] if component.terms else None
            is_norm = inner is not None and inner.function == "norm" and inner.form == component
            flat.extend(inner.arguments if inner is not None and is_norm else [component.unsigned()])
        if not any(component.terms for component in flat):
            return Form(constant=decimal(math.hypot(*(component.constant for component in flat))))
        lengthy = [component for component in flat if component != Form()]
        return self.absolute(lengthy[0]) if len(lengthy) == 1 else self.apply("norm", *flat)

    def multiply(self, left: Form, right: Form) -> Form:
        if not left.terms or not right.terms:
            return left * right.constant if left.terms else right * left.constant
        if len(left.terms) * len(right.terms) > _MOST_MONOMIALS:
            return self.apply("product", left, right)
        pairs = product(left.terms, right.terms)
        monomials = [self._monomial(u, v) * (a * b) for (u, a), (v, b) in pairs]
        result = Form.sum([*monomials, left * right.constant, Form(right.terms) * left.constant])
        if left == right:
            self.squares[result] = None
        return result

    def in_frame(self, ahead: Vector, vector: Vector) -> Vector:
        """Their dot product and their cross product."""
        times = self.multiply
        dot = times(ahead[0], vector[0]) + times(ahead[1], vector[1])
        return dot, times(ahead[0], vector[1]) - times(ahead[1], vector[0])

    def _monomial(self, first: Variable, second: Variable) -> Form:
        for switch, other in ((first, second), (second, first)):
            if switch.function == "if":
                test, value = switch.arguments
                return self.apply("if", test, self.multiply(value, other.form))
        factors = [
            factor
            for variable in (first, second)
            for factor in (variable.arguments if variable.function == "product" else [variable.form])
        ]
        if len(factors) > _MOST_FACTORS:
            factors = [first.form, second.form]
        return self.apply("product", *sorted(factors, key=lambda factor: factor.terms[0][0].index))

    def _free(self, key: Hashable) -> Form:
        if key not in self._variables:
            self._variables[key] = Variable(len(self._variables), "free")
        return self._variables[key].form

    def _signal(self, name: str) -> Form:
        if name not in self.signals:
            self.signals[name] = self._free(name)
        return self.signals[name]

    def _number(self, value: float) -> Value:
        if not math.isfinite(value):
            return value
        # 0.7 + 0.1 is meant to be 0.8. People write fewer than 16 digits, except in times since 1970.
        short = float(f"{value:.11g}")
        is_computed = abs(value) < 1e9 and float(f"{value:.15g}") != value
        is_rounding = self._rounded and is_computed and math.isclose(value, short, rel_tol=1e-14)
        return Form(constant=decimal(short if is_rounding else value))

    def _convert(self, term: core.Term) -> Value:
        match term:
            case core.Scalar(value):
                return self._number(value)
            case core.Signal(channel):
                return self._signal(str(channel))
            case core.Unary() | core.Binary() if is_opaque(term):
                return self.unknown(term)
            case core.Unary(function, operand):
                return self._unary(function, self(operand))
            case core.Binary(function, left, right):
                first, second = self(left), self(right)
                if isinstance(first, Form) and isinstance(second, Form):
                    return self._binary(function, first, second)
                endless = _with_infinity(function, first, second)
                return self.unknown(term) if endless is None else endless
        return self.unknown(term)

    def _unary(self, function: core.UnaryFunction, operand: Value) -> Value:
        if function == "nonnegative":  # no size is negative here
            return operand
        if isinstance(operand, Form):
            if function == "neg":
                return -operand
            if function == "abs":
                return self.absolute(operand)
            if operand.terms:
                return (
                    self.apply("if", operand, ONE)
                    if function == "positive"
                    else self.apply(cast(Function, function), operand)
                )
            operand = float(operand.constant)
        try:
            return operand if math.isnan(operand) else self(algebra.unary(function, core.Scalar(operand)))
        except ValueError:
            return math.nan

    def _binary(self, function: core.BinaryFunction, left: Form, right: Form) -> Value:
        match function:
            case "+":
                return left + right
            case "-":
                return left - right
            case "*":
                return self.multiply(left, right)
            case "max":
                return self.maximum(left, right)
            case "min":
                return -self.maximum(-left, -right)
            case "hypot":
                return self.norm(left, right)
        if function == "/" and not right.terms and right.constant:
            return left * Fraction(1, right.constant)
        return self.apply(cast(Function, function), left, right)


def _with_infinity(function: core.BinaryFunction, left: Value, right: Value) -> Value | None:
    """Where an operand is not finite; None if the result depends on the other in a way that no form can."""
    a, b = (value if isinstance(value, float) else 0.0 for value in (left, right))
    if math.isnan(a) or math.isnan(b):
        return math.nan
    if function in ("min", "max"):
        return left if (a < b) == (function == "min") else right
    if function in ("+", "-", "hypot"):
        return {"+": a + b, "-": a - b, "hypot": math.inf}[function]
    return None
