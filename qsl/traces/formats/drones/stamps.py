"""When an autopilot wrote each message, from stamps of which some are wrong.

A logger copies each topic's latest message, however old, and some modules stamp with 0 or with nonsense.
The messages around such a one tell when it was written.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsl.traces.leaps import LONGEST_PAUSE
from qsl.traces.series import Integers, Mask

_SLACK = 1_000_000  # microseconds by which messages may be written out of turn
_NEIGHBOURS = 15  # on each side, that vote on a stamp
_LONE_STEP = 60 * _SLACK  # nothing follows the last message, so only such a step speaks against it


@dataclass(frozen=True)
class Timeline:
    stamps: Integers  # of every message, in the order of writing
    times: Integers
    clock: Integers  # the latest time so far
    start: int

    def notes(self, log: str, topic: str, places: Integers) -> tuple[str, ...]:
        """Says nothing of a first message from before the log opened, which most topics have."""
        stamps, times = self.stamps[places], self.times[places]
        moved = np.count_nonzero((stamps != times) & ((times > self.start) | (stamps > times)))
        if not moved:
            return ()
        return (
            f"{topic} in {log} has stamps that cannot be right ({moved:,} of {len(places):,}); "
            "those messages are timed by their place in the file",
        )


def timeline(stamps: Integers, topics: Sequence[Integers], opened: int) -> Timeline:
    """`topics` are each one's positions in `stamps`.

    A message keeps its stamp unless that is 0, from before `opened`, stuck, or far from its neighbours'.
    """
    stamps = np.where(stamps < 0, 0, stamps)
    if not (stamps >= max(opened, 1)).any():
        opened = 0
    is_good = stamps >= max(opened, 1)
    if (is_near := is_good & (stamps - opened < LONGEST_PAUSE)).any():
        is_good = _without_foreign(is_good, is_near, topics)
    is_stuck = np.zeros(len(stamps), bool)
    for own in topics:
        is_stuck[own[1:]] = stamps[own[1:]] == stamps[own[:-1]]
    voters = np.flatnonzero(is_good & ~is_stuck)
    is_good[voters[_ahead(stamps[voters])]] = False
    if len(voters) > _NEIGHBOURS and _is_lone_leap(stamps, voters, topics):
        is_good[voters[-1]] = False
    for own in topics:
        _judge_on_topic(stamps[own], own, is_good, is_stuck)
    first = int(stamps[is_good & ~is_stuck].min(initial=stamps.max()))
    start = opened if 0 < opened <= first <= opened + _SLACK else first
    clock = np.maximum(np.maximum.accumulate(np.where(is_good & ~is_stuck, stamps, 0)), start)
    is_good &= ~is_stuck | ((clock - _SLACK <= stamps) & (stamps <= clock))
    # What was published before the log opened is its state at the start.
    is_older = (stamps > 0) & (stamps < start) & (clock <= start + _SLACK)
    return Timeline(stamps, np.where(is_good, stamps, np.where(is_older, start, clock)), clock, start)


def _without_foreign(is_good: Mask, is_near: Mask, topics: Sequence[Integers]) -> Mask:
    """A topic stamped by the calendar throughout, beside others by the uptime, is on another clock."""
    last_near = np.flatnonzero(is_near)[-1]
    for own in topics:
        if len(own) and own[0] < last_near and not is_near[own].any():
            is_good[own] = False
    return is_good


def _ahead(stamps: Integers) -> Mask:
    """Those that are later than most of their neighbours, before and after."""
    early, late, limit = np.zeros(len(stamps), np.int8), np.zeros(len(stamps), np.int8), stamps - _SLACK
    for distance in range(1, _NEIGHBOURS + 1):
        early[distance:] += stamps[:-distance] < limit[distance:]
        late[:-distance] += stamps[distance:] < limit[:-distance]
    before = np.minimum(np.arange(len(stamps)), _NEIGHBOURS)
    found: Mask = (2 * early >= before) & (2 * late > before[::-1])
    return found


def _is_lone_leap(stamps: Integers, voters: Integers, topics: Sequence[Integers]) -> bool:
    is_alone = any(len(own) == 1 and own[0] == voters[-1] for own in topics)
    return is_alone and bool(stamps[voters[-1]] - stamps[voters[-2]] > _LONE_STEP)


def _judge_on_topic(stamps: Integers, own: Integers, is_good: Mask, is_stuck: Mask) -> None:
    """One stamp that falls back is wrong. If the next go on from there, the clock was reset."""
    for at in (np.flatnonzero(stamps[:-1] - stamps[1:] > _SLACK) + 1).tolist():
        if not is_good[own[at - 1]] or not stamps[at]:
            continue
        if at + 1 < len(stamps) and stamps[at] < stamps[at + 1] < stamps[at - 1]:
            is_good[own[at:]] |= (stamps[at:] > 0) & (stamps[at:] < stamps[at - 1]) & ~is_stuck[own[at:]]
        else:
            is_good[own[at]] = False
