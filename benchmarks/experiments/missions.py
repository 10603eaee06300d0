"""How often the simulated Pioneer's missions succeed, by the simulator's true state.

    python -m benchmarks.experiments.missions [FIRST_SEED [RUNS]]

The skills and the missions were developed on seeds below 100.
"""

import math
import sys
from dataclasses import replace
from importlib.resources import files
from statistics import median

import acl
from benchmarks.measure import table
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create

MISSIONS = files("acl.programs") / "pioneer" / "missions"
TIME_LIMIT = 900
NEAR = 0.3  # metres
STOPS = [(-2.5, 2.0), (2.8, 1.8), (2.8, -1.5), (-2.5, -2.0)]


def place(tick, body="robot"):
    return tick.truth[f"{body}.x"], tick.truth[f"{body}.y"]


def has_arrived(ticks):
    return math.dist(place(ticks[-1]), (3, 0)) < NEAR


def has_placed(ticks):
    """The paddles are 0.2 m ahead of the point that the robot drives to."""
    last = ticks[-1]
    return math.dist(place(last, "object"), (-1.2, -0.9)) < 0.2 + NEAR and not last.truth["object.touched"]


def has_delivered(ticks):
    return all(any(math.dist(place(tick), stop) < NEAR for tick in ticks) for stop in STOPS)


# Each mission's world, its judge, and the same errand with no recovery.
CASES = {
    "navigate": ("office", has_arrived, "(go-to 3000 0)"),
    "pick-and-place": (
        "default",
        has_placed,
        '(with-result (x y) (detect "red") (pick x y)) (go-to -1200 -900) gripper-down (back-up 300)',
    ),
    "deliver": ("office", has_delivered, "(for-each ((room x y) stops) (go-to x y))"),
}


def attempt(name, seed, baseline=False):
    """The report, which is None if the time ran out, and whether the errand was truly done."""
    world, judge, plain = CASES[name]
    job = Job(Script.load(str(MISSIONS / f"{name}.acl")))
    ticks = []
    with create(f"sim:pioneer:{world}", Options(seed=seed)) as driver:
        loop = Loop(driver, sinks=[ticks.append])
        loop.start(replace(job, form=plain) if baseline else job)
        while loop.current and loop.latest.time < TIME_LIMIT:
            loop.tick()
    if loop.report and loop.report.outcome == "error":
        raise acl.Error(loop.report.reason)
    return loop.report, judge(ticks)


def main(first=1000, runs=50):
    rows = []
    for name in CASES:
        for baseline in (False, True):
            results = [attempt(name, seed, baseline) for seed in range(first, first + runs)]
            successes = [(report, done) for report, done in results if report and report.outcome == "success"]
            time = f"{median(report.time for report, _ in successes):.0f} s" if successes else ""
            label = f"{name}, no recovery" if baseline else name
            rows.append([label, len(successes), sum(done for _, done in successes), time])
    columns = ["mission", "ends in success", "and truly done", "median time"]
    table(f"missions, seeds {first} to {first + runs - 1}", columns, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
