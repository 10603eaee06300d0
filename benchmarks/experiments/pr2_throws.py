"""Wolter and Kirsch's section 5, with the PR2: Tables 3 and 4, and how often the jar ends in the bin."""

import math
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import stats

import acl
import qsl
from acl.learn.forward import Performer, Planner, cross_validate, fit_model, write_plan
from benchmarks.experiments.throws import BLUE, ORANGE, Lab, difference, figure, side_by_side
from benchmarks.measure import table
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create
from runtime.recording import Table
from runtime.trials.designs import Randomly

FILTERS = ("radius", "frontal", "proper")
PAPERS_TRIALS = 158
SETS = 5
BINS = 200
REACH = (0.65, 1.0)  # from the nearest bin that lets the base turn, to the longest throws
SETTLING_TICKS = 40
IN_BIN = qsl.formula("eventually(always(inside(jar, bin)))")


@cache
def lab():
    return Lab("pr2", "sim:pr2", FILTERS)


def run(seed, images):
    sets = side_by_side(findings, [(seed + index,) for index in range(SETS)])
    examples = lab().examiner.examples
    few, many = examples(sets[0]), examples([finding for each in sets for finding in each])
    for data in (few, many):
        filtering(data)
    draw_landings(many, images)

    middle, best = sum(REACH) / 2, fit_model(many, "proper")
    cases = {
        f"{len(many.X)} trials, both filters": (best, None),
        f"{len(few.X)} trials, both filters": (fit_model(few, "proper"), None),
        f"{len(few.X)} trials, no filter": (fit_model(few), None),
        f"always aiming at {middle:g} m": (best, middle),
    }
    rows = []
    results = side_by_side(binned, [(*case, seed) for case in cases.values()])
    _, baseline = results[-1]
    edges = np.linspace(*REACH, 4)
    for name, (distances, hits) in zip(cases, results, strict=True):
        interval = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
        rows.append([name, len(hits), f"{np.mean(hits):.1%}", f"{interval.low:.0%} to {interval.high:.0%}"])
        rows[-1] += [
            f"{hits[(low <= distances) & (distances < high)].mean():.0%}" for low, high in pairwise(edges)
        ]
        # McNemar's exact test, since every case has the same bins.
        wins, differing = int((hits & ~baseline).sum()), int((hits != baseline).sum())
        rows[-1].append(f"{stats.binomtest(wins, differing).pvalue:.2g}" if differing else "")
    bands = [f"{low:.2f} to {high:.2f} m" for low, high in pairwise(edges)]
    table("The jar in the bin", ["model", "bins", "hit", "95% interval", *bands, "p against the last"], rows)


def findings(seed):
    return lab().findings(Randomly(lab().task, seed).between(0, PAPERS_TRIALS), seed)


def filtering(examples):
    for number, name in ((3, "range"), (4, "direction")):
        rows, errors = [], {}
        for label in (None, *FILTERS):
            usable = examples.usable(label)
            y = examples.Y[usable, examples.effects.index(name)]
            own = errors[label] = abs(cross_validate(examples.X[usable], y) - y)
            change = f"{own.mean() / errors[None].mean() - 1:+.1%}", difference(own, errors[None])[2]
            measured = f"{own.mean():.4f}", f"{np.sqrt((own**2).mean()):.4f}"
            rows.append([label or "none", len(y), *measured, *(change if label else ("", ""))])
        title = f"Table {number}: {name}, from {len(examples.X)} trials"
        table(title, ["filter", "rows", "MAE", "RMSE", "change in MAE", "p"], rows)


def draw_landings(examples, images):
    distance, direction, reach = examples.Y.T
    behind = (abs(direction) > math.pi / 2).sum()
    print(f"\n{behind} of {len(direction)} jars came down behind the robot's middle.")
    longest = reach[examples.usable("proper")].max()
    print(f"Those that pass both filters fall past the bin's rim at up to {longest:.2f} m.")
    drawing, axes = figure()
    for kept, colour, name in ((False, BLUE, "filtered out"), (True, ORANGE, "radius + frontal")):
        rows = examples.passes["proper"] == kept
        axes.plot(distance[rows], direction[rows], ".", color=colour, markersize=4, label=name)
    axes.set(xlabel="range, m", ylabel="direction, rad")
    axes.legend(frameon=False)
    drawing.savefig(images / "throwing-landings.png")


def binned(model, fixed_goal, seed):
    """The distances of bins placed at random, and whether the program written for each hits it."""
    module = lab().module
    model = replace(model, performer=Performer(module.name, "throw", tuple(lab().task.parameters), ""))
    planner, distances, hits = Planner(model, lab().task), [], []
    for index in range(BINS):
        random = np.random.default_rng([seed, index])
        distance, bearing = random.uniform(*REACH), random.uniform(-math.pi, math.pi)
        plan = planner.plan({"reach": fixed_goal or distance}, seed=(seed << 16) + index)
        robot = f"sim:pr2:{distance * math.cos(bearing)},{distance * math.sin(bearing)}"
        with create(robot, Options((seed << 16) + index)) as driver:
            loop, seen = Loop(driver), Table(driver)
            loop.run(Job(Script(acl.parse(write_plan(model, plan))), "main"))
            loop.sinks.append(seen)
            loop.idle(SETTLING_TICKS)
        hits.append(IN_BIN.check(seen.trace()).holds is True)
        distances.append(distance)
    return np.array(distances), np.array(hits)
