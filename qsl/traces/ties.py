"""Several sources' samples as the rows of one table."""

from collections.abc import Sequence

import numpy as np

from qsl.traces.series import Integers


def merge(lanes: Sequence[Integers]) -> tuple[Integers, Integers]:
    """The merged times, and the row of each given one. Each lane's nth sample at a time shares a row."""
    turns = []
    for times in lanes:
        order = np.argsort(times, kind="stable")
        ordered, turn = times[order], np.empty_like(order)
        turn[order] = np.arange(len(times)) - np.searchsorted(ordered, ordered)
        turns.append(turn)
    times, turn = np.concatenate(lanes), np.concatenate(turns)
    order = np.lexsort((turn, times))
    is_new = np.ones(len(times), bool)
    is_new[1:] = (np.diff(times[order]) != 0) | (np.diff(turn[order]) != 0)
    rows = np.empty_like(order)
    rows[order] = np.cumsum(is_new) - 1
    return times[order][is_new], rows
