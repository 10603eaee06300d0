"""What a result can show against time: the terms of its formula, and any other that is asked for by text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from qsl import core
from qsl.checker.wording import text_of
from qsl.core.channels import Ragged, Reports
from qsl.errors import Error
from qsl.traces import Log, Trace


@dataclass(frozen=True)
class Origin:
    """The log that a formula was checked on, and how to bind more text beside that formula."""

    log: Log
    bind: Callable[[str], core.Bound]

    def read(self, text: str, beside: core.Bound) -> tuple[core.Term, core.Bound, Trace]:
        """A term, a formula that needs its value, and the rows that the two formulas see."""
        names = self.log.names
        is_odd_name = text in names.all and not all(map(str.isidentifier, text.split(".")))
        written = f"`{text}`" if is_odd_name else f"({text})"
        bound = self.bind(f"{written} == {written}")
        if not isinstance(bound.root, core.Compare):
            raise Error(f"{text} is no term that varies")
        channels = [signal.channel for signal in core.signals(*beside.roots, bound.root)]
        return bound.root.left, bound, self.log.read(channels)


@dataclass
class Quantity:
    """Terms that are compared with each other, and the constants that they are compared with."""

    terms: Mapping[str, core.Term]
    limits: set[float] = field(default_factory=set)


def compared(root: core.Formula) -> list[Quantity]:
    """By the comparisons that the user wrote outside quantifiers."""
    found: dict[frozenset[str], Quantity] = {}
    for node in core.upward(root, core.is_atom):
        if isinstance(node, core.Compare | core.TextIs | core.TextHas):
            sides = (node.left, node.right) if isinstance(node, core.Compare) else (node.signal,)
            named = (side for side in sides if side.place or isinstance(side, core.Signal))
            if terms := {text_of(side): side for side in named if not isinstance(side, core.Scalar)}:
                quantity = found.setdefault(frozenset(terms), Quantity(terms))
                quantity.limits |= {one.value for one in sides if isinstance(one, core.Scalar) and one.place}
    return list(found.values())


def terms(root: core.Formula) -> dict[str, core.Term]:
    """Those that are compared, and then the other signals that have one value a row."""
    found = {name: term for quantity in compared(root) for name, term in quantity.terms.items()}
    shown = {term.channel for term in found.values() if isinstance(term, core.Signal)}
    for signal in core.signals(root):
        if signal.channel not in shown and not isinstance(signal.channel, Reports | Ragged):
            found.setdefault(str(signal.channel), signal)
    return found
