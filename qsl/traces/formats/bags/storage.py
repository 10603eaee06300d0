"""What the three kinds of bag file have in common: streams of timed, undecoded messages."""

import bz2
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import lz4.frame
import zstandard

from qsl.traces.series import Integers

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DECOMPRESSION_ERRORS = (OSError, EOFError, RuntimeError, zstandard.ZstdError)


@dataclass(frozen=True)
class Stream:
    """The messages of one topic that share a definition."""

    topic: str
    type: str
    encoding: str  # "ros1" or "cdr", if it is one that can be decoded
    definition: str  # empty where the file has none
    signals: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # see signal_names.py


@dataclass(frozen=True)
class Batch:
    stream: int
    times: Integers  # nanoseconds
    order: Integers  # rises through the file, to settle equal times
    payloads: list[bytes]


class Storage(Protocol):
    @property
    def streams(self) -> Mapping[int, Stream]: ...

    @property
    def truncated(self) -> bool: ...

    def read(self, timed: Collection[int], loaded: Collection[int]) -> Iterator[Batch]:
        """The times of the `timed` streams, with payloads for those that are also `loaded`."""

    def ends(self) -> list[int]:
        """The times of the messages at the start and at the end of the file, without reading the rest."""


def decompress(data: bytes, method: str) -> bytes:
    """As much as the data holds, even if it stops short."""
    match method:
        case "" | "none":
            return data
        case "zstd":
            return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(data)
        case "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data))
        case "bz2":
            return bz2.BZ2Decompressor().decompress(data)
    raise OSError(f"unknown compression {method!r:.20}")
