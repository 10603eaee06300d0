"""What the language knows of a robot: its sensors, its actions and skills, and their limits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from qsl.errors import Error, Source, suggestion

# A reading that is absent, None or NaN is missing.
Readings: TypeAlias = Mapping[str, float | str | None]


class Command(NamedTuple):
    action: str
    arguments: tuple[Any, ...] = ()  # numbers; a skill's may also be text
    goal: int | None = None  # a driver starts a skill when its number appears, and cancels it when that goes


# By actuator. One that is left out is at rest.
Commands: TypeAlias = Mapping[str, Command]


class Result(NamedTuple):
    """A driver's answer to a goal."""

    outcome: str
    values: Mapping[str, float | str] = {}
    message: str = ""  # why, in the driver's words


# By goal number.
Results: TypeAlias = Mapping[int, Result]


@dataclass(frozen=True)
class Action:
    """A primitive: it commands one actuator for as long as it runs."""

    actuator: str
    parameters: Sequence[str] = ()
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    help: str = ""

    def __post_init__(self) -> None:
        _require_limits(f"an action of {self.actuator}", self.parameters, self.limits)


@dataclass(frozen=True)
class Skill:
    """A goal that takes time and is answered. It holds one actuator until then."""

    actuator: str
    parameters: Sequence[str] = ()
    outcomes: Sequence[str] = ()  # besides success and failure
    results: Sequence[str] = ()  # the values that come with success
    resumable: bool = False  # it is sent again after an interrupt or a pause
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # these take only numbers
    help: str = ""
    moves: Sequence[str] = ()  # other actuators that it moves, unless a primitive commands them

    def __post_init__(self) -> None:
        owner = f"a skill of {self.actuator}"
        listed = {"parameters": self.parameters, "outcomes": self.outcomes, "results": self.results}
        for what, names in (listed | {"moves": self.moves}).items():
            if isinstance(names, str) or len(set(names)) < len(names):
                raise Error(f"the {what} of {owner} must be a list of different names, not {names!r}")
        for outcome in self.outcomes:
            if outcome.casefold() in ("cancelled", "error"):
                raise Error(f"{owner} cannot have the outcome {outcome}, which belongs to the interpreter")
        _require_limits(owner, self.parameters, self.limits)


def _require_limits(owner: str, parameters: Sequence[str], limits: Mapping[str, tuple[float, float]]) -> None:
    # A misspelt limit would otherwise leave its argument unlimited.
    for name, (low, high) in limits.items():
        if name not in parameters:
            raise Error(f"{owner} limits {name}, which is not its parameter{suggestion(name, parameters)}")
        if not low <= high:
            raise Error(f"the limits of {name} must be in rising order, not {low} and {high}")


@dataclass(frozen=True)
class Robot:
    sensors: Sequence[str]
    actions: Mapping[str, Action] = field(default_factory=dict)
    name: str = "robot"
    library: Source | None = None  # ACL that is loaded with the robot
    at_rest: Mapping[str, str] = field(default_factory=dict)  # by actuator, in words: "stops", "holds"
    unavailable: Mapping[str, str] = field(default_factory=dict)  # sensors that it lacks, each with why
    sensor_help: Mapping[str, str] = field(default_factory=dict)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    text_sensors: Sequence[str] | None = None  # if given, the other sensors are numbers

    def __post_init__(self) -> None:
        actions = {name.casefold() for name in self.actions}
        for name in self.skills:
            if name.casefold() in actions:
                raise Error(f"{name} is both an action and a skill of {self.name}")
        sensors = [*self.sensors, *self.unavailable]
        for name in self.text_sensors or ():
            if name not in sensors:
                raise Error(
                    f"the text sensor {name} is not a sensor of {self.name}{suggestion(name, sensors)}"
                )

    @property
    def activities(self) -> dict[str, Action | Skill]:
        """Its actions and its skills."""
        return {**self.actions, **self.skills}

    def signature(self, activity: str) -> str:
        return f"({' '.join([activity, *self.activities[activity].parameters])})"

    def to_data(self) -> dict[str, Any]:
        """As data for strict JSON, in which an unbounded limit is None."""
        return {
            "name": self.name,
            "sensors": list(self.sensors),
            "actions": {name: _action_data(action) for name, action in self.actions.items()},
            "library": self.library and {"name": self.library.name, "text": self.library.text},
            "at_rest": dict(self.at_rest),
            "unavailable": dict(self.unavailable),
            "sensor_help": dict(self.sensor_help),
            "skills": {name: _skill_data(skill) for name, skill in self.skills.items()},
            "text_sensors": None if self.text_sensors is None else list(self.text_sensors),
        }

    @staticmethod
    def from_data(data: Mapping[str, Any]) -> Robot:
        try:
            return Robot(
                sensors=list(data["sensors"]),
                actions={name: _action(action) for name, action in data["actions"].items()},
                name=data["name"],
                library=data["library"] and Source(data["library"]["name"], data["library"]["text"]),
                at_rest=dict(data["at_rest"]),
                unavailable=dict(data["unavailable"]),
                sensor_help=dict(data["sensor_help"]),
                # Version 1 recordings have neither.
                skills={name: _skill(skill) for name, skill in data.get("skills", {}).items()},
                text_sensors=data.get("text_sensors"),
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise Error(f"this is not the description of a robot ({type(error).__name__}: {error})") from None


def _action_data(action: Action | Skill) -> dict[str, Any]:
    limits = {
        name: [end if math.isfinite(end) else None for end in ends] for name, ends in action.limits.items()
    }
    return {
        "actuator": action.actuator,
        "parameters": list(action.parameters),
        "limits": limits,
        "help": action.help,
    }


def _action(data: Mapping[str, Any]) -> Action:
    limits = {
        name: (-math.inf if low is None else float(low), math.inf if high is None else float(high))
        for name, (low, high) in data["limits"].items()
    }
    return Action(data["actuator"], list(data["parameters"]), limits, data["help"])


def _skill_data(skill: Skill) -> dict[str, Any]:
    answers = {"outcomes": list(skill.outcomes), "results": list(skill.results)}
    return {**_action_data(skill), **answers, "resumable": skill.resumable, "moves": list(skill.moves)}


def _skill(data: Mapping[str, Any]) -> Skill:
    lists: dict[str, Any] = {key: list(data.get(key, ())) for key in ("outcomes", "results", "moves")}
    return Skill(**vars(_action(data)), **lists, resumable=data["resumable"])
