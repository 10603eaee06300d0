"""Which of a formula's violations are the worst."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qsl import core
from qsl.checker.reals import Margins
from qsl.checker.sizes import BLOCK, Sizes
from qsl.traces.series import Integers

_USUALLY_READ = 128  # there may be millions, and sorting them all would cost more than the check


class Depths:
    """The least margin within each run of rows on which a formula is false; infinite if it has no size."""

    def __init__(self, sizes: Sizes, formula: core.Formula, runs: Integers) -> None:
        self._sizes, self._runs, self._parts = sizes, runs, sizes.conjuncts(formula)
        self.margins = np.full(len(runs), np.inf)
        self._deepest = np.zeros(len(runs), np.int8)
        starts = np.arange(runs[0, 0], runs[-1, 1] + 1, BLOCK)
        firsts, stops = np.searchsorted(runs[:, 1], starts), np.searchsorted(runs[:, 0], starts + BLOCK)
        for index in range(len(self._parts)):
            for start, first, stop in zip(starts.tolist(), firsts.tolist(), stops.tolist(), strict=True):
                if first < stop:
                    self._deepen(index, slice(first, stop), start)

    def _deepen(self, index: int, which: slice, start: int) -> None:
        """Takes in one conjunct's margins on those rows of some runs that lie in the block from `start`."""
        runs = self._runs[which].clip(start, start + BLOCK - 1)
        rows = range(int(runs[0, 0]), int(runs[-1, 1]) + 1)
        # reduceat reduces between neighbouring bounds, so every other result is a run's.
        bounds = (runs + np.array([0, 1]) - rows.start).reshape(-1)[:-1]
        least = np.minimum.reduceat(self._sizes.margins(self._parts[index], rows, 1), bounds)[::2]
        is_deeper = (least <= 0) & (least < self.margins[which])
        np.copyto(self.margins[which], least, where=is_deeper)
        np.copyto(self._deepest[which], index, where=is_deeper)

    def bottom(self, run: int) -> tuple[core.Formula, int] | None:
        """The conjunct and the row that have a run's margin."""
        if self.margins[run] == np.inf:
            return None
        part, (first, last) = self._parts[self._deepest[run]], self._runs[run].tolist()
        return part, first + int(self._sizes.margins(part, range(first, last + 1), 1).argmin())


class Ranking:
    """Positions in order of margin, and then of `starts`."""

    def __init__(self, margins: Margins, starts: Integers) -> None:
        self._margins, self._starts = margins, starts

    def __getitem__(self, rank: int) -> int:
        return int((self._first if rank < _USUALLY_READ else self._all)[rank])

    @cached_property
    def _first(self) -> Integers:
        last = min(_USUALLY_READ, len(self._margins)) - 1
        candidates = np.flatnonzero(self._margins <= np.partition(self._margins, last)[last])
        return candidates[np.lexsort((self._starts[candidates], self._margins[candidates]))]

    @cached_property
    def _all(self) -> Integers:
        return np.lexsort((self._starts, self._margins))
