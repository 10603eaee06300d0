"""The calculi by name, and the constraints that can be written in them."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from qsl import core
from qsl.calculi import directions, frames, intervals
from qsl.calculi.algebra import all_of
from qsl.calculi.bodies import AXES, LINE, Body, shared_axes
from qsl.errors import Error, suggestion

GRANULARITY_LIMIT = 360
CALCULUS_NAMES = ("allen", "block", "rcc8", "star4", "fullstar4", "starvars8", "tpcc")


@dataclass(frozen=True)
class Calculus:
    family: Any  # one of core.Constraint's calculi
    granularity: int | None
    relations: tuple[str, ...]  # the base relations; for blocks, those of one axis
    arity: int = 2


@cache
def calculus(name: str) -> Calculus:
    if name in ("allen", "block"):
        return Calculus(name, None, tuple(intervals.ALLEN))
    if name == "rcc8":
        return Calculus(name, None, tuple(intervals.RCC8))
    if name == "tpcc":
        return Calculus(name, None, directions.TPCC, arity=3)
    match = re.fullmatch(r"(star|fullstar|starvars)([0-9]{1,9})", name)
    if match is None:
        hint = suggestion(name, CALCULUS_NAMES) or f"; there are {', '.join(CALCULUS_NAMES)} and the like"
        raise Error(f"unknown calculus {name}{hint}")
    family, granularity = match[1], int(match[2])
    if not 1 <= granularity <= GRANULARITY_LIMIT:
        raise Error(f"the number after {family} must be from 1 to {GRANULARITY_LIMIT}")
    return Calculus(family, granularity, ("same", *directions.zones(family, granularity)))


def constrain(
    kind: Calculus,
    relations: tuple[frozenset[str], ...],
    bodies: tuple[Body, ...],
    tolerance: float,
    axes: tuple[str, ...] | None = None,
) -> core.Spatial:
    """The atom for a constraint; `axes` are those of a `plane:` or `axis:` argument."""
    axes = _axes(kind, len(relations), bodies, axes)
    if kind.family in ("allen", "block", "rcc8"):
        lengths = _lengths(kind, bodies, axes)
        definition, reads = _between_extents(kind, relations, bodies, axes, tolerance)
    else:
        lengths = ()
        definition, reads = _between_centres(kind, relations[0], bodies, axes)
    plane = (AXES.index(axes[0]), AXES.index(axes[1])) if len(axes) == 2 else (0, 1)
    shapes = tuple(body.shape(axes) for body in bodies)
    if kind.family == "rcc8" and frames.is_turned(bodies[0], bodies[1], axes):
        sides = zip(*frames.shadows(bodies[0], bodies[1], axes), strict=True)
        shapes = tuple(map(Body.shape_of, bodies, sides))  # as plain boxes with more axes
    elif kind.family == "rcc8" and len(axes) == 2:
        shapes = tuple(_flattened(shape, plane) for shape in shapes)
        plane = (0, 1)
    constraint = core.Constraint(kind.family, kind.granularity, relations, shapes, plane)
    varying = tuple(dict.fromkeys(term for term in reads if not isinstance(term, core.Scalar)))
    return core.Spatial(constraint, definition, varying, lengths)


def _between_extents(
    kind: Calculus,
    relations: tuple[frozenset[str], ...],
    bodies: tuple[Body, ...],
    axes: tuple[str, ...],
    tolerance: float,
) -> tuple[core.Formula, list[core.Term]]:
    """The definition of an Allen, block or RCC-8 constraint, and the terms that it reads."""
    reads = [term for body in bodies for axis in axes for term in body.along(axis).given]
    if kind.family == "rcc8":
        return intervals.rcc8(relations[0], frames.shadows(bodies[0], bodies[1], axes), tolerance), reads
    pairs = [(bodies[0].along(axis), bodies[1].along(axis)) for axis in axes]
    each_axis = zip(relations, pairs, strict=True)
    return all_of(intervals.allen(chosen, *pair, tolerance) for chosen, pair in each_axis), reads


def _between_centres(
    kind: Calculus, relations: frozenset[str], bodies: tuple[Body, ...], axes: tuple[str, ...]
) -> tuple[core.Formula, list[core.Term]]:
    """The definition of a Star, StarVars or TPCC constraint, and the terms that it reads."""
    points = [(body.centre(axes[0]), body.centre(axes[1])) for body in bodies]
    reads = [term for point in points for term in point]
    if kind.family == "tpcc":
        return directions.tpcc(relations, *points), reads
    layout = directions.zones(kind.family, kind.granularity)
    if kind.family == "starvars":
        heading = bodies[0].facing()
        return directions.starvars(layout, relations, points[0], heading, points[1]), [*reads, heading]
    return directions.star(layout, relations, *points), reads


def _flattened(shape: core.Shape, plane: tuple[int, int]) -> core.Shape:
    """RCC-8 compares every axis of its shapes, so they keep only those that it means."""
    centre, low, high = ((part[plane[0]], part[plane[1]]) for part in (shape.centre, shape.low, shape.high))
    return core.Shape(shape.name, centre, low, high, shape.heading)


def _axes(
    kind: Calculus, sets: int, bodies: tuple[Body, ...], named: tuple[str, ...] | None
) -> tuple[str, ...]:
    if kind.family == "block":
        if sets not in (2, 3):
            raise Error(
                "block takes one set of relations for each of two or three axes, as in block{d, *, mi}"
            )
        if named is not None and len(named) != sets:
            raise Error(f"this has relations for {sets} axes, but names {len(named)}")
        return named or AXES[:sets]
    if sets != 1:
        raise Error(f"{kind.family} takes one set of relations; write | between alternatives")
    if kind.family == "allen":
        if named is not None and len(named) != 1:
            raise Error("allen compares along one axis; write, say, axis: x")
        return named or (LINE,)
    if kind.family == "rcc8":
        return named or shared_axes(*bodies)
    if named is not None and len(named) != 2:
        raise Error(f"{kind.family} compares directions in a plane; write, say, plane: yz")
    return named or AXES[:2]


def _lengths(
    kind: Calculus, bodies: tuple[Body, ...], axes: tuple[str, ...]
) -> tuple[tuple[str, core.Term], ...]:
    """The sizes that must be positive on every row; constant ones are checked at once."""
    varying = []
    for body in bodies:
        if body.corners or body.radius:
            shape = "polygon" if body.corners else "circle"
            raise Error(f"{kind.family} compares boxes, and {body.name} is a {shape}; use inside or touches")
        sizes = {axis: body.along(axis).size for axis in axes}
        if body.frame and kind.family == "rcc8" and frames.is_turned(bodies[0], bodies[1], axes):
            sizes.update(zip(frames.PLANE, body.frame.sizes, strict=True))
        for axis, size in sizes.items():
            if not isinstance(size, core.Scalar):
                varying.append((body.name, size))
            elif size.value <= 0:
                where = "" if axis == LINE else f" along {axis}"
                raise Error(
                    f"{body.name} has no length{where}, and {kind.family} needs one: it is {body.description}"
                )
    return tuple(varying)
