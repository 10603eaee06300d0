"""An online step beside reelay's and rtamt's, its cost against a window's width, and memory over a run."""

import functools
import gc
import itertools
import random
import sys
from types import FunctionType, ModuleType

import qsl
from benchmarks.measure import best_times, duration, table

STEPS = 10_000
PERIOD = 0.01


def samples(count):
    """y starts high, and no formula here fails on these rows: a monitor that has its answer does less."""
    rng = random.Random(1)
    return [{"x": 0.0, "y": 1.0}, *({"x": rng.random(), "y": rng.random()} for _ in range(count - 1))]


def stepping(formula, rows):
    """A job that takes one monitor through the rows once more each time it is run."""
    monitor, clock = qsl.formula(formula).monitor(), itertools.count()

    def job():
        for row, tick in zip(rows, clock, strict=False):
            verdict = monitor.step(tick * PERIOD, row)
        assert verdict is None

    job.monitor = monitor
    return job


def reelay_job(width, rows):
    import reelay

    pattern = f"historically({{x > 0.9}} -> once[0:{width}]{{y > 0.5}})"
    monitor = reelay.discrete_timed_monitor(pattern=pattern, condense=False)

    def job():
        for row in rows:
            output = monitor.update(row)
        assert output["value"] is True

    return job


def rtamt_job(width, rows):
    import rtamt

    monitor, clock = rtamt.StlDiscreteTimeSpecification(), itertools.count()
    monitor.declare_var("x", "float")
    monitor.declare_var("y", "float")
    monitor.spec = f"historically((x > 0.9) implies once[0,{width}](y > 0.5))"
    monitor.parse()
    pairs = [list(row.items()) for row in rows]

    def job():
        for row, tick in zip(pairs, clock, strict=False):
            margin = monitor.update(tick, row)
        assert margin > 0

    return job


def beside_peers(rows):
    results, fewer = [], rows[: STEPS // 10]
    for width in (100, 1000):
        *times, rtamt = best_times(
            stepping(f"always(x > 0.9 implies once[0, {width} steps](y > 0.5))", rows),
            stepping(f"always(x > 0.9 implies eventually[0, {width} steps](y > 0.5))", rows),
            reelay_job(width, rows),
            rtamt_job(width, fewer),
            rounds=7,
        )
        (past, future, reelay), rtamt = (time / len(rows) for time in times), rtamt / len(fewer)
        shown = map(duration, (past, future, reelay, rtamt))
        results.append((f"{width} steps", *shown, f"{past / reelay:.2f}", f"{rtamt / past:.0f}"))
    table(
        "A monitor's step: `always(x > 0.9 implies once[0, W](y > 0.5))`, and the same with eventually",
        [
            "W",
            "once",
            "eventually",
            "reelay",
            "rtamt",
            "once / reelay (limit 1.5)",
            "rtamt / once (least 10)",
        ],
        results,
    )


def against_width(rows):
    results = []
    for formula in (
        "always(x > 0.1 implies eventually[0, W](y > 0.99))",
        "always(x > 0.1 implies always[0, W](y < 2))",
        "always(x > 0.1 implies y < 2 until[1s, W] y > 0.9)",
        "always(x > 0.1 implies eventually[0, W](always[0, W](y < 2)))",
    ):
        jobs = [stepping(formula.replace("W", width), rows) for width in ("20s", "200s")]
        for job in jobs * 2:  # fill the windows
            job()
        narrow, wide = (time / len(rows) for time in best_times(*jobs, rounds=3))
        results.append((f"`{formula}`", duration(narrow), duration(wide), f"{wide / narrow:.2f}"))
    table(
        "A step against the window's width, at 100 Hz", ["Formula", "W = 20s", "W = 200s", "Ratio"], results
    )


def against_spacing(rows):
    """Uneven rows have pauses between them, which are followed exactly."""
    rng, results, rows = random.Random(2), [], rows[: STEPS // 10]
    uneven = list(itertools.accumulate(rng.uniform(0.01, 0.5) for _ in rows))
    steady = [uneven[-1] * row / len(rows) for row in range(len(rows))]

    def job(formula, times):
        monitor = qsl.formula(formula).monitor(["x", "y"])
        for time, row in zip(times, rows, strict=True):
            verdict = monitor.step(time, row)
        assert verdict is None

    for formula in (
        "always(x < 2)",
        "always(x > 0.1 implies eventually[0, 20s](y > 0.5))",
        "always(x > 0.1 implies eventually[0, 20s](always[0, 20s](y < 2)))",
    ):
        jobs = [functools.partial(job, formula, times) for times in (steady, uneven)]
        even, odd = (time / len(rows) for time in best_times(*jobs, rounds=3))
        results.append((f"`{formula}`", duration(even), duration(odd), f"{odd / even:.1f}"))
    table(
        "A step against the rows' spacing, at about 4 Hz", ["Formula", "Steady", "Uneven", "Ratio"], results
    )


def bytes_held(monitor):
    """The size of everything that a monitor refers to, short of modules, classes and their globals."""
    seen, stack, total = set(), [monitor], 0
    while stack:
        item = stack.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType):
            seen.add(id(item))
            total += sys.getsizeof(item)
            stack += (item.__closure__ or ()) if isinstance(item, FunctionType) else gc.get_referents(item)
    return total


def memory(rows):
    results = []
    for formula in (
        "always(x > 0.9 implies once[0, 100 steps](y > 0.5))",
        "always(x > 0.9 implies eventually[0, 1000s](y > 0.5))",
        "always(x > 0.9 implies (eventually(y > 2) or always(y < 2)))",
    ):
        job, sizes = stepping(formula, rows), []
        for _ in range(1_000_000 // len(rows)):
            job()
            sizes.append(bytes_held(job.monitor))
        early, late = max(sizes[: len(sizes) // 10]), max(sizes)
        results.append(
            (f"`{formula}`", f"{early / 1e3:.0f} kB", f"{late / 1e3:.0f} kB", f"{late / early:.2f}")
        )
    table("A monitor's greatest memory", ["Formula", "To 100,000 steps", "To 1,000,000", "Ratio"], results)


if __name__ == "__main__":
    for benchmark in (beside_peers, against_width, against_spacing, memory):
        benchmark(samples(STEPS))
