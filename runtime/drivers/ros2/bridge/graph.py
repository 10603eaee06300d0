"""Who is at the other end of a topic, in words for the user."""

import difflib
import math
import re
import time
from contextlib import suppress
from typing import Any

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from .node import interface, quality

# Nodes that subscribe to anything and drive nothing, by their usual names.
_ONLOOKER = re.compile(r"_|acl_\d|qsl_\d|rosbag2|.*recorder|rviz|rqt|plotjuggler|foxglove|rosbridge")
_BRIDGE = re.compile(r"acl_\d")  # one that is still stopping the robot listens for other drivers
_RECORDER_EVENT = "rosbag2_interfaces/msg/WriteSplitEvent"  # a recorder publishes it, whatever its name
_UNNAMED = "_NODE_NAME_UNKNOWN_"
_BARE = "_CREATED_BY_BARE_DDS_APP_"
_NODE = re.compile(r"(/\w+)+")
_ASKING = 0.4  # seconds after which a question is taken for lost
_NAMING = 2.0  # seconds. A node's name comes after its topics, and never from a program that is no node.


def hint(name: str, known: list[tuple[str, Any]]) -> str:
    near = difflib.get_close_matches(name, [each for each, _ in known if each != name], 1)
    return f"; did you mean {near[0]}?" if near else ""


def publisher_problem(ros: Any, topic: str, kind: str, qos: Any, qos_name: str) -> str | None:
    """Why none of the topic's publishers can be heard, if it has any."""
    ends = ros.get_publishers_info_by_topic(topic)
    typed = [end for end in ends if end.topic_type == kind]
    if ends and not typed:
        return f"{topic} is a {ends[0].topic_type}, not a {kind}"
    if typed and not any(_are_compatible(end.qos_profile, qos) for end in typed):
        return f"the publisher of {topic} does not offer {qos_name} messages"
    return None


def is_latched(ros: Any, topic: str) -> bool:
    """Whether a publisher keeps its last message for those who come later."""
    offers = [end.qos_profile for end in ros.get_publishers_info_by_topic(topic)]
    return any(_are_compatible(offer, quality("latched", 1)) for offer in offers)


class Audience:
    """The subscribers of a topic that commands the robot. `wanted` is the robot's node, if the file says."""

    def __init__(self, ros: Any, topic: str, kind: str, qos: Any, wanted: str | None) -> None:
        self._ros, self._topic, self._kind, self._qos, self._wanted = ros, topic, kind, qos, wanted
        self._first_seen: dict[bytes, float] = {}

    def problem(self) -> str | None:
        topic = self._topic
        subscribers = self._ros.get_subscriptions_info_by_topic(topic)
        everyone = [end for end in subscribers if not _BRIDGE.match(end.node_name)]
        ends = [end for end in everyone if self._is_robot(end)]
        if not everyone:
            return f"nothing subscribes to {topic}{hint(topic, self._ros.get_topic_names_and_types())}"
        if not ends:
            names = ", ".join(sorted({end.node_name for end in everyone}))
            advice = "if that is the robot, name it in subscriber"
            return f"nothing subscribes to {topic} but {names}; {advice}"
        if not (typed := [end for end in ends if end.topic_type == self._kind]):
            return f"{topic} is a {ends[0].topic_type}, not a {self._kind}"
        if not any(_are_compatible(self._qos, end.qos_profile) for end in typed):
            return f"the subscriber of {topic} does not take reliable, volatile messages"
        return None

    def acknowledges(self) -> bool:
        return all(end.qos_profile.reliability == ReliabilityPolicy.RELIABLE for end in self._robots())

    def nodes(self) -> set[str]:
        return {_full_name(end) for end in self._robots()}

    def _robots(self) -> list[Any]:
        return [end for end in self._ros.get_subscriptions_info_by_topic(self._topic) if self._is_robot(end)]

    def _is_robot(self, end: Any) -> bool:
        if self._wanted:
            return self._wanted in (end.node_name, _full_name(end))
        identity, now = bytes(end.endpoint_gid), time.monotonic()
        if end.node_name in (_UNNAMED, _BARE):
            return now - self._first_seen.setdefault(identity, now) > _NAMING
        return not _ONLOOKER.match(end.node_name) and not self._is_recorder(end)

    def _is_recorder(self, end: Any) -> bool:
        with suppress(RuntimeError):  # it has just left
            published = self._ros.get_publisher_names_and_types_by_node(end.node_name, end.node_namespace)
            return any(_RECORDER_EVENT in kinds for _, kinds in published)
        return True


class RollCall:
    """Asks nodes whether they live, through a parameter service that ROS gives each by default."""

    def __init__(self, ros: Any) -> None:
        self._ros = ros
        self._clients: dict[str, Any] = {}  # by node
        self._replies: dict[str, Any] = {}
        self._asked = -math.inf

    def is_answered(self, nodes: set[str]) -> bool:
        """Whether they all have, since this was last true."""
        if nodes and all(node in self._replies and self._replies[node].done() for node in nodes):
            self.forget()
            return True
        if time.monotonic() - self._asked > _ASKING:
            self.forget()
            self._asked = time.monotonic()
        for node in nodes - self._replies.keys():
            if _NODE.fullmatch(node) and (client := self._client(node)).service_is_ready():
                self._replies[node] = client.call_async(client.srv_type.Request())
        return False

    def forget(self) -> None:
        while self._replies:
            node, reply = self._replies.popitem()
            self._clients[node].remove_pending_request(reply)

    def _client(self, node: str) -> Any:
        if node not in self._clients:
            service = interface("rcl_interfaces/srv/GetParameterTypes")
            self._clients[node] = self._ros.create_client(service, f"{node}/get_parameter_types")
        return self._clients[node]


def _full_name(end: Any) -> str:
    return f"{end.node_namespace.rstrip('/')}/{end.node_name}"


def _are_compatible(offered: Any, asked: Any) -> bool:
    """rclpy's own check takes a discovered end's infinite deadline for a demand."""
    reliable, latched = ReliabilityPolicy.RELIABLE, DurabilityPolicy.TRANSIENT_LOCAL
    is_too_lossy = asked.reliability == reliable and offered.reliability != reliable
    return not is_too_lossy and not (asked.durability == latched and offered.durability != latched)
