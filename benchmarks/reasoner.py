"""The reasoner: Allen networks beside closure in numpy, notes beside a check, and regions beside numpy."""

import random
import statistics
import time
from itertools import combinations, product

import numpy as np

import qsl
from benchmarks.measure import best_times, duration, table
from qsl import reasoner
from qsl.reasoner import impossible
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.logic import Related
from qsl.reasoner.networks import Network

ALLEN = reasoner.table("allen")
SIZES = (50, 100, 200)
SEEDS = range(5)
SEARCH_LIMIT = 1.5
CLOSURE_LIMIT = 0.030


def relation_of(first, second):
    (a, b), (c, d) = first, second
    if b <= c or d <= a:
        return "b" if b < c else "m" if b == c else "bi" if d < a else "mi"
    return [["o", "fi", "di"], ["s", "eq", "si"], ["d", "f", "oi"]][np.sign(a - c) + 1][np.sign(b - d) + 1]


def network(count, seed, planted, degree=10):
    """Nebel's A(n, d, 6.5): n·d/2 constraints, each with one base relation and 5.5 others on average.

    At a degree of 10 about half have a solution, which is where they are hardest. In a planted network,
    that one relation is taken from a random scene.
    """
    rng = random.Random(seed)
    scene = [sorted(rng.sample(range(2 * count), 2)) for _ in range(count)]
    constraints = []
    for i, j in rng.sample(list(combinations(range(count), 2)), degree * count // 2):
        first = relation_of(scene[i], scene[j]) if planted else rng.choice(ALLEN.relations)
        others = (each for each in ALLEN.relations if rng.random() < 5.5 / 12)
        constraints.append(Related("allen", (i, j), frozenset([first, *others]), None))
    return constraints


def numpy_closure(count, constraints):
    """A Boolean matrix for each base relation, composed by matrix products until nothing changes."""
    names = ALLEN.relations
    composes = np.array([[[c in ALLEN.composition[a, b] for c in names] for b in names] for a in names], "f4")
    labels = np.ones((count, count, len(names)), bool)
    labels[np.diag_indices(count)] = [name == ALLEN.identity for name in names]
    for each in constraints:
        labels[each.things] = [name in each.relations for name in names]
        labels[each.things[::-1]] = [ALLEN.converse[name] in each.relations for name in names]
    while True:
        before = labels.sum()
        for via in range(count):
            rows = np.flatnonzero(~labels[via].all(axis=1))
            first = np.tensordot(labels[rows, via].astype("f4"), composes, 1)
            labels[np.ix_(rows, rows)] &= labels[via, rows].astype("f4") @ first > 0
        if labels.sum() == before:
            return labels.any(axis=2).all()


def searched(constraints):
    start, closing = time.perf_counter(), Network(constraints)
    try:
        answer = closing.close() and closing.refine(Budget(SEARCH_LIMIT))
    except Exhausted:
        answer = None
    return answer, time.perf_counter() - start


def as_text(constraints):
    atoms = (
        f"allen{{{'|'.join(sorted(each.relations))}}}(i{each.things[0]}, i{each.things[1]})"
        for each in constraints
    )
    return " and ".join(atoms)


def closures():
    rows = []
    for count in SIZES:
        planted, dense = network(count, 0, True), network(count, 0, True, 20)
        ours, theirs, on_dense = best_times(
            lambda p=planted: Network(p).close(),
            lambda p=planted, n=count: numpy_closure(n, p),
            lambda p=dense: Network(p).close(),
            rounds=3,
        )
        ratios = f"{theirs / ours:.0f}x", f"{ours / CLOSURE_LIMIT:.2f}"
        rows.append([count, duration(ours), duration(theirs), *ratios, duration(on_dense)])
    header = ["Intervals", "Closure", "numpy", "Speed-up", f"Share of {duration(CLOSURE_LIMIT)}", "Degree 20"]
    table("Closure of planted Allen networks, each interval in ten constraints (degree 10)", header, rows)


def decisions():
    rows = []
    for count, degree in product(SIZES, (10, 20)):
        rows.append([count, degree * count // 2])
        for planted in (True, False):
            networks = (network(count, seed, planted, degree) for seed in SEEDS)
            answers, times = zip(*map(searched, networks), strict=True)
            tally = "/".join(str(answers.count(each)) for each in (True, False, None))
            rows[-1] += [duration(statistics.median(times)), tally]
    header = ["Intervals", "Constraints", "Planted", "yes/no/undecided", "Random", "yes/no/undecided"]
    table(f"Full decision: median of {len(SEEDS)} networks, {duration(SEARCH_LIMIT)} allowed", header, rows)


def witnesses():
    rows = []
    for count in SIZES:
        start = time.perf_counter()
        formula = qsl.formula(as_text(network(count, 0, True)))
        parsed = time.perf_counter()
        assert qsl.reason(formula).consistent
        rows.append([count, duration(parsed - start), duration(time.perf_counter() - parsed)])
    header = ["Intervals", "qsl.formula", "qsl.reason"]
    table("From the text of a planted network of degree 10 to a checked witness", header, rows)


def polynomials():
    rows = []
    for text in (
        "x*x + y*y < 1 and x*y > 0.6",
        "x*x + y*y < 1 and x*y > 0.4999999",
        "a*x*x + b*x + c == 0 and a > 0 and b*b < 4*a*c",
    ):
        formula = qsl.formula(text)
        (seconds,) = best_times(lambda f=formula: qsl.reason(f))
        answer = {True: "consistent", False: "inconsistent", None: "undecided"}[
            qsl.reason(formula).consistent
        ]
        rows.append([f"`{text}`", answer, duration(seconds)])
    table("Polynomial constraints", ["Formula", "Answer", "qsl.reason"], rows)


def notes():
    rng, rows = np.random.default_rng(0), []
    names = [f"{name}.{kind}{axis}" for name in ("jar", "robot") for kind in ("", "size_") for axis in "xyz"]
    columns = {name: rng.uniform(0.1, 1, 1_000_000) for name in [*names, "speed"]}
    trace = qsl.Trace({**columns, "estop": rng.random(1_000_000).round()})
    for text in (
        "always(estop implies speed < 0.01)",
        "always(0.1 < speed and speed < 2)",
        "eventually(on(jar, ground) and distance(robot, jar) > 0.5)",
        "always(touches(robot, jar) and not on(jar, robot))",
    ):
        formula = qsl.formula(text)
        bound = formula.bind(trace.names)

        def first(bound=bound):
            impossible._answer.cache_clear()
            reasoner.impossible_parts(bound)

        once, again, check = best_times(
            first, lambda b=bound: reasoner.impossible_parts(b), lambda f=formula: f.check(trace)
        )
        rows.append([f"`{text}`", duration(once), duration(again), duration(check), f"{once / check:.2f}"])
    header = ["Formula", "First trace", "Each further trace", "Check of 1,000,000 rows", "First / check"]
    table("Looking for parts that can never hold", header, rows)


def regions():
    rows, values = [], {"a": 1.0, "b": 2.0}
    for text, axes in (
        ("u < a and v < b", "uv"),
        ("u + v < a or u < b and u > v", "uv"),
        ("u < a and v < b", "uvwx"),
    ):
        cells = np.indices([20] * len(axes)).reshape(len(axes), -1).T / 5
        conclusion = reasoner.Conclusion(qsl.formula(text).bind_scene().root, list(axes))
        ours, limit = best_times(
            lambda c=conclusion, p=cells: c.region(values).distance(p),
            lambda p=cells: np.linalg.norm(p - 1, axis=1),
            rounds=100,
        )
        rows.append([f"`{text}`", f"{len(cells):,}", duration(ours), duration(limit), f"{ours / limit:.1f}"])
    header = ["Conclusion", "Cells", "Region and distances", "numpy, distance to one point", "Ratio"]
    table("The distance from every cell to what a rule allows", header, rows)


if __name__ == "__main__":
    qsl.reason(as_text(network(12, 0, True)))  # loads the kernels, Z3 and scipy
    closures()
    decisions()
    witnesses()
    polynomials()
    notes()
    regions()
