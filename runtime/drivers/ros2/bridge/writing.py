"""Puts values into a message, by plans that `fields.writing` has checked against its type."""

import math
from collections.abc import Callable
from typing import Any


def write(plan: dict[str, Any], message: Any, value: Any, make: Callable[[str], Any]) -> None:
    """`make` gives the class of a type, for the entries that an array gains."""
    _put(message, plan["steps"], plan["kind"], value, make)


def _put(owner: Any, steps: list[Any], kind: str, value: Any, make: Callable[[str], Any]) -> Any:
    if not steps:
        return _converted(owner, kind, value)
    operation, key, *entry = steps[0]
    if operation == "field":
        setattr(owner, key, _put(getattr(owner, key), steps[1:], kind, value, make))
        return owner
    entries = owner.tolist() if hasattr(owner, "tolist") else list(owner)
    while len(entries) <= key:
        entries.append(make(entry[0])() if "/" in entry[0] else _blank(kind))
    entries[key] = _put(entries[key], steps[1:], kind, value, make)
    return entries


def _blank(kind: str) -> Any:
    return _converted(None, kind, "" if kind == "text" else 0)


def _converted(old: Any, kind: str, value: Any) -> Any:
    if kind == "yaw":
        old.x, old.y, old.z, old.w = 0.0, 0.0, math.sin(value / 2), math.cos(value / 2)
        return old
    if kind == "seconds":
        old.sec, old.nanosec = divmod(round(value * 1e9), 10**9)
        return old
    if kind == "octet":
        return bytes([round(value)])
    converters: dict[str, Callable[[Any], Any]] = {"text": str, "boolean": bool, "integer": round}
    return converters.get(kind, float)(value)
