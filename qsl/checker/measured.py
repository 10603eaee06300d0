"""A formula rewritten so that its margin comes only from the comparisons that a user would call its size.

A flag, an edge, an equality or a premise says when a requirement applies, not by how much it is met. With
its own margin, `estop implies speed < 0.1` could never fail by more than 1. So such parts become gates,
whose margin is infinite. The truth of the formula is unchanged.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

from qsl import core
from qsl.core.graph import fields_with
from qsl.core.truth_values import IsTrue

_MOST_CONJUNCTS = 16


class Gate(core.Compare):
    """A formula as a comparison that is met, or missed, by infinity."""


def conjuncts(formula: core.Formula) -> list[core.Formula]:
    """The requirements in a formula that have a size. Equalities have one only if nothing else does."""
    measured = _measured(formula, with_equalities=False) or _measured(formula, with_equalities=True)
    if measured is None:
        return []
    found: dict[core.Formula, list[core.Formula]] = {}
    for node in core.upward(measured, core.is_atom):
        match node:
            case Gate():
                parts = []
            case core.And(operands):
                parts = [part for operand in operands for part in found[operand]]
            case core.Always(operand):
                parts = [replace(node, operand=part) for part in found[operand]]
            case core.Implies(Gate(), conclusion):
                parts = [replace(node, conclusion=part) for part in found[conclusion]]
            case _:
                parts = [node]
        found[node] = parts if len(parts) <= _MOST_CONJUNCTS else [node]
    return list(dict.fromkeys(found[measured]))


def _gate(formula: core.Formula) -> Gate:
    return Gate(">", core.If(formula, core.Scalar(math.inf), core.Scalar(-math.inf)), core.Scalar(0.0))


def _measured(root: core.Formula, with_equalities: bool) -> core.Formula | None:
    """None if no part has a size."""
    found: dict[core.Node, core.Formula | None] = {}
    for node in core.walk(root):
        if isinstance(node, core.Compare):
            is_written_equality = with_equalities and not isinstance(node, IsTrue)
            found[node] = node if node.operator not in ("==", "!=") or is_written_equality else None
        elif isinstance(node, core.Formula):
            found[node] = _rewritten(node, found)
    return found[root]


def _rewritten(node: core.Formula, found: dict[core.Node, core.Formula | None]) -> core.Formula | None:
    if isinstance(node, core.Spatial):
        return node
    if isinstance(node, core.Quantified):
        return (body := found[node.body]) and replace(node, body=body)
    operands = core.operands(node)
    if not any(found[operand] for operand in operands) or any(map(_looks_at_an_edge, operands)):
        return None
    match node:
        case core.Named(_, operand, True) if not (isinstance(operand, core.Compare) and operand.place):
            return node
        case core.Named(_, operand) | core.Mark(_, operand):
            return found[operand]
        case core.Implies(premise, conclusion) if measured := found[conclusion]:
            return replace(node, premise=_gate(premise), conclusion=measured)
        case core.Iff():
            left, right = (found[operand] or _gate(operand) for operand in operands)
            return core.And((core.Or((core.Not(left), right)), core.Or((left, core.Not(right)))))
    parts: dict[core.Node, core.Node] = {operand: found[operand] or _gate(operand) for operand in operands}
    return cast(core.Formula, replace(node, **fields_with(node, parts)))


def _looks_at_an_edge(node: core.Formula) -> bool:
    inner = node.operand if isinstance(node, core.Not) else node
    return isinstance(inner, core.Next) and inner.in_edge
