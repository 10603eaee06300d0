"""The meaning of the functions that look back: `count`, `ago`, `rate`, `mean_over` and the like."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import algebra
from qsl.errors import Error
from qsl.language import calls, objects, syntax
from qsl.language.durations import span
from qsl.language.environment import Written
from qsl.language.routes import Route

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_STATISTICS: dict[str, core.Statistic] = {
    "min_over": "min",
    "max_over": "max",
    "mean_over": "mean",
    "rms_over": "rms",
    "std_over": "std",
    "integral": "integral",
    "duration": "integral",
}
FUNCTIONS = ("count", "ago", "at_last", "rate", "age", "now", "frequency", "unwrap", *_STATISTICS)
_HEADINGS = ("heading", "theta", "yaw")
_LARGEST_RADIANS = 6.3  # a whole turn, however it was rounded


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
    subject, *reach = calls.arguments(written, 1, 2, keywords=("while",))
    if name == "duration":
        condition = binder.formula(subject)
        term: core.Term = core.If(condition, core.Scalar(1.0), algebra.ZERO, place=condition.place)
    else:
        term = binder.term(subject)
    during = [binder.formula(written.part(keyword.value)) for keyword in written.expression.keywords]
    back = span(binder, *reach) if reach else None
    if back and back.in_steps and _STATISTICS[name] == "integral":
        raise Error(f"{name} needs a time, such as 2s; count takes steps", reach[0].expression.place)
    return core.Over(_STATISTICS[name], term, back, *during)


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
    turning = _Turning(binder)
    slope = core.Rate(turning.unwrapped(written) or term, back)
    if not turning.doubts:
        return slope
    # A column that has gone past a whole turn is in degrees, or is unwrapped already.
    is_plain = core.Eventually(algebra.any_of(turning.doubts), past=True)
    return core.If(is_plain, core.Rate(term, back), slope)


class _Turning:
    """Finds the headings in a term's sums and products, so that its rate does not jump where they do."""

    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._found: dict[Written, core.Term | None] = {}
        self.doubts: list[core.Formula] = []  # each is true where a column cannot be in wrapped radians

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
        if name.parts[-1].casefold() not in (*_HEADINGS, "roll"):
            return None
        is_declared = written.definition("object") and name.parts[1:] in (("heading",), ("roll",))
        if is_declared or not isinstance(term, core.Text) or isinstance(name, syntax.Field):
            return core.Unwrap(term)
        owner = syntax.Name(name.place, name.parts[:-1])
        route: Route = self._binder.routes.of_name(str(name))
        if not (route.variables or (owner.parts and objects.found_by_columns(self._binder, owner))):
            return None
        if objects.DEGREES.search(self._binder.signals.find(str(name)) or ""):
            return algebra.scale(core.Unwrap(algebra.scale(term, math.pi / 180)), 180 / math.pi)
        is_large = core.Compare(">", core.Unary("abs", term), core.Scalar(_LARGEST_RADIANS))
        self.doubts.append(core.And((core.Known(term), is_large)))
        return core.Unwrap(term)


def _sampled(term: core.Term, function: str) -> core.Term:
    if not core.signals(term):
        what = "is a constant" if isinstance(term, core.Scalar) else "reads none"
        raise Error(f"{function} needs a signal, and this {what}")
    return term
