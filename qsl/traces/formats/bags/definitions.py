"""Message types, from the text that a bag stores, as trees of fields."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from qsl.traces.formats.bags.storage import Stream

_DTYPES = {"bool": "u1", "char": "u1", "octet": "u1", "byte": "u1", "string": "string"}
_DTYPES |= {f"{name}{8 * size}": f"{name[0]}{size}" for name in ("int", "uint") for size in (1, 2, 4, 8)}
_DTYPES |= {"float32": "f4", "float64": "f8"}
_PLACEHOLDER = "structure_needs_at_least_one_member"  # ROS 2 puts this byte in a message with no fields
_TIMES = ("builtin_interfaces/msg/Time", "builtin_interfaces/msg/Duration")
_DEEPEST = 30
_MOST_FIELDS = 100_000


class UndecodableError(Exception):
    """Why a topic's fields cannot be read."""


@dataclass(frozen=True)
class Primitive:
    path: str
    dtype: str  # numpy's code without a byte order, "string", or "time": seconds then nanoseconds


@dataclass(frozen=True)
class Message:
    path: str
    fields: tuple[Field, ...]
    time: Primitive | None = None  # a time can be read whole, too


@dataclass(frozen=True)
class Repeated:
    path: str
    element: Field
    length: int | None  # None: each message says


Field: TypeAlias = Primitive | Message | Repeated


def leaves(field: Field, repeated: bool = False) -> Iterator[tuple[Primitive, bool]]:
    """Each value in a field, and whether a message has several of it."""
    if isinstance(field, Repeated):
        yield from leaves(field.element, True)
    elif isinstance(field, Message):
        for part in (*filter(None, [field.time]), *field.fields):
            yield from leaves(part, repeated)
    elif not field.path.endswith(_PLACEHOLDER):
        yield field, repeated


def nested_leaves(field: Field) -> Iterator[Primitive]:
    """The values that lie in a list within a list."""
    if isinstance(field, Repeated):
        yield from (leaf for leaf, repeated in leaves(field.element) if repeated)
    elif isinstance(field, Message):
        for part in field.fields:
            yield from nested_leaves(part)


@lru_cache(maxsize=256)
def _parse(definition: str, name: str) -> dict[str, Any]:
    try:
        if not re.match(r"\s*(=+\s+IDL: |#include|module )", definition):
            return dict(get_types_from_msg(definition, name))
        parts = filter(str.strip, re.split(r"^=+\s+IDL: .*$", definition, flags=re.M))
        return {name: kind for part in parts for name, kind in get_types_from_idl(part).items()}
    except (TypesysError, AssertionError, ValueError, RecursionError):
        raise UndecodableError(f"the definition of {name} cannot be parsed") from None


def message_of(stream: Stream, folder: Path) -> Message:
    """A type that the bag does not define is sought in the .msg files under `folder`, then in ROS's own."""
    if stream.encoding not in ("cdr", "ros1"):
        raise UndecodableError(
            f"its messages are {stream.encoding or 'of no known encoding'}, not ROS 1 or CDR"
        )
    package, _, short = stream.type.partition("/")
    root = stream.type if "/" in short else f"{package}/msg/{short}"
    builder = _Builder(stream, folder)
    if stream.definition.strip():
        parsed = _parse(stream.definition, root)
        builder.types |= parsed
        root = root if root in parsed else next(iter(parsed), root)
    return builder.message(root, "", 0)


class _Builder:
    def __init__(self, stream: Stream, folder: Path) -> None:
        self.types: dict[str, Any] = dict(get_typestore(Stores.EMPTY).fielddefs)
        self._is_ros1 = stream.encoding == "ros1"
        self._standard = Stores.ROS1_NOETIC if self._is_ros1 else Stores.ROS2_HUMBLE
        self._has_no_fields = stream.has_no_fields
        self._folder = folder
        self._count = 0

    def message(self, name: str, path: str, depth: int) -> Message:
        fields = [
            self._field(description, f"{path}.{label}".lstrip("."), depth + 1)
            for label, description in self._definition(name)[1]
            if label != _PLACEHOLDER
        ]
        if not fields and not self._is_ros1:
            fields = [Primitive(f"{path}.{_PLACEHOLDER}", "u1")]
        return Message(path, tuple(fields), Primitive(path, "time") if name in _TIMES else None)

    def _field(self, description: Any, path: str, depth: int) -> Field:
        self._count += 1
        if depth > _DEEPEST or self._count > _MOST_FIELDS:
            raise UndecodableError(
                f"its type is over {_DEEPEST} levels deep or has over {_MOST_FIELDS} fields"
            )
        kind, detail = description
        if kind == Nodetype.NAME:
            return self.message(detail, path, depth)
        if kind != Nodetype.BASE:
            return Repeated(
                path, self._field(detail[0], path, depth), detail[1] if kind == Nodetype.ARRAY else None
            )
        if detail[0] not in _DTYPES:
            raise UndecodableError(f"its field {path} is a {detail[0]}, which cannot be read")
        return Primitive(path, "i1" if self._is_ros1 and detail[0] == "byte" else _DTYPES[detail[0]])

    def _definition(self, name: str) -> Any:
        if name not in self.types and re.fullmatch(r"\w+(/\w+)+", name):
            file = self._folder / f"{name}.msg"
            if file.is_file():
                self.types |= _parse(file.read_text(errors="replace"), name)
            elif standard := get_typestore(self._standard).fielddefs.get(name):
                self.types[name] = standard
            elif self._has_no_fields:
                self.types[name] = ([], [])
        if name not in self.types:
            raise UndecodableError(
                f"the bag does not define {name}; put its definition in {self._folder / name}.msg"
            )
        return self.types[name]
