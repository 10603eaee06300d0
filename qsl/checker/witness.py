"""The rows that a formula's marks name."""

from qsl import core
from qsl.checker.evaluation import Evaluation


def marks(evaluation: Evaluation, root: core.Formula, first: int) -> dict[str, int]:
    """Follows the nearest witnesses and the first true branches from a row on which `root` holds."""
    marked = core.containing(root, lambda node: isinstance(node, core.Mark))
    found: dict[str, int] = {}
    seen = set()
    stack = [(root, first)]
    while stack:
        node, row = step = stack.pop()
        if node in marked and step not in seen:
            seen.add(step)
            if isinstance(node, core.Mark):
                found.setdefault(node.name, row)
            stack += reversed(_witnesses(evaluation, node, row))
    return found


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
