"""The lists that a trace stores, as an evaluation's instants see them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from qsl import core
from qsl.core.channels import Ragged, Step
from qsl.traces import Trace
from qsl.traces.nesting import Route, key_lists
from qsl.traces.series import Integers, Listed, Mask

if TYPE_CHECKING:
    from qsl.checker.evaluation import Evaluation


def listed(trace: Trace, array: str) -> Listed:
    return cast(Listed, trace.series(Ragged(array)))


class Source:
    """One array. `rows` has the trace's row that is in force at each instant, or -1 where it is unknown."""

    def __init__(self, evaluation: Evaluation, signal: core.Signal) -> None:
        self._evaluation, self.name = evaluation, str(signal.channel)
        self.listed, instants = cast(Listed, evaluation.trace.series(signal.channel)), evaluation.instants
        held = np.arange(evaluation.rows) if instants is None else instants.held
        self.signal = signal if signal.default in (None, 0) else replace(signal, default=None)
        self.is_known: Mask = ~np.isnan(evaluation.series(self.signal).values)
        self.rows: Integers = np.where(self.is_known, held, -1)
        self._routes: dict[tuple[Step, ...], Route] = {}

    def route(self, steps: tuple[Step, ...]) -> Route:
        if steps not in self._routes:
            trace = self._evaluation.trace
            keys = [listed(trace, name) for name in key_lists(trace.names, self.name, steps)]
            self._routes[steps] = Route(self.name, self.listed, steps, keys)
        return self._routes[steps]

    def lines_up(self, other: Source, depth: int) -> bool:
        """Whether an index of an entry that many lists deep means the same in both."""
        own, theirs = ([one.rows, one.listed.held, *one.listed.array.levels[:depth]] for one in (self, other))
        return len(own) == len(theirs) and all(map(np.array_equal, own, theirs))
