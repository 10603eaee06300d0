"""Several logs on one clock as one: the topics of a file, or the files of `--join`.

A formula's rows are those of the parts that it reads, and its ends those of all parts. Rows of
different parts that have the same time are one row.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from qsl.core.channels import Channel, Column, Entry, Nested, Ragged, Reduced, Reports, Step, Transform
from qsl.errors import Error, Place
from qsl.traces import pace, ties
from qsl.traces.formats.whole import Whole
from qsl.traces.holding import Chained, Link
from qsl.traces.names import Names, fold
from qsl.traces.series import Integers, Series, concatenated
from qsl.traces.trace import Log, Trace


@dataclass(frozen=True, eq=False)
class Part:
    log: Log
    prefix: str = ""
    offset: int = 0  # microseconds that are added to its times
    is_file: bool = False  # so nothing is known after its end, where a topic may only have nothing new

    def prefixed(self, name: str) -> str:
        return f"{self.prefix}.{name.lstrip('/# ')}" if self.prefix else name

    def unprefixed(self, name: str) -> str | None:
        """The part's own name for something under its prefix."""
        head = f"{fold(self.prefix)}." if self.prefix else ""
        return name[len(head) :] if fold(name).startswith(head) else None

    def own_steps(self, steps: Iterable[Step]) -> tuple[Step, ...]:
        return tuple(Step(self.unprefixed(step.list) or step.list, step.choice) for step in steps)

    def read(self, channels: Iterable[Channel]) -> Trace:
        trace = self.log.read(channels)
        if trace.microseconds is None:
            raise Error(trace.why_untimed or f"{self.log.name} has no time; give --time COLUMN or --rate HZ")
        return trace

    @cached_property
    def extent(self) -> tuple[int, int]:
        first, last = self.read([]).extent
        return first + self.offset, last + self.offset


Route = tuple[Part, Channel | None]  # a part and its own channel, or None for its every row


class _MergedNames(Names):
    """`sources` has each signal's parts, with their own names for it."""

    def __init__(self, parts: Sequence[Part], owner: str) -> None:
        self.sources: dict[str, list[tuple[Part, str]]] = defaultdict(list)
        for part in parts:
            for own in part.log.names.all:
                self.sources[part.prefixed(own)].append((part, own))
        super().__init__(
            self.sources, (part.prefixed(own) for part in parts for own in part.log.names.arrays), owner
        )
        self.events = {part.prefixed(own) for part in parts for own in part.log.names.events}
        self.numbered = {part.prefixed(own) for part in parts for own in part.log.names.numbered}
        self.identities = {
            fold(part.prefixed(path)): part.prefixed(key)
            for part in parts
            for path, key in part.log.names.identities.items()
        }
        self._prefixes = list(dict.fromkeys(part.prefix for part in parts))
        self.topics = [prefix for prefix in self._prefixes if prefix]
        self._nested = [part for part in parts if type(part.log.names) is not Names]

    def find(self, name: str, place: Place | None = None) -> str | None:
        """A bag may find a field that it had not listed."""
        if found := super().find(name, place):
            return found
        owners = [
            (part, own)
            for part in self._nested
            if (rest := part.unprefixed(name)) and (own := part.log.names.find(rest, place))
        ]
        if not owners:
            return None
        found = owners[0][0].prefixed(owners[0][1])
        self.sources[found] = owners
        self.arrays |= {found for part, own in owners if own in part.log.names.arrays}
        return found

    def lists(self, name: str) -> tuple[str, ...]:
        owners = self.sources.get(name, [])[:1]
        return tuple(part.prefixed(path) for part, own in owners for path in part.log.names.lists(own))

    def constants(self, name: str) -> Mapping[str, float | str]:
        return next((part.log.names.constants(own) for part, own in self.sources.get(name, [])), {})

    def with_topic(self, name: str) -> list[tuple[Part, str]]:
        """The parts that have such a topic, with their own names for it."""
        rests = ((part, part.unprefixed(name)) for part in self._nested)
        return [(part, rest) for part, rest in rests if rest and part.log.names.is_topic(rest)]

    def is_topic(self, name: str) -> bool:
        return fold(name) in map(fold, self._prefixes) or bool(self.with_topic(name))

    def _overview(self, name: str) -> Sequence[str]:
        while name := name.rpartition(".")[0]:
            if fields := self.within(name):
                return fields
        return self._prefixes if all(self._prefixes) else self.all


class Merged(Log):
    names: _MergedNames

    def __init__(self, name: str, parts: Sequence[Part], notes: Iterable[str] = ()) -> None:
        self.name, self.parts, self.notes = name, parts, tuple(notes)
        self.names = _MergedNames(parts, name)
        self._sources = self.names.sources

    @cached_property
    def extent(self) -> tuple[int, int]:
        return min(part.extent[0] for part in self.parts), max(part.extent[1] for part in self.parts)

    def read(self, channels: Iterable[Channel]) -> Trace:
        wanted: dict[Part, list[Channel]] = defaultdict(list)
        for channel in channels:
            for part, own in self.routes(channel):
                wanted[part] += [own] if own else []
        parts = [part for part in self.parts if part in wanted or not wanted]
        return _Rows(self, {part: part.read(wanted.get(part, [])) for part in parts}).trace()

    def whole(self) -> Trace:
        return Whole(self, self.read([]))

    def routes(self, channel: Channel) -> list[Route]:
        match channel:
            case Column(name):
                return [(part, Column(own)) for part, own in self._sources[self.names.require(name)]]
            case Nested(array, steps):
                found = self._sources[self.names.require(array)]
                return [
                    (part, replace(channel, array=own, steps=part.own_steps(steps))) for part, own in found
                ]
            case Entry(array) | Reduced(array) | Ragged(array):
                found = self._sources[self.names.require(array)]
                return [(part, replace(channel, array=own)) for part, own in found]
            case Reports(group):
                return self._reporting(group)
            case Transform():
                return self._transforming(channel)

    def _reporting(self, group: str) -> list[Route]:
        if topics := self.names.with_topic(group):
            return [(part, Reports(own)) for part, own in topics]
        if found := self.names.find(group):
            return [(part, Reports(own)) for part, own in self._sources[found]]
        folded, names = fold(group), self.names.within(group) or [self.names.require(group)]
        parts = {part: fold(part.prefix) for name in names for part, _ in self._sources[name]}
        return [
            (part, None if len(prefix) >= len(folded) else Reports(folded[len(prefix) :].lstrip(".")))
            for part, prefix in parts.items()
        ]

    def _transforming(self, channel: Transform) -> list[Route]:
        """The parts that have these frames. The topic may be a part's prefix, or start with it."""
        head, _, rest = channel.topic.strip("/").partition("/")
        named = [part for part in self.parts if part.prefix and fold(part.prefix) == fold(head)]
        own = replace(channel, topic=rest and f"/{rest}") if named else channel
        routes: list[Route] = []
        problems = []
        for part in named or self.parts:
            try:
                part.log.read([own]).series(own)
            except Error as error:
                problems.append(error)
            else:
                routes.append((part, own))
        if not routes:
            raise Error.of(note for error in problems[:3] for note in error.diagnostics)
        return routes


class _Rows:
    """Some parts' rows in order of time."""

    def __init__(self, log: Merged, traces: Mapping[Part, Trace]) -> None:
        self._log, self._traces = log, traces
        lanes = self._lanes()
        parts = [part for lane in lanes for part in lane]
        self._times, rows = ties.merge([np.concatenate(list(map(self._own_times, lane))) for lane in lanes])
        ends = np.cumsum([len(traces[part]) for part in parts])
        self._rows = dict(zip(parts, np.split(rows, ends[:-1]), strict=True))
        self._heard_from: dict[Channel, int] = {}
        self._heard_until: dict[Channel, int] = {}
        self._outages: dict[Channel, Integers] = {}

    def _lanes(self) -> list[list[Part]]:
        """Parts that must not share a row: one takes up another's signals at the instant that it ends."""
        lanes: list[list[Part]] = []
        by_end: dict[tuple[str, int], list[Part]] = {}
        for part in self._traces:
            first, last = self._own_times(part)[[0, -1]].tolist()
            signals = [part.prefixed(name) for name in part.log.names.all if name != part.log.time_column]
            lane = next((by_end[signal, first] for signal in signals if (signal, first) in by_end), [])
            if not lane:
                lanes.append(lane)
            lane.append(part)
            by_end |= {(signal, last): lane for signal in signals}
        return lanes

    def _own_times(self, part: Part) -> Integers:
        times = self._traces[part].microseconds
        assert times is not None
        return times + part.offset

    def trace(self) -> Trace:
        log, times = self._log, self._times
        notes = dict.fromkeys([*log.notes, *(note for each in self._traces.values() for note in each.notes)])
        trace = Trace.of(log.name, log.names, len(times), times, self._series, from_file=True, notes=notes)
        first, last = log.extent
        trace.log_ends = min(first, int(times[0])), max(last, int(times[-1]))
        trace.heard_from, trace.heard_until = self._heard_from, self._heard_until
        trace.outages = self._outages
        return trace

    def _series(self, channel: Channel) -> Series:
        pieces, outages = [], []
        for part, own in self._log.routes(channel):
            if part not in self._traces:
                raise Error(f"{channel} is in {part.log.name}, which was not among the parts that were read")
            trace, rows = self._traces[part], self._rows[part]
            series = trace.series(own) if own else Series(np.ones(len(trace)))
            pieces.append(_Piece(part, _moved(series, rows, len(self._times))))
            if own and own in trace.outages:
                outages.append(trace.outages[own] + part.offset)
            if own and own in trace.heard_from and part.extent[0] <= self._log.extent[0] + pace.LATE_START:
                self._heard_from.setdefault(channel, trace.heard_from[own] + part.offset)
            # Latency excuses a signal's last moments in its file, but not the rest of a longer log.
            is_cut_short = part.is_file and part.extent[1] + pace.LATE_START < self._log.extent[1]
            if own and own in trace.heard_until and not is_cut_short:
                self._heard_until[channel] = trace.heard_until[own] + part.offset
        if len(starts := np.concatenate([*outages, self._file_outages(pieces)])):
            self._outages[channel] = starts
        return pieces[0].series if len(pieces) == 1 else self._continued(channel, pieces)

    def _file_outages(self, pieces: list[_Piece]) -> Integers:
        """Soon after the end of each file that no other goes on from."""
        files = [piece for piece in pieces if piece.part.is_file and not piece.is_static]
        extents = np.array([piece.part.extent for piece in files])
        outages = []
        for piece in files:
            end = piece.part.extent[1]
            time = pace.outage_after(end, self._times[piece.samples[-pace.REMEMBERED_SAMPLES :]].tolist())
            if not ((extents[:, 0] <= time) & (extents[:, 1] > end)).any():
                outages.append(time)
        return np.array(outages, np.int64)

    def _continued(self, channel: Channel, pieces: list[_Piece]) -> Series:
        filled = sorted((piece for piece in pieces if len(piece.samples)), key=lambda piece: piece.samples[0])
        if not filled:
            return pieces[0].series
        for earlier, later in pairwise(filled):
            both = f"{earlier.part.log.name} and {later.part.log.name}"
            if (earlier.series.labels is None) != (later.series.labels is None):
                raise Error(f"{channel} is text in only one of {both}")
            overlaps = later.samples[0] <= earlier.samples[-1]
            if overlaps and not isinstance(channel, Reports):
                named = ', and name it: tf(PARENT, CHILD, "NAME")' if isinstance(channel, Transform) else ""
                raise Error(f"{both} both have {channel} at once; give each a prefix, as NAME=FILE{named}")
        whole = concatenated([piece.series.take(piece.samples) for piece in filled])
        assert isinstance(whole, Series)
        return whole.spread(np.concatenate([piece.samples for piece in filled]), len(self._times))


@dataclass(frozen=True)
class _Piece:
    part: Part
    series: Series  # on all rows

    @cached_property
    def samples(self) -> Integers:
        return self.series.sample_rows()

    @property
    def is_static(self) -> bool:
        return isinstance(self.series, Chained) and not self.series.links


def _moved(series: Series, rows: Integers, length: int) -> Series:
    if len(rows) == length:
        return series
    moved = series.spread(rows, length)
    if not isinstance(series, Chained):
        return moved
    latest = np.maximum(np.searchsorted(rows, np.arange(length), "right") - 1, 0)
    is_own = rows[latest] == np.arange(length)
    links = tuple(Link(link.sampled[latest] & is_own, link.used[latest]) for link in series.links)
    values = series.values[latest] if series.interpolated else moved.values
    return replace(series, values=values, sampled=moved.sampled, links=links)
