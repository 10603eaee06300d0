"""Live topics as rows for monitors. They are named and decoded by the code that reads bags."""

import base64
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from qsl import core
from qsl.core.channels import Column, Reports, Transform
from qsl.core.timing import Timing
from qsl.errors import Error
from qsl.monitor import Monitor
from qsl.traces import Names
from qsl.traces.columns import signals_read
from qsl.traces.formats.bags import links
from qsl.traces.formats.bags.jumps import is_latched
from qsl.traces.formats.bags.messages.fields import FieldError, Lengths, MisfitError
from qsl.traces.formats.bags.names import TopicNames
from qsl.traces.formats.bags.storage import Stream
from qsl.traces.formats.bags.topics import Topic, topic_of
from qsl.traces.nesting import key_lists
from qsl.traces.series import Array, Series, Stored
from runtime.drivers.ros2.connection import MATCHING, Connection
from runtime.drivers.ros2.live_poses import LivePose

Bind: TypeAlias = Callable[[Names], core.Bound]
Samples: TypeAlias = dict[str, Any]
_Node = TypeVar("_Node", bound=core.Node)

OWNER = "the ROS graph"
_DISCOVERY = 1.0  # seconds in which what is already there shows up


class Message(NamedTuple):
    time: float  # seconds since the start
    topic: str
    fields: Mapping[str | None, Any]  # by path. None stands for the message itself.


class _Graph:
    """The topics that there are, with the names that a bag would give their signals."""

    def __init__(self, described: Mapping[str, Sequence[Any]]) -> None:
        self.topics: dict[str, Topic] = {}
        self.unreadable: dict[str, str] = {}
        for name, (kind, definition) in described.items():
            topic = definition and topic_of(
                Stream(name, kind, "cdr", definition.encode(), has_no_fields=True), Path()
            )
            if topic and not topic.problem:
                self.topics[name] = topic
            else:
                self.unreadable[name] = topic.problem if topic else f"ROS's Python has no {kind}"
        self.names = TopicNames(list(self.topics.values()), OWNER)


class Follower:
    """One formula's monitor. As in a bag, its rows are the messages of the topics that it reads."""

    def __init__(self, bind: Bind, graph: _Graph) -> None:
        bound = bind(graph.names)
        self.paths: dict[str, dict[str, str | None]] = defaultdict(dict)  # by topic and signal
        self.trees: dict[str, dict[str, LivePose]] = defaultdict(dict)  # likewise
        self._poses: dict[str, LivePose] = {}
        self._graph = graph
        root = _rebuilt(bound.root, self._follow)
        self.monitor = Monitor(lambda _: replace(bound, root=root), graph.names, explains=True)
        # The signals whose values matter, and not only the times of their messages.
        self.valued = {
            str(child.channel)
            for node in core.walk(root)
            for child in node.children
            if isinstance(child, core.Signal) and not isinstance(node, Timing)
        }

    def _follow(self, node: core.Node) -> core.Node:
        """Note the topics that a node reads, and give the node that reads the same from a row."""
        names = self._graph.names
        match node:
            case core.Signal(channel=Transform() as channel):
                signal = str(channel)
                pose = self._poses.setdefault(signal, LivePose(channel, node.stale_after))
                for topic in links.topics_for(channel, list(self._graph.topics.values()), OWNER):
                    self.trees[topic.name][signal] = pose
                    self.paths.setdefault(topic.name, {})
                return replace(node, channel=Column(signal), stale_after="never")
            case core.Signal(channel=Reports() as group):
                for topic in names.reporting(group):
                    self.paths[topic.name][_received(group)] = None
                return replace(node, channel=Column(_received(group)))
            case core.Signal():
                self._subscribe(signals_read(node.channel, names))
            case core.Member() | core.Entries():
                self._subscribe(key_lists(names, str(node.signal.channel), node.steps))
        return _rebuilt(node, self._without_lapses) if isinstance(node, Timing) else node

    def _without_lapses(self, node: core.Node) -> core.Node:
        """A pose's lapse is no message, so it must not make the pose any younger."""
        if isinstance(node, core.Signal) and str(node.channel) in self._poses:
            return replace(node, channel=Column(_received(node.channel)))
        return node

    def _subscribe(self, signals: Sequence[str]) -> None:
        for signal in signals:
            for topic, path in self._graph.names.sources[signal]:
                self.paths[topic.name][signal] = path

    def rows(self, messages: Sequence[Message], until: float) -> Iterator[tuple[float, Samples]]:
        """Messages of different topics that have the same time share a row, the nth with the nth."""
        read = (message for message in messages if message.topic in self.paths)
        for moment, together in groupby(read, lambda message: message.time):
            yield from self._lapses(moment)
            rows: dict[int, Samples] = defaultdict(dict)
            counts: Counter[str] = Counter()
            for _, topic, fields in together:
                rows[counts[topic]] |= {signal: fields[path] for signal, path in self.paths[topic].items()}
                for signal, pose in self.trees.get(topic, {}).items():
                    if (value := pose.take(round(moment * 1e6), fields, is_latched(topic))) is not None:
                        rows[counts[topic]] |= {signal: value, _received(signal): value}
                counts[topic] += 1
            yield from ((moment, samples) for samples in rows.values())
        yield from self._lapses(until)

    def _lapses(self, until: float) -> Iterator[tuple[float, Samples]]:
        """A row for each instant at which a link of a pose has gone silent."""
        rows: dict[int, Samples] = defaultdict(dict)
        for signal, pose in self._poses.items():
            if (instant := pose.lapse(round(until * 1e6))) is not None:
                rows[instant][signal] = math.nan
        return ((instant / 1e6, rows[instant]) for instant in sorted(rows))


class Watcher:
    """Subscribes to what some formulas read, once all of it is there."""

    def __init__(self, connection: Connection, binds: Sequence[Bind], sim_time: bool) -> None:
        self._connection = connection
        connection.layouts([])
        connection.set_up("qsl", "", sim_time, {"watch": {}}, lambda _: None)
        self._topics, self.followers = self._discover(binds)
        self._paths: dict[str, set[str]] = defaultdict(set)
        for follower in self.followers:
            for topic, paths in follower.paths.items():
                self._paths[topic].update(filter(None, paths.values()))
            for topic in follower.trees:
                self._paths[topic].update(links.FIELDS)
        self.watched = sorted(self._paths)
        kinds = {topic: self._topics[topic].stream.type for topic in self._paths}
        connection.order({"watch": {"subscribe": kinds}})
        self._subscribed = time.monotonic()
        self._origin: int | None = None
        self.unfinished: list[Message] = []  # those of the latest instant, at which others may yet come

    def receive(self) -> Iterator[tuple[list[Message], float]]:
        """Wait a moment for messages. Each batch comes with the time before which there are no others."""
        self._connection.wait(0.1)
        reports = self._reports("until")
        if not reports and time.monotonic() - self._connection.heard > MATCHING:
            raise Error("the ROS bridge has gone silent")
        for report in reports:
            if self._origin is None and report["messages"]:
                self._origin = report["messages"][0][0]
            elif self._origin is None and time.monotonic() > self._subscribed + _DISCOVERY:
                self._origin = report["until"]
            if (origin := self._origin) is not None:
                new = [
                    self._message(moment - origin, topic, data) for moment, topic, data in report["messages"]
                ]
                messages = self.unfinished + new
                until = (report["until"] - origin) // 1000 / 1e6
                self.unfinished = [message for message in messages if message.time >= until]
                yield [message for message in messages if message.time < until], until

    def publish(self, statuses: Sequence[Mapping[str, Any]]) -> None:
        self._connection.order({"watch": {"diagnostics": statuses}})

    def _reports(self, key: str) -> list[dict[str, Any]]:
        return [each["watch"] for each in self._connection.reports() if key in each.get("watch", ())]

    def _discover(self, binds: Sequence[Bind]) -> tuple[dict[str, Topic], list[Follower]]:
        began, tried = time.monotonic(), None
        problem = Error("the ROS bridge has not listed the topics")
        while (waited := time.monotonic() - began) < MATCHING:
            self._connection.wait(0.1)
            reports = self._reports("topics")
            if reports and waited > _DISCOVERY and reports[-1] != tried:
                tried = reports[-1]
                graph = _Graph(tried["topics"])
                try:
                    return graph.topics, [Follower(bind, graph) for bind in binds]
                except Error as error:
                    notes = [Error(f"cannot read {name}: {why}") for name, why in graph.unreadable.items()]
                    problem = Error.of(each for one in (error, *notes) for each in one.diagnostics)
        raise problem

    def _message(self, nanoseconds: int, topic: str, data: str) -> Message:
        fields = _fields(self._topics[topic], self._paths[topic], base64.b64decode(data))
        return Message(nanoseconds // 1000 / 1e6, topic, fields)


def _rebuilt(root: _Node, change: Callable[[core.Node], core.Node]) -> _Node:
    """With every node changed, from the leaves up. `change` must keep a node's class."""
    rebuilt: dict[core.Node, core.Node] = {}
    for node in core.walk(root):
        rebuilt[node] = change(replace(node, **core.fields_with(node, rebuilt)))
    return cast(_Node, rebuilt[root])


def _received(channel: object) -> str:
    return f"received({channel})"


def _fields(topic: Topic, paths: Collection[str], payload: bytes) -> dict[str | None, Any]:
    """What `Message.fields` holds of one message."""
    assert topic.decoder is not None
    depths = {path: len(topic.fields[path].lists) for path in paths if path in topic.fields}
    levels = {path: [Lengths(path, at) for at in range(depth)] for path, depth in depths.items() if depth > 1}
    parts: list[str | Lengths] = [*paths, *(level for own in levels.values() for level in own)]
    try:
        decoded = topic.decoder.decode([payload], parts) if paths else {}
    except FieldError as error:
        raise Error(f"cannot read {topic.name}: {error}") from None
    except MisfitError:
        raise Error(f"a message on {topic.name} does not fit this ROS's {topic.stream.type}") from None
    samples: dict[str | None, Any] = {
        path: _sample(decoded[path], *(decoded[each] for each in levels.get(path, ()))) for path in paths
    }
    return {None: 1.0, **samples}


def _sample(stored: Stored, *lengths: Stored) -> Any:
    """For lists within lists, `lengths` has those of every list, level by level."""
    if not isinstance(stored, Array):
        return stored.plain().tolist()[0]
    if not lengths:
        return stored.entries.plain()
    lists = stored.entries.plain().tolist()
    for level in reversed(lengths):
        assert isinstance(level, Series)
        lists = [lists[start:stop] for start, stop in pairwise([0, *accumulate(map(int, level.values))])]
    return lists[0]
