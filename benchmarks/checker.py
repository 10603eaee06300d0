"""The offline checker beside one numpy pass over its columns, vectorised numpy, rtamt and reelay.

Every QSL time is a whole `formula.check(trace)`: names are resolved and no result is kept from run to run.
A trace remembers only facts about its own data, such as where its rows pause.
"""

import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import reelay
import rtamt

import qsl
from benchmarks.experiments.nesting import nested
from benchmarks.measure import best_times, duration, table

ROWS = 10_000_000
SPATIAL_ROWS = 5_000_000
PEER_ROWS = 10_000
TOLERANCE = 0.002
RESPONSE = "always(x > 0.9 implies eventually{}(y > 0.5))"
SIZED = [
    "always(z < 2)",
    "always(z < 0.99)",
    "always(z < 0.1 implies eventually[0, 10 steps](z > 0.5))",
    "always(z < 0.1 implies eventually[0, 100000 steps](z > 0.5))",
    "always(z > 0.9 implies eventually[0, 1s](y > 0.5))",
    "z > 0.1 until y > 0.99",
]
# Both sides import the checker at the same point, since an import before `start_quickly` is slower.
QSL = """
from runtime.commands.qsl import main, start_quickly
start_quickly()
import qsl.checker.measured as measured
{}
main()
"""
SIZES_ON, SIZES_OFF = QSL.format(""), QSL.format("measured._measured = lambda *_, **__: None")


def passes(*columns):
    return lambda: [column.sum() for column in columns]


def checking(text, trace):
    job = partial(qsl.formula(text).check, trace)
    job()
    return job


def rtamt_job(text, heights):
    spec = rtamt.StlDiscreteTimeSpecification()
    spec.declare_var("z", "float")
    spec.spec = text
    spec.parse()
    data = {"time": list(range(len(heights))), "z": heights.tolist()}
    return lambda: spec.evaluate(data)


def reelay_job(family, depth, heights):
    """reelay has only past operators, so it gets the mirrored formula on the reversed rows."""
    pattern = nested(family, depth, "{z < 0.1}", "since", "once")
    rows = [{"z": height} for height in heights[::-1].tolist()]

    def job():
        update = reelay.discrete_timed_monitor(pattern=pattern, condense=False).update
        for row in rows:
            update(row)

    return job


def nesting(heights):
    trace, rows = qsl.Trace({"z": heights}), []
    for family in "HB":
        for depth in (1, 2, 5, 10):
            ours, limit = best_times(checking(nested(family, depth), trace), passes(heights), rounds=7)
            few = heights[:PEER_ROWS]
            peers = best_times(
                rtamt_job(nested(family, depth), few), reelay_job(family, depth, few), rounds=2
            )
            speedups = [f"{peer / PEER_ROWS / (ours / ROWS):,.0f}" for peer in peers]
            rows.append(
                [f"{family}_{depth}", duration(ours), duration(limit), f"{ours / limit:.2f}", *speedups]
            )
    table(
        f"Nested formulas on {ROWS:,} rows (rtamt and reelay on {PEER_ROWS:,}, compared per row)",
        ["formula", "QSL", "numpy.sum", "passes (limit 4)", "times faster than rtamt", "than reelay"],
        rows,
    )


def linearity(heights):
    rows, longest = [], np.tile(heights, 4)
    sizes = [ROWS // 2, ROWS, 2 * ROWS, 4 * ROWS]
    jobs = [checking(nested("B", 10), qsl.Trace({"z": longest[:size]})) for size in sizes]
    for size, seconds in zip(sizes, best_times(*jobs), strict=True):
        rows.append([f"{size:,}", duration(seconds), duration(seconds / size)])
    table("B_10 against the number of rows", ["rows", "time", "a row"], rows)
    trace, depths = qsl.Trace({"z": heights}), [1, 5, 10, 15, 20]
    times = best_times(*(checking(nested("B", depth), trace) for depth in depths), rounds=7)
    rows = [
        [depth, duration(seconds), duration((seconds - times[0]) / (depth - 1)) if depth > 1 else ""]
        for depth, seconds in zip(depths, times, strict=True)
    ]
    table(f"B_i against its depth, on {ROWS:,} rows", ["depth", "time", "each further level"], rows)


def windows(rng, time):
    x, rows = rng.random(ROWS), []
    answers = {"half the rows": rng.random(ROWS), "1 row in 200": rng.random(ROWS) * 0.5025}
    bounds = ["[0, 100 steps]", "[0, 1000000 steps]", "[0, 10ms]", "[0, 100ms]", "[0, 1s]", "[0, 1000s]"]
    traces = {name: qsl.Trace({"x": x, "y": y}, time=time) for name, y in answers.items()}
    for bound in [*bounds, "[1ms, 2ms]", "[5ms, 10ms]", "[50ms, 100ms]", "[1s, 1000s]"]:
        rows.append([bound])
        for name, trace in traces.items():
            ours, limit = best_times(checking(RESPONSE.format(bound), trace), passes(x, answers[name]))
            rows[-1] += [duration(ours), f"{ours / limit:.2f}"]
    table(
        f"`{RESPONSE.format('[W]')}` on {ROWS:,} rows about 1 ms apart, against numpy.sum of x and y"
        " (limit 4 for windows from 0)",
        ["W", *(cell for name in answers for cell in (f"y > 0.5 on {name}", "passes"))],
        rows,
    )


def margins(rng, heights, time):
    columns, rows = {"z": heights, "y": rng.random(ROWS)}, []
    trace = qsl.Trace(columns, time=time)
    for text in SIZED:
        formula = qsl.formula(text)
        read = [columns[str(signal.channel)] for signal in qsl.core.signals(formula.bind(trace.names).root)]
        ours, reading, copying = best_times(
            partial(formula.margin, trace), passes(*read), partial(np.concatenate, read), rounds=4
        )
        rows.append([f"`{text}`", duration(ours), f"{ours / copying:.1f}", f"{ours / reading:.1f}"])
    table(
        f"Margins on {ROWS:,} rows. A margin writes a column, so a copy is the least that it can cost",
        ["formula", "QSL", "copies of its columns", "passes (limit 5)"],
        rows,
    )


def sizes(rng, heights, time):
    """The command as a user runs it, against the same with every formula taken to have no size."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log = f"{folder}/run.parquet"
        pl.DataFrame({"time": time, "z": heights, "y": rng.random(ROWS)}).write_parquet(log)
        for text in [*SIZED[:2], *SIZED[3:5]]:
            commands = (
                [sys.executable, "-c", code, "check", "-e", text, log] for code in (SIZES_ON, SIZES_OFF)
            )
            jobs = (partial(subprocess.run, command, stdout=subprocess.DEVNULL) for command in commands)
            sized, bare = best_times(*jobs, rounds=7)
            rows.append([f"`{text}`", duration(sized), duration(bare), f"{sized / bare - 1:.0%}"])
    table(
        f"`qsl check` on a Parquet file of {ROWS:,} rows",
        ["formula", "with sizes", "without", "added (limit 15%)"],
        rows,
    )


def ends(columns, name, axis):
    centre, half = columns[f"{name}.{axis}"], columns[f"{name}.size_{axis}"] / 2
    return centre - half, centre + half


def slack(columns, axis):
    return np.minimum(TOLERANCE, np.minimum(columns[f"a.size_{axis}"], columns[f"b.size_{axis}"]) / 4)


def numpy_overlaps(columns):
    a, b, c, d = (columns[name] for name in ("i.lo", "i.hi", "j.lo", "j.hi"))
    room = np.minimum(TOLERANCE, np.minimum(b - a, d - c) / 4)
    return (c - a > room) & (b - c > room) & (d - b > room)


def numpy_touches(columns):
    holds = True
    for axis in "xyz":
        reach = (columns[f"a.size_{axis}"] + columns[f"b.size_{axis}"]) / 2
        holds = holds & (np.abs(columns[f"a.{axis}"] - columns[f"b.{axis}"]) - reach <= slack(columns, axis))
    return holds


def numpy_during(columns):
    holds = True
    for axis in "xyz":
        (a, b), (c, d), room = ends(columns, "a", axis), ends(columns, "b", axis), slack(columns, axis)
        holds = holds & (a - c > room) & (d - b > room)
    return holds


def offset(columns, origin, target):
    return tuple(columns[f"{target}.{axis}"] - columns[f"{origin}.{axis}"] for axis in "xy")


def numpy_star4(columns):
    east, north = offset(columns, "p", "q")
    return (east >= north) & (north > 0)


def numpy_star6(columns):
    east, north = offset(columns, "p", "q")
    (sin, next_sin), (cos, next_cos) = np.sin([np.pi / 6, np.pi / 3]), np.cos([np.pi / 6, np.pi / 3])
    return (east * cos >= north * sin) & (east * next_cos < north * next_sin)


def numpy_starvars(columns):
    (x, y), cos, sin = offset(columns, "p", "q"), np.cos(columns["p.heading"]), np.sin(columns["p.heading"])
    return np.abs(cos * y - sin * x) < (cos * x + sin * y) * np.tan(np.pi / 6)


def numpy_tpcc(columns):
    (u, v), (x, y) = offset(columns, "p", "q"), offset(columns, "q", "r")
    dot, cross = u * x + v * y, u * y - v * x
    return (x * x + y * y < u * u + v * v) & (dot > 0) & (cross > dot)


def numpy_near(columns):
    return np.hypot(*offset(columns, "p", "q")) < 0.5


SPATIAL = {
    "allen{o}(i, j)": numpy_overlaps,
    "block{d, d, d}(a, b)": numpy_during,
    "rcc8{dc}(a, b)": lambda columns: ~numpy_touches(columns),
    "touches(a, b)": numpy_touches,
    "star4{s1}(p, q)": numpy_star4,
    "star6{s1}(p, q)": numpy_star6,
    "starvars12{v11|v0}(p, q)": numpy_starvars,
    "tpcc{cbl}(p, q, r)": numpy_tpcc,
    "distance(p, q) < 0.5": numpy_near,
}


def scene(rng):
    names = [f"{body}.{part}{axis}" for body in "ab" for part in ("", "size_") for axis in "xyz"]
    names += [f"{point}.{axis}" for point in "pqr" for axis in "xy"] + ["i.lo", "j.lo"]
    columns = {name: rng.uniform(0.01, 1, SPATIAL_ROWS) for name in names}
    columns |= {f"{name}.hi": columns[f"{name}.lo"] + rng.uniform(0.01, 1, SPATIAL_ROWS) for name in "ij"}
    return columns | {"p.heading": rng.uniform(-np.pi, np.pi, SPATIAL_ROWS)}


def space(columns):
    trace, rows = qsl.Trace(columns), []
    for text, by_hand in SPATIAL.items():
        job = checking(text, trace)
        assert np.array_equal(job().truth, by_hand(columns)), text
        read = [columns[str(signal.channel)] for signal in qsl.core.signals(job().bound.root)]
        ours, theirs, limit = best_times(job, partial(by_hand, columns), passes(*read), rounds=4)
        ratios = [f"{theirs / ours:.1f}", f"{ours / limit:.2f}"]
        rows.append([f"`{text}`".replace("|", "\\|"), duration(ours), duration(theirs), *ratios])
    table(
        f"Spatial atoms on {SPATIAL_ROWS:,} rows, against numpy written for that relation and no gaps",
        ["atom", "QSL", "numpy", "times faster (target 3)", "passes over its columns"],
        rows,
    )


def memory(rng, heights, time, columns):
    dense = qsl.Trace({"x": rng.random(ROWS), "y": rng.random(ROWS), "z": heights}, time=time)
    gappy = qsl.Trace({"x": qsl.traces.Series(heights, rng.random(ROWS) < 0.5)}, time=time)
    cases = [
        ("B_10", nested("B", 10), dense),
        ("the response within 1 s", RESPONSE.format("[0, 1s]"), dense),
        ("`touches(a, b)`", "always(touches(a, b))", qsl.Trace(columns)),
        ("`abs(rate(x, 100ms)) < 2`", "always(abs(rate(x, 100ms)) < 2)", dense),
        ("`x < 1`, x sampled on half the rows", "always(x < 1)", gappy),
    ]
    rows = []
    for label, text, trace in cases:
        job = checking(text, trace)
        read = 8 * len(trace) * len(qsl.core.signals(job().bound.root))
        tracemalloc.start()
        assert job().explanation
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([label, f"{peak / 1e6:.0f} MB", f"{read / 1e6:.0f} MB", f"{peak / read:.2f}"])
    table(
        "Memory beyond the trace, for a verdict and its explanation",
        ["formula", "peak", "columns read, time not counted", "ratio (limit 2)"],
        rows,
    )


def main():
    rng = np.random.default_rng(0)
    heights = np.abs(np.sin(np.arange(ROWS) / 50))
    time = np.cumsum(rng.uniform(0.0005, 0.0015, ROWS))
    nesting(heights)
    linearity(heights)
    windows(rng, time)
    margins(rng, heights, time)
    sizes(rng, heights, time)
    columns = scene(rng)
    space(columns)
    memory(rng, heights, time, columns)


if __name__ == "__main__":
    main()
