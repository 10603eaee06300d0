"""Goals that relate sensors. A weighted sum of sensors becomes one more sensor, with effects of its own."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import acl
from acl.language.syntax import Code
from acl.learn.operators.model import Operator, Operators, Ramp, Sensor
from qsl.errors import Error
from qsl.traces import Names

_LEAST_SHARE = 0.1  # of its fastest part's rate; a sum that changes by less has parts that move together


@dataclass(frozen=True)
class Sum:
    weights: Mapping[str, float]  # by sensor
    constant: float = 0.0

    def times(self, factor: float) -> "Sum":
        weights = {name: weight * factor for name, weight in self.weights.items() if factor}
        return Sum(weights, self.constant * factor)

    def plus(self, other: "Sum") -> "Sum":
        names = dict.fromkeys([*self.weights, *other.weights])
        weights = {name: self.weights.get(name, 0) + other.weights.get(name, 0) for name in names}
        return Sum({name: each for name, each in weights.items() if each}, self.constant + other.constant)

    def minus(self, other: "Sum") -> "Sum":
        return self.plus(other.times(-1))


def read_sum(node: Code, names: Names) -> Sum | None:
    """None unless it is sensors and numbers, added, subtracted, or scaled by a number."""
    match node:
        case acl.Number(value):
            return Sum({}, value)
        case acl.Symbol(name):
            return Sum({names.require(name, node.place): 1.0})
        case acl.List(head="+" | "-" | "*" | "/" as head, code=(_, *arguments)) if arguments:
            parts = [part for each in arguments if (part := read_sum(each, names))]
            return _applied(head, parts) if len(parts) == len(arguments) else None
    return None


def _applied(operation: str, parts: list[Sum]) -> Sum | None:
    result, *rest = parts
    if not rest:
        return {"+": result, "*": result, "-": result.times(-1)}.get(operation)
    for part in rest:
        if operation in "+-":
            result = result.plus(part) if operation == "+" else result.minus(part)
        elif operation == "*" and not result.weights:
            result = part.times(result.constant)
        elif part.weights or (operation == "/" and not part.constant):
            return None
        else:
            result = result.times(part.constant if operation == "*" else 1 / part.constant)
    return result


def with_sum(model: Operators, name: str, weights: Mapping[str, float]) -> Operators:
    """The model with a sensor of this name that reads the weighted sum."""
    parts = [(model.sensor(each), weight) for each, weight in weights.items()]
    ends = [sorted((weight * sensor.low, weight * sensor.high)) for sensor, weight in parts]
    low, high = sum(low for low, _ in ends), sum(high for _, high in ends)
    period = None
    if wrapping := [(sensor, weight) for sensor, weight in parts if sensor.period]:
        period = wrapping[0][0].period or 0.0
        if any(abs(weight) != 1 or sensor.period != period for sensor, weight in wrapping):
            raise Error(
                f"{wrapping[0][0].name} wraps round, so it cannot be scaled, or mixed with other scales"
            )
        low, high = -period / 2, period / 2
    vanishing = [sensor.source for sensor, _ in parts if sensor.can_vanish]
    summed = Sensor(
        name,
        low,
        high,
        noise=math.hypot(*(weight * sensor.noise for sensor, weight in parts)),
        has_gaps=bool(vanishing),
        glitches=any(sensor.glitches for sensor, _ in parts),
        period=period,
        seen_with=vanishing[0] if vanishing else None,
    )
    operators = (
        replace(
            operator,
            ramps=(*operator.ramps, *_ramps(operator, name, weights)),
            disturbs=(*operator.disturbs, *([name] if weights.keys() & operator.disturbs else [])),
        )
        for operator in model.operators
    )
    return replace(model, sensors=(*model.sensors, summed), operators=tuple(operators))


def _ramps(operator: Operator, name: str, weights: Mapping[str, float]) -> Iterator[Ramp]:
    """The sum starts, stops and needs what its fastest part does."""
    own = [ramp for ramp in operator.ramps if ramp.sensor in weights]
    for ramp in own:
        # Under other preconditions an activity may move the same sensor another way.
        others = {other.sensor: other for other in own if other.sensor != ramp.sensor}
        rates = [weights[each.sensor] * each.rate for each in (ramp, *others.values())]
        rate, fastest = sum(rates), max(map(abs, rates))
        if abs(rates[0]) < fastest or abs(rate) < _LEAST_SHARE * fastest:
            continue
        scale = rate / ramp.rate
        yield replace(
            ramp,
            sensor=name,
            rate=rate,
            deactivation=tuple(piece.scaled(scale) for piece in ramp.deactivation),
            scatter=ramp.scatter * abs(scale),
            signs=tuple(sign for sign in ramp.signs if sign.onset is None),
        )
