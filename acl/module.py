"""A set of definitions, and the ways to check and start them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Literal, TypeAlias

from acl.checks import Context, call, check_definitions, checking, require_sensors
from acl.checks.scope import Scope
from acl.engine import forms, lists
from acl.engine.expressions import Constant, Kind, Variable
from acl.engine.interpreter import Run
from acl.engine.outline import Within
from acl.engine.probe import Probe
from acl.language import limits
from acl.language.definitions import Definition, Loader, Read, library
from acl.language.parser import read as read_nodes
from acl.language.syntax import List, Symbol, Value, code, quoted
from acl.language.vocabulary import DEFINING_FORMS
from acl.robot import Readings, Robot
from qsl import Spec
from qsl.errors import Error, Source, suggestion

CLEANUP_LIMIT = 10.0
Arguments: TypeAlias = Mapping[str, Value] | Sequence[Value] | None


def load(path: str | Path, read: Read = Source.read) -> Module:
    return _module(read(str(path), None), read)


def parse(text: str, name: str = "<text>", read: Read = Source.read) -> Module:
    """The module that this text defines. What it loads is found relative to `name`."""
    return _module(Source(name, text.removeprefix("\ufeff")), read)


def _module(source: Source, read: Read) -> Module:
    loader = Loader(read).load(source)
    specifications, tests = tuple(loader.specifications), tuple(loader.tests.values())
    return Module(source.name, loader.definitions, loader.sources, specifications, tests)


@dataclass(frozen=True)
class Prepared:
    """A program that has passed the static checks for one robot, and can be started any number of times."""

    program: forms.Program
    variables: Mapping[str, Value]  # as each run starts
    callable: tuple[str, ...]  # the programs and skills that it can reach, and itself
    sensors: frozenset[str]  # that it can read

    def start(self, arguments: Arguments = None, cleanup_limit: float = CLEANUP_LIMIT) -> Run:
        if not cleanup_limit >= 0:
            raise Error(f"the time limit of a cleanup cannot be {cleanup_limit}")
        program = self.program
        given = self._by_parameter(arguments)
        values = []
        for parameter, default in zip(program.parameters, program.defaults, strict=True):
            if parameter not in given and default is None:
                raise Error(
                    f"{program.name} needs a value for its parameter {parameter.name}", parameter.place
                )
            values.append(_argument(parameter, given[parameter]) if parameter in given else None)
        return Run(
            call(program, values, program.name, program.place), cleanup_limit, self.variables, self.callable
        )

    def _by_parameter(self, arguments: Arguments) -> dict[Variable, Value]:
        name, parameters = self.program.name, self.program.parameters
        listed = ", ".join(parameter.name for parameter in parameters) or "none"
        if not isinstance(arguments, Mapping):
            values = [] if arguments is None else list(arguments)
            if len(values) > len(parameters):
                raise Error(
                    f"too many arguments for {name}; its parameters are: {listed}", self.program.place
                )
            return dict(zip(parameters, values, strict=False))
        by_key = {parameter.name.casefold(): parameter for parameter in parameters}
        for written in arguments:
            if written.casefold() not in by_key:
                near = suggestion(written, by_key) or f"; its parameters are: {listed}"
                raise Error(f"{name} has no parameter {written}{near}", self.program.place)
        return {by_key[written.casefold()]: value for written, value in arguments.items()}


def _value(parameter: Variable, given: object, depth: int = 0) -> Value:
    if isinstance(given, str | bool):
        return given
    if isinstance(given, Real) and math.isfinite(given):
        return float(given)
    if isinstance(given, list | tuple) and depth <= limits.LIST_DEPTH:
        return lists.make(*[_value(parameter, entry, depth + 1) for entry in given])
    message = f"{parameter.name} must be a finite number, a string, true or false, or a list, not {given}"
    raise Error(message, parameter.place)


def _argument(parameter: Variable, given: object) -> Constant:
    try:
        value = _value(parameter, given)
    except lists.ListError as error:
        raise Error(f"{parameter.name} is too large: {error}", parameter.place) from None
    if parameter.kind not in (Kind.ANY, Kind.of(value)):
        wanted = "true or false" if parameter.kind is Kind.TEST else parameter.kind.value
        raise Error(f"{parameter.name} must be {wanted}, not {quoted(value)}", parameter.place)
    return Constant(value, parameter.place)


@dataclass(frozen=True, eq=False)
class Module:
    name: str
    definitions: Mapping[str, Definition] = field(repr=False)  # by name in lower case
    sources: Mapping[str, str] = field(repr=False)  # the text of every file read, this one first
    specifications: tuple[Spec, ...] = field(repr=False)
    tests: tuple[Definition, ...] = field(default=(), repr=False)  # of this file itself
    # It comes from a recording. Tests that guard nothing are let through, as they may be why it went wrong.
    has_run: bool = False

    @property
    def programs(self) -> dict[str, Definition]:
        return {key: each for key, each in self.definitions.items() if each.kind == "program"}

    def visible(self, robot: Robot) -> dict[str, Definition]:
        """Its definitions, and those of the robot's library that they do not hide."""
        return {**library(robot.library), **self.definitions}

    def default_program(self) -> str:
        """The only program of the file itself, or else `main`."""
        own = self._own_programs()
        if len(own) == 1:
            return own[0].name
        if "main" in self.programs:
            return self.programs["main"].name
        if not own:
            raise Error(f"{self.name}:1:1: there is no program here; write (define-control-program NAME ...)")
        names = ", ".join(each.name for each in own)
        raise Error(f"{self.name} has several programs and none is called main; name one of: {names}")

    def check(self, robot: Robot, program: str | None = None) -> None:
        """Raise every mistake. The robot needs only the sensors that `program`, or the file, can reach."""
        if program is not None or not self.definitions:
            self.prepare(program, robot)
            return
        with checking(self._context(robot)) as programs:
            check_definitions(programs, self.definitions)
            require_sensors(programs, self._own_programs())

    def prepare(self, program: str | None, robot: Robot) -> Prepared:
        name = program or self.default_program()
        known = {key: each for key, each in self.visible(robot).items() if each.kind == "program"}
        if name.casefold() not in known:
            near = suggestion(name, known) or f"; it has: {', '.join(self.programs) or 'none'}"
            raise Error(f"{self.name} has no program {name}{near}")
        return self._prepare(known[name.casefold()], robot)

    def start(
        self,
        program: str | None,
        robot: Robot,
        arguments: Arguments = None,
        cleanup_limit: float = CLEANUP_LIMIT,
    ) -> Run:
        return self.prepare(program, robot).start(arguments, cleanup_limit)

    def classify(
        self, text: str, robot: Robot, names: Iterable[str] = ()
    ) -> Literal["definitions", "expression", "form"]:
        """Which of `extended`, `evaluate` and `start_form` this text is for."""
        nodes = code(read_nodes(text, "<repl>"))
        if not nodes or any(isinstance(node, List) and node.head in DEFINING_FORMS for node in nodes):
            return "definitions"
        with checking(self._context(robot)) as programs:
            scope, _ = _scope_with(names)
            node = programs.context.expanded(nodes[0], scope)
            return "expression" if programs.values.is_expression(node, scope) else "form"

    def extended(self, text: str, robot: Robot, name: str = "<repl>", read: Read = Source.read) -> Module:
        """A module with these definitions and loads added, in place of any of the same name."""
        added = parse(text, name, read)
        module = replace(
            self,
            definitions={**self.definitions, **added.definitions},
            sources={**self.sources, **added.sources},
            specifications=(*self.specifications, *added.specifications),
        )
        with checking(module._context(robot)) as programs:
            check_definitions(programs, module.definitions)
        return module

    def evaluate(
        self,
        text: str,
        robot: Robot,
        readings: Readings,
        variables: Mapping[str, Value] | None = None,
        within: Within | None = None,
    ) -> Value:
        """The value of one expression, as on the first tick of a form, or else `within` a run."""
        within = within or Within()
        return self.probe(text, robot, within.names).value(0.0, readings, variables or {}, within)

    def probe(self, text: str, robot: Robot, names: Iterable[str] = (), is_test: bool = False) -> Probe:
        """One expression, which may use these names, ready to be evaluated any number of times."""
        nodes = code(read_nodes(text, "<repl>"))
        if len(nodes) != 1:
            raise Error("expected one expression", nodes[1].place if nodes else None)
        scope, bound = _scope_with(names)
        with checking(self._context(robot)) as programs:
            expression = programs.values.check(nodes[0], scope, Kind.TEST if is_test else Kind.ANY)
            programs.context.report(*programs.context.needs.lacking)
        return Probe(expression, bound, scope.timer, scope.memories, programs.context.variables)

    def start_form(self, text: str, robot: Robot, cleanup_limit: float = CLEANUP_LIMIT) -> Run:
        """Run forms as if they were the body of a program."""
        nodes = code(read_nodes(text, "<repl>"))
        definition = Definition("<repl>", "program", nodes[0].place if nodes else None, body=nodes)
        return self._prepare(definition, robot).start(None, cleanup_limit)

    def _prepare(self, definition: Definition, robot: Robot) -> Prepared:
        with checking(self._context(robot)) as programs:
            check_definitions(programs, self.definitions)
            reached = require_sensors(programs, [definition])
            program = programs.program(definition, definition.place)
            call(program, [], program.name, program.place)  # the limits count the outermost call too
        names = sorted({*reached.skills, *(each.name for each in reached.programs)})
        return Prepared(program, programs.context.variables, tuple(names), frozenset(reached.sensors))

    def _own_programs(self) -> list[Definition]:
        programs = list(self.programs.values())
        return [each for each in programs if each.place and each.place.source.name == self.name] or programs

    def _context(self, robot: Robot) -> Context:
        return Context(self.definitions, self.specifications, self.sources, robot, self.has_run)


def _scope_with(names: Iterable[str]) -> tuple[Scope, list[Variable]]:
    bound = [Variable(name.casefold(), Kind.ANY, None) for name in names]
    return Scope().binding([Symbol(each.name) for each in bound], bound), bound
