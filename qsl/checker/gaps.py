"""Why a verdict is unknown: the signal and the row that leave it open."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias, cast

import numpy as np

from qsl import core
from qsl.checker import bits, remedies
from qsl.checker.evaluation import Evaluation
from qsl.checker.lists import causes
from qsl.checker.parts import unnamed
from qsl.checker.timeline import Timeline
from qsl.checker.wording import quote, show
from qsl.core.channels import Entry, Nested, Reduced, Transform
from qsl.core.gaps import Gap, skipping_nan
from qsl.core.timing import counts_rows

_NO_ANSWER = "its arithmetic has no answer there, like 0 / 0 or the root of a negative number"
_Step: TypeAlias = tuple[core.Node, int]


class Cause(NamedTuple):
    node: core.Term
    written: core.Node  # the innermost part around it that the user wrote
    row: int
    reason: str


def find_cause(evaluation: Evaluation, root: core.Formula) -> Cause:
    """The nearest missing value on which the verdict depends."""
    node: core.Node = root
    row, written = evaluation.start, node
    while True:
        written = node if node.place else written
        if isinstance(node, core.Term):
            step = _in_term(evaluation, node, row)
        else:
            step = _in_formula(evaluation, cast(core.Formula, node), row)
        if isinstance(step, str):
            return Cause(cast(core.Term, node), written, row, step)
        node, row = step


def find_gap(evaluation: Evaluation, root: core.Formula) -> Gap:
    node, written, row, reason = find_cause(evaluation, root)
    first, last = _stretch(evaluation, node, row)
    row = _nearby_row(evaluation, row, last)
    timeline, signals = evaluation.timeline, core.signals(node)
    subject = str(node.channel) if isinstance(node, core.Signal) else quote(written)
    ways = [_remedy(evaluation, root, node, row), remedies.leaving_out(evaluation, first, last)]
    return Gap(
        str(signals[0].channel) if signals else None,
        timeline.log_row(row),
        timeline.seconds(row),
        f"{subject} is unknown {timeline.describe(row)}: {reason}",
        timeline.seconds(first),
        _end_time(evaluation, last),
        _share_held(evaluation, root),
        [way for way in ways if way],
    )


def _stretch(evaluation: Evaluation, term: core.Term, row: int) -> tuple[int, int]:
    """The run of rows around this one on which the term has no value."""
    known = core.Known(term)
    before = evaluation.seek(known, True, range(row, -1, -1))
    after = evaluation.seek(known, True, range(row, evaluation.rows))
    return 0 if before is None else before + 1, (evaluation.rows if after is None else after) - 1


def _nearby_row(evaluation: Evaluation, row: int, last: int) -> int:
    """A silence that starts between two steady rows is shown on the second, if it lasts until then."""
    instants = evaluation.instants
    if instants is None or instants.is_row[row] or instants.held[row] < 0:
        return row
    following = evaluation.timeline.after(row, 1, True)
    return following if following <= last and instants.held[row] not in evaluation.trace.pauses else row


def _end_time(evaluation: Evaluation, last: int) -> float | None:
    """A value is missing until the row that brings the next."""
    return evaluation.timeline.seconds(min(last + 1, evaluation.rows - 1))


def _share_held(evaluation: Evaluation, root: core.Formula) -> float:
    timeline, node = evaluation.timeline, unnamed(root)
    runs = bits.runs(evaluation.where(node.operand if isinstance(node, core.Always) else node, True))
    starts, stops = runs[:, 0], runs[:, 1] + 1
    if not timeline.is_timed or not timeline.extent(False):
        return float((stops - starts).sum() / timeline.rows)
    lengths = timeline.times[np.minimum(stops, timeline.rows - 1)] - timeline.times[starts]
    return float(lengths.sum() / timeline.extent(False))


def _remedy(evaluation: Evaluation, root: core.Formula, node: core.Node, row: int) -> str | None:
    if not isinstance(node, core.Signal):
        return None
    latest = _latest_sample(evaluation, node, row)
    if latest is None:
        return remedies.for_late_start(evaluation, node)
    if _is_nan(evaluation, node, latest):
        return skipping_nan(node.channel)
    return remedies.for_silence(evaluation, root)


def _seen(evaluation: Evaluation, node: core.Temporal, plane: bits.Plane) -> bits.Plane:
    """Without the instants that a window in steps passes over."""
    is_open_ended = isinstance(node, core.Eventually | core.Always) and node.window.high is None
    if evaluation.instants is None or not evaluation.instants.rows or not counts_rows(node) or is_open_ended:
        return plane
    return plane & evaluation.bits.pack(evaluation.instants.is_row)


def _in_formula(evaluation: Evaluation, node: core.Formula, row: int) -> _Step:
    match node:
        case core.Compare(_, left, right):
            return left if evaluation.value(left, row) is None else right, row
        case core.TextIs(signal) | core.TextHas(signal):
            return signal, row
        case core.Quantified():
            return causes.as_term(node), row
        case core.Spatial(_, definition, reads):
            return next((term for term in reads if evaluation.value(term, row) is None), definition), row
        case core.Until(left, right):
            window = evaluation.timeline.window(node, row)
            row = evaluation.timeline.after(row, 0, True) if counts_rows(node) else row
            nearest = cast(int, bits.seek(_seen(evaluation, node, evaluation.truth(right).high), window))
            doubts = _seen(evaluation, node, evaluation.where(left, None))
            if (doubt := bits.seek(doubts, range(row, nearest, window.step))) is not None:
                return left, doubt
            # A window that starts inside a piece waits through a part of it.
            return right if evaluation.verdict(right, nearest) is None else left, nearest
        case core.Next(operand) | core.Eventually(operand) | core.Always(operand):
            doubts = _seen(evaluation, node, evaluation.where(operand, None))
            return operand, cast(int, bits.seek(doubts, evaluation.timeline.window(node, row)))
    return next(operand for operand in core.operands(node) if evaluation.verdict(operand, row) is None), row


def _in_term(evaluation: Evaluation, node: core.Term, row: int) -> _Step | str:
    match node:
        case core.Signal():
            return _silence(evaluation, node, row)
        case core.Unary("nonnegative", size) if evaluation.value(size, row) is not None:
            return f"the size that it reads from {core.signals(size)[0].channel} is negative"
        case core.Aggregate() | core.Entries():
            return causes.why_unknown(evaluation.lists, node, row)
        case core.Withheld(condition) if evaluation.verdict(condition, row):
            return node.reason
        case core.If(condition, then, otherwise):
            verdict = evaluation.verdict(condition, row)
            return condition if verdict is None else then if verdict else otherwise, row
        case core.Number(text) if (value := evaluation.value(text, row)) is not None:
            return f"{show(value)} is not a number"
        case core.Binary("bit") if all(
            evaluation.value(side, row) is not None for side in (node.left, node.right)
        ):
            return "only a whole number has bits"
    if isinstance(node, core.History):
        return _in_history(evaluation, node, row)
    return _in_operands(evaluation, node, row) or _NO_ANSWER


def _in_operands(evaluation: Evaluation, node: core.Term, row: int) -> _Step | None:
    return next(
        ((each, row) for each in node.children if evaluation.value(cast(core.Term, each), row) is None), None
    )


def _in_history(evaluation: Evaluation, node: core.History, row: int) -> _Step | str:
    timeline = evaluation.timeline
    match node:
        case core.Frequency():
            return "the trace does not reach that far back"
        case core.AtEnd(term):
            return term, evaluation.rows - 1
        case core.Over():
            return _in_window(evaluation, node, row)
        case core.Count(formula, None):
            return formula, cast(int, evaluation.seek(formula, None, range(row, -1, -1)))
        case core.Count(formula, core.Span() as span):
            row = timeline.before(row, 0, span.in_steps)
            rows = range(row, timeline.before(row, span.length + 1, span.in_steps), -1)
            return formula, cast(int, evaluation.seek(formula, None, rows))
        case core.Ago(term, span):
            then = timeline.before(row, span.length, span.in_steps)
            return (term, then) if then >= 0 else "the trace does not reach that far back"
        case core.AtLast(formula, term):
            latest = bits.seek(evaluation.truth(formula).high, range(row, -1, -1))
            if latest is None:
                return f"{quote(formula)} has not held yet"
            return term if evaluation.verdict(formula, latest) else formula, latest
    reason = "it has no known sample far enough back" if isinstance(node, core.Rate) else _NO_ANSWER
    return _in_operands(evaluation, node, row) or reason


def _in_window(evaluation: Evaluation, node: core.Over, row: int) -> _Step | str:
    timeline, span, during = evaluation.timeline, node.span, node.during or core.Constant(True)
    oldest, seen = 0, evaluation.bits.between(0, evaluation.rows)
    if span and span.in_steps:
        row = timeline.after(row, 0, True)
        oldest = max(timeline.before(row, span.length, True), 0)
        if evaluation.instants is not None and evaluation.instants.rows:
            seen = evaluation.bits.pack(evaluation.instants.is_row)
    elif span:
        oldest = min(
            max(timeline.before(row, span.length, False), 0), timeline.before(row, span.length + 1, False) + 1
        )
    # After a late start, nothing is missed on the rows before it.
    rows = range(row, max(oldest, evaluation.start if row >= evaluation.start else 0) - 1, -1)
    kept = evaluation.where(during, True) & seen
    if (doubt := bits.seek(evaluation.where(during, None) & seen, rows)) is not None:
        return during, doubt
    if (gap := bits.seek(evaluation.where(core.Known(node.term), False) & kept, rows)) is not None:
        return node.term, gap
    if bits.seek(kept, range(oldest, row + 1)) is None:
        return f"{quote(during)} has not held {'within its span' if span else 'yet'}"
    return "it has no sample to take" if node.statistic == "percentile" else _NO_ANSWER


def _latest_sample(evaluation: Evaluation, signal: core.Signal, row: int) -> int | None:
    """The trace's own row with the signal's latest sample."""
    held = row if evaluation.instants is None else int(evaluation.instants.held[row])
    sampled = evaluation.log_samples(signal)[: held + 1]
    return held - int(sampled[::-1].argmax()) if sampled.any() else None


def _is_nan(evaluation: Evaluation, signal: core.Signal, log_row: int) -> bool:
    series = evaluation.trace.series(signal.channel)
    value = series.values[log_row]
    return bool(np.isnan(value) if series.labels is None else value < 0)


def _silence(evaluation: Evaluation, signal: core.Signal, row: int) -> str:
    trace, timeline = evaluation.trace, evaluation.timeline
    describe = Timeline(len(trace), trace.microseconds).describe
    latest = _latest_sample(evaluation, signal, row)
    if latest is None:
        sampled = evaluation.log_samples(signal)
        return (
            f"its first sample is {describe(int(sampled.argmax()))}"
            if sampled.any()
            else "it has no sample at all"
        )
    is_transform = isinstance(signal.channel, Transform)
    if not _is_nan(evaluation, signal, latest):
        return (
            "a link of its chain is silent"
            if is_transform
            else f"it has been silent since its sample {describe(latest)}"
        )
    if is_transform:
        return "no chain joins the frames, or a link is NaN"
    if isinstance(signal.channel, Reduced):
        return "it has no entries to take, or one is NaN"
    if isinstance(signal.channel, Entry | Nested):
        return "that entry is absent or NaN"
    is_now = describe(latest) == timeline.describe(row)
    return "its sample is NaN" if is_now else f"its latest sample, {describe(latest)}, is NaN"
