"""Checks programs, their bodies, and the activities that they initiate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from acl.checks import bindings, control
from acl.checks.context import Context, Dependencies, split
from acl.checks.facts import (
    ANY_OUTCOME,
    SUCCEEDS,
    bare_results,
    call,
    excerpt,
    facts,
    sequence,
    unchecked,
    unmatched,
)
from acl.checks.scope import Received, Scope, pair, require_arguments, require_count
from acl.checks.site import Site
from acl.checks.values import ExpressionChecker, outcome_name
from acl.engine import forms
from acl.engine.compiler import first_outcome, quick_command
from acl.engine.expressions import Constant, Expression, Invalid, Kind, Reads, Slot, Variable
from acl.engine.forms import FAILURE, INTERRUPTED, SUCCESS, Condition, Form
from acl.engine.memory import HeldFor, Integral, Memory, Rate
from acl.engine.watch import FormulaTest
from acl.language.definitions import Definition
from acl.language.syntax import Code, List, Symbol, show
from acl.language.vocabulary import DEFINING_FORMS, FORMS
from acl.robot import Action, Skill
from qsl.errors import Error, Place, suggestion

RULES = control.RULES | bindings.RULES
_TESTS_AGAIN = ("wait-until", "while", "with-interrupt")  # the other RULES evaluate only on entry
_FIRST_VALUES: dict[type[Memory], str] = {
    Rate: "rate would always be 0",
    Integral: "integral could never grow",
    HeldFor: "held-for could never see time pass",
}
_CHANGING = Reads.WORLD | Reads.STORED


class ProgramChecker:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.values = ExpressionChecker(context)
        self.needs: dict[Definition, Dependencies] = {}
        self._checked: dict[Definition, forms.Program] = {}

    def program(self, definition: Definition, used_at: Place | None) -> forms.Program:
        context = self.context
        if definition not in self._checked:
            with context.inside(definition, used_at):
                outer, context.needs = context.needs, self.needs.setdefault(definition, Dependencies())
                self._checked[definition] = self._program(definition)
                context.needs = outer
        return self._checked[definition]

    def _program(self, definition: Definition) -> forms.Program:
        scope, parameters, defaults = self._parameters(definition)
        declared: list[Code] = []
        body = sequence(self.steps(definition.body, scope, SUCCEEDS, declared), definition.place)
        received = Received(Slot(), body.outcomes)
        conditions = self._conditions(declared, replace(scope, received=received))
        for _, test in conditions:
            if (Reads.OUTCOME | Reads.WORLD) in test.reads:
                self.context.complain("one test of terminate-on cannot mix outcomes with sensors", test.place)
        # Only now have the parameters' uses settled their kinds. A default can settle an earlier one's.
        for index in reversed(range(len(parameters))):
            if default := defaults[index]:
                with self.context.noting():
                    defaults[index] = self.values.narrowed(default, parameters[index].kind, default.place)
        renames = tuple(each for each in conditions if Reads.OUTCOME in each.test.reads)
        return forms.Program(
            name=definition.name,
            place=definition.place,
            parameters=tuple(parameters),
            defaults=tuple(defaults),
            body=body,
            conditions=conditions,
            due=first_outcome([each for each in conditions if Reads.OUTCOME not in each.test.reads]),
            renamed=first_outcome(renames),
            outcomes=unmatched([test for _, test in renames], received) | {name for name, _ in conditions},
            results=body.results | bare_results([name for name, _ in conditions]),
            memories=tuple(scope.memories),
            timer=scope.timer,
            ended_with=received.slot,
            in_library=definition.in_library,
        )

    def _parameters(self, definition: Definition) -> tuple[Scope, list[Variable], list[Expression | None]]:
        scope = Scope(definition.in_library)
        variables: list[Variable] = []
        defaults: list[Expression | None] = []
        for parameter in definition.parameters:
            own = scope.owning()
            default = self.values.argument(parameter.default, own, Kind.ANY) if parameter.default else None
            if own.memories:
                self.context.complain("a default is taken once, so it cannot have memory", parameter.place)
            kind = default.kind if default and default.kind is not Kind.READING else Kind.ANY
            variables.append(Variable(parameter.name, kind, parameter.place, is_parameter=True))
            defaults.append(default)
            scope = scope.binding([Symbol(parameter.name)], variables[-1:])
        return scope, variables, defaults

    def steps(
        self, nodes: Sequence[Code], scope: Scope, before: frozenset[str], declared: list[Code] | None = None
    ) -> list[Form]:
        """Forms in order. At the top of a program, `declared` gathers the clauses of its terminate-on."""
        steps: list[Form] = []
        for node in nodes:
            self.context.descend(node.place)
            step: Form | None = unchecked(node.place)
            with self.context.noting():
                expanded = self.context.expanded(node, scope)
                step = self._form(expanded, scope, steps[-1].outcomes if steps else before, declared)
            self.context.ascend()
            if step is not None:
                steps.append(step)
        return steps

    def _form(
        self, node: Code, scope: Scope, before: frozenset[str], declared: list[Code] | None
    ) -> Form | None:
        name, arguments = split(node)
        if name is None:
            raise Error("expected a form, such as (initiate ...) or (wait 1)", node.place)
        if not self.context.is_form(name, scope):
            return self._initiate(node, node, (), scope)
        if name.key == "terminate-on" and declared is not None:
            declared += arguments
            return None
        if name.key in ("initiate", "run-to-completion") and len(arguments) == 1:
            return self._initiate(node, arguments[0], (), scope)
        if name.key == "initiate" and len(arguments) == 2:
            second, clauses = split(self.context.expanded(arguments[1], scope))
            if second and second.key == "termination-conditions":
                return self._initiate(node, arguments[0], clauses, scope)
        site = Site(name.key, node, scope, before, self.context, self.values, self.steps)
        if name.key in RULES and (form := RULES[name.key](site, arguments)):
            if name.key not in _TESTS_AGAIN:
                self._refuse_history(site.own.memories)
            return form
        raise Error(_misuse(name.key, arguments), node.place)

    def _refuse_history(self, memories: Sequence[Memory]) -> None:
        """A form that evaluates once would only ever see what these are on their first tick."""
        for memory in memories:
            always = _FIRST_VALUES.get(type(memory))
            if isinstance(memory, FormulaTest) and memory.watch.looks_back:
                always = "the formula has no past to look back on"
            if always and not self.context.has_run:
                advice = "use it in wait-until, a termination condition or a primitive's argument"
                self.context.complain(f"this is evaluated only once, so {always}; {advice}", memory.place)

    def _initiate(self, node: Code, written: Code, clauses: Sequence[Code], scope: Scope) -> Form:
        context = self.context
        scope = replace(scope, timer=Slot())
        own = scope.owning()
        conditions = self._conditions(clauses, own)
        inner = unchecked(node.place)
        with context.noting():
            activity = context.expanded(written, scope)
            name, arguments = split(activity)
            definition = context.definition(name, scope) if name else None
            if definition and definition.kind == "program":
                inner = self._call(definition, activity, arguments, scope)
            elif name and name.key in context.actions:
                return self._primitive(context.actions[name.key], activity, arguments, conditions, own)
            elif name and name.key in context.skills:
                inner = self._skill(context.skills[name.key], activity, arguments, scope)
            elif name is None or context.is_form(name, scope):
                inner = sequence(self.steps([activity], scope, SUCCEEDS), activity.place)
            else:
                raise Error(self._not_an_activity(name, scope), name.place)
        if not conditions and _is_plain_call(inner):
            return inner  # nothing can read this initiate's `elapsed`
        outcomes = inner.outcomes | {outcome for outcome, _ in conditions}
        tests = [test for _, test in conditions]
        results = inner.results | bare_results([outcome for outcome, _ in conditions])
        known = facts("initiate", node.place, outcomes, [inner, *tests], own.memories, results)
        return forms.Initiate(inner, conditions, first_outcome(conditions), scope.timer, **known)

    def _not_an_activity(self, name: Symbol, scope: Scope) -> str:
        if self.values.is_expression(name, scope):
            return f"{name.name} gives a value, but a form or an activity is needed here"
        robot = self.context.robot
        known = [*FORMS, *robot.actions, *robot.skills, *self.context.names(name, scope, "program", "macro")]
        return f"unknown form or activity {name.name}{suggestion(name.name, known)}"

    def _primitive(
        self, name: str, node: Code, nodes: Sequence[Code], conditions: tuple[Condition, ...], own: Scope
    ) -> Form:
        action = self.context.robot.actions[name]
        parameters = tuple(action.parameters)
        arguments = tuple(self.values.argument(each, own) for each in nodes)
        self._require_fit(name, action, node, nodes, arguments)
        limits = tuple(action.limits.get(parameter, (-math.inf, math.inf)) for parameter in parameters)
        parts = [*arguments, *(test for _, test in conditions)]
        known = facts(excerpt(node), node.place, (outcome for outcome, _ in conditions), parts, own.memories)
        known["actuators"] = frozenset({action.actuator})
        return forms.Primitive(
            action=name,
            actuator=action.actuator,
            arguments=arguments,
            parameters=parameters,
            limits=limits,
            is_steady=not any(argument.reads & _CHANGING for argument in arguments),
            quick_command=quick_command(name, arguments, limits),
            conditions=conditions,
            due=first_outcome(conditions),
            timer=own.timer,
            **known,
        )

    def _skill(self, name: str, node: Code, nodes: Sequence[Code], scope: Scope) -> Form:
        skill, own = self.context.robot.skills[name], scope.owning()
        self.context.needs.skills.append(name)
        limited = {index for index, parameter in enumerate(skill.parameters) if parameter in skill.limits}
        arguments = tuple(
            self.values.argument(each, own, Kind.NUMBER if index in limited else Kind.ANY)
            for index, each in enumerate(nodes)
        )
        for written, value in zip(nodes, arguments, strict=True):
            if value.kind in (Kind.TEST, Kind.LIST):
                message = f"expected a number or a string, but this is {value.kind.value}"
                self.context.complain(message, written.place)
        self._require_fit(name, skill, node, nodes, arguments)
        self._refuse_history(own.memories)
        outcomes = {SUCCESS, FAILURE, *(outcome.casefold() for outcome in skill.outcomes)}
        if not skill.resumable:
            outcomes.add(INTERRUPTED)
        shape = (Kind.READING,) * len(skill.results)
        known = facts(excerpt(node), node.place, outcomes, arguments, own.memories, [shape])
        known["actuators"] = frozenset({skill.actuator})
        return forms.SkillCall(name, skill, arguments, **known)

    def _require_fit(
        self,
        name: str,
        action: Action | Skill,
        node: Code,
        nodes: Sequence[Code],
        values: Sequence[Expression],
    ) -> None:
        """One argument for each parameter, and the constant ones within their limits."""
        parameters = action.parameters
        with self.context.noting():
            signature = self.context.robot.signature(name)
            require_count(name, signature, len(nodes), len(parameters), len(parameters), node.place)
        for written, value, parameter in zip(nodes, values, parameters, strict=False):
            if isinstance(value, Constant) and parameter in action.limits:
                low, high = action.limits[parameter]
                if not low <= value.constant <= high:
                    allowed = f"the limits of {name}'s {parameter}, {show(low)} to {show(high)}"
                    self.context.complain(f"{show(value.constant)} is outside {allowed}", written.place)

    def _call(self, definition: Definition, node: Code, nodes: Sequence[Code], scope: Scope) -> Form:
        program = self.program(definition, node.place)
        self.context.needs.programs.append(definition)
        with self.context.noting():
            require_arguments(definition, len(nodes), node.place)
        own = scope.owning()
        arguments = [
            self.values.argument(nodes[index], own, parameter.kind) if index < len(nodes) else None
            for index, parameter in enumerate(program.parameters)
        ]
        self._refuse_history(own.memories)
        return call(program, arguments, excerpt(node), node.place, own.memories)

    def _conditions(self, clauses: Sequence[Code], scope: Scope) -> tuple[Condition, ...]:
        found = []
        for clause in clauses:
            test: Expression = Invalid(clause.place)
            outcome = ANY_OUTCOME
            with self.context.noting():
                name, written = pair(clause, "(OUTCOME TEST)")
                test = self.values.check(written, scope, Kind.TEST)
                outcome = outcome_name(name)
            found.append(Condition(outcome, test))
        return tuple(found)


def _is_plain_call(form: Form) -> bool:
    return isinstance(form, forms.Call | forms.SkillCall) and not any(
        arg and Reads.WORLD in arg.reads for arg in form.arguments
    )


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
