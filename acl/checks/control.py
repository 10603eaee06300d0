"""Checks each built-in form other than `initiate`. A rule gives None for a form of the wrong shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from acl.checks.context import Context, split
from acl.checks.facts import SUCCEEDS, FormFields, excerpt, facts, outcomes_of, sequence, unmatched
from acl.checks.scope import Received, Scope
from acl.checks.values import ExpressionChecker, common_kind, outcome_name, require_possible
from acl.engine import forms
from acl.engine.expressions import Constant, Expression, Kind, Reads, Slot, Variable
from acl.engine.forms import FAILURE, TIMEOUT, Form
from acl.language.syntax import Code, Keyword, List, Symbol
from acl.language.vocabulary import RESERVED_VALUES
from qsl.errors import Error


@dataclass
class Site:
    """One form as written, and what its rule needs to check the parts."""

    name: str
    node: Code
    scope: Scope
    before: frozenset[str]  # the outcomes that the form before it can have
    context: Context
    values: ExpressionChecker
    steps: Callable[[Sequence[Code], Scope, frozenset[str]], list[Form]]

    def __post_init__(self) -> None:
        self.own = self.scope.owning()

    def body(self, nodes: Sequence[Code]) -> Form:
        return sequence(self.steps(nodes, self.scope, SUCCEEDS), self.node.place)

    def facts(self, outcomes: Iterable[str], *parts: Form | Expression | None) -> FormFields:
        label = self.name if any(isinstance(part, Form) for part in parts) else excerpt(self.node)
        return facts(label, self.node.place, outcomes, parts, self.own.memories)


def pair(node: Code, shape: str) -> Sequence[Code]:
    if not isinstance(node, List) or len(node.code) != 2:
        raise Error(f"expected {shape}", node.place)
    return node.code


def _finish(site: Site, arguments: Sequence[Code]) -> Form | None:
    if len(arguments) != 1:
        return None
    outcome = outcome_name(arguments[0])
    return forms.Finish(outcome, **site.facts({outcome}))


def _log(site: Site, arguments: Sequence[Code]) -> Form:
    values = tuple(site.values.check(argument, site.own) for argument in arguments)
    return forms.Log(values, **site.facts(SUCCEEDS, *values))


def _wait(site: Site, arguments: Sequence[Code]) -> Form | None:
    if len(arguments) != 1:
        return None
    seconds = site.values.seconds(arguments[0], site.own)
    return forms.Wait(seconds, **site.facts(SUCCEEDS, seconds))


def _wait_until(site: Site, arguments: Sequence[Code]) -> Form | None:
    if len(arguments) != 1:
        return None
    timer = Slot()
    test = site.values.check(arguments[0], replace(site.own, timer=timer), Kind.TEST)
    return forms.WaitUntil(test, timer, **site.facts(SUCCEEDS, test))


def _conditional(site: Site, arguments: Sequence[Code]) -> Form:
    received = Received(Slot(), site.before)
    tests: list[Expression] = []
    bodies = []
    for index, clause in enumerate(arguments, 1):
        if not isinstance(clause, List) or not clause.code:
            raise Error("expected a clause: (TEST FORM...)", clause.place)
        if clause.head != "else":
            tests.append(site.values.check(clause.code[0], replace(site.own, received=received), Kind.TEST))
        else:
            tests.append(Constant(True, clause.place))
            if index != len(arguments):
                site.context.complain("else must be the last clause", clause.place)
        bodies.append(sequence(site.steps(clause.code[1:], site.scope, SUCCEEDS), clause.place))
    receives = any(Reads.OUTCOME in test.reads for test in tests)
    stands = unmatched(tests, received if receives else Received(received.slot, SUCCEEDS))
    known = site.facts(stands | outcomes_of(bodies), *tests, *bodies)
    clauses = tuple(zip(tests, bodies, strict=True))
    return forms.Conditional(clauses, received=received.slot if receives else None, **known)


def _branches(site: Site, arguments: Sequence[Code]) -> Form | None:
    is_race = site.name == "race"
    if is_race and not arguments:
        return None
    branches = tuple([site.body([argument]) for argument in arguments])
    users: dict[str, Code] = {}
    for written, branch in zip(arguments, branches, strict=True):
        for actuator in sorted(branch.actuators):
            if actuator in users:
                message = f"two branches of this {site.name} can use the actuator {actuator}"
                site.context.complain(f"{message}; the other is at {users[actuator].place}", written.place)
            users.setdefault(actuator, written)
    outcomes = outcomes_of(branches) if branches else SUCCEEDS
    return forms.Parallel(branches, is_race, **site.facts(outcomes, *branches))


def _repeat(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    if site.values.is_expression(site.context.expanded(arguments[0], site.scope), site.scope):
        count, body = site.values.count(arguments[0], site.own, 0), site.body(arguments[1:])
        return forms.Repeat(count, body, **site.facts(body.outcomes | SUCCEEDS, count, body))
    body = site.body(arguments)
    return forms.Repeat(None, body, **site.facts(body.outcomes - SUCCEEDS, body))


def _retry(site: Site, arguments: Sequence[Code]) -> Form | None:
    names: Sequence[Code] | None = None
    match arguments:
        case [written, Keyword(key="on"), List(code=names), *rest]:
            pass
        case [written, *rest] if not (rest and isinstance(rest[0], Keyword)):
            pass
        case _:
            return None
    count, body = site.values.count(written, site.own, 1), site.body(rest)
    for name in names or ():
        with site.context.noting():
            require_possible(name, body.outcomes)
    is_any = names is None or any(isinstance(name, Keyword) and name.key == FAILURE for name in names)
    only = None if is_any else frozenset(map(outcome_name, names or ()))
    return forms.Retry(count, only, body, **site.facts(body.outcomes, count, body))


def _for_each(site: Site, arguments: Sequence[Code]) -> Form | None:
    match arguments:
        case [List(code=[Symbol() | List() as written, List(code=entries)]), *rest]:
            names = written.code if isinstance(written, List) else (written,)
            return _bind(site, names, [_row(site, entry, len(names)) for entry in entries], rest)
    return None


def _row(site: Site, entry: Code, width: int) -> Sequence[Code]:
    """One entry of a for-each. With one name, it needs no parentheses of its own."""
    if isinstance(entry, List) and len(entry.code) == width:
        name, _ = split(entry)
        definition = site.context.definition(name, site.scope) if name else None
        if width > 1 or definition is None or definition.kind not in ("function", "macro"):
            return entry.code
    if width != 1:
        raise Error(f"expected an entry of {width} values, one for each name", entry.place)
    return [entry]


def _let(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments or not isinstance(arguments[0], List):
        return None
    pairs = [pair(binding, "(NAME EXPR)") for binding in arguments[0].code]
    return _bind(site, [name for name, _ in pairs], [[value for _, value in pairs]], arguments[1:])


def _bind(site: Site, names: Sequence[Code], rows: Sequence[Sequence[Code]], rest: Sequence[Code]) -> Form:
    table = tuple(tuple(site.values.check(entry, site.own) for entry in row) for row in rows)
    symbols: dict[tuple[str, object], Symbol] = {}
    for name in names:
        if not isinstance(name, Symbol) or name.key in RESERVED_VALUES:
            raise Error("expected a name to bind", name.place)
        if (name.key, name.origin) in symbols:
            raise Error(f"{name.name} is bound twice", name.place)
        symbols[name.key, name.origin] = name
    variables = tuple(
        Variable(symbol.name, common_kind([row[index] for row in table]), symbol.place)
        for index, symbol in enumerate(symbols.values())
    )
    body = replace(site, scope=site.scope.binding(list(symbols.values()), variables)).body(rest)
    known = site.facts(body.outcomes if table else SUCCEEDS, body, *(entry for row in table for entry in row))
    return forms.ForEach(variables, table, body, **known)


def _with_timeout(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    seconds, body = site.values.seconds(arguments[0], site.own), site.body(arguments[1:])
    return forms.Timeout(seconds, body, **site.facts(body.outcomes | {TIMEOUT}, seconds, body))


def _with_interrupt(site: Site, arguments: Sequence[Code]) -> Form | None:
    at_most = None
    match arguments:
        case [List(code=[written, Keyword(key="at-most"), most, *handling]), *rest]:
            at_most = site.values.count(most, site.own, 0)
        case [List(code=[written, *handling]), *rest] if not (handling and isinstance(handling[0], Keyword)):
            pass
        case _:
            return None
    test = site.values.check(written, site.own, Kind.TEST)
    handler, body = site.body(handling), site.body(rest)
    outcomes = body.outcomes | (handler.outcomes - SUCCEEDS) | ({FAILURE} if at_most else set())
    return forms.Interrupt(test, at_most, handler, body, **site.facts(outcomes, test, at_most, handler, body))


def _unwind_protect(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    body = site.body(arguments[:1])
    cleanups = tuple(site.steps(arguments[1:], site.scope, body.outcomes))
    return forms.Protect(body, cleanups, **site.facts(body.outcomes, body, *cleanups))


RULES: dict[str, Callable[[Site, Sequence[Code]], Form | None]] = {
    "sequence": Site.body,
    "finish": _finish,
    "log": _log,
    "wait": _wait,
    "wait-until": _wait_until,
    "conditional": _conditional,
    "parallel": _branches,
    "race": _branches,
    "repeat": _repeat,
    "retry": _retry,
    "for-each": _for_each,
    "let": _let,
    "with-timeout": _with_timeout,
    "with-interrupt": _with_interrupt,
    "unwind-protect": _unwind_protect,
}
