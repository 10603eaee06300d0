"""Builds core terms and formulas for geometry, folding whatever is constant.

Coordinates that vary are taken to be finite, so an infinite constant (a side of the ground) absorbs them.
"""

import math
import operator
from collections.abc import Callable, Iterable

from qsl import core
from qsl.core import Formula, Scalar, Term, functions

TRUE, FALSE = core.Constant(True), core.Constant(False)
ZERO, ONE = Scalar(0.0), Scalar(1.0)

COMPARISONS: dict[core.Comparison, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_UNARY: dict[core.UnaryFunction, Callable[[float], float]] = {
    "neg": operator.neg,
    "abs": abs,
    "sqrt": math.sqrt,
    "sin": math.sin,
    "cos": math.cos,
    "positive": lambda value: float(value > 0),
    "nonnegative": lambda value: value if value >= 0 else math.nan,
    **functions.UNARY,
}
_BINARY: dict[core.BinaryFunction, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "hypot": math.hypot,
    "atan2": math.atan2,
    **functions.BINARY,
}


def unary(function: core.UnaryFunction, operand: Term) -> Term:
    """Raises ValueError or ArithmeticError for a constant with no value, as does `binary`."""
    if isinstance(operand, Scalar):
        return _constant(_UNARY[function](operand.value))
    return core.Unary(function, operand)


def binary(function: core.BinaryFunction, left: Term, right: Term) -> Term:
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return _constant(_BINARY[function](left.value, right.value))
    return core.Binary(function, left, right)


def _constant(value: float) -> Scalar:
    if math.isnan(value):
        raise ValueError("not a number")
    return Scalar(value)


def equals(term: Term, *values: float) -> bool:
    return isinstance(term, Scalar) and term.value in values


def _infinite(term: Term) -> bool:
    return equals(term, math.inf, -math.inf)


def add(left: Term, right: Term) -> Term:
    if _infinite(left) or equals(right, 0):
        return left
    return right if _infinite(right) or equals(left, 0) else binary("+", left, right)


def subtract(left: Term, right: Term) -> Term:
    if isinstance(left, Scalar) and equals(right, left.value):
        return ZERO
    if _infinite(left) or equals(right, 0):
        return left
    return unary("neg", right) if _infinite(right) else binary("-", left, right)


def multiply(left: Term, right: Term) -> Term:
    return binary("*", left, right)


def times(left: Term, right: Term) -> Term:
    """A product with a sine or a cosine, which is often exactly 0 or 1."""
    if equals(left, 0) or equals(right, 0):
        return ZERO
    return left if equals(right, 1) else right if equals(left, 1) else multiply(left, right)


def scale(term: Term, factor: float) -> Term:
    return multiply(term, Scalar(factor))


def _extreme(function: core.BinaryFunction, terms: Iterable[Term], neutral: float) -> Term:
    varying: list[Term] = []
    constant = neutral
    for term in terms:
        if isinstance(term, Scalar):
            constant = _BINARY[function](constant, term.value)
        else:
            varying.append(term)
    if constant == -neutral or not varying:
        return Scalar(constant)
    return combine(function, varying if constant == neutral else [*varying, Scalar(constant)])


def least(*terms: Term) -> Term:
    return _extreme("min", terms, math.inf)


def greatest(*terms: Term) -> Term:
    return _extreme("max", terms, -math.inf)


def combine(function: core.BinaryFunction, terms: list[Term]) -> Term:
    """As a balanced tree, so that a polygon with many sides does not nest deeply."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return binary(function, combine(function, terms[:half]), combine(function, terms[half:]))


def unless_negative(term: Term, size: Term) -> Term:
    """The term, but unknown where `size` is below 0."""
    if isinstance(size, Scalar):
        return term
    guard = core.Unary("nonnegative", size)
    # This is the term whatever the guard's value, but for NaN, which min and max keep.
    return guard if term is size else core.Binary("max", term, core.Binary("min", term, guard))


def unguarded(term: Term) -> Term:
    """Undoes `unless_negative`."""
    match term:
        case core.Unary("nonnegative", size):
            return size
        case core.Binary("max", inner, core.Binary("min", same, core.Unary("nonnegative"))) if inner is same:
            return inner
    return term


def length(*components: Term) -> Term:
    return unary("abs", components[0]) if len(components) == 1 else combine("hypot", list(components))


def compare(left: Term, sign: core.Comparison, right: Term) -> Formula:
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return core.Constant(COMPARISONS[sign](left.value, right.value))
    return core.Compare(sign, left, right)


def negate(formula: Formula) -> Formula:
    return core.Constant(not formula.value) if isinstance(formula, core.Constant) else core.Not(formula)


def _junction(kind: type[core.And | core.Or], parts: Iterable[Formula], neutral: bool) -> Formula:
    kept: list[Formula] = []
    for part in parts:
        if not isinstance(part, core.Constant):
            kept.extend(part.operands if isinstance(part, kind) else [part])
        elif part.value != neutral:
            return part
    if len(kept) > 1:
        return kind(tuple(kept))
    return kept[0] if kept else core.Constant(neutral)


def all_of(parts: Iterable[Formula]) -> Formula:
    return _junction(core.And, parts, True)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _junction(core.Or, parts, False)
