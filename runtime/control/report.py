"""What a run did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import acl
from runtime.control.goals import still_going
from runtime.recording import Tick
from runtime.recording.signals import as_tuples


@dataclass(frozen=True)
class Activation:
    """One spell of a primitive action or a skill, in seconds since the run's first tick."""

    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Report:
    program: str
    outcome: str
    time: float  # seconds from the first tick to the last
    reason: str = ""  # why it was stopped from outside, or what the error was
    actions: list[Activation] = field(default_factory=list)
    values: Sequence[Any] = ()  # those that the program finished with

    @property
    def exit_status(self) -> int:
        return {"success": 0, "error": 2}.get(self.outcome, 1)

    def despite(self, unstopped: Sequence[str]) -> Report:
        """An error, if the robot has not stopped the goals of these skills."""
        if not unstopped:
            return self
        reason = "; ".join(filter(None, [self.reason, still_going(unstopped)]))
        return replace(self, outcome="error", reason=reason, values=())

    def in_words(self) -> str:
        outcome = " ".join([self.outcome, *(acl.show(as_tuples(value)) for value in self.values)])
        summary = f"{self.program}: {outcome} after {self.time:.2f} s"
        return f"{summary}: {self.reason}" if self.reason else summary

    def to_json(self) -> dict[str, Any]:
        actions = [vars(action) for action in self.actions]
        summary = {"program": self.program, "outcome": self.outcome, "time": self.time, "actions": actions}
        extras = {"reason": self.reason, "values": list(self.values)}
        return summary | {key: value for key, value in extras.items() if value}


class Activations:
    """Collects the primitives and skills of one run from its ticks, in the order they started."""

    def __init__(self) -> None:
        self._origin = 0.0
        self._started: dict[int, tuple[str, float]] = {}
        self._ended: dict[int, float] = {}

    def __call__(self, tick: Tick) -> None:
        for event in tick.events:
            if event["event"] == "run":
                self._origin = tick.time
            elif event.get("subject") in ("primitive", "skill"):
                time = round(tick.time - self._origin, 6)
                if event["event"] == "start":
                    self._started[event["id"]] = (event["name"], time)
                elif event["event"] == "stop":
                    self._ended[event["id"]] = time

    def until(self, end: float) -> list[Activation]:
        return [Activation(*started, self._ended.get(key, end)) for key, started in self._started.items()]
