"""Blocks of a large table, parsed by Polars.

Polars skips the rest of a line once it has the cells asked for. That makes it over twice as quick as Arrow
on a wide table, but blind to rows of the wrong width, so those are looked for here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from qsl.traces.formats.text.rows import Header
from qsl.traces.series import Integers

_TYPES = {pa.float64(): pl.Float64, pa.int64(): pl.Int64, pa.string(): pl.String}
_SLICE = 1 << 20  # bytes compared at a time, so that the result stays in the cache


def parse(block: bytes, header: Header, types: Mapping[int, Any], is_quoted: bool) -> list[Any] | None:
    """Arrow arrays of the columns in `types`. Any quotation marks must enclose whole cells.

    None unless each line is a row of the header's width, whose cells are empty or of their types.
    """
    has_other_mark = header.decimal == "," and (header.separator == "," or b"." in block)
    if has_other_mark or not (rows := count_rows(block, header.separator, len(header.names), is_quoted)):
        return None
    try:
        query = pl.scan_csv(
            block,
            has_header=False,
            separator=header.separator,
            quote_char='"' if is_quoted else None,
            decimal_comma=header.decimal == ",",
            schema={str(at): _TYPES[types.get(at, pa.string())] for at in range(len(header.names))},
        )
        frame = query.select(map(str, types)).collect()
    except (pl.exceptions.PolarsError, OSError):
        return None
    if len(frame) != rows:
        return None
    columns = [column.to_arrow() for column in frame]
    return [
        one if one.type == kind else one.cast(kind) for one, kind in zip(columns, types.values(), strict=True)
    ]


def count_rows(block: bytes, separator: str, width: int, is_quoted: bool) -> int:
    """The number of lines if each has `width` cells, and 0 otherwise."""
    if width < 2 or not block.endswith(b"\n"):
        return 0
    data = np.frombuffer(block, np.uint8)
    feeds, separators, *others = _find(data, f"\n{separator}" + '"' * is_quoted + "\r" * (b"\r" in block))
    ends = feeds.positions()
    if len(others) > is_quoted and (data[others[-1].positions() + 1] != ord("\n")).any():
        return 0
    counts = separators.before(ends)
    if is_quoted:
        quotes = others[0].positions()
        pairs, is_open = np.divmod(np.searchsorted(quotes, ends), 2)
        if is_open.any():
            return 0
        quoted = separators.before(quotes[1::2]) - separators.before(quotes[::2])
        counts -= np.append(0, np.cumsum(quoted))[pairs]
    return len(ends) if (np.diff(counts, prepend=0) == width - 1).all() else 0


class _Marks:
    """Where a character occurs, as a bit for each byte."""

    def __init__(self, bits: NDArray[np.uint8]) -> None:
        self._bits = bits

    def positions(self) -> Integers:
        filled = np.flatnonzero(self._bits != 0)
        bits = np.flatnonzero(np.unpackbits(self._bits[filled], bitorder="little").view(bool))
        found: Integers = filled[bits >> 3] * 8 + (bits & 7)
        return found

    def before(self, positions: Integers) -> Integers:
        """How many come before each position."""
        words, at = self._bits.view("<u8"), positions >> 6
        up_to_end_of_word = np.cumsum(np.bitwise_count(words), dtype=np.int32)[at]
        rest_of_word = np.bitwise_count(words[at] >> (positions & 63).astype(np.uint64))
        counts: Integers = up_to_end_of_word.astype(np.int64) - rest_of_word
        return counts


def _find(data: NDArray[np.uint8], characters: str) -> list[_Marks]:
    found = np.zeros((len(characters), -(-len(data) // 64) * 8), np.uint8)
    for start in range(0, len(data), _SLICE):
        for bits, character in zip(found, characters, strict=True):
            packed = np.packbits(data[start : start + _SLICE] == ord(character), bitorder="little")
            bits[start // 8 :][: len(packed)] = packed
    return list(map(_Marks, found))
