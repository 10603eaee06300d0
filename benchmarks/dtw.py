"""All-pairs dynamic time warping, beside dtaidistance's C code."""

import os

import numpy as np
from dtaidistance import dtw, dtw_ndim

from acl import learn
from benchmarks.measure import best_times, duration, table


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
        peer, lambda: learn.dtw_matrix(series, threads=1), lambda: learn.dtw_matrix(series), rounds=4
    )
    return (
        channels,
        duration(theirs),
        duration(one),
        f"{theirs / one:.1f}×",
        duration(every),
        f"{one / every:.1f}×",
    )


def main():
    table(
        "DTW between all pairs of 200 series of 60 to 140 rows (values equal dtaidistance's)",
        ["channels", "dtaidistance", "one thread", "faster by", f"{os.cpu_count()} cores", "gain from cores"],
        [compare(1), compare(4)],
    )


if __name__ == "__main__":
    main()
