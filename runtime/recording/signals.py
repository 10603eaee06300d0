"""What a program did on a tick, as signals. Recordings and guards share these names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from acl import Command, Commands, Module, Robot
from runtime.drivers.driver import REST

RUNNING = "running."
VARIABLE = "variable."
NO_RESULT = "none"

Value: TypeAlias = float | str
Event: TypeAlias = dict[str, Any]  # JSON, with its kind under "event"


class Tick(NamedTuple):
    """All that went into one tick and came out of it."""

    time: float
    readings: Mapping[str, Value]  # without the missing ones
    activity: str
    commands: Commands
    truth: Mapping[str, Value]
    events: Sequence[Event]
    running: Sequence[str] = ()  # programs and skills at any depth, sorted, in lower case
    variables: Mapping[str, Any] = {}  # in lower case, as the tick left them


class Defined(NamedTuple):
    """The names that `running.` and `variable.` can be followed by, in lower case."""

    programs: tuple[str, ...] = ()  # and skills
    variables: tuple[str, ...] = ()

    @staticmethod
    def by(robot: Robot, *modules: Module) -> Defined:
        kinds = [(key, each.kind) for module in modules for key, each in module.visible(robot).items()]
        programs = [*map(str.casefold, robot.skills), *(key for key, kind in kinds if kind == "program")]
        return Defined(distinct(programs), distinct(key for key, kind in kinds if kind == "variable"))

    @property
    def signals(self) -> list[str]:
        return [*(RUNNING + name for name in self.programs), *(VARIABLE + name for name in self.variables)]


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def program_signals(tick: Tick) -> dict[str, Value]:
    """The programs that run, and the variables. A truth value is 0 or 1, and a list is its length."""
    values: dict[str, Value] = {RUNNING + name: 1.0 for name in tick.running}
    for name, value in tick.variables.items():
        plain = len(value) if isinstance(value, tuple) else value
        values[VARIABLE + name] = plain if isinstance(plain, str) else float(plain)
    return values


def as_tuples(stored: Any) -> Any:
    """A value of ACL from its JSON."""
    return tuple(map(as_tuples, stored)) if isinstance(stored, list) else stored


class CommandColumns:
    """Commands as signals: each actuator's action and goal, each action's arguments, each skill's result.

    `text` names the arguments that are text. While their skill does not run they are `rest`, and not 0.
    """

    def __init__(self, robot: Robot, text: Iterable[str] = ()) -> None:
        self._primitives = robot.actions
        actions = robot.activities
        self._actuators = {action.actuator: f"command.{action.actuator}" for action in actions.values()}
        self.arguments = {
            name: [f"command.{name}.{parameter}" for parameter in action.parameters]
            for name, action in actions.items()
        }
        self.at_rest: dict[str, Value] = dict.fromkeys(self._actuators.values(), REST)
        self.at_rest |= {column: 0.0 for columns in self.arguments.values() for column in columns}
        self.at_rest |= {
            column: REST for name in robot.skills for column in {*self.arguments[name]} & {*text}
        }
        self.at_rest |= {f"goal.{skill.actuator}": 0.0 for skill in robot.skills.values()}
        self.at_rest |= {f"result.{name}": NO_RESULT for name in robot.skills}

    def values(self, tick: Tick) -> dict[str, Value]:
        values = self.at_rest.copy()
        for actuator, command in tick.commands.items():
            values[self._actuators[actuator]] = command.action
            values.update(zip(self.arguments[command.action], command.arguments, strict=True))
            if command.goal:
                values[f"goal.{actuator}"] = float(command.goal)
        for event in tick.events:
            if event["event"] == "result":
                values[f"result.{event['name']}"] = event["outcome"]
        return values

    def primitives(self, values: Mapping[str, Any]) -> dict[str, Command]:
        return {
            actuator: Command(action, tuple(values[argument] for argument in self.arguments[action]))
            for actuator, column in self._actuators.items()
            if (action := values[column]) in self._primitives
        }
