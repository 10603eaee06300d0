"""Verdicts and margins against rtamt, an independent implementation."""

import random

import numpy as np
import pytest

import qsl

rtamt = pytest.importorskip("rtamt")

PREFIXES = {
    "not": "not",
    "next": "s_next",
    "weak_next": "next",
    "previous": "s_prev",
    "weak_previous": "prev",
}


def draw(rng, depth):
    """One formula in QSL and in rtamt's language, whose own `iff` and `release` are wrong."""
    if depth == 0:
        atom = f"({rng.choice('xy')} {rng.choice(['<', '<=', '>', '>='])} {rng.uniform(0, 1):.3f})"
        return atom, atom
    (a, their_a), (b, their_b) = draw(rng, depth - 1), draw(rng, rng.randrange(depth))
    low = rng.choice([0, 0, 1, 3])
    high = low + rng.choice([0, 2, 7])
    ours, theirs = rng.choice([("", ""), (f"[{low}, {high} steps]", f"[{low}:{high}]")])
    prefix = rng.choice(list(PREFIXES))
    unary = rng.choice(["eventually", "always", "once", "historically"])
    binary, boolean = rng.choice(["until", "since"]), rng.choice(["and", "or", "implies"])
    return rng.choice(
        [
            (f"({prefix}({a}))", f"({PREFIXES[prefix]}({their_a}))"),
            (f"({unary}{ours}({a}))", f"({unary}{theirs}({their_a}))"),
            (f"({a} {binary}{ours} {b})", f"({their_a} {binary}{theirs} {their_b})"),
            (f"({a} {boolean} {b})", f"({their_a} {boolean} {their_b})"),
            (f"({a} iff {b})", f"(({their_a} implies {their_b}) and ({their_b} implies {their_a}))"),
            (f"({a} release{ours} {b})", f"(not((not {their_a}) until{theirs} (not {their_b})))"),
        ]
    )


@pytest.mark.parametrize("rows", [40, 63, 64, 65, 127, 128, 129])
def test_rtamt_agrees(rows):
    rng = random.Random(rows)
    for _ in range(20):
        ours, theirs = draw(rng, rng.randint(1, 3))
        columns = {name: [rng.random() for _ in range(rows)] for name in "xy"}
        spec = rtamt.StlDiscreteTimeOfflineSpecification()
        for name in columns:
            spec.declare_var(name, "float")
        spec.spec = theirs
        spec.parse()
        copies = {name: list(values) for name, values in columns.items()}  # rtamt pads its input
        expected = np.array([value for _, value in spec.evaluate({"time": list(range(rows)), **copies})])
        formula, trace = qsl.formula(ours), qsl.Trace(columns)
        np.testing.assert_array_equal(formula.margin(trace), expected, ours)
        np.testing.assert_array_equal(formula.check(trace).truth, expected > 0, ours)
