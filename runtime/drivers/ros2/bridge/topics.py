"""Publishes actions, and their values at rest. Orders are {ACTION: ARGUMENTS}; reports {TOPIC: PROBLEM}."""

import math
import time
from typing import Any

from rclpy.duration import Duration

from .graph import Audience
from .node import BasePart, Node, interface, quality
from .writing import write

_RESTING = 1.0  # seconds of rest after a motion. Then the topic is left to others, such as a joystick.
_REPEATING = 0.03
_LOOKING = 0.1


class Topic:
    def __init__(self, node: Node, name: str, settings: dict[str, Any]) -> None:
        self._node, self._settings = node, settings
        self._kind = interface(settings["type"])
        # Reliable suits any subscriber. Only the newest command is kept to be sent again.
        qos = quality("reliable", 1)
        self.publisher = node.ros.create_publisher(self._kind, name, qos)
        self.audience = Audience(node.ros, name, settings["type"], qos, settings["subscriber"])
        self.is_moving = False
        self.rest_until = self._published = -math.inf

    def command(self, order: dict[str, list[float]]) -> None:
        values = []
        actions = [
            (action, order[name]) for name, action in self._settings["actions"].items() if name in order
        ]
        for action, arguments in actions:
            values += [*action["constants"], *zip(action["fields"], arguments, strict=True)]
        if actions:
            self.is_moving, self.rest_until = True, -math.inf
            self._publish(values)
        elif self.is_moving:
            self.rest()

    def rest(self) -> None:
        self.is_moving = False
        if self._settings["rest"] is not None:
            self.rest_until = time.monotonic() + _RESTING
            self._publish([])

    def repeat_rest(self, now: float) -> None:
        if now < self.rest_until and now - self._published >= _REPEATING:
            self._publish([])

    def is_delivered(self) -> bool:
        return bool(self.publisher.wait_for_all_acked(Duration(nanoseconds=1000)))

    def _publish(self, values: list[Any]) -> None:
        message = self._kind()
        if self._settings["frame"] is not None:
            header = message.header
            header.frame_id = self._settings["frame"]
            header.stamp.sec, header.stamp.nanosec = divmod(self._node.nanoseconds() or 0, 10**9)
        for plan, value in [*(self._settings["rest"] or ()), *values]:
            write(plan, message, value, interface)
        self.publisher.publish(message)
        self._published = time.monotonic()


class _Topics(BasePart):
    def __init__(self, node: Node, topics: dict[str, dict[str, Any]]) -> None:
        self._node = node
        self._topics = {name: Topic(node, name, settings) for name, settings in topics.items()}

    def step(self, now: float) -> None:
        for topic in self._topics.values():
            topic.repeat_rest(now)

    def lacking(self) -> list[str]:
        problems = (
            topic.audience.problem()
            or (not topic.publisher.get_subscription_count() and f"{name} is unmatched")
            for name, topic in self._topics.items()
        )
        return [problem for problem in problems if problem]

    def halt(self) -> None:
        for topic in self._topics.values():
            if topic.is_moving:
                topic.rest()

    def close(self) -> None:
        self._closed = time.monotonic()
        for topic in self._topics.values():
            topic.rest()

    def is_settled(self) -> bool:
        """Not for ever: a subscriber that has died stays matched for many seconds."""
        is_late = time.monotonic() - self._closed > _RESTING
        return is_late or all(topic.is_delivered() for topic in self._topics.values())


class Part(_Topics):
    def __init__(self, node: Node, topics: dict[str, dict[str, Any]]) -> None:
        super().__init__(node, topics)
        self._looked = -math.inf
        self._reached: set[str] = set()
        self._problems: dict[str, str | None] = {}

    def obey(self, order: dict[str, list[float]]) -> None:
        for topic in self._topics.values():
            topic.command({} if self._node.expired else order)
        moving = [name for name, topic in self._topics.items() if topic.is_moving]
        if moving != self._node.liabilities.get("topics"):
            self._node.liabilities["topics"] = moving
            self._node.tell_standby()

    def lacking(self) -> list[str]:
        """As last reported, or the driver could start and at once be stopped by old news."""
        return [problem for problem in self._problems.values() if problem] or super().lacking()

    def awaited(self) -> list[str]:
        """It is asked until the start. A robot that an earlier run left moving must not wait for that."""
        # Their end of a match can come after ours, so a message is known to get through only once one has.
        self._reached |= {
            name
            for name, topic in self._topics.items()
            if topic.publisher.get_subscription_count() and topic.is_delivered()
        }
        for topic in self._topics.values():
            topic.rest()
        return [name for name in self._topics if name not in self._reached]

    def report(self) -> Any:
        if (now := time.monotonic()) - self._looked < _LOOKING:
            return None
        self._looked, before = now, self._problems
        self._problems = {name: topic.audience.problem() for name, topic in self._topics.items()}
        return self._problems if self._problems != before else None


class Heir(_Topics):
    def inherit(self, moving: list[str]) -> None:
        for name, topic in self._topics.items():
            topic.is_moving, topic.rest_until = name in moving, -math.inf
