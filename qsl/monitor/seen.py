"""The signals of a stream, as far as its rows have shown them or its user has declared them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from qsl.errors import Error
from qsl.traces import Names
from qsl.traces.columns import Layout
from qsl.traces.formats.text.records import outers
from qsl.traces.structures import Field, Structure

OWNER = "the stream"
LISTS = (list, tuple, np.ndarray)


def is_list(value: object) -> bool:
    return isinstance(value, LISTS) and getattr(value, "ndim", 1) > 0


def declared(signals: Iterable[str]) -> Names:
    """`[]` marks each list on the way to a signal, as in `people[].pose.x`."""
    lists = {}
    for signal in signals:
        parts = signal.split("[]")
        lists["".join(parts)] = tuple("".join(parts[:depth]) for depth in range(1, len(parts)))
    return Layout(lists, {name: paths for name, paths in lists.items() if paths}, OWNER).names


class Seen:
    """Its rows have dotted keys and whole lists. `fields` are the signals in those lists."""

    def __init__(self) -> None:
        self.keys: dict[str, bool | None] = {}  # whether each is a list; None until it has had a value
        self.fields: dict[str, Field] = {}
        self.empty: set[str] = set()  # the lists that have yet to have an entry
        self._structure = Structure()

    def learn(self, row: Mapping[str, Any]) -> bool:
        """Says whether the row could change what a formula's names mean."""
        changed = has_lists = False
        for key, value in row.items():
            if self.keys.get(key) is None:
                changed |= key not in self.keys or is_list(value)
                self.keys[key] = None if value is None else is_list(value)
                if self.keys[key]:
                    self.empty.add(key)
            if self.keys[key] and is_list(value):
                has_lists = True
                self._note(key, value)
                if key in self.empty and len(value):
                    self.empty.remove(key)
                    changed = True
        if has_lists and (fields := self._structure.fields) != self.fields:
            self.fields, changed = fields, True
        return changed

    def _note(self, key: str, value: Any) -> None:
        if isinstance(value, np.ndarray):  # only its depth matters
            value = np.zeros([1] * value.ndim).tolist()
        try:
            self._structure.note(key, [value if type(value) is tuple else list(value)])
        except RecursionError:
            raise Error(f"the nesting of {key} is too deep") from None

    def layout(self) -> Layout:
        """A null or an empty list that turns out to stand for objects was never a signal itself."""
        groups = {outer for name in (*self.keys, *self.fields) for outer in outers(name)}
        names = [
            name
            for name in {**self.keys, **self.fields}
            if self.keys.get(name) is False or name not in groups
        ]
        return Layout(names, {name: self.fields[name].lists for name in names if name in self.fields}, OWNER)
