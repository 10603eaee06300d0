"""Monitors against the transcribed semantics, on rows that stand for the time between them.

Pauses, silence and late starts are in test_same_verdict.py.
"""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings

from qsl import core
from qsl.monitor import Template, can_settle, circuit, engine, pacing
from qsl.monitor.responses import restated
from tests.qsl.monitor.earliness import Unfinished, verdict
from tests.qsl.semantics import Semantics
from tests.qsl.strategies import Grammar, bound, formulas, logs, random_log


@pytest.fixture(autouse=True, scope="module")
def every_interval_is_steady():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "is_timeless", lambda nodes: True)
        yield


def never_stale(formula):
    rebuilt = {}
    for node in core.walk(formula):
        changes = {"stale_after": "never"} if isinstance(node, core.Signal) else {}
        rebuilt[node] = replace(node, **core.fields_with(node, rebuilt) | changes)
    return rebuilt[formula]


def assert_agrees(formula, rows, times, every=1, is_early=True):
    formula = never_stale(formula)
    program = engine.Program(restated(core.Sharing()(formula), is_cropped=False), every_row=False)
    monitor = pacing.Pacer(program, None, None)
    answer = None
    for count, row in enumerate(rows, 1):
        earlier, answer = answer, monitor.step(times and times[count - 1] / 1e6, row)
        assert earlier in (None, answer), f"taken back on row {count - 1}"
        if count % every == 0 or count == len(rows) or answer != earlier:
            seen = rows[:count], times and times[:count]
            offline = verdict(Semantics(*seen), formula)
            assert monitor.finish() is offline
            assert answer in (None, offline)
            due = verdict(Unfinished(*seen), formula) if is_early else None
            assert due in (None, answer), f"late on row {count - 1}"
    assert answer is None or can_settle(formula, answer)


@settings(max_examples=400)
@given(formulas(4), logs(range(1, 13)))
def test_answers_are_right_early_and_final(formula, log):
    assert_agrees(formula, log.rows, log.times)


@settings(max_examples=100)
@given(formulas(3, timed=False), logs(range(1, 13)))
def test_rows_without_time(formula, log):
    assert_agrees(formula, log.rows, None)


@settings(max_examples=200)
@given(formulas(3, future=False), logs(range(1, 50)))
def test_present_value_on_every_row(formula, log):
    formula = never_stale(formula)
    monitor = Template(bound(formula), every_row=True).start()
    values = [monitor.step(time / 1e6, row) for time, row in zip(log.times, log.rows, strict=True)]
    assert values == Semantics(log.rows, log.times).verdicts(formula)


@pytest.mark.parametrize("seed", range(2))
def test_responses_in_the_forms_that_are_restated(seed):
    rng = random.Random(seed)
    for _ in range(150):
        grammar, log = Grammar(rng, future=False, history=False), random_log(rng, rng.randint(1, 16))
        p, q, other = (grammar.formula(rng.randint(0, 1)) for _ in range(3))
        response = rng.choice([core.Eventually, core.Always])(q, grammar.window())
        clause = rng.choice([response, core.Implies(p, response), core.Or((p, response, other))])
        formula = core.Always(rng.choice([clause, clause, core.And((clause, other))]))
        assert_agrees(formula, log.rows, log.times)


def test_count_and_at_last_of_what_lies_ahead():
    rng = random.Random(0)
    for _ in range(120):
        grammar, log = Grammar(rng, future=False), random_log(rng, rng.randint(1, 14))
        formula = grammar.formula(1)
        for _ in range(rng.randint(1, 2)):
            span = grammar.span(1)
            window = core.Window(0, span.length, span.in_steps)
            ahead = rng.choice([core.Next(formula), core.Until(grammar.atom(), formula, window)])
            term = rng.choice([core.Count(ahead, grammar.span(0)), core.AtLast(ahead, grammar.term(1))])
            term = rng.choice([term, term, core.Ago(term, span), core.Rate(term, span), core.Age(term)])
            formula = rng.choice([core.Known(term), *[core.Compare(">", term, core.Scalar(0.5))] * 3])
        formula = deep_in_the_trace(rng, rng.choice([formula, core.Not(formula)]), len(log.rows))
        assert_agrees(formula, log.rows, log.times, every=3, is_early=False)


def deep_in_the_trace(rng, formula, length):
    """The same formula, asked on a later row or on all of them, so that many windows are open."""
    row = rng.randrange(length)
    return rng.choice(
        [
            core.Eventually(formula, core.Window(row, row)),
            core.Always(formula, core.Window(row, row + 3)),
            core.Always(core.Eventually(formula)),
            core.Always(formula),
        ]
    )


@pytest.fixture
def eager_sweeps(monkeypatch):
    """Merge gates on every other row, at times with too little effort to finish."""
    sweep, rng = circuit.Circuit.sweep, random.Random(0)

    def eager(self, root):
        held = [root, *(gate for operator in self.operators for gate in operator.held())]
        before = list(circuit.pending(held))
        monkeypatch.setattr(circuit, "_MOST_EFFORT", rng.choice([1, 2, 64]))
        circuit._merge(before)
        circuit._relink(before, list(circuit.pending(held)))
        sweep(self, root)
        return 2

    monkeypatch.setattr(circuit.Circuit, "sweep", eager)
    monkeypatch.setattr(engine, "LEAST_ROWS_BETWEEN_SWEEPS", 2)


@pytest.mark.parametrize("seed", range(4))
def test_later_rows_and_merged_gates(seed, eager_sweeps):
    rng = random.Random(seed)
    for _ in range(100):
        log = random_log(rng, rng.randint(8, 24), gaps=rng.random() < 0.5)
        formula = Grammar(rng, history=False).formula(rng.randint(2, 4))
        assert_agrees(deep_in_the_trace(rng, formula, len(log.rows)), log.rows, log.times, every=5)
