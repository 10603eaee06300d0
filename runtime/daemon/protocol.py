"""What clients and the daemon say to each other: one JSON object a line."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from acl import Command, Commands
from qsl.errors import Error, suggestion
from runtime.recording import Tick
from runtime.recording.signals import as_tuples

VERSION = 1
LONGEST_REQUEST = 2 << 20  # bytes
REQUESTS_A_SECOND = 250
FIRST_BURST = 25  # requests: few, so that connecting over and over is no way round the rate
LONGEST_BURST = 500
HEARTBEAT = 0.05  # seconds between a controlling client's signs of life
SILENCE = 0.4  # seconds without one, after which its program is aborted
LONGEST_BUSY = 5.0  # the same for a client whose process is seen to be computing
MOST_STEPS = 1_000_000
MOST_BREAKPOINTS = 32

Message: TypeAlias = dict[str, Any]


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _are_sources(steps: Any) -> bool:
    return isinstance(steps, list) and all(
        isinstance(files, dict) and files and all(map(_is(str), files.values())) for files in steps
    )


def _are_arguments(values: Any) -> bool:
    return isinstance(values, dict) and all(map(_is(int, float, str, bool), values.values()))


def _are_breakpoints(texts: Any) -> bool:
    return isinstance(texts, list) and len(texts) <= MOST_BREAKPOINTS and all(map(_is(str), texts))


_FIELDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "id": (_is(int), "a whole number"),
    "process": (_is(int), "a whole number"),
    "sources": (_are_sources, "a list of objects that give files' texts by name"),
    "program": (_is(str), "text"),
    "form": (_is(str), "text"),
    "reason": (lambda text: isinstance(text, str) and len(text) <= 200, "text of up to 200 characters"),
    "arguments": (_are_arguments, "an object of numbers, texts and truth values"),
    "detached": (_is(bool), "true or false"),
    "guest": (_is(bool), "true or false"),
    "forms": (_is(bool), "true or false"),
    "breakpoints": (_are_breakpoints, f"a list of up to {MOST_BREAKPOINTS} texts"),
    "paused": (_is(bool), "true or false"),
    "cleanup_limit": (lambda limit: _is(int, float)(limit) and 0 < limit < math.inf, "a positive number"),
    "ticks": (lambda count: _is(int)(count) and 0 < count <= MOST_STEPS, f"from 1 to {MOST_STEPS}"),
}

# Each request, with the fields that it may have besides "id".
OPEN_TO_ALL = {"hello": ("process",), "alive": (), "status": (), "watch": ("forms",), "stop": ("reason",)}
CONTROLLING = {
    "load": ("sources",),
    "start": ("sources", "program", "arguments", "form", "detached", "paused", "cleanup_limit"),
    "break": ("sources", "breakpoints"),
    "pause": ("guest",),
    "resume": ("guest",),
    "step": ("ticks",),
    "cancel": ("reason", "guest"),
    "reset": (),
}


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes) -> Message:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise Error("a request must be one JSON object on one line")
    return {field: value for field, value in message.items() if value is not None}


def validate(request: Message) -> None:
    known = OPEN_TO_ALL | CONTROLLING
    kind = request.get("request")
    if not isinstance(kind, str):
        raise Error(f'"request" must be one of {", ".join(known)}')
    if kind not in known:
        raise Error(f"unknown request {kind[:40]}{suggestion(kind[:40], known)}")
    for field in request.keys() - {"request"}:
        if field not in ("id", *known[kind]):
            raise Error(f"{kind} has no field {field[:40]}{suggestion(field[:40], known[kind])}")
        is_valid, expected = _FIELDS[field]
        if not is_valid(request[field]):
            raise Error(f"{field} must be {expected}")
    if kind == "break" and "breakpoints" not in request:
        raise Error("break needs breakpoints")
    if kind == "load" and "sources" not in request:
        raise Error("load needs sources")


def refusal(error: Error) -> Message:
    return {"errors": [str(diagnostic) for diagnostic in error.diagnostics]}


def tick_to_json(tick: Tick) -> Message:
    events = [{key: value for key, value in event.items() if key != "sources"} for event in tick.events]
    return tick._asdict() | {"commands": commands_to_json(tick.commands), "events": events}


def commands_to_json(commands: Commands) -> Message:
    """An action and its arguments, and for a skill the goal's number too."""
    return {actuator: command if command.goal else command[:2] for actuator, command in commands.items()}


def tick_from_json(stored: Message) -> Tick:
    tick = Tick(**stored)
    return tick._replace(
        commands={actuator: Command(*as_tuples(command)) for actuator, command in stored["commands"].items()},
        running=tuple(tick.running),
        variables={name: as_tuples(value) for name, value in tick.variables.items()},
    )
