"""A client of the daemon that runs a program for each goal of a ROS action."""

from collections.abc import Callable, Iterable
from typing import Any

from qsl.errors import Error, suggestion
from runtime.control.jobs import Job
from runtime.daemon.client import Client
from runtime.drivers.ros2.connection import Connection
from runtime.drivers.ros2.offering import ActionServer, Offer, Request

_TURN = 0.05  # seconds


class Offering:
    """Whatever `serve` raises, closing the client then aborts the program."""

    def __init__(
        self, client: Client, job: Job, connection: Connection, offer: Offer, say: Callable[[str], object]
    ) -> None:
        self._client, self._job, self._say = client, job, say
        robot = client.header.robot
        prepared = job.script.module.prepare(job.program, robot)
        program = prepared.program
        self.program = program.name
        _require_among(offer.feedback, ["activity", *robot.sensors, *prepared.variables])
        has_default = {
            parameter.name: default is not None
            for parameter, default in zip(program.parameters, program.defaults, strict=True)
        }
        self._variables = list(prepared.variables)
        self._server = ActionServer(connection, offer, has_default)
        self._server.open()
        self._has_goal = self._is_leaving = False
        self._shown: float | None = None  # the time of the tick that the last feedback told of
        client.follow()

    def serve(self) -> None:
        client = self._client
        while self._has_goal or not self._is_leaving:
            for request in self._server.requests(_TURN):
                self._obey(request)
            if self._has_goal and not client.running:
                self._conclude()
            elif self._has_goal and self._server.is_silent:
                raise Error("the ROS bridge has gone silent, so the goal could not have been cancelled")
            elif self._has_goal:
                self._give_feedback()
            if client.lost:
                raise Error(client.lost)

    def leave(self, request: str, reason: str) -> None:
        """Have `serve` return, once it has made this request. A signal handler may call this."""
        self._is_leaving = True
        if self._has_goal:
            self._client.interrupt(request, reason)

    def _obey(self, request: Request) -> None:
        if request.arguments is not None:
            try:
                self._start(request.arguments, request.is_late)
            except Error as error:
                self._refuse(error)
        elif self._has_goal:
            self._client.cancel("the action's client cancelled it")

    def _start(self, arguments: dict[str, Any], is_late: bool) -> None:
        if is_late or self._is_leaving:
            raise Error("the goal came too late to be started")
        for name, value in arguments.items():
            if value is None:
                raise Error(f"the goal has no value for {name}")
        job = self._job
        self._client.start(self.program, arguments, script=job.script, cleanup_limit=job.cleanup_limit)
        self._has_goal = True
        self._say(f"{self.program}: started")
        if self._is_leaving:
            self._client.stop("acl offer is ending")

    def _conclude(self) -> None:
        report, self._has_goal = self._client.report, False
        assert report is not None
        report = report.despite(self._client.unstopped_goals())
        self._say(report.in_words())
        try:
            self._server.end(report.outcome, report.values)
        except Error as error:
            self._refuse(error)

    def _refuse(self, error: Error) -> None:
        self._say(f"{self.program}: error: {error}")
        self._server.end("error")

    def _give_feedback(self) -> None:
        tick = self._client.latest
        if tick and tick.running and tick.time != self._shown:
            self._shown = tick.time
            variables = {name: tick.variables.get(name.casefold()) for name in self._variables}
            shown = {**tick.readings, "activity": tick.activity, **variables}
            self._server.give_feedback({name: value for name, value in shown.items() if value is not None})


def _require_among(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise Error(
                f"feedback can show activity, a sensor or a variable, not {name}{suggestion(name, known)}"
            )
