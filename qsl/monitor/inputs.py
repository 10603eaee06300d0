"""Writes the code that takes in a row: its time, its samples, and the values that signals then hold.

All of a row is checked before any of it is used, so a row that is refused leaves the monitor as it was.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from qsl import core
from qsl.errors import Error
from qsl.monitor.script import Script
from qsl.traces import timeaxis
from qsl.traces.holding import REMEMBERED_SAMPLES, SHORTEST_SILENCE, silence_limit

Kind = Literal["number", "text", "either"]

# The time of rows that have none. No time is later, and no silence can be measured from it.
_UNTIMED = math.inf
# The usual types that always convert to a float, and so need no further check.
_SURE_NUMBERS = frozenset({bool, np.bool_, np.float64, np.float32, np.int64, np.int32})


def _microseconds(time: Any, last: float, row: int, needs_time: bool) -> float:
    if time is None:
        if needs_time:
            advice = "give times (for a stream, --time or --rate), or bounds in steps"
            raise Error(f"row {row} has no time, which the formula needs; {advice}")
        if row and last != _UNTIMED:
            raise Error(f"row {row} has no time, but the rows before it have")
        return _UNTIMED
    if type(time) in _SURE_NUMBERS and abs(seconds := float(time)) < 1e11:
        return round(seconds * 1e6)
    if not isinstance(time, Real | np.datetime64 | np.timedelta64):
        raise Error(f"row {row}: the time must be a number of seconds, not {time!r:.40}")
    return int(timeaxis.from_python([time], lambda _: f"row {row}")[0])


def _out_of_order(now: int, last: float, row: int) -> Error:
    if last == _UNTIMED:
        return Error(f"row {row} has a time, but the rows before it have none")
    return Error(f"row {row}: time runs backwards, from {last / 1e6} s to {now / 1e6} s")


def _checked(sample: Any, name: str, kind: Kind, row: int) -> float | str:
    if isinstance(sample, np.ndarray) and not sample.ndim:
        sample = sample.item()
    if isinstance(sample, str):
        if kind == "number":
            raise Error(f"row {row}: {name} is the text {sample!r:.40}, but the formula needs a number")
        return str(sample)
    if not isinstance(sample, int | float | np.bool_ | Real):
        raise Error(f"row {row}: {name} is {sample!r:.40}, which is neither a number nor text")
    try:
        number = float(sample)
    except OverflowError:
        raise Error(f"row {row}: {name} is too large a number") from None
    if kind == "text" and number == number:
        raise Error(f"row {row}: {name} is the number {sample}, but the formula compares it with text")
    return number


def _kinds(nodes: Sequence[core.Node]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for node in nodes:
        if isinstance(node, core.Signal):
            kinds.setdefault(str(node.channel), "either")
        elif not isinstance(node, core.Known | core.Age):
            kind: Kind = "text" if isinstance(node, core.TextIs) else "number"
            for signal in (child for child in node.children if isinstance(child, core.Signal)):
                name = str(signal.channel)
                if kinds[name] not in ("either", kind):
                    raise Error(f"{name} is used both as text and as a number", signal.place)
                if signal.default is not None and isinstance(signal.default, str) != (kind == "text"):
                    message = f"{name} is used as {'a ' * (kind == 'number')}{kind}, so its default"
                    raise Error(f"{message} cannot be {signal.default!r}", signal.place)
                kinds[name] = kind
    return kinds


class Inputs:
    def __init__(self, script: Script, nodes: Sequence[core.Node]) -> None:
        self.script = script
        self.kinds = _kinds(nodes)
        self.held: dict[str, str] = {}
        self._samples: dict[str, str] = {}
        script.namespace.update(
            SURE=_SURE_NUMBERS,
            microseconds=_microseconds,
            out_of_order=_out_of_order,
            checked=_checked,
            silence_limit=silence_limit,
        )
        script.initial.update(row="-1", last="-INF")
        script.write(
            "if time.__class__ is float and -1e11 < time < 1e11: now = round(time * 1e6)",
            "elif time.__class__ is int and -1e11 < time < 1e11: now = time * 1_000_000",
            "else: now = microseconds(time, last, row + 1, needs_time)",
            "if now < last: raise out_of_order(now, last, row + 1)",
        )
        for name, kind in self.kinds.items():
            key = script.constant(name)
            sample = self._samples[name] = script.local(f"samples.get({key})")
            check = f"checked({sample}, {key}, {kind!r}, row + 1)"
            if kind == "text":
                script.write(f"if {sample}.__class__ is not str and {sample} is not None: {sample} = {check}")
            else:
                script.write(
                    f"if {sample}.__class__ is not float and {sample} is not None:",
                    f"    is_int = {sample}.__class__ is int and -1e308 < {sample} < 1e308",
                    f"    {sample} = float({sample}) if is_int or {sample}.__class__ in SURE else {check}",
                )
        script.write("row += 1", "last = now")

    def samples(self, node: core.Node) -> list[str]:
        """The variables with this row's samples, or None, of the signals that the node reads."""
        return [self._samples[str(signal.channel)] for signal in core.signals(node)]

    def sampled(self, term: core.Term) -> str:
        """The test that the term has a sample on this row."""
        return " or ".join(f"{sample} is not None" for sample in self.samples(term)) or "False"

    def hold(self, signal: core.Signal) -> str:
        script, sample = self.script, self._samples[str(signal.channel)]
        default = math.nan if signal.default is None else signal.default
        held = self.held[str(signal.channel)] = script.state(script.constant(default))
        script.write(f"if {sample} is not None:", f"    {held} = {sample}")
        if signal.stale_after == "steady":
            taken, limit = script.state(f"deque(maxlen={REMEMBERED_SAMPLES})"), script.state("0")
            script.write(
                f"    {taken}.append(now); {limit} = 0",
                f"elif {taken} and now - {taken}[-1] > {SHORTEST_SILENCE}:",
                f"    {limit} = {limit} or silence_limit({taken})",
                f"    if now - {taken}[-1] > {limit}: {held} = NAN",
            )
        elif signal.stale_after != "never":
            until = script.state("INF")
            script.write(
                f"    {until} = now + {script.constant(signal.stale_after)}",
                f"elif now > {until}: {held} = NAN",
            )
        return held
