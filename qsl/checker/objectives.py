"""The ways in which a formula can be violated, and how near a trace came to each. A search follows these.

One margin is a poor guide: its least conjunct hides the others, and it mixes units. So the negated formula
is split into its disjuncts, the objectives: to meet any is to violate the formula. An objective is a sequence
of demands, each with a margin of its own, taken on the rows where those before it did best.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.operators import Bounds, Operators, boundwise
from qsl.checker.reals import Margins, Reals
from qsl.checker.result import Result
from qsl.checker.wording import text_of

MOST_OBJECTIVES = 64  # from one part of a formula; past that, the part is left whole
MOST_DEMANDS = 12
_SOON = 20  # rows. A truth value that changes this far away has half its margin.

Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class Demand:
    formula: core.Formula  # it must hold
    is_premise: bool = False


@dataclass(frozen=True)
class Sometime:
    """Steps that must all succeed on one row of a window."""

    window: core.Window
    past: bool
    steps: Steps


Steps = tuple[Demand | Sometime, ...]


@dataclass(frozen=True)
class Objective:
    steps: Steps
    conjunct: core.Formula  # the smallest written part of the formula that it goes against

    @property
    def premises(self) -> int:
        """How many of the first demands are premises."""
        return [*(demand.is_premise for demand in _demands(self.steps)), False].index(False)

    @property
    def text(self) -> str:
        return text_of(self.conjunct)


def objectives(root: core.Formula) -> list[Objective]:
    return _Splitter().ways(root, False)


class _Splitter:
    def __init__(self) -> None:
        self._found: dict[tuple[core.Formula, bool], list[Objective]] = {}

    def ways(self, node: core.Formula, value: bool) -> list[Objective]:
        """To give a part this value."""
        if (node, value) not in self._found:
            found = self._split(node, value)
            if not 0 < len(found) <= MOST_OBJECTIVES or any(
                len(_demands(a.steps)) > MOST_DEMANDS for a in found
            ):
                found = [Objective((Demand(node if value else core.Not(node)),), node)]
            is_blamed = node.place is not None and core.is_atom(node)
            self._found[node, value] = [
                replace(each, conjunct=node) if is_blamed or not each.conjunct.place else each
                for each in found
            ]
        return self._found[node, value]

    def _split(self, node: core.Formula, value: bool) -> list[Objective]:
        ways = self.ways
        match node:
            case core.Named(_, operand) | core.Mark(_, operand) | core.Not(operand):
                return ways(operand, value != isinstance(node, core.Not))
            case core.And(operands) | core.Or(operands) if operands:
                parts = [ways(operand, value) for operand in operands]
                return _together(node, parts) if isinstance(node, core.And) == value else [*chain(*parts)]
            case core.Implies(premise, conclusion) if value:
                return ways(premise, False) + ways(conclusion, True)
            case core.Implies(premise, conclusion):
                premises = [replace(each, steps=_as_premises(each.steps)) for each in ways(premise, True)]
                return _together(node, [premises, ways(conclusion, False)])
            case core.Iff(left, right):
                pairs = ([ways(left, side), ways(right, side == value)] for side in (True, False))
                return [each for pair in pairs for each in _together(node, pair)]
            case core.Eventually(operand, window, past) | core.Always(operand, window, past):
                inner = ways(operand, value)
                if isinstance(node, core.Eventually) == value:
                    return [replace(each, steps=(Sometime(window, past, each.steps),)) for each in inner]
                held = [_all_of((step,)) for step in inner[0].steps] if len(inner) == 1 else [_any_of(inner)]
                return [Objective(tuple(Demand(core.Always(each, window, past)) for each in held), node)]
            case core.Compare("<" | "<=" | ">" | ">=" as operator, core.Unary("abs", term), limit):
                # Each side of a band is smooth, where the distance from its middle is not.
                sides = tuple(core.Compare(operator, side, limit) for side in (term, core.Unary("neg", term)))
                return ways(core.And(sides) if "<" in operator else core.Or(sides), value)
        return []


def _together(node: core.Formula, parts: list[list[Objective]]) -> list[Objective]:
    if prod(map(len, parts)) > MOST_OBJECTIVES:
        parts = [[Objective((Demand(_any_of(part)),), node)] for part in parts]
    return [Objective(sum((each.steps for each in choice), ()), node) for choice in product(*parts)]


def _demands(steps: Steps) -> list[Demand]:
    return [each for step in steps for each in ([step] if isinstance(step, Demand) else _demands(step.steps))]


def _as_premises(steps: Steps) -> Steps:
    return tuple(
        replace(step, is_premise=True)
        if isinstance(step, Demand)
        else replace(step, steps=_as_premises(step.steps))
        for step in steps
    )


def _all_of(steps: Steps) -> core.Formula:
    return core.And(
        tuple(
            step.formula
            if isinstance(step, Demand)
            else core.Eventually(_all_of(step.steps), step.window, step.past)
            for step in steps
        )
    )


def _any_of(choices: list[Objective]) -> core.Formula:
    return core.Or(tuple(_all_of(each.steps) for each in choices))


class Gauge:
    """Margins on one trace that are above zero exactly where a formula is certain to hold.

    With `was_cut`, the trace ends only because it was stopped, so what a window misses of it is unknown.
    """

    def __init__(self, result: Result, was_cut: bool) -> None:
        evaluation = result.evaluation
        self._evaluation, self._was_cut = evaluation, was_cut
        self._operators = Operators(Reals(evaluation.rows), evaluation.timeline)
        self._margins: dict[core.Formula, Bounds[Margins]] = {}

    def margins(self, objective: Objective) -> list[float]:
        """One for each demand. If all are above zero, the objective is met."""
        found: list[float] = []
        self._follow(objective.steps, np.arange(self._evaluation.rows) == self._evaluation.start, found)
        return found

    def may_hold(self, root: core.Formula) -> bool:
        return bool(self._bounds(root).high[self._evaluation.start] > 0)

    def _follow(self, steps: Steps, rows: Rows, found: list[float]) -> Rows:
        """The rows, among these, on which the steps succeed or else come nearest to it."""
        for step in steps:
            if isinstance(step, Demand):
                margin = self._bounds(step.formula).low
                found.append(best := float(margin.max(where=rows, initial=-np.inf)))
                rows = rows & (margin > 0 if best > 0 else margin == best)
            else:
                inner = self._follow(step.steps, self._reaching(rows, step.window, not step.past), found)
                rows = rows & self._reaching(inner, step.window, step.past)
        return rows

    def _reaching(self, rows: Rows, window: core.Window, past: bool) -> Rows:
        """The rows whose window has one of these."""
        node = core.Eventually(core.Constant(True), window, past)
        return self._operators.temporal(node, rows.astype(np.float64)) > 0

    def _bounds(self, root: core.Formula) -> Bounds[Margins]:
        known = self._margins
        for node in core.upward(root, known.__contains__):
            if node in known:
                continue
            parts = [known[operand] for operand in core.operands(node)]
            if not parts:
                known[node] = self._atom(node)
            elif isinstance(node, core.Named | core.Mark):
                known[node] = parts[0]
            else:
                known[node] = self._opened(node, self._operators.apply(node, parts), parts[0])
        return known[root]

    def _atom(self, node: core.Formula) -> Bounds[Margins]:
        evaluation = self._evaluation
        is_equality = isinstance(node, core.Compare) and node.operator in ("==", "!=")

        def signed(margin: Margins, plane: NDArray[np.uint64]) -> Margins:
            holds, size = evaluation.bits.unpack(plane), np.abs(margin)
            if is_equality or len(np.unique(size)) <= 2:
                # A flag has no margin to speak of, but it can be nearer in time to its other value.
                size = np.where(np.isfinite(size) & (size > 0), size, 1.0) * _steadiness(holds)
            return np.where(holds, 1.0, -1.0) * np.maximum(size, 1e-300)

        margin, truth = evaluation.margin_bounds(node), evaluation.truth(node)
        low = signed(margin.low, truth.low)
        if truth.low is truth.high:
            return Bounds(low, low)
        is_unknown = evaluation.bits.unpack(truth.low ^ truth.high)
        return Bounds(np.where(is_unknown, -np.inf, low), np.where(is_unknown, np.inf, low))

    def _opened(self, node: core.Formula, value: Bounds[Margins], left: Bounds[Margins]) -> Bounds[Margins]:
        if not (self._was_cut and isinstance(node, core.Temporal)) or node.past:
            return value
        window = core.Window(1, 1) if isinstance(node, core.Next) else node.window
        overrun = self._evaluation.timeline.overrun(window, False)
        low, high = value.low.copy(), value.high.copy()
        rows = slice(overrun.start, overrun.stop)
        if isinstance(node, core.Until):
            waiting = boundwise(lambda plane: self._operators.temporal(core.Always(node), plane), left)
            high[rows] = np.maximum(high, waiting.high)[rows]
        if isinstance(node, core.Eventually | core.Next):
            high[rows] = np.inf
        if isinstance(node, core.Always | core.Next):
            low[rows] = -np.inf
        return Bounds(low, high) if overrun else value


def _steadiness(holds: Rows) -> Margins:
    """From near 0 beside a change of value, to 1 if there is none."""
    changes = np.concatenate([[-np.inf], np.flatnonzero(holds[1:] != holds[:-1]) + 0.5, [np.inf]])
    rows = np.arange(len(holds))
    after = np.searchsorted(changes, rows)
    steadiness: Margins = 1 - _SOON / (_SOON + np.minimum(rows - changes[after - 1], changes[after] - rows))
    return steadiness
