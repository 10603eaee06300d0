"""Draws the pictures of docs/calculi.md. Every label and region comes from the checker's own verdicts."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

import qsl
from qsl.calculi import calculus

FIRST, SECOND = "#d95f02", "#1b6ca8"
GRID = np.linspace(-2.4, 2.4, 481)


def holding(name, arguments, columns):
    """For each row, the position of the base relation that holds."""
    relations = calculus(name).relations
    truths = [qsl.formula(f"{name}{{{each}}}({arguments})").check(columns).truth for each in relations]
    return np.argmax(truths, axis=0)


def relation(name, arguments):
    return calculus(name).relations[holding(name, arguments, {"unused": [0]})[0]]


def save(figure, name):
    figure.savefig(Path(__file__).parent / "images" / f"calculus-{name}.png", dpi=80, bbox_inches="tight")


def allen():
    figure, axes = plt.subplots(figsize=(6, 4))
    spans = [
        (0, 2),
        (1, 3),
        (2, 4),
        (3, 5),
        (4, 6),
        (5, 7),
        (3, 7),
        (2, 7),
        (2, 8),
        (3, 8),
        (6, 8),
        (7, 9),
        (8, 10),
    ]
    axes.axvspan(3, 7, color=SECOND, alpha=0.2)
    for row, (low, high) in enumerate(spans):
        axes.barh(row, high - low, left=low, height=0.6, color=FIRST)
    labels = [relation("allen", f"interval{span}, interval(3, 7)") for span in spans]
    axes.set(yticks=range(len(spans)), yticklabels=labels, xticks=[3, 7], xticklabels=["b.lo", "b.hi"])
    axes.set(title="allen{r}(a, b): a in orange", ylim=(len(spans), -1))
    save(figure, "allen")


def boxes(name, scenes, title):
    figure, panels = plt.subplots(1, len(scenes), figsize=(1.25 * len(scenes), 1.9))
    for axes, (a, b) in zip(panels, scenes, strict=True):
        for (x, y, width, height), colour in ((b, SECOND), (a, FIRST)):
            axes.add_patch(Rectangle((x - width / 2, y - height / 2), width, height, color=colour, alpha=0.5))
        pair = ", ".join(f"box({x}, {y}, size: ({width}, {height}))" for x, y, width, height in (a, b))
        axes.set(xlim=(-4.2, 4.2), ylim=(-4.2, 4.2), aspect=1, xticks=[], yticks=[], xlabel=title(pair))
    figure.suptitle(f"{name}{{r}}(a, b): a in orange, b in blue")
    save(figure, name)


def directions(name, fixed, marked):
    figure, axes = plt.subplots(figsize=(4.6, 4.6))
    x, y = (values.ravel() for values in np.meshgrid(GRID.round(2), GRID.round(2)))
    found = holding(name, f"{fixed}, p", {"p.x": x, "p.y": y})
    shades = np.zeros(len(x))
    for index, label in enumerate(calculus(name).relations):
        region = found == index
        if region.sum() > 1:
            is_ray = region.sum() < len(GRID)
            reach = np.hypot(x, y)[region]
            ring = 0.72 if name == "tpcc" and label[0] == "c" else 2.1 if is_ray else 1.6
            near = np.abs(reach - (ring + 0.16 * (is_ray and ring < 1))) < 0.02
            spot = x[region][near].mean(), y[region][near].mean()
            shades[region] = 12 if is_ray else 1 + index % 5
            style = {"color": FIRST, "bbox": {"color": "white", "pad": 0.5}} if is_ray else {}
            axes.text(*spot, label, ha="center", va="center", fontsize=8 if ring < 1 else 10, **style)
    axes.imshow(shades.reshape(len(GRID), -1), origin="lower", extent=[-2.4, 2.4] * 2, cmap="Blues", vmax=12)
    for label, spot in marked.items():
        axes.plot(*spot, "ko", markersize=4)
        axes.annotate(label, spot, xytext=(-11, 6), textcoords="offset points", weight="bold")
    if name.startswith("starvars"):
        axes.arrow(0, 0, np.cos(0.5), np.sin(0.5), width=0.02, color="black")
    axes.set(
        title=f"{name}{{r}}({', '.join(marked)}, p): where p is", xticks=[], yticks=[], xlabel="x", ylabel="y"
    )
    save(figure, name)


def per_axis(pair):
    return ", ".join(relation("allen", f"{pair}, axis: {axis}") for axis in "xy")


if __name__ == "__main__":
    big, small = (0, 0, 4, 4), (0, 0, 2, 2)
    allen()
    boxes("block", [((x, y, 2, 2), big) for x, y in [(0, 3), (-3, 3), (2, 0), (-1, -2), (0, 0)]], per_axis)
    nested = [((1, 0, 2, 2), big), (small, big), (big, big), (big, (1, 0, 2, 2)), (big, small)]
    apart = [((3.2, 0, 1.6, 2), big), ((3, 0, 2, 2), big), ((2, 1.6, 2, 2), big)]
    boxes("rcc8", apart + nested, lambda pair: relation("rcc8", pair))
    directions("star4", "point(0, 0)", {"a": (0, 0)})
    directions("fullstar4", "point(0, 0)", {"a": (0, 0)})
    directions("starvars8", "pose(0, 0, 0.5)", {"a": (0, 0)})
    directions("tpcc", "point(-1.1, 0), point(0, 0)", {"a": (-1.1, 0), "b": (0, 0)})
