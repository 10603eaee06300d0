"""Rows of CSV or JSON lines, each handed on as soon as its line is complete."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, BinaryIO

from qsl import core
from qsl.errors import Error
from qsl.monitor.monitor import Monitor
from qsl.traces import Names, exact
from qsl.traces.columns import Layout
from qsl.traces.formats import cells, times
from qsl.traces.formats.text import records
from qsl.traces.formats.text.header import find_header
from qsl.traces.formats.text.rows import Header, is_value, not_text

LONGEST_LINE = 1 << 22
_MOST_LINES_BEFORE_DATA = 200
_ROWS_THAT_PROVE_A_HEADER = 10

Bind = Callable[[Names], core.Bound]
Record = tuple[int, Any, Any, dict[str, Any]]  # a line's number, the two cells of its time, and its samples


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
        encoding: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        """Waits for the first row. `signals` declares those of JSON lines; a table has its header."""
        self.name, self._wanted_time, self._rate = name, time, rate
        self._encoding, self._columns = encoding, columns
        self._timing = times.Timing()
        self._decimal = "."
        lines, first = self._lines(data), []
        for line in lines:
            first.append(line)
            if line.lstrip()[:1] not in ("", "#", "/") or len(first) >= _MOST_LINES_BEFORE_DATA:
                break
        if first and first[-1].lstrip().startswith("{"):
            self.monitors = [Monitor(bind, signals or None, explains=True) for bind in binds]
            self._records = self._objects(chain(first, lines))
        else:
            header = self._find_header(first, lines, binds)
            layout = self._layout(header)
            self._timing = times.find_timing(layout.names, time, rate)
            self._decimal = header.decimal
            self.monitors = [Monitor(bind, layout.names, explains=True) for bind in binds]
            self._records = self._table(header, layout, chain(first[header.length :], lines))

    def __iter__(self) -> Iterator[Row]:
        read_time = None
        for number, (line, stamp, rest, samples) in enumerate(self._records):
            timing = self._timing  # in JSON lines, the first row settles it
            time = None if timing.rate is None else number / timing.rate
            if timing.column is not None:
                read_time = read_time or times.TimeReader(timing, self._decimal)
                if stamp is None or stamp == "":
                    raise Error(f"{self.name}:{line}: the row has no {timing.column}")
                try:
                    time = read_time(stamp if type(stamp) in (int, float) else str(stamp), rest) / 1e6
                except (ValueError, OverflowError) as error:
                    raise Error(f"{self.name}:{line}: {error}") from None
            yield Row(number, line, time, samples)

    def _lines(self, data: BinaryIO) -> Iterator[str]:
        text = io.TextIOWrapper(data, self._encoding or "utf-8", errors="replace", newline="")
        for number in count(1):
            try:
                line = text.readline(LONGEST_LINE + 1)
            except UnicodeError:  # UTF-16 with no byte-order mark
                line = "\ufffd"
            if not line:
                return
            if len(line) > LONGEST_LINE:
                raise Error(f"{self.name}:{number}: this line is longer than {LONGEST_LINE:,} characters")
            if "\ufffd" in line:
                raise not_text(f"{self.name}:{number}", self._encoding)
            yield line if number > 1 else line.removeprefix("\ufeff")

    def _objects(self, lines: Iterator[str]) -> Iterator[Record]:
        is_first = True
        for number, line in enumerate(lines, 1):
            if (record := records.parse(line, self.name, number)) is None:
                continue
            if is_first:
                self._timing = times.find_timing(
                    Names(record, owner=self.name), self._wanted_time, self._rate
                )
                is_first = False
            for key, value in record.items():
                if type(value) is str:
                    record[key] = records.SPECIAL.get(value, value)
            yield number, record.get(self._timing.column or ""), record.get(self._timing.rest or ""), record

    def _layout(self, header: Header) -> Layout:
        return Layout(header.positions, (), self.name)

    def _find_header(self, first: list[str], lines: Iterator[str], binds: Sequence[Bind]) -> Header:
        """Read on into `first` until a header and a row have come. A title can look like either."""
        while len(first) < _MOST_LINES_BEFORE_DATA:
            with suppress(Error):
                header = find_header(first, self.name, self._columns)
                if self._is_proved(header, first[header.length :], binds):
                    return header
            if (line := next(lines, None)) is None:
                break
            first.append(line)
        return find_header(first, self.name, self._columns)

    def _is_proved(self, header: Header, below: list[str], binds: Sequence[Bind]) -> bool:
        rows = [row for _, row in header.rows(below, self.name, 0)]
        if len(rows) < 2 and not any(map(is_value, chain(*rows))):
            return False  # one row of words may be units
        if len(rows) < _ROWS_THAT_PROVE_A_HEADER and not any(map(times.is_time_name, header.names)):
            for bind in binds:
                bind(self._layout(header).names)
        return True

    def _columns_read(self, layout: Layout) -> dict[str, bool]:
        """The columns that the formulas read, and whether they take each for text."""
        templates = [monitor.template for monitor in self.monitors if monitor.template]
        channels = [signal.channel for template in templates for signal in core.signals(template.bound.root)]
        texts = {name for template in templates for name, kind in template.kinds.items() if kind == "text"}
        return {column: column in texts for channel in channels for column in layout.needs(channel)}

    def _table(self, header: Header, layout: Layout, lines: Iterator[str]) -> Iterator[Record]:
        is_text, positions = self._columns_read(layout), header.positions
        time, rest = self._timing.column, self._timing.rest
        for column, error in header.repeated(self.name).items():
            if column in is_text or column == time:
                raise error
        for line, row in header.rows(lines, self.name, header.length + 1):
            samples: dict[str, Any] = {}
            for column, among_words in is_text.items():
                try:
                    samples[column] = cells.sample(row[positions[column]], among_words, header.decimal)
                    if type(samples[column]) is float and abs(samples[column]) >= exact.LIMIT:
                        exact.check_cell(column, row[positions[column]])
                except ValueError as error:
                    raise Error(f"{self.name}:{line}: in column {column}, {error}") from None
                if isinstance(samples[column], str):
                    is_text[column] = True
            yield line, time and row[positions[time]].strip(), rest and row[positions[rest]], samples
