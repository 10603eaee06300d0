"""What every log with rows and columns shares: the time axis, reading columns once, splitting."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from qsl.core.channels import Channel, Column
from qsl.errors import Error
from qsl.traces import leaps, timeaxis
from qsl.traces.columns import Layout
from qsl.traces.formats import times
from qsl.traces.formats.cells import AmbiguousError
from qsl.traces.holding import fill
from qsl.traces.series import Integers, Series, Stored
from qsl.traces.trace import Log, Trace, groups, part_name

_HOLE = 10  # steps
_RESTART_HINT = (
    f"; if the file holds several runs, use --split-by COLUMN or --split-by {leaps.RESETS}, "
    "and if this is not time, --time or --rate"
)


@dataclass(frozen=True)
class Stamps:
    """A time column as int64 or float64, with its unit in nanoseconds if the format knows it."""

    values: np.ndarray[Any, Any]
    unit: int | None = None


@dataclass(frozen=True)
class Fetched:
    rows: int
    columns: Mapping[str, Stored | Error]
    stamps: Stamps | None


class TabularLog(Log):
    """A format gives `fetch`, and `where` if it has lines."""

    from_file = True
    identity: str | None = None  # a column that is text unless every cell is a number that a float holds

    def __init__(
        self, name: str, columns: Iterable[str], lists: Iterable[str], time: str | None, rate: float | None
    ) -> None:
        self.name = name
        self._layout = Layout(columns, lists, name)
        self.names, self.columns = self._layout.names, self._layout.columns
        self._timing = times.find_timing(self.names, time, rate)
        self.time_column, self.notes = self._timing.column, self._timing.notes
        self.timing_columns = self.time_column, self._timing.rest
        self._doubt = ""  # why the time's unit is not known
        self._stored: dict[str, Stored | Error] = {}
        self._rows, self._in_any_order = 0, False
        self._microseconds: Integers | None = None

    @abstractmethod
    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        """Read these columns, and `time` as stamps."""

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def read(self, channels: Iterable[Channel]) -> Trace:
        self.prepare(channels)
        return self.trace(None, self.name)

    def whole(self) -> Trace:
        self.prepare_all()
        return self.trace(None, self.name)

    def unordered(self, channels: Iterable[Channel]) -> Trace:
        """The rows as they stand, with no time: `row_times` need not rise."""
        self._in_any_order = True
        self.prepare(channels)
        source = partial(self._series, None, None)
        return Trace.of(self.name, self.names, self._rows, None, source, from_file=self.from_file)

    def row_times(self) -> Integers:
        if self._doubt or self._microseconds is None:
            raise Error(self._doubt or f"{self.name} has no time column; name it with --time")
        return self._microseconds

    def note(self, *notes: str) -> None:
        self.notes = tuple(dict.fromkeys([*self.notes, *notes]))

    def prepare_all(self) -> None:
        self.prepare(map(Column, self._layout.columns))
        if self._doubt:
            raise Error(self._doubt)

    def split(self, column: str) -> Mapping[str, Log]:
        if column == leaps.RESETS and self.names.find(column) is None:
            return self._runs()
        key = Column(self.names.require(column))
        self.prepare([key])
        return {
            value: TablePart(part_name(self.name, key.name, value), self, rows)
            for value, rows in groups(self._series(None, None, key)).items()
        }

    def _runs(self) -> dict[str, Log]:
        self.prepare([])
        starts = [0] if self._microseconds is None else leaps.run_starts(self._microseconds)
        return {
            str(number): TablePart(part_name(self.name, "run", str(number)), self, np.arange(*ends))
            for number, ends in enumerate(pairwise([*starts, self._rows]), 1)
        }

    def prepare(self, channels: Iterable[Channel]) -> None:
        """Read, in one pass, the columns that these channels need and that were not read before."""
        needed = dict.fromkeys(name for channel in channels for name in self._layout.needs(channel))
        missing = [name for name in needed if name not in self._stored]
        if not self._rows:
            self._fetch_first(missing)
        elif missing:
            fetched = self.fetch(missing, None)
            if fetched.rows != self._rows:
                raise Error(f"{self.name} changed while it was being read")
            self._stored.update(fetched.columns)

    def _fetch_first(self, columns: list[str]) -> None:
        """The first pass also reads the time or, failing all else, any column, to count the rows."""
        time, rest = self.time_column, self._timing.rest
        if rest and rest not in columns:
            columns = [*columns, rest]
        if not columns and time is None:
            columns = list(self._layout.columns[:1])
        fetched = self.fetch(columns, time)
        if not fetched.rows:
            raise Error(f"{self.name} is empty: it has no rows of data")
        if time is not None and fetched.stamps is not None:
            self._microseconds = self._times(time, fetched.stamps, fetched.columns)
        self._rows = fetched.rows
        self._stored.update(fetched.columns)

    def trace(self, rows: Integers | None, name: str) -> Trace:
        count = self._rows if rows is None else len(rows)
        microseconds = self._microseconds
        if self._timing.rate is not None:
            microseconds = timeaxis.at_rate(count, self._timing.rate)
        elif microseconds is not None and rows is None:
            timeaxis.in_order(microseconds, self.where, _RESTART_HINT)
        elif microseconds is not None and rows is not None:
            microseconds = timeaxis.in_order(microseconds[rows], lambda row: self.where(int(rows[row])))
        if self._doubt:
            if microseconds is not None and _has_hole(microseconds):  # only the unit tells if it is silence
                raise Error(self._doubt)
            microseconds = None
        source = partial(self._series, rows, microseconds)
        trace = Trace.of(
            name, self.names, count, microseconds, source, from_file=self.from_file, notes=self.notes
        )
        trace.why_untimed = self._doubt
        return trace

    def _series(self, rows: Integers | None, microseconds: Integers | None, channel: Channel) -> Series:
        self.prepare([channel])
        stored = {name: self._stored[name] for name in self._layout.needs(channel)}
        if rows is not None:
            stored = {name: one if isinstance(one, Error) else one.take(rows) for name, one in stored.items()}
        series = self._layout.series(stored, microseconds, channel)
        if self._doubt and series.sampled is not None:  # how long a value holds depends on the time
            raise Error(self._doubt)
        return series

    def _times(self, column: str, stamps: Stamps, columns: Mapping[str, Stored | Error]) -> Integers:
        found = timeaxis.from_numbers(
            stamps.values, stamps.unit or self._unit(column, stamps.values), self.where
        )
        rest = columns.get(self._timing.rest or "")
        if self._timing.fraction and isinstance(rest, Error):
            raise rest
        if not isinstance(rest, Series):
            return found
        if self._timing.fraction:
            return times.with_fractions(found, rest, self._timing.fraction, self.where)
        return times.on_days(found, fill(rest, None), self.where) if stamps.unit == times.WRITTEN else found

    def _unit(self, column: str, stamps: np.ndarray[Any, Any]) -> int:
        """In nanoseconds, judged by the first stamps."""
        start = (np.unique(stamps) if self._in_any_order else stamps)[:1000].astype(np.float64)
        start = start[np.isfinite(start)]
        steps = np.diff(start)
        steps = np.sort(steps[steps > 0])
        first = start[0] if len(start) else 0
        step = steps[len(steps) // 4] if len(steps) else 0  # the lower quartile, which pauses do not move
        try:
            unit = times.unit(column, self._timing.wanted, first, step, times.resembles_milliseconds(start))
        except AmbiguousError as error:
            self._doubt = f"{self.where(0)}: {error}"
            return 1 if abs(first) > 1e14 else 1000  # enough to tell whether time runs backwards
        is_assumed = not times.stated_unit(column, self._timing.wanted) and not times.epoch_unit(first)
        if is_assumed and step >= times.SLOW_STEP:
            hint = f"for another unit, write --time '{times.with_unit(column, 'ms')}'"
            self.note(f"{column} is read as seconds, so rows are {step:g} s apart; {hint}")
        return unit


def _has_hole(microseconds: Integers) -> bool:
    steps = np.diff(microseconds)
    steps = steps[steps > 0]
    return bool(len(steps) and steps.max() > _HOLE * np.median(steps))


class TablePart(Log):
    """Some rows of a table, such as those that share a value."""

    def __init__(self, name: str, table: TabularLog, rows: Integers) -> None:
        self.name, self.names, self.table, self.rows = name, table.names, table, rows

    def read(self, channels: Iterable[Channel]) -> Trace:
        self.table.prepare(channels)
        return self.table.trace(self.rows, self.name)

    def whole(self) -> Trace:
        self.table.prepare_all()
        return self.read([])

    def split(self, column: str) -> Mapping[str, Log]:
        return self.read([]).split(column)
