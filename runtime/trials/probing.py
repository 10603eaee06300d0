"""Trying each activity a few times before exploring, to find how long to run it and how long to rest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from acl.learn import ActivityNote, cut_experiences
from acl.learn.operators import timing
from acl.learn.operators.sensors import study
from acl.learn.operators.timing import Span
from qsl.errors import Error
from qsl.traces import read_trace
from runtime.control.report import Report
from runtime.process.workers import Workers
from runtime.recording import read_header
from runtime.trials.experiences import sensors_of
from runtime.trials.exploring import Exploration
from runtime.trials.runner import Runner

_SIMULATED_RUNS = 3  # of each activity, each in its own scene; a real robot makes one
_RESTS = (4.0, 14.0)  # seconds; the second is tried if the robot was still moving late in the first


@dataclass(frozen=True)
class _Probing(Exploration):
    """Each episode is one long run of one activity."""

    def draw(self, number: int, notes: dict[str, ActivityNote]) -> Iterator[tuple[str, float]]:
        label = self.activities[(number - 1) % len(self.activities)]
        yield label, self.durations[label][1]


def timed(exploration: Exploration, workers: Workers, find_pause: bool) -> tuple[Exploration, Report | None]:
    """The exploration with the durations that it lacks, and the report of a run that cut probing short.

    What a real robot does is recorded with its episodes, under the same guards.
    """
    exploration.runner.require_safe(workers)
    endless = tuple(label for label, note in exploration.load()[1].items() if not note.ends_itself)
    simulated, room = exploration.runner.driver().simulated, _room_of(exploration.runner)
    if not find_pause and 2 * exploration.pause >= room:
        raise Error(f"two rests of --pause {exploration.pause:g} fill an episode of this robot")
    if not endless:
        return exploration, None
    # Where the robot ends its own episodes, a run and both of its rests must fit into one.
    longest_rest = round(room / 4, 3) if math.isfinite(room) else room
    rests = dict.fromkeys(min(rest, longest_rest) for rest in _RESTS) if find_pause else [exploration.pause]
    found, runs = exploration, len(endless) * (_SIMULATED_RUNS if simulated else 1)
    for rest in rests:
        share = min(1.0, (room - 2 * rest) / timing.DURATION[1])
        usual = (round(share * timing.DURATION[0], 3), round(share * timing.DURATION[1], 3))
        lengths = dict.fromkeys(endless, usual) | dict(exploration.durations)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch) if simulated else exploration.folder
            earlier = {*folder.glob("*.csv")}
            changed = replace(exploration, folder=folder, activities=endless, durations=lengths, pause=rest)
            probing = _Probing(**vars(changed))
            if stopped := probing.run(runs, workers, lambda: None):
                return exploration, stopped
            logs = sorted({*folder.glob("*.csv")} - earlier)
            judged, coast = _judged(logs, usual, min(exploration.limit, room - 2 * rest))
        found = replace(exploration, durations=lengths | judged | dict(exploration.durations))
        if find_pause:
            found = replace(found, pause=min(round(max(timing.PAUSE, 1.5 * coast), 1), longest_rest))
        if coast < 0.6 * rest:
            break
    return found, None


def _room_of(runner: Runner) -> float:
    """The seconds that an episode has for its activities and rests."""
    driver = runner.driver()
    return driver.longest_episode - 2 * driver.period


def steps_that_fit(exploration: Exploration) -> int:
    room = _room_of(exploration.runner)
    each = exploration.pause + max((most for _, most in exploration.durations.values()), default=0.0)
    return max(1, int(min(exploration.steps, (room - exploration.pause) / each)))


def _judged(logs: list[Path], usual: Span, longest: float) -> tuple[dict[str, Span], float]:
    """The durations that these recordings call for, and the longest coast in them."""
    traces = []
    for log in logs:
        trace, header = read_trace(log), read_header(log)
        traces.append((trace, sensors_of(trace, header) if header else None))
    try:
        experiences = cut_experiences(traces)
    except Error:  # a guard ended every run at once, or no sensor is a number
        return {}, 0.0
    sensors, runs = study(experiences)
    durations, coasts = {}, [0.0]
    for label in dict.fromkeys(one.activity for one in runs):
        own = [one for one in runs if one.activity == label]
        durations[label] = timing.durations(sensors, own, experiences.tick, usual, longest)
        coasts.append(timing.coast(sensors, own, experiences.tick))
    return durations, max(coasts)
