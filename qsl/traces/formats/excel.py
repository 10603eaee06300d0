"""Spreadsheets, through calamine. A sheet is read by the rules of a text table."""

import csv
import datetime
import re
import tempfile
import weakref
import zipfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats.episodes import Episodes
from qsl.traces.formats.merged import Merged, Part
from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.table import Fetched, Stamps, TabularLog
from qsl.traces.formats.text.opening import open_text
from qsl.traces.names import fold
from qsl.traces.series import Series
from qsl.traces.trace import Log, part_name

_NUMBERS = {float, int, bool}
_HEAD = 50  # rows in which the reader of text finds the header
# A formula with no result beside it. An empty text is a result, and has t="str".
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
Row = list[Any]


def _written(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):  # #DIV/0! is unknown, where an empty cell would keep the last value
        return "NaN"
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    return str(cell)


def _as_text(rows: list[Row], name: str, options: ReadOptions) -> TabularLog:
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "sheet.csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_written, row) for row in rows)
    table = open_text(path, name, ReadOptions(options.time, options.rate, columns=options.columns))
    weakref.finalize(table, folder.cleanup)
    return table


class _Plain(TabularLog):
    """A header and then rows of data alone. Columns that are all numbers need not be turned into text."""

    def __init__(self, rows: list[Row], start: int, name: str, options: ReadOptions) -> None:
        self._sheet, self._start, self._options = rows, start, options
        super().__init__(name, rows[start - 1], (), options.time, options.rate)

    @cached_property
    def _text(self) -> TabularLog:
        return _as_text(self._sheet, self.name, self._options)

    def where(self, row: int) -> str:
        return f"{self.name}:{self._start + row + 1} (row {row})"

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        found = {}
        for label in [*columns, *filter(None, [time])]:
            position = self.columns.index(label)
            cells = [row[position] for row in self._sheet[self._start :]]
            if not set(map(type, cells)) <= _NUMBERS or len(exact.suspects(values := np.array(cells, float))):
                return self._text.fetch(columns, time)
            found[label] = values
        stamps = None if time is None else Stamps(found[time])
        return Fetched(
            len(self._sheet) - self._start, {label: Series(found[label]) for label in columns}, stamps
        )


def _sheets(path: Path, name: str) -> dict[str, list[Row]]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                    False, preserve_errors=True
                )
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }
    except CalamineError as error:
        raise Error(f"cannot read {name} as a spreadsheet: {error}") from None
    _require_results(path, name)
    return {title: rows for title, rows in sheets.items() if rows}


def _require_results(path: Path, name: str) -> None:
    """Scripts save formulas without results, which would read as empty cells and so keep the last value."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        for sheet in (part for part in book.namelist() if part.startswith("xl/worksheets/")):
            if b"</f>" in (cells := book.read(sheet)) and (found := _UNCALCULATED.search(cells)):
                raise Error(
                    f"{name} has formulas that were never calculated, as in cell {found[1].decode()}; "
                    "open it in a spreadsheet program and save it"
                )


def _table(rows: list[Row], name: str, options: ReadOptions) -> TabularLog:
    start = next((at for at, row in enumerate(rows[:_HEAD]) if isinstance(row[0], float)), 0)
    return (
        _Plain(rows, start, name, options)
        if _is_plain(rows, start, options)
        else _as_text(rows, name, options)
    )


def _is_plain(rows: list[Row], start: int, options: ReadOptions) -> bool:
    """Whether the rows from `start` on are all data, under the header that the reader of text would find."""
    if not start or len(rows) <= _HEAD or any(type(row[0]) is not float for row in rows[start:]):
        return False
    words_before, last_words = ({cell for cell in row if isinstance(cell, str) and cell} for row in rows[-2:])
    if last_words != words_before:  # it may be a total
        return False
    try:
        return _as_text(rows[:_HEAD], "", options).columns == tuple(rows[start - 1])
    except Error:
        return False


def _signals(table: TabularLog) -> set[str]:
    return {fold(column) for column in table.columns if column != table.time_column}


def open_workbook(path: Path, name: str, options: ReadOptions) -> Log:
    """Sheets with signals in common are traces. Timed sheets with none in common are one log's topics."""
    sheets = _sheets(path, name)
    if not sheets:
        raise Error(f"{name} is empty")
    if len(sheets) == 1:
        return _table(next(iter(sheets.values())), name, options)
    tables = _data_sheets(sheets, name, options)
    if left := [title for title in sheets if title not in tables]:
        for table in tables.values():
            table.note(f"{name} also has the sheets {', '.join(left)}: no log like this, so not read")
    signals = list(map(_signals, tables.values()))
    if len(tables) == 1:
        return next(iter(tables.values()))
    are_distinct = sum(map(len, signals)) == len(set().union(*signals))
    if are_distinct and all(table.time_column for table in tables.values()):
        return Merged(name, [Part(table, title) for title, table in tables.items()])
    return Episodes(name, tables, "sheet", "episode")


def _data_sheets(sheets: dict[str, list[Row]], name: str, options: ReadOptions) -> dict[str, TabularLog]:
    """Leaves out notes and settings: sheets with no time, and no row that names most signals of another."""
    tables = {}
    for title, rows in sheets.items():
        with suppress(Error):
            tables[title] = _table(rows, part_name(name, "sheet", title), options)
    timed = [table for table in tables.values() if table.time_column]
    longest = sorted(tables, key=lambda title: len(sheets[title]))[-1:]
    known = [_signals(table) for table in timed or [tables[title] for title in longest]]
    return {
        title: tables.get(title) or _table(rows, part_name(name, "sheet", title), options)
        for title, rows in sheets.items()
        if not known or tables.get(title) in timed or any(_has_header(rows, signals) for signals in known)
    }


def _has_header(rows: list[Row], signals: set[str]) -> bool:
    return any(2 * len(signals & {fold(str(cell)) for cell in row}) > len(signals) for row in rows[:100])
