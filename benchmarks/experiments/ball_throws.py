"""Wolter and Kirsch's section 4, with the bare ball: Table 2 and Figures 11 to 15."""

from functools import cache

import numpy as np

from acl.learn.forward import Planner, depth, fit_model, leaves
from benchmarks.experiments.throws import BLUE, ORANGE, Lab, box_plot, difference, figure, side_by_side
from benchmarks.measure import table
from runtime.trials.designs import OnGrid

ROBOTS = {"clean": "sim:ball", "noisy": "sim:ball:noisy"}
METHODS = ("uniform sampling", "with rules")
GRID = {"height": 0.2, "vx": 0.3, "vz": 0.3}
GOALS = 100
MANY_GOALS = 1000
TEST_COLUMNS = ["A", "B", "mean of A", "mean of B", "p", "d"]


@cache
def lab(noise):
    return Lab("ball", ROBOTS[noise])


def run(seed, images):
    random = np.random.default_rng(seed)
    models = {}
    for noise, full in zip(ROBOTS, side_by_side(whole_grid, [(each, seed) for each in ROBOTS]), strict=True):
        models[noise, "all"] = fit_model(full, tree_only=True)
        models[noise, "reduced"] = fit_model(full.take(random.random(len(full.X)) < 0.1), tree_only=True)
    learning(models)
    longest = models["clean", "all"].effects[0].high
    planning(models["clean", "all"], random.uniform(0, longest, MANY_GOALS), seed, images)
    throwing(models, random.uniform(0, longest, GOALS), seed, images)


def whole_grid(noise, seed):
    grid = OnGrid(lab(noise).task, GRID)
    return lab(noise).babble(grid, grid.size, seed)


def plans(model, method, goals, seed, samples=50):
    planner = Planner(model, lab("clean").task if method == "with rules" else None)
    return [planner.plan({"range": goal}, samples, (seed << 16) + at) for at, goal in enumerate(goals)]


def learning(models):
    rows = []
    for key, model in models.items():
        (effect,) = model.effects
        numbers = [f"{value:.4f}" for value in (effect.high, effect.low, effect.mae, effect.rmse)]
        rows.append([", ".join(key), model.rows, *numbers, len([*leaves(effect.tree)]), depth(effect.tree)])
    table("Table 2: the four models", ["data", "rows", "max", "min", "MAE", "RMSE", "leaves", "depth"], rows)


def planning(model, goals, seed, images):
    jobs = [(model, method, goals, seed) for method in METHODS]
    jobs += [(model, method, goals[: 2 * GOALS], seed, 100) for method in METHODS]
    *errors, uniform, guided = (
        1000 * np.array([plan.progress for plan in each]) for each in side_by_side(plans, jobs)
    )
    measured = np.array([[*np.percentile(each[:, -1], [50, 95]), each[:, -1].mean()] for each in errors])
    rows = [[name, *(f"{value:.1f}" for value in row)] for name, row in zip(METHODS, measured, strict=True)]
    rows.append(["ratio", *(f"{value:.1f}" for value in measured[0] / measured[1])])
    title = f"Planning error in mm, {len(goals):,} goals at 50 samples"
    table(title, ["", "median", "95th percentile", "mean"], rows)
    drawing, axes = figure()
    counts = np.arange(10, 101, 10)
    for name, progress, colour in zip(METHODS, (uniform, guided), (BLUE, ORANGE), strict=True):
        axes.plot(counts, progress.mean(axis=0)[counts - 1], "o-", color=colour, label=name)
    axes.set(xlabel="samples", ylabel="mean planning error, mm", ylim=(0, None), xticks=counts)
    axes.legend(frameon=False)
    drawing.savefig(images / "throwing-11.png")


def attempts(model, method, goals, seed, worlds):
    """The predicted ranges, and those that the planned actions reach in each world."""
    planned = plans(model, method, goals, seed)
    reached = {noise: lab(noise).perform([plan.action for plan in planned], seed + 1) for noise in worlds}
    return np.array([plan.predicted["range"] for plan in planned]), {n: e.Y[:, 0] for n, e in reached.items()}


def throwing(models, goals, seed, images):
    cases = [(key, method) for key in models for method in METHODS]
    jobs = [(models[key], method, goals, seed, {key[0], "noisy"}) for key, method in cases]
    prediction, planned, total, transfer = ({key: [] for key in models} for _ in range(4))
    for (key, _), (predicted, reached) in zip(cases, side_by_side(attempts, jobs), strict=True):
        prediction[key] += list(abs(predicted - reached[key[0]]))
        planned[key].append(abs(predicted - goals))
        total[key].append(abs(reached[key[0]] - goals))
        transfer[key].append(abs(reached["noisy"] - goals))
    by_method = dict(zip(METHODS, np.hstack(list(planned.values())), strict=True))

    def named(errors):
        return {",\n".join(key): samples for key, samples in errors.items()}

    box_plot(images / "throwing-12.png", named(prediction), "prediction error, m", 3)
    box_plot(images / "throwing-13.png", by_method, "planning error, m", 30, log=True)
    box_plot(images / "throwing-14.png", named(total), "total error, m", 1.5, METHODS)
    box_plot(images / "throwing-15.png", named(transfer), "total error under noise, m", 1.5, METHODS)

    def between(errors, first, second, method=None):
        labels = [", ".join(key if method is None else (*key, METHODS[method])) for key in (first, second)]
        samples = [errors[key] if method is None else errors[key][method] for key in (first, second)]
        return [*labels, *difference(*samples, paired=method is not None)]

    def reduction(errors, method=None):
        return [between(errors, (noise, "reduced"), (noise, "all"), method) for noise in ROBOTS]

    def rules(errors, keys):
        return [
            [f"{', '.join(key)}, {METHODS[0]}", METHODS[1], *difference(*errors[key], True)] for key in keys
        ]

    table("Figure 12: prediction error, m", TEST_COLUMNS, reduction(prediction))
    table("Figure 13: planning error, m", TEST_COLUMNS, [[*METHODS, *difference(*by_method.values(), True)]])
    table(
        "Figure 14: total error, m",
        TEST_COLUMNS,
        [*reduction(total, 0), *reduction(total, 1), *rules(total, models)],
    )
    means = [[", ".join(key), *(f"{each.mean():.4f}" for each in transfer[key])] for key in models]
    table("Figure 15: mean total error under noise, m", ["model", *METHODS], means)
    pairs = [(("clean", "reduced"), ("clean", "all"))]
    pairs += [(("noisy", "reduced"), ("clean", size)) for size in ("all", "reduced")]
    rows = [between(transfer, *pair, method) for pair in pairs for method in (0, 1)]
    table("Figure 15: tests", TEST_COLUMNS, rows + rules(transfer, list(models)[:2]))
