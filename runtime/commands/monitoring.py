"""How `qsl monitor` prints its verdicts, and ends."""

from __future__ import annotations

import json
import math
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from qsl.errors import Diagnostic, Error
from qsl.report import visible
from qsl.wording import json_value
from runtime.commands.group import NOT_SATISFIED

if TYPE_CHECKING:
    from qsl.monitor import Monitor, Row

_HEADLINES = {True: ("holds", "green"), False: ("fails", "red"), None: ("is unknown", "yellow")}


class Interruption:
    """Ctrl-C and SIGTERM end the input, but never in the middle of a row."""

    def __enter__(self) -> Interruption:
        self._is_deferred = self._has_come = False
        self._handlers = {each: signal.signal(each, self._handle) for each in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for each, handler in self._handlers.items():
            signal.signal(each, handler)

    def _handle(self, *_: object) -> None:
        is_second, self._has_come = self._has_come, True
        if is_second and self._is_deferred:
            raise click.Abort
        if not self._is_deferred:
            raise KeyboardInterrupt

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self._is_deferred = True
        yield
        self._is_deferred = False
        if self._has_come:
            raise KeyboardInterrupt


class Judge:
    """Feeds one formula's monitor, and prints its verdict once."""

    def __init__(self, name: str, monitor: Monitor, source: str, as_json: bool) -> None:
        self.name, self.monitor = name, monitor
        self.holds: bool | None = None
        self.said = ""  # the verdict's line without the name, once it is given
        self._source, self._as_json = source, as_json
        self._row: Row | None = None

    def step(self, row: Row) -> None:
        self._row, monitor = row, self.monitor
        try:
            verdict = monitor.step(row.time, row.samples)
        except Error as error:
            where = f"{self._source}:{row.line}" if row.line else self._source
            raise Error.of(
                each if each.place else Diagnostic(f"{where}: {each.message}") for each in error.diagnostics
            ) from None
        if monitor.waiting and not row.number and not monitor.awaits_an_entry:
            reason = monitor.waiting.diagnostics[0].message
            click.echo(visible(f"note: {self.name} is waiting, as so far {reason}"), err=True)
        if verdict is not None:
            self._say(verdict, row, is_settled=True)

    def reach(self, latest: Row) -> None:
        """Let time pass. `latest` is the last row, with the time now."""
        assert latest.time is not None
        self._row = latest
        if (verdict := self.monitor.reach(latest.time)) is not None:
            self._say(verdict, latest, is_settled=True)

    def finish(self) -> None:
        if self._row is None:
            raise Error(f"{self._source} has no rows of data")
        # Even after an answer, a signal that never came is an error.
        self._say(self.monitor.finish(), self._row, is_settled=False)

    def _say(self, verdict: bool | None, row: Row, is_settled: bool) -> None:
        if self.said:
            return
        values, gap = self.monitor.evidence(), self.monitor.gap() if verdict is None else None
        headline, colour = _HEADLINES[verdict]
        when = f"row {row.number}" if row.time is None else f"{round(row.time, 6)} s (row {row.number})"
        detail = ", ".join(f"{signal} = {shown(value)}" for signal, value in values.items())
        if not is_settled:
            when, detail = f"the end, {when}", gap.description if gap else ""
        circumstances = f"at {when}: {detail}" if detail else f"at {when}"
        self.holds, self.said = verdict, f"{headline} {circumstances}"
        if self._as_json:
            summary = {
                "formula": self.name,
                "holds": verdict,
                "settled": is_settled,
                "row": row.number,
                "time": row.time,
                "line": row.line or None,
                "values": {signal: json_value(value) for signal, value in values.items()},
                "unknown": gap and asdict(gap),
            }
            click.echo(json.dumps(summary))
        else:
            lines = "\n  ".join([circumstances, *(gap.advice() if gap else ())])
            click.echo(f"{click.style(visible(f'{self.name} {headline}'), colour)} {visible(lines)}")


def are_decided(judges: Sequence[Judge]) -> bool:
    return any(judge.holds is False for judge in judges) or all(judge.said for judge in judges)


def exit_status(judges: Sequence[Judge]) -> int:
    return 0 if all(judge.holds for judge in judges) else NOT_SATISFIED


def finish_all(judges: Sequence[Judge]) -> None:
    """One formula's error does not keep the others from their verdicts."""
    problems: list[Diagnostic] = []
    for judge in judges:
        try:
            judge.finish()
        except Error as error:
            problems += [each for each in error.diagnostics if each not in problems]
    if problems:
        raise Error.of(problems)


def shown(value: float | str) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "unknown" if math.isnan(value) else f"{value:.10g}"
