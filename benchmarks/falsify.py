"""How often each search finds a violation within a budget of runs, and the median runs that it needs."""

import math
import os
import statistics

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

from benchmarks.experiments.falsifying import published, robots
from benchmarks.experiments.falsifying.problem import ours, psy_taliro, uniform
from benchmarks.measure import table

BUDGET, SEEDS = 300, range(1, 21)


def score(method, problem):
    runs = [method(problem, seed, BUDGET) or math.inf for seed in SEEDS]
    return sum(map(math.isfinite, runs)), statistics.median(runs)


def row(problem):
    scores = [score(method, problem) for method in (ours, psy_taliro, uniform)]
    (found, median), (their_found, their_median), _ = scores
    is_met = found >= their_found and median <= min(their_median, BUDGET) / 2
    cells = [f"{count}, {f'{runs:g}' if runs <= BUDGET else f'over {BUDGET}'}" for count, runs in scores]
    return problem.name, len(problem.ranges), *cells, "met" if is_met else "missed"


if __name__ == "__main__":
    table(
        f"Falsification: of {len(SEEDS)} searches of {BUDGET} runs, the successes and the median runs",
        ["Problem", "Parameters", "acl falsify", "psy-taliro", "Uniform", "Target"],
        map(row, [*published.PROBLEMS, *robots.PROBLEMS]),
    )
