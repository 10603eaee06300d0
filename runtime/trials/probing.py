"""Trying each activity a few times before exploring, to find how long to run it and how long to rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from acl.learn import ActivityNote, cut_experiences
from acl.learn.operators import timing
from acl.learn.operators.sensors import study
from qsl.errors import Error
from qsl.traces import read_trace
from runtime.control.report import Report
from runtime.process.workers import Workers
from runtime.recording import read_header
from runtime.trials.experiences import sensors_of
from runtime.trials.exploring import Exploration

_SIMULATED_RUNS = 3  # of each activity, each in its own scene; a real robot makes one
_RESTS = (4.0, 14.0)  # seconds; the second is tried if the robot was still moving late in the first


@dataclass(frozen=True)
class _Probing(Exploration):
    """Each episode is one long run of one activity."""

    def draw(self, number: int, notes: dict[str, ActivityNote]) -> Iterator[tuple[str, float]]:
        label = self.activities[(number - 1) % len(self.activities)]
        yield label, self.durations.get(label, timing.DURATION)[1]


def timed(exploration: Exploration, workers: Workers, find_pause: bool) -> tuple[Exploration, Report | None]:
    """The exploration with the durations that it lacks, and the report of a run that cut probing short.

    What a real robot does is recorded with its episodes, under the same guards.
    """
    exploration.runner.require_safe(workers)
    endless = tuple(label for label, note in exploration.load()[1].items() if not note.ends_itself)
    simulated = exploration.runner.driver().simulated
    found = exploration
    for rest in (_RESTS if find_pause else (exploration.pause,)) if endless else ():
        with TemporaryDirectory() as scratch:
            folder = Path(scratch) if simulated else exploration.folder
            earlier = {*folder.glob("*.csv")}
            probing = _Probing(**vars(replace(exploration, folder=folder, activities=endless, pause=rest)))
            if stopped := probing.run(
                len(endless) * (_SIMULATED_RUNS if simulated else 1), workers, lambda: None
            ):
                return exploration, stopped
            found, coast = _judged(exploration, sorted({*folder.glob("*.csv")} - earlier))
        if find_pause:
            found = replace(found, pause=round(max(timing.PAUSE, 1.5 * coast), 1))
        if coast < 0.6 * rest:
            break
    return found, None


def _judged(exploration: Exploration, logs: list[Path]) -> tuple[Exploration, float]:
    """With the durations that these recordings call for, and the longest coast in them."""
    traces = []
    for log in logs:
        trace, header = read_trace(log), read_header(log)
        traces.append((trace, sensors_of(trace, header) if header else None))
    try:
        experiences = cut_experiences(traces)
    except Error:  # a guard ended every run at once, or no sensor is a number
        return exploration, 0.0
    sensors, runs = study(experiences)
    durations, coasts = {}, [0.0]
    for label in exploration.activities:
        if own := [one for one in runs if one.activity == label]:
            durations[label] = timing.durations(sensors, own, experiences.tick, exploration.limit)
            coasts.append(timing.coast(sensors, own, experiences.tick))
    return replace(exploration, durations=durations | dict(exploration.durations)), max(coasts)
