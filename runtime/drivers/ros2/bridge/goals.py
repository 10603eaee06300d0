"""Skills, as goals of actions and calls of services.

Orders are {NUMBER: [SKILL, ARGUMENTS]}, for every goal that is wanted. Reports are {"results": {NUMBER:
[OUTCOME, VALUES, WHY]}, "feedback": {NUMBER: {SENSOR: VALUE}}}.
"""

import math
import time
import uuid
from contextlib import suppress
from typing import Any

from rclpy.action import ActionClient, get_action_names_and_types

from .cancelling import Canceller, Pulse
from .graph import hint
from .node import BasePart, Node, interface, quality
from .reading import Unmentioned, read
from .writing import write

_ACCEPTED, _EXECUTING, _SUCCEEDED, _CANCELED = 1, 2, 4, 5  # of action_msgs/GoalStatus
_CANCELLED: list[Any] = ["cancelled", {}, ""]
_LOOKING = 0.1
_STATUS_DELAY = 0.05  # the status that shows a newer goal may come just after our result


class Server:
    """The far end of one skill."""

    def __init__(self, node: Node, settings: dict[str, Any]) -> None:
        self.settings, self._ros = settings, node.ros
        self.name: str = settings["name"]
        self.is_action: bool = settings["is_action"]
        self.statuses: list[Any] = []
        self._kind = interface(settings["type"])
        if self.is_action:
            self.client = ActionClient(node.ros, self._kind, self.name)
            kind = interface("action_msgs/msg/GoalStatusArray")
            node.ros.create_subscription(
                kind, f"{self.name}/_action/status", self._note, quality("latched", 1)
            )
        else:
            self.client = node.ros.create_client(self._kind, self.name)

    def is_ready(self) -> bool:
        return bool(self.client.server_is_ready() if self.is_action else self.client.service_is_ready())

    def absence(self) -> str:
        known = (
            get_action_names_and_types(self._ros)
            if self.is_action
            else self._ros.get_service_names_and_types()
        )
        others = [kind for kind in dict(known).get(self.name, ()) if kind != self.settings["type"]]
        if others:
            return f"{self.name} is a {others[0]}, not a {self.settings['type']}"
        return f"nothing serves {self.name}{hint(self.name, known)}"

    def instances(self) -> set[bytes]:
        """A server that is started again has the same name, and has forgotten our goal."""
        ends = self._ros.get_publishers_info_by_topic(f"{self.name}/_action/status")
        return {bytes(end.endpoint_gid) for end in ends}

    def request(self, arguments: list[Any]) -> Any:
        message = self._kind.Goal() if self.is_action else self._kind.Request()
        for plan, value in [
            *self.settings["constants"],
            *zip(self.settings["fields"], arguments, strict=True),
        ]:
            write(plan, message, value, interface)
        return message

    def _note(self, message: Any) -> None:
        self.statuses = message.status_list


class Goal:
    def __init__(self, server: Server, request: Any) -> None:
        self.server, self.request = server, request
        self.identity = uuid.uuid4().hex
        self.deadline = time.monotonic() + server.settings["timeout"]
        self.reply: Any = None  # the future of the acceptance, or of a service's response
        self.result: Any = None  # the future of an accepted goal's result
        self.instances: set[bytes] = set()
        self.pulse: Pulse | None = None
        self.looked = self.ended = math.inf
        self.withdrawn: list[Any] | None = None  # the answer, unless it succeeds first


class Part(BasePart):
    def __init__(self, node: Node, skills: dict[str, dict[str, Any]]) -> None:
        self._node = node
        self._servers = {name: Server(node, settings) for name, settings in skills.items()}
        self._canceller = Canceller(node, skills)
        self._goals: dict[int, Goal] = {}  # the unanswered ones
        self._highest = 0
        self._results: dict[int, Any] = {}
        self._feedback: dict[int, Any] = {}

    def obey(self, order: dict[str, Any]) -> None:
        wanted = {int(number): call for number, call in order.items()}
        for number, (skill, arguments) in sorted(wanted.items()):
            if number > self._highest:
                self._highest, server = number, self._servers[skill]
                self._goals[number] = Goal(server, server.request(arguments))
        for number in self._goals.keys() - wanted.keys():
            self._withdraw(self._goals[number], _CANCELLED)
        if self._node.expired:
            self.halt()

    def halt(self) -> None:
        for goal in self._goals.values():
            self._withdraw(goal, ["aborted", {}, "the bridge cancelled it when commands ceased"])

    def step(self, now: float) -> None:
        for number, goal in list(self._goals.items()):
            if answer := self._advance(number, goal, now):
                self._results[number] = answer
                del self._goals[number]
                if goal.pulse:
                    goal.pulse.close()
                self._declare()
        self._canceller.step(now)

    def report(self) -> Any:
        news = {"results": self._results, "feedback": self._feedback}
        self._results, self._feedback = {}, {}
        return news if any(news.values()) else None

    def lacking(self) -> list[str]:
        absent = [server.absence() for server in self._servers.values() if not server.is_ready()]
        return list(dict.fromkeys(absent)) or self._canceller.lacking()

    def is_settled(self) -> bool:
        return self._canceller.is_settled()

    def _withdraw(self, goal: Goal, answer: list[Any]) -> None:
        if not goal.withdrawn and goal.reply is not None and goal.server.is_action:
            self._canceller.cancel(goal.server.name, goal.identity)
        goal.withdrawn = goal.withdrawn or answer

    def _declare(self, *more: Goal) -> None:
        sent = [goal for goal in self._goals.values() if goal.reply is not None and goal.server.is_action]
        self._node.liabilities["goals"] = [[goal.server.name, goal.identity] for goal in (*sent, *more)]
        self._node.tell_standby()

    def _advance(self, number: int, goal: Goal, now: float) -> list[Any] | None:
        """The goal's answer, once it has one."""
        server = goal.server
        if goal.reply is None:
            if goal.withdrawn:
                return goal.withdrawn
            if server.is_ready():
                self._send(number, goal)
            elif now > goal.deadline:
                return ["rejected", {}, server.absence()]
            return None
        if not goal.reply.done():
            return self._give_up(goal) if now > goal.deadline else None
        if not server.is_action:
            response = goal.reply.result()
            has_failed = getattr(response, "success", None) is False
            return _answer("failure" if has_failed else "success", server, response)
        if not goal.reply.result().accepted:
            self._canceller.forget(goal.identity)
            return ["rejected", {}, f"{server.name} rejected the goal"]
        return self._follow(goal, now)

    def _send(self, number: int, goal: Goal) -> None:
        server = goal.server
        if not server.is_action:
            goal.reply = server.client.call_async(goal.request)
            return

        def take_feedback(message: Any) -> None:
            self._feedback.setdefault(number, {}).update(
                _values(server.settings["feedback"], message.feedback)
            )

        self._declare(goal)
        self._node.lent.update(server.settings["topics"])
        identity = interface("unique_identifier_msgs/msg/UUID")(uuid=list(bytes.fromhex(goal.identity)))
        goal.reply = server.client.send_goal_async(goal.request, take_feedback, identity)

    def _give_up(self, goal: Goal) -> list[Any]:
        server = goal.server
        if server.is_action:
            self._withdraw(goal, _CANCELLED)
            # It may yet be accepted, however late.
            goal.reply.add_done_callback(lambda _: self._canceller.cancel(server.name, goal.identity))
        else:
            server.client.remove_pending_request(goal.reply)
        return ["aborted", {}, f"{server.name} did not answer in {server.settings['timeout']:g} s"]

    def _follow(self, goal: Goal, now: float) -> list[Any] | None:
        server = goal.server
        if goal.result is None:
            goal.result, goal.looked = goal.reply.result().get_result_async(), -math.inf
            if goal.withdrawn:
                self._canceller.cancel(server.name, goal.identity)
        if goal.result.done():
            goal.ended = min(goal.ended, now)
            return self._conclude(goal, now)
        if now - goal.looked >= _LOOKING:
            goal.looked, instances = now, server.instances()
            goal.instances = goal.instances or instances
            goal.pulse = goal.pulse or self._canceller.pulse(server.name)
            if not goal.instances & instances or goal.pulse.is_lost(now, server.settings["timeout"]):
                self._withdraw(goal, _CANCELLED)  # in case only the network has
                self._node.abandoned.update(server.settings["topics"])
                return ["aborted", {}, f"the server of {server.name} has gone"]
        return None

    def _conclude(self, goal: Goal, now: float) -> list[Any] | None:
        self._canceller.forget(goal.identity)
        response, server = goal.result.result(), goal.server
        if response.status == _SUCCEEDED:
            return _answer("success", server, response.result)
        if goal.withdrawn:
            return goal.withdrawn
        if response.status == _CANCELED or self._is_superseded(goal):
            return _answer("preempted", server, response.result)
        return _answer("aborted", server, response.result) if now - goal.ended > _STATUS_DELAY else None

    def _is_superseded(self, goal: Goal) -> bool:
        """Nav2 aborts a goal when it takes another client's."""
        ours, accepted = {each.identity for each in self._goals.values()}, goal.reply.result().stamp
        return any(
            each.status in (_ACCEPTED, _EXECUTING)
            and bytes(each.goal_info.goal_id.uuid).hex() not in ours
            and (each.goal_info.stamp.sec, each.goal_info.stamp.nanosec) > (accepted.sec, accepted.nanosec)
            for each in goal.server.statuses
        )


class Heir(Canceller):
    def __init__(self, node: Node, skills: dict[str, dict[str, Any]]) -> None:
        super().__init__(node, skills)
        self._inherited: list[list[str]] = []

    def inherit(self, goals: list[list[str]]) -> None:
        self._inherited = goals

    def halt(self) -> None:
        for action, identity in self._inherited:
            self.cancel(action, identity)


def _answer(outcome: str, server: Server, message: Any) -> list[Any]:
    why = getattr(message, "error_msg", "") or getattr(message, "message", "")
    values = {
        name: value
        for name, value in _values(server.settings["results"], message).items()
        if value is not None
    }
    return [outcome, values, why if isinstance(why, str) else ""]


def _values(plans: dict[str, Any], message: Any) -> dict[str, Any]:
    values = {}
    for name, plan in plans.items():
        with suppress(Unmentioned):
            values[name] = read(plan, message)
    return values
