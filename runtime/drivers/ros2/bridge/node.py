"""The node that the parts of a bridge share, and what each part must do."""

import importlib
import math
import os
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from .pipe import Pipe

SPIN = 0.01
PERSISTENCE = 60.0  # seconds for which a stop or a cancel is repeated to a robot that is out of reach
_LEAST_HALT = 0.1  # a best-effort subscriber acknowledges nothing, so rest is repeated


class Fault(Exception):
    """It ends the bridge, and its text is for the user."""


def interface(name: str) -> Any:
    """The class of `pkg/msg/Name`, or of a part such as `pkg/action/Name.Goal`."""
    package, kind, rest = name.split("/")
    found = importlib.import_module(f"{package}.{kind}")
    for part in rest.split("."):
        found = getattr(found, part)
    return found


def quality(name: str, depth: int) -> Any:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.BEST_EFFORT if name == "best-effort" else ReliabilityPolicy.RELIABLE,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if name == "latched" else DurabilityPolicy.VOLATILE,
    )


class BasePart:
    """One job of the bridge. A module's `Part(node, settings)` extends this. No method may wait."""

    def obey(self, order: Any) -> None:
        """Take this part's share of an order."""

    def step(self, now: float) -> None:
        """Called after every callback, and a hundred times a second at least."""

    def report(self) -> Any:
        """What is new since the last call, if anything."""

    def lacking(self) -> list[str]:
        """Why it cannot start yet."""
        return []

    def awaited(self) -> list[str]:
        """What is worth a short wait before starting."""
        return []

    def halt(self) -> None:
        """Orders have ceased: stop whatever they started. Called once for each silence."""

    def close(self) -> None:
        """The bridge is about to exit."""
        self.halt()

    def is_settled(self) -> bool:
        """Whether what `close` began has got through."""
        return True


class Node:
    def __init__(self, setup: dict[str, Any], pipe: Pipe, suffix: str = "") -> None:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.ros = rclpy.create_node(
            f"{setup['name']}_{os.getpid()}{suffix}",
            namespace=setup["namespace"] or "/",
            start_parameter_services=False,
            enable_rosout=False,
        )
        self.namespace: str = setup["namespace"]
        self.sim_time: bool = setup["sim_time"]
        self.expired = True  # the latest order no longer holds
        # What the standby must undo if this process dies: by part, the argument of its `inherit`.
        self.liabilities: dict[str, Any] = {}
        self.tell_standby: Callable[[], None] = lambda: None
        self.heartbeat = math.inf  # when the robot's last came; infinite if it has none
        self.abandoned: set[str] = set()  # the topics that a server may have been driving when it died
        self.lent: set[str] = set()  # the topics that a server has just been asked to drive
        self._simulated: int | None = None
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.ros)
        if self.sim_time:
            clock = interface("rosgraph_msgs/msg/Clock")
            self.ros.create_subscription(clock, "/clock", self._set_clock, quality("best-effort", 1))
        pipe.listen(self.ros.create_guard_condition(lambda: None).trigger)

    def nanoseconds(self) -> int | None:
        """The time that stamps are in. None until a simulator has given it."""
        return self._simulated if self.sim_time else time.time_ns()

    def age(self, stamp: Any) -> float | None:
        """In seconds: 0 if the stamp is unset, and None if there is no clock yet."""
        stamped: int = stamp.sec * 10**9 + stamp.nanosec
        if not stamped:
            return 0.0
        now = self.nanoseconds()
        return None if now is None else (now - stamped) / 1e9

    def spin(self, longest: float = SPIN) -> None:
        self._executor.spin_once(longest)

    def close(self, parts: list[BasePart]) -> None:
        self.expired = True
        for part in parts:
            part.close()
        began = time.monotonic()
        while (now := time.monotonic()) < began + PERSISTENCE:
            for part in parts:
                part.step(now)
            if now > began + _LEAST_HALT and all(part.is_settled() for part in parts):
                return
            self.spin()

    def leave(self) -> None:
        """Without this, others would count on us until their middleware's lease ran out."""
        self.ros.destroy_node()
        rclpy.shutdown()

    def _set_clock(self, message: Any) -> None:
        self._simulated = message.clock.sec * 10**9 + message.clock.nanosec
