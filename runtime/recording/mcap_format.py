"""Recordings as MCAP: one ROS 2 message a tick, with a field a signal."""

from __future__ import annotations

import io
import json
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import CRCValidationError, StreamReader
from zstandard import FRAME_HEADER, ZstdDecompressor, ZstdError

from qsl.errors import Error
from qsl.traces.formats.bags import signal_names
from runtime.recording.mcap_file import McapFile
from runtime.recording.model import Layout, Row, Truncated
from runtime.recording.signals import Event, Value

TOPIC = "/acl/tick"

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_NUMBER = struct.Struct("<d")
_LENGTH = struct.Struct("<I")


class Writer:
    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        signals = _fields([*layout.signals, "events"])
        text = layout.text | {"events"}
        definition = "".join(
            f"{'string' if signal in text else 'float64'} {field}\n" for field, signal in signals.items()
        )
        # Readers cache a type by its name, so robots with different signals need different names.
        name = f"acl_msgs/msg/Tick{zlib.crc32(definition.encode()):08X}"
        schema = Schema(id=1, name=name, encoding="ros2msg", data=definition.encode())
        metadata = {
            "offered_qos_profiles": "",
            **signal_names.to_metadata(signals),
            "header": json.dumps(layout.header.to_json()),
        }
        channel = Channel(id=1, topic=TOPIC, message_encoding="cdr", schema_id=schema.id, metadata=metadata)
        self._mcap = McapFile(file, schema, channel)
        self._is_text = _text_fields(layout)
        self.leading_events: tuple[Event, ...] = ()

    def write(self, time: float, values: Sequence[Value], events: str) -> None:
        if time < 0:
            raise Error(f"MCAP cannot hold the negative time {time}; record to CSV")
        self._mcap.add(round(time * 1e6) * 1000, _encode([*values, events], self._is_text))

    def flush(self) -> None:
        self._mcap.flush()

    def finish(self) -> None:
        self._mcap.finish()


def stored_header(path: Path) -> Event | None:
    try:
        first = next((record for record in _records(path) if isinstance(record, Channel)), None)
    except Truncated:
        return None
    if first is None or first.topic != TOPIC:
        return None
    header: Event = json.loads(first.metadata["header"])
    return header


def rows(path: Path, layout: Layout) -> Iterator[Row]:
    is_text = _text_fields(layout)
    for record in _records(path):
        if isinstance(record, Message):
            *values, events = _decode(record.data, is_text)
            yield record.log_time // 1000 / 1e6, values, events


def _records(path: Path) -> Iterator[object]:
    with path.open("rb") as file:
        is_compressed = file.peek().startswith(FRAME_HEADER)
        stream = io.BufferedReader(ZstdDecompressor().stream_reader(file)) if is_compressed else file
        try:
            yield from StreamReader(stream, validate_crcs=True).records
        except (McapError, CRCValidationError, ZstdError, struct.error) as error:
            # The file of a recorder that was killed ends anywhere.
            if not isinstance(error, EndOfFile) and file.read(1):
                raise Error(f"{path} is damaged: {error}") from None
            raise Truncated from None


def _fields(signals: Sequence[str]) -> dict[str, str]:
    """Each signal by a distinct field name that ROS 2 allows."""
    fields: dict[str, str] = {}
    for signal in signals:
        field = "_".join(re.findall("[a-z0-9]+", signal.lower()))
        if not field[:1].isalpha():
            field = f"signal_{field}".rstrip("_")
        while field in fields:
            field += f"_{len(fields)}"
        fields[field] = signal
    return fields


def _text_fields(layout: Layout) -> list[bool]:
    return [*(signal in layout.text for signal in layout.signals), True]


def _encode(values: Sequence[Value], is_text: Sequence[bool]) -> bytes:
    """CDR aligns each value to its own size, counted from the end of the four-byte prefix."""
    body = bytearray()
    for value, text in zip(values, is_text, strict=True):
        if text:
            encoded = str(value).encode(errors="replace") + b"\0"  # a missing one is "nan"
            body += bytes(-len(body) % _LENGTH.size) + _LENGTH.pack(len(encoded)) + encoded
        else:
            body += bytes(-len(body) % _NUMBER.size) + _NUMBER.pack(value)
    return _LITTLE_ENDIAN_CDR + body


def _decode(message: bytes, is_text: Sequence[bool]) -> Iterator[Any]:
    body = message[len(_LITTLE_ENDIAN_CDR) :]
    offset = 0
    for text in is_text:
        item = _LENGTH if text else _NUMBER
        offset += -offset % item.size
        (value,) = item.unpack_from(body, offset)
        offset += item.size
        if text:
            offset += value
            value = body[offset - value : offset - 1].decode()
        yield value
