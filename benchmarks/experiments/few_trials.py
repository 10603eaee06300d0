"""Throwing from 50 trials: the planner, beside the paper's tree and replaying the nearest trial."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import stats

import acl
import qsl
from acl.learn.forward import Performer, Planner, best_model, fit_filters, fit_model, write_plan
from benchmarks.experiments import ball_throws, pr2_throws
from benchmarks.experiments.throws import side_by_side
from benchmarks.measure import table
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create
from runtime.recording import Table
from runtime.trials.designs import Randomly

TRIALS, SETS, GOALS = 50, 10, 30
SETTLING_TICKS = 40
HALF_A_BIN = 0.125
REPLAY = "replaying the nearest trial"
# A jar that lies against a wall has a bounding box that reaches through it, so this misses true hits.
BOX_IN_BIN = qsl.formula("eventually(always(inside(jar, bin)))")
CENTRE_IN_BIN = qsl.formula("eventually(always(inside(point(jar.x, jar.y, jar.z), bin)))")


def nearest_trial(examples, label, effect, goal):
    kept = examples.take(examples.usable(label))
    row = np.abs(kept.Y[:, kept.effects.index(effect)] - goal).argmin()
    return dict(zip(kept.inputs, kept.X[row].tolist(), strict=True))


def throws_at_bins(seed):
    """For each method and bin, whether it is a hit by each of the two tests. No plan is no hit."""
    lab = pr2_throws.lab()
    examples = lab.perform(Randomly(lab.task, seed).between(0, TRIALS), seed)
    performer = Performer(lab.module.name, "throw", tuple(lab.task.parameters), "")
    model = replace(best_model([*fit_filters(examples).values()]), performer=performer)
    planner = Planner(model, lab.task)
    hits, refusals = defaultdict(list), 0
    for index in range(GOALS):
        random, scene = np.random.default_rng([seed, index]), (seed << 16) + index
        distance, bearing = random.uniform(*pr2_throws.REACH), random.uniform(-math.pi, math.pi)
        plan = planner.plan({"reach": distance}, seed=scene)
        replay = replace(plan, action=nearest_trial(examples, "proper", "reach", distance))
        robot = f"sim:pr2:{distance * math.cos(bearing)},{distance * math.sin(bearing)}"
        ours, theirs = (
            is_hit(write_plan(model, one, despite_doubts=True), robot, scene) for one in (plan, replay)
        )
        hits["acl plan"].append([False, False] if plan.doubts else ours)
        is_refused = planner.plan({"reach": distance}, seed=scene, tolerance={"reach": HALF_A_BIN}).doubts
        hits[f"acl plan --tolerance reach={HALF_A_BIN}"].append([False, False] if is_refused else ours)
        hits["acl plan --despite-doubts"].append(ours)
        hits[REPLAY].append(theirs)
        refusals += bool(plan.doubts)
    print(f"seed {seed}: the filter is {model.filter}; no plan for {refusals} of {GOALS} bins", flush=True)
    return hits


def is_hit(program, robot, scene):
    with create(robot, Options(scene)) as driver:
        loop, seen = Loop(driver), Table(driver)
        loop.run(Job(Script(acl.parse(program)), "main"))
        loop.sinks.append(seen)
        loop.idle(SETTLING_TICKS)
    return [formula.check(seen.trace()).holds is True for formula in (BOX_IN_BIN, CENTRE_IN_BIN)]


def bins(seed, images):
    sets = side_by_side(throws_at_bins, [(seed + index,) for index in range(SETS)])
    hits = {method: np.array([one[method] for one in sets]) for method in sets[0]}
    rows, baseline = [], hits[REPLAY][..., 0]
    for method, both in hits.items():
        own = both[..., 0]
        interval = stats.binomtest(int(own.sum()), own.size).proportion_ci(method="wilson")
        # McNemar's exact test, since every method has the same bins.
        wins, differing = int((own & ~baseline).sum()), int((own != baseline).sum())
        p = f"{stats.binomtest(wins, differing).pvalue:.2g}" if differing else ""
        shares = (
            f"{own.mean():.1%}",
            f"{interval.low:.0%} to {interval.high:.0%}",
            f"{own.mean(axis=1).min():.0%}",
        )
        rows.append([method, *shares, p, f"{both[..., 1].mean():.1%}"])
    header = ["method", "hits", "95% interval", "worst set", "p against replay", "centre inside"]
    table(f"The jar in the bin: {SETS} sets of {TRIALS} trials, {GOALS} bins each", header, rows)


def mean_misses(task, seed):
    lab, effect, label, ends = pr2_throws.lab(), "reach", "proper", pr2_throws.REACH
    if task != "PR2":
        lab, effect, label, ends = ball_throws.lab(task), "range", None, (0.2, 1.8)
    examples = lab.perform(Randomly(lab.task, seed).between(0, TRIALS), seed)
    goals = np.random.default_rng(seed).uniform(*ends, GOALS)
    planners = [Planner(fit_model(examples, label, tree_only=only), lab.task) for only in (False, True)]
    actions = [
        [one.plan({effect: goal}, seed=at).action for at, goal in enumerate(goals)] for one in planners
    ]
    actions.append([nearest_trial(examples, label, effect, goal) for goal in goals])
    column = examples.effects.index(effect)
    return [np.nanmean(abs(lab.perform(each, seed + 500).Y[:, column] - goals)) for each in actions]


def misses(seed, images):
    rows = []
    for task in ("clean", "noisy", "PR2"):
        found = np.array(side_by_side(mean_misses, [(task, seed + index) for index in range(SETS)]))
        wins = f"{(found[:, 0] < found[:, 2]).sum()} of {SETS}"
        rows.append([task, *(f"{1000 * miss:.0f}" for miss in found.mean(axis=0)), wins])
    table("Mean miss in mm", ["task", "acl plan", "the tree alone", REPLAY, "sets that beat replay"], rows)
