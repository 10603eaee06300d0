"""Traces, and what is worked out from them, as data frames."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qsl.core.channels import Channel, Column, Reduced
from qsl.errors import Error
from qsl.traces.names import Names

if TYPE_CHECKING:
    import polars as pl

    from qsl.traces.trace import Trace

_LONGEST_LIST = 64  # a scan or an image, held on every row of a bag, would fill the memory


def frame(trace: Trace, own: Mapping[str, Any], signals: Mapping[str, NDArray[Any]]) -> pl.DataFrame:
    """The trace's time, the columns of our `own` naming, and signals, which give way if a name is taken."""
    import polars as pl

    columns = ({} if trace.time is None else {"time": trace.time}) | dict(own)
    for name, values in signals.items():
        if name in columns and np.array_equal(columns[name], values):
            continue
        is_text = values.dtype == object
        kind = pl.String if values.ndim == 1 else pl.List(pl.String)
        column = pl.Series(values.tolist(), dtype=kind) if is_text else values
        columns[f"{name} (signal)" if name in columns else name] = column
    return pl.DataFrame(columns)


def channels(names: Names, signals: Sequence[str]) -> list[Channel]:
    """A channel for each signal, by which a log can read them all in one pass."""
    found = map(names.require, signals)
    return [Reduced(name, "length") if name in names.arrays else Column(name) for name in found]


def signals_of(trace: Trace, chosen: Sequence[str]) -> dict[str, NDArray[Any]]:
    """With none chosen, all that can be read but long lists."""
    with suppress(Error):  # only so that a bag is read once, and not once for each signal
        trace.read(channels(trace.names, chosen or trace.names.all))
    return {name: trace[name] for name in chosen} or dict(_all_signals(trace))


def _all_signals(trace: Trace) -> Iterator[tuple[str, NDArray[Any]]]:
    for name in trace.names.all:
        try:
            lengths = trace.series(Reduced(name, "length")).values if name in trace.names.arrays else [0]
            if np.fmax.reduce(lengths, initial=0) > _LONGEST_LIST:
                raise Error(f"it has over {_LONGEST_LIST} entries; name it to have it")
            yield name, trace[name]
        except Error as error:
            warnings.warn(f"{name} is left out: {error}", stacklevel=4)
