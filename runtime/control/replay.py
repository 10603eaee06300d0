"""Recorded runs executed again from their readings, to find where the commands differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import acl
from acl import Commands, Result
from qsl.errors import Diagnostic, Error
from runtime.control.goals import Goals
from runtime.control.jobs import Job, Script
from runtime.control.loop import REQUESTS, variables_of
from runtime.recording import Event, Tick, read_header, read_ticks
from runtime.recording.model import VERSION
from runtime.recording.signals import as_tuples


@dataclass(frozen=True)
class Step:
    """What a run did on one tick."""

    commands: Commands
    outcome: str | None
    activity: str
    values: tuple[Any, ...] = ()  # that it finished with
    variables: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        commands = {
            actuator: {key: value for key, value in command._asdict().items() if value is not None}
            for actuator, command in self.commands.items()
        }
        step = {"commands": commands, "outcome": self.outcome, "activity": self.activity}
        extras = {"values": self.values, "variables": self.variables}
        return step | {key: value for key, value in extras.items() if value}


@dataclass(frozen=True)
class Difference:
    row: int  # of the recording, from 0
    time: float  # since the run's first tick
    recorded: Step
    replayed: Step
    error: str | None  # of the replayed run


@dataclass
class Comparison:
    program: str
    ticks: int = 0  # that agreed
    outcome: str | None = None  # None if the recording ends before the run does
    difference: Difference | None = None


def replay(
    path: str | Path,
    edited: Script | None = None,
    program: str | None = None,
    arguments: Mapping[str, float | str | bool] | None = None,
    note: Callable[[str], object] = lambda _: None,
) -> Iterator[Comparison]:
    """Compare each run that starts in a recording with the recorded program, or with an edited one."""
    header = read_header(path)
    if header is None:
        raise Error(
            f"{path} was not recorded by acl, so it has no commands to compare; "
            f"to run a program on its readings, use acl run --robot replay:{path}"
        )
    is_changed = bool(edited or program or arguments)
    script, follower = edited, None
    for row, tick in enumerate(read_ticks(path, header, note)):
        if follower and _event(tick, "reset"):  # its robot's log ran out, so no tick holds its end
            yield follower.comparison
            follower = None
        if started := _event(tick, "run"):
            script = edited or _recorded_script(path, started, header.robot, script)
            job = Job.from_json(started, script)
            job = replace(
                job,
                program=program or started["name"],
                form=None if program else job.form,
                arguments={**job.arguments, **(arguments or {})},
            )
            follower = Follower(job.start(header.robot), started, tick.time, is_changed)
        if follower and follower.follow(row, tick):
            if follower.comparison.difference and header.version < VERSION and not is_changed:
                note(f"{path} comes from an earlier release; CHANGELOG.md lists what has changed its meaning")
            yield follower.comparison
            follower = None
    if follower:
        yield follower.comparison


def _recorded_script(path: str | Path, started: Event, robot: acl.Robot, earlier: Script | None) -> Script:
    try:
        return Script.rebuild(started["sources"], robot, earlier, has_run=True)
    except Error as error:
        advice = (
            f"this release refuses the program that is recorded in {path}. qsl still reads its data; "
            f"to replay it, mend the program and give acl replay {path} FILE"
        )
        raise Error.of([*error.diagnostics, Diagnostic(advice, None)]) from None


class Follower:
    """Makes a run's recorded ticks again. `started` is its "run" event."""

    def __init__(self, run: acl.Run, started: Event, began: float, is_changed: bool = False) -> None:
        self.run = run
        self._goals = Goals(started.get("first_goal", 1) - 1)  # version 1 has no goals
        self._is_changed = is_changed  # an edited program may have other variables
        self._began = began
        self.comparison = Comparison(run.program)

    def follow(self, row: int, tick: Tick) -> bool:
        """Make the tick again; True when there is no more to compare."""
        run = self.run
        replayed, was_stopped = self._step(tick)
        end = _event(tick, "end") or {}
        values = as_tuples(end.get("values", []))
        recorded = Step(tick.commands, end.get("outcome"), tick.activity, values, tick.variables)
        # A run that a guard or a fault stops is reported as that, whatever it was about to do.
        if replayed.commands != recorded.commands or not (was_stopped or self._agree(recorded, replayed)):
            time = round(tick.time - self._began, 6)
            self.comparison.difference = Difference(row, time, recorded, replayed, run.error)
            return True
        self.comparison.ticks += 1
        self.comparison.outcome = recorded.outcome
        return bool(end)

    def _step(self, tick: Tick) -> tuple[Step, bool]:
        """Also says whether the run was stopped from outside on this tick."""
        run, goals = self.run, self._goals
        results = [event for event in tick.events if event["event"] == "result"]
        goals.receive(
            {each["goal"]: Result(each["outcome"], each["values"], each["message"]) for each in results}
        )
        outside = [event for event in tick.events if event["event"] in REQUESTS]
        requests = [event["event"] for event in outside if not event.get("withheld")]
        for request in requests:
            REQUESTS[request](run)
        run.breaks = (lambda: True) if (_event(tick, "break") or {}).get("paused") else None
        commands = goals.tick(run, tick.time, tick.readings)
        if is_withheld := len(requests) < len(outside):
            goals.withhold(run, tick.time, tick.readings)
            commands = {}
        goals.sent(commands)
        step = Step(commands, run.outcome, run.activity, tuple(run.values), variables_of(run))
        return step, is_withheld or "abort" in requests

    def _agree(self, recorded: Step, replayed: Step) -> bool:
        same_variables = self._is_changed or recorded.variables == replayed.variables
        return same_variables and (recorded.outcome, recorded.values) == (replayed.outcome, replayed.values)


def _event(tick: Tick, kind: str) -> Event | None:
    return next((event for event in tick.events if event["event"] == kind), None)
