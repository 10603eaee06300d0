"""Restates the two commonest requirements so that they keep no obligation open for each row.

In general a window costs a gate a row, and one row may settle them all. These forms take the same few
operations on every row, which matters inside a control loop. They hold on the first row only.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qsl import core

Split = Callable[[core.Formula], Iterable[core.Formula] | None]


def restated(root: core.Formula) -> core.Formula:
    """A formula with the same value on the first row, which is settled as early."""
    ahead = core.looking_ahead(root)
    parts: list[core.Formula] = []
    for part in _flattened(root, _conjuncts):
        if isinstance(part, core.Always) and not part.past and part.window == core.Window():
            clauses = _flattened(part.operand, _conjuncts)
            responses = [_response(clause, ahead) for clause in clauses]
            if any(responses):
                parts += [core.Always(new or old) for new, old in zip(responses, clauses, strict=True)]
                continue
        parts.append(part)
    return parts[0] if len(parts) == 1 else core.And(tuple(parts))


def _response(clause: core.Formula, ahead: set[core.Node]) -> core.Formula | None:
    """What must always hold if the clause is `p implies always[l,u] q` or `p implies eventually[0,u] q`."""
    cases = _flattened(clause, _disjuncts) if clause in ahead else []
    match [case for case in cases if case in ahead]:
        case [core.Always(q, window) | core.Eventually(q, window) as response] if q not in ahead:
            p = core.Not(core.Or(tuple(case for case in cases if case is not response)))
        case _:
            return None
    if isinstance(response, core.Always):
        return core.Implies(core.Eventually(p, window, past=True), q)
    if window.low or window.high is None:
        return None
    if window.in_steps:
        overdue = core.Until(core.Not(q), core.And((p, core.Not(q))), core.Window(window.high), past=True)
    else:  # the first row beyond the window closes it, and is too late itself
        beyond = core.Window(window.high + 1, None, in_steps=False)
        overdue = core.Until(core.Next(core.Not(q), past=True), p, beyond, past=True)
    return core.And((core.Not(overdue), core.Implies(p, core.Eventually(q))))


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
