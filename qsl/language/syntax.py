"""The syntax tree of QSL, as written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from qsl.errors import Place

EVERY_SIGNAL = ""  # as the name in a policy: the path that all others are under


@dataclass(frozen=True, eq=False)
class Syntax:
    place: Place


@dataclass(frozen=True, eq=False)
class Numeral(Syntax):
    value: float


@dataclass(frozen=True, eq=False)
class Text(Syntax):
    value: str


@dataclass(frozen=True, eq=False)
class Name(Syntax):
    """A dotted path. What stands in backticks is one part, and never a built-in name."""

    parts: tuple[str, ...]
    quoted: bool = False

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True, eq=False)
class Field(Syntax):
    """Parts after something that is not a name: `markers[0].pose.x`, `tf("map", "base").x`."""

    base: Expression
    parts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Index(Syntax):
    base: Expression
    key: Expression


@dataclass(frozen=True, eq=False)
class Slice(Syntax):
    base: Expression
    start: Expression | None
    stop: Expression | None


@dataclass(frozen=True, eq=False)
class Measured(Syntax):
    amount: Expression
    unit: str


@dataclass(frozen=True, eq=False)
class Group(Syntax):
    inner: Expression


@dataclass(frozen=True, eq=False)
class Tuple(Syntax):
    items: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Keyword(Syntax):
    name: Name
    value: Expression


@dataclass(frozen=True, eq=False)
class Call(Syntax):
    name: Name
    arguments: tuple[Expression, ...]
    keywords: tuple[Keyword, ...]


@dataclass(frozen=True, eq=False)
class Quantifier(Syntax):
    """`name(variable in array by key where condition: body)`"""

    name: Name
    variable: Name
    array: Expression
    key: Expression | None
    where: Expression | None
    body: Expression


@dataclass(frozen=True, eq=False)
class Constraint(Syntax):
    """`call` has the calculus and the objects. An empty set of relations stands for `*`."""

    call: Call
    relations: tuple[tuple[Name, ...], ...]


@dataclass(frozen=True, eq=False)
class Negative(Syntax):
    operand: Expression


@dataclass(frozen=True, eq=False)
class Arithmetic(Syntax):
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True, eq=False)
class Comparison(Syntax):
    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Bounds(Syntax):
    low: Expression
    high: Expression


@dataclass(frozen=True, eq=False)
class Operation(Syntax):
    """A Boolean or temporal operator, by its word whichever symbol was used."""

    operator: str
    operands: tuple[Expression, ...]
    bounds: Bounds | None = None


@dataclass(frozen=True, eq=False)
class Marked(Syntax):
    name: str
    operand: Expression


Expression: TypeAlias = (
    Numeral
    | Text
    | Name
    | Field
    | Index
    | Slice
    | Measured
    | Group
    | Tuple
    | Call
    | Quantifier
    | Constraint
    | Negative
    | Arithmetic
    | Comparison
    | Operation
    | Marked
)


@dataclass(frozen=True, eq=False)
class Collect(Syntax):
    label: str
    term: Expression
    mark: Name


@dataclass(frozen=True, eq=False)
class Definition(Syntax):
    kind: str  # const, signal, object, relation or formula
    name: Name
    body: Expression
    parameters: tuple[Name, ...] = ()
    collects: tuple[Collect, ...] = ()


@dataclass(frozen=True, eq=False)
class Use(Syntax):
    path: Text


@dataclass(frozen=True, eq=False)
class Tolerance(Syntax):
    value: Expression


@dataclass(frozen=True, eq=False)
class Policy(Syntax):
    """What a signal is when it has no fresh sample."""

    kind: str  # default or stale
    name: Name
    value: Expression


@dataclass(frozen=True, eq=False)
class Limit(Syntax):
    """Where the judged stretch of a log starts or ends."""

    kind: str  # from or to
    value: Expression


@dataclass(frozen=True, eq=False)
class Parameter(Syntax):
    name: Name
    low: Expression
    high: Expression


@dataclass(frozen=True, eq=False)
class Predict(Syntax):
    name: Name
    term: Expression
    mark: Name


@dataclass(frozen=True, eq=False)
class Rule(Syntax):
    name: Name
    premise: Expression
    conclusion: Expression


Statement: TypeAlias = Definition | Use | Tolerance | Policy | Limit | Parameter | Predict | Rule


def ungrouped(expression: Expression) -> Expression:
    while isinstance(expression, Group):
        expression = expression.inner
    return expression
