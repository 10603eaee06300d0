"""Fitting M5' model trees, beside WEKA 3.6's time for the 924 throws and beside a sort of the inputs."""

from functools import partial

import numpy as np

from acl.learn import ModelTree
from benchmarks.measure import best_times, duration, table

WEKA_SECONDS = 0.1  # measured apart, since it needs Java


def throws(inputs, noise, random):
    """The range of a ball without drag, from its height and speeds; any further inputs do nothing."""
    height, vx, vz = inputs.T[:3]
    return vx * (vz + np.sqrt(vz**2 + 2 * 9.81 * height)) / 9.81 + random.normal(0, noise, len(inputs))


def main():
    random = np.random.default_rng(0)
    axes = np.linspace(0.5, 1.5, 6), np.linspace(0, 3, 11), np.linspace(-1, 2.9, 14)
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
    rows = []
    for noise in (0, 0.2):
        (seconds,) = best_times(partial(ModelTree().fit, grid, throws(grid, noise, random)), rounds=20)
        rows.append(
            [f"{noise} m", duration(seconds), duration(WEKA_SECONDS), f"{WEKA_SECONDS / seconds:.0f}×"]
        )
    table("Model trees: the 924 throws", ["noise", "fit", "WEKA M5P", "faster"], rows)

    rows = []
    for count, width in ((10_000, 5), (100_000, 5), (100_000, 20), (1_000_000, 3)):
        inputs = random.uniform(0.5, 3, (count, width))
        tree = ModelTree()
        fit, predict, sort = best_times(
            partial(tree.fit, inputs, throws(inputs, 0.2, random)),
            partial(tree.predict, inputs),
            partial(np.argsort, inputs, axis=0, kind="stable"),
            rounds=1 if count * width > 1e6 else 3,
        )
        rows.append([f"{count:,}", width, duration(fit), f"{fit / sort:.0f}×", duration(predict)])
    table(
        "Model trees: large noisy tables", ["rows", "inputs", "fit", "to sorting them", "predict all"], rows
    )


if __name__ == "__main__":
    main()
