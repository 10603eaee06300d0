"""How a part of a formula stands to time: what it counts, and how far it looks."""

from typing import TypeAlias

from qsl import core

Timing: TypeAlias = core.Age | core.Received | core.Frequency  # they ask when samples come, not what they are


def counts_rows(node: core.Node) -> bool:
    """Whether it speaks of real rows alone, and so keeps its value between them."""
    if isinstance(node, core.Windowed):
        return node.window.in_steps and node.window != core.Window()
    return isinstance(node, core.Next) and not node.in_edge


def is_invariant(formula: core.Always) -> bool:
    return not formula.past and formula.window == core.Window()


def reach(node: core.Temporal | core.History) -> core.Span | None:
    """How far it looks, back or ahead; None for no limit."""
    match node:
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            return None if window.high is None else core.Span(window.high, window.in_steps)
        case core.Ago() | core.Count() | core.Rate() | core.Over() | core.Frequency():
            return node.span
        case core.AtLast() | core.Unwrap() | core.Age():
            return None
    return core.Span(1, in_steps=True)
