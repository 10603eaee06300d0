"""A result as a matplotlib figure: what it compares against time, its violations, and its size."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from qsl import core
from qsl.checker.quantities import compared
from qsl.checker.wording import text_of
from qsl.traces import Series

if TYPE_CHECKING:
    from qsl.checker.result import Result

_MOST_PANELS = 6
_MOST_LABELS = 12
_COLUMNS = 1500
_EPOCH = 1e6  # seconds, beyond which a clock is too long to label an axis


class _Panel(NamedTuple):
    lines: dict[str, Series]
    limits: set[float]


def draw(figure: Figure, result: Result) -> Figure:
    panels = list(_panels(result))[:_MOST_PANELS]
    clock, unit = _axis(result)
    starts = np.unique(np.searchsorted(clock, np.linspace(clock[0], clock[-1], _COLUMNS)))
    shades = {"tab:red": result.violated, "tab:gray": _unknown(result)}
    figure.set_size_inches(9, 1.4 + 1.6 * len(panels))
    figure.set_layout_engine("constrained")
    for axes, panel in zip(
        figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True
    ):
        _draw_panel(axes, panel, clock, starts)
        for colour, rows in shades.items():
            _shade(axes, clock, starts, rows, colour)
        if result.size and (row := result.size_row) is not None:
            axes.axvline(clock[row], color="black", linewidth=0.8, linestyle=":")
            if result.size.term in panel.lines and result.size.value is not None:
                axes.plot(clock[row], result.size.value, "o", color="black", markersize=4)
    figure.axes[-1].set_xlabel(unit)
    figure.axes[-1].update_datalim([(clock[0], 0), (clock[-1], 0)], updatey=False)
    title = [result.explanation.partition("\n")[0], *([str(result.size)] if result.size else [])]
    figure.suptitle("\n".join(map(_short, title)), x=0.01, ha="left", fontsize=10, parse_math=False)
    return figure


def _short(text: str) -> str:
    return textwrap.fill(text, 115, max_lines=2, placeholder=" ...")


def _axis(result: Result) -> tuple[NDArray[np.float64], str]:
    if result.trace.microseconds is None:
        return result.clock.astype(np.float64), "row"
    seconds = result.clock / 1e6
    origin = int(seconds[0]) if abs(seconds[0]) > _EPOCH else 0
    return seconds - origin, f"seconds after {origin}" if origin else "seconds"


def _unknown(result: Result) -> NDArray[np.bool_]:
    atoms = filter(core.is_atom, core.upward(result.bound.root, core.is_atom))
    unknown: NDArray[np.bool_] = np.logical_or.reduce([result.mask(None, atom) for atom in atoms])
    return unknown


def _panels(result: Result) -> Iterator[_Panel]:
    root = result.bound.root
    quantities = compared(root)
    for quantity in quantities:
        yield _Panel({name: result.series(term) for name, term in quantity.terms.items()}, quantity.limits)
    atoms = [node for node in core.upward(root, core.is_atom) if core.is_atom(node)]
    relations = [node for node in atoms if isinstance(node, core.Spatial | core.Quantified | core.Named)]
    for node in relations:
        yield _Panel({f"margin of {text_of(node)}": Series(result.evaluation.margin(node))}, {0.0})
    for atom in () if quantities or relations else atoms:
        yield _Panel(
            {text_of(atom): Series(result.mask(True, atom).astype(np.int32), None, ("false", "true"))}, set()
        )


def _draw_panel(axes: Axes, panel: _Panel, clock: NDArray[np.float64], starts: NDArray[Any]) -> None:
    for series in panel.lines.values():
        values = series.values
        if series.labels is not None:
            values = np.where(values < 0, np.nan, values)
            if len(series.labels) <= _MOST_LABELS:
                axes.set_yticks(
                    range(len(series.labels)), [one[:20] for one in series.labels], parse_math=False
                )
        axes.plot(*_thinned(clock, values, starts), drawstyle="steps-post", linewidth=1)
    if len(panel.lines) > 1:
        for text in axes.legend([name[:60] for name in panel.lines], fontsize=8).get_texts():
            text.set_parse_math(False)
    for limit in filter(np.isfinite, panel.limits):
        axes.axhline(limit, color="tab:red", linewidth=0.8, linestyle="--")
    axes.set_title(_short(", ".join(panel.lines)), loc="left", fontsize=9, parse_math=False)


def _thinned(clock: NDArray[Any], values: NDArray[Any], starts: NDArray[Any]) -> tuple[Any, Any]:
    """Each column keeps its extremes, so that no spike is lost, and ends on its last value."""
    if len(clock) <= 3 * _COLUMNS:
        return clock, values
    lasts = np.append(starts[1:], len(clock)) - 1
    levels = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts), values[lasts]]
    return np.repeat(clock[starts], 3), np.column_stack(levels).reshape(-1)


def _shade(axes: Axes, clock: NDArray[Any], starts: NDArray[Any], rows: NDArray[Any], colour: str) -> None:
    edges = np.append(clock[starts], clock[-1])
    columns = np.logical_or.reduceat(rows, starts)
    spans = edges[np.flatnonzero(np.diff(columns, prepend=False, append=False))].reshape(-1, 2)
    bars = [(start, end - start) for start, end in spans.tolist()]
    axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), color=colour, alpha=0.2)
