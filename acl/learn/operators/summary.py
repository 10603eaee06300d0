"""Operator models in words."""

from collections.abc import Iterator

from acl.learn.expressions import figure
from acl.learn.operators.conditions import in_words
from acl.learn.operators.model import Mark, Operator, Operators, Prediction, Sensor
from qsl.wording import counted


def summarize(model: Operators, *, every_group: bool = False) -> str:
    """Each activity's outcomes and effects; with `every_group`, also the pieces of every prototype."""
    lines = [f"{counted(len(model.sensors), 'sensor')}, a row every {figure(model.tick)} s"]
    traits: dict[str, list[str]] = {}
    for sensor in model.sensors:
        for trait in _traits(sensor):
            traits.setdefault(trait, []).append(sensor.name)
    lines += [f"  {trait}: {', '.join(names)}" for trait, names in traits.items()]
    for operator in model.operators:
        lines += ["", *_operator(operator)]
        if every_group:
            lines += _groups(operator)
    return "\n".join(lines)


def _traits(sensor: Sensor) -> Iterator[str]:
    yield from (f"{figure(value)} means no reading" for value in sensor.sentinels)
    if sensor.period:
        yield f"wraps at {figure(sensor.period)}"
    if sensor.glitches and sensor.span:
        yield "has glitches"


def _operator(operator: Operator) -> Iterator[str]:
    count = len(operator.experiences)
    yield f"{operator.activity}: {counted(count, 'experience')}, {counted(len(operator.outcomes), 'outcome')}"
    for number, outcome in enumerate(operator.outcomes if len(operator.outcomes) > 1 else (), 1):
        marks = ", ".join(map(_mark, outcome.marks)) or "nothing stands out"
        yield f"  outcome {number} ({len(outcome.members) / count:.0%}): {marks}"
        if outcome.prediction.conditions:
            yield f"    {_odds(outcome.prediction)}"
    for ramp in operator.ramps:
        yield (
            f"  changes {ramp.sensor} by {figure(ramp.rate, 3)} a second, "
            f"then by {figure(ramp.coast, 3)}: {_odds(ramp.prediction)}"
        )
    for arrival in operator.arrivals:
        if arrival.value is not None:
            yield f"  ends with {arrival.sensor} = {figure(arrival.value)}: {_odds(arrival.prediction)}"
    if found := [arrival.sensor for arrival in operator.arrivals if arrival.value is None]:
        yield f"  can find a reading for {', '.join(found)}"


def _mark(mark: Mark) -> str:
    words = f"{mark.sensor} {'+' * (mark.change >= 0)}{figure(mark.change, 2)}"
    return f"{words} ({mark.reading})" if mark.reading else words


def _groups(operator: Operator) -> Iterator[str]:
    for group in operator.groups:
        yield f"  group {', '.join(group.sensors)}"
        for number, outcome in enumerate(group.outcomes, 1):
            yield f"    outcome {number}: {_odds(outcome.prediction)}"
            for prototype in outcome.prototypes:
                intervals = (prototype.preactivation, prototype.activation, prototype.deactivation)
                pieces = (
                    ", ".join(
                        f"{figure(piece.slope, 3)}/s for {figure(piece.end - piece.start, 2)} s"
                        for piece in interval
                    )
                    or "-"
                    for interval in intervals
                )
                yield f"      {prototype.sensor}: {' | '.join(pieces)}"


def _odds(prediction: Prediction) -> str:
    odds = f"{prediction.probability:.0%} ({prediction.happened} of {prediction.tried})"
    return (
        f"{odds} when {' and '.join(map(in_words, prediction.conditions))}" if prediction.conditions else odds
    )
