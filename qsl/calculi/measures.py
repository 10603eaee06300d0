"""The distances from which the standard relations are written."""

from qsl.calculi import surfaces
from qsl.calculi.algebra import ZERO, add, greatest, least, length, multiply, scale, subtract, unary
from qsl.calculi.bodies import LINE, Body, Extent
from qsl.calculi.frames import PLANE, is_turned, seen_from, shadows
from qsl.calculi.intervals import capped
from qsl.core import Scalar, Term


def distance(first: Body, second: Body, axes: tuple[str, ...]) -> Term:
    return length(*(subtract(first.centre(axis), second.centre(axis)) for axis in axes))


def clearance(first: Body, second: Body, axes: tuple[str, ...]) -> Term:
    """Between their surfaces. Bodies are upright, so the space in the plane and that in height are apart."""
    axes = _needed(first, second, axes)
    level = PLANE if set(PLANE) <= set(axes) else ()
    spaces = [surfaces.separation(first, second)] if level else []
    spaces += [gap(first, second, (axis,)) for axis in axes if axis not in level]
    apart = [greatest(space, ZERO) for space in spaces]
    return length(*apart) if len(apart) > 1 else greatest(ZERO, *apart)


def gap(first: Body, second: Body, axes: tuple[str, ...]) -> Term:
    """The widest space between them on any axis; negative where they overlap."""
    if _is_outlined(first, second, axes):
        for box, zone in ((first, second), (second, first)):
            if _is_box(box) and zone.corners:
                return _box_against_zone(box, zone)[0]
        return surfaces.separation(first, second)
    pairs = _shadows(first, second, axes)
    return greatest(*(greatest(subtract(a.low, b.high), subtract(b.low, a.high)) for a, b in pairs))


def overhang(inner: Body, outer: Body, axes: tuple[str, ...]) -> Term:
    """The furthest that `inner` sticks out of `outer`, along the latter's axes; negative if clear inside."""
    if axes == PLANE and _is_box(inner) and outer.corners:
        return _box_against_zone(inner, outer)[1]
    if axes == PLANE and (outer.corners or outer.radius or inner.radius):
        return surfaces.protrusion(inner, outer)
    if outer.frame and is_turned(inner, outer, axes):
        level = overhang(seen_from(outer, inner), seen_from(outer, outer), PLANE)
        return greatest(level, overhang(inner, outer, ("z",))) if "z" in axes else level
    pairs = [(inner.along(axis), outer.along(axis)) for axis in _needed(inner, outer, axes)]
    return greatest(*(greatest(subtract(b.low, a.low), subtract(a.high, b.high)) for a, b in pairs))


def tolerance(first: Body, second: Body, axes: tuple[str, ...], uncapped: float) -> Term:
    each = [capped(uncapped, *pair, may_be_flat=True) for pair in _shadows(first, second, axes)]
    return least(*each) if each else Scalar(uncapped)


def slices(first: Body, second: Body, axes: tuple[str, ...]) -> list[tuple[Body, Body]]:
    """The pair of objects one axis at a time. The plane of a polygon or a circle stays whole."""
    if _is_outlined(first, second, axes):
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


def _is_outlined(first: Body, second: Body, axes: tuple[str, ...]) -> bool:
    """Whether no comparison axis by axis would do."""
    return axes == PLANE and any(body.corners or body.radius for body in (first, second))


def _is_box(body: Body) -> bool:
    return not (body.corners or body.radius or body.is_point)


def _box_against_zone(box: Body, zone: Body) -> tuple[Term, Term]:
    """The gap and the overhang of a box against a polygon, which need not be convex."""
    if box.frame:
        box, zone = seen_from(box, box), seen_from(box, zone)
    around = surfaces.Surroundings(box.position, zone.corners)
    half_x, half_y = (scale(box.along(axis).size, 0.5) for axis in "xy")
    space = least(*(edge.separation(half_x, half_y) for edge in around.edges))
    depth = add(around.to_edge, least(half_x, half_y))
    is_out, is_in = unary("positive", around.outside), unary("positive", unary("neg", around.outside))
    return (
        subtract(multiply(is_out, space), multiply(is_in, depth)),
        subtract(multiply(is_out, depth), multiply(is_in, space)),
    )
