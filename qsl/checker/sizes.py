"""By how much a formula holds or fails: the comparison, the moment and the value that set its margin."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard, cast

import numpy as np

from qsl import core
from qsl.checker.cutting import exact_margins
from qsl.checker.evaluation import Evaluation, Value
from qsl.checker.lists.moments import through
from qsl.checker.lists.offenders import Offender, entries_on, offender, offenders, single
from qsl.checker.lists.reductions import kept
from qsl.checker.lists.scopes import EntryScope, Scope
from qsl.checker.measured import Gate, conjuncts
from qsl.checker.operators import Bounds
from qsl.checker.reals import Margins
from qsl.checker.timeline import Interval
from qsl.checker.wording import blamed, listed, quote, show, text_of
from qsl.core import drift

BLOCK = 1 << 18  # rows at a time, so that a size needs no column of its own
_USUAL_DEPTH = 4
_MOST_FLOATS = 20_000_000


@dataclass(frozen=True)
class Size:
    """The `value` that `term` had where it decided a margin. A spatial relation has only the `margin`.

    It is `partial` if missing data may hide a worse one.
    """

    term: str
    value: float | None
    limit: float | None
    margin: float
    row: int
    time: float | None
    values: dict[str, Value]
    offenders: tuple[Offender, ...]
    partial: bool
    description: str

    def __str__(self) -> str:
        return self.description


class _Point(NamedTuple):
    """A part on a row, and in a quantifier's body the entries chosen so far.

    `side` is the bound of its margin that is followed, where missing data leaves a choice.
    """

    node: core.Formula
    row: int
    side: int
    is_negated: bool = False
    entries: tuple[EntryScope, ...] = ()
    is_best: bool = False  # whether the latest window or list gave its most favourable value

    def negated(self, node: core.Formula) -> _Point:
        return self._replace(node=node, side=-self.side, is_negated=not self.is_negated)


def is_too_costly(root: core.Formula, rows: int) -> bool:
    """Truth takes a bit a row for each level of windows, but a size takes a float."""
    depths: dict[core.Formula, int] = {}
    for node in core.upward(root):
        below = max((depths[operand] for operand in core.operands(node)), default=0)
        depths[node] = below + isinstance(node, core.Windowed)
    return depths[root] > _USUAL_DEPTH and depths[root] * rows > _MOST_FLOATS


def for_sizes(evaluation: Evaluation, root: core.Formula) -> Evaluation:
    """The evaluation, on finer instants if a margin may be at its extreme within a piece of a pause.

    That of held values in one window from 0 runs one way through a pause, which spares most formulas.
    """
    if evaluation.instants is None or is_too_costly(root, evaluation.rows):
        return evaluation
    timed = [node for node in core.upward(root) if _is_timed(node)]
    is_plain = len(timed) <= 1 and not any(node.window.low for node in timed)
    if is_plain and not drift.drifting_parts(root):
        return evaluation
    return exact_margins(evaluation, core.And(tuple(conjuncts(root))))


def _is_timed(node: core.Formula) -> TypeGuard[core.Windowed]:
    return isinstance(node, core.Windowed) and not node.window.in_steps


class Sizes:
    def __init__(self, evaluation: Evaluation, root: core.Formula) -> None:
        self._root, self._is_too_costly = root, is_too_costly(root, evaluation.rows)
        self._evaluation, self._timeline = evaluation, evaluation.timeline
        self._nested: dict[core.Formula, Bounds[Margins]] = {}
        self._known: dict[_Point, float] = {}
        self._on_row: dict[int, dict[tuple[core.Formula, int], float]] = defaultdict(dict)

    def conjuncts(self, part: core.Formula) -> list[core.Formula]:
        return [] if self._is_too_costly else conjuncts(part)

    def closest_calls(self, is_open: bool) -> list[Size]:
        """One for each conjunct, the tightest first. An open verdict's come from the known rows."""
        found: dict[str, Size] = {}
        for part in self.conjuncts(self._root):
            for side in (1, -1) if is_open else (-1,):
                point = self._decisive(_Point(part, self._evaluation.start, side))
                size = point and self._size(point, "closest call", is_open)
                if size and size.margin < math.inf:
                    found.setdefault(size.description, size)
                    break
        return sorted(found.values(), key=lambda size: size.margin)

    def worst(self, part: core.Formula, row: int, is_partial: bool, context: dict[str, Value]) -> Size | None:
        """That of a conjunct which is false on the row. `context` has more values to show for that row."""
        point = self._decisive(_Point(part, row, 1))
        return point and self._size(point, "worst", is_partial, context if point.row == row else {})

    def margins(self, node: core.Formula, rows: range, side: int) -> Margins:
        """One bound of the margin, on rising rows."""
        evaluation, node = self._evaluation, self._evaluation.share(node)
        if not evaluation.is_temporal(node):
            return evaluation.margin_on(node, rows, side)
        if node not in self._nested:
            self._nested |= evaluation.nested_margins(node)
        return _bound(self._nested[node], side)[rows.start : rows.stop]

    def _over(self, point: _Point, node: core.Formula, rows: range) -> Margins:
        """The margins of an operand on rows that may run backwards."""
        if point.entries:
            scope = through(point.entries[-1], np.arange(rows.start, rows.stop, rows.step))
            return _bound(scope.margin(node), point.side)
        return self.margins(node, rows[:: rows.step], point.side)[:: rows.step]

    def _margin(self, point: _Point) -> float:
        if point not in self._known:
            if core.is_atom(point.node) or not self._evaluation.is_temporal(point.node):
                margin = self._timeless_margin(point)
            elif isinstance(inner := self._deeper(point), _Point):
                margin = self._margin(inner) * (1 if inner.is_negated == point.is_negated else -1)
            else:
                margin = inner
            self._known[point] = margin
        return self._known[point]

    def _timeless_margin(self, point: _Point) -> float:
        node = self._evaluation.share(point.node)
        if point.entries or self._evaluation.is_temporal(node):  # a relation may hide a window
            return float(self._over(point, node, range(point.row, point.row + 1))[0])
        known = self._on_row[point.row]
        if (node, point.side) not in known:  # its parts are asked for next
            known |= self._evaluation.part_margins(node, point.row)
        return known[node, point.side]

    def _decisive(self, point: _Point) -> _Point | None:
        """The atom whose margin is the point's. None if that is a gate's or an empty window's."""
        while not core.is_atom(point.node) or isinstance(point.node, core.Quantified):
            if not isinstance(inner := self._deeper(point), _Point):
                return None
            point = inner
        return None if isinstance(point.node, Gate) else point

    def _deeper(self, point: _Point) -> _Point | float:
        """The operand that sets the margin or, if there is none, the margin."""
        node = point.node
        if isinstance(node, core.Not):
            return point.negated(node.operand)
        if isinstance(node, core.Quantified):
            return self._entry(point, node)
        if isinstance(node, core.Temporal):
            return self._moment(point, node)
        parts = [point._replace(node=operand) for operand in core.operands(node)]
        signs = [-1 if isinstance(node, core.And) else 1] * len(parts)
        if isinstance(node, core.Implies):
            parts[0], signs[0] = point.negated(node.premise), -1
        scores = [
            (sign * self._margin(part), not isinstance(part.node, Gate))
            for sign, part in zip(signs, parts, strict=True)
        ]
        return parts[scores.index(max(scores))]

    def _moment(self, point: _Point, node: core.Temporal) -> _Point | float:
        is_least = isinstance(node, core.Always)
        if not (rows := self._timeline.window(node, point.row)):
            return math.inf if is_least or (isinstance(node, core.Next) and node.weak) else -math.inf
        if not isinstance(node, core.Next):
            point = point._replace(is_best=is_least == point.is_negated)
        if isinstance(node, core.Until):
            return self._end_of_wait(point, node, rows)
        found = []
        for block in (rows[first : first + BLOCK] for first in range(0, len(rows), BLOCK)):
            margins = self._passed_over(point, node, node.operand, block, is_least)
            index = int(margins.argmin() if is_least else margins.argmax())
            found.append((margins[index], block[index]))
        _, row = (min if is_least else max)(found, key=lambda each: each[0])
        return point._replace(node=node.operand, row=row)

    def _end_of_wait(self, point: _Point, node: core.Until, rows: range) -> _Point:
        # Seen from between two rows, a window in steps begins on the earlier.
        origin = min(point.row, rows[0]) if rows.step > 0 else max(point.row, rows[0])
        waiting = range(origin, rows[-1] + rows.step, rows.step)
        left = self._passed_over(point, node, node.left, waiting, True)
        right = self._passed_over(point, node, node.right, rows, False)
        before = np.append(math.inf, np.minimum.accumulate(left[:-1]))[-len(rows) :]
        best = int(np.minimum(before, right).argmax())
        if right[best] <= before[best]:
            return point._replace(node=node.right, row=rows[best])
        row = waiting[int(left[: waiting.index(rows[best])].argmin())]
        return point._replace(node=node.left, row=row, is_best=point.is_negated)

    def _passed_over(
        self, point: _Point, node: core.Temporal, operand: core.Formula, rows: range, neutral: bool
    ) -> Margins:
        """`_over`, without what was unknown before a late start."""
        margins, start = self._over(point, operand, rows), self._evaluation.start
        if not (node.past and rows[-1] < start <= point.row):
            return margins
        other = self._over(point._replace(side=-point.side), operand, rows)
        is_gap = (np.arange(rows.start, rows.stop, -1) < start) & ((margins < 0) != (other < 0))
        return np.where(is_gap, (np.maximum if neutral else np.minimum)(margins, other), margins)

    def _entry(self, point: _Point, node: core.Quantified) -> _Point | float:
        is_all = node.kind == "all"
        neutral = math.inf if is_all else -math.inf
        scope, row = self._scope(point)
        if (found := kept(entries_on(scope, node, row))) is None:
            return neutral
        margins = _bound(found.scope.margin(node.body), point.side)
        if found.is_doubted is not None and is_all == (point.side > 0):
            margins = np.where(found.is_doubted, neutral, margins)
        if margins[index := int(margins.argmin() if is_all else margins.argmax())] == neutral:
            return neutral
        return point._replace(node=node.body, entries=(*point.entries, found.scope.only([index])))

    def _scope(self, point: _Point) -> tuple[Scope, int]:
        if not point.entries:
            return self._evaluation.lists.whole, point.row
        entry = point.entries[-1]
        return entry if entry.instants[0] == point.row else through(entry, np.array([point.row])), 0

    def _value(self, point: _Point, term: core.Term) -> Value:
        if point.entries:
            return single(self._scope(point)[0].series(term))
        return self._evaluation.value(term, point.row)

    def _size(
        self, point: _Point, label: str, is_partial: bool, context: dict[str, Value] | None = None
    ) -> Size | None:
        node, timeline = point.node, self._timeline
        margin = self._margin(point) * (-1 if point.is_negated else 1) + 0.0
        sides = _sides(node)
        numbers = [self._value(point, side) for side in sides]
        if not all(isinstance(number, float) for number in numbers) or not (sides or math.isfinite(margin)):
            return None
        if isinstance(node, core.Compare) and node.operator in ("==", "!=") and not margin:
            return None
        value, limit = cast("list[float]", numbers) or (None, None)
        values = {text_of(side): number for side, number in zip(sides, numbers, strict=True) if _varies(side)}
        scope, row = self._scope(point)
        entries = [*point.entries, *(entry for _, entry in offenders(scope, node, row))]
        row = timeline.rows - 1 if _is_of_the_whole_log(node) else point.row
        size = Size(
            term=text_of(sides[0] if sides else node),
            value=value,
            limit=limit,
            margin=margin,
            row=timeline.log_row(row),
            time=timeline.seconds(row),
            values=values | (context or {}),
            offenders=tuple(map(offender, entries)),
            partial=is_partial,
            description="",
        )
        return replace(size, description=_described(size, point, "best" if point.is_best else label))


def _bound(bounds: Bounds[Margins], side: int) -> Margins:
    return bounds.low if side < 0 else bounds.high


def _varies(term: core.Term) -> bool:
    return any(isinstance(part, core.Signal | core.History) for part in core.walk(term))


def _sides(node: core.Formula) -> tuple[core.Term, ...]:
    """The term that a comparison limits, and its limit; nothing if the user wrote no such term."""
    if not isinstance(node, core.Compare):
        return ()
    term, limit = (node.left, node.right) if _varies(node.left) else (node.right, node.left)
    return (term, limit) if term.place or isinstance(term, core.Signal | core.Member) else ()


def _is_of_the_whole_log(node: core.Formula) -> bool:
    varying = list(filter(_varies, _sides(node)))
    return bool(varying) and all(isinstance(side, core.AtEnd) for side in varying)


def _described(size: Size, point: _Point, label: str) -> str:
    when = Interval(size.row, size.row, size.time, size.time)
    details = [listed(size.values)] if size.values else []
    if size.value is None:
        truth = "true" if (size.margin > 0) != point.is_negated else "false"
        state = f"{truth} by {show(abs(size.margin))}" if size.margin else "on its boundary"
        details.insert(0, f"{quote(point.node)} is {state}")
    known = " of what is known," if size.partial else ""
    moment = "" if _is_of_the_whole_log(point.node) else f"{known} {when}"
    return f"{label}{moment}{blamed(size.offenders)}: {', '.join(details)}"
