"""What Z3 adds: polynomials, and stopping when it is told to."""

import random
import signal
import threading
from itertools import combinations

import numpy as np
import pytest

import qsl
from qsl.reasoner import decision, smt
from qsl.reasoner.budget import Budget
from qsl.reasoner.descent import Descent
from qsl.reasoner.elimination import is_refuted
from qsl.reasoner.logic import parts_of
from qsl.reasoner.terms import Terms
from qsl.reasoner.translation import Translator
from tests.qsl.reasoner.scenes import combined, every, holds_on, somewhere

# Seven points at least 1 apart do not fit, which is far beyond polynomial arithmetic.
CROWDED = " and ".join(
    [
        *(f"distance({a}, {b}) > 1" for a, b in combinations("abcdefg", 2)),
        *(f"0 < {name}.{axis} < 1.5" for name in "abcdefg" for axis in "xy"),
    ]
)


@pytest.fixture
def by_z3_alone(monkeypatch):
    monkeypatch.setattr(Descent, "near", lambda *_: ())
    monkeypatch.setattr(decision, "_ROUNDS_OF_CUTS", 0)


@pytest.mark.parametrize(
    "text",
    [
        "x*x + y*y < 1 and x*y > 0.6",
        "x*x + y*y < 1 and x*y >= 0.5",
        "x*x*x*x - 2*x*x + 1.001 <= 0",
        "x*x + y*y + z*z < x*y + y*z + z*x",
        "a*x*x + b*x + c == 0 and a > 0 and b*b < 4*a*c",
        "x > 0 and x + 1 / x < 2",
        "x >= 0 and y >= 0 and sqrt(x * y) > (x + y) / 2",
        " and ".join(f"distance(p{i}, p{i + 1}) < 1" for i in range(6))
        + " and p6.x - p0.x > 4.5 and p6.y - p0.y > 4.5",
        "tpcc{dlf}(a, b, c) and tpcc{dlf}(b, c, a)",
        "sqrt(x) < 5 and x < 0",
        "x / y > 1 and x == 0",
        "sin(x) * sin(x) + cos(x) * cos(x) > 1.5",
        "fullstar6{s2}(a, b) and distance(a, b) < 1 and b.y - a.y > 0.87",
    ],
)
def test_impossible_polynomial_constraints_are_refuted(text):
    assert qsl.reason(text).consistent is False


@pytest.mark.parametrize(
    "text",
    [
        "x*x + y*y < 1 and x*y > 0.4999999",
        "x*x + y*y <= 2 and x*y >= 1",
        "x*x*x == 3375 * y and y == 1000",
        "x*x == 3 * y and y > 1 and x > 7 and x * y < 115",
        "x / y > 1000 and x < 1 and x * y > 0.0001",
        "x / y > 3 and y == 0 and x == 1",
        "(sqrt(x) > 1 or y * y == 4) and x < 0",
        "distance(a, b) == 5 and b.x - a.x == 3",
        "fullstar6{s2}(a, b) and distance(a, b) < 1 and b.y - a.y > 0.86",
    ],
)
def test_possible_polynomial_constraints_get_a_witness(text):
    assert holds_on(text, qsl.reason(text).witness)


def test_an_irrational_solution_becomes_a_witness(by_z3_alone):
    text = "x*x + y*y == 3 and x > 1 and y > 1"
    assert holds_on(text, qsl.reason(text).witness)


def test_a_polynomial_fact_follows_or_has_a_counterexample():
    facts = qsl.reason("x*x + y*y <= 1")
    assert facts.follows("x * y <= 0.5") is True
    follows, counterexample = facts.test("x + y < 1.41")
    assert follows is False
    assert counterexample["x"] + counterexample["y"] >= 1.41


def test_a_fact_that_has_no_value_does_not_follow():
    assert qsl.reason("x < 0").follows("sqrt(x) > 1") is not True


def test_polynomials_agree_with_a_grid(by_z3_alone):
    rng, seen = random.Random(0), set()
    scenes = every([""], np.arange(-3, 3.1, 0.125), "xy")

    def atom():
        a, b = rng.choices("xy", k=2)
        term = rng.choice([f"{a} * {b}", "x * x + y * y", f"{a} * {a} * {b} - {b}", f"{a} / {b}"])
        return f"{term} {rng.choice('<>')} {rng.randint(-4, 4) / 2}"

    for _ in range(25):
        text = " and ".join(["x != 0 and y != 0", *(atom() for _ in range(4))])
        facts = qsl.reason(text)
        assert holds_on(text, facts.witness) if facts.consistent else not somewhere(text, scenes)
        seen.add(facts.consistent)
    assert seen == {True, False}


def test_rounded_sines_do_not_refute_a_regular_hexagon():
    spokes = [f"fullstar6{{s{4 * k + 2}}}(o, p{k})" for k in range(6)]
    sides = [f"fullstar6{{s{(4 * k + 10) % 24}}}(p{k}, p{(k + 1) % 6})" for k in range(6)]
    chord = "fullstar6{s8}(p0, p2) or fullstar6{s12}(p0, p2)"
    assert qsl.reason(" and ".join([*spokes, *sides, f"({chord})"])).consistent is True


def z3_is_idle():
    for thread in threading.enumerate():
        if thread.name == "z3":
            thread.join(30)
    return not any(thread.name == "z3" for thread in threading.enumerate())


def test_the_time_limit_stops_polynomial_arithmetic(by_z3_alone):
    facts = qsl.reason(CROWDED, time_limit=0.5)
    assert facts.consistent is None
    assert "time limit" in facts.explanation
    assert z3_is_idle()


def test_ctrl_c_stops_polynomial_arithmetic(by_z3_alone, monkeypatch):
    check = smt.Solver._check

    def interrupted(solver, finished):
        if solver._polynomial:
            threading.Timer(0.1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
        check(solver, finished)

    monkeypatch.setattr(smt.Solver, "_check", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            qsl.reason(CROWDED, time_limit=60)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert z3_is_idle()


def test_elimination_agrees_with_z3():
    rng, seen = random.Random(0), set()

    def atom():
        a, b, c = rng.sample("wxyz", 3)
        term = rng.choice([a, f"{a} - {b}", f"2 * {a} + {b} - 3 * {c}", f"abs({a} - {b})"])
        return f"{term} {rng.choice(['<', '<=', '==', '>=', '>', '!='])} {rng.randint(-2, 2)}"

    for _ in range(60):
        text = " and ".join(combined(rng, atom) for _ in range(8))
        goal = Translator(Terms())(qsl.formula(text).bind_scene().root)
        is_satisfiable = smt.Solver(goal, parts_of, Budget()).solve(lambda _: None)
        assert is_refuted(goal, Budget()) != is_satisfiable, text
        seen.add(is_satisfiable)
    assert seen == {True, False}
