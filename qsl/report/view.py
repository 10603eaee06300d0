"""A stretch of a trace, divided into the columns of a figure.

However many rows fall in a column, their extremes are kept, so thinning hides no spike.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

COLUMNS = 600
HEIGHT = 120


class View:
    """The rows from `first` to `last`. `clock` places every row of the trace, and never runs backwards."""

    def __init__(self, clock: Integers, first: int, last: int) -> None:
        self.clock, self.rows = clock, slice(first, last + 1)
        self.start = int(clock[first])
        # The last row gets as much room as an average one.
        length = int(clock[last]) - self.start
        self.length = length + length / (last - first) if length else 1.0
        edges = self.start + np.ceil(np.arange(COLUMNS + 1) * (self.length / COLUMNS)).astype(np.int64)
        starts = np.searchsorted(clock[self.rows], edges[:-1])
        stops = np.append(starts[1:], last + 1 - first)
        self._is_used = stops > starts
        self._starts, self._lasts = starts[self._is_used], stops - 1

    def place(self, row: int) -> float:
        """From 0 at the left to 1 at the right."""
        return (int(self.clock[row]) - self.start) / self.length

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest known value of each column that has rows."""
        seen = values[self.rows]
        return np.fmin.reduceat(seen, self._starts), np.fmax.reduceat(seen, self._starts)

    def anywhere(self, mask: Mask) -> Mask:
        """The columns in which some row is set. One with no rows is still under the row before it."""
        seen = mask[self.rows]
        columns: Mask = seen[self._lasts]
        columns[self._is_used] = np.logical_or.reduceat(seen, self._starts)
        return columns

    def line(self, values: Floats, low: float, high: float) -> str:
        """An SVG path that holds each value until the next, and breaks where it is unknown."""
        seen = values[self.rows]
        levels = np.column_stack([*self.extremes(values), seen[self._lasts[self._is_used]]])
        heights = np.rint(height(levels, low, high) * HEIGHT).tolist()
        path, pen = [], math.nan
        for column, (least, most, last) in zip(np.flatnonzero(self._is_used), heights, strict=True):
            stops = [least, most] if abs(least - last) > abs(most - last) else [most, least]
            if not (stops := [y for y in (*stops, last) if y == y]):
                path += [f"H{column}"] * (pen == pen)
            elif pen != pen:
                path.append(f"M{column} {stops[0]:.0f}" + _strokes(stops[0], stops) + "h.5")
            elif strokes := _strokes(pen, stops):
                path.append(f"H{column}{strokes}")
            elif last != last:
                path.append(f"H{column}")
            pen = last
        return "".join(path) + f"H{COLUMNS}" * (pen == pen)


def height(values: Any, low: float, high: float) -> Any:
    """From 0 at the top to 1 at the bottom. The margins are left to infinities."""
    return np.clip(0.9 - 0.8 * (values / 2 - low / 2) / (high / 2 - low / 2), 0, 1)


def _strokes(pen: float, stops: list[float]) -> str:
    """Vertical moves through the stops, leaving out any that lies on the way."""
    turns = [pen]
    for stop in stops:
        if len(turns) > 1 and (stop - turns[-1]) * (turns[-1] - turns[-2]) > 0:
            turns[-1] = stop
        elif stop != turns[-1]:
            turns.append(stop)
    return "".join(f"V{turn:.0f}" for turn in turns[1:])


def runs(mask: Mask) -> list[list[int]]:
    """Where each run of set entries starts, and where it has stopped."""
    found: list[list[int]] = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
    )
    return found


def bands(columns: Mask) -> str:
    """An SVG path that fills these columns from top to bottom."""
    return "".join(f"M{start} 0H{stop}V{HEIGHT}H{start}Z" for start, stop in runs(columns))


def ticks(low: float, high: float, most: int, finest: float = 0) -> list[tuple[float, str]]:
    """Round numbers, each with how far it lies from `low` to `high`."""
    rough = max((high - low) / most, finest)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    values = (count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [((value - low) / (high - low), f"{value:,.{decimals}f}") for value in values]
