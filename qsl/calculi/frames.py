"""Turned boxes, compared along their own axes.

Two rectangles are apart exactly when their shadows on an axis of one of them are, and one is within
another exactly when its shadows on those axes are. So what holds of boxes along x and y holds of turned
ones along each of theirs.
"""

import math
from dataclasses import replace

from qsl.calculi.algebra import ZERO, add, binary, equals, subtract, times, unary
from qsl.calculi.bodies import AXES, Body, Extent, Frame, Point, polygon
from qsl.core import Scalar, Term

PLANE = AXES[:2]
# A heading such as pi / 2 is never exact.
_ROUNDING = 1e-12


def turned(box: Body) -> Body:
    """The box with its x and y sizes taken along and across its heading."""
    cosine, sine = _turn(box.facing())
    sizes = (box.along("x").size, box.along("y").size)
    spans = _spans(sizes, cosine, sine)
    bounds = {axis: Extent.around(box.centre(axis), span) for axis, span in zip(PLANE, spans, strict=True)}
    is_square_on = equals(cosine, 0) or equals(sine, 0)
    frame = None if is_square_on else Frame(cosine, sine, sizes)
    return replace(box, extents={**box.extents, **bounds}, frame=frame)


def placed(name: str, corners: tuple[Point, ...], pose: Body) -> Body:
    """A polygon whose corners are given ahead of a pose and to its left. Its centre is the pose's."""
    cosine, sine = _turn(pose.heading or ZERO)
    back = Frame(cosine, unary("neg", sine), (ZERO, ZERO))
    x, y = pose.position
    moved = (rotated(*corner, back) for corner in corners)
    body = polygon(name, tuple((add(x, east), add(y, north)) for east, north in moved))
    extents = {axis: replace(body.along(axis), centre=pose.centre(axis)) for axis in PLANE}
    return replace(body, extents=extents, heading=pose.heading)


def relative(body: Body, pose: Body) -> dict[str, Term]:
    """A body's coordinates ahead of a pose, to its left and above it, and its heading less the pose's."""
    frame = Frame(*_turn(pose.facing()), (ZERO, ZERO))
    away = [subtract(body.centre(axis), pose.centre(axis)) for axis in PLANE]
    parts = dict(zip(PLANE, rotated(away[0], away[1], frame), strict=True))
    if "z" in body.extents and "z" in pose.extents:
        parts["z"] = subtract(body.centre("z"), pose.centre("z"))
    if body.heading:
        turn = subtract(body.heading, pose.facing())
        parts["heading"] = binary("atan2", unary("sin", turn), unary("cos", turn))
    return parts


def _turn(heading: Term) -> tuple[Term, Term]:
    return _snapped(unary("cos", heading)), _snapped(unary("sin", heading))


def _snapped(term: Term) -> Term:
    return ZERO if isinstance(term, Scalar) and math.isclose(term.value, 0, abs_tol=_ROUNDING) else term


def _spans(sizes: tuple[Term, Term], cosine: Term, sine: Term) -> tuple[Term, Term]:
    """The sizes of the bounding box of a rectangle that is turned by this angle."""
    (length, width), along, across = sizes, unary("abs", cosine), unary("abs", sine)
    return add(times(length, along), times(width, across)), add(times(length, across), times(width, along))


def rotated(x: Term, y: Term, frame: Frame) -> tuple[Term, Term]:
    ahead = add(times(x, frame.cosine), times(y, frame.sine))
    return ahead, subtract(times(y, frame.cosine), times(x, frame.sine))


def seen_from(box: Body, body: Body) -> Body:
    """A body in the plane whose origin is a turned box's centre, and whose +x is that box's heading.

    A polygon stays one. Anything else becomes its bounding box there.
    """
    frame = box.frame
    assert frame is not None

    def seen(x: Term, y: Term) -> tuple[Term, Term]:
        return rotated(binary("-", x, box.centre("x")), binary("-", y, box.centre("y")), frame)

    if body.corners:
        return polygon(body.name, tuple(seen(*corner) for corner in body.corners))
    centre = (ZERO, ZERO) if body is box else seen(*body.position)
    if body is box:
        sizes = frame.sizes
    elif body.frame:
        sizes = _spans(body.frame.sizes, *rotated(body.frame.cosine, body.frame.sine, frame))
    else:
        sizes = _spans((body.along("x").size, body.along("y").size), frame.cosine, frame.sine)
    return Body(body.name, body.description, dict(zip(PLANE, map(Extent.around, centre, sizes), strict=True)))


def is_turned(first: Body, second: Body, axes: tuple[str, ...]) -> bool:
    """Whether bounding boxes would not do. They do on one axis, in an upright plane, and for the ground."""
    is_level = set(PLANE) <= set(axes) and not (first.is_ground or second.is_ground)
    return is_level and bool(first.frame or second.frame)


def shadows(first: Body, second: Body, axes: tuple[str, ...]) -> list[tuple[Extent, Extent]]:
    """The pair's extents on each axis that matters: for turned boxes, the axes of both."""
    if not is_turned(first, second, axes):
        return [(first.along(axis), second.along(axis)) for axis in axes]
    views = [(seen_from(box, first), seen_from(box, second)) for box in (first, second) if box.frame]
    if any(not body.frame and not body.is_point for body in (first, second)):
        views.append((first, second))
    level = [(a.along(axis), b.along(axis)) for a, b in views for axis in PLANE]
    return level + [(first.along(axis), second.along(axis)) for axis in axes if axis not in PLANE]
