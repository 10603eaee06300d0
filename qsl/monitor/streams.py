"""Rows of CSV or JSON lines, each handed on as soon as its line is complete."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, BinaryIO

from qsl import core
from qsl.errors import Error
from qsl.monitor.monitor import Monitor
from qsl.traces import Names
from qsl.traces.columns import Layout
from qsl.traces.formats import times
from qsl.traces.formats.text import cells, records
from qsl.traces.formats.text.header import Header, find_header

LONGEST_LINE = 1 << 22
_MOST_LINES_BEFORE_DATA = 200
_ROWS_THAT_PROVE_A_HEADER = 10

Bind = Callable[[Names], core.Bound]
Record = tuple[int, Any, dict[str, Any]]  # a line's number, its time as written, and its samples


@dataclass(frozen=True)
class Row:
    number: int
    line: int
    time: float | None
    samples: Mapping[str, Any]


class Stream:
    """Text that is still being written, with a monitor for each formula that is to follow it."""

    def __init__(
        self,
        data: BinaryIO,
        name: str,
        binds: Sequence[Bind],
        time: str | None = None,
        rate: float | None = None,
        signals: Sequence[str] = (),
    ) -> None:
        """Waits for the first row. `signals` declares those of JSON lines; a table has its header."""
        if rate is not None and not 0 < rate < math.inf:
            raise Error(f"--rate must be a positive number of rows a second, not {rate}")
        self.name, self._wanted_time, self._rate = name, time, rate
        self._time_column: str | None = None
        self._fraction_column: str | None = None
        self._decimal = "."
        lines, first = self._lines(data), []
        for line in lines:
            first.append(line)
            if line.lstrip()[:1] not in ("", "#", "/") or len(first) >= _MOST_LINES_BEFORE_DATA:
                break
        if first and first[-1].lstrip().startswith("{"):
            self.monitors = [Monitor(bind, signals or None) for bind in binds]
            self._records = self._objects(chain(first, lines))
        else:
            header = self._find_header(first, lines, binds)
            layout = self._layout(header)
            self._find_time(layout.names)
            self._decimal = header.decimal
            self.monitors = [Monitor(bind, layout.names) for bind in binds]
            self._records = self._table(header, layout, chain(first[header.length :], lines))

    def __iter__(self) -> Iterator[Row]:
        read_time = None
        for number, (line, stamp, samples) in enumerate(self._records):
            time = None if self._rate is None else number / self._rate
            if self._time_column is not None:
                read_time = read_time or times.TimeReader(self._time_column, self._wanted_time, self._decimal)
                if stamp is None or stamp == "":
                    raise Error(f"{self.name}:{line}: the row has no {self._time_column}")
                try:
                    time = read_time(stamp if type(stamp) in (int, float) else str(stamp)) / 1e6
                except (ValueError, OverflowError) as error:
                    raise Error(f"{self.name}:{line}: {error}") from None
            yield Row(number, line, time, samples)

    def _lines(self, data: BinaryIO) -> Iterator[str]:
        text = io.TextIOWrapper(data, "utf-8-sig", errors="replace", newline="")
        for number in count(1):
            if not (line := text.readline(LONGEST_LINE + 1)):
                return
            if len(line) > LONGEST_LINE:
                raise Error(f"{self.name}:{number}: this line is longer than {LONGEST_LINE:,} characters")
            if "\ufffd" in line:
                raise Error(f"{self.name}:{number}: this is not UTF-8 text")
            yield line

    def _find_time(self, names: Names) -> None:
        if self._rate is None:
            self._time_column = column = times.time_column(names, self._wanted_time)
            self._fraction_column = column and times.fraction_column(names, column)

    def _objects(self, lines: Iterator[str]) -> Iterator[Record]:
        is_first = True
        for number, line in enumerate(lines, 1):
            if (record := records.parse(line, self.name, number)) is None:
                continue
            if is_first:
                self._find_time(Names(record, owner=self.name))
                is_first = False
            for key, value in record.items():
                if type(value) is str:
                    record[key] = records.SPECIAL.get(value, value)
            stamp = record.get(self._time_column or "")
            if self._fraction_column:
                stamp = times.with_fraction(stamp, record.get(self._fraction_column))
            yield number, stamp, record

    def _layout(self, header: Header) -> Layout:
        return Layout(dict.fromkeys(filter(None, header.names)), (), self.name)

    def _find_header(self, first: list[str], lines: Iterator[str], binds: Sequence[Bind]) -> Header:
        """Read on into `first` until a header and a row have come. A title can look like either."""
        while len(first) < _MOST_LINES_BEFORE_DATA:
            with suppress(Error):
                header = find_header(first, self.name)
                if self._is_proved(header, first[header.length :], binds):
                    return header
            if (line := next(lines, None)) is None:
                break
            first.append(line)
        return find_header(first, self.name)

    def _is_proved(self, header: Header, below: list[str], binds: Sequence[Bind]) -> bool:
        rows = [row for _, row in header.rows(below, self.name, 0)]
        if len(rows) < 2 and not any(cells.is_number(cell) or times.is_date(cell) for cell in chain(*rows)):
            return False  # one row of words may be units
        if len(rows) < _ROWS_THAT_PROVE_A_HEADER and not any(map(times.is_time_name, header.names)):
            for bind in binds:
                bind(self._layout(header).names)
        return True

    def _table(self, header: Header, layout: Layout, lines: Iterator[str]) -> Iterator[Record]:
        templates = [monitor.template for monitor in self.monitors if monitor.template]
        channels = [signal.channel for template in templates for signal in core.signals(template.bound.root)]
        columns = dict.fromkeys(column for channel in channels for column in layout.needs(channel))
        for column in [*columns, self._time_column]:
            if column and (copies := header.names.count(column)) > 1:
                raise Error(f"{self.name}:{header.length}: {copies} columns are called {column}; rename one")
        positions = {column: header.names.index(column) for column in columns}
        texts = {name for template in templates for name, kind in template.kinds.items() if kind == "text"}
        time_at = None if self._time_column is None else header.names.index(self._time_column)
        for line, row in header.rows(lines, self.name, header.length + 1):
            samples = {}
            for column, position in positions.items():
                try:
                    samples[column] = _sample(row[position], column in texts, header.decimal)
                except ValueError as error:
                    raise Error(f"{self.name}:{line}: in column {column}, {error}") from None
                if isinstance(samples[column], str):
                    texts.add(column)  # among words, "none" and "1" are words too
            stamp = None if time_at is None else row[time_at].strip()
            if self._fraction_column:
                stamp = times.with_fraction(stamp, row[header.names.index(self._fraction_column)].strip())
            yield line, stamp, samples


def _sample(cell: str, is_text: bool, decimal: str) -> float | str | None:
    if is_text and cell.strip().lower() not in ("", "nan"):
        return cells.text(cell)
    value = cells.value(cell, decimal)
    return math.nan if isinstance(value, str) and cells.is_missing(cell) else value
