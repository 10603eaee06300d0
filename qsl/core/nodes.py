"""The nodes of the core language."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from qsl.core.channels import Channel, Step, Variable
from qsl.errors import Place

Comparison: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]
# "positive" is 1 above zero and 0 elsewhere; like every function, it keeps NaN.
# "nonnegative" is its operand, but NaN below zero.
# "round" takes a half away from zero, and "wrap" is (x + pi) mod 2 pi - pi.
UnaryFunction: TypeAlias = Literal[
    "neg", "abs", "sqrt", "sin", "cos", "positive", "nonnegative",
    "floor", "ceil", "round", "sign", "exp", "log", "tan", "asin", "acos", "wrap",
]  # fmt: skip
# "mod" has the sign of the divisor. "bit" is bit `right` of `left` in two's complement, 0 or 1; it is NaN
# unless `left` is a whole number below 2^53 in size, and `right` one from 0 to 63.
BinaryFunction: TypeAlias = Literal["+", "-", "*", "/", "min", "max", "hypot", "atan2", "mod", "bit"]
Statistic: TypeAlias = Literal["min", "max", "mean", "rms", "std", "integral", "percentile"]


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
        direct = tuple(value for value in vars(self).values() if isinstance(value, Node))
        return (*self.over, *direct) if isinstance(self, Quantifier) else direct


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
class If(Node):
    """Where the condition is unknown so is this, unless both sides are equal."""

    condition: Formula
    then: Term
    otherwise: Term


@dataclass(frozen=True, eq=False)
class Withheld(If):
    """`otherwise`, but unknown where the condition holds, for the `reason` that an explanation gives."""

    reason: str


@dataclass(frozen=True, eq=False)
class Number(Node):
    """The number that a text spells, with any space around it; unknown if it spells none."""

    signal: Text


@dataclass(frozen=True, eq=False)
class Now(Node):
    """Seconds on the log's own clock, so that it can be compared with a stamp."""


@dataclass(frozen=True, eq=False)
class Count(Node):
    """The rows within `span` of this one, this one included, on which `formula` held.

    Only rows with a sample of a signal that it reads are counted, or every row if it reads none.
    With no span, it reaches back to the log's start.
    """

    formula: Formula
    span: Span | None


@dataclass(frozen=True, eq=False)
class Frequency(Node):
    """`term`'s samples that are less than `span` old, per second. Unknown until the log is that old."""

    term: Term
    span: Span  # a time, longer than zero


@dataclass(frozen=True, eq=False)
class Over(Node):
    """A statistic of the values that `term` held from `span` ago, or from the log's start, up to now.

    Both ends are included, and so is a value held into the window. Only instants at which `during` holds
    are kept. It is unknown if `during` is at any time in the window, or `term` at any that is kept.
    "mean", "rms" and "std" weigh by time; if the kept instants take no time, they are of the latest alone.
    Over a span in steps they weigh the rows equally, and there is no "integral". With none kept,
    "integral" is 0 and the others are unknown.

    "percentile" is of the kept samples that are no older than `span`, interpolated as numpy does it.
    """

    statistic: Statistic
    term: Term
    span: Span | None = None
    during: Formula | None = None
    percent: float = 0.0
    samples_of: Term | None = None  # for a percentile whose `term` was restated: the term as written


@dataclass(frozen=True, eq=False)
class AtEnd(Node):
    """The metric `name`: on every row, what `term` is at the log's last instant."""

    term: Term
    name: str


@dataclass(frozen=True, eq=False)
class Unwrap(Node):
    """`term` plus the whole turns that bring it within pi of this node's latest known value.

    It is unknown just where `term` is, or is infinite.
    """

    term: Term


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
class Member(Node):
    """A value that depends on a quantifier's variable, such as `p.pose.x` or `p.positions[1]`.

    It has a step for each list on the way to the value, outermost first. It is unknown where the signal is,
    where a position or a key is not there and, under `by`, while the identity is absent.
    """

    signal: Signal  # of a Ragged channel
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Entries(Node):
    """A list, or a slice of one, for a quantifier to range over. As a term it is their number."""

    signal: Signal  # of a Ragged channel: the list itself, or any field under it
    list: str  # as in a Step
    steps: tuple[Step, ...] = ()  # for the lists around it
    start: int | None = None
    stop: int | None = None


@dataclass(frozen=True, eq=False)
class Quantifier(Node):
    """Goes through the entries that a list has on this row, and keeps those for which `where` holds.

    Arithmetic on whole arrays has several lists in `over`. The variable then takes the first entry of each
    list or slice together, and so on, and a row on which their lengths differ is unknown. So is a row on
    which a list is.

    With a `key`, which is read from the entry, the variable stands for that identity on every row, so
    `where` and the body may use time. Two entries with one key on a row are an error. With no key, nothing
    that depends on the variable stands under a temporal operator or a History term.
    """

    variable: Variable
    over: tuple[Entries, ...]
    key: Term | None
    where: Formula | None


@dataclass(frozen=True, eq=False)
class Aggregate(Quantifier):
    """Unknown if `where` is for any entry, or the body for any that is kept.

    With none kept, "sum" is 0 and the others are unknown. `count` is a sum of `If`s.
    """

    reduction: Literal["min", "max", "sum", "mean"]
    body: Term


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


# These read more than held values.
History: TypeAlias = Count | Ago | AtLast | Rate | Age | Received | Now | Frequency | Over | Unwrap | AtEnd
Text: TypeAlias = Signal | Member
Term: TypeAlias = Scalar | Signal | Unary | Binary | If | Number | Member | Entries | Aggregate | History
Atom: TypeAlias = Constant | Compare | TextIs | TextHas | Known | Spatial | Quantified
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
