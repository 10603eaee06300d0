"""Moving statistics beside Polars' rolling ones, and what a monitor's step costs as the span grows."""

import numpy as np
import polars as pl

import qsl
from benchmarks.measure import best_times, duration, table

ROWS = 5_000_000  # at 1 kHz
STEPS = 30_000
PEERS = {
    "min_over": "rolling_min",
    "max_over": "rolling_max",
    "mean_over": "rolling_mean",
    "std_over": "rolling_std",
    "integral": "rolling_sum",
}


def offline(name, milliseconds, trace, frame):
    """Each side finds whether the statistic stays below a limit."""
    formula = qsl.formula(f"always({name}(x, {milliseconds}ms) < 1e6)")
    options = {"ddof": 0} if name == "std_over" else {}
    # A held value has weight until the next row, so a weighted window ends a row before Polars' does.
    is_weighted = name not in ("min_over", "max_over")
    rows = milliseconds + (not is_weighted)
    by_rows = getattr(pl.col("x"), PEERS[name])(rows, min_samples=1, **options)
    by_time = getattr(pl.col("x"), f"{PEERS[name]}_by")("time", f"{rows}ms", **options)

    result = formula.check(trace)
    ours = result.values(result.bound.root.operand.left) * (1000 if name == "integral" else 1)
    expected = frame.select(by_rows).to_series().to_numpy()
    np.testing.assert_allclose(ours[is_weighted:], expected[: ROWS - is_weighted], atol=1e-6)

    mine, fixed, timed = best_times(
        lambda: formula.check(trace).holds,
        lambda: frame.select((by_rows < 1e6).all()),
        lambda: frame.select((by_time < 1e6).all()),
        rounds=3,
    )
    return (
        f"`{name}`",
        duration(milliseconds / 1000),
        duration(mine / ROWS),
        f"{timed / mine:.1f}×",
        f"{fixed / mine:.1f}×",
    )


def live(name, seconds, values):
    formula = qsl.formula(f"always({name}(x, {seconds}s) < 1e6)")

    def run():
        monitor = formula.monitor()
        for row, value in enumerate(values):
            monitor.step(row / 1000, {"x": value})

    return duration(best_times(run, rounds=3)[0] / len(values))


def main():
    values = np.random.default_rng(0).normal(size=ROWS)
    trace = qsl.Trace({"x": values}, time=np.arange(ROWS) / 1000)
    time = pl.Series(np.arange(ROWS) * 1000).cast(pl.Datetime("us")).set_sorted()
    frame = pl.DataFrame({"x": values, "time": time})
    table(
        f"Moving statistics on {ROWS:,} rows, and their speed beside Polars (target: 1×)",
        ["Statistic", "Span", "A row", "Polars, by time", "Polars, by a count of rows"],
        [offline(name, span, trace, frame) for name in PEERS for span in (100, 100_000)],
    )
    steps = values[:STEPS].tolist()
    table(
        "A monitor's step at 1 kHz",
        ["Statistic", "Span of 10 ms", "Span of 10 s"],
        [(f"`{name}`", live(name, 0.01, steps), live(name, 10, steps)) for name in ("max_over", "std_over")],
    )


if __name__ == "__main__":
    main()
