"""What a recording holds, whatever its file format: a header and a row a tick."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import acl
from acl import Command, Robot
from qsl.errors import Error
from runtime.drivers.driver import Driver
from runtime.recording.signals import (
    RUNNING,
    VARIABLE,
    CommandColumns,
    Defined,
    Event,
    Tick,
    Value,
    as_tuples,
    distinct,
    program_signals,
)

FORMAT = "acl-recording"
VERSION = 2
IDLE = "idle"

Row: TypeAlias = tuple[float, Sequence[Any], str]  # as stored: the time, a value a signal, the events


class Truncated(Exception):
    """A file ends in the middle of a row, as after a crash or on a full disk."""


@dataclass(frozen=True)
class Header:
    robot: Robot
    period: float
    truth: tuple[str, ...] = ()  # the columns that hold a simulator's true state
    text: frozenset[str] = frozenset()  # the sensors, true values, arguments and variables that are text
    part: int = 0  # its place among the files of a recording
    defined: Defined = field(default_factory=Defined)
    seed: int | None = None
    started: str | None = None  # the wall clock at the first tick, in ISO 8601
    version: int = VERSION  # of the file that it was read from

    @staticmethod
    def of(driver: Driver) -> Header:
        robot, options = driver.robot, driver.created_with
        return Header(
            robot,
            driver.period,
            text=frozenset([*driver.text_sensors, *(robot.text_sensors or ())]),
            defined=Defined.by(robot, acl.parse("")),
            seed=options.seed if options else None,
        )

    def completed_by(self, first: Tick) -> Header:
        """With what only a tick can tell."""
        text = {name for name, value in {**first.readings, **first.truth}.items() if isinstance(value, str)}
        return replace(self, truth=tuple(first.truth), text=self.text | text).widened_for(first)

    def widened_for(self, tick: Tick) -> Header:
        """With the columns that this tick needs. It is the same object if it has them all."""
        declared = [name for event in tick.events for name in event.get("programs", ())]
        programs = [name for name in (*declared, *tick.running) if name not in self.defined.programs]
        variables = [name for name in tick.variables if name not in self.defined.variables]
        text = {VARIABLE + name for name in variables if isinstance(tick.variables[name], str)}
        text.update(self._text_arguments(tick))
        if not programs and not variables and text <= self.text:
            return self
        defined = Defined(
            distinct([*self.defined.programs, *programs]), (*self.defined.variables, *variables)
        )
        return replace(self, defined=defined, text=self.text | text)

    def _text_arguments(self, tick: Tick) -> Iterator[str]:
        for skill, arguments, goal in tick.commands.values():
            if goal:
                for name, value in zip(self.robot.skills[skill].parameters, arguments, strict=True):
                    if isinstance(value, str):
                        yield f"command.{skill}.{name}"

    def is_continued_by(self, other: Header) -> bool:
        """Whether that is the header of the next part of the same recording."""
        expected = replace(self, part=self.part + 1, defined=other.defined, text=other.text)
        return expected.to_json() == other.to_json()

    def to_json(self) -> Event:
        return {
            "event": FORMAT,
            "version": VERSION,
            "robot": self.robot.to_data(),
            "period": self.period,
            "truth": self.truth,
            "text": sorted(self.text),
            "part": self.part,
            **self.defined._asdict(),
            "seed": self.seed,
            "started": self.started,
        }

    @staticmethod
    def from_json(stored: Event, file: object) -> Header:
        if stored["version"] > VERSION:
            raise Error(
                f"{file} is a recording of version {stored['version']}, and this release reads "
                f"up to version {VERSION}; upgrade acl-qsl"
            )
        robot = Robot.from_data(stored["robot"])
        header = Header(
            robot, stored["period"], tuple(stored["truth"]), frozenset(stored["text"]), stored["part"]
        )
        if stored["version"] == 1:
            return replace(header, version=1)
        defined = Defined(tuple(stored["programs"]), tuple(stored["variables"]))
        return replace(header, defined=defined, seed=stored["seed"], started=stored["started"])


class Layout:
    """The signals of a recording, in order: sensors, the activity, commands, programs, the true state."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self._commands = CommandColumns(header.robot, header.text)
        at_rest = self._commands.at_rest
        self.signals = [*header.robot.sensors, "activity", *at_rest, *header.defined.signals, *header.truth]
        repeated = [name for name, count in Counter([*self.signals, "time", "events"]).items() if count > 1]
        if repeated:
            raise Error(f"cannot record two signals called {repeated[0]}; rename the robot's")
        self.text = header.text | {"activity", *(name for name in at_rest if isinstance(at_rest[name], str))}
        self._not_running = {RUNNING + name: 0.0 for name in header.defined.programs}
        self.at_rest = at_rest | self._not_running
        self._kinds = [(name, name in self.text) for name in self.signals]
        self._noted: dict[str, Value] = {}
        self._goals: dict[str, Command] = {}
        self._variables: dict[str, Any] = {}

    def row(self, tick: Tick) -> list[Value]:
        """A value a signal. One that is missing, or not of its column's kind, is NaN."""
        values = {
            **tick.readings,
            "activity": tick.activity,
            **self._commands.values(tick),
            **self._not_running,
            **program_signals(tick),
            **tick.truth,
        }
        return [
            value if isinstance(value := values.get(name, math.nan), str) == is_text else math.nan
            for name, is_text in self._kinds
        ]

    def events(self, tick: Tick, *leading: Event) -> str:
        """The tick's events as JSON, or nothing.

        Cells hold no lists and cannot tell every text from a missing one. So goals, variables and the
        readings that are not plain numbers are also given here, whenever they change.
        """
        events = [*leading, *tick.events]
        text = self.header.text
        noted = {
            name: value for name, value in tick.readings.items() if name in text or isinstance(value, str)
        }
        if noted != self._noted:
            self._noted = noted
            events.append({"event": "text", "readings": noted})
        goals = {actuator: command for actuator, command in tick.commands.items() if command.goal}
        if goals != self._goals:
            self._goals = goals
            events.append({"event": "goals", "goals": {name: goal._asdict() for name, goal in goals.items()}})
        if tick.variables != self._variables:
            before, self._variables = self._variables, dict(tick.variables)
            changed = {name: value for name, value in tick.variables.items() if before.get(name) != value}
            gone = {name: None for name in before if name not in tick.variables}
            events.append({"event": "variables", "changed": changed | gone})
        return json.dumps(events, separators=(",", ":")) if events else ""

    def ticks(self, rows: Iterable[Row]) -> Iterable[Tick]:
        """The reverse of `row` and `events`."""
        header = self.header
        numeric = [name for name in header.robot.sensors if name not in self.text]
        programs = sorted(header.defined.programs)
        for time, row, stored in rows:
            values = dict(zip(self.signals, row, strict=True))
            events = [event for event in json.loads(stored or "[]") if not self._absorb(event)]
            yield Tick(
                time,
                {name: values[name] for name in numeric if not math.isnan(values[name])} | self._noted,
                values["activity"],
                self._commands.primitives(values) | self._goals,
                {name: values[name] for name in header.truth},
                events,
                tuple(name for name in programs if values[RUNNING + name]),
                self._variables,
            )

    def _absorb(self, event: Event) -> bool:
        """Take in an event that the file added to those of the tick. False for any other."""
        match event["event"]:
            case "text":
                self._noted = event["readings"]
            case "goals":
                self._goals = {
                    actuator: Command(goal["action"], as_tuples(goal["arguments"]), goal["goal"])
                    for actuator, goal in event["goals"].items()
                }
            case "variables":
                merged = self._variables | {
                    name: as_tuples(value) for name, value in event["changed"].items()
                }
                self._variables = {name: value for name, value in merged.items() if value is not None}
            case kind:
                return bool(kind == FORMAT)
        return True
