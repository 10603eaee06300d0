"""The rules of pace, for logs and streams alike: steady rows, silence, and a late start.

Times and intervals are whole microseconds. `holding.py` applies the same rules to arrays.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

RUN = 5  # intervals that make a pace
FAST = 50_000  # rows this close together are steady however uneven
JITTER = 1.25  # of the longest to the shortest interval between steady rows
ROUNDING = 1.05  # the same, in a log that is too short to have a run
DELIVERY = 50_000  # by how much more delivery may make a few messages uneven
FEW_JITTER = 1.5  # of the longest to the shortest interval among four or five messages
RAPID = 250_000  # a few messages this close together are steady however uneven
RAPID_BURSTS = 2_000_000  # and so are a few bursts
SHORTEST_SILENCE = 1_000_000
SILENT_PERIODS = 10
RECENT_INTERVALS = 32
REMEMBERED_SAMPLES = 257  # enough to hold several bursts
LATE_START = 1_000_000
LONGEST_LEAD = 10_000_000  # stamps that are further ahead of others are on another clock


def are_steady(intervals: Sequence[int]) -> bool:
    """Whether rows with these intervals, none of them 0, stand for the time between them.

    An interval is judged with the four before it, and each of a log's first four with its first five.
    Fewer than five are given only for a log that has no more. Any other interval is a pause.
    """
    longest, shortest = max(intervals), min(intervals)
    if len(intervals) < RUN:
        return longest <= ROUNDING * shortest
    return longest <= FAST or longest <= JITTER * shortest


def silence_limit(sample_times: Sequence[int]) -> float:
    """The silence after which a signal with these samples so far is unknown: inf if it has no period."""
    found = period(sample_times)
    return math.inf if found is None else max(round(SILENT_PERIODS * found), SHORTEST_SILENCE)


def start_limit(first_sample_times: Sequence[int]) -> int:
    """How long after the log's start a signal may first report: a second, or two of its periods."""
    times = list(first_sample_times[:REMEMBERED_SAMPLES])
    found = max(_plain_period(times[: RUN + 1]) or 0, _burst_period(times) or 0)
    return max(round(2 * found), LATE_START)


def outage_after(end: int, sample_times: Sequence[int]) -> int:
    """When a signal becomes unknown if its file ends at `end`: like a late start, seen from the other end."""
    found = period(sample_times)
    due = end if found is None else sample_times[-1] + round(2 * found)
    return max(end + LATE_START, due) + 1


def period(sample_times: Sequence[int]) -> float | None:
    """The time from one report, or one burst of them, to the next; None unless they come steadily."""
    times = list(sample_times)[-REMEMBERED_SAMPLES:]
    return max(_plain_period(times) or 0, _burst_period(times) or 0) or _first_bursts_period(times)


def _plain_period(times: list[int]) -> float | None:
    """The mean of the latest run of intervals in which none is more than twice that mean."""
    intervals = [later - earlier for earlier, later in pairwise(times[-RECENT_INTERVALS - 1 :])]
    if 2 <= len(intervals) < RUN:  # too few to forgive an odd one
        ratio = ROUNDING if len(intervals) == 2 else FEW_JITTER
        is_even = min(intervals) > 0 and max(intervals) <= max(ratio * min(intervals) + DELIVERY, RAPID)
        return sum(intervals) / len(intervals) if is_even else None
    for end in range(len(intervals), RUN - 1, -1):
        run = intervals[end - RUN : end]
        if 0 < max(run) * RUN <= 2 * sum(run):
            return sum(run) / RUN
    return None


def _first_bursts_period(times: list[int]) -> float | None:
    """The mean time between a signal's only bursts, while they are too few to show a pace."""
    firsts = times[:1] + [later for earlier, later in pairwise(times) if later - earlier > FAST]
    if not 2 <= len(firsts) <= RUN or len(times) < len(firsts) + 2:
        return None
    intervals = [later - earlier for earlier, later in pairwise(firsts)]
    return sum(intervals) / len(intervals) if max(intervals) <= RAPID_BURSTS else _plain_period(firsts)


def _burst_period(times: list[int]) -> float | None:
    """The period of the bursts' first messages, if the signal rests for most of the time between them."""
    intervals = [later - earlier for earlier, later in pairwise(times)]
    if len(intervals) < RUN:
        return None
    # One long dropout must not set the scale, and nor must two if there are enough rests to tell.
    ordered = sorted(intervals)
    for rest in ordered[-2], ordered[-3]:
        inner = ordered[: bisect_right(ordered, rest // 4)]
        rests = len(intervals) - len(inner)
        if 2 * len(inner) <= rests or sum(inner) > rest * rests:
            continue
        firsts = [times[0], *(later for earlier, later in pairwise(times) if 4 * (later - earlier) > rest)]
        if found := _plain_period(firsts):
            return found
    return None
