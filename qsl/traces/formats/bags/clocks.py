"""When a bag's messages count as having happened."""

from collections.abc import Iterator, Sequence

import numpy as np

from qsl.errors import Error
from qsl.traces import leaps
from qsl.traces.formats.bags.jumps import Jump
from qsl.traces.formats.bags.storage import OUT_OF_TURN
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.formats.bags.transforms import is_static
from qsl.traces.series import Array, Integers, Mask

_STAMPS = ("header.stamp", "transforms.header.stamp", "stamp")
_CHILD = "transforms.child_frame_id"
_SECOND = 10**9
_FURTHEST_APART = 10 * _SECOND


def stamp_path(topic: Topic) -> str | None:
    """What to decode for a topic's stamps. A static transform's stamp means nothing."""
    found = (path for path in _STAMPS if path in topic.fields and topic.fields[path][0].dtype == "time")
    return None if is_static(topic) else next((f"{path}@" for path in found), None)


def stamp_fields(topic: Topic) -> list[str]:
    """All that must be decoded to time a topic by its stamps."""
    path = stamp_path(topic)
    return [path, *[_CHILD] * (_CHILD in topic.fields)] if path else []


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
            start, end = own_span(topic, times, first, last)
            starts.append(start)
            ends.append(end)
    if not starts:
        return first, last
    return (
        min(max(starts), *(int(times.min()) for _, times in timed)),
        max(min(ends), *(int(times.max()) for _, times in timed)),
    )


def own_span(topic: Topic, stamps: Integers, first: int, last: int) -> tuple[int, int]:
    """The same by one topic's stamps. Its messages with later stamps were still on their way at the end."""
    low, high = int(stamps.min()), int(stamps.max())
    # Messages that repeat the last stamp show nothing of the time after it.
    earliest, latest = int(topic.logged.min()), int(topic.logged[stamps == high].min())
    pace = (high - low) / (latest - earliest) if high > low and latest > earliest else 1
    return low - round((earliest - first) * pace), high + round((last - latest) * pace)


def header_times(topics: Sequence[Topic], owner: str) -> tuple[list[Integers], int, list[str]]:
    """Each topic's stamps, how far they are ahead of the log's clock, and notes."""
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
    return times, lead, [f"{name} has no header, so it is timed by when it was logged" for name in bare]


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
    stored = topic.values[stamp_path(topic) or ""]
    if isinstance(stored, Array):  # a message of /tf is at the stamp of its first transform
        filled = np.flatnonzero(stored.lengths)
        own = stored.entries.values[stored.offsets[filled]]
        if not len(own):
            return topic.logged
        # An empty one is at the stamp of the one before.
        stamps = own[np.maximum(np.searchsorted(filled, np.arange(len(stored)), "right") - 1, 0)]
    else:
        stamps = stored.values
    if len(stamps) > 1 and not stamps.any():
        raise Error(f"{owner}: the stamps on {topic.name} are all zero; leave out --clock header")
    if jump := min(stamp_jumps(topic), key=lambda jump: jump.order, default=None):
        raise Error(f"{owner}: by the stamps, {jump}{leaps.SPLIT_HINT}, or leave out --clock header")
    return stamps


def _sources(topic: Topic) -> Iterator[tuple[str, Integers, Integers]]:
    """The stamps that should rise, with their messages: a topic's, or on /tf each link's."""
    stored = topic.values[stamp_path(topic) or ""]
    if not isinstance(stored, Array):
        yield topic.name, stored.values, np.arange(len(stored))
        return
    children = topic.values.get(_CHILD)
    if isinstance(children, Array):
        messages = np.repeat(np.arange(len(stored)), stored.lengths)
        for code, child in enumerate(children.entries.labels or ()):
            is_own = children.entries.values == code
            yield f'{topic.name} (frame "{child}")', stored.entries.values[is_own], messages[is_own]


def stamp_jumps(topic: Topic) -> Iterator[Jump]:
    assert topic.order is not None
    for source, stamps, messages in _sources(topic):
        in_turn = np.argsort(topic.order[messages], kind="stable")
        stamps, messages = stamps[in_turn], messages[in_turn]
        for step in np.flatnonzero(_is_jump(np.diff(stamps), np.diff(topic.logged[messages]))).tolist():
            order = int(topic.order[messages[step + 1]])
            message = int(np.count_nonzero(topic.order < order))
            yield Jump(source, topic.name, message, order, int(stamps[step]), int(stamps[step + 1]))


def _is_jump(steps: Integers, logged_steps: Integers) -> Mask:
    """Stamps leap if they get far ahead of the log's clock, with which they otherwise keep pace."""
    is_jump = (steps < -OUT_OF_TURN) | (steps > leaps.LONGEST_PAUSE * 1000)
    is_ahead = steps > 2 * logged_steps + _FURTHEST_APART
    if is_ahead.any() and 0 < steps[~is_ahead & ~is_jump].sum() <= 2 * logged_steps[~is_ahead].sum():
        is_jump |= is_ahead
    return is_jump
