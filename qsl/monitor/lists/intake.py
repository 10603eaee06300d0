"""Checks the entries of an array that a quantifier reads, before any of its row is used."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qsl.monitor.inputs import Kind, checked
from qsl.monitor.seen import is_list
from qsl.traces.formats.text.records import SPECIAL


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
