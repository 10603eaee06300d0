"""Makes images/report.png from synthetic logs. Needs Chromium: python docs/draw_report.py"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qsl.traces import write_csv

SPEC = """
object yard = polygon((-1, -1), (15, -1), (15, 9), (-1, 9))
object dock = box(x: 11, y: 6, size: (4, 3))

formula stays_in_yard = always(inside(robot, yard))
formula slows_at_dock = always(inside(robot, dock) implies eventually[0, 1s](speed < 0.5))
formula scan_clear = always(range > 0.3)

metric lap_time = duration(speed > 0)
metric dock_speed = mean_over(speed, while: inside(robot, dock))
metric least_range = min_over(range)
"""
BROWSER = (
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --window-size=1200,1435 "
    "--virtual-time-budget=5000"
)


def patrol(path, seed, lateness):
    """One lap, braking for the dock after `lateness` metres."""
    random, rows, turn = np.random.default_rng(seed), [], -2.6
    while turn < 3.3:
        x, y = 7 + 6 * np.cos(turn) + 0.5 * np.sin(2 * turn), 4 + 3.3 * np.sin(turn)
        braking = 1 / (1 + np.exp(-25 * (turn - lateness / 5))) / (1 + np.exp(25 * (turn - 1.5)))
        speed = 1.2 - 0.85 * braking + random.normal(0, 0.015)
        rows.append([len(rows) / 20, *np.round([x, y, turn + np.pi / 2, speed, random.uniform(1, 3)], 3)])
        turn += speed / 100
    with path.open("w", newline="") as file:
        write_csv(file, ["time", "robot.x", "robot.y", "robot.heading", "speed", "range"], rows)


with TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "patrol.qsl").write_text(SPEC)
    (folder / "logs").mkdir()
    for seed, (day, lateness) in enumerate({"monday": 0, "tuesday": 4, "wednesday": -0.3}.items()):
        patrol(folder / "logs" / f"{day}.csv", seed, lateness)
    (folder / "before").mkdir()
    for seed, lateness in enumerate((-0.2, 0.1, -0.4, 0, -0.1), 3):
        patrol(folder / "before" / f"{seed}.csv", seed, lateness)
    qsl = Path(sys.executable).with_name("qsl")
    subprocess.run([qsl, "report", "patrol.qsl", "logs", "--baseline", "before"], cwd=folder)
    picture = Path(__file__).resolve().parent / "images" / "report.png"
    options = [f"--user-data-dir={folder / 'profile'}", f"--screenshot={picture}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    subprocess.run(
        [*BROWSER.split(), *options, (folder / "report.html").as_uri()], check=True, capture_output=True
    )
