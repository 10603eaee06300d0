"""The meaning of an expression that stands where a number must."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, cast

from qsl import core
from qsl.calculi import PARTS, SIDES, TILTS, algebra, collision, measures, shared_axes
from qsl.core.functions import HIGHEST_BIT
from qsl.errors import Error, suggestion
from qsl.language import calls, history, lists, syntax, texts
from qsl.language.durations import SECONDS, with_units
from qsl.language.environment import Written
from qsl.language.formulas import find_relation, unknown_call
from qsl.language.objects import found_by_columns

if TYPE_CHECKING:
    from qsl.language.binding import Binder

_HIGHEST_POWER = 16
_NOT_NUMBERS = {
    syntax.Slice: "a slice is not a number; reduce it with min, max, sum, mean or length",
    syntax.Text: 'a string is not a number; compare it with a text signal, as in mode == "idle"',
    syntax.Tuple: "expected one value here, not several",
}


def lower_term(binder: Binder, written: Written) -> core.Term:
    match written.expression:
        case syntax.Numeral(value=number):
            return core.Scalar(number)
        case syntax.Measured(amount=amount, unit=unit):
            return core.Scalar(_in_seconds(binder.number(written.part(amount)), unit))
        case syntax.Negative(operand=operand):
            return algebra.unary("neg", binder.term(written.part(operand)))
        case syntax.Arithmetic():
            return _arithmetic(binder, written)
        case syntax.Name():
            return _named(binder, written)
        case syntax.Index():
            return binder.signals.value(binder.routes.required(written), written.expression.place)
        case syntax.Field(base=base, parts=parts):
            return _field(binder, binder.routes.named(written.part(base)).resolved(), parts)
        case syntax.Quantifier(name=name) if str(name) not in lists.TRUTHS:
            return cast("core.Term", lists.quantifier(binder, written))
        case syntax.Call():
            return _call(binder, written)
    advice = _NOT_NUMBERS.get(type(written.expression))
    raise Error(advice) if advice else _not_a_number("formula")


def _arithmetic(binder: Binder, written: Written) -> core.Term:
    sign, right = written.expression.operator, written.part(written.expression.right)
    left = binder.term(written.part(written.expression.left))
    if sign == "^":
        return _power(left, binder.number(right))
    if sign == "-" and written.environment.is_standard:
        return algebra.subtract(left, binder.term(right))
    return algebra.binary(sign, left, binder.term(right))


def _field(binder: Binder, owner: Written, parts: tuple[str, ...]) -> core.Term:
    if isinstance(owner.expression, syntax.Name):
        return binder.term(owner.extended(parts))
    if len(parts) > 1 or parts[0] not in PARTS:
        raise Error(f"an object has no part {'.'.join(parts)}{suggestion(parts[0], PARTS)}")
    return binder.body(owner).part(parts[0])


def _in_seconds(amount: float, unit: str) -> float:
    # Dividing keeps 300ms equal to 0.3, which multiplying by 0.001 would not always do.
    size = SECONDS.get(unit, 1.0)
    return amount * size if size >= 1 else amount / round(1 / size)


def _not_a_number(kind: str) -> Error:
    hints = {"formula": "join formulas with and, or, iff", "object": "take a part of it, such as .x"}
    article = "an" if kind == "object" else "a"
    return Error(f"expected a number, but this is {article} {kind}; {hints.get(kind, 'give it arguments')}")


def _power(base: core.Term, exponent: float) -> core.Term:
    if isinstance(base, core.Scalar):
        return core.Scalar(math.pow(base.value, exponent))
    if exponent == 0.5:
        return core.Unary("sqrt", base)
    if not (1 <= abs(exponent) <= _HIGHEST_POWER and exponent == round(exponent)):
        raise Error(f"the power of a signal is 0.5, or a whole number up to {_HIGHEST_POWER} other than 0")
    product = algebra.combine("*", [base] * abs(round(exponent)))
    return product if exponent > 0 else core.Binary("/", algebra.ONE, product)


def _named(binder: Binder, written: Written) -> core.Term:
    name = written.expression
    head, *rest = name.parts
    if written.is_word("inf", "pi", "tolerance") and not binder.is_supplied(head):
        binder.signals.refuse_hidden(written)
        return core.Scalar({"inf": math.inf, "pi": math.pi, "tolerance": binder.tolerance}[head])
    if written.is_word("true", "false"):
        binder.signals.refuse_hidden(written)
        raise _not_a_number("formula")
    if definition := written.definition("const", "signal"):
        term = binder.term(written.resolved() if rest else written.body_of(definition))
        if definition.kind == "const" and not isinstance(term, core.Scalar):
            raise Error(f"const {head} reads a signal; define it with signal", definition.name.place)
        return term
    if not rest and (definition := written.definition("metric")):
        return core.AtEnd(binder.term(written.body_of(definition)), head)
    if not rest and (definition := written.definition("formula", "object")):
        raise _not_a_number(definition.kind)
    if definition := written.definition("object"):
        if len(rest) == 1 and rest[0] in PARTS and not (rest[0] in TILTS and binder.signals.has(str(name))):
            return binder.body(written.part(syntax.Name(name.place, (head,)))).part(rest[0])
        if isinstance(syntax.ungrouped(definition.body), syntax.Name):
            return binder.term(written.body_of(definition).as_passed().extended(tuple(rest)))
    return _undeclared(binder, written)


def _undeclared(binder: Binder, written: Written) -> core.Term:
    """A constant that the caller supplied, a part of an object found by its columns, or a signal."""
    name = written.expression
    if str(name) in binder.constants:
        return core.Scalar(float(binder.constants[str(name)]))
    if name.parts[-1] in PARTS and len(name.parts) > 1 and not binder.signals.has(str(name)):
        owner = syntax.Name(name.place, name.parts[:-1])
        if name.parts[-1] in SIDES or str(owner) == "ground" or found_by_columns(binder, owner):
            return binder.body(written.part(owner)).part(name.parts[-1])
    if not binder.signals.has(str(name)) and (constant := binder.signals.constant(str(name))) is not None:
        if isinstance(constant, str):
            raise Error(f"{name} is a string; compare it with a text signal")
        return core.Scalar(float(constant))
    return binder.signals.column(name, written.environment.scope.definitions)


def _call(binder: Binder, written: Written) -> core.Term:
    name = str(written.expression.name)
    if find_relation(written.environment.scope, name):
        raise _not_a_number("formula")
    if name not in calls.FUNCTIONS:
        raise unknown_call(written)
    return _built_in(binder, written, name)


def _built_in(binder: Binder, written: Written, name: str) -> core.Term:
    if name in calls.OF_ONE_NUMBER:
        return algebra.unary(cast(core.UnaryFunction, name), binder.term(*calls.arguments(written, 1)))
    if name in calls.OF_TWO_NUMBERS:
        return _of_two(cast(core.BinaryFunction, name), *map(binder.term, calls.arguments(written, 2)))
    if name in history.FUNCTIONS:
        return history.lower_history(binder, written, name)
    match name:
        case "if":
            condition, then, otherwise = calls.arguments(written, 3)
            return core.If(binder.formula(condition), binder.term(then), binder.term(otherwise))
        case "number":
            return texts.number(binder, written)
        case "min" | "max" | "hypot" | "sum" | "mean" | "length":
            return _of_several(binder, written, name)
        case "nonzero" | "valid":
            raise Error(f"{name} takes an array that is reduced, as in {calls.FUNCTIONS[name].usage}")
        case "time_to_collision":
            return collision.time_to_collision(*map(binder.body, calls.arguments(written, 2)))
        case "distance" | "clearance" | "gap" | "overhang" | "tolerance":
            return _measure(binder, written, name)
    raise _not_a_number(calls.FUNCTIONS[name].gives)


def _of_two(name: core.BinaryFunction, left: core.Term, right: core.Term) -> core.Term:
    if name == "bit" and isinstance(right, core.Scalar) and right.value not in range(HIGHEST_BIT + 1):
        raise Error(f"bits are numbered from 0 to {HIGHEST_BIT}")
    return algebra.binary(name, left, right)


def _of_several(binder: Binder, written: Written, name: Any) -> core.Term:
    """A function of several terms, or of an array's entries."""
    has_several = len(written.expression.arguments) > 1
    if has_several and name in ("min", "max", "sum", "mean"):
        _refuse_span(binder, written, name)
    if name == "hypot" or (has_several and name in ("min", "max")):
        return algebra.combine(name, list(map(binder.term, calls.arguments(written, 2, sys.maxsize))))
    return lists.reduced(binder, name, *calls.arguments(written, 1))


def _refuse_span(binder: Binder, call: Written, name: str) -> None:
    """`min(current, 2s)` reads as the least of the last two seconds, and would be current or 2."""
    given = [call.part(argument) for argument in call.expression.arguments]
    constants = [each for each in given if isinstance(binder.term(each), core.Scalar)]
    varying = [each for each in given if not isinstance(binder.term(each), core.Scalar)]
    if (spans := with_units(constants)) and with_units(varying) != varying:
        place, over_time = spans[0].expression.place, "integral" if name == "sum" else f"{name}_over"
        bound = "; to bound a signal that is in seconds, leave out the unit" if name in ("min", "max") else ""
        raise Error(f"{name} does not look back over {place.text}; {over_time}(x, SPAN) does{bound}", place)


def _measure(binder: Binder, written: Written, name: str) -> core.Term:
    first, second = map(binder.body, calls.arguments(written, 2, keywords=("plane", "axis")))
    axes = calls.named_axes(written) or shared_axes(first, second)
    if name == "tolerance":
        return measures.tolerance(first, second, axes, binder.tolerance)
    if name == "clearance":
        return measures.clearance(first, second, axes)
    measure = {"distance": measures.distance, "gap": measures.gap, "overhang": measures.overhang}
    return measure[name](first, second, axes)
