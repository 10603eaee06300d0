"""Telling a clock that was set from one that ran on through a pause."""

import numpy as np

from qsl.traces.series import Integers

RESETS = "resets"  # what --split-by takes, in place of a signal, to cut a log where its clock was set
SPLIT_HINT = f"; to check each run by itself, use --split-by {RESETS}"
_DAY = 86_400 * 10**6
LONGEST_PAUSE = 366 * _DAY


def find_leaps(microseconds: Integers) -> Integers:
    """The positions, in times that do not fall, that come after a leap.

    That is a step of over a year, or a rare one of over a day that is 1,000 times the rest of the log.
    """
    if len(microseconds) < 2 or microseconds[-1] - microseconds[0] <= _DAY:
        return np.empty(0, np.int64)
    steps = np.diff(microseconds)
    is_long = steps > _DAY
    limit = LONGEST_PAUSE
    if 4 * np.count_nonzero(is_long) < np.count_nonzero(steps):
        limit = min(limit, max(_DAY, 1000 * int(steps[~is_long].sum())))
    return np.flatnonzero(steps > limit) + 1


def jump(before: float, after: float) -> str:
    """Words for a step between two times in seconds."""
    return f"time {'runs backwards' if after < before else 'leaps'}, from {before} s to {after} s"


def run_starts(microseconds: Integers) -> list[int]:
    """The rows on which a table's time has just run backwards or leapt, and row 0."""
    resets = [0, *(np.flatnonzero(np.diff(microseconds) < 0) + 1).tolist()]
    runs = zip(resets, np.split(microseconds, resets[1:]), strict=True)
    return [start + row for start, run in runs for row in [0, *find_leaps(run).tolist()]]
