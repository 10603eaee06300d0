"""An anchor is a `Mark` within a collected term. It stands for the instant at which that mark was met."""

from qsl import core

ANCHOR = "@"  # begins its name, as it does that of no mark that a user can write


def anchored(term: core.Node) -> set[core.Node]:
    """The parts that depend on where the marks are."""
    return core.containing(term, lambda node: _mark(node) is not None)


def origin(node: core.Node) -> str | None:
    """The mark at which an `AtLast` takes its value, or from which an `Over` or a `Count` runs."""
    match node:
        case core.AtLast(formula):
            return _mark(formula)
        case core.Over(during=core.And(operands)) | core.Count(core.And(operands)):
            return _mark(operands[0])
    return None


def _mark(node: core.Node) -> str | None:
    return node.name[1:] if isinstance(node, core.Mark) and node.name.startswith(ANCHOR) else None
