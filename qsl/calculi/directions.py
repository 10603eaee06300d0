"""The Star calculi, StarVars and TPCC: each cuts the circle of directions into zones.

A zone is tested by two cross products, never by an angle. Each cut is moved SNAP radians off its
boundary, away from the zone that owns the boundary. Neighbouring zones test the same product with
opposite signs, so whatever the rounding, exactly one of them holds.
"""

import math
from collections.abc import Set
from functools import cache
from typing import TypeAlias

from qsl.calculi.algebra import (
    FALSE,
    ZERO,
    add,
    all_of,
    any_of,
    binary,
    compare,
    greatest,
    length,
    multiply,
    negate,
    scale,
    subtract,
    unary,
)
from qsl.calculi.bodies import Point
from qsl.calculi.surfaces import TINY, offset
from qsl.core import Formula, Term

SNAP = 1e-9

# Each zone's name and the angle at which it starts, in order around the circle.
Zones: TypeAlias = dict[str, float]

# In degrees, with whether the zone owns the boundary at which it starts.
_TPCC_STARTS = {
    "sb": (0, True),
    "lb": (0, False),
    "bl": (45, False),
    "sl": (90, True),
    "fl": (90, False),
    "lf": (135, True),
    "sf": (180, True),
    "rf": (180, False),
    "fr": (225, False),
    "sr": (270, True),
    "br": (270, False),
    "rb": (315, True),
}
TPCC_ZONES = {
    name: math.radians(degrees) + (-SNAP if owned else SNAP)
    for name, (degrees, owned) in _TPCC_STARTS.items()
}
TPCC = ("tri", "dou", "sam", *(reach + zone for reach in "cd" for zone in TPCC_ZONES))


@cache
def zones(calculus: str, granularity: int) -> Zones:
    if calculus == "starvars":
        return {f"v{k}": k * math.tau / granularity - SNAP for k in range(granularity)}
    width = math.pi / granularity
    if calculus == "star":
        return {f"s{k}": k * width - SNAP for k in range(2 * granularity)}
    return {f"s{k}": k // 2 * width + (SNAP if k % 2 else -SNAP) for k in range(4 * granularity)}


def star(layout: Zones, relations: Set[str], origin: Point, target: Point) -> Formula:
    east, north = offset(origin, target)
    # Swapping the axes turns a clockwise bearing from +y into an ordinary angle.
    return _direction(layout, relations, (north, east), _is_zero((east, north)))


def starvars(layout: Zones, relations: Set[str], origin: Point, heading: Term, target: Point) -> Formula:
    away = offset(origin, target)
    seen = _in_frame((unary("cos", heading), unary("sin", heading)), away)
    return _direction(layout, relations, seen, _is_zero(away))


def tpcc(relations: Set[str], origin: Point, relatum: Point, referent: Point) -> Formula:
    base, away = offset(origin, relatum), offset(relatum, referent)
    no_base, no_offset = _is_zero(base), _is_zero(away)
    reach = length(*base)
    divisor = greatest(reach, TINY)
    seen = _in_frame((binary("/", base[0], divisor), binary("/", base[1], divisor)), away)
    close, distant = (
        {name[1:] for name in relations if name[0] == kind} & TPCC_ZONES.keys() for kind in "cd"
    )
    if "sam" in relations:
        close.add("same")
    is_close = compare(length(*away), "<", reach)
    placed = [_direction(TPCC_ZONES, close & distant, seen, no_offset)]
    for chosen, in_reach in ((close, is_close), (distant, negate(is_close))):
        if chosen != close & distant:
            placed.append(all_of([in_reach, _direction(TPCC_ZONES, chosen, seen, no_offset)]))
    return any_of(
        [
            all_of([no_base, no_offset]) if "tri" in relations else FALSE,
            all_of([no_base, negate(no_offset)]) if "dou" in relations else FALSE,
            all_of([negate(no_base), any_of(placed)]),
        ]
    )


def _is_zero(vector: Point) -> Formula:
    return all_of(compare(component, "==", ZERO) for component in vector)


def _in_frame(ahead: Point, vector: Point) -> Point:
    dot = add(multiply(ahead[0], vector[0]), multiply(ahead[1], vector[1]))
    return dot, subtract(multiply(ahead[0], vector[1]), multiply(ahead[1], vector[0]))


def _direction(layout: Zones, relations: Set[str], vector: Point, is_zero: Formula) -> Formula:
    """`vector` points into one of the chosen zones, or is zero if `same` is chosen."""
    starts, chosen = list(layout.values()), [name in relations for name in layout]
    count = len(starts)

    @cache
    def cross(cut: int) -> Term:
        return subtract(scale(vector[1], math.cos(starts[cut])), scale(vector[0], math.sin(starts[cut])))

    arcs = [negate(is_zero)] if all(chosen) else []
    for first in range(count):
        if chosen[first] and not chosen[first - 1]:
            beyond = next(zone % count for zone in range(first, first + count) if not chosen[zone % count])
            sides = [compare(cross(first), ">=", ZERO), compare(cross(beyond), "<", ZERO)]
            excess = (starts[beyond] - starts[first]) % math.tau - math.pi
            # Of two half circles, one takes each form, so that they are exact complements.
            is_narrow = first < beyond if abs(excess) < SNAP else excess < 0
            arcs.append(all_of(sides) if is_narrow else all_of([any_of(sides), negate(is_zero)]))
    return any_of([*arcs, is_zero if "same" in relations else FALSE])
