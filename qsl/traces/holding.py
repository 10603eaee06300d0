"""Between samples a signal keeps its last value, until it has been silent for too long.

These are the rules of `pace.py`, for whole arrays.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qsl.traces import pace
from qsl.traces.pace import REMEMBERED_SAMPLES, RUN, SHORTEST_SILENCE, silence_limit
from qsl.traces.series import Integers, Mask, Rows, Series, runs

_PIECE = 1 << 16  # rows handled at a time, which bounds the working memory


@dataclass(frozen=True)
class Link:
    """One source of a chained signal: the rows on which it reports, and those on which it is in the chain."""

    sampled: Mask
    used: Mask


@dataclass(frozen=True)
class Chained(Series):
    """A signal worked out from several sources, and silent when any one is. With none it is static."""

    links: tuple[Link, ...] = ()
    interpolated: bool = False  # from its first sample on, it has a value of its own on every row

    def take(self, rows: Rows) -> Series:
        taken = super().take(rows)
        links = tuple(Link(link.sampled[rows], link.used[rows]) for link in self.links)
        return Chained(taken.values, taken.sampled, links=links, interpolated=self.interpolated)


@dataclass(frozen=True)
class Silences:
    """Stretches in which a signal is unknown: each from a time, up to but not including a row."""

    starts: Integers
    stops: Integers

    def blank(self, series: Series, times: Integers, stops: Integers) -> None:
        """Makes `series` unknown in them. `stops` are their own, as positions in `times`."""
        firsts = np.searchsorted(times, self.starts)
        series.values[runs(firsts, np.maximum(stops - firsts, 0))] = series.unknown

    def adding(self, starts: Integers, series: Series, times: Integers) -> Silences:
        """With more, each from one of these times until the next sample of `series`."""
        rows = series.sample_rows()
        stops = np.append(rows, len(times))[np.searchsorted(times[rows], starts)]
        return Silences(np.append(self.starts, starts), np.append(self.stops, stops))


def fill(
    series: Series, times: Integers | None, default: float | None = None, stale_after: int | str = "steady"
) -> Series:
    """The series with a value on every row. With `times`, it is unknown in its silences."""
    if series.sampled is None and not isinstance(series, Chained):
        return series
    filled = Series(np.empty_like(series.values), series.sampled, series.labels)
    latest = series.unknown if default is None else default
    given = series.sampled
    if isinstance(series, Chained) and series.interpolated and given is not None:
        given = np.logical_or.accumulate(given)
    for start in range(0, len(series), _PIECE):
        piece = slice(start, start + _PIECE)
        values = series.values[piece]
        rows = np.arange(len(values)) if given is None else np.flatnonzero(given[piece])
        samples = np.concatenate([np.array([latest], values.dtype), values[rows]])
        filled.values[piece] = np.repeat(samples, np.diff(rows, prepend=0, append=len(values)))
        latest = samples[-1]
    if times is not None and len(times):
        silent = silences(series, times, int(times[-1]), stale_after)
        silent.blank(filled, times, silent.stops)
    return filled


def reports(series: Series, times: Integers, most: int | None = None) -> list[Integers]:
    """The times of the samples of each source that has a pace of its own: all, or the first `most`."""
    masks = [link.sampled for link in series.links] if isinstance(series, Chained) else [series.sampled]
    return [times[:most] if mask is None else times[np.flatnonzero(mask)[:most]] for mask in masks]


def reports_within(series: Series, limit: int, longest_interval: int) -> bool:
    """Whether there is a quick proof that no wait for a sample, up to the last row, is longer."""
    if isinstance(series, Chained):
        return False
    if series.sampled is None:
        return longest_interval <= limit
    # With a sample in each block of rows, no two are more than two blocks apart.
    block = limit // (2 * max(longest_interval, 1))
    if not 0 < block <= len(series):
        return False
    return bool(series.sampled[: len(series) // block * block].reshape(-1, block).any(axis=1).all())


def silences(series: Series, times: Integers, end: int, stale_after: int | str) -> Silences:
    """Those that start by `end`."""
    if not isinstance(series, Chained):
        return _silences(series.sampled, times, end, stale_after)
    starts, stops = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for link in series.links:
        own = _silences(link.sampled, times, end, stale_after)
        for first, stop in np.flatnonzero(np.diff(link.used, prepend=False, append=False)).reshape(-1, 2):
            overlaps = (own.stops > first) & (own.starts <= (times[stop] if stop < len(times) else end))
            starts.append(np.maximum(own.starts[overlaps], times[first]))
            stops.append(np.minimum(own.stops[overlaps], stop))
    return Silences(np.concatenate(starts), np.concatenate(stops))


def _silences(sampled: Mask | None, times: Integers, end: int, stale_after: int | str) -> Silences:
    none = Silences(np.empty(0, np.int64), np.empty(0, np.int64))
    if stale_after == "never":
        return none
    taken = times if sampled is None else times[sampled]
    found, starts = [none.stops], [none.starts]
    for first in range(0, len(taken), _PIECE):
        piece = taken[first : first + _PIECE]
        following = taken[first + _PIECE] if first + _PIECE < len(taken) else end
        waits = np.diff(piece, append=following)
        if isinstance(stale_after, str):
            limits = _limits(taken, first, waits)
        else:
            limits = np.full(len(piece), stale_after)
        late = np.flatnonzero(waits > limits)
        found.append(first + late + 1)
        starts.append(piece[late] + limits[late] + 1)
    stops = np.concatenate(found)
    if sampled is not None and len(stops):
        stops = np.append(np.flatnonzero(sampled), len(times))[stops]
    return Silences(np.concatenate(starts), stops)


def _limits(taken: Integers, first: int, waits: Integers) -> Integers:
    """`pace.silence_limit` after each sample from `first` on, or any number not below a wait within it."""
    limits = np.full(len(waits), SHORTEST_SILENCE)
    if waits.max() <= SHORTEST_SILENCE:
        return limits
    skipped = max(first - pace.RECENT_INTERVALS, 0)
    np.maximum(limits, _least_limits(taken[skipped : first + len(waits)])[first - skipped :], out=limits)
    for index in np.flatnonzero(waits > limits).tolist():
        stop = first + index + 1
        recent = taken[max(stop - REMEMBERED_SAMPLES, 0) : stop]
        limits[index] = min(silence_limit(recent.tolist()), waits[index])
    return limits


def _least_limits(taken: Integers) -> Integers:
    """Ten periods of the latest steady run after each sample, or 0. Bursts can only lengthen that."""
    totals = np.zeros(len(taken), np.int64)
    if len(taken) <= RUN:
        return totals
    sums = taken[RUN:] - taken[:-RUN]
    totals[RUN:] = np.where(sliding_window_view(np.diff(taken), RUN).max(axis=1) * RUN <= 2 * sums, sums, 0)
    samples = np.arange(len(taken))
    latest = np.maximum.accumulate(np.where(totals > 0, samples, 0))
    is_recent = samples - latest <= pace.RECENT_INTERVALS - RUN
    return np.where(is_recent, totals[latest] * pace.SILENT_PERIODS // RUN, 0)


def interval_range(times: Integers) -> tuple[int, int]:
    """The shortest and the longest interval between two rows."""
    pieces = (np.diff(times[first : first + _PIECE + 1]) for first in range(0, len(times) - 1, _PIECE))
    ranges = [(int(piece.min()), int(piece.max())) for piece in pieces] or [(0, 0)]
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def unsteady(times: Integers, is_whole_log: bool) -> Integers:
    """The rows that are followed by a pause: see `pace.are_steady`."""
    intervals = np.diff(times)
    rows = np.flatnonzero(intervals)
    intervals = intervals[rows]
    if len(rows) < RUN:
        return rows[:0] if len(rows) and is_whole_log and pace.are_steady(intervals.tolist()) else rows
    shifted = [intervals[shift : len(rows) - RUN + shift + 1] for shift in range(RUN)]
    longest, shortest = reduce(np.maximum, shifted), reduce(np.minimum, shifted)
    is_pause = (longest > pace.FAST) & (longest > pace.JITTER * shortest)
    found: Integers = rows[np.concatenate([np.full(RUN - 1, is_pause[0]), is_pause])]
    return found
