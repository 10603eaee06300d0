"""The average course of a sensor over several experiences, and its pieces in the three intervals."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.operators.experiences import Experience
from acl.learn.operators.model import Prototype
from acl.learn.operators.segments import Piece, fit_segments

_MOST_STORED = 150  # points of the average itself, which serve only to draw it


def prototype(
    name: str, column: int, members: Sequence[Experience], tick: float, weights: Floats | None = None
) -> Prototype:
    time, values, on, off = _average(members, column, np.ones(len(members)) if weights is None else weights)
    time = np.round(time * tick, 9)
    known = np.flatnonzero(~np.isnan(values))
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    pieces = [
        piece
        for rows in stretches
        if len(rows) > 1
        for piece in _joined_pieces(time[rows], values[rows], (time[on], time[off]), tick)
    ]
    stored = slice(None, None, -(-len(time) // _MOST_STORED))
    return Prototype(
        name,
        float(time[off]),
        tuple(round(moment, 6) for moment in time[stored].tolist()),
        tuple(None if np.isnan(value) else float(f"{value:.6g}") for value in values[stored]),
        tuple(piece for piece in pieces if piece.end <= 0),
        tuple(piece for piece in pieces if 0 < piece.end <= time[off]),
        tuple(piece for piece in pieces if piece.end > time[off]),
    )


def _average(members: Sequence[Experience], column: int, weights: Floats) -> tuple[Floats, Floats, int, int]:
    """Ticks since activation, the average at each, and the rows of activation and deactivation.

    Experiences are lined up at both ends of the activation, and only their middles are stretched, so
    starting and stopping stay sharp. Changes are averaged, not levels: a level would jump whenever
    one experience lost its reading.
    """
    before = max(one.on for one in members)
    after = max(len(one.values) - 1 - one.off for one in members)
    active = round(float(np.mean([one.off - one.on for one in members])))
    rows = np.arange(-before, active + after + 1)
    places, levels = np.empty((2, len(members), len(rows)))
    for index, one in enumerate(members):
        own = one.off - one.on
        kept = min(own, active) // 3
        shift = np.interp(rows, [kept, active - kept], [0, own - active])
        places[index] = rows + shift
        readings = one.values[:, column]
        levels[index] = np.interp(one.on + places[index], np.arange(len(readings)), readings, np.nan, np.nan)
    time = weights @ places / weights.sum()
    changes = np.diff(levels)
    measured = weights @ np.where(np.isnan(changes), 0, np.diff(places))
    rates = np.divide(
        weights @ np.nan_to_num(changes), measured, out=np.zeros(len(measured)), where=measured > 0
    )
    values = np.concatenate([[0], np.cumsum(rates * np.diff(time))])
    support = (~np.isnan(levels)).sum(axis=0)
    if support.any():
        anchor = support.argmax()
        values += np.nanmean(levels[:, anchor]) - values[anchor]
    values[3 * support < len(members)] = np.nan
    return time, values, before, before + active


def _joined_pieces(time: Floats, values: Floats, switches: Sequence[float], tick: float) -> list[Piece]:
    """Pieces that meet end to end, so that their changes add up to the sensor's whole change."""
    found = fit_segments(time, values)
    fixed = [time[0], time[-1], *(moment for moment in switches if time[0] < moment < time[-1])]
    corners = [piece.end for piece in found[:-1]]
    for before, after in pairwise(found):
        if abs(after.at(after.start) - before.at(after.start)) > 0.1 * np.ptp(values):
            corners.append(time[max(int(np.searchsorted(time, after.start)) - 1, 0)])  # a jump takes one tick
    knots = sorted(fixed)
    for corner in corners:
        if min(abs(corner - knot) for knot in knots) > 0.6 * tick:
            knots = sorted([*knots, corner])

    hats = np.column_stack([np.interp(time, knots, unit) for unit in np.eye(len(knots))])
    centred = values - values[0]
    heights = np.linalg.lstsq(hats, centred)[0]
    noise = max(float(np.std(centred - hats @ heights)), 1e-9 * float(np.ptp(values)))
    # A change within the noise is no change: give both of its knots one height, and fit again.
    moves = np.abs(np.diff(heights)) > 3 * noise * np.sqrt(np.minimum(12 * tick / np.diff(knots), 1))
    shared = np.concatenate([[0], np.cumsum(moves)])
    heights = np.linalg.lstsq(hats @ np.eye(shared[-1] + 1)[shared], centred)[0][shared] + values[0]

    pieces: list[Piece] = []
    for (start, end), (first, last) in zip(pairwise(knots), pairwise(heights), strict=True):
        slope = (last - first) / (end - start)
        if pieces and slope == pieces[-1].slope == 0 and start not in switches:
            start = pieces.pop().start
        pieces.append(Piece(float(start), float(end), float(slope), float(first - slope * start)))
    return pieces
