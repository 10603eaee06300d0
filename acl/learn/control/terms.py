"""ACL expressions as plain tuples: building them tidily, and computing them over whole episodes."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from acl.learn.arrays import Floats
from qsl.core.functions import BINARY, UNARY

Term: TypeAlias = float | str | tuple[Any, ...]  # a number, a sensor, or a call

_UNARY: dict[str, Callable[[Floats], Any]] = {
    **{name: np.vectorize(function, otypes=[float]) for name, function in UNARY.items()},
    "-": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "radians": np.radians,
    "not": np.logical_not,
    "known": np.isfinite,
}
_FOLDED: dict[str, Callable[[Floats, Floats], Any]] = {
    **{name: np.vectorize(function, otypes=[float]) for name, function in BINARY.items()},
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "hypot": np.hypot,
    "atan2": np.arctan2,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
    "/=": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
}


def compute(call: tuple[Any, ...], value_of: Callable[[Term], Floats]) -> Floats:
    """A call's value on each row, given a way to those of its arguments. A test is 1 or 0."""
    head, arguments = call[0], list(map(value_of, call[1:]))
    with np.errstate(all="ignore"):
        if head == "if":
            test, then, otherwise = arguments
            return np.where(test == 1, then, otherwise)
        values = _UNARY[head](*arguments) if len(arguments) == 1 else reduce(_FOLDED[head], arguments)
        return np.asarray(values, float)


def names_in(*terms: Term) -> list[str]:
    """The names that are not at the head of a call, in written order."""

    def walk(term: object) -> Iterator[str]:
        if isinstance(term, str):
            yield term
        elif isinstance(term, tuple):
            for part in term[1:]:
                yield from walk(part)

    return list(dict.fromkeys(name for term in terms for name in walk(term)))


def linear_form(term: Term) -> tuple[dict[Term, float], float]:
    """The term as weights on its parts that are not sums, and a constant."""
    match term:
        case float() | int():
            return {}, float(term)
        case ("+", *parts):
            return _weighted((1.0, part) for part in parts)
        case ("-", part):
            return _weighted([(-1.0, part)])
        case ("-", first, *rest):
            return _weighted([(1.0, first), *((-1.0, part) for part in rest)])
        case ("*", float() as factor, part) | ("*", part, float() as factor):
            return _weighted([(factor, part)])
        case ("/", part, float() as divisor) if divisor:
            return _weighted([(1 / divisor, part)])
    return {term: 1.0}, 0.0


def _weighted(parts: Iterable[tuple[float, Term]]) -> tuple[dict[Term, float], float]:
    weights: dict[Term, float] = {}
    constant = 0.0
    for factor, part in parts:
        inner, offset = linear_form(part)
        constant += factor * offset
        for key, weight in inner.items():
            weights[key] = weights.get(key, 0.0) + factor * weight
    return {key: weight for key, weight in weights.items() if weight}, constant


def significant(value: float, digits: int = 3) -> float:
    """Rounded, so that a program shows no more than was learned."""
    return float(f"{value:.{digits}g}") + 0.0 if math.isfinite(value) else 0.0


def times(factor: float, term: Term, digits: int = 3) -> Term:
    factor = significant(factor, digits)
    if not isinstance(term, str | tuple):
        return significant(factor * term, 12)
    simpler: dict[float, Term] = {0.0: 0.0, 1.0: term, -1.0: ("-", term)}
    return simpler.get(factor, ("*", factor, term))


def total(*terms: Term) -> Term:
    """A sum, without its zeros, and as a difference where that reads better."""
    flat = [part for term in terms for part in (term[1:] if _is_call(term, "+") else [term])]
    constant = significant(sum(term for term in flat if not isinstance(term, str | tuple)), 12)
    parts = [term for term in flat if isinstance(term, str | tuple)]
    taken: list[Term] = [part[1] for part in parts if _is_negation(part)]
    added: list[Term] = [part for part in parts if not _is_negation(part)]
    if constant < 0 and added:
        taken.append(-constant)
    elif constant:
        added.append(constant)
    first = ("+", *added) if len(added) > 1 else added[0] if added else 0.0
    if not taken:
        return first
    return ("-", first, *taken) if added else ("-", total(*taken))


def _is_call(term: Term, head: str) -> TypeGuard[tuple[Any, ...]]:
    return isinstance(term, tuple) and term[0] == head


def _is_negation(term: Term) -> bool:
    return _is_call(term, "-") and len(term) == 2


def minus(left: Term, right: Term) -> Term:
    return total(left, times(-1, right))


def combination(weights: Mapping[Term, float], constant: float = 0.0, digits: int = 3) -> Term:
    return total(
        *(times(weight, term, digits) for term, weight in weights.items()), significant(constant, digits)
    )


def simplified(term: Term, digits: int = 12) -> Term:
    return combination(*linear_form(term), digits=digits)


def length(parts: Iterable[Term]) -> Term:
    first, *rest = parts
    return ("hypot", first, *rest) if rest else ("abs", first)


def joined(word: str, tests: Iterable[Term]) -> Term:
    """`and` or `or` of at least one test."""
    first, *rest = dict.fromkeys(tests)
    return (word, first, *rest) if rest else first
