"""When a monitor must have answered, transcribed with no thought for speed."""

from qsl import core
from tests.qsl.semantics import FALSE, INF, TRUE, UNKNOWN, Semantics


class Unfinished(Semantics):
    """Kleene's logic on the rows so far, with later rows, and whether there are any, unknown."""

    def monotone(self, node, i, value, bottom, top):
        so_far = super().monotone(node, i, value, bottom, top)
        if not isinstance(node, core.Temporal) or node.past:
            return so_far
        last = len(self.rows) - 1
        if isinstance(node, core.Next):
            return UNKNOWN if i == last else so_far
        window = node.window
        reached, high = self.distance(i, last, window.in_steps), INF if window.high is None else window.high
        # The next row is one step further, but may have the same time.
        if reached + window.in_steps > high:
            return so_far
        if isinstance(node, core.Always):
            return min(so_far, UNKNOWN)
        unbroken = [value(node.left, k) for k in range(i, last + 1)] if isinstance(node, core.Until) else []
        return max(so_far, min([UNKNOWN, *unbroken]))


def verdict(semantics, formula):
    return {TRUE: True, FALSE: False, UNKNOWN: None}[semantics.truth(formula, 0)]
