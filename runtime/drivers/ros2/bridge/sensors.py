"""Readings from topics and transforms. Reports {SENSOR: [VALUE, WHEN MEASURED, FLIPS SO FAR]}."""

import math
import time
from functools import partial
from typing import Any

from .frames import IDENTITY, Chain, Link, Pose, Tree, yaw
from .graph import hint, is_latched, publisher_problem
from .node import BasePart, Node, interface, quality
from .reading import Unmentioned, read

_BACKLOG, _EVENT_BACKLOG = 10, 100  # messages. Every press of a button counts, but only the newest scan.
_DISCOVERY = 0.5  # seconds in which a publisher that is already there shows up
_LOOKING = 0.1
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
        self._trees: list[Tree] = []
        self._measured: dict[Link, float] = {}  # when each link was; infinite if it is static
        self._qualities: dict[str, Any] = {}
        channels: dict[tuple[str, str, str], list[str]] = {}
        for name, sensor in sensors.items():
            if sensor["topic"]:
                channels.setdefault((sensor["topic"], sensor["type"], sensor["qos"]), []).append(name)
        for (topic, kind, qos), names in channels.items():
            has_events = any(sensors[name]["plan"]["kind"] in ("boolean", "count") for name in names)
            profile = quality(qos, _EVENT_BACKLOG if has_events else _BACKLOG)
            self._qualities |= dict.fromkeys(names, profile)
            node.ros.create_subscription(interface(kind), topic, partial(self._take, names), profile)
            states = [name for name in names if sensors[name]["plan"]["kind"] != "count"]
            if qos != "latched" and (states := [n for n in states if sensors[n]["default"] is not None]):
                self._unheard.setdefault((topic, kind), []).extend(states)
        self._transforms = {name: each["plan"] for name, each in sensors.items() if not each["topic"]}
        if self._transforms or any(sensor["plan"].get("degrees") for sensor in sensors.values()):
            self._follow_transforms()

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
            return None if self._trees else "transforms need the package tf2_msgs, which this ROS lacks"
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
            return read(plan, message, IDENTITY)
        chain = self._chain(sensor["frame"], laser)
        if chain is None or time.monotonic() - self._oldest(chain) > sensor["timeout"]:
            self._unplaced[name] = laser
            return None
        self._unplaced.pop(name, None)
        return read(plan, message, chain.pose().rotation)

    def _note(self, name: str, value: Any, measured: float) -> None:
        last, _, flips = self._latest.get(name, (self._sensors[name]["default"], 0, 0))
        self._latest[name] = self._news[name] = [value, measured, flips + ({last, value} == {0, 1})]

    def _delay(self, message: Any) -> float | None:
        """Seconds since it was measured: 0 if it has no stamp, and None if there is no clock yet."""
        stamp = getattr(getattr(message, "header", message), "stamp", None)
        if not hasattr(stamp, "nanosec") or stamp is None or not (stamp.sec or stamp.nanosec):
            return 0.0
        if (now := self._node.nanoseconds()) is None:
            return None
        # A scan is stamped at its first ray, and cannot be sent before its last.
        sweep = getattr(message, "time_increment", 0.0) * len(getattr(message, "ranges", ()))
        delay: float = (now - stamp.sec * 10**9 - stamp.nanosec) / 1e9
        return delay - (min(sweep, max(0.0, delay)) if 0 < sweep < 0.5 else 0.0)

    def _follow_transforms(self) -> None:
        try:
            kind = interface("tf2_msgs/msg/TFMessage")
        except ImportError:
            return
        for prefix in dict.fromkeys([self._node.namespace, ""]):
            self._trees.append(tree := Tree())
            for topic, qos in (("tf", "best-effort"), ("tf_static", "latched")):
                take = partial(self._take_links, tree, topic == "tf_static")
                self._node.ros.create_subscription(kind, f"{prefix}/{topic}", take, quality(qos, 100))

    def _take_links(self, tree: Tree, is_static: bool, message: Any) -> None:
        for each in message.transforms:
            if (delay := 0.0 if is_static else self._delay(each)) is None:
                continue
            shift, turn, stamp = each.transform.translation, each.transform.rotation, each.header.stamp
            pose = Pose((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
            microseconds = stamp.sec * 10**6 + stamp.nanosec // 1000
            if link := tree.add(each.header.frame_id, each.child_frame_id, microseconds, pose, is_static):
                # A localiser dates its own ahead.
                self._measured[link] = math.inf if is_static else time.monotonic() - max(0.0, delay)
        for name, plan in self._transforms.items():
            if chain := self._chain(*plan["frames"]):
                pose = chain.pose()
                value = (*pose.position, yaw(*pose.rotation))[plan["part"]]
                self._note(name, value if math.isfinite(value) else None, self._oldest(chain))

    def _chain(self, parent: str, child: str) -> Chain | None:
        """A robot with a tree in its namespace does not share frames with those outside it."""
        tree = next((tree for tree in self._trees if tree.links), None)
        return tree.chain(parent, child) if tree else None

    def _oldest(self, chain: Chain) -> float:
        return min((self._measured[link] for link in chain.links), default=math.inf)
