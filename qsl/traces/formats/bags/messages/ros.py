"""Chosen fields of many ROS 1 or CDR messages at once.

The messages lie in one buffer, and a vector holds a position in each. Going through the type once moves
all of them: past a number by its size, past a string or an array by the length read there. Only the
positions of wanted fields are kept, so the work in Python is by the field and not by the message.
rosbags, which builds an object of every message, takes several times as long.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.traces import arrays
from qsl.traces.formats.bags.messages.definitions import PLACEHOLDER, UNSIZED, UUID_BYTES
from qsl.traces.formats.bags.messages.fields import (
    EXACT,
    Field,
    Leaf,
    Lengths,
    Message,
    MisfitError,
    Part,
    Position,
    Primitive,
    Repeated,
    leaves_of,
    numbers,
    path_of,
)
from qsl.traces.series import Array, Integers, Series, Stored, concatenated, runs, text_series

_PADDING = [bytes(-size % 8) for size in range(8)]
_CDR_PREFIX = 4
_SLACK = 16  # bytes after the last message, so that a read at its very end stays in the buffer
_UNITS = {"string": 1, "wstring": 4}  # ROS 2 writes each UTF-16 unit in four bytes


class _LostError(Exception):
    """The walk has come to a field of unknown size. Only those before it are ever wanted."""


def _is_big_endian(payload: bytes) -> bool:
    return payload[:2] == b"\0\0"


class RosDecoder:
    def __init__(self, message: Field, is_cdr: bool) -> None:
        self._message, self._is_cdr = message, is_cdr
        self.leaves = {
            path: leaf for path, leaf in leaves_of(message).items() if not path.endswith(PLACEHOLDER)
        }

    def decode(self, payloads: list[bytes], wanted: Collection[Part]) -> dict[Part, Stored]:
        leaves = {part: self.leaves[path_of(part)] for part in wanted}
        kept: list[Field] = [
            leaf.lists[part.level] if isinstance(part, Lengths) else leaf.value
            for part, leaf in leaves.items()
        ]
        walks = [
            _Walk(list(alike), self._is_cdr, kept)
            for _, alike in (groupby(payloads, _is_big_endian) if self._is_cdr else [(False, payloads)])
        ]
        for walk in walks:
            walk.run(self._message)
        return {
            part: concatenated([walk.collect(part, leaf) for walk in walks]) for part, leaf in leaves.items()
        }


class _Walk:
    """Through messages that share a byte order. Of a leaf it keeps the places, and of a list the lengths."""

    def __init__(self, payloads: list[bytes], is_cdr: bool, kept: Collection[Field]) -> None:
        self._is_cdr, self._kept = is_cdr, {id(field) for field in kept}
        self._order = ">" if is_cdr and _is_big_endian(payloads[0]) else "<"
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
        self._spare = np.full(len(payloads), 7 * is_cdr)  # the bytes that may be left at each message's end
        self._found: dict[int, list[tuple[Integers, Integers | None]]] = defaultdict(list)

    def run(self, message: Field) -> None:
        if (
            self._is_cdr
            and (self._read(self._starts - _CDR_PREFIX, "u2") != 0x100 * (self._order == "<")).any()
        ):
            raise MisfitError
        try:
            left = self._ends - self._walk(message, self._starts, True)
        except _LostError:
            return
        if left.min() < 0 or (left > self._spare).any():
            raise MisfitError

    def _read(self, positions: Integers, dtype: str) -> NDArray[Any]:
        anywhere = np.ndarray(len(self._buffer) - 7, self._order + dtype, self._buffer, strides=(1,))
        try:
            return anywhere[positions]
        except IndexError:
            raise MisfitError from None

    def _aligned(self, positions: Integers, size: int) -> Integers:
        size = min(size, 8)
        return (positions + (size - 1)) & -size if self._is_cdr and size > 1 else positions

    def _keep(self, field: Field, positions: Integers, counts: Integers | None = None) -> None:
        if id(field) in self._kept:
            self._found[id(field)].append((positions, counts))

    def _messages_at(self, positions: Integers) -> Integers:
        return np.searchsorted(self._starts, positions, "right") - 1

    def _require_within(self, starts: Integers, sizes: Integers | int) -> None:
        """That these bytes do not run past the end of the message in which they start."""
        if (starts + sizes > self._ends[self._messages_at(starts)]).any():
            raise MisfitError

    def _walk(self, field: Field, positions: Integers, keep: bool) -> Integers:
        """The positions just past this field."""
        if isinstance(field, Repeated):
            return self._walk_repeated(field, positions, keep)
        if isinstance(field, Message):
            if keep and field.whole:
                self._keep(field.whole, self._aligned(positions, 4 if field.whole.dtype == "time" else 1))
            for part in field.fields:
                positions = self._walk(part, positions, keep)
            return positions
        if field.dtype == UNSIZED:
            raise _LostError
        size = 4 if field.is_text else int(field.dtype[1:])
        positions = self._aligned(positions, size)
        if keep:
            self._keep(field, positions)
        return self._text_ends(field, positions) if field.is_text else positions + size

    def _text_ends(self, field: Primitive, positions: Integers) -> Integers:
        return positions + 4 + self._read(positions, "u4").astype(np.int64) * _UNITS[field.dtype]

    def _walk_repeated(self, field: Repeated, positions: Integers, keep: bool) -> Integers:
        element, start = field.element, positions
        dtypes = [leaf.value.dtype for leaf in leaves_of(element).values()]
        if UNSIZED in dtypes:
            raise _LostError
        if field.length is None:
            positions = self._aligned(positions, 4) + 4
            counts = self._read(positions - 4, "u4").astype(np.int64)
        else:
            counts = np.full(len(positions), min(field.length, len(self._buffer)))
        if keep:
            self._keep(field, start, counts)
        if isinstance(element, Primitive) and not element.is_text:
            size = int(element.dtype[1:])
            if self._is_cdr and size == 8:  # rclpy sizes a message as if empty lists were aligned too
                np.add.at(self._spare, self._messages_at(start[counts == 0]), 8)
            positions = np.where(counts > 0, self._aligned(positions, size), positions)
            if keep:
                self._keep(element, positions, counts)
            return positions + counts * size
        if not dtypes:  # ROS 1 gives an empty message no bytes
            return positions
        self._require_within(positions, counts)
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
            if keep and self._holds_kept(element):
                if rest.sum() * stride > len(self._buffer):
                    raise MisfitError
                self._walk(element, runs(starts, rest, stride), keep)
        return positions

    def _holds_kept(self, field: Field) -> bool:
        return any(
            id(part) in self._kept for leaf in leaves_of(field).values() for part in (leaf.value, *leaf.lists)
        )

    def _in_order(self, field: Field) -> tuple[Integers, Integers]:
        """The entries of arrays were met out of turn, but their positions give the order."""
        found = self._found[id(field)] or [(np.empty(0, np.int64), None)]
        positions = np.concatenate([positions for positions, _ in found])
        counts = np.concatenate([np.ones_like(at) if counts is None else counts for at, counts in found])
        order = np.argsort(positions, kind="stable")
        return positions[order], counts[order]

    def collect(self, part: Part, leaf: Leaf) -> Stored:
        if isinstance(part, Lengths):
            return Series(self._in_order(leaf.lists[part.level])[1])
        if isinstance(part, Position):
            return self._entry(part, leaf)
        value, exact, nested = leaf.value, part.endswith(EXACT), len(leaf.lists) > 1
        if not leaf.lists:
            return self._values(value, self._found[id(value)][0][0], exact)
        positions, counts = self._in_order(value)
        positions, counts = positions[counts > 0], counts[counts > 0]
        rows = self._messages_at(positions)
        lengths = np.bincount(rows, counts, len(self._starts)).astype(np.int64)
        if value.is_text or leaf.lists[-1].element is not value:
            return Array.of(self._values(value, positions, exact), lengths, nested=nested)
        sizes = counts * int(value.dtype[1])
        self._require_within(positions, sizes)
        spans = zip(positions.tolist(), (positions + sizes).tolist(), strict=True)
        data = b"".join([self._buffer[start:end] for start, end in spans])
        entries = numbers(value.path, np.frombuffer(data, self._order + value.dtype))
        return Array.of(entries, lengths, nested=nested)

    def _entry(self, part: Position, leaf: Leaf) -> Series:
        if leaf.value.is_text or leaf.lists[0].element is not leaf.value:
            array = self.collect(part.path, leaf)
            assert isinstance(array, Array)
            return arrays.at_position(array, part.index)
        starts, counts = self._in_order(leaf.value)  # the other numbers, such as an image's, are never read
        indexes = part.index + counts * (part.index < 0)
        rows, values = np.flatnonzero((indexes >= 0) & (indexes < counts)), np.full(len(starts), np.nan)
        positions = starts[rows] + indexes[rows] * int(leaf.value.dtype[1])
        values[rows] = self._values(leaf.value, positions, False).values
        return Series(values)

    def _values(self, leaf: Primitive, positions: Integers, exact: bool) -> Series:
        if leaf.is_text:
            return self._texts(leaf, positions)
        self._require_within(positions, 8 if leaf.dtype == "time" else int(leaf.dtype[1]))
        if leaf.dtype != "time":
            return numbers(leaf.path, self._read(positions, leaf.dtype))
        seconds = self._read(positions, "i4").astype(np.int64)
        nanoseconds = self._read(positions + 4, "i4")
        return Series(seconds * 10**9 + nanoseconds if exact else seconds + nanoseconds / 1e9)

    def _texts(self, leaf: Primitive, positions: Integers) -> Series:
        is_uuid = leaf.dtype == "uuid"
        starts = positions if is_uuid else positions + 4
        ends = positions + UUID_BYTES if is_uuid else self._text_ends(leaf, positions)
        self._require_within(positions, ends - positions)
        codes: dict[bytes, int] = {}
        spans = zip(starts.tolist(), ends.tolist(), strict=True)
        values = [codes.setdefault(self._buffer[start:end], len(codes)) for start, end in spans]
        labels = text_series(self._text(leaf, data) for data in codes)
        return Series(labels.values[values], None, labels.labels)

    def _text(self, leaf: Primitive, data: bytes) -> str:
        if leaf.dtype == "uuid":
            return data.hex()
        if leaf.dtype == "wstring":
            units = np.frombuffer(data, f"{self._order}u4").astype("<u2")
            return units.tobytes().decode("utf-16-le", errors="replace").removesuffix("\0")
        return data[: len(data) - self._is_cdr].decode(errors="replace")  # CDR counts a final zero


def _has_fixed_size(field: Field) -> bool:
    if isinstance(field, Repeated):
        return field.length is not None and _has_fixed_size(field.element)
    return all(map(_has_fixed_size, field.fields)) if isinstance(field, Message) else not field.is_text
