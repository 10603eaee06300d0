"""The kernels against the plain transcription of the semantics, with rows standing for themselves."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import qsl
from qsl import core
from qsl.checker import Evaluation, check, margin
from qsl.checker.late_start import LateEvaluation, late_start
from qsl.core.channels import Column
from tests.qsl.semantics import FALSE, TRUE, UNKNOWN, Semantics
from tests.qsl.strategies import WORD_EDGES, Grammar, Log, bound, formulas, logs, random_log, trace_of


def verdicts(evaluation, formula):
    return [evaluation.verdict(formula, row) for row in range(evaluation.rows)]


def assert_agrees(formula, log):
    oracle, evaluation = Semantics(log.rows, log.times), Evaluation(trace_of(log))
    assert verdicts(evaluation, formula) == oracle.verdicts(formula)
    np.testing.assert_array_equal(evaluation.margin(formula), oracle.margin(formula))


@settings(max_examples=400)
@given(formulas(), logs())
def test_short_traces_with_gaps(formula, log):
    assert_agrees(formula, log)


@settings(max_examples=100)
@given(formulas(depth=2, functions=True), logs())
def test_functions_of_numbers_and_text(formula, log):
    assert_agrees(formula, log)


@settings(max_examples=40)
@given(formulas(depth=2, widest=70, history=False), logs(WORD_EDGES))
def test_lengths_around_a_word(formula, log):
    assert_agrees(formula, log)


@settings(max_examples=25)
@given(formulas(depth=1, widest=70, future=False, past=False), logs((63, 64, 65)))
def test_terms_across_words(formula, log):
    assert_agrees(formula, log)


def brute_force(left, right, clock, window, past):
    """`until` for all pairs of rows at once, which is quick enough for many words."""
    if past:
        return brute_force(left[::-1], right[::-1], -clock[::-1], window, False)[::-1]
    rows, broken = np.arange(len(left)), np.cumsum(~left) - ~left
    apart = clock - clock[:, None]
    inside = (rows >= rows[:, None]) & (apart >= window.low) & (apart <= (window.high or np.inf))
    return (inside & right & (broken == broken[:, None])).any(axis=1)


@pytest.mark.parametrize("past", [False, True])
@pytest.mark.parametrize("in_steps", [False, True])
def test_windows_of_many_words(past, in_steps):
    rng = np.random.default_rng(past + 2 * in_steps)
    a, b = (core.Compare(">", core.Signal(Column(name)), core.Scalar(0.0)) for name in "ab")
    for _ in range(150):
        rows = rng.choice([191, 192, 193, 500])
        left, right = (
            rng.random(rows) > rng.choice([0, 0.005, 0.2]),
            rng.random(rows) < rng.choice([0.003, 0.02, 0.5]),
        )
        times = np.cumsum(rng.choice([0, 1, 1, 1, 2, 100], rows, p=[0.1, 0.3, 0.3, 0.2, 0.095, 0.005]))
        low = int(rng.choice([0, 0, 1, 63, 64, 65, 130, 900]))
        high = (
            None if rng.random() < 0.1 else max(1, low + int(rng.choice([0, 1, 5, 62, 63, 64, 65, 128, 300])))
        )
        window = core.Window(low, high, in_steps)
        formula = core.Until(a, b, window, past)
        trace = qsl.Trace({"a": left - 0.5, "b": right - 0.5}, time=times / 1e6)
        expected = brute_force(left, right, np.arange(rows) if in_steps else times, window, past)
        evaluation = Evaluation(trace)
        np.testing.assert_array_equal(verdicts(evaluation, formula), expected, str(window))
        np.testing.assert_array_equal(evaluation.margin(formula) > 0, expected, str(window))


@settings(max_examples=60)
@given(formulas(), logs())
def test_naming_repeating_and_shifting_time_change_nothing(formula, log):
    def outcome(root, log):
        result = check(bound(root), trace_of(log))
        return result.holds, result.truth.tolist()

    expected = outcome(formula, log)
    shifted = Log(log.rows, [time - log.times[0] + 1_700_000_000_123_456 for time in log.times])
    assert outcome(formula, shifted) == expected
    for same in (
        core.Named("it", formula),
        core.And((formula, replace(formula))),
        core.Or((formula, formula)),
    ):
        assert outcome(same, log) == expected


@settings(max_examples=200)
@given(formulas(), logs())
def test_every_verdict_is_explained(formula, log):
    trace = trace_of(log)
    result = check(bound(formula), trace)
    assert bool(result.violations) == (result.holds is False)
    assert (result.unknown is not None) == (result.holds is None)
    assert all(0 <= each.start <= each.end < len(trace) for each in result.violations)
    assert result.summary()["explanation"].startswith("formula ")


class LateSemantics(Semantics):
    """What looks back from row `start` or later takes an unknown operand before it as not being there."""

    def __init__(self, log, start):
        super().__init__(log.rows, log.times)
        self.start = start

    def seen_from(self, i, operand, j, neutral):
        value = self.truth(operand, j)
        return neutral if value == UNKNOWN and j < self.start <= i else value

    def monotone(self, node, i, value, bottom, top):
        if not getattr(node, "past", False):
            return super().monotone(node, i, value, bottom, top)
        if isinstance(node, core.Until):
            witnesses = (
                min(
                    [
                        self.seen_from(i, node.right, j, FALSE),
                        *(self.seen_from(i, node.left, k, TRUE) for k in range(i, j, -1)),
                    ]
                )
                for j in self.window(node, i)
            )
            return max(witnesses, default=FALSE)
        neutral = int(isinstance(node, core.Always) or getattr(node, "weak", False))
        return super().monotone(node, i, lambda part, j: self.seen_from(i, part, j, neutral), bottom, top)

    def _term(self, node, i):
        if not isinstance(node, core.Count | core.AtLast):
            return super()._term(node, i)
        truths = [self.seen_from(i, node.formula, j, FALSE) for j in range(i + 1)]
        if i < self.start and UNKNOWN in truths:
            return math.nan
        if isinstance(node, core.AtLast):
            latest = max((j for j in range(i + 1) if truths[j]), default=None)
            return math.nan if latest is None or truths[latest] == UNKNOWN else self.term(node.term, latest)
        recent = [j for j in range(i + 1) if self.distance(i, j, node.span.in_steps) <= node.span.length]
        return self.count(node.formula, {j: truths[j] for j in recent})


def test_a_late_start_passes_over_early_gaps_and_changes_nothing_that_was_known():
    late = 0
    for seed in range(150):
        rng = random.Random(seed)
        formula, log = Grammar(rng).formula(2), random_log(rng, 20, gaps=False)
        for row in log.rows[: rng.randrange(4)]:
            del row[rng.choice(["x", "y"])]
        trace = trace_of(log)
        evaluation = Evaluation(trace)
        if evaluation.verdict(formula, 0) is None and (start := late_start(evaluation, formula)):
            late += 1
            strict, found = (
                verdicts(evaluation, formula),
                verdicts(LateEvaluation(trace, None, start), formula),
            )
            assert found == LateSemantics(log, start).verdicts(formula)
            assert all(known in (None, value) for known, value in zip(strict, found, strict=True))
    assert late > 15


def test_nesting_two_hundred_deep():
    log, x = random_log(random.Random(1), 70, gaps=False), core.Signal(Column("x"))
    atom = core.Compare(">", x, core.Scalar(0.0))
    expected = check(bound(atom), trace_of(log)).truth
    implied, remembered, counted = atom, x, atom
    for _ in range(200):
        implied = core.Iff(core.Constant(True), implied)
        remembered = core.Ago(remembered, core.Span(0, False))
    for _ in range(100):
        counted = core.Compare(">", core.Count(counted, core.Span(0, True)), core.Scalar(0.0))
    for formula in (implied, core.Compare(">", remembered, core.Scalar(0.0)), counted):
        result = check(bound(formula), trace_of(log))
        assert (result.truth == expected).all() and result.explanation
        assert ((margin(bound(formula), trace_of(log)) > 0) == expected).all()
