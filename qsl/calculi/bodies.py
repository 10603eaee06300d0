"""Objects, as the terms that give their coordinates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TypeAlias

from qsl import core
from qsl.calculi.algebra import ZERO, add, equals, greatest, least, multiply, scale, subtract, unless_negative
from qsl.core import Scalar, Term
from qsl.errors import Error

AXES = ("x", "y", "z")
LINE = "line"  # the one axis of an interval
TILTS = ("roll", "pitch")
_DRAWN_CORNERS = 32  # of a circle

Point: TypeAlias = tuple[Term, Term]


@dataclass(frozen=True)
class Extent:
    """An object along one axis. `given` are the terms that the rest were computed from."""

    centre: Term
    low: Term
    high: Term
    size: Term
    given: tuple[Term, ...]

    @staticmethod
    def around(centre: Term, size: Term = ZERO) -> Extent:
        half = scale(size, 0.5)
        if isinstance(centre, Scalar) and isinstance(half, Scalar) and math.isfinite(half.value):
            # In decimal, so that a side at 10.05 - 10 is the same number as a written 0.05.
            middle, reach = Decimal(str(centre.value)), Decimal(str(half.value))
            low, high = Scalar(float(middle - reach)), Scalar(float(middle + reach))
            return Extent(centre, low, high, size, (centre, size))
        return Extent(centre, subtract(centre, half), add(centre, half), size, (centre, size))

    @staticmethod
    def between(low: Term, high: Term) -> Extent:
        return Extent(scale(add(low, high), 0.5), low, high, subtract(high, low), (low, high))

    @staticmethod
    def of_interval(low: Term, high: Term) -> Extent:
        """Between ends that may come the wrong way round, and are then unknown."""
        plain = Extent.between(low, high)
        low, high, centre = (unless_negative(term, plain.size) for term in (low, high, plain.centre))
        return replace(plain, low=low, high=high, centre=centre)

    @property
    def is_flat(self) -> bool:
        return equals(self.size, 0)


@dataclass(frozen=True)
class Frame:
    """The axes of a box that is turned about z, and its sizes along and across its heading."""

    cosine: Term
    sine: Term
    sizes: tuple[Term, Term]


@dataclass(frozen=True)
class Body:
    """A point, pose, box, interval, circle or polygon. Its errors have no place: the caller adds one.

    `extents` are along the world's axes, so for any other shape than a plain box they are its bounds.
    """

    name: str
    description: str
    extents: Mapping[str, Extent]
    heading: Term | None = None
    corners: tuple[Point, ...] = ()
    is_ground: bool = False
    is_open: bool = False  # nothing is known of it yet, so it has whichever part is asked for
    is_relative: bool = False  # its coordinates are in another object's frame
    frame: Frame | None = None
    radius: Term | None = None
    velocity: Point | None = None  # if it was declared
    tilts: Mapping[str, Term] = field(default_factory=dict)  # those of TILTS that it has

    @property
    def position(self) -> Point:
        return self.centre("x"), self.centre("y")

    @property
    def is_point(self) -> bool:
        """Seen from above."""
        return self.along("x").is_flat and self.along("y").is_flat

    def outline(self) -> tuple[Point, ...]:
        """Its corners seen from above, in order. A point has none, and a circle's are only for drawing."""
        x, y = self.along("x"), self.along("y")
        if radius := self.radius:
            angles = (math.tau * step / _DRAWN_CORNERS for step in range(_DRAWN_CORNERS))
            return tuple(
                (add(x.centre, scale(radius, math.cos(angle))), add(y.centre, scale(radius, math.sin(angle))))
                for angle in angles
            )
        if self.corners or self.is_point:
            return self.corners
        if self.frame is None:
            return (x.low, y.low), (x.high, y.low), (x.high, y.high), (x.low, y.high)
        (length, width), cosine, sine = self.frame.sizes, self.frame.cosine, self.frame.sine
        halves = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
        return tuple(
            (
                add(x.centre, subtract(multiply(ahead, cosine), multiply(left, sine))),
                add(y.centre, add(multiply(ahead, sine), multiply(left, cosine))),
            )
            for ahead, left in ((scale(length, along), scale(width, across)) for along, across in halves)
        )

    def along(self, axis: str) -> Extent:
        if axis not in self.extents:
            if axis == LINE:
                raise Error(f"{self.name} is not an interval but {self.description}; add, say, axis: x")
            lack = "height (z)" if axis == "z" else axis
            raise Error(f"{self.name} has no {lack}: it is {self.description}")
        return self.extents[axis]

    def centre(self, axis: str) -> Term:
        if self.is_ground:
            raise Error(f"{self.name} has no centre: it is {self.description}")
        return self.along(axis).centre

    def facing(self) -> Term:
        if self.heading is None:
            raise Error(f"{self.name} has no heading: it is {self.description}")
        return self.heading

    def projected(self, axes: tuple[str, ...]) -> Body:
        """Its shadow: an interval on one axis, or a flat object in the x-y plane."""
        if len(axes) == 1:
            return Body(self.name, self.description, {LINE: self.along(axes[0])})
        return replace(self, extents={axis: self.along(axis) for axis in axes}, is_open=False)

    def part(self, name: str) -> Term:
        """One of PARTS."""
        if name == "heading":
            return self.facing()
        if name in TILTS:
            if name not in self.tilts:
                raise Error(f"{self.name} has no {name}: it is {self.description}")
            return self.tilts[name]
        if name in ("lo", "hi"):
            return self.along(LINE).low if name == "lo" else self.along(LINE).high
        kind, _, axis = name.rpartition("_")
        if not kind:
            return self.centre(axis)
        extent = self.along(axis)
        return {"min": extent.low, "max": extent.high, "size": extent.size}[kind]

    def shape(self, axes: tuple[str, ...]) -> core.Shape:
        """For a constraint that uses `axes`."""
        if len(axes) > 1:
            axes = AXES if "z" in axes or ("z" in self.extents and not self.is_open) else AXES[:2]
        return self.shape_of([self.along(axis) for axis in axes])

    def shape_of(self, extents: Sequence[Extent]) -> core.Shape:
        centre, low, high = zip(*((each.centre, each.low, each.high) for each in extents), strict=True)
        return core.Shape(self.name, centre, low, high, self.heading)


SIDES = tuple(f"{kind}_{axis}" for kind in ("min", "max") for axis in AXES)
PARTS = (*AXES, *(f"size_{axis}" for axis in AXES), *SIDES, "heading", *TILTS, "lo", "hi")


def polygon(name: str, corners: tuple[Point, ...]) -> Body:
    xs, ys = zip(*corners, strict=True)
    extents = {"x": Extent.between(least(*xs), greatest(*xs)), "y": Extent.between(least(*ys), greatest(*ys))}
    return Body(name, f"a polygon with {len(corners)} corners", extents, corners=corners)


def circle(name: str, centre: Point, radius: Term) -> Body:
    radius = unless_negative(radius, radius)
    extents = {axis: Extent.around(at, scale(radius, 2)) for axis, at in zip("xy", centre, strict=True)}
    return Body(name, f"a circle declared as {name}", extents, radius=radius)


def ground() -> Body:
    below, endless = Scalar(-math.inf), Scalar(math.inf)
    level = Extent(ZERO, below, endless, endless, ())
    extents = {"x": level, "y": level, "z": Extent(below, below, ZERO, endless, ())}
    return Body("ground", "everything at or below z = 0", extents, is_ground=True)


def shared_axes(*bodies: Body) -> tuple[str, ...]:
    """The axes on which objects are compared when none are named."""
    if any(LINE in body.extents and not body.is_open for body in bodies):
        return (LINE,)
    with_height = all("z" in body.extents and not body.is_open for body in bodies)
    return AXES if with_height or any(body.is_ground for body in bodies) else AXES[:2]
