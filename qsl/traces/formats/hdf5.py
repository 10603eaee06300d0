"""HDF5: data sets of one length are a table's columns. Groups may be episodes, or have their own clocks."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats import arrow, times
from qsl.traces.formats.episodes import Episodes
from qsl.traces.formats.merged import Merged, Part
from qsl.traces.formats.options import ReadOptions
from qsl.traces.formats.table import Fetched, Stamps, TabularLog
from qsl.traces.names import Names
from qsl.traces.series import Array, Series, Stored, from_python
from qsl.traces.trace import Log, part_name

_EPISODE = re.compile(
    r"(demo|ep|episode|traj|trajectory|run|trial|rollout|seq|sequence|test|)[-_ ]?\d+", re.I
)
_LARGEST_NESTED = 4096  # entries a row; more are an image


@dataclass(frozen=True)
class _Column:
    dataset: str
    shape: tuple[int, ...]
    part: str | int | None = None  # a field of a compound type, or a column of one of pandas' blocks
    unit: str | None = None  # of pandas' dates
    is_ragged: bool = False

    @property
    def is_list(self) -> bool:
        return self.is_ragged or math.prod(self.shape[1:]) != 1


Columns = Mapping[tuple[str, ...], _Column]


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"cannot read {name} as HDF5: {error}") from None


def _columns(group: Any, name: str, above: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[str, ...], _Column]]:
    if "pandas_type" in group.attrs:
        yield from _pandas_columns(group, name)
        return
    for key in group:
        item = None if isinstance(group.get(key, getlink=True), h5py.ExternalLink) else group.get(key)
        if isinstance(item, h5py.Group) and item.id not in (*above, group.id):
            yield from (((key, *path), column) for path, column in _columns(item, name, (*above, group.id)))
        elif isinstance(item, h5py.Dataset) and item.shape is not None:
            kind = item.dtype
            for field in kind.names or ():
                yield (key, field), _Column(item.name, item.shape + kind[field].shape, field)
            if not kind.names:
                is_ragged = h5py.check_vlen_dtype(kind) not in (None, str, bytes)
                yield (key,), _Column(item.name, item.shape + kind.shape, is_ragged=is_ragged)


def _pandas_columns(group: Any, name: str) -> Iterator[tuple[tuple[str, ...], _Column]]:
    """A frame in pandas' default layout. Its other layout, and its text, need pickle."""
    if group.attrs["pandas_type"] != b"frame":
        raise Error(f"{name} has a table that only pandas can read; save it with to_parquet")
    index = group["axis1"]
    label = _decoded(index.attrs.get("name", b"N."))  # "N." is None
    if label != "N." or _unit(index.attrs.get("kind")):
        yield (
            ("time" if label == "N." else label,),
            _Column(index.name, index.shape, None, _unit(index.attrs.get("kind"))),
        )
    for block in range(group.attrs["nblocks"]):
        values = group[f"block{block}_values"]
        for position, item in enumerate(group[f"block{block}_items"][()].tolist()):
            yield (
                (_decoded(item),),
                _Column(values.name, index.shape, position, _unit(values.attrs.get("value_type"))),
            )


def _decoded(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _unit(kind: object) -> str | None:
    dated = re.match(r"(?:datetime|timedelta)64(?:\[(\w+))?", _decoded(kind))
    return dated and (dated[1] or "ns")


class _Table(TabularLog):
    def __init__(self, path: Path, name: str, columns: Columns, options: ReadOptions) -> None:
        self._path, self._columns = path, {".".join(key): column for key, column in columns.items()}
        lists = [label for label, column in self._columns.items() if column.is_list]
        super().__init__(
            name, self._columns, lists, options.time or _nested_time(columns, options), options.rate
        )
        lengths = Counter(column.shape[0] for column in columns.values() if column.shape)
        timed = self._columns[self.time_column].shape if self.time_column else ()
        self._length = timed[0] if timed else max(lengths, key=lengths.__getitem__, default=0)
        # A Gymnasium episode has one more observation than actions: the state in which it ended.
        observed, acted = _lengths(columns, "obs"), _lengths(columns, "act")
        self._has_final_row = not timed and len(observed) == 1 and acted == {min(observed) - 1}
        if self._has_final_row:
            self._length = min(observed)

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        if not self._length:
            return Fetched(0, {}, None)
        with _opened(self._path, self.name) as file:
            stored = {label: self._column(file, label) for label in columns}
            return Fetched(self._length, stored, None if time is None else self._stamps(file, time))

    def _values(self, file: Any, label: str) -> Any:
        column, what = self._columns[label], f"{label} of {self.name}"
        dataset = file[column.dataset]
        rows = column.shape[0] if column.shape else self._length
        if rows not in (self._length, self._length - self._has_final_row):
            raise Error(f"{what} has {rows:,} rows, and the trace has {self._length:,}")
        if len(column.shape) > 2 and math.prod(column.shape[1:]) > _LARGEST_NESTED:
            raise Error(f"{what} has {' by '.join(map(str, column.shape[1:]))} entries a row, like an image")
        if isinstance(column.part, int) and dataset.ndim != 2:
            raise Error(f"{what} is text that only pandas can read; save the frame with to_parquet")
        values = np.asarray(
            dataset[:, column.part] if isinstance(column.part, int) else dataset[column.part or ()]
        )
        if values.dtype.kind == "S" or (values.dtype.kind == "O" and not column.is_ragged):
            values = np.array(list(map(_decoded, values.flat)), object).reshape(values.shape)
        if not column.shape:
            return np.repeat(values, self._length)
        return values.reshape(rows, -1) if math.prod(column.shape[1:]) > 1 else values.reshape(-1)

    def _column(self, file: Any, label: str) -> Stored | Error:
        column, what = self._columns[label], f"{label} of {self.name}"
        try:
            values = self._values(file, label)
            if column.unit:
                values = values.astype(f"m8[{column.unit}]") / np.timedelta64(1, "s")
            stored = exact.refusal(label, values, what) or from_python(values, what)
        except Error as error:
            return error
        except (OSError, TypeError) as error:  # a type or a compression that h5py lacks
            return Error(f"cannot read {what}: {error}")
        if not isinstance(stored, Error) and len(stored) < self._length:
            stored = _with_empty_row(stored)
        is_nested = sum(size > 1 for size in column.shape[1:]) > 1
        return replace(stored, nested=True) if is_nested and isinstance(stored, Array) else stored

    def _stamps(self, file: Any, label: str) -> Stamps:
        values, unit = self._values(file, label), self._columns[label].unit
        if not unit and values.dtype in (np.float64, np.int64):
            return Stamps(values)
        if values.dtype.kind == "O":
            chunk = arrow.texts(values.tolist())
        else:
            native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
            chunk = arrow.from_numpy(native, np.ones(len(values), bool))
        return arrow.stamps(
            pa.chunked_array([chunk.cast(pa.timestamp(unit)) if unit else chunk]), label, self.where
        )


def _lengths(columns: Columns, start: str) -> set[int]:
    """Of the data sets whose names start so."""
    return {column.shape[0] for key, column in columns.items() if column.shape and key[0].startswith(start)}


def _with_empty_row(stored: Stored) -> Stored:
    rows = len(stored)
    if isinstance(stored, Series):
        return stored.spread(np.arange(rows), rows + 1)
    sampled = np.append(np.ones(rows, bool) if stored.sampled is None else stored.sampled, False)
    return Array.of(stored.entries, np.append(stored.lengths, 0), sampled)


def _has_time(columns: Columns, options: ReadOptions) -> bool:
    """Directly in the group."""
    names = Names(
        key[0] for key, column in columns.items() if len(key) == 1 and column.shape and not column.is_list
    )
    return bool(names.find(options.time)) if options.time else any(map(times.is_time_name, names.all))


def _children(columns: Columns) -> dict[str, Columns]:
    groups: dict[str, dict[tuple[str, ...], _Column]] = {}
    for (head, *rest), column in columns.items():
        if rest:
            groups.setdefault(head, {})[tuple(rest)] = column
    return dict(groups)


def _clocks(columns: Columns, options: ReadOptions) -> list[tuple[str, ...]]:
    """The groups that have a time of their own."""
    below = [(head, *path) for head, group in _children(columns).items() for path in _clocks(group, options)]
    return [(), *below] if _has_time(columns, options) else below


def _nested_time(columns: Columns, options: ReadOptions) -> str | None:
    """The only time, if it is in a group, as `obs/timestamp` is."""
    clocks = _clocks(columns, options)
    if len(clocks) != 1 or not clocks[0] or options.rate is not None:
        return None
    return next(".".join(key) for key in columns if key[:-1] == clocks[0] and times.is_time_name(key[-1]))


def _episodes(columns: Columns, options: ReadOptions) -> dict[str, Columns]:
    """Groups that are numbered as episodes are, or that have the same signals, no time and other lengths."""
    if _has_time(columns, options):
        return {}
    groups = _children(columns)
    numbered = [head for head in groups if _EPISODE.fullmatch(head)]
    if numbered:
        numbered.sort(key=lambda head: (re.sub(r"\d", "", head), int(re.sub(r"\D", "", head))))
        return {head: groups[head] for head in numbered}
    lengths = {max(column.shape[:1] for column in group.values()) for group in groups.values()}
    if len(set(map(frozenset, groups.values()))) == 1 and len(lengths) > 1 and not _clocks(columns, options):
        return groups
    found = {head: _episodes(group, options) for head, group in groups.items()}
    is_only = sum(map(bool, found.values())) == 1
    return {
        label if is_only else f"{head}/{label}": episode
        for head, episodes in found.items()
        for label, episode in episodes.items()
    }


def _log(path: Path, name: str, columns: Columns, options: ReadOptions) -> Log:
    groups = _children(columns)
    has_parts = any(column.part is not None for column in columns.values())
    if len(groups) == 1 and has_parts and set(map(len, columns)) == {2}:
        (columns,) = groups.values()  # one table, whose name need not be written
    clocks = _clocks(columns, options)
    if not clocks or clocks == [()] or (len(clocks) == 1 and not options.time):
        return _Table(path, name, columns, options)
    owned: dict[tuple[str, ...], dict[tuple[str, ...], _Column]] = {clock: {} for clock in clocks}
    unowned = []
    for key, column in columns.items():
        owner = max((clock for clock in clocks if key[: len(clock)] == clock), key=len, default=None)
        if owner is not None:
            owned[owner][key[len(owner) :]] = column
        elif column.shape:
            unowned.append(".".join(key))
    parts = [
        Part(_Table(path, "/".join([name, *clock]), own, options), ".".join(clock))
        for clock, own in owned.items()
    ]
    notes = [f"{', '.join(unowned[:10])} of {name}: in no group with a time, so not read"] if unowned else []
    return Merged(name, parts, notes)


def open_hdf5(path: Path, name: str, options: ReadOptions) -> Log:
    with _opened(path, name) as file:
        columns = dict(_columns(file, name))
    if not columns:
        raise Error(f"{name} is empty: it has no data sets")
    if not (episodes := _episodes(columns, options)):
        return _log(path, name, columns, options)
    logs = {
        label: _log(path, part_name(name, "group", label), own, options) for label, own in episodes.items()
    }
    return Episodes(name, logs, "group", "episode") if len(logs) > 1 else next(iter(logs.values()))
