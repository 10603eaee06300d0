"""Cancels goals by their identities, which any node may do, and asks again until the server has agreed."""

import math
import time
from dataclasses import dataclass
from typing import Any

from .node import BasePart, Node, interface

_AGREED = (0, 3)  # of action_msgs/CancelGoal: no error, and already ended
_REPEATING = 0.2
_PERSISTENCE = 60.0  # seconds, for a server that is out of reach


@dataclass
class _Request:
    client: Any
    deadline: float
    asked: float = -math.inf
    reply: Any = None


class Canceller(BasePart):
    def __init__(self, node: Node, skills: dict[str, dict[str, Any]]) -> None:
        self._service = interface("action_msgs/srv/CancelGoal")
        actions = {skill["name"] for skill in skills.values() if skill["is_action"]}
        self._clients = {
            action: node.ros.create_client(self._service, f"{action}/_action/cancel_goal")
            for action in actions
        }
        self._requests: dict[str, _Request] = {}

    def cancel(self, action: str, identity: str) -> None:
        self.forget(identity)
        self._requests[identity] = _Request(self._clients[action], time.monotonic() + _PERSISTENCE)

    def forget(self, identity: str) -> None:
        request = self._requests.pop(identity, None)
        if request and request.reply is not None:
            request.client.remove_pending_request(request.reply)

    def step(self, now: float) -> None:
        """A cancel can overtake its goal, and the server then says that it knows of none."""
        for identity, request in list(self._requests.items()):
            reply = request.reply
            if now > request.deadline or (
                reply is not None and reply.done() and reply.result().return_code in _AGREED
            ):
                self.forget(identity)
            elif now - request.asked >= _REPEATING:
                if reply is not None:
                    request.client.remove_pending_request(reply)
                message = self._service.Request()
                message.goal_info.goal_id.uuid = list(bytes.fromhex(identity))
                request.asked, request.reply = now, request.client.call_async(message)

    def lacking(self) -> list[str]:
        return [
            f"{action} takes no cancel"
            for action, each in self._clients.items()
            if not each.service_is_ready()
        ]

    def is_settled(self) -> bool:
        return not self._requests
