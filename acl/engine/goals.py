"""The goals that a run has sent and that the driver has not yet answered."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from acl.engine.expressions import MICROSECONDS, Fault, Frame
from acl.language.syntax import show
from acl.robot import Command, Result, Results
from qsl.errors import Place


@dataclass(slots=True, eq=False)
class Goal:
    command: Command
    actuator: str
    owner: int  # the id in the events of the skill that sent it
    place: Place | None
    frame: Frame
    cancelled_at: int | None = None
    result: Result | None = None


class Goals:
    def __init__(self) -> None:
        self.now = 0  # unlike a form's clock, it runs on through interrupts and pauses
        self.unanswered: dict[str, Goal] = {}  # by actuator
        self._sent = 0

    def number(self) -> int:
        self._sent += 1
        return self._sent

    def answer(self, results: Results) -> list[Goal]:
        """The goals that these results end. One for any other number is early, late or repeated."""
        if not isinstance(results, Mapping):
            raise Fault(f"the results of a tick must be a mapping by goal, not {type(results).__name__}")
        answered = []
        for goal in list(self.unanswered.values()):
            number = goal.command.goal
            if number is None or number not in results:
                continue
            result = results[number]
            if not _is_well_formed(result):
                message = f"the result of goal {number} must be an acl.Result, not {result!r}"
                raise Fault(message, goal.place, goal.frame)
            goal.result = Result(result.outcome.casefold(), dict(result.values), result.message)
            del self.unanswered[goal.actuator]
            answered.append(goal)
        return answered

    def require_answers(self, limit: float) -> None:
        for goal in self.unanswered.values():
            if goal.cancelled_at is not None and (self.now - goal.cancelled_at) / MICROSECONDS > limit:
                name = f"goal {goal.command.goal} of {goal.command.action}"
                message = f"{name} was cancelled, and had no answer within the limit of {show(limit)} s"
                raise Fault(message, goal.place, goal.frame)


def _is_well_formed(result: object) -> bool:
    return (
        isinstance(result, Result) and isinstance(result.outcome, str) and isinstance(result.values, Mapping)
    )
