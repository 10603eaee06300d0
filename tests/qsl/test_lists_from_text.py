"""Random text about lists, through the binder: the checker and the monitor against the transcription."""

import math
import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import qsl
from tests.qsl.semantics import Semantics

VALUES = (-1.5, 0.0, 0.5, 1.0, 2.0, 3.0)
LABELS = ("car", "cart", "12")
FIELDS = ("id", "x", "label", "v")


def random_rows(rng):
    def number():
        return math.nan if rng.random() < 0.04 else rng.choice(VALUES)

    def numbers(*lengths):
        return [number() for _ in range(rng.choice(lengths))]

    def tracks(least):
        ids = rng.sample(range(4), rng.randint(least, 3))
        return [{"id": n, "x": number(), "label": rng.choice(LABELS), "v": numbers(2, 2, 1)} for n in ids]

    return [
        {
            "tracks": tracks(row == 0),
            "a": numbers(2, 2, 2, 1),
            "b": numbers(2),
            "x": number(),
            "mode": rng.choice(LABELS),
        }
        for row in range(rng.randint(1, 7))
    ]


class Writer:
    """`scope` has the variables in sight. Time is used only where each of them has a key."""

    def __init__(self, rng):
        self.rng = rng

    def quantifier(self, kind, depth, scope):
        rng, name = self.rng, f"p{len(scope)}"
        is_keyed = rng.random() < 0.5
        inner = {**scope, name: is_keyed}
        where = f" where {self.formula(0, inner)}" * (rng.random() < 0.4)
        body = (self.formula if kind in ("all", "any", "count") else self.term)(depth, inner)
        return f"{kind}({name} in tracks{f' by {name}.id' * is_keyed}{where}: {body})"

    def formula(self, depth, scope):
        rng, roll = self.rng, self.rng.random()
        if depth and (roll < 0.3 or not scope):
            return self.quantifier(rng.choice(["all", "any"]), depth - 1, scope)
        if depth and roll < 0.55 and all(scope.values()):
            operator = rng.choice(
                ["next", "previous", "once", "always[0, 2 steps]", "eventually", "historically"]
            )
            return f"{operator}({self.formula(depth - 1, scope)})"
        if depth and roll < 0.7:
            operator = rng.choice(["and", "or", "implies not"])
            return f"({self.formula(depth - 1, scope)} {operator} {self.formula(depth - 1, scope)})"
        text = self.text(scope)
        if rng.random() < 0.25:
            return rng.choice(
                [f'{text} == "car"', f'contains({text}, "ar")', f'matches({text}, "r$")', f"{text} != mode"]
            )
        if rng.random() < 0.1:
            return f"known({self.term(depth, scope)})"
        return f"{self.term(depth, scope)} {rng.choice(['<', '>=', '==', '!='])} {self.term(0, scope)}"

    def text(self, scope):
        return self.rng.choice(["mode", *(f"{name}.label" for name in scope)])

    def term(self, depth, scope):
        rng, roll = self.rng, self.rng.random()
        if depth and roll < 0.3:
            return self.quantifier(rng.choice(["count", "min", "max", "sum"]), depth - 1, scope)
        if depth and roll < 0.7:
            a, b = self.term(depth - 1, scope), self.term(0, scope)
            function = rng.choice(["floor", "ceil", "round", "sign"])
            choices = [f"{function}({a} + x)", f"mod({a}, x)", f"bit({a} + x, 1)", f"({a} - {b})"]
            return rng.choice([*choices, f"if({self.formula(0, scope)}, {a}, {b})"])
        if scope and rng.random() < 0.7:
            name = rng.choice(list(scope))
            parts = [
                "{}.x",
                "{}.x",
                "{}.id",
                "{}.v[1]",
                "max({}.v)",
                "length({}.v)",
                "sum({}.v * b)",
                "number({}.label)",
            ]
            return rng.choice(parts).format(name)
        return rng.choice(["x", "1", "0.5", "max(abs(a - b))", "mean(valid(a + x))", "length(tracks)"])


def by_leaf(row):
    leaves = {f"tracks.{field}": [track[field] for track in row["tracks"]] for field in FIELDS}
    return row | leaves


def case(seed):
    rng = random.Random(seed)
    rows, writer = random_rows(rng), Writer(rng)
    text = writer.formula(rng.randint(1, 3), {}) if rng.random() < 0.7 else f"{writer.term(2, {})} > x"
    trace = qsl.Trace({name: [row[name] for row in rows] for name in rows[0]}, time=np.arange(len(rows)) / 10)
    return text, rows, trace


@settings(max_examples=80)
@given(st.integers(0, 2**48))
def test_the_checker(seed):
    text, rows, trace = case(seed)
    formula = qsl.formula(text)
    expected = Semantics(list(map(by_leaf, rows))).verdicts(formula.bind(trace.names).root)
    holds, fails = (each.check(trace).truth for each in (formula, qsl.formula(f"not ({text})")))
    assert [
        True if yes else False if no else None for yes, no in zip(holds, fails, strict=True)
    ] == expected, text


@settings(max_examples=50)
@given(st.integers(0, 2**48))
def test_the_monitor(seed):
    text, rows, trace = case(seed)
    formula = qsl.formula(f"always({text})")
    monitor = formula.monitor()
    for time, row in enumerate(rows):
        monitor.step(time / 10, row)
    assert monitor.finish() is formula.check(trace).holds, text
