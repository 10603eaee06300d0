"""A run as its page takes it, in chapters. Each tells what has happened since the one before."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any, TypeAlias

from acl.engine.outline import briefly
from qsl.report.packing import steps
from runtime.recording import CommandColumns, Header, Tick
from runtime.recording.signals import VARIABLE
from runtime.view.timeline import Form, Timeline

Chapter: TypeAlias = dict[str, Any]

_LANES = {"Interrupt": "Interrupts", "StateMachine": "States"}


class Story:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._commands = CommandColumns(header.robot, header.text)
        self._timeline = Timeline(header.robot.skills)
        self._values: dict[str, Any] = {}
        self._missing = dict.fromkeys(header.robot.sensors)
        # An Outliner's numbers start again whenever another viewer joins, so these are our own.
        self._source_numbers: dict[str, int] = {}
        self._place_numbers: dict[str, int] = {}
        self._places: list[list[Any]] = []
        self._numbers: dict[str, dict[str, int]] = {"sources": {}, "places": {}, "forms": {}}
        self._begin_chapter()

    def _begin_chapter(self) -> None:
        self.ticks: list[int] = []  # in microseconds
        self._changes: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        self._new: dict[str, list[Any]] = {"sources": [], "places": [], "forms": [], "frames": []}

    def add(self, tick: Tick) -> None:
        moment, before = round(tick.time * 1e6), self._values
        self.ticks.append(moment)
        self._timeline.add(tick)
        variables = {
            VARIABLE + name: briefly(value) if isinstance(value, tuple | bool) else value
            for name, value in tick.variables.items()
        }
        self._missing |= dict.fromkeys([*variables, *tick.truth])
        self._values = {
            **self._missing,
            **tick.readings,
            "activity": tick.activity,
            **self._commands.values(tick),
            **variables,
            **tick.truth,
        }
        for name, value in self._values.items():
            if name not in before or before[name] != value:
                moments, values = self._changes[name]
                moments.append(moment)
                values.append(value)

    def add_forms(self, told: dict[str, Any]) -> None:
        """Takes what an `Outliner` gave."""
        for theirs, source in told["sources"].items():
            self._source_numbers[theirs] = self._number("sources", source)
        if told["sources"] and (library := self._header.robot.library):  # its functions may be used
            self._number("sources", [library.name, library.text])
        for theirs, (source, *rest) in told["places"].items():
            entry = [self._source_numbers.get(str(source)), *rest]
            self._place_numbers[theirs] = number = self._number("places", entry)
            self._places[number : number + 1] = [entry]
        # A newcomer may hear of forms before the daemon has begun afresh for it.
        if any(str(place) not in self._place_numbers for place, *_ in told["forms"]):
            return
        forms: list[Any] = [[self._place_numbers[str(place)], *rest] for place, *rest in told["forms"]]
        self._new["frames"].append([told["time"], [self._number("forms", form) for form in forms]])
        lanes: dict[Form, str] = {}
        for place, _, state, _, position, _ in forms:
            label, kind, called = self._places[place][3:]
            if position and kind in _LANES:
                lanes[Form(_LANES[kind], label.removeprefix("with-interrupt "), place)] = position
            elif kind == "Call" and state == "suspended":
                lanes[Form("Programs", called, place)] = state
        self._timeline.show(told["time"], lanes)

    def _number(self, kind: str, entry: Any) -> int:
        numbers, key = self._numbers[kind], json.dumps(entry)
        if key not in numbers:
            numbers[key] = len(numbers)
            self._new[kind].append(entry)
        return numbers[key]

    def chapter(self) -> Chapter:
        timeline, header = self._timeline, self._header
        chapter = {
            "ticks": steps(self.ticks, range(len(self.ticks))) | {"values": None} if self.ticks else None,
            "signals": {name: steps(*changes) for name, changes in self._changes.items()},
            "truth": header.truth,
            "bars": timeline.ended,
            "open": timeline.open,
            "messages": timeline.messages,
            **self._new,
        }
        timeline.ended, timeline.messages = [], []
        self._begin_chapter()
        return chapter
