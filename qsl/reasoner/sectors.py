"""The zones of the direction calculi as rows, with their boundaries exactly where they belong.

The checker moves each boundary by a billionth of a radian to absorb rounding. Reasoning on that would
find scenes in the slivers, so here a boundary is a line, and angles are fractions of a turn.
"""

import math
from collections.abc import Set
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from qsl.calculi.directions import SNAP, Zones
from qsl.reasoner.forms import Form, Rational
from qsl.reasoner.logic import TRUE, Proposition, all_of, any_of, below_zero, equal, unequal
from qsl.reasoner.terms import HALF, Vector, decimal

_QUARTER = Fraction(1, 4)
_EIGHTHS = ((1, 0), (1, 1), (0, 1), (-1, 1))


class _End(NamedTuple):
    """Where an arc starts or stops."""

    angle: Fraction
    is_included: bool


@cache
def turns(radians: float) -> Fraction:
    """An angle, taken to be a simple fraction of a turn if it is that but for the checker's allowance."""
    exact = Fraction(radians / math.tau)
    simple = exact.limit_denominator(1440)
    return simple if abs(simple - exact) * math.tau < 1.001 * SNAP else exact


def is_zero(vector: Vector) -> Proposition:
    return all_of(equal(component, Form()) for component in vector)


def is_not_zero(vector: Vector) -> Proposition:
    return any_of(unequal(component, Form()) for component in vector)


def points_into(layout: Zones, chosen: Set[str], vector: Vector, rotation: Rational = 0) -> Proposition:
    """For a vector that is not zero; with every zone chosen, this is simply true."""
    inside = [name in chosen for name in layout]
    if all(inside):
        return TRUE
    starts, count, arcs = list(layout.values()), len(layout), []

    def cut(zone: int) -> _End:
        start = starts[zone % count]
        return _End(turns(start) + rotation + zone // count, start < turns(start) * math.tau)

    for first in range(count):
        if inside[first] and not inside[first - 1]:
            beyond = next(zone for zone in range(first, first + count) if not inside[zone % count])
            stop, is_owned_by_next = cut(beyond)
            arcs.append(_arc(cut(first), _End(stop, not is_owned_by_next), vector))
    return any_of(arcs)


def direction(layout: Zones, chosen: Set[str], vector: Vector, rotation: Rational = 0) -> Proposition:
    """`vector` points into a chosen zone, or is zero and `same` is chosen."""
    zones = points_into(layout, chosen, vector, rotation)
    if "same" in chosen:
        return any_of([zones, is_zero(vector)])
    return is_not_zero(vector) if zones is TRUE else zones


def _arc(start: _End, stop: _End, vector: Vector) -> Proposition:
    if stop.angle - start.angle >= HALF:
        middle = start.angle + _QUARTER
        return any_of([_arc(start, _End(middle, False), vector), _arc(_End(middle, True), stop, vector)])
    sides = [
        _left_of(start.angle, vector, strict=not start.is_included),
        _left_of(stop.angle + HALF, vector, strict=not stop.is_included),
    ]
    if start.is_included and stop.is_included:
        # Two closed half planes also hold the origin and, if they share their line, the opposite ray.
        sides.append(_left_of((start.angle + stop.angle) / 2 - _QUARTER, vector, strict=True))
    return all_of(sides)


def _left_of(angle: Fraction, vector: Vector, *, strict: bool) -> Proposition:
    half_turns, line = divmod(angle, HALF)
    approximate = (8 * line).denominator != 1
    cosine: Rational
    sine: Rational
    if approximate:
        cosine, sine = decimal(math.cos(line * math.tau)), decimal(math.sin(line * math.tau))
    else:
        cosine, sine = _EIGHTHS[int(8 * line)]
    right = vector[0] * sine - vector[1] * cosine
    rounding = SNAP * math.hypot(vector[0].constant, vector[1].constant)
    if not right.terms and math.fabs(right.constant) < rounding:
        right = Form()
    return below_zero(-right if half_turns % 2 else right, strict=strict, approximate=approximate)
