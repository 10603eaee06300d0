"""A CSV recording as one table, however many parts it has."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qsl.errors import Error
from qsl.traces.formats import rotation
from qsl.traces.formats.table import Fetched, Stamps, TabularLog
from qsl.traces.formats.text.blocks import blocks
from qsl.traces.formats.text.delimited import Delimited
from qsl.traces.series import UNKNOWN_TEXT, Series, concatenated, gaps
from qsl.traces.timeaxis import SECOND


class Recording(TabularLog):
    """A later part has more columns if programs were loaded in the meantime."""

    def __init__(self, path: Path, name: str, time: str | None, rate: float | None) -> None:
        self._parts: list[Delimited] = []
        self._part_rows: list[int] = []
        notes = []
        for part in rotation.rotated_parts(path):
            label = name if part == path else str(part)
            if rotation.is_recording(next(blocks(part), b"")):
                self._parts.append(Delimited(part, label, None, None, may_be_torn=True))
            else:  # it ends within its first row
                notes.append(rotation.truncation_note(label))
        columns = dict.fromkeys(column for part in self._parts for column in part.columns)
        super().__init__(name, columns, (), time, rate)
        self.notes += tuple(notes)

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        pieces = []
        for part in self._parts:
            if time is not None and time not in part.columns:
                raise Error(f"{part.name} has no column {time}")
            pieces.append(
                part.fetch([column for column in columns if column in part.columns], time or "time")
            )
            self.note(*part.notes)
        self._part_rows = [piece.rows for piece in pieces]
        if not (pieces := [piece for piece in pieces if piece.rows]):
            return Fetched(0, {}, None)
        stamps = np.concatenate([piece.stamps.values for piece in pieces if piece.stamps])
        return Fetched(
            sum(self._part_rows),
            {column: self._joined(column, pieces) for column in columns},
            None if time is None else Stamps(stamps, SECOND if time == "time" else None),
        )

    def _joined(self, column: str, pieces: Sequence[Fetched]) -> Series | Error:
        absent = 0.0 if column.startswith(rotation.RUNNING) else np.nan
        found = []
        for piece in pieces:
            stored = piece.columns[column] if column in piece.columns else Series(np.full(piece.rows, absent))
            if isinstance(stored, Error):
                return stored
            assert isinstance(stored, Series)
            found.append(stored)
        if len(found) == 1:
            return found[0]
        sampled = np.concatenate(
            [np.ones(len(one), bool) if one.sampled is None else one.sampled for one in found]
        )
        if any(one.labels is not None for one in found):
            if any(one.labels is None and not np.isnan(one.values).all() for one in found):
                return Error(f"{column} is text in some parts of {self.name}, and numbers in others")
            found = [
                Series(np.full(len(one), UNKNOWN_TEXT, np.int32), None, ()) if one.labels is None else one
                for one in found
            ]
        whole = concatenated(found)
        assert isinstance(whole, Series)
        return Series(whole.values, gaps(sampled), whole.labels)

    def where(self, row: int) -> str:
        starts = np.cumsum([0, *self._part_rows])
        index = int(np.searchsorted(starts, row, "right")) - 1
        return self._parts[index].where(int(row - starts[index]))
