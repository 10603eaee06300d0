"""A verdict against time: a lane for each subformula and a chart for each quantity, whole and close up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from qsl import core
from qsl.checker import Result, show, text_of
from qsl.core.channels import Ragged, Reports, Variable
from qsl.report.view import Floats, Integers, Mask, View, bands, height, ticks

MOST_LANES = 40
MOST_CHARTS = 10
_MOST_LABELS = 5
_ROWS_AROUND = 25
_OF = ", of "  # after "min over p"
_EPOCH = 1e6  # seconds, beyond which a clock is too long to label an axis


@dataclass(frozen=True)
class Axis:
    title: str
    start: float
    length: float
    ticks: list[tuple[float, str]]
    violated: str
    focus: float | None  # where the first violation, or the missing value, is
    close_up: tuple[float, float] | None  # where the next view lies in this one


@dataclass(frozen=True)
class Lane:
    depth: int
    text: str
    cells: list[dict[str, str]]  # for each view, the bands where it is true, false, mixed and unknown


@dataclass(frozen=True)
class Plot:
    lines: list[str]
    unknown: str
    labels: list[tuple[float, str]]
    limits: list[tuple[float, str]]
    dots: list[float]


@dataclass
class Quantity:
    """Terms that are compared with each other, and the constants that they are compared with."""

    terms: Mapping[str, core.Term]
    limits: set[float] = field(default_factory=set)


@dataclass(frozen=True)
class Chart:
    names: list[str]
    plots: list[Plot]


@dataclass(frozen=True)
class Strips:
    unit: str
    axes: list[Axis]
    lanes: list[Lane]
    charts: list[Chart]
    lanes_left_out: int
    charts_left_out: int


def strips(result: Result) -> Strips:
    trace, focus = result.trace, result.focus
    clock = result.clock
    views = [View(clock, 0, len(clock) - 1)]
    if focus is not None and (rows := _close_up(result, clock, focus)):
        views.append(View(clock, *rows))
    origin, scale, unit = 0, 1, "row"
    if trace.microseconds is not None:
        scale = 1_000_000
        origin = int(clock[0]) // scale * scale if abs(clock[0]) > _EPOCH * scale else 0
        unit = f"seconds after {origin // scale}" if origin else "seconds"
    violated, axes = violated_rows(result), []
    for view in views:
        start, length, is_whole = (view.start - origin) / scale, view.length / scale, view is views[0]
        near = views[-1]
        axes.append(
            Axis(
                "The whole log"
                if is_whole
                else "The missing value"
                if result.unknown
                else "The first violation",
                start,
                length,
                _fitting_ticks(start, start + length, 55 if is_whole else 36, 1 / scale),
                bands(view.anywhere(violated)),
                None if focus is None else view.place(focus),
                None
                if near is view
                else ((near.start - view.start) / view.length, near.length / view.length),
            )
        )
    parts, quantities = result.parts, _quantities(result)
    return Strips(
        unit,
        axes,
        [Lane(depth, text, list(_cells(result, node, views))) for depth, text, node in parts[:MOST_LANES]],
        [_chart(result, quantity, views, focus) for quantity in quantities[:MOST_CHARTS]],
        len(parts[MOST_LANES:]),
        len(quantities[MOST_CHARTS:]),
    )


def _fitting_ticks(low: float, high: float, characters: int, finest: float) -> list[tuple[float, str]]:
    longest = max((len(text) for _, text in ticks(low, high, 9, finest)), default=1)
    return ticks(low, high, max(2, min(9, characters // (longest + 2))), finest)


def violated_rows(result: Result) -> Mask:
    changes = np.zeros(len(result.clock) + 1, np.int32)
    np.add.at(changes, result.violation_rows[:, 0], np.int32(1))
    np.add.at(changes, result.violation_rows[:, 1] + 1, np.int32(-1))
    return np.cumsum(changes[:-1], out=changes[:-1]) > 0


def _close_up(result: Result, clock: Integers, focus: int) -> tuple[int, int] | None:
    """The first violation, or the onset of a long one, and as much around it as the windows reach."""
    seconds, steps = 0, _ROWS_AROUND
    for node in core.walk(result.bound.root):
        reach, in_steps = 0, True
        if isinstance(node, core.Windowed):
            reach, in_steps = node.window.high or node.window.low, node.window.in_steps
        elif isinstance(node, core.Count | core.Ago | core.Rate | core.Over | core.Frequency) and node.span:
            reach, in_steps = node.span.length, node.span.in_steps
        if reach * 5 < (len(clock) if in_steps else clock[-1] - clock[0]):
            seconds, steps = (seconds, max(steps, reach)) if in_steps else (max(seconds, reach), steps)
    runs = result.violation_rows
    ends = [runs[runs[:, 0].argmin()].tolist()] if len(runs) else []
    for first, last in [*((min(start, focus), max(end, focus)) for start, end in ends), (focus, focus)]:
        rows = max(steps, (last - first) // 2)
        earliest, latest = np.searchsorted(
            clock, [clock[first] - seconds * 3 // 2, clock[last] + seconds * 3 // 2]
        )
        first, last = (
            max(0, min(first - rows, int(earliest))),
            min(len(clock) - 1, max(last + rows, int(latest))),
        )
        if (clock[last] - clock[first]) * 2 < clock[-1] - clock[0]:
            return first, last
    return None


def _cells(result: Result, node: core.Formula, views: list[View]) -> Iterator[dict[str, str]]:
    masks = [result.mask(value, node) for value in (True, False, None)]
    for view in views:
        true, false, unknown = map(view.anywhere, masks)
        mixed, true, false = true & false, true & ~false, false & ~true
        is_edge = mixed[1:-1] & (true[:-2] & false[2:] | false[:-2] & true[2:])
        mixed[1:-1] &= ~is_edge  # its neighbours already show both values
        false[1:-1] |= is_edge
        states = {"true": true, "false": false, "mixed": mixed, "gap": unknown}
        yield {state: bands(columns) for state, columns in states.items() if columns.any()}


def _quantities(result: Result) -> list[Quantity]:
    """What the user's comparisons compute and then the other signals, those in the explanation first."""
    quantities = _compared(result.bound.root)
    terms = [term for quantity in quantities for term in quantity.terms.values()]
    drawn = {term.channel for term in terms if isinstance(term, core.Signal)}
    for signal in core.signals(result.bound.root):
        if signal.channel not in drawn and not isinstance(signal.channel, Reports | Ragged):
            quantities.append(Quantity({str(signal.channel): signal}))
    blamed = {
        *(result.violations[0].values if result.violations else ()),
        result.unknown and result.unknown.signal,
    }

    def is_aside(quantity: Quantity) -> bool:
        channels = (str(term.channel) for term in quantity.terms.values() if isinstance(term, core.Signal))
        return blamed.isdisjoint([*(name.rpartition(_OF)[2] for name in quantity.terms), *channels])

    return sorted(quantities, key=is_aside)


def _compared(root: core.Formula) -> list[Quantity]:
    share = core.Sharing()
    found: dict[frozenset[core.Term], Quantity] = {}
    free = core.free_variables(root)
    for node in free:
        if isinstance(node, core.Compare) and node.place:
            written = [side for side in (node.left, node.right) if side.place]
            varying = [side for side in written if not isinstance(side, core.Scalar)]
            terms = _extreme(node, free) if free[node] else {text_of(side): side for side in varying}
            if terms:
                quantity = found.setdefault(frozenset(map(share, terms.values())), Quantity(terms))
                quantity.limits |= {side.value for side in written if isinstance(side, core.Scalar)}
    return list(found.values())


def _extreme(test: core.Compare, free: Mapping[core.Node, frozenset[Variable]]) -> dict[str, core.Term]:
    """For `all(p in people: clearance(...) > 1)`, the least clearance: the side of the entry that decides."""
    if not isinstance(test.right, core.Scalar) or test.operator in ("==", "!="):
        return {}
    inner: core.Node = test
    term, words = test.left, ""
    while free[term]:
        around = (
            node for node in free if isinstance(node, core.Quantified) and inner in core.walk(node.body)
        )
        if (node := next(around, None)) is None:
            return {}
        is_least = (node.kind == "all") == (">" in test.operator)
        reduction: Literal["min", "max"] = "min" if is_least else "max"
        term = core.Aggregate(node.variable, node.over, node.key, node.where, reduction, term)
        words, inner, free = (
            f"{reduction} over {node.variable.name}{_OF}{words}",
            node,
            {**free, term: free[node]},
        )
    return {words + text_of(test.left): term}


def _chart(result: Result, quantity: Quantity, views: list[View], focus: int | None) -> Chart:
    series = [result.series(term) for term in quantity.terms.values()]
    values = [
        each.values if each.labels is None else np.where(each.values < 0, np.nan, each.values)
        for each in series
    ]
    limits = sorted(limit for limit in quantity.limits if np.isfinite(limit))
    return Chart(
        list(quantity.terms), [_plot(view, values, series[0].labels, limits, focus) for view in views]
    )


def _plot(
    view: View, values: list[Floats], texts: tuple[str, ...] | None, limits: list[float], focus: int | None
) -> Plot:
    levels = _levels(view, values)
    scale = [*levels[:1], *levels[-1:], *limits] or [0.0]
    low, high = float(min(scale)), float(max(scale))
    if high / 2 == low / 2:
        low, high = low - max(1, abs(low) / 2), high + max(1, abs(high) / 2)
    at_focus = [] if focus is None else [each[focus] for each in values]
    return Plot(
        [view.line(each, low, high) for each in values],
        bands(np.any([view.anywhere(np.isnan(each)) for each in values], axis=0)),
        _axis_labels(levels, texts, limits, low, high),
        [(float(height(limit, low, high)), show(limit)) for limit in limits],
        [float(height(value, low, high)) for value in at_focus if not np.isnan(value)],
    )


def _levels(view: View, values: list[Floats]) -> Floats:
    """The finite values that the view draws, in rising order."""
    extremes = np.concatenate([extreme for each in values for extreme in view.extremes(each)])
    if np.isinf(extremes).any():  # an infinity may share a column with the largest finite value
        finite = (np.where(np.isinf(each), np.nan, each) for each in values)
        extremes = np.concatenate([extreme for each in finite for extreme in view.extremes(each)])
    return np.unique(extremes[~np.isnan(extremes)])


def _axis_labels(
    levels: Floats, texts: tuple[str, ...] | None, limits: list[float], low: float, high: float
) -> list[tuple[float, str]]:
    if texts is None:
        marked = {level: _number(level, limits, high - low) for level in [*levels[-1:], *levels[:1]]}
    else:
        marked = {level: show(texts[int(level)]) for level in levels[:: 1 + len(levels) // 20]}
    labels: list[tuple[float, str]] = []
    for level, text in marked.items():
        at = float(height(level, low, high))
        if level not in limits and all(abs(at - other) >= 1 / _MOST_LABELS - 1e-9 for other, _ in labels):
            labels.append((at, text))
    return labels


def _number(value: float, limits: list[float], extent: float) -> str:
    """Short, unless that would pass for a limit or for the other end of the scale."""
    for digits in (4, 7):
        short = float(f"{value:.{digits}g}")
        if short not in limits and abs(short - value) <= extent / 100:
            return show(short)
    return show(value)
