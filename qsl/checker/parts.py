"""Which parts of a formula to look at."""

from qsl import core


def unnamed(node: core.Formula) -> core.Formula:
    """Without the names around it."""
    while isinstance(node, core.Named):
        node = node.operand
    return node
