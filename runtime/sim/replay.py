"""`replay:LOG`: a robot whose sensors are a log's signals, one tick a row. Its commands go nowhere."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from acl import Commands, Result
from qsl.core.channels import Column
from qsl.errors import Error
from qsl.traces import Names, fold, open_log
from runtime.drivers import Driver, Observation, Options
from runtime.drivers.pioneer import PERIOD, PIONEER, derive
from runtime.recording import Header, Tick, read_header, read_ticks

_WITH_RATE = re.compile(r"(.+)@(\d+\.?\d*)(?:hz)?", re.IGNORECASE)
_BLOCK = 1024  # rows turned into Python values at a time


class Replay(Driver):
    simulated = True

    def __init__(self, argument: str, options: Options) -> None:
        if not argument:
            raise Error("replay needs a log: --robot replay:LOG")
        with_rate = None if Path(argument).exists() else _WITH_RATE.fullmatch(argument)
        self._path = with_rate[1] if with_rate else argument
        self._observations: Iterator[Observation] = iter(())
        self._wanted: dict[int, str] = {}  # the skill of each goal that the program has sent and wants
        self._unanswered: dict[int, str] = {}
        self._header = read_header(self._path)
        if self._header:
            self.robot, self.period = self._header.robot, self._header.period
            self.text_sensors = self._header.text & {*self.robot.sensors}
            return
        self._log = open_log(self._path, rate=float(with_rate[2]) if with_rate else None)
        self._columns = _sensor_columns(self._log.names)
        sensors = list({**self._columns, **derive(dict.fromkeys(self._columns, 0.0))})
        lacking = [name for name in PIONEER.sensors if name not in sensors]
        if len(lacking) < len(PIONEER.sensors) / 2:
            # A Pioneer's own log: the library's programs may run until they need what it leaves out.
            self.robot = replace(PIONEER, sensors=[*sensors, *lacking])
        else:
            reasons = dict.fromkeys(lacking, f"{self._path} has no such column")
            self.robot = replace(PIONEER, sensors=sensors, unavailable=reasons)
        self.period = PERIOD

    def open(self) -> None:
        self._wanted, self._unanswered = {}, {}
        self._observations = self._recorded(self._header) if self._header else self._foreign()

    def read(self, now: float) -> Observation | None:
        return next(self._observations, None)

    def write(self, commands: Commands) -> None:
        wanted = {command.goal: command.action for command in commands.values() if command.goal}
        self._unanswered |= {goal: skill for goal, skill in wanted.items() if goal not in self._wanted}
        self._wanted = wanted

    def is_at_rest(self) -> bool:
        """The rest of the log is no effect of the program."""
        return True

    def _recorded(self, header: Header) -> Iterator[Observation]:
        being_cancelled: dict[int | None, str] = {}  # the recorded goals that went before their answer
        before: Commands = {}
        for tick in read_ticks(self._path, header):
            for event in tick.events:
                if event["event"] == "result":
                    before = {name: each for name, each in before.items() if each.goal != event["goal"]}
                    being_cancelled.pop(event["goal"], None)
            results = self._results(tick, being_cancelled.values())
            yield Observation(tick.time, tick.readings, truth=tick.truth, results=results)
            gone = [each for each in before.values() if each.goal and each not in tick.commands.values()]
            being_cancelled |= {each.goal: each.action for each in gone}
            before = tick.commands

    def _results(self, tick: Tick, being_cancelled: Collection[str]) -> dict[int, Result]:
        """A goal gets the recorded answer of its skill. A cancel that is new is answered at once."""
        answers = {event["name"]: event for event in tick.events if event["event"] == "result"}
        results = {}
        for goal, skill in list(self._unanswered.items()):
            answer, is_wanted = answers.get(skill), goal in self._wanted
            if answer and not (is_wanted and answer["outcome"] == "cancelled"):
                results[goal] = Result(answer["outcome"], answer["values"], answer["message"])
            elif not is_wanted and skill not in being_cancelled:
                results[goal] = Result("cancelled")
            else:
                continue
            del self._unanswered[goal]
        return results

    def _foreign(self) -> Iterator[Observation]:
        trace = self._log.read([Column(column) for column in self._columns.values()])
        time = trace.time
        if time is None:
            print(
                f"{self._path} has no time column, so rows are taken to be {PERIOD} s apart; "
                f"replay:{self._path}@HZ sets another rate",
                file=sys.stderr,
            )
        columns = [trace[column] for column in self._columns.values()]
        for start in range(0, len(trace), _BLOCK):
            block = [column[start : start + _BLOCK].tolist() for column in columns]
            for row in range(start, min(start + _BLOCK, len(trace))):
                readings = {
                    name: cells[row - start] for name, cells in zip(self._columns, block, strict=True)
                }
                yield Observation(
                    row * PERIOD if time is None else float(time[row]), readings | derive(readings)
                )


def _sensor_columns(names: Names) -> dict[str, str]:
    """The log's columns by the names that programs use: the Pioneer's where they match."""
    pioneer = {fold(name): name for name in PIONEER.sensors}
    columns: dict[str, str] = {}
    for column in names.all:
        folded = fold(column)
        if (
            column in names.arrays
            or folded in ("time", "activity", "events")
            or folded.startswith("command.")
        ):
            continue
        plain = column.lower() if re.fullmatch(r"[\w.-]+", column) else folded
        name = pioneer.get(folded, plain)
        columns[column if name in columns else name] = column
    return columns
