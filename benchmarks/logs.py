"""`qsl check` from start to exit, against a Polars script for the same requirement, or a bag's reader.

Usage: python -m benchmarks.logs [SCALE], where 1 is an 850 MB table.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import duration, table

QSL = str(Path(sys.executable).with_name("qsl"))
COLUMNS = 40
BLOCK_ROWS = 50_000
MESSAGES = 100_000

FORMULA = "always(c0 > 9.99 implies eventually[0, 1s](c1 < 10))"
POLARS = """
import sys, polars as pl
table = (pl.scan_csv if sys.argv[1].endswith(".csv") else pl.scan_parquet)(sys.argv[1])
is_soon = pl.when(pl.col("c1") < 10).then("time").backward_fill() - pl.col("time") <= 1
sys.exit(not table.select(((pl.col("c0") <= 9.99) | is_soon.fill_null(False)).all()).collect().item())
"""
READ_BAG = """
import sys, pathlib
from rosbags.highlevel import AnyReader
with AnyReader([pathlib.Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages([c for c in reader.connections if c.topic == "/odom"]):
        reader.deserialize(data, connection.msgtype)
"""


def write_table(path, rows, columns):
    """Random cells such as 3.1416, at 1 kHz."""
    import numpy as np

    cells = np.random.default_rng(0).integers(48, 58, (min(rows, BLOCK_ROWS), columns, 7), np.uint8)
    cells[:, :, 0], cells[:, :, 2] = ord(","), ord(".")
    lines = np.full((len(cells), 10 + columns * 7), ord("\n"), np.uint8)
    lines[:, 9:-1], lines[:, 5] = cells.reshape(len(cells), -1), ord(".")
    with path.open("wb") as file:
        file.write(",".join(["time", *(f"c{column}" for column in range(columns))]).encode() + b"\n")
        for start in range(0, rows, len(cells)):
            milliseconds = 10**7 + start + np.arange(len(cells))
            for power, position in enumerate((8, 7, 6, 4, 3, 2, 1, 0)):
                lines[:, position] = 48 + milliseconds // 10**power % 10
            file.write(lines[: rows - start])


def write_parquet(source, path):
    import polars as pl

    pl.scan_csv(source).sink_parquet(path)


def write_varying_keys(path, rows):
    path.write_text("".join(f'{{"time": {row / 100}, "track_{row}": 1.5}}\n' for row in range(rows)))


def write_bag(path, kind, count):
    """Odometry at 100 Hz, between camera frames that no formula reads."""
    from rosbags import rosbag1, rosbag2

    from tests.qsl.traces.bags import build, store

    types = store(kind == "ROS 1")
    serialize = types.serialize_ros1 if kind == "ROS 1" else types.serialize_cdr
    topics = {
        "/odom": ("nav_msgs/msg/Odometry", {"header": {"frame_id": "odom"}, "child_frame_id": "base_link"}),
        "/camera": ("sensor_msgs/msg/CompressedImage", {"data": bytes(20_000)}),
    }
    plugin = rosbag2.StoragePlugin.MCAP if kind == "MCAP" else rosbag2.StoragePlugin.SQLITE3
    writer = (
        rosbag1.Writer(path) if kind == "ROS 1" else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    with writer:
        odometry, camera = (
            (writer.add_connection(topic, name, typestore=types), serialize(build(types, name, fields), name))
            for topic, (name, fields) in topics.items()
        )
        for step in range(count):
            for connection, data in (odometry, camera) if step % 10 == 0 else (odometry,):
                writer.write(connection, 1_700_000_000 * 10**9 + step * 10**7, data)


def run(command):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(job, ours, peer, target, rounds):
    results = [(run(ours), run(peer)) for _ in range(rounds)]
    (our_time, our_memory), (peer_time, peer_memory) = map(min, zip(*results, strict=True))
    times = duration(our_time), duration(peer_time), f"{our_time / peer_time:.2f}", target
    return job, *times, f"{our_memory:.0f} MB", f"{peer_memory:.0f} MB", f"{our_memory / peer_memory:.2f}"


def size(path):
    files = path.iterdir() if path.is_dir() else [path]
    return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"


def main(scale):
    # A child starts with its parent's peak memory, so files are written by another process.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as writer:
        # An install has its bytecode, as the peers do.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        small, wide, parquet = (Path(scratch, name) for name in ("small.csv", "wide.csv", "wide.parquet"))
        rows = int(scale * 850e6 / (10 + COLUMNS * 7))
        writer.submit(write_table, small, 100, 2).result()
        writer.submit(write_table, wide, rows, COLUMNS).result()
        writer.submit(write_parquet, wide, parquet).result()
        check, polars = [QSL, "check", "-e", FORMULA], [sys.executable, "-c", POLARS]
        run([*check, parquet])  # compiles the kernels, once
        results = [
            compare(f"{job}; Polars", [*check, path], [*polars, path], target, 3)
            for job, path, target in (
                ("100 rows of CSV", small, ""),
                (f"{size(wide)} of CSV, 3 of 41 columns", wide, 1.5),
                (f"{size(parquet)} of Parquet, the same", parquet, ""),
            )
        ]
        listings = []
        for count in (10_000, 100_000):
            writer.submit(write_varying_keys, lines := Path(scratch, "keys.jsonl"), count).result()
            seconds, memory = run([QSL, "signals", lines])
            listings.append((f"{count:,}", duration(seconds), f"{memory:.0f} MB"))
        for kind, name in (("ROS 1", "run.bag"), ("MCAP", "mcap"), ("SQLite", "sqlite")):
            bag = Path(scratch, name)
            writer.submit(write_bag, bag, kind, int(scale * MESSAGES)).result()
            ours = [
                QSL,
                "check",
                "-e",
                "always(hypot(odom.twist.twist.linear.x, odom.twist.twist.linear.y) < 1)",
                bag,
            ]
            job = f"{size(bag)} {kind} bag, {int(scale * MESSAGES):,} messages read; rosbags"
            results.append(compare(job, ours, [sys.executable, "-c", READ_BAG, bag], 1.2, 2))
    header = ["Log; peer", "qsl check", "Peer", "Ratio", "Target", "Memory", "Peer's memory", "Ratio"]
    table("Checking a log, as whole processes (a large table's memory may be twice Polars')", header, results)
    table("`qsl signals` on JSON lines with a new key on each", ["Lines", "Time", "Memory"], listings)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
