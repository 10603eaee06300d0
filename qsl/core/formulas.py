"""The nodes that are true, false or unknown on each row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from qsl.core.node import Node
from qsl.core.terms import Quantifier, Term, Text

Comparison: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]


@dataclass(frozen=True)
class Window:
    """Closed bounds on a distance in microseconds or rows; `high` is None for no bound."""

    low: int = 0
    high: int | None = None
    in_steps: bool = True


@dataclass(frozen=True, eq=False)
class Quantified(Quantifier):
    """`all` is the `and`, over the entries, of `where implies body`; `any` the `or` of `where and body`.

    Its margin is the least or greatest of the body's, over the entries kept.
    """

    kind: Literal["all", "any"]
    body: Formula


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: bool


@dataclass(frozen=True, eq=False)
class Compare(Node):
    """`==` and `!=` also compare two texts, which only the log can tell from numbers."""

    operator: Comparison
    left: Term
    right: Term


@dataclass(frozen=True, eq=False)
class TextIs(Node):
    signal: Text
    text: str


@dataclass(frozen=True, eq=False)
class TextHas(Node):
    """Some part of the text is `part` or, if `is_pattern`, matches it as a regular expression."""

    signal: Text
    part: str
    is_pattern: bool = False


@dataclass(frozen=True, eq=False)
class Known(Node):
    """Never unknown itself. The term may be a text signal."""

    term: Term


@dataclass(frozen=True)
class Shape:
    """An object's coordinates: one entry an axis (x, y, z), or one in all for an interval."""

    name: str
    centre: tuple[Term, ...]
    low: tuple[Term, ...]
    high: tuple[Term, ...]
    heading: Term | None = None


@dataclass(frozen=True)
class Constraint:
    """A constraint as written, such as starvars12{v11|v0}(a, b): what the reasoner works on."""

    calculus: Literal["allen", "block", "rcc8", "star", "fullstar", "starvars", "tpcc"]
    granularity: int | None
    relations: tuple[frozenset[str], ...]  # one set, or one an axis for blocks
    objects: tuple[Shape, ...]
    plane: tuple[int, int] = (0, 1)


@dataclass(frozen=True, eq=False)
class Spatial(Node):
    """An atom that its `definition`, free of temporal operators, spells out in comparisons.

    It is unknown wherever a term in `reads` is. A row on which a term in `lengths` is zero or less is an
    error that names the object given beside it.
    """

    constraint: Constraint
    definition: Formula
    reads: tuple[Term, ...]
    lengths: tuple[tuple[str, Term], ...] = ()

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return (self.definition, *self.reads, *(length for _, length in self.lengths))


@dataclass(frozen=True, eq=False)
class Named(Node):
    """The use of a named formula, or of a relation, which an explanation treats as one atom."""

    name: str
    operand: Formula
    is_relation: bool = False


@dataclass(frozen=True, eq=False)
class Mark(Node):
    name: str
    operand: Formula


@dataclass(frozen=True, eq=False)
class Not(Node):
    operand: Formula


@dataclass(frozen=True, eq=False)
class And(Node):
    operands: tuple[Formula, ...]

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Or(Node):
    operands: tuple[Formula, ...]

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Implies(Node):
    premise: Formula
    conclusion: Formula


@dataclass(frozen=True, eq=False)
class Iff(Node):
    left: Formula
    right: Formula


@dataclass(frozen=True, eq=False)
class Next(Node):
    """`next`, or `previous` if `past`. In an edge, such as `rises`, it looks one instant away."""

    operand: Formula
    weak: bool = False
    past: bool = False
    in_edge: bool = False


@dataclass(frozen=True, eq=False)
class Eventually(Node):
    """`eventually`, or `once` if `past`."""

    operand: Formula
    window: Window = Window()
    past: bool = False


@dataclass(frozen=True, eq=False)
class Always(Node):
    """`always`, or `historically` if `past`."""

    operand: Formula
    window: Window = Window()
    past: bool = False


@dataclass(frozen=True, eq=False)
class Until(Node):
    """`until`, or `since` if `past`. `weak_until` and `release` are written out in terms of it."""

    left: Formula
    right: Formula
    window: Window = Window()
    past: bool = False


Atom: TypeAlias = Constant | Compare | TextIs | TextHas | Known | Spatial | Quantified
Windowed: TypeAlias = Eventually | Always | Until
Temporal: TypeAlias = Next | Windowed
Formula: TypeAlias = Atom | Named | Mark | Not | And | Or | Implies | Iff | Temporal
