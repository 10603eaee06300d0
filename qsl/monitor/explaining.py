"""Why a stream's verdict is unknown: its first gap, the share on which the formula held, and the remedies."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from qsl import core
from qsl.core import gaps
from qsl.errors import Error
from qsl.monitor.operators import Tally
from qsl.monitor.pacing import Pacer


@dataclass
class _Stretch:
    """One in which a signal has no value. Times are in microseconds, or None in a stream without them."""

    cause: Literal["silence", "nan", "late"]
    signal: str
    row: int
    start: int | None
    end: int | None = None  # the time of the row that brought a value, or else of the latest
    is_over: bool = False


class Explainer:
    """It is given each row after `monitor`. `tally` runs the formula on every row, as a `Tallied`."""

    def __init__(self, monitor: Pacer, tally: Pacer | None, awaited: Collection[str]) -> None:
        self._monitor, self._tally = monitor, tally
        self._signals = {str(signal.channel): signal for signal in monitor.program.signals}
        self._row = -1
        self._now: int | None = None
        self._late = {name: _Stretch("late", name, 0, None) for name in awaited}
        self._first: _Stretch | None = None  # of the others
        self._sampled: dict[str, int | None] = {}  # when each signal last was
        self._longest_waits = dict.fromkeys(self._signals, 0)

    def step(self, time: float | None, samples: Mapping[str, Any]) -> None:
        self._row, self._now = self._row + 1, None if time is None else round(time * 1e6)
        try:
            if self._tally:
                self._tally.step(time, samples)
        except Error:  # it has too much to remember, which must not cost the verdict
            self._tally = None
        self._note_silence()
        for name, value in self._monitor.values().items():
            if samples.get(name) is None:
                continue
            self._note_sample(name)
            if self._first is None and value != value and self._monitor.is_judging(self._now):
                self._first = _Stretch("nan", name, self._row, self._now)
            elif self._first and self._first.signal == name and value == value and not self._first.is_over:
                self._first.end, self._first.is_over = self._now, True

    def end(self, now: int) -> None:
        self._now = now
        if self._tally:
            self._tally.end(now)

    def _note_silence(self) -> None:
        if self._first is None and (stale := self._monitor.stale):
            self._first = _Stretch("silence", stale.signal, stale.row, round(stale.time * 1e6) + 1)

    def _note_sample(self, name: str) -> None:
        if name not in self._sampled and name in self._late:
            self._late[name].end, self._late[name].is_over = self._now, True
            if not self._row:
                del self._late[name]
        self._longest_waits[name], self._sampled[name] = self._longest_wait(name), self._now

    def _longest_wait(self, name: str) -> int:
        latest = self._sampled.get(name)
        wait = 0 if latest is None or self._now is None else self._now - latest
        return max(self._longest_waits[name], wait)

    def gap(self) -> gaps.Gap:
        """The likeliest cause: the first gap after a signal began, or else the signal that began last."""
        self._note_silence()
        last_to_begin = max(self._late.values(), key=_ending, default=None)
        if (stretch := self._first or last_to_begin) is None:
            description = "a term has no value, such as 0 / 0, a missing entry of a list, or an early `rate`"
            description += "".join(f"; or {reason}" for reason in self._monitor.program.withholdings)
            return gaps.Gap(None, 0, None, description, None, None, self._held(), [])
        if not stretch.is_over:
            stretch.end = self._now
        description = f"{stretch.signal} was first unknown on row {stretch.row}"
        remedies = []
        if stretch.cause == "silence":
            assert stretch.start is not None
            description = f"{stretch.signal} fell silent, and is unknown after {(stretch.start - 1) / 1e6} s"
            remedies.append(self._trusting_longer())
        elif stretch.cause == "late":
            stretch.start = None if self._now is None else int(self._monitor.start)
            remedies.append(gaps.giving_a_default(self._signals[stretch.signal].channel))
        elif remedy := gaps.skipping_nan(self._signals[stretch.signal].channel):
            remedies.append(remedy)
        start, end = (None if each is None else each / 1e6 for each in (stretch.start, stretch.end))
        remedies += self._leaving_out(stretch)
        return gaps.Gap(stretch.signal, stretch.row, start, description, start, end, self._held(), remedies)

    def _held(self) -> float | None:
        if self._tally is None:
            return None
        _, circuit = self._tally.circuit()
        tally = circuit.operators[-1]
        assert isinstance(tally, Tally)
        return tally.share(circuit.at_the_end())

    def _trusting_longer(self) -> str:
        silent = [self._signals[name] for name in self._monitor.gone_stale]
        waits: dict[str, int] = {}
        for signal in silent:
            path = gaps.path_of(signal.channel)
            waits[path] = max(waits.get(path, 0), self._longest_wait(str(signal.channel)))
        takes_the_option = all(map(_follows_the_option, silent))
        return gaps.trusting_longer(
            waits, max(map(self._longest_wait, self._signals)) if takes_the_option else None
        )

    def _leaving_out(self, stretch: _Stretch) -> list[str]:
        """The option that judges the longer part of the stream beside it, if there is one."""
        if stretch.start is None or stretch.end is None or self._now is None:
            return []
        before, after = stretch.start - self._monitor.start, self._now - stretch.end
        if stretch.is_over and after >= before and self._monitor.is_judging(stretch.end):
            return [gaps.judging_only(stretch.end - int(self._monitor.origin), is_after=True)]
        if before > 0:
            return [gaps.judging_only(stretch.start - 1 - int(self._monitor.origin), is_after=False)]
        return []


def _ending(stretch: _Stretch) -> float:
    return (stretch.end or 0) if stretch.is_over else math.inf


def _follows_the_option(signal: core.Signal) -> bool:
    """A signal's own `stale` statement outranks `--stale`."""
    return signal.stale_after == "steady"
