"""Runs of rows, of which a long trace may have millions: each becomes an object only when it is looked at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, overload

from qsl.checker import bits
from qsl.checker.timeline import Interval, Timeline

Item = TypeVar("Item")


class OnDemand(Sequence[Item]):
    """A sequence whose items are made by `make(position)`. It equals a list or tuple of the same items."""

    def __init__(self, length: int, make: Callable[[int], Item]) -> None:
        self._positions, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return list(map(self._make, self._positions[index]))
        return self._make(self._positions[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{', '.join([*map(repr, self[:3]), *['...'] * (len(self) > 3)])}]"


def intervals(timeline: Timeline, plane: bits.Plane) -> OnDemand[Interval]:
    found = bits.runs(plane)
    return OnDemand(len(found), lambda position: timeline.interval(*found[position].tolist()))
