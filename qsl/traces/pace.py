"""The rules of pace, for logs and streams alike: steady rows, silence, and a late start.

Times and intervals are whole microseconds. `holding.py` applies the same rules to arrays.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

RUN = 5  # intervals that make a pace
FAST = 50_000  # rows this close together are steady however uneven
JITTER = 1.25  # of the longest to the shortest interval between steady rows
ROUNDING = 1.05  # the same, in a log that is too short to have a run
DELIVERY = 30_000  # by how much more delivery may make a few messages uneven
SHORTEST_SILENCE = 1_000_000
SILENT_PERIODS = 10
RECENT_INTERVALS = 32
REMEMBERED_SAMPLES = 257  # enough to hold several bursts
LATE_START = 1_000_000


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


def period(sample_times: Sequence[int]) -> float | None:
    """The time from one report, or one burst of them, to the next; None unless they come steadily."""
    times = list(sample_times)[-REMEMBERED_SAMPLES:]
    return max(_plain_period(times) or 0, _burst_period(times) or 0) or None


def _plain_period(times: list[int]) -> float | None:
    """The mean of the latest run of intervals in which none is more than twice that mean."""
    intervals = [later - earlier for earlier, later in pairwise(times[-RECENT_INTERVALS - 1 :])]
    if 2 <= len(intervals) < RUN:  # too few to forgive an odd one
        ratio = ROUNDING if len(intervals) == 2 else JITTER
        is_even = min(intervals) > 0 and max(intervals) <= ratio * min(intervals) + DELIVERY
        return sum(intervals) / len(intervals) if is_even else None
    for end in range(len(intervals), RUN - 1, -1):
        run = intervals[end - RUN : end]
        if 0 < max(run) * RUN <= 2 * sum(run):
            return sum(run) / RUN
    return None


def _burst_period(times: list[int]) -> float | None:
    """The period of the bursts' first messages, if the signal rests for most of the time between them."""
    intervals = [later - earlier for earlier, later in pairwise(times)]
    if len(intervals) < RUN:
        return None
    # One long dropout must not set the scale, and nor must two if there are enough rests to tell.
    for rest in sorted(intervals, reverse=True)[1:3]:
        inner = [interval for interval in intervals if 4 * interval <= rest]
        firsts = [times[0], *(later for earlier, later in pairwise(times) if 4 * (later - earlier) > rest)]
        are_bursts = 2 * len(inner) >= len(firsts) and sum(inner) <= rest * (len(firsts) - 1)
        if are_bursts and (found := _plain_period(firsts)):
            return found
    return None
