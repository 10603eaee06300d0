"""How well operators are learned and used on the simulated Pioneer, judged by the simulator's true state.

    python -m benchmarks.experiments.operators [--seed N] [outcomes] [stopping] [chaining] [rules]

Recordings are kept under out/experiments/ and used again.
"""

import argparse
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

import acl
from acl import learn
from acl.learn.operators.outcomes import Clustering, find_outcomes
from acl.learn.operators.sensors import study
from benchmarks.measure import table
from qsl.traces import read_trace
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create
from runtime.drivers.pioneer.description import NO_BLOB, PERIOD, PIONEER
from runtime.recording import Table
from runtime.sim.pioneer import shape

LIFTED = "(= gripper-beam 1) (= grip-position 1)"
HALF_VIEW = np.radians(30)


def command(*arguments):
    subprocess.run(
        [Path(sys.executable).with_name("acl"), *map(str, arguments)], check=True, stdout=subprocess.DEVNULL
    )


def explored(folder, seed, *options, robot="sim:pioneer", episodes=200):
    if not folder.exists():
        command("explore", "--robot", robot, "--episodes", episodes, "--seed", seed, "-o", folder, *options)
    return folder


def adjusted_rand(one, other):
    def pairs(counts):
        return sum(count * (count - 1) / 2 for count in Counter(counts).values())

    expected = pairs(one) * pairs(other) / pairs([0] * len(one))
    most = (pairs(one) + pairs(other)) / 2
    return 1.0 if most == expected else (pairs(zip(one, other, strict=True)) - expected) / (most - expected)


def what_happened(trace, began):
    """From contacts and true poses. To pass an object is to drive on until it is out of the camera's view."""
    rows = np.flatnonzero(trace.time >= began - 1e-6)
    rows = rows[: np.argmax(trace["activity"][rows] == "idle") + 1]
    if trace["robot.blocked"][rows].any():
        return "blocked"
    if trace["object.touched"][rows].any():
        return "pushing"
    offset = trace["object.x"] - trace["robot.x"] + 1j * (trace["object.y"] - trace["robot.y"])
    seen = (offset * np.exp(-1j * trace["robot.heading"]))[rows] - shape.CAMERA
    in_view = np.abs(np.angle(seen)) - np.arctan2(trace["object.size_x"][0] / 2, np.abs(seen)) < HALF_VIEW
    if in_view[0] and not in_view[-1]:
        return "passing left" if seen[-1].imag > 0 else "passing right"
    return "free"


def outcomes(folder, seed):
    rows = []
    for title, name, options in (("4 to 6 s", "long", ("--duration", 4, 6)), ("1 to 7 s", "any", ())):
        logs = explored(folder / f"moves-{name}", seed, "--activity", "move+100", *options)
        traces = {str(path): read_trace(path) for path in sorted(logs.glob("*.csv"))}
        experiences = learn.cut_experiences((trace, PIONEER.sensors) for trace in traces.values())
        truth = [what_happened(traces[one.origin.log], one.origin.time) for one in experiences.all]
        sensors, cleaned = study(experiences)
        row = [title]
        for clustering in (Clustering(), Clustering(linkage="ward"), Clustering(rule="paper")):
            labels = find_outcomes(sensors, cleaned, None, clustering, lambda _: None)[1]
            row.append(f"{adjusted_rand(truth, labels.tolist()):.3f} ({labels.max() + 1})")
            for label in range(labels.max() + 1) if clustering == Clustering() else ():
                print(title, dict(Counter(np.array(truth, object)[labels == label])), file=sys.stderr)
        rows.append(row)
    header = ["200 moves of", "default", "Ward linkage", "the paper's rule"]
    table("Adjusted Rand index against the truth (and number of clusters; the truth has 5)", header, rows)


def rules(_, seed):
    """Sets of 80 noisy, warped copies of 1 to 6 random shapes."""
    sets = []
    for index in range(72):
        rng = np.random.default_rng([seed, index])
        shapes, noise = rng.normal(size=(1 + index % 6, 5)), (0.02, 0.1, 0.3)[index // 6 % 3]
        truth, series = rng.integers(len(shapes), size=80), []
        for label in truth:
            knots, rows = np.cumsum(rng.uniform(0.5, 1.5, 5)), rng.integers(40, 80)
            course = np.interp(np.linspace(knots[0], knots[-1], rows), knots, shapes[label])
            series.append(course * rng.uniform(0.9, 1.1) + noise * rng.normal(size=rows))
        sets.append((series, truth.tolist()))
    rows = []
    for title, settings in (
        ("default", {}),
        ("Ward linkage", {"linkage": "ward"}),
        ("the paper's rule", {"rule": "paper"}),
    ):
        found = [(learn.cluster(series, **settings).tolist(), truth) for series, truth in sets]
        right = sum(len({*labels}) == len({*truth}) for labels, truth in found)
        rows.append([title, right, f"{np.mean([adjusted_rand(*pair) for pair in found]):.2f}"])
    table("72 synthetic sets", ["rule", "number of clusters right", "mean adjusted Rand index"], rows)


def run(scene, *jobs):
    """The last job's outcome, and the trace of a second's rest after it."""
    with create("sim:pioneer", Options(seed=scene)) as driver:
        loop = Loop(driver)
        for job in jobs:
            outcome = loop.run(job).outcome
            loop.idle(10)
        loop.sinks.append(resting := Table(driver))
        loop.idle(10)
    return outcome, resting.trace()


def planned(model, goal):
    return Job(Script(acl.parse(learn.plan_program(model, goal))))


@cache
def primitives(folder, seed):
    command("learn", explored(folder / "primitives", seed), "-o", folder / "operators.json")
    return learn.read_model(folder / "operators.json", learn.Operators)


def until(activity, test):
    """What one would write without a model: stop on the goal value itself."""
    return f"(initiate ({activity}) (termination-conditions (success {test}) (timeout (> elapsed 30))))"


def stopping(folder, seed):
    model, random = primitives(folder, seed), Random(seed)
    errors = {"distance": [], "heading": []}
    for scene in range(1000 * seed, 1000 * seed + 100):
        goal = random.randint(100, 450)
        facing = Job(Script(), "foveate")
        plain = until("move+100", f"(<= distance-to-object {goal})")
        jobs = (planned(model, f"(= distance-to-object {goal})"), Job(Script(), form=plain))
        readings = (run(scene, facing, job)[1]["distance-to-object"] for job in jobs)
        errors["distance"].append([np.mean(seen[seen < NO_BLOB]) - goal for seen in readings])

        goal = random.randint(0, 359)
        gap = f"(wrap-degrees (- heading {goal}))"
        left, right = until("turn+30", f"(<= 0 {gap} 90)"), until("turn-30", f"(<= -90 {gap} 0)")
        plain = f"(conditional ((< {gap} 0) {left}) (else {right}))"
        jobs = (planned(model, f"(= heading {goal})"), Job(Script(), form=plain))
        errors["heading"].append(
            [(run(scene, job)[1]["heading"][-1] - goal + 180) % 360 - 180 for job in jobs]
        )
    rows = []
    for (name, found), unit, speed in zip(errors.items(), (" mm", "°"), (100, 30), strict=True):
        sizes = np.nan_to_num(np.abs(found), nan=np.inf)
        ours, plain = np.median(sizes, axis=0)
        figures = (f"{size:.1f}{unit}" for size in (ours, np.sort(sizes[:, 0])[94], speed * PERIOD, plain))
        rows.append([name, *figures, f"{ours / plain:.2f}"])
    header = [
        "100 goals",
        "median error",
        "95th percentile",
        "a tick's travel",
        "stopping on the goal",
        "ratio",
    ]
    table("Stopping error", header, rows)


def chaining(folder, seed):
    primitives(folder, seed)
    fetch, carry = folder / "fetch.acl", folder / "carry.acl"
    command("plan", folder / "operators.json", "--goal", f"(and {LIFTED})", "--name", "fetch", "-o", fetch)
    fetches = explored(folder / "fetches", seed, "--load", fetch, robot="sim:pioneer:default", episodes=20)
    command("learn", folder / "primitives", fetches, "-o", folder / "more.json")
    command(
        "plan",
        folder / "more.json",
        "--goal",
        f"(and {LIFTED} (= heading 90))",
        "--name",
        "carry",
        "-o",
        carry,
    )
    rows = []
    for path in (fetch, carry):
        ends = [run(scene, Job(Script.load(path))) for scene in range(1000 * seed, 1000 * seed + 50)]
        done = [
            trace["object.lifted"][-1] and (path == fetch or abs(trace["heading"][-1] - 90) < 10)
            for _, trace in ends
        ]
        lines = [line.split()[1].strip("()") for line in path.read_text().splitlines() if "(initiate" in line]
        rows.append(
            [
                path.stem,
                ", ".join(dict.fromkeys(lines)),
                int(sum(done)),
                dict(Counter(end for end, _ in ends)),
            ]
        )
    table("Lifting the object in 50 scenes", ["program", "uses", "truly done", "outcomes"], rows)


def main():
    parts = {part.__name__: part for part in (outcomes, rules, stopping, chaining)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=433)
    parser.add_argument("--folder", type=Path, default=Path("out/experiments"))
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.folder / f"operators-{options.seed}", options.seed)


if __name__ == "__main__":
    main()
