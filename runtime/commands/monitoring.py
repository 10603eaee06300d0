"""How `qsl monitor` prints its verdicts, and ends."""

from __future__ import annotations

import json
import math
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from qsl.errors import Diagnostic, Error
from qsl.wording import in_seconds, json_value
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


class Verdicts:
    def __init__(self, names: Sequence[str], source: str, as_json: bool) -> None:
        self._names, self._source, self._as_json = names, source, as_json
        self.said: dict[
            int, tuple[bool | None, str]
        ] = {}  # each verdict so far, and its line without the name
        self._first_gaps: dict[int, tuple[str, int]] = {}
        self._late: dict[int, str] = {}  # a signal that had no value on the first row
        self._valued: set[tuple[int, str]] = set()
        self._unseen: dict[int, Row] = {}  # the first row, for monitors that had no values on it yet
        self._monitors: Sequence[Monitor] = ()
        self._row: Row | None = None

    @property
    def is_decided(self) -> bool:
        return bool(self.status) or len(self.said) == len(self._names)

    @property
    def status(self) -> int:
        return 0 if all(verdict for verdict, _ in self.said.values()) else NOT_SATISFIED

    def step(self, monitors: Sequence[Monitor], row: Row) -> None:
        self._monitors, self._row = monitors, row
        for index, monitor in enumerate(monitors):
            try:
                verdict = monitor.step(row.time, row.samples)
            except Error as error:
                where = f"{self._source}:{row.line}" if row.line else self._source
                raise Error.of(
                    each if each.place else Diagnostic(f"{where}: {each.message}")
                    for each in error.diagnostics
                ) from None
            if monitor.waiting and not row.number and not monitor.awaits_an_entry:
                reason = monitor.waiting.diagnostics[0].message
                click.echo(f"note: {self._names[index]} is waiting, as so far {reason}", err=True)
            if not (monitor.template or row.number):
                self._unseen[index] = row
            if monitor.template and (unseen := self._unseen.pop(index, None)):
                beginning = monitor.template.start()
                beginning.step(unseen.time, unseen.samples)
                self._note_gap(index, beginning.values(), unseen)
            if index not in self._first_gaps:
                self._note_gap(index, monitor.values(), row)
            if verdict is not None and index not in self.said:
                self._give(index, verdict, row, is_settled=True)

    def reach(self, monitors: Sequence[Monitor], latest: Row) -> None:
        """Let time pass. `latest` is the last row, with the time now."""
        assert latest.time is not None
        self._monitors, self._row = monitors, latest
        for index, monitor in enumerate(monitors):
            if (verdict := monitor.reach(latest.time)) is not None and index not in self.said:
                self._give(index, verdict, latest, is_settled=True)

    def _note_gap(self, index: int, values: dict[str, float | str], row: Row) -> None:
        for name, value in values.items():
            if value == value:
                self._valued.add((index, name))
            elif (index, name) in self._valued:
                self._first_gaps.setdefault(index, (name, row.number))
            else:
                self._late.setdefault(index, name)

    def _cause(self, index: int) -> tuple[str, int, str] | None:
        """The likeliest reason for an unknown verdict: a signal, a row, and the two in words."""
        gap, stale = self._first_gaps.get(index), self._monitors[index].stale
        if stale and (gap is None or stale.row <= gap[1]):
            advice = f"--stale never holds its last value, and --to {in_seconds(stale.until, 's')}"
            words = f"{stale.signal} fell silent, and is unknown after {stale.time} s; {advice} stops there"
            return stale.signal, stale.row, words
        if gap:
            return *gap, f"{gap[0]} was first unknown on row {gap[1]}"
        if late := self._late.get(index):
            return late, 0, f"{late} was first unknown on row 0; if it starts late, give it a `default`"
        return None

    def finish(self) -> None:
        if self._row is None:
            raise Error(f"{self._source} has no rows of data")
        problems: list[Diagnostic] = []
        for index, monitor in enumerate(self._monitors):
            try:
                verdict = monitor.finish()  # even after an answer, a signal that never came is an error
                if index not in self.said:
                    self._give(index, verdict, self._row, is_settled=False)
            except Error as error:
                problems += error.diagnostics
        if problems:
            raise Error.of(problems)

    def _give(self, index: int, verdict: bool | None, row: Row, is_settled: bool) -> None:
        name, values = self._names[index], self._monitors[index].evidence()
        gap = self._cause(index) if verdict is None else None
        headline, colour = _HEADLINES[verdict]
        when = f"row {row.number}" if row.time is None else f"{round(row.time, 6)} s (row {row.number})"
        detail = ", ".join(f"{signal} = {shown(value)}" for signal, value in values.items())
        if not is_settled:
            when, detail = f"the end, {when}", gap[2] if gap else ""
        circumstances = f"at {when}{detail and ': '}{detail}"
        self.said[index] = verdict, f"{headline} {circumstances}"
        if self._as_json:
            summary: dict[str, Any] = {"formula": name, "holds": verdict, "settled": is_settled}
            summary |= {"row": row.number, "time": row.time, "line": row.line or None}
            summary["values"] = {signal: json_value(value) for signal, value in values.items()}
            summary["unknown"] = gap and {"signal": gap[0], "row": gap[1]}
            click.echo(json.dumps(summary))
            return
        click.echo(f"{click.style(f'{name} {headline}', colour)} {circumstances}")


def shown(value: float | str) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "unknown" if math.isnan(value) else f"{value:.10g}"
