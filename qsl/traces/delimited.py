"""CSV and its relatives.

A file is cut into blocks of whole lines, which are parsed on all cores and dropped, so memory follows the
columns read. `Header.rows` defines what lines mean; Arrow parses the blocks where it agrees.
"""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from qsl.errors import Error
from qsl.traces import arrow, cells
from qsl.traces.blocks import blocks, count_lines, decode
from qsl.traces.header import find_header
from qsl.traces.series import Series, Stored, gaps, text_series
from qsl.traces.table import Fetched, Table

_SAMPLED_LINES = 200
_MOST_THREADS = 8


class Delimited(Table):
    def __init__(self, path: Path, name: str, time: str | None, rate: float | None) -> None:
        self._path = path
        lines = list(islice(decode(next(blocks(path), b""), name, 1), _SAMPLED_LINES))
        self._header = header = find_header(lines, name)
        self._preamble = len("".join(lines[: header.length]).encode())
        self._sample: list[list[str]] = []
        with suppress(Error):  # the sample only suggests types; reading reports what is wrong
            self._sample.extend(row for _, row in header.rows(lines[header.length :], name, 0))
        self._positions = {label: position for position, label in enumerate(header.names) if label}
        self._block_rows: list[int] = []
        super().__init__(name, self._positions, (), time, rate)

    def _fetch(self, columns: list[str], time: str | None) -> Fetched:
        counts = Counter(self._header.names)
        twice = {
            label: Error(
                f"{self.name}:{self._header.length}: {counts[label]} columns are called {label}; rename one"
            )
            for label in [*columns, time]
            if label and counts[label] > 1
        }
        if time in twice:
            raise twice[time]
        labels = list(dict.fromkeys([*columns, *filter(None, [time])]))
        types = {self._positions[label]: self._likely_type(label, label == time) for label in labels}
        self._block_rows = []
        chunks: dict[str, list[Any]] = {label: [] for label in labels}
        for parsed in self._parsed(types):
            self._block_rows.append(len(parsed[0]))
            for label, chunk in zip(labels, parsed, strict=True):
                chunks[label].append(chunk)
        rows = sum(self._block_rows)
        if not rows:
            return Fetched(0, {}, None)
        stamps = None
        if time is not None:
            stamps = arrow.stamps(self._one_type(chunks[time]), time, self._where, self._header.decimal)
        stored = {label: twice.get(label) or self._column(label, chunks.pop(label)) for label in columns}
        return Fetched(rows, stored, stamps)

    def _likely_type(self, label: str, is_time: bool) -> Any:
        sample = [cell for row in self._sample if (cell := row[self._positions[label]].strip())]
        if is_time and all(cell.isdigit() and len(cell) > 15 for cell in sample):
            return pa.int64()
        plain = sample and all(cells.is_number(cell) and cell[-1] not in "eE" for cell in sample)
        return pa.float64() if plain else pa.string()

    def _blocks(self) -> Iterator[bytes]:
        for index, block in enumerate(blocks(self._path)):
            yield block if index else block[self._preamble :]

    def _parsed(self, types: dict[int, Any]) -> Iterator[list[Any]]:
        threads = min(pa.cpu_count(), _MOST_THREADS)
        pending: deque[tuple[int, bytes, Future[list[Any] | None]]] = deque()

        def oldest() -> list[Any]:
            index, block, future = pending.popleft()
            return future.result() or self._parse_lines(index, block, types)

        with ThreadPoolExecutor(threads) as pool:
            for index, block in enumerate(self._blocks()):
                pending.append((index, block, pool.submit(self._parse_quickly, block, types)))
                if len(pending) > 2 * threads:
                    yield oldest()
            while pending:
                yield oldest()

    def _parse_quickly(self, block: bytes, types: dict[int, Any]) -> list[Any] | None:
        """None if the block has a comment, a blank row, a stray quotation mark or a cell of another type."""
        header = self._header
        if b"#" in block and (b"\n#" in block or block.startswith(b"#")):
            return None
        labels = [str(position) for position in types]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block) + 1,
                    column_names=[str(position) for position in range(len(header.names))],
                ),
                pyarrow.csv.ParseOptions(delimiter=header.separator),
                pyarrow.csv.ConvertOptions(
                    include_columns=labels,
                    column_types=dict(zip(labels, types.values(), strict=True)),
                    null_values=[""],
                    strings_can_be_null=True,
                    decimal_point=header.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if b'"' in block and (
            table.num_rows != count_lines(block) or block.count(b'"') % 2 or b' "' in block
        ):
            return None
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]
        if all(column.null_count for column in columns):
            blank = header.separator.encode() * (len(header.names) - 1)
            if block.startswith(blank) or b"\n" + blank in block or b'"' in block:
                return None
        if header.separator == " " and (b"  " in block or b"\n " in block or b" \n" in block):
            return None
        return columns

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
            self._typed(arrow.texts(column), kind) for column, kind in zip(texts, types.values(), strict=True)
        ]

    def _typed(self, chunk: Any, kind: Any) -> Any:
        if self._header.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return chunk.cast(kind)
        return chunk

    def _rows_of(self, block: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        return self._header.rows(decode(block, self.name, first_line), self.name, first_line)

    def _numbered_rows(self, index: int) -> Iterator[tuple[int, list[str]]]:
        every = self._blocks()
        first_line = self._header.length + 1 + sum(map(count_lines, islice(every, index)))
        return self._rows_of(next(every), first_line)

    def _where(self, row: int) -> str:
        starts = np.cumsum([0, *self._block_rows])
        index = int(np.searchsorted(starts, row, "right")) - 1
        line, _ = next(islice(self._numbered_rows(index), row - starts[index], None))
        return f"{self.name}:{line} (row {row})"

    def _one_type(self, chunks: list[Any]) -> Any:
        if len({chunk.type for chunk in chunks}) > 1:
            chunks = [self._as_text(chunk) for chunk in chunks]
        return pa.chunked_array(chunks)

    def _as_text(self, chunk: Any) -> Any:
        if chunk.type == pa.float64() and self._header.decimal == ",":
            from pyarrow.compute import replace_substring

            return replace_substring(chunk.cast(pa.string()), ".", ",")
        return chunk.cast(pa.string())

    def _column(self, label: str, chunks: list[Any]) -> Stored | Error:
        if not any(row[self._positions[label]].strip() for row in self._sample):  # a signal that starts late
            chunks = [self._typed(chunk, pa.float64()) for chunk in chunks]
        column = self._one_type(chunks)
        if column.type != pa.string():
            return arrow.stored(column, label)
        try:
            return _interpret(arrow.encoded(column), self._header.decimal)
        except _BadCellError as bad:
            return Error(f"{self._where(bad.row)}: in column {label}, {bad.problem}")


class _BadCellError(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def _interpret(column: Series, decimal: str) -> Series:
    """Cells as numbers if most of them are, and otherwise as text. Each distinct cell is read once."""
    texts = [label.strip() for label in column.labels or ()] + [""]  # code -1 is an empty cell
    codes = column.values
    sampled = gaps(np.array([bool(text) for text in texts])[codes])
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    unknown = np.array([text.lower() == "nan" for text in texts])
    numeric = np.array([cells.is_number(text) for text in texts]) & ~unknown
    missing = np.array([cells.is_missing(text) for text in texts])
    words = ~(numeric | unknown | missing) & np.array([bool(text) for text in texts])
    if counts[words].sum() > counts[numeric].sum() or (not numeric.any() and missing.any()):
        labelled = text_series(
            None if gone or not text else cells.text(text) for text, gone in zip(texts, unknown, strict=True)
        )
        return Series(labelled.values[codes], sampled, labelled.labels)
    if decimal == "." and {cells.decimal_mark(text) for text in texts if "," in text or "." in text} - {
        None
    } == {","}:
        decimal = ","
    numbers = np.full(len(texts), np.nan)
    for code in np.flatnonzero(numeric | words):  # codes rise in the order of first appearance
        try:
            if words[code]:
                raise ValueError(
                    f"{texts[code]!r:.50} is not a number, as the other cells are; correct it or write NaN"
                )
            numbers[code] = cells.number(texts[code], decimal)
        except ValueError as error:
            raise _BadCellError(int((codes == code).argmax()), str(error)) from None
    return Series(numbers[codes], sampled)
