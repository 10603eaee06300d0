"""Channels computed from the columns that a log stores."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from qsl.core.channels import Channel, Column, Entry, Nested, OfArray, Ragged, Reduced, Reports, Transform
from qsl.errors import Error
from qsl.traces import arrays, nesting
from qsl.traces.holding import fill
from qsl.traces.names import Names
from qsl.traces.series import Array, Integers, Listed, Mask, Series, Stored, gaps, text_series

_NUMBERED = re.compile(r"(.+?)(?:\[(\d{1,6})\]|[./](\d{1,6}))((?:[./].+)?)")
_ROSTOPIC_NUMBERED = re.compile(r"(field\..*?\D)(\d{1,6})()((?:\..+)?)")


def _numbered(name: str) -> tuple[str, int, str]:
    """A column's list, its position there, and the rest of its name. The list is "" if it is in none."""
    match = _NUMBERED.fullmatch(name) or _ROSTOPIC_NUMBERED.fullmatch(name)
    return (match[1], int(match[2] or match[3]), match[4]) if match else ("", 0, name)


def numbered_arrays(columns: Iterable[str]) -> dict[str, list[str]]:
    """The arrays that a table spreads over columns: `ranges[0]`, `ranges.0` or rostopic's `field.ranges0`."""
    names = dict.fromkeys(columns)
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        path, position, field = _numbered(name)
        if path:
            found[path + field][position] = name
    return {
        array: [members[position] for position in range(len(members))]
        for array, members in found.items()
        if array not in names and max(members) == len(members) - 1
    }


class Layout:
    """A table's names, and which of its columns each channel needs. `lists` are as `Names` takes them."""

    def __init__(self, columns: Iterable[str], lists: Iterable[str], owner: str) -> None:
        self.columns = tuple(columns)
        paths = dict(lists) if isinstance(lists, Mapping) else {name: (name,) for name in lists}
        self.numbered = numbered_arrays(name for name in self.columns if name not in paths)
        paths |= {array: (_numbered(members[0])[0],) for array, members in self.numbered.items()}
        self.names = Names(self.columns, paths, owner)
        self.names.numbered = self.numbered

    def needs(self, channel: Channel) -> list[str]:
        signals = signals_read(self._direct(channel), self.names)
        return [column for name in signals for column in self.numbered.get(name, [name])]

    def series(
        self, stored: Mapping[str, Stored | Error], times: Integers | None, channel: Channel
    ) -> Series:
        """A column that could not be read is stored as its error, which matters only once it is used."""
        channel = self._direct(channel)
        limit = channel.entries_stale_after if isinstance(channel, OfArray) else "steady"
        signals: list[Stored] = []
        for name in signals_read(channel, self.names):
            columns = [_readable(stored[column]) for column in self.numbered.get(name, [name])]
            if name in self.numbered:
                signals.append(_stack([each for each in columns if isinstance(each, Series)], times, limit))
            else:
                signals += columns
        return compute(channel, signals)

    def _direct(self, channel: Channel) -> Channel:
        """An entry that is a column of its own needs no others."""
        if isinstance(channel, Entry) and isinstance(channel.key, int):
            members = self.numbered.get(self.names.require(channel.array), [])
            if 0 <= channel.key < len(members):
                return Column(members[channel.key])
        return channel


def _readable(column: Stored | Error) -> Stored:
    if isinstance(column, Error):
        raise column
    return column


def signals_read(channel: Channel, names: Names) -> list[str]:
    match channel:
        case Column(name):
            return [names.require(name)]
        case Entry(array, str()):
            return [names.require(array), arrays.key_array(names, array)]
        case Nested(array, steps):
            return [names.require(array), *nesting.key_lists(names, array, steps)]
        case Entry(array) | Reduced(array) | Ragged(array):
            return [names.require(array)]
        case Reports(group):
            return ([] if names.find(group) else names.within(group)) or [names.require(group)]
        case Transform():
            raise Error(f"{channel} needs a bag with /tf or /tf_static, which {names.owner} is not")


def compute(channel: Channel, stored: list[Stored]) -> Series:
    """A channel from the signals that `signals_read` gives for it."""
    match channel, stored:
        case Column(), [Series() as series]:
            return series
        case Column(name), _:
            raise Error(
                f"{name} is an array; take an entry, as in {name}[0], or reduce it, as in min({name})"
            )
        case Entry(), [Array() as array]:
            return arrays.by_position(array, channel)
        case Entry(), [Array() as array, Array() as keys]:
            return arrays.by_name(array, keys, channel)
        case Reduced(), [Array() as array]:
            return arrays.reduce(array, channel)
        case Nested(), [Array() as array, *names]:
            return nesting.by_steps(array, [each for each in names if isinstance(each, Array)], channel)
        case Ragged(), [Array() as array]:
            return Listed.of(array)
        case Reports(), _:
            return Series(np.ones(len(stored[0])), any_sampled(stored))
    raise Error(f"{channel} needs an array, but this signal has one value a row")


def any_sampled(stored: Iterable[Stored]) -> Mask | None:
    union = None
    for one in stored:
        if one.sampled is None:
            return None
        union = one.sampled if union is None else union | one.sampled
    return None if union is None else gaps(union)


def _stack(members: list[Series], times: Integers | None, stale_after: int | str) -> Array:
    """An empty cell among an array's columns keeps that entry's last value, as in any other column."""
    sampled = any_sampled(members)
    rows = np.arange(len(members[0])) if sampled is None else np.flatnonzero(sampled)
    has_text = any(member.labels is not None for member in members)
    matrix = np.empty((len(rows), len(members)), object if has_text else np.float64)
    for position, member in enumerate(members):
        matrix[:, position] = fill(member, times, stale_after=stale_after).plain()[rows]
    lengths = np.zeros(len(members[0]), np.int64)
    lengths[rows] = len(members)
    flat = matrix.reshape(-1)
    entries = (
        text_series(text if isinstance(text, str) else None for text in flat) if has_text else Series(flat)
    )
    return Array.of(entries, lengths, sampled)
