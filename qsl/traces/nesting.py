"""Paths through lists within lists, by position, by key or by a quantifier's variable."""

from collections.abc import Mapping, Sequence

import numpy as np

from qsl.core.channels import Nested, Step, Variable, spelled
from qsl.errors import Error
from qsl.traces import arrays
from qsl.traces.names import KEY_FIELDS, NAME_LISTS, Names, fold
from qsl.traces.series import Array, Integers, Listed, Mask, Series, gaps, picked


def key_list(names: Names, array: str, path: str) -> str:
    """The signal that has the keys of the list at `path`, which lies on the way to `array`."""
    if fold(path) in names.identities:
        return names.identities[fold(path)]
    for field in KEY_FIELDS:
        own = names.find(f"{path}.{field}")
        if own and own in names.arrays and fold(names.lists(own)[-1]) in (fold(path), fold(own)):
            return own
    parts = path.replace("/", ".").split(".")
    for depth in range(len(parts) - 1, -1, -1):
        above = parts[:depth]
        candidates = [names.find(".".join([*above, field])) for field in NAME_LISTS]
        others = [
            name
            for name in names.arrays
            if fold(name).endswith("_names") and fold(name).rpartition(".")[0] == fold(".".join(above))
        ]
        if len(others) == 1:
            candidates += others
        for found in candidates:
            if found and found in names.arrays and fold(names.lists(found)[-1]) == fold(found):
                return found
    raise Error(
        f"the entries of {path} have no `name` or `key`, and no list of names is beside it; use a position"
    )


def key_lists(names: Names, array: str, steps: Sequence[Step]) -> list[str]:
    """One for each step that chooses by key."""
    return [key_list(names, array, step.list) for step in steps if isinstance(step.choice, str)]


class Route:
    """Some steps into an array. `keys` are the signals that `key_lists` names."""

    def __init__(self, name: str, listed: Listed, steps: Sequence[Step], keys: Sequence[Listed]) -> None:
        self._listed, self._steps, self.levels = listed, steps, listed.array.levels
        self._name = spelled(name, tuple(steps))
        if listed.array.nested and len(self.levels) == 1:
            raise arrays.AmbiguousEntry(f"{name} has lists within lists, which can only be reduced whole")
        keyed = [level for level, step in enumerate(steps) if isinstance(step.choice, str)]
        self._keys = dict(zip(keyed, keys, strict=True))
        self._positions = {
            level: arrays.key_positions(own.array, str(steps[level].choice), steps[level].list)
            for level, own in self._keys.items()
        }
        # Where no list has an entry, the data does not show how deep the lists go.
        while len(self.levels) <= len(steps) and not len(listed.array.entries):
            self.levels = [*self.levels, np.zeros(1, np.int64)]
        if len(self.levels) < len(steps):
            raise Error(f"{self._name} has more indexes than {name} has lists")

    def require_values(self) -> None:
        if len(self.levels) > len(self._steps) and len(self._listed.array.entries):
            raise arrays.AmbiguousEntry(f"{self._name} lies in lists within lists; give an index for each")

    def follow(self, rows: Integers, positions: Mapping[int, Integers]) -> tuple[Integers, Mask]:
        """From these rows, the index of what the last step reaches, or -1; and whether each key was there.

        `positions` has those of the variables, by level.
        """
        at, has_keys = picked(self._listed.held, rows, -1), np.ones(len(rows), bool)
        taken: list[Integers] = []
        for level, step in enumerate(self._steps):
            starts, lengths = bounds(self.levels[level], at)
            if isinstance(step.choice, Variable):
                position = positions[level]
            elif isinstance(step.choice, int):
                position = step.choice + lengths * (step.choice < 0)
            else:
                position = self._key_position(level, rows, taken, lengths)
                has_keys &= (position >= 0) | (at < 0)
            taken.append(position)
            at = entry_at(starts, lengths, position)
        return at, has_keys

    def _key_position(self, level: int, rows: Integers, taken: list[Integers], lengths: Integers) -> Integers:
        keys = self._keys[level]
        *outer, last = keys.array.levels
        if len(outer) > level:
            raise Error(f"the keys for {self._name} lie in more lists than the entries do")
        at = picked(keys.held, rows, -1)
        for offsets, position in zip(outer, taken, strict=False):
            at = entry_at(*bounds(offsets, at), position)
        found = picked(self._positions[level], at, -1)
        if ((found >= 0) & (lengths > bounds(last, at)[1])).any():
            raise arrays.AmbiguousEntry(f"{self._name} could be any of several entries: too few have names")
        return found


def bounds(offsets: Integers, lists: Integers) -> tuple[Integers, Integers]:
    """Where each of these lists starts, and its length. List -1 is empty."""
    starts = offsets[np.maximum(lists, 0)]
    return starts, offsets[lists + 1] - starts


def entry_at(starts: Integers, lengths: Integers, positions: Integers) -> Integers:
    return np.where((positions >= 0) & (positions < lengths), starts + positions, -1)


def by_steps(array: Array, keys: Sequence[Array], channel: Nested) -> Series:
    """A row that lacks a key is no sample: several publishers may share one topic."""
    route = Route(channel.array, Listed.of(array), channel.steps, list(map(Listed.of, keys)))
    route.require_values()
    at, sampled = route.follow(np.arange(len(array)), {})
    if array.sampled is not None:
        sampled &= array.sampled
    entries = array.entries
    return Series(picked(entries.values, at, entries.unknown), gaps(sampled), entries.labels)
