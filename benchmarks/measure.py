"""Timing and reporting for every benchmark."""

import time


def best_times(*jobs, rounds=5):
    """The least seconds that each job took. Jobs take turns, so that a busy spell slows them alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def duration(seconds):
    seconds = float(f"{seconds:.3g}")  # first, or 999.6 ns would print as 1e+03 ns
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def table(title, header, rows):
    """Print a table as Markdown, ready for docs/benchmarks.md."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
