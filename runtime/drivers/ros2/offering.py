"""A ROS action that stands for a program: the goal has its arguments, and the result its values."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from qsl.errors import Error, suggestion
from qsl.traces import fold
from runtime.drivers.driver import LONGEST_STALL
from runtime.drivers.ros2 import fields
from runtime.drivers.ros2.connection import Connection
from runtime.drivers.ros2.layouts import from_bridge, in_full

Values: TypeAlias = list[tuple[fields.Plan, Any]]


@dataclass(frozen=True)
class Offer:
    action: str
    type: str
    fields: Mapping[str, str]  # the goal's, by parameter, where the two names differ
    results: Sequence[str]  # the result's fields for the program's values, in order
    outcome: str | None  # and the one for its outcome
    feedback: Mapping[str, str]  # the feedback's fields, by what they show


class Request(NamedTuple):
    """A goal's arguments, or None to cancel it."""

    arguments: dict[str, Any] | None
    is_late: bool


class ActionServer:
    """`parameters` says of each of the program's whether it has a default."""

    def __init__(self, connection: Connection, offer: Offer, parameters: Mapping[str, bool]) -> None:
        self._connection, self._offer = connection, offer
        self._type = in_full(offer.type, "action")
        if self._type.split("/")[1:-1] != ["action"]:
            raise Error(f"{offer.type!r} is not a type of the form package/action/Name")
        self._goal, self._result, self._feedback = parts = [
            f"{self._type}.{part}" for part in ("Goal", "Result", "Feedback")
        ]
        self._layouts = from_bridge(connection.layouts(parts))
        if self._goal not in self._layouts:
            raise Error(f"ROS's Python has no {self._type}; install or build its package, and source it")
        self._plans = {
            name: fields.reading(self._layouts, self._goal, path)
            for name, path in self._goal_fields(parameters).items()
        }
        for message, paths in ((self._result, offer.results), (self._feedback, offer.feedback.values())):
            for path in paths:
                self._check(message, path)
        if offer.outcome:
            self._values(self._result, offer.outcome, "success")

    def open(self) -> None:
        settings = {"name": self._offer.action, "type": self._type, "fields": self._plans}
        self._connection.set_up("acl", "", False, {"offer": settings}, lambda _: None)

    def requests(self, patience: float) -> list[Request]:
        connection, requests = self._connection, []
        connection.wait(patience)
        for report in connection.reports():
            news = report.get("offer", {})
            is_late = time.monotonic() - connection.local(report["clock"]) > LONGEST_STALL
            requests += [Request(news["goal"], is_late)] if "goal" in news else []
            requests += [Request(None, is_late)] if news.get("cancel") else []
        connection.order({})
        return requests

    @property
    def is_silent(self) -> bool:
        """Then a cancel could not get through."""
        return time.monotonic() - self._connection.heard > LONGEST_STALL

    def give_feedback(self, shown: Mapping[str, Any]) -> None:
        """None is given while a value is missing, since its field would read 0."""
        if self._offer.feedback and all(name in shown for name in self._offer.feedback):
            pairs = self._offer.feedback.items()
            values = [
                each for name, path in pairs for each in self._values(self._feedback, path, shown[name])
            ]
            self._connection.order({"offer": {"feedback": values}})

    def end(self, outcome: str, results: Sequence[Any] = ()) -> None:
        """Raises Error, with the goal still open, if the result cannot be given."""
        offer = self._offer
        if outcome == "success" and len(results) < len(offer.results):
            raise Error(f"the program finished with no value for {offer.results[len(results)]}")
        pairs = [
            *zip(offer.results, results, strict=False),
            *([(offer.outcome, outcome)] if offer.outcome else []),
        ]
        values = [each for path, value in pairs for each in self._values(self._result, path, value)]
        self._connection.order({"offer": {"end": [outcome, values]}})

    def _goal_fields(self, parameters: Mapping[str, bool]) -> dict[str, str]:
        own = {fold(name): name for name in self._layouts[self._goal]}
        given = {fold(name): path for name, path in self._offer.fields.items()}
        for name in self._offer.fields:
            if fold(name) not in map(fold, parameters):
                raise Error(f"the program has no parameter {name}{suggestion(name, parameters)}")
        paths = {name: path for name in parameters if (path := (own | given).get(fold(name)))}
        for name, has_default in parameters.items():
            if name not in paths and not has_default:
                raise Error(
                    f"the goal has no field {name}; give --field {name}=FIELD, "
                    f"from {', '.join(own.values()) or 'none'}"
                )
        return paths

    def _check(self, message: str, path: str) -> None:
        """The field must take one value, or a list of them."""
        try:
            fields.writing(self._layouts, message, f"{path}[0]")
        except Error:
            fields.writing(self._layouts, message, path)

    def _values(self, message: str, path: str, value: Any) -> Values:
        if isinstance(value, list | tuple):
            entries = [(f"{path}[{index}]", entry) for index, entry in enumerate(value)]
            return [each for entry in entries for each in self._values(message, *entry)]
        plan = fields.writing(self._layouts, message, path)
        if problem := fields.unfit(plan, value, rounds=message == self._feedback):
            raise Error(problem)
        return [(plan, value)]
