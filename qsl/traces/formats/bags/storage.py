"""What the three kinds of bag file have in common: streams of timed, undecoded messages."""

import bz2
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import lz4.frame
import zstandard

from qsl.traces.series import Integers

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
OUT_OF_TURN = 10**9  # nanoseconds by which messages may be; a longer step back is a clock that was reset
PLAIN_STEPS = (-OUT_OF_TURN // 10, 3600 * 10**9)  # from one message to the next: no jump lies in this range
DECOMPRESSION_ERRORS = (OSError, EOFError, RuntimeError, zstandard.ZstdError)


@dataclass(frozen=True)
class Stream:
    """The messages of one topic that share a definition."""

    topic: str
    type: str
    encoding: str  # "ros1", "cdr", "protobuf" or "json", if it is one that can be decoded
    definition: bytes  # empty where the file has none
    signals: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # see signal_names.py
    zeros: tuple[str, ...] = ()  # signals that only other parts of a recording have, and that are 0 here
    has_no_fields: bool = False  # as ROS 1's checksum of the type shows, where the definition is blank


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
        """The earliest and the latest time of any message, if there is one."""

    def is_plainly_in_order(self) -> bool:
        """True if a quick look shows that the clock never jumps. False says nothing."""


def placed(order: Integers, file: int) -> Integers:
    """A batch's order, as it rises through all the files of a bag."""
    return order + (file << 56)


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
