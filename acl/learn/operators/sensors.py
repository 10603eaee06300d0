"""What kind of thing each sensor is, judged from its readings alone, and readings cleaned to suit."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from acl.learn.arrays import Flags, Floats
from acl.learn.operators.experiences import Experience, Experiences
from acl.learn.operators.model import Sensor

GLITCH_ROWS = 3  # the longest run of rows that is taken for a glitch
_MOST_LEVELS = 4
_MOST_SENTINELS = 4
_FEWEST_VISITS = 3  # to exactly one value, before that is more than chance
_EXTREMES = ((-1, -2), (0, 1))  # among sorted values: the highest and the lowest, each with its neighbour
# What drivers commonly write for no reading.
_LARGE_CODES = {
    *(10.0**n - less for n in range(3, 10) for less in (0, 1)),
    *(2.0**n - 1 for n in range(8, 33)),
}
_USUAL_CODES = {0.0, -1.0, -99.0, *_LARGE_CODES, *(-code for code in _LARGE_CODES)}
_USUAL_PERIODS = (360.0, 2 * math.pi, 1.0, 24.0, *(2.0**bits for bits in range(8, 17)))


def study(experiences: Experiences) -> tuple[tuple[Sensor, ...], list[Experience]]:
    """The sensors, and the experiences with sentinels as NaN, glitches mended and wraps undone."""
    # One long series for each sensor. The NaN rows between experiences keep them from touching.
    gap = np.full((GLITCH_ROWS + 1, len(experiences.sensors)), np.nan)
    table = np.asfortranarray(np.concatenate([part for one in experiences.all for part in (one.values, gap)]))
    offsets = np.cumsum([0, *(len(one.values) + len(gap) for one in experiences.all)])[:-1]
    recorded, resting, active = np.zeros((3, len(table)), bool)
    for offset, one in zip(offsets, experiences.all, strict=True):
        recorded[offset : offset + len(one.values)] = True
        resting[offset + one.on // 2 : offset + one.on] = True
        active[offset + one.on : offset + one.off] = True

    absences = [rows for column in table.T if (rows := np.isnan(column) & recorded).any()]
    # What is plainly one sensor's code needs less evidence from its neighbours.
    found = (_sentinel(column, resting, _USUAL_CODES) for column in table.T)
    codes = _USUAL_CODES | {code for code in found if code is not None}
    sensors: list[Sensor] = []
    kept: list[int] = []
    for column, name in enumerate(experiences.sensors):
        if (sensor := _profile(name, table[:, column], recorded, resting, absences, codes)) is None:
            continue
        floor, ceiling = (_saturation(table[:, column], end, active) for end in (sensor.low, sensor.high))
        sensor = replace(sensor, floor=floor, ceiling=ceiling)
        if sensor.can_vanish:
            missing = np.isnan(table[:, column]) & recorded
            twins = (
                other.name
                for other, theirs in zip(sensors, kept, strict=True)
                if (missing != (np.isnan(table[:, theirs]) & recorded)).sum() < 0.02 * missing.sum()
            )
            sensor = replace(sensor, seen_with=next(twins, None))
        sensors.append(sensor)
        kept.append(column)

    cleaned = [
        replace(one, values=_unwrapped(table[offset : offset + len(one.values)][:, kept], sensors))
        for offset, one in zip(offsets, experiences.all, strict=True)
    ]
    return tuple(sensors), _between_resets(sensors, cleaned)


def _unwrapped(values: Floats, sensors: Sequence[Sensor]) -> Floats:
    for column, sensor in enumerate(sensors):
        if sensor.period and (known := ~np.isnan(values[:, column])).any():
            values[known, column] = np.unwrap(values[known, column], period=sensor.period)
    return values


def _between_resets(sensors: Sequence[Sensor], experiences: list[Experience]) -> list[Experience]:
    """Where trials share a log, the machine is put back while idle. That leap is no part of its coast."""
    least = [math.inf if sensor.levels else 3 * sensor.notable for sensor in sensors]
    leaps = []
    for one in experiences:
        sizes = np.abs(np.diff(one.values, axis=0))
        leaps.append(sizes > np.fmax(least, 3 * np.fmax.reduce(sizes[one.on : one.off])))
    is_reset = np.mean([rows.any(axis=0) for rows in leaps], axis=0) >= 0.4
    kept = []
    for one, rows in zip(experiences, leaps, strict=True):
        cuts = np.flatnonzero(rows[:, is_reset].any(axis=1)) + 1
        first = int(cuts[cuts <= one.on].max(initial=0))
        stop = cuts[cuts > one.off].min(initial=len(one.values))
        kept.append(replace(one, values=one.values[first:stop], on=one.on - first, off=one.off - first))
    return kept


def _profile(
    name: str, values: Floats, recorded: Flags, resting: Flags, absences: list[Flags], codes: Set[float]
) -> Sensor | None:
    """Cleans `values` in place. A sensor that never has a lasting reading gives None."""
    if np.isnan(values).all():
        return None
    has_gaps = bool(np.isnan(values[recorded]).any())
    period = _period(values)
    sentinels: list[float] = []
    # A blob's width is 0 just when its position is missing.
    nought = values == 0
    if len(np.unique(values[~np.isnan(values)])) > _MOST_LEVELS and any(
        (nought != rows).sum() < 0.05 * rows.sum() for rows in absences
    ):
        sentinels.append(0.0)
        values[nought] = np.nan
    while (
        not period
        and len(sentinels) < _MOST_SENTINELS
        and (sentinel := _sentinel(values, resting, codes)) is not None
    ):
        sentinels.append(sentinel)
        values[values == sentinel] = np.nan
        period = _period(values)
    _drop_wild_readings(values)
    if glitches := _has_glitches(values, recorded, period):
        _median_filter(values, recorded, period)
    distinct = np.unique(values[~np.isnan(values)])
    if not len(distinct):
        return None
    jitter = np.abs(_steps(values, period)[resting[:-1] & resting[1:]])
    jitter = jitter[~np.isnan(jitter)]
    is_switch = len(distinct) <= _MOST_LEVELS and not (len(jitter) and (jitter > 0).mean() > 0.1)
    return Sensor(
        name,
        float(distinct[0]),
        float(distinct[-1]),
        # A high quantile, since a coarse sensor repeats itself on most rows.
        noise=float(np.quantile(jitter, 0.9)) / 2.33 if len(jitter) and not is_switch else 0.0,
        sentinels=tuple(sentinels),
        has_gaps=has_gaps,
        glitches=glitches,
        period=period,
        levels=tuple(distinct.tolist()) if is_switch else (),
    )


def _saturation(values: Floats, extreme: float, active: Flags) -> float | None:
    """An extreme that readings ran into again and again, and stayed at though the activity went on."""
    held = (values[1:-2] == extreme) & (values[3:] == extreme) & active[1:-2] & active[3:]
    return extreme if (held & (np.abs(values[:-3] - extreme) > 0)).sum() >= 3 else None


def wrapped(differences: Floats, period: float | None) -> Floats:
    """For a sensor that wraps, the shorter way round."""
    return (differences + period / 2) % period - period / 2 if period else differences


def _steps(values: Floats, period: float | None) -> Floats:
    return wrapped(np.diff(values), period)


def _usual_step(values: Floats, period: float | None = None) -> float:
    sizes = np.abs(_steps(values, period))
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def _period(values: Floats) -> float | None:
    """A sensor wraps if its only big steps go from one end of its range to the other, both ends in use."""
    low, high = np.nanmin(values), np.nanmax(values)
    sizes = np.abs(np.diff(values))
    leaps, span = sizes[sizes > (high - low) / 2], high - low
    if not len(leaps) or (leaps > 0.8 * span).mean() < 0.9:
        return None
    ends = (values[values < low + span / 4], values[values > high - span / 4])
    middle = (values > low + span / 4) & (values < high - span / 4)
    if min(len(np.unique(end)) for end in ends) < 3:
        return None
    near = [period for period in _USUAL_PERIODS if 0.95 * period < span <= period * (1 + 1e-4)]
    if near and (abs(low) < 0.05 * near[0] or abs(low + high) < 0.05 * near[0]):
        # A speed that leaps from rest to 360 looks the same, but then stays there.
        travels = middle.any() or min(np.ptp(end) for end in ends) > 0.05 * span
        return near[0] if travels else None
    return float(span + _usual_step(values) / 2) if middle.mean() > 0.2 else None


def _sentinel(values: Floats, resting: Flags, codes: Set[float]) -> float | None:
    """An extreme value that readings leap to and do not glide to: far from the rest, or much repeated."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= _MOST_LEVELS:
        return None
    at_rest = values[resting & ~np.isnan(values)]
    rests_at_zero = (at_rest == 0).sum() > 0.9 * len(at_rest)
    ceiling = None
    for end, inner in _EXTREMES:
        value, gap = distinct[end], abs(distinct[end] - distinct[inner])
        if value == 0 and rests_at_zero:
            continue  # a speed or a current, which is nought whenever nothing runs
        there, span = values == value, np.ptp(distinct) - gap
        crossings = np.diff(values)[there[1:] != there[:-1]]
        crossings = crossings[~np.isnan(crossings)]
        leaps = np.abs(crossings) > max(10 * _usual_step(np.where(there, np.nan, values)), 0.1 * span)
        # A sonar holds each echo for some rows, so a stray one is repeated too. A code comes back.
        visits = there[0] + (there[1:] & ~there[:-1]).sum()
        recurs = min(visits, leaps.sum()) >= _FEWEST_VISITS
        is_code = value in codes
        if gap > span and leaps.all() and (recurs or is_code):
            return float(value)
        if counts[end] < max(3, 0.01 * counts.sum()) or not (recurs or (is_code and leaps.sum() >= 2)):
            continue
        stands_apart = gap > 0.02 * span or value < 0 <= distinct[inner]
        if stands_apart and leaps.mean() > 0.75:
            return float(value)
        if end == -1 and counts[end] > 5 * counts[inner] and _is_no_echo(crossings, leaps):
            ceiling = float(value)
    return ceiling


def _drop_wild_readings(values: Floats) -> None:
    """A few rows that lie further from all the others than those lie apart would spoil the sensor's range."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2 * _MOST_LEVELS:
        return
    for end, inner in _EXTREMES:
        if counts[end] <= 2 * GLITCH_ROWS and abs(distinct[end] - distinct[inner]) > 0.75 * np.ptp(distinct):
            values[values == distinct[end]] = np.nan


def _is_no_echo(crossings: Floats, leaps: Flags) -> bool:
    """A range finder's top value is also its code for no echo, so it is often reached gently too."""
    goes_both_ways = np.ptp(np.sign(crossings[leaps])) > 0
    return bool(leaps.mean() > 0.15 and goes_both_ways)


def _glitch_threshold(values: Floats, period: float | None) -> float:
    """How far from its neighbours a reading must lie to be a glitch."""
    span = float(np.nanmax(values) - np.nanmin(values))
    return min(max(8 * _usual_step(values, period), 0.02 * span), 0.45 * span)


def _has_glitches(values: Floats, recorded: Flags, period: float | None) -> bool:
    known = ~np.isnan(values)
    inside = recorded[:-2] & recorded[2:]
    lone = (known[1:-1] != known[:-2]) & (known[1:-1] != known[2:])
    change, limit = _steps(values, period), _glitch_threshold(values, period)
    big = np.abs(change) > limit
    spikes = big[1:] & big[:-1] & (np.abs(change[1:] + change[:-1]) <= limit)
    events = (big | (known[1:] != known[:-1]) & recorded[1:] & recorded[:-1]).sum()
    return bool(((lone | spikes) & inside).sum() > 0.05 * events)


def _median_filter(values: Floats, recorded: Flags, period: float | None) -> None:
    """Believe each row only as far as most of the rows around it agree."""

    def around(series: Floats) -> Floats:
        return sliding_window_view(np.pad(series, GLITCH_ROWS, constant_values=np.nan), 2 * GLITCH_ROWS + 1)

    known = ~np.isnan(values)
    if period:
        values[known] = np.unwrap(values[known], period=period)
    window = np.sort(around(values), axis=1)  # NaN sorts last
    count = (~np.isnan(window)).sum(axis=1)
    rows = (around(recorded.astype(float)) == 1).sum(axis=1)
    present = recorded & (2 * count > rows)
    median = window[np.arange(len(values)), np.maximum(count - 1, 0) // 2]
    limit = _glitch_threshold(values % period if period else values, period)
    trusted = np.flatnonzero(present & (np.abs(values - median) <= limit))
    mended = np.full(len(values), np.nan)
    mended[trusted] = values[trusted]
    if len(trusted):
        holes = np.flatnonzero(present & np.isnan(mended))
        following = np.minimum(np.searchsorted(trusted, holes), len(trusted) - 1)
        before, after = trusted[np.maximum(following - 1, 0)], trusted[following]
        bridged = (before < holes) & (holes < after) & (after - before <= GLITCH_ROWS + 1)
        smooth = bridged & (np.abs(values[after] - values[before]) <= limit)
        mended[holes[smooth]] = np.interp(holes[smooth], trusted, values[trusted])
        # What is left lies at a jump or an edge, where a real gap need only grow by a row.
        rough = holes[~smooth & (bridged | (count[holes] == rows[holes]))]
        mended[rough] = median[rough]
    values[:] = mended % period if period else mended
