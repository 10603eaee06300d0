"""Prototypes and their pieces, drawn as in Figure 2 of Schmill, Oates and Cohen."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from acl.learn.operators.model import Group, Operator, Operators, Prototype, Sensor
from qsl.errors import Error
from qsl.outputs import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 4


def plot_output(path: str | Path, *, overwrite: bool = False) -> Picture:
    """Raises now if `plot_operators` would refuse the file."""
    return Picture(path, "plot of operators", overwrite=overwrite)


def plot_operators(model: Operators, path: str | Path, *, overwrite: bool = False) -> None:
    """A row for each activity, showing its groups of most sensors. The file's ending picks the format."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    output = plot_output(path, overwrite=overwrite)
    rows = [(operator, panels) for operator in model.operators if (panels := _panels(model, operator))]
    if not rows:
        raise Error("there is nothing to plot: no sensor responded to any activity")
    width = max(len(panels) for _, panels in rows)
    with rc_context({"font.size": 8, "text.parse_math": False}):
        figure = Figure(figsize=(3.6 * width, 2.3 * len(rows)), layout="constrained")
        grid = figure.add_gridspec(len(rows), width)
        for row, (operator, panels) in enumerate(rows):
            for column, (group, sensor) in enumerate(panels):
                axes = figure.add_subplot(grid[row, column])
                axes.set(title=f"{operator.activity}: {sensor}", xlabel="seconds since activation")
                _draw(axes, group, group.sensors.index(sensor))
        output.save(figure)


def _panels(model: Operators, operator: Operator) -> list[tuple[Group, str]]:
    """From each group one sensor, and a second from the largest; those that a plan can use come first."""
    useful = {ramp.sensor for ramp in operator.ramps}
    ranked = []
    for group in operator.groups:
        changing = {
            prototype.sensor
            for outcome in group.outcomes
            for prototype in outcome.prototypes
            if _is_worth_a_panel(prototype, model.sensor(prototype.sensor))
        }
        ordered = sorted(
            (name for name in reversed(group.sensors) if name in changing),
            key=lambda name: name not in useful,
        )
        if not ordered:
            continue
        ranked.append((len(group.sensors) + (ordered[0] in useful) / 2, group, ordered[0]))
        if len(ordered) > 3:
            ranked.append((len(group.sensors) - 1, group, ordered[-1]))
    return [(group, sensor) for _, group, sensor in sorted(ranked, key=lambda panel: -panel[0])[:_COLUMNS]]


def _is_worth_a_panel(prototype: Prototype, sensor: Sensor) -> bool:
    """Judged by how far it ranges: one flickering echo adds up to a long way, and goes nowhere."""
    levels = [piece.at(time) for piece in prototype.activation for time in (piece.start, piece.end)]
    return bool(levels) and max(levels) - min(levels) > max(2 * sensor.notable, 0.05 * sensor.span)


def _draw(axes: "Axes", group: Group, position: int) -> None:
    axes.axvline(0, color="0.8", linewidth=3, zorder=0)
    for number, outcome in enumerate(group.outcomes):
        prototype, colour = outcome.prototypes[position], f"C{number}"
        if not prototype.pieces:
            continue
        is_first = not axes.get_legend_handles_labels()[0]
        axes.axvline(
            prototype.duration,
            color="0.8" if is_first else colour,
            linewidth=3 if is_first else 0.5,
            zorder=0,
        )
        label = f"n = {len(outcome.members)}"
        axes.plot(
            prototype.time, np.array(prototype.values, float), ".", color=colour, markersize=2, label=label
        )
        for phase, piece in enumerate(prototype.pieces, 1):
            axes.plot(
                [piece.start, piece.end],
                [piece.at(piece.start), piece.at(piece.end)],
                color=colour,
                linewidth=1,
            )
            if is_first:
                middle = (piece.start + piece.end) / 2
                axes.annotate(
                    str(phase), (middle, piece.at(middle)), (2, 3), textcoords="offset points", fontsize=7
                )
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            fontsize=7,
            markerscale=3,
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            handletextpad=0,
            borderpad=0,
        )
