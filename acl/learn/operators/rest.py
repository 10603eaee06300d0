"""What sensors do while nothing runs. Change that also happens at rest is no effect of an activity."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from acl.learn.arrays import Flags, Floats
from acl.learn.operators.experiences import Experience

_LEAST_SHARE = 0.25  # of a rate, that must be the activity's own
_VOTERS = 7  # rows
_WILD = 5  # times the rate in question: a steeper slope is a jump, and counts as no more than this


def slope(readings: Floats) -> float:
    """By least squares, per row; NaN with fewer than two readings."""
    rows = np.flatnonzero(~np.isnan(readings))
    if len(rows) < 2:
        return np.nan
    centred = rows - rows.mean()
    return float(centred @ (readings[rows] - readings[rows[0]]) / (centred @ centred))


def slopes_before(members: Iterable[Experience], column: int) -> Floats:
    return np.array([slope(one.values[: one.on + 1, column]) for one in members])


def slopes_after(members: Iterable[Experience], column: int) -> Floats:
    """Over the second half of the rest, when most of the coast is over."""
    return np.array([slope(one.values[(one.off + len(one.values)) // 2 :, column]) for one in members])


def is_explained(shares: Floats) -> bool:
    """Whether slopes at rest, each as a share of the slope while active, leave too little to the activity."""
    mean, error = _mean_and_error(shares)
    return mean > _LEAST_SHARE and 1 - mean < max(_LEAST_SHARE, 2 * error)


def drift(members: Sequence[Experience], column: int, step: float) -> float:
    """The change per row at rest, or 0 if it may be luck. `step` is the change per row while active."""
    shares = slopes_before(members, column) / step
    mean, error = _mean_and_error(shares)
    return mean * step if (~np.isnan(shares)).sum() >= 3 and abs(mean) > 4 * error else 0.0


def slides_there(members: Sequence[Experience], column: int, value: float, tolerance: float) -> bool:
    """Whether the sensor was already on its way to the value, about as fast, before each activation."""
    gaps = np.array([value - one.start[column] for one in members])
    rows = [(np.abs(one.values[one.on :, column] - value) <= tolerance).argmax() for one in members]
    return is_explained(slopes_before(members, column) * np.maximum(rows, 1) / gaps)


def flips_anyway(members: Sequence[Experience], column: int, is_there: Callable[[Floats], Flags]) -> bool:
    """Whether a state sets in about as readily before activation as after it."""
    flips, chances = np.zeros(2), np.zeros(2)
    for one in members:
        there = is_there(one.values[:, column])
        for phase, rows in enumerate((there[: one.on + 1], there[one.on :])):
            flips[phase] += (rows[1:] & ~rows[:-1]).sum()
            chances[phase] += (~rows[:-1]).sum()
    resting, active = flips / np.maximum(chances, 1)
    return bool(flips[0] >= 2 and resting > active / 2)


def has_lasting_reading(readings: Floats) -> Flags:
    """By a vote of neighbouring rows, since the end of a dropout, or a stray reading, finds nothing."""
    known = np.pad(np.isfinite(readings), _VOTERS // 2, "reflect")
    return np.convolve(known, np.ones(_VOTERS), "valid") > _VOTERS / 2


def _mean_and_error(shares: Floats) -> tuple[float, float]:
    known = shares[~np.isnan(shares)].clip(-_WILD, _WILD)
    return (float(known.mean()), float(known.std() / np.sqrt(len(known)))) if len(known) else (0.0, 0.0)
