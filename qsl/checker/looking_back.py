"""The values, at each instant, of the terms that read more than held values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from qsl import core
from qsl.checker import history, moving
from qsl.checker.even_windows import slide_evenly
from qsl.checker.history import Values
from qsl.checker.operators import boundwise
from qsl.checker.percentiles import moving_percentile
from qsl.checker.timeline import Times, read_only
from qsl.core import drift
from qsl.traces.series import Mask

if TYPE_CHECKING:
    from qsl.checker.evaluation import Evaluation

_FOR_EVER = 2**62  # longer than any log, in rows or in microseconds
_LEVEL, _ALL_KEPT = np.empty(0), np.empty(0, np.bool_)


def look_back(evaluation: Evaluation, term: core.History) -> Values:  # noqa: C901, PLR0912 - a case for each kind
    out, times = np.empty(evaluation.rows), evaluation.timeline.times
    match term:
        case core.Count(_, core.Span(in_steps=True)) | core.Ago(_, core.Span(in_steps=True)):
            return _steps_back(evaluation, term)
        case core.Count(formula, span):
            truth = evaluation.counted(formula)
            history.count(truth.low, truth.high, times, span.length if span else _FOR_EVER, out)
        case core.Ago(operand, span):
            values = _numbers(evaluation, operand)
            history.ago(values, _slopes(evaluation, operand, values), times, span.length, out)
        case core.AtLast(formula, operand):
            truth = evaluation.remembered(formula)
            history.at_last(truth.low, truth.high, _numbers(evaluation, operand), out)
        case core.Rate(operand, span):
            values, sampled = _numbers(evaluation, operand), evaluation.sampled(operand)
            history.rate(values, sampled, times, span.length, span.in_steps, out)
        case core.Age(operand):
            earlier, sampled = evaluation.earlier_sample(operand), evaluation.sampled(operand)
            if heard := evaluation.trace.heard_until:
                ends = (heard.get(signal.channel, times[-1]) for signal in core.signals(operand))
                times = read_only(np.minimum(times, max(ends, default=times[-1])))
            history.age(sampled, times, evaluation.trace.extent[0] if earlier is None else earlier, out)
        case core.Received(operand):
            out[:] = evaluation.sampled(operand)
        case core.Now():
            np.divide(times, 1e6, out)
        case core.Frequency(operand, span):
            history.frequency(evaluation.sampled(operand), times, span.length, out)
        case core.Unwrap(operand):
            return _unwrapped(evaluation, operand)
        case core.Over():
            return _over(evaluation, term)
        case core.AtEnd(operand):
            out[:] = _numbers(evaluation, operand)[-1]
    return out


def _numbers(evaluation: Evaluation, term: core.Term) -> Values:
    series = evaluation.series(term)
    return read_only(series.values if series.labels is None else np.full(evaluation.rows, np.nan))


def _slopes(evaluation: Evaluation, term: core.Term, values: Values) -> Values:
    """The change a microsecond after each instant: a term that drifts is a straight line within a piece."""
    if evaluation.instants is None or term not in drift.drifting_parts(term):
        return _LEVEL
    pieces, times, slopes = evaluation.instants.pieces, evaluation.timeline.times, np.zeros(len(values))
    with np.errstate(all="ignore"):
        slopes[pieces] = (values[pieces + 1] - values[pieces]) / (times[pieces + 1] - times[pieces])
    return np.nan_to_num(slopes, copy=False, posinf=0, neginf=0)


def _steps_back(evaluation: Evaluation, term: core.Count | core.Ago) -> Values:
    """Worked out on the log's own rows, and held between them."""
    assert term.span
    instants, no_times = evaluation.instants, evaluation.timeline.times[:0]
    out = np.empty(evaluation.rows if instants is None else len(instants.steps))
    if isinstance(term, core.Ago):
        values = _numbers(evaluation, term.term)
        values = values if instants is None else read_only(values[instants.steps])
        history.ago(values, _LEVEL, no_times, term.span.length, out)
    else:
        truth = evaluation.counted(term.formula)
        if instants is not None:
            truth = boundwise(lambda plane: evaluation.bits.take(plane, instants.steps), truth)
        history.count(truth.low, truth.high, no_times, term.span.length, out)
    return out if instants is None else out[instants.step]


def _unwrapped(evaluation: Evaluation, term: core.Term) -> Values:
    values, may_jump = _numbers(evaluation, term), np.ones(evaluation.rows, np.bool_)
    if evaluation.instants is not None:
        may_jump[evaluation.instants.pieces + 1] = False
    out = np.empty(evaluation.rows)
    history.unwrap(values, may_jump, out)
    return out


def _over(evaluation: Evaluation, node: core.Over) -> Values:
    values, kept, start = _numbers(evaluation, node.term), _ALL_KEPT, evaluation.start
    slopes = _slopes(evaluation, node.term, values)
    if node.during is not None:
        truth = evaluation.truth(node.during)
        kept = evaluation.bits.unpack(truth.high)
        if truth.low is not truth.high:
            values = np.where(evaluation.bits.unpack(truth.low), values, math.nan)
    gaps = np.flatnonzero(np.isnan(values[:start]))
    if len(gaps):  # what was unknown before a late start is left out, and is unknown only on its own row
        kept = kept.copy() if len(kept) else np.ones(len(values), np.bool_)
        gaps = gaps[kept[gaps]]
        kept[gaps] = False
    found = _statistic(evaluation, node, values, kept, slopes)
    found[gaps] = math.nan
    return found


def _statistic(evaluation: Evaluation, node: core.Over, values: Values, kept: Mask, slopes: Values) -> Values:
    instants, times = evaluation.instants, evaluation.timeline.times
    if node.statistic == "percentile":
        return _percentile(evaluation, node, values, kept if len(kept) else np.ones(len(values), np.bool_))
    if not (node.span and node.span.in_steps):
        return _slide(node, values, kept, slopes, times)
    if instants is None:
        return _slide(node, values, kept, _LEVEL, times[:0])
    kept = kept[instants.steps] if len(kept) else kept
    return _slide(node, values[instants.steps], kept, _LEVEL, times[:0])[instants.step]


def _percentile(evaluation: Evaluation, node: core.Over, values: Values, kept: Mask) -> Values:
    instants, span, clock = evaluation.instants, node.span, np.arange(len(values))
    if span and not span.in_steps:
        clock = evaluation.timeline.times
    elif span and instants is not None:
        clock, kept = instants.step, kept & instants.is_row
    length = min(span.length, _FOR_EVER) if span else _FOR_EVER
    return moving_percentile(values, kept, evaluation.sampled(node.term), clock, length, node.percent)


def _slide(node: core.Over, values: Values, kept: Mask, slopes: Values, times: Times) -> Values:
    out, span = np.empty(len(values)), min(node.span.length, _FOR_EVER) if node.span else _FOR_EVER
    if not len(kept) and not len(slopes) and slide_evenly(node, values, times, out):
        return out
    fronts = np.empty(4 * len(values))  # only a window's worth is ever touched
    if node.statistic in ("min", "max"):
        moving.extreme(values, kept, slopes, times, span, 1 if node.statistic == "max" else -1, fronts, out)
    elif node.span is None:
        moving.running(moving.Kind[node.statistic.upper()], values, kept, slopes, times, out)
    else:
        moving.sliding(moving.Kind[node.statistic.upper()], values, kept, slopes, times, span, fronts, out)
    return out
