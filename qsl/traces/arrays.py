"""Entries and reductions of arrays, for all rows at once."""

import numpy as np

from qsl.core.channels import Entry, Reduced
from qsl.errors import Error, suggestion
from qsl.traces.names import NAME_LISTS, Names, fold
from qsl.traces.series import Array, Integers, Series, gaps, latest
from qsl.wording import counted


class AmbiguousEntry(Error):
    """An index that could read another entry's value."""


def key_array(names: Names, array: str) -> str:
    """The array that names this one's entries: the `name` beside it, or failing that further up."""
    path = array.replace("/", ".").split(".")
    for depth in range(len(path) - 1, -1, -1):
        if identity := names.identities.get(fold(".".join(path[:depth]))):
            return identity
        for field in (*NAME_LISTS, "key"):
            found = names.find(".".join([*path[:depth], field]))
            if found is not None and found in names.arrays:
                return found
    raise Error(
        f"the entries of {array} have no names, as there is no `name` array beside it; use a position"
    )


def _require_flat(array: Array, channel: Entry | Reduced) -> None:
    """Lists within lists are stored end to end, so a position among them is nobody's."""
    if array.nested:
        raise AmbiguousEntry(
            f"{channel.array} has lists within lists, so {channel} does not say which entries are meant; "
            f"give an index for each list, or reduce it whole, as in max({channel.array})"
        )


def _require_one_for_each_name(array: Array, names: Integers, entry: Entry) -> None:
    """`names` is how many there are on each row."""
    if "points" in fold(entry.array).split(".")[:-1] and "time_from_start" in entry.array:
        raise AmbiguousEntry(f"{entry.array} has an entry for each point, not for each joint; use a position")
    if len(rows := np.flatnonzero(array.lengths > names)):
        raise AmbiguousEntry(
            f"{entry} could be any of several entries: {entry.array} has {array.lengths[rows[0]]}, "
            f"with {counted(int(names[rows[0]]), 'name')} for them"
        )


def by_position(array: Array, entry: Entry) -> Series:
    """Unknown on a row whose array is too short."""
    assert isinstance(entry.key, int)
    if not entry.flat:
        _require_flat(array, entry)
    require_position(entry, int(array.lengths.max(initial=0)))
    return at_position(array, entry.key)


def require_position(entry: Entry, longest: int) -> None:
    if longest and isinstance(entry.key, int) and not -longest <= entry.key < longest:
        raise Error(f"there is no {entry}: the array has at most {longest} entries, counted from 0")


def at_position(array: Array, position: int) -> Series:
    positions = position + (array.lengths if position < 0 else np.zeros(len(array), np.int64))
    return Series(_pick(array, positions), array.sampled, array.entries.labels)


def by_name(array: Array, keys: Array, entry: Entry) -> Series:
    """A row that does not list the name is no sample: several publishers may share one topic."""
    for each in array, keys:
        _require_flat(each, entry)
    positions, counts = key_positions(keys, str(entry.key), entry.array), keys.lengths
    if keys.sampled is not None:  # names that are logged once hold, like any other signal
        held = np.maximum(latest(keys.sampled), 0)
        positions, counts = positions[held], counts[held]
    _require_one_for_each_name(array, np.where(positions >= 0, counts, array.lengths), entry)
    sampled = positions >= 0 if array.sampled is None else (positions >= 0) & array.sampled
    return Series(_pick(array, positions), gaps(sampled), array.entries.labels)


def key_positions(keys: Array, key: str, owner: str) -> Integers:
    """Where each innermost list first has the key, or -1. A key that none has is an error."""
    entries, offsets = keys.entries, keys.levels[-1]
    if entries.labels is None:
        numbers = np.unique(entries.values[np.isfinite(entries.values)]).tolist()
        codes = {repr(number).removesuffix(".0"): number for number in numbers}
    else:
        codes = {label: code for code, label in enumerate(entries.labels)}
    if key not in codes and len(entries):
        hint = suggestion(key, codes) or f"; it has {', '.join(list(codes)[:12]) or 'no names'}"
        raise Error(f'{owner} has no entry "{key}"{hint}')
    found = np.flatnonzero(entries.values == codes.get(key, np.nan))[::-1]
    lists = np.searchsorted(offsets, found, "right") - 1
    positions = np.full(len(offsets) - 1, -1)
    positions[lists] = found - offsets[lists]
    return positions


def _pick(array: Array, positions: Integers) -> np.ndarray:
    present = (positions >= 0) & (positions < array.lengths)
    values = np.full(len(array), array.entries.unknown, array.entries.values.dtype)
    values[present] = array.entries.values[(array.offsets[:-1] + positions)[present]]
    return values


def reduce(array: Array, channel: Reduced) -> Series:
    """Unknown where an entry is, or none is left; but an empty sum is 0, and `length` is always known."""
    if channel.start or channel.stop is not None:
        _require_flat(array, channel)
    lengths = array.lengths
    starts = array.offsets[:-1] + _clip(channel.start or 0, lengths)
    stops = array.offsets[:-1] + (lengths if channel.stop is None else _clip(channel.stop, lengths))
    counts = np.maximum(stops - starts, 0)
    if channel.reduction == "length" and not channel.valid:
        return Series(counts.astype(np.float64), array.sampled)
    if array.entries.labels is not None:
        raise Error(f"{channel} needs numbers, but {channel.array} holds text")
    values = np.full(len(array), 0.0 if channel.reduction in ("sum", "length") else np.nan)
    rows = np.flatnonzero(counts)
    if len(rows):
        # reduceat reduces between neighbouring bounds, so every other result is a row's slice.
        bounds = np.column_stack([starts[rows], stops[rows]]).reshape(-1)[:-1]
        entries = array.entries.values[: stops[rows[-1]]]
        entries = np.abs(entries) if channel.absolute else entries
        entries = np.where(entries == 0, np.nan, entries) if channel.nonzero else entries
        with np.errstate(all="ignore"):
            values[rows] = _reduced(entries, bounds, channel)
    return Series(values, array.sampled)


def _reduced(entries: np.ndarray, bounds: Integers, channel: Reduced) -> np.ndarray:
    skips = channel.valid or channel.nonzero
    if channel.reduction in ("min", "max"):
        least, greatest = (np.fmin, np.fmax) if skips else (np.minimum, np.maximum)
        return (least if channel.reduction == "min" else greatest).reduceat(entries, bounds)[::2]
    kept = ~np.isnan(entries) if skips else np.ones(len(entries), bool)
    how_many = np.add.reduceat(kept, bounds, dtype=np.int64)[::2]
    if channel.reduction == "length":
        return how_many
    totals = np.add.reduceat(np.where(kept, entries, 0.0), bounds)[::2]
    totals[how_many == 0] = np.nan
    return totals / how_many if channel.reduction == "mean" else totals


def _clip(end: int, lengths: Integers) -> Integers:
    return np.maximum(lengths + end, 0) if end < 0 else np.minimum(end, lengths)
