"""The tree of fields of a ROS type, from the text that a bag stores."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from qsl.traces.formats.bags.messages import idl, msg
from qsl.traces.formats.bags.messages.fields import (
    DEEPEST,
    MOST_FIELDS,
    Constants,
    Field,
    Message,
    Primitive,
    Repeated,
    UndecodableError,
    joined,
)
from qsl.traces.formats.bags.messages.msg import Kind, ListOf, Struct
from qsl.traces.formats.bags.storage import Stream

PLACEHOLDER = "structure_needs_at_least_one_member"  # ROS 2 puts this byte in a message with no fields
UNSIZED = "?"  # the dtype of a field whose size is not known, so that nothing after it can be found
UUID_BYTES = 16
_UUID = [("uuid", ListOf("uint8", UUID_BYTES))]
_TIME = Struct([("sec", "int32"), ("nanosec", "uint32")])
_ROS1_TIMES = {"time": _TIME, "duration": Struct([("sec", "int32"), ("nanosec", "int32")])}
_TIMES = (*_ROS1_TIMES, "builtin_interfaces/msg/Time", "builtin_interfaces/msg/Duration")
_FILE_START = re.compile(r"^={3,}[ \t]*\n\s*[A-Z]+:[ \t]*(\S+).*$", re.M)


def message_of(stream: Stream, folder: Path) -> Field:
    """A type that the bag does not define is sought in the files under `folder`, then in ROS's own."""
    root, builder = msg.full_name(stream.type), _Builder(stream, folder)
    parsed = _parse(stream.definition, root, stream.encoding == "ros1")
    builder.types |= parsed
    if root not in parsed:  # a converter may have renamed the package
        short = root.rpartition("/")[2]
        root = next((name for name in parsed if name.rpartition("/")[2] == short), root)
    message = builder.field(root, "", (), {})
    if isinstance(message, Primitive):
        raise UndecodableError(message.problem or f"{stream.type} is no message type")
    return message


@lru_cache(maxsize=256)
def _parse(definition: bytes, root: str, is_ros1: bool) -> dict[str, Struct | str]:
    """Each type in some files that stand end to end, or why it cannot be read."""
    text = "\n".join(definition.decode("utf-8-sig", errors="replace").rstrip("\0").splitlines())
    first, *rest = _FILE_START.split(text)
    files = [(root, first)] if first.strip() else []
    files += zip(map(msg.full_name, rest[::2]), rest[1::2], strict=True)
    structs = idl.parse("\n".join(text for _, text in files if idl.is_idl(text)))
    problems = {}
    for name, text in files:
        try:
            if not idl.is_idl(text):
                structs = msg.parse(text, name, is_ros1) | structs
        except UndecodableError as problem:
            problems[name] = str(problem)
    return {**problems, **msg.generated(structs, root), **structs}


class _Builder:
    def __init__(self, stream: Stream, folder: Path) -> None:
        self.types: dict[str, Struct | str] = dict(_ROS1_TIMES)
        self._stream, self._folder = stream, folder
        self._is_ros1 = stream.encoding == "ros1"
        self._count = 0
        self._lost = ""  # why the fields from here on cannot be found

    def field(self, kind: Kind, path: str, within: tuple[Kind, ...], constants: Constants) -> Field:
        self._count += 1
        if len(within) > DEEPEST or self._count > MOST_FIELDS:
            raise UndecodableError(f"its type is over {DEEPEST} levels deep or has over {MOST_FIELDS} fields")
        if isinstance(kind, ListOf):
            return self._list(kind, path, within, constants)
        if kind in msg.DTYPES:
            return Primitive(path, msg.DTYPES[kind], constants, self._lost)
        if kind == "float128":
            return Primitive(
                path, "V16", problem=f"{path} is a long double, whose bits depend on the machine"
            )
        struct = f"{kind} contains itself" if kind in within else self._struct(kind)
        if isinstance(struct, str):
            self._lost = self._lost or struct
            return Primitive(path, UNSIZED, problem=struct)
        if struct.is_enum:
            return Primitive(path, "u4", struct.constants, self._lost)
        dtype = _whole_dtype(kind, struct)
        whole = Primitive(path, dtype, problem=self._lost) if dtype else None
        fields = [
            self.field(inner, joined(path, label), (*within, kind), struct.constants)
            for label, inner in struct.fields
            if label != PLACEHOLDER
        ]
        if not fields and not self._is_ros1:
            fields = [Primitive(joined(path, PLACEHOLDER), "u1")]
        return Message(path, tuple(fields), whole)

    def _list(self, kind: ListOf, path: str, within: tuple[Kind, ...], constants: Constants) -> Field:
        was_lost = self._lost
        element = self.field(kind.element, path, (*within, kind), constants)
        if self._lost != was_lost:  # without an element's size, not even its earlier fields can be found
            element = self.field(kind.element, path, (*within, kind), constants)
        return Repeated(path, element, kind.length)

    def _struct(self, name: str) -> Struct | str:
        if name not in self.types and re.fullmatch(r"\w+(/\w+)+", name):
            self.types = self._from_folder(name) | self.types
        if name not in self.types and (standard := _standard(name, self._is_ros1)):
            self.types[name] = standard
        if name not in self.types and self._stream.has_no_fields:
            return Struct()
        return self.types.get(
            name, f"the bag does not define {name}; put its definition in {self._file(name)}"
        )

    def _file(self, name: str) -> Path:
        kind = next((kind for kind in ("srv", "action") if f"/{kind}/" in name), "msg")
        return self._folder / f"{msg.interface_of(name)}.{kind}"

    def _from_folder(self, name: str) -> dict[str, Struct | str]:
        for file in filter(Path.is_file, [self._file(name), self._file(name).with_suffix(".idl")]):
            return _parse(file.read_bytes(), name, self._is_ros1) or {name: Struct()}
        return {}


def _whole_dtype(name: str, struct: Struct) -> str | None:
    """How a message reads as one value, if it does. A UUID is text, which `by` and `==` can take."""
    if name in _TIMES and [kind for _, kind in struct.fields] in (["int32", "uint32"], ["int32", "int32"]):
        return "time"
    return "uuid" if struct.fields == _UUID else None


def _standard(name: str, is_ros1: bool) -> Struct | None:
    """Bags up to Humble store no definitions, and later ones leave out those around services."""
    for release in ["ros1_noetic"] if is_ros1 else ["ros2_humble", "ros2_jazzy"]:
        if struct := standard_types(release).get(name):
            return struct
    return None


@cache
def standard_types(release: str) -> dict[str, Struct]:
    """Those that rosbags has for a release such as ros2_jazzy."""
    from rosbags.typesys import Stores, get_typestore

    return {
        name: Struct(
            [(label, _kind(description, release.startswith("ros1"))) for label, description in fields],
            {label: value for label, _, value in constants},
        )
        for name, (constants, fields) in get_typestore(Stores(release)).fielddefs.items()
    }


def _kind(description: Any, is_ros1: bool) -> Kind:
    node, detail = description
    if node.name == "NAME":
        return str(detail)
    if node.name == "BASE":
        return "int8" if is_ros1 and detail[0] == "byte" else str(detail[0]).replace("octet", "uint8")
    return ListOf(_kind(detail[0], is_ros1), detail[1] if node.name == "ARRAY" else None)
