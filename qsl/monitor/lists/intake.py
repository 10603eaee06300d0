"""Checks the entries of an array that a quantifier reads, before any of its row is used."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qsl import core
from qsl.errors import Error
from qsl.monitor.inputs import Kind
from qsl.monitor.inputs import checked as checked
from qsl.monitor.seen import is_list
from qsl.traces.formats.text.records import SPECIAL

_READ_TEXT = (core.TextIs, core.TextHas)
_READ_ANYTHING = (core.Known, core.Age, core.Received, core.Frequency, core.Number)


def member_kinds(root: core.Node) -> dict[str, Kind]:
    """What the formula takes each array's entries for, if it needs one kind."""
    kinds: dict[str, Kind] = {}
    for node in core.walk(root):
        for member in (child for child in node.children if isinstance(child, core.Member)):
            name, kind = str(member.signal.channel), _kind(node, member)
            if kind != "either" and kinds.setdefault(name, kind) != kind:
                raise Error(f"{name} is used both as text and as a number", member.place)
    return kinds


def _kind(user: core.Node, member: core.Member) -> Kind:
    if isinstance(user, _READ_TEXT):
        return "text"
    if isinstance(user, core.Compare) and user.operator in ("==", "!="):
        return "either" if all(isinstance(side, core.Text) for side in user.children) else "number"
    if isinstance(user, core.Quantifier):
        return "number" if isinstance(user, core.Aggregate) and member is user.body else "either"
    return "either" if isinstance(user, _READ_ANYTHING) else "number"


def entries(value: Any, name: str, kind: Kind, row: int) -> list[Any]:
    """A copy, of floats, texts or further lists. What is missing is NaN."""
    items = list(value.tolist() if isinstance(value, np.ndarray) and value.dtype == np.float64 else value)
    if set(map(type, items)) <= {str if kind == "text" else float}:
        return items
    return [_entry(item, name, kind, row) for item in items]


def _entry(item: Any, name: str, kind: Kind, row: int) -> Any:
    if item is None:
        return math.nan
    if is_list(item):
        return entries(item, name, kind, row)
    if isinstance(item, dict):  # only its place in the list is wanted
        return math.nan
    if kind == "number" and type(item) is str:
        item = SPECIAL.get(item, item)
    return checked(item, f"an entry of {name}", kind, row)
