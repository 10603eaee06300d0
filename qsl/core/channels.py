"""What a formula can ask of a log: each channel is one number, or one text, a row."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Reduction: TypeAlias = Literal["min", "max", "sum", "mean", "length"]


@dataclass(frozen=True)
class Column:
    """A column by the log's own name for it."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class OfArray:
    """Where a table has a column for each entry, each goes stale by itself, as `Signal.stale_after` says."""

    array: str
    entries_stale_after: int | str = field(default="steady", kw_only=True)


@dataclass(frozen=True)
class Entry(OfArray):
    """One entry of an array, by position or by the message's `name` field."""

    key: int | str
    flat: bool = False  # a position may count through lists within lists

    def __str__(self) -> str:
        return f'{self.array}["{self.key}"]' if isinstance(self.key, str) else f"{self.array}[{self.key}]"


@dataclass(frozen=True)
class Reduced(OfArray):
    """A slice of an array reduced to a number. A NaN entry makes it unknown, but `length` counts them."""

    reduction: Reduction
    start: int | None = None
    stop: int | None = None
    absolute: bool = False
    nonzero: bool = False  # zeros and NaN are left out
    valid: bool = False  # NaN is left out

    def __str__(self) -> str:
        ends = ["" if end is None else str(end) for end in (self.start, self.stop)]
        entries = f"{self.array}[{ends[0]}:{ends[1]}]" if any(ends) else self.array
        entries = f"valid({entries})" if self.valid else entries
        entries = f"nonzero({entries})" if self.nonzero else entries
        return f"{self.reduction}(abs({entries}))" if self.absolute else f"{self.reduction}({entries})"


@dataclass(frozen=True, eq=False)
class Variable:
    """What a quantifier calls each entry in turn. Two with one name are still two."""

    name: str


@dataclass(frozen=True)
class Step:
    """The choice of one entry of a list: by position, by key, or as a quantifier's variable has it.

    A key is the entries' own `name` or `key` field, or is in a list of names beside the list.
    """

    list: str  # the path as far as the list, without choices: `diagnostics.status.values`
    choice: int | str | Variable


def spelled(array: str, steps: tuple[Step, ...]) -> str:
    """A path with its choices, as a formula has it: `status["motor"].level`, `p.positions[1]`."""
    text, done = "", 0
    for step in steps:
        if isinstance(step.choice, Variable):
            text = step.choice.name
        else:
            choice = f'"{step.choice}"' if isinstance(step.choice, str) else step.choice
            text += f"{step.list[done:]}[{choice}]"
        done = len(step.list)
    return text + array[done:].replace("/", ".") if steps else array


@dataclass(frozen=True)
class Nested(OfArray):
    """One value among lists within lists, with a step for each, outermost first. No step has a variable.

    As with `Entry`, a message that lacks a key is no sample, and a position past the end is unknown.
    """

    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return spelled(self.array, self.steps)


@dataclass(frozen=True)
class Ragged(OfArray):
    """Every entry of an array, for a quantifier. Read as a number, it is the outermost list's length."""

    def __str__(self) -> str:
        return self.array


@dataclass(frozen=True)
class Reports:
    """1 wherever a topic, an array or a group of columns has a sample: what `age(scan)` reads."""

    group: str

    def __str__(self) -> str:
        return self.group


@dataclass(frozen=True)
class Transform:
    """One coordinate of frame `child` in frame `parent`, chained through /tf and /tf_static."""

    parent: str
    child: str
    part: Literal["x", "y", "z", "heading", "roll", "pitch"]
    topic: str = ""  # such as /robot1/tf, where a bag has several

    def __str__(self) -> str:
        topic = f', "{self.topic}"' if self.topic else ""
        return f'tf("{self.parent}", "{self.child}"{topic}).{self.part}'


Channel: TypeAlias = Column | Entry | Nested | Ragged | Reduced | Reports | Transform
