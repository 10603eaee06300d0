"""The meaning of the functions that look back: `count`, `ago`, `rate`, `mean_over` and the like."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import algebra
from qsl.errors import Error
from qsl.language import calls, headings, syntax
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
        term: core.Term = core.If(condition, algebra.ONE, algebra.ZERO, place=condition.place)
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
    _sampled(binder.term(written), "rate")
    return headings.rate(binder, written, back)


def _sampled(term: core.Term, function: str) -> core.Term:
    if not core.signals(term):
        what = "is a constant" if isinstance(term, core.Scalar) else "reads none"
        raise Error(f"{function} needs a signal, and this {what}")
    return term
