"""Protobuf messages, parsed by Google's library from the descriptors that the bag stores."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from qsl.traces.formats.bags.messages.fields import (
    DEEPEST,
    MOST_FIELDS,
    Field,
    Message,
    MisfitError,
    Primitive,
    Repeated,
    UndecodableError,
    joined,
    numbers,
    refuse_too_large,
)
from qsl.traces.formats.bags.messages.objects import ObjectDecoder
from qsl.traces.series import Series, text_series

_DTYPES = {
    FieldDescriptor.CPPTYPE_BOOL: "u1",
    FieldDescriptor.CPPTYPE_ENUM: "i4",
    FieldDescriptor.CPPTYPE_INT32: "i4",
    FieldDescriptor.CPPTYPE_INT64: "i8",
    FieldDescriptor.CPPTYPE_UINT32: "u4",
    FieldDescriptor.CPPTYPE_UINT64: "u8",
    FieldDescriptor.CPPTYPE_FLOAT: "f4",
    FieldDescriptor.CPPTYPE_DOUBLE: "f8",
    FieldDescriptor.CPPTYPE_STRING: "string",
}
_TIMES = ("google.protobuf.Timestamp", "google.protobuf.Duration")


@dataclass(frozen=True)
class _Pair:
    key: Any
    value: Any


def _descriptor(name: str, definition: bytes) -> Any:
    pool = descriptor_pool.DescriptorPool()
    try:
        files = {file.name: file for file in descriptor_pb2.FileDescriptorSet.FromString(definition).file}
        needs = {name: file.dependency for name, file in files.items()}
        for needed in TopologicalSorter(needs).static_order():
            pool.AddSerializedFile(files[needed].SerializeToString() if needed in files else _own(needed))
        return pool.FindMessageTypeByName(name)
    except (DecodeError, CycleError, KeyError, TypeError, ImportError):
        raise UndecodableError(f"the bag lacks a whole protobuf definition of {name}") from None


def _own(file: str) -> bytes:
    """A file of the library's that a writer may take for granted."""
    from google.protobuf import duration_pb2, empty_pb2, timestamp_pb2, wrappers_pb2

    modules = (duration_pb2, empty_pb2, timestamp_pb2, wrappers_pb2)
    return bytes({module.DESCRIPTOR.name: module.DESCRIPTOR.serialized_pb for module in modules}[file])


class ProtobufDecoder(ObjectDecoder):
    """A field that is not set has its default, as in the library, unless it is optional or in a oneof."""

    def __init__(self, name: str, definition: bytes) -> None:
        descriptor = _descriptor(name, definition)
        self._parse = message_factory.GetMessageClass(descriptor).FromString
        self._descriptors: dict[str, Any] = {}
        super().__init__(self._message(descriptor, "", ()))

    def _message(self, descriptor: Any, path: str, within: tuple[str, ...]) -> Field:
        name = descriptor.full_name
        if name in within:
            return Primitive(path, "f8", problem=f"{name} contains itself")
        if len(within) > DEEPEST or len(self._descriptors) > MOST_FIELDS:
            raise UndecodableError(f"its type is over {DEEPEST} levels deep or has over {MOST_FIELDS} fields")
        fields = [
            self._field(field, joined(path, field.name), (*within, name)) for field in descriptor.fields
        ]
        return Message(path, tuple(fields), Primitive(path, "time") if name in _TIMES else None)

    def _field(self, descriptor: Any, path: str, within: tuple[str, ...]) -> Field:
        self._descriptors[path] = descriptor
        field: Field
        if descriptor.message_type:
            field = self._message(descriptor.message_type, path, within)
        elif descriptor.type == FieldDescriptor.TYPE_BYTES:
            field = Repeated(path, Primitive(path, "u1"))
        else:
            values = descriptor.enum_type.values if descriptor.enum_type else ()
            field = Primitive(path, _DTYPES[descriptor.cpp_type], {one.name: one.number for one in values})
        return Repeated(path, field) if descriptor.is_repeated else field

    def _parsed(self, payloads: list[bytes]) -> list[Any]:
        try:
            return list(map(self._parse, payloads))
        except (DecodeError, UnicodeDecodeError):
            raise MisfitError from None

    def _members(self, objects: list[Any], owner: Message, member: Field) -> list[Any]:
        descriptor = self._descriptors[member.path]
        name, get = descriptor.name, attrgetter(descriptor.name)
        if descriptor.containing_oneof:
            return [get(one) if one is not None and one.HasField(name) else None for one in objects]
        return [None if one is None else get(one) for one in objects]

    def _lists(self, objects: list[Any], field: Repeated) -> list[Any]:
        descriptor = self._descriptors[field.path]
        if descriptor.message_type and descriptor.message_type.GetOptions().map_entry:
            return [[_Pair(key, one[key]) for key in sorted(one or ())] for one in objects]
        return [b"" if one is None else one for one in objects]

    def _flattened(self, lists: list[Any]) -> Any:
        if all(isinstance(one, bytes) for one in lists):  # an image's pixels need not become objects
            return np.frombuffer(b"".join(lists), np.uint8)
        return super()._flattened(lists)

    def _numbers(self, objects: list[Any], leaf: Primitive) -> Series:
        if isinstance(objects, np.ndarray):
            return numbers(leaf.path, objects)
        if leaf.dtype in ("i8", "u8"):
            refuse_too_large(leaf.path, objects)
        return numbers(leaf.path, np.array(objects, "f4" if leaf.dtype == "f4" else "f8"))

    def _texts(self, objects: list[Any], leaf: Primitive) -> Series:
        # The library gives bytes for a proto2 string that is not UTF-8.
        return text_series(one.decode(errors="replace") if isinstance(one, bytes) else one for one in objects)
