"""Checks expressions: resolves their names, finds their kinds, writes out functions and folds constants.

A function is written out at each call, with its arguments in place of its parameters, so that every call has
its own `rate` and `integral` and is checked with the kinds that it is really given.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from acl.checks.context import Context, LimitError, split
from acl.checks.facts import ANY_OUTCOME
from acl.checks.formulas import formula_test
from acl.checks.lists import table
from acl.checks.scope import Scope, bindings, distinct_names, require_arguments, require_count
from acl.engine import expressions as typed
from acl.engine import functions, lists
from acl.engine.expressions import (
    COMPARISONS,
    Constant,
    Expression,
    Fault,
    Frame,
    Invalid,
    Kind,
    Reads,
)
from acl.engine.forms import CANCELLED, ERROR, FAILURE, SUCCESS
from acl.engine.functions import ARITHMETIC
from acl.engine.memory import HeldFor, Integral, Memory, Rate, Unwrap
from acl.language import limits
from acl.language.definitions import Definition
from acl.language.syntax import Code, Keyword, List, Number, String, Symbol
from acl.language.vocabulary import FORMS, FUNCTIONS, RESERVED_FORMS
from qsl.errors import Error, Place, suggestion


class _Signature(NamedTuple):
    function: Callable[..., Any]
    takes: tuple[Kind, ...]
    gives: Kind
    takes_more: bool = False  # of any kind


_APPLICATIONS = {
    "list": _Signature(lists.make, (), Kind.LIST, takes_more=True),
    "append": _Signature(lists.append, (Kind.LIST,), Kind.LIST, takes_more=True),
    "nth": _Signature(lists.nth, (Kind.NUMBER, Kind.LIST), Kind.ANY),
    "length": _Signature(lambda items: float(len(items)), (Kind.LIST,), Kind.NUMBER),
    "bit": _Signature(functions.bit, (Kind.NUMBER, Kind.NUMBER), Kind.TEST),
    "contains": _Signature(operator.contains, (Kind.TEXT, Kind.TEXT), Kind.TEST),
    "number": _Signature(functions.number, (Kind.TEXT,), Kind.NUMBER),
}
_NUMBER_MEMORIES = {"rate": Rate, "integral": Integral, "unwrap": Unwrap}
_UNSETTLED = (Kind.READING, Kind.ANY)
_COUNTS: dict[str, tuple[int, float]] = {
    **{name: (least, most) for name, (_, least, most) in ARITHMETIC.items()},
    **{
        name: (len(each.takes), math.inf if each.takes_more else len(each.takes))
        for name, each in _APPLICATIONS.items()
    },
    "table": (1, 5),
    **dict.fromkeys(COMPARISONS, (2, math.inf)),
    **dict.fromkeys(("and", "or"), (0, math.inf)),
    **dict.fromkeys(("not", "known", "rate", "unwrap", "violated", "satisfied", "holds"), (1, 1)),
    **dict.fromkeys(("/=", "held-for"), (2, 2)),
    **dict.fromkeys(("if", "integral"), (3, 3)),
}


class ExpressionChecker:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._constants: dict[Definition, Expression] = {}

    def check(self, node: Code, scope: Scope, kind: Kind = Kind.ANY) -> Expression:
        context = self.context
        context.descend(node.place)
        try:
            expression = self.narrowed(self._expression(node, scope), kind, node.place)
        except Error as error:
            context.report(*error.diagnostics)
            expression = Invalid(node.place)
        context.ascend()
        if expression.depth > limits.NESTING:
            raise LimitError(f"this nests more than {limits.NESTING} deep with its functions", node.place)
        if expression.size > limits.WORK:
            raise LimitError(f"this has more than {limits.WORK:,} parts with its functions", node.place)
        return expression

    def is_expression(self, node: Code, scope: Scope) -> bool:
        """Whether a node, which is not the use of a macro, is an expression rather than a form."""
        name, arguments = split(node)
        if name is None:
            return not isinstance(node, List)
        if name is node and scope.find(name):
            return True
        if definition := self.context.definition(name, scope):
            return definition.kind in ("function", "constant", "variable")
        if name.key in ("let", "let*") and len(arguments) == 2:
            return self._is_let_expression(arguments, scope)
        if name.key in RESERVED_FORMS or name.key in self.context.actions:
            return False
        if name.key in self.context.skills or (name.key in FORMS and name is not node):
            return name is node and self.context.sensors.find(name.name, name.place) is not None
        return name.key in FUNCTIONS or self.context.sensors.find(name.name, name.place) is not None

    def _is_let_expression(self, arguments: Sequence[Code], scope: Scope) -> bool:
        listed, body = arguments
        names = [split(binding)[0] for binding in listed.code] if isinstance(listed, List) else []
        bound = [name for name in names if name is not None]
        inner = scope.binding(bound, [Invalid(None)] * len(bound))
        return self.is_expression(self.context.expanded(body, inner), inner)

    def narrowed(self, expression: Expression, kind: Kind, place: Place | None) -> Expression:
        """The expression, now certain to be of this kind."""
        found = expression.kind
        if kind in (found, Kind.ANY) or isinstance(expression, Invalid):
            return expression
        if found not in _UNSETTLED or (found is Kind.READING and kind in (Kind.TEST, Kind.LIST)):
            what = "a number" if found is Kind.READING else found.value
            advice = (
                "; compare it with something, as in (= x 1)"
                if kind is Kind.TEST and found is not Kind.LIST
                else ""
            )
            raise Error(f"expected {kind.value}, but this is {what}{advice}", place)
        match expression:
            case typed.Variable(is_parameter=True):
                expression.kind = kind
                return expression
            case typed.Sensor(name=name, place=written) if kind is Kind.NUMBER:
                return typed.NumberSensor(name, written)
            case typed.Sensor(name=name, place=written):
                return typed.Sensor(name, written, kind)
        return typed.Narrowed(expression, kind, place)

    def constant(self, definition: Definition, place: Place | None) -> Expression:
        if definition not in self._constants:
            with self.context.inside(definition, place):
                value = self.check(definition.body[0], Scope(definition.in_library))
            if definition.kind == "variable" and value.reads & (Reads.WORLD | Reads.STORED):
                message = (
                    "a variable starts from a constant; use set! to give it a reading or another's value"
                )
                self.context.complain(message, definition.place)
            elif Reads.STORED in value.reads:
                advice = f"make it a function: (define ({definition.name}) ...)"
                self.context.complain(f"a constant cannot read a variable; {advice}", definition.place)
            elif Reads.WORLD in value.reads:
                advice = f"make it a function: (define ({definition.name}) ...)"
                self.context.complain(f"a constant cannot read sensors or time; {advice}", definition.place)
            elif not value.reads:
                value = self._evaluated(value)
            self._constants[definition] = value if isinstance(value, Constant) else Invalid(place)
        value = self._constants[definition]
        return Constant(value.constant, place) if isinstance(value, Constant) else value

    def variable(self, definition: Definition, place: Place | None) -> Expression:
        """Its kind is that of its first value."""
        start = self.constant(definition, place)
        if not isinstance(start, Constant):
            return start
        is_hidden = self.context.everything[definition.name.casefold()] is not definition
        name = f"library.{definition.name}" if is_hidden else definition.name
        self.context.variables[name] = start.constant
        return typed.Stored(name, start.kind, place)

    def function(
        self, definition: Definition, arguments: Sequence[Expression], scope: Scope, place: Place | None
    ) -> Expression:
        names: dict[tuple[str, object], Expression] = {}
        inner = replace(scope, in_library=definition.in_library, names=names, received=None)
        with self.context.inside(definition, place):
            for index, parameter in enumerate(definition.parameters):
                default = parameter.default if index >= len(arguments) else None
                value = arguments[index] if default is None else self.check(default, inner)
                names[parameter.name.casefold(), None] = value
            return self.check(definition.body[0], inner)

    def _evaluated(self, expression: Expression) -> Expression:
        try:
            return Constant(expression.value(Frame({})), expression.place)
        except Fault as fault:
            self.context.complain(fault.message, fault.place)
            return Invalid(expression.place)

    def _expression(self, node: Code, scope: Scope) -> Expression:
        match node:
            case Number(value) | String(value):
                return Constant(value, node.place)
            case Keyword():
                return self._outcome_test(node, scope)
            case Symbol():
                return self._name(node, scope)
        name, arguments = split(node)
        if name is None:
            raise Error("expected an expression, which begins with the name of a function", node.place)
        definition = self.context.definition(name, scope)
        if definition and definition.kind == "macro":
            return self.check(self.context.expanded(node, scope), scope)
        if definition and definition.kind == "function":
            values = [self.check(argument, scope) for argument in arguments]
            require_arguments(definition, len(values), node.place)
            return self.function(definition, values, scope, node.place)
        if name.key in ("let", "let*"):
            return self._let(name.key, node, arguments, scope)
        if name.key not in _COUNTS:
            raise Error(self._not_a_function(name, scope), name.place)
        signature = "(log X)" if name.key == "log" else FUNCTIONS[name.key].signature  # it is also a form
        require_count(name.key, signature, len(arguments), *_COUNTS[name.key], node.place)
        return _folded(self._builtin(name.key, arguments, scope, node.place))

    def _let(self, name: str, node: Code, arguments: Sequence[Code], scope: Scope) -> Expression:
        """Like a function's arguments, the values are evaluated where the body uses them."""
        if len(arguments) != 2 or not isinstance(arguments[0], List):
            raise Error(f"expected ({name} ((NAME EXPR)...) EXPR), since a value is needed here", node.place)
        pairs, inner = bindings(arguments[0]), scope
        if name == "let":
            distinct_names([symbol for symbol, _ in pairs])
        for symbol, written in pairs:
            inner = inner.binding([symbol], [self.check(written, scope if name == "let" else inner)])
        return self.check(arguments[1], inner)

    def _not_a_function(self, name: Symbol, scope: Scope) -> str:
        if self.is_expression(name, scope):
            return f"{name.name} is a value, not a function; write it without parentheses"
        definition = self.context.definition(name, scope)
        if definition or name.key in {*FORMS, *self.context.actions, *self.context.skills}:
            return f"{name.name} is {f'a {definition.kind}' if definition else 'a form'} and has no value"
        known = [*_COUNTS, *self.context.names(name, scope, "function", "macro")]
        return f"unknown function {name.name}{suggestion(name.name, known)}"

    def _name(self, name: Symbol, scope: Scope) -> Expression:
        if name.key in ("true", "false"):
            return Constant(name.key == "true", name.place)
        if name.key == "elapsed":
            return typed.Elapsed(scope.timer, name.place)
        if local := scope.find(name):
            return local
        definition = self.context.definition(name, scope)
        if definition and definition.kind == "constant":
            return self.constant(definition, name.place)
        if definition and definition.kind == "variable":
            return self.variable(definition, name.place)
        if sensor := self.context.sensor(name.name, name.place):
            return sensor
        if definition:
            use = f"(violated {name.name})" if definition.kind == "formula" else definition.signature
            advice = "" if definition.kind == "program" else f"; write {use}"
            raise Error(f"{name.name} is a {definition.kind}, not a value{advice}", name.place)
        constants = self.context.names(name, scope, "constant", "variable")
        known = [
            *scope.visible_from(name),
            *constants,
            *self.context.robot.sensors,
            "elapsed",
            "true",
            "false",
        ]
        raise Error(f"unknown sensor or name {name.name}{suggestion(name.name, known)}", name.place)

    def _outcome_test(self, keyword: Keyword, scope: Scope) -> Expression:
        if scope.received is None:
            message = f":{keyword.name} tests an outcome, which only conditional and terminate-on can do"
            raise Error(message, keyword.place)
        require_possible(keyword, scope.received.possible)
        return typed.OutcomeIs(keyword.key, scope.received.slot, keyword.place)

    def _builtin(self, name: str, nodes: Sequence[Code], scope: Scope, place: Place | None) -> Expression:
        def operands(kind: Kind) -> list[Expression]:
            return [self.check(node, scope, kind) for node in nodes]

        if name in ARITHMETIC:
            return typed.Arithmetic(name, operands(Kind.NUMBER), place)
        if name in _APPLICATIONS:
            return self._application(name, nodes, scope, place)
        if name == "table":
            return table(self.context, nodes, place)
        if name in COMPARISONS:
            values = self._alike(operands(Kind.ANY if name in ("=", "/=") else Kind.NUMBER), nodes)
            pairs = [_folded(_comparison(name, left, right, place)) for left, right in pairwise(values)]
            return pairs[0] if len(pairs) == 1 else typed.Connective(False, pairs, place)
        match name:
            case "and" | "or":
                return typed.Connective(name == "or", operands(Kind.TEST), place)
            case "not":
                return typed.Not(operands(Kind.TEST)[0], place)
            case "if":
                test = self.check(nodes[0], scope, Kind.TEST)
                then, otherwise = self._alike([self.check(node, scope) for node in nodes[1:]], nodes[1:])
                return typed.If(test, then, otherwise, common_kind([then.kind, otherwise.kind]), place)
            case "known":
                return _known(operands(Kind.ANY)[0], nodes[0], place)
        memory = self._memory(name, nodes, replace(scope, received=None), place)
        scope.memories.append(memory)
        return memory

    def _application(self, name: str, nodes: Sequence[Code], scope: Scope, place: Place | None) -> Expression:
        function, takes, gives, _ = _APPLICATIONS[name]
        kinds = [*takes, *[Kind.ANY] * (len(nodes) - len(takes))]
        operands = [self.check(node, scope, kind) for node, kind in zip(nodes, kinds, strict=True)]
        if name == "nth" and isinstance(items := operands[1], Constant):
            gives = common_kind(map(Kind.of, items.constant))
        return typed.Application(name, function, operands, gives, place)

    def _memory(self, name: str, nodes: Sequence[Code], scope: Scope, place: Place | None) -> Memory:
        if name == "held-for":
            seconds, test = self.seconds(nodes[0], scope), self.check(nodes[1], scope, Kind.TEST)
            return HeldFor(Kind.TEST, place, [seconds, test])
        if name in _NUMBER_MEMORIES:
            operands = [self.check(node, scope, Kind.NUMBER) for node in nodes]
            return _NUMBER_MEMORIES[name](Kind.NUMBER, place, operands)
        return formula_test(
            self.context, self.constant, name, nodes[0], self._with_variables(nodes[0], scope), place
        )

    def _with_variables(self, node: Code, scope: Scope) -> Scope:
        """To a formula, a variable is one more local name."""
        variables: dict[tuple[str, object], Expression] = {
            (key, node.origin): self.variable(each, node.place)
            for key, each in self.context.in_sight(node, scope).items()
            if each.kind == "variable"
        }
        return replace(scope, names={**variables, **scope.names})

    def _alike(self, values: Sequence[Expression], nodes: Sequence[Code]) -> list[Expression]:
        """Give every value the kind of the first whose kind is settled."""
        kind = next((value.kind for value in values if value.kind not in _UNSETTLED), Kind.ANY)
        return [self.narrowed(value, kind, node.place) for value, node in zip(values, nodes, strict=True)]

    def argument(self, node: Code, scope: Scope, kind: Kind = Kind.NUMBER) -> Expression:
        """An expression that is certain to be evaluated, so that a fault in a constant one is a mistake."""
        value = self.check(node, scope, kind)
        value = value if value.reads else self._evaluated(value)
        if isinstance(value, Constant) and value.kind is Kind.NUMBER and not math.isfinite(value.constant):
            self.context.complain("this argument is not finite", node.place)
            return Invalid(node.place)
        return value

    def seconds(self, node: Code, scope: Scope) -> Expression:
        value = self.argument(node, scope)
        if isinstance(value, Constant) and value.constant < 0:
            self.context.complain("a time cannot be negative", node.place)
        return value

    def count(self, node: Code, scope: Scope, least: int) -> Expression:
        value = self.argument(node, scope)
        try:
            if isinstance(value, Constant):
                typed.whole(value, Frame({}), least)
        except Fault as fault:
            self.context.complain(fault.message, node.place)
        return value


def _known(sensor: Expression, node: Code, place: Place | None) -> Expression:
    if isinstance(sensor, typed.Sensor):
        return typed.Known(sensor, place)
    if isinstance(sensor, Invalid):
        return sensor
    raise Error("known takes the name of a sensor", node.place)


def common_kind(found: Iterable[Kind]) -> Kind:
    kinds = set(found)
    if len(kinds) == 1:
        return kinds.pop()
    return Kind.ANY if not kinds or kinds & {Kind.TEST, Kind.LIST, Kind.ANY} else Kind.READING


def outcome_name(node: Code) -> str:
    if not isinstance(node, Symbol | Keyword):
        raise Error("expected the name of an outcome", node.place)
    if node.key in (CANCELLED, ERROR):
        raise Error(
            f"{node.key} belongs to the interpreter; a program cannot produce or catch it", node.place
        )
    return node.key


def require_possible(node: Code, possible: frozenset[str]) -> None:
    name = outcome_name(node)
    if name not in {SUCCESS, FAILURE, *possible} and ANY_OUTCOME not in possible:
        known = ", ".join(sorted(possible)) or "none"
        near = suggestion(name, possible) or f"; the outcomes here are: {known}"
        raise Error(f"the outcome {name} cannot occur here{near}", node.place)


def _comparison(name: str, left: Expression, right: Expression, place: Place | None) -> Expression:
    return (typed.LooseEquality if left.kind in _UNSETTLED else typed.Comparison)(name, left, right, place)


def _folded(expression: Expression) -> Expression:
    """Its value, if it is constant. A fault is left for later, since `if` or `and` may never get to it."""
    if expression.reads:
        return expression
    try:
        return Constant(expression.value(Frame({})), expression.place)
    except Fault:
        return expression
