"""What a ROS 2 robot's file says, checked as far as it can be with no ROS."""

import math
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from acl import Skill
from qsl.errors import suggestion
from runtime.drivers.robotfile import RobotFile
from runtime.drivers.ros2 import fields, schema
from runtime.drivers.ros2.layouts import DISTROS, Layouts, in_full, without_ros
from runtime.drivers.ros2.plans import Planner, is_twist
from runtime.drivers.ros2.schema import Entry

_TIMEOUT = 0.35
_SLOWEST_HEARTBEAT = 1.0  # seconds. With none as quick, commands must be acknowledged instead.
_NAME = re.compile(r"(/[A-Za-z_][A-Za-z0-9_]*)+")
_OUTCOMES = {"action": ("aborted", "rejected", "preempted"), "service": ("aborted", "rejected")}


class Description:
    """Its entries are the file's, with names and types in full and every default filled in."""

    def __init__(self, path: str) -> None:
        file = self.file = RobotFile("ros2", path, schema.TOP, schema.SENSOR, schema.ACTION)
        content = file.content
        self.period, self.sim_time = file.period, content["sim_time"]
        self.python = self._command(content["python"])
        self.namespace = f"/{content['namespace'].strip('/')}".rstrip("/")
        if self.namespace and not _NAME.fullmatch(self.namespace):
            raise file.mistake(("namespace",), f"{content['namespace']!r} is not a namespace, as /robot1 is")
        sourced = os.environ.get("ROS_DISTRO")
        self._layouts = without_ros(content["distro"] or (sourced if sourced in DISTROS else "jazzy"), file)
        self._types: dict[str, str] = {}  # by topic
        self.sensors = {name: self._sensor(entry) for name, entry in content["sensors"].items()}
        _mark_heartbeat(self.sensors)
        self.actions = {name: self._action(entry) for name, entry in content["actions"].items()}
        self.feedback: dict[str, Entry] = {}  # by sensor
        self.skills = {name: self._skill(name, entry) for name, entry in content["skills"].items()}
        plans = self._plan(self._layouts)["sensors"]
        for name, sensor in self.sensors.items():
            sensor["text"] = plans[name]["plan"]["kind"] == "text" if plans[name]["plan"] else sensor["text"]
        readings = self.sensors | self.feedback
        for entry in readings.values():
            self._check_default(entry)
        self.text_sensors = [name for name, entry in readings.items() if entry["text"]]
        skills = {name: _described(entry, self.actions) for name, entry in self.skills.items()}
        self.robot = replace(file.robot, sensors=tuple(readings), skills=skills)

    def types(self) -> list[str]:
        """The messages whose layouts the bridge must give."""
        topics = [
            entry["type"] for entry in (*self.sensors.values(), *self.actions.values()) if entry["type"]
        ]
        return list(dict.fromkeys(topics + [part for each in self.skills.values() for part in each["parts"]]))

    def parts(self, layouts: Layouts) -> dict[str, Any]:
        """The settings of the bridge's parts, for the types as the robot's ROS has them."""
        for entry in (*self.sensors.values(), *self.actions.values(), *self.skills.values()):
            if entry["type"] and entry.get("parts", [entry["type"]])[0] not in layouts:
                message = f"ROS's Python has no {entry['type']}; install or build its package, and source it"
                raise self.file.mistake((*entry["path"], "type"), message)
        parts = self._plan(layouts)
        plans = [(self.sensors[name], sensor["plan"]) for name, sensor in parts["sensors"].items()]
        for skill in parts["goals"].values():
            plans += [(self.feedback[name], plan) for name, plan in skill["feedback"].items()]
        for entry, plan in plans:
            if entry["text"] != (is_text := plan["kind"] == "text"):
                advice = "is text; set text = true" if is_text else "is not text"
                raise self.file.mistake(entry["path"], f"{entry['field']} {advice}")
        return {name: settings for name, settings in parts.items() if settings}

    def resolved(self, entry: Entry, key: str) -> str:
        """As in ROS, a name with no leading slash is within the namespace."""
        written: str = entry[key]
        name = written if written.startswith("/") else f"{self.namespace}/{written}"
        if not _NAME.fullmatch(name):
            article = "an" if key == "action" else "a"
            raise self.file.mistake(
                (*entry["path"], key), f"{written!r} is not {article} {key}'s name, as /scan is"
            )
        return name

    def _plan(self, layouts: Layouts) -> dict[str, Any]:
        planner = Planner(self.file, layouts)
        heartbeats = (entry["timeout"] for entry in self.sensors.values() if entry["is_heartbeat"])
        needs_acknowledgements = min(heartbeats, default=math.inf) > _SLOWEST_HEARTBEAT
        return {
            "sensors": {name: planner.sensor(entry) for name, entry in self.sensors.items()},
            "topics": planner.topics(self.actions, needs_acknowledgements),
            "goals": {name: planner.skill(entry) for name, entry in self.skills.items()},
        }

    def _command(self, text: str | None) -> list[str]:
        try:
            words = shlex.split(text or "")
        except ValueError as error:
            raise self.file.mistake(("python",), f"this is not a command: {str(error).lower()}") from None
        if words and "/" in words[0]:  # a path is relative to the file
            words[0] = str(Path(self.file.source.name).absolute().parent / Path(words[0]).expanduser())
        return words

    def _type(self, entry: Entry, kind: str) -> str:
        name, place = in_full(entry["type"], kind), (*entry["path"], "type")
        if not re.fullmatch(rf"[a-z]\w*/{kind}/[A-Za-z]\w*", name, re.ASCII):
            raise self.file.mistake(place, f"{entry['type']!r} is not a type of the form package/{kind}/Name")
        siblings = [each for each in self._layouts if each.startswith(name.rpartition("/")[0] + "/")]
        is_own = any(in_full(each) in siblings for each in self.file.content["messages"])
        if name not in siblings and not is_own and (hint := suggestion(name, siblings)):
            raise self.file.mistake(place, f"unknown type {entry['type']}{hint}")
        return name

    def _on_topic(self, entry: Entry) -> Entry:
        topic, kind = self.resolved(entry, "topic"), self._type(entry, "msg")
        if (other := self._types.setdefault(topic, kind)) != kind:
            raise self.file.mistake((*entry["path"], "type"), f"{topic} already has the type {other}")
        return entry | {"topic": topic, "type": kind}

    def _sensor(self, entry: Entry) -> Entry:
        is_count = entry["reduce"] == fields.COUNT and not entry["field"]
        is_transform = (entry["field"] or "").lstrip().startswith("tf(") and not entry["topic"]
        required = ("topic", "type") if is_count else ("topic", "type", "field")
        for key in required:
            if not entry[key] and not is_transform:
                raise self.file.mistake(entry["path"], f"{entry['path'][-1]} needs a {key}")
        default = 0 if is_count and entry["default"] is None else entry["default"]
        # A topic that need not have fired is one that fires only now and then.
        holds = entry["qos"] == "latched" or (default is not None and not is_transform)
        entry = entry | {"default": default, "timeout": entry["timeout"] or (math.inf if holds else _TIMEOUT)}
        return entry | {"type": None} if is_transform else self._on_topic(entry)

    def _check_default(self, entry: Entry) -> None:
        if entry["default"] is not None and isinstance(entry["default"], str) != entry["text"]:
            kind = "text" if entry["text"] else "a number, unless text = true"
            raise self.file.mistake((*entry["path"], "default"), f"this sensor's default must be {kind}")

    def _action(self, entry: Entry) -> Entry:
        entry, paths = self._on_topic(entry), entry["fields"]
        if paths.keys() != entry["parameters"].keys() or len(set(paths.values())) < len(paths):
            example = 'parameters = { speed = [-0.2, 0.2] } and fields = { speed = "linear.x" }'
            message = f"each parameter needs a field of its own, as in {example}"
            raise self.file.mistake((*entry["path"], "fields"), message)
        if entry["rest"] is None and not is_twist(entry["type"]):
            message = 'say what to publish at rest, as in rest = { data = 0 }, or rest = "hold" for nothing'
            raise self.file.mistake((*entry["path"], "type"), message)
        if entry["rest"] == schema.HOLD and is_twist(entry["type"]):
            raise self.file.mistake(
                (*entry["path"], "rest"), "a speed that is held would never stop the robot"
            )
        return entry | {"actuator": entry["actuator"] or entry["path"][-1]}

    def _skill(self, name: str, entry: Entry) -> Entry:
        file, path = self.file, entry["path"]
        actuator = entry["actuator"] or name
        file.check_skill(name, actuator)
        if bool(entry["action"]) == bool(entry["service"]):
            raise file.mistake(path, f"{name} needs either an action or a service")
        for key in ("fields", "results"):
            file.check_names(entry[key], (*path, key))
        for parameter in entry["parameters"].keys() - entry["fields"].keys():
            raise file.mistake(
                (*path, "parameters"), f"{parameter} has no field{suggestion(parameter, entry['fields'])}"
            )
        if entry["service"] and entry["feedback"]:
            raise file.mistake((*path, "feedback"), "a service gives no feedback")
        key = "action" if entry["action"] else "service"
        kind = self._type(entry, "action" if entry["action"] else "srv")
        parts = ("Goal", "Result", "Feedback") if entry["action"] else ("Request", "Response")
        feedback = {
            sensor: self._feedback(sensor, value, path) for sensor, value in entry["feedback"].items()
        }
        return entry | {
            "name": self.resolved(entry, key),
            "type": kind,
            "actuator": actuator,
            "topics": sorted(
                {each["topic"] for each in self.actions.values() if each["actuator"] == actuator}
            ),
            "parts": [f"{kind}.{part}" for part in parts],
            "outcomes": _OUTCOMES[key],
            "feedback": feedback,
        }

    def _feedback(self, name: str, written: str | Entry, skill: tuple[str, ...]) -> str:
        table = written if isinstance(written, dict) else {"field": written}
        entry = {"text": False, "default": None, "path": (*skill, "feedback", name), **table}
        first = self.feedback.setdefault(name, entry)
        if name in self.sensors or (first["text"], first["default"]) != (entry["text"], entry["default"]):
            raise self.file.mistake(entry["path"], f"another sensor is called {name}")
        self.file.check_sensors([*self.sensors, *self.feedback], (*skill, "feedback"))
        field: str = entry["field"]
        return field


def _mark_heartbeat(sensors: dict[str, Entry]) -> None:
    """The sensors that are expected most often tell whether the robot is still there."""
    steady = {
        name: each["timeout"] for name, each in sensors.items() if each["topic"] and each["default"] is None
    }
    shortest = min(steady.values(), default=math.inf)
    for name, sensor in sensors.items():
        sensor["is_heartbeat"] = steady.get(name) == shortest < math.inf


def _described(entry: Entry, actions: dict[str, Entry]) -> Skill:
    # Whatever drives a base also steers it: both are fields of one message.
    moved = {action["actuator"] for action in actions.values() if action["topic"] in entry["topics"]}
    return Skill(
        actuator=entry["actuator"],
        moves=sorted(moved - {entry["actuator"]}),
        parameters=tuple(entry["fields"]),
        outcomes=entry["outcomes"],
        results=tuple(entry["results"]),
        resumable=entry["resumable"],
        limits={key: (float(low), float(high)) for key, (low, high) in entry["parameters"].items()},
        help=entry["help"],
    )
