"""Checked expressions. Each knows its kind and its place, and gives its value in a frame."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from typing import Any

from acl.engine.functions import ARITHMETIC, clamp
from acl.engine.lists import ListError
from acl.language.syntax import Value, quoted, show
from qsl.errors import Place

MICROSECONDS = 1_000_000


class Kind(Enum):
    NUMBER = "a number"
    TEST = "a test"
    TEXT = "a string"
    LIST = "a list"
    READING = "a reading"  # a number or a string: only the robot knows which
    ANY = "a value"

    @staticmethod
    def of(value: Value) -> Kind:
        if isinstance(value, tuple):
            return Kind.LIST
        return Kind.TEST if isinstance(value, bool) else Kind.TEXT if isinstance(value, str) else Kind.NUMBER


class Reads(Flag):
    """What a value depends on. With none of these, it is a constant."""

    NOTHING = 0
    VARIABLES = auto()
    WORLD = auto()  # sensors or time
    OUTCOME = auto()
    STORED = auto()  # what set! can change


class Slot:
    """The key of one value in a frame."""


@dataclass(slots=True, eq=False)
class Clock:
    """Whole microseconds. It stands still while the forms that use it are suspended."""

    now: int = 0


@dataclass(slots=True, eq=False)
class Frame:
    """One call of a program. There is no recursion, so each of its forms runs at most once at a time."""

    readings: dict[str, Any]
    program: str = ""
    caller: Frame | None = None
    called_at: Place | None = None
    values: dict[object, Any] = field(default_factory=dict)
    stored: dict[str, Value] = field(default_factory=dict)  # the run's variables

    def chain(self) -> list[Frame]:
        """The calls that led here, outermost first."""
        return [*(self.caller.chain() if self.caller else ()), self]


class Fault(Exception):
    """What ends a run with `error`."""

    def __init__(self, message: str, place: Place | None = None, frame: Frame | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.frame = frame


class Missing(Fault):
    """A missing reading, which is the one fault that a program can catch."""


class Expression:
    def __init__(
        self, kind: Kind, place: Place | None, parts: Sequence[Expression] = (), reads: Reads = Reads.NOTHING
    ) -> None:
        self.kind = kind
        self.place = place
        self.reads = reads
        self.size: int = 1
        self.depth: int = 1
        for part in parts:
            if part.reads is not self.reads:  # joining flags is slow
                self.reads |= part.reads
            self.size += part.size
            self.depth = max(self.depth, part.depth + 1)

    def value(self, frame: Frame) -> Any:
        raise NotImplementedError


class Constant(Expression):
    def __init__(self, constant: Value, place: Place | None) -> None:
        super().__init__(Kind.of(constant), place)
        self.constant: Any = constant

    def value(self, frame: Frame) -> Any:
        return self.constant


class Invalid(Expression):
    """Stands in for what could not be checked, so that one mistake gives one message. It never runs."""

    def __init__(self, place: Place | None) -> None:
        super().__init__(Kind.ANY, place, reads=Reads.VARIABLES)


class Variable(Expression):
    """A parameter, or a name from `let` or `for-each`. A parameter takes its kind from its first use."""

    def __init__(self, name: str, kind: Kind, place: Place | None, is_parameter: bool = False) -> None:
        super().__init__(kind, place, reads=Reads.VARIABLES)
        self.name = name
        self.is_parameter = is_parameter

    def value(self, frame: Frame) -> Any:
        return frame.values[self]


class Stored(Expression):
    """A name from `define-variable`."""

    def __init__(self, name: str, kind: Kind, place: Place | None) -> None:
        super().__init__(kind, place, reads=Reads.STORED)
        self.name = name

    def value(self, frame: Frame) -> Any:
        return frame.stored[self.name]


class Sensor(Expression):
    def __init__(self, name: str, place: Place | None, kind: Kind = Kind.READING) -> None:
        super().__init__(kind, place, reads=Reads.WORLD)
        self.name = name

    def value(self, frame: Frame) -> Any:
        reading = frame.readings.get(self.name)
        if is_missing(reading):
            raise Missing(f"the reading of {self.name} is missing", self.place, frame)
        value = str(reading) if isinstance(reading, str) else self._number(reading, frame)
        if self.kind is not Kind.READING and self.kind is not Kind.of(value):
            message = f"{self.name} reads {quoted(value)}, where {self.kind.value} is needed"
            raise Fault(message, self.place, frame)
        return value

    def _number(self, reading: Any, frame: Frame) -> float:
        try:
            return float(reading)
        except (TypeError, ValueError):
            raise Fault(
                f"the reading of {self.name} is not a number or a string", self.place, frame
            ) from None


class NumberSensor(Sensor):
    def __init__(self, name: str, place: Place | None) -> None:
        super().__init__(name, place, Kind.NUMBER)

    def value(self, frame: Frame) -> Any:
        reading = frame.readings.get(self.name)
        if type(reading) is float and reading == reading:
            return reading
        return float(reading) if type(reading) is int else super().value(frame)


class Known(Expression):
    def __init__(self, sensor: Sensor, place: Place | None) -> None:
        super().__init__(Kind.TEST, place, [sensor])
        self.name = sensor.name

    def value(self, frame: Frame) -> bool:
        return not is_missing(frame.readings.get(self.name))


class Elapsed(Expression):
    def __init__(self, timer: Slot, place: Place | None) -> None:
        super().__init__(Kind.NUMBER, place, reads=Reads.WORLD)
        self.timer = timer

    def value(self, frame: Frame) -> Any:
        clock, started = frame.values[self.timer]
        return (clock.now - started) / MICROSECONDS


class OutcomeIs(Expression):
    def __init__(self, name: str, slot: Slot, place: Place | None) -> None:
        super().__init__(Kind.TEST, place, reads=Reads.OUTCOME)
        self.name = name
        self.slot = slot

    def value(self, frame: Frame) -> Any:
        outcome = frame.values[self.slot]
        return outcome != "success" if self.name == "failure" else outcome == self.name


class Narrowed(Expression):
    """A value whose kind can only be checked once it is known."""

    def __init__(self, operand: Expression, kind: Kind, place: Place | None) -> None:
        super().__init__(kind, place, [operand])
        self.operand = operand

    def value(self, frame: Frame) -> Any:
        value = self.operand.value(frame)
        if Kind.of(value) is not self.kind:
            raise Fault(f"this is {quoted(value)}, where {self.kind.value} is needed", self.place, frame)
        return value


class Arithmetic(Expression):
    def __init__(self, name: str, operands: Sequence[Expression], place: Place | None) -> None:
        super().__init__(Kind.NUMBER, place, operands)
        self.name = name
        self.function = ARITHMETIC[name][0]
        self.operands = operands

    def value(self, frame: Frame) -> Any:
        values = []
        for operand in self.operands:  # a comprehension would take a second Python frame a level
            values.append(operand.value(frame))
        try:
            result = self.function(*values)
        except ZeroDivisionError:
            raise Fault("division by zero", self.place, frame) from None
        except (ValueError, OverflowError):
            result = math.nan
        if result != result:
            raise Fault(f"({self.name} {' '.join(map(show, values))}) has no value", self.place, frame)
        return result


class Application(Expression):
    """A built-in function that takes or gives something other than numbers."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        operands: Sequence[Expression],
        kind: Kind,
        place: Place | None,
    ) -> None:
        super().__init__(kind, place, operands)
        self.name = name
        self.function = function
        self.operands = operands

    def value(self, frame: Frame) -> Any:
        values = []
        for operand in self.operands:
            values.append(operand.value(frame))
        try:
            result = self.function(*values)
        except ListError as error:
            raise Fault(str(error), self.place, frame) from None
        except (ValueError, OverflowError):
            raise Fault(
                f"({self.name} {' '.join(map(quoted, values))}) has no value", self.place, frame
            ) from None
        return result


class Comparison(Expression):
    """Two operands of one kind."""

    def __init__(self, name: str, left: Expression, right: Expression, place: Place | None) -> None:
        super().__init__(Kind.TEST, place, [left, right])
        self.name = name
        self.compare = COMPARISONS[name]
        self.left = left
        self.right = right

    def value(self, frame: Frame) -> Any:
        return self.compare(self.left.value(frame), self.right.value(frame))


class LooseEquality(Comparison):
    """`=` or `/=` on operands whose kinds are not known beforehand."""

    def value(self, frame: Frame) -> Any:
        left, right = self.left.value(frame), self.right.value(frame)
        if type(left) is not type(right):
            raise Fault(f"cannot compare {quoted(left)} with {quoted(right)}", self.place, frame)
        return self.compare(left, right)


class Connective(Expression):
    """`and`, which stops at false, or `or`, which stops at true."""

    def __init__(self, stops_at: bool, operands: Sequence[Expression], place: Place | None) -> None:
        super().__init__(Kind.TEST, place, operands)
        self.stops_at = stops_at
        self.operands = operands

    def value(self, frame: Frame) -> Any:
        for operand in self.operands:
            if operand.value(frame) is self.stops_at:
                return self.stops_at
        return not self.stops_at


class Not(Expression):
    def __init__(self, operand: Expression, place: Place | None) -> None:
        super().__init__(Kind.TEST, place, [operand])
        self.operand = operand

    def value(self, frame: Frame) -> bool:
        return not self.operand.value(frame)


class If(Expression):
    def __init__(
        self, test: Expression, then: Expression, otherwise: Expression, kind: Kind, place: Place | None
    ) -> None:
        super().__init__(kind, place, [test, then, otherwise])
        self.test = test
        self.then = then
        self.otherwise = otherwise

    def value(self, frame: Frame) -> Any:
        return (self.then if self.test.value(frame) else self.otherwise).value(frame)


def is_missing(reading: Any) -> bool:
    if reading is None or isinstance(reading, str):
        return reading is None
    try:
        return math.isnan(float(reading))  # of any type, since every comparison with it would be false
    except (TypeError, ValueError, OverflowError):
        return False


def finite(expression: Expression, frame: Frame) -> Any:
    """The value of an argument."""
    value = expression.value(frame)
    if type(value) is float and not math.isfinite(value):
        raise Fault(f"this argument is {show(value)}, which is not finite", expression.place, frame)
    return value


def microseconds(expression: Expression, frame: Frame) -> int:
    # No run lasts 10^12 s, and the product cannot overflow below that.
    return round(clamp(finite(expression, frame), 0.0, 1e12) * MICROSECONDS)


def whole(expression: Expression, frame: Frame, least: int) -> int:
    value = finite(expression, frame)
    if value != int(value) or value < least:
        raise Fault(f"expected a whole number from {least} up, not {show(value)}", expression.place, frame)
    return int(value)


COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
