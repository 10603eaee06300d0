"""A log of topics whose messages were written in turn: its clock, and its runs."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.core.channels import Channel, Column, Reports
from qsl.errors import Error
from qsl.traces import exact, leaps, timeaxis
from qsl.traces.columns import Layout
from qsl.traces.formats.merged import Merged, Part
from qsl.traces.formats.rotation import truncation_note
from qsl.traces.series import Integers, Series, Stored, from_python, text_series
from qsl.traces.trace import Log, Trace, part_name

PARAMETERS = "parameters"
_RESET = 1_000_000  # microseconds by which a topic's time goes back


@dataclass(eq=False)
class Topic(Log):
    """The messages of one kind from one source. It is a log itself, with its fields as signals."""

    name: str
    times: Integers  # in microseconds
    places: Integers  # rise with the order of writing, across topics
    fields: Sequence[str]
    decode: Callable[[str], NDArray[Any] | Stored]  # a field's value in every message
    texts: Collection[str] = ()
    lists: Collection[str] = ()
    notes: tuple[str, ...] = ()
    kept: Integers | None = None  # the messages of one run

    def __post_init__(self) -> None:
        self._layout = Layout(self.fields, self.lists, self.name)
        self.names = self._layout.names
        self._stored: dict[str, Stored | Error] = {}

    @cached_property
    def messages(self) -> Integers:
        """In order of time."""
        kept = np.arange(len(self.times)) if self.kept is None else self.kept
        return kept[np.argsort(self.times[kept], kind="stable")]

    def read(self, channels: Iterable[Channel]) -> Trace:
        times = self.times[self.messages]
        trace = Trace.of(
            self.name, self.names, len(times), times, self._series, from_file=True, notes=self.notes
        )
        if self.name == PARAMETERS:  # a parameter that stops changing has not gone silent
            trace.heard_until = {Column(self.fields[0]): int(times[-1])}
        return trace

    def _series(self, channel: Channel) -> Series:
        if isinstance(channel, Reports):
            return Series(np.ones(len(self.messages)))
        for field in self._layout.needs(channel):
            if field not in self._stored:
                values, what = self.decode(field), f"{self.name}.{field}"
                refusal = exact.refusal(field, values, what)
                self._stored[field] = refusal or from_python(values, what).take(self.messages)
        return self._layout.series(self._stored, self.times[self.messages], channel)


def parameters(settings: Iterable[tuple[str, int, int, float]]) -> list[Topic]:
    """A topic for each parameter, from its name, time, place and value whenever it was logged."""
    changes: dict[str, list[tuple[int, int, float]]] = {}
    for name, time, place, value in settings:
        known = changes.setdefault(name, [])
        if not known or known[-1][2] != value or time < known[-1][0]:
            known.append((time, place, value))
    return [
        _parameter(name, *map(np.array, zip(*known, strict=True))) for name, known in changes.items() if name
    ]


def _parameter(name: str, times: Integers, places: Integers, values: NDArray[Any]) -> Topic:
    return Topic(PARAMETERS, times, places, [name], lambda _: values)


def terminated(rows: Iterable[bytes]) -> Series:
    """Strings that end at their first zero byte."""
    return text_series(row.partition(b"\0")[0].decode(errors="replace") for row in rows)


def instance_name(topic: str, instance: object) -> str:
    return f"{topic}_{instance}" if instance else topic


def gathered(data: NDArray[np.uint8], starts: Integers, kind: Any) -> NDArray[Any]:
    """The value of this type at each of these offsets."""
    size = np.dtype(kind).itemsize
    values: NDArray[Any] = np.lib.stride_tricks.sliding_window_view(data, size)[starts].view(kind)
    return values[:, 0]


def loss_notes(name: str, is_truncated: bool, is_damaged: bool) -> list[str]:
    notes = [truncation_note(name)] if is_truncated else []
    if is_damaged:
        notes.append(f"{name} is damaged; bytes that are not a message were skipped")
    return notes


@contextmanager
def through_library(name: str, format: str) -> Iterator[None]:
    """These libraries print their warnings, and raise anything at all on a damaged file."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except (Error, OSError, MemoryError):
        raise
    except Exception as error:
        raise Error(f"cannot read {name} as {format}: {error}") from None


@dataclass(frozen=True)
class _Jump:
    topic: Topic
    message: int
    place: int
    before: int
    after: int


class Flight(Merged):
    def __init__(self, name: str, topics: Iterable[Topic], notes: Sequence[str]) -> None:
        self.topics = sorted((topic for topic in topics if len(topic.times)), key=lambda topic: topic.name)
        if all(topic.name == PARAMETERS for topic in self.topics):
            raise Error(f"{name} has no messages{' in its intact part' if notes else ''}")
        super().__init__(name, [Part(topic, topic.name) for topic in self.topics], notes)

    @cached_property
    def extent(self) -> tuple[int, int]:
        times = np.concatenate([_kept(topic, topic.times) for topic in self.topics])
        return int(times.min()), int(times.max())

    def read(self, channels: Iterable[Channel]) -> Trace:
        self.check_clock()
        return super().read(channels)

    def split(self, column: str) -> Mapping[str, Log]:
        by_resets = column == leaps.RESETS and self.names.find(column) is None
        if not by_resets and not self._jumps:
            return super().split(column)
        runs = {
            str(number): self._run(part_name(self.name, "run", str(number)), *ends)
            for number, ends in enumerate(pairwise([-np.inf, *self._cuts(), np.inf]), 1)
        }
        if by_resets:
            return runs
        return {
            f"{value} (run {label})": part
            for label, run in runs.items()
            for value, part in run.split(column).items()
        }

    def _run(self, name: str, start: float, end: float) -> Flight:
        topics = [
            replace(topic, kept=kept)
            for topic in self.topics
            if len(kept := np.flatnonzero((topic.places >= start) & (topic.places < end)))
        ]
        return Flight(name, topics, self.notes)

    def check_clock(self) -> None:
        for jump in self._jumps[:1]:
            step = leaps.jump(jump.before / 1e6, jump.after / 1e6)
            raise Error(f"{self.name}, message {jump.message} of {jump.topic.name}: {step}{leaps.SPLIT_HINT}")
        if self.extent[1] > timeaxis.LATEST or self.extent[0] < 0:
            raise Error(f"{self.name} has times that are out of range")

    @cached_property
    def _jumps(self) -> list[_Jump]:
        """Where a topic's time goes back, and each topic's first message after a leap of the whole log."""
        crossings = []
        if self.extent[1] - self.extent[0] > 10**10:  # or it is too short to need the sort
            merged = np.sort(np.concatenate([_kept(topic, topic.times) for topic in self.topics]))
            crossings = merged[leaps.find_leaps(merged) - 1].tolist()
        found = []
        for topic in self.topics:
            if len(topic.times) == 1 and not crossings:  # as most parameters are
                continue
            times, places = _kept(topic, topic.times), _kept(topic, topic.places)
            steps = [(at + 1, times[at]) for at in np.flatnonzero(times[:-1] - times[1:] > _RESET).tolist()]
            for last in crossings:
                steps += [(at, last) for at in np.flatnonzero(times > last)[:1].tolist()]
            found += [_Jump(topic, at, int(places[at]), int(before), int(times[at])) for at, before in steps]
        return sorted(found, key=lambda jump: jump.place)

    def _cuts(self) -> list[int]:
        """Each run starts after the last message on the old clock, before any topic has shown the jump."""
        places = np.concatenate([topic.places for topic in self.topics])
        order = np.argsort(places, kind="stable")
        places, times = places[order], np.concatenate([topic.times for topic in self.topics])[order]
        cuts: list[int] = []
        for jump in self._jumps:
            is_reset = jump.after < jump.before
            earlier = jump.topic.places[jump.message - 1] if jump.message else -1
            if cuts and is_reset and earlier < cuts[-1]:
                continue  # another topic has shown this one
            start, end = np.searchsorted(places, [cuts[-1] if cuts else -1, jump.place])
            halfway = (jump.before + jump.after) // 2
            old = np.flatnonzero((times[start:end] > halfway) == is_reset)
            if len(old):
                cuts.append(int(places[start + old[-1] + 1]))
        return cuts


def _kept(topic: Topic, values: Integers) -> Integers:
    return values if topic.kept is None else values[topic.kept]
