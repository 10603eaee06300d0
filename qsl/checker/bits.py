"""Truth as bits, 64 rows to a word.

A word's highest bit is its earliest row, so that the carry of an addition runs from later rows to earlier
ones, as `until` does. Bits past the last row are always zero.
"""

import weakref
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from qsl.checker.native import kernel
from qsl.checker.timeline import Times

if TYPE_CHECKING:
    from qsl.checker.intrinsics import leading_zeros, reversed_bits

Plane = NDArray[np.uint64]

_NONE, _ONE, _TOP, _ALL = np.uint64(0), np.uint64(1), np.uint64(63), np.uint64(2**64 - 1)
_NEVER = 2**62


class Bits:
    """The operations of `operators.Lattice` on the planes of a trace of `rows` rows."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._padding = -rows % 64
        self._spare: list[memoryview] = []

    def _blank(self) -> Plane:
        """A plane to write, in the memory of one no longer used: fresh pages cost more than the work."""
        memory = self._spare.pop() if self._spare else np.empty(-(-self.rows // 64), np.uint64).data
        plane = np.frombuffer(memory, np.uint64)
        weakref.finalize(plane, self._spare.append, memory)
        return plane

    def trim(self, plane: Plane) -> Plane:
        plane[-1] &= _ALL << np.uint64(self._padding)
        return plane

    def between(self, start: int, stop: int) -> Plane:
        """True on the rows from `start` up to `stop`."""
        plane = self._blank()
        plane.fill(0)
        _fill(plane, start, stop)
        return plane

    def unpack(self, plane: Plane) -> NDArray[np.bool_]:
        return np.unpackbits(plane.astype(">u8").view(np.uint8), count=self.rows).view(np.bool_)

    def pack(self, rows: NDArray[np.bool_]) -> Plane:
        """A plane of as many rows as are given."""
        return np.pad(np.packbits(rows), (0, -len(rows) % 64 // 8)).view(">u8").astype(np.uint64)

    def take(self, plane: Plane, rows: NDArray[np.int64]) -> Plane:
        return self.pack(np.append(self.unpack(plane), False)[rows])

    def resized(self, rows: int) -> "Bits":
        return Bits(rows)

    def negate(self, plane: Plane) -> Plane:
        return self.trim(np.invert(plane, self._blank()))

    def meet(self, left: Plane, right: Plane) -> Plane:
        return np.bitwise_and(left, right, self._blank())

    def join(self, left: Plane, right: Plane) -> Plane:
        return np.bitwise_or(left, right, self._blank())

    def mirror(self, plane: Plane) -> Plane:
        return _advanced(_reversed(plane, self._blank()), self._padding, self._blank())

    def advance(self, plane: Plane, steps: int) -> Plane:
        return _advanced(plane, min(steps, self.rows), self._blank())

    def until(self, left: Plane, right: Plane) -> Plane:
        return _until(left, right, self._blank())

    def eventually(self, plane: Plane) -> Plane:
        return self.between(0, last_row(plane, self.rows - 1) + 1)

    def within_steps(self, plane: Plane, steps: int) -> Plane:
        return _within_steps(plane, steps, self._blank())

    def within_time(self, plane: Plane, times: Times, backwards: bool, low: int, high: int) -> Plane:
        clock = (self.rows - 1, -1) if backwards else (0, 1)
        if low == 0:
            return _within_time(plane, times, *clock, high, self._blank())
        return _within_later_time(plane, times, *clock, low, high, self.between(0, 0))


def has(plane: Plane, row: int) -> bool:
    return bool(int(plane[row // 64]) >> (63 - row % 64) & 1)


def seek(plane: Plane, rows: range) -> int | None:
    """The first true row of `rows`, which may run backwards."""
    if not rows:
        return None
    lowest, highest = sorted((rows[0], rows[-1]))
    skipped = lowest // 64 * 64
    search = first_row if rows.step > 0 else last_row
    found = search(plane[lowest // 64 : highest // 64 + 1], rows[0] - skipped)
    return skipped + found if found >= 0 and skipped + found in rows else None


@kernel()
def first_row(plane: Plane, start: int) -> int:
    """The first true row from `start` on, or -1."""
    mask = _ALL >> np.uint64(start & 63)
    for word in range(start >> 6, len(plane)):
        if plane[word] & mask:
            return int(64 * word + leading_zeros(plane[word] & mask))
        mask = _ALL
    return -1


@kernel()
def last_row(plane: Plane, end: int) -> int:
    """The last true row up to and including `end`, or -1."""
    mask = _ALL << np.uint64(63 - (end & 63))
    for word in range(end >> 6, -1, -1):
        if plane[word] & mask:
            return int(64 * word + 63 - leading_zeros(reversed_bits(plane[word] & mask)))
        mask = _ALL
    return -1


def runs(plane: Plane) -> NDArray[np.int64]:
    """The first and the last row of each run of true rows."""
    lasts = plane & ~_advanced(plane, 1, np.empty_like(plane))
    found = np.empty((int(np.bitwise_count(lasts).sum()), 2), np.int64)
    _list_runs(plane, lasts, found)
    return found


@kernel()
def _list_runs(plane: Plane, lasts: Plane, found: NDArray[np.int64]) -> None:
    last = -1
    for run in range(len(found)):
        found[run, 0] = first_row(plane, last + 1)
        found[run, 1] = last = first_row(lasts, last + 1)


@kernel()
def _fill(plane: Plane, start: int, stop: int) -> None:
    if start < stop:
        first, last = start >> 6, (stop - 1) >> 6
        head, tail = _ALL >> np.uint64(start & 63), _ALL << np.uint64(-stop & 63)
        for word in range(first + 1, last):
            plane[np.uint64(word)] = _ALL
        plane[first] |= head & tail if first == last else head
        plane[last] |= head & tail if first == last else tail


@kernel()
def _reversed(plane: Plane, out: Plane) -> Plane:
    for word in range(len(plane)):
        out[word] = reversed_bits(plane[np.uint64(len(plane) - 1 - word)])
    return out


@kernel()
def _advanced(plane: Plane, steps: int, out: Plane) -> Plane:
    source, shift = plane[steps >> 6 :], np.uint64(steps & 63)
    for word in range(len(source) - 1):
        out[word] = source[word] << shift | source[word + 1] >> _ONE >> (_TOP - shift)
    if len(source):
        out[len(source) - 1] = source[-1] << shift
    for word in range(len(source), len(out)):
        out[word] = _NONE
    return out


@kernel()
def _until(left: Plane, right: Plane, out: Plane) -> Plane:
    """`until` holds on a row if `right` does, or `left` does and `until` holds on the next row.

    That is the rule for the carry out of a bit when `right` generates one and `left` passes one on, as in
    the sum of `left | right` and `right`. A bit that only passes a carry on is 0 in the sum if it got one.
    """
    carry = _NONE
    for word in range(len(left) - 1, -1, -1):
        a, b = left[np.uint64(word)], right[np.uint64(word)]
        out[np.uint64(word)] = holds = b | (a & ~((a | b) + b + carry))
        carry = holds >> _TOP
    return out


@kernel()
def _within_steps(plane: Plane, steps: int, out: Plane) -> Plane:
    """Each true row spreads `steps` rows back: by doubling within its word, by a count beyond it."""
    reach = 0  # how many of this word's last rows the later words make true
    for word in range(len(plane) - 1, -1, -1):
        bits = spread = plane[np.uint64(word)]
        if steps >= 63:
            spread |= ~bits + _ONE
        else:
            covered = 1
            while covered <= steps:
                shift = min(covered, steps + 1 - covered)
                spread |= spread << np.uint64(shift)
                covered += shift
        out[np.uint64(word)] = _ALL if reach >= 64 else spread | ~(_ALL << np.uint64(max(reach, 0)))
        reach = steps - leading_zeros(bits) if bits else reach - 64
    return out


@kernel(forceinline=True)
def _time(times: Times, origin: int, sign: int, row: int) -> int:
    """A row's time, on a clock that runs from the last row backwards if `sign` is -1."""
    return int(sign * times[np.uint64(origin + sign * row)])


@kernel()
def _within_time(plane: Plane, times: Times, origin: int, sign: int, high: int, out: Plane) -> Plane:
    """The rows with a true row at most `high` later. Most words are settled by their first and last time."""
    nearest = _NEVER  # the first true row in the words already done
    for word in range(len(plane) - 1, -1, -1):
        bits, first = plane[word], 64 * word
        last = min(first + 63, len(times) - 1)
        due = _NEVER if nearest == _NEVER else _time(times, origin, sign, nearest) - high
        if due <= _time(times, origin, sign, first):
            holds = _ALL
        elif not bits and due > _time(times, origin, sign, last):
            holds = _NONE
        else:
            holds, pending = _NONE, bits >> np.uint64(first + 63 - last)
            for row in range(last, first - 1, -1):
                now = _time(times, origin, sign, row)
                due = now - high if pending & _ONE else due
                holds = holds + holds + np.uint64(due <= now)
                pending >>= _ONE
            holds = reversed_bits(holds)
        out[word] = holds
        if bits:
            nearest = first + leading_zeros(bits)
    return out


@kernel()
def _first_after(times: Times, origin: int, sign: int, row: int, time: int) -> int:
    """The first row, from `row` on, that is later than `time`. It gallops, so a near one is found at once."""
    stride = 1
    while row + stride <= len(times) and _time(times, origin, sign, row + stride - 1) <= time:
        row, stride = row + stride, 2 * stride
    while stride > 1:
        stride >>= 1
        probe = min(row + stride, len(times))
        row = probe if _time(times, origin, sign, probe - 1) <= time else row
    return row


@kernel()
def _within_later_time(
    plane: Plane, times: Times, origin: int, sign: int, low: int, high: int, out: Plane
) -> Plane:
    """The rows with a true row from `low` to `high` later, where `low` is above zero. `out` is all false.

    The last true row in a window serves every row until it leaves; an empty one stays so until one enters.
    """
    row = beyond = 0
    while row < len(times):
        now = _time(times, origin, sign, row)
        beyond = _first_after(times, origin, sign, beyond, now + high)
        witness = last_row(plane, beyond - 1)
        if witness >= 0 and _time(times, origin, sign, witness) >= now + low:
            stop = _first_after(times, origin, sign, row, _time(times, origin, sign, witness) - low)
            _fill(out, row, stop)
            row = stop
        else:
            entering = first_row(plane, beyond)
            if entering < 0:
                break
            row = _first_after(times, origin, sign, row, _time(times, origin, sign, entering) - high - 1)
    return out
