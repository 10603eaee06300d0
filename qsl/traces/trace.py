"""The one trace type, and the interface of a log that has not been read yet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from qsl.core import Signal
from qsl.core.channels import Channel, Column, Entry, Reduced
from qsl.errors import Error
from qsl.traces import exact, export, holding, pace, timeaxis
from qsl.traces.columns import Layout
from qsl.traces.holding import Silences, fill
from qsl.traces.names import Names
from qsl.traces.series import Array, Integers, Listed, Rows, Series, from_python, members, runs
from qsl.traces.structures import with_fields

if TYPE_CHECKING:
    import polars as pl

Source: TypeAlias = Callable[[Channel], Series]


class Log(ABC):
    """Signals that can be listed without decoding them."""

    name: str
    names: Names
    time_column: str | None = None

    @abstractmethod
    def read(self, channels: Iterable[Channel]) -> Trace:
        """The rows that a formula reading these channels sees, with `series` ready for each."""

    def whole(self) -> Trace:
        """Every row and every signal."""
        return self.read([])

    def split(self, column: str) -> Mapping[str, Log]:
        """A log for each value of the column, in the order in which they first appear."""
        return self.whole().split(column)

    def to_polars(self, *signals: str) -> pl.DataFrame:
        """`time`, and the held values of these signals or, with none, of all but long lists."""
        trace = self.read(export.channels(self.names, signals)) if signals else self.whole()
        if trace.why_untimed:
            raise Error(trace.why_untimed)
        return trace.to_polars(*signals)

    def to_pandas(self, *signals: str) -> Any:
        return self.to_polars(*signals).to_pandas()


class Trace(Log):
    """Named columns over an optional time axis, given in seconds.

    A column holds numbers, text, or a list a row, perhaps of lists or dictionaries. None is no sample, so
    the last value holds; NaN is a sample that is unknown.
    Arrays of float64 are used as they are, and never changed.
    """

    def __init__(self, columns: Mapping[str, Any], time: Any = None, *, name: str = "the trace") -> None:
        if not hasattr(columns, "items"):
            raise Error('a trace is made from named columns, as in Trace({"x": [1, 2]})')
        columns, structure = with_fields({str(key): values for key, values in columns.items()})
        stored = {key: from_python(values, f"column {key} of {name}") for key, values in columns.items()}
        lengths = {f"column {key}": len(column) for key, column in stored.items()}
        microseconds = None
        if time is not None:
            microseconds = timeaxis.from_python(time, lambda row: f"{name}, row {row}")
            lengths["time"] = len(microseconds)
        first, rows = next(iter(lengths.items()), ("", 0))
        for label, length in lengths.items():
            if length != rows:
                raise Error(f"in {name}, {first} has {rows} rows but {label} has {length}")
        if not rows:
            raise Error(f"{name} is empty: it has no {'rows' if lengths else 'columns'}")
        lists = {key: field.lists for key, field in structure.fields.items()}
        arrays = {key: _paths(key, one, lists) for key, one in stored.items() if isinstance(one, Array)}
        layout = Layout(stored, arrays, name)
        layout.names.empty_lists = structure.empty_lists
        exactly = {
            str(key): exact.refusal(str(key), values, f"column {key} of {name}") or stored[str(key)]
            for key, values in columns.items()
        }
        self._set(name, layout.names, rows, microseconds, partial(layout.series, exactly, microseconds))

    def _set(
        self,
        name: str,
        names: Names,
        rows: int,
        microseconds: Integers | None,
        source: Source,
    ) -> None:
        self.name = name
        self.names = names
        self.microseconds = microseconds
        self.from_file = False
        self.notes: tuple[str, ...] = ()  # what a verdict on this trace must also say
        self.why_untimed = ""  # the error for a formula that needs time, if there is more to say than "none"
        self.log_ends: tuple[int, int] | None = None  # in microseconds, if the log has more than these rows
        # Where a channel is stamped ahead of others, the time before which it is not late.
        self.heard_from: dict[Channel, int] = {}
        # Where latency kept a channel's last samples out of the log, the time after which it is not silent.
        self.heard_until: dict[Channel, int] = {}
        # Times from which a channel is known to be missing until its next sample, as when its file has ended.
        self.outages: dict[Channel, Integers] = {}
        self._rows = rows
        self._source = source
        self._silences: dict[tuple[Channel, int | str], Silences] = {}
        self._series: dict[Channel, Series] = {}

    @staticmethod
    def of(
        name: str,
        names: Names,
        rows: int,
        microseconds: Integers | None,
        source: Source,
        *,
        from_file: bool,
        notes: Iterable[str] = (),
    ) -> Trace:
        """For readers: a trace that asks `source` for each channel when it is first used."""
        trace = Trace.__new__(Trace)
        trace._set(name, names, rows, microseconds, source)
        trace.from_file, trace.notes = from_file, tuple(notes)
        return trace

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Trace {self.name}: {len(self)} rows, {len(self.names.all)} signals>"

    def __iter__(self) -> Iterator[str]:
        return iter(self.names.all)

    def __contains__(self, name: str) -> bool:
        return self.names.find(name) is not None

    @property
    def time(self) -> NDArray[np.float64] | None:
        """Seconds, on the log's own clock."""
        return None if self.microseconds is None else self.microseconds / 1e6

    @property
    def extent(self) -> tuple[int, int]:
        """The first and the last microsecond of the whole log."""
        assert self.microseconds is not None
        return self.log_ends or (int(self.microseconds[0]), int(self.microseconds[-1]))

    def heard(self, signals: Iterable[Signal]) -> tuple[int, int]:
        """The log's ends by these signals' own stamps, which others' may lag or lead."""
        first, last = self.extent
        channels = [signal.channel for signal in signals]
        start = min((self.heard_from.get(channel, first) for channel in channels), default=first)
        end = max((self.heard_until.get(channel, last) for channel in channels), default=last)
        return start if first < start <= first + pace.LONGEST_LEAD else first, min(end, last)

    @cached_property
    def interval_range(self) -> tuple[int, int]:
        """The shortest and the longest time from one row to the next."""
        assert self.microseconds is not None
        return holding.interval_range(self.microseconds)

    @cached_property
    def pauses(self) -> Integers:
        """The rows after which the next does not come steadily."""
        times, (shortest, longest) = self.microseconds, self.interval_range
        assert times is not None
        if times[-1] - times[0] >= pace.RUN * longest and pace.are_steady([shortest, longest] * pace.RUN):
            return np.empty(0, np.int64)
        return holding.unsteady(times, self.extent == (times[0], times[-1]))

    def silences(self, signal: Signal) -> Silences:
        """Where a signal is unknown because it has not reported for too long."""
        key = signal.channel, signal.stale_after
        if key not in self._silences:
            series, times, limit = self.series(signal.channel), self.microseconds, signal.stale_after
            assert times is not None
            least = pace.SHORTEST_SILENCE if isinstance(limit, str) else limit
            if holding.reports_within(
                series, least - (self.extent[1] - int(times[-1])), self.interval_range[1]
            ):
                limit = "never"  # which saves a pass over the times
            found = holding.silences(series, times, self.heard([signal])[1], limit)
            if signal.stale_after == "steady" and signal.channel in self.outages:
                starts = self.outages[signal.channel]
                found = found.adding(starts[starts <= self.extent[1]], series, times)
            self._silences[key] = found
        return self._silences[key]

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...

    @overload
    def __getitem__(self, key: slice) -> Trace: ...

    def __getitem__(self, key: str | slice) -> NDArray[Any] | Trace:
        """A signal's held values (a matrix for an array), or some of the rows as a trace."""
        if isinstance(key, slice):
            rows = range(len(self))[key]
            if not rows or rows.step < 0:
                raise Error(f"that slice of {self.name} {'runs backwards' if rows else 'has no rows'}")
            return self.take(key, self.name, partial(self._sliced, key))
        if not isinstance(key, str):
            raise TypeError("a trace is indexed by a signal's name or by a slice of rows")
        name = self.names.require(key)
        if name in self.names.arrays:
            width = int(np.fmax.reduce(self.series(Reduced(name, "length")).values, initial=1))
            return np.column_stack(
                [self._held(Entry(name, position, flat=True)).plain() for position in range(width)]
            )
        values = self._held(Column(name)).plain().view()
        values.flags.writeable = False
        return values

    def to_polars(self, *signals: str) -> pl.DataFrame:
        return export.frame(self, {}, export.signals_of(self, signals))

    def series(self, channel: Channel) -> Series:
        if channel not in self._series:
            self._series[channel] = self._source(channel)
        return self._series[channel]

    def read(self, channels: Iterable[Channel]) -> Trace:
        return self

    def split(self, column: str) -> dict[str, Trace]:
        name = self.names.require(column)
        return {
            value: self.take(rows, part_name(self.name, name, value))
            for value, rows in groups(self.series(Column(name))).items()
        }

    def take(self, rows: Rows, name: str, source: Source | None = None) -> Trace:
        """Some rows, in order, with only the samples that were taken on them."""
        taken = Trace.of(
            name,
            self.names,
            len(range(len(self))[rows] if isinstance(rows, slice) else rows),
            None if self.microseconds is None else np.ascontiguousarray(self.microseconds[rows]),
            source or partial(self._taken, rows),
            from_file=self.from_file,
            notes=self.notes,
        )
        taken.why_untimed, taken.outages = self.why_untimed, self.outages
        return taken

    def _held(self, channel: Channel) -> Series:
        return hold(self, Signal(channel))

    def _taken(self, rows: Rows, channel: Channel) -> Series:
        return self.series(channel).take(rows)

    def _sliced(self, rows: slice, channel: Channel) -> Series:
        """A value from a row that the slice leaves out becomes a sample on its next row."""
        series = self.series(channel)
        if series.sampled is None:
            return series.take(rows)
        fresh = np.diff(np.cumsum(series.sampled)[rows], prepend=0) > 0
        values = self._held(channel).take(rows).values
        if isinstance(series, Listed):
            return Listed(values, fresh, array=series.array, lists=series.held[rows])
        return Series(values, fresh, series.labels)


def _paths(name: str, array: Array, known: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Those of the lists on the way to a column. Any that are not known are the axes of a numpy array."""
    paths = known.get(name, ())
    return paths + (name,) * (len(array.levels) - len(paths))


def hold(trace: Trace, signal: Signal) -> Series:
    """The signal's value on every row: NaN, or -1 for text, where it is unknown. `sampled` is unchanged."""
    series, default = with_default(trace, signal)
    held = fill(series, None, default)
    if trace.microseconds is not None and held is not series:
        silences = trace.silences(signal)
        silences.blank(held, trace.microseconds, silences.stops)
    return held


def with_default(trace: Trace, signal: Signal) -> tuple[Series, float]:
    """The signal's samples, and what stands for its value before the first."""
    series, default = trace.series(signal.channel), signal.default
    if default is None:
        return series, series.unknown
    if isinstance(default, str) and series.sampled is not None and not series.sampled.any():
        series = Series(np.zeros(len(series), np.int32), series.sampled, ())
    if isinstance(default, str) != (series.labels is not None):
        if series.sampled is None:
            return series, series.unknown
        held = "numbers" if series.labels is None else "text"
        raise Error(f"{signal.channel} holds {held}, so its default cannot be {default!r}", signal.place)
    if not isinstance(default, str):
        return series, default
    labels = tuple(dict.fromkeys([*(series.labels or ()), default]))
    return Series(series.values, series.sampled, labels), labels.index(default)


def part_name(log: str, column: str, value: str) -> str:
    return f"{log}[{column}={value}]"


def groups(series: Series) -> dict[str, Integers]:
    """The rows on which a signal has each value."""
    held = fill(series, None)
    # Values mostly come in long runs, so only the first row of each is sorted.
    starts = np.append(0, np.flatnonzero(held.values[1:] != held.values[:-1]) + 1)
    lengths = np.diff(starts, append=len(held))
    values, codes = np.unique(held.values[starts], return_inverse=True)
    labels = Series(values, None, held.labels).plain().tolist()
    in_order = sorted(members(codes).items(), key=lambda item: item[1][0])
    return {_label(labels[code]): runs(starts[own], lengths[own]) for code, own in in_order}


def _label(value: str | float | None) -> str:
    if value is None or value != value:
        return "(no value)"
    return value if isinstance(value, str) else repr(value).removesuffix(".0")
