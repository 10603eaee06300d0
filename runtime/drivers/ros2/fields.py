"""Checks a path against a message's type, and gives the plan by which the bridge reads or writes it."""

import math
import re
from typing import Any, TypeAlias

from qsl.errors import Error, suggestion
from qsl.language.paths import Key, Path, Step, parse_path
from qsl.traces.names import KEY_FIELDS, NAME_LISTS
from runtime.drivers.ros2.layouts import Layouts, Slot

Plan: TypeAlias = dict[str, Any]

REDUCTIONS = ("min", "max", "mean", "sum", "length")
YAW, COUNT = "yaw", "count"

_WRAPPERS = ("valid", "nonzero", "abs")
_HEADINGS = (YAW, "heading")
_MOST_ENTRIES = 10_000  # that a path may add to an array
_SPECIAL = {("sensor_msgs/msg/LaserScan", "ranges"): "scan", ("sensor_msgs/msg/Range", "range"): "range"}
_QUATERNION = "geometry_msgs/msg/Quaternion"
_KINDS = {
    **dict.fromkeys(["float", "double", "long double"], "number"),
    **dict.fromkeys(["string", "wstring"], "text"),
    **dict.fromkeys(["builtin_interfaces/msg/Time", "builtin_interfaces/msg/Duration"], "seconds"),
    **{f"{sign}int{bits}": "integer" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{"boolean": "boolean", "octet": "octet", _QUATERNION: YAW},
}
_LIMITS: dict[str, tuple[float, float]] = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    **{"boolean": (0, 1), "octet": (0, 255), "float": (-3.4e38, 3.4e38)},
    **{name: (-(2**31), 2**31 - 1) for name, kind in _KINDS.items() if kind == "seconds"},
}


def parse(text: str) -> Path:
    try:
        # Within TOML's double quotes, single ones save the backslashes.
        return parse_path(re.sub(r"""\['([^'"]*)'\]""", r'["\1"]', text))
    except Error as error:
        raise Error(f"cannot read the field {text!r}: {error.diagnostics[0].message}") from None


def transform(path: Path) -> Plan:
    parts = {"x": 0, "y": 1, "z": 2, **dict.fromkeys(_HEADINGS, 3)}
    if path.functions or len(path.steps) != 1 or path.steps[0] not in parts:
        raise Error(f"a transform has the parts {', '.join(parts)}")
    return {"kind": "number", "frames": path.frames, "part": parts[str(path.steps[0])]}


def reading(
    layouts: Layouts, message: str, text: str, reduce: str | None = None, degrees: list[float] | None = None
) -> Plan:
    path = parse(text)
    steps, slot = _walk(layouts, message, path, is_read=True)
    functions = path.functions
    if reduce == YAW and slot != Slot(_QUATERNION):
        raise Error(f"{text} is not a quaternion, so it has no yaw")
    if reduce in (COUNT, "length"):
        functions = ("length", *functions)
    elif reduce in REDUCTIONS:
        functions = (reduce, "valid", *functions)
    if degrees is not None and steps[-1] != ["scan"]:
        raise Error("degrees goes only with the whole ranges of a LaserScan")
    plan = {"steps": steps, "degrees": degrees, "reduction": None}
    if functions == ("number",) and not slot.is_array and _KINDS.get(slot.type) == "text":
        return plan | {"kind": "number"}
    if functions or slot.is_array:
        _check_reduction(text, slot, functions)
        return plan | {"kind": "number", "reduction": functions[0], "wrappers": functions[1:]}
    return plan | {"kind": _kind(layouts, text, slot)}


def writing(layouts: Layouts, message: str, text: str) -> Plan:
    path = parse(text)
    is_plain = all(isinstance(step, str) or (isinstance(step, int) and step >= 0) for step in path.steps)
    if path.functions or not is_plain:
        raise Error(f"{text} cannot be set; choose entries by their numbers, from 0")
    steps, slot = _walk(layouts, message, path, is_read=False)
    if slot.is_array:
        raise Error(f"{text} is an array; choose an entry, as in {text}[0]")
    return {"steps": steps, "kind": _kind(layouts, text, slot), "type": slot.type, "path": text}


def unfit(plan: Plan, value: object, rounds: bool = False) -> str | None:
    """Why the field cannot take this value."""
    field = f"{plan['path']} ({plan['type']})"
    if plan["kind"] == "text":
        return None if isinstance(value, str) else f"{field} takes text, not {value}"
    if not isinstance(value, int | float):
        return f"{field} takes a number, not {value!r}"
    low, high = _LIMITS.get(plan["type"], (-math.inf, math.inf))
    if not (math.isfinite(value) and low <= value <= high):
        return f"{field} takes a number from {low:g} to {high:g}, not {value:g}"
    if plan["kind"] in ("integer", "octet", "boolean") and not rounds and value != round(value):
        return f"{field} takes a whole number, not {value:g}"
    return None


def overlap(one: Plan, other: Plan) -> bool:
    """Whether they set the same field, or one sets a part of the other's."""
    return all(mine == theirs for mine, theirs in zip(one["steps"], other["steps"], strict=False))


def _kind(layouts: Layouts, text: str, slot: Slot) -> str:
    if slot.type not in _KINDS:
        raise Error(
            f"{text} is a {slot.type}; name one of its fields ({', '.join(layouts.get(slot.type, ()))})"
        )
    return _KINDS[slot.type]


def _check_reduction(text: str, slot: Slot, functions: tuple[str, ...]) -> None:
    if not slot.is_array:
        raise Error(f"{text} is one value, so there is nothing to reduce")
    is_numeric = _KINDS.get(slot.type) in ("number", "integer", "octet", "boolean")
    if not is_numeric and functions != ("length",):
        raise Error(f"{text} is an array that cannot be reduced; choose an entry, or take its length")
    if not functions or functions[0] not in REDUCTIONS:
        raise Error(f"{text} is an array; choose an entry, or set reduce to one of {', '.join(REDUCTIONS)}")
    for name in set(functions[1:]).difference(_WRAPPERS):
        raise Error(f"only {', '.join(_WRAPPERS)} can stand inside a reduction, not {name}")


def _walk(layouts: Layouts, message: str, path: Path, is_read: bool) -> tuple[list[list[Any]], Slot]:
    if path.frames:
        raise Error("a transform is a sensor of its own, with no topic or type")
    steps: list[list[Any]] = []
    owners: list[str] = []  # the type of each message on the way
    slot, written = Slot(message), ""
    for position, step in enumerate(path.steps, 1):
        if not isinstance(step, str):
            if not slot.is_array:
                raise Error(f"{written.rpartition('.')[2]} is not an array")
            steps.append(_entry(layouts, owners, slot, step, is_read))
            slot = slot if isinstance(step, slice) else Slot(slot.type)
        elif not (slot == Slot(_QUATERNION) and step in _HEADINGS and position == len(path.steps)):
            owners.append(slot.type)
            slot, written = _field(layouts, slot, step, written), f"{written}.{step}".lstrip(".")
            steps.append(["field", step])
            if is_read and (special := _SPECIAL.get((owners[-1], step))):
                steps.append([special])
    return steps, slot


def _field(layouts: Layouts, owner: Slot, name: str, written: str) -> Slot:
    if owner.is_array:
        raise Error(f"{written} is an array; choose an entry, as in {written}[0].{name}")
    if owner.type not in layouts:
        raise Error(f"{written} has no fields")
    fields = layouts[owner.type]
    if name not in fields:
        hint = suggestion(name, fields) or f"; its fields are {', '.join(fields) or 'none'}"
        raise Error(f"{owner.type} has no field {name}{hint}")
    return fields[name]


def _entry(layouts: Layouts, owners: list[str], array: Slot, step: Step, is_read: bool) -> list[Any]:
    if isinstance(step, slice):
        return ["slice", step.start, step.stop]
    if isinstance(step, int):
        most = array.most or (math.inf if is_read else _MOST_ENTRIES)
        if not -most <= step < most:
            raise Error(f"there is no entry {step}: the array has at most {most} entries, counted from 0")
        return ["index", step] if is_read else ["index", step, array.type]
    assert isinstance(step, Key)
    for field in KEY_FIELDS:
        if layouts.get(array.type, {}).get(field) == Slot("string"):
            return ["key", step.text, field]
    for depth in reversed(range(len(owners))):
        for field in NAME_LISTS:
            names = layouts[owners[depth]].get(field)
            if names and names.is_array and names.type == "string" and "TrajectoryPoint" not in array.type:
                return ["named", step.text, depth, field]
    raise Error(f"{owners[-1]} has no list of names for this array, so choose an entry by its number")
