"""The project's own recordings, which the daemon rotates: run.mcap, run.0001.mcap, and so on."""

import io
import os
import re
from pathlib import Path

from qsl.errors import Error
from qsl.traces.formats.recognition import CODECS

RUNNING = "running."  # such a signal is 0 in a part from before its program was loaded
_MARK = b"acl-recording"  # in a CSV's first row, and in an MCAP's channel
# The recorder compresses that channel, but the file's first record names the library that wrote it.
# `mcap recover` puts its own name before that.
_MCAP_START = re.compile(rb"\x89MCAP0\r\n\x01.{8}\x04\0\0\0ros2.{4}([ -~]*; )?acl-qsl", re.S)
_HEAD = 1 << 16
_NAME = re.compile(r"(.+?)(?:\.(\d{4}|[1-9]\d{4}))?(\.(?:csv|mcap))(\.(?:gz|bz2|zstd?|lz4))?", re.I)
_CSV_NAMES = re.compile(rb"time,.*,events\r?\n")
_LOOK_AHEAD = 10  # parts; listing the folder for each of its files would be quadratic


def _head(path: Path) -> bytes:
    codec = CODECS.get(path.suffix.lower())
    stream: io.BufferedIOBase
    if codec is None:
        stream = path.open("rb")
    else:
        import pyarrow as pa

        stream = pa.input_stream(pa.OSFile(os.fsencode(path)), codec)
    with stream:
        return stream.read(_HEAD)


def is_recording(head: bytes) -> bool:
    """By the start of a file."""
    if _MCAP_START.match(head):
        return True
    return _MARK in head[:_HEAD] and (head.startswith(b"\x89MCAP") or _CSV_NAMES.match(head) is not None)


def _is_part(path: Path, first_head: bytes) -> bool:
    """It may have been cut short before it could say what it is."""
    head = _head(path).rstrip(b"\0")  # what a power cut leaves of unwritten blocks
    has_no_row = head.count(b"\n") < (2 if _CSV_NAMES.match(head) else 1) and head.startswith(b"time,")
    return is_recording(head) or first_head.startswith(head) or has_no_row


def rotated_parts(path: Path) -> list[Path]:
    """This file and, if it is a recording, the parts that follow it."""
    name = _NAME.fullmatch(path.name)
    if not name or not path.is_file() or not is_recording(head := _head(path)):
        return [path]
    stem, first, ending = name[1], int(name[2] or 0), name[3]

    def part(number: int) -> Path | None:
        paths = (path.with_name(f"{stem}.{number:04}{ending}{packed}") for packed in ("", *CODECS))
        found = next(filter(Path.is_file, paths), None)
        return found if found and _is_part(found, head) else None

    parts = [path]
    while following := part(first + len(parts)):
        parts.append(following)
    absent = first + len(parts)
    if later := next(filter(None, map(part, range(absent + 1, absent + _LOOK_AHEAD))), None):
        raise Error(
            f"{path} goes on in {later.name}, but {stem}.{absent:04}{ending} is missing; "
            "restore it, or move the later parts to another folder"
        )
    return parts


def truncation_note(name: str) -> str:
    return f"{name} is truncated; only its intact part was read"


def whole_rows(block: bytes, width: int) -> bytes:
    """The end of a CSV recording, without a last row that a crash or a full disk cut short."""
    end = block.rfind(b"\n") + 1
    quotes = block.count(b'"', 0, end)
    while quotes % 2:  # that line break is inside a cell
        start = block.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - block.count(b'"', start, end), start
    last = block[end:]
    unquoted = b"".join(last.split(b'"')[::2])
    has_every_cell = unquoted.count(b",") == width - 1 and last.count(b'"') % 2 == 0
    return block if has_every_cell and last.endswith((b",", b'}]"')) else block[:end]
