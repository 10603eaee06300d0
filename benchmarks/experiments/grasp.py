"""How often the paper's grasp program lifts the object, by the simulator's true state.

    python -m benchmarks.experiments.grasp [FIRST_SEED [RUNS]]

The simulator and the library were developed on seeds below 100.
"""

import sys
from collections import Counter
from importlib.resources import files
from statistics import median

import acl
from benchmarks.measure import table
from runtime.drivers import Options, create

TIME_LIMIT = 60
HOLD_TICKS = 20


def attempt(module, seed):
    """The program's outcome and time, and whether the object is still in the air two seconds later."""
    with create("sim:pioneer", Options(seed=seed)) as driver:
        run = module.start("grasp", driver.robot)
        while run.outcome is None and (seen := driver.read(0)).time < TIME_LIMIT:
            driver.write(run.tick(seen.time, seen.readings))
        for _ in range(HOLD_TICKS):
            driver.write({})
        return run.outcome or "still running", seen.time, bool(driver.read(0).truth["object.lifted"])


def main(first=1000, runs=200):
    module = acl.load(str(files("acl.programs") / "pioneer" / "grasp.acl"))
    results = {seed: attempt(module, seed) for seed in range(first, first + runs)}
    rows = []
    for (outcome, lifted), count in Counter((outcome, up) for outcome, _, up in results.values()).items():
        times = [time for ended, time, up in results.values() if (ended, up) == (outcome, lifted)]
        rows.append([outcome, "yes" if lifted else "no", count, f"{median(times):.1f} s"])
    table(f"grasp, seeds {first} to {first + runs - 1}", ["outcome", "lifted", "runs", "median time"], rows)
    print("\nnot lifted:", [seed for seed, (_, _, lifted) in results.items() if not lifted] or "none")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
