"""What a log stores under one name: a value a row, or several."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error
from qsl.traces.exact import NARROW, as_written, widened

Mask: TypeAlias = NDArray[np.bool_]
Integers: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = slice | Integers

UNKNOWN_TEXT = -1
NO_LIST = -1  # the length of an inner list that its entry lacks


@dataclass(frozen=True)
class Series:
    """One channel on every row. Only the rows in `sampled` (None: all of them) mean anything.

    Numbers are contiguous float64. Text is int32 positions in `labels`, and -1 where it is unknown.
    """

    values: NDArray[Any]
    sampled: Mask | None = None
    labels: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def unknown(self) -> float:
        return math.nan if self.labels is None else UNKNOWN_TEXT

    def sample_rows(self) -> Integers:
        return np.arange(len(self)) if self.sampled is None else np.flatnonzero(self.sampled)

    def take(self, rows: Rows) -> Series:
        sampled = None if self.sampled is None else gaps(self.sampled[rows])
        return Series(np.ascontiguousarray(self.values[rows]), sampled, self.labels)

    def spread(self, rows: Integers, length: int) -> Series:
        """These values as the samples on `rows` of a longer trace."""
        values = np.full(length, self.unknown, self.values.dtype)
        values[rows] = self.values
        sampled = np.zeros(length, bool)
        sampled[rows] = True if self.sampled is None else self.sampled
        return Series(values, gaps(sampled), self.labels)

    def plain(self) -> NDArray[Any]:
        """Floats, or for text an array of str with None where it is unknown."""
        return self.values if self.labels is None else np.array([*self.labels, None], object)[self.values]


@dataclass(frozen=True)
class Array:
    """Row i holds `entries[offsets[i]:offsets[i + 1]]`. The offsets run from 0 to the last entry."""

    entries: Series
    offsets: Integers
    sampled: Mask | None = None
    nested: bool = False  # a row's entries are those of several lists, end to end
    nesting: tuple[Integers, ...] = ()  # then, if known, the length of every list, level by level

    @staticmethod
    def of(
        entries: Series, lengths: Sequence[int] | Integers, sampled: Mask | None = None, nested: bool = False
    ) -> Array:
        return Array(entries, offsets_of(lengths), sampled, nested)

    @staticmethod
    def around(inner: Stored, lengths: Sequence[int] | Integers, sampled: Mask | None = None) -> Array:
        """Lists of that many rows of `inner`. A row with no sample is unknown."""
        if isinstance(inner, Series):
            return Array.of(Series(inner.values, None, inner.labels), lengths, sampled)
        own, *deeper = inner.nesting or [inner.lengths]
        own = own if inner.sampled is None else np.where(inner.sampled, own, NO_LIST)
        nesting = (np.asarray(lengths, np.int64), own, *deeper)
        return Array(inner.entries, inner.offsets[offsets_of(lengths)], sampled, True, nesting)

    @cached_property
    def levels(self) -> list[Integers]:
        """The offsets at each level of lists, outermost first. Each indexes the next level's lists."""
        return [offsets_of(np.maximum(lengths, 0)) for lengths in self.nesting] or [self.offsets]

    def has(self, level: int, lists: Integers) -> Mask:
        """Whether each of these inner lists is there, be it empty. List -1 is not."""
        if level >= len(self.nesting):
            return lists >= 0
        found: Mask = picked(self.nesting[level], lists, NO_LIST) != NO_LIST
        return found

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def take(self, rows: Integers) -> Array:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        sampled = None if self.sampled is None else gaps(self.sampled[rows])
        taken = Array.of(self.entries.take(runs(starts, lengths)), lengths, sampled, self.nested)
        nesting = []
        for offsets, own in zip(self.levels, self.nesting, strict=False):
            nesting.append(own[rows])
            rows = runs(offsets[rows], np.maximum(own[rows], 0))
        return replace(taken, nesting=tuple(nesting))


@dataclass(frozen=True)
class Listed(Series):
    """The length of a list on each row, and the list itself: the row of `array` that `lists` gives."""

    array: Array = field(kw_only=True)
    lists: Integers = field(kw_only=True)

    @staticmethod
    def of(array: Array) -> Listed:
        lengths = np.diff(array.levels[0]).astype(np.float64)
        return Listed(lengths, array.sampled, array=array, lists=np.arange(len(array)))

    @cached_property
    def held(self) -> Integers:
        """`lists` on the latest row that has a sample, or -1."""
        return self.lists if self.sampled is None else picked(self.lists, latest(self.sampled), -1)

    def take(self, rows: Rows) -> Listed:
        taken = super().take(rows)
        return replace(self, values=taken.values, sampled=taken.sampled, lists=self.lists[rows])

    def spread(self, rows: Integers, length: int) -> Listed:
        spread, lists = super().spread(rows, length), np.full(length, -1)
        lists[rows] = self.lists
        return replace(self, values=spread.values, sampled=spread.sampled, lists=lists)


Stored: TypeAlias = Series | Array


def offsets_of(lengths: Sequence[int] | Integers) -> Integers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def picked(values: NDArray[Any], indexes: Integers, missing: float) -> NDArray[Any]:
    """`missing` for an index of -1."""
    if not len(values):
        return np.full(len(indexes), missing, values.dtype)
    found: NDArray[Any] = values[indexes]
    found[indexes < 0] = missing
    return found


def latest(rows: Mask) -> Integers:
    """On each row, the latest of these up to it, or -1."""
    return np.maximum.accumulate(np.where(rows, np.arange(len(rows)), -1))


def gaps(sampled: Mask) -> Mask | None:
    return None if sampled.all() else sampled


def runs(starts: Integers, counts: Integers, stride: int = 1) -> Integers:
    """From each start, that many evenly spaced positions."""
    firsts = np.cumsum(counts) - counts
    positions: Integers = np.repeat(starts - firsts * stride, counts) + np.arange(counts.sum()) * stride
    return positions


def members(keys: NDArray[Any]) -> dict[Any, Integers]:
    """The positions of each key, in order of the keys."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    pieces = np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(keys) else []
    return {keys[piece[0]].item(): piece for piece in pieces}


def text_series(texts: Iterable[str | None], sampled: Mask | None = None) -> Series:
    codes: dict[str, int] = {}
    values = [UNKNOWN_TEXT if text is None else codes.setdefault(text, len(codes)) for text in texts]
    return Series(np.array(values, np.int32), sampled, tuple(map(str, codes)))


def from_python(values: Any, what: str, place: Callable[[int], str] = "row {}".format) -> Stored:
    """A list or a numpy array as a column. None, or a masked entry, is no sample."""
    if isinstance(values, Series | Array):
        return values
    if isinstance(values, np.ma.MaskedArray):
        is_float = values.dtype.kind == "f"
        values = (np.ma.array(as_written(values.data), mask=values.mask) if is_float else values).tolist()
    if isinstance(values, list | tuple):
        return _from_objects(values, what, place)
    array = np.asarray(values)
    if not array.ndim:
        raise Error(f"{what} must be a sequence with one value, or one list of values, a row")
    if array.ndim > 1:
        inner = from_python(array.reshape(len(array) * array.shape[1], *array.shape[2:]), what)
        return Array.around(inner, np.full(len(array), array.shape[1]))
    if array.dtype.kind in "biuf":
        return Series(np.ascontiguousarray(as_written(array)))
    if array.dtype.kind in "OUT":
        return _from_objects(array.tolist(), what, place)
    raise Error(f"{what} holds {array.dtype} values, which are neither real numbers nor text")


def _from_objects(values: Sequence[Any], what: str, place: Callable[[int], str]) -> Stored:
    types = set(map(type, values))
    sampled = np.array([value is not None for value in values]) if type(None) in types else None
    types.discard(type(None))
    if all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        if not types.isdisjoint(NARROW):
            values = list(map(widened, values))
        return Series(np.array(values, np.float64), sampled)
    kinds = [_kind(value) for value in values]
    if _common_kind(values, kinds, what, place) == "text":
        return text_series(
            (value if kind else None for value, kind in zip(values, kinds, strict=True)), sampled
        )
    lists = [value if kind else () for value, kind in zip(values, kinds, strict=True)]
    entries = _from_objects([entry for row in lists for entry in row], what, "entry {} of its lists".format)
    return Array.around(entries, list(map(len, lists)), sampled)


def _common_kind(
    values: Sequence[Any], kinds: list[str | None], what: str, place: Callable[[int], str]
) -> str | None:
    first = next(row for row, kind in enumerate(kinds) if kind)
    for row, kind in enumerate(kinds):
        if kind == "other":
            raise Error(f"{what} has {values[row]!r:.40} on {place(row)}, which is neither a number nor text")
        if kind and kind != kinds[first]:
            raise Error(
                f"{what} has {kinds[first]} on {place(first)} but {values[row]!r:.40} on {place(row)}"
            )
    return kinds[first]


def _kind(value: Any) -> str | None:
    if isinstance(value, str):
        return "text"
    if isinstance(value, list | tuple | np.ndarray):
        return "a list"
    if isinstance(value, Real | Decimal | np.bool_):
        return "a number" if value == value else None
    return None if value is None else "other"


def concatenated(pieces: Sequence[Stored]) -> Stored:
    """Pieces of one kind, which have a sample on every row, end to end."""
    if listed := [piece.array.take(piece.lists) for piece in pieces if isinstance(piece, Listed)]:
        return Listed.of(cast(Array, concatenated(listed)))
    arrays = [piece for piece in pieces if isinstance(piece, Array)]
    series = [piece.entries if isinstance(piece, Array) else piece for piece in pieces]
    if series[0].labels is None:
        whole = Series(np.concatenate([piece.values for piece in series]))
    else:
        codes: dict[str, int] = {}
        values = []
        for piece in series:
            recoded = [codes.setdefault(label, len(codes)) for label in piece.labels or ()]
            values.append(np.array([*recoded, UNKNOWN_TEXT], np.int32)[piece.values])
        whole = Series(np.concatenate(values), None, tuple(codes))
    if not arrays:
        return whole
    lengths = np.concatenate([array.lengths for array in arrays])
    nesting = tuple(map(np.concatenate, zip(*(array.nesting for array in arrays), strict=False)))
    return Array(whole, offsets_of(lengths), None, any(array.nested for array in arrays), nesting)
