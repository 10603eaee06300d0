"""A message type as a tree of fields, whatever its encoding, and what a decoder gives for them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from qsl.traces.exact import as_written, first_too_large, is_stamp, problem
from qsl.traces.series import Series, Stored

DEEPEST = 30
MOST_FIELDS = 100_000
EXACT = "@"  # after the path of a time, it asks for whole nanoseconds in place of seconds

Constants: TypeAlias = Mapping[str, float | str]


class UndecodableError(Exception):
    """Why none of a topic's fields can be read."""


class MisfitError(Exception):
    """A message that its definition does not describe."""


class FieldError(Exception):
    """Values that cannot be a signal. The message names the field."""


@dataclass(frozen=True)
class Primitive:
    path: str
    dtype: str  # numpy's code without a byte order, "string", "wstring", "time" or "uuid"
    constants: Constants = field(default_factory=dict, compare=False)  # of its enum, or of its message
    problem: str = ""  # why it cannot be read

    @property
    def is_text(self) -> bool:
        return self.dtype in ("string", "wstring", "uuid")


@dataclass(frozen=True)
class Message:
    path: str
    fields: tuple[Field, ...]
    whole: Primitive | None = None  # a time or a UUID can be read as one value, too


@dataclass(frozen=True)
class Repeated:
    path: str
    element: Field
    length: int | None = None  # None: each message says


Field: TypeAlias = Primitive | Message | Repeated


class Leaf(NamedTuple):
    """One value of a type, with the lists that it lies in, outermost first."""

    value: Primitive
    lists: tuple[Repeated, ...] = ()


@dataclass(frozen=True)
class Lengths:
    """The length of every list at one level on the way to a leaf, end to end. Level 0 has one a message."""

    path: str
    level: int


@dataclass(frozen=True)
class Position:
    """One entry of a leaf that lies in one list, from its end if negative. Unknown where there is none."""

    path: str
    index: int


Part: TypeAlias = str | Lengths | Position  # a str is a whole leaf, by its path


class Decoder(Protocol):
    @property
    def leaves(self) -> Mapping[str, Leaf]: ...

    def decode(self, payloads: list[bytes], wanted: Collection[Part]) -> dict[Part, Stored]:
        """A leaf in lists is an array of all its values in each message."""


def leaves_of(root: Field) -> dict[str, Leaf]:
    return {leaf.value.path: leaf for leaf in _leaves(root, ())}


def _leaves(part: Field, lists: tuple[Repeated, ...]) -> Iterator[Leaf]:
    if isinstance(part, Repeated):
        yield from _leaves(part.element, (*lists, part))
    elif isinstance(part, Message):
        for inner in (*filter(None, [part.whole]), *part.fields):
            yield from _leaves(inner, lists)
    else:
        yield Leaf(part, lists)


def path_of(part: Part) -> str:
    return part.removesuffix(EXACT) if isinstance(part, str) else part.path


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def numbers(path: str, values: NDArray[Any]) -> Series:
    refuse_too_large(path, values)
    return Series(as_written(values))


def refuse_too_large(path: str, values: Any) -> None:
    if not is_stamp(path) and (number := first_too_large(values)):
        raise FieldError(f"in {path}, {problem(number)}")
