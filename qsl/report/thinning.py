"""Long series in few numbers, as assets/time.js reads them.

Time is divided into columns, and each keeps the least and the greatest value of its rows, so no spike is
lost. Rows in a close-up are kept whole, and so is a series that seldom changes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl.report.packing import digits_for, steps, stored_number
from qsl.traces import Series

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Stored: TypeAlias = dict[str, Any]

_SEVERAL = "(several)"
_COARSER = 3  # digits that a column's range can do without
_CELLS = (400, 120, 40)  # across a path, from the finest grid to the coarsest
_PIECE = 1 << 18  # rows at a time, which bounds the working memory


class Thinning:
    """`clock` has each row's microseconds on the page, and `close_ups` the spans whose rows are all kept."""

    def __init__(self, clock: Integers, columns: int, close_ups: Sequence[tuple[int, int]] = ()) -> None:
        self.clock, self.columns, self.close_ups = clock, columns, close_ups

    @cached_property
    def starts(self) -> Integers:
        """The first row of each column."""
        clock = self.clock
        if len(clock) <= self.columns:
            return np.arange(len(clock))
        edges = np.searchsorted(clock, np.linspace(clock[0], clock[-1], self.columns + 1).astype(np.int64))
        # A row that is held through a pause has a column of its own, since its value is known exactly.
        before_pauses = edges[1:][np.diff(edges) == 0] - 1
        kept = [np.array([0, len(clock) - 1]), edges, before_pauses]
        for span in self.close_ups:
            first, stop = np.searchsorted(clock, span[0]) - 1, np.searchsorted(clock, span[1], "right")
            kept.append(np.arange(first, stop + 1, 1 + (stop - first) // (self.columns + 60)))
        return np.unique(np.concatenate(kept).clip(0, len(clock) - 1))

    def _changes(self, values: NDArray[Any]) -> Integers | None:
        """The rows on which a value begins, unless they are too many to keep."""
        differs = values[1:] != values[:-1]
        if values.dtype.kind == "f":
            differs &= ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
        return np.append(0, np.flatnonzero(differs) + 1) if differs.sum() < len(self.starts) else None

    def series(self, series: Series) -> Stored:
        if (rows := self._changes(series.values)) is not None:
            return steps(self.clock[rows].tolist(), series.take(rows).plain().tolist())
        if series.labels is None:
            return self._ranges(series.values.astype(float, copy=False))
        least, most = (each.reduceat(series.values, self.starts) for each in (np.minimum, np.maximum))
        texts = np.where(least == most, series.take(self.starts).plain(), _SEVERAL)
        return steps(self.clock[self.starts].tolist(), texts.tolist())

    def flags(self, flags: NDArray[np.uint8]) -> Stored:
        """A column has the bits of all its rows."""
        if (rows := self._changes(flags)) is not None:
            return steps(self.clock[rows].tolist(), flags[rows].tolist())
        return steps(self.clock[self.starts].tolist(), np.bitwise_or.reduceat(flags, self.starts).tolist())

    def _ranges(self, values: Floats) -> Stored:
        """`values` has each column's least, `highs` any greater one, and `holes` those that lack some."""
        starts = self.starts
        lows, highs = np.fmin.reduceat(values, starts).tolist(), np.fmax.reduceat(values, starts).tolist()
        digits = digits_for([*lows, *highs])
        # The extremes are what a verdict turns on.
        extremes = float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))

        def stored(value: float, is_range: bool) -> Any:
            if value in extremes:
                return stored_number(value, digits + _COARSER)
            rounded = stored_number(value, digits - _COARSER if is_range else digits)
            is_beyond = isinstance(rounded, float | int) and not extremes[0] < rounded < extremes[1]
            return stored_number(value, digits + _COARSER) if is_beyond else rounded

        pairs = list(zip(lows, highs, strict=True))
        return {
            "start": int(self.clock[0]),
            "gaps": np.diff(self.clock[starts], prepend=self.clock[0]).tolist(),
            "values": [stored(low, low < high) for low, high in pairs],
            "highs": [stored(high, True) if low < high else None for low, high in pairs],
            "holes": np.flatnonzero(np.logical_or.reduceat(np.isnan(values), starts)).tolist(),
        }

    def path(self, x: Floats, y: Floats) -> tuple[Integers, bool]:
        """The rows that show a path, and whether a line through them is true to it.

        They are those on which it enters another cell of a grid. Of too many laps for that, each column keeps
        its farthest points, so no excursion is lost.
        """
        if len(self.starts) == len(x):
            return self.starts, True
        is_known = np.isfinite(x) & np.isfinite(y)
        lows = [each.min(where=is_known, initial=math.inf) for each in (x, y)]
        highs = [each.max(where=is_known, initial=-math.inf) for each in (x, y)]
        half = max(high / 2 - low / 2 for low, high in zip(lows, highs, strict=True))
        most = 2 * self.columns + 400
        for cells in _CELLS:
            if (rows := _entering(x, y, lows, half / cells if half > 0 else 1, most)) is not None:
                return np.union1d(self.starts, rows), True
        farthest = [self._rows_of(pick, each) for pick in (np.fmin, np.fmax) for each in (x, y)]
        return np.unique(np.concatenate([self.starts, *farthest])), False

    def _rows_of(self, pick: np.ufunc, values: Floats) -> Integers:
        """The first row on which each column has its extreme."""
        extremes = np.repeat(pick.reduceat(values, self.starts), np.diff(self.starts, append=len(values)))
        rows = np.append(np.flatnonzero(values == extremes), len(values) - 1)
        return rows[np.searchsorted(rows, self.starts)]


def _entering(x: Floats, y: Floats, lows: list[float], half_cell: float, most: int) -> Integers | None:
    found, count = [], 0
    for start in range(0, len(x), _PIECE):
        with np.errstate(all="ignore"):
            across, along = (
                np.floor((each[start : start + _PIECE + 1] / 2 - low / 2) / half_cell)
                for each, low in zip((x, y), lows, strict=True)
            )
            cells = np.nan_to_num(across + along * 1024, nan=-1, posinf=-1, neginf=-1)
        found.append(start + 1 + np.flatnonzero(cells[1:] != cells[:-1]))
        if (count := count + len(found[-1])) > most:
            return None
    return np.concatenate(found)
