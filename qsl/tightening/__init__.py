"""The tightest value of a constant at which a formula holds on a log.

The value is always one at which the checker was run and the formula held. Margins only suggest where to look.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from qsl import core
from qsl.checker import Interval, Result, check
from qsl.checker.vacuity import judged_too_soon, running_totals
from qsl.errors import Error
from qsl.language.durations import SECONDS
from qsl.tightening.direction import direction
from qsl.tightening.knob import Knob, NotMonotone
from qsl.tightening.search import Bracket, Scale
from qsl.traces import Log, Trace

__all__ = ["Knob", "NotMonotone", "Threshold", "threshold"]

_MOST_GUESSES = 6


@dataclass(frozen=True)
class Threshold:
    """`value` is None if the formula holds at no value, or if `is_free`: it holds at every one.

    `row`, `time` and `reason` tell what goes wrong at the next tighter value or, with none, at the loosest.
    """

    trace: str
    direction: int  # 1 if greater values are looser, -1 if tighter, 0 if the constant plays no part
    value: float | None = None
    is_free: bool = False
    is_unknown: bool = False  # missing data stands in the way, and no violation
    row: int | None = None
    time: float | None = None
    reason: str = ""
    notes: tuple[str, ...] = ()
    may_turn_unknown: bool = False  # at a looser value, whose span takes in a gap

    @property
    def looseness(self) -> float:
        if self.value is None:
            return -math.inf if self.is_free else math.inf
        return self.value * self.direction


def threshold(knob: Knob, log: Log) -> Threshold:
    """Raises NotMonotone."""
    bound = knob.bound(knob.value, log.names)  # its mistakes are the user's, unlike those at other values
    if parts := running_totals(bound.root):
        raise Error(judged_too_soon(parts[0]), parts[0].place)
    root, tracer = knob.traced(log.names)
    way = direction(root, knob.name)
    scale = Scale(way or 1, _ticks(knob.unit, tracer.units))
    trials = _Trials(knob, log, scale)
    bracket = Bracket(trials.passes, scale.limit)
    if not way:
        trials.passes(trials.start)
    elif scale.ticks:
        bracket.close(trials.start, max(abs(trials.start) // 2, 1))
    else:
        bracket.close(_guess(trials, bracket, scale), 1)
    found = Threshold(log.name, way, may_turn_unknown=tracer.has_span)
    if trials.failed is not None:
        found = _explained(found, trials.failed, is_limit=not tracer.units)
    if trials.held is None:
        return found
    found = replace(found, notes=trials.held.doubts)
    if tracer.units and trials.failed is not None and (reached := _goal_reached(trials.held)):
        found = replace(found, row=reached.start, time=reached.start_time)
    if not way or trials.tightest == -scale.limit:
        return replace(found, is_free=True)
    return replace(found, value=scale.value(trials.tightest))


def _ticks(own: str | None, units: set[str]) -> float | None:
    """Windows are whole steps or microseconds."""
    if own == "steps" or units - SECONDS.keys():
        return 1
    return max((round(SECONDS[own or unit] * 1e6) for unit in units), default=None)


class _Trials:
    """Checks the formula at one value after another, and keeps the latest pass and the latest failure."""

    def __init__(self, knob: Knob, log: Log, scale: Scale) -> None:
        self._knob, self._log, self._scale = knob, log, scale
        self._traces: dict[tuple[object, ...], Trace] = {}
        self.start = self.tightest = scale.position(knob.value)
        self.held: Result | None = None
        self.failed: Result | None = None

    def passes(self, position: int) -> bool:
        try:
            bound = self._knob.bound(self._scale.value(position), self._log.names)
        except Error:  # such as a negative duration: the search turns back from either end
            return position > self.start
        channels = tuple(signal.channel for signal in core.signals(bound.root))
        if channels not in self._traces:
            self._traces[channels] = self._log.read(channels)
        result = check(bound, self._traces[channels])
        if result.holds:
            self.held, self.tightest = result, position
        else:
            self.failed = result
        return bool(result.holds)


def _guess(trials: _Trials, bracket: Bracket, scale: Scale) -> int:
    """Follows the margin to zero, by the secant method."""
    position, slope = trials.start, float(scale.direction)
    last_value = last_margin = None
    for _ in range(_MOST_GUESSES):
        result = trials.held if bracket.probe(position) else trials.failed
        size = None if result is None else result.size
        if size is None or not size.margin or not math.isfinite(size.margin):
            break
        value = scale.value(position)
        if last_value is not None and last_margin is not None and size.margin != last_margin:
            slope = (size.margin - last_margin) / (value - last_value)
        if not slope or not bracket.is_open(closer := scale.position(value - size.margin / slope)):
            break
        position, last_value, last_margin = closer, value, size.margin
    return position


def _goal_reached(result: Result) -> Interval | None:
    """A lone deadline is violated at the log's start, but is set by when its goal comes."""
    node = result.bound.root
    while isinstance(node, core.Named | core.Mark):
        node = node.operand
    if not isinstance(node, core.Eventually | core.Until) or node.past or node.window.low:
        return None
    return next(iter(result.where(True, core.as_until(node)[1])), None)


def _explained(found: Threshold, result: Result, is_limit: bool) -> Threshold:
    if gap := result.unknown:
        return replace(found, is_unknown=True, row=gap.row, time=gap.time, reason=str(gap))
    violation = result.violations[0]
    moment = (is_limit and violation.worst) or violation
    return replace(found, row=moment.row, time=moment.time, reason=str(violation))
