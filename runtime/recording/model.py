"""What a recording holds, whatever its file format: a header and a row a tick."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from acl import Command, Commands, Robot
from qsl.errors import Error
from runtime.drivers.driver import REST, Driver

FORMAT = "acl-recording"
VERSION = 1
IDLE = "idle"

Value: TypeAlias = float | str
Event: TypeAlias = dict[str, Any]  # JSON, with its kind under "event"
Row: TypeAlias = tuple[float, Sequence[Any], str]  # as stored: the time, a value a signal, the events


class Tick(NamedTuple):
    """All that went into one tick and came out of it."""

    time: float
    readings: Mapping[str, Value]  # without the missing ones
    activity: str
    commands: Commands
    truth: Mapping[str, Value]
    events: Sequence[Event]


@dataclass(frozen=True)
class Header:
    robot: Robot
    period: float
    truth: tuple[str, ...] = ()  # the columns that hold a simulator's true state
    text: frozenset[str] = frozenset()  # the sensors and true values that are text
    part: int = 0  # its place among the files of a rotated recording

    @staticmethod
    def of(driver: Driver) -> Header:
        return Header(driver.robot, driver.period, text=frozenset(driver.text_sensors))

    def completed_by(self, first: Tick) -> Header:
        """With what only a tick can tell."""
        text = {name for name, value in {**first.readings, **first.truth}.items() if isinstance(value, str)}
        return replace(self, truth=tuple(first.truth), text=self.text | text)

    def to_json(self) -> Event:
        return {
            "event": FORMAT,
            "version": VERSION,
            "robot": self.robot.to_data(),
            "period": self.period,
            "truth": self.truth,
            "text": sorted(self.text),
            "part": self.part,
        }

    @staticmethod
    def from_json(stored: Event, file: object) -> Header:
        if stored["version"] > VERSION:
            raise Error(
                f"{file} is a recording of version {stored['version']}, and this release reads "
                f"up to version {VERSION}; upgrade acl-qsl"
            )
        robot = Robot.from_data(stored["robot"])
        return Header(
            robot, stored["period"], tuple(stored["truth"]), frozenset(stored["text"]), stored["part"]
        )


class CommandColumns:
    """Commands as signals: each actuator's action, and each action's arguments (0 while it does not run)."""

    def __init__(self, robot: Robot) -> None:
        self._actuators = {action.actuator: f"command.{action.actuator}" for action in robot.actions.values()}
        self._arguments = {
            name: [f"command.{name}.{parameter}" for parameter in action.parameters]
            for name, action in robot.actions.items()
        }
        self.at_rest: dict[str, Value] = dict.fromkeys(self._actuators.values(), REST)
        self.at_rest |= {column: 0.0 for columns in self._arguments.values() for column in columns}

    def values(self, commands: Commands) -> dict[str, Value]:
        values = self.at_rest.copy()
        for actuator, command in commands.items():
            values[self._actuators[actuator]] = command.action
            values.update(zip(self._arguments[command.action], command.arguments, strict=True))
        return values

    def commands(self, values: Mapping[str, Any]) -> Commands:
        return {
            actuator: Command(action, tuple(values[argument] for argument in self._arguments[action]))
            for actuator, column in self._actuators.items()
            if (action := values[column]) in self._arguments
        }


class Layout:
    """The signals of a recording, in order: sensors, the activity, commands, the true state."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self._commands = CommandColumns(header.robot)
        self.signals = [*header.robot.sensors, "activity", *self._commands.at_rest, *header.truth]
        repeated = [name for name, count in Counter([*self.signals, "time", "events"]).items() if count > 1]
        if repeated:
            raise Error(f"cannot record two signals called {repeated[0]}; rename the robot's")
        actuators = [name for name, value in self._commands.at_rest.items() if value == REST]
        self.text = header.text | {"activity", *actuators}
        self._kinds = [(name, name in self.text) for name in self.signals]
        self._noted: dict[str, Value | None] = {}

    def row(self, tick: Tick) -> list[Value]:
        """A value a signal. One that is missing, or not of its column's kind, is NaN."""
        values = {
            **tick.readings,
            "activity": tick.activity,
            **self._commands.values(tick.commands),
            **tick.truth,
        }
        return [
            value if isinstance(value := values.get(name, math.nan), str) == is_text else math.nan
            for name, is_text in self._kinds
        ]

    def events(self, tick: Tick, *leading: Event) -> str:
        """The tick's events as JSON, or nothing.

        Cells cannot tell every text from a missing one, so readings that are not plain numbers are also
        given here whenever they change.
        """
        events = [*leading, *tick.events]
        text = self.header.text
        noted: dict[str, Value | None] = {
            name: value for name, value in tick.readings.items() if name in text or isinstance(value, str)
        }
        if noted != self._noted:
            self._noted = noted
            events.append({"event": "text", "readings": noted})
        return json.dumps(events, separators=(",", ":")) if events else ""

    def ticks(self, rows: Iterable[Row]) -> Iterable[Tick]:
        """The reverse of `row` and `events`."""
        numeric = [name for name in self.header.robot.sensors if name not in self.text]
        noted: dict[str, Value] = {}
        for time, row, stored in rows:
            values = dict(zip(self.signals, row, strict=True))
            events = []
            for event in json.loads(stored or "[]"):
                if event["event"] == "text":
                    noted = event["readings"]
                elif event["event"] != FORMAT:
                    events.append(event)
            readings = {name: values[name] for name in numeric if not math.isnan(values[name])} | noted
            truth = {name: values[name] for name in self.header.truth}
            yield Tick(time, readings, values["activity"], self._commands.commands(values), truth, events)
