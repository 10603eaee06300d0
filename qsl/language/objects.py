"""The meaning of an expression that stands where an object must: declared, or found by its columns."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import AXES, LINE, TILTS, Body, Extent, algebra, attitude, bodies, frames
from qsl.errors import Error, suggestion
from qsl.language import calls, syntax
from qsl.language.environment import Given, Written
from qsl.language.formulas import unknown_call
from qsl.language.routes import plain

if TYPE_CHECKING:
    from qsl.language.binding import Binder

CORNER_LIMIT = 500
_HEADINGS = ("heading", "theta", "yaw")
# The end of a column's name, as in `yaw [deg]` and `yaw_deg`.
DEGREES = re.compile(r"([(\[]\s*(°|degs?|degrees?)\s*[)\]]|_(degs?|degrees?))\s*$", re.I)

# Where ROS keeps the position and the quaternion in a Pose, a PoseStamped, an Odometry and a Transform.
_ROS_LAYOUTS = (
    ("position", "orientation"),
    ("pose.position", "pose.orientation"),
    ("pose.pose.position", "pose.pose.orientation"),
    ("translation", "rotation"),
)
_ANGLES = ("heading", *TILTS)
_MOTIONS = ("velocity", "speed")
_POSITIONAL = {
    "point": AXES,
    "pose": ("x", "y", "heading"),
    "box": AXES,
    "circle": ("x", "y", "radius"),
    "interval": ("lo", "hi"),
}
_KEYWORDS = {
    "point": (*AXES, "velocity"),
    "pose": (*AXES, *_ANGLES, *_MOTIONS),
    "box": (*AXES, "size", "heading", *_MOTIONS),
    "circle": ("x", "y", "radius", "heading", *_MOTIONS),
    "interval": ("lo", "hi"),
}
_NEEDED = {"interval": ("lo", "hi"), "box": ("x", "y", "size"), "circle": ("x", "y", "radius")}


def lower_object(binder: Binder, written: Written) -> Body:
    written = written.resolved()
    match written.expression:
        case Given(body=body):
            return body
        case syntax.Name() as name:
            binder.objects[str(name)] = _named(binder, written)
            return binder.objects[str(name)]
        case syntax.Call(name=name) if str(name) not in calls.FUNCTIONS:
            raise unknown_call(written)
        case syntax.Call(name=name) if calls.FUNCTIONS[str(name)].gives == "object":
            return _declared(binder, written)
    raise Error("expected an object: a name, or a point, pose, box, circle, polygon or interval")


def _named(binder: Binder, written: Written) -> Body:
    name = written.expression
    if len(name.parts) == 1 and (definition := written.definition("object", "formula")):
        if definition.kind == "formula":
            raise Error(f"expected an object, but {name} is a formula")
        return replace(binder.body(written.body_of(definition)), name=str(name))
    if str(name) not in binder.undeclared:
        binder.undeclared[str(name)] = found_by_columns(binder, name) or _built_in(binder, written)
    return binder.undeclared[str(name)]


def _built_in(binder: Binder, written: Written) -> Body:
    name, names = str(written.expression), binder.signals.names
    if name == "ground":
        return bodies.ground()
    definitions = written.environment.scope.definitions.values()
    known = [str(each.name) for each in definitions if each.kind == "object" and str(each.name) != name]
    known += [column[:-2] for column in names.all if column.lower().endswith((".x", "/x"))]
    hint = suggestion(name, [*known, "ground"])
    if not hint and "." in name:  # a path cannot be declared, so say what the log has instead
        names.require(binder.routes.of_name(name).path)
    name = plain(name)
    hint = hint or f"; declare it, as in: object {name} = point(x: ..., y: ...)"
    raise Error(f"no object {name}: {names.owner} has no {name}.x or {name}.lo{hint}")


def _find(binder: Binder, name: syntax.Name, part: str) -> str | None:
    return binder.signals.find(f"{name}.{part}", name.place)


def _columns(binder: Binder, name: syntax.Name, prefix: str, *parts: str) -> dict[str, core.Term]:
    """Those of the parts that the log has, as NAME.PREFIXPART."""
    found = {part: _find(binder, name, prefix + part) for part in parts}
    return {
        part: binder.signals.column(syntax.Name(name.place, (column,)))
        for part, column in found.items()
        if column
    }


def found_by_columns(binder: Binder, name: syntax.Name) -> Body | None:
    if binder.signals.is_open and str(name) == "ground":
        return None
    columns = partial(_columns, binder, name)
    parts = columns("", *AXES, *(f"size_{axis}" for axis in AXES), "lo", "hi")
    parts |= _angles(binder, name)
    placing = (term for part, term in parts.items() if part not in TILTS)
    listed = ", ".join(str(signal.channel) for signal in core.signals(*placing))
    if binder.signals.is_open and parts:
        line = {LINE: Extent.of_interval(parts["lo"], parts["hi"])}
        solid = _solid(str(name), parts, "")
        return replace(solid, description="free", extents={**solid.extents, **line}, is_open=True)
    if name.parts[-1] in ("orientation", "rotation") and (angles := _quaternion(binder, name, "")):
        return _solid(str(name), angles, "from a quaternion")
    if "lo" in parts and "hi" in parts:
        line = {LINE: Extent.of_interval(parts["lo"], parts["hi"])}
        return Body(str(name), f"an interval from {listed}", line)
    if _extents(parts):
        return _solid(str(name), parts, f"from {listed}")
    for position, orientation in _ROS_LAYOUTS:
        if centre := columns(f"{position}.", *AXES):
            angles = _quaternion(binder, name, f"{orientation}.")
            return _solid(str(name), centre | angles, f"from {name}.{position}")
    angles = _quaternion(binder, name, "orientation.")  # as in an Imu
    return _solid(str(name), angles, f"from {name}.orientation") if angles else None


def _angles(binder: Binder, name: syntax.Name) -> dict[str, core.Term]:
    """Heading, roll and pitch in radians, from columns of angles or from those of a quaternion."""
    angles = _quaternion(binder, name, "q")
    for part, angle in reversed(_columns(binder, name, "", *_HEADINGS, *TILTS).items()):
        angles[part if part in TILTS else "heading"] = _in_radians(angle, _find(binder, name, part) or "")
    return angles


def _in_radians(angle: core.Term, column: str) -> core.Term:
    return algebra.scale(angle, math.pi / 180) if DEGREES.search(column) else angle


def _quaternion(binder: Binder, name: syntax.Name, prefix: str) -> dict[str, core.Term]:
    parts = _columns(binder, name, prefix, *"xyzw")
    return attitude.angles(**parts) if len(parts) == 4 else {}


def _extents(parts: Mapping[str, core.Term]) -> dict[str, Extent]:
    """Trackers write -1 for a size that they do not know."""
    sizes = {axis: parts.get(f"size_{axis}", algebra.ZERO) for axis in AXES if axis in parts}
    return {
        axis: Extent.around(parts[axis], algebra.unless_negative(size, size)) for axis, size in sizes.items()
    }


def _solid(name: str, parts: Mapping[str, core.Term], origin: str) -> Body:
    extents = _extents(parts)
    kind = "pose" if "heading" in parts else "point"
    if not all(extent.is_flat for extent in extents.values()):
        kind = "box"
    what = f"a {kind}{'' if 'z' in extents else ' in the plane'}" if extents else "an orientation"
    tilts = {part: parts[part] for part in TILTS if part in parts}
    return Body(plain(name), plain(f"{what} {origin}"), extents, parts.get("heading"), tilts=tilts)


def _declared(binder: Binder, written: Written) -> Body:
    call = written.expression
    kind, text = str(call.name), " ".join(call.place.text.split())
    if kind == "tf":
        names = [frame.resolved().expression for frame in calls.arguments(written, 2, 3)]
        if not all(isinstance(frame, syntax.Text) for frame in names):
            raise Error(f"tf takes the names of two frames, as in {calls.FUNCTIONS['tf'].usage}")
        parent, child, *topic = (frame.value for frame in names)
        parts = {part: binder.signals.transform(parent, child, part, *topic) for part in (*AXES, *_ANGLES)}
        return _solid(text, parts, f"from {text}")
    if kind == "relative":
        seen = frames.relative(*map(binder.body, calls.arguments(written, 2)))
        return replace(_solid(text, seen, f"from {text}"), is_relative=True)
    if kind == "interval":
        ends = _parts(binder, written, kind, None)
        line = Extent.of_interval(ends["lo"], ends["hi"])
        if isinstance(line.size, core.Scalar) and line.size.value < 0:
            raise Error("an interval's lo cannot be above its hi")
        return Body(text, f"declared as {text}", {LINE: line})
    carrier = _carrier(binder, written, kind)
    if kind == "polygon":
        body = _polygon(binder, written, carrier)
    else:
        body = _shaped(text, kind, _parts(binder, written, kind, carrier))
    velocity = _velocity(binder, written, body, carrier)
    return replace(body, velocity=velocity, is_relative=bool(carrier and carrier.is_relative))


def _carrier(binder: Binder, written: Written, kind: str) -> Body | None:
    """The object at whose place a shape is put, as in box(robot, size: 1)."""
    given = [written.part(argument) for argument in written.expression.arguments]
    if kind == "polygon":
        is_carried = len(given) > 3 and not isinstance(given[0].resolved().expression, syntax.Tuple)
    else:
        is_carried = len(given) == 1
    return binder.body(given[0]) if is_carried else None


def _shaped(text: str, kind: str, parts: Mapping[str, core.Term]) -> Body:
    if kind == "circle":
        if isinstance(radius := parts["radius"], core.Scalar) and radius.value < 0:
            raise Error("a circle's radius cannot be negative")
        return replace(bodies.circle(text, (parts["x"], parts["y"]), radius), heading=parts.get("heading"))
    body = _solid(text, parts, f"declared as {text}")
    return frames.turned(body) if kind == "box" and body.heading and not body.is_point else body


def _polygon(binder: Binder, written: Written, carrier: Body | None) -> Body:
    given = calls.arguments(written, 3, sys.maxsize, _MOTIONS)
    pairs = [_components(binder, corner) for corner in (given[1:] if carrier else given)]
    if len(pairs) > CORNER_LIMIT or any(len(pair) != 2 for pair in pairs):
        raise Error(f"a polygon has up to {CORNER_LIMIT} corners, each written as (x, y)")
    corners = tuple((x, y) for x, y in pairs)
    return (
        frames.placed("the polygon", corners, carrier) if carrier else bodies.polygon("the polygon", corners)
    )


def _velocity(binder: Binder, written: Written, body: Body, carrier: Body | None) -> bodies.Point | None:
    given = {str(keyword.name): written.part(keyword.value) for keyword in written.expression.keywords}
    if "velocity" in given and "speed" in given:
        raise Error("give a velocity or a speed, not both")
    if "speed" in given:
        speed, heading = binder.term(given["speed"]), body.facing()
        x, y = (algebra.multiply(speed, algebra.unary(function, heading)) for function in ("cos", "sin"))
        return x, y
    if "velocity" in given:
        if len(components := _components(binder, given["velocity"])) != 2:
            raise Error(
                "a velocity is written as (vx, vy), along the world's axes; speed: is along the heading"
            )
        return components[0], components[1]
    return carrier.velocity if carrier and given.keys().isdisjoint("xy") else None


def _parts(binder: Binder, written: Written, kind: str, carrier: Body | None) -> dict[str, core.Term]:
    positional = calls.arguments(written, 0, len(_POSITIONAL[kind]), _KEYWORDS[kind])
    parts = _position(carrier, with_angles=kind != "point") if carrier else {}
    given = {} if carrier else dict(zip(_POSITIONAL[kind], positional, strict=False))
    for keyword in written.expression.keywords:
        if str(keyword.name) in given:
            raise Error(f"{keyword.name} is given twice", keyword.name.place)
        given[str(keyword.name)] = written.part(keyword.value)
    parts |= {part: binder.term(value) for part, value in given.items() if part not in ("size", *_MOTIONS)}
    for part in given.keys() & set(_ANGLES):
        if isinstance(angle := parts[part], core.Text):
            parts[part] = _in_radians(angle, str(core.signals(angle)[0].channel))
    if lacking := [part for part in _NEEDED.get(kind, "xy") if part not in parts and part not in given]:
        raise Error(f"this {kind} needs {' and '.join(lacking)}, as in {calls.FUNCTIONS[kind].usage}")
    if kind == "box":
        parts = _sized(parts, _components(binder, given["size"]), "z" in given)
    return parts


def _position(body: Body, with_angles: bool) -> dict[str, core.Term]:
    parts = {axis: body.centre(axis) for axis in AXES if axis in body.extents}
    angles = {**body.tilts, "heading": body.heading} if body.heading else body.tilts
    return {**parts, **angles} if with_angles else parts


def _sized(parts: dict[str, core.Term], sizes: list[core.Term], has_own_z: bool) -> dict[str, core.Term]:
    # A box with two sizes that is put at another object's place is that object's footprint.
    if len(sizes) == 2 and not has_own_z:
        parts.pop("z", None)
    axes = [axis for axis in AXES if axis in parts]
    if len(sizes) not in (1, len(axes)):
        raise Error(f"this box has {len(axes)} coordinates but {len(sizes)} sizes")
    if any(isinstance(size, core.Scalar) and size.value < 0 for size in sizes):
        raise Error("a box's size cannot be negative")
    return parts | {f"size_{axis}": sizes[index % len(sizes)] for index, axis in enumerate(axes)}


def _components(binder: Binder, written: Written) -> list[core.Term]:
    several = written.resolved()
    if isinstance(several.expression, syntax.Tuple):
        return [binder.term(several.part(item)) for item in several.expression.items]
    return [binder.term(written)]
