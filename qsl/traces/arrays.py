"""Entries and reductions of arrays, for all rows at once."""

import numpy as np

from qsl.core.channels import Entry, Reduced
from qsl.errors import Error, suggestion
from qsl.traces.names import Names
from qsl.traces.series import Array, Integers, Series, gaps


def key_array(names: Names, array: str) -> str:
    """The array that names this one's entries: the `name` beside it, or failing that further up."""
    path = array.replace("/", ".").split(".")
    for depth in range(len(path) - 1, -1, -1):
        for field in ("name", "names", "joint_names"):
            found = names.find(".".join([*path[:depth], field]))
            if found is not None and found in names.arrays:
                return found
    raise Error(
        f"the entries of {array} have no names, as there is no `name` array beside it; use a position"
    )


def by_position(array: Array, entry: Entry) -> Series:
    """Unknown on a row whose array is too short."""
    assert isinstance(entry.key, int)
    lengths = array.lengths
    longest = lengths.max(initial=0)
    if longest and not -longest <= entry.key < longest:
        raise Error(f"there is no {entry}: the array has at most {longest} entries, counted from 0")
    positions = entry.key + (lengths if entry.key < 0 else np.zeros_like(lengths))
    return Series(_pick(array, positions), array.sampled, array.entries.labels)


def by_name(array: Array, keys: Array, entry: Entry) -> Series:
    """A row that does not list the name is no sample: several publishers may share one topic."""
    labels = keys.entries.labels or ()
    if entry.key not in labels and len(keys.entries):
        hint = suggestion(str(entry.key), labels) or f"; it has {', '.join(labels[:12]) or 'no names'}"
        raise Error(f'{entry.array} has no entry "{entry.key}"{hint}')
    positions = np.full(len(keys), -1)
    if labels and len(keys.entries):
        found = np.flatnonzero(keys.entries.values == labels.index(str(entry.key)))[::-1]
        rows = np.searchsorted(keys.offsets, found, "right") - 1
        positions[rows] = found - keys.offsets[rows]
    if keys.sampled is not None:  # names that are logged once hold, like any other signal
        positions = positions[np.maximum.accumulate(np.where(keys.sampled, np.arange(len(keys)), 0))]
    sampled = positions >= 0 if array.sampled is None else (positions >= 0) & array.sampled
    return Series(_pick(array, positions), gaps(sampled), array.entries.labels)


def _pick(array: Array, positions: Integers) -> np.ndarray:
    present = (positions >= 0) & (positions < array.lengths)
    values = np.full(len(array), array.entries.unknown, array.entries.values.dtype)
    values[present] = array.entries.values[(array.offsets[:-1] + positions)[present]]
    return values


def reduce(array: Array, channel: Reduced) -> Series:
    """Unknown where no entry is known, except that `length` counts every entry and an empty sum is 0."""
    lengths = array.lengths
    starts = array.offsets[:-1] + _clip(channel.start or 0, lengths)
    stops = array.offsets[:-1] + (lengths if channel.stop is None else _clip(channel.stop, lengths))
    counts = np.maximum(stops - starts, 0)
    if channel.reduction == "length":
        return Series(counts.astype(np.float64), array.sampled)
    if array.entries.labels is not None:
        raise Error(f"{channel} needs numbers, but {channel.array} holds text")
    values = np.full(len(array), 0.0 if channel.reduction == "sum" else np.nan)
    rows = np.flatnonzero(counts)
    if len(rows):
        # reduceat reduces between neighbouring bounds, so every other result is a row's slice.
        bounds = np.column_stack([starts[rows], stops[rows]]).reshape(-1)[:-1]
        entries = array.entries.values[: stops[rows[-1]]]
        entries = np.abs(entries) if channel.absolute else entries
        entries = np.where(entries == 0, np.nan, entries) if channel.nonzero else entries
        if channel.reduction in ("min", "max"):
            values[rows] = (np.fmin if channel.reduction == "min" else np.fmax).reduceat(entries, bounds)[::2]
        else:
            known = ~np.isnan(entries)
            how_many = np.add.reduceat(known, bounds, dtype=np.int64)[::2]
            with np.errstate(all="ignore"):
                totals = np.add.reduceat(np.where(known, entries, 0.0), bounds)[::2]
                totals[how_many == 0] = np.nan
                values[rows] = totals / how_many if channel.reduction == "mean" else totals
    return Series(values, array.sampled)


def _clip(end: int, lengths: Integers) -> Integers:
    return np.maximum(lengths + end, 0) if end < 0 else np.minimum(end, lengths)
