"""Recorded runs executed again from their readings, to find where the commands differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import acl
from acl import Commands
from qsl.errors import Error
from runtime.control.jobs import Job, Script
from runtime.recording import Event, Tick, read_header, read_ticks

_OUTSIDE_EVENTS = ("pause", "resume", "cancel", "abort")


@dataclass(frozen=True)
class Step:
    """What a run did on one tick."""

    commands: Commands
    outcome: str | None
    activity: str

    def to_json(self) -> dict[str, Any]:
        commands = {actuator: command._asdict() for actuator, command in self.commands.items()}
        return {"commands": commands, "outcome": self.outcome, "activity": self.activity}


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
) -> Iterator[Comparison]:
    """Compare each run that starts in a recording with the recorded program, or with an edited one."""
    header = read_header(path)
    if header is None:
        raise Error(
            f"{path} was not recorded by acl, so it has no commands to compare; "
            f"to run a program on its readings, use acl run --robot replay:{path}"
        )
    follower = None
    for row, tick in enumerate(read_ticks(path, header)):
        if follower and _event(tick, "reset"):  # its robot's log ran out, so no tick holds its end
            yield follower.comparison
            follower = None
        started = _event(tick, "run")
        if started:
            job = Job.from_json(started, Script())
            job = replace(
                job,
                script=edited or Script.rebuild(started["sources"], header.robot),
                program=program or started["name"],
                form=None if program else job.form,
                arguments={**job.arguments, **(arguments or {})},
            )
            follower = _Follower(job.start(header.robot), tick.time)
        if follower and follower.follow(row, tick):
            yield follower.comparison
            follower = None
    if follower:
        yield follower.comparison


class _Follower:
    def __init__(self, run: acl.Run, began: float) -> None:
        self._run = run
        self._began = began
        self.comparison = Comparison(run.program)

    def follow(self, row: int, tick: Tick) -> bool:
        """Make the tick again; True when there is no more to compare."""
        run = self._run
        requests = [event["event"] for event in tick.events if event["event"] in _OUTSIDE_EVENTS]
        for request in requests:
            getattr(run, request)()
        replayed = Step(dict(run.tick(tick.time, tick.readings)), run.outcome, run.activity)
        end = _event(tick, "end")
        recorded = Step(tick.commands, end["outcome"] if end else None, tick.activity)
        # A fault outside the program aborts it, and the run is reported as an error.
        same_outcome = replayed.outcome == recorded.outcome or "abort" in requests
        if replayed.commands != recorded.commands or not same_outcome:
            time = round(tick.time - self._began, 6)
            self.comparison.difference = Difference(row, time, recorded, replayed, run.error)
            return True
        self.comparison.ticks += 1
        self.comparison.outcome = recorded.outcome
        return end is not None


def _event(tick: Tick, kind: str) -> Event | None:
    return next((event for event in tick.events if event["event"] == kind), None)
