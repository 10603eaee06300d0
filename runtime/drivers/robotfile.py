"""What every ROBOT.toml declares, whatever carries its commands: sensors, actions, limits and a library."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import acl
from acl.language.vocabulary import RESERVED_VALUES
from acl.robot import Action, Robot
from qsl.errors import Error, Source
from qsl.traces.names import fold
from runtime import tomlfile
from runtime.drivers.driver import REST
from runtime.tomlfile import Interval, Named, Scalar, Section, Text, TomlFile

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_TAKEN = ("time", "activity", "events", *RESERVED_VALUES)


class RobotFile(TomlFile):
    """`top`, `sensor` and `action` have the keys that one kind of robot adds."""

    def __init__(self, kind: str, path: str, top: Section, sensor: Section, action: Section) -> None:
        if not path or Path(path).is_char_device():
            raise Error(f"{kind} needs a file that describes the robot: --robot {kind}:ROBOT.toml")
        sensor = _with(sensor, {"help": Text("")})
        action = _with(action, {"help": Text(""), "actuator": Text(), "parameters": Named(Interval())})
        common: dict[str, tomlfile.Kind] = {
            "name": Text(Path(path).stem),
            "rate": Scalar(20, 10, 200, "ticks a second"),
            "library": Text(),
            "sensors": Named(sensor),
            "actions": Named(action),
        }
        super().__init__(Source.read(path), _with(top, common))
        self.check_sensors(list(self.content["sensors"]), ("sensors",))
        self._check_activities(list(self.content["actions"]), "actions")
        self.period: float = 1 / self.content["rate"]
        self.robot = self._robot()

    def mistake(self, path: tomlfile.Path, message: str) -> Error:
        return Error(message, self.place(path))

    def read_beside(self, name: str, path: tomlfile.Path) -> Source:
        """A file that the key at `path` names."""
        return Source.read(Path(self.source.name).parent / name, self.place(path))

    def _robot(self) -> Robot:
        actions = {}
        for name, action in self.content["actions"].items():
            actuator = action["actuator"] or name
            self.check_names([actuator], (*action["path"], "actuator"))
            self.check_names(action["parameters"], (*action["path"], "parameters"))
            limits = {key: (float(low), float(high)) for key, (low, high) in action["parameters"].items()}
            actions[name] = Action(actuator, tuple(limits), limits, action["help"])
        sensors, library = self.content["sensors"], self.content["library"]
        return Robot(
            name=self.content["name"],
            sensors=tuple(sensors),
            sensor_help={name: sensor["help"] for name, sensor in sensors.items() if sensor["help"]},
            actions=actions,
            library=self.read_beside(library, ("library",)) if library else None,
        )

    def check_sensors(self, names: list[str], within: tomlfile.Path) -> None:
        self.check_names(names, within)
        for name in set(names).intersection(_TAKEN):
            raise self.mistake((*within, name), f"{name} has a meaning already; rename this sensor")

    def check_skill(self, name: str, actuator: str) -> None:
        if name in self.content["actions"]:
            raise self.mistake(("skills", name), f"an action is called {name} too")
        self._check_activities([*self.content["actions"], *self.content["skills"]], "skills")
        self.check_names([actuator], ("skills", name, "actuator"))

    def _check_activities(self, names: list[str], table: str) -> None:
        self.check_names(names, (table,))
        for name in {*acl.RESERVED_FORMS, "run-to-completion", REST}.intersection(names):
            raise self.mistake((table, name), f"ACL has its own {name}; rename this {table[:-1]}")

    def check_names(self, names: Iterable[str], within: tomlfile.Path) -> None:
        seen: dict[str, str] = {}
        for name in names:
            if not _NAME.fullmatch(name):
                rule = "up to 40 lower-case letters, digits, - and _, starting with a letter"
                raise self.mistake((*within, name), f"{name!r} cannot be a name; use {rule}")
            if (other := seen.setdefault(fold(name), name)) != name:
                raise self.mistake((*within, name), f"{name} and {other} are the same name to QSL")


def _with(table: Section, keys: Mapping[str, tomlfile.Kind]) -> Section:
    return Section({**keys, **table.keys}, table.required)
