"""QSL as a test: a monitor that is fed a robot's readings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from acl.engine.expressions import MICROSECONDS, Expression, Fault, Frame, Kind, Missing, Sensor, is_missing
from acl.engine.memory import Memory, State
from acl.robot import Readings
from qsl import core
from qsl.core.channels import Channel, Column
from qsl.core.monitorability import arithmetic_check, require_warm_up
from qsl.core.timing import Timing
from qsl.core.vigilance import certainly, knowledge_check, past_warm_ups, require_lasting
from qsl.errors import Error, Place
from qsl.traces.columns import Layout, signals_read

_ALLOW = "say what holds while a term has no value, as in known(TERM) implies ..."


class Watch:
    """A bound formula and the question put to it: violated, satisfied or holds. It has no state."""

    def __init__(
        self, bound: core.Bound, question: str, layout: Layout | None = None, *, must_last: bool = True
    ) -> None:
        """A `layout` says which numbered sensors make up each array.

        With `must_last`, a formula that can be violated only at the start is refused.
        """
        from qsl.monitor import Template  # slow to import, and many programs have no formula

        self.fires_on = question != "violated"
        self.settles = question != "holds"
        bound = replace(bound, root=past_warm_ups(bound.root))
        require_warm_up(bound.root, self.fires_on, from_first_row=self.settles)
        if question == "violated" and must_last:
            require_lasting(bound.root)
        nodes = list(core.walk(bound.root))
        self.looks_back = any(map(_looks_back, nodes))
        known = _signals_in(node.term for node in nodes if isinstance(node, core.Known))
        timed = _signals_in(node.term for node in nodes if isinstance(node, Timing))
        sensors = {
            channel: [str(channel)] if type(channel) is Column else _members(channel, layout)
            for channel in (signal.channel for signal in core.signals(bound.root))
        }
        self.signals = list(dict.fromkeys(name for names in sensors.values() for name in names))
        # An entry that `where` leaves out may be missing; `knowledge` sees to the others.
        self._required = [
            name
            for channel, names in sensors.items()
            for name in names
            if str(channel) not in known | timed and type(channel) is Column
        ]
        self._timed, self._twinned = timed - known, timed & known & {*self.signals}
        root = _with_twins(bound.root, self._twinned)
        self.template = Template(replace(bound, root=root), every_row=not self.settles)
        check = arithmetic_check(root)
        self.arithmetic = check and Template(replace(bound, root=certainly(check)), every_row=True)
        self.knowledge = None
        if question == "violated" and (known or timed or _may_be_unknown(root)):
            self.knowledge = Template(replace(bound, root=knowledge_check(root)), every_row=True)

    def lacking(self, readings: Readings) -> str | None:
        """A signal that is missing, although the formula asks no `known`, `age` or `received` of it."""
        return next((name for name in self._required if is_missing(readings.get(name))), None)

    def samples(self, readings: Readings) -> dict[str, Any]:
        """The monitor's row. A missing reading is unknown, but to `age` and `received` it is no sample."""
        row = {name: readings.get(name) for name in self.signals}
        for name, reading in row.items():
            if is_missing(reading):
                row[name] = None if name in self._timed else math.nan
        for name in self._twinned:
            row[_twin(name)] = None if is_missing(readings.get(name)) else row[name]
        return row

    def values(self, readings: Readings) -> str:
        """The end of a message: what the formula's signals read."""
        shown = ", ".join(f"{name} = {_shown(readings.get(name))}" for name in self.signals)
        return f", with {shown}" if shown else ""


class Watcher:
    """A watch over one run. `doubt` says why the latest tick could not be judged, if it could not."""

    def __init__(self, watch: Watch) -> None:
        self.doubt: str | None = None
        self._watch = watch
        self._monitor = watch.template.start()
        self._arithmetic = watch.arithmetic and watch.arithmetic.start()
        self._knowledge = watch.knowledge and watch.knowledge.start()
        self._verdict: bool | None = None

    def fires(self, seconds: float, readings: Readings) -> bool:
        watch, self.doubt = self._watch, None
        if self._verdict is None or not watch.settles:
            samples = watch.samples(readings)
            try:
                self._verdict = self._monitor.step(seconds, samples)
                is_sound = not self._arithmetic or self._arithmetic.step(seconds, samples) is not False
                is_known = not self._knowledge or self._knowledge.step(seconds, samples) is not False
            except Error as error:
                self.doubt = error.diagnostics[0].message
                return False
            if name := watch.lacking(readings):
                self.doubt = f"the reading of {name} is missing"
            elif not is_sound and (self._verdict is None or not watch.settles):
                self.doubt = f"the formula's arithmetic has no value{watch.values(readings)}"
            elif not is_known and self._verdict is None:
                self.doubt = f"the formula is unknown past its warm-up{watch.values(readings)}; {_ALLOW}"
        return self._verdict is watch.fires_on


def _members(channel: Channel, layout: Layout | None) -> list[str]:
    assert layout is not None
    signals = signals_read(channel, layout.names)
    return [member for name in signals for member in layout.numbered.get(name, [name])]


def _shown(reading: Any) -> str:
    if is_missing(reading):
        return "missing"
    return f"{reading:.6g}" if isinstance(reading, float) else str(reading)


def _looks_back(node: core.Node) -> bool:
    """`age` and `received` are left out, as they also ask whether there is a reading now."""
    if isinstance(node, core.Temporal):
        return node.past
    return isinstance(node, core.History) and not isinstance(node, core.Age | core.Received)


def _may_be_unknown(root: core.Node) -> bool:
    """Even with every reading there."""
    has_arrays = any(type(signal.channel) is not Column for signal in core.signals(root))
    return has_arrays or any(isinstance(node, core.History) for node in core.walk(root))


def _signals_in(terms: Iterable[core.Term]) -> set[str]:
    return {str(signal.channel) for signal in core.signals(*terms)}


def _twin(name: str) -> str:
    return f"{name} (its samples)"


def _with_twins(root: core.Formula, names: set[str]) -> core.Formula:
    """With `age` and `received` reading twins of these signals, so that `known` can see a gap as unknown."""
    rebuilt: dict[core.Node, Any] = {}
    twinned: dict[core.Node, Any] = {}
    for node in core.walk(root) if names else ():
        twinned[node] = replace(node, **core.fields_with(node, twinned))
        if isinstance(node, core.Signal) and str(node.channel) in names:
            twinned[node] = replace(node, channel=Column(_twin(str(node.channel))))
        is_timing = isinstance(node, Timing)
        rebuilt[node] = twinned[node] if is_timing else replace(node, **core.fields_with(node, rebuilt))
    result: core.Formula = rebuilt.get(root, root)
    return result


class FormulaTest(Memory):
    """`violated`, `satisfied` or `holds`."""

    def __init__(self, watch: Watch, inputs: Mapping[str, Expression], place: Place | None) -> None:
        super().__init__(Kind.TEST, place, list(inputs.values()))
        self.watch = watch
        self.inputs = inputs

    def next_value(self, state: State, frame: Frame, tick: int, now: int) -> bool:
        watcher, began = state.kept = state.kept or (Watcher(self.watch), now)
        readings = {name: _reading(source, frame) for name, source in self.inputs.items()}
        fires: bool = watcher.fires((now - began) / MICROSECONDS, readings)
        if watcher.doubt:
            raise (Missing if self.watch.lacking(readings) else Fault)(watcher.doubt, self.place, frame)
        return fires


def _reading(source: Expression, frame: Frame) -> Any:
    if isinstance(source, Sensor):
        return frame.readings.get(source.name)
    try:
        return source.value(frame)
    except Fault:
        return None
