"""Follows /tf and /tf_static for a robot's sensors."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .frames import Link, Pose, Tree
from .node import Node, interface, quality


class Lookup(NamedTuple):
    pose: Pose
    measured: float  # when its oldest link was; infinite if all are static


class Transforms:
    """`changed` is called after each message. Raises ImportError if this ROS has no tf2_msgs."""

    def __init__(self, node: Node, changed: Callable[[], None]) -> None:
        self._node, self._changed = node, changed
        self._trees = {prefix: Tree() for prefix in (node.namespace, "")}
        self._measured: dict[Link, float] = {}
        kind = interface("tf2_msgs/msg/TFMessage")
        for prefix, tree in self._trees.items():
            for topic, qos in (("tf", "best-effort"), ("tf_static", "latched")):
                take = partial(self._take, tree, topic == "tf_static")
                node.ros.create_subscription(kind, f"{prefix}/{topic}", take, quality(qos, 100))

    def lookup(self, parent: str, child: str) -> Lookup | None:
        """A robot with a tree in its namespace does not share frames with those outside it."""
        tree = next((tree for tree in self._trees.values() if tree.links), None)
        if not (chain := tree and tree.chain(parent, child)):
            return None
        return Lookup(chain.pose(), min((self._measured[link] for link in chain.links), default=math.inf))

    def _take(self, tree: Tree, is_static: bool, message: Any) -> None:
        for each in message.transforms:
            shift, turn, stamp = each.transform.translation, each.transform.rotation, each.header.stamp
            if (age := 0.0 if is_static else self._node.age(stamp)) is None:
                continue
            pose = Pose((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
            microseconds = stamp.sec * 10**6 + stamp.nanosec // 1000
            if link := tree.add(each.header.frame_id, each.child_frame_id, microseconds, pose, is_static):
                # A localiser dates its own ahead.
                self._measured[link] = math.inf if is_static else time.monotonic() - max(0.0, age)
        self._changed()
