"""Lists of objects: clearance beside vectorised Shapely, and following many short-lived tracks.

Usage: python -m benchmarks.objects [SCALE], where 1 is 100,000 frames of 100 boxes, and 10,000 tracks.
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
import shapely

import qsl
from benchmarks.measure import best_times, duration, table

FRAMES, BOXES, TRACKS = 100_000, 100, 10_000
LIFE, AT_ONCE = 50, 10  # of a track in frames, and tracks in a frame
SHAPELY_FRAMES = 1000  # at a time, which bounds its memory
EGO = (0.9, 0.6)
SPEC = qsl.parse(f"""
object ego = box(pose(x: x, y: y, heading: heading), size: {EGO})
signal nearest = min(p in things:
    clearance(ego, box(pose(x: p.x, y: p.y, heading: p.heading), size: (p.length, p.width))))
formula clear = always(nearest > 0.5)
formula by_how_much = nearest > 0
""")
FOLLOWING = (
    "always[0, 2s](known(p.x) implies p.x < 2)",
    "always(known(p.x) implies p.x < 2)",
    "max_over(p.x, while: known(p.x)) < 2",
)


def scene(frames):
    rng = np.random.default_rng(0)
    ranges = {"x": (-50, 50), "y": (-50, 50), "heading": (-3.14, 3.14), "length": (0.5, 5), "width": (0.5, 2)}
    things = {f"things.{name}": rng.uniform(*ends, (frames, BOXES)) for name, ends in ranges.items()}
    return things | {name: rng.uniform(*ranges[name], frames) for name in ("x", "y", "heading")}


def boxes(x, y, heading, length, width):
    along = np.multiply.outer(length, [0.5, -0.5, -0.5, 0.5])
    across = np.multiply.outer(width, [0.5, 0.5, -0.5, -0.5])
    cos, sin = np.cos(heading)[..., None], np.sin(heading)[..., None]
    corners = [x[..., None] + along * cos - across * sin, y[..., None] + along * sin + across * cos]
    return shapely.polygons(np.stack(corners, axis=-1))


def by_shapely(columns):
    nearest = []
    for first in range(0, len(columns["x"]), SHAPELY_FRAMES):
        part = {name: values[first : first + SHAPELY_FRAMES] for name, values in columns.items()}
        ego = boxes(part["x"], part["y"], part["heading"], *EGO)
        things = boxes(*(part[f"things.{name}"] for name in ("x", "y", "heading", "length", "width")))
        nearest.append(shapely.distance(ego[:, None], things).min(axis=1))
    return np.concatenate(nearest)


def clearance(frames):
    columns, theirs = scene(frames), []
    trace = partial(qsl.Trace, columns, np.arange(frames) / 10)
    [ours] = best_times(lambda: SPEC["clear"].check(trace()), rounds=3)
    [peer] = best_times(lambda: theirs.append(by_shapely(columns)), rounds=1)
    np.testing.assert_allclose(SPEC["by_how_much"].margin(trace()), theirs[0], atol=1e-9)
    row = [f"{frames:,}", duration(ours), duration(peer), f"{peer / ours:.1f}", "at least 20"]
    table(
        f"Clearance to {BOXES} turned boxes a frame",
        ["Frames", "QSL", "Shapely", "Times faster", "Target"],
        [row],
    )


def tracked(count):
    frames = np.arange(count * LIFE // AT_ONCE)
    lanes = np.arange(AT_ONCE)
    identities = (frames[:, None] + lanes * LIFE // AT_ONCE) // LIFE * AT_ONCE + lanes
    columns = {"things.id": identities, "things.x": np.random.default_rng(0).random(identities.shape)}
    return qsl.Trace(columns, frames / 10)


def following(count):
    rows = []
    for body in FOLLOWING:
        formula = qsl.formula(f"always(all(p in things by p.id: {body}))")
        assert formula.check(tracked(20))
        times, peaks = [], []
        for trace in tracked(count // 4), tracked(count):
            times += best_times(partial(formula.check, trace), rounds=2)
            tracemalloc.start()
            formula.check(trace)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        growth = [f"{large / small:.1f}" for small, large in (times, peaks)]
        rows.append([f"`{body}`", duration(times[1]), f"{peaks[1] / 1e6:.0f} MB", *growth])
    table(
        f"Following {count:,} tracks of {LIFE} frames (growth from a quarter as many: 4 is linear)",
        ["Body", "Time", "Memory", "Growth of time", "Growth of memory"],
        rows,
    )


if __name__ == "__main__":
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    clearance(round(FRAMES * scale))
    following(round(TRACKS * scale))
