"""Tables whose columns have types: Parquet files, and pandas, Polars and Arrow frames."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from qsl.errors import Error
from qsl.traces.formats import arrow
from qsl.traces.formats.table import Fetched, TabularLog
from qsl.traces.formats.times import is_time_name
from qsl.traces.series import Series, Stored

_BATCH_ROWS = 1 << 16
_PANDAS_NAN = (
    "the frame has NaN, which is a sample of unknown value; "
    "if it stands for an empty cell, check frame.convert_dtypes() instead"
)
_WIDE = {pa.float64(): np.float64, pa.int64(): np.int64}
_UNNAMED_INDEX = "__index_level_0__"  # as pandas saves it
_Leaf = tuple[str, tuple[str, ...], tuple[str, ...]]


def _leaves(name: str, kind: Any, path: tuple[str, ...], lists: tuple[str, ...]) -> Iterator[_Leaf]:
    """Each signal in a column: its name, the fields that lead to it, and the lists on the way."""
    if arrow.is_list(kind):
        yield from _leaves(name, kind.value_type, path, (*lists, name))
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _leaves(f"{name}.{field.name}", field.type, (*path, field.name), lists)
    else:
        yield name, path, lists


def _descend(chunk: Any, fields: tuple[str, ...]) -> Any:
    if not fields:
        return chunk
    if not arrow.is_list(chunk.type):
        return _descend(chunk.flatten()[chunk.type.get_field_index(fields[0])], fields[1:])
    lists = chunk.cast(pa.large_list(chunk.type.value_type))
    lists = pa.concat_arrays([lists])  # from_arrays refuses offsets that are a slice
    return pa.LargeListArray.from_arrays(lists.offsets, _descend(lists.values, fields), mask=lists.is_null())


class TypedTable(TabularLog):
    """A format gives its Arrow schema, and `_columns`."""

    def __init__(self, name: str, fields: Iterable[Any], time: str | None, rate: float | None) -> None:
        fields = list(fields)
        has_time = any(is_time_name(field.name) for field in fields)
        leaves: list[_Leaf] = []
        for field in fields:
            is_time = not has_time and field.name == _UNNAMED_INDEX and pa.types.is_temporal(field.type)
            leaves += _leaves("time" if is_time else field.name, field.type, (field.name,), ())
        self._paths = {label: path for label, path, _ in leaves}
        if len(self._paths) < len(leaves):
            labels = [label for label, _, _ in leaves]
            raise Error(f"{name} has more than one column called {max(labels, key=labels.count)}")
        if not leaves:
            raise Error(f"{name} is empty: it has no columns")
        super().__init__(name, self._paths, {label: lists for label, _, lists in leaves if lists}, time, rate)

    @abstractmethod
    def _columns(self, names: list[str]) -> Any:
        """An Arrow table that has these of the schema's columns."""

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        labels = columns if time is None else [*columns, time]
        table = self._columns(sorted({self._paths[label][0] for label in labels}))

        def leaf(label: str) -> Any:
            top, *fields = self._paths[label]
            return pa.chunked_array([_descend(chunk, tuple(fields)) for chunk in table[top].chunks])

        if not table.num_rows:
            return Fetched(0, {}, None)
        stored = {
            label: arrow.stored(leaf(label), label, f"column {label} of {self.name}") for label in columns
        }
        return Fetched(
            table.num_rows, stored, None if time is None else arrow.stamps(leaf(time), time, self.where)
        )


@contextmanager
def opened(path: Path, name: str, format: str) -> Iterator[Any]:
    try:
        with pa.OSFile(os.fsencode(path)) as source:
            yield source
    except (pa.ArrowException, OSError) as error:
        raise Error(f"cannot read {name} as {format}: {error}") from None


class Parquet(TypedTable):
    def __init__(self, path: Path, name: str, time: str | None, rate: float | None) -> None:
        self._path = path
        with opened(path, name, "Parquet") as source:
            schema = _reader(source).schema_arrow
        super().__init__(name, schema, time, rate)

    def _columns(self, names: list[str]) -> Any:
        with opened(self._path, self.name, "Parquet") as source:
            return _read(_reader(source), names)


def _reader(source: Any) -> Any:
    from pyarrow._parquet import ParquetReader  # as pyarrow.parquet has it, less 13 MB of cloud clients

    reader = ParquetReader()
    reader.open(source)
    return reader


def _read(file: Any, columns: list[str]) -> Any:
    """A Parquet file's columns. Numbers go straight to their final place, so that none is held twice."""
    schema, rows = file.schema_arrow, file.metadata.num_rows
    kinds = {name: schema.field(name).type for name in columns}
    numbers = {name: np.empty(rows, _WIDE[kind]) for name, kind in kinds.items() if kind in _WIDE}
    filled = {name: np.ones(rows, bool) for name in numbers}
    others: dict[str, list[Any]] = {name: [] for name in columns if name not in numbers}
    leaves = [index for index, path in enumerate(file.column_paths) if path[0] in kinds]
    start = 0
    for group in range(file.num_row_groups):  # given several, Arrow would keep them all
        for batch in file.iter_batches(_BATCH_ROWS, [group], leaves, use_threads=False):
            stop = start + len(batch)
            for name, values in numbers.items():
                values[start:stop] = arrow.view(batch[name], values.dtype.type)
                filled[name][start:stop] = arrow.valid(batch[name])
            for name, chunks in others.items():
                chunks.append(batch[name])
            start = stop
    pa.default_memory_pool().release_unused()
    arrays = [
        arrow.from_numpy(numbers[name][:start], filled[name][:start])
        if name in numbers
        else pa.chunked_array(others[name], kinds[name])
        for name in columns
    ]
    return pa.Table.from_arrays(arrays, columns)


class Frame(TypedTable):
    from_file = False

    def __init__(self, frame: Any, time: str | None, rate: float | None, name: str = "the frame") -> None:
        self._is_pandas = type(frame).__module__.startswith("pandas") and hasattr(frame, "columns")
        if self._is_pandas:
            self._table = _from_pandas(frame)
        elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema"):
            self._table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        else:
            raise Error(f"expected a trace, a path or a data frame, not {type(frame).__name__}")
        super().__init__(name, self._table.schema, time, rate)

    def _columns(self, names: list[str]) -> Any:
        return self._table

    def fetch(self, columns: list[str], time: str | None) -> Fetched:
        fetched = super().fetch(columns, time)
        if self._is_pandas and any(map(_has_nan, fetched.columns.values())):
            self.note(_PANDAS_NAN)
        return fetched


def _has_nan(column: Stored | Error) -> bool:
    return isinstance(column, Series) and column.sampled is None and bool(np.isnan(column.values).any())


def _from_pandas(frame: Any) -> Any:
    """A named index is a column, and an index of dates is the time. A float NaN stays unknown."""
    columns = [(str(label), column) for label, column in frame.items()]
    index = frame.index
    for level, label in enumerate(index.names):
        label = "time" if label is None and index.dtype.kind in "Mm" else label
        if label is not None and label not in frame.columns:
            columns.append((str(label), index.get_level_values(level)))
    arrays = []
    for _, column in columns:
        try:
            arrays.append(pa.array(column, from_pandas=column.dtype.kind != "f"))
        except (pa.ArrowException, TypeError, OverflowError):
            # Mixed objects get a type that is an error only if the column is read.
            arrays.append(pa.nulls(len(column), pa.map_(pa.string(), pa.string())))
    return pa.Table.from_arrays(arrays, [label for label, _ in columns])
