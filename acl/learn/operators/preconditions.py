"""Which starting readings predict that an experience goes a given way."""

import math
from collections.abc import Collection, Mapping, Sequence, Set

import numpy as np

from acl.learn.arrays import Flags, Floats, Integers
from acl.learn.operators.model import Condition, Prediction, Sensor
from acl.learn.operators.sensors import wrapped

_MOST_CONDITIONS = 3
_MOST_BOUNDS = 60  # tried at each end of a range
_ALPHA_LIKELY, _ALPHA_OTHER = 0.1, 0.005


def predict(
    sensors: Sequence[Sensor],
    starts: Floats,
    happened: Flags,
    *,
    likely: Mapping[str, Set[str]] | None = None,
    others: Collection[str] = (),
) -> Prediction:
    """Add the range of one sensor at a time, for as long as one tells significantly more.

    Among forty sensors some range always fits by luck, so the test allows for all that were tried.
    The `likely` sensors, those that the robot can set for itself, are tried first and need less evidence
    than the `others`. They come with the activities that set them. Of two that share an activity, such as a
    bearing and a heading, the second counts among the `others`: a plan could not set both.
    """
    likely, others = dict(likely or {}), set(others)
    conditions: list[Condition] = []
    inside = np.ones(len(starts), bool)
    untried = {column: sensor for column, sensor in enumerate(sensors) if sensor.name in {*likely, *others}}

    def add(column: int, condition: Condition) -> None:
        conditions.append(condition)
        period = untried.pop(column).period
        inside[:] &= [condition.holds(value, period) for value in starts[:, column]]

    for pool, alpha in ((likely, _ALPHA_LIKELY), (others, _ALPHA_OTHER)):
        while len(conditions) < _MOST_CONDITIONS and 0 < happened[inside].sum() < inside.sum():
            found = [
                (*best, column)
                for column, sensor in untried.items()
                if sensor.name in pool
                and (best := _best_range(sensor, starts[inside, column], happened[inside]))
            ]
            if not found:
                break
            evidence, condition, column = max(found, key=lambda candidate: candidate[0])
            if evidence < math.log(len(found) / alpha):
                break
            add(column, condition)
            setting = likely.get(condition.sensor, set())
            for name in [name for name, activities in likely.items() if activities & setting]:
                del likely[name]
                others.add(name)

    for column, sensor in list(untried.items()):
        if sensor.name in likely and (
            only := _only_setting(sensor, starts[inside, column], happened[inside])
        ):
            add(column, only)
    return Prediction(tuple(conditions), int(happened[inside].sum()), int(inside.sum()))


def _only_setting(sensor: Sensor, values: Floats, happened: Flags) -> Condition | None:
    """Where one setting had every success and others failed, it costs little to presume it matters."""
    seen = values[happened]
    if len(seen) >= 2 and np.ptp(seen) <= sensor.notable / 2:
        middle = float(np.median(seen))
        margin = 0 if sensor.levels else sensor.notable
        if (np.abs(values - middle) > margin).sum() >= 2:
            return Condition(sensor.name, middle - margin, middle + margin, middle)
    return None


def _best_range(sensor: Sensor, values: Floats, happened: Flags) -> tuple[float, Condition] | None:
    """The range that holds most of the successes and predicts best, with the log of its odds against luck."""
    known = ~np.isnan(values)
    candidates = []
    if 0 < known.sum() < len(values):
        for absent in (False, True):
            chosen = known != absent
            evidence = _evidence(np.array(happened[chosen].sum()), np.array(chosen.sum()), happened)
            candidates.append((float(evidence), Condition(sensor.name, absent=absent)))
    if (happened & known).any() and np.ptp(values[known]) > sensor.notable:
        candidates.append(_best_bounds(sensor, values[known], happened[known], happened))
    return max(candidates, key=lambda candidate: candidate[0], default=None)


def _best_bounds(sensor: Sensor, values: Floats, good: Flags, happened: Flags) -> tuple[float, Condition]:
    if period := sensor.period:
        middle = np.angle(np.exp(2j * np.pi * values[good] / period).mean()) * period / (2 * np.pi)
        values = middle + wrapped(values - middle, period)
    ordered, successes = np.sort(values), np.sort(values[good])
    bounds = np.unique(np.quantile(successes, np.linspace(0, 1, _MOST_BOUNDS), method="nearest"))

    def within(sample: Floats) -> Integers:
        return np.searchsorted(sample, bounds, "right")[None, :] - np.searchsorted(sample, bounds)[:, None]

    evidence = _evidence(within(successes), within(ordered), happened)
    first, last = np.unravel_index(evidence.argmax(), evidence.shape)
    low, high = float(bounds[first]), float(bounds[last])
    typical = float(np.median(successes[(successes >= low) & (successes <= high)]))
    if not sensor.levels:
        # Halfway to the nearest start that went otherwise, though no further than the evidence reaches.
        reach = max((high - low) / 4, sensor.notable / 2)
        low -= min((low - ordered[ordered < low].max(initial=-np.inf)) / 2, reach)
        high += min((ordered[ordered > high].min(initial=np.inf) - high) / 2, reach)
    closed = bool(period) or low == high
    condition = Condition(
        sensor.name,
        low if closed or low > ordered[0] else None,
        high if closed or high < ordered[-1] else None,
        typical,
    )
    # The best of many bounds flatters itself, by about the log of their number.
    return float(evidence.max()) - math.log(len(bounds)), condition


def _evidence(hits: Integers, chosen: Integers, happened: Flags) -> Floats:
    """The log likelihood ratio of a split, where it keeps most successes and raises their share; else 0."""

    def fit(successes: Floats, trials: Floats) -> Floats:
        counts = np.maximum(np.stack([successes, trials - successes]), 0)
        total: Floats = (counts * np.log(np.maximum(counts, 1) / np.maximum(trials, 1))).sum(axis=0)
        return total

    every, count = np.float64(happened.sum()), np.float64(len(happened))
    inside, size = hits.astype(float), chosen.astype(float)
    gain = fit(inside, size) + fit(every - inside, count - size) - fit(np.array(every), np.array(count))
    return np.where((hits >= 0.8 * every) & (hits * count > every * chosen), gain, 0.0)
