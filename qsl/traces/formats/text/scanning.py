"""Some columns of a block of CSV, in one pass that skips the other columns eight bytes at a time.

Arrow splits every cell of a row, whichever are wanted, and takes over twice as long on a wide table.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from qsl.kernel import kernel
from qsl.traces.formats import arrow, cells
from qsl.traces.series import Integers, Mask, runs

_LF, _CR, _MINUS, _ZERO = 10, 13, 45, 48
_EACH_BYTE = np.uint64(0x0101010101010101)
_LOW_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)
_ONE, _SEVEN, _TOP_BYTE = np.uint64(1), np.uint64(7), np.uint64(56)
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a float holds exactly
_MOST_LEFT_OVER = 2000
_FLOAT, _INTEGER, _TEXT = range(3)
_SPAN = 1 << 32  # a cell of text is kept as its start times this, plus its length


def scan(
    block: bytes, separator: str, decimal: str, width: int, types: Mapping[int, Any]
) -> list[Any] | None:
    """Arrow arrays of the columns in `types`, each float64, int64 or string, from a block with no quotes.

    None unless each line has `width` cells, and those that are read are empty or of their types.
    """
    if len(block) < 8 or not block.endswith(b"\n"):
        return None
    columns, data = sorted(types), np.frombuffer(block, np.uint8)
    kinds = [{pa.float64(): _FLOAT, pa.int64(): _INTEGER}.get(types[column], _TEXT) for column in columns]
    values = np.empty((len(columns), len(block) // width + 1))
    filled = np.empty(values.shape, bool)
    left_over = np.empty((_MOST_LEFT_OVER, 4), np.int64)
    rows, count = _scan(
        data,
        np.ndarray(len(block) - 7, "<u8", block, strides=(1,)),
        ord(separator),
        ord(decimal),
        np.array([*columns, width]),
        np.array(kinds),
        values,
        values.view(np.int64),
        filled,
        left_over,
    )
    if rows < 0:
        return None
    for slot, row, start, end in left_over[:count].tolist():
        cell = block[start:end].decode(errors="replace")
        try:
            number = cells.number(cell, decimal)
        except cells.AmbiguousError:
            return None
        if number is None or kinds[slot] == _INTEGER:
            return None
        values[slot, row] = number
    arrays = {}
    for slot, column in enumerate(columns):
        found = values[slot, :rows] if kinds[slot] == _FLOAT else values[slot, :rows].view(np.int64)
        if kinds[slot] != _TEXT:
            arrays[column] = arrow.from_numpy(found.copy(), filled[slot, :rows])
            continue
        starts, lengths = np.divmod(found, _SPAN)
        arrays[column] = arrow.from_bytes(data[runs(starts, lengths)], lengths)
        try:
            arrays[column].validate(full=True)
        except pa.ArrowInvalid:  # not UTF-8
            return None
    return [arrays[column] for column in types]


@kernel()
def _scan(  # noqa: C901, PLR0912
    data: NDArray[np.uint8],
    words: NDArray[np.uint64],
    separator: int,
    decimal: int,
    columns: Integers,
    kinds: Integers,
    floats: NDArray[np.float64],
    integers: Integers,
    filled: Mask,
    left_over: Integers,
) -> tuple[int, int]:
    """The number of rows, or -1, and of cells left over because they are not just digits and a point."""
    position = row = count = 0
    while position < len(data):
        column = 0
        for slot in range(len(columns) - 1):
            if columns[slot] > column:
                position, missing = _skip(words, position, separator, columns[slot] - column)
                if missing:
                    return -1, 0
            column, start = columns[slot], position
            negative = data[position] == _MINUS
            position += negative
            first, point, digits = position, -1, 0
            while digits < 9 * 10**17:
                digit = int(np.int64(data[position])) - _ZERO
                if 0 <= digit <= 9:
                    digits = digits * 10 + digit
                elif data[position] == decimal and point < 0:
                    point = position
                else:
                    break
                position += 1
            end = position
            while data[position] != separator and data[position] != _LF and data[position] != _CR:
                position += 1
            stop = position
            filled[slot, row] = stop > start
            if kinds[slot] == _TEXT:
                integers[slot, row] = start * _SPAN + stop - start
                continue
            value = math.nan
            if end == stop and end - first > (point >= 0):
                if kinds[slot] == _INTEGER and point < 0:
                    integers[slot, row] = -digits if negative else digits
                    continue
                if kinds[slot] == _FLOAT:
                    value = _divided(digits, end - point - 1 if point >= 0 else 0)
            floats[slot, row] = -value if negative else value
            if math.isnan(value) and stop > start:
                if count == len(left_over):
                    return -1, 0
                left_over[count, 0], left_over[count, 1] = slot, row
                left_over[count, 2], left_over[count, 3] = start, stop
                count += 1
        position, missing = _skip(words, position, separator, columns[-1] - column)
        position += data[position] == _CR if missing else 0
        if missing != 1 or data[position] != _LF:
            return -1, 0
        position, row = position + 1, row + 1
    return row, count


@kernel()
def _skip(words: NDArray[np.uint64], position: int, separator: int, wanted: int) -> tuple[int, int]:
    """The position after that many separators and 0, or the line's end and how many were missing."""
    while True:
        start = min(position, len(words) - 1)
        word = words[start] >> np.uint64(8 * (position - start))
        ends = _matches(word, _LF) | _matches(word, _CR)
        in_line = (ends - _ONE) & ~ends  # the bits below the first line ending
        found = _matches(word, separator) & in_line
        if _count(found) >= wanted:
            for _ in range(wanted - 1):
                found &= found - _ONE
            return position + _count((found - _ONE) & ~found) + 1, 0
        wanted -= _count(found)
        if ends:
            return position + _count(in_line), wanted
        position += 8


@kernel()
def _matches(word: np.uint64, byte: int) -> np.uint64:
    """The top bit of each byte that equals `byte`: XOR zeroes it, and adding 0x7F carries in all others."""
    difference = word ^ (_EACH_BYTE * np.uint64(byte))
    return ~(((difference & _LOW_BITS) + _LOW_BITS) | difference | _LOW_BITS)


@kernel()
def _count(bits: np.uint64) -> int:
    """How many bytes have their top bit set."""
    return int(np.int64((((bits >> _SEVEN) & _EACH_BYTE) * _EACH_BYTE) >> _TOP_BYTE))


@kernel()
def _divided(digits: int, places: int) -> float:
    """The float nearest to digits / 10**places, or NaN if that is in doubt.

    Up to 2**53 both are exact, and so one division rounds correctly. Beyond, the quotient is corrected by
    its remainder, which Dekker's product gives exactly; the result stands if a slightly larger and a
    slightly smaller correction round alike.
    """
    if places >= len(_POWERS):
        return math.nan
    high, power = float(digits), float(_POWERS[places])
    quotient = high / power
    if digits <= 2**53:
        return quotient
    (a, b), (c, d), product = _halves(quotient), _halves(power), quotient * power
    error = a * c - product + a * d + b * c + b * d
    correction = (high - product - error + (digits - int(high))) / power
    doubt = quotient * 2.0**-90
    result = quotient + (correction + doubt)
    return result if result == quotient + (correction - doubt) else math.nan


@kernel()
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2**27 + 1)
    high = spread - (spread - value)
    return high, value - high
