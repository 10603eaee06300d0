"""Which entry of a list accounts for a quantifier's value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from qsl import core
from qsl.checker.lists import reductions
from qsl.checker.lists.moments import through
from qsl.checker.lists.scopes import EntryScope, Scope
from qsl.checker.wording import show
from qsl.core.channels import Ragged, Step, spelled
from qsl.traces import Series, fold
from qsl.traces.names import KEY_FIELDS

_NAMING_FIELDS = ("id", "track_id", "tracking_id", "object_id", *KEY_FIELDS)


@dataclass(frozen=True)
class Offender:
    """The entry that `variable` stood for. Its `identity` is the value of `by`, or of a field like `id`."""

    variable: str
    list: str
    position: int
    identity: float | str | None

    def __str__(self) -> str:
        entry = f"{self.list}[{self.position}]"
        entry = f"{self.variable} = {entry}" if self.variable.isidentifier() else entry
        return entry if self.identity is None else f"{entry}, which is {show(self.identity)}"


def single(series: Series) -> float | str | None:
    value = series.plain()[:1].tolist()[0]
    return value if value == value else None


def outermost(root: core.Node) -> list[core.Quantifier]:
    """The quantifiers in `root` that are under no other, and are judged on its own row."""
    found, seen, stack = [], set(), [root]
    while stack:
        node = stack.pop()
        if node not in seen and not isinstance(node, core.Temporal | core.History):
            seen.add(node)
            if isinstance(node, core.Quantifier):
                found.append(node)
            else:
                stack += reversed(node.children)
    return found


def entries_on(scope: Scope, node: core.Quantifier, row: int) -> EntryScope:
    node = scope.lists.share(node)
    scope.lists.admit(node)
    return scope.entries(node, np.array([row]))


def offenders(scope: Scope, root: core.Node, row: int) -> Iterator[tuple[core.Quantifier, EntryScope]]:
    """The quantifiers in `root` that one entry decides, each before those within it, and that entry."""
    for node in outermost(root):
        if entry := _deciding(entries_on(scope, node, row)):
            assert isinstance(node, core.Quantified | core.Aggregate)
            yield node, entry
            yield from offenders(entry, node.body, 0)


def _deciding(entries: EntryScope) -> EntryScope | None:
    """The worst of those that break an `all` or meet an `any`; the extreme; or the first that is counted."""
    kept, node = reductions.kept(entries), entries.node
    if kept is None:
        return None
    if isinstance(node, core.Quantified):
        truth, margin = kept.scope.truth(node.body), kept.scope.margin(node.body)
        decides, score = (~truth.high, -margin.high) if node.kind == "all" else (truth.low, margin.low)
    else:
        assert isinstance(node, core.Aggregate)
        values = kept.scope.series(node.body).values
        is_count = node.reduction == "sum" and isinstance(node.body, core.If)
        decides = np.isfinite(values) & (values != 0) if is_count else values == values
        decides &= is_count or node.reduction in ("min", "max")
        score = -values if node.reduction == "min" else values
    rows = np.flatnonzero(decides if kept.is_doubted is None else decides & ~kept.is_doubted)
    return kept.scope.only([rows[score[rows].argmax()]]) if len(rows) else None


def deciding_moment(entry: EntryScope, body: core.Node) -> Scope:
    """The entry at the time at which a body that looks across time was decided."""
    scope: Scope = entry
    while entry.node.key is not None and entry.lists.free(body) and isinstance(body, core.Formula):
        value = _verdict(scope, body)
        if isinstance(body, core.Named | core.Not):
            body = body.operand
        elif isinstance(body, core.Implies) and value is False:
            body = body.conclusion
        elif isinstance(body, core.Or if value else core.And) and value is not None:
            body = next(part for part in core.operands(body) if _verdict(scope, part) is value)
        elif isinstance(body, core.Eventually if value else core.Always) and value is not None:
            rows = entry.lists.evaluation.timeline.window(cast(core.Temporal, body), int(scope.instants[0]))
            instants, body = np.arange(rows.start, rows.stop, rows.step), core.operands(body)[0]
            truth = through(entry, instants).truth(body)
            scope = through(entry, instants[[(truth.low if value else ~truth.high).argmax()]])
        else:
            break
    return scope


def _verdict(scope: Scope, formula: core.Formula) -> bool | None:
    truth = scope.truth(formula)
    return bool(truth.low[0]) if truth.low[0] == truth.high[0] else None


def offender(entry: EntryScope) -> Offender:
    """`entry` has one row."""
    node = entry.node
    entries, key = node.over[0], node.key or _naming_field(entry)
    skipped = entry.outer.extent(entries).skipped[entry.parents[0]]
    return Offender(
        node.variable.name,
        spelled(entries.list, entries.steps).lstrip("/").replace("/", "."),
        int(entry.position(node.variable)[0] + skipped),
        None if key is None else single(entry.series(key)),
    )


def _naming_field(entry: EntryScope) -> core.Member | None:
    names, entries = entry.lists.evaluation.trace.names, entry.node.over[0]
    steps = (*entries.steps, Step(entries.list, entry.node.variable))
    fields = (names.find(f"{entries.list}.{field}") for field in _NAMING_FIELDS)
    for name in filter(None, [names.identities.get(fold(entries.list)) or next(filter(None, fields), None)]):
        if names.levels(name) == len(steps):
            return core.Member(core.Signal(Ragged(name), None, entries.signal.stale_after), steps)
    return None
