"""An MCAP file of one channel, written in constant memory.

The mcap library's writer keeps an index entry for every chunk until the end. A recorder ends a chunk
at each flush, so here the entries wait in a temporary file.
"""

from __future__ import annotations

import shutil
import zlib
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

_CHUNK_SIZE = 1 << 18
_INDEX_IN_MEMORY = 1 << 16


class McapFile:
    """Messages must come in order of time."""

    def __init__(self, file: BinaryIO, schema: records.Schema, channel: records.Channel) -> None:
        self._file = file
        self._schema, self._channel = schema, channel
        self._chunk = RecordBuilder()
        self._offsets: list[tuple[int, int]] = []  # the time of each message in the chunk, and its place
        self._index = SpooledTemporaryFile(_INDEX_IN_MEMORY)  # noqa: SIM115
        self._size = self._chunks = self._messages = self._first_time = self._last_time = 0
        self._write(MCAP0_MAGIC + _bytes(records.Header(profile="ros2", library="acl-qsl")))
        schema.write(self._chunk)
        channel.write(self._chunk)

    def add(self, nanoseconds: int, data: bytes) -> None:
        if not self._messages:
            self._first_time = nanoseconds
        self._messages, self._last_time = self._messages + 1, nanoseconds
        self._offsets.append((nanoseconds, self._chunk.count))
        records.Message(
            channel_id=self._channel.id, log_time=nanoseconds, publish_time=nanoseconds, sequence=0, data=data
        ).write(self._chunk)
        if self._chunk.count > _CHUNK_SIZE:
            self.flush()

    def flush(self) -> None:
        if self._offsets:
            self._end_chunk()
        self._file.flush()

    def finish(self) -> None:
        self.flush()
        self._write(_bytes(records.DataEnd(data_section_crc=0)))
        summary_start = self._size
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=1,
            channel_message_counts={self._channel.id: self._messages},
            chunk_count=self._chunks,
            message_count=self._messages,
            message_start_time=self._first_time,
            message_end_time=self._last_time,
            metadata_count=0,
            schema_count=1,
        )
        single = {Opcode.SCHEMA: self._schema, Opcode.CHANNEL: self._channel, Opcode.STATISTICS: statistics}
        groups = [_group(opcode, *self._write(_bytes(record))) for opcode, record in single.items()]
        groups.append(_group(Opcode.CHUNK_INDEX, self._size, self._index.tell()))
        self._size += self._index.tell()
        with self._index as index:
            index.seek(0)
            shutil.copyfileobj(index, self._file)
        groups_start, _ = self._write(b"".join(groups))
        footer = records.Footer(summary_start=summary_start, summary_offset_start=groups_start, summary_crc=0)
        self._write(_bytes(footer) + MCAP0_MAGIC)

    def _end_chunk(self) -> None:
        plain = self._chunk.end()  # type: ignore[no-untyped-call]
        packed = zstandard.compress(plain)
        shared = {
            "message_start_time": self._offsets[0][0],
            "message_end_time": self._offsets[-1][0],
            "uncompressed_size": len(plain),
        }
        chunk = records.Chunk(compression="zstd", data=packed, uncompressed_crc=zlib.crc32(plain), **shared)
        start, length = self._write(_bytes(chunk))
        offsets = records.MessageIndex(channel_id=self._channel.id, records=self._offsets)
        offsets_start, offsets_length = self._write(_bytes(offsets))
        entry = records.ChunkIndex(
            chunk_start_offset=start,
            chunk_length=length,
            compression="zstd",
            compressed_size=len(packed),
            message_index_offsets={self._channel.id: offsets_start},
            message_index_length=offsets_length,
            **shared,
        )
        self._index.write(_bytes(entry))
        self._chunks += 1
        self._offsets = []

    def _write(self, data: bytes) -> tuple[int, int]:
        """Returns where it starts, and its length."""
        self._file.write(data)
        self._size += len(data)
        return self._size - len(data), len(data)


def _group(opcode: Opcode, start: int, length: int) -> bytes:
    return _bytes(records.SummaryOffset(group_opcode=opcode, group_start=start, group_length=length))


def _bytes(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    data: bytes = builder.end()  # type: ignore[no-untyped-call]
    return data
