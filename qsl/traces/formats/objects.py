"""`--objects`: a table with a row for each object and time, read as one list of objects a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qsl.core.channels import Channel, Column, Entry, Nested, Ragged
from qsl.errors import Error
from qsl.traces import timeaxis
from qsl.traces.columns import compute, signals_read
from qsl.traces.formats import times
from qsl.traces.formats.episodes import Episodes
from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.table import TabularLog
from qsl.traces.names import Names, fold
from qsl.traces.series import Array, Integers, Listed, Mask, Series, Stored
from qsl.traces.trace import Log, Trace, groups, part_name
from qsl.wording import in_seconds

LIST = "objects"
_FRAME_COUNTERS = ("frame", "frame_id", "frame_index", "timestep", "step")
_LATE = 1.5  # usual steps, after which a frame is missing
_MANY_REPORTS = 10  # enough to show the objects' own pace


@dataclass(frozen=True)
class _Frames:
    times: Integers
    rows: Integers  # those of the table that are objects, in order of time
    lengths: Integers  # how many of them each frame has
    outages: Integers  # the times at which a frame was due and did not come


def as_objects(log: Log, options: ReadOptions) -> Log:
    if isinstance(log, Episodes):
        return Episodes(log.name, {key: as_objects(one, options) for key, one in log.logs.items()}, *log.keys)
    if not isinstance(log, TabularLog):
        raise Error(f"--objects is for a table with a row for each object and time, which {log.name} is not")
    return Objects(log, options, log.name)


class Objects(Log):
    """`rows` are those of the table that belong to it, or None for all. `split_by` chose them."""

    def __init__(
        self,
        table: TabularLog,
        options: ReadOptions,
        name: str,
        rows: Integers | None = None,
        split_by: tuple[str, ...] = (),
    ) -> None:
        self.name, self._table, self._options = name, table, options
        self._rows, self._split_by = rows, split_by
        own, self._counter = table.names, _frame_counter(table, options)
        self._identity = table.identity = own.require(options.objects or "")
        if self._identity in own.arrays:
            raise Error(f"--objects needs a column with one identity a row, and {self._identity} is an array")
        self._columns = {f"{LIST}.{column.lstrip('/# ')}": column for column in own.all}
        lists = {
            field: (LIST, *(f"{LIST}.{inner}" for inner in own.lists(column)))
            for field, column in self._columns.items()
        }
        self.names = Names(self._columns, lists, name)
        self.names.identities = {LIST: self.names.require(f"{LIST}.{self._identity.lstrip('/# ')}")}
        self._arrays: dict[str, Array] = {}

    def read(self, channels: Iterable[Channel]) -> Trace:
        table = self._table
        columns = [
            self._columns[field] for channel in channels for field in signals_read(channel, self.names)
        ]
        columns += [self._identity, self._counter] if self._counter else [self._identity]
        table.unordered(map(self._channel, columns))  # all in one pass
        frames, notes = self._frames, () if self._counter else table.notes

        def series(channel: Channel) -> Series:
            trace.outages[channel] = frames.outages
            return self._series(channel)

        trace = Trace.of(
            self.name,
            self.names,
            len(frames.times),
            frames.times,
            series,
            from_file=table.from_file,
            notes=notes,
        )
        return trace

    def split(self, column: str) -> Mapping[str, Log]:
        key, rows = self._table.names.require(column), self._own_rows()
        values = self._table.unordered([]).series(Column(key)).take(rows)
        return {
            value: Objects(
                self._table,
                self._options,
                part_name(self.name, key, value),
                rows[own],
                (*self._split_by, key),
            )
            for value, own in groups(values).items()
        }

    def _own_rows(self) -> Integers:
        return np.arange(len(self._table.unordered([]))) if self._rows is None else self._rows

    def _channel(self, column: str) -> Channel:
        return Ragged(column) if column in self._table.names.arrays else Column(column)

    def _cells(self, column: str) -> Series:
        return self._table.unordered([]).series(self._channel(column))

    def _times(self) -> Integers:
        if self._counter is None:
            return self._table.row_times()
        counts = self._cells(self._counter)
        if counts.labels is not None or (counts.values % 1 != 0).any():
            raise Error(f"with --objects and --rate, {self._counter} must count frames in whole numbers")
        seconds = counts.values / (self._options.rate or 1)
        return timeaxis.from_numbers(seconds, timeaxis.SECOND, self._table.where)

    @cached_property
    def _frames(self) -> _Frames:
        rows, stamps = self._own_rows(), self._times()
        rows = rows[np.argsort(stamps[rows], kind="stable")]
        stamps = stamps[rows]
        self._refuse_repeats(rows, stamps)
        firsts = np.flatnonzero(np.diff(stamps, prepend=stamps[0] - 1))
        frames = timeaxis.in_order(stamps[firsts], lambda frame: self._table.where(int(rows[firsts[frame]])))
        if not self._counter:
            self._refuse_split_frames(rows, stamps, firsts)
        is_object = self._are_objects(rows)
        lengths = np.add.reduceat(is_object, firsts, dtype=np.int64)
        period = round(1e6 / self._options.rate) if self._counter and self._options.rate else None
        return _Frames(frames, rows[is_object], lengths, _missing_frames(frames, period))

    def _are_objects(self, rows: Integers) -> Mask:
        """A row that says only when it is stands for an empty frame."""
        is_object = _is_filled(self._cells(self._identity).take(rows))
        if is_object.all():
            return is_object
        skipped = {*self._table.timing_columns, self._counter, *self._split_by}
        columns = [
            column
            for column in self._table.columns
            if column not in skipped
            and fold(column) not in _FRAME_COUNTERS
            and not times.is_time_name(column)
        ]
        self._table.unordered(map(self._channel, columns))
        for column in columns:
            try:
                is_object |= _is_filled(self._cells(column).take(rows))
            except Error:  # what it holds is not known
                return np.ones(len(rows), bool)
        return is_object

    def _refuse_repeats(self, rows: Integers, stamps: Integers) -> None:
        identities = _blanked(self._cells(self._identity)).take(rows)
        order = np.argsort(identities.values, kind="stable")
        values, stamps = identities.values[order], stamps[order]
        repeats = (
            (values[1:] == values[:-1]) & (stamps[1:] == stamps[:-1]) & (values[1:] != identities.unknown)
        )
        if repeats.any():
            where = self._table.where(int(rows[order[repeats.argmax() + 1]]))
            raise Error(
                f"{where}: an earlier row has the same time and {self._identity}; "
                "if the table holds several scenes, use --split-by COLUMN"
            )

    def _refuse_split_frames(self, rows: Integers, stamps: Integers, firsts: Integers) -> None:
        """Objects that report at times of their own would never be compared, so no collision would show."""
        identities = _blanked(self._cells(self._identity)).take(rows)
        if (second := _split_frame(identities, stamps, firsts)) is not None:
            apart = in_seconds((stamps[second] - stamps[second - 1]) / 1e6)
            raise Error(
                f"{self._table.where(int(rows[second]))}: this row is timed {apart} after one of another "
                f"{self._identity}, so they are not in one frame; round the times so that a frame's rows "
                f"share one, or check each by itself with --split-by {self._identity}"
            )

    def _array(self, field: str) -> Array:
        if field not in self._arrays:
            rows, lengths = self._frames.rows, self._frames.lengths
            cells = self._cells(self._columns[field])
            if isinstance(cells, Listed):
                self._arrays[field] = Array.around(cells.array.take(cells.lists[rows]), lengths)
            else:
                self._arrays[field] = Array.of(_blanked(cells).take(rows), lengths)
        return self._arrays[field]

    def _series(self, channel: Channel) -> Series:
        stored: list[Stored] = [self._array(field) for field in signals_read(channel, self.names)]
        series = compute(channel, stored)
        # An object that is absent is unknown, where a topic's entry would hold.
        return replace(series, sampled=None) if isinstance(channel, Entry | Nested) else series


def _missing_frames(frames: Integers, period: int | None) -> Integers:
    """When a frame was due and did not come. The table cannot show whether it was empty or lost.

    `period` is that of a frame counter, though a table may keep only every tenth frame.
    """
    steps = np.diff(frames)
    known = np.sort(steps if period is None else np.append(steps, period))
    if not len(steps) or (period is None and len(steps) < 3):
        return steps[:0]
    usual = known[(len(known) - 1) // 2]
    # A frame that only came late is followed by a short step.
    shortfall = np.maximum(usual - np.append(steps[1:], usual), 0)
    due: Integers = frames[:-1][steps - shortfall > _LATE * usual] + usual
    return due


def _split_frame(identities: Series, stamps: Integers, firsts: Integers) -> int | None:
    """The first row of a frame that is far sooner than any object reports again, and has only others."""
    order = np.argsort(identities.values, kind="stable")
    order = order[_is_filled(identities)[order]]
    is_same = identities.values[order[1:]] == identities.values[order[:-1]]
    earlier, later = order[:-1][is_same], order[1:][is_same]
    if len(later) < _MANY_REPORTS:
        return None
    quick = np.quantile(stamps[later] - stamps[earlier], 0.1)
    frames = np.searchsorted(firsts, [earlier, later], "right") - 1
    is_split = 2 * np.diff(stamps[firsts]) <= quick
    is_split[frames[0][frames[1] == frames[0] + 1]] = False
    # One such frame may be a late one that happens to bring new objects.
    return int(firsts[is_split.argmax() + 1]) if is_split.sum() > 1 else None


def _is_filled(cells: Series) -> Mask:
    values = _blanked(cells).values
    filled: Mask = ~np.isnan(values) if cells.labels is None else values != cells.unknown
    return filled


def _blanked(cells: Series) -> Series:
    """An empty cell is unknown: the row before it is another object's."""
    if cells.sampled is None:
        return cells
    values = cells.values.copy()
    values[~cells.sampled] = cells.unknown
    return Series(values, None, cells.labels)


def _frame_counter(table: TabularLog, options: ReadOptions) -> str | None:
    """With --rate, the column that numbers the frames. None if the table has a time."""
    column = table.time_column
    if options.rate is None and column is None:
        raise Error(
            f"--objects needs the time of each row of {table.name}; name its column with --time, "
            "and if that counts frames add --rate"
        )
    if options.rate is None or (column and times.is_time_name(column)):
        return None
    found = column or next(filter(None, map(table.names.find, _FRAME_COUNTERS)), None)
    if found is None:
        raise Error(
            f"with --objects and --rate, name the column of {table.name} that counts frames with --time"
        )
    return found
