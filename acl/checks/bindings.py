"""Checks the forms that name values or change them."""

from __future__ import annotations

from collections.abc import Sequence

from acl.checks.context import split
from acl.checks.facts import ANY_OUTCOME, SUCCEEDS
from acl.checks.lists import entry_kinds, require_order
from acl.checks.scope import bindings, distinct_names
from acl.checks.site import Rule, Site
from acl.checks.values import common_kind
from acl.engine import forms
from acl.engine.expressions import Kind, Stored, Variable
from acl.engine.forms import SUCCESS, Form
from acl.language.syntax import Code, List, Symbol
from acl.language.vocabulary import FUNCTIONS, RESERVED_VALUES
from qsl.errors import Error, suggestion
from qsl.wording import counted


def _variables(symbols: Sequence[Symbol], kinds: Sequence[Kind]) -> tuple[Variable, ...]:
    return tuple(Variable(each.name, kind, each.place) for each, kind in zip(symbols, kinds, strict=True))


def _for_each(site: Site, arguments: Sequence[Code]) -> Form | None:
    match arguments:
        case [List(code=[Symbol() | List() as written, Symbol() | List() as source]), *rest]:
            names = distinct_names(written.code if isinstance(written, List) else (written,))
        case _:
            return None
    if isinstance(source, List) and not _is_call(site, source):
        rows = [_row(site, entry, len(names)) for entry in source.code]
        return _bind(site, names, rows, rest)
    unpacks = isinstance(written, List)
    items = site.values.argument(source, site.own, Kind.LIST)
    variables = _variables(names, entry_kinds(items, names, unpacks))
    body = site.binding(names, variables).body(rest)
    return forms.ForEachInList(
        variables, items, unpacks, body, **site.facts(body.outcomes | SUCCEEDS, body, items)
    )


def _is_call(site: Site, node: List) -> bool:
    """Whether this computes a list. Entries written out begin with a value, which no function is."""
    name, _ = split(node)
    if name is None or name.key in RESERVED_VALUES or site.scope.find(name):
        return False
    definition = site.context.definition(name, site.scope)
    if definition and definition.kind in ("constant", "variable"):
        return False
    is_function = definition.kind in ("function", "macro") if definition else name.key in FUNCTIONS
    return is_function and site.context.sensors.find(name.name, name.place) is None


def _row(site: Site, entry: Code, width: int) -> Sequence[Code]:
    """One entry of a for-each. With one name, it needs no parentheses of its own."""
    if isinstance(entry, List) and len(entry.code) == width and (width > 1 or not _is_call(site, entry)):
        return entry.code
    if width != 1:
        raise Error(f"expected an entry of {width} values, one for each name", entry.place)
    return [entry]


def _let(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments or not isinstance(arguments[0], List):
        return None
    pairs, rest = bindings(arguments[0]), arguments[1:]
    return _bind(site, distinct_names([name for name, _ in pairs]), [[value for _, value in pairs]], rest)


def _let_star(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments or not isinstance(arguments[0], List):
        return None
    inner, steps = site, []
    for name, written in bindings(arguments[0]):
        value = site.values.check(written, inner.own)
        (variable,) = _variables([name], [value.kind])
        steps.append(forms.Binding(variable, value, tuple(inner.own.memories)))
        inner = inner.binding([name], [variable])
    body = inner.body(arguments[1:])
    site.own.memories[:] = [memory for step in steps for memory in step.memories]
    known = site.facts(body.outcomes, body, *(step.value for step in steps), results=body.results)
    return forms.LetStar(tuple(steps), body, **known)


def _bind(site: Site, names: Sequence[Symbol], rows: Sequence[Sequence[Code]], rest: Sequence[Code]) -> Form:
    table = tuple(tuple(site.values.check(entry, site.own) for entry in row) for row in rows)
    kinds = [common_kind(row[index].kind for row in table) for index in range(len(names))]
    variables = _variables(names, kinds)
    body = site.binding(names, variables).body(rest)
    entries = [entry for row in table for entry in row]
    outcomes, results = (body.outcomes, body.results) if table else (SUCCEEDS, None)
    return forms.ForEach(variables, table, body, **site.facts(outcomes, body, *entries, results=results))


def _with_result(site: Site, arguments: Sequence[Code]) -> Form | None:
    match arguments:
        case [List(code=listed), written, *rest]:
            names, activity = distinct_names(listed), site.body([written])
        case _:
            return None
    kinds = [Kind.ANY] * len(names)
    with site.context.noting():
        kinds = _result_kinds(activity, names, written)
    variables = _variables(names, kinds)
    body = site.binding(names, variables).body(rest)
    known = site.facts((activity.outcomes - SUCCEEDS) | body.outcomes, activity, body, results=body.results)
    return forms.WithResult(variables, activity, body, **known)


def _result_kinds(activity: Form, names: Sequence[Symbol], written: Code) -> list[Kind]:
    if ANY_OUTCOME in activity.outcomes:
        return [Kind.ANY] * len(names)
    if SUCCESS not in activity.outcomes:
        raise Error("this can never succeed, so it has no results", written.place)
    inner = activity.activity if isinstance(activity, forms.Initiate) else activity
    own_names = inner.skill.results if isinstance(inner, forms.SkillCall) else ()
    shapes = [shape or () for shape in activity.results]
    if wrong_counts := {len(shape) for shape in shapes} - {len(names)}:
        listed = f" ({', '.join(own_names)})" if own_names else ""
        given = counted(min(wrong_counts), "result") + listed
        raise Error(f"this can succeed with {given}, but with-result names {len(names)}", written.place)
    require_order(names, own_names, "the results")
    return [common_kind(shape[index] for shape in shapes) for index in range(len(names))]


def _set(site: Site, arguments: Sequence[Code]) -> Form | None:
    match arguments:
        case [Symbol() as name, written]:
            definition = site.context.definition(name, site.scope)
        case _:
            return None
    if site.scope.find(name):
        raise Error(f"{name.name} is a parameter or a local name here, and cannot be set", name.place)
    if definition is None or definition.kind != "variable":
        near = suggestion(name.name, site.context.names(name, site.scope, "variable"))
        advice = near or f"; write (define-variable {name.name} EXPR) at the top level"
        raise Error(f"{name.name} is not a variable{advice}", name.place)
    variable = site.values.variable(definition, name.place)
    value = site.values.argument(written, site.own, variable.kind)
    key = variable.name if isinstance(variable, Stored) else name.name
    return forms.Assign(key, value, **site.facts(SUCCEEDS, value))


RULES: dict[str, Rule] = {
    "for-each": _for_each,
    "let": _let,
    "let*": _let_star,
    "with-result": _with_result,
    "set!": _set,
}
