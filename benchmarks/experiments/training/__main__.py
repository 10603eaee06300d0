"""How often trained programs succeed on fresh scenes, beside a hand-written controller on the same ones.

    python -m benchmarks.experiments.training [TASK...] [--seeds N...] [--scenes N] [--keep FOLDER]

The method was developed on seeds below 100. The default tasks take about 20 minutes on one core.
"""

import argparse
import tempfile
import time
from pathlib import Path

import acl
import qsl
from benchmarks.experiments.training.tasks import MAIN, TASKS
from runtime.process.workers import Workers
from runtime.trials.runner import ProgramTrial, Runner
from runtime.trials.training import train

SEEDS = range(701, 706)
JUDGING_SEED = 9000  # which no training has


def judged(task, program, name, scenes):
    """In how many scenes the task was done, and in how many the program claimed so falsely."""
    runner, spec = Runner(task.robot, JUDGING_SEED), qsl.parse(task.requirement)
    trials = [
        ProgramTrial(scene, (("judged.acl", program),), name, {}, task.limit + 1e-6) for scene in scenes
    ]
    done = false = 0
    for result in runner.run([trials], Workers(1)):
        if result.report.outcome == "error":
            raise acl.Error(result.report.reason)
        if task.judge:
            is_done = task.judge(result.ticks)
        else:
            is_done = all(formula.check(result.trace()).holds for formula in spec.values())
        done += is_done
        false += result.report.outcome == "success" and not is_done
    return done, false


def measure(name, seeds, scenes, folder):
    task = TASKS[name]
    for seed in seeds:
        began, episodes = time.process_time(), folder / f"{name}-{seed}.episodes"
        trained = train(
            qsl.parse(task.requirement), Runner(task.robot, seed), task.episodes, task.limit, episodes
        )
        if trained is None:
            print(f"{name}, seed {seed}: no program", flush=True)
            continue
        episodes.with_suffix(".acl").write_text(trained.program)
        done, false = judged(task, trained.program, "main", scenes)
        print(
            f"{name}, seed {seed}: {done} of {len(scenes)}, {false} false successes; "
            f"its own test {trained.successes} of {trained.tests}; {trained.learned_from} episodes; "
            f"{time.process_time() - began:.0f} s; {trained.label}",
            flush=True,
        )
    if task.by_hand:
        program = "grasp" if task.by_hand.stem == "grasp" else "main"
        done, _ = judged(task, task.by_hand.read_text(), program, scenes)
        print(f"{name}, by hand: {done} of {len(scenes)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(MAIN), help=f"of {', '.join(TASKS)}")
    parser.add_argument("--seeds", nargs="*", type=int, default=SEEDS)
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--keep", type=Path, help="a folder for the programs and episodes, to resume from")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.tasks:
            measure(name, given.seeds, range(given.scenes), given.keep or Path(scratch))


if __name__ == "__main__":
    main()
