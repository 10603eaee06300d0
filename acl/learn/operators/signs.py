"""Readings that show, while an activity runs, that it is going some other way than was wanted."""

from collections.abc import Collection, Sequence

import numpy as np

from acl.learn.operators.clustering import Labels
from acl.learn.operators.experiences import Array, Mask
from acl.learn.operators.model import Condition, Operator, Operators, Sensor, Sign

_FEWEST = 3  # experiences that show a sign
_FEWEST_FOR_RANGE = 10  # that show how far a continuous sensor usually goes


def find_signs(
    sensors: Sequence[Sensor],
    spans: Sequence[Array],
    wanted: Mask,
    outcomes: Sequence[Labels],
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
    # A setting that was there from the start and stayed is a matter for preconditions.
    changed = np.array([np.ptp(span, axis=0) for span in spans]) > [sensor.notable for sensor in sensors]
    kinds = [labels == label for labels in outcomes for label in range(labels.max() + 1)]
    # A few collisions are too rare to be an outcome of their own, and still worth stopping for.
    kinds += [changed[:, index] for index, sensor in enumerate(sensors) if sensor.levels]
    others = [other for kind in kinds if (other := kind & ~wanted).sum() >= max(_FEWEST, 0.6 * kind.sum())]
    if not others:
        return ()
    candidates = []
    for side in (1, -1):
        peaks = np.array([np.fmax.reduce(side * span[lead:], initial=np.nan) for span in spans])
        for index, sensor in enumerate(sensors):
            if index == column or sensor.name in drifting or sensor.period or sensor.can_vanish:
                continue
            peak = peaks[:, index]
            ours = np.sort(peak[wanted & ~np.isnan(peak)])
            if len(ours) < (_FEWEST if sensor.levels else _FEWEST_FOR_RANGE):
                continue
            least, usual = ours[len(ours) // 10], ours[-1 - len(ours) // 10]
            beyond = peak - usual > max(2 * (usual - least), sensor.notable, 0.1 * sensor.span)
            for other in others:
                marked = beyond & other & changed[:, index]
                if marked.sum() >= max(_FEWEST, other.sum() / 2):
                    limit = float(usual + np.median(peak[marked])) / 2
                    candidates.append((index, side, limit, (peak > limit) & ~wanted))

    signs = []
    noticed = np.zeros(len(spans), bool)
    while candidates:
        index, side, limit, shown = max(
            candidates, key=lambda sign: (sign[3] & ~noticed).sum() * (1.5 if sensors[sign[0]].levels else 1)
        )
        if (shown & ~noticed).sum() < _FEWEST:
            break
        noticed |= shown
        past = [side * span[:, index] > limit for span in spans]
        early = any(past[member][:lead].any() for member in np.flatnonzero(wanted))
        own = [
            (spans[one][lead + past[one][lead:].argmax(), column], spans[one][-1, column])
            for one in np.flatnonzero(shown).tolist()
        ]
        onsets, ends = np.transpose(own)
        span = sensors[column].span
        is_on_the_way = (
            np.subtract(*np.quantile(onsets, [0.75, 0.25])) < 0.05 * span
            and abs(np.median(ends - onsets)) > 0.015 * span
        )
        name = sensors[index].name
        condition = Condition(name, low=limit) if side > 0 else Condition(name, high=-limit)
        onset = float(np.median(onsets)) if is_on_the_way else None
        signs.append(Sign(condition, round(lead * tick, 6) if early else 0.0, int(shown.sum()), onset))
    return tuple(signs)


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
            is_meant = operator is not running and any(
                one.sensor == name and one.value is not None and sign.condition.holds(one.value)
                for one in running.arrivals
            )
            if model.sensor(name).levels and all(name in names for names in marking) and not is_meant:
                found.setdefault(name, (operator.activity, sign))
    return list(found.values())
