"""The fields of message types: as the robot's ROS describes them, or without ROS, as a bag's are found."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from rosbags.typesys import Stores

from qsl.traces.formats.bags.messages import msg
from qsl.traces.formats.bags.messages.definitions import standard_types
from qsl.traces.formats.bags.messages.fields import UndecodableError
from runtime.drivers.robotfile import RobotFile

DISTROS = [store.value.removeprefix("ros2_") for store in Stores if store.value.startswith("ros2_")]

_SPELLINGS = {"bool": "boolean", "byte": "octet", "char": "uint8", "float32": "float", "float64": "double"}
_SPELLINGS |= {"time": "builtin_interfaces/msg/Time", "duration": "builtin_interfaces/msg/Duration"}
_KIND = re.compile(r"(sequence<)?([\w/ ]+)(?:<\d+>)?(?:, ?(\d+))?>?(?:\[(\d+)\])?")


@dataclass(frozen=True)
class Slot:
    type: str  # a message's in full, or a primitive as IDL spells it
    is_array: bool = False
    most: int | None = None  # entries


Layouts: TypeAlias = Mapping[str, Mapping[str, Slot]]


def in_full(name: str, kind: str = "msg") -> str:
    return name.replace("/", f"/{kind}/") if name.count("/") == 1 else name


def from_bridge(described: Mapping[str, Mapping[str, str]]) -> Layouts:
    def slot(kind: str) -> Slot:
        match = _KIND.match(kind)
        assert match is not None
        sequence, name, bound, size = match.groups()
        return Slot(in_full(name), bool(sequence or size), int(bound or size or 0) or None)

    return {name: {field: slot(kind) for field, kind in fields.items()} for name, fields in described.items()}


def without_ros(distro: str, file: RobotFile) -> Layouts:
    """The standard types, and those of the file's [messages]."""
    structs, own = dict(standard_types(f"ros2_{distro}")), file.content["messages"]
    for name, path in own.items():
        source = file.read_beside(path, ("messages", name))
        try:
            structs |= msg.parse(source.text, in_full(name), is_ros1=False)
        except UndecodableError as problem:
            raise file.mistake(("messages", name), f"{path} is not a message definition: {problem}") from None
        if in_full(name) not in structs:
            raise file.mistake(
                ("messages", name), f"{path} is not a message definition: it has several parts"
            )
    layouts = {name: {field: _slot(kind) for field, kind in each.fields} for name, each in structs.items()}
    for name in own:
        _check_parts(layouts, (in_full(name),), name, file)
    return layouts


def _slot(kind: msg.Kind) -> Slot:
    if isinstance(kind, msg.ListOf):
        return Slot(_slot(kind.element).type, True, kind.length)
    return Slot(_SPELLINGS.get(kind, kind))


def _check_parts(layouts: Layouts, chain: tuple[str, ...], key: str, file: RobotFile) -> None:
    for part in (slot.type for slot in layouts[chain[-1]].values() if "/" in slot.type):
        if part in chain or part not in layouts:
            problem = "contains itself" if part in chain else "is not defined; add it to [messages]"
            raise file.mistake(("messages", key), f"{key} uses {part}, which {problem}")
        _check_parts(layouts, (*chain, part), key, file)
