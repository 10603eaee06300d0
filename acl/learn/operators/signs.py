"""Readings that show, while an activity runs, that it is going some other way than was wanted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from acl.learn.arrays import Flags, Floats, Integers
from acl.learn.operators.model import Condition, Operator, Operators, Sensor, Sign

_FEWEST = 3  # experiences that show a sign
_FEWEST_FOR_RANGE = 10  # that show how far a continuous sensor usually goes


@dataclass(frozen=True)
class _Candidate:
    """A threshold on one sensor, and the unwanted experiences that pass it."""

    column: int
    side: int  # 1 for above the limit, -1 for below its negative
    limit: float
    explains: Flags


def find_signs(
    sensors: Sequence[Sensor],
    spans: Sequence[Floats],
    wanted: Flags,
    outcomes: Sequence[Integers],
    column: int,
    drifting: Collection[str],
    tick: float,
) -> tuple[Sign, ...]:
    """For each outcome that lacks the effect on `column`, a reading that the wanted experiences never reach.

    `spans` has each experience's readings from activation until it ended or had the effect.
    """
    if wanted.sum() < _FEWEST:
        return ()
    lead = max(1, int(np.median([len(span) for span in spans])) // 4)  # rows in which speeds are still rising
    ignored = {sensors[column].name, *drifting}
    candidates = list(_candidates(sensors, spans, wanted, outcomes, ignored, lead))
    signs = []
    for best in _greedy_cover(candidates, sensors, len(spans)):
        past = [best.side * span[:, best.column] > best.limit for span in spans]
        is_early = any(past[one][:lead].any() for one in np.flatnonzero(wanted))
        explained = np.flatnonzero(best.explains).tolist()
        courses = [spans[one][lead + past[one][lead:].argmax() :, column] for one in explained]
        name = sensors[best.column].name
        condition = Condition(name, low=best.limit) if best.side > 0 else Condition(name, high=-best.limit)
        delay = round(lead * tick, 6) if is_early else 0.0
        signs.append(Sign(condition, delay, len(explained), _onset(courses, sensors[column].span)))
    return tuple(signs)


def _candidates(
    sensors: Sequence[Sensor],
    spans: Sequence[Floats],
    wanted: Flags,
    outcomes: Sequence[Integers],
    ignored: Collection[str],
    lead: int,
) -> Iterator[_Candidate]:
    # A setting that was there from the start and stayed is a matter for preconditions.
    changed = np.array([np.ptp(span, axis=0) for span in spans]) > [sensor.notable for sensor in sensors]
    # A few collisions are too rare to be an outcome of their own, and still worth stopping for.
    switched = [changed[:, index] for index, sensor in enumerate(sensors) if sensor.levels]
    if not (failures := _failures(outcomes, switched, wanted)):
        return
    for side in (1, -1):
        peaks = np.array([np.fmax.reduce(side * span[lead:], initial=np.nan) for span in spans])
        for index, sensor in enumerate(sensors):
            if sensor.name in ignored or sensor.period or sensor.can_vanish:
                continue
            peak = peaks[:, index]
            for limit in _limits(sensor, peak, wanted, failures, changed[:, index]):
                yield _Candidate(index, side, limit, (peak > limit) & ~wanted)


def _failures(outcomes: Sequence[Integers], switched: list[Flags], wanted: Flags) -> list[Flags]:
    """The unwanted experiences of each kind that is mostly unwanted."""
    kinds = [labels == label for labels in outcomes for label in range(labels.max() + 1)] + switched
    return [failed for kind in kinds if (failed := kind & ~wanted).sum() >= max(_FEWEST, 0.6 * kind.sum())]


def _limits(
    sensor: Sensor, peak: Floats, wanted: Flags, failures: list[Flags], changed: Flags
) -> Iterator[float]:
    """Halfway from the usual peak to that of each kind of failure which goes well beyond it."""
    ours = np.sort(peak[wanted & ~np.isnan(peak)])
    if len(ours) < (_FEWEST if sensor.levels else _FEWEST_FOR_RANGE):
        return
    least, usual = ours[len(ours) // 10], ours[-1 - len(ours) // 10]
    beyond = peak - usual > max(2 * (usual - least), sensor.notable, 0.1 * sensor.span)
    for failed in failures:
        marked = beyond & failed & changed
        if marked.sum() >= max(_FEWEST, failed.sum() / 2):
            yield float(usual + np.median(peak[marked])) / 2


def _greedy_cover(
    candidates: list[_Candidate], sensors: Sequence[Sensor], count: int
) -> Iterator[_Candidate]:
    """The candidate that explains most of what is left, again and again. Switches are preferred."""
    explained = np.zeros(count, bool)

    def newly_explained(candidate: _Candidate) -> float:
        weight = 1.5 if sensors[candidate.column].levels else 1
        return weight * int((candidate.explains & ~explained).sum())

    while best := max(candidates, key=newly_explained, default=None):
        if (best.explains & ~explained).sum() < _FEWEST:
            return
        explained |= best.explains
        yield best


def _onset(courses: Sequence[Floats], span: float) -> float | None:
    """The reading at which a sign shows, if that is always the same and the sensor then moves on."""
    onsets, ends = np.transpose([(course[0], course[-1]) for course in courses])
    is_consistent = np.subtract(*np.quantile(onsets, [0.75, 0.25])) < 0.05 * span
    moves_on = abs(np.median(ends - onsets)) > 0.015 * span
    return float(np.median(onsets)) if is_consistent and moves_on else None


def alarms(model: Operators, running: Operator) -> list[tuple[str, Sign]]:
    """Switches that spoilt every ramp of some activity, as a bumper does, each with that activity's name.

    They stop any step, since exploring may have met a wall going forward and never going back. A switch
    that the running activity is known to throw is no alarm for it.
    """
    found: dict[str, tuple[str, Sign]] = {}
    for operator in model.operators:
        marking = [{sign.condition.sensor for sign in ramp.signs} for ramp in operator.ramps]
        for sign in (sign for ramp in operator.ramps for sign in ramp.signs if sign.onset is None):
            name = sign.condition.sensor
            is_meant = operator is not running and _brings_about(running, sign.condition)
            if model.sensor(name).levels and all(name in names for names in marking) and not is_meant:
                found.setdefault(name, (operator.activity, sign))
    return list(found.values())


def _brings_about(operator: Operator, condition: Condition) -> bool:
    values = (arrival.value for arrival in operator.arrivals if arrival.sensor == condition.sensor)
    return any(value is not None and condition.holds(value) for value in values)
