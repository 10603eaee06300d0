"""How long to run an activity and how long to rest, judged from a few long runs of it.

A run teaches most if it ends while the machine still moves freely, after it has reached its speed and moved
by far more than the noise. A rest must outlast the coast.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from acl.learn.arrays import Floats
from acl.learn.operators import rest
from acl.learn.operators.experiences import Experience
from acl.learn.operators.model import Sensor

Span: TypeAlias = tuple[float, float]  # the least and the most seconds

DURATION, PAUSE = (1.0, 7.0), 1.5  # seconds, where the runs show no need for others
_FEWEST_ROWS = 6  # in an activation, to measure a rate
_SEEN, _CLEAR = 5, 40  # changes, in standard deviations of the noise


def durations(
    sensors: Sequence[Sensor], runs: Sequence[Experience], tick: float, usual: Span, longest: float
) -> Span:
    """For the activity of these runs, which lasted the most that is `usual`."""
    moved = [(one, column) for one in runs for column in _moved(sensors, one)]
    if not moved:
        return usual
    least, most = usual
    free = max(_rows_until_near(one.active[:, column], 0.1) / (one.off - one.on) for one, column in moved)
    if free < 0.75:  # a steady change takes nine tenths of its run, so every run met a limit
        most *= free
        least = max(most / 5, _FEWEST_ROWS * tick)
        return round(least, 2), round(max(most, 1.5 * least), 2)
    noisiest = min(sensors[column].noise / abs(_change(one, column)) for one, column in moved)
    least = max(least, _FEWEST_ROWS * tick, coast(sensors, runs, tick))
    most = min(max(most, most * _CLEAR * noisiest, 3 * least), max(longest, most))
    return round(min(max(least, most / 7), most / 2), 2), round(most, 2)


def coast(sensors: Sequence[Sensor], runs: Sequence[Experience], tick: float) -> float:
    """The seconds that the machine usually takes to come to rest, of the runs that left it moving."""
    rows = []
    for one in runs:
        for column in _moved(sensors, one):
            stopping = _own(one, column)[one.off :]
            noise = max(4 * sensors[column].noise, _flicker(stopping))
            if np.fmax.reduce(stopping) - np.fmin.reduce(stopping) > 2 * noise:
                rows.append(_rows_until_near(stopping, 0.03, noise))
    return float(np.median(rows or [0])) * tick


def _flicker(readings: Floats) -> float:
    """How far the late readings jump about. A far echo is noisier than a near one, but a coast is smooth."""
    steps = np.abs(np.diff(readings[len(readings) // 2 :]))
    return 1.5 * float(np.fmax.reduce(steps, initial=0.0))


def _own(one: Experience, column: int) -> Floats:
    """The readings less the drift before activation, where that stands clear of the noise."""
    readings = one.values[:, column]
    before = readings[: one.on + 1]
    drift = np.nan_to_num(rest.slope(before))
    level = readings - drift * np.arange(len(readings))
    is_drift = np.ptp(level[: one.on + 1]) < np.ptp(before) / 3
    return level if is_drift else readings


def _change(one: Experience, column: int) -> float:
    own = _own(one, column)
    return float(own[one.off] - own[one.on])


def _moved(sensors: Sequence[Sensor], one: Experience) -> Iterator[int]:
    """The sensors that the run left changed the most. A speed or a current goes back, and is not one."""
    shares = {}
    for column, sensor in enumerate(sensors):
        own, change = _own(one, column), _change(one, column)
        lasts = abs(own[-1] - own[one.on]) > abs(change) / 2
        if not sensor.levels and lasts and abs(change) > max(_SEEN * sensor.noise, 0.01 * sensor.span):
            shares[column] = abs(change) / sensor.span
    return (column for column, share in shares.items() if share >= max(shares.values()) / 3)


def _rows_until_near(readings: Floats, share: float, noise: float = 0.0) -> int:
    """How long until the readings stay this near their last, as a share of the furthest that they were."""
    gaps = np.nan_to_num(np.abs(readings - readings[~np.isnan(readings)][-1]))
    return int(np.flatnonzero(gaps > max(share * gaps.max(), noise)).max(initial=-1)) + 1
