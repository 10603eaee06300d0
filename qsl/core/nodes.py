"""The nodes of the core language."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from qsl.core.channels import Channel
from qsl.errors import Place

Comparison: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]
# "positive" is 1 above zero and 0 elsewhere; like every function, it keeps NaN.
# "nonnegative" is its operand, but NaN below zero.
UnaryFunction: TypeAlias = Literal["neg", "abs", "sqrt", "sin", "cos", "positive", "nonnegative"]
BinaryFunction: TypeAlias = Literal["+", "-", "*", "/", "min", "max", "hypot", "atan2"]


@dataclass(frozen=True)
class Window:
    """Closed bounds on a distance in microseconds or rows; `high` is None for no bound."""

    low: int = 0
    high: int | None = None
    in_steps: bool = True


@dataclass(frozen=True)
class Span:
    """A stretch of the past, in microseconds or rows."""

    length: int
    in_steps: bool


@dataclass(frozen=True, eq=False)
class Node:
    # Where the user wrote this part; None for parts that a definition supplied.
    place: Place | None = field(default=None, kw_only=True, repr=False)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        if isinstance(self, Spatial):
            return (self.definition, *self.reads, *(length for _, length in self.lengths))
        if isinstance(self, And | Or):
            return self.operands
        return tuple(value for value in vars(self).values() if isinstance(value, Node))


@dataclass(frozen=True, eq=False)
class Scalar(Node):
    value: float


@dataclass(frozen=True, eq=False)
class Signal(Node):
    """A channel's latest sample.

    It is `default` before the first one, and unknown once the latest is older than `stale_after`
    microseconds. "steady" takes that limit from the signal's own period (see traces/pace.py).
    """

    channel: Channel
    default: float | str | None = None
    stale_after: int | Literal["steady", "never"] = "steady"


@dataclass(frozen=True, eq=False)
class Unary(Node):
    function: UnaryFunction
    operand: Term


@dataclass(frozen=True, eq=False)
class Binary(Node):
    function: BinaryFunction
    left: Term
    right: Term


@dataclass(frozen=True, eq=False)
class Count(Node):
    """The rows within `span` of this one, this one included, on which `formula` held.

    Only rows with a sample of a signal that it reads are counted, or every row if it reads none.
    """

    formula: Formula
    span: Span


@dataclass(frozen=True, eq=False)
class Ago(Node):
    """`term` on the latest row that is at least `span` before this one."""

    term: Term
    span: Span


@dataclass(frozen=True, eq=False)
class AtLast(Node):
    """`term` on the latest row, this one included, on which `formula` held."""

    formula: Formula
    term: Term


@dataclass(frozen=True, eq=False)
class Rate(Node):
    """The slope, per second, from `term`'s latest sample back to the latest one at least `span` older.

    A term has a sample wherever a signal that it reads has one. A span in steps counts samples.
    """

    term: Term
    span: Span


@dataclass(frozen=True, eq=False)
class Age(Node):
    """Seconds since `term`'s latest sample before this row or, with none, since the first row."""

    term: Term


@dataclass(frozen=True, eq=False)
class Received(Node):
    """1 on a row where `term` has a sample, and 0 at every other instant. It is never unknown."""

    term: Term


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: bool


@dataclass(frozen=True, eq=False)
class Compare(Node):
    operator: Comparison
    left: Term
    right: Term


@dataclass(frozen=True, eq=False)
class TextIs(Node):
    signal: Signal
    text: str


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


@dataclass(frozen=True, eq=False)
class Or(Node):
    operands: tuple[Formula, ...]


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


History: TypeAlias = Count | Ago | AtLast | Rate | Age | Received  # they read more than held values
Term: TypeAlias = Scalar | Signal | Unary | Binary | History
Atom: TypeAlias = Constant | Compare | TextIs | Known | Spatial
Windowed: TypeAlias = Eventually | Always | Until
Temporal: TypeAlias = Next | Windowed
Formula: TypeAlias = Atom | Named | Mark | Not | And | Or | Implies | Iff | Temporal


@dataclass(frozen=True)
class Collected:
    """One column of a `collect` clause."""

    label: str
    term: Term
    mark: str


@dataclass(frozen=True)
class Bound:
    """A formula whose names have been resolved against the signals of one log or stream."""

    name: str
    root: Formula
    objects: Mapping[str, str]  # what each object resolved to, in words
    collected: tuple[Collected, ...] = ()
    sizes: tuple[tuple[str, Term], ...] = ()  # those that come from the log, each with its object's name
    # `from` and `to`: microseconds after the log's start or, if negative, before its end.
    start: int | None = None
    end: int | None = None

    @property
    def roots(self) -> tuple[Node, ...]:
        return (self.root, *(column.term for column in self.collected))
