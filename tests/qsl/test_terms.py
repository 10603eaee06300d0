"""Functions of numbers and of text: the checker and the monitors against the transcription."""

import itertools
import math
import random

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.checker import Evaluation, check, margin
from qsl.core import functions
from qsl.core.channels import Column
from qsl.monitor import Template
from tests.qsl.semantics import Semantics
from tests.qsl.strategies import LABELS, Grammar, bound, random_log, trace_of
from tests.qsl.test_moving import both

X, Y = (core.Signal(Column(name)) for name in "xy")
SIZES = [
    0.0,
    0.49999999999999994,
    0.5,
    1.0,
    2.5,
    3.0,
    math.pi,
    7.25,
    63.0,
    64.0,
    800.0,
    2.0**53 - 1,
    1e300,
    math.inf,
]
NUMBERS = [math.nan, *SIZES, *(-size for size in SIZES[1:])]


@pytest.mark.parametrize("name", [*functions.UNARY, *functions.BINARY])
def test_a_function_is_the_same_everywhere(name):
    is_unary = name in functions.UNARY
    term = core.Unary(name, X) if is_unary else core.Binary(name, X, Y)
    rows = [{"x": x, "y": y} for x, y in itertools.product(NUMBERS, [0.0] if is_unary else NUMBERS)]
    trace = qsl.Trace({column: [row[column] for row in rows] for column in "xy"})
    found = check(bound(core.Known(term)), trace).values(term)
    oracle = Semantics(rows)
    np.testing.assert_allclose(found, [oracle.term(term, i) for i in range(len(rows))], rtol=1e-15)
    same = core.Compare("==", term, core.Signal(Column("found")))
    monitor = Template(bound(core.And((same, core.Known(term)))), every_row=True).start()
    live = [
        monitor.step(None, {**row, "found": value}) for row, value in zip(rows, found.tolist(), strict=True)
    ]
    assert live == (found == found).tolist()


class Choices(Grammar):
    def atom(self, depth=0):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.15:
            return core.TextHas(self.mode, rng.choice([*LABELS, "", "^s.*p$", "l|n"]), rng.random() < 0.5)
        if roll < 0.5:
            return self._comparison(core.If(self.formula(rng.choice([0, 0, 1])), self.term(0), self.term(1)))
        return super().atom(depth)


def test_if_and_searches():
    for seed in range(60):
        rng = random.Random(seed)
        log = random_log(rng, rng.randint(1, 20))
        log.times[:] = [row * 100_000 for row in range(len(log.rows))]
        formula = Choices(rng, future=False, timed=False, history=False).formula(1)
        oracle, trace = Semantics(log.rows, log.times), trace_of(log)
        evaluation, expected = Evaluation(trace), oracle.verdicts(formula)
        assert [evaluation.verdict(formula, row) for row in range(len(trace))] == expected, seed
        assert check(bound(formula), trace).summary(), seed
        np.testing.assert_array_equal(margin(bound(formula), trace), oracle.margin(formula), str(seed))
        monitor = Template(bound(formula), every_row=True).start()
        assert [
            monitor.step(time / 1e6, row) for time, row in zip(log.times, log.rows, strict=True)
        ] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a != b and next(a == b) and next(next(a != b))", True),
        ("always(a != b)", False),
        ('contains(b, "rate") and not contains(b, "r.te") and matches(b, "^m.* r.te$")', True),
        ("number(a) == -1.5e3 and next(number(a) == 0x1F)", True),
        ("always(number(a) < 99)", None),
        ("always(number(n) == n)", True),
    ],
)
def test_text(text, expected):
    texts = [(" -1.5e3 ", "missed its rate"), ("0x1f", "0x1f"), ("1,5", "0x1f")]
    result = both(text, {time: {"a": a, "b": b, "n": 2} for time, (a, b) in enumerate(texts)})
    assert result.holds is expected
    assert expected is not None or '"1,5" is not a number' in result.explanation


def test_equal_texts_have_no_margin_to_spare():
    trace = qsl.Trace({"a": ["p", "q", "r"], "b": ["q", "q", "p"]})
    assert qsl.formula("a == b").margin(trace).tolist() == [-math.inf, math.inf, -math.inf]


@pytest.mark.parametrize(
    "text", ["a == n", "a < a", 'contains(n, "1")', "max_over(a) > 0", "if(true, a, a) == 1"]
)
def test_text_and_numbers_do_not_mix(text):
    formula = qsl.formula(text)
    with pytest.raises(qsl.Error, match=r"text|numbers"):
        formula.check(qsl.Trace({"a": ["p"], "n": [1]}))
    with pytest.raises(qsl.Error, match="text"):
        formula.monitor().step(0, {"a": "p", "n": 1})


def test_patterns_do_not_backtrack():
    assert both('not matches(a, "^(a+)+$")', {0: {"a": "a" * 5000 + "b"}}).holds
    with pytest.raises(qsl.Error, match="RE2"):
        both('matches(a, "(a")', {0: {"a": "a"}})
