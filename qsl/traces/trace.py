"""The one trace type, and the interface of a log that has not been read yet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsl.errors import Error
from qsl.traces.channels import Channel
from qsl.traces.names import Names


@dataclass(frozen=True)
class Series:
    """One channel on every row. Only the rows in `sampled` (None: all of them) mean anything.

    Numbers are contiguous float64. Text is int32 positions in `labels`.
    """

    values: NDArray[Any]
    sampled: NDArray[np.bool_] | None = None
    labels: tuple[str, ...] | None = None


class Log(Protocol):
    """Signals that can be listed without decoding them."""

    @property
    def name(self) -> str: ...

    @property
    def names(self) -> Names: ...

    def read(self, channels: Iterable[Channel]) -> Trace:
        """The rows that a formula reading these channels sees, with `series` ready for each."""


class Trace:
    """Named columns over an optional time axis, given in seconds."""

    def __init__(
        self, columns: Mapping[str, ArrayLike], time: ArrayLike | None = None, *, name: str = "the trace"
    ) -> None:
        self.name = name
        self.names = Names(columns, owner=name)
        self.from_file = False
        self.notes: tuple[str, ...] = ()  # what a verdict on this trace must also say
        self.microseconds: NDArray[np.int64] | None = None
        if time is not None:
            self.microseconds = np.rint(np.asarray(time, np.float64) * 1e6).astype(np.int64)
        self._series = {label: _series(values) for label, values in columns.items()}
        lengths = {len(series.values) for series in self._series.values()}
        if len(lengths) != 1:
            raise Error(f"the columns of {name} differ in length")
        self._rows = lengths.pop()

    def __len__(self) -> int:
        return self._rows

    def read(self, channels: Iterable[Channel]) -> Trace:
        return self

    def series(self, channel: Channel) -> Series:
        return self._series[str(channel)]


def _series(values: ArrayLike) -> Series:
    array = np.asarray(values)
    if array.dtype.kind in "US":
        labels, codes = np.unique(array, return_inverse=True)
        return Series(codes.astype(np.int32), labels=tuple(map(str, labels)))
    return Series(np.ascontiguousarray(array, np.float64))
