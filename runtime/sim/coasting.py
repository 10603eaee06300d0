"""What counts of the coast, in which a simulator runs on after its program with every actuator at rest.

A cart that rolls into a wall has failed. A heater's room that cools, or a pendulum that falls, has not.
What tells them apart is the same scene left alone, with no program at all:

1. A condition that holds there all the time, like `gap > 0`, must hold through the whole coast.
2. Any other, like `temperature > 19`, needs the program. Its signals count only for their momentum.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsl import core
from qsl.checker import Result

Columns: TypeAlias = Mapping[str, Any]  # as a `Table` has them: arrays of numbers, and lists of text

_STILL = 1e-3  # the share of its whole coast that a signal at rest may still move in a second
_RUN_UP = 4  # ticks, on each of which a signal with momentum went further than ever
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


def _momentum(column: Any, end: int) -> Any:
    """Held from row `end`, unless it was breaking new ground then, and carries on without speeding up."""
    if end == 0:
        return held(column, end)
    values = np.array(column)
    with np.errstate(invalid="ignore", over="ignore"):
        direction = np.sign(values[end] - values[end - 1])
        progress = direction * (values - values[end])
        gains = np.diff(np.fmax.accumulate(progress[: end + 1]))[-_RUN_UP:]
        reach = _SPEEDING * gains.max() * np.arange(len(values) - end)
    if not (gains > 0).all() or (progress[end:] > reach).any():
        return held(column, end)
    values[end:] = direction * np.fmax.accumulate(direction * values[end:])
    return values


def by_momentum(columns: Columns, left_alone: Columns, names: Collection[str], end: int) -> dict[str, Any]:
    """The named signals, as far as momentum takes them after row `end`."""
    moving = {name: _momentum(column, end) for name, column in columns.items() if not _is_flag(column)}
    flags = (name for name in names if name not in moving)
    stuck = [flag for flag in flags if not _is_tripped(flag, columns[flag], moving, left_alone, end)]
    found = {name: moving[name] for name in names if name in moving}
    return found | {flag: held(columns[flag], end) for flag in stuck}


def _is_tripped(flag: str, column: Any, moving: Columns, left_alone: Columns, end: int) -> bool:
    """Whether a flag changes as a signal with momentum passes where it changes with no program."""
    row = _first_change(column, end)
    if row is None:
        return False
    row_alone = _first_change(left_alone[flag], 0)
    for name, values in moving.items():
        step = values[row - 1 : row + 1]
        step_alone = left_alone[name][row_alone - 1 : row_alone + 1] if row_alone else step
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
    values: NDArray[np.float64] = np.asarray(column)
    return float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))
