"""What a run did, in the words of a test, and whether that is what was expected."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from acl.language.syntax import quoted
from qsl.errors import Diagnostic
from runtime.recording import Tick
from runtime.testing.syntax import ANY, Deed, Expected

_TOLERANCE = 1e-6
_LOGGED = ("log", "clamped", "cleanup-failed")


def deeds_of(tick: Tick) -> list[Deed]:
    """Its commands, then what it logged and warned of, then its ending."""
    commands = [Deed(each.action, each.arguments) for each in tick.commands.values()]
    logged = [Deed("log", (event.get("text", ""),)) for event in tick.events if event["event"] in _LOGGED]
    return [*commands, *logged, *ending_of(tick)]


def ending_of(tick: Tick) -> list[Deed]:
    """The run's ending, if this tick has it. The one value of an error is its message."""
    for event in tick.events:
        if event["event"] == "end":
            values = [event["reason"]] if event["outcome"] == "error" else event.get("values", ())
            return [Deed("finish", (event["outcome"], *values))]
    return []


def goals_of(ticks: Iterable[Tick]) -> list[Deed]:
    sent = {each.goal: each for tick in ticks for each in tick.commands.values() if each.goal}
    return [Deed(each.action, each.arguments) for each in sent.values()]


def compare(expected: Expected, done: Sequence[Deed], when: str) -> list[Diagnostic]:
    if len(done) == len(expected.deeds) and all(map(_matches, expected.deeds, done)):
        return []
    return [Diagnostic(f"{when}, expected {shown(expected.deeds)}, but got {shown(done)}", expected.place)]


def compare_tick(expected: Expected, tick: Tick) -> list[Diagnostic]:
    """Only the lines of the log have an order."""

    def order(deed: Deed) -> tuple[bool, bool, str]:
        return deed.name == "finish", deed.name == "log", deed.name

    wanted, done = sorted(expected.deeds, key=order), sorted(deeds_of(tick), key=order)
    return compare(expected._replace(deeds=wanted), done, f"at {tick.time:g} s")


def shown(deeds: Sequence[Deed]) -> str:
    return " ".join(map(_shown, deeds)) or "nothing"


def _shown(deed: Deed) -> str:
    words = ["_" if value is ANY else quoted(value) for value in deed.values]
    if deed.name == "finish":
        words[0] = deed.values[0]
    return f"({' '.join([deed.name, *words])})"


def _matches(expected: Deed, done: Deed) -> bool:
    match expected:
        case _ if expected.name != done.name:
            return False
        case Deed("finish", [outcome]):
            return bool(outcome == done.values[0])
        case Deed("finish", ["error", str(part)]):
            return done.values[0] == "error" and _fits(f"...{part}...", done.values[1])
        case Deed("log", [text]):
            return _fits(text, done.values[0])
    return _equal(expected.values, done.values)


def _fits(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), text, re.DOTALL))


def _equal(expected: Any, value: Any) -> bool:
    if isinstance(expected, tuple):
        return isinstance(value, tuple) and len(value) == len(expected) and all(map(_equal, expected, value))
    if isinstance(expected, float) and isinstance(value, float):
        return math.isclose(expected, value, rel_tol=0, abs_tol=_TOLERANCE)
    return expected is ANY or (type(expected) is type(value) and expected == value)
