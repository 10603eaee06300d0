"""What terms and formulas have in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from qsl.errors import Place


@dataclass(frozen=True, eq=False)
class Node:
    # Where the user wrote this part; None for parts that a definition supplied.
    place: Place | None = field(default=None, kw_only=True, repr=False)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return self._node_fields()

    def _node_fields(self) -> tuple[Node, ...]:
        return tuple(value for value in vars(self).values() if isinstance(value, Node))
