"""From a message to one reading, by a plan that `fields.reading` has checked against the message's type."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from .frames import IDENTITY, Vector, rotated, yaw

_REDUCTIONS: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "sum": sum,
    "mean": lambda entries: sum(entries) / len(entries),
}


class Unmentioned(Exception):
    """The message has no entry with the key. Another publisher's may."""


def read(plan: dict[str, Any], message: Any, mounting: Vector = IDENTITY) -> float | str | None:
    """`mounting` turns a laser's frame into the one that the plan's degrees are in."""
    try:
        value = _follow(plan, message, mounting)
    except IndexError:
        return None
    if plan["kind"] == "text":
        return str(value)
    number = _reduced(plan, value) if plan["reduction"] else _number(plan["kind"], value)
    return number if math.isfinite(number) else None


def _follow(plan: dict[str, Any], value: Any, mounting: Vector) -> Any:
    owners = []
    for operation, *arguments in plan["steps"]:
        if operation == "field":
            owners.append(value)
            value = getattr(value, arguments[0])
        elif operation == "index":
            value = value[arguments[0]]
        elif operation == "slice":
            value = value[slice(*arguments)]
        elif operation == "key":
            value = value[_position(arguments[0], [getattr(entry, arguments[1]) for entry in value])]
        elif operation == "named":
            key, depth, names = arguments
            value = value[_position(key, getattr(owners[depth], names))]
        elif operation == "range":
            value = _distance(value, owners[-1].min_range, owners[-1].max_range)
        else:
            value = _scan(owners[-1], plan["degrees"], mounting)
    return value


def _position(key: str, names: Sequence[str]) -> int:
    if key not in names:
        raise Unmentioned
    return names.index(key)


def _number(kind: str, value: Any) -> float:
    if kind == "yaw":
        return yaw(value.x, value.y, value.z, value.w)
    if kind == "seconds":
        return float(value.sec + value.nanosec / 1e9)
    try:
        return float(value[0] if isinstance(value, bytes) else value)
    except ValueError:  # text that is no number
        return math.nan


def _reduced(plan: dict[str, Any], values: Any) -> float:
    reduction, wrappers = plan["reduction"], plan["wrappers"]
    if reduction == "length" and not wrappers:
        return float(len(values))
    entries = [_number("number", each) for each in values]
    if "abs" in wrappers:
        entries = list(map(abs, entries))
    kept = [each for each in entries if each == each and (each or "nonzero" not in wrappers)]
    if len(kept) < len(entries) and not {"valid", "nonzero"}.intersection(wrappers):
        return math.nan
    if reduction == "length":
        return float(len(kept))
    if not kept:
        return 0.0 if reduction == "sum" and not entries else math.nan
    return _REDUCTIONS[reduction](kept)


def _scan(scan: Any, degrees: list[float] | None, mounting: Vector) -> list[float]:
    ranges, least, most = scan.ranges, scan.range_min, scan.range_max
    if degrees:
        rays = _rays(scan.angle_min, scan.angle_increment, len(ranges), *degrees, mounting)
        ranges = [ranges[ray] for ray in rays]
    return [_distance(each, least, most) for each in ranges]


@lru_cache(maxsize=64)
def _rays(first: float, step: float, count: int, low: float, high: float, mounting: Vector) -> list[int]:
    """Those that point between two bearings. A laser may be mounted upside down as well as turned."""
    ahead, left = rotated(mounting, (1.0, 0.0, 0.0)), rotated(mounting, (0.0, 1.0, 0.0))
    slack = 1e-3  # the angles are single precision
    inside = []
    for ray in range(count):
        cos, sin = math.cos(first + step * ray), math.sin(first + step * ray)
        bearing = math.degrees(math.atan2(cos * ahead[1] + sin * left[1], cos * ahead[0] + sin * left[0]))
        if (bearing - low + slack) % 360 <= high - low + 2 * slack:
            inside.append(ray)
    return inside


def _distance(measured: float, least: float, most: float) -> float:
    """As in REP 117: -inf is too near, +inf is no return, and anything else beyond the limits is invalid."""
    if math.isinf(measured):
        return most if measured > 0 else 0.0
    return measured if least <= measured <= most else math.nan
