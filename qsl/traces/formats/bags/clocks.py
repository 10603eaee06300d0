"""When a bag's messages count as having happened."""

from collections.abc import Sequence

import numpy as np

from qsl.errors import Error
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.formats.bags.transforms import is_static
from qsl.traces.holding import REMEMBERED_SAMPLES, silence_limit
from qsl.traces.series import Array, Integers

_STAMPS = ("header.stamp", "transforms.header.stamp", "stamp")
_SECOND = 10**9
_FURTHEST_APART = 10 * _SECOND


def stamp_path(topic: Topic) -> str | None:
    """What to decode for a topic's stamps. A static transform's stamp means nothing."""
    found = (path for path in _STAMPS if path in topic.fields and topic.fields[path][0].dtype == "time")
    return None if is_static(topic) else next((f"{path}@" for path in found), None)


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
    lead = min(leads, default=0)
    times = [stamps.get(topic, topic.logged + lead * is_static(topic)) for topic in topics]
    return times, lead, [f"{name} has no header, so it is timed by when it was logged" for name in bare]


def silence_notes(topics: Sequence[Topic], ends: Sequence[int]) -> list[str]:
    """The longest stretch of the bag with no message on these topics, if it is too long for a steady one.

    A formula has no rows there, so nothing else would tell of a laser that died early.
    """
    topics = [topic for topic in topics if not is_static(topic)]
    logged = [np.sort(topic.logged) // 1000 for topic in topics]
    if not any(map(len, logged)) or not ends:
        return []
    marks = np.sort(np.concatenate([*logged, [min(ends) // 1000, max(ends) // 1000]]), kind="stable")
    start, end = marks[np.diff(marks).argmax() :][:2].tolist()
    for times in logged:
        before = np.searchsorted(times, start, "right")
        nearby = times[:before][-REMEMBERED_SAMPLES:] if before else times[:REMEMBERED_SAMPLES]
        if end - start > silence_limit(nearby.tolist()):
            names = " or ".join(dict.fromkeys(topic.name for topic in topics))
            return [
                f"the bag has no message on {names} for {(end - start) / 1e6:,.1f} s after "
                f"{start / 1e6:.3f} s, so the formula has no rows there"
            ]
    return []


def _stamps(topic: Topic, owner: str) -> Integers:
    stored = topic.values[stamp_path(topic) or ""]
    if isinstance(stored, Array):  # a message of /tf is at the stamp of its first transform
        stamps = topic.logged.copy()
        stamps[stored.lengths > 0] = stored.entries.values[stored.offsets[:-1][stored.lengths > 0]]
        return stamps
    in_turn = stored.values[np.argsort(topic.logged, kind="stable")]
    if len(in_turn) > 1 and not in_turn.any():
        raise Error(f"{owner}: the stamps on {topic.name} are all zero; leave out --clock header")
    # Several publishers may be a little out of turn. More than that is a clock that was reset.
    backwards = np.flatnonzero(np.diff(in_turn) < -_SECOND)
    if len(backwards):
        before, after = (in_turn[backwards[0] :][:2] / _SECOND).tolist()
        raise Error(
            f"{owner}: time runs backwards at message {backwards[0] + 1} of {topic.name}, from {before} s "
            f"to {after} s; leave out --clock header"
        )
    return stored.values
