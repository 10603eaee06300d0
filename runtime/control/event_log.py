"""What a robot did, in words."""

from __future__ import annotations

import json
import queue
import textwrap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import acl
from acl import Command, Commands
from runtime.control.jobs import TYPED
from runtime.recording import Event, Tick
from runtime.recording.signals import as_tuples

_MOST_UNPRINTED = 10_000


def show_command(command: Command, *, exactly: bool = False) -> str:
    return f"({' '.join([command.action, *(_show(each, exactly) for each in command.arguments)])})"


def _show(value: Any, exactly: bool = False) -> str:
    if not isinstance(value, float):
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else acl.show(value)
    return repr(value).removesuffix(".0") if exactly else f"{value:.6g}"


def show_result(event: Event) -> str:
    values = "".join(f", {name} {_show(value)}" for name, value in event["values"].items())
    why = f": {event['message']}" if event["message"] else ""
    return f"{event['name']}: {event['outcome']}{values}{why}"


def show_commands(commands: Commands, *, exactly: bool = False) -> str:
    return " ".join(show_command(command, exactly=exactly) for command in commands.values()) or "at rest"


def tree_lines(tree: dict[str, Any] | None, depth: int = 0) -> Iterator[str]:
    """The running forms, one a line."""
    if tree:
        state = "" if tree["state"] == "running" else f", {tree['state']}"
        position = f", {tree['position']}" if "position" in tree else ""
        values = ", ".join(f"{name} = {value}" for name, value in tree.get("values", {}).items())
        yield f"{'  ' * depth}{tree['form']}  [{tree['elapsed']:.1f} s{position}{state}]  {values}".rstrip()
        for child in tree["children"]:
            yield from tree_lines(child, depth + 1)


def state_lines(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The goals that await an answer and the variables, from the daemon's status, each with a label."""
    for goal in status["goals"]:
        command = show_command(Command(goal["action"], as_tuples(goal["arguments"])))
        state = ", being cancelled" if goal["cancelling"] else ""
        yield "goal", f"{goal['goal']} {command}{state}"
    for name, value in status["variables"].items():
        yield "variable", f"{name} = {textwrap.shorten(_show(as_tuples(value)), 200, placeholder=' ...')}"


class EventLog:
    """Turns ticks into lines: each program, primitive and goal as it starts, how they end, and messages."""

    def __init__(
        self, say: Callable[[str], object], *, activities: bool = True, endings: bool = False
    ) -> None:
        self._say = say
        self._activities = activities
        self._endings = endings
        self._began = 0.0
        self._top: int | None = None
        self._goal = 0  # the highest so far

    def __call__(self, tick: Tick) -> None:
        for event in tick.events:
            if event["event"] == "run":
                self._began, self._top = tick.time, None
            elif line := self._describe(event, tick):
                self._say_at(tick, line)
        goals = {each.goal: each for each in tick.commands.values() if each.goal and each.goal > self._goal}
        for goal in sorted(goals) if self._activities else ():
            self._goal = goal
            self._say_at(tick, f"  {show_command(goals[goal])}")

    def _say_at(self, tick: Tick, line: str) -> None:
        self._say(f"{tick.time - self._began:8.2f} s  {line}")

    def _describe(self, event: Event, tick: Tick) -> str | None:
        text = event.get("text", "")
        match event["event"]:
            case "log":
                return f"log: {text}"
            case "break":
                return f"paused at {event['reason']}"
            case "clamped":
                return f"clamped: {text or event.get('name', '')}"
            case "cleanup-failed":
                return f"a cleanup failed: {text or event.get('outcome')}"
            case "end" if self._endings:
                return f"ended with {event['outcome']}" + (f": {event['reason']}" if event["reason"] else "")
        return self._activity(event, tick) if self._activities else None

    def _activity(self, event: Event, tick: Tick) -> str | None:
        match event["event"], event.get("subject"):
            case "cancel", _ if event["reason"] == "Ctrl-C":
                return "cancel requested; Ctrl-C again stops at once, without cleanups"
            case "pause" | "resume" | "cancel" | "abort" as request, _:
                return f"{request} requested"
            case _, "program":
                return self._program(event)
            case "start", "primitive":
                command = next(
                    (each for each in tick.commands.values() if each.action == event["name"]), None
                )
                return f"  {show_command(command)}" if command else None
            case "result", _:
                return f"  {show_result(event)}"
            case "start", "cleanup":
                return "cleaning up"
        return None

    def _program(self, event: Event) -> str | None:
        name, outcome, text = event["name"], event.get("outcome"), event.get("text")
        match event["event"]:
            case "start":
                self._top = event["id"] if self._top is None else self._top
                return None if name == TYPED else str(name)
            case _ if event["id"] == self._top:  # the run's report tells how that one ends
                return None
            case "stop":
                return f"{name} stopped: {text}" if outcome == "cancelled" and text else f"{name}: {outcome}"
            case "suspend":
                return f"{name} suspended"
            case "wake":
                return f"{name} resumed"
        return None


@contextmanager
def without_waiting(say: Callable[[str], object], paced: bool = True) -> Iterator[Callable[[str], object]]:
    """In real time, `say` from another thread, so that a stalled terminal cannot hold up a moving robot."""
    if not paced:
        yield say
        return
    lines: queue.Queue[str | None] = queue.Queue(_MOST_UNPRINTED)

    def keep_saying() -> None:
        while (line := lines.get()) is not None:
            with suppress(OSError):
                say(line)

    def enqueue(line: str) -> None:
        if thread.ident is None:  # not before, because the caller may have processes to fork
            thread.start()
        with suppress(queue.Full):
            lines.put_nowait(line)

    thread = threading.Thread(target=keep_saying, daemon=True)
    try:
        yield enqueue
    finally:
        if thread.ident is not None:
            lines.put(None)
            thread.join()
