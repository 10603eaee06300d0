"""JSON lines: an object a row."""

from __future__ import annotations

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats.table import Fetched, Stamps, TabularLog
from qsl.traces.series import Integers, Stored, from_python, members, offsets_of, runs
from qsl.traces.structures import Field, Structure, field_of
from qsl.traces.timeaxis import Where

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
    """An object's values by their dotted names. Lists stay whole."""
    if not prefix and dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        if type(value) is dict:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def outers(name: str) -> list[str]:
    """The paths that a name lies under: a and a.b for a.b.c."""
    return [name[:position] for position, letter in enumerate(name) if letter == "."]


def _note_lists(structure: Structure, record: dict[str, Any], where: str) -> None:
    try:
        for key, value in record.items():
            if type(value) is list:
                structure.note(key, [value])
    except RecursionError:
        raise Error(f"{where}: the nesting is too deep") from None


class SparseColumns:
    """Each column's name, rows, and values on those rows alone: where keys vary, most cells are empty."""

    def __init__(self, columns: Iterable[tuple[str, Integers, Stored | Error]]) -> None:
        self.all = list(columns)

    @cached_property
    def _cells_by_row(self) -> tuple[Integers, Integers, Integers]:
        """Where each row's cells start, then each cell's column and its position in that."""
        counts = np.array([len(rows) for _, rows, _ in self.all])
        rows = np.concatenate([rows for _, rows, _ in self.all])
        order = np.argsort(rows, kind="stable")
        columns = np.repeat(np.arange(len(counts)), counts)[order]
        return offsets_of(np.bincount(rows)), columns, order - offsets_of(counts)[columns]

    def on(self, rows: Integers) -> Iterator[tuple[str, Integers, Stored | Error]]:
        """The columns that have values on these rows, as if the table had no other rows."""
        offsets, columns, positions = self._cells_by_row
        starts, stops = offsets.take(rows, mode="clip"), offsets.take(rows + 1, mode="clip")
        cells, owners = runs(starts, stops - starts), np.repeat(np.arange(len(rows)), stops - starts)
        for column, own in members(columns[cells]).items():
            name, _, stored = self.all[column]
            yield (
                name,
                owners[own],
                stored if isinstance(stored, Error) else stored.take(positions[cells[own]]),
            )


class JsonLines(TabularLog):
    """Any line may bring a new signal, so the file is gone through once for its names."""

    def __init__(
        self, path: Path, name: str, time: str | None, rate: float | None, encoding: str | None = None
    ) -> None:
        self._path, self.name, self._encoding = path, name, encoding
        self._lines = array("q")  # each row's
        columns: dict[str, Any] = {}
        structure = Structure()
        for number, record in self._records():
            self._lines.append(number)
            columns.update(record)
            if list in map(type, record.values()):
                _note_lists(structure, record, f"{name}:{number}")
        if not columns:
            raise Error(f"{name} is empty")
        self._fields = fields = structure.fields
        inside = structure.by_column()
        keys = [key for column in columns for key in inside.get(column, [column])]
        super().__init__(
            name, dict.fromkeys(keys), {key: one.lists for key, one in fields.items()}, time, rate
        )
        self.names.empty_lists = structure.empty_lists

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        from qsl.traces.formats.text.blocks import blocks, decode

        number = 0
        for block in blocks(self._path, self._encoding):
            for line in decode(block, self.name, number + 1):
                number += 1
                if (record := parse(line, self.name, number)) is not None:
                    yield number, record

    def where(self, row: int) -> str:
        return f"{self.name}:{self._lines[row]} (row {row})"

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        stored, stamps = {}, None
        for key, rows, values in self._gathered(dict.fromkeys([*columns, *filter(None, [time])])):
            if len(rows) < len(self._lines):
                by_row = dict(zip(rows.tolist(), values, strict=True))
                values = list(map(by_row.get, range(len(self._lines))))
            if key == time:
                stamps = self._stamps(key, values)
            if key != time or key in columns:
                stored[key] = self._column(key, values, self.where)
        return Fetched(len(self._lines), stored, stamps)

    @cached_property
    def sparse(self) -> SparseColumns:
        return SparseColumns(
            (key, rows, self._column(key, values, partial(self._where_among, rows)))
            for key, rows, values in self._gathered(self.columns)
        )

    def _where_among(self, rows: Integers, position: int) -> str:
        return self.where(int(rows[position]))

    def _gathered(self, keys: Iterable[str]) -> Iterator[tuple[str, Integers, list[Any]]]:
        """For each key, the rows that have a value for it, and those values."""
        wanted: dict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
        for key in keys:
            column, path, _ = self._fields.get(key, Field(key, (), ()))
            wanted[column].append((key, path))
            if path:  # a line may have one object where others have a list, which is reported
                wanted[key].append((key, ()))
        rows: dict[str, array[int]] = defaultdict(lambda: array("q"))
        values: dict[str, list[Any]] = defaultdict(list)
        row = -1
        for row, (_, record) in enumerate(self._records()):
            for column in record.keys() & wanted.keys():
                for key, path in wanted[column]:
                    if (value := field_of(record[column], path)) is not None:
                        rows[key].append(row)
                        values[key].append(value)
        if row + 1 != len(self._lines):
            raise Error(f"{self.name} changed while it was being read")
        for key in keys:
            yield key, np.array(rows[key], np.int64), values.pop(key, [])

    def _column(self, key: str, values: list[Any], where: Where) -> Stored | Error:
        if str in map(type, values):  # strict JSON has no other way to write these
            values = [SPECIAL.get(value, value) if type(value) is str else value for value in values]
        if key == self.identity and (str in map(type, values) or exact.refusal(key, values, key)):
            values = [None if value is None else str(value) for value in values]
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
        return arrow.stamps(pa.chunked_array([texts]), key, self.where)
