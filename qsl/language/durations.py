"""Bounds and spans: amounts of time or of steps."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from qsl import core
from qsl.errors import Error
from qsl.language import syntax
from qsl.language.environment import Written

if TYPE_CHECKING:
    from qsl.language.binding import Binder

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
# Far beyond any log, and small enough that adding it to a timestamp cannot overflow.
_LONGEST = 2**60
_IN_SECONDS = ("age", "now", "duration")
_STATISTICS = ("min_over", "max_over", "mean_over", "rms_over", "std_over", "percentile_over")
# The arguments whose unit a function's value has.
_KEEP_THE_UNIT = {
    **dict.fromkeys(("abs", "floor", "ceil", "round", "mod", "ago", *_STATISTICS), slice(1)),
    **dict.fromkeys(("min", "max", "hypot"), slice(None)),
    **dict.fromkeys(("at_last", "if"), slice(1, None)),
}


def window(binder: Binder, operation: Written) -> core.Window:
    bounds = operation.expression.bounds
    if bounds is None:
        return core.Window()
    ends = [operation.part(bounds.low), operation.part(bounds.high)]
    amounts = [binder.number(end) for end in ends]
    units = [unit_of(end) for end in ends]
    unit = units[1] or units[0]
    if unit is None:
        numbers = bounds.place.text[:-1].rstrip()
        seconds = "s" if numbers[-1].isdigit() else " s"
        raise Error(f"these bounds need a unit: {numbers}{seconds}] or {numbers} steps]", bounds.place)
    in_steps = unit not in SECONDS
    if any(own and (own not in SECONDS) != in_steps for own in units):
        raise Error("one bound is in time and the other in steps", bounds.place)
    low, high = (a if own else a * SECONDS.get(unit, 1) for a, own in zip(amounts, units, strict=True))
    if low > high:
        raise Error("the lower bound is greater than the upper", bounds.place)
    return core.Window(
        _whole(low, in_steps, ends[0]),
        None if high == math.inf else _whole(high, in_steps, ends[1]),
        in_steps,
    )


def span(binder: Binder, written: Written) -> core.Span:
    amount, unit = binder.number(written), unit_of(written)
    if unit is None:
        place = written.as_passed().expression.place
        raise Error(f"this needs a unit: {place.text} s or {place.text} steps", place)
    return core.Span(_whole(amount, unit not in SECONDS, written), unit not in SECONDS)


def offset(binder: Binder, written: Written) -> int:
    """The microseconds of `from` or `to`, which are negative if counted from the log's end."""
    amount, place = binder.number(written), written.expression.place
    if amount and unit_of(written) not in SECONDS:
        raise Error("this needs a unit of time, as in 5s, or -5s from the log's end", place)
    length = _whole(abs(amount), False, written)
    return -length if amount < 0 else length


def _whole(amount: float, in_steps: bool, written: Written) -> int:
    place = written.as_passed().expression.place
    count = amount if in_steps else amount * 1e6
    if count < 0:
        raise Error("a duration cannot be negative; once and historically look back", place)
    if count > _LONGEST:
        raise Error("this is too long; only an upper bound may be inf", place)
    if in_steps and count != round(count):
        raise Error("steps must be a whole number", place)
    return round(count)


def unit_of(constant: Written) -> str | None:
    """The unit of a constant that has already been evaluated."""
    return _Units(refuses_mixtures=True).of(constant)


def with_units(terms: Iterable[Written]) -> list[Written]:
    """Those that are seen to be in seconds or steps, as `2 * 500ms` and `age(scan) - 1` are."""
    return list(filter(_Units(refuses_mixtures=False).of, terms))


class _Units:
    def __init__(self, *, refuses_mixtures: bool) -> None:
        self._refuses_mixtures = refuses_mixtures
        self._known: dict[Written, str | None] = {}

    def of(self, written: Written) -> str | None:
        written = written.resolved()
        if written not in self._known:
            self._known[written] = None  # a quantifier's variable may share the name of a definition
            self._known[written] = self._unit(written)
        return self._known[written]

    def _unit(self, written: Written) -> str | None:
        match written.expression:
            case syntax.Measured(unit=unit):
                return unit
            case syntax.Call(name=name) if str(name) in _IN_SECONDS:
                return "s"
            case syntax.Call(name=name, arguments=arguments) if str(name) in _KEEP_THE_UNIT:
                units = (self.of(written.part(each)) for each in arguments[_KEEP_THE_UNIT[str(name)]])
                return next(filter(None, units), None)
            case syntax.Quantifier(name=name, body=body) if str(name) in ("min", "max", "sum", "mean"):
                return self.of(written.part(body))
            case syntax.Negative(operand=operand):
                return self.of(written.part(operand))
            case syntax.Arithmetic(operator=sign, left=left, right=right):
                first, second = self.of(written.part(left)), self.of(written.part(right))
                is_mixture = (first is None, first in SECONDS) != (second is None, second in SECONDS)
                if sign in ("+", "-") and is_mixture and self._refuses_mixtures:
                    raise Error("both sides need a unit of the same kind", written.expression.place)
                return None if sign == "/" and second else first or second
        return None
