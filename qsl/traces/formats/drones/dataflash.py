"""ArduPilot's DataFlash logs. pymavlink finds the messages, their formats and the clock."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pymavlink import DFReader

from qsl.errors import Error
from qsl.traces.formats.drones import flight, stamps
from qsl.traces.formats.drones.flight import Flight, Topic
from qsl.traces.series import Integers, Series, Stored, members

_DEFINITIONS = ("FMT", "FMTU", "UNIT", "MULT", "FILE")
_HEADER = 3  # bytes
_STRINGS = "nNZ"


class _File(ABC):
    """`kinds` has each format, with the offsets of its whole messages."""

    reader: Any
    kinds: list[tuple[Any, Integers]]
    is_truncated: bool
    is_damaged: bool

    @abstractmethod
    def column(self, format: Any, offsets: Integers, field: str) -> NDArray[Any] | Stored:
        """A field of these messages, scaled as pymavlink does."""

    def is_text(self, format: Any, field: str) -> bool:
        return format.format[format.colhash[field]] in _STRINGS


class _Binary(_File):
    def __init__(self, path: Path) -> None:
        self.reader = reader = DFReader.DFReader_binary(str(path))
        self._data = np.frombuffer(reader.data_map, np.uint8)
        self.kinds = []
        for number, format in reader.formats.items():
            offsets = np.array(reader.offsets[number], np.int64)
            self.kinds.append((format, offsets[offsets + format.len <= len(self._data)]))
        end = max(int(offsets[-1]) + format.len for format, offsets in self.kinds if len(offsets))
        self.is_damaged = sum(len(offsets) * format.len for format, offsets in self.kinds) < end
        self.is_truncated = bool(bytes(self._data[end:]).strip(b"\0\xff"))  # flash pads its last page

    def column(self, format: Any, offsets: Integers, field: str) -> NDArray[Any] | Stored:
        position = format.colhash[field]
        codes = [DFReader.FORMAT_TO_STRUCT[letter][0] for letter in format.format]
        kinds = [np.dtype(f"V{code[:-1]}" if code.endswith("s") else f"<{code}") for code in codes]
        if _HEADER + sum(kind.itemsize for kind in kinds) > format.len:
            raise Error(f"the format of {format.name} is longer than its messages")
        starts = offsets + _HEADER + sum(kind.itemsize for kind in kinds[:position])
        values = flight.gathered(self._data, starts, kinds[position])
        if format.format[position] == "a":
            return np.ascontiguousarray(values).view("<i2").reshape(len(values), -1)
        if self.is_text(format, field):
            return flight.terminated(values.tolist())
        multiplier = format.msg_mults[position]
        return values if multiplier is None else values / round(1 / multiplier)


class _Text(_File):
    """Its values are scaled already."""

    def __init__(self, path: Path) -> None:
        self.reader = reader = DFReader.DFReader_text(str(path))
        self._data = reader.data_map
        whole = self._data.rfind(b"\n")
        self.is_truncated = bool(self._data[whole + 1 :].strip())
        self.is_damaged = any(kind.strip() and kind not in reader.formats for kind in reader.offsets)
        self.kinds = []
        for kind, format in reader.formats.items():
            offsets = np.array(reader.offsets.get(kind, []), np.int64)
            self.kinds.append((format, offsets[offsets < whole]))
        line = self._data.rfind(b"\n", 0, whole) + 1  # pymavlink's index misses a short last line
        for at, (format, offsets) in enumerate(self.kinds):
            if self._data[line:whole].startswith(f"{format.name},".encode()) and line not in offsets[-1:]:
                self.kinds[at] = format, np.append(offsets, line)

    def is_text(self, format: Any, field: str) -> bool:
        return format.format[format.colhash[field]] in _STRINGS + "M"

    def column(self, format: Any, offsets: Integers, field: str) -> NDArray[Any] | Stored:
        data, position = self._data, format.colhash[field] + 1
        letter = format.format[position - 1]
        if letter == "a" or "a" in format.format[: position - 1]:
            raise Error(f"{format.name}.{field} can be read only from the binary log")
        splits = position + (position < len(format.columns) or letter not in _STRINGS)
        rows = [data[start : data.find(b"\n", start)].split(b",", splits) for start in offsets.tolist()]
        try:
            cells = [row[position] for row in rows]
            if self.is_text(format, field):
                return flight.terminated(map(bytes.strip, cells))
            return np.array(list(map(int if letter in "qQ" else float, cells)))
        except (IndexError, ValueError):
            bad = next(at for at, row in enumerate(rows) if not _has_value(row, position, letter))
            line = data[: offsets[bad]].count(b"\n") + 1
            raise Error(f"{self.reader.filehandle.name}:{line}: {format.name} has no valid {field}") from None


def _has_value(row: list[bytes], position: int, letter: str) -> bool:
    try:
        (bytes if letter in _STRINGS + "M" else int if letter in "qQ" else float)(row[position])
    except (IndexError, ValueError):
        return False
    return True


def open_dataflash(path: Path, name: str, is_text: bool) -> Flight:
    with flight.through_library(name, "a DataFlash log"):
        file = _Text(path) if is_text else _Binary(path)
        file.reader.filehandle.close()
        notes = flight.loss_notes(name, file.is_truncated, file.is_damaged)
        _refuse_redefinitions(file, name)
        kinds = [(format, own) for format, own in file.kinds if len(own) and format.name not in _DEFINITIONS]
        if not kinds:
            return Flight(name, [], notes)
        offsets = np.sort(np.concatenate([own for _, own in kinds]))
        places = [np.searchsorted(offsets, own) for _, own in kinds]
        stamped, base = _stamps(file, kinds, offsets, places)
        line = stamps.timeline(stamped, places, 0)
        topics = []
        for (format, own), place in zip(kinds, places, strict=True):
            for label, rows in _instances(file, format, own):
                at = place[rows]
                moved = line.notes(name, label, at) if stamped[at].any() else ()
                topics.append(_topic(file, format, label, own[rows], line.times[at] + base, moved))
        return Flight(name, [*topics, *_parameters(topics)], notes)


def _refuse_redefinitions(file: _File, name: str) -> None:
    """pymavlink's index would decode every message of a type by its last definition."""
    format, offsets = next(kind for kind in file.kinds if kind[0].name == "FMT")
    known: dict[Any, tuple[Any, ...]] = {}
    columns = (_plain(file.column(format, offsets, field)) for field in ("Type", "Name", "Format"))
    for number, *definition in zip(*columns, strict=True):
        if known.setdefault(number, tuple(definition)) != tuple(definition):
            raise Error(f"{name} defines message type {number:g} in two ways; it may be two logs end to end")


def _plain(column: Any) -> NDArray[Any]:
    return column.plain() if isinstance(column, Series) else np.asarray(column)


def _stamps(
    file: _File, kinds: list[tuple[Any, Integers]], offsets: Integers, places: list[Integers]
) -> tuple[Integers, int]:
    """Each message's microseconds, 0 if it has none, and what GPS adds to make them dates."""
    reader, stamped = file.reader, np.zeros(len(offsets), np.int64)
    if isinstance(reader.clock, DFReader.DFReaderClock_usec):
        for (format, own), place in zip(kinds, places, strict=True):
            if format.columns[:1] == ["TimeUS"]:
                stamped[place] = _plain(file.column(format, own, "TimeUS"))
        return stamped, round(reader.clock.timebase * 1e6)
    reader.rewind()  # a log from before 2015, whose times pymavlink works out message by message
    while (message := reader.recv_msg()) is not None:
        if message.get_type() not in _DEFINITIONS:
            stamped[np.searchsorted(offsets, reader.offset) - 1] = round(message._timestamp * 1e6)
    return stamped, 0


def _instances(file: _File, format: Any, offsets: Integers) -> Iterator[tuple[str, Integers]]:
    if format.instance_field is None:
        yield format.name, np.arange(len(offsets))
        return
    keys = _plain(file.column(format, offsets, format.instance_field))
    for key, rows in members(keys.astype(str if keys.dtype == object else np.int64)).items():
        yield flight.instance_name(format.name, key), rows


def _topic(
    file: _File, format: Any, label: str, offsets: Integers, times: Integers, notes: tuple[str, ...]
) -> Topic:
    letters = dict(zip(format.columns, format.format, strict=False))
    texts = [field for field in letters if file.is_text(format, field)]
    lists = [field for field, letter in letters.items() if letter == "a"]
    decode = partial(file.column, format, offsets)
    return Topic(label, times, offsets, list(letters), decode, texts, lists, notes)


def _parameters(topics: list[Topic]) -> list[Topic]:
    for topic in topics:
        if topic.name == "PARM" and {"Name", "Value"} <= {*topic.fields}:
            names, values = (_plain(topic.decode(field)) for field in ("Name", "Value"))
            return flight.parameters(zip(names, topic.times, topic.places, values, strict=True))
    return []
