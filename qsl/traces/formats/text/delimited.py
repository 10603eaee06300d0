"""CSV and its relatives.

A file is cut into blocks of whole lines, which are parsed on all cores and dropped, so memory follows the
columns read. `Header.rows` defines what lines mean. Arrow, or in a large file Polars, takes the blocks
where it agrees with that.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats import arrow, cells, rotation
from qsl.traces.formats.table import Fetched, TabularLog
from qsl.traces.formats.text import large
from qsl.traces.formats.text.blocks import blocks, count_lines, decode
from qsl.traces.formats.text.header import find_header
from qsl.traces.formats.text.inference import BadCellError, interpret, of_one_type, typed
from qsl.traces.formats.text.rows import SUMMARY
from qsl.traces.series import Series, Stored, text_series

_SAMPLED_LINES = 200
_SAMPLED_CELLS = 8
_SAMPLED_BYTES = 1 << 19
_MOST_THREADS = 8
_UNEVEN_SPACES = (b"\t", b"  ", b"\n ", b" \n", b" \r")
_TAIL = 1 << 13  # bytes at the end, in which rows of totals are looked for
_SUMMARY_LINE = re.compile(rb'[\r\n]"?' + SUMMARY.pattern.encode().removeprefix(rb"\s*"), re.I)
_SUMMARY_WORD = re.compile(rb"\b" + SUMMARY.pattern.encode() + rb"(?:\b|(?!\w))", re.I)


def _has_line(block: bytes, start: bytes) -> bool:
    """Whether a line starts with this pattern. A search for a literal is far quicker than one for ^."""
    return bool(re.match(start, block) or re.search((b"\n" if b"\n" in block else b"\r") + start, block))


def _quotes_whole_cells(block: bytes, separator: str) -> bool:
    """Arrow lets other quotation marks pass: it would read "4"5 as 45."""
    data = np.frombuffer(b"\n%b\n" % block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    return not len(quotes) % 2 and bool(np.isin(outside, list(f'{separator}"\r\n'.encode())).all())


class Delimited(TabularLog):
    def __init__(
        self,
        path: Path,
        name: str,
        time: str | None,
        rate: float | None,
        may_be_torn: bool = False,
        encoding: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self._path, self._encoding = path, encoding
        self._may_be_torn, self._is_torn = may_be_torn, False
        self._is_large = path.stat().st_size >= large.SIZE
        start = next(self._text(), b"")
        start = start[: start.find(b"\n", _SAMPLED_BYTES) + 1 or None]
        lines = list(islice(decode(start, name, 1), _SAMPLED_LINES))
        self._header = header = find_header(lines, name, columns)
        self._preamble = len("".join(lines[: header.length]).encode())
        self._sample: list[list[str]] = []
        with suppress(Error):  # the sample only suggests types; reading reports what is wrong
            self._sample.extend(row for _, row in header.rows(lines[header.length :], name, 0))
        self._positions = header.positions
        self._block_rows: list[int] = []
        super().__init__(name, self._positions, (), time, rate)
        if columns is not None and not header.is_given:
            self.notes += (f"{name} has a header of its own, so --columns is not used",)

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        twice = self._header.repeated(self.name)
        if time in twice:
            raise twice[time]
        labels = list(dict.fromkeys([*columns, *filter(None, [time])]))
        types = {self._positions[label]: self._likely_type(label, label == time) for label in labels}
        chunks = dict(zip(labels, self._parsed(types), strict=True))
        rows = sum(self._block_rows)
        if self._is_torn:
            self.note(rotation.truncation_note(self.name))
        if not rows:
            return Fetched(0, {}, None)
        stamps = None
        if time is not None:
            stamps = arrow.stamps(
                of_one_type(chunks[time], self._header.decimal), time, self.where, self._header.decimal
            )
        stored = {label: twice.get(label) or self._column(label, chunks.pop(label)) for label in columns}
        return Fetched(rows, stored, stamps)

    def _sampled_cells(self, label: str) -> set[str]:
        column = (row[self._positions[label]].strip() for row in self._sample)
        return set(islice(filter(None, column), _SAMPLED_CELLS))

    def _likely_type(self, label: str, is_time: bool) -> Any:
        sample = self._sampled_cells(label)
        if is_time and all(cell.isdigit() and len(cell) > 15 for cell in sample):
            return pa.int64()
        plain = sample and all(map(cells.is_plain, sample))
        return pa.float64() if plain else pa.string()

    def _text(self) -> Iterator[bytes]:
        """In a recording, a torn last row is left out. In any other table it is an error."""
        every = blocks(self._path, self._encoding, large.BLOCK_SCALE if self._is_large else 1)
        if not self._may_be_torn:
            yield from every
            return
        block = next(every, b"")
        width = block.count(b",", 0, block.find(b"\n")) + 1
        for following in every:
            yield block
            block = following
        if not block.endswith(b"\n") or block.count(b'"') % 2:
            self._is_torn, block = True, rotation.whole_rows(block, width)
        yield block

    def _blocks(self) -> Iterator[bytes]:
        for index, block in enumerate(self._text()):
            yield block if index else block[self._preamble :]

    def _parsed(self, types: dict[int, Any]) -> list[list[Any]]:
        """The Arrow chunks of each column in `types`."""
        threads = min(pa.cpu_count(), _MOST_THREADS)
        pending: deque[tuple[int, bytes, Future[list[Any] | None]]] = deque()
        parsed = []

        def finish_oldest() -> None:
            index, block, future = pending.popleft()
            parsed.append(future.result() or self._parse_lines(index, block, types))

        with ThreadPoolExecutor(threads) as pool:
            for index, block in enumerate(self._blocks()):
                pending.append((index, block, pool.submit(self._parse_quickly, block, types)))
                if len(pending) > threads + 1:
                    finish_oldest()
            while pending:
                finish_oldest()
        totals = self._totals(index, block)
        parsed[-1] = [chunk[: len(chunk) - totals] for chunk in parsed[-1]]
        self._block_rows = [len(chunks[0]) for chunks in parsed]
        return [list(chunks) for chunks in zip(*parsed, strict=True)]

    def _totals(self, index: int, block: bytes) -> int:
        """How many rows of the last block sum up the others."""
        tail = block[block.rfind(b"\n", 0, max(0, len(block) - _TAIL)) + 1 :]
        if self._may_be_torn or not _SUMMARY_WORD.search(tail):
            return 0
        rows = list(deque(self._numbered_rows(index), _SAMPLED_LINES))
        if count := self._header.totals(rows, self._sample, self.name):
            line, _ = rows[-count]
            self.note(f"{self.name}:{line}: the rows from here on sum up the others, and are left out")
        return count

    def _parse_quickly(self, block: bytes, types: dict[int, Any]) -> list[Any] | None:
        """None if the block has a comment, a blank row, a stray quotation mark or a cell of another type."""
        if self._needs_each_line_read(block, types):
            return None
        by_polars = large.parse(block, self._header, types) if self._is_large else None
        if (columns := by_polars or self._by_arrow(block, types)) is None:
            return None
        may_be_blank = all(column.null_count or column.type == pa.string() for column in columns)
        blank = rb'[ \t"%b]+(?:[\r\n]|\Z)' % self._header.separator.encode()
        return None if may_be_blank and _has_line(block, blank) else columns

    def _needs_each_line_read(self, block: bytes, types: dict[int, Any]) -> bool:
        if b'"' in block and not _quotes_whole_cells(block, self._header.separator):
            return True
        may_start_with_text = types.get(0, pa.string()) == pa.string()  # a number's parser refuses a comment
        has_marks = may_start_with_text and any(mark in block for mark in (b"#", b"/", b"%"))
        if has_marks and _has_line(block, rb"[ \t]*(?:#|//|%\s)"):
            return True
        if _SUMMARY_LINE.search(block[-_TAIL:]):
            return True
        if self._header.separator == " " and (
            block[:1] == b" " or any(gap in block for gap in _UNEVEN_SPACES)
        ):
            return True
        # Where logs were joined the header comes again, and only a column of numbers would refuse it.
        return set(types.values()) == {pa.string()} and self._header.may_come_again(block)

    def _by_arrow(self, block: bytes, types: dict[int, Any]) -> list[Any] | None:
        labels = [str(position) for position in types]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block) + 1,
                    column_names=[str(position) for position in range(len(self._header.names))],
                ),
                pyarrow.csv.ParseOptions(delimiter=self._header.separator),
                pyarrow.csv.ConvertOptions(
                    include_columns=labels,
                    column_types=dict(zip(labels, types.values(), strict=True)),
                    null_values=[""],
                    strings_can_be_null=True,
                    decimal_point=self._header.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if not table.num_rows or (b'"' in block and table.num_rows != count_lines(block)):
            return None
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]

    def _parse_lines(self, index: int, block: bytes, types: dict[int, Any]) -> list[Any]:
        texts: list[list[str | None]] = [[] for _ in types]
        try:
            for _, row in self._rows_of(block, 0):
                for column, position in zip(texts, types, strict=True):
                    column.append(row[position].strip() or None)
        except Error:
            deque(self._numbered_rows(index), 0)  # fails again, now with the line's number
            raise
        return [
            typed(arrow.texts(column), kind, self._header.decimal)
            for column, kind in zip(texts, types.values(), strict=True)
        ]

    def _rows_of(self, block: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        return self._header.rows(decode(block, self.name, first_line), self.name, first_line)

    def _numbered_rows(self, index: int) -> Iterator[tuple[int, list[str]]]:
        every = self._blocks()
        first_line = self._header.length + 1 + sum(map(count_lines, islice(every, index)))
        return self._rows_of(next(every), first_line)

    def where(self, row: int) -> str:
        starts = np.cumsum([0, *self._block_rows])
        index = int(np.searchsorted(starts, row, "right")) - 1
        line, _ = next(islice(self._numbered_rows(index), row - starts[index], None))
        return f"{self.name}:{line} (row {row})"

    def _column(self, label: str, chunks: list[Any]) -> Stored | Error:
        sample = self._sampled_cells(label)
        is_mostly_numbers = 2 * sum(map(cells.is_number, sample)) >= len(sample)
        if is_mostly_numbers and any(chunk.type == pa.string() for chunk in chunks):
            chunks = [typed(chunk, pa.float64(), self._header.decimal) for chunk in chunks]
        try:
            series = interpret(chunks, self._header.decimal)
            self._check_integers(label, series)
        except BadCellError as bad:
            if label != self.identity:
                return Error(f"{self.where(bad.row)}: in column {label}, {bad.problem}")
            written = self._written(label)
            known = text_series([*(cell.strip() or None for cell in written.labels or ()), None])
            return Series(known.values[written.values], None, known.labels)
        return replace(series, sampled=None) if self._header.is_motion_capture else series

    def _written(self, label: str) -> Series:
        (chunks,) = self._parsed({self._positions[label]: pa.string()})
        return arrow.encoded(pa.chunked_array(chunks))

    def _check_integers(self, label: str, series: Series) -> None:
        """Only its text tells whether a huge number was an integer, so such a column is read again."""
        if (
            series.labels is not None
            or exact.is_stamp(label)
            or not len(rows := exact.suspects(series.values))
        ):
            return
        written = self._written(label)
        codes, firsts = np.unique(written.values[rows], return_index=True)
        for code, row in zip(codes.tolist(), rows[firsts].tolist(), strict=True):
            try:
                exact.check_cell(label, (written.labels or ())[code])
            except ValueError as error:
                raise BadCellError(row, str(error)) from None
