"""The meaning of an expression that stands where a formula must."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, cast

from qsl import core
from qsl.calculi import Body, algebra, calculus, constrain, measures, shared_axes
from qsl.core.truth_values import IsTrue
from qsl.errors import Error, suggestion
from qsl.language import calls, lists, syntax, texts
from qsl.language.durations import window
from qsl.language.environment import Environment, Given, Written
from qsl.language.parser import PREFIX_WORDS
from qsl.language.scope import Scope, standard
from qsl.wording import counted

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_PAST = {"previous", "weak_previous", "once", "historically", "since"}
_NOT_CALLED = {
    "weak_eventually": "needs bounds, as in weak_eventually[0, 2s](f)",
    "all": "goes through a list, as in all(r in scan.ranges: r > 0.5)",
    "any": "goes through a list, as in any(r in scan.ranges: r < 0.5)",
}


def lower_formula(binder: Binder, written: Written) -> core.Formula:
    match written.expression:
        case syntax.Operation():
            operands = []
            for operand in written.expression.operands:
                operands.append(binder.formula(written.part(operand)))
            _refuse_mask(written.expression, operands)
            _refuse_listed_value(written.expression, operands)
            return _operation(binder, written, operands)
        case syntax.Marked(name=name, operand=operand):
            return core.Mark(name, binder.formula(written.part(operand)))
        case syntax.Comparison(operators=signs, operands=sides):
            pairs = zip(signs, pairwise(map(written.part, sides)), strict=True)
            links = [_comparison(binder, sign, *pair) for sign, pair in pairs]
            place = written.expression.place
            return links[0] if len(links) == 1 else core.And(tuple(replace(k, place=place) for k in links))
        case syntax.Quantifier(name=name) if str(name) in lists.TRUTHS:
            return cast(core.Quantified, lists.quantifier(binder, written))
        case syntax.Constraint():
            return _constraint(binder, written)
        case syntax.Call(name=name) if (call := _call(binder, written, name)) is not None:
            return call
        case syntax.Name(parts=(name,)) if written.is_word("true", "false"):
            binder.signals.refuse_hidden(written)
            return core.Constant(name == "true")
        case syntax.Name(parts=(name,)) if definition := written.definition("formula", "const", "signal"):
            meaning = binder.formula(written.body_of(definition))
            return core.Named(name, meaning) if definition.kind == "formula" else meaning
    return binder.signals.truth(written)


def _refuse_mask(operation: syntax.Operation, operands: list[core.Formula]) -> None:
    """`flags & 4 == 4` tests a bit in Python, and here would be `flags and true`."""
    for (left, right), (flags, test) in zip(pairwise(operation.operands), pairwise(operands), strict=True):
        if not isinstance(flags, IsTrue):
            continue
        between = left.place.source.text[left.place.end : right.place.start].strip()
        compares_constants = isinstance(right, syntax.Comparison) and not core.signals(test)
        if between in ("&", "|") and compares_constants:
            raise Error(f"{between} joins formulas: to test a bit, use bit(x, N)", operation.place)


def _refuse_listed_value(operation: syntax.Operation, operands: list[core.Formula]) -> None:
    """`mode == 0 or 1` reads as a list of values, and would be `mode == 0 or true`."""
    if operation.operator not in ("and", "or"):
        return
    for left, right, value in zip(operation.operands, operation.operands[1:], operands[1:], strict=False):
        if not isinstance(left, syntax.Comparison) or left.operators[-1] not in ("==", "!="):
            continue
        if isinstance(value, IsTrue) and isinstance(value.left, core.Scalar):
            repeated = f"{left.operands[-2].place.text} {left.operators[-1]} {right.place.text}"
            raise Error(f"{right.place.text} is a number, not a formula; write {repeated}", right.place)


def _operation(binder: Binder, written: Written, operands: list[core.Formula]) -> core.Formula:
    word = written.expression.operator
    first, last = operands[0], operands[-1]
    # A user's own constants stay in the formula, to be named when it is explained.
    folds = written.environment.is_standard
    match word:
        case "not":
            return core.Not(first)
        case "and":
            return algebra.all_of(operands) if folds else core.And(_with_edges(operands))
        case "or":
            return algebra.any_of(operands) if folds else core.Or(tuple(operands))
        case "implies":
            return core.Implies(first, last)
        case "iff":
            return core.Iff(first, last)
    return _temporal(binder, written, first, last)


def _with_edges(operands: list[core.Formula]) -> tuple[core.Formula, ...]:
    """`f and not previous(f)` is `rises(f)` written out, so it too lasts only an instant."""
    share = core.Sharing()

    def signed(node: core.Formula, sign: bool) -> tuple[core.Formula, bool]:
        return signed(node.operand, not sign) if isinstance(node, core.Not) else (node, sign)

    def marked(node: core.Formula, sign: bool = True) -> core.Formula:
        match node:
            case core.Not(core.Next() as operand):
                return replace(node, operand=marked(operand, False))
            case core.Next(operand, past=True):
                now = (signed(share(other), True) for other in operands)
                return replace(node, in_edge=signed(share(operand), not sign) in now)
        return node

    return tuple(map(marked, operands))


def _temporal(binder: Binder, written: Written, first: core.Formula, last: core.Formula) -> core.Formula:
    word = written.expression.operator
    past = word in _PAST
    if word in ("next", "weak_next", "previous", "weak_previous"):
        if bounds := written.expression.bounds:
            raise Error(f"{word} takes no bounds; {'once' if past else 'eventually'} does", bounds.place)
        return core.Next(first, weak=word.startswith("weak"), past=past)
    within, place = window(binder, written), written.expression.place
    match word:
        case "eventually" | "once":
            return core.Eventually(first, within, past)
        case "always" | "historically":
            return core.Always(first, within, past)
        case "weak_eventually":
            if within.high is None:
                raise Error("weak_eventually needs an upper bound: every log ends before inf", place)
            cut_short = core.Always(core.Constant(False), core.Window(within.high, None, within.in_steps))
            return core.Or((core.Eventually(first, within, place=place), cut_short))
        case "weak_until":
            reached = core.Until(first, last, within, place=place)
            return core.Or((reached, core.Always(first, replace(within, low=0), place=place)))
        case "release":
            return core.Not(core.Until(core.Not(first), core.Not(last), within))
    return core.Until(first, last, within, past)


def _comparison(binder: Binder, sign: str, left: Written, right: Written) -> core.Formula:
    left, right = texts.with_constant(binder, left, right), texts.with_constant(binder, right, left)
    for value, other in ((right.resolved(), left), (left.resolved(), right)):
        if isinstance(value.expression, syntax.Text) or value.is_word("true", "false"):
            if sign not in ("==", "!="):
                raise Error(f"{value.expression.place.text} compares only with == and !=")
            binder.signals.refuse_hidden(value)
            same = _is(binder, other, value.expression)
            return same if sign == "==" else core.Not(same)
    a, operator, b = binder.term(left), cast(core.Comparison, sign), binder.term(right)
    return algebra.compare(a, operator, b) if left.environment.is_standard else core.Compare(operator, a, b)


def _is(binder: Binder, subject: Written, value: syntax.Text | syntax.Name) -> core.Formula:
    if isinstance(value, syntax.Name):
        return binder.formula(subject) if str(value) == "true" else core.Not(binder.formula(subject))
    if isinstance(text := subject.resolved().expression, syntax.Text):
        return core.Constant(text.value == value.value)
    signal = texts.text_signal(binder, subject, "only a text signal compares with a string")
    return core.TextIs(signal, value.value)


def _constraint(binder: Binder, written: Written) -> core.Spatial:
    call = written.expression.call
    kind = calculus(str(call.name))
    for name in (name for choices in written.expression.relations for name in choices):
        if str(name).lower() not in kind.relations:
            names = kind.relations
            listed = ", ".join(names if len(names) < 30 else (*names[:3], "...", names[-1]))
            raise Error(f"{call.name} has no relation {name}; it has {listed}", name.place)
    relations = tuple(
        frozenset(str(name).lower() for name in choices or kind.relations)
        for choices in written.expression.relations
    )
    calls.check_keywords(call, ("plane", "axis"))
    if len(call.arguments) != kind.arity:
        raise Error(f"{call.name} relates {kind.arity} objects, not {len(call.arguments)}")
    bodies = tuple(binder.body(written.part(argument)) for argument in call.arguments)
    return constrain(kind, relations, bodies, binder.tolerance, calls.named_axes(written.part(call)))


def _call(binder: Binder, written: Written, name: syntax.Name) -> core.Formula | None:
    """None for a call that gives no formula."""
    if relation := find_relation(written.environment.scope, str(name)):
        calls.check_keywords(written.expression, ())
        passed = [written.part(argument) for argument in written.expression.arguments]
        return core.Named(str(name), _applied(binder, written, relation, passed), is_relation=True)
    match str(name):
        case "rises" | "falls":
            now = binder.formula(*calls.arguments(written, 1))
            now, before = (now, core.Not(now)) if str(name) == "rises" else (core.Not(now), now)
            edge = core.And((now, core.Next(before, past=True, in_edge=True)))
            return core.Named(str(name), edge, is_relation=True)
        case "known":
            term = binder.signals.sampled(calls.arguments(written, 1)[0], needs_value=True)
            return core.Known(term.term if isinstance(term, core.Received) else term)
        case "received":
            return _received(binder, *calls.arguments(written, 1))
        case "contains" | "matches":
            return texts.search(binder, written, str(name))
        case "is_ground":
            return core.Constant(binder.body(*calls.arguments(written, 1)).is_ground)
        case "every_axis":
            return _every_axis(binder, written)
    if str(name) in _NOT_CALLED:
        raise Error(f"{name} {_NOT_CALLED[str(name)]}", name.place)
    if str(name) not in calls.FUNCTIONS:
        raise unknown_call(written)
    return None


def _received(binder: Binder, written: Written) -> core.Formula:
    term = binder.signals.sampled(written)
    if not core.signals(term):
        raise Error("received takes a topic or a signal, not a constant")
    return core.Compare("!=", core.Received(term), algebra.ZERO)


def _every_axis(binder: Binder, written: Written) -> core.Formula:
    name, *objects = calls.arguments(written, 3, keywords=("plane", "axis"))
    name = name.as_passed()
    relation = find_relation(name.environment.scope, str(name.expression))
    if relation is None:
        raise Error("expected the name of a relation", name.expression.place)
    first, second = map(binder.body, objects)

    def given(body: Body) -> Written:
        return written.part(Given(written.expression.place, body))

    pairs = measures.slices(first, second, calls.named_axes(written) or shared_axes(first, second))
    return algebra.all_of(_applied(binder, written, relation, [given(a), given(b)]) for a, b in pairs)


def find_relation(scope: Scope, name: str) -> tuple[syntax.Definition, Scope] | None:
    for home in (scope, standard()):
        definition = home.definitions.get(name)
        if definition and definition.kind == "relation" and (home is scope or not name.startswith("_")):
            return definition, home
    return None


def _applied(
    binder: Binder, call: Written, relation: tuple[syntax.Definition, Scope], passed: list[Written]
) -> core.Formula:
    definition, home = relation
    if len(passed) != len(definition.parameters):
        expected = counted(len(definition.parameters), "argument")
        raise Error(f"{definition.name} takes {expected}, not {len(passed)}")
    if definition in call.environment.callers:
        raise Error(f"{definition.name} is defined in terms of itself")
    environment = Environment(
        home,
        dict(zip(map(str, definition.parameters), map(Written.as_passed, passed), strict=True)),
        callers=(*call.environment.callers, definition),
        homes=binder.top.homes,
    )
    return binder.formula(Written(definition.body, environment))


def unknown_call(written: Written) -> Error:
    name, scope = written.expression.name, written.environment.scope
    if definition := scope.definitions.get(str(name)):
        return Error(f"{name} is defined as a {definition.kind} and takes no arguments", name.place)
    known = [*calls.FUNCTIONS, *PREFIX_WORDS, *scope.definitions, *standard().definitions]
    hint = suggestion(str(name), (each for each in known if not each.startswith("_")))
    return Error(f"unknown function or relation {name}{hint}", name.place)
