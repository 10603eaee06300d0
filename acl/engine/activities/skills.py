"""Skills, and the naming of results."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from acl.engine import forms
from acl.engine.activities.activity import Activity, runs
from acl.engine.expressions import Fault, finite
from acl.engine.forms import CANCELLED, INTERRUPTED, SUCCESS, Valued
from acl.engine.goals import Goal
from acl.language.syntax import quoted, show
from acl.robot import Command, Result


@runs(forms.SkillCall)
class SkillActivity(Activity[forms.SkillCall]):
    """Its goal is sent at the end of a tick, so a skill that is cancelled before then owes nothing."""

    def enter(self) -> None:
        self.sample()
        self.arguments = tuple([self._argument(index) for index in range(len(self.form.arguments))])
        self.goal: Goal | None = None
        self.is_awaiting = False  # the answer to a cancel, which counts as a cleanup
        self.cause = ""
        self.id = self.world.begin("skill", self.form.name, self.form.place)

    def _argument(self, index: int) -> Any:
        form = self.form
        argument, name = form.arguments[index], form.skill.parameters[index]
        value = finite(argument, self.frame)
        if isinstance(value, bool | tuple):
            message = f"{form.name}'s {name} must be a number or a string, not {quoted(value)}"
            raise Fault(message, argument.place, self.frame)
        # A clamped goal would report success somewhere else.
        if (limits := form.skill.limits.get(name)) and not limits[0] <= value <= limits[1]:
            allowed = f"the limits of {form.name}'s {name}, {show(limits[0])} to {show(limits[1])}"
            raise Fault(f"{show(value)} is outside {allowed}", argument.place, self.frame)
        return value if isinstance(value, str) else value + 0.0  # no negative zero

    def step(self) -> str | None:
        goal = self.goal
        if goal is not None:
            if goal.result is None:
                return None
            if self.ending is not None:
                return self._end(self.ending)
            if goal.cancelled_at is None:
                self.world.decided.add((self.form, goal.result.outcome))
                return self._end(self._outcome(goal.result))
            if not self.form.skill.resumable:
                return self._end(INTERRUPTED)
            self.goal = None
        self.world.unsent[self.form.skill.actuator] = self.send
        return None

    def send(self) -> None:
        world, form, actuator = self.world, self.form, self.form.skill.actuator
        if actuator in world.goals.unanswered or actuator in world.commanders:
            raise RuntimeError(f"{actuator} has two commanders")
        command = world.commands[actuator] = Command(form.name, self.arguments, world.goals.number())
        self.goal = world.goals.unanswered[actuator] = Goal(
            command, actuator, self.id, form.place, self.frame
        )
        world.report("goal", self.id, text=" ".join(map(quoted, self.arguments)), goal=command.goal)

    def _outcome(self, result: Result) -> str:
        form = self.form
        if result.outcome == SUCCESS:
            return Valued.of(SUCCESS, tuple([self._value(result, name) for name in form.skill.results]))
        if result.outcome not in form.outcomes:
            why = f": {result.message}" if result.message else ""
            message = f"{form.name} answered {result.outcome}, which is not one of its outcomes{why}"
            raise Fault(message, form.place, self.frame)
        return result.outcome

    def _value(self, result: Result, name: str) -> float | str | Fault:
        """A bad value is a fault only for a program that names it."""
        value = result.values.get(name)
        if isinstance(value, str):
            return str(value)
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
        problem = f"without its result {name}" if value is None else f"with {value!r} as its result {name}"
        return Fault(f"{self.form.name} succeeded {problem}", self.form.place, self.frame)

    def _withdraw(self) -> bool:
        """Stop wanting the goal. True if no answer is owed."""
        world, goal, actuator = self.world, self.goal, self.form.skill.actuator
        if world.unsent.get(actuator) == self.send:
            del world.unsent[actuator]
        if goal is None or goal.result is not None:
            return True
        if goal.cancelled_at is None:
            goal.cancelled_at = world.goals.now
            del world.commands[actuator]
        return False

    def _end(self, outcome: str) -> str:
        if self.is_awaiting:
            self.world.cleanups -= 1
        self.world.end(self.id, outcome, self.cause)
        return outcome

    def cancel(self, cause: str) -> bool:
        self.ending, self.cause = CANCELLED, cause
        if self._withdraw():
            self._end(CANCELLED)
            return True
        if not self.is_awaiting:
            self.world.cleanups += 1
            self.is_awaiting = True
        return False

    def is_cleaning(self) -> bool:
        return self.is_awaiting

    def suspend(self) -> None:
        self._withdraw()
        self.world.report("suspend", self.id)

    def resume(self) -> None:
        self.world.report("resume", self.id)


@runs(forms.WithResult)
class WithResultActivity(Activity[forms.WithResult]):
    """`child` is the activity, and then the body."""

    def enter(self) -> None:
        self.is_in_body = False

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        if self.child is None:
            self.child = self.begin(self.form.activity)
        outcome = self.child.step()
        if self.is_in_body or outcome != SUCCESS:
            return outcome
        self.child = None
        if not self.world.may_go_on():
            return None
        for variable, value in zip(self.form.variables, Valued.values_of(outcome), strict=False):
            if isinstance(value, Fault):
                raise value
            self.frame.values[variable] = value
        self.is_in_body = True
        self.child = self.begin(self.form.body)
        return self.child.step()
