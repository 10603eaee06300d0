"""The meaning of an expression that stands where an object must: declared, or found by its columns."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import AXES, LINE, Body, Extent, algebra, bodies, frames
from qsl.errors import Error, suggestion
from qsl.language import calls, syntax
from qsl.language.environment import Given, Written
from qsl.language.formulas import unknown_call

if TYPE_CHECKING:
    from qsl.language.binding import Binder

CORNER_LIMIT = 500
_HEADINGS = ("heading", "theta", "yaw")
_DEGREES = re.compile(r"[(\[]\s*(°|deg|degs|degrees?)\s*[)\]]\s*$", re.I)

# Where ROS keeps the position and the quaternion in a Pose, a PoseStamped, an Odometry and a Transform.
_ROS_LAYOUTS = (
    ("position", "orientation"),
    ("pose.position", "pose.orientation"),
    ("pose.pose.position", "pose.pose.orientation"),
    ("translation", "rotation"),
)
_POSITIONAL = {"point": AXES, "pose": ("x", "y", "heading"), "box": AXES, "interval": ("lo", "hi")}
_KEYWORDS = {
    "point": AXES,
    "pose": (*AXES, "heading"),
    "box": (*AXES, "size", "heading"),
    "interval": ("lo", "hi"),
}


def lower_object(binder: Binder, written: Written) -> Body:
    written = written.resolved()
    match written.expression:
        case Given(body=body):
            return body
        case syntax.Name(parts=(head, *rest)) as name:
            if not rest and (definition := written.definition("object")):
                body = replace(binder.body(written.body_of(definition)), name=head)
            elif not rest and (definition := written.definition("formula")):
                raise Error(f"expected an object, but {name} is a formula")
            else:
                if str(name) not in binder.undeclared:
                    binder.undeclared[str(name)] = found_by_columns(binder, name) or _built_in(
                        binder, written
                    )
                body = binder.undeclared[str(name)]
            binder.objects[body.name] = body
            return body
        case syntax.Call(name=name) if str(name) not in calls.FUNCTIONS:
            raise unknown_call(written)
        case syntax.Call(name=name) if calls.FUNCTIONS[str(name)].gives == "object":
            return _declared(binder, written)
    raise Error("expected an object: a name, or a point, pose, box, interval or polygon")


def _built_in(binder: Binder, written: Written) -> Body:
    name, names = str(written.expression), binder.signals.names
    if name == "ground":
        return bodies.ground()
    definitions = written.environment.scope.definitions.values()
    known = [str(each.name) for each in definitions if each.kind == "object" and str(each.name) != name]
    known += [column[:-2] for column in names.all if column.lower().endswith((".x", "/x"))]
    hint = suggestion(name, [*known, "ground"])
    if not hint and "." in name:  # a path cannot be declared, so say what the log has instead
        names.require(name)
    hint = hint or f"; declare it, as in: object {name} = point(x: ..., y: ...)"
    raise Error(f"no object {name}: {names.owner} has no {name}.x or {name}.lo{hint}")


def _columns(binder: Binder, name: syntax.Name, prefix: str, *parts: str) -> dict[str, core.Term]:
    """Those of the parts that the log has, as NAME.PREFIXPART."""
    found = {part: binder.signals.names.find(f"{name}.{prefix}{part}", name.place) for part in parts}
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
    if heading := _heading(binder, name):
        parts["heading"] = heading
    listed = ", ".join(str(signal.channel) for signal in core.signals(*parts.values()))
    if binder.signals.is_open and parts:
        line = {LINE: Extent.of_interval(parts["lo"], parts["hi"])}
        return Body(str(name), "free", {**_extents(parts), **line}, heading, is_open=True)
    if "lo" in parts and "hi" in parts:
        line = {LINE: Extent.of_interval(parts["lo"], parts["hi"])}
        return Body(str(name), f"an interval from {listed}", line)
    if _extents(parts):
        return _solid(str(name), parts, f"from {listed}")
    for position, orientation in _ROS_LAYOUTS:
        if parts := columns(f"{position}.", *AXES):
            if len(quaternion := columns(f"{orientation}.", *"xyzw")) == 4:
                parts["heading"] = _yaw(**quaternion)
            return _solid(str(name), parts, f"from {name}.{position}")
    return None


def _heading(binder: Binder, name: syntax.Name) -> core.Term | None:
    """In radians, from a column of angles or from those of a quaternion."""
    for part in _HEADINGS:
        if angle := _columns(binder, name, "", part).get(part):
            in_degrees = _DEGREES.search(binder.signals.names.require(f"{name}.{part}"))
            return algebra.scale(angle, math.pi / 180) if in_degrees else angle
    quaternion = _columns(binder, name, "q", *"xyzw")
    return _yaw(**quaternion) if len(quaternion) == 4 else None


def _yaw(x: core.Term, y: core.Term, z: core.Term, w: core.Term) -> core.Term:
    times, plus = algebra.multiply, algebra.add
    sine = algebra.scale(plus(times(w, z), times(x, y)), 2)
    cosine = algebra.subtract(plus(times(w, w), times(x, x)), plus(times(y, y), times(z, z)))
    return algebra.binary("atan2", sine, cosine)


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
    description = f"a {kind}{'' if 'z' in extents else ' in the plane'} {origin}"
    return Body(name, description, extents, parts.get("heading"))


def _declared(binder: Binder, written: Written) -> Body:
    call = written.expression
    kind, text = str(call.name), " ".join(call.place.text.split())
    if kind == "polygon":
        corners = [
            _components(binder, corner) for corner in calls.arguments(written, 3, len(call.arguments) + 3)
        ]
        if len(corners) > CORNER_LIMIT or any(len(corner) != 2 for corner in corners):
            raise Error(f"a polygon has up to {CORNER_LIMIT} corners, each written as (x, y)")
        return bodies.polygon("the polygon", tuple((x, y) for x, y in corners))
    if kind == "tf":
        names = [frame.resolved().expression for frame in calls.arguments(written, 2, 3)]
        if not all(isinstance(frame, syntax.Text) for frame in names):
            raise Error(f"tf takes the names of two frames, as in {calls.FUNCTIONS['tf'].usage}")
        parent, child, *topic = (frame.value for frame in names)
        parts = {part: binder.signals.transform(parent, child, part, *topic) for part in (*AXES, "heading")}
        return _solid(text, parts, f"from {text}")
    given = _parts(binder, written, kind)
    if kind == "interval":
        line = Extent.of_interval(given["lo"], given["hi"])
        if isinstance(line.size, core.Scalar) and line.size.value < 0:
            raise Error("an interval's lo cannot be above its hi")
        return Body(text, f"declared as {text}", {LINE: line})
    body = _solid(text, given, f"declared as {text}")
    return frames.turned(body) if kind == "box" and body.heading and not body.is_point else body


def _parts(binder: Binder, written: Written, kind: str) -> dict[str, core.Term]:
    call = written.expression
    positional = calls.arguments(written, 0, len(_POSITIONAL[kind]), _KEYWORDS[kind])
    parts: dict[str, core.Term] = {}
    if len(positional) == 1 and kind != "interval":
        parts = _position(binder.body(positional.pop()), with_heading=kind != "point")
    given = dict(zip(_POSITIONAL[kind], positional, strict=False))
    for keyword in call.keywords:
        if str(keyword.name) in given:
            raise Error(f"{keyword.name} is given twice", keyword.name.place)
        given[str(keyword.name)] = written.part(keyword.value)
    parts |= {part: binder.term(value) for part, value in given.items() if part != "size"}
    needed = {"interval": ("lo", "hi"), "box": ("x", "y", "size")}.get(kind, ("x", "y"))
    if lacking := [part for part in needed if part not in parts and part not in given]:
        raise Error(f"this {kind} needs {' and '.join(lacking)}, as in {calls.FUNCTIONS[kind].usage}")
    if kind == "box":
        parts = _sized(parts, _components(binder, given["size"]), "z" in given)
    return parts


def _position(body: Body, with_heading: bool) -> dict[str, core.Term]:
    parts = {axis: body.centre(axis) for axis in AXES if axis in body.extents}
    return parts | {"heading": body.heading} if body.heading and with_heading else parts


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
