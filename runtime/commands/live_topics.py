"""`qsl monitor --ros`: verdicts on live topics, printed and published as diagnostics."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import click

from qsl import Formula
from qsl.monitor import Row
from runtime.commands.monitoring import Interruption, Judge, are_decided, exit_status, finish_all, shown
from runtime.drivers.ros2.connection import Connection
from runtime.drivers.ros2.watching import OWNER, Follower, Message, Watcher

_PUBLISHING = 1.0  # seconds, as is usual for diagnostics
_LEVELS = {True: "OK", False: "ERROR", None: "WARN"}


def watch(
    formulas: Sequence[Formula], python: list[str], sim_time: bool, exit_early: bool, as_json: bool
) -> int:
    """Until Ctrl-C. Gives the exit status."""
    with closing(Connection(python)) as connection:
        watcher = Watcher(connection, [formula.bind for formula in formulas], sim_time)
        pairs = zip(formulas, watcher.followers, strict=True)
        judges = [TopicJudge(formula.name, follower, as_json) for formula, follower in pairs]
        click.echo(f"watching {', '.join(watcher.watched) or 'no topic'}", err=True)
        diagnostics = _Diagnostics(watcher, judges)
        with Interruption() as interruption, suppress(KeyboardInterrupt):
            while not (exit_early and are_decided(judges)):
                with interruption.deferred():
                    for messages, until in watcher.receive():
                        for judge in judges:
                            judge.take(messages, until)
                    diagnostics.publish_if_due()
        try:
            if not (exit_early and are_decided(judges)):
                for judge in judges:
                    judge.end(watcher.unfinished)
                finish_all(judges)
        finally:
            diagnostics.publish_if_due()
    return exit_status(judges)


class TopicJudge(Judge):
    """Each formula has rows of its own: the messages of the topics that it reads."""

    def __init__(self, name: str, follower: Follower, as_json: bool) -> None:
        super().__init__(name, follower.monitor, OWNER, as_json)
        self._follower = follower
        self._rows, self._now = 0, 0.0
        self.take([], 0.0)

    def take(self, messages: Sequence[Message], until: float) -> None:
        for moment, samples in self._follower.rows(messages, until):
            self.step(Row(self._rows, 0, moment, samples))
            self._rows += 1
        self._now = until
        self.reach(Row(max(0, self._rows - 1), 0, until, {}))

    def end(self, last: Sequence[Message]) -> None:
        self.take(last, self._now)
        self.monitor.end(self._now)

    def status(self) -> dict[str, Any]:
        values = self.monitor.values()
        unknown = [name for name, value in values.items() if value != value and name in self._follower.valued]
        if self.said:
            level, message = _LEVELS[self.holds], self.said
        elif unknown:
            level, message = "STALE", f"no value for {', '.join(unknown)}"
        elif stale := self.monitor.stale:
            level, message = "WARN", f"not settled; {stale.signal} fell silent after {stale.time} s"
        else:
            level, message = "OK", "not settled"
        in_words = {name: shown(value) for name, value in values.items()}
        return {"name": f"qsl: {self.name}", "level": level, "message": message, "values": in_words}


class _Diagnostics:
    def __init__(self, watcher: Watcher, judges: Sequence[TopicJudge]) -> None:
        self._watcher, self._judges = watcher, judges
        self._published, self._messages = -math.inf, list[str]()

    def publish_if_due(self) -> None:
        """At once when a status has changed."""
        statuses, now = [judge.status() for judge in self._judges], time.monotonic()
        messages = [status["message"] for status in statuses]
        if messages != self._messages or now - self._published >= _PUBLISHING:
            self._published, self._messages = now, messages
            self._watcher.publish(statuses)
