"""What the language knows of a robot: its sensors, its actions and their limits."""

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
    arguments: tuple[float, ...] = ()


# By actuator. One that is left out is at rest.
Commands: TypeAlias = Mapping[str, Command]


@dataclass(frozen=True)
class Action:
    """A primitive: it commands one actuator for as long as it runs."""

    actuator: str
    parameters: Sequence[str] = ()
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    help: str = ""

    def __post_init__(self) -> None:
        # A misspelt limit would otherwise leave its argument unlimited.
        for name, (low, high) in self.limits.items():
            if name not in self.parameters:
                near = suggestion(name, self.parameters)
                raise Error(f"an action of {self.actuator} limits {name}, which is not its parameter{near}")
            if not low <= high:
                raise Error(f"the limits of {name} must be in rising order, not {low} and {high}")


@dataclass(frozen=True)
class Robot:
    sensors: Sequence[str]
    actions: Mapping[str, Action]
    name: str = "robot"
    library: Source | None = None  # ACL that is loaded with the robot
    at_rest: Mapping[str, str] = field(default_factory=dict)  # by actuator, in words: "stops", "holds"
    unavailable: Mapping[str, str] = field(default_factory=dict)  # sensors that it lacks, each with why
    sensor_help: Mapping[str, str] = field(default_factory=dict)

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
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise Error(f"this is not the description of a robot ({type(error).__name__}: {error})") from None


def _action_data(action: Action) -> dict[str, Any]:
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
