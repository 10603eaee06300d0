"""A CSV file as rows of numbers and text."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from acl.language import limits
from acl.language.syntax import Code, List, String
from qsl.errors import Error, Place, Source, suggestion

SUFFIXES = (".csv", ".tsv")
_SEPARATORS = "\t;,"  # a comma comes last, since it may be a decimal comma
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_SAMPLE = 50  # rows that settle the separator


class Table(NamedTuple):
    columns: tuple[str, ...]  # empty without a header
    rows: list[tuple[float | str, ...]]


class _Row(NamedTuple):
    cells: list[str]
    place: Place


def table_path(name: String) -> str:
    """Relative to the file in which the name is written."""
    folder = Path(name.place.source.name).parent if name.place else Path()
    return os.path.normpath(folder / name.value)


def named_tables(nodes: Sequence[Code]) -> Iterator[String]:
    waiting = list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        if isinstance(node, List):
            name = node.code[1] if node.head == "table" and len(node.code) > 1 else None
            if isinstance(name, String) and name.value.lower().endswith(SUFFIXES) and "\0" not in name.value:
                yield name
            waiting += reversed(node.code)


def read_table(source: Source, text_columns: Sequence[str] = ()) -> Table:
    separator = max(_SEPARATORS, key=lambda each: _rows_split(source, each))
    rows = _without_title(_within_limit(_rows(source, separator)))
    if not rows:
        raise Error("this table is empty; it needs at least a header", Place(source, 0, 0))
    has_header = all(_number(cell, separator) is None for cell in rows[0].cells)
    columns = tuple(rows[0].cells) if has_header else ()
    width, body = len(rows[0].cells), rows[1:] if has_header else rows
    for row in body:
        if len(row.cells) != width or not all(row.cells):
            filled = sum(map(bool, row.cells))
            raise Error(f"this row needs a value in each of {width} columns, and has {filled}", row.place)
    keys = [column.casefold() for column in columns]
    for name in text_columns:
        if name.casefold() not in keys:
            raise Error(f"this table has no column {name}{suggestion(name, columns)}", rows[0].place)
    as_text = {keys.index(name.casefold()) for name in text_columns}
    values = [
        [row.cells[index] for row in body] if index in as_text else _column(body, index, separator)
        for index in range(width)
    ]
    return Table(columns, list(zip(*values, strict=True)))


def _rows(source: Source, separator: str) -> Iterator[_Row]:
    """Without empty rows, comments, and empty cells at a row's end."""
    stream = io.StringIO(source.text, newline="")
    start = 0
    try:
        for written in csv.reader(stream, delimiter=separator, skipinitialspace=True):
            place, start = Place(source, start, stream.tell()), stream.tell()
            cells = [cell.strip() for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not place.text.startswith("# "):
                yield _Row(cells, place)
    except csv.Error as error:
        raise Error(f"this is not CSV: {error}", Place(source, start, start)) from None


def _rows_split(source: Source, separator: str) -> int:
    """How many rows the separator cuts into the same number of cells; 0 if it cuts only a title."""
    widths = [len(row.cells) for row in islice(_rows(source, separator), _SAMPLE)]
    counts = Counter(width for width in widths if width > 1)
    return max(counts.values(), default=0) if (widths and widths[-1] > 1) or counts.total() > 1 else 0


def _within_limit(rows: Iterator[_Row]) -> list[_Row]:
    found: list[_Row] = []
    size = 0
    for row in rows:
        size += len(row.cells) if found else 0
        if size > limits.LIST_SIZE:
            raise Error(f"a table can hold at most {limits.LIST_SIZE:,} entries", row.place)
        found.append(row)
    return found


def _without_title(rows: list[_Row]) -> list[_Row]:
    """A lone cell of text above wider rows is a title."""
    first = next((index for index, row in enumerate(rows) if len(row.cells) > 1), 0)
    is_title = 2 * first < len(rows) and all(_number(row.cells[0], ",") is None for row in rows[:first])
    return rows[first:] if is_title else rows


def _number(cell: str, separator: str) -> float | None:
    text = cell if separator == "," else cell.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _column(rows: Sequence[_Row], index: int, separator: str) -> list[float | str]:
    numbers = [_number(row.cells[index], separator) for row in rows]
    found: list[float | str] = [number for number in numbers if number is not None]
    if len(found) == len(rows):
        return found
    if 2 * len(found) < len(rows):
        return [row.cells[index] for row in rows]
    odd = rows[numbers.index(None)]
    advice = 'if the column is text, write (table "FILE" :text (COLUMN))'
    raise Error(
        f"{odd.cells[index]} is not a number, unlike others in column {index + 1}; {advice}", odd.place
    )
