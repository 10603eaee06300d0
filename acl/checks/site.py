"""What the rule of a built-in form is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from acl.checks.context import Context
from acl.checks.facts import SUCCEEDS, FormFields, excerpt, facts, sequence
from acl.checks.scope import Scope
from acl.checks.values import ExpressionChecker
from acl.engine.expressions import Expression
from acl.engine.forms import Form, Shape
from acl.language.syntax import Code, Symbol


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

    def binding(self, symbols: Sequence[Symbol], values: Sequence[Expression]) -> Site:
        return replace(self, scope=self.scope.binding(symbols, values))

    def facts(
        self,
        outcomes: Iterable[str],
        *parts: Form | Expression | None,
        results: Iterable[Shape] | None = None,
    ) -> FormFields:
        label = self.name if any(isinstance(part, Form) for part in parts) else excerpt(self.node)
        return facts(label, self.node.place, outcomes, parts, self.own.memories, results)


# It gives None for a form of the wrong shape.
Rule: TypeAlias = Callable[[Site, Sequence[Code]], Form | None]
