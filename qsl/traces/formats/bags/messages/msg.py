"""The .msg, .srv and .action files of ROS 1 and ROS 2.

Whatever either version's own parser takes is taken. Rules on the spelling of names are not enforced, and
defaults and bounds are passed over, since none of them changes a message's bytes.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from qsl.traces.formats.bags.messages.fields import UndecodableError

DTYPES = {"bool": "u1", "char": "u1", "byte": "u1", "string": "string", "wstring": "wstring"}
DTYPES |= {f"{name}{8 * size}": f"{name[0]}{size}" for name in ("int", "uint") for size in (1, 2, 4, 8)}
DTYPES |= {"float32": "f4", "float64": "f8"}
_LINE = re.compile(
    r"(?:@optional\s+)?(?P<type>[\w/]+)(?:<=\+?\d+)?(?:\[(?P<size><=\+?\d+|\+?\d*)\])?"
    r"\s+(?P<name>\w+)(?:\s*=(?P<constant>.*)|\s.*)?"
)


@dataclass(frozen=True)
class ListOf:
    element: Kind
    length: int | None


Kind: TypeAlias = str | ListOf  # a str is the name of a primitive or of a struct


@dataclass
class Struct:
    fields: list[tuple[str, Kind]] = field(default_factory=list)
    constants: dict[str, float | str] = field(default_factory=dict)
    is_enum: bool = False


def full_name(name: str) -> str:
    """`std_msgs/Bool` and `std_msgs::msg::Bool` as `std_msgs/msg/Bool`."""
    name = name.replace("::", "/").strip("/")
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def interface_of(name: str) -> str:
    """The service or action that a type such as `demo/action/Go_FeedbackMessage` was generated from."""
    return re.sub(r"(/(?:srv|action)/[A-Za-z0-9]+)_\w+$", r"\1", name)


def parse(text: str, name: str, is_ros1: bool) -> dict[str, Struct]:
    """The type that one file defines, or all that ROS 2 generates from a service or an action."""
    package, base = name.partition("/")[0], interface_of(name)
    parts = [_struct(part, package, is_ros1) for part in re.split(r"^\s*---\s*$", text, flags=re.M)]
    match parts:
        case [message]:
            return {name: message}
        case [request, response]:
            return _service(base, request, response)
        case [goal, result, feedback]:
            return _action(base, goal, result, feedback)
    raise UndecodableError(f"the definition of {name} has {len(parts)} parts")


def _struct(text: str, package: str, is_ros1: bool) -> Struct:
    struct = Struct()
    for line in text.splitlines():
        code = line.partition("#")[0].strip()
        if code in ("", "@optional"):
            continue
        if not (match := _LINE.fullmatch(code)):
            raise UndecodableError(f"its definition has the line {code!r:.60}, which is no field or constant")
        if match["constant"] is None:
            struct.fields.append((match["name"], _kind(match["type"], match["size"], package, is_ros1)))
        elif match["type"] not in ("string", "wstring"):
            with suppress(ValueError):
                struct.constants[match["name"]] = _number(match["constant"].strip().lower())
        elif is_ros1:  # the rest of the line, even a #
            struct.constants[match["name"]] = line.partition("=")[2].strip()
        else:
            struct.constants[match["name"]] = re.sub(r"""^(["'])(.*)\1$""", r"\2", match["constant"].strip())
    return struct


def _number(text: str) -> float:
    if text in ("true", "false"):
        return int(text == "true")
    for base in (10, 0):
        with suppress(ValueError):
            return int(text, base)
    return float(text)


def _kind(name: str, size: str | None, package: str, is_ros1: bool) -> Kind:
    if is_ros1:
        name = {"byte": "int8", "Header": "std_msgs/Header"}.get(name, name)
    if name not in DTYPES and name not in ("time", "duration"):
        name = full_name(name if "/" in name else f"{package}/{name}")
    if size is None:
        return name
    return ListOf(name, int(size) if size and not size.startswith("<") else None)


def _service(name: str, request: Struct, response: Struct) -> dict[str, Struct]:
    return {f"{name}_Request": request, f"{name}_Response": response, f"{name}_Event": _event(name)}


def _event(service: str) -> Struct:
    return Struct(
        [
            ("info", "service_msgs/msg/ServiceEventInfo"),
            ("request", ListOf(f"{service}_Request", None)),
            ("response", ListOf(f"{service}_Response", None)),
        ]
    )


def _action(name: str, goal: Struct, result: Struct, feedback: Struct) -> dict[str, Struct]:
    goal_id = ("goal_id", "unique_identifier_msgs/msg/UUID")
    return {
        f"{name}_Goal": goal,
        f"{name}_Result": result,
        f"{name}_Feedback": feedback,
        f"{name}_FeedbackMessage": Struct([goal_id, ("feedback", f"{name}_Feedback")]),
        **_service(
            f"{name}_SendGoal",
            Struct([goal_id, ("goal", f"{name}_Goal")]),
            Struct([("accepted", "bool"), ("stamp", "time")]),
        ),
        **_service(
            f"{name}_GetResult",
            Struct([goal_id]),
            Struct([("status", "int8"), ("result", f"{name}_Result")]),
        ),
    }


def generated(types: dict[str, Struct], name: str) -> dict[str, Struct]:
    """What ROS 2 generates around the parts of a service or an action that are among `types`, as in IDL."""
    base = interface_of(name)
    match [types.get(f"{base}_{part}") for part in ("Request", "Response", "Goal", "Result", "Feedback")]:
        case [Struct() as request, Struct() as response, *_]:
            return _service(base, request, response)
        case [_, _, Struct() as goal, Struct() as result, Struct() as feedback]:
            return _action(base, goal, result, feedback)
    return {}
