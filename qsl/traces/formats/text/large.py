"""Blocks of a large table, parsed by Polars.

Polars skips the rest of a line once it has the cells asked for. That makes it over twice as quick as Arrow
on a wide table, but blind to rows of the wrong width, so `count_rows` looks for those.
"""

import multiprocessing
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from qsl.traces.formats.text.rows import Header

SIZE = 1 << 28  # bytes: a smaller file does not repay importing Polars
BLOCK_SCALE = 3  # each query has a fixed cost

# Polars hangs in a process that was forked from one in which it had run.
_may_hang = "polars" in sys.modules and multiprocessing.parent_process() is not None


def _after_fork() -> None:
    global _may_hang
    _may_hang = "polars" in sys.modules


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_after_fork)


def parse(block: bytes, header: Header, types: Mapping[int, Any]) -> list[Any] | None:
    """Arrow arrays of the columns in `types`. Any quotation marks must enclose whole cells.

    None unless each line is a row of the header's width, whose cells are empty or of their types.
    """
    if _may_hang or not (rows := count_rows(block, header)):
        return None
    import polars as pl

    kinds = {pa.float64(): pl.Float64, pa.int64(): pl.Int64, pa.string(): pl.String}
    try:
        query = pl.scan_csv(
            block,
            has_header=False,
            separator=header.separator,
            quote_char='"' if b'"' in block else None,
            decimal_comma=header.decimal == ",",
            schema={str(at): kinds[types.get(at, pa.string())] for at in range(len(header.names))},
        )
        frame = query.select(map(str, types)).collect()
    except (pl.exceptions.PolarsError, OSError):
        return None
    if len(frame) != rows:
        return None
    columns = zip((column.to_arrow() for column in frame), types.values(), strict=True)
    return [column if column.type == kind else column.cast(kind) for column, kind in columns]


def count_rows(block: bytes, header: Header) -> int:
    """The number of lines if Polars will see a row of the header's width in each, and 0 otherwise."""
    has_other_mark = header.decimal == "," and (header.separator == "," or b"." in block)
    separators = len(header.names) - 1
    if has_other_mark or not separators or not block:
        return 0
    data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    found = data == ord("\n")  # one buffer for every search: fresh memory would cost more than they do
    ends = np.flatnonzero(found)
    if b"\r" in block:
        returns = np.count_nonzero(np.equal(data, ord("\r"), out=found))
        if returns != np.count_nonzero(found[ends - 1]):
            return 0
    np.equal(data, ord(header.separator), out=found)
    if b'"' in block:
        lengths = np.diff(np.flatnonzero(data == ord('"')), prepend=0, append=len(data))
        is_outside = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        if not is_outside[ends].all():
            return 0
        found &= is_outside
    # Sums in a narrow type are quick. One that wraps around is too large, which shows in the total.
    starts = np.append(0, ends[:-1] + 1)
    counts = np.add.reduceat(found.view(np.uint8), starts, dtype=np.min_scalar_type(separators))
    is_even = (counts == separators).all() and np.count_nonzero(found) == separators * len(ends)
    return len(ends) if is_even else 0
