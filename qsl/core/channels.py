"""What a formula can ask of a log: each channel is one number, or one text, a row."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Reduction: TypeAlias = Literal["min", "max", "sum", "mean", "length"]


@dataclass(frozen=True)
class Column:
    """A column by the log's own name for it."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Entry:
    """One entry of an array, by position or by the message's `name` field."""

    array: str
    key: int | str
    flat: bool = False  # a position may count through lists within lists

    def __str__(self) -> str:
        return f'{self.array}["{self.key}"]' if isinstance(self.key, str) else f"{self.array}[{self.key}]"


@dataclass(frozen=True)
class Reduced:
    """A slice of an array reduced to a number. A NaN entry makes it unknown, but `length` counts them."""

    array: str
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
    part: Literal["x", "y", "z", "heading"]
    topic: str = ""  # such as /robot1/tf, where a bag has several

    def __str__(self) -> str:
        topic = f', "{self.topic}"' if self.topic else ""
        return f'tf("{self.parent}", "{self.child}"{topic}).{self.part}'


Channel: TypeAlias = Column | Entry | Reduced | Reports | Transform
