"""The values, at each instant, of the terms that read more than held values."""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from qsl import core
from qsl.checker import bits, history, moving
from qsl.checker.bits import Bits, Plane
from qsl.checker.even_windows import slide_evenly
from qsl.checker.history import Values
from qsl.checker.instants import Instants
from qsl.checker.operators import Bounds, boundwise
from qsl.checker.percentiles import moving_percentile
from qsl.checker.timeline import Timeline, Times, read_only
from qsl.core import drift
from qsl.traces import Series, Trace
from qsl.traces.series import Integers, Mask

FOR_EVER = 2**62  # longer than any log, in rows or in microseconds
_LEVEL, _ALL_KEPT = np.empty(0), np.empty(0, np.bool_)


class Past(Protocol):
    """What these terms read: an `Evaluation`, or the stretch of one through which an identity is followed."""

    trace: Trace
    timeline: Timeline
    instants: Instants | None
    bits: Bits
    rows: int
    start: int

    def series(self, term: core.Term) -> Series: ...
    def sampled(self, node: core.Node) -> Mask: ...
    def earlier_sample(self, node: core.Node) -> int | None: ...
    def truth(self, formula: core.Formula) -> Bounds[Plane]: ...
    def remembered(self, formula: core.Formula) -> Bounds[Plane]: ...
    def counted(self, formula: core.Formula) -> Bounds[Plane]: ...


def look_back(past: Past, term: core.History) -> Values:
    values = _values(past, term)
    if past.start and isinstance(term, core.Count | core.AtLast):  # it passes over a gap only from the start
        truth = past.truth(term.formula)
        if (gap := bits.seek(truth.low ^ truth.high, range(past.start))) is not None:
            values[gap : past.start] = math.nan
    return values


def _values(past: Past, term: core.History) -> Values:  # noqa: C901 - a case for each kind
    out, times = np.empty(past.rows), past.timeline.times
    match term:
        case core.Count(_, core.Span(in_steps=True)) | core.Ago(_, core.Span(in_steps=True)):
            return _steps_back(past, term)
        case core.Count(formula, span):
            truth = past.counted(formula)
            history.count(truth.low, truth.high, times, span.length if span else FOR_EVER, out)
        case core.Ago(operand, span):
            values = _numbers(past, operand)
            history.ago(values, _slopes(past, operand, values), times, span.length, out)
        case core.AtLast(formula, operand):
            truth = past.remembered(formula)
            history.at_last(truth.low, truth.high, _numbers(past, operand), out)
        case core.Rate(operand, span):
            values, sampled = _numbers(past, operand), past.sampled(operand)
            history.rate(values, sampled, times, span.length, span.in_steps, out)
        case core.Age(operand):
            earlier, sampled = past.earlier_sample(operand), past.sampled(operand)
            start = past.trace.heard(core.signals(operand))[0] if earlier is None else earlier
            history.age(sampled, _heard_times(past, operand), start, out)
        case core.Received(operand):
            out[:] = past.sampled(operand)
        case core.Now():
            np.divide(times, 1e6, out)
        case core.Frequency(operand, span):
            history.frequency(past.sampled(operand), _heard_times(past, operand), span.length, out)
        case core.Unwrap(operand):
            return _unwrapped(past, operand)
        case core.Over():
            return _over(past, term)
        case core.AtEnd(operand):
            out[:] = _numbers(past, operand)[-1]
    return out


def _heard_times(past: Past, term: core.Term) -> Integers:
    """Time stands still for a topic where only others' latency or lead makes the log longer."""
    if not past.trace.heard_until:
        return past.timeline.times
    return read_only(np.clip(past.timeline.times, *past.trace.heard(core.signals(term))))


def _numbers(past: Past, term: core.Term) -> Values:
    series = past.series(term)
    return read_only(series.values if series.labels is None else np.full(past.rows, np.nan))


def _slopes(past: Past, term: core.Term, values: Values) -> Values:
    if past.instants is None or term not in drift.drifting_parts(term):
        return _LEVEL
    return slopes_within(past.instants.pieces, values, past.timeline.times)


def slopes_within(pieces: Integers, values: Values, times: Times) -> Values:
    """The change a microsecond after each instant: a term that drifts is a straight line within a piece."""
    slopes = np.zeros(len(values))
    with np.errstate(all="ignore"):
        slopes[pieces] = (values[pieces + 1] - values[pieces]) / (times[pieces + 1] - times[pieces])
    return np.nan_to_num(slopes, copy=False, posinf=0, neginf=0)


def _steps_back(past: Past, term: core.Count | core.Ago) -> Values:
    """Worked out on the log's own rows, and held between them."""
    assert term.span
    instants, no_times = past.instants, past.timeline.times[:0]
    out = np.empty(past.rows if instants is None else len(instants.steps))
    if isinstance(term, core.Ago):
        values = _numbers(past, term.term)
        values = values if instants is None else read_only(values[instants.steps])
        history.ago(values, _LEVEL, no_times, term.span.length, out)
    else:
        truth = past.counted(term.formula)
        if instants is not None:
            truth = boundwise(lambda plane: past.bits.take(plane, instants.steps), truth)
        history.count(truth.low, truth.high, no_times, term.span.length, out)
    return out if instants is None else out[instants.step]


def _unwrapped(past: Past, term: core.Term) -> Values:
    values, may_jump = _numbers(past, term), np.ones(past.rows, np.bool_)
    if past.instants is not None:
        may_jump[past.instants.pieces + 1] = False
    out = np.empty(past.rows)
    history.unwrap(values, may_jump, out)
    return out


def _over(past: Past, node: core.Over) -> Values:
    values, kept, start = _numbers(past, node.term), _ALL_KEPT, past.start
    slopes = _slopes(past, node.term, values)
    if node.during is not None:
        truth = past.truth(node.during)
        kept = past.bits.unpack(truth.high)
        if truth.low is not truth.high:
            values = np.where(past.bits.unpack(truth.low), values, math.nan)
    gaps = np.flatnonzero(np.isnan(values[:start]))
    if len(gaps):  # what was unknown before a late start is left out, and is unknown only on its own row
        kept = kept.copy() if len(kept) else np.ones(len(values), np.bool_)
        gaps = gaps[kept[gaps]]
        kept[gaps] = False
    found = _statistic(past, node, values, kept, slopes)
    found[gaps] = math.nan
    return found


def _statistic(past: Past, node: core.Over, values: Values, kept: Mask, slopes: Values) -> Values:
    instants, times = past.instants, past.timeline.times
    if node.statistic == "percentile":
        return _percentile(past, node, values, kept if len(kept) else np.ones(len(values), np.bool_))
    if not (node.span and node.span.in_steps):
        return slide(node, values, kept, slopes, times)
    if instants is None:
        return slide(node, values, kept, _LEVEL, times[:0])
    kept = kept[instants.steps] if len(kept) else kept
    return slide(node, values[instants.steps], kept, _LEVEL, times[:0])[instants.step]


def _percentile(past: Past, node: core.Over, values: Values, kept: Mask) -> Values:
    instants, span, clock = past.instants, node.span, np.arange(len(values))
    if span and not span.in_steps:
        clock = past.timeline.times
    elif span and instants is not None:
        clock, kept = instants.step, kept & instants.is_row
    length = min(span.length, FOR_EVER) if span else FOR_EVER
    return moving_percentile(values, kept, past.sampled(node.term), clock, length, node.percent)


def slide(node: core.Over, values: Values, kept: Mask, slopes: Values, times: Times) -> Values:
    """Any statistic but a percentile."""
    out, span = np.empty(len(values)), min(node.span.length, FOR_EVER) if node.span else FOR_EVER
    if not len(kept) and not len(slopes) and slide_evenly(node, values, times, out):
        return out
    room = np.empty(4 * len(values))  # only a window's worth is ever touched
    if node.statistic in ("min", "max"):
        moving.extreme(1 if node.statistic == "max" else -1, values, kept, slopes, times, span, room, out)
    elif node.span is None:
        moving.running(moving.Kind[node.statistic.upper()], values, kept, slopes, times, out)
    else:
        moving.sliding(moving.Kind[node.statistic.upper()], values, kept, slopes, times, span, room, out)
    return out
