"""The rows of a trace that is read from a bag: some topics' messages in order of the chosen clock."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qsl.traces import ties, timeaxis
from qsl.traces.formats.bags import clocks, links
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.names import fold
from qsl.traces.series import Integers


def _microseconds(nanoseconds: int) -> int:
    return int(timeaxis.scaled(nanoseconds, 1))


class Timing:
    """`span` is when the bag's first and last messages were logged. `clock` is a simulator's, to go by."""

    def __init__(
        self, topics: Sequence[Topic], span: tuple[int, int], by_stamps: bool, clock: Topic | None, owner: str
    ) -> None:
        self.logged_span = span
        self.notes: list[str] = []
        self.topic_spans: dict[Topic, tuple[int, int]] = {}  # the log's ends by each topic's own stamps
        times = [topic.logged for topic in topics]
        if clock:
            simulated = clocks.SimClock(clock, owner)
            self.notes, times = simulated.notes(*span), list(map(simulated, times))
            span = tuple(simulated(np.array(span)).tolist())
        elif by_stamps:
            times, self.notes = clocks.header_times(topics, owner)
            self.topic_spans = {
                topic: clocks.own_span(topic.logged, own, *span)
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
        orders, places = {}, {}
        lanes: dict[str, list[Topic]] = defaultdict(list)  # a topic's several definitions share one
        for topic in times:
            assert topic.order is not None
            messages = np.arange(len(topic.logged))
            if topic in stamped:
                times[topic], messages, places[topic] = _with_other_stamps(topic, times[topic])
            orders[topic] = topic.order[messages]
            lanes[fold(topic.name)].append(topic)
        turns, in_turn, count = [], [], 0
        for lane in lanes.values():
            own = np.concatenate([times[topic] for topic in lane])
            turn = np.lexsort((np.concatenate([orders[topic] for topic in lane]), own))
            in_turn.append(timeaxis.scaled(own[turn], 1))
            turns.append(turn + count)
            count += len(own)
        merged, placed = ties.merge(in_turn)
        rows = np.empty_like(placed)
        rows[np.concatenate(turns)] = placed
        topics = [topic for lane in lanes.values() for topic in lane]
        split = dict(
            zip(topics, np.split(rows, np.cumsum([len(times[topic]) for topic in topics])), strict=False)
        )
        self.rows = {topic: split[topic][: len(topic.logged)] for topic in topics}
        self._transform_rows = {topic: np.append(split[topic], -1)[at] for topic, at in places.items()}
        self.times = merged if count else np.array([_microseconds(start)])  # a trace needs a row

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
