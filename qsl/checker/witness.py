"""The rows that a formula's marks name."""

from collections.abc import Iterator

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.wording import quote
from qsl.core.marks import marks_of


def marks(evaluation: Evaluation, root: core.Formula, first: int) -> dict[str, int]:
    """Follows the nearest witnesses and the first true branches from a row on which `root` holds."""
    found: dict[str, int] = {}
    for node, row in _path(evaluation, root, first):
        if isinstance(node, core.Mark):
            found.setdefault(node.name, row)
    return found


def doubts(evaluation: Evaluation, root: core.Formula, first: int) -> Iterator[str]:
    """A note for each witness that was found across a gap, in which a nearer one may lie."""
    for node, row in _path(evaluation, root, first):
        if isinstance(node, core.Eventually | core.Until) and (found := _witnesses(evaluation, node, row)):
            ((goal, nearest),) = found
            window, name = evaluation.timeline.window(node, row), next(iter(marks_of(goal)), None)
            passed = range(window.start, nearest, window.step)
            if not node.past and evaluation.verdict(goal, 0) is None:  # a late start is no gap
                passed = range(max(window.start, _first_known(evaluation, goal)), nearest)
            if name and (gap := evaluation.seek(goal, None, passed)) is not None:
                describe = evaluation.timeline.describe
                yield (
                    f"@{name} may have been met {'later' if node.past else 'sooner'} than "
                    f"{describe(nearest)}, as {quote(goal)} is unknown {describe(gap)}"
                )


def _first_known(evaluation: Evaluation, formula: core.Formula) -> int:
    rows = (evaluation.seek(formula, value, range(evaluation.rows)) for value in (False, True))
    return min(row for row in rows if row is not None)


def _path(evaluation: Evaluation, root: core.Formula, first: int) -> Iterator[tuple[core.Formula, int]]:
    """The parts that lead to marks, each with the row on which it is met."""
    marked = core.containing(root, lambda node: isinstance(node, core.Mark))
    seen = set()
    stack = [(root, first)]
    while stack:
        node, row = step = stack.pop()
        if node in marked and step not in seen:
            seen.add(step)
            yield step
            stack += reversed(_witnesses(evaluation, node, row))


def _witnesses(evaluation: Evaluation, node: core.Formula, row: int) -> list[tuple[core.Formula, int]]:
    match node:
        case core.Named() | core.Mark() | core.And():
            return [(operand, row) for operand in core.operands(node)]
        case core.Or(branches):
            return [next((branch, row) for branch in branches if evaluation.verdict(branch, row))]
        case core.Implies(premise, conclusion) if evaluation.verdict(premise, row) is not False:
            return [(conclusion, row)]
        case core.Next(goal) | core.Eventually(goal) | core.Until(_, goal):
            nearest = evaluation.seek(goal, True, evaluation.timeline.window(node, row))
            return [] if nearest is None else [(goal, nearest)]
    return []
