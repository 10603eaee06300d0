"""JSON messages. Their fields are those of the schema, and any more that the messages are found to have."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qsl.traces.formats.bags.messages.fields import (
    DEEPEST,
    MOST_FIELDS,
    Field,
    FieldError,
    Message,
    MisfitError,
    Primitive,
    Repeated,
    UndecodableError,
    joined,
    refuse_too_large,
)
from qsl.traces.formats.bags.messages.objects import ObjectDecoder
from qsl.traces.series import Series, text_series

_TIMES = (("sec", "nsec"), ("sec", "nanosec"), ("secs", "nsecs"), ("seconds", "nanos"))
_NUMBERS = {int, float, bool}
_SCHEMA_DTYPES = {"number": "f8", "integer": "f8", "boolean": "f8", "string": "string"}
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no such numbers, so strict writers quote them
_DECODER = json.JSONDecoder()


@dataclass
class Shape:
    """What has been seen at one place in the messages."""

    members: dict[str, Shape] = field(default_factory=dict)
    element: Shape | None = None
    dtype: str = ""
    is_quoted: bool = False  # "NaN" was seen, which is a number unless other values are text
    constants: dict[str, float | str] = field(default_factory=dict)


def _parsed(payload: bytes) -> Any:
    return _DECODER.decode(payload.decode(errors="replace"))


class Survey:
    """Gathers the shape of a topic's messages."""

    def __init__(self, schema: bytes) -> None:
        self.shape, self._count = Shape(), 0
        with suppress(ValueError, RecursionError):  # the messages will show what a bad schema does not
            self._document = _parsed(schema)
            self._describe(self.shape, self._document, ())

    def _member(self, shape: Shape, name: str) -> Shape:
        if name not in shape.members:
            shape.members[name] = Shape()
            self._count += 1
            if self._count > MOST_FIELDS:
                raise UndecodableError(f"its messages have over {MOST_FIELDS} fields")
        return shape.members[name]

    def _describe(self, shape: Shape, schema: Any, within: tuple[int, ...]) -> None:
        if not isinstance(schema, dict) or id(schema) in within or len(within) > DEEPEST:
            return
        within = (*within, id(schema))
        for other in self._alternatives(schema):
            self._describe(shape, other, within)
        if isinstance(properties := schema.get("properties"), dict):
            for name, member in properties.items():
                self._describe(self._member(shape, name), member, within)
        if "items" in schema:
            shape.element = shape.element or Shape()
            self._describe(shape.element, schema["items"], within)
        kinds = schema.get("type")
        for kind in map(str, kinds if isinstance(kinds, list) else [kinds]):
            shape.dtype = shape.dtype or _SCHEMA_DTYPES.get(kind, "")
        if isinstance(value := schema.get("const"), int | float | str) and "title" in schema:
            shape.constants[str(schema["title"])] = value  # how Foxglove writes an enum
            shape.dtype = shape.dtype or ("string" if isinstance(value, str) else "f8")

    def _alternatives(self, schema: dict[str, Any]) -> list[Any]:
        lists = (schema.get(key) for key in ("oneOf", "anyOf", "allOf"))
        found = [other for others in lists if isinstance(others, list) for other in others]
        if str(schema.get("$ref")).startswith("#/"):
            target = self._document
            for step in schema["$ref"].split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            found.append(target)
        return found

    def add(self, payloads: Iterable[bytes]) -> None:
        for payload in payloads:
            with suppress(ValueError, RecursionError):  # decoding reports it
                self._note(self.shape, _parsed(payload), 0)

    def _note(self, shape: Shape, value: Any, depth: int) -> None:
        if depth > DEEPEST or value is None:
            return
        if isinstance(value, dict):
            for name, member in value.items():
                self._note(self._member(shape, name), member, depth + 1)
        elif isinstance(value, list):
            shape.element = shape.element or Shape()
            for element in value:
                self._note(shape.element, element, depth + 1)
        elif value in _NOT_FINITE:
            shape.is_quoted = True
        elif not shape.dtype:
            shape.dtype = "string" if isinstance(value, str) else "f8"


class JsonDecoder(ObjectDecoder):
    """A key that is missing or null is no sample, as in JSON lines."""

    def __init__(self, shape: Shape, is_complete: bool = False) -> None:
        """`is_complete` says that the shape is that of all the messages."""
        self._is_complete, self.empty_lists = is_complete, set[str]()
        super().__init__(self._field(shape, ""))

    def _field(self, shape: Shape, path: str) -> Field:
        if shape.element == Shape() and not shape.members and self._is_complete:
            self.empty_lists.add(path)
            return Repeated(path, Primitive(path, "f8"))
        if shape.element and not shape.members:
            return Repeated(path, self._field(shape.element, path))
        if (shape.dtype or shape.is_quoted) and not shape.members:
            return Primitive(path, shape.dtype or "f8", shape.constants)
        time = next((names for names in _TIMES if set(names) == set(shape.members)), None)
        if time:
            parts = tuple(Primitive(joined(path, name), "f8") for name in time)
            return Message(path, parts, Primitive(path, "time"))
        return Message(
            path, tuple(self._field(one, joined(path, name)) for name, one in shape.members.items())
        )

    def _parsed(self, payloads: list[bytes]) -> list[Any]:
        try:
            return list(map(_parsed, payloads))
        except (ValueError, RecursionError):
            raise MisfitError from None

    def _members(self, objects: list[Any], owner: Message, member: Field) -> list[Any]:
        _require(objects, {dict}, owner.path, "an object")
        name = member.path.removeprefix(f"{owner.path}.") if owner.path else member.path
        return [None if one is None else one.get(name) for one in objects]

    def _lists(self, objects: list[Any], field: Repeated) -> list[Any]:
        _require(objects, {list}, field.path, "a list")
        return [one or () for one in objects]

    def _numbers(self, objects: list[Any], leaf: Primitive) -> Series:
        if str in set(map(type, objects)):
            objects = [float(one) if one in _NOT_FINITE else one for one in objects]
        _require(objects, _NUMBERS, leaf.path, "a number")
        refuse_too_large(leaf.path, objects)
        try:
            return Series(np.array(objects, np.float64))
        except OverflowError:
            raise FieldError(f"{leaf.path} has a number that is too large for a float") from None

    def _texts(self, objects: list[Any], leaf: Primitive) -> Series:
        _require(objects, {str}, leaf.path, "text")
        return text_series(objects)


def _require(objects: list[Any], kinds: set[Any], path: str, expected: str) -> None:
    if odd := set(map(type, objects)) - kinds - {type(None)}:
        value = next(one for one in objects if type(one) in odd)
        raise FieldError(f"{path or 'a message'} should be {expected}, but one is {json.dumps(value):.40}")
