"""Why a formula fails: when, which part of it, and the values there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.bits import runs
from qsl.checker.evaluation import Evaluation, Value
from qsl.checker.lists.offenders import Offender, deciding_moment, offender, offenders, outermost, single
from qsl.checker.lists.scopes import EntryScope
from qsl.checker.ranking import Depths, Ranking
from qsl.checker.sizes import Size, Sizes
from qsl.checker.timeline import Interval
from qsl.checker.wording import blamed, listed, quote, show, text_of
from qsl.core.channels import Ragged, Reports, spelled
from qsl.errors import Place
from qsl.traces.pace import LATE_START

_COMPUTED = core.Unary | core.Binary | core.If | core.Number | core.Aggregate | core.Entries | core.History


@dataclass(frozen=True)
class Violation(Interval):
    """A stretch of rows that breaks a formula. `part` is at fault for its first row, on `row`.

    `offenders` are the entries of lists that account for it there, outermost first. `worst` is the size
    of the whole stretch, if what fails compares numbers.
    """

    part: str
    row: int
    time: float | None
    values: dict[str, Value]
    description: str
    place: Place | None = field(repr=False, compare=False)
    offenders: tuple[Offender, ...] = ()
    worst: Size | None = None

    def __str__(self) -> str:
        details = [listed(self.values)]
        if worst := self.worst:
            is_instant = (
                self.start == self.end == worst.row and self.start_time == self.end_time == worst.time
            )
            if not (is_instant and worst.term in self.values):
                # The same values from the first row would read as a near miss.
                details = (
                    [str(worst)] if worst.values.keys() >= self.values.keys() else [*details, str(worst)]
                )
        return "\n  ".join(filter(None, [self.description, *details]))


@dataclass(frozen=True)
class _Suspect:
    """A part with the wrong value on a row. `context` has the parts that made its value matter."""

    node: core.Formula
    row: int
    remark: str = ""
    context: tuple[tuple[core.Formula, int], ...] = ()


class _Demand(NamedTuple):
    """What a formula asks for and does not get, and the first and last row of each violation of it."""

    suspect: _Suspect
    rows: NDArray[np.int64]
    judged: range  # the window in which those are runs, if they are

    def at(self, run: int) -> _Suspect:
        return replace(self.suspect, row=int(self.rows[run, 0])) if self.judged else self.suspect


def violation_rows(evaluation: Evaluation, root: core.Formula) -> NDArray[np.int64]:
    """The `start` and `end` of every violation, in no order."""
    demands = _Blame(evaluation).demands(root)
    return np.concatenate([rows for _, rows, _ in demands])


class Violations:
    """One for each run of rows that breaks an `always`, and one for any other false conjunct.

    The worst come first. Those with no size come last, and equals in order of time.
    """

    def __init__(self, evaluation: Evaluation, root: core.Formula) -> None:
        self._evaluation, self._blame, self._sizes = evaluation, _Blame(evaluation), Sizes(evaluation, root)
        self._demands = [demand for demand in self._blame.demands(root) if len(demand.rows)]
        self._ends = np.cumsum([len(demand.rows) for demand in self._demands])
        self._starts = _joined([demand.rows[:, 0] for demand in self._demands])

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def onset(self) -> str:
        """When the earliest begins."""
        return self._evaluation.timeline.describe(int(self._starts.min()))

    @cached_property
    def _depths(self) -> list[Depths]:
        depths = []
        for suspect, rows, judged in self._demands:
            runs = rows if judged else np.array([[suspect.row, suspect.row]])
            is_true = self._evaluation.verdict(suspect.node, int(runs[0, 0]))
            depths.append(Depths(self._sizes, core.Not(suspect.node) if is_true else suspect.node, runs))
        return depths

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(_joined([each.margins for each in self._depths]), self._starts)

    def _located(self, position: int) -> tuple[int, int]:
        index = self._ranking[position]
        owner = int(np.searchsorted(self._ends, index, "right"))
        return owner, index - int(self._ends[owner]) + len(self._demands[owner].rows)

    def ranked(self, position: int) -> Violation:
        owner, run = self._located(position)
        demand = self._demands[owner]
        suspect, (first, last) = demand.at(run), demand.rows[run].tolist()
        violation = self._blame.violation(suspect, first, last)
        if (bottom := self._depths[owner].bottom(run)) is None:
            return violation
        part, row = bottom
        there = (
            violation if row == suspect.row else self._blame.violation(replace(suspect, row=row), row, row)
        )
        return replace(violation, worst=self._sizes.worst(part, row, self._has_gaps(demand), there.values))

    def _has_gaps(self, demand: _Demand) -> bool:
        """A late start is none."""
        evaluation, node = self._evaluation, demand.suspect.node
        timeline, rows = evaluation.timeline, demand.judged[:: demand.judged.step]
        if rows and rows.start == 0:
            known = (evaluation.seek(node, value, rows) for value in (True, False))
            first = min(row for row in known if row is not None)
            if timeline.is_timed and timeline.times[first] - timeline.times[0] <= LATE_START:
                rows = rows[first:]
        return evaluation.seek(node, None, rows) is not None


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """There is mostly one, and it may be as long as the log."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


class _Blame:
    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation, self._timeline = evaluation, evaluation.timeline

    def demands(self, root: core.Formula) -> Iterator[_Demand]:
        evaluation = self._evaluation
        stack, seen = [_Suspect(root, evaluation.start)], set()
        while stack:
            suspect = stack.pop()
            node, row = suspect.node, suspect.row
            if not isinstance(node, core.Named | core.Mark):
                if (key := (evaluation.share(node), row)) in seen:
                    continue
                seen.add(key)
            value = evaluation.verdict(node, row)
            if isinstance(node, core.Eventually if value else core.Always):
                rows = self._timeline.window(cast(core.Temporal, node), row)
                within = evaluation.bits.between(min(rows[0], rows[-1]), max(rows[0], rows[-1]) + 1)
                operand = core.operands(node)[0]
                yield _Demand(
                    replace(suspect, node=operand), runs(evaluation.where(operand, value) & within), rows
                )
            elif isinstance(node, core.Or if value else core.And):
                culprits = [part for part in core.operands(node) if evaluation.verdict(part, row) is value]
                stack += [replace(suspect, node=part) for part in reversed(culprits)]
            elif (deeper := self._deeper(suspect)) and (deeper.node.place or not node.place):
                stack.append(deeper)
            else:
                culprit = self._culprit(suspect)
                rows = self._searched(culprit) or range(culprit.row, culprit.row + 1)
                yield _Demand(suspect, np.array([sorted((rows[0], rows[-1]))]), range(0))

    def violation(self, suspect: _Suspect, first: int, last: int) -> Violation:
        timeline, culprit = self._timeline, self._culprit(suspect)
        values = self._values(culprit.node, culprit.row)
        for node, row in culprit.context:
            suffix = self._elsewhere(row, culprit.row)
            values |= {name + suffix: value for name, value in self._values(node, row).items()}
        found = self._offenders(culprit)
        named = tuple(offender(entry) for _, entry in found)
        for quantifier, entry in found:
            values = self._entry_values(quantifier, entry) | values
        reason = self._reason(culprit, first, last)
        return Violation(
            **vars(timeline.interval(first, last)),
            part=text_of(culprit.node),
            row=timeline.log_row(culprit.row),
            time=timeline.seconds(culprit.row),
            values=values,
            description=f"{timeline.describe(first, last)}: {reason}{blamed(named)}",
            place=culprit.node.place,
            offenders=named,
        )

    def _elsewhere(self, row: int, shown: int) -> str:
        """What to add to the name of a value from `row`, in a list of those on the row `shown`."""
        log_row = self._timeline.log_row
        return "" if log_row(row) == log_row(shown) else f" at row {log_row(row)}"

    def _offenders(self, culprit: _Suspect) -> list[tuple[core.Quantifier, EntryScope]]:
        parts = [(culprit.node, culprit.row), *culprit.context]
        quantifiers = [(quantifier, row) for node, row in parts for quantifier in outermost(node)]
        return [
            found for node, row in quantifiers for found in offenders(self._evaluation.lists.whole, node, row)
        ]

    def _entry_values(self, node: core.Quantifier, entry: EntryScope) -> dict[str, Value]:
        """What the body computes for an offender, and then the fields that it reads."""
        free = self._evaluation.lists.free
        parts = [
            part for part in core.walk(node) if node.variable in free(part) and free(part) <= entry.variables
        ]
        sides = (side for part in parts if isinstance(part, core.Compare) for side in (part.left, part.right))
        terms: dict[str, core.Term] = {
            text_of(side): side
            for side in sides
            if side.place and free(side) and not isinstance(side, core.Member)
        }
        for part in parts:
            if isinstance(part, core.Member):
                terms[_spelled(part, entry)] = part
        moment = deciding_moment(entry, node.body) if isinstance(node, core.Quantified) else entry
        suffix = self._elsewhere(int(moment.instants[0]), int(entry.instants[0]))
        return {name + suffix: single(moment.series(term)) for name, term in terms.items()}

    def _culprit(self, suspect: _Suspect) -> _Suspect:
        """The deepest part, of those that the user wrote, that alone accounts for the suspect's value."""
        culprit = suspect
        while deeper := self._deeper(suspect):
            suspect = deeper
            if suspect.node.place or not culprit.node.place:
                culprit = suspect
        return culprit

    def _deeper(self, suspect: _Suspect) -> _Suspect | None:
        evaluation, node, row = self._evaluation, suspect.node, suspect.row
        if core.is_atom(node):
            return None
        value = evaluation.verdict(node, row)
        match node:
            case core.Named(_, operand) | core.Mark(_, operand) | core.Not(operand):
                return replace(suspect, node=operand)
            case core.And(parts) | core.Or(parts):
                # Where every operand shares the blame, only a spelled-out `weak_until` has one to look into.
                if parts and (value is isinstance(node, core.Or) or parts[0].place in (None, node.place)):
                    return replace(
                        suspect, node=next(p for p in parts if evaluation.verdict(p, row) is value)
                    )
            case core.Implies(premise, conclusion):
                if evaluation.verdict(premise, row) is False:
                    return replace(suspect, node=premise)
                return replace(suspect, node=conclusion, context=(*suspect.context, (premise, row)))
            case core.Until() if not value:
                return self._broken_wait(suspect, node)
            case core.Next(goal) | core.Eventually(goal) | core.Always(goal) | core.Until(_, goal):
                if not self._searched(suspect):
                    found = evaluation.seek(goal, value, self._timeline.window(node, row))
                    return None if found is None else _Suspect(goal, found, "", suspect.context)
        return None

    def _broken_wait(self, suspect: _Suspect, node: core.Until) -> _Suspect | None:
        """The left side of a false `until`, on the row where it gave out, if it did."""
        window = self._timeline.window(node, suspect.row)
        waiting = range(suspect.row, window[-1] if window else window.start, window.step)
        if (broken := self._evaluation.seek(node.left, False, waiting)) is None:
            return None
        goal = quote(node.right)
        remark = f", with no {goal} since" if node.past else f", before {goal} holds"
        return _Suspect(node.left, broken, remark, (*suspect.context, (node.right, broken)))

    def _searched(self, suspect: _Suspect) -> range | None:
        """The window, if the suspect's value comes from finding nothing in it."""
        node = suspect.node
        if not isinstance(node, core.Windowed):
            return None
        if self._evaluation.verdict(node, suspect.row) is not isinstance(node, core.Always):
            return None
        return self._timeline.window(node, suspect.row)

    def _reason(self, culprit: _Suspect, first: int, last: int) -> str:
        timeline, node, row = self._timeline, culprit.node, culprit.row
        value = self._evaluation.verdict(node, row)
        claim = f"{quote(node)} is {'true' if value else 'false'}"
        claim += ("" if row == first else f" {timeline.describe(row)}") + culprit.remark
        if not isinstance(node, core.Temporal):
            return claim
        window = timeline.window(node, row)
        if isinstance(node, core.Next) and not window:
            return f"{claim}, as there is no {'earlier' if node.past else 'later'} row"
        if isinstance(node, core.Next) or self._searched(culprit) is None:
            return claim
        cut = f"the trace's {'start' if node.past else 'end'}"
        is_cut = row in timeline.overrun(node.window, node.past)
        if not window:
            return f"{claim}, as its window {f'lies beyond {cut}' if is_cut else 'has no row'}"
        goal, ends = core.operands(node)[-1], sorted((window[0], window[-1]))
        covered = timeline.describe_window(node, row)
        when = "" if covered == timeline.describe(first, last) else f" {covered}"
        never = f"{quote(goal)} {'always' if value else 'never'} holds{when}"
        if is_cut:
            never += f", where {cut} cuts the window short"
        return f"{claim}, as {never}{self._ranges(goal, *ends)}"

    def _ranges(self, goal: core.Formula, first: int, last: int) -> str:
        """How far the signals moved while nothing was found."""
        ranges = []
        for signal in core.signals(goal)[:3]:
            series = self._evaluation.series(signal)
            if series.labels is not None or isinstance(signal.channel, Ragged):
                continue
            values = series.values[first : last + 1]
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if not np.isnan(low):
                extent = f"at {show(low)}" if low == high else f"between {show(low)} and {show(high)}"
                ranges.append(f"{signal.channel} stays {extent}")
        return f" ({', '.join(ranges)})" if ranges else ""

    def _values(self, node: core.Formula, row: int) -> dict[str, Value]:
        """What the user's own comparisons compute, and then every signal read."""
        terms: dict[str, core.Term] = {}
        for atom in core.upward(node, core.is_atom):
            if isinstance(atom, core.Compare):
                for side in (atom.left, atom.right):
                    if side.place and isinstance(side, _COMPUTED):
                        terms[text_of(side)] = side
        for signal in _read_on_the_row(node):
            if not isinstance(signal.channel, Reports | Ragged):  # a whole topic or list has no value to show
                terms.setdefault(str(signal.channel), signal)
        return {name: self._evaluation.value(term, row) for name, term in terms.items()}


def _read_on_the_row(node: core.Formula) -> list[core.Signal]:
    """The signals, but for those that only a metric reads."""
    read = core.down_to(node, lambda part: isinstance(part, core.AtEnd))
    return [part for part in read if isinstance(part, core.Signal)]


def _spelled(member: core.Member, entry: EntryScope) -> str:
    """In arithmetic on whole arrays the variable has no name, so the position stands for it."""
    variable, array = entry.node.variable, str(member.signal.channel)
    if variable.name.isidentifier():
        return spelled(array, member.steps)
    places = entry.places(member.steps)
    steps = (
        replace(step, choice=int(places[level][0])) if step.choice is variable else step
        for level, step in enumerate(member.steps)
    )
    return spelled(array, tuple(steps))
