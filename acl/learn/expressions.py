"""Comments, numbers and expressions as learned programs show them."""

import math
import textwrap
from collections.abc import Sequence

import acl
from acl.language.syntax import Part


def comment(text: str, width: int = 76) -> acl.Comment:
    printable = "".join(character if character.isprintable() else " " for character in text)
    lines = textwrap.wrap(printable, width, break_on_hyphens=False)
    return acl.Comment("\n".join(f"; {line}" for line in lines))


def figure(value: float, digits: int = 4) -> str:
    """A number for people: so many significant digits, but never fewer than its whole part has."""
    return f"{rounded(value, value, digits):.10g}"


def rounded(value: float, size: float, digits: int = 4) -> float:
    """To the decimal place that gives a quantity of this size so many significant digits."""
    if not size or not math.isfinite(size):
        return value
    return round(value, max(0, digits - 1 - math.floor(math.log10(abs(size))))) + 0.0  # no negative zero


def all_of(*tests: Part) -> Part:
    flat: list[Part] = []
    for test in tests:
        for part in test[1:] if isinstance(test, tuple) and test[0] == "and" else [test]:
            if part is not True and part not in flat:
                flat.append(part)
    return ("and", *flat) if len(flat) > 1 else flat[0] if flat else True


def weighted(parts: Sequence[tuple[Part, float]]) -> Part:
    """A weighted sum, without its zeros."""
    terms = [part if weight == 1 else ("*", weight, part) for part, weight in parts if weight]
    if [weight for _, weight in parts] == [1, -1]:
        return ("-", parts[0][0], parts[1][0])
    return ("+", *terms) if len(terms) > 1 else terms[0] if terms else 0
