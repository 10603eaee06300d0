"""Euclidean distances between shapes seen from above: points, boxes, circles and polygons.

Two outlines that do not cross are nearest at a corner of one of them.
"""

import sys
from itertools import pairwise

from qsl.calculi.algebra import (
    ONE,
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
    times,
    unary,
)
from qsl.calculi.bodies import Body, Frame, Point
from qsl.calculi.frames import rotated
from qsl.core import Scalar, Term
from qsl.errors import Error

PAIR_LIMIT = 2_000  # of one shape's corners with the other's
TINY = Scalar(sys.float_info.min)


def offset(start: Point, end: Point) -> Point:
    return subtract(end[0], start[0]), subtract(end[1], start[1])


def sides(corners: tuple[Point, ...]) -> list[tuple[Point, Point]]:
    return list(pairwise((*corners, corners[0])))


def direction(vector: Point) -> Frame:
    """Axes along a vector, whose length is the first size. One of no length points along +x."""
    size = length(*vector)
    is_zero = subtract(ONE, unary("positive", size))
    divisor = add(size, is_zero)
    return Frame(binary("/", add(vector[0], is_zero), divisor), binary("/", vector[1], divisor), (size, ZERO))


def outlines(first: Body, second: Body) -> tuple[tuple[Point, ...], tuple[Point, ...]]:
    """The corners of each, to be compared pair by pair. A point or a circle has its centre."""
    a, b = ((body.position,) if body.radius or body.is_point else body.outline() for body in (first, second))
    if len(a) * len(b) > PAIR_LIMIT:
        raise Error(
            f"{first.name} has {len(a)} corners and {second.name} has {len(b)}; "
            f"the product may be at most {PAIR_LIMIT:,}"
        )
    return a, b


class Edge:
    """One side of a polygon, with another object's centre at the origin."""

    def __init__(self, start: Point, end: Point, side: Point) -> None:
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
        return _squared(x, y)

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


class Surroundings:
    """A polygon as seen from a point. `outside` is 1 if the point is outside it, and -1 if inside."""

    def __init__(self, point: Point, corners: tuple[Point, ...]) -> None:
        moved = sides(tuple(offset(point, corner) for corner in corners))
        # Sides come from the polygon's own corners, so that they stay constant where it is.
        self.edges = [Edge(*ends, offset(*own)) for ends, own in zip(moved, sides(corners), strict=True)]
        self.outside = combine("*", [edge.crossing() for edge in self.edges])
        self.to_edge = unary("sqrt", least(*(edge.squared_distance() for edge in self.edges)))
        self.signed = multiply(self.outside, self.to_edge)


def signed_distance(point: Point, body: Body) -> Term:
    """From a point to a body's outline; negative inside."""
    if body.corners:
        return Surroundings(point, body.corners).signed
    away = offset(body.position, point)
    if body.radius or body.is_point:
        return subtract(length(*away), body.radius or ZERO)
    frame = _axes(body)
    beyond = _beyond(rotated(*away, frame), _halves(frame))
    return add(length(*(greatest(each, ZERO) for each in beyond)), least(greatest(*beyond), ZERO))


def separation(first: Body, second: Body) -> Term:
    """The distance between two shapes that are apart, and 0 or less for two that are not."""
    for body, other in ((first, second), (second, first)):
        if body.radius or body.is_point:
            return subtract(signed_distance(body.position, other), body.radius or ZERO)
    if not (first.corners or second.corners):
        spaces, squares = zip(_box_against(first, second), _box_against(second, first), strict=True)
        return multiply(unary("positive", greatest(*spaces)), unary("sqrt", least(*squares)))
    a, b = outlines(first, second)
    nearest = least(*(signed_distance(at, second) for at in a), *(signed_distance(at, first) for at in b))
    return unary("neg", _or_crossing(unary("neg", nearest), a, b))


def protrusion(inner: Body, outer: Body) -> Term:
    """How far `inner` sticks out of `outer`, or minus its distance from the outline if it is inside."""
    if inner.radius or inner.is_point:
        return add(signed_distance(inner.position, outer), inner.radius or ZERO)
    if outer.radius:
        return greatest(*(signed_distance(corner, outer) for corner in inner.outline()))
    a, b = outlines(inner, outer)
    # A side can span a notch from corner to corner, and then only its middle shows it.
    middles = [(scale(add(p[0], q[0]), 0.5), scale(add(p[1], q[1]), 0.5)) for p, q in sides(a)]
    sticking_out = [signed_distance(at, outer) for at in (*a, *middles)]
    sticking_in = [unary("neg", signed_distance(at, inner)) for at in b]
    return _or_crossing(greatest(*sticking_out, *sticking_in), a, b)


def _or_crossing(depth: Term, first: tuple[Point, ...], second: tuple[Point, ...]) -> Term:
    """A depth found at corners or, if the outlines cross more deeply than that, the crossing's."""
    one_way, other_way = _straddles(first, second), _straddles(second, first)
    deepest = greatest(
        *(least(one_way[i][j], other_way[j][i]) for i in range(len(first)) for j in range(len(second)))
    )
    return add(depth, multiply(unary("positive", deepest), greatest(subtract(deepest, depth), ZERO)))


def _straddles(first: tuple[Point, ...], second: tuple[Point, ...]) -> list[list[Term]]:
    """For each side of `first`, how far each side of `second` must move, across or along it, to be clear."""
    depths = []
    for start, end in sides(first):
        frame = direction(offset(start, end))
        seen = tuple(rotated(*offset(start, corner), frame) for corner in second)
        depths.append(
            [
                least(
                    greatest(p[1], q[1]),
                    unary("neg", least(p[1], q[1])),
                    greatest(p[0], q[0]),
                    subtract(frame.sizes[0], least(p[0], q[0])),
                )
                for p, q in sides(seen)
            ]
        )
    return depths


def _box_against(box: Body, other: Body) -> tuple[Term, Term]:
    """The widest space on the first box's axes, and its squared distance to the other's nearest corner."""
    frame, its = _axes(box), _axes(other)
    halves, (ahead, left) = _halves(frame), _halves(its)
    centre = rotated(*offset(box.position, other.position), frame)
    cosine, sine = rotated(its.cosine, its.sine, frame)
    along, across = (times(ahead, cosine), times(ahead, sine)), (times(left, sine), times(left, cosine))
    diagonals = (
        (subtract(along[0], across[0]), add(along[1], across[1])),
        (add(along[0], across[0]), subtract(along[1], across[1])),
    )
    corners = [(move(centre[0], x), move(centre[1], y)) for x, y in diagonals for move in (add, subtract)]
    squares = [_squared(*(greatest(each, ZERO) for each in _beyond(corner, halves))) for corner in corners]
    reaches = (greatest(unary("abs", p), unary("abs", q)) for p, q in zip(*diagonals, strict=True))
    return greatest(*map(subtract, _beyond(centre, halves), reaches)), least(*squares)


def _axes(box: Body) -> Frame:
    return box.frame or Frame(ONE, ZERO, (box.along("x").size, box.along("y").size))


def _halves(frame: Frame) -> Point:
    return scale(frame.sizes[0], 0.5), scale(frame.sizes[1], 0.5)


def _beyond(point: Point, halves: Point) -> Point:
    """How far a point is past the sides of a box at the origin."""
    return subtract(unary("abs", point[0]), halves[0]), subtract(unary("abs", point[1]), halves[1])


def _squared(x: Term, y: Term) -> Term:
    return add(multiply(x, x), multiply(y, y))
