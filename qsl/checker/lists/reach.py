"""How much of the log must be looked at to follow an identity through a part of a formula."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qsl import core
from qsl.checker.timeline import Timeline
from qsl.core import timing
from qsl.traces.series import Integers

# A rate is held from one sample, and looks back to another; a window may end between two frames.
_SPARE_FRAMES = 2


@dataclass(frozen=True)
class Distance:
    microseconds: int = 0
    steps: int = 0

    def __or__(self, other: Distance) -> Distance:
        return Distance(max(self.microseconds, other.microseconds), max(self.steps, other.steps))


@dataclass(frozen=True)
class Reach:
    """Up to `depth` operators within one another, none of whose bounds go further than `back` or `ahead`."""

    depth: int = 0
    back: Distance = Distance()
    ahead: Distance = Distance()
    remembers: bool = False  # some part looks back without bound
    foresees: bool = False
    needs_start: bool = False  # a part looks back without bound at one that looks ahead so
    needs_end: bool = False

    @property
    def is_bounded(self) -> bool:
        return not (self.remembers or self.foresees)


def is_unbounded(node: core.Temporal | core.History) -> bool:
    return timing.reach(node) is None


def _distance(node: core.Temporal | core.History) -> Distance:
    if isinstance(node, core.Windowed):
        span = core.Span(node.window.high or node.window.low, node.window.in_steps)
    elif isinstance(node, core.Ago | core.Count | core.Frequency | core.Over | core.Rate) and node.span:
        span = node.span
    else:
        return Distance()
    return Distance(0, span.length) if span.in_steps else Distance(span.length, 0)


def reach_of(parts: Iterable[core.Node]) -> Reach:
    """That of the last of `parts`: those that depend on the identity, each after its children."""
    found: dict[core.Node, Reach] = {}
    for node in parts:
        reach = Reach()
        for inner in filter(None, map(found.get, node.children)):
            reach = _both(reach, inner)
        found[node] = _around(node, reach) if isinstance(node, core.Temporal | core.History) else reach
    return found[node]


def _both(one: Reach, other: Reach) -> Reach:
    return Reach(
        max(one.depth, other.depth),
        one.back | other.back,
        one.ahead | other.ahead,
        one.remembers or other.remembers,
        one.foresees or other.foresees,
        one.needs_start or other.needs_start,
        one.needs_end or other.needs_end,
    )


def _around(node: core.Temporal | core.History, inner: Reach) -> Reach:
    depth, distance, endless = inner.depth + 1, _distance(node), is_unbounded(node)
    if isinstance(node, core.History) or node.past:
        own = Reach(depth, back=distance, remembers=endless, needs_start=endless and inner.foresees)
    else:
        own = Reach(depth, ahead=distance, foresees=endless, needs_end=endless and inner.remembers)
    return _both(own, inner)


def widened(reach: Reach, timeline: Timeline, frames: list[Integers]) -> tuple[Integers, Integers]:
    """For each instant, the first and the last that its value depends on or, if unbounded, can affect.

    Steps are taken in the lists' frames, which are never closer than rows.
    """
    back, ahead = (reach.back, reach.ahead) if reach.is_bounded else [reach.back | reach.ahead] * 2
    lows = highs = np.arange(timeline.rows)
    times, last = timeline.times, timeline.rows - 1
    for _ in range(reach.depth):
        if back.microseconds:
            lows = np.searchsorted(times, times[lows] - min(back.microseconds, timeline.extent(False)))
        if ahead.microseconds:
            highs = (
                np.searchsorted(
                    times, times[highs] + min(ahead.microseconds, timeline.extent(False)), "right"
                )
                - 1
            )
        lows = np.min([_stepped(own, lows, -back.steps - _SPARE_FRAMES, last) for own in frames], axis=0)
        highs = np.max([_stepped(own, highs, ahead.steps + _SPARE_FRAMES, last) for own in frames], axis=0)
    return lows, highs


def _stepped(frames: Integers, instants: Integers, steps: int, last: int) -> Integers:
    reached = np.searchsorted(frames, instants, "right") - 1 + max(min(steps, len(frames)), -len(frames))
    found: Integers = np.append(frames, last)[reached.clip(0, len(frames))]
    return found
