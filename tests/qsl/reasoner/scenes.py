"""Brute force, which shares nothing with the reasoner: every scene on a grid, judged by the checker."""

from functools import cache
from itertools import combinations, product

import numpy as np

import qsl


def holds_on(formula, witness):
    formula = qsl.formula(formula) if isinstance(formula, str) else formula
    return formula.check(qsl.Trace({name: [value] for name, value in witness.items()})).holds


def every(columns, places, names):
    """A trace with a row for each way to give every name one of `places`, a value for each column."""
    rows = np.array(list(product(places, repeat=len(names))), float).reshape(-1, len(names) * len(columns))
    labels = [name + column for name in names for column in columns]
    return qsl.Trace(dict(zip(labels, rows.T, strict=True)))


@cache
def all_numbers(names):
    return every([""], range(len(names)), names)


@cache
def all_intervals(names):
    return every([".lo", ".hi"], list(combinations(range(2 * len(names)), 2)), names)


@cache
def all_points(names, reach):
    return every([".x", ".y"], list(product(range(reach), repeat=2)), names)


def somewhere(formula, scenes):
    return qsl.formula(formula).check(scenes).first is not None


def random_constraint(rng, calculus, relations, names, most):
    chosen = rng.sample(relations, rng.randint(1, most))
    return f"{calculus}{{{'|'.join(chosen)}}}({', '.join(rng.sample(names, 2))})"


def combined(rng, atom):
    """Mostly a plain constraint, and sometimes a Boolean combination of them."""
    shape = rng.choice(
        ["{}"] * 4 + ["not {}", "({} or {})", "({} implies {})", "({} iff {})", "not ({} and {})"]
    )
    return shape.format(atom(), atom())
