"""A quantifier's value on each row of a scope, from its body's on each entry."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.lists.scopes import EntryScope, Floats, Scope, as_numbers
from qsl.checker.operators import Bounds
from qsl.traces.series import Integers, Mask

_BLOCK = 1 << 17  # entries at a time: enough to hide the making of a program, and few enough for the cache


class Kept(NamedTuple):
    """The entries that `where` does not rule out, and those of them for which it is unknown."""

    scope: EntryScope
    is_doubted: Mask | None
    rows: Integers  # of the outer scope, that have any
    firsts: Integers

    def reduce(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return operation.reduceat(values, self.firsts)


def kept(entries: EntryScope) -> Kept | None:
    is_doubted = None
    if entries.node.where is not None and len(entries):
        truth = entries.truth(entries.node.where)
        is_doubted = None if truth.low is truth.high else ~truth.low[truth.high]
        entries = entries if truth.high.all() else entries.only(np.flatnonzero(truth.high))
    if not len(entries):
        return None
    firsts = np.append(0, np.flatnonzero(entries.parents[1:] != entries.parents[:-1]) + 1)
    return Kept(entries, is_doubted, entries.parents[firsts], firsts)


def _blocks(scope: Scope, node: core.Quantifier) -> Iterator[Kept]:
    """An identity that is followed must not be cut into blocks: each would go through its whole life."""
    size = None if scope.lists.follows(node) else _BLOCK
    return filter(None, map(kept, scope.blocks(node, size)))


def truth(scope: Scope, node: core.Quantified) -> Floats:
    is_all = node.kind == "all"
    result = Bounds(np.full(len(scope), is_all), np.full(len(scope), is_all))
    for block in _blocks(scope, node):
        _quantify(result, block, block.scope.truth(node.body), is_all, is_all)
    return np.where(scope.counts(node)[1], as_numbers(result), np.nan)


def margin(scope: Scope, node: core.Quantified) -> Bounds[Floats]:
    is_all = node.kind == "all"
    neutral = np.inf if is_all else -np.inf
    result = Bounds(np.full(len(scope), neutral), np.full(len(scope), neutral))
    for block in _blocks(scope, node):
        _quantify(result, block, block.scope.margin(node.body), is_all, neutral)
    is_known = scope.counts(node)[1]
    return Bounds(np.where(is_known, result.low, -np.inf), np.where(is_known, result.high, np.inf))


def _quantify(result: Bounds[Any], block: Kept, body: Bounds[Any], is_all: bool, neutral: float) -> None:
    """An entry that may not be kept counts only towards the side that it would make worse or better."""
    low, high = body.low, body.high
    if block.is_doubted is not None and is_all:
        high = np.where(block.is_doubted, neutral, high)
    elif block.is_doubted is not None:
        low = np.where(block.is_doubted, neutral, low)
    operation = np.minimum if is_all else np.maximum
    result.low[block.rows] = lows = block.reduce(operation, low)
    result.high[block.rows] = lows if high is low else block.reduce(operation, high)


def number(scope: Scope, node: core.Aggregate) -> Floats:
    result = np.full(len(scope), 0.0 if node.reduction == "sum" else np.nan)
    operation = {"min": np.minimum, "max": np.maximum}.get(node.reduction, np.add)
    for block in _blocks(scope, node):
        body = block.scope.series(node.body)
        values = body.values if body.labels is None else np.full(len(body), np.nan)
        if block.is_doubted is not None:
            values = np.where(block.is_doubted, np.nan, values)
        with np.errstate(all="ignore"):
            reduced = block.reduce(operation, values)
        if node.reduction == "mean":
            reduced /= np.diff(block.firsts, append=len(values))
        result[block.rows] = reduced
    return np.where(scope.counts(node)[1], result, np.nan)
