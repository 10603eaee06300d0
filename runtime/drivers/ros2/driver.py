"""Topics as sensors and actions, and ROS's actions and services as skills, all through the bridge."""

import math
import os
import time
from contextlib import ExitStack
from typing import Any

from acl import Command, Commands, Result
from runtime.drivers.custody import claim
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.drivers.live import FaultTimer, Setpoints
from runtime.drivers.ros2 import fields
from runtime.drivers.ros2.bridge.pipe import LEASE
from runtime.drivers.ros2.connection import Connection
from runtime.drivers.ros2.description import Description
from runtime.drivers.ros2.layouts import from_bridge
from runtime.drivers.ros2.readings import Readings


class Ros2Robot(Driver):
    stale_after = math.inf  # each sensor has a timeout of its own

    def __init__(self, argument: str, options: Options) -> None:
        description = self._description = Description(argument)
        self.robot, self.period = description.robot, description.period
        self.text_sensors = description.text_sensors
        self._connection: Connection | None = None
        self._held = ExitStack()

    def open(self) -> None:
        self.close()
        description = self._description
        domain = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
        commanded = {action["topic"] for action in description.actions.values()}
        commanded |= {skill["name"] for skill in description.skills.values() if skill["action"]}
        for name in sorted(commanded):
            self._held.enter_context(claim(f"{name} in ROS domain {domain}"))
        connection = self._connection = Connection(description.python)
        self._held.callback(connection.close)
        self._parts = description.parts(from_bridge(connection.layouts(description.types())))
        self._readings = Readings(self._parts.get("sensors", {}), connection.local)
        self._setpoints = Setpoints(self.robot)
        self._deaf: dict[str, str | None] = {}  # by topic, why the robot would not hear it
        self._results: dict[int, Result] = {}
        self._refused: set[int] = set()
        self._feedback: dict[int, dict[str, Any]] = {}  # of the goals that are wanted and unanswered
        self._wanted: set[int] = set()
        connection.set_up("acl", description.namespace, description.sim_time, self._parts, self._take)
        self._unheard, self._read = FaultTimer(self.period), time.monotonic()
        self._readings.at(self._read)  # what changed while connecting is no news

    def read(self, now: float) -> Observation:
        for report in self._opened().reports():
            self._take(report)
        self._read = time.monotonic()
        readings = self._readings.at(self._read)
        readings |= {name: entry["default"] for name, entry in self._description.feedback.items()}
        for feedback in self._feedback.values():
            readings |= feedback
        results, self._results = self._results, {}
        return Observation(now, readings, results=results)

    def write(self, commands: Commands) -> None:
        connection = self._opened()
        setpoints = self._setpoints.of(commands)
        if self._unheard.expired(bool(commands) and self._read - connection.heard > LEASE):
            raise DriverError("the ROS bridge has gone silent")
        if setpoints:
            self._require_robot(list(setpoints))
        goals = {each.goal: each for each in commands.values() if each.goal}
        for number in goals.keys() - self._wanted:
            self._begin(number, goals[number])
        self._wanted = set(goals)
        self._refused &= self._wanted
        self._feedback = {number: each for number, each in self._feedback.items() if number in goals}
        calls = {
            number: (each.action, each.arguments)
            for number, each in goals.items()
            if number not in self._refused
        }
        connection.order({"topics": setpoints, "goals": calls})

    def late_sensors(self) -> dict[str, str]:
        return self._readings.late(self._read)

    def close(self) -> None:
        self._connection = None
        self._held.close()

    def _opened(self) -> Connection:
        if self._connection is None:
            raise DriverError("the ROS 2 robot is not open")
        return self._connection

    def _take(self, report: dict[str, Any]) -> None:
        self._readings.take(report.get("sensors", {}))
        self._deaf |= report.get("topics", {})
        if goals := report.get("goals"):
            for number, feedback in goals["feedback"].items():
                self._feedback.get(int(number), {}).update(feedback)
            for number, answer in goals["results"].items():
                self._results[int(number)] = Result(*answer)
                self._feedback.pop(int(number), None)

    def _begin(self, number: int, command: Command) -> None:
        self._feedback[number] = {}
        plans = self._parts["goals"][command.action]["fields"]
        for plan, argument in zip(plans, command.arguments, strict=True):
            if problem := fields.unfit(plan, argument):
                self._refused.add(number)
                self._results[number] = Result("error", message=problem)

    def _require_robot(self, actions: list[str]) -> None:
        """Only to move: a robot at rest may drop off the network and come back."""
        if silence := self._readings.silence(self._read):
            raise DriverError(f"the robot has gone silent: {silence}")
        for name in actions:
            if problem := self._deaf.get(self._description.actions[name]["topic"]):
                raise DriverError(f"the robot has stopped taking commands: {problem}")
