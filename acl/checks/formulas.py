"""Checks the QSL in `violated`, `satisfied` and `holds`, and ties its names to sensors and values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import qsl
from acl.checks.context import Context
from acl.checks.scope import Scope
from acl.engine.expressions import Constant, Expression, Invalid, Kind
from acl.engine.watch import FormulaTest, Watch
from acl.language.definitions import Definition
from acl.language.syntax import Code, String, Symbol
from qsl import core
from qsl.core.monitorability import can_settle
from qsl.errors import Diagnostic, Error, Place, Source, suggestion
from qsl.traces import Names, fold

ConstantOf: TypeAlias = Callable[[Definition, Place | None], Expression]

_NEVER = {
    "satisfied": "no run can satisfy this formula before it ends, so the test can never hold; "
    "bound the formula in time, or use (violated ...)",
    "violated": "no run can violate this formula before it ends, so the test can never hold; "
    "bound the formula in time, or use (satisfied ...)",
}


class _Constants(Mapping[str, float]):
    """Numbers, found as signals are: `top_speed` in a formula is ACL's `top-speed`."""

    def __init__(self, by_folded: Mapping[str, float]) -> None:
        self._by_folded = by_folded

    def __getitem__(self, name: str) -> float:
        return self._by_folded[fold(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_folded)

    def __len__(self) -> int:
        return len(self._by_folded)


def formula_test(
    context: Context, constant: ConstantOf, question: str, node: Code, scope: Scope, place: Place | None
) -> FormulaTest:
    definitions = context.in_sight(node, scope).values()
    values = {fold(each.name): constant(each, place) for each in definitions if each.kind == "constant"}
    values |= {fold(name): value for name, value in scope.visible_from(node).items()}
    bound = _bound(context, node, scope, *_vocabulary(context, values))
    _require_answerable(question, bound.root, node, place)
    watch = Watch(bound, question, must_last=not context.has_run)
    inputs = {name: values.get(name) or context.sensor(name, node.place) for name in watch.signals}
    for name, source in inputs.items():
        if source is None:
            raise Error(f"{name} is not one of the robot's sensors", node.place)
    return FormulaTest(watch, {name: each or Invalid(place) for name, each in inputs.items()}, place)


def _vocabulary(context: Context, values: Mapping[str, Expression]) -> tuple[Names, _Constants]:
    """What a formula may read as signals, and as constants."""
    numbers = {
        name: value.constant
        for name, value in values.items()
        if isinstance(value, Constant) and value.kind is Kind.NUMBER
    }
    sensors = [name for name in context.sensors.all if fold(name) not in values]
    names = Names([*sensors, *(name for name in values if name not in numbers)], owner="the robot")
    return names, _Constants(numbers)


def _require_answerable(question: str, root: core.Formula, node: Code, place: Place | None) -> None:
    if question == "holds" and core.looks_ahead(root):
        advice = "use (violated ...) or (satisfied ...)"
        raise Error(f"holds needs a formula with no future operator; {advice}", node.place)
    if question != "holds" and not can_settle(root, question == "satisfied"):
        raise Error(_NEVER[question], place)


def _bound(context: Context, node: Code, scope: Scope, names: Names, constants: _Constants) -> core.Bound:
    if isinstance(node, Symbol):
        definition = context.definition(node, scope)
        if definition is None or definition.formula is None:
            near = suggestion(node.name, context.names(node, scope, "formula"))
            raise Error(f"no loaded .qsl file has a formula {node.name}{near}", node.place)
        try:
            return definition.formula.bind(names, constants)
        except Error as error:
            raise Error.of(
                [*error.diagnostics, Diagnostic(f"{node.name} is used here", node.place)]
            ) from None
    if not isinstance(node, String):
        raise Error("expected a formula: its name, or QSL in a string", node.place)
    # The text may use the definitions of any one loaded file; the latest is tried first.
    specifications = () if scope.sees_only_library(node) else context.specifications
    errors = []
    for parse in [each.formula for each in reversed(specifications)] or [qsl.formula]:
        try:
            return parse(contents(node)).bind(names, constants)
        except Error as error:
            errors.append(error)
    raise errors[0]


def contents(node: String) -> Place:
    place = node.place
    if place is not None and place.text[1:-1] == node.value:
        return Place(place.source, place.start + 1, place.end - 1)
    # Escapes shift the columns, so mistakes are shown in the string's value.
    return Place(Source(f"{place}: in the string", node.value), 0, len(node.value))
