"""Refuses a trace on which a number that a formula takes for a truth value is neither 0 nor 1."""

from typing import cast
from weakref import WeakKeyDictionary

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.core.channels import Channel
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.traces import Trace

# Looking at a column takes as long as checking a formula on it, so it is done once a trace.
_flags: WeakKeyDictionary[Trace, dict[Channel, bool]] = WeakKeyDictionary()


def require_truth_values(evaluation: Evaluation, *roots: core.Node) -> None:
    for node in core.walk(*roots):
        if isinstance(node, IsTrue) and not _is_flag(evaluation.trace, node.left):
            is_other = core.And(tuple(core.Compare("!=", node.left, core.Scalar(n)) for n in (0.0, 1.0)))
            row = evaluation.seek(is_other, True, range(evaluation.rows))
            if row is not None:
                where = f"{evaluation.timeline.describe(row)} of {evaluation.trace.name}"
                value = cast(float, evaluation.value(node.left, row))
                raise no_truth_value(node.left.place, value, where)


def _is_flag(trace: Trace, term: core.Term) -> bool:
    if not isinstance(term, core.Signal) or term.default not in (None, 0, 1):
        return False
    known = _flags.setdefault(trace, {})
    if term.channel not in known:
        values = trace.series(term.channel).values
        known[term.channel] = bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    return known[term.channel]
