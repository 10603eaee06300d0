"""A plan of the robot's own activities, as one more design."""

import acl
from acl.learn.control.design import Controller, Design, Draft, Settings, shown
from acl.learn.control.goals import Goal
from acl.learn.control.terms import Term, linear_form
from acl.learn.operators.activities import activity_call
from acl.learn.operators.model import Operators
from acl.learn.operators.planner import plan_program

_NUDGE_SECONDS = 1.0


def plain_goal(goal: Goal) -> str | None:
    """The goal as `acl plan` takes it, if it only compares sums of sensors and numbers."""

    def is_sum(term: Term) -> bool:
        return all(isinstance(part, str) for part in linear_form(term)[0])

    def is_plain(test: Term) -> bool:
        match test:
            case ("and", *parts):
                return all(map(is_plain, parts))
            case ("<" | "<=", ("abs" | "hypot", *axes), float()):
                return all(map(is_sum, axes))
            case ("=" | "<" | "<=" | ">" | ">=", left, right):
                return is_sum(left) and is_sum(right)
        return False

    return shown(goal.stages[0].test) if len(goal.stages) == 1 and is_plain(goal.stages[0].test) else None


class Planned(Design):
    def __init__(self, model: Operators, goal: str, nudge: str | None = None) -> None:
        """`nudge` is an activity to run briefly whenever the plan fails. Raises UnreachableError."""
        self._model, self._goal, self._nudge = model, goal, nudge
        self.label = "a plan of learned operators" + (f", with {nudge} when it is stuck" if nudge else "")
        self.knobs = {}
        plan_program(model, goal)

    def write(self, settings: Settings, draft: Draft) -> Controller:
        name = draft.name("plan")
        nodes = acl.read(plan_program(self._model, self._goal, name=name))
        draft.definitions += [acl.Blank(), *nodes]
        if self._nudge is None:
            return Controller(("repeat", (name,)))
        nudge = ("race", ("wait", _NUDGE_SECONDS), ("run-to-completion", activity_call(self._nudge)))
        note = "When the plan fails, change the situation a little and begin again."
        return Controller(("repeat", ("fallback", (name,), nudge)), note)
