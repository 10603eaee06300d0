"""Collected terms that refer to marks: `step.time`, `at(step, x)` and `max_over(x, from: step, to: end)`.

Each is written out with an `anchor`, a formula that stands for the one instant of a mark:
`at_last(ANCHOR, now())`, `at_last(ANCHOR, x)` and `max_over(x, while: ANCHOR and ...)`.
Only qsl/checker/events.py knows that instant, so only it can give them their values.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.core.anchors import ANCHOR, anchored, origin
from qsl.errors import Error, Place
from qsl.language import syntax
from qsl.language.environment import Written
from qsl.language.formulas import find_relation

if TYPE_CHECKING:
    from qsl.language.binding import Binder


def collected_term(binder: Binder, written: Written, marks: Sequence[str]) -> core.Term:
    term = binder.term(written.part(_Anchoring(binder, marks).rewritten(written.expression)))
    if problem := next(filter(_looks_past_the_marks, anchored(term)), None):
        raise Error(
            "a mark can stand in arithmetic, or within a statistic that has from:, but not here",
            problem.place or written.expression.place,
        )
    return term


def _looks_past_the_marks(node: core.Node) -> bool:
    if origin(node):
        return isinstance(node, core.Count) and len(anchored(node.formula)) > 2  # its anchor, and the `and`
    return isinstance(node, core.History | core.Temporal | core.Quantifier)


class _Anchoring:
    def __init__(self, binder: Binder, marks: Sequence[str]) -> None:
        self._binder, self._marks = binder, marks

    def rewritten(self, part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(self.rewritten, part))
        if not isinstance(part, syntax.Syntax):
            return part
        if isinstance(part, syntax.Name):
            return self._time(part)
        match part:
            case syntax.Arithmetic(operator="-", left=a, right=b) if self._is_time(a) and self._is_time(b):
                return _in_whole_microseconds(replace(part, left=self.rewritten(a), right=self.rewritten(b)))
        part = replace(
            part, **{each.name: self.rewritten(getattr(part, each.name)) for each in fields(part)[1:]}
        )
        if not isinstance(part, syntax.Call) or find_relation(self._binder.top.scope, str(part.name)):
            return part
        if str(part.name) != "at":
            return self._spanning(part)
        if len(part.arguments) != 2 or part.keywords:
            raise Error("at takes a mark and a term, as in at(start, speed)", part.place)
        return self._at(part.place, *part.arguments)

    def _is_time(self, name: syntax.Expression) -> bool:
        if not isinstance(name, syntax.Name):
            return False
        mark, *rest = name.parts
        return rest == ["time"] and mark in self._marks and not self._binder.signals.has(str(name))

    def _time(self, name: syntax.Name) -> syntax.Expression:
        if not self._is_time(name):
            return name
        return self._at(name.place, replace(name, parts=name.parts[:1]), _call(name.place, "now"))

    def _spanning(self, call: syntax.Call) -> syntax.Expression:
        given = {str(keyword.name): keyword for keyword in call.keywords}
        if given.keys().isdisjoint(("from", "to")) or len(given) < len(call.keywords):
            return call
        name, place = str(call.name), call.place
        if not (name.endswith("_over") or name in ("integral", "duration", "count")):
            raise Error(f"{name} takes no from: or to:; max_over, integral, count and the like do", place)
        if "from" not in given or len(call.arguments) != 1 + (name == "percentile_over"):
            raise Error(f"between marks, write {name}(..., from: MARK, to: MARK), with no span", place)
        start, end = given.pop("from").value, given.pop("to", None)
        if name == "count":
            call = replace(call, arguments=(self._since(start, call.arguments[0]),))
        else:
            kept = given["while"].value if "while" in given else _true(place)
            given["while"] = syntax.Keyword(place, syntax.Name(place, ("while",)), self._since(start, kept))
        call = replace(call, keywords=tuple(given.values()))
        return self._at(place, end.value, call) if end else call

    def _since(self, mark: syntax.Expression, formula: syntax.Expression) -> syntax.Operation:
        return syntax.Operation(formula.place, "and", (self._anchor(mark), formula))

    def _at(self, place: Place, mark: syntax.Expression, term: syntax.Expression) -> syntax.Call:
        return _call(place, "at_last", self._anchor(mark), term)

    def _anchor(self, mark: syntax.Expression) -> syntax.Marked:
        if not isinstance(mark, syntax.Name) or str(mark) not in self._marks:
            raise Error(f"{mark.place.text} is not a mark; there are {', '.join(self._marks)}", mark.place)
        return syntax.Marked(mark.place, f"{ANCHOR}{mark}", _true(mark.place))


def _call(place: Place, name: str, *arguments: syntax.Expression) -> syntax.Call:
    return syntax.Call(place, syntax.Name(place, (name,)), arguments, ())


def _true(place: Place) -> syntax.Name:
    return syntax.Name(place, ("true",))


def _in_whole_microseconds(seconds: syntax.Expression) -> syntax.Expression:
    """As times are. Floats would make 0.2 s between two Unix times 0.2000000477."""
    place, million = seconds.place, syntax.Numeral(seconds.place, 1e6)
    scaled = syntax.Arithmetic(place, operator="*", left=seconds, right=million)
    return syntax.Arithmetic(place, operator="/", left=_call(place, "round", scaled), right=million)
