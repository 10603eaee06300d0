"""Goals as users write them, and conditions in words and in ACL."""

import math
import re
from collections.abc import Iterator, Mapping

import acl
from acl.language.syntax import Code, Part, code
from acl.learn.operators.model import Condition, Operators, Sensor
from qsl.errors import Error
from qsl.traces import Names

MOST_PARTS = 6
_FORMS = "(= SENSOR NUMBER), the same with < <= > or >=, (known SENSOR), or an (and ...) of those"
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def read_goal(text: str, model: Operators) -> list[Condition]:
    """A condition for each sensor that the goal names, in written order."""
    nodes = code(acl.read(text, "--goal"))
    if len(nodes) != 1:
        raise Error(f"a goal is one test: {_FORMS}", nodes[1].place if nodes else None)
    parts: dict[str, Condition] = {}
    for node in _conjuncts(nodes[0]):
        part = _condition(node, model)
        earlier = parts.get(part.sensor, part)
        low = max((one.low for one in (part, earlier) if one.low is not None), default=None)
        high = min((one.high for one in (part, earlier) if one.high is not None), default=None)
        if low is not None and high is not None and low > high:
            raise Error(f"this contradicts what the goal already asks of {part.sensor}", node.place)
        parts[part.sensor] = Condition(part.sensor, low, high)
    if not 0 < len(parts) <= MOST_PARTS:
        raise Error(f"a goal names from 1 to {MOST_PARTS} sensors, not {len(parts)}", nodes[0].place)
    return list(parts.values())


def read_start(start: Mapping[str, float], model: Operators) -> dict[str, float]:
    """By the model's own names, and with NaN for a sentinel."""
    sensors = {name: model.sensor(_names(model).require(name)) for name in start}
    return {
        sensor.name: math.nan if start[name] in sensor.sentinels else start[name]
        for name, sensor in sensors.items()
    }


def _names(model: Operators) -> Names:
    return Names((sensor.name for sensor in model.sensors), owner="the model")


def _conjuncts(goal: Code) -> Iterator[Code]:
    pending = [goal]
    while pending:
        node = pending.pop()
        if isinstance(node, acl.List) and node.head == "and":
            pending += reversed(node.code[1:])
        else:
            yield node


def _condition(node: Code, model: Operators) -> Condition:
    match node.code if isinstance(node, acl.List) else ():
        case (acl.Symbol(key="known"), acl.Symbol() as name):
            return Condition(_names(model).require(name.name, name.place))
        case (acl.Symbol(key=test), acl.Symbol() as name, acl.Number(value)) if test in _MIRRORED:
            pass
        case (acl.Symbol(key=test), acl.Number(value), acl.Symbol() as name) if test in _MIRRORED:
            test = _MIRRORED[test]
        case _:
            raise Error(f"cannot plan for this; a goal is {_FORMS}", node.place)
    sensor = model.sensor(_names(model).require(name.name, name.place))
    if test in ("<", ">"):
        value += (1 if test == ">" else -1) * max(sensor.notable / 10, abs(value) * 1e-9, 1e-9)
    return Condition(sensor.name, None if test[0] == "<" else value, None if test[0] == ">" else value)


def figure(value: float, digits: int = 4) -> str:
    """A number for people: so many significant digits, but never fewer than its whole part has."""
    return f"{rounded(value, value, digits):.10g}"


def rounded(value: float, size: float, digits: int = 4) -> float:
    """To the decimal place that gives a quantity of this size so many significant digits."""
    if not size or not math.isfinite(size):
        return value
    return round(value, max(0, digits - 1 - math.floor(math.log10(abs(size))))) + 0.0  # no negative zero


def in_words(condition: Condition) -> str:
    name, low, high = condition.sensor, condition.low, condition.high
    if low is None:
        if high is None:
            return f"{name} has {'no' if condition.absent else 'a'} reading"
        return f"{name} <= {figure(high)}"
    if high is None:
        return f"{name} >= {figure(low)}"
    return f"{name} = {figure(low)}" if low == high else f"{name} is {figure(low)} to {figure(high)}"


def symbol(sensor: Sensor) -> str:
    """The sensor's name in ACL. A column such as `Lift height (m)` is the sensor lift-height."""
    name = sensor.name
    if not acl.is_name(name):
        name = re.sub(r"\s*\(.*\)$", "", name.strip()).replace(" ", "-")
    if not acl.is_name(name):
        raise Error(f"the sensor {sensor.name!r} cannot be written as a name in ACL; rename that column")
    return name


def has_reading(sensor: Sensor, condition: Condition | None = None) -> Part:
    """Leaves out the sentinels that the condition's own range rules out."""
    name = symbol(sensor)
    sentinels = (
        value for value in sensor.sentinels if condition is None or condition.holds(value, sensor.period)
    )
    return all_of(("known", name), *(("/=", name, sentinel) for sentinel in sentinels))


def beyond(sensor: Sensor, value: float) -> Part:
    """How far the reading is above the value; for a sensor that wraps, the shorter way round."""
    name = symbol(sensor)
    gap: Part = name if value == 0 else ("-", name, value) if value > 0 else ("+", name, -value)
    if sensor.period in (None, 360):
        return ("wrap-degrees", gap) if sensor.period else gap
    degrees = round(360 / sensor.period, 9)
    return ("/", ("wrap-degrees", ("*", gap, degrees)), degrees)


def within(sensor: Sensor, condition: Condition) -> Part:
    """The condition's range as a test. It needs a reading."""
    name, low, high = symbol(sensor), condition.low, condition.high
    if low is None:
        return True if high is None else ("<=", name, rounded(high, sensor.span, 6))
    if high is None or low == high:
        return (">=" if high is None else "=", name, rounded(low, sensor.span, 6))
    half = (high - low) / 2
    return ("<=", ("abs", beyond(sensor, rounded(low + half, half, 3))), rounded(half, half, 3))


def holds(sensor: Sensor, condition: Condition) -> Part:
    """The condition as a test that is safe whatever is missing."""
    if condition.absent:
        return ("not", has_reading(sensor))
    return all_of(has_reading(sensor, condition), within(sensor, condition))


def all_of(*tests: Part) -> Part:
    flat: list[Part] = []
    for test in tests:
        for part in test[1:] if isinstance(test, tuple) and test[0] == "and" else [test]:
            if part is not True and part not in flat:
                flat.append(part)
    return ("and", *flat) if len(flat) > 1 else flat[0] if flat else True
