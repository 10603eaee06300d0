"""What counts of the coast, in which a simulator runs on after its program with every actuator at rest.

A cart that rolls into a wall has failed. A heater's room that cools, or a pendulum that falls, has not.
What tells them apart is the same scene left alone, with no program at all:

1. A condition that holds there all the time, like `gap > 0`, must hold through the whole coast.
   It must hold after the slightest nudge too, or a pole that starts exactly upright would have to stay so.
2. Any other, like `temperature > 19`, needs the program. Its signals count only for their momentum.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsl import core
from qsl.checker import Result

Columns: TypeAlias = Mapping[str, Any]  # as a `Table` has them: arrays of numbers, and lists of text
Values: TypeAlias = NDArray[np.float64]

_STILL = 1e-3  # the share of its whole coast that a signal at rest may still move
_NEAR = 0.1  # the share of its whole coast by which a signal may miss where it goes with no program
_CLEAR = 1.5  # times a signal's roughness. A greater change is motion.
_RUN_UP = 4  # steps, all one way, that a signal with momentum made before the end
_SPEEDING = 2.0  # times its last speed. A signal that goes faster is being pushed by something.


def is_still(columns: Columns, ticks: int) -> bool:
    """Whether every number of a coast has all but stopped changing over its last so many ticks."""
    for column in columns.values():
        if not isinstance(column, list) and _spread(column[-ticks - 1 :]) > _STILL * _spread(column):
            return False
    return True


def held(column: Any, end: int, rows: int = 0) -> Any:
    """With its value on row `end` for all later rows, up to its own length or else to `rows`."""
    return column[: end + 1] + column[end : end + 1] * ((rows or len(column)) - end - 1)


def drifting(column: Any, alone: Any, end: int) -> Any:
    """Held from row `end`, or from where it ceases to change just as it does with no program."""
    if isinstance(column, list):
        return column if column == alone else held(column, end)
    with np.errstate(invalid="ignore", over="ignore"):
        is_alike = np.isclose(np.diff(column[end:]), np.diff(alone[end:]), atol=0, equal_nan=True)
    return column if is_alike.all() else held(column, end + int(is_alike.argmin()))


class _Motion(NamedTuple):
    """A signal around the program's end, with the sign that makes its last step a rise."""

    direction: int
    before: Values
    after: Values

    @staticmethod
    def of(values: Values, end: int, rows: int) -> _Motion:
        """Each of its steps is between the means of so many rows."""
        before, after = _means(values[end::-1], rows)[::-1], _means(values[end + 1 :], rows)
        direction = 1 if before[-1] > before[-2] else -1
        return _Motion(direction, direction * before, direction * after)

    def carries_on(self) -> bool:
        """Whether it was moving steadily, and does not speed up."""
        steps = np.diff(self.before)[-_RUN_UP:]
        reach = self.before[-1] + _SPEEDING * steps[-1] * np.arange(1, len(self.after) + 1)
        return bool((steps > 0).all() and not (self.after > reach).any())

    def is_further_than_ever(self) -> bool:
        return bool((np.diff(np.fmax.accumulate(self.before))[-_RUN_UP:] > 0).all())

    def rolls_elsewhere(self, alone: Values) -> bool:
        """Whether it rolls out, but not towards where it goes with no program, as a cooling room does."""
        steps = np.diff(self.after, prepend=self.before[-1])
        if not len(steps) or steps[0] <= 0 or (steps > _SPEEDING * steps[0]).any():
            return False
        furthest = np.fmax.reduce(self.after)
        travel, left = furthest - self.before[-1], np.fmax.reduce(self.direction * alone) - furthest
        has_stopped = _spread(self.after[-len(steps) // 30 - 1 :]) <= _STILL * travel
        return bool(left < -_NEAR * travel or (left > _NEAR * travel and has_stopped))


def _momentum(column: Any, alone: Any, end: int) -> Any:
    """Held from row `end`, unless momentum takes it further."""
    values = np.array(column)
    with np.errstate(invalid="ignore", over="ignore"):
        if direction := _direction_of_momentum(values, np.array(alone), end):
            values[end:] = direction * np.fmax.accumulate(direction * values[end:])
            return values
    return held(column, end)


def _direction_of_momentum(values: Values, alone: Values, end: int) -> int:
    """1, -1, or 0 for none."""
    if end == 0:
        return 0
    motion = _Motion.of(values, end, rows=1)
    if motion.carries_on() and motion.is_further_than_ever():
        return motion.direction
    if rows := _rows_to_show_motion(values[end:]):
        motion = _Motion.of(values, end, min(rows, (end + 1) // 2))
        if motion.carries_on() and (motion.is_further_than_ever() or motion.rolls_elsewhere(alone)):
            return motion.direction
    return 0


def _rows_to_show_motion(coast: Values) -> int:
    """Noise, rounding or a slow sensor hides motion from one row to the next. With 0, none ever shows."""
    with np.errstate(invalid="ignore", over="ignore"):
        roughness = np.fmax.reduce(np.abs(np.diff(coast, 2)), initial=0)
        return int(np.argmax(np.abs(coast - coast[0]) > _CLEAR * roughness))


def _means(values: Values, rows: int) -> Values:
    """Of each block of so many rows. The last may be shorter."""
    starts = np.arange(0, len(values), rows)
    means: Values = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    return means


def by_momentum(columns: Columns, left_alone: Columns, names: Collection[str], end: int) -> dict[str, Any]:
    """The named signals, as far as momentum takes them after row `end`."""
    numbers = (name for name, column in columns.items() if not _is_flag(column))
    moving = {name: _momentum(columns[name], left_alone[name], end) for name in numbers}
    flags = (name for name in names if name not in moving)
    stuck = [flag for flag in flags if not _is_tripped(flag, columns, moving, left_alone, end)]
    found = {name: moving[name] for name in names if name in moving}
    return found | {flag: held(columns[flag], end) for flag in stuck}


def _is_tripped(flag: str, columns: Columns, moving: Columns, left_alone: Columns, end: int) -> bool:
    """Whether a flag changes as a signal with momentum passes where it changes with no program."""
    row = _first_change(columns[flag], end)
    if row is None:
        return False
    row_alone = _first_change(left_alone[flag], 0)
    for name, values in moving.items():
        rows = max(1, _rows_to_show_motion(np.array(columns[name][end:])))
        step = step_alone = values[max(end, row - rows) : row + rows]
        if row_alone:
            step_alone = left_alone[name][max(0, row_alone - rows) : row_alone + rows]
        if min(step) < max(step) and min(step) <= max(step_alone) and min(step_alone) <= max(step):
            return True
    return False


def _first_change(column: Any, start: int) -> int | None:
    return next((row for row in range(start + 1, len(column)) if column[row] != column[start]), None)


def _is_flag(column: Any) -> bool:
    return isinstance(column, list) or set(column) <= {0, 1}


def controlled_signals(left_alone: Result, plant: frozenset[str]) -> frozenset[str]:
    """Those that a formula's lasting conditions read, where the plant does not meet them by itself."""

    @cache
    def within(node: core.Formula, wanted: bool, scope: Literal["start", "once", "always"]) -> frozenset[str]:
        """`scope` says when the part must have the wanted value."""
        if core.is_atom(node):
            read = signals_read(node)
            is_met = read <= plant and not left_alone.mask(not wanted, node).any()
            # What only has to happen once cannot be undone by the coast.
            return frozenset() if is_met or scope == "once" else read
        match node:
            case core.Not(operand):
                return within(operand, not wanted, scope)
            case core.Implies(premise, conclusion):
                found = within(conclusion, wanted, scope)
                return found | within(premise, not wanted, scope) if found or not wanted else found
            case core.Iff():
                return signals_read(node)
            case core.Always(past=False) | core.Eventually(past=False) if scope != "always":
                scope = "always" if isinstance(node, core.Always) == wanted else "once"
        return frozenset().union(*(within(operand, wanted, scope) for operand in core.operands(node)))

    return within(left_alone.bound.root, True, "start") & plant


def signals_read(formula: core.Formula) -> frozenset[str]:
    return frozenset(str(signal.channel) for signal in core.signals(formula))


def _spread(column: ArrayLike) -> float:
    values: Values = np.asarray(column)
    return float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))
