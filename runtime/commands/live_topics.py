"""`qsl monitor --ros`: verdicts on live topics, printed and published as diagnostics."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import click

from qsl import Formula
from qsl.errors import Diagnostic, Error
from qsl.monitor import Row
from runtime.commands.monitoring import Interruption, Verdicts, shown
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
        judges = [
            _Judge(*pair, as_json)
            for pair in zip((each.name for each in formulas), watcher.followers, strict=True)
        ]
        click.echo(f"watching {', '.join(watcher.watched) or 'no topic'}", err=True)
        diagnostics = _Diagnostics(watcher, judges)
        with Interruption() as interruption, suppress(KeyboardInterrupt):
            while not (exit_early and _is_decided(judges)):
                with interruption.deferred():
                    for messages, until in watcher.receive():
                        for judge in judges:
                            judge.take(messages, until)
                    diagnostics.publish_if_due()
        problems: list[Diagnostic] = []
        for judge in () if exit_early and _is_decided(judges) else judges:
            try:
                judge.finish(watcher.unfinished)
            except Error as error:
                problems += error.diagnostics
        diagnostics.publish_if_due()
    if problems:
        raise Error.of(problems)
    return max(judge.verdicts.status for judge in judges)


class _Judge:
    """One formula. Each has rows of its own."""

    def __init__(self, name: str, follower: Follower, as_json: bool) -> None:
        self._name, self._follower, self._monitors = name, follower, [follower.monitor]
        self.verdicts = Verdicts([name], OWNER, as_json)
        self._rows, self._now = 0, 0.0
        self.take([], 0.0)

    def take(self, messages: Sequence[Message], until: float) -> None:
        for moment, samples in self._follower.rows(messages, until):
            self.verdicts.step(self._monitors, Row(self._rows, 0, moment, samples))
            self._rows += 1
        self._now = until
        self.verdicts.reach(self._monitors, Row(max(0, self._rows - 1), 0, until, {}))

    def finish(self, last: Sequence[Message]) -> None:
        self.take(last, self._now)
        self._follower.monitor.end(self._now)
        self.verdicts.finish()

    def status(self) -> dict[str, Any]:
        monitor = self._follower.monitor
        values = monitor.values()
        if self.verdicts.said:
            verdict, message = self.verdicts.said[0]
            level = _LEVELS[verdict]
        elif unknown := [
            name for name, value in values.items() if value != value and name in self._follower.valued
        ]:
            level, message = "STALE", f"no value for {', '.join(unknown)}"
        elif stale := monitor.stale:
            level, message = "WARN", f"not settled; {stale.signal} fell silent after {stale.time} s"
        else:
            level, message = "OK", "not settled"
        in_words = {name: shown(value) for name, value in values.items()}
        return {"name": f"qsl: {self._name}", "level": level, "message": message, "values": in_words}


def _is_decided(judges: Sequence[_Judge]) -> bool:
    return any(judge.verdicts.status for judge in judges) or all(judge.verdicts.said for judge in judges)


class _Diagnostics:
    def __init__(self, watcher: Watcher, judges: Sequence[_Judge]) -> None:
        self._watcher, self._judges = watcher, judges
        self._published, self._messages = -math.inf, list[str]()

    def publish_if_due(self) -> None:
        """At once when a status has changed."""
        statuses, now = [judge.status() for judge in self._judges], time.monotonic()
        messages = [status["message"] for status in statuses]
        if messages != self._messages or now - self._published >= _PUBLISHING:
            self._published, self._messages = now, messages
            self._watcher.publish(statuses)
