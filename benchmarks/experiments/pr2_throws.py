"""Wolter and Kirsch's section 5, with the PR2: Tables 3 and 4."""

import math
from functools import cache

import numpy as np

from acl.learn.forward import cross_validate
from benchmarks.experiments.throws import BLUE, ORANGE, Lab, difference, figure, side_by_side
from benchmarks.measure import table
from runtime.trials.designs import Randomly

FILTERS = ("radius", "frontal", "proper")
PAPERS_TRIALS = 158
SETS = 5
REACH = (0.65, 1.0)  # from the nearest bin that lets the base turn, to the longest throws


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
