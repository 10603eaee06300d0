"""Goals between runs and a driver.

Each run counts its goals from 1, while a driver outlives many runs and may answer late. So the driver is
given numbers that never repeat, and a run hears only the results of its own goals.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real

import acl
from acl import Command, Commands, Readings, Result, Results
from runtime.drivers import DriverError
from runtime.recording import Event

STOPPING = 2.0  # seconds in which a cancelled goal must be answered, or the user is told that it goes on


def still_going(skills: Sequence[str]) -> str:
    return f"the robot may still be moving: it has not stopped {' or '.join(skills)}, despite a cancel"


def require_stopped(skills: Sequence[str]) -> None:
    """`skills` are those whose cancelled goals have had no answer."""
    if skills:
        raise DriverError(still_going(skills))


class Goals:
    def __init__(self, highest: int = 0) -> None:
        self.highest = highest  # the last number that the driver was given
        self.unanswered: dict[int, Command] = {}  # by the driver's number, of any run
        self._numbers: dict[int, int] = {}  # the driver's by the present run's, while unanswered
        self._proposed: dict[int, int] = {}  # the same for new goals, until they are sent
        self._heard: dict[int, Result] = {}  # by the present run's number, for its next tick

    def begin_run(self) -> None:
        self._numbers, self._proposed, self._heard = {}, {}, {}

    def receive(self, results: Results) -> list[Event]:
        """Take the driver's results. Those of goals that are unknown or already answered are dropped."""
        events = []
        for goal, given in results.items():
            if command := self.unanswered.pop(goal, None):
                result = _plain(given, command)
                events.append(
                    {"event": "result", "goal": int(goal), "name": command.action, **result._asdict()}
                )
                for own in [own for own, number in self._numbers.items() if number == goal]:
                    self._heard[own] = result
                    del self._numbers[own]
        return events

    def tick(self, run: acl.Run, time: float, readings: Readings) -> Commands:
        """The run's commands with the driver's numbers. Nothing counts as sent before `sent` is called."""
        self._proposed = {}
        commands = run.tick(time, readings, self._results_for(run))
        for actuator, command in commands.items():
            if own := command.goal:
                if own not in self._numbers:
                    self._proposed[own] = self.highest + len(self._proposed) + 1
                commands[actuator] = command._replace(goal=self._numbers.get(own) or self._proposed[own])
        return commands

    def sent(self, commands: Commands) -> None:
        """These, the latest that `tick` gave, go to the driver."""
        for command in commands.values():
            if command.goal and command.goal in self._proposed.values():
                self.unanswered[command.goal] = command
                self.highest = max(self.highest, command.goal)
        self._numbers |= self._proposed
        self._proposed = {}

    def withhold(self, run: acl.Run, time: float, readings: Readings) -> None:
        """Cancel the run in place of sending its latest commands. Its cleanups begin on the next tick."""
        was_paused = run.paused
        run.cancel()
        run.pause()  # so that a cleanup that was running knows that its goal has been cancelled
        self.tick(run, time, readings)
        if not was_paused:
            run.resume()

    def _results_for(self, run: acl.Run) -> Results:
        heard, self._heard = self._heard, {}
        never_sent = {own: Result("cancelled") for own in run.goals if own not in self._numbers}
        return never_sent | heard


def _plain(result: object, command: Command) -> Result:
    """As a recording will give it back."""
    if not isinstance(result, Result):
        raise DriverError(f"the driver answered {command.action} with {result!r}, which is not an acl.Result")
    values: dict[str, float | str] = {}
    for name, value in result.values.items():
        if not isinstance(value, str | Real):
            raise DriverError(
                f"the result {name} of {command.action} must be a number or text, not {value!r}"
            )
        values[name] = value if isinstance(value, str | bool) else float(value)
    return Result(str(result.outcome).casefold(), values, str(result.message))
