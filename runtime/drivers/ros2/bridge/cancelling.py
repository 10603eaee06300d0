"""Cancels goals by their identities, which any node may do, and asks again until the server has agreed."""

from __future__ import annotations

import math
import time
import uuid
from dataclasses import dataclass
from typing import Any

from .node import PERSISTENCE, BasePart, Node, interface

_AGREED = (0, 3)  # of action_msgs/CancelGoal: no error, and already ended
_REPEATING = 0.2
_PROBING = 0.3


@dataclass
class _Request:
    client: Any
    deadline: float
    asked: float = -math.inf
    reply: Any = None


class Pulse:
    """Whether a server lives, which the middleware may take 20 s to tell: it must refuse to cancel no goal.

    Many a server answers nothing while it works, so silence counts only once it has answered at work.
    """

    def __init__(self, client: Any, earlier: Pulse | None) -> None:
        """`earlier` is that of the server's last goal. A single answer may have come after the work."""
        self._client, self._asked = client, time.monotonic()
        self._replies: list[Any] = []
        self._answers: int = earlier._answers if earlier and earlier._answers > 1 else 0

    def is_lost(self, now: float, patience: float) -> bool:
        """Silence is counted in questions, so that a pause of this process is not held against it."""
        if any(reply.done() for reply in self._replies):
            self.close()
            self._answers += 1
        is_awaited = bool(self._replies) and not self._answers
        if now - self._asked >= _PROBING and not is_awaited:
            self._asked = now
            self._replies.append(_ask(self._client, uuid.uuid4().hex))
        return (len(self._replies) - 1) * _PROBING > patience

    def close(self) -> None:
        while self._replies:
            self._client.remove_pending_request(self._replies.pop())


class Canceller(BasePart):
    def __init__(self, node: Node, skills: dict[str, dict[str, Any]]) -> None:
        service = interface("action_msgs/srv/CancelGoal")
        actions = {skill["name"] for skill in skills.values() if skill["is_action"]}
        self._clients = {
            action: node.ros.create_client(service, f"{action}/_action/cancel_goal") for action in actions
        }
        self._requests: dict[str, _Request] = {}
        self._pulses: dict[str, Pulse] = {}  # each action's latest

    def cancel(self, action: str, identity: str) -> None:
        self.forget(identity)
        self._requests[identity] = _Request(self._clients[action], time.monotonic() + PERSISTENCE)

    def pulse(self, action: str) -> Pulse:
        pulse = self._pulses[action] = Pulse(self._clients[action], self._pulses.get(action))
        return pulse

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
                request.asked, request.reply = now, _ask(request.client, identity)

    def lacking(self) -> list[str]:
        return [
            f"{action} takes no cancel"
            for action, each in self._clients.items()
            if not each.service_is_ready()
        ]

    def is_settled(self) -> bool:
        return not self._requests


def _ask(client: Any, identity: str) -> Any:
    message = client.srv_type.Request()
    message.goal_info.goal_id.uuid = list(bytes.fromhex(identity))
    return client.call_async(message)
