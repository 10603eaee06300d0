"""The whole of a log whose topics or files each have rows of their own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from qsl.core.channels import Channel
from qsl.traces.series import Rows
from qsl.traces.trace import Log, Source, Trace

AnyLog = TypeVar("AnyLog", bound=Log)


class Whole(Trace, Generic[AnyLog]):
    """Every row of every part, or some of them. A formula still sees only those of its own parts."""

    def __init__(self, log: AnyLog, rows: Trace, is_all: bool = True) -> None:
        vars(self).update(vars(rows))
        self.log, self._is_all = log, is_all

    def take(self, rows: Rows, name: str, source: Source | None = None) -> Trace:
        return type(self)(self.log, super().take(rows, name, source), is_all=False)

    def read(self, channels: Iterable[Channel]) -> Trace:
        if self._is_all:
            return self.log.read(channels)
        channels = list(channels)
        seen = np.full(len(self), not channels)
        for channel in self._giving_rows(channels):
            sampled = self.series(channel).sampled
            seen |= True if sampled is None else sampled
        seen[0] |= not seen.any()  # a trace needs a row
        trace = Trace.take(self, np.flatnonzero(seen), self.name)
        trace.log_ends = self.extent
        return trace

    def _giving_rows(self, channels: Sequence[Channel]) -> Iterable[Channel]:
        """The channels whose samples are the rows of a formula that reads these."""
        return channels
