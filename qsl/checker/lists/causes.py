"""Why a quantifier is unknown on a row."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from qsl import core
from qsl.checker.lists.offenders import entries_on, offender, single
from qsl.checker.lists.scopes import EntryScope, Scope
from qsl.checker.wording import quote, text_of

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists

Cause = tuple[core.Node, int] | str  # a part to look into, or the reason
_ONE, _ZERO = core.Scalar(1.0), core.Scalar(0.0)


def as_term(node: core.Quantified) -> core.Aggregate:
    """One that is unknown wherever the formula is, for the same entries."""
    test = node.body
    if node.where is not None:
        test = core.Implies(node.where, test) if node.kind == "all" else core.And((node.where, test))
    body = core.If(test, _ONE, _ZERO)
    return core.Aggregate(node.variable, node.over, node.key, None, "sum", body, place=node.place)


def why_unknown(lists: Lists, node: core.Aggregate | core.Entries, row: int) -> Cause:
    if isinstance(node, core.Entries):
        return _no_list(lists.whole, (node,), row) or ""
    return _in_aggregate(lists.whole, node, row)


def _no_list(scope: Scope, over: tuple[core.Entries, ...], row: int) -> Cause | None:
    lists, instant = scope.lists, int(scope.instants[row])
    extents = [scope.extent(lists.share(entries)) for entries in over]
    for entries, extent in zip(over, extents, strict=True):
        if not (source := lists.source(entries.signal)).is_known[instant]:
            return source.signal, instant
        if not extent.is_known[row]:
            return f"there is no {quote(entries)} then"
    if len({extent.counts[row] for extent in extents}) > 1:
        sizes = (
            f"{quote(entries)} has {one.counts[row]}" for entries, one in zip(over, extents, strict=True)
        )
        return f"its arrays differ in length: {' and '.join(sizes)}"
    return None


def _in_aggregate(scope: Scope, node: core.Aggregate, row: int) -> Cause:
    if cause := _no_list(scope, node.over, row):
        return cause
    entries = entries_on(scope, node, row)
    if len(entries) and node.where is not None:
        truth = entries.truth(node.where)
        for doubted in np.flatnonzero(truth.low != truth.high)[:1]:
            return _in_entry(entries.only([doubted]), node.where)
        entries = entries.only(np.flatnonzero(truth.low))
    if not len(entries):
        return f"it has no entries to take the {node.reduction} of; all(...) holds of none"
    for missing in np.flatnonzero(np.isnan(entries.series(node.body).values))[:1]:
        return _in_entry(entries.only([missing]), node.body)
    return "its arithmetic has no answer there"


def _in_entry(entry: EntryScope, root: core.Node) -> Cause:
    """Goes down through the parts that are unknown for this entry."""
    lists, node, written = entry.lists, root, root
    while lists.free(node) and not isinstance(
        node, core.Temporal | core.History | core.Member | core.Entries
    ):
        if isinstance(node, core.Quantified | core.Aggregate):
            inner = as_term(node) if isinstance(node, core.Quantified) else node
            cause = _in_aggregate(entry, inner, 0)
            return f"{cause}; {offender(entry)}" if isinstance(cause, str) else cause
        unknown = [part for part in node.children if _is_unknown(entry, part)]
        if not unknown:
            break
        node = unknown[0]
        written = node if node.place or isinstance(node, core.Member) else written
    if not lists.free(node) and not isinstance(node, core.Scalar):
        return node, int(entry.instants[0])
    reason = f"{text_of(written)} is unknown for {offender(entry)}"
    if isinstance(node, core.Temporal | core.History):
        return f"{reason}; it may look at a time when that one is absent, which known(...) can test"
    return reason


def _is_unknown(entry: EntryScope, node: core.Node) -> bool:
    if isinstance(node, core.Formula):
        truth = entry.truth(node)
        return bool(truth.low[0] != truth.high[0])
    return single(entry.series(cast(core.Term, node))) is None
