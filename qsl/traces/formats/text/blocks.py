"""A text file, compressed or not, in blocks of whole lines."""

import codecs
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from qsl.errors import Error
from qsl.traces.formats.recognition import CODECS
from qsl.traces.formats.text.rows import LONGEST_LINE, not_text

BLOCK_SIZE = 1 << 21
_LOOK_AHEAD = 1 << 14


def blocks(path: Path, encoding: str | None = None, scale: int = 1) -> Iterator[bytes]:
    """In UTF-8, whatever the file's `encoding`. `scale` multiplies their size."""
    try:
        with pa.input_stream(pa.OSFile(os.fsencode(path)), CODECS.get(path.suffix.lower())) as stream:
            pieces = _pieces(stream, BLOCK_SIZE * scale)
            if encoding is not None:
                pieces = _as_utf8(pieces, encoding, str(path))
            for index, block in enumerate(_whole_lines(pieces, str(path))):
                yield block if index else block.removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise Error(f"cannot read {path}: {error}") from None


def _pieces(stream: Any, size: int) -> Iterator[bytes]:
    """Where the stream lets us look ahead, each ends with a line, and so need not be copied."""
    while True:
        ahead = b""
        if stream.seekable() and (start := stream.tell()) + size < stream.size():
            ahead = stream.read_at(min(size, _LOOK_AHEAD), start + size)
            stream.seek(start)
        if not (piece := stream.read(size + ahead.find(b"\n") + 1)):
            return
        yield piece


def _as_utf8(pieces: Iterator[bytes], encoding: str, owner: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(pieces, encoding):
            yield text.encode()
            line += text.count("\n")
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise not_text(f"{owner}:{line}", encoding) from None


def _whole_lines(pieces: Iterator[bytes], owner: str) -> Iterator[bytes]:
    block = next(pieces, b"")
    for piece in pieces:
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            end = _outside_quotes(block[:end])
            yield block[:end]
        elif len(block) > LONGEST_LINE:
            raise Error(f"{owner} has a line of over {LONGEST_LINE >> 20} MB, so it is not a table")
        block = block[end:] + piece
    if block:
        yield block


def _outside_quotes(block: bytes) -> int:
    """Where to end a block so as not to cut a quoted cell that spans lines."""
    end = len(block)
    if b'"' in block and block.count(b'"') % 2:
        while (quote := block.rfind(b'"', max(0, len(block) - (1 << 16)), end)) >= 0:
            end = block.rfind(b"\n", 0, quote) + 1
            if end and block.count(b'"', end) % 2:
                return end
    return len(block)


def count_lines(block: bytes) -> int:
    return (block.count(b"\n") or block.count(b"\r")) + (not block.endswith((b"\n", b"\r")) and bool(block))


def decode(block: bytes, owner: str, first_line: int) -> Iterator[str]:
    try:
        return io.StringIO(block.decode(), newline="")
    except UnicodeDecodeError as error:
        line = first_line + block.count(b"\n", 0, error.start)
        raise not_text(f"{owner}:{line}", None) from None
