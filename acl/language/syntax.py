"""ACL as written: what the parser gives, planners build and the formatter prints."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from acl.language import limits
from qsl.errors import Error, Place

Value: TypeAlias = float | str | bool | tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class _Written:
    place: Place | None = field(default=None, kw_only=True, compare=False, repr=False)
    # The use of a macro whose template supplied this part; None for what the user wrote in place.
    origin: object = field(default=None, kw_only=True, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Symbol(_Written):
    name: str

    @property
    def key(self) -> str:
        return self.name.casefold()


@dataclass(frozen=True, slots=True)
class Keyword(_Written):
    name: str  # without its colon

    @property
    def key(self) -> str:
        return self.name.casefold()


@dataclass(frozen=True, slots=True)
class Number(_Written):
    value: float


@dataclass(frozen=True, slots=True)
class String(_Written):
    value: str


@dataclass(frozen=True, slots=True)
class Comment(_Written):
    text: str  # the formatter adds a semicolon to each line that has none
    trailing: bool = False  # it ends the line of the item before it


@dataclass(frozen=True, slots=True)
class Blank(_Written):
    """An empty line."""


@dataclass(frozen=True, slots=True)
class List(_Written):
    items: tuple[Node, ...]
    code: tuple[Code, ...] = field(init=False, compare=False, repr=False)  # without comments and empty lines

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", code(self.items))

    @property
    def head(self) -> str | None:
        """The name that the list begins with, in lower case."""
        return self.code[0].key if self.code and isinstance(self.code[0], Symbol) else None


Code: TypeAlias = Symbol | Keyword | Number | String | List
Node: TypeAlias = Code | Comment | Blank
Part: TypeAlias = "Node | Value | Sequence[Part]"


def code(nodes: Sequence[Node]) -> tuple[Code, ...]:
    """The nodes that have a meaning."""
    return tuple([node for node in nodes if not isinstance(node, (Comment, Blank))])


def walk(nodes: Sequence[Code]) -> Iterator[Code]:
    """These nodes and all within them, in written order."""
    waiting = list(reversed(nodes))
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, List):
            waiting += reversed(node.code)


def form(*parts: Part) -> List:
    """A list from plain data: "x" is a symbol, ":x" a keyword, and a tuple or a list is a list."""
    with limits.headroom():
        return _list(parts)


def _list(parts: Sequence[Part]) -> List:
    return List(tuple([_node(part) for part in parts]))


def _node(part: Part) -> Node:
    if isinstance(part, _Written):
        return part
    if isinstance(part, bool):
        return Symbol(show(part))
    if isinstance(part, str):
        return Keyword(part[1:]) if part.startswith(":") else Symbol(part)
    if isinstance(part, Sequence):
        return _list(part)
    if not math.isfinite(part):
        raise Error(f"{part} cannot be written in ACL, whose numbers are finite")
    return Number(float(part))


def show(value: Value) -> str:
    """A value as `log` writes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        return f"({' '.join(map(quoted, value))})"
    return value if isinstance(value, str) else f"{value:.10g}"


def quoted(value: Value) -> str:
    return f'"{value}"' if isinstance(value, str) else show(value)
