"""The meaning of the functions that look back: `count`, `ago`, `rate`, `mean_over` and the like."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import algebra
from qsl.errors import Error
from qsl.language import calls, objects, syntax
from qsl.language.durations import span
from qsl.language.environment import Written

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_STATISTICS: dict[str, core.Statistic] = {
    "min_over": "min",
    "max_over": "max",
    "mean_over": "mean",
    "rms_over": "rms",
    "std_over": "std",
    "percentile_over": "percentile",
    "integral": "integral",
    "duration": "integral",
}
FUNCTIONS = ("count", "ago", "at_last", "rate", "age", "now", "frequency", "unwrap", *_STATISTICS)
_ANGLE = re.compile(r"(?P<name>heading|theta|yaw|roll)(\W*_?(?P<unit>rad(ians)?|deg(rees)?)\W*)?", re.I)
_ATTITUDE = re.compile(r"att|attitude|ahrs?\d?|euler|rpy|orientation|pose|odom|compass", re.I)
_TURNS = {"radians": 6.3, "degrees": 360.5}  # a whole turn, however it was rounded
_HALF_TURN = 3.15


def lower_history(binder: Binder, written: Written, name: str) -> core.Term:
    if name in _STATISTICS:
        return _statistic(binder, written, name)
    match name:
        case "count":
            formula, *reach = calls.arguments(written, 1, 2)
            return core.Count(binder.formula(formula), span(binder, *reach) if reach else None)
        case "ago":
            term, back = calls.arguments(written, 2)
            return core.Ago(binder.term(term), span(binder, back))
        case "at_last":
            formula, term = calls.arguments(written, 2)
            return core.AtLast(binder.formula(formula), binder.term(term))
        case "rate":
            return _rate(binder, *calls.arguments(written, 1, 2))
        case "now":
            calls.arguments(written, 0)
            return core.Now()
        case "frequency":
            return _frequency(binder, *calls.arguments(written, 2))
        case "unwrap":
            angle = binder.term(*calls.arguments(written, 1))
            return angle if isinstance(angle, core.Scalar) else core.Unwrap(angle)
    return core.Age(_sampled(binder.signals.sampled(*calls.arguments(written, 1)), name))


def _statistic(binder: Binder, written: Written, name: str) -> core.Over:
    least = 2 if name == "percentile_over" else 1
    subject, *reach = calls.arguments(written, least, least + 1, keywords=("while",))
    if name == "duration":
        condition = binder.formula(subject)
        term: core.Term = core.If(condition, core.Scalar(1.0), algebra.ZERO, place=condition.place)
    else:
        term = binder.term(subject)
    percent = 0.0
    if name == "percentile_over":
        term, percent = _sampled(term, name), _percent(binder, reach.pop(0))
    during = [binder.formula(written.part(keyword.value)) for keyword in written.expression.keywords]
    back = span(binder, *reach) if reach else None
    if back and back.in_steps and _STATISTICS[name] == "integral":
        raise Error(f"{name} needs a time, such as 2s; count takes steps", reach[0].expression.place)
    return core.Over(_STATISTICS[name], term, back, next(iter(during), None), percent)


def _percent(binder: Binder, written: Written) -> float:
    percent = binder.number(written)
    if isinstance(written.resolved().expression, syntax.Measured) or not 0 <= percent <= 100:
        raise Error("a percentile is from 0 to 100, and comes before any span", written.expression.place)
    return percent


def _frequency(binder: Binder, topic: Written, reach: Written) -> core.Frequency:
    back = span(binder, reach)
    if back.in_steps or back.length == 0:
        raise Error("a frequency needs a time longer than zero, such as 2s", reach.expression.place)
    term = binder.signals.sampled(topic)
    return core.Frequency(_sampled(term, "frequency"), back)


def _rate(binder: Binder, written: Written, reach: Written | None = None) -> core.Term:
    back = span(binder, reach) if reach else core.Span(1, in_steps=True)
    if back.length == 0:
        raise Error("a rate needs a span longer than zero")
    term = _sampled(binder.term(written), "rate")
    radians, degrees = _Turning(binder, "radians"), _Turning(binder, "degrees")
    slope = core.Rate(radians.unwrapped(written) or term, back)
    if not radians.doubts:
        return slope
    # A column that has gone past a whole turn is in a smaller unit, or is unwrapped already.
    in_degrees = core.Rate(degrees.unwrapped(written) or term, back)
    return core.If(
        radians.is_refuted(), core.If(degrees.is_refuted(), core.Rate(term, back), in_degrees), slope
    )


class _Turning:
    """Finds the headings in a term's sums and products, so that its rate does not jump where they do."""

    def __init__(self, binder: Binder, unit: str) -> None:
        self._binder, self._unit = binder, unit  # that of the columns that state none
        self._found: dict[Written, core.Term | None] = {}
        self.doubts: list[core.Formula] = []  # each is true where a column cannot be wrapped in that unit

    def is_refuted(self) -> core.Formula:
        return core.Eventually(algebra.any_of(self.doubts), past=True)

    def unwrapped(self, written: Written) -> core.Term | None:
        """None if it has no heading."""
        written = written.resolved()
        if written not in self._found:
            term = self._binder.term(written)
            self._found[written] = None if isinstance(term, core.Scalar) else self._unwrapped(written, term)
        return self._found[written]

    def _unwrapped(self, written: Written, term: core.Term) -> core.Term | None:
        match written.expression, term:
            case syntax.Negative(operand=operand), core.Unary():
                inner = self.unwrapped(written.part(operand))
                return inner and replace(term, operand=inner)
            case syntax.Arithmetic(operator="+" | "-" | "*" | "/", left=first, right=second), core.Binary():
                left, right = self.unwrapped(written.part(first)), self.unwrapped(written.part(second))
                return (left or right) and replace(term, left=left or term.left, right=right or term.right)
            case syntax.Call(name=name), _ if str(name) in ("wrap", "atan2"):
                return core.Unwrap(term)
            case syntax.Name() | syntax.Field(), _:
                return self._part(self._binder.routes.named(written), term)
        return None

    def _part(self, written: Written, term: core.Term) -> core.Term | None:
        name = written.expression
        column = "" if isinstance(name, syntax.Field) else self._binder.signals.find(str(name)) or ""
        angle = _ANGLE.fullmatch(name.parts[-1])
        if angle is None:
            return None
        is_declared = written.definition("object") and name.parts[1:] in (("heading",), ("roll",))
        if is_declared or not isinstance(term, core.Text) or isinstance(name, syntax.Field):
            return core.Unwrap(term)
        if not self._is_direction(name, angle["name"].casefold()):
            return None
        if objects.DEGREES.search(column) or (angle["unit"] or "").casefold().startswith("deg"):
            return _unwrapped_degrees(term)
        if angle["name"].casefold() == "roll" and not angle["unit"]:
            return None  # a few degrees of roll would pass for radians, and a real jolt for a whole turn
        # Only a column that is known to be in radians may wrap at 0: from 0 to 6 could be a jolt in degrees.
        is_guess = self._unit == "radians" and not (angle["unit"] or self._is_an_objects(name))
        limit = _HALF_TURN if is_guess else _TURNS[self._unit]
        is_large = core.Compare(">", core.Unary("abs", term), core.Scalar(limit))
        self.doubts.append(core.And((core.Known(term), is_large)))
        return core.Unwrap(term) if self._unit == "radians" else _unwrapped_degrees(term)

    def _is_direction(self, name: syntax.Name, word: str) -> bool:
        """`gyro.yaw` is a rate and `stick.roll` a command, and either may really jump."""
        if word == "heading" or len(name.parts) == 1 or _ATTITUDE.fullmatch(name.parts[-2]):
            return True
        return self._is_an_objects(name)

    def _is_an_objects(self, name: syntax.Name) -> bool:
        owner = syntax.Name(name.place, name.parts[:-1])
        route = self._binder.routes.of_name(str(name))
        return bool(owner.parts and (route.variables or objects.found_by_columns(self._binder, owner)))


def _unwrapped_degrees(term: core.Term) -> core.Term:
    """Adds whole turns, so that converting to radians and back rounds nothing."""
    radians = algebra.scale(term, math.pi / 180)
    turns = algebra.scale(algebra.subtract(core.Unwrap(radians), radians), 1 / math.tau)
    return algebra.add(term, algebra.scale(core.Unary("round", turns), 360))


def _sampled(term: core.Term, function: str) -> core.Term:
    if not core.signals(term):
        what = "is a constant" if isinstance(term, core.Scalar) else "reads none"
        raise Error(f"{function} needs a signal, and this {what}")
    return term
