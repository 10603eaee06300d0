"""Passes on every message of some topics, undecoded as a bag has them, and publishes diagnostics.

Until it is ordered to {"subscribe": {TOPIC: TYPE}}, it reports {"topics": {TOPIC: [TYPE, DEFINITION]}}.
Then it reports {"messages": [[NANOSECONDS, TOPIC, BASE64], ...], "until": NANOSECONDS}, in order of time.
"""

import base64
import math
import re
import time
from functools import cache
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from .main import layouts
from .node import BasePart, Fault, Node, interface, quality

_DEPTH = 1000  # messages of a topic that ROS keeps for us
_MOST_HELD = 64 << 20  # bytes
_LOOKING, _REPORTING = 0.2, 0.02  # seconds
_SETTLING = 20_000_000  # nanoseconds in which a message that has been received can surely be taken
_QUALITIES = ("best-effort", "reliable", "latched")  # each asks more of a publisher than the one before
_MSG_SPELLINGS = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}


class _Unspun(ReentrantCallbackGroup):  # type: ignore[misc]
    """The executor takes turns among topics, and so would lose the order in which messages came."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Part(BasePart):
    def __init__(self, node: Node, settings: dict[str, Any]) -> None:
        self._node, self._group = node, _Unspun()
        self._wanted: dict[str, str] | None = None
        self._subscriptions: dict[str, tuple[str, Any]] = {}  # each with its quality
        self._topics: dict[str, Any] | None = None
        self._held: list[tuple[int, int, str, bytes]] = []  # when received, by our clock and by ROS's
        self._size = self._until = self._settled = 0
        self._looked = self._reported = -math.inf
        try:
            self._array = interface("diagnostic_msgs/msg/DiagnosticArray")
        except ImportError:
            raise Fault("ROS's Python has no diagnostic_msgs; install that package") from None
        self._publisher = node.ros.create_publisher(self._array, "/diagnostics", quality("reliable", 10))

    def obey(self, order: dict[str, Any]) -> None:
        if "subscribe" in order:
            self._wanted, self._topics, self._looked = order["subscribe"], None, -math.inf
        if "diagnostics" in order:
            self._publish(order["diagnostics"])

    def step(self, now: float) -> None:
        if now - self._looked >= _LOOKING:
            self._looked = now
            if self._wanted is None:
                graph = self._node.ros.get_topic_names_and_types()
                self._topics = {name: [kinds[0], _definition(kinds[0])] for name, kinds in graph}
            for topic, kind in (self._wanted or {}).items():
                self._subscribe(topic, kind)
        self._settled = time.monotonic_ns() - _SETTLING
        for topic, (_, subscription) in self._subscriptions.items():
            self._take(topic, subscription)

    def report(self) -> Any:
        if self._wanted is None:
            topics, self._topics = self._topics, None
            return None if topics is None else {"topics": topics}
        if (now := time.monotonic()) - self._reported < _REPORTING:
            return None
        self._reported = now
        self._held.sort(key=lambda held: held[0])
        ready = [held for held in self._held if held[0] <= self._settled]
        del self._held[: len(ready)]
        messages = []
        for _, moment, topic, data in ready:
            self._until, self._size = max(self._until, moment), self._size - len(data)
            messages.append([self._until, topic, base64.b64encode(data).decode()])
        self._advance(self._held[0][1] if self._held and self._node.sim_time else self._time(self._settled))
        return {"messages": messages, "until": self._until}

    def _time(self, received: int) -> int:
        return (self._node.nanoseconds() or 0) if self._node.sim_time else received

    def _advance(self, moment: int) -> None:
        if self._node.sim_time and moment < self._until - 10**9:
            raise Fault("the simulator's clock has been reset; start the monitor again")
        self._until = max(self._until, moment)

    def _subscribe(self, topic: str, kind: str) -> None:
        """Ask for as much as every publisher offers, and for less once one comes that offers less."""
        ros = self._node.ros
        publishers = ros.get_publishers_info_by_topic(topic)
        for other in {end.topic_type for end in publishers} - {kind}:
            raise Fault(f"{topic} is published as a {other} too, and not only as a {kind}")
        asked, old = self._subscriptions.get(topic, (None, None))
        offers = [_offer(end.qos_profile) for end in publishers] + ([asked] if asked else [])
        least = min(offers, key=_QUALITIES.index, default="reliable")
        if least == asked:
            return
        new = ros.create_subscription(
            interface(kind),
            topic,
            lambda _: None,
            quality(least, _DEPTH),
            callback_group=self._group,
            raw=True,
        )
        self._subscriptions[topic] = least, new
        if old:
            self._take(topic, old)
            ros.destroy_subscription(old)

    def _take(self, topic: str, subscription: Any) -> None:
        for _ in range(_DEPTH):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, True)
            if taken is None:
                return
            data, about = taken
            # Not every middleware says when a message was received.
            waited = time.time_ns() - about["received_timestamp"] if about["received_timestamp"] else 0
            received = time.monotonic_ns() - max(0, waited)
            self._held.append((received, self._time(received), topic, data))
            self._size += len(data)
            if self._size > _MOST_HELD:
                break
        raise Fault(f"the monitor does not keep up with {topic}, and would miss messages")

    def _publish(self, statuses: list[dict[str, Any]]) -> None:
        status, pair = (interface(f"diagnostic_msgs/msg/{name}") for name in ("DiagnosticStatus", "KeyValue"))
        message = self._array()
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self._node.nanoseconds() or 0, 10**9)
        message.status = [
            status(
                level=getattr(status, each["level"]),
                name=each["name"],
                message=each["message"],
                hardware_id="none",
                values=[pair(key=key, value=value) for key, value in each["values"].items()],
            )
            for each in statuses
        ]
        self._publisher.publish(message)


def _offer(profile: Any) -> str:
    if profile.reliability != ReliabilityPolicy.RELIABLE:
        return "best-effort"
    return "latched" if profile.durability == DurabilityPolicy.TRANSIENT_LOCAL else "reliable"


@cache
def _definition(kind: str) -> str | None:
    """The text that a bag would store for a type, if this ROS has the type."""
    sections = [
        "\n".join([f"MSG: {name}", *(f"{_spelt(each)} {field}" for field, each in fields.items())])
        for name, fields in layouts([kind]).items()
    ]
    return f"\n{'=' * 80}\n".join(sections).partition("\n")[2] + "\n" if sections else None


def _spelt(kind: str) -> str:
    """From IDL, without the bounds of strings and sequences, which change nothing in a message."""
    kind = re.sub(r"string<\d+>", "string", kind)
    kind = re.sub(r"sequence<([^,>]+).*", r"\1[]", kind)
    name, bracket, rest = kind.partition("[")
    return _MSG_SPELLINGS.get(name, name) + bracket + rest
