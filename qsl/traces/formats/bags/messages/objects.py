"""Chosen fields of messages that a library has parsed into objects. None stands for what a message lacks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np

from qsl.traces.formats.bags.messages.fields import (
    EXACT,
    Field,
    Leaf,
    Lengths,
    Message,
    Part,
    Position,
    Primitive,
    Repeated,
    leaves_of,
    path_of,
)
from qsl.traces.series import NO_LIST, Array, Integers, Mask, Series, Stored, gaps, text_series


class ObjectDecoder(ABC):
    def __init__(self, root: Field) -> None:
        self.leaves: Mapping[str, Leaf] = leaves_of(root)
        self._routes = dict(_routes(root, ()))

    @abstractmethod
    def _parsed(self, payloads: list[bytes]) -> list[Any]: ...

    @abstractmethod
    def _members(self, objects: list[Any], owner: Message, member: Field) -> list[Any]: ...

    @abstractmethod
    def _lists(self, objects: list[Any], field: Repeated) -> list[Any]:
        """Each as something with a length, that gives its elements in order."""

    @abstractmethod
    def _numbers(self, objects: list[Any], leaf: Primitive) -> Series: ...

    def _texts(self, objects: list[Any], leaf: Primitive) -> Series:
        return text_series(objects)

    def decode(self, payloads: list[bytes], wanted: Collection[Part]) -> dict[Part, Stored]:
        messages = self._parsed(payloads)
        return {part: self._part(messages, part) for part in wanted}

    def _part(self, objects: list[Any], part: Part) -> Stored:
        route = self._routes[path_of(part)]
        levels: list[Integers] = []
        sampled = None
        for outer, inner in pairwise(route):
            if isinstance(outer, Repeated):
                sampled = sampled if levels else _present(objects)
                lists = self._lists(objects, outer)
                levels.append(np.fromiter(map(len, lists), np.int64, len(lists)))
                if isinstance(part, Lengths) and len(levels) > part.level:
                    present = _present(objects) if part.level else None
                    return Series(levels[-1] if present is None else np.where(present, levels[-1], NO_LIST))
                objects = _picked(lists, part.index) if isinstance(part, Position) else self._flattened(lists)
            elif isinstance(outer, Message) and inner is not outer.whole:
                objects = self._members(objects, outer, inner)
        leaf = route[-1]
        assert isinstance(leaf, Primitive)
        if leaf.dtype == "time":
            values = self._times(objects, route[-2], part == leaf.path + EXACT)
        else:
            values = (self._texts if leaf.is_text else self._numbers)(objects, leaf)
        if not levels:
            return Series(values.values, _present(objects), values.labels)
        if isinstance(part, Position):
            return Series(values.values, sampled, values.labels)
        offsets = np.arange(len(levels[0]) + 1)
        for lengths in levels:
            offsets = np.concatenate([[0], np.cumsum(lengths)])[offsets]
        return Array(values, offsets, sampled, len(levels) > 1)

    def _flattened(self, lists: list[Any]) -> Any:
        return list(chain.from_iterable(lists))

    def _times(self, objects: list[Any], time: Field, exact: bool) -> Series:
        assert isinstance(time, Message)
        seconds, nanoseconds = (
            self._numbers(self._members(objects, time, member), member).values
            for member in time.fields
            if isinstance(member, Primitive)
        )
        nanoseconds = np.nan_to_num(nanoseconds)
        if exact:
            return Series(np.nan_to_num(seconds).astype(np.int64) * 10**9 + nanoseconds.astype(np.int64))
        return Series(seconds + nanoseconds / 1e9)


def _picked(lists: list[Any], index: int) -> list[Any]:
    return [one[index] if -len(one) <= index < len(one) else None for one in lists]


def _present(objects: list[Any]) -> Mask | None:
    return gaps(np.array([value is not None for value in objects], bool))


def _routes(field: Field, above: tuple[Field, ...]) -> Iterator[tuple[str, tuple[Field, ...]]]:
    """The fields from the root to each leaf."""
    if isinstance(field, Primitive):
        yield field.path, (*above, field)
    elif isinstance(field, Repeated):
        yield from _routes(field.element, (*above, field))
    else:
        for inner in (*filter(None, [field.whole]), *field.fields):
            yield from _routes(inner, (*above, field))
