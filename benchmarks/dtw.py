"""All-pairs dynamic time warping, beside dtaidistance's C code, and learning from many experiences."""

import os
import resource
import time

import numpy as np
from dtaidistance import dtw, dtw_ndim

from acl import learn
from benchmarks.measure import best_times, duration, table
from qsl import Trace


def compare(channels):
    rng = np.random.default_rng(channels)
    lengths = rng.integers(60, 141, 200)
    series = [rng.normal(size=(rows, channels)).cumsum(axis=0) for rows in lengths]

    def peer():
        if channels == 1:
            return dtw.distance_matrix([one[:, 0].copy() for one in series], use_c=True, parallel=False)
        return dtw_ndim.distance_matrix(series, use_c=True, parallel=False)

    expected = peer() ** 2 / ((lengths[:, None] + lengths) / 2)
    np.testing.assert_allclose(learn.dtw_matrix(series), expected, rtol=1e-10)
    theirs, one, every = best_times(
        peer, lambda: learn.dtw_matrix(series, threads=1), lambda: learn.dtw_matrix(series), rounds=3
    )
    return (
        channels,
        duration(theirs),
        duration(one),
        f"{theirs / one:.1f}×",
        duration(every),
        f"{one / every:.1f}×",
    )


def moves(count):
    """Logs of 40 noisy sensors. A move is blocked, loses sight of its target, or neither."""
    rng = np.random.default_rng(0)
    for index in range(count):
        active = rng.integers(30, 110)
        rows = np.arange(active + 30)
        running = (rows >= 15) & (rows < 15 + active)
        blocked = (rows > 15 + active // 2) & (index % 3 == 1)
        speed = 100.0 * (running & ~blocked)
        distance = rng.uniform(1200, 3000) - speed.cumsum() / 10
        seen = np.where((rows > 15 + active // 2) & (index % 3 == 2), np.nan, distance)
        courses = [speed, distance, seen, 50.0 * blocked, *[np.zeros(len(rows))] * 6]
        columns = {f"s{n}": courses[n % 10] + rng.normal(size=len(rows)) for n in range(40)}
        yield Trace(columns | {"activity": np.where(running, "move", "idle")}, rows / 10), None


def learning(count):
    start = time.perf_counter()
    (operator,) = learn.learn_operators(learn.cut_experiences(moves(count))).operators
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if os.uname().sysname == "Darwin" else 2**20
    )
    return count, len(operator.outcomes), duration(time.perf_counter() - start), f"{peak:.2f} GB", "2 GB"


def main():
    table(
        "DTW between all pairs of 200 series of 60 to 140 rows (values equal dtaidistance's)",
        ["channels", "dtaidistance", "one thread", "faster by", f"{os.cpu_count()} cores", "gain from cores"],
        [compare(1), compare(4)],
    )
    table(
        "Learning one activity of 3 outcomes from 40 sensors",
        ["experiences", "outcomes found", "time", "peak memory", "limit"],
        [learning(2000)],
    )


if __name__ == "__main__":
    main()
