"""The shapes that a quantifier's entries have on one row, and the way that its offender took."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsl import core
from qsl.calculi import Body
from qsl.checker import Evaluation, Result
from qsl.checker.lists.offenders import Offender, entries_on
from qsl.core.channels import Ragged, Step, Variable
from qsl.report.view import Floats
from qsl.traces import fold

MOST_BYSTANDERS = 300


@dataclass(frozen=True)
class Entry:
    at: tuple[float, float]
    corners: list[tuple[float, float]]
    heading: float
    offender: Offender | None
    way: tuple[Floats, Floats] | None = None  # the offender's position on every row, if it has an identity


def terms_of(body: Body) -> list[core.Term]:
    return [
        *body.position,
        *(term for corner in body.outline() for term in corner),
        *filter(None, [body.heading]),
    ]


def variables_of(body: Body) -> frozenset[Variable]:
    terms = terms_of(body)
    free = core.free_variables(*terms)
    return frozenset().union(*(free[term] for term in terms))


def entries(root: core.Formula, bodies: Sequence[Body], result: Result) -> Iterator[Entry]:
    """`root` and `bodies` come from another binding than the result's, and so have other variables."""
    if (row := result.focus) is None:
        return
    ours = _quantifiers(root)
    theirs = dict(zip(ours, _quantifiers(result.bound.root).values(), strict=True))
    evaluation = Evaluation(result.trace)
    for variable, node in ours.items():
        free = core.free_variables(node)
        if any(free[each] for each in node.over):
            continue
        own = [body for body in bodies if variables_of(body) == {variable}]
        # The pose that places a box is met too, and would only repeat it.
        for body in [body for body in own if not body.is_point] or own[:1]:
            where = node.where if node.where and free[node.where] <= {variable} else None
            listing = replace(core.for_every(node, core.Constant(True)), where=where)
            yield from _shapes(evaluation, listing, body, row, _offender(result, theirs[variable]))


def _quantifiers(root: core.Node) -> dict[Variable, core.Quantifier]:
    return {node.variable: node for node in core.walk(root) if isinstance(node, core.Quantifier)}


def _offender(result: Result, node: core.Quantifier) -> Offender | None:
    """Two quantifiers may have one variable name, but only the right one's fields have values."""
    own = (part for part, free in core.free_variables(node).items() if free == {node.variable})
    if all(result.offender_value(part) is None for part in own if isinstance(part, core.Member)):
        return None
    return next(
        (each for each in result.violations[0].offenders if each.variable == node.variable.name), None
    )


def _shapes(
    evaluation: Evaluation, node: core.Quantifier, body: Body, row: int, offender: Offender | None
) -> Iterator[Entry]:
    scope, share = entries_on(evaluation.lists.whole, node, row), evaluation.share
    if not len(scope):
        return
    table = np.column_stack([scope.series(share(term)).values for term in terms_of(body)])
    is_kept = scope.truth(share(node.where)).high if node.where else np.ones(len(scope), bool)
    is_offender, way = np.zeros(len(scope), bool), None
    if offender and offender.identity is not None and (key := node.key or _identity(evaluation, node)):
        is_offender = scope.series(share(key)).plain() == offender.identity
        way = _way(evaluation, node, body, _has(key, offender.identity))
    elif offender:
        is_offender = (
            np.arange(len(scope)) + scope.outer.extent(node.over[0]).skipped[row] == offender.position
        )
    for index in [*np.flatnonzero(is_offender), *np.flatnonzero(is_kept & ~is_offender)[:MOST_BYSTANDERS]]:
        values = table[index].tolist()
        heading = values.pop() if body.heading else np.nan
        at, *corners = zip(values[::2], values[1::2], strict=True)
        yield Entry(at, corners, heading, *((offender, way) if is_offender[index] else (None, None)))


def _identity(evaluation: Evaluation, node: core.Quantifier) -> core.Member | None:
    """The field that `--objects` named."""
    listed = node.over[0]
    if name := evaluation.trace.names.identities.get(fold(listed.list)):
        steps = (*listed.steps, Step(listed.list, node.variable))
        return core.Member(replace(listed.signal, channel=Ragged(name)), steps)
    return None


def _has(key: core.Term, identity: float | str) -> core.Formula:
    if isinstance(identity, str):
        assert isinstance(key, core.Text)
        return core.TextIs(key, identity)
    return core.Compare("==", key, core.Scalar(identity))


def _way(
    evaluation: Evaluation, node: core.Quantifier, body: Body, is_it: core.Formula
) -> tuple[Floats, Floats]:
    x, y = (
        evaluation.series(core.Aggregate(node.variable, node.over, node.key, is_it, "min", term)).values
        for term in body.position
    )
    return x, y
