"""A bag as a log: its rows are the messages of the topics that are read, and its ends those of all topics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from qsl.core.channels import Channel, Column, Reduced, Reports, Transform
from qsl.errors import Error, Place
from qsl.traces import timeaxis
from qsl.traces.columns import compute, signals_read
from qsl.traces.formats.bags import clocks, runs, transforms
from qsl.traces.formats.bags.files import Files
from qsl.traces.formats.bags.topics import Topic, Want, load, topic_of
from qsl.traces.names import Names, fold
from qsl.traces.series import Integers, Rows, Series, Stored, concatenated
from qsl.traces.trace import Log, Source, Trace


class _BagNames(Names):
    """Says why a topic that cannot be decoded has no fields, and lists topics in place of columns."""

    problems: Mapping[str, str]
    topics: Sequence[str]
    events: Collection[str]  # the topics that have no fields

    def _overview(self, name: str) -> Sequence[str]:
        """The fields of the longest start of the name that the bag has, or else its topics."""
        while name := name.rpartition(".")[0]:
            if fields := self.within(name):
                return fields
        return self.topics

    def require(self, name: str, place: Place | None = None) -> str:
        if self.find(name) is None:
            for topic, problem in self.problems.items():
                if fold(name).startswith(f"{fold(topic)}."):
                    raise Error(f"cannot read {topic} of {self.owner}: {problem}", place)
        return super().require(name, place)


class Bag:
    def __init__(self, path: Path, name: str, clock: str, files: Files | None = None) -> None:
        self.name, self.clock = name, clock
        self._files = files or Files(path, name)
        self.notes, self.is_truncated = tuple(self._files.notes), bool(self._files.notes)
        streams = dict.fromkeys(
            stream for storage in self._files.storages for stream in storage.streams.values()
        )
        if not streams:
            raise Error(f"{name} is {'truncated before its first message' if self.is_truncated else 'empty'}")
        self._topics = {
            stream: topic_of(stream, path if path.is_dir() else path.parent) for stream in streams
        }
        self.topics = sorted(self._topics.values(), key=lambda topic: topic.name)
        self.sources = _sources(self.topics)
        arrays = [
            name for name, [(topic, field), *_] in self.sources.items() if field and topic.fields[field][1]
        ]
        self.names = _BagNames(self.sources, arrays, name)
        self.names.problems = {topic.name: topic.problem for topic in self.topics if topic.problem}
        self.names.events = {name for name, [(_, field), *_] in self.sources.items() if field is None}
        self.names.topics = list(dict.fromkeys(topic.name for topic in self.topics))

    def read(self, channels: Iterable[Channel]) -> Trace:
        self._files.check_clock()
        wants = self.wants(channels)
        return _Messages(self, wants or {topic: set() for topic in self.topics}).trace()

    @cached_property
    def ends(self) -> list[int]:
        return [time for storage in self._files.storages for time in storage.ends()]

    def whole(self) -> Trace:
        return _WholeBag(self, self.read([]))

    def split(self, column: str) -> Mapping[str, Log]:
        return runs.split(
            self, self._files, column, lambda files, name: Bag(files.path, name, self.clock, files)
        )

    def wants(self, channels: Iterable[Channel]) -> dict[Topic, set[Want]]:
        wants: dict[Topic, set[Want]] = defaultdict(set)
        for channel in channels:
            if isinstance(channel, Transform):
                for topic in self.transform_topics(channel):
                    wants[topic].update(transforms.FIELDS)
            elif isinstance(channel, Reports):
                for topic in self.reporting(channel):
                    wants[topic].update()
            else:
                for signal in signals_read(channel, self.names):
                    for topic, field in self.sources[signal]:
                        if topic.problem:
                            raise Error(f"cannot read {topic.name} of {self.name}: {topic.problem}")
                        wants[topic].update([_want(channel, topic, field)] if field else [])
        return wants

    def reporting(self, channel: Reports) -> list[Topic]:
        """The topic of that name if there is one, leaving out those beneath it."""
        return [topic for topic in self.topics if fold(topic.name) == fold(channel.group)] or list(
            {topic: None for signal in signals_read(channel, self.names) for topic, _ in self.sources[signal]}
        )

    def transform_topics(self, channel: Transform) -> list[Topic]:
        found = [
            topic
            for topic in self.topics
            if topic.name.strip("/") in transforms.TOPICS and topic.fields.keys() >= set(transforms.FIELDS)
        ]
        if not found:
            raise Error(f"{channel} needs /tf or /tf_static, and {self.name} has neither")
        return found

    def load(self, wants: Mapping[Topic, set[Want]]) -> None:
        load(self._files.storages, self._topics, wants, self.name)


def _sources(topics: Iterable[Topic]) -> dict[str, list[tuple[Topic, str | None]]]:
    """Each signal's topic and field. It has several where publishers' definitions differ at all."""
    sources: dict[str, list[tuple[Topic, str | None]]] = {}
    for topic in topics:
        for signal, field in topic.signals().items():
            if any(not _alike(topic, field, *other) for other in sources.get(signal, ())):
                signal = f"{topic.name}.{field}" if field else topic.name
                signal += f" ({topic.stream.type})" if signal in sources else ""
            sources.setdefault(signal, []).append((topic, field))
    return sources


def _alike(topic: Topic, field: str | None, other: Topic, other_field: str | None) -> bool:
    def kind(topic: Topic, field: str | None) -> object:
        return field and (topic.fields[field][0].dtype == "string", topic.fields[field][1])

    return fold(topic.name) == fold(other.name) and kind(topic, field) == kind(other, other_field)


def _want(channel: Channel, topic: Topic, field: str) -> Want:
    leaf, repeated = topic.fields[field]
    reducible = isinstance(channel, Reduced) and repeated and leaf.dtype != "string"
    return replace(channel, array=field) if isinstance(channel, Reduced) and reducible else field


class _Messages:
    """Some topics' messages, merged in order of time."""

    def __init__(self, bag: Bag, wants: dict[Topic, set[Want]]) -> None:
        self._bag, self._notes = bag, list(bag.notes)
        topics = list(wants)
        if bag.clock == "header":
            for topic in topics:
                wants[topic].update(clocks.stamp_fields(topic))
        bag.load(wants)
        stamps = [topic.logged for topic in topics]
        ends = [*bag.ends, *(int(end(times)) for times in stamps if len(times) for end in (np.min, np.max))]
        if not ends:
            raise Error(f"{bag.name} has no messages{' in its intact part' if bag.is_truncated else ''}")
        first, last = min(ends), max(ends)
        self._topic_ends: dict[Topic, int] = {}
        self._heard_until: dict[Channel, int] = {}
        if bag.clock == "header":
            stamps, _, notes = clocks.header_times(topics, bag.name)
            self._topic_ends = {
                topic: int(timeaxis.scaled(clocks.own_span(topic, times, first, last)[1], 1))
                for topic, times in zip(topics, stamps, strict=True)
                if len(times) and not transforms.is_static(topic)
            }
            first, last = clocks.header_span(topics, stamps, first, last)
            self._notes += notes
        self._ends = int(timeaxis.scaled(first, 1)), int(timeaxis.scaled(last, 1))
        merged = np.concatenate(stamps)
        order = np.lexsort((np.concatenate([topic.order for topic in topics]), merged))
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        self._rows = dict(zip(topics, np.split(rows, np.cumsum(list(map(len, stamps)))[:-1]), strict=True))
        merged = merged[order] if len(merged) else np.array([first])  # a trace needs a row
        self._times: Integers = timeaxis.scaled(merged, 1)
        self._poses: dict[tuple[str, str], dict[str, Series]] = {}

    def trace(self) -> Trace:
        bag = self._bag
        trace = Trace.of(
            bag.name,
            bag.names,
            len(self._times),
            self._times,
            self._series,
            from_file=True,
            notes=self._notes,
        )
        trace.log_ends, trace.heard_until = self._ends, self._heard_until
        return trace

    def _series(self, channel: Channel) -> Series:
        bag, length = self._bag, len(self._times)
        wants = bag.wants([channel])
        if unread := wants.keys() - self._rows.keys():
            raise Error(
                f"{channel} is on {unread.pop().name}, which was not among the topics read from {bag.name}"
            )
        bag.load(wants)
        if ends := [self._topic_ends[topic] for topic in wants if topic in self._topic_ends]:
            self._heard_until[channel] = max(ends)
        if isinstance(channel, Transform):
            frames = (channel.parent, channel.child)
            if frames not in self._poses:
                tree = transforms.Tree([(topic, self._rows[topic]) for topic in wants], self._times, bag.name)
                self._poses[frames] = tree.pose(*frames)
            return self._poses[frames][channel.part]
        rows = np.concatenate([self._rows[topic] for topic in wants])
        if isinstance(channel, Reports):
            return Series(np.ones(len(rows))).spread(rows, length)
        stored = [self._stored(channel, signal) for signal in signals_read(channel, bag.names)]
        if len({len(one) for one in stored}) > 1:
            raise Error(f"{channel}: the array and its names are not in the same messages")
        is_reduced = (
            isinstance(channel, Reduced)
            and channel.array in bag.names.arrays
            and isinstance(stored[0], Series)
        )
        return compute(Column(str(channel)) if is_reduced else channel, stored).spread(rows, length)

    def _stored(self, channel: Channel, signal: str) -> Stored:
        return concatenated(
            [
                topic.values[_want(channel, topic, field)] if field else Series(np.ones(len(topic.logged)))
                for topic, field in self._bag.sources[signal]
            ]
        )


class _WholeBag(Trace):
    """Every message of a bag, or some of them. A formula still sees only those of its own topics."""

    def __init__(self, bag: Bag, rows: Trace, is_all: bool = True) -> None:
        vars(self).update(vars(rows))
        self.bag, self._is_all = bag, is_all

    def take(self, rows: Rows, name: str, source: Source | None = None) -> Trace:
        return _WholeBag(self.bag, super().take(rows, name, source), is_all=False)

    def read(self, channels: Iterable[Channel]) -> Trace:
        if self._is_all:
            return self.bag.read(channels)
        channels = list(channels)
        seen = np.full(len(self), not channels)
        wants = self.bag.wants(channels)
        self.bag.load(wants)
        for channel in [*channels, *(Reports(topic.name) for topic in wants)]:
            sampled = self.series(channel).sampled
            if not isinstance(channel, Transform):
                seen |= True if sampled is None else sampled
        seen[0] |= not seen.any()  # a trace needs a row
        trace = Trace.take(self, np.flatnonzero(seen), self.name)
        trace.log_ends = self.extent
        return trace
