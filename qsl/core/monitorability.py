"""The ways, other than a missing reading, in which a QSL test could stay unknown and so never fire."""

from __future__ import annotations

import math
from collections.abc import Mapping

from qsl import core
from qsl.errors import Error


def arithmetic_check(root: core.Formula) -> core.Formula | None:
    """A formula about one row, true unless arithmetic with no value, such as 0/0, leaves `root` in doubt.

    `f or not f` is true just where f is known. So a part passes if it is known or if its own parts pass,
    and `x >= 0 implies sqrt(x) < 3` always does. What is kept for, or wanted from, other rows must pass by
    itself. None means that there is nothing to check.
    """
    root = core.Sharing()(root)
    ahead: set[core.Node] = set()
    fed: dict[core.Node, core.Formula] = {}  # for arithmetic: all that goes into it is known
    passes: dict[core.Node, core.Formula] = {}
    required: list[core.Formula] = []
    for node in core.walk(root):
        inner = [passes[child] for child in node.children if child in passes]
        if (isinstance(node, core.Temporal) and not node.past) or not ahead.isdisjoint(node.children):
            ahead.add(node)
            required += inner
        elif isinstance(node, core.Unary | core.Binary):
            fed[node] = core.And(tuple(fed.get(child) or core.Known(child) for child in _terms(node)))
            passes[node] = core.Or((core.Known(node), core.Not(fed[node])))
        elif not inner or isinstance(node, core.Known | core.Age):
            continue
        elif isinstance(node, core.AtLast) and node.term in passes:
            required += [passes[node.formula]] if node.formula in passes else []
            required.append(core.Or((core.Not(_certainly(node.formula)), passes[node.term])))
        elif isinstance(node, core.Temporal | core.Term):
            required += inner
        elif isinstance(node, core.Formula):
            passes[node] = core.Or((node, core.Not(node), core.And(tuple(inner))))
    required += [passes[root]] if root in passes else []
    return core.And(tuple(required)) if required else None


def _certainly(formula: core.Formula) -> core.Formula:
    """True where the formula is, and false elsewhere: `at_last` is unknown wherever its formula is."""
    return core.And((formula, core.Known(core.AtLast(formula, core.Scalar(0)))))


def _terms(node: core.Node) -> list[core.Term]:
    return [child for child in node.children if isinstance(child, core.Term)]


def require_warm_up(root: core.Formula, value: bool, from_first_row: bool) -> None:
    """Refuse a formula that can have this value only if a `rate` or an `ago` is known too soon."""
    earliest: dict[tuple[core.Node, bool], float] = {}
    for node in core.walk(root):
        for each in (False, True):
            earliest[node, each] = _earliest(node, each, earliest)
    for part in _alternatives(root, value) if from_first_row else [root]:
        if earliest[part, value] == math.inf or (from_first_row and earliest[part, value]):
            cold = [node for node in core.walk(part) if isinstance(node, core.Rate | core.Ago)]
            raise Error(
                f"this is still unknown when first needed, so its formula can never be {str(value).lower()}; "
                "keep the window clear of the warm-up, as in always[1s, 3s](rate(x, 1s) < 5)",
                max(cold, key=lambda node: earliest[node, value]).place,
            )


def _alternatives(formula: core.Formula, value: bool) -> list[core.Formula]:
    """The requirements that it lists, if any one of them is enough to give it this value."""
    while isinstance(formula, core.Named):
        formula = formula.operand
    if isinstance(formula, core.Or if value else core.And):
        return [formula, *filter(core.looks_ahead, formula.operands)]
    return [formula]


def _earliest(node: core.Node, value: bool, earliest: Mapping[tuple[core.Node, bool], float]) -> float:
    """The microseconds that must pass before a term is known, or a formula can have this value."""
    match node:
        case core.Rate(term, span) | core.Ago(term, span):
            return earliest[term, value] + (min(span.length, 1) if span.in_steps else span.length)
        case core.Unary() | core.Binary() | core.Compare() | core.Spatial():
            return max((earliest[term, value] for term in _terms(node)), default=0)
        case core.Named(operand=operand) | core.Mark(operand=operand):
            return earliest[operand, value]
        case core.Not(operand):
            return earliest[operand, not value]
        case core.And(operands) | core.Or(operands):
            needed = min if value == isinstance(node, core.Or) else max
            return needed((earliest[operand, value] for operand in operands), default=0)
        case core.Implies(premise, conclusion):
            return (min if value else max)(earliest[premise, not value], earliest[conclusion, value])
        case core.Eventually(operand) | core.Always(operand) | core.Until(_, operand):
            wait, window = earliest[operand, value], node.window
            needs_every_row = value == isinstance(node, core.Always)
            if needs_every_row and window.low and (node.past or isinstance(node, core.Until)):
                return 0  # it can be decided before its window has a row
            if node.past:
                return math.inf if wait and needs_every_row and window.high is None else wait
            reach = window.low if needs_every_row else window.high
            if reach is None or (reach and window.in_steps):
                return wait if wait == math.inf else 0
            return max(0, wait - reach)
    return 0
