"""The MCAP format. A record is a one-byte kind, an eight-byte length, then its content."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from qsl.traces.formats.bags import signal_names
from qsl.traces.formats.bags.chunks import Chunk, Chunked
from qsl.traces.formats.bags.signatures import MCAP
from qsl.traces.formats.bags.storage import Stream
from qsl.traces.series import Integers

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(2, 8)
_RECORD = struct.Struct("<BQ")
_MESSAGE_START = struct.Struct("<H4xQ8x")  # the channel and the log time
_CHUNK_START = struct.Struct("<24xII")  # the checksum and the length of the compression's name
_LOOSE_RUN = 1 << 20


def _sized(data: bytes, position: int) -> Iterator[bytes]:
    """Fields that each start with their length. A record may be padded after those that it must have."""
    while position < len(data):
        end = position + 4 + struct.unpack_from("<I", data, position)[0]
        yield data[position + 4 : end]
        position = end


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


class Mcap(Chunked):
    def __init__(self, path: Path, name: str) -> None:
        self._schemas = {0: ("", b"")}
        self._channels: dict[int, tuple[int, str, str, tuple[tuple[str, str], ...]]] = {}
        super().__init__(path, name)

    def _walk(self, file: BinaryIO, size: int) -> bool:
        position, loose = len(MCAP), None
        while True:
            file.seek(position)
            kind, length = _RECORD.unpack(file.read(_RECORD.size))
            start = position + _RECORD.size
            end = start + length
            if kind == _CHUNK:
                checksum, name_length = _CHUNK_START.unpack(file.read(_CHUNK_START.size))
                compression = file.read(min(name_length, 100)).decode()
                (packed,) = struct.unpack("<Q", file.read(8))
                self._chunks.append(
                    Chunk(file.tell(), min(packed, size - file.tell()), compression, checksum, end > size)
                )
            if end > size or not kind:
                return False
            if kind == _FOOTER:
                return True
            if kind in (_SCHEMA, _CHANNEL):
                self._define(kind, file.read(length))
            elif kind == _MESSAGE_INDEX and length > 6:
                channel, used = struct.unpack("<HI", file.read(6))
                if used:
                    self._chunks[-1].indexes[channel] = (start + 6, min(used, length - 6))
            elif kind == _MESSAGE:  # messages outside chunks are gathered into some
                if loose is None or loose.start + loose.size != position or loose.size > _LOOSE_RUN:
                    self._chunks.append(loose := Chunk(position, 0))
                loose.size = end - loose.start
            position = end

    def _define(self, kind: int, data: bytes) -> None:
        number, schema = struct.unpack_from("<HH", data)
        if kind == _SCHEMA:
            title, _, definition = islice(_sized(data, 2), 3)
            self._schemas[number] = (_text(title), definition)
            changed = [number for number in self._channels if number not in self.streams]
        else:
            *texts, metadata = islice(_sized(data, 4), 3)
            topic, encoding = map(_text, texts)
            words = map(_text, _sized(metadata, 0))
            signals = signal_names.from_metadata(dict(zip(words, words, strict=True)))
            self._channels[number] = (schema, topic, encoding, signals)
            changed = [number]
        for number in changed:
            schema, topic, encoding, signals = self._channels[number]
            if schema in self._schemas:
                name, definition = self._schemas[schema]
                self.streams[number] = Stream(topic, name, encoding, definition, signals)

    def _messages(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        offset = 0
        while offset < len(data):
            kind, length = _RECORD.unpack_from(data, offset)
            start = offset + _RECORD.size
            if start + length > len(data) or not kind:
                raise ValueError
            if kind == _MESSAGE:
                channel, time = _MESSAGE_START.unpack_from(data, start)
                yield channel, time, offset
            elif kind in (_SCHEMA, _CHANNEL):
                self._define(kind, data[start : start + length])
            offset = start + length

    def _index(self, data: bytes) -> tuple[Integers, Integers]:
        times, offsets = np.frombuffer(data, "<i8").reshape(-1, 2).T
        return times, offsets

    def _payloads(self, data: bytes, offsets: list[int]) -> list[bytes]:
        record, before = _RECORD.unpack_from, _RECORD.size + _MESSAGE_START.size
        return [data[offset + before : offset + _RECORD.size + record(data, offset)[1]] for offset in offsets]
