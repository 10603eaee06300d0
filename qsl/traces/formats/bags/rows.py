"""The rows of a trace that is read from a bag: some topics' messages in order of the chosen clock."""

from collections.abc import Sequence

import numpy as np

from qsl.traces import timeaxis
from qsl.traces.formats.bags import clocks, links
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.series import Integers


def _microseconds(nanoseconds: int) -> int:
    return int(timeaxis.scaled(nanoseconds, 1))


class Timing:
    """`span` is when the bag's first and last messages were logged. `clock` is a simulator's, to go by."""

    def __init__(
        self, topics: Sequence[Topic], span: tuple[int, int], by_stamps: bool, clock: Topic | None, owner: str
    ) -> None:
        self.last_logged = span[1]
        self.notes: list[str] = []
        self.topic_ends: dict[Topic, int] = {}  # the log's end by each topic's own stamps
        times = [topic.logged for topic in topics]
        if clock:
            simulated = clocks.SimClock(clock, owner)
            self.notes, times = simulated.notes(*span), list(map(simulated, times))
            span = tuple(simulated(np.array(span)).tolist())
        elif by_stamps:
            times, self.notes = clocks.header_times(topics, owner)
            self.topic_ends = {
                topic: _microseconds(clocks.own_span(topic.logged, own, *span)[1])
                for topic, own in zip(topics, times, strict=True)
                if len(own) and not links.is_static(topic)
            }
            span = clocks.header_span(topics, times, *span)
        stamped = [topic for topic in topics if by_stamps and clocks.stamp_path(topic) == links.STAMP]
        self._merge(dict(zip(topics, times, strict=True)), stamped, span[0])
        first, last = map(_microseconds, span)
        self.ends = min(first, int(self.times[0])), max(last, int(self.times[-1]))

    def _merge(self, times: dict[Topic, Integers], stamped: list[Topic], start: int) -> None:
        """A message of a `stamped` topic has a further row for each other stamp among its transforms."""
        orders, places = [], {}
        for topic in times:
            assert topic.order is not None
            messages = np.arange(len(topic.logged))
            if topic in stamped:
                times[topic], messages, places[topic] = _with_other_stamps(topic, times[topic])
            orders.append(topic.order[messages])
        merged = np.concatenate(list(times.values()))
        order = np.lexsort((np.concatenate(orders), merged))
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        own = dict(zip(times, np.split(rows, np.cumsum(list(map(len, orders)))[:-1]), strict=True))
        self.rows = {topic: own[topic][: len(topic.logged)] for topic in times}
        self._transform_rows = {topic: np.append(own[topic], -1)[at] for topic, at in places.items()}
        merged = merged[order] if len(merged) else np.array([start])  # a trace needs a row
        self.times: Integers = timeaxis.scaled(merged, 1)

    def transform_rows(self, topic: Topic) -> Integers:
        """The row of each transform on this topic, or -1 if it has none."""
        if topic in self._transform_rows:
            return self._transform_rows[topic]
        return self.rows[topic][links.messages_of(topic)]


def _with_other_stamps(topic: Topic, times: Integers) -> tuple[Integers, Integers, Integers]:
    """The messages' times and then the other stamps, each one's message, and each transform's place."""
    stamps, messages = links.entries(topic, links.STAMP).entries.values, links.messages_of(topic)
    is_kept = links.buffered(topic)
    others = np.flatnonzero(is_kept & (stamps != times[messages]))
    others = others[np.lexsort((stamps[others], messages[others]))]
    is_new = (np.diff(messages[others], prepend=-1) != 0) | (np.diff(stamps[others], prepend=0) != 0)
    places = np.where(is_kept, messages, -1)
    places[others] = len(times) + np.cumsum(is_new) - 1
    added = others[is_new]
    return np.append(times, stamps[added]), np.append(np.arange(len(times)), messages[added]), places
