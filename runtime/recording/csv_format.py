"""Recordings as a plain table, whose last column holds the header and the events as JSON."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from qsl.errors import Error
from qsl.traces import private_csv, write_csv
from qsl.traces.formats.cells import text
from runtime.recording.model import FORMAT, Layout, Row, Truncated
from runtime.recording.signals import Event, Value

_csv = private_csv(largest_cell=1 << 30)


class Writer:
    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        self._file = file
        self._line = io.StringIO(newline="")
        self._add = write_csv(self._line, ["time", *layout.signals, "events"])
        self.leading_events: tuple[Event, ...] = (layout.header.to_json(),)

    def write(self, time: float, values: Sequence[Value], events: str) -> None:
        self.leading_events = ()
        self._add([time, *values, events or None])
        # In one piece, so that the file's buffer never goes to disk with half a row.
        self._file.write(self._line.getvalue().encode(errors="replace"))
        self._line.seek(0)
        self._line.truncate()

    def flush(self) -> None:
        self._file.flush()

    def finish(self) -> None:
        self.flush()


def stored_header(path: Path) -> Event | None:
    try:
        lines = _lines(path)
        names, first = next(lines), next(lines)
    except (StopIteration, Truncated, _csv.Error):
        return None
    if names[-1] != "events" or FORMAT not in first[-1]:
        return None
    header: Event = json.loads(first[-1])[0]
    return header


def rows(path: Path, layout: Layout) -> Iterator[Row]:
    lines = _lines(path)
    width = len(next(lines))
    if width != len(layout.signals) + 2:
        raise Error(f"{path} has {width} columns, but was recorded with {len(layout.signals) + 2}")
    kinds: list[Callable[[str], Any]] = [
        text if signal in layout.text else float for signal in layout.signals
    ]
    for row, cells in enumerate(lines):
        try:
            yield _row(cells, kinds)
        except ValueError as error:
            is_cut_short = len(cells) < width or isinstance(error, json.JSONDecodeError)
            if is_cut_short and next(lines, None) is None:
                raise Truncated from None
            raise Error(f"{path}, row {row}: {error}") from None


def _row(cells: Sequence[str], kinds: Sequence[Callable[[str], Any]]) -> Row:
    if len(cells) != len(kinds) + 2:
        raise ValueError(f"there are {len(cells)} cells, not {len(kinds) + 2}")
    if cells[-1]:
        json.loads(cells[-1])
    return float(cells[0]), [kind(cell) for kind, cell in zip(kinds, cells[1:-1], strict=True)], cells[-1]


def _lines(path: Path) -> Iterator[list[str]]:
    # A file may be cut inside a character.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from filter(None, _csv.reader(map(_whole, file)))


def _whole(line: str) -> str:
    if not line.endswith(("\n", "\r")):
        raise Truncated
    return line
