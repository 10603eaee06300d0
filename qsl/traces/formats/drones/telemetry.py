"""MAVLink telemetry logs: each packet follows the time at which the ground station got it.

pymavlink decodes the packets. Its own reader of these files mixes the messages of all senders, and takes
its dialect from the environment.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from mmap import ACCESS_COPY, mmap
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import all as mavlink

from qsl.errors import Error
from qsl.traces.formats.drones import flight
from qsl.traces.formats.drones.flight import Flight, Topic
from qsl.traces.series import Integers, members, text_series

_STAMP = 8  # bytes
_START = struct.Struct(">QBBB")  # the stamp, the marker, the payload's length and, in version 2, the flags
_HEADER = 6  # bytes that every packet has
_V1, _V2 = mavlink.PROTOCOL_MARKER_V1, mavlink.PROTOCOL_MARKER_V2
_USUAL_STEP = 60 * 10**6  # microseconds; after any other, a packet must show by its checksum that it is one
_HEARTBEAT = mavlink.MAVLINK_MSG_ID_HEARTBEAT
_WHOLE_KINDS = dict(enumerate(["B", "b", "H", "h", "I", "i"], mavlink.MAV_PARAM_TYPE_UINT8))


def _packet_size(marker: int, length: int, flags: int) -> int:
    if marker == _V1:
        return length + 8
    return length + (25 if flags & mavlink.MAVLINK_IFLAG_SIGNED else 12)


class _Packets:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._bytes = mmap(file.fileno(), 0, access=ACCESS_COPY)  # so that a marker can be restored
        self._decoder = mavlink.MAVLink(None)
        self.starts, self.ends = self._frames()
        data, at = np.frombuffer(self._bytes, np.uint8), self.starts
        self._data = data
        self.times = flight.gathered(data, at - _STAMP, ">i8").astype(np.int64) if len(at) else at
        is_v2 = data[at] == _V2
        source = at + np.where(is_v2, 5, 3)
        self.sources = data[source].astype(np.int64) << 8 | data[source + 1]
        low, middle, high = (data.take(source + byte, mode="clip").astype(np.int64) for byte in (2, 3, 4))
        self.kinds = np.where(is_v2, low | middle << 8 | high << 16, low)
        self._payloads = at + np.where(is_v2, 10, 6)
        end = int(self.ends[-1]) if len(at) else 0
        self.is_truncated = end < len(data)
        self.is_damaged = int((self.ends - at + _STAMP).sum()) < end

    def _frames(self) -> tuple[Integers, Integers]:
        data, size, unpack = self._bytes, len(self._bytes), _START.unpack_from
        starts, ends, at, previous = list[int](), list[int](), 0, 0
        while at + _START.size <= size:
            time, marker, length, flags = unpack(data, at)
            end = at + _STAMP + _packet_size(marker, length, flags)
            is_framed = marker in (_V1, _V2) and end <= size
            if is_framed and (abs(time - previous) < _USUAL_STEP or self._is_packet(at, end, previous, ends)):
                starts.append(at + _STAMP)
                ends.append(end)
                at, previous = end, time
            elif at != (ends[-1] if ends else 0):
                at += 1
            elif ends and self._fails_checksum(starts[-1], at):  # and so may not end here
                if self._restore_marker(starts[-1]):
                    at = starts.pop() - _STAMP
                    ends.pop()
                else:
                    at = ends[-1] = starts[-1] + _HEADER
            elif is_framed or not self._restore_marker(at + _STAMP):
                at += 1
        return np.array(starts, np.int64), np.array(ends, np.int64)

    def _restore_marker(self, start: int) -> bool:
        """The checksum leaves out a packet's first byte, so it proves the rest of one that lost only that."""
        found, length, flags = self._bytes[start : start + 3]
        for marker in _V2, _V1:
            self._bytes[start] = marker
            if self._is_known(start, start + _packet_size(marker, length, flags)):
                return True
        self._bytes[start] = found
        return False

    def _fails_checksum(self, start: int, end: int) -> bool:
        """False for one that has already been cut down to its header."""
        return end > start + _HEADER and self._decoded(start, end) is None

    def _is_known(self, start: int, end: int) -> bool:
        return not isinstance(self._decoded(start, end), mavlink.MAVLink_unknown | None)

    def _is_packet(self, at: int, end: int, previous: int, ends: list[int]) -> bool:
        """After bytes that were passed over, the eight before a packet may be no stamp."""
        time, *_ = _START.unpack_from(self._bytes, at)
        if ends and ends[-1] != at and abs(time - previous) > 1000 * _USUAL_STEP:
            return False
        return self._is_known(at + _STAMP, end)

    def _decoded(self, start: int, end: int) -> Any:
        with suppress(mavlink.MAVError):
            return self._decoder.decode(bytearray(self._bytes[start:end]))

    def decode(self, rows: Integers) -> list[Any]:
        """None for a packet whose checksum is wrong."""
        return list(map(self._decoded, self.starts[rows].tolist(), self.ends[rows].tolist()))

    def instances(self, kind: Any, rows: Integers) -> dict[Any, Integers]:
        """These packets by their battery's id, their value's name and the like."""
        if kind.instance_field is None:
            return {0: rows}
        is_text = kind.fieldtypes[kind.fieldnames.index(kind.instance_field)] == "char"
        width = max(kind.array_lengths[kind.ordered_fieldnames.index(kind.instance_field)], 1)
        within = kind.instance_offset + np.arange(width)
        keys = self._data[np.minimum(self._payloads[rows, None] + within, len(self._data) - 1)]
        keys[within >= self._data[self.starts[rows, None] + 1]] = 0  # version 2 leaves out trailing zeros
        found = flight.terminated(map(bytes, keys)).plain().astype(str) if is_text else keys[:, 0]
        return {key: rows[own] for key, own in members(found).items()}


class _Messages:
    """A topic's packets, decoded when first used."""

    def __init__(self, packets: _Packets, kind: Any, rows: Integers, name: str) -> None:
        self._packets, self._kind, self._rows, self._name = packets, kind, rows, name
        self._types = dict(zip(kind.fieldnames, kind.fieldtypes, strict=True))
        self._lengths = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))

    def topic(self, label: str) -> Topic:
        texts = [field for field, kind in self._types.items() if kind == "char"]
        lists = [field for field, length in self._lengths.items() if length and field not in texts]
        times = self._packets.times[self._rows]
        return Topic(label, times, self._rows, list(self._types), self._column, texts, lists)

    @cached_property
    def _decoded(self) -> list[Any]:
        decoded = self._packets.decode(self._rows)
        if all(each is None for each in decoded):
            raise Error(f"no {self._kind.msgname} in {self._name} has the checksum that pymavlink expects")
        return decoded

    def _column(self, field: str) -> Any:
        """Unknown in a damaged packet."""
        kind, length = self._types[field], self._lengths[field]
        if kind == "char":
            return text_series(None if each is None else getattr(each, field) for each in self._decoded)
        unknown = [np.nan] * length if length else np.nan
        values = [unknown if each is None else getattr(each, field) for each in self._decoded]
        return values if kind.endswith("64_t") else np.array(values, np.float32 if kind == "float" else float)


def open_telemetry(path: Path, name: str) -> Flight:
    if not path.stat().st_size:
        raise Error(f"{name} is empty")
    packets = _Packets(path)
    notes = flight.loss_notes(name, packets.is_truncated, packets.is_damaged)
    vehicles = _vehicles(packets)
    main = min(vehicles, default=None)
    if len({source >> 8 for source in vehicles}) > 1 and main is not None:
        notes.append(f"{name} has several vehicles; names with no sender are those of system {main >> 8}")
    topics = []
    for number, rows in members(packets.kinds).items():
        if (kind := mavlink.mavlink_map.get(number)) is None:
            continue
        senders = members(packets.sources[rows])
        for source, own in senders.items():
            is_other_vehicle = main is not None and any(
                source >> 8 == each >> 8 != main >> 8 for each in vehicles
            )
            is_plain = source == main or (len(senders) == 1 and not is_other_vehicle)
            label = kind.msgname if is_plain else f"{kind.msgname}_{source >> 8}_{source & 255}"
            for instance, chosen in packets.instances(kind, rows[own]).items():
                topics.append(
                    _Messages(packets, kind, chosen, name).topic(flight.instance_name(label, instance))
                )
            if is_plain and number == mavlink.MAVLINK_MSG_ID_PARAM_VALUE:
                is_px4 = vehicles.get(source) == mavlink.MAV_AUTOPILOT_PX4
                topics += flight.parameters(_settings(packets, rows[own], is_px4))
    return Flight(name, topics, notes)


def _vehicles(packets: _Packets) -> dict[int, int]:
    """The senders whose heartbeat says that they are autopilots, and which kind each is."""
    beats = np.flatnonzero(packets.kinds == _HEARTBEAT)
    return {
        source: beat.autopilot
        for source, own in members(packets.sources[beats]).items()
        for beat in packets.decode(beats[own[:3]])
        if beat is not None
        and beat.autopilot != mavlink.MAV_AUTOPILOT_INVALID
        and beat.type != mavlink.MAV_TYPE_GCS
    }


def _settings(packets: _Packets, rows: Integers, is_px4: bool) -> Iterator[tuple[str, int, int, Any]]:
    """PX4 sends a whole number as its bytes in the place of the float."""
    for row, message in zip(rows.tolist(), packets.decode(rows), strict=True):
        if message is not None:
            value = np.float32(message.param_value)
            if is_px4 and (code := _WHOLE_KINDS.get(message.param_type)):
                payload = bytes(message.get_msgbuf()[10 if message.get_msgbuf()[0] == _V2 else 6 :])
                (value,) = struct.unpack_from(f"<{code}", payload)
            yield message.param_id, int(packets.times[row]), row, value
