"""Piecewise linear fits: divide where the line changes most, for as long as the change is significant."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from acl.learn.arrays import Floats
from qsl.errors import Error

_SHORTEST = 3  # samples in a piece
_ROUNDING = 1e-6  # of the values' range: smaller errors are arithmetic, not noise
_MOST_CORRELATION = 0.6


@dataclass(frozen=True)
class Piece:
    """The line `intercept + slope * time`, from time `start` to time `end`."""

    start: float
    end: float
    slope: float
    intercept: float

    def at(self, time: float) -> float:
        return self.intercept + self.slope * time

    @property
    def change(self) -> float:
        return self.slope * (self.end - self.start)

    def scaled(self, factor: float) -> "Piece":
        return Piece(self.start, self.end, factor * self.slope, factor * self.intercept)


def fit_segments(time: ArrayLike, values: ArrayLike, *, alpha: float = 0.01) -> list[Piece]:
    """Least-squares pieces in order of time. Noise alone divides a line with a chance near `alpha`.

    A NaN is a missing reading and is left out. Each piece ends where the next one starts.
    """
    times, readings = _checked(time, values)
    if not 0 < alpha < 1:
        raise Error(f"alpha must lie between 0 and 1, not {alpha}")
    cuts = [0, len(times)]
    if len(times) >= 2 * _SHORTEST and (span := np.ptp(readings)) > 0:
        scaled = (readings - readings.mean()) / span
        cuts = _pruned(times, scaled, _divided(times, scaled, alpha), alpha)
    lines = [_line(times[start:stop], readings[start:stop]) for start, stop in pairwise(cuts)]
    bounds = [times[0]]
    for cut, (before, after) in zip(cuts[1:], pairwise(lines), strict=False):
        bounds.append(_meeting(before, after, times[cut - 1], times[cut]))
    bounds.append(times[-1])
    return [Piece(float(a), float(b), *line) for (a, b), line in zip(pairwise(bounds), lines, strict=True)]


def _checked(time: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
    try:
        times, readings = np.asarray(time, np.float64), np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise Error("time and values must be arrays of numbers") from None
    if times.ndim != 1 or times.shape != readings.shape:
        raise Error(
            f"time and values must be two series of one length, not {times.shape} and {readings.shape}"
        )
    if not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise Error("time must be finite and rise from each sample to the next")
    if np.isinf(readings).any():
        raise Error(
            f"value {np.flatnonzero(np.isinf(readings))[0]} is infinite; use NaN for a missing reading"
        )
    known = ~np.isnan(readings)
    if not known.any():
        raise Error("there is nothing to fit: the series is empty or every value is NaN")
    return times[known], readings[known]


def _line(time: Floats, values: Floats) -> tuple[float, float]:
    centred = time - time.mean()
    slope = centred @ (values - values[0]) / (centred @ centred) if len(time) > 1 else 0.0
    return float(slope), float(values.mean() - slope * time.mean())


def _residuals(time: Floats, values: Floats) -> Floats:
    time = time - time[0]
    slope, intercept = _line(time, values)
    residuals: Floats = values - intercept - slope * time
    return residuals


def _meeting(
    before: tuple[float, float], after: tuple[float, float], earliest: float, latest: float
) -> float:
    """Where two lines cross, held between the samples on either side; at a jump, the later sample."""
    if before[0] == after[0]:
        return latest
    crossing = (after[1] - before[1]) / (before[0] - after[0])
    near = abs(crossing - (earliest + latest) / 2) <= 2 * (latest - earliest)
    return min(max(crossing, earliest), latest) if near else latest


def _prefix_errors(time: Floats, values: Floats) -> Floats:
    """The squared error of a line through the first 1, 2, 3... samples."""
    time, count = time - time[0], np.arange(1, len(time) + 1)
    t, v = np.cumsum(time), np.cumsum(values)
    tt = np.cumsum(time**2) - t * t / count
    tv = np.cumsum(time * values) - t * v / count
    vv = np.cumsum(values**2)
    errors: Floats = vv - v * v / count - np.divide(tv * tv, tt, out=np.zeros_like(tt), where=tt > 0)
    return errors


def _best_cut(time: Floats, values: Floats) -> tuple[int, float]:
    """Where a second line should start, and how much squared error that saves."""
    values = _residuals(time, values)
    left, right = _prefix_errors(time, values), _prefix_errors(time[::-1], values[::-1])[::-1]
    cuts = np.arange(_SHORTEST, len(time) - _SHORTEST + 1)
    errors = left[cuts - 1] + right[cuts]
    return int(cuts[errors.argmin()]), float(left[-1] - errors.min())


def _needed(samples: int, freedom: int, alpha: float) -> float:
    """The saving, in variances, that noise exceeds with chance alpha at the best of all cuts.

    A second line adds two parameters, and F(2, freedom) has a closed form. Dividing alpha by the
    number of cuts tried (Bonferroni) is what keeps straight lines whole.
    """
    cuts = max(1, samples - 2 * _SHORTEST + 1)
    return float(freedom * ((alpha / cuts) ** (-2 / freedom) - 1))


def _divided(time: Floats, values: Floats, alpha: float) -> list[int]:
    """Too many cuts rather than too few: noise is judged from neighbours, which corners hardly touch."""
    share = (time[1:-1] - time[:-2]) / (time[2:] - time[:-2])
    bends = values[1:-1] - (1 - share) * values[:-2] - share * values[2:]
    variance = max(float(np.median(np.abs(bends)) / 0.6745) ** 2 / 1.5, _ROUNDING**2)
    cuts, pending = [0, len(time)], [(0, len(time))]
    while pending:
        start, stop = pending.pop()
        if (count := stop - start) < 2 * _SHORTEST:
            continue
        cut, saving = _best_cut(time[start:stop], values[start:stop])
        if saving > variance * _needed(count, len(time), alpha) / 2:
            if min(cut, count - cut) < count // 100:  # peeling slivers off would take quadratic time
                cut = count // 2
            cuts.append(start + cut)
            pending += [(start, start + cut), (start + cut, stop)]
    return sorted(cuts)


def _pruned(time: Floats, values: Floats, cuts: list[int], alpha: float) -> list[int]:
    """Move each cut to its best place and drop those that are not significant, until none changes."""

    @cache
    def best_between(start: int, stop: int) -> tuple[int, float]:
        return _best_cut(time[start:stop], values[start:stop])

    while len(cuts) > 2:
        for index in [*range(1, len(cuts) - 1)] * 2:
            cuts[index] = cuts[index - 1] + best_between(cuts[index - 1], cuts[index + 1])[0]
        residuals = [_residuals(time[start:stop], values[start:stop]) for start, stop in pairwise(cuts)]
        noise = np.concatenate(residuals)
        freedom = max(1, len(time) - 2 * len(residuals))
        variance = max(float(noise @ noise) / freedom, _ROUNDING**2)
        # Noise that wanders carries less evidence in each sample.
        correlation = min(max(float(noise[1:] @ noise[:-1]) / (variance * freedom), 0), _MOST_CORRELATION)
        variance *= (1 + correlation) / (1 - correlation)
        strength = [np.inf]
        for start, stop, pair in zip(cuts, cuts[2:], pairwise(residuals), strict=False):
            kept = sum(float(part @ part) for part in pair)
            local = max(variance, kept / (stop - start - 4))
            saving = best_between(start, stop)[1]
            strength.append(saving / (local * _needed(len(time), freedom, alpha)))
        strength.append(np.inf)
        weak = {
            index
            for index in range(1, len(cuts) - 1)
            if strength[index] < min(1, strength[index - 1]) and strength[index] <= strength[index + 1]
        }
        if not weak:
            break
        cuts = [cut for index, cut in enumerate(cuts) if index not in weak]
    return cuts
