"""What a ROS 2 robot's file says: the topics to read, and the Twists to publish."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass
from typing import Any

from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from qsl.errors import Error, suggestion
from runtime.drivers.robotfile import RobotFile
from runtime.drivers.ros2.fields import REDUCTIONS, YAW, Field, Layouts
from runtime.tomlfile import Flag, Interval, Named, Scalar, Section, Text

TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
AXES = tuple(f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz")

_DISTROS = {store.value.removeprefix("ros2_"): store for store in Stores if store.value.startswith("ros2_")}
_TOP = Section({"distro": Text(None, tuple(_DISTROS)), "sim_time": Flag(), "messages": Named(Text())})
_SENSOR = Section(
    {
        "topic": Text(),
        "type": Text(),
        "field": Text(),
        "reduce": Text(None, (*REDUCTIONS, YAW)),
        "degrees": Interval(),
        "timeout": Scalar(None, 0.01, math.inf, "seconds"),
        "qos": Text("best-effort", ("best-effort", "reliable", "latched")),
    },
    required=["topic", "type", "field"],
)
_ACTION = Section(
    {"topic": Text(), "type": Text(), "fields": Named(Text(None, AXES)), "frame": Text("base_link")},
    required=["topic", "type"],
)
_TIMEOUT = 0.35
_TOPIC = re.compile(r"(/[A-Za-z_][A-Za-z0-9_]*)+")


@dataclass(frozen=True)
class Channel:
    topic: str
    type: str
    qos: str = "reliable"


@dataclass(frozen=True)
class Sensor:
    channel: Channel
    field: Field
    timeout: float


@dataclass(frozen=True)
class Motion:
    channel: Channel
    axes: tuple[str, ...]  # one for each parameter
    frame: str


class Description:
    def __init__(self, path: str) -> None:
        file = self._file = RobotFile("ros2", path, _TOP, _SENSOR, _ACTION)
        self.robot, self.period = file.robot, file.period
        self.sim_time: bool = file.content["sim_time"]
        sourced = os.environ.get("ROS_DISTRO")
        self.distro: str = file.content["distro"] or (sourced if sourced in _DISTROS else "jazzy")
        self.layouts = self._layouts()
        self._types: dict[str, str] = {}  # by topic
        self._drivers: dict[tuple[str, str], str] = {}  # by topic and axis, the actuator
        self.sensors = {name: self._sensor(entry) for name, entry in file.content["sensors"].items()}
        self.motions = {name: self._motion(name, entry) for name, entry in file.content["actions"].items()}

    def _layouts(self) -> Layouts:
        definitions = dict(get_typestore(_DISTROS[self.distro]).fielddefs)
        own = self._file.content["messages"]
        for name, path in own.items():
            source = self._file.read_beside(path, ("messages", name))
            try:
                definitions |= get_types_from_msg(source.text, _in_full(name))
            except TypesysError:
                raise self._file.mistake(("messages", name), f"{path} is not a message definition") from None
        layouts = {name: dict(fields) for name, (_, fields) in definitions.items()}
        for name in own:
            self._check_parts(layouts, (_in_full(name),), name)
        return layouts

    def _check_parts(self, layouts: Layouts, chain: tuple[str, ...], key: str) -> None:
        for _, detail in layouts[chain[-1]].values():
            part = (
                detail if isinstance(detail, str) else detail[0][1] if isinstance(detail[0], tuple) else None
            )
            if not isinstance(part, str):
                continue
            if part in chain or part not in layouts:
                problem = "contains itself" if part in chain else "is not defined; add it to [messages]"
                raise self._file.mistake(("messages", key), f"{key} uses {part}, which {problem}")
            self._check_parts(layouts, (*chain, part), key)

    def _channel(self, entry: dict[str, Any], qos: str) -> Channel:
        topic, message_type = "/" + entry["topic"].removeprefix("/"), _in_full(entry["type"])
        if not _TOPIC.fullmatch(topic):
            raise self._file.mistake(
                (*entry["path"], "topic"), f"{entry['topic']!r} is not a topic's name, as /scan is"
            )
        if message_type not in self.layouts:
            hint = suggestion(message_type, self.layouts) or "; add its .msg file to [messages]"
            raise self._file.mistake((*entry["path"], "type"), f"unknown type {entry['type']}{hint}")
        if (other := self._types.setdefault(topic, message_type)) != message_type:
            raise self._file.mistake((*entry["path"], "type"), f"{topic} already has the type {other}")
        return Channel(topic, message_type, qos)

    def _sensor(self, entry: dict[str, Any]) -> Sensor:
        channel = self._channel(entry, entry["qos"])
        try:
            field = Field(self.layouts, channel.type, entry["field"], entry["reduce"], entry["degrees"])
        except Error as error:
            raise self._file.mistake((*entry["path"], "field"), str(error)) from None
        return Sensor(
            channel, field, entry["timeout"] or (math.inf if channel.qos == "latched" else _TIMEOUT)
        )

    def _motion(self, name: str, entry: dict[str, Any]) -> Motion:
        channel, action, fields = self._channel(entry, "reliable"), self.robot.actions[name], entry["fields"]
        at_fields = (*entry["path"], "fields")
        if channel.type not in (TWIST, TWIST_STAMPED):
            raise self._file.mistake((*entry["path"], "type"), f"an action is a {TWIST} or a {TWIST_STAMPED}")
        if not fields or fields.keys() != set(action.parameters) or len(set(fields.values())) < len(fields):
            example = 'parameters = { speed = [-0.2, 0.2] } and fields = { speed = "linear.x" }'
            raise self._file.mistake(at_fields, f"each parameter needs a field of its own, as in {example}")
        for axis in fields.values():
            if (other := self._drivers.setdefault((channel.topic, axis), action.actuator)) != action.actuator:
                message = f'{other} sets {axis} of {channel.topic} too; write actuator = "{other}" here'
                raise self._file.mistake(at_fields, message)
        return Motion(channel, tuple(fields[parameter] for parameter in action.parameters), entry["frame"])


def _in_full(message_type: str) -> str:
    return message_type.replace("/", "/msg/") if message_type.count("/") == 1 else message_type
