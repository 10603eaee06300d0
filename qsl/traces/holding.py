"""Between samples a signal keeps its last value, until it has been silent for too long."""

import math
from collections.abc import Sequence

import numpy as np

from qsl.traces.series import Integers, Mask, Series

SHORTEST_SILENCE = 1_000_000
REMEMBERED_SAMPLES = 33
_RUN = 5
_PIECE = 1 << 16  # rows filled at a time, which bounds the working memory
_NO_LIMIT = np.iinfo(np.int64).max


def silence_limit(sample_times: Sequence[int]) -> float:
    """The microseconds of silence after which a signal with these samples so far is unknown.

    That is ten periods and at least a second. The period is the mean of the latest run of five
    intervals, among the last 32, in which none is more than twice that mean. With no such run it is inf.
    """
    times = list(sample_times)[-REMEMBERED_SAMPLES:]
    for last in range(len(times) - 1, _RUN - 1, -1):
        total = times[last] - times[last - _RUN]
        longest = max(times[k + 1] - times[k] for k in range(last - _RUN, last))
        if total > 0 and longest * _RUN <= 2 * total:
            return max(2 * total, SHORTEST_SILENCE)
    return math.inf


def fill(
    series: Series, times: Integers | None, default: float | None = None, stale_after: int | str = "steady"
) -> Series:
    if series.sampled is None:
        return series
    values = np.empty_like(series.values)
    latest = series.unknown if default is None else default
    earlier = np.empty(0, np.int64)  # the times of the latest samples before a piece
    for start in range(0, len(values), _PIECE):
        piece = slice(start, start + _PIECE)
        rows = np.flatnonzero(series.sampled[piece])
        samples = np.concatenate([np.array([latest], values.dtype), series.values[piece][rows]])
        lasts = np.diff(rows, prepend=0, append=len(values[piece]))
        values[piece], latest = np.repeat(samples, lasts), samples[-1]
        if times is not None and stale_after != "never":
            sample_times = np.concatenate([earlier, times[piece][rows]])
            unset = 0 if len(earlier) else lasts[0]  # rows before the first sample of all
            lasts = lasts if len(earlier) else lasts[1:]
            stale = _stale(times[piece][unset:], sample_times, lasts, stale_after)
            values[piece][unset:][stale] = series.unknown
            earlier = sample_times[-REMEMBERED_SAMPLES:]
    return Series(values, series.sampled, series.labels)


def _stale(times: Integers, sample_times: Integers, lasts: Integers, stale_after: int | str) -> Mask:
    """Which rows are too long after their sample. `lasts` counts the rows of each of the last samples."""
    used = slice(len(sample_times) - len(lasts), None)
    silence = times - np.repeat(sample_times[used], lasts)
    if not isinstance(stale_after, str):
        return silence > stale_after
    stale: Mask = silence > SHORTEST_SILENCE
    return silence > np.repeat(_limits(sample_times)[used], lasts) if stale.any() else stale


def _limits(times: Integers) -> Integers:
    """`silence_limit` after each sample."""
    count = len(times)
    if count <= _RUN:
        return np.full(count, _NO_LIMIT)
    intervals = np.diff(times)
    totals = np.concatenate([np.zeros(_RUN, np.int64), times[_RUN:] - times[:-_RUN]])
    longest = np.zeros(count, np.int64)
    for shift in range(_RUN):
        np.maximum(longest[_RUN:], intervals[shift : count - _RUN + shift], out=longest[_RUN:])
    samples = np.arange(count)
    latest = np.maximum.accumulate(np.where((totals > 0) & (longest * _RUN <= 2 * totals), samples, 0))
    remembered = (latest > 0) & (samples - latest < REMEMBERED_SAMPLES - _RUN)
    return np.where(remembered, np.maximum(2 * totals[latest], SHORTEST_SILENCE), _NO_LIMIT)
