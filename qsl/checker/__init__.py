"""The offline checker: a formula's verdict on a whole trace, its reasons, and its margin."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.blame import Violation
from qsl.checker.cutting import exact_margins
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import first_instants
from qsl.checker.quantities import Origin
from qsl.checker.requirements import require_fit
from qsl.checker.result import Result
from qsl.checker.sizes import Size
from qsl.checker.timeline import Interval
from qsl.checker.truth_values import require_truth_values
from qsl.checker.verdicts import evaluate
from qsl.checker.wording import show, text_of
from qsl.core.gaps import Gap
from qsl.traces import Trace

__all__ = [
    "Evaluation",
    "Gap",
    "Interval",
    "Origin",
    "Result",
    "Size",
    "Violation",
    "check",
    "margin",
    "show",
    "text_of",
]


def check(bound: core.Bound, trace: Trace, origin: Origin | None = None) -> Result:
    return Result(bound, evaluate(bound, trace), partial(_look_up, origin, bound) if origin else None)


def _look_up(origin: Origin, beside: core.Bound, text: str) -> tuple[Evaluation, core.Term]:
    term, bound, trace = origin.read(text, beside)
    return evaluate(bound, trace), term


def margin(bound: core.Bound, trace: Trace) -> NDArray[np.float64]:
    """By how much the formula holds on each row: negative where it fails, NaN where a gap leaves it open."""
    require_fit(trace, bound)
    evaluation = exact_margins(Evaluation(trace, first_instants(trace, bound)), bound.root)
    require_truth_values(evaluation, bound.root)
    margins: NDArray[np.float64] = evaluation.on_log_rows(evaluation.margin(bound.root), np.nan)
    return margins
