"""Turns the entries of a robot's file into the settings of the bridge's parts.

It runs twice. With no ROS, the fields of a type that rosbags lacks are only parsed, and their plans are
empty. On connecting, every type is known.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from qsl.errors import Error
from runtime.drivers.robotfile import RobotFile
from runtime.drivers.ros2 import fields
from runtime.drivers.ros2.fields import Plan
from runtime.drivers.ros2.layouts import Layouts, Slot
from runtime.drivers.ros2.schema import HOLD, Entry

_SENSOR_KEYS = ("topic", "type", "qos", "frame", "timeout", "stamped", "default", "is_heartbeat")


def is_twist(message: str) -> bool:
    return message in ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")


class Planner:
    def __init__(self, file: RobotFile, layouts: Layouts) -> None:
        self._file, self._layouts = file, layouts

    def sensor(self, entry: Entry) -> Entry:
        with self._at(entry, "field"):
            if not entry["field"]:
                plan: Plan = {"kind": "count"}
            elif not entry["topic"]:
                plan = fields.transform(fields.parse(entry["field"]))
            else:
                plan = self._reading(entry["type"], entry["field"], entry["reduce"], entry["degrees"])
        return {key: entry[key] for key in _SENSOR_KEYS} | {"plan": plan}

    def skill(self, entry: Entry) -> Entry:
        request, response = entry["parts"][:2]
        settings = {key: entry[key] for key in ("name", "type", "timeout", "topics")}
        with self._at(entry, "fields"):
            settings["fields"] = [self._writing(request, path) for path in entry["fields"].values()]
        settings["constants"] = self._values(entry, "constants", request)
        for key, message in (("results", response), ("feedback", entry["parts"][-1])):
            with self._at(entry, key):
                settings[key] = {name: self._reading(message, path) for name, path in entry[key].items()}
        return settings | {"is_action": bool(entry["action"])}

    def topics(self, actions: Mapping[str, Entry], needs_acknowledgements: bool) -> dict[str, Entry]:
        sharing: dict[str, dict[str, Entry]] = {}
        for name, entry in actions.items():
            sharing.setdefault(entry["topic"], {})[name] = entry
        return {
            topic: self._topic(entries) | {"needs_acknowledgements": needs_acknowledgements}
            for topic, entries in sharing.items()
        }

    def _topic(self, entries: dict[str, Entry]) -> Entry:
        """Actions on one topic are merged into one message."""
        first = next(iter(entries.values()))
        message, holds = first["type"], first["rest"] == HOLD
        actions = {name: self._action(entry) for name, entry in entries.items()}
        rest: list[tuple[Plan, Any]] = []
        owners: list[tuple[Plan, str]] = []
        for name, entry in entries.items():
            if (entry["rest"] == HOLD) != holds or (holds and entry["actuator"] != first["actuator"]):
                problem = f'actions that share {entry["topic"]} can "hold" only if all do, with one actuator'
                raise self._file.mistake((*entry["path"], "rest"), problem)
            self._claim(entry, actions[name], owners)
            if not holds:
                self._add_rest(entry, actions[name], rest)

        def given(key: str) -> Any:
            return next((entry[key] for entry in entries.values() if entry[key] is not None), None)

        has_header = self._layouts.get(message, {}).get("header") == Slot("std_msgs/msg/Header")
        frame = given("frame") or ("base_link" if is_twist(message) else "")
        return {
            "type": message,
            "actions": actions,
            "rest": None if holds else rest,
            "frame": frame if has_header else None,
            "subscriber": given("subscriber"),
        }

    def _action(self, entry: Entry) -> Entry:
        plans = []
        with self._at(entry, "fields"):
            for parameter, limits in entry["parameters"].items():
                plans.append(plan := self._writing(entry["type"], entry["fields"][parameter]))
                for limit in limits if plan else ():
                    if problem := fields.unfit(plan, limit, rounds=True):
                        raise Error(problem)
        return {"fields": plans, "constants": self._values(entry, "constants", entry["type"])}

    def _claim(self, entry: Entry, action: Entry, owners: list[tuple[Plan, str]]) -> None:
        for plan in filter(None, [*action["fields"], *(plan for plan, _ in action["constants"])]):
            for other, actuator in owners:
                if actuator != entry["actuator"] and fields.overlap(plan, other):
                    advice = f'write actuator = "{actuator}" here'
                    problem = f"{actuator} sets {other['path']} of {entry['topic']} too; {advice}"
                    raise self._file.mistake((*entry["path"], "fields"), problem)
            owners.append((plan, entry["actuator"]))

    def _add_rest(self, entry: Entry, action: Entry, rest: list[tuple[Plan, Any]]) -> None:
        stated = [(plan, value) for plan, value in self._values(entry, "rest", entry["type"]) if plan]
        with self._at(entry, "rest"):
            for plan, value in stated:
                if any(plan["steps"] == other["steps"] and value != theirs for other, theirs in rest):
                    raise Error(f"another action gives {plan['path']} another value at rest")
            for plan in () if is_twist(entry["type"]) else filter(None, action["fields"]):
                if not any(fields.overlap(plan, other) for other, _ in stated):
                    raise Error(f"rest must give a value for {plan['path']}")
        rest += stated

    def _values(self, entry: Entry, key: str, message: str) -> list[tuple[Plan, Any]]:
        values = []
        with self._at(entry, key):
            for path, value in _flattened("", entry[key] or {}):
                # A parameter's name stands for its field.
                plan = self._writing(message, entry["fields"].get(path, path) if key == "rest" else path)
                if plan and (problem := fields.unfit(plan, value)):
                    raise Error(problem)
                values.append((plan, value))
        return values

    def _reading(self, message: str, path: str, *options: Any) -> Plan:
        fields.parse(path)
        return fields.reading(self._layouts, message, path, *options) if message in self._layouts else {}

    def _writing(self, message: str, path: str) -> Plan:
        first = fields.parse(path).steps[0]
        if is_twist(message) and message.endswith("Stamped") and first in ("linear", "angular"):
            path = f"twist.{path}"  # so that one word changes a Twist into a TwistStamped
        return fields.writing(self._layouts, message, path) if message in self._layouts else {}

    @contextmanager
    def _at(self, entry: Entry, key: str) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise self._file.mistake((*entry["path"], key), error.diagnostics[0].message) from None


def _flattened(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{path}.{key}" if path else key, inner)
    elif isinstance(value, list):
        for position, inner in enumerate(value):
            yield from _flattened(f"{path}[{position}]", inner)
    else:
        yield path, value
