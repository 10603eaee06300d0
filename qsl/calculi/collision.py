"""The time until two shapes touch, seen from above, if each keeps its velocity and its heading.

The axes are turned so that the first moves along +x and the second stands still. The first contact is then
that of a corner of one with a side of the other. A circle is its centre, and the other grows by its radius.
"""

import math
from collections.abc import Iterator

from qsl import core
from qsl.calculi.algebra import (
    ONE,
    ZERO,
    add,
    binary,
    equals,
    greatest,
    least,
    multiply,
    subtract,
    times,
    unary,
)
from qsl.calculi.bodies import Body, Point
from qsl.calculi.frames import rotated
from qsl.calculi.surfaces import TINY, direction, offset, outlines, separation, sides
from qsl.core import Scalar, Term
from qsl.errors import Error

_GRAZE = Scalar(1e-9)  # a miss by less than this is rounding
_NEVER = Scalar(math.inf)


def time_to_collision(first: Body, second: Body) -> Term:
    """0 on contact, and infinite if they will not meet."""
    if first.is_point and second.is_point:
        raise Error(
            f"{first.name} and {second.name} are both points, which all but never meet; "
            f"give one a size, as in circle({first.name}, radius: 0.3)"
        )
    motion = direction(offset(_velocity(second), _velocity(first)))
    moving, standing = (
        tuple(rotated(*offset(first.position, corner), motion) for corner in corners)
        for corners in outlines(first, second)
    )
    radius = add(first.radius or ZERO, second.radius or ZERO)
    # To the second's corners, the first comes the other way.
    coming, met = (tuple((unary("neg", x), y) for x, y in corners) for corners in (standing, moving))
    travel = least(*_travels(moving, standing, radius), *_travels(coming, met, radius))
    apart = unary("positive", subtract(separation(first, second), _GRAZE))
    return least(_over(greatest(travel, TINY), motion.sizes[0]), _never_if(apart))


def _velocity(body: Body) -> Point:
    """As declared, or else from its latest two positions."""
    x, y = (
        ZERO if isinstance(term, Scalar) else core.Rate(term, core.Span(1, in_steps=True))
        for term in body.position
    )
    return body.velocity or (x, y)


def _travels(points: tuple[Point, ...], corners: tuple[Point, ...], radius: Term) -> Iterator[Term]:
    """How far each point goes along +x until it is within `radius` of each part of an outline."""
    is_round = not equals(radius, 0)
    if is_round and len(points) > 1:
        return  # the circle's centre against this outline says it all
    for point in points:
        seen = tuple(offset(point, corner) for corner in corners)
        if is_round:
            yield from (_to_disc(corner, radius) for corner in seen)
        for start, end in sides(seen) if len(seen) > 1 else ():
            if is_round:
                frame = direction(offset(start, end))
                x, y = times(frame.sine, radius), times(frame.cosine, radius)
                for shift in ((unary("neg", x), y), (x, unary("neg", y))):
                    yield _to_side(offset(shift, start), offset(shift, end))
            else:
                yield _to_side(start, end)


def _to_disc(centre: Point, radius: Term) -> Term:
    x, y = centre
    half_chord = unary("sqrt", greatest(subtract(multiply(radius, radius), multiply(y, y)), ZERO))
    return _unless_missed(subtract(x, half_chord), subtract(unary("abs", y), radius))


def _to_side(start: Point, end: Point) -> Term:
    before, after = unary("abs", start[1]), unary("abs", end[1])
    fraction = binary("/", before, greatest(add(before, after), TINY))
    miss = greatest(least(start[1], end[1]), unary("neg", greatest(start[1], end[1])))
    return _unless_missed(add(start[0], multiply(fraction, subtract(end[0], start[0]))), miss)


def _unless_missed(travel: Term, miss: Term) -> Term:
    """What lies behind is missed too."""
    is_missed = unary("positive", subtract(greatest(miss, unary("neg", travel)), _GRAZE))
    return greatest(travel, _never_if(is_missed))


def _never_if(flag: Term) -> Term:
    """Infinite for 1, and 0 for 0."""
    return _over(flag, subtract(ONE, flag))


def _over(positive: Term, divisor: Term) -> Term:
    return _NEVER if equals(divisor, 0) else binary("/", positive, divisor)
