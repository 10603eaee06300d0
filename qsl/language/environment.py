"""What a name stands for where it is written.

A relation's argument is kept as written, with its own environment, until its use shows whether it is
a term, a formula or an object.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from qsl.calculi import Body
from qsl.errors import Error, Place
from qsl.language import syntax
from qsl.language.parser import NESTING_LIMIT
from qsl.language.scope import Scope, standard


class TooLarge(Error):
    """Past a limit, after which nothing more is checked."""


def too_deep(place: Place) -> TooLarge:
    return TooLarge(f"with its definitions, this is nested more than {NESTING_LIMIT} deep", place)


@dataclass(frozen=True, eq=False)
class Given(syntax.Syntax):
    """An object that is already resolved, standing where an expression would."""

    body: Body


@dataclass(eq=False)
class Environment:
    scope: Scope
    arguments: Mapping[str, Written] = field(default_factory=dict)  # each `as_passed`
    # Inside a definition its own name means the log's signal, as in `signal speed = speed / 3.6`.
    owner: syntax.Definition | None = None
    callers: tuple[syntax.Definition, ...] = ()
    homes: dict[syntax.Definition, Environment] = field(default_factory=dict)
    variables: frozenset[str] = frozenset()  # those of the arguments that a quantifier gave

    @cached_property
    def is_standard(self) -> bool:
        return self.scope is standard()

    def home(self, definition: syntax.Definition) -> Environment:
        if definition not in self.homes:
            self.homes[definition] = Environment(self.scope, owner=definition, homes=self.homes)
        return self.homes[definition]


@dataclass(frozen=True)
class Written:
    """An expression with the environment that gives its names their meaning."""

    expression: Any
    environment: Environment

    def part(self, expression: syntax.Expression | Given) -> Written:
        return Written(expression, self.environment)

    def body_of(self, definition: syntax.Definition) -> Written:
        return Written(definition.body, self.environment.home(definition))

    def definition(self, *kinds: str) -> syntax.Definition | None:
        """The definition of the first part of this name, if it is a name and that is of one of `kinds`."""
        if not isinstance(self.expression, syntax.Name):
            return None
        found = self.environment.scope.definitions.get(self.expression.parts[0])
        return found if found and found is not self.environment.owner and found.kind in kinds else None

    def as_passed(self) -> Written:
        """Without parentheses, and with a relation's parameter replaced by its argument."""
        expression = syntax.ungrouped(self.expression)
        if isinstance(expression, syntax.Name) and expression.parts[0] in self.environment.arguments:
            passed = self.environment.arguments[expression.parts[0]].extended(expression.parts[1:])
            if expression.parts[0] in self.environment.variables:  # it is shown as `p.x`, not as its list
                return passed.part(replace(passed.expression, place=expression.place))
            return passed
        return self.part(expression)

    def is_part_of_argument(self) -> bool:
        """Whether it is like `a.x` in a relation, which `as_passed` puts at the place of the whole of `a`."""
        name, environment = syntax.ungrouped(self.expression), self.environment
        if not isinstance(name, syntax.Name) or len(name.parts) == 1:
            return False
        return name.parts[0] in environment.arguments and name.parts[0] not in environment.variables

    def resolved(self) -> Written:
        """As passed, and with constants and defined signals replaced by what they stand for."""
        current = self.as_passed()
        followed: set[syntax.Definition] = set()
        while definition := current.definition("const", "signal"):
            if definition in followed:
                raise Error(f"{definition.name} is defined in terms of itself", definition.name.place)
            followed.add(definition)
            if len(followed) > NESTING_LIMIT:
                raise too_deep(self.expression.place)
            current = current.body_of(definition).as_passed().extended(current.expression.parts[1:])
        return current

    def extended(self, parts: tuple[str, ...]) -> Written:
        base = self.expression
        if not parts:
            return self
        if isinstance(base, syntax.Name):
            return self.part(syntax.Name(base.place, base.parts + parts, base.quoted))
        if isinstance(base, syntax.Field):
            return self.part(syntax.Field(base.place, base.base, base.parts + parts))
        return self.part(syntax.Field(base.place, base, parts))

    def is_word(self, *words: str) -> bool:
        name = self.expression
        return isinstance(name, syntax.Name) and not name.quoted and str(name) in words
