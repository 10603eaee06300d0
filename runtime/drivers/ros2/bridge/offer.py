"""Serves an action, one goal at a time.

Reports are {"goal": ARGUMENTS} and {"cancel": true}. Orders are {"feedback": VALUES} and
{"end": [OUTCOME, VALUES]}, where each value comes with the plan that writes it.
"""

import time
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.task import Future

from .node import BasePart, Node, interface
from .reading import Unmentioned, read
from .writing import write


class Part(BasePart):
    def __init__(self, node: Node, settings: dict[str, Any]) -> None:
        self._node, self._fields = node, settings["fields"]
        self._kind = interface(settings["type"])
        self._news: dict[str, Any] = {}
        self._ending: Any = None  # a future, from the moment that a goal is accepted
        self._goal: Any = None
        self._ended = 0.0
        self._server = ActionServer(
            node.ros,
            self._kind,
            settings["name"],
            self._execute,
            goal_callback=self._consider,
            cancel_callback=self._cancel,
        )

    def obey(self, order: dict[str, Any]) -> None:
        if "end" in order:
            self._end(*order["end"])
        elif self._goal:
            self._goal.publish_feedback(_filled(self._kind.Feedback(), order["feedback"]))

    def report(self) -> Any:
        news, self._news = self._news, {}
        return news

    def close(self) -> None:
        self._end("error", [])

    def is_settled(self) -> bool:
        """A result is sent a few callbacks after its goal has ended."""
        return time.monotonic() - self._ended > 0.3

    def _consider(self, request: Any) -> Any:
        if self._ending is not None or self._node.expired:
            return GoalResponse.REJECT
        self._ending = Future(executor=self._node.ros.executor)
        return GoalResponse.ACCEPT

    def _cancel(self, goal: Any) -> Any:
        self._news["cancel"] = True
        return CancelResponse.ACCEPT

    async def _execute(self, goal: Any) -> Any:
        self._goal = goal
        self._news["goal"] = {name: _argument(plan, goal.request) for name, plan in self._fields.items()}
        self._news["cancel"] = goal.is_cancel_requested  # which may have been reported ahead of the goal
        outcome, values = await self._ending
        if outcome == "success":
            goal.succeed()
        elif outcome == "cancelled" and goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        self._ending, self._goal, self._news = None, None, {}
        return _filled(self._kind.Result(), values)

    def _end(self, outcome: str, values: list[Any]) -> None:
        self._ended = time.monotonic()
        if self._ending is not None and not self._ending.done():
            self._ending.set_result((outcome, values))


def _argument(plan: dict[str, Any], request: Any) -> Any:
    try:
        value = read(plan, request)
    except Unmentioned:
        return None
    return bool(value) if plan["kind"] == "boolean" and value is not None else value


def _filled(message: Any, values: list[Any]) -> Any:
    for plan, value in values:
        write(plan, message, value, interface)
    return message
