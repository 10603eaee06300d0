"""Chosen fields of many messages at once.

The messages lie in one buffer, and a vector holds a position in each. Going through the type once moves
all of them: past a number by its size, past a string or an array by the length read there. Only the
positions of wanted fields are kept, so the work in Python is by the field and not by the message.
rosbags, which builds an object of every message, takes several times as long.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.traces.exact import as_written, first_too_large, is_stamp, problem
from qsl.traces.formats.bags.definitions import Field, Message, Primitive, Repeated, leaves, nested_leaves
from qsl.traces.series import Array, Integers, Series, Stored, runs, text_series

_PADDING = [bytes(-size % 8) for size in range(8)]
_CDR_PREFIX = 4
_SLACK = 16  # bytes after the last message, so that a read at its very end stays in the buffer


class MisfitError(Exception):
    """A message that its definition does not describe."""


class TooLargeError(Exception):
    """An integer that a float cannot hold. The message names the field."""


def is_big_endian(payload: bytes) -> bool:
    return payload[:2] == b"\0\0"


def decode(
    payloads: list[bytes], message: Message, is_cdr: bool, wanted: Collection[str]
) -> dict[str, Stored]:
    """The messages must share a byte order. A time is given in seconds, and as PATH@ in nanoseconds."""
    decoder = _Decoder(payloads, is_cdr, {path.removesuffix("@") for path in wanted})
    decoder.run(message)
    nested = set(nested_leaves(message))
    return {
        path: decoder.collect(leaf, repeated, path != leaf.path, leaf in nested)
        for leaf, repeated in leaves(message)
        for path in (leaf.path, f"{leaf.path}@")
        if path in wanted
    }


class _Decoder:
    def __init__(self, payloads: list[bytes], is_cdr: bool, wanted: set[str]) -> None:
        self._is_cdr, self._wanted = is_cdr, wanted
        self._order = ">" if is_cdr and is_big_endian(payloads[0]) else "<"
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        # CDR aligns from the end of a message's prefix, so that is put at a multiple of 8.
        prefix = _CDR_PREFIX if is_cdr else 0
        pieces = [bytes(prefix)] * (2 * len(payloads) + 2)
        pieces[1:-1:2] = payloads
        pieces[2:-1:2] = [_PADDING[size] for size in (sizes % 8).tolist()]
        pieces[-1] = bytes(_SLACK)
        self._buffer = b"".join(pieces)
        padded = (sizes + 7) & -8
        self._starts = np.cumsum(padded) - padded + 2 * prefix
        self._ends = self._starts + sizes - prefix
        self._found: dict[Primitive, list[tuple[Integers, Integers | None]]] = defaultdict(list)

    def run(self, message: Message) -> None:
        if (
            self._is_cdr
            and (self._read(self._starts - _CDR_PREFIX, "u2") != 0x100 * (self._order == "<")).any()
        ):
            raise MisfitError
        left = self._ends - self._walk(message, self._starts, True)
        if left.min() < 0 or left.max() > (7 if self._is_cdr else 0):
            raise MisfitError

    def _read(self, positions: Integers, dtype: str) -> NDArray[Any]:
        anywhere = np.ndarray(len(self._buffer) - 7, self._order + dtype, self._buffer, strides=(1,))
        try:
            return anywhere[positions]
        except IndexError:
            raise MisfitError from None

    def _aligned(self, positions: Integers, size: int) -> Integers:
        return (positions + (size - 1)) & -size if self._is_cdr and size > 1 else positions

    def _walk(self, field: Field, positions: Integers, keep: bool) -> Integers:
        """The positions just past this field."""
        if isinstance(field, Repeated):
            return self._walk_repeated(field, positions, keep)
        if isinstance(field, Message):
            if keep and field.time and field.path in self._wanted:
                self._found[field.time].append((self._aligned(positions, 4), None))
            for part in field.fields:
                positions = self._walk(part, positions, keep)
            return positions
        size = 4 if field.dtype == "string" else int(field.dtype[1])
        positions = self._aligned(positions, size)
        if keep and field.path in self._wanted:
            self._found[field].append((positions, None))
        return positions + size + self._read(positions, "u4") if field.dtype == "string" else positions + size

    def _walk_repeated(self, field: Repeated, positions: Integers, keep: bool) -> Integers:
        element = field.element
        if field.length is None:
            positions = self._aligned(positions, 4) + 4
            counts = self._read(positions - 4, "u4").astype(np.int64)
        else:
            counts = np.full(len(positions), field.length)
        if isinstance(element, Primitive) and element.dtype != "string":
            size = int(element.dtype[1])
            positions = np.where(counts > 0, self._aligned(positions, size), positions)
            if keep and element.path in self._wanted:
                self._found[element].append((positions, counts))
            return positions + counts * size
        if not any(leaves(element)) and not self._is_cdr:
            return positions
        if (positions + counts > self._ends[np.searchsorted(self._starts, positions, "right") - 1]).any():
            raise MisfitError
        return self._walk_elements(element, positions, counts, keep)

    def _walk_elements(self, element: Field, positions: Integers, counts: Integers, keep: bool) -> Integers:
        positions, is_fixed = positions.copy(), _has_fixed_size(element)
        rows = np.flatnonzero(counts)
        for index in range(1, 2 if is_fixed else counts.max(initial=0) + 1):
            positions[rows] = self._walk(element, positions[rows], keep)
            rows = rows[counts[rows] > index]
        if is_fixed and len(rows):
            # Alignment can pad the first element differently, but the rest are evenly spaced.
            starts, rest = positions[rows], counts[rows] - 1
            stride = int((self._walk(element, starts[:1], False) - starts[:1])[0])
            positions[rows] += rest * stride
            if keep and any(leaf.path in self._wanted for leaf, _ in leaves(element)):
                if rest.sum() * stride > len(self._buffer):
                    raise MisfitError
                self._walk(element, runs(starts, rest, stride), keep)
        return positions

    def collect(self, leaf: Primitive, repeated: bool, exact: bool, nested: bool) -> Stored:
        found = self._found[leaf] or [(np.empty(0, np.int64), None)]
        if not repeated:
            return self._values(leaf, found[0][0], exact)
        # The entries of arrays were met out of turn, but their positions give the order.
        positions = np.concatenate([positions for positions, _ in found])
        counts = np.concatenate([np.ones_like(at) if counts is None else counts for at, counts in found])
        order = np.argsort(positions, kind="stable")
        positions, counts = positions[order][counts[order] > 0], counts[order][counts[order] > 0]
        rows = np.searchsorted(self._starts, positions, "right") - 1
        lengths = np.bincount(rows, counts, len(self._starts)).astype(np.int64)
        if found[0][1] is None:
            return Array.of(self._values(leaf, positions, exact), lengths, nested=nested)
        ends = positions + counts * int(leaf.dtype[1])
        data = b"".join(
            [self._buffer[start:end] for start, end in zip(positions.tolist(), ends.tolist(), strict=True)]
        )
        return Array.of(_numbers(leaf, np.frombuffer(data, self._order + leaf.dtype)), lengths, nested=nested)

    def _values(self, leaf: Primitive, positions: Integers, exact: bool) -> Series:
        if leaf.dtype == "time":
            seconds = self._read(positions, "i4").astype(np.int64)
            nanoseconds = self._read(positions + 4, "i4")
            return Series(seconds * 10**9 + nanoseconds if exact else seconds + nanoseconds / 1e9)
        if leaf.dtype != "string":
            return _numbers(leaf, self._read(positions, leaf.dtype))
        ends = positions + self._read(positions, "u4") + (4 - self._is_cdr)  # CDR counts a final zero
        codes: dict[bytes, int] = {}
        spans = zip((positions + 4).tolist(), ends.tolist(), strict=True)
        values = [codes.setdefault(self._buffer[start:end], len(codes)) for start, end in spans]
        labels = text_series(label.decode(errors="replace") for label in codes)
        return Series(labels.values[values], None, labels.labels)


def _numbers(leaf: Primitive, values: NDArray[Any]) -> Series:
    if (number := first_too_large(values)) and not is_stamp(leaf.path):
        raise TooLargeError(f"in {leaf.path}, {problem(number)}")
    return Series(as_written(values))


def _has_fixed_size(field: Field) -> bool:
    if isinstance(field, Repeated):
        return field.length is not None and _has_fixed_size(field.element)
    return all(map(_has_fixed_size, field.fields)) if isinstance(field, Message) else field.dtype != "string"
