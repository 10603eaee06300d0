"""What `by` needs: a number for each distinct key, and where and when each is present."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from qsl import core
from qsl.checker.lists.scopes import EntryScope, Scope
from qsl.checker.wording import quote, show
from qsl.core.channels import Variable
from qsl.errors import Error
from qsl.traces import Series
from qsl.traces.series import Integers, picked

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists


class Identities:
    """`codes` has each entry's, or -1 where its key is unknown. The code `nobody` is never present.

    `frames` are the instants at which the list changes. `firsts` and `lasts` bound each one's life.
    """

    def __init__(self, lists: Lists, node: core.Quantifier) -> None:
        assert node.key is not None
        self._entries, rows = node.over[0], lists.evaluation.rows
        source = lists.source(self._entries.signal)
        self.frames: Integers = np.flatnonzero(
            np.diff(picked(source.listed.held, source.rows, -1), prepend=-2)
        )
        scope = _every_entry(lists, node, self.frames)
        offsets = source.route(self._entries.steps).levels[len(self._entries.steps)]
        keys = scope.series(node.key) if len(scope) else Series(np.empty(0))
        codes, self.nobody = _numbered(keys)
        self.codes = np.full(offsets[-1], -1)
        self.codes[scope.entry] = codes

        # Sorted by identity and then by list, so that following one reads memory in order.
        self._lists = len(offsets)
        places = codes * self._lists + scope.outer.extent(self._entries).lists[scope.parents]
        order = np.argsort(places, kind="stable")[np.count_nonzero(codes < 0) :]
        self._places, self._positions = places[order], scope.position(node.variable)[order]
        for repeat in order[1:][self._places[1:] == self._places[:-1]][:1]:
            where = lists.evaluation.timeline.describe(int(scope.instants[repeat]))
            raise Error(
                f"two entries of {self._entries.list} have {show(keys.plain()[repeat])} "
                f"for {quote(node.key)} {where} of {lists.evaluation.trace.name}; "
                "a key must tell them apart",
                node.key.place or node.place,
            )
        self.firsts, self.lasts = np.full(self.nobody + 1, rows - 1), np.zeros(self.nobody + 1, np.int64)
        np.minimum.at(self.firsts, codes[order], scope.instants[order])
        np.maximum.at(self.lasts, codes[order], scope.instants[order])
        self.lasts = np.append(self.frames, rows)[np.searchsorted(self.frames, self.lasts, "right")] - 1

    def positions(self, scope: Scope, codes: Integers) -> Integers:
        """Of these identities in the list that each row of the scope has; -1 where one is absent."""
        lists = scope.extent(self._entries).lists
        if not len(self._places):
            return np.full(len(codes), -1)
        sought = codes * self._lists + lists
        found = np.minimum(np.searchsorted(self._places, sought), len(self._places) - 1)
        return np.where((self._places[found] == sought) & (lists >= 0), self._positions[found], -1)


def _every_entry(lists: Lists, node: core.Quantifier, frames: Integers) -> EntryScope:
    """In those frames, under every entry of the lists that this one lies in."""
    around = [step.choice for step in node.over[0].steps if isinstance(step.choice, Variable)]
    assert node.key is not None
    if not lists.free(node.key) <= {node.variable, *around}:
        raise Error(f"by takes a field of {node.variable.name}, not of another entry", node.key.place)
    scope: Scope = lists.whole
    for variable in around:
        scope = scope.entries(lists.quantifiers[variable], frames)
        frames = np.arange(len(scope))
    return scope.entries(node, frames)


def _numbered(keys: Series) -> tuple[Integers, int]:
    if keys.labels is not None:
        return keys.values.astype(np.int64), len(keys.labels)
    distinct, codes = np.unique(keys.values, return_inverse=True)
    return np.where(np.isnan(keys.values), -1, codes), len(distinct)
