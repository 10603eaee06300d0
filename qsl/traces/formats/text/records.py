"""JSON lines: an object a row."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats.table import Fetched, Stamps, TabularLog
from qsl.traces.series import Flattened, Integers, Stored, from_python
from qsl.traces.timeaxis import Where

_LISTS = frozenset({list, Flattened})
_NESTED = frozenset({dict, list})
SPECIAL = {word: float(word) for word in ("NaN", "nan", "Infinity", "-Infinity", "inf", "-inf")}


def parse(line: str, owner: str, number: int) -> dict[str, Any] | None:
    """A line's values by their dotted names, or None for a blank line or a comment."""
    if not line.strip() or line.startswith(("#", "//")):
        return None
    try:
        record = json.loads(line)
        if type(record) is not dict:
            raise Error(f"{owner}:{number}: each line must be one JSON object, in braces")
        return flatten(record)
    except json.JSONDecodeError as error:
        raise Error(
            f"{owner}:{number}:{error.pos + 1}: this line is not one whole JSON object ({error.msg})"
        ) from None
    except (RecursionError, ValueError):
        raise Error(f"{owner}:{number}: the nesting is too deep, or a number too long") from None


def flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """An object's values by their dotted names. A field of the objects in a list is a list."""
    if not prefix and _NESTED.isdisjoint(map(type, record.values())):
        return record
    flat = {}
    for key, value in record.items():
        if type(value) not in _NESTED:
            flat[prefix + key] = value
        elif type(value) is dict:
            flat.update(flatten(value, f"{prefix}{key}."))
        elif any(type(item) is dict for item in value):
            items = [flatten(item, f"{prefix}{key}.") if type(item) is dict else {} for item in value]
            for name in {name: None for item in items for name in item}:
                flat[name] = _joined([item.get(name) for item in items])
        else:
            flat[prefix + key] = _joined(value)
    return flat


def _joined(values: list[Any]) -> list[Any]:
    if _LISTS.isdisjoint(map(type, values)):
        return values
    return Flattened(
        entry for value in values for entry in (_joined(value) if type(value) in _LISTS else [value])
    )


def outers(name: str) -> list[str]:
    """The paths that a name lies under: a and a.b for a.b.c."""
    return [name[:position] for position, letter in enumerate(name) if letter == "."]


class JsonLines(TabularLog):
    """Any line may bring a new signal, so the file is gone through once for its names."""

    def __init__(
        self, path: Path, name: str, time: str | None, rate: float | None, encoding: str | None = None
    ) -> None:
        self._path, self.name, self._encoding = path, name, encoding
        self._lines = array("q")  # each row's
        columns: dict[str, Any] = {}
        lists: set[str] = set()
        for number, record in self._records():
            self._lines.append(number)
            columns.update(record)
            if not _LISTS.isdisjoint(map(type, record.values())):
                lists.update(key for key, value in record.items() if type(value) in _LISTS)
        if not columns:
            raise Error(f"{name} is empty")
        # An empty list of objects is a sample of every field that such objects have.
        self._emptied_by = {key: [outer for outer in outers(key) if outer in lists] for key in lists}
        self._groups = groups = {outer for found in self._emptied_by.values() for outer in found}
        super().__init__(name, (key for key in columns if key not in groups), lists - groups, time, rate)

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        from qsl.traces.formats.text.blocks import blocks, decode

        number = 0
        for block in blocks(self._path, self._encoding):
            for line in decode(block, self.name, number + 1):
                number += 1
                if (record := parse(line, self.name, number)) is not None:
                    yield number, record

    def _where(self, row: int) -> str:
        return f"{self.name}:{self._lines[row]} (row {row})"

    def _fetch(self, columns: list[str], time: str | None) -> Fetched:
        stored, stamps = {}, None
        for key, rows, values in self._gathered(dict.fromkeys([*columns, *filter(None, [time])])):
            if len(rows) < len(self._lines):
                by_row = dict(zip(rows.tolist(), values, strict=True))
                values = list(map(by_row.get, range(len(self._lines))))
            if key == time:
                stamps = self._stamps(key, values)
            if key != time or key in columns:
                stored[key] = self._column(key, values, self._where)
        return Fetched(len(self._lines), stored, stamps)

    def samples(self) -> Iterator[tuple[str, Integers, Stored | Error]]:
        """Each column's rows, and its values on those alone: where keys vary, most cells are empty."""
        for key, rows, values in self._gathered(self.columns):
            yield key, rows, self._column(key, values, partial(self._where_among, rows))

    def _where_among(self, rows: Integers, position: int) -> str:
        return self._where(int(rows[position]))

    def _gathered(self, keys: Iterable[str]) -> Iterator[tuple[str, Integers, list[Any]]]:
        """For each key, the rows that have a value for it, and those values."""
        wanted = {name for key in keys for name in (key, *self._emptied_by.get(key, ()))}
        rows: dict[str, array[int]] = defaultdict(lambda: array("q"))
        values: dict[str, list[Any]] = defaultdict(list)
        row = -1
        for row, (_, record) in enumerate(self._records()):
            for key in record.keys() & wanted:
                if (value := record[key]) is not None or key in self._groups:
                    rows[key].append(row)
                    values[key].append(value)
        if row + 1 != len(self._lines):
            raise Error(f"{self.name} changed while it was being read")
        for key in keys:
            found, own = np.array(rows[key], np.int64), values.pop(key, [])
            if emptied := [np.array(rows[outer], np.int64) for outer in self._emptied_by.get(key, ())]:
                by_row = dict(zip(found.tolist(), own, strict=True))
                found = np.unique(np.concatenate([found, *emptied]))
                own = [by_row.get(each, []) for each in found.tolist()]
            yield key, found, own

    def _column(self, key: str, values: list[Any], where: Where) -> Stored | Error:
        if str in map(type, values):  # strict JSON has no other way to write these
            values = [SPECIAL.get(value, value) if type(value) is str else value for value in values]
        try:
            if exact.refusal(key, values, key):
                row = next(row for row, value in enumerate(values) if exact.first_too_large(value))
                return Error(f"{where(row)}: {exact.refusal(key, values[row], key)}")
            return from_python(values, key, where)
        except Error as error:
            return error

    def _stamps(self, key: str, values: list[Any]) -> Stamps:
        if set(map(type, values)) <= {int, float} and (stamps := np.array(values)).dtype.kind in "if":
            return Stamps(stamps)
        import pyarrow as pa

        from qsl.traces.formats import arrow

        texts = arrow.texts([None if value is None else str(value) for value in values])
        return arrow.stamps(pa.chunked_array([texts]), key, self._where)
