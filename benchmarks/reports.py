"""What a report costs beyond the check, and what more cores give: python -m benchmarks.reports"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import best_times, duration, table
from runtime.process.workers import Workers

SPEC = """
object yard = box(x: 0, y: 0, size: 30)
formula slow = always(speed < 2)
formula fenced = always(inside(robot, yard))
"""


def laps(rows, seed):
    """Laps at 100 Hz with noisy speed, and one row on which each formula fails."""
    random, time = np.random.default_rng(seed), np.arange(rows) / 100
    x, y, speed = 10 * np.cos(time / 9), 8 * np.sin(time / 7), 1 + random.uniform(-0.3, 0.3, rows)
    speed[random.integers(rows)], x[random.integers(rows)] = 2.5, 16
    return pa.table({"time": time, "speed": speed, "robot.x": x, "robot.y": y})


def run(folder, command, *arguments):
    qsl = Path(sys.executable).with_name("qsl")
    done = subprocess.run([qsl, command, "spec.qsl", *arguments], cwd=folder, capture_output=True)
    assert done.returncode == 1, done.stderr.decode()


def report_row(folder, title, logs):
    check, report = best_times(
        partial(run, folder, "check", logs), partial(run, folder, "report", logs), rounds=2
    )
    size = (folder / "report.html").stat().st_size
    return title, duration(report), duration(check), f"{report / check:.2f}", f"{size / 1e3:,.0f} kB"


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spec.qsl").write_text(SPEC)
        pyarrow.parquet.write_table(laps(10_000_000, 0), folder / "long.parquet", use_dictionary=False)
        (folder / "fleet").mkdir()
        for seed in range(100):
            pyarrow.csv.write_csv(laps(10_000, seed), folder / "fleet" / f"{seed:03}.csv")
        table(
            "Reports, end to end, with two failures on each log",
            ["Logs", "qsl report", "qsl check", "Ratio", "Page"],
            [
                report_row(folder, "One of 10,000,000 rows", "long.parquet"),
                report_row(folder, "100 of 10,000 rows", "fleet"),
            ],
        )
        check = partial(run, folder, "check", "fleet")
        shared, alone = best_times(check, partial(check, "--jobs", "1"), rounds=2)
        table(
            "Checking 100 logs of 10,000 rows, end to end",
            [f"{Workers().local_count(100)} cores", "--jobs 1", "Speed-up"],
            [[duration(shared), duration(alone), f"{alone / shared:.2f}"]],
        )


if __name__ == "__main__":
    main()
