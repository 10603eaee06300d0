"""QSL as a test: a monitor that is fed a robot's readings."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from acl.expressions import MICROSECONDS, Expression, Fault, Frame, Kind, Sensor, is_missing
from acl.memory import Memory, State
from acl.robot import Readings
from qsl import core
from qsl.errors import Error, Place

if TYPE_CHECKING:
    from qsl.monitor import Run


class Watch:
    """A bound formula, and what a missing reading means to it. It has no state: `start` gives a monitor."""

    def __init__(self, bound: core.Bound, every_row: bool = False) -> None:
        from qsl.monitor import Template

        self.signals = [str(signal.channel) for signal in core.signals(bound.root)]
        known, self._aged = _asked(bound.root, core.Known), _asked(bound.root, core.Age)
        self._required = [name for name in self.signals if name not in known | self._aged]
        root = _never_held(bound.root, known & self._aged)
        self._template = Template(replace(bound, root=root), every_row=every_row)

    def start(self) -> Run:
        return self._template.start()

    def lacking(self, readings: Readings) -> str | None:
        """A signal that is missing, although the formula asks neither `known` nor `age` of it."""
        return next((name for name in self._required if is_missing(readings.get(name))), None)

    def samples(self, readings: Readings) -> dict[str, Any]:
        """The monitor's row. To `age` a missing reading is no sample; otherwise it is an unknown one."""
        row = {name: readings.get(name) for name in self.signals}
        for name, reading in row.items():
            if is_missing(reading):
                row[name] = None if name in self._aged else math.nan
        return row


def _asked(root: core.Node, question: type[core.Known | core.Age]) -> set[str]:
    terms = [node.term for node in core.walk(root) if isinstance(node, question)]
    return {str(signal.channel) for signal in core.signals(*terms)}


def _never_held(root: core.Formula, names: set[str]) -> core.Formula:
    """The formula with these signals unknown on any row that has no sample, so that `known` sees the gap."""
    rebuilt: dict[core.Node, Any] = {}

    def new(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(new, value))
        return rebuilt[value] if isinstance(value, core.Node) else value

    for node in core.walk(root) if names else ():
        if isinstance(node, core.Signal) and str(node.channel) in names:
            rebuilt[node] = replace(node, stale_after=0)
        else:
            rebuilt[node] = replace(
                node, **{each.name: new(getattr(node, each.name)) for each in fields(node)}
            )
    result: core.Formula = rebuilt.get(root, root)
    return result


class FormulaTest(Memory):
    """`violated`, `satisfied` or `holds`."""

    def __init__(
        self, question: str, watch: Watch, inputs: Mapping[str, Expression], place: Place | None
    ) -> None:
        super().__init__(Kind.TEST, place, list(inputs.values()))
        self.watch = watch
        self.inputs = inputs
        self.fires_on = question != "violated"
        self.settles = question != "holds"

    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> bool:
        monitor, began, verdict = state.kept = state.kept or (self.watch.start(), now, None)
        if verdict is None or not self.settles:
            readings = {name: _reading(source, frame) for name, source in self.inputs.items()}
            try:
                verdict = monitor.step((now - began) / MICROSECONDS, self.watch.samples(readings))
            except Error as error:
                raise Fault(error.diagnostics[0].message, self.place, frame) from None
            state.kept = (monitor, began, verdict)
            if name := self.watch.lacking(readings):
                raise Fault(f"the reading of {name} is missing", self.place, frame)
        return verdict is self.fires_on


def _reading(source: Expression, frame: Frame) -> Any:
    if isinstance(source, Sensor):
        return frame.readings.get(source.name)
    try:
        return source.value(frame)
    except Fault:
        return None
