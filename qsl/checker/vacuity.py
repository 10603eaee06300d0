"""What makes a pass prove less than it seems to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from qsl import core
from qsl.checker.bits import Plane
from qsl.checker.evaluation import Evaluation
from qsl.checker.requirements import stored
from qsl.checker.wording import quote
from qsl.core.graph import looking_ahead
from qsl.errors import suggestion


def idle_premises(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """Passes down the rows on which the pass relies on each part, and finds premises false on them all."""
    order, start = core.upward(root, core.is_atom), evaluation.start
    if not any(isinstance(node, core.Implies) for node in order):
        return
    relied: dict[tuple[core.Formula, bool], Plane] = {(root, True): evaluation.bits.between(start, start + 1)}
    for node in reversed(order):
        for value in (True, False):
            rows = relied.pop((node, value), None)
            if rows is None or core.is_atom(node) or not (rows := rows & evaluation.where(node, value)).any():
                continue
            if value and isinstance(node, core.Implies):
                held = evaluation.where(node.premise, True)
                if not (rows := rows & held).any():
                    where = " where it is tested" if held.any() else ""
                    yield f"the premise {quote(node.premise)} never held{where}"
            for operand, wanted, reached in _relied_on(evaluation, node, value, rows):
                relied[operand, wanted] = reached | relied.get((operand, wanted), reached)


def _relied_on(
    evaluation: Evaluation, node: core.Formula, value: bool, rows: Plane
) -> list[tuple[core.Formula, bool, Plane]]:
    def spread(window: core.Window, past: bool) -> Plane:
        return evaluation.operators.temporal(core.Eventually(node, window, not past), rows)

    match node:
        case core.Not(operand):
            return [(operand, not value, rows)]
        case core.Implies(premise, conclusion):
            return [(conclusion, True, rows)] if value else [(premise, True, rows), (conclusion, False, rows)]
        case core.Iff():
            return []
        case core.Next(operand, _, past):
            return [(operand, value, spread(core.Window(1, 1), past))]
        case core.Eventually(operand, window, past) | core.Always(operand, window, past):
            return [(operand, value, spread(window, past))]
        case core.Until(left, right, window, past):
            waiting = spread(core.Window(0, window.high, window.in_steps), past)
            return [(left, value, waiting), (right, value, spread(window, past))]
    return [(operand, value, rows) for operand in core.operands(node)]


def idle_filters(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """An `all` that never had an entry to judge."""
    for node in core.walk(root):
        if isinstance(node, core.Quantified) and node.kind == "all" and not evaluation.lists.free(node):
            premise = node.body.premise if isinstance(node.body, core.Implies) else None
            some = replace(node, kind="any", body=premise or core.Constant(True))
            if not evaluation.truth(some).low.any():
                tests, path = " and ".join(map(quote, filter(None, [node.where, premise]))), node.over[0].list
                yield f"no entry of {path} ever met {tests}" if tests else f"{path} never had an entry"


def idle_premises_of_entries(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """A premise, deeper in a quantifier than `idle_filters` looks, that held for no entry."""
    free, parts = evaluation.lists.free, core.down_to(root, lambda node: isinstance(node, core.Term))
    quantifiers = [node for node in parts if isinstance(node, core.Quantified)]
    filters = {node.body for node in quantifiers if node.kind == "all" and not free(node)}
    bodies = (part for node in quantifiers for part in core.upward(node.body))
    keyed = {node.variable for node in quantifiers if node.key is not None}

    def is_ever_met(test: core.Formula) -> bool:
        return bool(evaluation.where(core.for_all_free(core.Not(test), root), False).any())

    for node in dict.fromkeys(bodies):
        if isinstance(node, core.Implies) and node not in filters and not is_ever_met(node.premise):
            while_absent = core.Or((core.Eventually(node.premise), core.Eventually(node.premise, past=True)))
            if not (free(node.premise) <= keyed and is_ever_met(while_absent)):
                yield f"the premise {quote(node.premise)} never held"


def running_totals(root: core.Formula) -> list[core.Formula]:
    """The parts that read a statistic of the log so far and are judged at the start, before it has any."""
    ahead, totals = looking_ahead(root), set[core.Node]()
    for each in core.walk(root):
        is_total = isinstance(each, core.Over | core.Count) and not each.span
        if is_total or not (isinstance(each, core.AtEnd) or totals.isdisjoint(each.children)):
            totals.add(each)
    found, stack, seen = [], [root], set()
    while stack:
        if (node := stack.pop()) in totals and node not in seen:
            seen.add(node)
            if node not in ahead:
                found.append(node)
            elif not (core.is_atom(node) or isinstance(node, core.Temporal)):
                stack += reversed(core.operands(node))
    return found


def judged_too_soon(part: core.Formula) -> str:
    return (
        f"{quote(part)} is judged at the log's start, and a statistic there knows nothing of the rest; "
        "for the whole log, name the statistic with `metric`, or write always(...)"
    )


def absent_texts(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    for node in core.walk(root):
        if not isinstance(node, core.TextIs):
            continue
        name, samples = stored(evaluation.trace, node.signal)
        labels = samples.labels or ()
        if isinstance(node.signal, core.Member):
            occurs = node.text in labels
        else:
            occurs = bool(evaluation.truth(node).low.any())
        if not occurs:
            near = suggestion(
                f'"{node.text}"', (f'"{label}"' for label in labels[:1000] if label != node.text)
            )
            yield f'{name} is never "{node.text}"{near}'


def negative_sizes(evaluation: Evaluation, bound: core.Bound) -> Iterator[str]:
    """Trackers write -1 for a size that they do not know."""
    used = set(core.walk(bound.root)) if bound.sizes else set()
    first: dict[str, int] = {}
    for name, size in bound.sizes:
        if size in used or (isinstance(size, core.Binary) and used.issuperset(size.children)):
            row = evaluation.seek(core.Compare("<", size, core.Scalar(0.0)), True, range(evaluation.rows))
            if row is not None:
                first[name] = min(row, first.get(name, row))
    for name, row in first.items():
        yield (
            f"{name} has a negative size, first {evaluation.timeline.describe(row)}; "
            "it is unknown on such rows"
        )
