"""The definitions and settings of a file, with those of the files that it uses."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from qsl.core import RESERVED
from qsl.errors import Error, Place, Source
from qsl.language import syntax
from qsl.language.parser import parse_expression, parse_file

Reader: TypeAlias = Callable[[str, Place | None], Source]

USE_LIMIT = 100


@dataclass(eq=False)
class Scope:
    sources: list[Source] = field(default_factory=list)  # the file itself comes first
    definitions: dict[str, syntax.Definition] = field(default_factory=dict)
    tolerance: syntax.Tolerance | None = None
    policies: dict[tuple[str, str], syntax.Policy] = field(default_factory=dict)
    limits: dict[str, syntax.Limit] = field(default_factory=dict)
    task: list[syntax.Parameter | syntax.Predict | syntax.Rule] = field(default_factory=list)

    def owns(self, statement: syntax.Syntax) -> bool:
        return statement.place.source is self.sources[0]


def whole(source: Source) -> Place:
    return Place(source, 0, len(source.text))


def gather(source: Source, read: Reader) -> Scope:
    scope = Scope()
    _add_file(scope, source, read)
    return scope


def overruled(scope: Scope, options: Mapping[str, str]) -> Scope:
    """With the values of `--from`, `--to` and `--stale`, by statement, in place of the file's own."""
    policies, limits = dict(scope.policies), dict(scope.limits)
    for kind, text in options.items():
        place = whole(Source(f"--{kind}", text))
        value = parse_expression(place)
        if kind == "stale":
            name = syntax.Name(place, (syntax.EVERY_SIGNAL,), quoted=True)
            policies[kind, str(name)] = syntax.Policy(place, kind, name, value)
        else:
            limits[kind] = syntax.Limit(place, kind, value)
    return replace(scope, policies=policies, limits=limits)


@cache
def standard() -> Scope:
    return gather(Source.read(str(files("qsl.standard") / "relations.qsl")), Source.read)


def _add_file(scope: Scope, source: Source, read: Reader) -> None:
    scope.sources.append(source)
    statements = parse_file(whole(source))
    for use in (statement for statement in statements if isinstance(statement, syntax.Use)):
        path = os.path.normpath(Path(source.name).parent / use.path.value)
        if len(scope.sources) > USE_LIMIT:
            raise Error(f"more than {USE_LIMIT} files are used", use.place)
        if all(os.path.normpath(known.name) != path for known in scope.sources):
            _add_file(scope, read(path, use.path.place), read)
    for statement in statements:
        match statement:
            case syntax.Definition():
                _define(scope, statement)
            case syntax.Tolerance():
                _refuse_second(scope, "the tolerance", scope.tolerance, statement)
                scope.tolerance = statement
            case syntax.Policy(kind=kind, name=name):
                _refuse_second(
                    scope, f"{kind} {name}".strip(), scope.policies.get((kind, str(name))), statement
                )
                scope.policies[kind, str(name)] = statement
            case syntax.Limit(kind=kind):
                _refuse_second(scope, kind, scope.limits.get(kind), statement)
                scope.limits[kind] = statement
            case syntax.Parameter() | syntax.Predict() | syntax.Rule():
                scope.task.append(statement)


def _define(scope: Scope, definition: syntax.Definition) -> None:
    for name in (definition.name, *definition.parameters):
        if len(name.parts) > 1:
            raise Error("the name of a definition cannot have a dot; use _ or backticks", name.place)
        if str(name) in RESERVED and not name.quoted:
            hint = "; to set it, leave out const and =" if str(name) == "tolerance" else ""
            raise Error(f"{name} is built in{hint}", name.place)
    for index, parameter in enumerate(definition.parameters):
        if str(parameter) in map(str, definition.parameters[:index]):
            raise Error(f"{definition.name} has two parameters called {parameter}", parameter.place)
    if earlier := scope.definitions.get(str(definition.name)):
        raise Error(f"{definition.name} is already defined at {earlier.name.place}", definition.name.place)
    scope.definitions[str(definition.name)] = definition


def _refuse_second(scope: Scope, setting: str, earlier: syntax.Syntax | None, later: syntax.Syntax) -> None:
    """Only the file itself may overrule a setting of one that it uses."""
    if earlier is not None and (scope.owns(earlier) or not scope.owns(later)):
        raise Error(f"{setting} is already set at {earlier.place}", later.place)
