"""Monitorability: whether a monitor can ever give a verdict, and what could leave it unknown unnoticed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypeAlias

from qsl import core
from qsl.core.permanence import Permanence
from qsl.core.vigilance import WarmsUp, certainly, of_parts
from qsl.errors import Error

# Each may have no value although all that it reads has one, as the least of no entries has none.
_Arithmetic: TypeAlias = core.Unary | core.Binary | core.Number | core.Aggregate
Outcome: TypeAlias = tuple[core.Node, bool]  # a formula, and a value that it might take


def can_settle(root: core.Formula, verdict: bool) -> bool:
    """False if no rows can make a monitor of `root` give this verdict before the trace ends.

    It goes by the operators alone, and supposes that any atom can take either value.
    """
    root = core.Sharing()(root)
    permanence = Permanence()
    can: dict[Outcome, bool] = {}
    for node in core.walk(root):
        permanence.add(node)
        for value in (False, True):
            can[node, value] = _can_settle(node, value, can, permanence)
    return can[root, verdict]


def _connective(
    node: core.Not | core.And | core.Or | core.Implies, value: bool
) -> tuple[bool, list[Outcome]]:
    """Whether one outcome is enough to give the node this value, rather than all; and those outcomes."""
    if isinstance(node, core.Implies):
        return value, [(node.premise, not value), (node.conclusion, value)]
    if isinstance(node, core.Not):
        return True, [(node.operand, not value)]
    return value == isinstance(node, core.Or), [(operand, value) for operand in node.operands]


def _can_settle(node: core.Node, value: bool, can: Mapping[Outcome, bool], permanence: Permanence) -> bool:
    match node:
        case core.Constant(constant):
            return constant == value
        case core.Not() | core.And() | core.Or() | core.Implies():
            one_decides, outcomes = _connective(node, value)
            return (any if one_decides else all)(can[outcome] for outcome in outcomes)
        case core.Iff(left, right):
            return any(can[left, side] and can[right, side == value] for side in (False, True))
        case core.Next(operand, weak, past):
            return can[operand, value] or (past and value == weak)
        case core.Eventually() | core.Always() | core.Until():
            return _window_can_settle(node, value, can, permanence)
        case core.Quantified(kind=kind, body=body) if value == (kind == "any"):
            return can[body, value]
    return True


def _window_can_settle(
    node: core.Windowed, value: bool, can: Mapping[Outcome, bool], permanence: Permanence
) -> bool:
    left, right, witnessed = core.as_until(node)
    is_delayed = node.window.low > 0
    on_left = can[left, value] if left else value == witnessed
    if value == witnessed:
        return can[right, value] and (on_left or not is_delayed)
    closes = node.past or node.window.high is not None
    may_be_empty = is_delayed and (node.past or (closes and not node.window.in_steps))
    is_cut_short = on_left and (is_delayed or can[right, value])
    runs_out = can[right, value] and (closes or permanence.may_become_permanent(right, value))
    return may_be_empty or is_cut_short or runs_out


def arithmetic_check(root: core.Formula) -> core.Formula | None:
    """A formula about one row, true unless arithmetic with no value, such as 0/0, leaves `root` in doubt.

    `f or not f` is true just where f is known. So a part passes if it is known or if its own parts pass,
    and `x >= 0 implies sqrt(x) < 3` always does. What is kept for, or wanted from, other rows must pass by
    itself. None means that there is nothing to check.
    """
    root = core.Sharing()(root)
    ahead = core.looking_ahead(root)
    fed: dict[core.Node, core.Formula] = {}  # for arithmetic: all that goes into it is known
    passes: dict[core.Node, core.Formula] = {}
    required: list[core.Formula] = []
    for node in core.walk(root):
        inner = [passes[child] for child in node.children if child in passes]
        if node in ahead:
            required += inner
        elif isinstance(node, _Arithmetic):
            fed[node] = _fed(node, fed, passes)
            passes[node] = core.Or((core.Known(node), core.Not(fed[node])))
        elif not inner or isinstance(node, core.Known | core.Age | core.Frequency):
            continue
        elif isinstance(node, core.AtLast) and node.term in passes:
            *of_formula, of_term = inner
            required += [*of_formula, core.Or((core.Not(certainly(node.formula)), of_term))]
        elif isinstance(node, core.If):
            passes[node] = core.Or((core.Known(node), of_parts(node, passes)))
            fed[node] = core.Or((core.Known(node), core.Not(passes[node])))
        elif isinstance(node, core.Temporal | core.Term):
            required.append(of_parts(node, passes))
        elif isinstance(node, core.Formula):
            passes[node] = core.Or((node, core.Not(node), of_parts(node, passes)))
    if root in passes:
        required.append(passes[root])
    return core.And(tuple(core.for_all_free(test, root) for test in required)) if required else None


def _fed(
    node: core.Node, fed: Mapping[core.Node, core.Formula], passes: Mapping[core.Node, core.Formula]
) -> core.Formula:
    def of(term: core.Term) -> core.Formula:
        return fed.get(term) or core.Known(term)

    if isinstance(node, core.Aggregate):
        of_entry = core.Implies(node.where, of(node.body)) if node.where else of(node.body)
        return core.Or((certainly(core.for_every(node, of_entry)), core.Not(of_parts(node, passes))))
    return core.And(tuple(map(of, _terms(node))))


def _terms(node: core.Node) -> list[core.Term]:
    return [child for child in node.children if isinstance(child, core.Term)]


def require_warm_up(root: core.Formula, value: bool, from_first_row: bool) -> None:
    """Refuse a formula that can have this value only if a `rate` or the like is known too soon."""
    earliest: dict[Outcome, float] = {}
    for node in core.walk(root):
        for each in (False, True):
            earliest[node, each] = _earliest(node, each, earliest)
    for part in _alternatives(root, value) if from_first_row else [root]:
        if earliest[part, value] == math.inf or (from_first_row and earliest[part, value]):
            cold = [node for node in core.walk(part) if isinstance(node, WarmsUp)]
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


def _earliest(node: core.Node, value: bool, earliest: Mapping[Outcome, float]) -> float:
    """The microseconds that must pass before a term is known, or a formula can have this value."""
    match node:
        case core.Rate(term, span) | core.Ago(term, span):
            return earliest[term, value] + (min(span.length, 1) if span.in_steps else span.length)
        case core.Frequency(span=span):
            return span.length
        case core.Over(term=term, span=span, during=None) if wait := earliest[term, value]:
            return wait + (0 if span.in_steps else span.length) if span else math.inf
        case core.Unary() | core.Binary() | core.Unwrap() | core.Compare() | core.Spatial():
            return max((earliest[term, value] for term in _terms(node)), default=0)
        case core.Named(operand=operand) | core.Mark(operand=operand) | core.Withheld(otherwise=operand):
            return earliest[operand, value]
        case core.Not() | core.And() | core.Or() | core.Implies():
            one_decides, outcomes = _connective(node, value)
            return (min if one_decides else max)((earliest[outcome] for outcome in outcomes), default=0)
        case core.Eventually(operand) | core.Always(operand) | core.Until(_, operand):
            return _earliest_over_window(node, value, earliest[operand, value])
    return 0


def _earliest_over_window(node: core.Windowed, value: bool, wait: float) -> float:
    """`wait` is the time before the operand can have this value."""
    window = node.window
    needs_every_row = value == isinstance(node, core.Always)
    if needs_every_row and window.low and (node.past or isinstance(node, core.Until)):
        return 0  # it can be decided before its window has a row
    if node.past:
        return math.inf if wait and needs_every_row and window.high is None else wait
    reach = window.low if needs_every_row else window.high
    if reach is None or (reach and window.in_steps):
        return wait if wait == math.inf else 0
    return max(0, wait - reach)
