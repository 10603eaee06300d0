"""Our version of the tables and figures of Wolter and Kirsch, and a trial of their bootstrapping.

    python -m benchmarks.experiments.throwing [PART...] [--seed N] [--images FOLDER]

The simulators, the tasks and the planner were developed on seeds below 100.
"""

from dataclasses import replace
from pathlib import Path
from time import process_time
from timeit import Timer

import click
import numpy as np

import qsl
from acl.learn.forward import Examiner, Planner, fit_model
from benchmarks.experiments import ball_throws, few_trials, pr2_throws
from benchmarks.experiments.nesting import nested
from benchmarks.experiments.throws import BLUE, ORANGE, difference, figure, side_by_side
from benchmarks.measure import table
from runtime.sim.physics import Physics
from runtime.trials.designs import Bootstrapped, Randomly

BOOTSTRAP_TRIALS = 100
BOOTSTRAP_REPEATS = {"ball": 10, "noisy ball": 10, "PR2": 6}
BOOTSTRAP_GOALS = 25


def bouncing_heights(rate, seconds):
    physics = Physics(1 / rate)
    floor = physics.createMultiBody(0, physics.createCollisionShape(physics.GEOM_PLANE))
    ball = physics.createMultiBody(1, physics.createCollisionShape(physics.GEOM_SPHERE, 0.05), -1, (0, 0, 1))
    for body in (floor, ball):
        physics.changeDynamics(body, -1, restitution=0.97)
    heights = []
    for _ in range(rate * seconds):
        physics.stepSimulation()
        heights.append(physics.getBasePositionAndOrientation(ball)[0][2])
    physics.close()
    return np.array(heights)


def checking(seed, images):
    """Figure 8: the time to check nested untils on a bouncing ball, sampled at several rates."""
    heights = bouncing_heights(1000, 10)
    sizes, depths = (100, 500, 1000, 2000, 5000, 10_000), (1, 2, 4, 6, 8, 10, 12, 16, 20)

    def milliseconds(depth, size):
        z = heights[:: len(heights) // size]
        ball = {"ball.x": 0 * z, "ball.y": 0 * z, "ball.z": z}
        ball |= {f"ball.size_{axis}": np.full(size, 0.1) for axis in "xyz"}
        formula, trace = qsl.formula(nested("H", depth, "on(ball, ground)")), qsl.Trace(ball)
        return 1000 * min(Timer(lambda: formula.check(trace), timer=process_time).repeat(5, 1))

    times = np.array([[milliseconds(depth, size) for size in sizes] for depth in depths])
    drawing, by_depth, by_size = figure(2, width=7.2)
    for index, colour in ((0, BLUE), (-1, ORANGE)):
        by_depth.plot(depths, times[:, index], "o-", color=colour, label=f"{sizes[index]:,} rows")
    by_depth.set(xlabel="nesting depth", ylabel="ms", ylim=(0, None), xticks=(1, 4, 8, 12, 16, 20))
    by_depth.legend(frameon=False)
    by_size.plot(sizes, times[depths.index(10)], "o-", color="black")
    by_size.set(xlabel="rows, at depth 10", ylim=by_depth.get_ylim())
    drawing.savefig(images / "throwing-8.png")
    rows = [[depth, *(f"{each:.1f}" for each in row)] for depth, row in zip(depths, times, strict=True)]
    table("Figure 8: ms of CPU to check", ["depth", *(f"{size:,} rows" for size in sizes)], rows)


def total_error(task, is_planned, seed):
    """The mean miss of throws for evenly spaced goals, after babbling in one way or the other."""
    lab, effect, goals, label = ball_throws.lab("clean" if task == "ball" else "noisy"), 0, (0, 2.5), None
    if task == "PR2":
        lab, effect, goals, label = pr2_throws.lab(), 2, pr2_throws.REACH, "proper"
    design = Bootstrapped(Examiner(lab.spec), seed) if is_planned else Randomly(lab.task, seed)
    done = []
    while len(done) < BOOTSTRAP_TRIALS:
        found = lab.findings(design.upcoming(done, BOOTSTRAP_TRIALS), seed, len(done) + 1)
        # As with --keep.
        done += [each if label in (None, *each.passes) else replace(each, effects={}) for each in found]
    planner = Planner(fit_model(lab.examiner.examples(done), validate=False), lab.task)
    name, goals = lab.task.predictions[effect], np.linspace(*goals, BOOTSTRAP_GOALS)
    actions = [planner.plan({name: goal}, seed=(seed << 16) + at).action for at, goal in enumerate(goals)]
    return abs(lab.perform(actions, seed + 500).Y[:, effect] - goals).mean()


def bootstrap(seed, images):
    rows = []
    for task, repeats in BOOTSTRAP_REPEATS.items():
        jobs = [(task, is_planned, seed + index) for is_planned in (False, True) for index in range(repeats)]
        random, planned = np.reshape(side_by_side(total_error, jobs), (2, repeats))
        rows.append(
            [task, *difference(random, planned, paired=True), f"{sum(planned < random)} of {repeats}"]
        )
    title = f"Mean total error in m, after {BOOTSTRAP_TRIALS} trials"
    table(title, ["task", "at random", "bootstrapped", "p", "d", "bootstrapping wins"], rows)


PARTS = {
    "checking": checking,
    "ball": ball_throws.run,
    "pr2": pr2_throws.run,
    "bootstrap": bootstrap,
    "bins": few_trials.bins,
    "misses": few_trials.misses,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seed", default=1000, show_default=True)
@click.option("--images", default="docs/images", type=click.Path(file_okay=False, path_type=Path))
def main(parts, seed, images):
    images.mkdir(parents=True, exist_ok=True)
    # Loads the kernels, which the workers then inherit.
    lab = ball_throws.lab("clean")
    fit_model(lab.babble(Randomly(lab.task, 0), 10, 0))
    for part in parts or PARTS:
        PARTS[part](seed, images)


if __name__ == "__main__":
    main()
