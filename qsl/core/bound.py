"""A whole formula, once it is bound to the signals of a log or a stream."""

from collections.abc import Mapping
from dataclasses import dataclass

from qsl.core.formulas import Formula
from qsl.core.node import Node
from qsl.core.terms import Term

RESERVED = ("true", "false", "inf", "pi", "tolerance")  # binding one is an error if a signal has its name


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
