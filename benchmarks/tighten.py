"""Tightening beside a check of the same formula and log, at the value that it finds."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import qsl
from benchmarks.measure import best_times, duration, table
from qsl.tightening import Knob, threshold

ROWS = 5_000_000
QSL = Path(sys.executable).with_name("qsl")
CASES = (
    ("always(x < c)", ""),
    ("always(y > 0.5 implies abs(x) < 2 * c)", ""),
    ("always(ask implies eventually[0, c](y > 0.99))", "s"),
)


def ratios(text, unit, log):
    knob = Knob(qsl.parse(f"const c = 1{unit}").formula(text), "c")
    value = f"{threshold(knob, qsl.open_log(log)).value}{unit}"
    formula = qsl.parse(f"const c = {value}").formula(text)
    run = partial(subprocess.run, capture_output=True, check=True)
    check, tighten, warm_check, warm_tighten = best_times(
        lambda: run([QSL, "check", "-e", text, "-D", f"c={value}", log]),
        lambda: run([QSL, "tighten", "-e", text, "-D", f"c=1{unit}", "--const", "c", log]),
        lambda: formula.check(log).explanation,
        lambda: threshold(knob, qsl.open_log(log)),
        rounds=3,
    )
    return duration(check), f"{tighten / check:.1f}", f"{warm_tighten / warm_check:.1f}"


def main():
    random, rows = np.random.default_rng(0), np.arange(ROWS)
    columns = {"time": rows / 100, "x": random.normal(size=ROWS), "y": random.random(ROWS)}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.parquet")
        pl.DataFrame(columns | {"ask": rows % 10_000 == 0}).write_parquet(log)
        found = [(f"`{text}`", *ratios(text, unit, log)) for text, unit in CASES]
    header = ("Formula", "`qsl check`", "`qsl tighten`, in checks (at most 3)", "Without start-up")
    table(f"Tightening on {ROWS:,} rows of Parquet", header, found)


if __name__ == "__main__":
    main()
