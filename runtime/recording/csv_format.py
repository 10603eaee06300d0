"""Recordings as a plain table, whose last column holds the header and the events as JSON."""

from __future__ import annotations

import io
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from qsl.errors import Error
from qsl.traces import private_csv, write_csv
from qsl.traces.formats.cells import text
from runtime.recording.model import FORMAT, Event, Layout, Row, Value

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
        names, first, *_ = *itertools.islice(_lines(path), 2), [""], [""]
    except (UnicodeDecodeError, _csv.Error):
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
    kinds = [text if signal in layout.text else float for signal in layout.signals]
    for row, cells in enumerate(lines):
        if len(cells) != width:
            raise Error(f"{path}, row {row}: there are {len(cells)} cells, not {width}")
        try:
            values = [kind(cell) for kind, cell in zip(kinds, cells[1:-1], strict=True)]
            time = float(cells[0])
        except ValueError as error:
            raise Error(f"{path}, row {row}: {error}") from None
        yield time, values, cells[-1]


def _lines(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        # A last line with no end was cut short by a crash or a full disk.
        yield from filter(None, _csv.reader(line for line in file if line.endswith(("\n", "\r"))))
