"""Readings from topics and transforms. Reports {SENSOR: [VALUE, WHEN MEASURED, FLIPS SO FAR]}."""

import math
import time
from contextlib import suppress
from functools import partial
from typing import Any

from .frames import yaw
from .graph import hint, is_latched, publisher_problem
from .node import BasePart, Node, interface, quality
from .reading import Unmentioned, read
from .transforms import Lookup, Transforms

_BACKLOG, _EVENT_BACKLOG = 10, 100  # messages. Every press of a button counts, but only the newest scan.
_DISCOVERY = 0.5  # seconds in which a publisher that is already there shows up
_LOOKING = 0.1
_LONGEST_SWEEP = 0.5  # seconds. A scan that claims more has its time_increment wrong.
_LEAST_LEAD = 0.2  # seconds. Less may be the steps of a simulator's clock.


class Part(BasePart):
    def __init__(self, node: Node, sensors: dict[str, dict[str, Any]]) -> None:
        self._node, self._sensors = node, sensors
        self._born = time.monotonic()
        self._latest: dict[str, list[Any]] = {}
        self._news: dict[str, list[Any]] = {}
        self._delays: dict[str, float] = {}  # by sensor, how old its last message was on arrival
        self._leads: dict[str, float] = {}  # by topic, how far its clock is ahead of ours
        self._unheard: dict[tuple[str, str], list[str]] = {}  # by topic and type, sensors at their default
        self._heard: set[str] = set()
        self._looked = -math.inf
        self._unplaced: dict[str, str] = {}  # by sensor, the frame of a laser that no transform reaches
        self._qualities: dict[str, Any] = {}
        channels: dict[tuple[str, str, str], list[str]] = {}
        for name, sensor in sensors.items():
            if sensor["topic"]:
                channels.setdefault((sensor["topic"], sensor["type"], sensor["qos"]), []).append(name)
        for (topic, kind, qos), names in channels.items():
            self._subscribe(topic, kind, qos, names)
        self._poses = {name: each["plan"] for name, each in sensors.items() if not each["topic"]}
        self._transforms: Transforms | None = None
        if self._poses or any(sensor["plan"].get("degrees") for sensor in sensors.values()):
            with suppress(ImportError):  # `lacking` says so if it matters
                self._transforms = Transforms(node, self._read_poses)

    def _subscribe(self, topic: str, kind: str, qos: str, names: list[str]) -> None:
        has_events = any(self._sensors[name]["plan"]["kind"] in ("boolean", "count") for name in names)
        profile = quality(qos, _EVENT_BACKLOG if has_events else _BACKLOG)
        self._qualities |= dict.fromkeys(names, profile)
        self._node.ros.create_subscription(interface(kind), topic, partial(self._take, names), profile)
        for name in names:
            sensor = self._sensors[name]
            if qos != "latched" and sensor["plan"]["kind"] != "count" and sensor["default"] is not None:
                self._unheard.setdefault((topic, kind), []).append(name)

    def step(self, now: float) -> None:
        """A default must not hide a stop button that was pressed, and latched, before we came."""
        if now - self._looked < _LOOKING:
            return
        self._looked, ros = now, self._node.ros
        for topic, kind in [each for each in self._unheard if is_latched(ros, each[0])]:
            take = partial(self._take_latched, self._unheard.pop((topic, kind)))
            ros.create_subscription(interface(kind), topic, take, quality("latched", _BACKLOG))

    def report(self) -> Any:
        news, self._news = self._news, {}
        return news

    def lacking(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._problem, self._sensors))))

    def awaited(self) -> list[str]:
        return [name for name in self._sensors if name not in self._latest and self._is_expected(name)]

    def _is_expected(self, name: str) -> bool:
        sensor = self._sensors[name]
        if sensor["default"] is None or time.monotonic() - self._born < _DISCOVERY:
            return True
        is_state = bool(sensor["topic"]) and sensor["plan"]["kind"] != "count"
        return is_state and is_latched(self._node.ros, sensor["topic"])

    def _problem(self, name: str) -> str | None:
        sensor, ros = self._sensors[name], self._node.ros
        topic = sensor["topic"]
        if not topic:
            return None if self._transforms else "transforms need the package tf2_msgs, which this ROS lacks"
        if name in self._unplaced:
            laser = self._unplaced[name]
            return (
                f'no transform leads from "{sensor["frame"]}" to "{laser}", the frame of {topic}; '
                f'publish one, or set frame = "{laser}" for degrees in the laser\'s own frame'
            )
        if name in self._delays:
            if sensor["default"] is not None or self._delays[name] <= sensor["timeout"]:
                return None
            return (
                f"the messages on {topic} are stamped {self._delays[name]:.3g} s before they come; "
                "synchronise the clocks, set sim_time for a simulator, or raise the sensor's timeout"
            )
        problem = publisher_problem(ros, topic, sensor["type"], self._qualities[name], sensor["qos"])
        if problem or sensor["default"] is not None:
            return problem
        if not ros.count_publishers(topic):
            return f"nothing publishes {topic}{hint(topic, ros.get_topic_names_and_types())}"
        return f'no message came on {topic}; if it is sent only once, set qos = "latched", or give a default'

    def _take_latched(self, names: list[str], message: Any) -> None:
        """What the usual subscription hears is newer."""
        if names := [name for name in names if name not in self._heard]:
            self._take(names, message, is_live=False)

    def _take(self, names: list[str], message: Any, is_live: bool = True) -> None:
        now, delay = time.monotonic(), self._delay(message)
        if any(self._sensors[name]["is_heartbeat"] for name in names):
            self._node.heartbeat = now
        if delay is None:
            return
        # A clock that is ahead would make old messages seem new, so their age counts from the first's.
        lead = self._leads.setdefault(self._sensors[names[0]]["topic"], max(0.0, -delay))
        delay = max(0.0, delay + (lead if lead > _LEAST_LEAD else 0.0))
        for name in names:
            sensor = self._sensors[name]
            self._delays[name] = delay if sensor["stamped"] else 0.0
            try:
                value = self._value(name, message)
            except Unmentioned:
                continue
            self._note(name, value, now - self._delays[name])
            if is_live:
                self._heard.add(name)

    def _value(self, name: str, message: Any) -> Any:
        sensor = self._sensors[name]
        plan = sensor["plan"]
        if plan["kind"] == "count":
            return self._latest.get(name, [sensor["default"]])[0] + 1
        laser = message.header.frame_id if plan["degrees"] else ""
        if not plan["degrees"] or laser.lstrip("/") == sensor["frame"].lstrip("/"):
            return read(plan, message)
        mounting = self._lookup(sensor["frame"], laser)
        if mounting is None or time.monotonic() - mounting.measured > sensor["timeout"]:
            self._unplaced[name] = laser
            return None
        self._unplaced.pop(name, None)
        return read(plan, message, mounting.pose.rotation)

    def _note(self, name: str, value: Any, measured: float) -> None:
        last, _, flips = self._latest.get(name, (self._sensors[name]["default"], 0, 0))
        self._latest[name] = self._news[name] = [value, measured, flips + ({last, value} == {0, 1})]

    def _delay(self, message: Any) -> float | None:
        """Seconds since it was measured: 0 if it has no stamp, and None if there is no clock yet."""
        stamp = getattr(getattr(message, "header", message), "stamp", None)
        if not hasattr(stamp, "nanosec"):
            return 0.0
        if (age := self._node.age(stamp)) is None:
            return None
        # A scan is stamped at its first ray, and cannot be sent before its last.
        sweep = getattr(message, "time_increment", 0.0) * len(getattr(message, "ranges", ()))
        return age - (min(sweep, max(0.0, age)) if 0 < sweep < _LONGEST_SWEEP else 0.0)

    def _read_poses(self) -> None:
        for name, plan in self._poses.items():
            if found := self._lookup(*plan["frames"]):
                value = (*found.pose.position, yaw(*found.pose.rotation))[plan["part"]]
                self._note(name, value if math.isfinite(value) else None, found.measured)

    def _lookup(self, parent: str, child: str) -> Lookup | None:
        return self._transforms.lookup(parent, child) if self._transforms else None
