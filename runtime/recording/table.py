"""A recording in memory."""

from __future__ import annotations

import math
from array import array
from collections.abc import MutableSequence
from typing import Any

from qsl import Error, Trace
from runtime.drivers import Driver
from runtime.recording.model import Header, Layout
from runtime.recording.signals import Tick


class Table:
    """Collects a loop's ticks in the columns that a recording would have."""

    def __init__(self, source: Driver | Header) -> None:
        self._header = source if isinstance(source, Header) else Header.of(source)
        self._layout: Layout | None = None
        self.time = array("d")
        self.columns: dict[str, MutableSequence[Any]] = {}

    def __call__(self, tick: Tick) -> None:
        layout = self._layout or self._widen(self._header.completed_by(tick))
        if (header := layout.header.widened_for(tick)) is not layout.header:
            layout = self._widen(header)
        self.time.append(tick.time)
        for column, value in zip(self.columns.values(), layout.row(tick), strict=True):
            column.append(value)

    def _widen(self, header: Header) -> Layout:
        layout = self._layout = Layout(header)
        self.columns = {name: self._column(name, layout) for name in layout.signals}
        return layout

    def _column(self, name: str, layout: Layout) -> MutableSequence[Any]:
        """The rows so far. In a new column, and in one that has turned out to be text, they are at rest."""
        column, is_text = self.columns.get(name), name in layout.text
        if column is not None and isinstance(column, list) == is_text:
            return column
        rest: Any = layout.at_rest.get(name, math.nan)
        cells = [rest] * len(self) if column is None else [math.nan if cell else rest for cell in column]
        return cells if is_text else array("d", cells)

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
