"""PX4's ULog, through pyulog."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from qsl.traces.formats.drones import flight, stamps
from qsl.traces.formats.drones.flight import Flight, Topic
from qsl.traces.series import Integers, members, text_series

_ENTRY = re.compile(r"\[\d+\]$")
_LATE_TEXT = 1_000_000  # microseconds by which logged text may follow the last data


class _Ordered:
    """Has pyulog read a file, and keeps the order of its messages.

    pyulog has no public way to learn that order, so this hooks into its private classes. It also dates a
    change of parameter by the largest stamp so far, which one bad stamp spoils.
    """

    def __init__(self, path: Path) -> None:
        ids = bytearray()  # of each message's topic
        accept, record = ULog._MessageData.initialize, ids.extend
        headers: list[Any] = []
        self.changes: list[tuple[int, str, Any]] = []  # each after the place of the message before it
        changes = self.changes

        class Header(ULog._MessageHeader):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                headers.append(self)

        class Data(ULog._MessageData):  # type: ignore[misc]
            def initialize(self, data: bytes, header: Any, subscriptions: Any, log: Any) -> Any:
                is_corrupt = accept(self, data, header, subscriptions, log)
                if not is_corrupt:
                    record(data[:2])
                return is_corrupt

        class Changes(list[Any]):
            def append(self, change: Any) -> None:
                _, name, value = change
                changes.append((max(len(ids) // 2 - 1, 0), name, value))

        class Reader(ULog):  # type: ignore[misc]
            _MessageHeader, _MessageData = Header, Data

        self.log = Reader(None)
        self.log._changed_parameters = Changes()
        with path.open("rb") as file:
            self.log._load_file(file, None)
        self.ids = np.frombuffer(ids, "<u2")
        self.is_truncated = not _ends_with(path, headers[-1])


def _ends_with(path: Path, header: Any) -> bool:
    """Whether the message with the last header that was read is whole, and nothing follows it."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - header.msg_size - 3, 0))
        return file.read(3) == struct.pack("<HB", header.msg_size, header.msg_type)


def open_ulog(path: Path, name: str) -> Flight:
    with flight.through_library(name, "a ULog"):
        read = _Ordered(path)
    log, by_id = read.log, members(read.ids)
    notes = flight.loss_notes(name, read.is_truncated, log.file_corruption)
    if not log.data_list:
        return Flight(name, [], notes)
    if lost := sum(dropout.duration for dropout in log.dropouts):
        notes.append(f"the logger lost {lost:,} ms of {name}")
    places = [by_id[data.msg_id][-len(next(iter(data.data.values()))) :] for data in log.data_list]
    stamped = np.zeros(len(read.ids), np.int64)
    for data, own in zip(log.data_list, places, strict=True):
        stamped[own] = data.data.get("timestamp", 0)
    line = stamps.timeline(stamped, places, log.start_timestamp % 2**62)
    topics = [_topic(name, data, line, own) for data, own in zip(log.data_list, places, strict=True)]
    return Flight(name, [*topics, *flight.parameters(_settings(read, line)), _text(log, line)], notes)


def _topic(name: str, data: Any, line: stamps.Timeline, places: Integers) -> Topic:
    """pyulog gives a string as a field for each character."""
    fields: dict[str, list[str]] = {}
    texts = set()
    for field in data.field_data:
        if "_padding" not in field.field_name:
            label = _ENTRY.sub("", field.field_name) if field.type_str == "char" else field.field_name
            fields.setdefault(label, []).append(field.field_name)
            if field.type_str == "char":
                texts.add(label)

    def decode(field: str) -> Any:
        if field not in texts:
            return data.data[field]
        return flight.terminated(map(bytes, np.column_stack([data.data[each] for each in fields[field]])))

    topic = flight.instance_name(data.name, data.multi_id)
    notes = line.notes(name, topic, places)
    return Topic(topic, line.times[places], places, list(fields), decode, texts, notes=notes)


def _settings(read: _Ordered, line: stamps.Timeline) -> Iterator[tuple[str, int, int, Any]]:
    initial = [(key, line.start, 0, value) for key, value in read.log.initial_parameters.items()]
    changed = [(key, int(line.clock[place]), place, value) for place, key, value in read.changes]
    for key, time, place, value in [*initial, *changed]:
        if isinstance(value, int | float):
            yield key, time, place, np.float32(value) if isinstance(value, float) else value


def _text(log: Any, timeline: stamps.Timeline) -> Topic:
    start, clock = timeline.start, timeline.clock
    tagged = (line for lines in log.logged_messages_tagged.values() for line in lines)
    lines = sorted([*log.logged_messages, *tagged], key=lambda line: line.timestamp)
    latest = int(clock[-1]) + _LATE_TEXT
    times = np.array([min(max(line.timestamp, start), latest) for line in lines], np.int64)
    columns = {
        "message": text_series(line.message for line in lines),
        "level": text_series(line.log_level_str() for line in lines),
    }
    places = np.minimum(np.searchsorted(clock, times), len(clock) - 1)
    return Topic("logged_messages", times, places, list(columns), columns.__getitem__, list(columns))
