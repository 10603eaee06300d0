"""From a test to the terms that feedback must bring to zero for it to hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import acl
from acl.learn.control.terms import Term, linear_form, minus, simplified, total

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "/=", "/=": "="}


@dataclass(frozen=True)
class Residual:
    """A term to bring within `tolerance` of zero; or, if it `is_bound`, to below zero."""

    term: Term
    tolerance: float | None = None
    is_bound: bool = False


def residuals_of(test: Term) -> list[Residual]:
    """What to drive to zero so that a test holds. Of alternatives, the first is taken."""
    found: list[Residual] = []
    for residual in dict.fromkeys(_residuals(test, True)):
        for at, earlier in enumerate(found):
            weights, constant = linear_form(("+", earlier.term, residual.term))
            if earlier.is_bound and residual.is_bound and not weights:  # the two ends of one range
                found[at] = Residual(simplified(("-", residual.term, constant / 2)), -constant / 2 or None)
                break
        else:
            found.append(residual)
    return found


def _residuals(test: Term, wanted: bool) -> Iterator[Residual]:
    match test:
        case ("not", inner):
            yield from _residuals(inner, not wanted)
        case ("and" | "or" as word, *parts):
            for part in parts if (word == "and") == wanted else parts[:1]:
                yield from _residuals(part, wanted)
        case (str(operator), left, right) if operator in _OPPOSITE and not isinstance(right, acl.String):
            operator = operator if wanted else _OPPOSITE[operator]
            if operator == "=":
                yield from (Residual(part) for part in _components(minus(left, right)))
            elif operator == "/=":
                yield Residual(minus(right, left), is_bound=True)
            else:
                yield from _below(left, right) if "<" in operator else _below(right, left)


def _below(small: Term, large: Term) -> Iterator[Residual]:
    match small, large:
        case ("max", *parts), _:
            for part in parts:
                yield from _below(part, large)
        case _, ("min", *parts):
            for part in parts:
                yield from _below(small, part)
        case _ if (parts := _components(small)) != [small]:
            tolerance = large if isinstance(large, float) and large > 0 else None
            if tolerance and _squares(small):
                tolerance = math.sqrt(tolerance)
            yield from (Residual(part, tolerance) for part in parts)
        case _:
            yield Residual(simplified(total(small, ("-", large))), is_bound=True)


def _components(term: Term) -> list[Term]:
    """The terms of which this is a norm, or else itself."""
    match term:
        case ("hypot" | "abs", *parts):
            return [inner for part in parts for inner in _components(part)]
        case ("sqrt", inner) if roots := _squares(inner):
            return roots
        case ("+", *parts) if all(_components(part) != [part] for part in parts):
            return [inner for part in parts for inner in _components(part)]
    return _squares(term) or [term]


def _squares(term: Term) -> list[Term]:
    """The roots, if this is a sum of squares."""
    match term:
        case ("*", left, right) if left == right:
            return [left]
        case ("+", *parts) if all(map(_squares, parts)):
            return [root for part in parts for root in _squares(part)]
    return []
