"""A robot's actions as one vector of numbers, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import acl
from acl.learn.control.terms import Term, significant
from qsl.errors import Error


@dataclass(frozen=True)
class Control:
    """One argument of an action. An action that takes none is a control that is on at 1 and off at 0."""

    action: str
    parameter: str | None
    low: float
    high: float

    @property
    def rest(self) -> float:
        return min(max(0.0, self.low), self.high)

    def at_end(self, is_high: bool) -> str:
        if self.parameter is None:
            return f"{self.action} {'on' if is_high else 'off'}"
        return f"{self.action}'s {self.parameter} at {self.high if is_high else self.low:g}"


class Controls:
    """Of an actuator's actions: the first with the most arguments or, if none takes any, all."""

    def __init__(self, robot: acl.Robot) -> None:
        self._actions = robot.actions
        self.all: list[Control] = []
        for actuator in dict.fromkeys(action.actuator for action in robot.actions.values()):
            names = [name for name, action in robot.actions.items() if action.actuator == actuator]
            richest = max(names, key=lambda name: len(robot.actions[name].parameters))
            self.all += self._arguments(richest) or [Control(name, None, 0.0, 1.0) for name in names]
        if not self.all:
            raise Error(f"the robot {robot.name} has no action to try")
        self.low = np.array([control.low for control in self.all])
        self.high = np.array([control.high for control in self.all])
        self.reach = np.maximum((self.high - self.low) / 2, 1e-12)
        # Those that an expression can set.
        self.graded = [at for at, each in enumerate(self.all) if each.parameter and each.low < each.high]

    def _arguments(self, name: str) -> list[Control]:
        action = self._actions[name]
        limits = {key: action.limits.get(key, (-math.inf, math.inf)) for key in action.parameters}
        for parameter, (low, high) in limits.items():
            if math.isinf(high - low):
                raise Error(f"{name} has no limits for {parameter}, so there is no safe range to try it in")
        return [
            Control(name, parameter, float(low), float(high)) for parameter, (low, high) in limits.items()
        ]

    def vector(self, commands: acl.Commands) -> list[float]:
        given = {command.action: command.arguments for command in commands.values()}
        return [
            given[each.action][list(self._actions[each.action].parameters).index(each.parameter)]
            if each.parameter and each.action in given
            else float(each.action in given)
            for each in self.all
        ]

    def calls(self, values: Mapping[int, Term]) -> list[Term]:
        """The primitives that set these controls, within their limits."""
        by_actuator: dict[str, Term] = {}
        for at, value in values.items():
            name = self.all[at].action
            if self.all[at].parameter or value == 1:
                own = [index for index, each in enumerate(self.all) if each.action == name and each.parameter]
                arguments = (self._limited(index, values.get(index, self.all[index].rest)) for index in own)
                by_actuator.setdefault(self._actions[name].actuator, (name, *arguments))
        return list(by_actuator.values())

    def activity(self, values: Mapping[int, Term]) -> Term:
        """A form that sets these controls and never ends."""
        calls = self.calls(values)
        return ("parallel", *calls) if len(calls) > 1 else calls[0] if calls else ("repeat", ("wait", 1.0))

    def _limited(self, at: int, value: Term) -> Term:
        low, high = self.all[at].low, self.all[at].high
        if not isinstance(value, str | tuple):
            return value if value in (low, high) else min(max(significant(value, 4), low), high)
        if isinstance(value, tuple) and value[0] == "if" and set(value[2:]) <= {low, high}:
            return value
        return ("clamp", value, low, high)
