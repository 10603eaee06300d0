"""Which entries of an environment's observation are which sensors, and of its action which arguments."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import acl
from acl import Action, Robot
from qsl.errors import Error, Source, suggestion
from qsl.traces.names import fold
from runtime.drivers.driver import REST
from runtime.sim.gym.environments import arrays, borrowed
from runtime.tomlfile import Interval, Named, Scalar, Section, Text, TomlFile

MOST_SENSORS = 1000
_ENTRIES = re.compile(r"\s*([^\[\]\s]+)\s*\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\]\s*")
_NAME = re.compile(r"[a-z][a-z0-9_.-]{0,39}")
_TAKEN = {"time", "activity", "events", REST, *acl.RESERVED_VALUES}

Entry: TypeAlias = tuple[str, int]  # an array of the observation, and a position in it


@dataclass(frozen=True)
class _Anything:
    default: None = None

    def problem(self, value: Any) -> None:
        return None


_ACTION = Section(
    {
        "parameters": Named(Scalar(None, 0, 1e6)),
        "limits": Named(Interval()),
        "at_rest": Text("zero", ("zero", "holds")),
        "help": Text(""),
    },
    required=["parameters"],
)
_SCHEMA = Section(
    {
        "environment": Text(),
        "options": Named(_Anything()),
        "period": Scalar(None, 1e-5, 3600, "seconds"),
        "sensors": Named(Text()),
        "actions": Named(_ACTION),
    },
    required=["environment"],
)


@dataclass(frozen=True)
class Description:
    environment: str
    options: Mapping[str, Any]
    robot: Robot
    period: float
    steps: int | None  # the environment's own limit on an episode
    sensors: Mapping[str, Entry]
    arguments: Mapping[str, list[int]]  # by action, the entries that its arguments set
    held: list[int]  # the entries that keep their last value at rest
    code: str  # of the module that defines the environment


def describe(argument: str) -> Description:
    """From an environment's id, or the path of a robot file."""
    if not argument:
        raise Error("gym needs an environment or a file: --robot gym:Pendulum-v1, or --robot gym:ROBOT.toml")
    if argument.lower().endswith(".toml"):
        return _Reader(TomlFile(Source.read(argument), _SCHEMA), Path(argument).stem).description
    bare = TomlFile(Source("--robot", 'environment = ""'), _SCHEMA)
    bare.content["environment"] = argument
    return _Reader(bare, argument, is_written=False).description


def _code_of(kind: type) -> str:
    try:
        return inspect.getsource(inspect.getmodule(kind) or kind)
    except (OSError, TypeError):  # it is compiled, or was typed at a prompt
        return ""


def _plain_name(array: str, size: int, at: int) -> str:
    """The goals of Gymnasium's goal environments are points, so that `distance` takes them."""
    name = re.sub(r"[^a-z0-9]+", "-", array.lower())
    is_point = array in ("achieved_goal", "desired_goal") and size in (2, 3)
    return f"{name}.{'xyz'[at]}" if is_point else f"{name}-{at}"


class _Reader:
    def __init__(self, file: TomlFile, name: str, is_written: bool = True) -> None:
        self._file = file
        content = file.content
        self._id = content["environment"]
        self._place = file.place(("environment",)) if is_written else None
        with borrowed(self._id, content["options"], self._place) as environment:
            self._low, self._high = self._limits(environment.action_space)
            self._sizes = self._observed(environment.observation_space)
            seconds = getattr(environment.unwrapped, "dt", None)
            period = content["period"] or seconds or 1 / (environment.metadata.get("render_fps") or 10)
            steps = environment.spec.max_episode_steps
            code = _code_of(type(environment.unwrapped))
        sensors = self._named_sensors() or self._numbered_sensors()
        actions, arguments = self._named_actions() if content["actions"] else self._numbered_action()
        holding = [key for key, action in content["actions"].items() if action["at_rest"] == "holds"]
        robot = Robot(
            name=name,
            sensors=tuple(sensors),
            sensor_help={sensor: f"{array}[{at}] of {self._id}" for sensor, (array, at) in sensors.items()},
            actions=actions,
            at_rest={key: "holds its last command" if key in holding else "gets zero" for key in actions},
        )
        held = [entry for key in holding for entry in arguments[key]]
        self.description = Description(
            self._id, content["options"], robot, float(period), steps, sensors, arguments, held, code
        )

    def _limits(self, space: Any) -> tuple[list[float], list[float]]:
        from gymnasium.spaces import Box

        if not isinstance(space, Box) or not np.issubdtype(space.low.dtype, np.floating):
            raise Error(f"the actions of {self._id} are {space}; only continuous ones will do", self._place)
        # By way of text, so that a 32-bit 0.4 stays 0.4.
        low, high = ([float(str(end)) for end in ends.ravel()] for ends in (space.low, space.high))
        return low, high

    def _observed(self, space: Any) -> dict[str, int]:
        try:
            return {name: len(array) for name, array in arrays(space.sample()).items()}
        except (TypeError, ValueError):
            raise Error(f"the observations of {self._id} are not numbers: {space}", self._place) from None

    def _numbered_sensors(self) -> dict[str, Entry]:
        if (count := sum(self._sizes.values())) > MOST_SENSORS:
            raise Error(
                f"{self._id} observes {count:,} numbers, and a robot has at most {MOST_SENSORS:,} sensors; "
                "name those that you need in a robot file",
                self._place,
            )
        return {
            _plain_name(array, size, at): (array, at)
            for array, size in self._sizes.items()
            for at in range(size)
        }

    def _named_sensors(self) -> dict[str, Entry]:
        sensors: dict[str, Entry] = {}
        for name, text in self._file.content["sensors"].items():
            path = ("sensors", name)
            self._check_name(name, path)
            entries = self._entries(text, path)
            names = [f"{name}.{axis}" for axis in "xyz"] if len(entries) > 1 else [name]
            for each, entry in zip(names, entries, strict=False):
                if fold(each) in map(fold, sensors):
                    raise self._mistake(path, f"there is already a sensor called {each}")
                sensors[each] = entry
        return sensors

    def _entries(self, text: str, path: tuple[str, ...]) -> list[Entry]:
        if not (match := _ENTRIES.fullmatch(text)):
            raise self._mistake(path, 'a sensor is "observation[0]", or for a point "observation[0:3]"')
        array, start = match[1], int(match[2])
        stop = int(match[3] or start + 1)
        if array not in self._sizes:
            hint = suggestion(array, self._sizes) or f"; it has {', '.join(self._sizes)}"
            raise self._mistake(path, f"{self._id} observes no {array}{hint}")
        if stop > self._sizes[array]:
            raise self._mistake(path, f"{array} has entries 0 to {self._sizes[array] - 1} only")
        if not 1 <= stop - start <= 3:
            raise self._mistake(path, "a sensor is one entry, and a point two or three")
        return [(array, at) for at in range(start, stop)]

    def _numbered_action(self) -> tuple[dict[str, Action], dict[str, list[int]]]:
        entries = list(range(len(self._low)))
        limits = {f"a{at}": (self._low[at], self._high[at]) for at in entries}
        action = Action("act", tuple(limits), limits, f"the action of {self._id}")
        return {"act": action}, {"act": entries}

    def _named_actions(self) -> tuple[dict[str, Action], dict[str, list[int]]]:
        actions: dict[str, Action] = {}
        arguments: dict[str, list[int]] = {}
        for name, action in self._file.content["actions"].items():
            self._check_name(name, action["path"])
            if name in (*acl.RESERVED_FORMS, "run-to-completion"):
                raise self._mistake(action["path"], f"ACL has its own {name}; rename this action")
            limits, arguments[name] = {}, []
            for parameter, entry in action["parameters"].items():
                path = (*action["path"], "parameters", parameter)
                self._check_name(parameter, path)
                if entry not in range(len(self._low)):
                    raise self._mistake(path, f"the action has entries 0 to {len(self._low) - 1} only")
                if any(entry in taken for taken in arguments.values()):
                    raise self._mistake(path, f"entry {entry} of the action already has a name")
                arguments[name].append(int(entry))
                limits[parameter] = self._narrowed(action, parameter, int(entry))
            for parameter in action["limits"].keys() - limits.keys():
                raise self._mistake((*action["path"], "limits"), f"{name} has no parameter {parameter}")
            actions[name] = Action(name, tuple(limits), limits, action["help"])
        return actions, arguments

    def _narrowed(self, action: Mapping[str, Any], parameter: str, entry: int) -> tuple[float, float]:
        least, most = self._low[entry], self._high[entry]
        low, high = action["limits"].get(parameter, (least, most))
        if low < least or high > most:
            message = f"the environment takes {parameter} from {least:g} to {most:g} only"
            raise self._mistake((*action["path"], "limits"), message)
        return float(low), float(high)

    def _check_name(self, name: str, path: tuple[str, ...]) -> None:
        if not _NAME.fullmatch(name):
            rule = "up to 40 lower-case letters, digits, ., - and _, starting with a letter"
            raise self._mistake(path, f"{name!r} cannot be a name; use {rule}")
        if name in _TAKEN:
            raise self._mistake(path, f"{name} has a meaning already; choose another name")

    def _mistake(self, path: tuple[str, ...], message: str) -> Error:
        return Error(message, self._file.place(path))
