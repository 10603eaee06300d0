"""What, inside a quantifier, makes a pass prove less than it seems to."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from qsl import core
from qsl.checker.wording import quote
from qsl.core.graph import fields_with

if TYPE_CHECKING:
    from qsl.checker.evaluation import Evaluation

_UNKNOWN = core.Compare("<", core.Scalar(math.nan), core.Scalar(0.0))


def idle_filters(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """An `all` that never had an entry to judge."""
    for node in core.walk(root):
        if isinstance(node, core.Quantified) and node.kind == "all" and not evaluation.lists.free(node):
            premise = node.body.premise if isinstance(node.body, core.Implies) else None
            some = replace(node, kind="any", body=premise or core.Constant(True))
            if not evaluation.truth(some).low.any():
                tests, path = " and ".join(map(quote, filter(None, [node.where, premise]))), node.over[0].list
                yield f"no entry of {path} ever met {tests}" if tests else f"{path} never had an entry"


def cut_windows_within(evaluation: Evaluation, root: core.Formula) -> Iterator[str]:
    """A window in a body that runs off the trace, if unknown rows out there would leave the verdict open."""
    bodies = [node for node in core.walk(root) if isinstance(node, core.Quantifier)]
    windows = [
        node
        for node in core.walk(*bodies)
        if isinstance(node, core.Windowed) and node.place and (node.window.high or node.window.low)
    ]
    for count, node in enumerate(windows, 1):
        if not evaluation.verdict(_opened(root, windows[:count]), evaluation.start):
            yield (
                f"the window of {quote(node)} ran past the {'start' if node.past else 'end'} "
                "of the trace, so the pass rests on only a part of it"
            )
            return


def _opened(root: core.Formula, windows: list[core.Windowed]) -> core.Formula:
    new: dict[core.Node, core.Node] = {}
    for node in core.walk(root):
        changed = new[node] = replace(node, **fields_with(node, new))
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
    waits = (
        [core.Always(node.left, replace(node.window, low=0), node.past)]
        if isinstance(node, core.Until)
        else []
    )
    return core.Or((node, core.And((overruns, _UNKNOWN, *waits))))
