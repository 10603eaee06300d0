"""A CSV file as rows of numbers and text.

Cells are read as in a log. The rows are not: a log always has a header, and may have gaps.
"""

from __future__ import annotations

import csv
import io
import math
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from acl.language import limits
from acl.language.syntax import Code, List, String
from qsl.errors import Error, Place, Source, suggestion
from qsl.traces import fold
from qsl.traces.formats import cells

SUFFIXES = (".csv", ".tsv")
_SEPARATORS = "\t;,"  # a comma comes last, since it may be a decimal comma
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


def named_tables(nodes: Iterable[Code]) -> Iterator[String]:
    for node in nodes:
        match node:
            case List(head="table", code=[_, String(path) as name, *_]):
                if path.lower().endswith(SUFFIXES) and "\0" not in path:
                    yield name


def read_table(
    source: Source, text_columns: Sequence[str], has_header: bool | None, names: Collection[str]
) -> Table:
    """`names` are those, folded, that would show the first row to be a header."""
    separator = max(_SEPARATORS, key=lambda each: _rows_split(source, each))
    rows = _without_title(_within_limit(_rows(source, separator)))
    if not rows:
        raise Error("this table is empty; it needs at least a header", Place(source, 0, 0))
    width = len(rows[0].cells)
    for row in rows[1:]:
        _require_full(row, width)
    if has_header is None:
        has_header = bool(text_columns) or _starts_with_header(rows, names)
    if not has_header:
        _require_full(rows[0], width)
    columns, body = (tuple(rows[0].cells), rows[1:]) if has_header else ((), rows)
    keys = list(map(fold, columns))
    for name in text_columns:
        if fold(name) not in keys:
            raise Error(f"this table has no column {name}{suggestion(name, columns)}", rows[0].place)
    as_text = {keys.index(fold(name)) for name in text_columns}
    decimal = _decimal_mark(body, separator)
    values = [
        _numbers(body, index, decimal)
        if index not in as_text and _is_numeric(body, index)
        else [row.cells[index] for row in body]
        for index in range(width)
    ]
    return Table(columns, list(zip(*values, strict=True)))


def _require_full(row: _Row, width: int) -> None:
    if len(row.cells) != width or not all(row.cells):
        filled = sum(map(bool, row.cells))
        raise Error(f"this row needs a value in each of {width} columns, and has {filled}", row.place)


def _starts_with_header(rows: Sequence[_Row], names: Collection[str]) -> bool:
    first, *others = rows
    if any(map(_is_number, first.cells)):
        return False
    if any(fold(cell) in names for cell in first.cells):
        return True
    if others and any(_is_numeric(others, index) for index in range(len(first.cells))):
        return True
    advice = 'write (table "FILE" :header true) or :header false'
    raise Error(f"this table is all text, so this row could be its header or an entry; {advice}", first.place)


def _rows(source: Source, separator: str) -> Iterator[_Row]:
    """Without empty rows, comments, and empty cells at a row's end."""
    stream = io.StringIO(source.text, newline="")
    start = 0
    try:
        for written in csv.reader(stream, delimiter=separator, skipinitialspace=True):
            place, start = Place(source, start, stream.tell()), stream.tell()
            row = [cell.strip() for cell in written]
            while row and not row[-1]:
                row.pop()
            if row and not place.text.startswith(("# ", "sep=")):
                yield _Row(row, place)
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
    is_title = 2 * first < len(rows) and not any(_is_number(row.cells[0]) for row in rows[:first])
    return rows[first:] if is_title else rows


def _is_number(cell: str) -> bool:
    """In a log, inf, nan, true and false are numbers too. Here they are words."""
    return any(map(str.isdigit, cell)) and cells.is_number(cell)


def _is_numeric(rows: Sequence[_Row], index: int) -> bool:
    return 2 * sum(_is_number(row.cells[index]) for row in rows) >= len(rows)


def _decimal_mark(rows: Sequence[_Row], separator: str) -> str:
    """The one that most cells prove or, if none does, the one that goes with the separator."""
    marks = Counter(cells.decimal_mark(cell) for row in rows for cell in row.cells)
    return max(",." if separator == ";" else ".,", key=marks.__getitem__)


def _numbers(rows: Sequence[_Row], index: int, decimal: str) -> list[float]:
    numbers = []
    for row in rows:
        cell = row.cells[index]
        try:
            number = cells.number(cell, decimal) if _is_number(cell) else None
        except cells.AmbiguousError as error:
            raise Error(str(error), row.place) from None
        if number is None or not math.isfinite(number):
            advice = 'if the column is text, write (table "FILE" :text (COLUMN))'
            raise Error(f"{cell} is not a number, unlike others in column {index + 1}; {advice}", row.place)
        numbers.append(number)
    return numbers
