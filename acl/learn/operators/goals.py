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
_FORMS = (
    "(= SENSOR NUMBER), the same with < <= > or >=, (<= LOW SENSOR HIGH), "
    "(< (abs (- SENSOR NUMBER)) TOLERANCE), (known SENSOR), or an (and ...) of those"
)
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def read_goal(text: str, model: Operators, tolerance: Mapping[str, float] | None = None) -> list[Condition]:
    """A condition for each sensor that the goal names, in written order. A tolerance makes `=` a range."""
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
    for name, room in (tolerance or {}).items():
        exact = parts.get(_names(model).require(name))
        if exact is None or exact.low is None or not exact.is_exact:
            raise Error(f"a tolerance for {name} needs (= {name} NUMBER) in the goal")
        parts[exact.sensor] = _around(exact.sensor, exact.low, room)
    return list(parts.values())


def _around(sensor: str, value: float, room: float) -> Condition:
    if not (math.isfinite(room) and value - room < value + room):
        raise Error(f"the tolerance for {sensor} must be a number above 0, not {room:g}")
    return Condition(sensor, value - room, value + room)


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
        case (acl.Symbol(key="<" | "<=" as test), acl.Number(low), acl.Symbol() as name, acl.Number(high)):
            sensor = model.sensor(_names(model).require(name.name, name.place))
            return Condition(sensor.name, low + _inset(test, low, sensor), high - _inset(test, high, sensor))
        case (acl.Symbol(key="<" | "<=" as test), acl.List(head="abs", code=(_, gap)), acl.Number(room)):
            name, value = _difference(gap)
            sensor = model.sensor(_names(model).require(name.name, name.place))
            return _around(sensor.name, value, room * (0.999 if test == "<" else 1))
        case (acl.Symbol(key=test), acl.Symbol() as name, acl.Number(value)) if test in _MIRRORED:
            pass
        case (acl.Symbol(key=test), acl.Number(value), acl.Symbol() as name) if test in _MIRRORED:
            test = _MIRRORED[test]
        case _:
            raise Error(f"cannot plan for this; a goal is {_FORMS}", node.place)
    sensor = model.sensor(_names(model).require(name.name, name.place))
    value += (1 if test == ">" else -1) * _inset(test, value, sensor)
    return Condition(sensor.name, None if test[0] == "<" else value, None if test[0] == ">" else value)


def _inset(test: str, value: float, sensor: Sensor) -> float:
    """How far inside a strict bound the nearest allowed reading lies."""
    return max(sensor.notable / 10, abs(value) * 1e-9, 1e-9) if test in ("<", ">") else 0.0


def _difference(node: Code) -> tuple[acl.Symbol, float]:
    match node.code if isinstance(node, acl.List) else node:
        case acl.Symbol() as name:
            return name, 0.0
        case (acl.Symbol(key="-"), acl.Symbol() as name, acl.Number(value)):
            return name, value
        case (acl.Symbol(key="-"), acl.Number(value), acl.Symbol() as name):
            return name, value
    raise Error(f"cannot plan for this; a goal is {_FORMS}", node.place)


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
    return shorter_way(
        sensor, name if value == 0 else ("-", name, value) if value > 0 else ("+", name, -value)
    )


def shorter_way(sensor: Sensor, gap: Part) -> Part:
    """A difference of two readings, allowing for a sensor that wraps."""
    if sensor.period in (None, 360):
        return ("wrap-degrees", gap) if sensor.period else gap
    degrees = round(360 / sensor.period, 9)
    return ("/", ("wrap-degrees", ("*", gap, degrees)), degrees)


def within(sensor: Sensor, condition: Condition, exactly: bool = False) -> Part:
    """The condition's range as a test. It needs a reading. Numbers are shortened, unless `exactly`."""

    def number(value: float, size: float, digits: int) -> float:
        return float(f"{rounded(value, size, 12):.15g}") if exactly else rounded(value, size, digits)

    name, low, high = symbol(sensor), condition.low, condition.high
    if low is None:
        return True if high is None else ("<=", name, number(high, sensor.span, 6))
    if high is None or low == high:
        return (">=" if high is None else "=", name, number(low, sensor.span, 6))
    half = (high - low) / 2
    size = max(abs(low), abs(high)) if exactly else half
    return ("<=", ("abs", beyond(sensor, number(low + half, size, 3))), number(half, size, 3))


def holds(sensor: Sensor, condition: Condition, exactly: bool = False) -> Part:
    """The condition as a test that is safe whatever is missing."""
    if condition.absent:
        return ("not", has_reading(sensor))
    return all_of(has_reading(sensor, condition), within(sensor, condition, exactly))


def all_of(*tests: Part) -> Part:
    flat: list[Part] = []
    for test in tests:
        for part in test[1:] if isinstance(test, tuple) and test[0] == "and" else [test]:
            if part is not True and part not in flat:
                flat.append(part)
    return ("and", *flat) if len(flat) > 1 else flat[0] if flat else True
