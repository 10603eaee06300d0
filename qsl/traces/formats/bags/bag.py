"""A bag as a log: its rows are the messages of the topics that are read, and its ends those of all topics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from qsl.core.channels import Channel, Entry, Nested, Ragged, Reduced, Reports, Transform
from qsl.errors import Error
from qsl.traces import arrays, timeaxis
from qsl.traces.columns import compute, signals_read
from qsl.traces.formats.bags import clocks, layout, links, runs, transforms
from qsl.traces.formats.bags.files import Files
from qsl.traces.formats.bags.messages.fields import Lengths, Position
from qsl.traces.formats.bags.names import Source, TopicNames
from qsl.traces.formats.bags.rows import Timing
from qsl.traces.formats.bags.storage import Stream
from qsl.traces.formats.bags.topics import Topic, Want, end_to_end, load, topic_of
from qsl.traces.formats.whole import Whole
from qsl.traces.names import fold
from qsl.traces.series import Array, Series, Stored
from qsl.traces.trace import Log, Trace

_FIRST_MESSAGES = 100  # show the fields of a JSON topic that has no schema, until another is asked for


class Bag(Log):
    names: TopicNames

    def __init__(self, files: Files, clock: str) -> None:
        path, name = files.path, files.name
        self._files, self.name, self.clock = files, name, clock
        self.notes, self.is_truncated = tuple(files.notes), bool(files.notes)
        streams = dict.fromkeys(
            stream for storage in self._files.storages for stream in storage.streams.values()
        )
        if not streams:
            raise Error(f"{name} is {'truncated before its first message' if self.is_truncated else 'empty'}")
        stored = {stream.topic for stream in streams}
        declared = (Stream(topic, kind, "cdr", b"") for topic, kind in layout.empty_topics(path))
        streams |= dict.fromkeys(stream for stream in declared if stream.topic not in stored)
        self._topics = {
            stream: topic_of(stream, path if path.is_dir() else path.parent) for stream in streams
        }
        self.topics = sorted(self._topics.values(), key=lambda topic: topic.name)
        self._unsurveyed = [topic for topic in self.topics if topic.stream.encoding == "json"]
        for topic in self._unsurveyed:
            if not topic.fields:
                topic.survey(self._files.storages, _FIRST_MESSAGES)
        self.names = TopicNames(self.topics, name, self._survey)

    @property
    def sources(self) -> dict[str, list[Source]]:
        return self.names.sources

    def _survey(self, name: str | None = None) -> None:
        """Find every field of the JSON topics that this name may lie in, or of all."""
        found = [
            topic
            for topic in self._unsurveyed
            if name is None or fold(name).startswith(f"{fold(topic.name)}.")
        ]
        for topic in found:
            topic.survey(self._files.storages)
            self._unsurveyed.remove(topic)
        if found:
            self.names.update()

    def read(self, channels: Iterable[Channel]) -> Trace:
        self._files.check_clock()
        channels = list(channels)
        messages = _Messages(self, self._files.ends, channels)
        return messages.without_postdated(messages.trace(), channels)

    def whole(self) -> Trace:
        self._survey()
        return _WholeBag(self, self.read([]))

    def split(self, column: str) -> Mapping[str, Log]:
        return runs.split(self, self._files, column, lambda files: Bag(files, self.clock))

    def wants(self, channels: Iterable[Channel]) -> dict[Topic, set[Want]]:
        wants: dict[Topic, set[Want]] = defaultdict(set)
        for channel in channels:
            if isinstance(channel, Transform):
                for topic in links.topics_for(channel, self.topics, self.name):
                    wants[topic].update(links.own_fields(topic))
            elif isinstance(channel, Reports):
                for topic in self.names.reporting(channel):
                    wants.setdefault(topic, set())
            else:
                for signal in signals_read(channel, self.names):
                    for topic, field in self.sources[signal]:
                        if problem := topic.problem or (field and topic.fields[field].value.problem):
                            raise Error(
                                f"cannot read {signal if field else topic.name} of {self.name}: {problem}"
                            )
                        wants[topic].update([] if field is None else _wants(channel, topic, field))
        return wants

    def load(self, wants: Mapping[Topic, set[Want]]) -> None:
        load(self._files.storages, self._topics, wants, self.name)


def _wants(channel: Channel, topic: Topic, field: str) -> list[Want]:
    """What to decode for a channel. An entry comes with the array's lengths, which show if it ever exists."""
    leaf = topic.fields[field]
    if isinstance(channel, Nested | Ragged) and len(leaf.lists) > 1:
        return topic.nested_wants(field)
    if isinstance(channel, Reduced) and leaf.lists and not leaf.value.is_text:
        return [replace(channel, array=field)]
    if (
        isinstance(channel, Entry)
        and isinstance(channel.key, int)
        and len(leaf.lists) == 1
        and not channel.flat
    ):
        return [Position(field, channel.key), Lengths(field, 0)]
    return [field]


class _Messages:
    """Some topics' messages, merged in order of time."""

    def __init__(self, bag: Bag, file_ends: list[int], channels: list[Channel]) -> None:
        wants = bag.wants(channels) or {topic: set() for topic in bag.topics}
        self._bag, topics = bag, list(wants)
        clock = clocks.clock_topic(bag.topics, bag.name) if bag.clock == "sim" else None
        if clock:
            wants.setdefault(clock, set()).update(clocks.stamp_fields(clock))
        if bag.clock == "header":
            for topic in topics:
                wants[topic].update(clocks.stamp_fields(topic))
        bag.load(wants)
        ends = [
            *file_ends,
            *(int(end(topic.logged)) for topic in topics if len(topic.logged) for end in (np.min, np.max)),
        ]
        if not ends:
            raise Error(f"{bag.name} has no messages{' in its intact part' if bag.is_truncated else ''}")
        poses = [channel for channel in channels if isinstance(channel, Transform)]
        trees = [topic for topic in bag.wants(poses) if topic not in bag.wants(set(channels) - set(poses))]
        frames = [frame for pose in poses for frame in (pose.parent, pose.child)]
        # Other links may be stamped by other clocks.
        self._parts = links.above(frames, trees) if trees and bag.clock == "header" else {}
        topics = [self._parts.get(topic, topic) for topic in topics]
        self._timing = Timing(topics, (min(ends), max(ends)), bag.clock == "header", clock, bag.name)
        self._rows, self._times = self._timing.rows, self._timing.times
        self._notes = [*bag.notes, *self._timing.notes, *filter(None, map(links.ignored_note, trees))]
        self._heard_from: dict[Channel, int] = {}
        self._heard_until: dict[Channel, int] = {}
        self._poses: dict[Transform, transforms.Pose] = {}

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
        trace.log_ends = self._timing.ends
        trace.heard_from, trace.heard_until = self._heard_from, self._heard_until
        return trace

    def without_postdated(self, trace: Trace, channels: Sequence[Channel]) -> Trace:
        """A link that is stamped ahead, as AMCL's is, must not add time in which all else seems to stop."""
        if not self._parts:
            return trace
        poses = [channel for channel in channels if isinstance(channel, Transform)]
        for channel in poses:
            trace.series(channel)
        ends = [
            end for topic, (_, end) in self._timing.topic_spans.items() if topic not in self._parts.values()
        ]
        ends += [pose.last_stamp for pose in self._poses.values() if pose.sources]
        if not ends:
            return trace
        end = max([int(timeaxis.scaled(max(ends), 1)), *(self._heard_until.get(pose, 0) for pose in poses)])
        if not self._times[0] <= end < self._times[-1]:
            return trace
        kept = trace.take(slice(int(np.searchsorted(self._times, end, "right"))), trace.name)
        kept.log_ends = trace.extent[0], end
        kept.heard_from, kept.heard_until = self._heard_from, self._heard_until
        return kept

    def _series(self, channel: Channel) -> Series:
        bag, length = self._bag, len(self._times)
        wants = bag.wants([channel])
        read = [*self._rows, *(self._parts if isinstance(channel, Transform) else ())]
        if unread := wants.keys() - read:
            raise Error(
                f"{channel} is on {unread.pop().name}, which was not among the topics read from {bag.name}"
            )
        bag.load(wants)
        if isinstance(channel, Transform):
            return self._transform(channel, wants)
        if spans := [self._timing.topic_spans[topic] for topic in wants if topic in self._timing.topic_spans]:
            self._hear(channel, min(start for start, _ in spans), max(end for _, end in spans))
        if isinstance(channel, Reports):
            rows = np.concatenate([self._rows[topic] for topic in wants])
            return Series(np.ones(len(rows))).spread(rows, length)
        signals = signals_read(channel, bag.names)
        rows = np.concatenate([self._rows[topic] for topic, _ in bag.sources[signals[0]]])
        if len({tuple(topic for topic, _ in bag.sources[signal]) for signal in signals}) > 1:
            raise Error(f"{channel}: the array and its names are not in the same messages")
        stored = [one for signal in signals for one in self._stored(channel, signal)]
        if signals[0] not in bag.names.arrays or not isinstance(stored[0], Series):
            return compute(channel, stored).spread(rows, length)
        if isinstance(channel, Entry) and isinstance(stored[1], Series):
            arrays.require_position(channel, int(stored[1].values.max(initial=0)))
        return stored[0].spread(rows, length)

    def _stored(self, channel: Channel, signal: str) -> list[Stored]:
        pieces = [
            [Series(np.ones(len(topic.logged)))]
            if field is None
            else [topic.values[want] for want in _wants(channel, topic, field)]
            for topic, field in self._bag.sources[signal]
        ]
        whole, *lengths = stored = [end_to_end(alike) for alike in zip(*pieces, strict=True)]
        if isinstance(whole, Array) and lengths:
            return [replace(whole, nesting=tuple(one.values for one in lengths if isinstance(one, Series)))]
        return stored

    def _transform(self, channel: Transform, topics: Iterable[Topic]) -> Series:
        key, by_stamps = replace(channel, part="x"), self._bag.clock == "header"
        if key not in self._poses:
            parts = (self._parts.get(topic, topic) for topic in topics)
            rows = {part: self._timing.transform_rows(part) for part in parts}
            tree = transforms.Tree(rows, self._times, by_stamps, self._bag.name)
            self._poses[key] = tree.pose(channel.parent, channel.child)
        pose = self._poses[key]
        if by_stamps and pose.sources:
            self._hear(channel, *clocks.chain_span(pose.sources, *self._timing.logged_span))
        return pose.parts[channel.part]

    def _hear(self, channel: Channel, start: int, end: int) -> None:
        """Note the recording's ends by this channel's own stamps."""
        self._heard_from[channel] = int(timeaxis.scaled(start, 1))
        self._heard_until[channel] = int(timeaxis.scaled(end, 1))


class _WholeBag(Whole[Bag]):
    def _giving_rows(self, channels: Sequence[Channel]) -> Iterable[Channel]:
        wants = self.log.wants(channels)
        self.log.load(wants)
        own = [each for each in channels if not isinstance(each, Transform) or self.log.clock == "header"]
        return [*own, *(Reports(topic.name) for topic in wants)]
