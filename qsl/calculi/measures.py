"""The distances from which the standard relations are written."""

import sys
from itertools import pairwise

from qsl.calculi.algebra import (
    ZERO,
    add,
    binary,
    combine,
    greatest,
    least,
    length,
    multiply,
    scale,
    subtract,
    unary,
)
from qsl.calculi.bodies import LINE, Body, Extent
from qsl.calculi.frames import PLANE, is_turned, seen_from, shadows
from qsl.calculi.intervals import capped
from qsl.core import Scalar, Term
from qsl.errors import Error

ONE = Scalar(1.0)
TINY = Scalar(sys.float_info.min)


def distance(first: Body, second: Body, axes: tuple[str, ...]) -> Term:
    return length(*(subtract(first.centre(axis), second.centre(axis)) for axis in axes))


def gap(first: Body, second: Body, axes: tuple[str, ...]) -> Term:
    """The widest space between them on any axis; negative where they overlap."""
    if axes == PLANE and (first.corners or second.corners):
        body, zone = (first, second) if second.corners else (second, first)
        return _against_zone(body, zone)[0]
    pairs = _shadows(first, second, axes)
    return greatest(*(greatest(subtract(a.low, b.high), subtract(b.low, a.high)) for a, b in pairs))


def overhang(inner: Body, outer: Body, axes: tuple[str, ...]) -> Term:
    """The furthest that `inner` sticks out of `outer`, along the latter's axes; negative if clear inside."""
    if axes == PLANE and outer.corners:
        return _against_zone(inner, outer)[1]
    if outer.frame and is_turned(inner, outer, axes):
        level = overhang(seen_from(outer, inner), seen_from(outer, outer), PLANE)
        return greatest(level, overhang(inner, outer, ("z",))) if "z" in axes else level
    pairs = [(inner.along(axis), outer.along(axis)) for axis in _needed(inner, outer, axes)]
    return greatest(*(greatest(subtract(b.low, a.low), subtract(a.high, b.high)) for a, b in pairs))


def tolerance(first: Body, second: Body, axes: tuple[str, ...], uncapped: float) -> Term:
    each = [capped(uncapped, *pair, may_be_flat=True) for pair in _shadows(first, second, axes)]
    return least(*each) if each else Scalar(uncapped)


def slices(first: Body, second: Body, axes: tuple[str, ...]) -> list[tuple[Body, Body]]:
    """The pair of objects one axis at a time. A polygon's plane stays whole."""
    if axes == PLANE and (first.corners or second.corners):
        return [(first.projected(axes), second.projected(axes))]
    return [
        (Body(first.name, first.description, {LINE: a}), Body(second.name, second.description, {LINE: b}))
        for a, b in _shadows(first, second, axes)
    ]


def _shadows(first: Body, second: Body, axes: tuple[str, ...]) -> list[tuple[Extent, Extent]]:
    return shadows(first, second, _needed(first, second, axes))


def _needed(first: Body, second: Body, axes: tuple[str, ...]) -> tuple[str, ...]:
    """The ground is everywhere below, so only its height says anything of an object."""
    return tuple(axis for axis in axes if axis == "z" or not (first.is_ground or second.is_ground))


def _against_zone(body: Body, zone: Body) -> tuple[Term, Term]:
    """The gap and the overhang of a point or a box against a polygon, which need not be convex."""
    if body.corners:
        raise Error(f"{body.name} and {zone.name} are both polygons; one must be a point or a box")
    if body.frame:
        body, zone = seen_from(body, body), seen_from(body, zone)
    x, y = body.centre("x"), body.centre("y")
    corners = [(subtract(corner_x, x), subtract(corner_y, y)) for corner_x, corner_y in zone.corners]
    # Sides come from the polygon's own corners, so that they stay constant where it is.
    sides = [
        (subtract(b[0], a[0]), subtract(b[1], a[1])) for a, b in pairwise((*zone.corners, zone.corners[0]))
    ]
    edges = [_Edge(*ends, side) for ends, side in zip(pairwise([*corners, corners[0]]), sides, strict=True)]
    outside = combine("*", [edge.crossing() for edge in edges])  # 1 outside, -1 inside
    to_edge = unary("sqrt", least(*(edge.squared_distance() for edge in edges)))
    if body.is_point:
        signed = multiply(outside, to_edge)
        return signed, signed
    half_x, half_y = (scale(body.along(axis).size, 0.5) for axis in "xy")
    clearance = least(*(edge.separation(half_x, half_y) for edge in edges))
    depth = add(to_edge, least(half_x, half_y))
    is_out, is_in = unary("positive", outside), unary("positive", unary("neg", outside))
    return (
        subtract(multiply(is_out, clearance), multiply(is_in, depth)),
        subtract(multiply(is_out, depth), multiply(is_in, clearance)),
    )


class _Edge:
    """One side of a polygon, with the other object's centre at the origin."""

    def __init__(self, start: tuple[Term, Term], end: tuple[Term, Term], side: tuple[Term, Term]) -> None:
        self.start, self.end, self.side = start, end, side
        self.cross = subtract(multiply(start[0], side[1]), multiply(start[1], side[0]))
        self.length = length(*side)

    def crossing(self) -> Term:
        """-1 if the ray from the origin along +x crosses this side, else 1."""
        rise = subtract(unary("positive", self.end[1]), unary("positive", self.start[1]))
        return subtract(ONE, scale(unary("positive", multiply(rise, self.cross)), 2))

    def squared_distance(self) -> Term:
        dot = add(multiply(self.start[0], self.side[0]), multiply(self.start[1], self.side[1]))
        fraction = binary("/", unary("neg", dot), greatest(multiply(self.length, self.length), TINY))
        along = least(greatest(fraction, ZERO), ONE)
        x, y = (add(start, multiply(along, side)) for start, side in zip(self.start, self.side, strict=True))
        return add(multiply(x, x), multiply(y, y))

    def separation(self, half_x: Term, half_y: Term) -> Term:
        """The widest space between this side and a box, along x, along y or across the side."""
        spaces = [
            subtract(greatest(least(a, b), unary("neg", greatest(a, b))), half)
            for a, b, half in zip(self.start, self.end, (half_x, half_y), strict=True)
        ]
        reach = add(
            multiply(unary("abs", self.side[1]), half_x), multiply(unary("abs", self.side[0]), half_y)
        )
        across = binary("/", subtract(unary("abs", self.cross), reach), greatest(self.length, TINY))
        return greatest(*spaces, across)
