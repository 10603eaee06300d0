"""Conditions on sensors, in words and as ACL tests."""

import re

import acl
from acl.language.syntax import Part
from acl.learn.expressions import all_of, figure, rounded
from acl.learn.operators.model import Condition, Sensor
from qsl.errors import Error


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
