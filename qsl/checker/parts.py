"""Which parts of a formula to look at."""

from collections.abc import Callable

from qsl import core


def unnamed(node: core.Formula) -> core.Formula:
    """Without the names around it."""
    while isinstance(node, core.Named):
        node = node.operand
    return node


def down_to(root: core.Node, is_leaf: Callable[[core.Node], bool]) -> list[core.Node]:
    """`core.walk`, without the parts that lie only under leaves."""
    order, reached = list(core.walk(root)), {root}
    for node in reversed(order):
        if node in reached and not is_leaf(node):
            reached.update(node.children)
    return [node for node in order if node in reached]
