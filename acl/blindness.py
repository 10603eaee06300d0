"""The ways, other than a missing reading, in which a QSL test could stay unknown and so never fire."""

from __future__ import annotations

from itertools import product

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
    return core.And((formula, core.Known(core.AtLast(formula, core.Number(0)))))


def _terms(node: core.Node) -> list[core.Term]:
    return [child for child in node.children if isinstance(child, core.Term)]


def require_warm_up(root: core.Formula, value: bool, on_first_row: bool) -> None:
    """Refuse a formula that can have this value only if a `rate` or an `ago` is known on the first row."""
    cold: dict[core.Node, core.Node] = {}  # what begins unknown, each with the cause
    can: dict[tuple[core.Node, bool, bool], bool] = {}
    for node in core.walk(root):
        causes = [cold[child] for child in _terms(node) if child in cold]
        if isinstance(node, core.Rate) or (isinstance(node, core.Ago) and node.span.length):
            cold[node] = node
        elif causes and isinstance(node, core.Unary | core.Binary | core.Compare | core.Spatial):
            cold[node] = causes[0]
        for each, first in product((False, True), repeat=2):
            can[node, each, first] = not (first and node in cold) and _can_be(node, each, first, can)
    if cold and not can[root, value, on_first_row]:
        raise Error(
            f"this is unknown on the first tick, so the formula could never be {str(value).lower()}; "
            "keep its window clear of the warm-up, as in [1s, 3s]",
            next(iter(cold)).place,
        )


def _can_be(node: core.Node, value: bool, first: bool, can: dict[tuple[core.Node, bool, bool], bool]) -> bool:
    """Whether it might have this value on the first row, or else on some row."""
    match node:
        case core.Named(operand=operand) | core.Mark(operand=operand):
            return can[operand, value, first]
        case core.Not(operand):
            return can[operand, not value, first]
        case core.And(operands) | core.Or(operands):
            needed = any if value == isinstance(node, core.Or) else all
            return needed(can[operand, value, first] for operand in operands)
        case core.Implies(premise, conclusion):
            return (any if value else all)((can[premise, not value, first], can[conclusion, value, first]))
        case core.Eventually(operand) | core.Always(operand) | core.Until(_, operand):
            needs_every_row = value == isinstance(node, core.Always)
            if needs_every_row and not node.window.low:
                return can[operand, value, first or (node.past and node.window.high is None)]
            return needs_every_row or can[operand, value, False]
    return True
