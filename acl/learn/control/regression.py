"""Sparse, robust least squares: a few terms that explain most rows."""

from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Floats

_KEPT = 0.85  # of the rows; the rest may be collisions and end stops, which follow other laws
_GAIN = 0.08  # the least share of the remaining error that a term must remove
_EXACT = 1e-6  # a share of the variance that is not worth explaining


@dataclass(frozen=True)
class Fit:
    weights: Floats  # zero for the columns that were left out
    constant: float
    explained: float  # R squared, on the rows that were kept


def sparse_fit(columns: Floats, values: Floats, most: int = 8, trims: bool = True) -> Fit:
    """Stepwise regression with trimming. Of columns that serve alike, the earlier is taken."""
    finite = np.isfinite(values) & np.isfinite(columns).all(axis=1)
    columns, values = columns[finite], values[finite]
    fit = Fit(np.zeros(columns.shape[1]), float(values.mean()) if len(values) else 0.0, 0.0)
    kept = np.ones(len(values), dtype=bool)
    for _ in range(3 if trims else 1):
        if kept.sum() < 4 or not np.ptp(values[kept]):
            break
        fit = _stepwise(columns[kept], values[kept], most)
        misses = np.abs(values - columns @ fit.weights - fit.constant)
        kept = misses <= max(np.quantile(misses, _KEPT), 4 * np.median(misses))
    return fit


def _stepwise(columns: Floats, values: Floats, most: int) -> Fit:
    centred, wanted = columns - columns.mean(axis=0), values - values.mean()
    sizes = np.linalg.norm(centred, axis=0)
    sizes[sizes <= 1e-9 * np.linalg.norm(columns, axis=0)] = np.inf  # constants
    unit = centred / sizes
    whole = float(wanted @ wanted)
    luck = min(15 / len(values), 0.5)  # more than the best of many useless columns removes
    # Some terms help only together, so too many are taken first, and the least missed are then dropped.
    chosen = _forward(unit, wanted, min(3 * most, len(values) // 3), luck)
    while True:
        inverse = np.linalg.pinv(unit[:, chosen].T @ unit[:, chosen], hermitian=True)
        weights = inverse @ (wanted @ unit[:, chosen])
        error = float(((wanted - unit[:, chosen] @ weights) ** 2).sum())
        losses = weights**2 / np.diag(inverse)
        if not chosen or (
            len(chosen) <= most and losses.min() > max(error * max(_GAIN, luck), whole * _EXACT)
        ):
            break
        del chosen[int(losses.argmin())]
    found = np.zeros(columns.shape[1])
    found[chosen] = weights / sizes[chosen]
    return Fit(found, float(values.mean() - columns.mean(axis=0) @ found), 1 - error / whole)


def _forward(unit: Floats, wanted: Floats, most: int, gain: float) -> list[int]:
    """Orthogonal least squares: each choice is projected out of the values and of the other columns."""
    chosen: list[int] = []
    rest, left = unit.copy(), wanted.copy()
    while len(chosen) < most and left @ left > _EXACT * (wanted @ wanted):
        squares = (rest**2).sum(axis=0)
        removed = np.where(squares > 1e-9, (left @ rest) ** 2 / np.maximum(squares, 1e-9), 0.0)
        if not len(removed) or removed.max() < gain * (left @ left):
            break
        remaining = np.where(removed > 0, np.maximum(left @ left - removed, 0.0), np.inf)
        best = int(np.argmax(remaining <= remaining.min() * 1.02 + _EXACT * (wanted @ wanted)))
        chosen.append(best)
        direction = rest[:, best] / np.sqrt(squares[best])
        left -= direction * (direction @ left)
        rest -= np.outer(direction, direction @ rest)
    return chosen
