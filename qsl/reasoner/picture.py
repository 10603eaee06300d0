"""Draws a witness: its objects from above and from the front, and its intervals and numbers on a line."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from qsl import core
from qsl.calculi import LINE, Body
from qsl.outputs import Picture
from qsl.reasoner.forms import Form, Values
from qsl.reasoner.interfaces import Witness
from qsl.reasoner.terms import Terms, owner

Measure = Callable[[core.Term], float]

_VIEWS = {"from above": ("x", "y"), "from the front": ("x", "z")}


def picture_output(path: str | Path, *, overwrite: bool = False) -> Picture:
    return Picture(path, "picture of a scene", overwrite=overwrite)


def draw(title: str, bodies: Mapping[str, Body], witness: Witness, output: Picture) -> None:
    measure = _measure(witness)
    spans = {
        name: (measure(body.extents[LINE].low), measure(body.extents[LINE].high))
        for name, body in bodies.items()
        if LINE in body.extents
    }
    for name, value in witness.items():
        if owner(name) not in bodies and not isinstance(value, str):
            spans[name] = (value, value)
    views = {
        caption: axes
        for caption, axes in _VIEWS.items()
        if any(set(axes) <= body.extents.keys() and not body.is_ground for body in bodies.values())
    }
    panels = len(views) + bool(spans or not views)
    height = max(4.2 if views else 0, min(1.2 + 0.3 * len(spans), 60))
    figure = Figure(figsize=(max(4.6 * panels, 6), height), layout="constrained")
    figure.suptitle(textwrap.shorten(title, 60 * panels, placeholder=" ..."), parse_math=False)
    plots = iter(figure.subplots(1, panels, squeeze=False)[0])
    for (caption, axes), plot in zip(views.items(), plots, strict=False):
        plot.set(title=caption, xlabel=axes[0], ylabel=axes[1])
        _view(plot, bodies, axes, measure)
    for plot in plots:
        _line(plot, spans)
    output.save(figure)


def _measure(witness: Witness) -> Measure:
    terms = Terms()

    def measure(term: core.Term) -> float:
        form = terms(term)
        values = Values({each.variables[0]: witness[name] for name, each in terms.signals.items()})
        return float(form.value(values)) if isinstance(form, Form) else form

    return measure


def _view(plot: Any, bodies: Mapping[str, Body], axes: tuple[str, str], measure: Measure) -> None:
    labelled: list[tuple[float, float]] = []
    for index, (name, body) in enumerate(bodies.items()):
        colour = f"C{index % 10}"
        if body.is_ground and "z" in axes:
            plot.axhline(0, color="0.3", linewidth=2, zorder=0)
        if body.is_ground or not set(axes) <= body.extents.keys():
            continue
        across, up = (body.extents[axis] for axis in axes)
        left, bottom, right, top = map(measure, (across.low, up.low, across.high, up.high))
        style: dict[str, Any] = {"edgecolor": colour, "facecolor": (colour, 0.15), "linewidth": 1.5}
        if body.corners or ((body.frame or body.radius) and "y" in axes):
            corners = [(measure(x), measure(y)) for x, y in body.outline()]
            plot.add_patch(Polygon(corners, **style))
            left, top = corners[0]
        elif (left, bottom) == (right, top):
            plot.plot(left, top, "o", color=colour)
        else:
            plot.add_patch(Rectangle((left, bottom), right - left, top - bottom, **style))
        if body.heading is not None and "y" in axes:
            angle, centre = measure(body.heading), (measure(across.centre), measure(up.centre))
            tip = (30 * math.cos(angle), 30 * math.sin(angle))
            arrow = {"arrowstyle": "<-", "color": colour}
            plot.annotate("", centre, tip, textcoords="offset points", arrowprops=arrow)
        # Names that would fall on one another are stacked.
        offset = (2, 4 + 11 * labelled.count((left, top)))
        plot.annotate(name, (left, top), offset, textcoords="offset points", color=colour, parse_math=False)
        labelled.append((left, top))
    plot.margins(0.15)
    plot.set_aspect("equal", adjustable="datalim")
    plot.autoscale_view()


def _line(plot: Any, spans: Mapping[str, tuple[float, float]]) -> None:
    for row, (low, high) in enumerate(spans.values()):
        ends = "o" if low == high else "|"
        plot.plot([low, high], [row, row], marker=ends, markersize=9, linewidth=3, color=f"C{row % 10}")
    plot.set_yticks(range(len(spans)), list(spans), parse_math=False)
    plot.set_ylim(len(spans) - 0.4, -0.7)
    plot.grid(axis="x", alpha=0.3)
