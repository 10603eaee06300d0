"""Checks programs and their forms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from acl import forms, limits
from acl.checks.context import Context, LimitError, Needs, split
from acl.checks.values import Values, common_kind, outcome_name, require_possible
from acl.definitions import Definition
from acl.expressions import Constant, Expression, Fault, Frame, Invalid, Kind, Reads, Slot, Variable
from acl.forms import FAILURE, SUCCESS, TIMEOUT, Condition, Form
from acl.scope import Received, Scope, require_arguments, require_count
from acl.syntax import Code, Keyword, List, Symbol, show
from acl.vocabulary import DEFINING_FORMS, FORMS, RESERVED_VALUES
from qsl.errors import Error, Place, suggestion

_SUCCEEDS = frozenset({SUCCESS})
_UNCHECKED = frozenset({SUCCESS, ""})  # the outcomes of a form with a mistake in it
_LABEL_WIDTH = 60


class Programs:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.values = Values(context)
        self.needs: dict[Definition, Needs] = {}
        self._checked: dict[Definition, forms.Program] = {}

    def program(self, definition: Definition, used_at: Place | None) -> forms.Program:
        context = self.context
        if definition not in self._checked:
            with context.inside(definition, used_at):
                outer, context.needs = context.needs, self.needs.setdefault(definition, Needs())
                try:
                    self._checked[definition] = self._program(definition)
                finally:
                    context.needs = outer
        return self._checked[definition]

    def _program(self, definition: Definition) -> forms.Program:
        scope = Scope(definition.in_library)
        variables: list[Variable] = []
        defaults: list[Expression | None] = []
        for parameter in definition.parameters:
            default = parameter.default and self.values.argument(parameter.default, scope, Kind.ANY)
            if scope.memories:
                self.context.complain("a default is taken once, so it cannot have memory", parameter.place)
                scope.memories.clear()
            kind = default.kind if default and default.kind is not Kind.READING else Kind.ANY
            variables.append(Variable(parameter.name, kind, parameter.place, is_parameter=True))
            defaults.append(default)
            scope = scope.binding([Symbol(parameter.name)], variables[-1:])
        declared: list[Code] = []
        body = self.body(definition.body, scope, definition.place, declared)
        for index, (variable, default) in enumerate(zip(variables, defaults, strict=True)):
            if default is not None:
                defaults[index] = self._tried(self.values.narrowed, default, variable.kind, default.place)
        received = Received(Slot(), body.outcomes)
        conditions = self._conditions(declared, replace(scope, received=received))
        for _, test in conditions:
            if Reads.OUTCOME in test.reads and Reads.WORLD in test.reads:
                self.context.complain("one test of terminate-on cannot mix outcomes with sensors", test.place)
        renames = tuple(each for each in conditions if Reads.OUTCOME in each.test.reads)
        watched = tuple(each for each in conditions if Reads.OUTCOME not in each.test.reads)
        outcomes = _unmatched([test for _, test in renames], received) | {name for name, _ in conditions}
        return forms.Program(
            *(definition.name, definition.place, tuple(variables), tuple(defaults), body, watched, renames),
            *(outcomes, tuple(scope.memories), scope.timer, received.slot),
        )

    def _tried(self, check: Callable[..., Any], *arguments: object) -> Any:
        """The result of a check, or None once its mistake has been noted."""
        try:
            return check(*arguments)
        except Error as error:
            self.context.report(*error.diagnostics)
            return None

    def body(
        self, nodes: Sequence[Code], scope: Scope, place: Place | None, declared: list[Code] | None = None
    ) -> Form:
        """Forms in order. At the top of a program, `declared` gathers the clauses of its terminate-on."""
        steps = self._steps(nodes, scope, _SUCCEEDS, declared)
        if len(steps) == 1 and steps[0].received is None:
            return steps[0]
        outcomes = set(steps[-1].outcomes if steps else _SUCCEEDS)
        for step, following in pairwise(steps):
            if following.received is None:
                outcomes |= step.outcomes - _SUCCEEDS
        return forms.Sequence(tuple(steps), **_facts("sequence", place, outcomes, steps))

    def _steps(
        self, nodes: Sequence[Code], scope: Scope, before: frozenset[str], declared: list[Code] | None = None
    ) -> list[Form]:
        steps: list[Form] = []
        for node in nodes:
            if step := self._step(node, scope, steps[-1].outcomes if steps else before, declared):
                steps.append(step)
        return steps

    def _step(
        self, written: Code, scope: Scope, before: frozenset[str], declared: list[Code] | None
    ) -> Form | None:
        self.context.descend(written.place)
        try:
            node = self.context.expanded(written, scope)
            if node is not written:
                with self.context.expanding(written.place):
                    return self._step(node, scope, before, declared)
            name, arguments = split(node)
            if name and name.key == "terminate-on" and declared is not None:
                declared += arguments
                return None
            if name and name.key == "conditional":
                return self._conditional(node, arguments, scope, before)
            return self._form(node, scope)
        except Error as error:
            self.context.report(*error.diagnostics)
            return Form(label="", place=written.place, outcomes=_UNCHECKED)
        finally:
            self.context.ascend()

    def _one(self, node: Code, scope: Scope) -> Form:
        return self.body([node], scope, node.place)

    def _form(self, node: Code, scope: Scope) -> Form:
        name, arguments = split(node)
        if name is None:
            raise Error("expected a form, such as (initiate ...) or (wait 1)", node.place)
        if name.key not in FORMS or self.context.definition(name, scope):
            return self._initiate(node, node, (), scope)
        values, own = self.values, scope.owning()

        def facts(outcomes: Iterable[str], *parts: Form | Expression | None) -> dict[str, Any]:
            label = name.key if any(isinstance(part, Form) for part in parts) else _label(node)
            return _facts(label, node.place, outcomes, parts, own)

        def body(nodes: Sequence[Code]) -> Form:
            return self.body(nodes, scope, node.place)

        match name.key, *arguments:
            case ("initiate" | "run-to-completion", activity):
                return self._initiate(node, activity, (), scope)
            case ("initiate", activity, List(head="termination-conditions") as conditions):
                return self._initiate(node, activity, conditions.code[1:], scope)
            case ("initiate", activity, other) if (
                conditions := self.context.expanded(other, scope)
            ) is not other:
                with self.context.expanding(other.place):
                    return self._one(List((name, activity, conditions), place=node.place), scope)
            case ("sequence", *_):
                return body(arguments)
            case ("finish", outcome):
                return forms.Finish(outcome_name(outcome), **facts({outcome_name(outcome)}))
            case ("log", *_):
                logged = tuple(values.check(argument, own) for argument in arguments)
                return forms.Log(logged, **facts(_SUCCEEDS, *logged))
            case ("wait", written):
                seconds = values.seconds(written, own)
                return forms.Wait(seconds, **facts(_SUCCEEDS, seconds))
            case ("wait-until", written):
                own = replace(own, timer=Slot())
                test = values.check(written, own, Kind.TEST)
                return forms.WaitUntil(test, own.timer, **facts(_SUCCEEDS, test))
            case ("parallel", *_) | ("race", _, *_):
                branches = tuple(self._one(argument, scope) for argument in arguments)
                self._require_apart(name.key, branches)
                outcomes = _outcomes(branches) if branches else _SUCCEEDS
                return forms.Parallel(branches, name.key == "race", **facts(outcomes, *branches))
            case ("repeat", first, *rest):
                if values.is_expression(self.context.expanded(first, scope), scope):
                    count, inner = values.count(first, own, 0), body(rest)
                    return forms.Repeat(count, inner, **facts(inner.outcomes | _SUCCEEDS, count, inner))
                inner = body(arguments)
                return forms.Repeat(None, inner, **facts(inner.outcomes - _SUCCEEDS, inner))
            case ("retry", written, Keyword(key="on"), List(code=names), *rest):
                count, inner = values.count(written, own, 1), body(rest)
                for each in names:
                    self._tried(require_possible, each, inner.outcomes)
                is_any = any(isinstance(each, Keyword) and each.key == FAILURE for each in names)
                only = None if is_any else frozenset(map(outcome_name, names))
                return forms.Retry(count, only, inner, **facts(inner.outcomes, count, inner))
            case ("retry", written, *rest) if not (rest and isinstance(rest[0], Keyword)):
                count, inner = values.count(written, own, 1), body(rest)
                return forms.Retry(count, None, inner, **facts(inner.outcomes, count, inner))
            case ("for-each", List(code=(Symbol() | List() as names, List(code=entries))), *rest):
                symbols = names.code if isinstance(names, List) else (names,)
                rows = [_row(entry, len(symbols), values, scope) for entry in entries]
                return self._bind(node, symbols, rows, rest, scope)
            case ("let", List(code=bindings), *rest):
                pairs = [_pair(binding, "(NAME EXPR)") for binding in bindings]
                return self._bind(
                    node, [pair[0] for pair in pairs], [[pair[1] for pair in pairs]], rest, scope
                )
            case ("with-timeout", written, *rest):
                seconds, inner = values.seconds(written, own), body(rest)
                return forms.Timeout(seconds, inner, **facts(inner.outcomes | {TIMEOUT}, seconds, inner))
            case ("with-interrupt", List(code=(written, *handling)), *rest):
                test, at_most = values.check(written, own, Kind.TEST), None
                match handling:
                    case (Keyword(key="at-most"), most, *handling):
                        at_most = values.count(most, own, 0)
                handler, inner = body(handling), body(rest)
                outcomes = inner.outcomes | (handler.outcomes - _SUCCEEDS) | ({FAILURE} if at_most else set())
                return forms.Interrupt(
                    test, at_most, handler, inner, **facts(outcomes, test, at_most, handler, inner)
                )
            case ("unwind-protect", protected, *rest):
                inner = self._one(protected, scope)
                cleanups = tuple(self._steps(rest, scope, inner.outcomes))
                return forms.Protect(inner, cleanups, **facts(inner.outcomes, inner, *cleanups))
        raise Error(_misuse(name.key, arguments), node.place)

    def _initiate(self, node: Code, written: Code, clauses: Sequence[Code], scope: Scope) -> Form:
        context = self.context
        scope = replace(scope, timer=Slot())
        own = scope.owning()
        conditions = self._conditions(clauses, own)
        tests = [test for _, test in conditions]
        named = {outcome for outcome, _ in conditions}
        activity = context.expanded(written, scope)
        name, arguments = split(activity)
        definition = name and context.definition(name, scope)
        if name and definition and definition.kind == "program":
            inner = self._tried(self._call, definition, activity, arguments, scope)
        elif name and name.key in context.actions:
            return self._primitive(context.actions[name.key], activity, arguments, conditions, own)
        elif name is None or name.key in FORMS:
            inner = self._one(written, scope)
        else:
            context.complain(self._not_an_activity(name, scope), name.place)
            inner = None
        inner = inner or Form(label="", place=node.place, outcomes=_UNCHECKED)
        is_plain_call = isinstance(inner, forms.Call) and not conditions
        if is_plain_call and not any(each and Reads.WORLD in each.reads for each in inner.arguments):
            return inner  # nothing reads this initiate's `elapsed`
        facts = _facts("initiate", node.place, inner.outcomes | named, [inner, *tests], own)
        return forms.Initiate(inner, conditions, scope.timer, **facts)

    def _not_an_activity(self, name: Symbol, scope: Scope) -> str:
        if self.values.is_expression(name, scope):
            return f"{name.name} gives a value, but a form or an activity is needed here"
        known = [*FORMS, *self.context.robot.actions, *self.context.names(name, scope, "program", "macro")]
        return f"unknown form or activity {name.name}{suggestion(name.name, known)}"

    def _primitive(
        self, name: str, node: Code, nodes: Sequence[Code], conditions: tuple[Condition, ...], own: Scope
    ) -> Form:
        action = self.context.robot.actions[name]
        parameters = tuple(action.parameters)
        arguments = tuple(self.values.argument(each, own) for each in nodes)
        signature = f"({' '.join([name, *parameters])})"
        self._tried(require_count, name, signature, len(nodes), len(parameters), len(parameters), node.place)
        bounds = tuple(action.limits.get(parameter, (-math.inf, math.inf)) for parameter in parameters)
        for written, value, parameter, (low, high) in zip(nodes, arguments, parameters, bounds, strict=False):
            if isinstance(value, Constant) and not low <= value.constant <= high:
                allowed = f"the limits of {name}'s {parameter}, {show(low)} to {show(high)}"
                self.context.complain(f"{show(value.constant)} is outside {allowed}", written.place)
        parts = [*arguments, *(test for _, test in conditions)]
        facts = _facts(_label(node), node.place, (outcome for outcome, _ in conditions), parts, own)
        is_steady = not any(Reads.WORLD in argument.reads for argument in arguments)
        return forms.Primitive(
            *(name, action.actuator, arguments, parameters, bounds, is_steady, conditions, own.timer),
            **facts | {"actuators": frozenset({action.actuator})},
        )

    def _call(self, definition: Definition, node: Code, nodes: Sequence[Code], scope: Scope) -> Form:
        program = self.program(definition, node.place)
        self.context.needs.programs.append(definition)
        self._tried(require_arguments, definition, len(nodes), node.place)
        own = scope.owning()
        arguments = [
            self.values.argument(nodes[index], own, parameter.kind) if index < len(nodes) else None
            for index, parameter in enumerate(program.parameters)
        ]
        return call(program, arguments, _label(node), node.place, own)

    def _conditions(self, clauses: Sequence[Code], scope: Scope) -> tuple[Condition, ...]:
        found = []
        for clause in clauses:
            pair = self._tried(_pair, clause, "(OUTCOME TEST)")
            test = self.values.check(pair[1], scope, Kind.TEST) if pair else Invalid(clause.place)
            found.append(Condition((pair and self._tried(outcome_name, pair[0])) or "", test))
        return tuple(found)

    def _conditional(self, node: Code, nodes: Sequence[Code], scope: Scope, before: frozenset[str]) -> Form:
        received = Received(Slot(), before)
        own = replace(scope.owning(), received=received)
        clauses: list[tuple[Expression, Form]] = []
        for clause in nodes:
            if not isinstance(clause, List) or not clause.code:
                raise Error("expected a clause: (TEST FORM...)", clause.place)
            if clause.head != "else":
                test = self.values.check(clause.code[0], own, Kind.TEST)
            else:
                test = Constant(True, clause.place)
                if clause is not nodes[-1]:
                    self.context.complain("else must be the last clause", clause.place)
            clauses.append((test, self.body(clause.code[1:], scope, clause.place)))
        tests = [test for test, _ in clauses]
        receives = any(Reads.OUTCOME in test.reads for test in tests)
        stands = _unmatched(tests, received if receives else Received(received.slot, _SUCCEEDS))
        outcomes = stands | _outcomes(body for _, body in clauses)
        facts = _facts("conditional", node.place, outcomes, [part for pair in clauses for part in pair], own)
        return forms.Conditional(tuple(clauses), received=received.slot if receives else None, **facts)

    def _bind(
        self,
        node: Code,
        names: Sequence[Code],
        rows: Sequence[Sequence[Code]],
        rest: Sequence[Code],
        scope: Scope,
    ) -> Form:
        own = scope.owning()
        table = tuple(tuple(self.values.check(entry, own) for entry in row) for row in rows)
        symbols: dict[tuple[str, object], Symbol] = {}
        for name in names:
            if not isinstance(name, Symbol) or name.key in RESERVED_VALUES:
                raise Error("expected a name to bind", name.place)
            if symbols.setdefault((name.key, name.origin), name) is not name:
                raise Error(f"{name.name} is bound twice", name.place)
        variables = tuple(
            Variable(symbol.name, common_kind([row[index] for row in table]), symbol.place)
            for index, symbol in enumerate(symbols.values())
        )
        inner = self.body(rest, scope.binding(list(symbols.values()), variables), node.place)
        parts = [inner, *(entry for row in table for entry in row)]
        label = node.head if isinstance(node, List) else None
        outcomes = inner.outcomes if table else _SUCCEEDS
        return forms.ForEach(variables, table, inner, **_facts(label or "", node.place, outcomes, parts, own))

    def _require_apart(self, name: str, branches: Sequence[Form]) -> None:
        users: dict[str, Form] = {}
        for branch in branches:
            for actuator in sorted(branch.actuators):
                if (first := users.setdefault(actuator, branch)) is not branch:
                    other = f"; the other is at {first.place}" if first.place else ""
                    message = f"two branches of this {name} can use the actuator {actuator}{other}"
                    self.context.complain(message, branch.place)


def call(
    program: forms.Program,
    arguments: Sequence[Expression | None],
    label: str,
    place: Place | None,
    own: Scope | None = None,
) -> forms.Call:
    tests = [test for _, test in (*program.watched, *program.renames)]
    facts = _facts(label, place, program.outcomes, [program.body, *tests, *arguments, *program.defaults], own)
    return forms.Call(program, tuple(arguments), **facts)


def _facts(
    label: str,
    place: Place | None,
    outcomes: Iterable[str],
    parts: Sequence[Form | Expression | None],
    own: Scope | None = None,
) -> dict[str, Any]:
    """The fields that every form has, from its parts."""
    inner = [part for part in parts if isinstance(part, Form)]
    memories = tuple(own.memories) if own else ()
    size = 1 + sum(part.size for part in (*parts, *memories) if part)
    depth = 1 + max((part.depth for part in inner), default=0)
    if depth > limits.FORM_DEPTH:
        raise LimitError(
            f"forms and the programs that they call nest more than {limits.FORM_DEPTH} deep", place
        )
    if size > limits.WORK:
        raise LimitError(f"this has more than {limits.WORK:,} parts once its calls are written out", place)
    return {
        "label": label,
        "place": place,
        "outcomes": frozenset(outcomes),
        "actuators": frozenset[str]().union(*(part.actuators for part in inner)),
        "memories": memories,
        "size": size,
        "depth": depth,
    }


def _outcomes(parts: Iterable[Form]) -> frozenset[str]:
    return frozenset[str]().union(*(part.outcomes for part in parts))


def _unmatched(tests: Sequence[Expression], received: Received) -> frozenset[str]:
    """The outcomes that can get past all of these tests."""
    frame = Frame({})

    def is_caught(outcome: str) -> bool:
        frame.values[received.slot] = outcome
        try:
            return any(test.value(frame) for test in tests if test.reads in Reads.OUTCOME)
        except Fault:
            return False

    return frozenset(outcome for outcome in received.possible if not outcome or not is_caught(outcome))


def _label(node: Code) -> str:
    text = " ".join(node.place.text[: 4 * _LABEL_WIDTH].split()) if node.place else ""
    return text if len(text) <= _LABEL_WIDTH else f"{text[: _LABEL_WIDTH - 3]}..."


def _pair(node: Code, shape: str) -> Sequence[Code]:
    if not isinstance(node, List) or len(node.code) != 2:
        raise Error(f"expected {shape}", node.place)
    return node.code


def _row(entry: Code, width: int, values: Values, scope: Scope) -> Sequence[Code]:
    """One entry of a for-each. With one name, it needs no parentheses of its own."""
    if isinstance(entry, List) and len(entry.code) == width:
        name, _ = split(entry)
        definition = name and values.context.definition(name, scope)
        if width > 1 or not definition or definition.kind == "constant":
            return entry.code
    if width != 1:
        raise Error(f"expected an entry of {width} values, one for each name", entry.place)
    return [entry]


def _misuse(name: str, arguments: Sequence[Code]) -> str:
    if name in DEFINING_FORMS:
        return f"{name} belongs at the top level of a file; is a parenthesis missing before it?"
    if name == "terminate-on":
        return "terminate-on belongs among the top-level forms of a program"
    if name == "termination-conditions":
        return "termination-conditions belongs inside an initiate, after its activity"
    second = arguments[1] if name == "initiate" and len(arguments) == 2 else None
    near = suggestion(second.head or "", ["termination-conditions"]) if isinstance(second, List) else ""
    return f"expected {FORMS[name].signature}{near}"
