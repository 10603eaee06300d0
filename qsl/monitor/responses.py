"""Restates the two commonest requirements so that they keep no obligation open for each row.

In general a window costs a gate a row, and one row may settle them all. These forms take the same few
operations on every row, which matters inside a control loop. They hold on the first row only.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qsl import core
from qsl.core.timing import counts_rows, is_invariant
from qsl.monitor.nodes import Cells

Split = Callable[[core.Formula], Iterable[core.Formula] | None]


def restated(root: core.Formula, is_cropped: bool) -> core.Formula:
    """A formula with the same value on the first row, which is settled as early.

    If the stream `is_cropped`, it may begin with a pause that has no real row before it.
    """
    ahead = core.looking_ahead(root)
    parts: list[core.Formula] = []
    for part in conjuncts(root):
        if isinstance(part, core.Always) and is_invariant(part):
            clauses = conjuncts(part.operand)
            responses = [_response(clause, ahead, is_cropped) for clause in clauses]
            if any(responses):
                parts += [core.Always(new or old) for new, old in zip(responses, clauses, strict=True)]
                continue
        parts.append(part)
    return parts[0] if len(parts) == 1 else core.And(tuple(parts))


def conjuncts(formula: core.Formula) -> list[core.Formula]:
    return _flattened(formula, _conjuncts)


def _response(clause: core.Formula, ahead: set[core.Node], is_cropped: bool) -> core.Formula | None:
    """What must always hold if the clause is `p implies always[l,u] q` or `p implies eventually[0,u] q`."""
    cases = _flattened(clause, _disjuncts) if clause in ahead else []
    p = core.Not(core.Or(tuple(case for case in cases if case not in ahead)))
    match [case for case in cases if case in ahead]:
        case [core.Always(q, window) | core.Eventually(q, window) as response]:
            is_weak = False
        case [core.Eventually(q, window) as response, core.Always(core.Constant(False), beyond)] if (
            beyond == core.Window(window.high or 0, None, window.in_steps)
        ):
            is_weak = True
        case _:
            return None
    if q in ahead or (counts_rows(response) and (is_cropped or window.high is None)):
        return None
    if counts_rows(response):  # it sees only real rows, so q is held through pauses
        q, window = core.Eventually(q, core.Window(0, 0), past=True), Cells(window.low, window.high)
    elif window.low and window.high is not None:  # it might fall between two rows
        return None
    if isinstance(response, core.Always):
        return core.Implies(core.Eventually(p, window, past=True), q)
    return (
        None if window.low or window.high is None else _in_time(p, q, window.high, window.in_steps, is_weak)
    )


def _in_time(p: core.Formula, q: core.Formula, limit: int, in_steps: bool, is_weak: bool) -> core.Formula:
    waited = Cells(limit) if in_steps else core.Window(limit, None, in_steps=False)
    due = overdue = core.Until(core.Not(q), core.And((p, core.Not(q))), waited, past=True)
    if not in_steps:  # the first instant beyond the window closes it, and is too late itself
        beyond = core.Window(limit + 1, None, in_steps=False)
        overdue = core.Until(core.Next(core.Not(q), past=True, in_edge=True), p, beyond, past=True)
    return core.And((core.Not(overdue), core.Implies(due if is_weak else p, core.Eventually(q))))


def _conjuncts(formula: core.Formula) -> Iterable[core.Formula] | None:
    return formula.operands if isinstance(formula, core.And) else None


def _disjuncts(formula: core.Formula) -> Iterable[core.Formula] | None:
    if isinstance(formula, core.Implies):
        return core.Not(formula.premise), formula.conclusion
    return formula.operands if isinstance(formula, core.Or) else None


def _flattened(root: core.Formula, split: Split) -> list[core.Formula]:
    leaves, seen, stack = [], set(), [root]
    while stack:
        if (formula := stack.pop()) not in seen:
            seen.add(formula)
            if (parts := split(formula)) is None:
                leaves.append(formula)
            else:
                stack += reversed(list(parts))
    return leaves
