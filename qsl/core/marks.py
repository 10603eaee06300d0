"""Where a mark may stand: only where a witness means one row."""

from qsl import core
from qsl.errors import Error


def marks_of(root: core.Formula) -> list[str]:
    """The names of the marks that a witness can reach. One that none can is an error."""
    marked = core.containing(root, lambda node: isinstance(node, core.Mark))
    names: dict[str, None] = {}
    seen: set[tuple[core.Node, str | None]] = set()
    stack: list[tuple[core.Node, str | None]] = [(root, None)]
    while stack:
        node, barred = entry = stack.pop()
        # A named formula may be negated or quantified like any other; its marks are then absent.
        if entry in seen or (barred and isinstance(node, core.Named) and not node.is_relation):
            continue
        seen.add(entry)
        if isinstance(node, core.Mark):
            if barred:
                raise Error(f"@{node.name} cannot stand {barred}, where no single row is meant", node.place)
            names[node.name] = None
        if node in marked and not isinstance(node, core.Spatial):
            children = list(enumerate(node.children))
            stack.extend((child, barred or _barrier(node, index)) for index, child in reversed(children))
    return list(names)


def _barrier(node: core.Node, operand: int) -> str | None:
    match node:
        case core.Not():
            return "under not, release, rises or falls"
        case core.Iff():
            return "under iff"
        case core.Always():
            return "under always or historically, or left of weak_until"
        case core.Implies() if operand == 0:
            return "left of implies"
        case core.Until() if operand == 0:
            return "left of a binary temporal operator"
        case core.Count() | core.AtLast() | core.If() | core.Over() | core.AtEnd():
            return "inside a term"
        case core.Quantifier():
            return "inside all, any or the like"
    return None
