"""Formulas as text, through the public API, against a transcription that knows nothing of the core graph."""

import math
import operator
import random
from functools import cache

import numpy as np
import pytest

import qsl

U = 0.5  # unknown, between false and true
SIGNS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">": operator.gt}
SYMBOLS = {"not": "¬", "and": "&", "or": "∨", "implies": "->", "iff": "<->", "eventually": "◇", "always": "□"}
STEPS = ("next", "weak_next", "previous", "weak_previous")
WINDOWED = ("eventually", "always", "once", "historically")
BINARY = ("until", "weak_until", "release", "since")
TRUE = ("true",)


def random_formula(rng, depth):
    if not depth or rng.random() < 0.1:
        return TRUE if rng.random() < 0.04 else (rng.choice(list(SIGNS)), rng.choice("xy"), rng.randint(0, 2))
    left, right = (random_formula(rng, depth - 1) for _ in range(2))
    low = rng.choice([0, 0, 1, 2])
    bounds = (low, rng.choice([low, low + 1, low + 3, math.inf]), rng.choice(["steps", "ms"]))
    bounds = rng.choice([bounds, bounds, (0, math.inf, "steps")])
    return rng.choice(
        [
            (rng.choice(["not", "rises", "falls", *STEPS]), left),
            (rng.choice(["and", "or", "implies", "iff"]), left, right),
            (rng.choice(WINDOWED), left, bounds),
            (rng.choice(BINARY), left, right, bounds),
        ]
    )


def text(rng, formula):
    word, *parts = formula
    if word in SIGNS:
        return f"{parts[0]} {word} {parts[1]}"
    head = rng.choice([word, SYMBOLS.get(word, word)])
    if word in WINDOWED + BINARY and (bounds := parts.pop()) != (0, math.inf, "steps"):
        head += "[{}, {} {}]".format(*bounds)
    operands = [f"({text(rng, part)})" for part in parts]
    return f" {head} ".join(operands) if len(operands) == 2 else head + "".join(operands)


def negated(formula):
    return ("not", formula)


@cache
def reduced(formula):
    """A derived operator in terms of the others, or None."""
    match formula:
        case "or", a, b:
            return negated(("and", negated(a), negated(b)))
        case "implies", a, b:
            return "or", negated(a), b
        case "iff", a, b:
            return "and", ("implies", a, b), ("implies", b, a)
        case "rises", a:
            return "and", a, ("previous", negated(a))
        case "falls", a:
            return "rises", negated(a)
        case "weak_next" | "weak_previous" as word, a:
            return negated((word.removeprefix("weak_"), negated(a)))
        case "eventually" | "once" as word, a, bounds:
            return "until" if word == "eventually" else "since", TRUE, a, bounds
        case "always" | "historically" as word, a, bounds:
            return negated(("eventually" if word == "always" else "once", negated(a), bounds))
        case "release", a, b, bounds:
            return negated(("until", negated(a), negated(b), bounds))
        case "weak_until", a, b, (_, high, unit) as bounds:
            return "or", ("until", a, b, bounds), ("always", a, (0, high, unit))


def meaning(columns, times, may_go_on=False, margin=False):
    """A formula's value on a row. If the trace may go on, each row to come has unknown values."""
    rows = len(times)
    bottom, top = (-math.inf, math.inf) if margin else (0, 1)

    @cache
    def value(formula, i):
        if simpler := reduced(formula):
            return value(simpler, i)
        match formula:
            case ("true",):
                return top
            case "not", a:
                return -value(a, i) if margin else 1 - value(a, i)
            case "and", a, b:
                return min(value(a, i), value(b, i))
            case "previous", a:
                return value(a, i - 1) if i else bottom
            case "next", a:
                if i + 1 < rows:
                    return value(a, i + 1)
                return min(U, value(a, i + 1)) if may_go_on and i + 1 == rows else U if may_go_on else bottom
            case "until" | "since", _, _, _ if i >= rows:
                return U
            case "until" | "since" as word, a, b, (low, high, unit):
                clock, best, so_far = range(rows) if unit == "steps" else times, bottom, top
                for j in range(i, rows) if word == "until" else range(i, -1, -1):
                    if low <= abs(clock[j] - clock[i]) <= high:
                        best = max(best, min(so_far, value(b, j)))
                    so_far = min(so_far, value(a, j))
                is_open = may_go_on and word == "until" and clock[-1] + (unit == "steps") - clock[i] <= high
                return max(best, min(U, so_far)) if is_open else best
        sign, name, limit = formula
        samples = [sample for sample in columns[name][: i + 1] if sample is not None]
        if i >= rows or not samples or math.isnan(samples[-1]):
            return U
        if not margin:
            return int(SIGNS[sign](samples[-1], limit))
        excess = samples[-1] - limit
        return {">": excess, "==": -abs(excess), "!=": abs(excess)}.get(sign, -excess)

    return value


def random_log(rng, rows, gaps):
    """Steady rows and no late start: checker/test_instants.py and test_late_start.py have the rest."""
    choices = [0.0, 1.0, 2.0] * 3 + [None, None, math.nan] * gaps
    columns = {name: rng.choices(choices, k=rows) for name in "xy"}
    for column in columns.values():
        column[0] = 0.0 if column[0] is None else column[0]
    return columns, (np.cumsum(rng.choices([0, 1, 1, 1], k=rows)) * rng.choice([1, 2])).tolist()


def verdict(value):
    return None if value == U else bool(value)


@pytest.mark.parametrize("seed", range(2))
def test_verdicts_and_margins(seed):
    rng = random.Random(seed)
    for _ in range(100):
        tree, gaps = random_formula(rng, rng.randint(1, 3)), rng.random() < 0.5
        columns, times = random_log(rng, rng.choice([1, 2, 5, 9, 9, 65]), gaps)
        formula, start = qsl.formula(text(rng, tree)), rng.choice([0, 1.7e9])
        trace = qsl.Trace(columns, time=[start + time / 1000 for time in times])
        value = meaning(columns, times)
        values = [value(tree, i) for i in range(len(times))]
        result = formula.check(trace)
        assert result.holds is verdict(values[0]), formula
        assert result.truth.tolist() == [each == 1 for each in values], formula
        assert result.first == (values.index(1) if 1 in values else None)
        assert bool(result.summary()["violations"]) is (result.holds is False), formula
        if not gaps:
            margin = meaning(columns, times, margin=True)
            assert formula.margin(trace).tolist() == [margin(tree, i) for i in range(len(times))], formula


@pytest.mark.parametrize("seed", range(2))
def test_monitors_answer_rightly_and_in_time(seed):
    rng = random.Random(seed)
    for _ in range(120):
        tree = random_formula(rng, rng.randint(1, 3))
        columns, times = random_log(rng, rng.randint(1, 9), gaps=rng.random() < 0.5)
        formula = qsl.formula(text(rng, tree))
        monitor, answer, sent = formula.monitor(), None, set()
        for row, time in enumerate(times):
            samples = {name: column[row] for name, column in columns.items() if column[row] is not None}
            earlier, answer = answer, monitor.step(time / 1000, samples)
            assert earlier in (None, answer), formula
            due = verdict(meaning(columns, times[: row + 1], may_go_on=True)(tree, 0))
            assert due in (None, answer), (formula, columns, times, row)
            offline = verdict(meaning(columns, times[: row + 1])(tree, 0))
            assert answer in (None, offline), (formula, columns, times, row)
            if len(sent := sent | samples.keys()) == 2:
                assert monitor.finish() is offline, formula
