"""Where in a pause a formula's parts can change their values."""

from __future__ import annotations

from collections.abc import Sequence

from qsl import core
from qsl.core.drift import is_weighted
from qsl.core.timing import counts_rows
from qsl.errors import Error

MOST_SHIFTS = 10_000


def is_timeless(nodes: Sequence[core.Node]) -> bool:
    """Whether a pause in which no signal goes stale can change nothing."""
    return not any(
        type(node) in (core.Age, core.Received, core.Now) or _own_shifts(node) - {0} for node in nodes
    )


class Shifts:
    """A part that looks ahead changes only at one of `offsets` from a change in the present values.

    `eventually[0, 2s](f)` turns true 2 s before f does. Parts that are asked on the first row alone are
    left out, so `offsets` is empty unless future operators are nested.
    """

    def __init__(self, nodes: Sequence[core.Node]) -> None:
        ahead = core.looking_ahead(nodes[-1])
        remembering = (node for node in ahead if isinstance(node, core.Temporal | core.Atom))
        asked_throughout = ahead.intersection(core.walk(*(c for node in remembering for c in node.children)))
        shifts: dict[core.Node, set[int]] = {}
        for node in filter(asked_throughout.__contains__, nodes):
            below = {0}.union(*(shifts.get(child, ()) for child in node.children))
            shifts[node] = {shift + own for shift in below for own in _own_shifts(node)}
            if len(shifts[node]) > MOST_SHIFTS:
                raise Error("too many future windows are nested here to follow between rows", node.place)
        self.offsets = sorted(set[int]().union(*shifts.values()) - {0})
        self.reach = -min([0, *self.offsets])  # how far ahead of an instant its causes can lie
        self.memory = max([0, *self.offsets])  # and how far behind
        self.has_lagging_terms = any(isinstance(node, core.Term) for node in ahead)
        self.every_row_matters = self.has_lagging_terms or any(map(counts_rows, ahead))


def _own_shifts(node: core.Node) -> set[int]:
    match node:
        case core.Next(in_edge=True):
            return {0, 1}
        case core.Ago(span=span) | core.Count(span=span) | core.Frequency(span=span) if (
            span and not span.in_steps
        ):
            return {0, span.length, span.length + 1}
        case core.Over(span=span) if span and not span.in_steps:
            return {0, 1, span.length, span.length + 1}
        case core.Over() if is_weighted(node):
            return {0, 1}
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            if window.in_steps:
                return {0}
            bounds = {0, window.low, window.high or 0}
            if isinstance(node, core.Until) and window.low:
                bounds.add(window.low - 1)
            if node.past:
                return bounds if window.high is None else {*bounds, window.high + 1}
            return {-bound for bound in bounds}
    return {0}
