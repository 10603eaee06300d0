"""The meaning of `all(p in objects: ...)` and its kin, and of arithmetic on whole arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from qsl import core
from qsl.calculi import algebra
from qsl.core.channels import Ragged, Reduced, Reduction, Variable
from qsl.errors import Error, Place, suggestion
from qsl.language import calls, syntax
from qsl.language.environment import Environment, Written
from qsl.language.routes import Route, start_of

if TYPE_CHECKING:
    from qsl.language.binding import Binder

TRUTHS = ("all", "any")
NUMBERS = ("count", "min", "max", "sum", "mean")
_OF_FORMULAS = (*TRUTHS, "count")
_WRAPPERS = ("abs", "nonzero", "valid")


@dataclass(frozen=True)
class _List:
    route: Route
    start: int | None
    stop: int | None
    place: Place


class _Range:
    """What a variable goes through: an array, or arithmetic on arrays of one length.

    `entry` is the same expression with each array replaced by the variable's entry of it.
    """

    def __init__(self, binder: Binder, name: str, written: Written) -> None:
        self._binder = binder
        self.variable = Variable(name)
        self.wrappers, inner = _unwrapped(written.resolved())
        self._lists: list[_List] = []
        self._parts: dict[str, Written] = {}
        self._environment = Environment(written.environment.scope, self._parts, homes=binder.top.homes)
        self._entries: dict[Written, Written] = {}
        self.entry = self._of_list(inner) if binder.routes.of(inner) else self._entry(inner)
        if not self._lists:
            binder.term(inner)  # a misspelt name has an error of its own
            advice = "expected an array, as in scan.ranges; min_over and rate look across rows, at one number"
            raise Error(advice, written.expression.place)
        if "abs" in self.wrappers:
            place = written.expression.place
            call = syntax.Call(place, syntax.Name(place, ("abs",)), (self._part(self.entry),), ())
            self.entry = Written(call, self._environment)

    def _of_list(self, written: Written) -> Written:
        place, routes = written.expression.place, self._binder.routes
        array, start, stop = routes.sliced(written)
        route = routes.required(array)
        for other in self._lists:
            if other.route == route and (other.start, other.stop) != (start, stop):
                raise Error("arithmetic cannot take two different slices of one array", place)
        self._lists.append(_List(route, start, stop, place))
        self._binder.signals.leaf(route, place)
        return written.part(routes.alias(route.choosing(self.variable), self.variable.name, place))

    def _entry(self, written: Written) -> Written:
        written = written.resolved()
        if written not in self._entries:
            if isinstance(written.expression, syntax.Slice) or self._binder.signals.is_array(written):
                self._entries[written] = self._of_list(written)
            else:
                self._entries[written] = self._rewritten(written)
        return self._entries[written]

    def _rewritten(self, written: Written) -> Written:
        def inner(part: syntax.Expression) -> syntax.Name:
            return self._part(self._entry(written.part(part)))

        whole: Any = written.expression
        match whole:
            case syntax.Negative(operand=operand):
                whole = replace(whole, operand=inner(operand))
            case syntax.Arithmetic(left=left, right=right):
                whole = replace(whole, left=inner(left), right=inner(right))
            case syntax.Comparison(operands=parts) | syntax.Operation(operands=parts, bounds=None):
                whole = replace(whole, operands=tuple(map(inner, parts)))
            case syntax.Call(arguments=parts, keywords=()) if calls.works_by_entry(whole):
                whole = replace(whole, arguments=tuple(map(inner, parts)))
            case _:
                return written
        return Written(whole, self._environment)

    def _part(self, written: Written) -> syntax.Name:
        """A name that stands for this as a relation's parameter does, and so keeps its environment."""
        name = f"`{len(self._parts)}"
        self._parts[name] = written
        return syntax.Name(written.expression.place, (name,))

    @property
    def is_never_filled(self) -> bool:
        signals = self._binder.signals
        return all(signals.locate(each.route.path) in signals.names.empty_lists for each in self._lists)

    def filter(self) -> core.Formula | None:
        """The test of `valid` or `nonzero`."""
        if self.wrappers <= {"abs"}:
            return None
        entry = self._binder.term(self.entry)
        is_nonzero = core.Compare("!=", entry, algebra.ZERO)
        return core.And((core.Known(entry), is_nonzero)) if "nonzero" in self.wrappers else core.Known(entry)

    def over(self, *parts: core.Node | None) -> tuple[core.Entries, ...]:
        """Each list is counted by a field that the parts read anyway, if there is one."""
        members = [node for node in core.walk(*filter(None, parts)) if isinstance(node, core.Member)]
        return tuple(self._counted(each, members) for each in {e.route: e for e in self._lists}.values())

    def _counted(self, array: _List, members: list[core.Member]) -> core.Entries:
        chosen, signals = array.route.choosing(self.variable), self._binder.signals
        leaves = (
            name
            for member in members
            if signals.lies_on(name := str(member.signal.channel), chosen)
            and member.steps[: len(chosen.steps)] == chosen.steps_to(name)
        )
        leaf = next(leaves, None) or signals.leaf(array.route, array.place)
        return core.Entries(
            signals.read(Ragged(leaf), leaf),
            start_of(leaf, array.route.path),
            array.route.steps_to(leaf),
            array.start,
            array.stop,
            place=array.place,
        )


def quantifier(binder: Binder, written: Written) -> core.Quantified | core.Term:
    whole: syntax.Quantifier = written.expression
    kind = _kind(whole)
    span = _Range(binder, str(whole.variable), written.part(whole.array))
    if span.is_never_filled:  # so the log cannot say which fields its entries would have
        return _quantifier(kind, span, None, None, algebra.TRUE if kind in _OF_FORMULAS else algebra.ONE)
    outer, name = written.environment, str(whole.variable)
    scoped = replace(
        outer, arguments={**outer.arguments, name: span.entry}, variables=outer.variables | {name}
    )
    key = _key(binder, Written(whole.key, scoped), span.variable) if whole.key else None
    tests = [span.filter(), whole.where and binder.formula(Written(whole.where, scoped))]
    kept = [test for test in tests if test]
    where = algebra.all_of(kept) if len(kept) > 1 else next(iter(kept), None)
    lower = binder.formula if kind in _OF_FORMULAS else binder.term
    body: Any = lower(Written(whole.body, scoped))
    if key is None and (timed := _timed(span.variable, where, body)):
        raise Error(
            f"to look across time, say which entry is the same {whole.variable} on another row: "
            f"{kind}({whole.variable} in {whole.array.place.text} by {whole.variable}.id: ...)"
            + ("; or give the object a velocity:" if "time_to_collision" in whole.place.text else ""),
            timed.place or whole.body.place,
        )
    return _quantifier(kind, span, key, where, body)


def _quantifier(
    kind: Any, span: _Range, key: core.Term | None, where: core.Formula | None, body: Any
) -> core.Quantified | core.Aggregate:
    over = span.over(key, where, body)
    if kind in TRUTHS:
        return core.Quantified(span.variable, over, key, where, kind, body)
    if kind == "count":
        kind, body = "sum", core.If(body, algebra.ONE, algebra.ZERO, place=body.place)
    return core.Aggregate(span.variable, over, key, where, kind, body)


def _kind(whole: syntax.Quantifier) -> str:
    kind, words = str(whole.name), (*TRUTHS, *NUMBERS)
    if kind not in words:
        hint = suggestion(kind, words) or f"; {', '.join(words[:-1])} and {words[-1]} do"
        raise Error(f"{kind} does not go through a list{hint}", whole.name.place)
    if len(whole.variable.parts) > 1:
        raise Error("the name of a variable cannot have a dot", whole.variable.place)
    if str(whole.variable) in core.RESERVED:
        raise Error(f"{whole.variable} is built in", whole.variable.place)
    return kind


def _key(binder: Binder, written: Written, variable: Variable) -> core.Term:
    key = binder.term(written)
    if variable not in core.free_variables(key)[key] or _timed(variable, key):
        message = f"by takes what identifies an entry on its own row, such as {variable.name}.id"
        raise Error(message, written.expression.place)
    binder.signals.identities[variable] = key
    return key


def _timed(variable: Variable, *parts: core.Node | None) -> core.Node | None:
    """The outermost part that needs the variable's entry on other rows."""
    free = core.free_variables(*filter(None, parts))
    timed = (node for node in reversed(free) if isinstance(node, core.Temporal | core.History))
    return next((node for node in timed if variable in free[node]), None)


def reduced(binder: Binder, reduction: Reduction, written: Written) -> core.Term:
    """`min`, `max`, `sum`, `mean` or `length` of one argument."""
    wrappers, inner = _unwrapped(written.resolved())
    if "nonzero" in wrappers and reduction == "length":
        raise Error("length counts every entry; nonzero goes with min, max, sum or mean")
    array, start, stop = binder.routes.sliced(inner)
    route, signals = binder.routes.of(array), binder.signals
    if route and not route.steps and (reduction != "length" or signals.locate(route.path)):
        name = signals.array(route.path, array.resolved().expression.place)
        absolute, nonzero, valid = (wrapper in wrappers for wrapper in _WRAPPERS)
        return signals.read(Reduced(name, reduction, start, stop, absolute, nonzero, valid), name)
    span = _Range(binder, "each entry", written)
    variable, where = span.variable, span.filter()
    if reduction == "length" and not where and len(over := span.over()) == 1:
        return over[0]
    body = binder.term(span.entry)
    if timed := _timed(variable, body):
        raise Error("arithmetic on whole arrays cannot look across time", timed.place)
    over = span.over(body)
    if reduction == "length":
        return core.Aggregate(variable, over, None, where, "sum", algebra.ONE)
    whole = core.Aggregate(variable, over, None, where, reduction, body)
    if reduction != "sum" or not where:
        return whole
    # As for a plain array, a sum is unknown if there are entries and all are left out.
    is_empty = core.Compare("==", over[0], algebra.ZERO)
    has_some = core.Quantified(variable, over, None, None, "any", where)
    return core.If(core.Or((is_empty, has_some)), whole, core.Scalar(math.nan))


def _unwrapped(written: Written) -> tuple[set[str], Written]:
    """The functions around an array, which may come in any order, and the array."""
    found: set[str] = set()
    while isinstance(call := written.expression, syntax.Call) and str(call.name) in {*_WRAPPERS} - found:
        found.add(str(call.name))
        written = calls.arguments(written, 1)[0].resolved()
    return found, written
