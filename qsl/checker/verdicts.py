"""The evaluation from which a formula's verdict is taken."""

from qsl import core
from qsl.checker.cutting import exact
from qsl.checker.evaluation import Evaluation
from qsl.checker.instants import Instants, first_instants
from qsl.checker.late_start import LateEvaluation, late_start
from qsl.checker.requirements import require_fit
from qsl.checker.truth_values import require_truth_values
from qsl.traces import Trace


def evaluate(bound: core.Bound, trace: Trace) -> Evaluation:
    require_fit(trace, bound)
    return evaluate_on(bound, trace, first_instants(trace, bound))


def evaluate_on(bound: core.Bound, trace: Trace, instants: Instants | None) -> Evaluation:
    """Exact, and from a late start if that is what settles the verdict."""
    evaluation = exact(Evaluation(trace, instants), bound.roots)
    require_truth_values(evaluation, *bound.roots)
    evaluation.truth(bound.root, keep_parts=False)
    if evaluation.verdict(bound.root, 0) is None and (start := late_start(evaluation, bound.root)):
        late = LateEvaluation(trace, evaluation.instants, start)
        late.inherit_series(evaluation)
        del evaluation  # frees its planes
        return exact(late, bound.roots)
    return evaluation
