"""A run on scripted readings and results. Of the robot it uses only the description and the period."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import acl
from acl import Commands, Result
from qsl.errors import Diagnostic, Error
from runtime.control.jobs import Job
from runtime.control.loop import Loop
from runtime.drivers import Driver, Observation
from runtime.recording import Tick
from runtime.testing.deeds import compare_tick, ending_of, shown
from runtime.testing.syntax import Case, Step

MOST_TICKS = 1_000_000


class _Script(Driver):
    simulated = True

    def __init__(self, described: Driver, answers: dict[str, list[Result]]) -> None:
        self.robot, self.period, self.text_sensors = described.robot, described.period, described.text_sensors
        self.observation = Observation(0.0, {})
        self.results: dict[int, Result] = {}  # for the next tick
        self.used = dict.fromkeys(answers, 0)
        self._answers = answers

    def read(self, now: float) -> Observation:
        return self.observation

    def write(self, commands: Commands) -> None:
        self.results = {}
        for skill, _, goal in commands.values():
            if goal and (answers := self._answers.get(skill)):
                self.results[goal] = answers[min(self.used[skill], len(answers) - 1)]
                self.used[skill] += 1


def play(case: Case, described: Driver, job: Job, run: acl.Run) -> tuple[list[Tick], list[Diagnostic]]:
    """The ticks, up to the first step that goes wrong, and what went wrong."""
    script = _Script(described, case.answers)
    ticks: list[Tick] = []
    loop = Loop(script, sinks=[ticks.append])
    loop.start(job, run)
    for step in _steps(case, script.period):
        if loop.current:
            if failures := _perform(step, script, loop):
                return ticks, failures
        elif step.place:
            ending = f"{shown(ending_of(ticks[-1]))} at {ticks[-1].time:g} s"
            return ticks, [Diagnostic(f"this step was never reached, since the run did {ending}", step.place)]
        elif not case.steps or step.time > case.steps[-1].time:
            break
    if loop.current and case.outcome and (awaited := loop.goals.unanswered.values()):
        names = " and ".join(command.action for command in awaited)
        message = f"after {ticks[-1].time:g} s, the run still waits for an answer to {names}"
        return ticks, [Diagnostic(message, case.outcome.place)]
    return ticks, [
        Diagnostic(f"{skill} used only {script.used[skill]} of its {len(answers)} answers", case.place)
        for skill, answers in case.answers.items()
        if script.used[skill] < len(answers) and run.outcome != "error"
    ]


def _perform(step: Step, script: _Script, loop: Loop) -> list[Diagnostic]:
    for skill, result in step.answers:
        waiting = [goal for goal, command in loop.goals.unanswered.items() if command.action == skill]
        if not waiting:
            return [Diagnostic(f"at {step.time:g} s, {skill} has no goal to answer", step.place)]
        script.results[waiting[0]] = result
    for request in step.requests:
        loop.request(request)
    readings = {**script.observation.readings, **step.readings}
    script.observation = Observation(step.time, readings, results=script.results)
    loop.tick()
    return compare_tick(step.expected, loop.latest) if step.expected else []


def _steps(case: Case, period: float) -> Iterator[Step]:
    """The written steps, with a tick at each period between and, if need be, after them."""
    first, last = (case.steps[0].time, case.steps[-1].time) if case.steps else (0.0, 0.0)
    end = max(last, first + case.limit) if case.judges_whole_run else last
    if (end - first) / period > MOST_TICKS:
        raise Error(f"this script would take more than {MOST_TICKS:,} ticks", case.place)
    times = (round(first + (number and number * period), 6) for number in count())
    time = next(times)
    for step in case.steps:
        while time <= round(step.time, 6):
            if time < round(step.time, 6):
                yield Step(time)
            time = next(times)
        yield step
    while time <= end:
        yield Step(time)
        time = next(times)
