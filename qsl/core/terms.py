"""The nodes that have a number on each row."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from qsl.core.channels import Channel, Step, Variable
from qsl.core.node import Node

if TYPE_CHECKING:
    from qsl.core.formulas import Formula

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
class Span:
    """A stretch of the past, in microseconds or rows."""

    length: int
    in_steps: bool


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

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return (*self.over, *self._node_fields())


@dataclass(frozen=True, eq=False)
class Aggregate(Quantifier):
    """Unknown if `where` is for any entry, or the body for any that is kept.

    With none kept, "sum" is 0 and the others are unknown. `count` is a sum of `If`s.
    """

    reduction: Literal["min", "max", "sum", "mean"]
    body: Term


# These read more than held values.
History: TypeAlias = Count | Ago | AtLast | Rate | Age | Received | Now | Frequency | Over | Unwrap | AtEnd
Text: TypeAlias = Signal | Member
Term: TypeAlias = Scalar | Signal | Unary | Binary | If | Number | Member | Entries | Aggregate | History
