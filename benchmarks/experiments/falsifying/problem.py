"""A falsification problem, and each way of searching it. Each gives the runs that it needed, or None."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import qsl
from qsl.checker import check, margin
from qsl.checker.objectives import objectives
from runtime.trials.falsifying.findings import extremes, judged
from runtime.trials.falsifying.scenarios import SEEDS, Space
from runtime.trials.falsifying.search import Search


def signal(name, points, low, high):
    """The parameters of an input with so many control points."""
    return {f"{name}{point}": (low, high) for point in range(points)}


@dataclass
class Problem:
    name: str
    simulate: Callable  # from the parameters and a seed, to a row a tick
    columns: str
    period: float
    ranges: dict
    formula: str

    @cached_property
    def bound(self):
        return qsl.formula(self.formula).bind(qsl.traces.Names(self.columns.split()))

    def run(self, values, seed):
        rows = self.simulate(np.array(values, float), seed)
        columns = dict(zip(self.columns.split(), np.ascontiguousarray(rows.T), strict=True))
        return columns, qsl.Trace(columns, np.arange(len(rows)) * self.period)

    def robustness(self, values, seed):
        return margin(self.bound, self.run(values, seed)[1])[0]


def ours(problem, seed, budget):
    """As `Campaign`, without the interpreter, which would be most of the cost."""
    space, ways = Space(problem.ranges, 60.0, problem.period), objectives(problem.bound.root)
    search, points, runs = Search(space.cube, seed), [space.middle], 0
    while True:
        for point in points:
            scenario, runs = space.scenario(point), runs + 1
            columns, trace = problem.run(list(scenario.parameters.values()), scenario.seed)
            ruling, approaches = judged(check(problem.bound, trace), ways, timed_out=False)
            if ruling.verdict == "violated":
                return runs
            if runs == budget:
                return None
            search.tell(point, approaches, dict(extremes(columns)))
        points = [proposal.point for proposal in search.ask()]


def uniform(problem, seed, budget):
    random = np.random.default_rng(seed)
    low, high = np.array(list(problem.ranges.values())).T
    for runs in range(1, budget + 1):
        if problem.robustness(random.uniform(low, high), random.integers(SEEDS)) < 0:
            return runs
    return None


def psy_taliro(problem, seed, budget):
    """Its dual annealing, on the usual robustness. It knows no seeds, so each run draws one."""
    import staliro
    from staliro.optimizers import DualAnnealing

    random, costs = np.random.default_rng(seed), []

    @staliro.costfunc
    def cost(inputs):
        costs.append(
            problem.robustness([inputs.static[name] for name in problem.ranges], random.integers(SEEDS))
        )
        return costs[-1]

    options = staliro.TestOptions(runs=1, iterations=budget, seed=seed, static_inputs=problem.ranges)
    staliro.test(cost, DualAnnealing(min_cost=0.0), options)
    return next((runs for runs, each in enumerate(costs[:budget], 1) if each < 0), None)
