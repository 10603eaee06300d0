"""A text file, compressed or not, in blocks of whole lines."""

import codecs
import io
import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from qsl.errors import Error
from qsl.traces.formats.text.rows import LONGEST_LINE

BLOCK_SIZE = 1 << 21
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def blocks(path: Path) -> Iterator[bytes]:
    try:
        with pa.input_stream(pa.OSFile(os.fsencode(path)), _CODECS.get(path.suffix.lower())) as stream:
            rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
            while more := stream.read(BLOCK_SIZE):
                end = (
                    (more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1) if len(more) == BLOCK_SIZE else 0
                )
                if not end:
                    rest += more
                    if len(rest) > LONGEST_LINE:
                        raise Error(
                            f"{path} has a line of over {LONGEST_LINE >> 20} MB, so it is not a table"
                        )
                    continue
                block = b"".join([rest, memoryview(more)[:end]])
                end = _outside_quotes(block)
                yield block[:end]
                rest = block[end:] + more[len(block) - len(rest) :]
            if rest:
                yield rest
    except OSError as error:
        raise Error(f"cannot read {path}: {error}") from None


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
        raise Error(
            f"{owner}:{line}: this is not UTF-8 text; if it is a table, save it as CSV in UTF-8"
        ) from None
