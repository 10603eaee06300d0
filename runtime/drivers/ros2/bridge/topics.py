"""Publishes actions, and their values at rest. Orders are {ACTION: ARGUMENTS}; reports {TOPIC: PROBLEM}."""

import math
import time
from typing import Any

from rclpy.duration import Duration

from .graph import Audience, RollCall
from .node import PERSISTENCE, BasePart, Node, interface, quality
from .writing import write

_RESTING = 1.0  # seconds of rest after a motion. Then the topic is left to others, such as a joystick.
_REPEATING, _INSISTING = 0.03, 0.25  # seconds between rest messages: at first, and to a robot out of reach
_CONFIRMATIONS = 4  # in a row, since a subscriber that has just come back may miss the first messages
_DOUBTFUL, _UNACKNOWLEDGED = 0.1, 1.0  # seconds
_LOOKING = 0.1


class Topic:
    def __init__(self, node: Node, name: str, settings: dict[str, Any]) -> None:
        self._node, self._name, self._settings = node, name, settings
        self._kind = interface(settings["type"])
        # Reliable suits any subscriber. Only the newest command is kept to be sent again.
        qos = quality("reliable", 1)
        self.publisher = node.ros.create_publisher(self._kind, name, qos)
        self._audience = Audience(node.ros, name, settings["type"], qos, settings["subscriber"])
        self._roll_call = RollCall(node.ros)
        self.is_moving = False
        self.is_lent = False  # to a server, whose commands must not alternate with ours
        self._rested = self._published = -math.inf
        self._unconfirmed = 0  # the rest messages that must still be known to arrive
        self._acknowledged = math.inf  # when a command of this motion last was
        self._listener: Any = None
        self._driven = -math.inf  # when a command other than rest was last heard on the topic

    @property
    def may_be_moving(self) -> bool:
        return self.is_moving or self._unconfirmed > 0

    def command(self, order: dict[str, list[float]]) -> None:
        values = []
        actions = [
            (action, order[name]) for name, action in self._settings["actions"].items() if name in order
        ]
        for action, arguments in actions:
            values += [*action["constants"], *zip(action["fields"], arguments, strict=True)]
        if actions:
            self._note_acknowledgement()
            self.take_over(is_moving=True)
            self._publish(values)
        elif self.is_moving:
            self.stop()

    def take_over(self, is_moving: bool) -> None:
        """No more rest messages go out for an earlier motion."""
        self.is_moving, self._rested, self._unconfirmed = is_moving, -math.inf, 0

    def stop(self) -> None:
        """Rest, and go on until the robot is known to have heard, since it may have no watchdog."""
        self._unconfirmed = 0 if self._settings["rest"] is None else _CONFIRMATIONS
        self.is_moving, self._acknowledged = False, math.inf
        self.rest()

    def rest(self) -> None:
        if self._settings["rest"] is not None:
            self._rested, self.is_lent = time.monotonic(), False
            self._publish([])

    def repeat_rest(self, now: float) -> None:
        is_recent = now < self._rested + _RESTING
        if now - self._published < (_REPEATING if is_recent else _INSISTING):
            return
        if now > self._rested + PERSISTENCE:
            self._unconfirmed = 0
        if self._unconfirmed and not is_recent and self._is_driven_by_another(now):
            return
        if self._unconfirmed:
            self._unconfirmed = self._unconfirmed - 1 if self._has_heard_rest() else _CONFIRMATIONS
        if self._unconfirmed or (is_recent and not self.is_lent):
            self._publish([])

    def problem(self) -> str | None:
        """Why the robot would not hear a command."""
        if self._published - self._acknowledged > _UNACKNOWLEDGED:
            return f"a subscriber of {self._name} has acknowledged none for {_UNACKNOWLEDGED:g} s"
        return self._audience.problem()

    def _note_acknowledgement(self) -> None:
        """Any subscriber can withhold it, so it is a sign of life only for a robot that gives no other.

        A viewer that has died withholds it for many seconds, so the robot's own nodes are then asked.
        On a link that is slower than a tick none comes in time, so the wait begins with the first.
        """
        if not (self._settings["needs_acknowledgements"] and self.is_moving):
            return
        now = time.monotonic()
        is_doubtful = now - self._acknowledged > _DOUBTFUL
        if self.is_delivered() or (is_doubtful and self._roll_call.is_answered(self._audience.nodes())):
            self._acknowledged = now

    def _is_driven_by_another(self, now: float) -> bool:
        """A dead subscriber confirms nothing for many seconds. The next run may begin sooner."""
        if self._listener is None:
            qos = quality("best-effort", 10)
            self._listener = self._node.ros.create_subscription(self._kind, self._name, self._overhear, qos)
        return now < self._driven + _RESTING

    def _overhear(self, message: Any) -> None:
        rest = self._message([])
        if hasattr(rest, "header"):
            rest.header = message.header
        if message != rest:
            self._driven = time.monotonic()

    def _has_heard_rest(self) -> bool:
        if self._audience.problem() or not self.is_delivered():
            return False
        if self._audience.acknowledges() or self._settings["needs_acknowledgements"]:
            return True
        return self._node.heartbeat > self._rested  # a best-effort subscriber gives no other sign

    def is_delivered(self) -> bool:
        return bool(self.publisher.wait_for_all_acked(Duration(nanoseconds=1000)))

    def _publish(self, values: list[Any]) -> None:
        self.publisher.publish(self._message(values))
        self._published = time.monotonic()

    def _message(self, values: list[Any]) -> Any:
        message = self._kind()
        if self._settings["frame"] is not None:
            header = message.header
            header.frame_id = self._settings["frame"]
            header.stamp.sec, header.stamp.nanosec = divmod(self._node.nanoseconds() or 0, 10**9)
        for plan, value in [*(self._settings["rest"] or ()), *values]:
            write(plan, message, value, interface)
        return message


class _Topics(BasePart):
    def __init__(self, node: Node, topics: dict[str, dict[str, Any]]) -> None:
        self._node = node
        self._topics = {name: Topic(node, name, settings) for name, settings in topics.items()}

    def step(self, now: float) -> None:
        for topic in self._topics.values():
            topic.repeat_rest(now)

    def lacking(self) -> list[str]:
        problems = (
            topic.problem() or (not topic.publisher.get_subscription_count() and f"{name} is unmatched")
            for name, topic in self._topics.items()
        )
        return [problem for problem in problems if problem]

    def halt(self) -> None:
        for topic in self._topics.values():
            if topic.is_moving:
                topic.stop()

    def close(self) -> None:
        self._closed = time.monotonic()
        self.halt()
        for topic in self._topics.values():
            topic.rest()

    def is_settled(self) -> bool:
        """A subscriber that has died stays matched for many seconds, so only a stop is worth that wait."""
        if any(topic.may_be_moving for topic in self._topics.values()):
            return False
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
        self._declare()

    def step(self, now: float) -> None:
        while self._node.lent:
            self._topics[self._node.lent.pop()].is_lent = True
        while self._node.abandoned:
            topic = self._topics[self._node.abandoned.pop()]
            if not topic.is_moving:
                topic.stop()
        super().step(now)
        self._declare()

    def _declare(self) -> None:
        moving = [name for name, topic in self._topics.items() if topic.may_be_moving]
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
        self._problems = {name: topic.problem() for name, topic in self._topics.items()}
        return self._problems if self._problems != before else None


class Heir(_Topics):
    def inherit(self, moving: list[str]) -> None:
        for name, topic in self._topics.items():
            topic.take_over(is_moving=name in moving)
