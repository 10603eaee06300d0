"""Draws images/training.png from the program in training.md. Run it from the project's root."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import acl
from runtime.drivers import Options, create

DOCS = Path(__file__).parent
SEED = 1

program = re.search(r"```acl\n(.*?)```", (DOCS / "training.md").read_text(), re.DOTALL)[1]
rows = []
with create("gym:programs/gym/fetch-pick-and-place.toml", Options(SEED)) as driver:
    run = acl.parse(program).start("main", driver.robot)
    while not run.outcome:
        seen = driver.read(0)
        rows.append({"time": seen.time, **seen.readings})
        driver.write(run.tick(seen.time, seen.readings))
times = [row["time"] for row in rows]
hand, block, target = (
    np.array([[row[f"{point}.{axis}"] for axis in "xyz"] for row in rows])
    for point in ("hand", "block", "target")
)

figure = Figure(figsize=(9, 3.4), layout="constrained")
side, course = figure.subplots(1, 2)
side.plot(*hand[:, 1:].T, ".-", label="hand, at each tick")
side.plot(*block[:, 1:].T, "s", markersize=9, fillstyle="none", label="block")
side.plot(*target[0, 1:], "r*", markersize=14, label="target")
side.set(xlabel="y (m)", ylabel="z (m)", title="From the front")
side.set_aspect("equal", adjustable="datalim")
side.legend()
course.plot(times, np.linalg.norm(hand - block, axis=1), label="hand to block")
course.plot(times, np.linalg.norm(block - target, axis=1), label="block to target")
course.axhline(0.05, color="grey", linestyle="--", label="tolerance")
course.set(xlabel="time (s)", ylabel="distance (m)", title=f"It ends in {run.outcome}")
course.legend()
figure.savefig(DOCS / "images" / "training.png", dpi=100)
