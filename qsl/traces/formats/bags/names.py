"""The names of the signals on some topics, in a bag or live."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from qsl.core.channels import Reports
from qsl.errors import Error, Place
from qsl.traces.columns import signals_read
from qsl.traces.formats.bags.messages.fields import Leaf
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.names import Names, fold


class Source(NamedTuple):
    topic: Topic
    field: str | None  # None stands for the topic itself

    @property
    def leaf(self) -> Leaf | None:
        return None if self.field is None else self.topic.fields[self.field]


class TopicNames(Names):
    """`look_further` is given each name that is not found. It may find more fields, and `update` these."""

    def __init__(
        self, topics: Sequence[Topic], owner: str, look_further: Callable[[str], None] = lambda _: None
    ) -> None:
        self.owner, self._topics, self._look_further = owner, topics, look_further
        # A signal has several where publishers' definitions differ at all.
        self.sources: dict[str, list[Source]] = {}
        self.update()

    def update(self) -> None:
        found = _sources(self._topics)
        # A name that a formula has already been given keeps its meaning.
        given = {name: own for name, own in self.sources.items() if name not in found and own[0].field}
        self.sources = found | given
        firsts = {name: own[0] for name, own in self.sources.items()}
        self._leaves = {name: source.leaf for name, source in firsts.items() if source.leaf}
        lists = {name: _list_paths(name, leaf) for name, leaf in self._leaves.items() if leaf.lists}
        super().__init__(self.sources, lists, self.owner)
        self.topics = list(dict.fromkeys(topic.name for topic in self._topics))
        self.events = {name for name, (topic, field) in firsts.items() if field is None and not topic.problem}
        self.empty_lists = frozenset(
            name for name, (topic, field) in firsts.items() if field in topic.empty_lists
        )

    def reporting(self, channel: Reports) -> list[Topic]:
        """The topic of that name if there is one, leaving out those beneath it."""
        if named := [topic for topic in self._topics if fold(topic.name) == fold(channel.group)]:
            return named
        sources = (source for signal in signals_read(channel, self) for source in self.sources[signal])
        return list(dict.fromkeys(source.topic for source in sources))

    def constants(self, name: str) -> Mapping[str, float | str]:
        return self._leaves[name].value.constants if name in self._leaves else {}

    def is_topic(self, name: str) -> bool:
        return fold(name) in map(fold, self.topics)

    def find(self, name: str, place: Place | None = None) -> str | None:
        if super().find(name, place) is None and not self.is_topic(name):
            self._look_further(name)
        return super().find(name, place)

    def require(self, name: str, place: Place | None = None) -> str:
        """A name within something that cannot be decoded is told why."""
        if self.find(name) is None:
            problems = [(topic.name, topic.problem) for topic in self._topics]
            problems += [(signal, leaf.value.problem) for signal, leaf in self._leaves.items()]
            for outer, problem in problems:
                if problem and fold(name).startswith(f"{fold(outer)}."):
                    raise Error(f"cannot read {outer} of {self.owner}: {problem}", place)
        return super().require(name, place)

    def _overview(self, name: str) -> Sequence[str]:
        """The fields of the longest start of the name that there is, or else the topics."""
        while name := name.rpartition(".")[0]:
            if fields := self.within(name):
                return fields
        return self.topics


def _sources(topics: Iterable[Topic]) -> dict[str, list[Source]]:
    sources: dict[str, list[Source]] = {}
    for topic in topics:
        for signal, field in topic.signals().items():
            source = Source(topic, field)
            if any(_kind(source) != _kind(other) for other in sources.get(signal, ())):
                signal = f"{topic.name}.{field}" if field else topic.name
                signal += f" ({topic.stream.type})" if signal in sources else ""
            sources.setdefault(signal, []).append(source)
    return sources


def _kind(source: Source) -> object:
    """What the sources of one signal must have in common."""
    leaf = source.leaf
    return fold(source.topic.name), leaf and (leaf.value.is_text, len(leaf.lists))


def _list_paths(signal: str, leaf: Leaf) -> tuple[str, ...]:
    """The signal's name as far as each list on the way to it."""
    return tuple(
        signal.removesuffix(leaf.value.path[len(one.path) :] if one.path else f".{leaf.value.path}")
        for one in leaf.lists
    )
