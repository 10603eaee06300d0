"""Writes the code that takes in a row: its time, its samples, and the values that signals then hold.

All of a row is checked before any of it is used, so a row that is refused leaves the monitor as it was.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from qsl import core
from qsl.core.timing import Timing
from qsl.errors import Error
from qsl.monitor.listed import Listed
from qsl.monitor.nodes import Started
from qsl.monitor.script import Script
from qsl.traces import exact, timeaxis

Kind = Literal["number", "text", "either"]
Samples: TypeAlias = list[Any]  # one for each signal, or None

# The time of rows that have none. No time is later, and no silence can be measured from it.
UNTIMED = math.inf
# The usual types that always convert to a float, and so need no further check.
_SURE_NUMBERS = frozenset({bool, np.bool_, np.float64, np.float32, np.int32})
_TAKE_EITHER = core.Known | Timing | core.Number


def _microseconds(time: Any, last: float, row: int, needs_time: bool) -> float:
    if time is None:
        if needs_time:
            advice = "give times (for a stream, --time or --rate), or bounds in steps"
            raise Error(f"row {row} has no time, which the formula needs; {advice}")
        if row and last != UNTIMED:
            raise Error(f"row {row} has no time, but the rows before it have")
        return UNTIMED
    is_plain = type(time) in (float, int, np.int64) or type(time) in _SURE_NUMBERS
    if is_plain and abs(time) < 1e11:
        return round(float(time) * 1e6)
    if not isinstance(time, Real | np.datetime64 | np.timedelta64):
        raise Error(f"row {row}: the time must be a number of seconds, not {time!r:.40}")
    return int(timeaxis.from_python([time], lambda _: f"row {row}")[0])


def _out_of_order(now: int, last: float, row: int) -> Error:
    if last == UNTIMED:
        return Error(f"row {row} has a time, but the rows before it have none")
    return Error(f"row {row}: time runs backwards, from {last / 1e6} s to {now / 1e6} s")


def checked(sample: Any, name: str, kind: Kind, row: int) -> float | str:
    if isinstance(sample, Listed):
        return sample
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
    if abs(number) >= exact.LIMIT and (error := exact.refusal(name, sample, f"{name} on row {row}")):
        raise error
    if kind == "text" and number == number:
        raise Error(f"row {row}: {name} is the number {sample}, but the formula compares it with text")
    return number


def signals_of(term: core.Node) -> list[core.Signal]:
    """Those whose samples are the term's."""
    parts = core.down_to(term, lambda node: isinstance(node, Started))
    return [part for part in parts if isinstance(part, core.Signal)]


def equates_signals(node: core.Node) -> bool:
    """Only the stream can show whether such a comparison is of numbers or of texts."""
    is_equality = isinstance(node, core.Compare) and node.operator in ("==", "!=")
    return is_equality and all(isinstance(side, core.Text) for side in node.children)


def _kind_needed(user: core.Node, operand: core.Node) -> Kind:
    if isinstance(user, core.TextIs | core.TextHas):
        return "text"
    if isinstance(user, core.Quantifier):  # its key may be text
        return "number" if isinstance(user, core.Aggregate) and operand is user.body else "either"
    return "either" if isinstance(user, _TAKE_EITHER) or equates_signals(user) else "number"


def kinds_of(nodes: Sequence[core.Node], reader: type[core.Signal | core.Member]) -> dict[str, Kind]:
    """What the nodes take each signal for or, if the `reader` is Member, each array's entries."""
    kinds: dict[str, Kind] = {str(signal.channel): "either" for signal in core.signals(*nodes)}
    for user in nodes:
        for operand in user.children:
            if not isinstance(operand, reader) or (kind := _kind_needed(user, operand)) == "either":
                continue
            signal = operand.signal if isinstance(operand, core.Member) else operand
            name, default = str(signal.channel), signal.default
            if kinds[name] not in ("either", kind):
                raise Error(f"{name} is used both as text and as a number", operand.place)
            if signal is operand and default is not None and isinstance(default, str) != (kind == "text"):
                use = "a number" if kind == "number" else "text"
                raise Error(f"{name} is used as {use}, so its default cannot be {default!r}", signal.place)
            kinds[name] = kind
    return kinds


class Inputs:
    def __init__(self, script: Script, nodes: Sequence[core.Node]) -> None:
        self.script = script
        self.kinds = kinds_of(nodes, core.Signal)
        self.held: dict[str, str] = {}
        self.taken = {name: script.name("t") for name in self.kinds}  # the times of each one's samples
        self._samples: dict[str, str] = {}
        script.namespace.update(
            SURE=_SURE_NUMBERS,
            microseconds=_microseconds,
            out_of_order=_out_of_order,
            checked=checked,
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
                    f"    is_int = {sample}.__class__ is int and -{exact.LIMIT} < {sample} < {exact.LIMIT}",
                    f"    {sample} = float({sample}) if is_int or {sample}.__class__ in SURE else {check}",
                )

    def samples(self, node: core.Node) -> list[str]:
        """The variables with this row's samples, or None, of the signals that the node reads."""
        return [self._samples[str(signal.channel)] for signal in core.signals(node)]

    def sampled(self, term: core.Node) -> str:
        """The test that the term has a sample on this row."""
        samples = dict.fromkeys(self._samples[str(signal.channel)] for signal in signals_of(term))
        return " or ".join(f"{sample} is not None" for sample in samples) or "False"

    def hold(self, signal: core.Signal) -> str:
        default = math.nan if signal.default is None else signal.default
        name = str(signal.channel)
        self.held[name] = self.held.get(name) or self.script.state(self.script.constant(default))
        return self.held[name]

    def holding(self, timed: bool) -> list[str]:
        """The lines that hold this row's samples and, if `timed`, note when they came."""
        lines = []
        for name, sample in self._samples.items():
            noting = f"; {self.taken[name]}.append(now)" if timed else ""
            lines.append(f"if {sample} is not None: {self.held[name]} = {sample}{noting}")
        return lines
