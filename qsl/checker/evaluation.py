"""The truth, the margin and the terms of formulas on one trace, each distinct part computed once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from itertools import compress, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker import bits
from qsl.checker.bits import Bits, Plane
from qsl.checker.instants import Instants
from qsl.checker.lists import Lists
from qsl.checker.looking_back import look_back
from qsl.checker.operators import Bounds, Operators
from qsl.checker.program import Given, Program, calculate
from qsl.checker.reals import MarginOperators, Margins
from qsl.checker.timeline import Timeline
from qsl.checker.wording import no_length
from qsl.errors import Error
from qsl.traces import Series, Trace, hold
from qsl.traces.holding import Chained, fill
from qsl.traces.trace import with_default

Truth: TypeAlias = Bounds[Plane]
Value: TypeAlias = float | str | None


class Evaluation:
    start = 0  # the row on which the verdict is taken

    def __init__(self, trace: Trace, instants: Instants | None = None) -> None:
        """Its rows are the `instants` or, with none, those of the trace."""
        self.trace, self.instants, self.share = trace, instants, core.Sharing()
        if instants is None:
            self.timeline = Timeline(len(trace), trace.microseconds)
        else:
            self.timeline = Timeline(len(instants.times), instants.times, instants)
        self.rows = self.timeline.rows
        self.bits = Bits(self.rows)
        self.operators: Operators[Plane] = Operators(self.bits, self.timeline)
        self._truths: dict[core.Formula, Truth] = {}
        self._planes: dict[tuple[core.Formula, bool | None], Plane] = {}
        self._series: dict[core.Term, Series] = {}
        self._temporal: set[core.Formula] = set()
        self._classified: set[core.Formula] = set()  # whether in `_temporal` or not
        self.lists = Lists(self)

    def on(self, instants: Instants) -> Evaluation:
        """The same evaluation, begun again on finer instants."""
        return Evaluation(self.trace, instants)

    def inherit_series(self, other: Evaluation) -> None:
        """Takes those of an evaluation on the same instants that do not depend on where it starts."""
        self.share = other.share
        for term, series in other._series.items():
            if not any(isinstance(part, core.Formula | core.Over) for part in core.walk(term)):
                self._series[term] = series

    def on_log_rows(self, values: NDArray[Any], outside: Any) -> NDArray[Any]:
        """A value for each of the trace's rows: `outside` on those that `from` and `to` leave out."""
        if self.instants is None:
            return values
        rows = self.instants.rows
        spread = np.full(len(self.trace), outside, values.dtype)
        spread[rows.start : rows.stop] = values[self.instants.is_row]
        return spread

    def truth(self, formula: core.Formula, keep_parts: bool = True) -> Truth:
        """Without `keep_parts`, planes are dropped once used, and the next ones reuse their warm memory."""
        root = self.share(formula)
        if root not in self._truths:
            order = self._plan(root, self._truths)
            self._run_atoms(
                [node for node in order if node not in self._temporal and node not in self._truths]
            )
            _combine(order, self._truths, self.operators, set(order if keep_parts else self._truths))
        return self._truths[root]

    def verdict(self, formula: core.Formula, row: int) -> bool | None:
        truth = self.truth(formula)
        return True if bits.has(truth.low, row) else None if bits.has(truth.high, row) else False

    def where(self, formula: core.Formula, value: bool | None) -> Plane:
        """The rows on which a formula is true, false or unknown."""
        key = (self.share(formula), value)
        if key not in self._planes:
            truth = self.truth(formula)
            if value is None:
                self._planes[key] = truth.low ^ truth.high
            else:
                self._planes[key] = truth.low if value else self.bits.negate(truth.high)
        return self._planes[key]

    def seek(self, formula: core.Formula, value: bool | None, rows: range) -> int | None:
        """The first of `rows`, in their own order, on which a formula has this value."""
        return bits.seek(self.where(formula, value), rows)

    def margin(self, formula: core.Formula) -> Margins:
        """NaN wherever unknown atoms leave it open."""
        bounds = self.margin_bounds(formula)
        if bounds.low is bounds.high:
            return bounds.low
        return np.where(bounds.low == bounds.high, bounds.low, np.nan)

    def margin_bounds(self, formula: core.Formula) -> Bounds[Margins]:
        root = self.share(formula)
        return self._margins(self._plan(root, ()), ())[root]

    def nested_margins(self, formula: core.Formula) -> dict[core.Formula, Bounds[Margins]]:
        """`margin_bounds`, also of the parts that look across time from within another's window."""
        order = self._plan(self.share(formula), ())
        inner = (part for node in order if isinstance(node, core.Temporal) for part in core.operands(node))
        return self._margins(order, self._temporal.intersection(inner))

    def margin_on(self, formula: core.Formula, rows: range, side: int) -> Margins:
        """One bound of the margin of a formula that is not `is_temporal`, on some rising rows."""
        program = self._program([formula], rows)
        *_, value = (program.margin(part, side) for part in core.upward(formula))
        margins = program.keep(value)
        program.run()
        return margins

    def part_margins(self, formula: core.Formula, row: int) -> dict[tuple[core.Formula, int], float]:
        """`margin_on` one row, for each part and each side at once."""
        program = self._program([formula], range(row, row + 1))
        asked = product(core.upward(formula), (-1, 1))
        kept = {(part, side): program.keep(program.margin(part, side)) for part, side in asked}
        program.run()
        return {key: float(margins[0]) for key, margins in kept.items()}

    def is_temporal(self, formula: core.Formula) -> bool:
        """Whether it has a temporal operator, other than in a term or a quantifier."""
        root = self.share(formula)
        for node in core.upward(root, self._classified.__contains__):
            self._classified.add(node)
            if isinstance(node, core.Temporal) or not self._temporal.isdisjoint(core.operands(node)):
                self._temporal.add(node)
        return root in self._temporal

    def _margin_operators(self) -> Operators[Margins]:
        return MarginOperators(self.timeline)

    def _margins(
        self, order: list[core.Formula], keep: Container[core.Formula]
    ) -> dict[core.Formula, Bounds[Margins]]:
        atoms = [node for node in order if node not in self._temporal]
        margins = self._atom_margins(atoms, (0,))
        margins |= self._atom_margins([atom for atom in atoms if atom not in margins], (-1, 1))
        _combine(order, margins, self._margin_operators(), keep)
        return margins

    def series(self, term: core.Term | Given) -> Series:
        """A term on every row. Arithmetic is not kept: it is cheap to do again and dear to store."""
        if isinstance(term, Given | core.Member | core.Entries | core.Aggregate):
            return self.lists.series(term)
        term = self.share(term)
        if term in self._series:
            return self._series[term]
        if not isinstance(term, core.Signal | core.History):
            program = Program(self.rows, self.series)
            values = program.keep(program.term(term))
            self._run(program, [term])
            return Series(values)
        series = self._held(term) if isinstance(term, core.Signal) else Series(self._look_back(term))
        self._series[term] = series
        return series

    def value(self, term: core.Term, row: int) -> Value:
        """None where it is unknown."""

        def read(source: core.Term | Given) -> Series:
            return self.series(source).take(slice(row, row + 1))

        if isinstance(term, core.Signal | core.Member | core.History):
            single = read(term)
        else:
            single = Series(calculate(self.share(term), 1, read))
        number = single.values[0]
        if single.labels is not None:
            return single.labels[number] if number >= 0 else None
        return None if np.isnan(number) else float(number)

    def sampled(self, node: core.Node) -> NDArray[np.bool_]:
        """The rows on which a signal that the node reads has a sample."""
        rows = self.log_samples(node)
        return rows if self.instants is None else rows[self.instants.held] & self.instants.is_row

    def log_samples(self, node: core.Node) -> NDArray[np.bool_]:
        """`sampled`, for the trace's own rows."""
        rows = np.zeros(len(self.trace), np.bool_)
        for signal in core.signals(node):
            sampled = self.trace.series(signal.channel).sampled
            if sampled is None:
                return np.ones_like(rows)
            rows |= sampled
        return rows

    def earlier_sample(self, node: core.Node) -> int | None:
        """The time of the node's latest sample before `from`."""
        if self.instants is None:
            return None
        rows = np.flatnonzero(self.log_samples(node)[: self.instants.rows.start])
        return int(self.instants.log_times[rows[-1]]) if len(rows) else None

    def counted(self, formula: core.Formula) -> Truth:
        """The rows that `count` counts. It cannot tell how many there were while the formula is unknown."""
        truth, signals = self.remembered(formula), core.signals(formula)
        if signals and all(self.trace.series(signal.channel).sampled is not None for signal in signals):
            sure = truth.low & self.bits.pack(self.sampled(formula))
        else:
            sure = truth.low if self.instants is None else truth.low & self.bits.pack(self.instants.is_row)
        return Bounds(sure, sure | truth.low ^ truth.high)

    def remembered(self, formula: core.Formula) -> Truth:
        """The formula as `count` and `at_last` see it."""
        return self.truth(formula)

    def _held(self, signal: core.Signal) -> Series:
        if self.instants is None:
            return hold(self.trace, signal)
        samples, default = with_default(self.trace, signal)
        values = fill(samples, None, default).values
        is_static = isinstance(samples, Chained) and not samples.links
        before = np.array([values[0] if is_static else default], values.dtype)
        series = Series(np.concatenate([values, before])[self.instants.held], None, samples.labels)
        silences = self.trace.silences(signal)
        silences.blank(series, self.instants.times, self.instants.position(silences.stops))
        return series

    def _plan(self, root: core.Formula, known: Container[core.Formula]) -> list[core.Formula]:
        """Ends at parts that are known or have no temporal operator: the vector machine takes those whole."""
        if not self.is_temporal(root):
            return [root]
        return core.upward(root, lambda node: node in known or node not in self._temporal)

    def _program(self, formulas: list[core.Formula], rows: range | None = None) -> Program:
        for part in core.walk(*formulas):  # innermost first, so that nesting needs no deep recursion
            if isinstance(part, core.History) and not self.lists.free(part):
                self.series(part)
        if rows is None:
            return Program(self.rows, self.series)
        return Program(len(rows), lambda source: _cut(self.series(source), rows))

    def _run_atoms(self, formulas: list[core.Formula]) -> None:
        if not formulas:
            return
        program = self._program(formulas)
        kept = []
        for formula in formulas:
            *_, truth = map(program.truth, core.upward(formula))  # operands first, to keep recursion shallow
            kept.append(program.keep_truth(truth))
        planes = self._run(program, formulas)
        self._truths.update(zip(formulas, (self._trimmed(*planes[at]) for at in kept), strict=True))

    def _atom_margins(
        self, formulas: list[core.Formula], sides: tuple[int, ...]
    ) -> dict[core.Formula, Bounds[Margins]]:
        """Without those that have a NaN, which only a side of 0 can give."""
        if not formulas:
            return {}
        program, margins, watched = self._program(formulas), {}, {}
        for formula in formulas:
            values = [[program.margin(part, side) for side in sides] for part in core.upward(formula)][-1]
            kept = [program.keep(program.unsigned_zeros(value)) for value in values]
            margins[formula], watched[formula] = Bounds(kept[0], kept[-1]), program.watch(values[0])
        planes = self._run(program, formulas)
        return {formula: margins[formula] for formula in formulas if planes[watched[formula]][1] is None}

    def _trimmed(self, true: Plane, unknown: Plane | None) -> Truth:
        self.bits.trim(true)
        return Bounds(true, true if unknown is None else self.bits.trim(true | unknown))

    def _run(self, program: Program, roots: Sequence[core.Node]) -> dict[int, tuple[Plane, Plane | None]]:
        planes = program.run()
        if program.found_no_length:
            raise self._no_length(roots)
        return planes

    def _no_length(self, roots: Sequence[core.Node]) -> Error:
        found = [
            (row, name, self.value(length, row), atom)
            for atom in core.walk(*roots)
            if isinstance(atom, core.Spatial)
            for name, length in atom.lengths
            if (row := self.seek(core.Compare("<=", length, core.Scalar(0.0)), True, range(self.rows)))
            is not None
        ]
        row, name, size, atom = min(found, key=lambda each: each[0])
        return no_length(atom, name, size, f"{self.timeline.describe(row)} of {self.trace.name}")

    def _look_back(self, term: core.History) -> NDArray[np.float64]:
        return look_back(self, term)


def _cut(series: Series, rows: range) -> Series:
    return Series(series.values[rows.start : rows.stop], None, series.labels)


def _combine(
    order: list[core.Formula],
    values: dict[core.Formula, Bounds[Any]],
    operators: Operators[Any],
    keep: Container[core.Formula],
) -> None:
    """Evaluates `order` into `values`, and drops each part that is not in `keep` after its last use."""
    missing = [node for node in order if node not in values]
    uses = Counter(operand for node in missing for operand in core.operands(node))
    for node in missing:
        operands = core.operands(node)
        uses.subtract(operands)
        is_spent = [not uses[operand] and operand not in keep for operand in operands]
        values[node] = operators.apply_over(node, [values[operand] for operand in operands], is_spent)
        for operand in compress(operands, is_spent):
            values.pop(operand, None)
