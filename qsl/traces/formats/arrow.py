"""Arrow columns as series and as times."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces import exact
from qsl.traces.formats import cells, times
from qsl.traces.formats.dates import DateReader
from qsl.traces.formats.table import Stamps
from qsl.traces.series import UNKNOWN_TEXT, Array, Mask, Series, Stored, gaps
from qsl.traces.timeaxis import SECOND, Where, scaled

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NARROW = {pa.float32(): np.float32, pa.float16(): np.float16}


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def valid(chunk: Any) -> Mask:
    if chunk.null_count in (0, len(chunk)):
        return np.full(len(chunk), not chunk.null_count)
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
    return bits[chunk.offset : chunk.offset + len(chunk)].view(bool)


def view(chunk: Any, dtype: type) -> NDArray[Any]:
    """A chunk's values, whatever they are at its nulls. Arrow's `to_numpy` would import pandas."""
    if not len(chunk):
        return np.empty(0, dtype)
    return np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]


def _joined(column: Any, dtype: type, blank: float) -> tuple[NDArray[Any], Mask | None]:
    if column.num_chunks == 1 and not column.null_count:
        return view(column.chunk(0), dtype), None
    values = np.concatenate([np.empty(0, dtype), *(view(chunk, dtype) for chunk in column.chunks)])
    if not column.null_count:
        return values, None
    sampled = np.concatenate([valid(chunk) for chunk in column.chunks])
    values[~sampled] = blank
    return values, sampled


def numbers(column: Any) -> Series:
    if pa.types.is_decimal(column.type):  # Arrow's own cast is not rounded correctly: 12.6 becomes more
        column = column.cast(pa.string())
    if column.type in _NARROW:
        values, sampled = _joined(column, _NARROW[column.type], np.nan)
        return Series(exact.as_written(values), sampled)
    floats = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
    return Series(*_joined(floats, np.float64, np.nan))


def _strings(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):  # Arrow cannot decode one of string views, as Polars writes
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(pa.large_string())


def encoded(column: Any) -> Series:
    chunk = _strings(column).combine_chunks().dictionary_encode()
    codes, sampled = _joined(pa.chunked_array([chunk.indices]), np.int32, UNKNOWN_TEXT)
    return Series(codes, sampled, tuple(chunk.dictionary.to_pylist()))


def stored(column: Any, name: str, what: str) -> Stored | Error:
    """A chunked array as a column of a trace. A null is no sample, a day is text, and a time is seconds."""
    kind = column.type
    if pa.types.is_dictionary(kind) and not is_text(kind):
        return stored(column.cast(kind.value_type), name, what)
    if is_text(kind) or pa.types.is_date(kind):
        return encoded(column)
    if is_list(kind):
        lists = column.combine_chunks()
        entries = stored(pa.chunked_array([lists.flatten()]), name, what)
        if isinstance(entries, Error):
            return entries
        lengths, _ = _joined(pa.chunked_array([lists.value_lengths().cast(pa.int64())]), np.int64, 0)
        return Array.around(entries, lengths, gaps(valid(lists)))
    if getattr(kind, "unit", None) in _NANOSECONDS and kind.bit_width == 64:
        values, sampled = _joined(column.cast(pa.int64()), np.int64, 0)
        return Series(values / (SECOND / _NANOSECONDS[kind.unit]), sampled)
    try:
        series = numbers(column)
    except pa.ArrowException:
        return Error(f"{what} holds {kind} values, which are neither numbers nor text")
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        for row in exact.suspects(series.values)[:1].tolist():
            return exact.refusal(name, int(column[row].as_py()), f"{what}, row {row}") or series
    return series


def stamps(column: Any, name: str, where: Where, decimal: str = ".") -> Stamps:
    kind = column.type
    if column.null_count:
        row = int(np.concatenate([valid(chunk) for chunk in column.chunks]).argmin())
        raise Error(f"{where(row)}: the row has no {name}")
    if is_text(kind) or pa.types.is_decimal(kind) or pa.types.is_date(kind):
        return _written_stamps(_strings(column), where, decimal)
    if pa.types.is_time(kind):  # of day, which may go with a column of dates
        nanoseconds, _ = _joined(column.cast(pa.time64("ns")).cast(pa.int64()), np.int64, 0)
        return Stamps(scaled(nanoseconds, 1), times.WRITTEN)
    if kind in _NARROW:
        return _narrow_stamps(column, name, where)
    unit = _NANOSECONDS.get(getattr(kind, "unit", ""))
    if pa.types.is_integer(kind) or (unit and kind.bit_width == 64):
        integers = column if kind == pa.int64() else column.cast(pa.int64(), safe=False)
        values, _ = _joined(integers, np.int64, 0)
        return Stamps(values, unit)
    series = stored(column, name, name)
    if not isinstance(series, Series):
        raise Error(f"{where(0)}: {name} holds {kind}, not times; choose another column with --time")
    return Stamps(series.values)


def _narrow_stamps(column: Any, name: str, where: Where) -> Stamps:
    values, _ = _joined(column, _NARROW[column.type], 0)
    merged = (values[1:] == values[:-1]) & (np.spacing(values[1:]) > 1)
    if merged.any():
        raise Error(
            f"{where(int(merged.argmax()) + 1)}: {name} is a {values.dtype}, which is too coarse to tell "
            "these rows' times apart; store it as float64, or use --rate"
        )
    return Stamps(exact.as_written(values))


def _written_stamps(column: Any, where: Where, decimal: str) -> Stamps:
    numeric = [pa.int64(), pa.float64()] if decimal == "." else [pa.int64()]
    for kind in [*numeric, pa.timestamp("ns"), pa.timestamp("ns", "UTC")]:
        try:
            column[:1].cast(kind)  # a cast that fails is slow
            return stamps(column.cast(kind), "time", where)
        except pa.ArrowInvalid:
            continue
    texts = column.to_pylist()
    is_numeric = cells.is_number(texts[0])
    dates = DateReader(() if is_numeric else texts)
    values: list[float] = []
    try:
        for text in texts:
            found = times.exact_number(text, decimal) if is_numeric else dates.read(text)
            if found is None:
                raise ValueError(f"the time {text!r:.50} is not a number")
            values.append(found)
    except ValueError as error:
        hint = "" if values else "; if this column is not the time, use --time or --rate"
        raise Error(f"{where(len(values))}: {error}{hint}") from None
    return Stamps(np.array(values), None if is_numeric else times.WRITTEN)


def from_numpy(values: NDArray[Any], filled: Mask) -> Any:
    buffers = (np.packbits(filled, bitorder="little"), values)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), list(map(pa.py_buffer, buffers))
    )


def texts(values: list[str | None]) -> Any:
    """Arrow strings, None being null. `pyarrow.array` would import pandas."""
    data = [(value or "").encode() for value in values]
    lengths = np.fromiter(map(len, data), np.int64, len(data))
    offsets = np.concatenate([np.zeros(1, np.int32), np.cumsum(lengths, dtype=np.int32)])
    buffers = (np.packbits(lengths > 0, bitorder="little"), offsets, b"".join(data))
    return pa.Array.from_buffers(pa.string(), len(lengths), list(map(pa.py_buffer, buffers)))
