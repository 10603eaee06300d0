"""The ROS 1 bag format, version 2.0. A record is a header of name=value fields, then data."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from qsl.errors import Error
from qsl.traces.formats.bags.chunks import Chunk, Chunked
from qsl.traces.formats.bags.storage import Stream
from qsl.traces.series import Integers

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = range(2, 8)
_LENGTH = struct.Struct("<I").unpack_from
_EMPTY_MD5 = b"d41d8cd98f00b204e9800998ecf8427e"
_LONGEST_HEADER = 1 << 20


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(header):
        end = position + 4 + _LENGTH(header, position)[0]
        name, value = header[position + 4 : end].split(b"=", 1)
        fields[name], position = value, end
    return fields


class Ros1(Chunked):
    def _walk(self, file: BinaryIO, size: int) -> bool:
        if file.read(len(MAGIC)) != MAGIC:
            raise Error(f"{self._name} is a ROS 1 bag, but not of version 2.0; convert it with `rosbag fix`")
        summaries_left, position = None, len(MAGIC)
        while position < size:
            file.seek(position)
            fields = _fields(file.read(min(_LENGTH(file.read(4))[0], _LONGEST_HEADER)))
            (length,) = _LENGTH(file.read(4))
            start, kind = file.tell(), fields[b"op"][0]
            position = start + length
            if kind == _CHUNK:
                # The recorder fills in a chunk's length when it closes the chunk.
                torn = position > size or (not length and summaries_left is None)
                length = size - start if torn else length
                self._chunks.append(Chunk(start, length, fields[b"compression"].decode(), torn=torn))
                if torn:
                    return False
            elif position > size:
                return False
            elif kind == _BAG_HEADER:
                summaries_left = self._promised_summaries(fields)
            elif kind == _INDEX:
                self._chunks[-1].indexes[_LENGTH(fields[b"conn"])[0]] = (start, length)
            elif kind == _CONNECTION:
                self._define(fields, file.read(length))
            elif kind == _CHUNK_INFO and summaries_left:
                summaries_left -= 1
        return summaries_left == 0

    def _promised_summaries(self, header: dict[bytes, bytes]) -> int | None:
        """None if the bag was never closed."""
        if header.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
            raise Error(f"{self._name} is encrypted; use `rosbag decrypt` first")
        return _LENGTH(header[b"chunk_count"])[0] if any(header[b"index_pos"]) else None

    def _define(self, fields: dict[bytes, bytes], data: bytes) -> None:
        details = _fields(data)
        definition = details.get(b"message_definition", b"")
        topic, kind = fields[b"topic"].decode(), details[b"type"].decode()
        stream = Stream(topic, kind, "ros1", definition, has_no_fields=details.get(b"md5sum") == _EMPTY_MD5)
        self.streams[_LENGTH(fields[b"conn"])[0]] = stream

    def _messages(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        offset = 0
        while offset < len(data):
            header_end = offset + 4 + _LENGTH(data, offset)[0]
            end = header_end + 4 + _LENGTH(data, header_end)[0]
            if end > len(data):
                raise ValueError
            fields = _fields(data[offset + 4 : header_end])
            if fields[b"op"][0] == _CONNECTION:
                self._define(fields, data[header_end + 4 : end])
            elif fields[b"op"][0] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield _LENGTH(fields[b"conn"])[0], seconds * 10**9 + nanoseconds, offset
            offset = end

    def _index(self, data: bytes) -> tuple[Integers, Integers]:
        seconds, nanoseconds, offsets = np.frombuffer(data, "<u4").reshape(-1, 3).astype(np.int64).T
        return seconds * 10**9 + nanoseconds, offsets

    def _payloads(self, data: bytes, offsets: list[int]) -> list[bytes]:
        starts = [offset + 8 + _LENGTH(data, offset)[0] for offset in offsets]
        return [data[start : start + _LENGTH(data, start - 4)[0]] for start in starts]
