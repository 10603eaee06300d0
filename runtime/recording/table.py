"""A recording in memory."""

from __future__ import annotations

from array import array
from collections.abc import MutableSequence
from typing import Any

from qsl import Error, Trace
from runtime.drivers import Driver
from runtime.recording.model import Header, Layout, Tick


class Table:
    """Collects a loop's ticks in the columns that a recording would have."""

    def __init__(self, source: Driver | Header) -> None:
        self._header = source if isinstance(source, Header) else Header.of(source)
        self._layout: Layout | None = None
        self.time = array("d")
        self.columns: dict[str, MutableSequence[Any]] = {}

    def __call__(self, tick: Tick) -> None:
        if self._layout is None:
            layout = self._layout = Layout(self._header.completed_by(tick))
            self.columns = {name: [] if name in layout.text else array("d") for name in layout.signals}
        self.time.append(tick.time)
        for column, value in zip(self.columns.values(), self._layout.row(tick), strict=True):
            column.append(value)

    def __len__(self) -> int:
        return len(self.time)

    def forget(self, rows: int) -> None:
        """Drop this many of the oldest rows."""
        for column in (self.time, *self.columns.values()):
            del column[:rows]

    def trace(self, name: str = "the run") -> Trace:
        if not self.time:
            raise Error(f"{name} has no ticks yet")
        # Copied, because an array cannot grow while numpy has a view of it.
        return Trace({label: column[:] for label, column in self.columns.items()}, self.time[:], name=name)
