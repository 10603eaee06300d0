"""Passes that rest on time at which a window did not look: beyond the log's ends, or between steady rows."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import first_instants
from qsl.checker.verdicts import evaluate_on
from qsl.checker.wording import quote, written_around
from qsl.errors import Error

_UNKNOWN = core.Compare("<", core.Scalar(math.nan), core.Scalar(0.0))


def cut_windows(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """Finds a window that runs off the trace, if unknown rows out there would leave the verdict open."""
    windows = _bounded_windows(root)

    def is_left_open(count: int) -> bool:
        return not evaluation.verdict(_with_open_ends(root, set(windows[:count])), evaluation.start)

    if windows and is_left_open(len(windows)):
        node = windows[bisect_left(range(len(windows)), True, lo=1, key=is_left_open) - 1]
        yield (
            f"the window of {quote(written_around(node, root))} ran past the "
            f"{'start' if node.past else 'end'} of the trace, so the pass rests on only a part of it"
        )


def _bounded_windows(root: core.Formula) -> list[core.Windowed]:
    """Not those within a statistic, which one unknown instant would leave open however little it weighs."""
    quantified = core.walk(*(node for node in core.walk(root) if isinstance(node, core.Quantifier)))
    nodes = dict.fromkeys([*core.down_to(root, lambda node: isinstance(node, core.History)), *quantified])
    windows = (node for node in nodes if isinstance(node, core.Windowed))
    return [node for node in windows if (node.window.high or node.window.low) and not _asks_for_the_end(node)]


def _asks_for_the_end(node: core.Windowed) -> bool:
    """`weak_eventually` is written out with `always(false)`, which holds just where the log has ended."""
    return isinstance(node, core.Always) and isinstance(node.operand, core.Constant) and not node.place


def _with_open_ends(root: core.Formula, windows: Collection[core.Windowed]) -> core.Formula:
    new: dict[core.Node, core.Node] = {}
    for node in core.walk(root):
        changed = new[node] = replace(node, **core.fields_with(node, new))
        if node in windows and isinstance(changed, core.Windowed):
            new[node] = _with_open_end(changed)
    opened = new[root]
    assert isinstance(opened, core.Formula)
    return opened


def _with_open_end(node: core.Windowed) -> core.Formula:
    beyond = core.Window(node.window.high or node.window.low, None, node.window.in_steps)
    overruns = core.Always(core.Constant(False), beyond, node.past)
    if isinstance(node, core.Always):
        return core.And((node, core.Or((core.Not(overruns), _UNKNOWN))))
    waits = [core.Always(node.left, past=node.past)] if isinstance(node, core.Until) else []
    return core.Or((node, core.And((overruns, _UNKNOWN, *waits))))


def narrow_windows(evaluation: Evaluation, bound: core.Bound) -> Iterator[str]:
    """Finds a window that is narrower than steady rows are apart, if their held values undo the pass."""
    trace = evaluation.trace
    widths = {node: width for node in core.walk(bound.root) if (width := _width(node)) is not None}
    if trace.microseconds is None or not widths:
        return
    narrowest = min(widths, key=widths.__getitem__)
    if trace.interval_range[1] <= widths[narrowest]:
        return
    instants = first_instants(trace, bound, np.flatnonzero(np.diff(trace.microseconds) > widths[narrowest]))
    pauses_judged = len(evaluation.instants.pause_starts) if evaluation.instants else 0
    if instants is None or len(instants.pause_starts) == pauses_judged:
        return
    try:
        between = evaluate_on(replace(bound, collected=()), trace, instants)
        verdict = between.verdict(bound.root, between.start)
    except Error:  # a term repeats or curves too much to be followed there
        verdict = None
    if not verdict:
        yield (
            f"{quote(written_around(narrowest, bound.root))} covers less time than lies between rows; with "
            f"each value held until the next row, the formula {'is unknown' if verdict is None else 'fails'}"
        )


def _width(node: core.Node) -> int | None:
    """Of a window or a span in microseconds, unless it is endless or just the present."""
    match node:
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            return window.high - window.low if window.high and not window.in_steps else None
        case core.Ago(span=span) | core.Count(span=span) | core.Frequency(span=span) | core.Over(span=span):
            return span.length if span and span.length and not span.in_steps else None
    return None
