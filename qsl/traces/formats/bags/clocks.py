"""When a bag's messages count as having happened."""

from collections.abc import Iterator, Sequence

import numpy as np

from qsl.errors import Error
from qsl.traces import leaps
from qsl.traces.formats.bags import links
from qsl.traces.formats.bags.jumps import FEWEST_IN_A_RUN, Jump
from qsl.traces.formats.bags.links import is_static
from qsl.traces.formats.bags.messages.fields import EXACT
from qsl.traces.formats.bags.storage import OUT_OF_TURN, PLAIN_STEPS
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.series import Integers, Mask, Series

_STAMPS = ("header.stamp", "stamp", "timestamp", "clock")
_SECOND = 10**9
_FURTHEST_APART = 10 * _SECOND


def stamp_path(topic: Topic) -> str | None:
    """What to decode for a topic's stamps. A static transform's stamp means nothing."""
    if links.has_transforms(topic):
        return None if is_static(topic) else links.STAMP
    for path in _STAMPS:
        leaf = topic.fields.get(path)
        if leaf and leaf.value.dtype == "time" and not leaf.lists and not leaf.value.problem:
            return path + EXACT
    return None


def stamp_fields(topic: Topic) -> Sequence[str]:
    """All that must be decoded to time a topic by its stamps."""
    path = stamp_path(topic)
    return links.own_fields(topic) if path == links.STAMP else [path] if path else []


def _own_stamps(topic: Topic) -> Integers:
    stored = topic.values[stamp_path(topic) or ""]
    assert isinstance(stored, Series)
    return stored.values


def clock_topic(topics: Sequence[Topic], owner: str) -> Topic:
    """The simulator's: /clock, or the only one in a namespace."""
    found = [topic for topic in topics if stamp_path(topic) == f"clock{EXACT}"]
    found = [topic for topic in found if topic.name.strip("/") == "clock"] or found
    if len(found) != 1:
        listed = " and ".join(topic.name for topic in found) or "none"
        raise Error(f"--clock sim needs one /clock topic, and {owner} has {listed}")
    return found[0]


class SimClock:
    """Simulated time by log time: straight between the messages of /clock, still beyond them."""

    def __init__(self, topic: Topic, owner: str) -> None:
        ticks = _own_stamps(topic)
        if jump := next(stamp_jumps(topic), None):
            raise Error(f"{owner}: by {topic.name}, {jump}{leaps.SPLIT_HINT}")
        if len(ticks) < 2 or ticks.min() == ticks.max():
            raise Error(f"{owner}: {topic.name} never advances; leave out --clock sim")
        order = np.argsort(topic.logged, kind="stable")
        logged, ticks = topic.logged[order], np.maximum.accumulate(ticks[order])
        # The clock ran for up to a tick before its first message, and after its last.
        self._logged, self._ticks = (
            np.concatenate([[2 * times[0] - times[1]], times, [2 * times[-1] - times[-2]]])
            for times in (logged, ticks)
        )
        if self._ticks[0] < 0 <= self._ticks[1]:
            self._logged, self._ticks = self._logged[1:], self._ticks[1:]
        self._name = topic.name

    def __call__(self, logged: Integers) -> Integers:
        start, zero = self._logged[0], self._ticks[0]
        since = np.interp(logged - start, self._logged - start, self._ticks - zero)
        times: Integers = np.rint(since).astype(np.int64) + zero
        return times

    def notes(self, first: int, last: int) -> list[str]:
        outside = {"first": self._logged[0] - first, "last": last - self._logged[-1]}
        return [
            f"{self._name} is silent for the log's {end} {span / _SECOND:.3g} s, which count as one instant"
            for end, span in outside.items()
            if span > _SECOND
        ]


def header_span(
    topics: Sequence[Topic], stamps: Sequence[Integers], first: int, last: int
) -> tuple[int, int]:
    """The times at which a bag's first and last messages were logged, by the clock of these stamps.

    A topic is silent at either end for as long as the log's clock shows, at the pace of its own stamps.
    So neither latency, nor drift, nor a simulator's slow clock looks like a dropout.
    """
    starts, ends = [], []
    timed = [(topic, times) for topic, times in zip(topics, stamps, strict=True) if len(times)]
    for topic, times in timed:
        if not is_static(topic):
            start, end = own_span(topic.logged, times, first, last)
            starts.append(start)
            ends.append(end)
    if not starts:
        return first, last
    return (
        min(max(starts), *(int(times.min()) for _, times in timed)),
        max(min(ends), *(int(times.max()) for _, times in timed)),
    )


def own_span(logged: Integers, stamps: Integers, first: int, last: int) -> tuple[int, int]:
    """The same by one topic's stamps. Its messages with later stamps were still on their way at the end."""
    pace = _pace(logged, stamps)
    return _own_start(logged, stamps, first, pace), _own_end(logged, stamps, last, pace)


def chain_span(sources: Sequence[tuple[Integers, Integers]], first: int, last: int) -> tuple[int, int]:
    """The same by a transform's links, given when each was logged and stamped: what all of them span."""
    pace = _pace(*max(sources, key=lambda source: int(np.ptp(source[0]))))
    return (
        max(_own_start(logged, stamps, first, pace) for logged, stamps in sources),
        min(_own_end(logged, stamps, last, pace) for logged, stamps in sources),
    )


def _own_start(logged: Integers, stamps: Integers, first: int, pace: float) -> int:
    return int(stamps.min()) - round((int(logged.min()) - first) * pace)


def _own_end(logged: Integers, stamps: Integers, last: int, pace: float) -> int:
    return int(stamps.max()) + round((last - _last_advance(logged, stamps)) * pace)


def _last_advance(logged: Integers, stamps: Integers) -> int:
    """Messages that repeat the last stamp show nothing of the time after it."""
    return int(logged[stamps == stamps.max()].min())


def _pace(logged: Integers, stamps: Integers) -> float:
    passed = _last_advance(logged, stamps) - int(logged.min())
    return int(np.ptp(stamps)) / passed if passed else 1


def header_times(topics: Sequence[Topic], owner: str) -> tuple[list[Integers], list[str]]:
    """Each topic's stamps, and notes."""
    stamps = {topic: _stamps(topic, owner) for topic in topics if stamp_path(topic) and len(topic.logged)}
    leads = [int(np.median(times - topic.logged)) for topic, times in stamps.items()]
    bare = [
        topic.name for topic in topics if topic not in stamps and len(topic.logged) and not is_static(topic)
    ]
    if bare and any(abs(lead) > _FURTHEST_APART for lead in leads):
        raise Error(
            f"{owner}: {bare[0]} has no header, and the other topics' stamps are "
            f"{max(map(abs, leads)) / _SECOND:.0f} s from the log's clock; leave out --clock header"
        )
    _refuse_other_clocks(stamps, owner)
    lead = min(leads, default=0)
    times = [stamps.get(topic, topic.logged) for topic in topics]
    if stamps:  # a static transform goes with the stamps, and never outside them
        low, high = min(map(np.min, stamps.values())), max(map(np.max, stamps.values()))
        times = [
            np.clip(own + lead, low, high) if is_static(topic) else own
            for topic, own in zip(topics, times, strict=True)
        ]
    return times, [f"{name} has no header, so it is timed by when it was logged" for name in bare]


def _refuse_other_clocks(stamps: dict[Topic, Integers], owner: str) -> None:
    """Stamps that lie far apart, though each topic's are steady."""
    if not stamps or max(map(np.max, stamps.values())) - min(map(np.min, stamps.values())) < 10**13:
        return  # too close to need the sort
    merged = np.sort(np.concatenate(list(stamps.values())))
    for position in leaps.find_leaps(merged // 1000)[:1].tolist():
        pair = merged[position - 1 : position + 1]
        names = [next(topic.name for topic, times in stamps.items() if stamp in times) for stamp in pair]
        raise Error(
            f"{owner}: between the stamps of {' and '.join(dict.fromkeys(names))}, "
            f"{leaps.jump(*(pair / _SECOND).tolist())}; leave out --clock header"
        )


def _stamps(topic: Topic, owner: str) -> Integers:
    stamps = _first_transforms(topic) if stamp_path(topic) == links.STAMP else _own_stamps(topic)
    if len(stamps) > 1 and not stamps.any():
        raise Error(f"{owner}: the stamps on {topic.name} are all zero; leave out --clock header")
    if jump := min(stamp_jumps(topic), key=lambda jump: jump.order, default=None):
        raise Error(f"{owner}: by the stamps, {jump}{leaps.SPLIT_HINT}, or leave out --clock header")
    return stamps


def _first_transforms(topic: Topic) -> Integers:
    """A message of /tf is at the stamp of its first transform, or else at that of the message before."""
    kept = np.flatnonzero(links.buffered(topic))
    filled, firsts = np.unique(links.messages_of(topic)[kept], return_index=True)
    if not len(filled):
        return topic.logged
    own: Integers = links.entries(topic, links.STAMP).entries.values[kept[firsts]]
    return own[np.maximum(np.searchsorted(filled, np.arange(len(topic.logged)), "right") - 1, 0)]


def _sources(topic: Topic) -> Iterator[tuple[str, Integers, Integers]]:
    """The stamps that should rise, with their messages: a topic's, or on /tf each link's."""
    if stamp_path(topic) != links.STAMP:
        yield topic.name, _own_stamps(topic), np.arange(len(topic.logged))
        return
    stamps, messages = links.entries(topic, links.STAMP).entries.values, links.messages_of(topic)
    for child, own in links.by_child(topic):
        own = own[~links.stragglers(stamps[own])]
        yield f'{topic.name} (frame "{child}")', stamps[own], messages[own]


def stamp_jumps(topic: Topic) -> Iterator[Jump]:
    assert topic.order is not None
    for source, stamps, messages in _sources(topic):
        in_turn = np.argsort(topic.order[messages], kind="stable")
        stamps, messages = stamps[in_turn], messages[in_turn]
        is_jump = _is_jump(np.diff(stamps), np.diff(topic.logged[messages]))
        is_jump[_restarts(stamps)] = True
        for step in np.flatnonzero(is_jump).tolist():
            order = int(topic.order[messages[step + 1]])
            message = int(np.count_nonzero(topic.order < order))
            yield Jump(source, topic.name, message, order, int(stamps[step]), int(stamps[step + 1]))


def _restarts(stamps: Integers) -> list[int]:
    """Steps back to where a short run began. After a message that is merely late, the stamps catch up."""
    return [
        step
        for step in np.flatnonzero((np.diff(stamps) < PLAIN_STEPS[0]) & (stamps[1:] <= stamps[:1])).tolist()
        if FEWEST_IN_A_RUN <= step + 1 <= len(stamps) - FEWEST_IN_A_RUN
        and stamps[step + 1 :][:FEWEST_IN_A_RUN].max() < stamps[step]
    ]


def _is_jump(steps: Integers, logged_steps: Integers) -> Mask:
    """Stamps leap if they get far ahead of the log's clock, with which they otherwise keep pace."""
    is_jump = (steps < -OUT_OF_TURN) | (steps > leaps.LONGEST_PAUSE * 1000)
    is_ahead = steps > 2 * logged_steps + _FURTHEST_APART
    if is_ahead.any() and 0 < steps[~is_ahead & ~is_jump].sum() <= 2 * logged_steps[~is_ahead].sum():
        is_jump |= is_ahead
    return is_jump
