"""Whether a column of cells is numbers or text. It comes as Arrow chunks, some already numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from qsl.traces.formats import arrow, cells
from qsl.traces.series import Series, gaps, text_series


class BadCellError(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def typed(chunk: Any, kind: Any, decimal: str) -> Any:
    """The chunk as this type, if all its cells are plainly of it."""
    if chunk.type == kind:
        return chunk
    import pyarrow.compute as compute

    try:
        if chunk.type != pa.string() or decimal == ".":
            return chunk.cast(kind, safe=False)
        return compute.replace_substring(compute.replace_substring(chunk, ".", "?"), ",", ".").cast(kind)
    except pa.ArrowInvalid:
        return chunk


def of_one_type(chunks: list[Any], decimal: str) -> Any:
    if len({chunk.type for chunk in chunks}) == 1:
        return pa.chunked_array(chunks)
    import pyarrow.compute as compute

    return pa.chunked_array(
        chunk
        if chunk.type == pa.string()
        else compute.replace_substring(chunk.cast(pa.string()), ".", decimal)
        for chunk in chunks
    )


def interpret(chunks: list[Any], decimal: str) -> Series:
    """Numbers unless most cells are words, so that one bad cell is reported instead of making text."""
    written = [chunk for chunk in chunks if chunk.type == pa.string()]
    parsed = [chunk for chunk in chunks if chunk.type != pa.string()]
    if not written:
        return arrow.numbers(pa.chunked_array(parsed))
    has_numbers = any(chunk.null_count < len(chunk) for chunk in parsed)
    rows = np.flatnonzero(np.repeat([chunk.type == pa.string() for chunk in chunks], list(map(len, chunks))))
    try:
        series = _from_cells(arrow.encoded(pa.chunked_array(written)), decimal, has_numbers)
    except BadCellError as bad:
        raise BadCellError(int(rows[bad.row]), bad.problem) from None
    if not parsed:
        return series
    whole = series.spread(rows, sum(map(len, chunks)))
    if not has_numbers:
        return whole
    rest, others = arrow.numbers(pa.chunked_array(parsed)), np.delete(np.arange(len(whole)), rows)
    assert whole.sampled is not None
    whole.values[others] = rest.values
    whole.sampled[others] = True if rest.sampled is None else rest.sampled
    return Series(whole.values, gaps(whole.sampled))


def _from_cells(column: Series, decimal: str, has_numbers: bool) -> Series:
    """Each distinct cell is read once."""
    texts = [label.strip() for label in column.labels or ()] + [""]  # code -1 is an empty cell
    codes = column.values
    kinds = np.array(list(map(_kind, texts)))
    sampled = gaps((kinds != "empty")[codes])
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    words, numeric = (counts[kinds == kind].sum() for kind in ("word", "number"))
    if not has_numbers and (words > numeric or (not numeric and "missing" in kinds)):
        samples = (cells.sample(text, True, decimal) for text in texts)
        known = text_series(sample if isinstance(sample, str) else None for sample in samples)
        return Series(known.values[codes], sampled, known.labels)
    if not has_numbers:
        decimal = _own_decimal_mark(texts, decimal)
    return Series(_numbers(texts, codes, decimal), sampled)


def _own_decimal_mark(texts: list[str], usual: str) -> str:
    if usual == "." and not any("," in text for text in texts):
        return usual
    proven = set(filter(None, map(cells.decimal_mark, texts)))
    return proven.pop() if len(proven) == 1 else usual


def _numbers(texts: list[str], codes: NDArray[Any], decimal: str) -> NDArray[Any]:
    numbers = np.empty(len(texts))
    for code, text in enumerate(texts):  # in order of appearance
        try:
            sample = cells.sample(text, False, decimal)
            if isinstance(sample, str):
                raise ValueError(f"{text!r:.50} is not a number, as other cells are; correct it or write NaN")
        except ValueError as error:
            raise BadCellError(int((codes == code).argmax()), str(error)) from None
        numbers[code] = np.nan if sample is None else sample
    return numbers.take(codes)


def _kind(cell: str) -> str:
    if cell.lower() in ("", "nan"):
        return "nan" if cell else "empty"
    return "number" if cells.is_number(cell) else "missing" if cells.is_missing(cell) else "word"
