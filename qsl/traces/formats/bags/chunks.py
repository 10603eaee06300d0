"""ROS 1 bags and MCAP files are both a run of chunks, each followed by an index of its messages.

Opening walks over the chunks instead of trusting the summary at the end, which a killed recorder never
writes and without which rosbags reads nothing. A chunk is unpacked only if it holds a topic that is read,
or something that no index gives.
"""

import struct
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from qsl.errors import Error
from qsl.traces.formats.bags.storage import DECOMPRESSION_ERRORS, PLAIN_STEPS, Batch, Stream, decompress
from qsl.traces.series import Integers

MALFORMED = (struct.error, KeyError, ValueError, IndexError, OverflowError)


@dataclass
class Chunk:
    start: int
    size: int
    compression: str = ""
    checksum: int = 0
    torn: bool = False
    # For each stream, where its index is in the file and how many bytes it has.
    indexes: dict[int, tuple[int, int]] = field(default_factory=dict)
    # For each stream, the times and offsets found by going through the chunk.
    scanned: dict[int, tuple[Integers, Integers]] | None = None


class Chunked(ABC):
    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path.absolute(), name
        self.streams: dict[int, Stream] = {}
        self._chunks: list[Chunk] = []
        with path.open("rb") as file:
            try:
                self.truncated = not self._walk(file, path.stat().st_size)
            except MALFORMED:
                self.truncated = True
            self._fill_in(file)

    @abstractmethod
    def _walk(self, file: BinaryIO, size: int) -> bool:
        """Find the chunks and the definitions outside them. False if the file stops short."""

    @abstractmethod
    def _messages(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        """The stream, time and offset of each whole message in a chunk, noting definitions on the way."""

    @abstractmethod
    def _index(self, data: bytes) -> tuple[Integers, Integers]:
        """Times and offsets."""

    @abstractmethod
    def _payloads(self, data: bytes, offsets: list[int]) -> list[bytes]: ...

    def _fill_in(self, file: BinaryIO) -> None:
        for chunk in self._chunks:
            last = self.truncated and chunk is self._chunks[-1]  # its index may lack some streams
            if last or not chunk.indexes or chunk.indexes.keys() - self.streams.keys():
                self._scan(file, chunk, last)
        used = {stream for chunk in self._chunks for stream in chunk.scanned or chunk.indexes}
        for chunk in self._chunks:  # a stream may be defined long before its first message
            if chunk.scanned is None and used - self.streams.keys():
                self._scan(file, chunk, False)
        if used - self.streams.keys():
            raise Error(f"{self._name} is damaged: it has messages that belong to no topic")

    def _scan(self, file: BinaryIO, chunk: Chunk, is_last: bool) -> None:
        found: dict[int, list[tuple[int, int]]] = defaultdict(list)
        try:
            for stream, time, offset in self._messages(self._unpack(file, chunk)):
                found[stream].append((time, offset))
        except (Error, *MALFORMED):
            if not is_last:
                raise self._damaged(chunk, "its records make no sense") from None
        pairs = {stream: np.array(rows, np.uint64).view(np.int64) for stream, rows in found.items()}
        chunk.scanned = {stream: (rows[:, 0], rows[:, 1]) for stream, rows in pairs.items()}

    def _unpack(self, file: BinaryIO, chunk: Chunk) -> bytes:
        file.seek(chunk.start)
        try:
            data = decompress(file.read(chunk.size), chunk.compression)
        except DECOMPRESSION_ERRORS as error:
            raise self._damaged(chunk, str(error)) from None
        if chunk.checksum and not chunk.torn and zlib.crc32(data) != chunk.checksum:
            raise self._damaged(chunk, "its checksum is wrong")
        return data

    def _damaged(self, chunk: Chunk, cause: str) -> Error:
        return Error(f"{self._name} is damaged in the chunk at byte {chunk.start}: {cause}")

    def read(self, timed: Collection[int], loaded: Collection[int]) -> Iterator[Batch]:
        with self._path.open("rb") as file:
            for number, chunk in enumerate(self._chunks):
                data = None
                for stream in chunk.indexes if chunk.scanned is None else chunk.scanned:
                    if stream not in timed:
                        continue
                    if stream in loaded and data is None:
                        data = self._unpack(file, chunk)
                    try:
                        times, offsets = self._located(file, chunk, stream)
                        payloads = self._payloads(data or b"", offsets.tolist()) if stream in loaded else []
                    except MALFORMED:
                        raise self._damaged(chunk, "its index is wrong") from None
                    yield Batch(stream, times, offsets + (number << 36), payloads)

    def ends(self) -> list[int]:
        return [int(self._times.min()), int(self._times.max())] if len(self._times) else []

    @cached_property
    def _times(self) -> Integers:
        """Of every message, in the order in which they were written."""
        times = [np.empty(0, np.int64)]
        with self._path.open("rb") as file:
            for chunk in self._chunks:
                found = []
                for stream in chunk.indexes if chunk.scanned is None else chunk.scanned:
                    with suppress(*MALFORMED):  # `read` reports a bad index
                        found.append(self._located(file, chunk, stream))
                if found:
                    logged, offsets = map(np.concatenate, zip(*found, strict=True))
                    times.append(logged[np.argsort(offsets, kind="stable")])
        return np.concatenate(times)

    def is_plainly_in_order(self) -> bool:
        steps = np.diff(self._times)
        return bool(((steps >= PLAIN_STEPS[0]) & (steps <= PLAIN_STEPS[1])).all())

    def _located(self, file: BinaryIO, chunk: Chunk, stream: int) -> tuple[Integers, Integers]:
        if chunk.scanned is not None:
            return chunk.scanned[stream]
        start, size = chunk.indexes[stream]
        file.seek(start)
        return self._index(file.read(size))
