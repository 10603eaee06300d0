"""Rows on which some variables have values. A quantifier's body is an ordinary program on such rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.checker.bits import Bits
from qsl.checker.operators import Bounds
from qsl.checker.program import Given, Program
from qsl.checker.wording import no_length
from qsl.core.channels import Step, Variable
from qsl.errors import Error
from qsl.traces import Series
from qsl.traces.nesting import bounds
from qsl.traces.series import Integers, Mask, offsets_of, picked, runs

if TYPE_CHECKING:
    from qsl.checker.lists.context import Lists

Floats: TypeAlias = NDArray[np.float64]
Read: TypeAlias = core.Term | Given


class Extent(NamedTuple):
    """A list, or its slice, on each row of a scope."""

    lists: Integers  # which of those at its level, or -1
    starts: Integers  # the index of its first entry
    skipped: Integers  # the entries before the slice
    counts: Integers
    is_known: Mask


class Scope(ABC):
    instants: Integers  # the evaluation's row for each of these

    def __init__(self, lists: Lists) -> None:
        self.lists = lists
        self._series: dict[Read, Series] = {}
        self._margins: dict[core.Formula, Bounds[Floats]] = {}
        self._extents: dict[core.Entries, Extent] = {}
        self._indexes: dict[object, Integers] = {}

    def __len__(self) -> int:
        return len(self.instants)

    @property
    def variables(self) -> frozenset[Variable]:
        """Those whose entries can be followed from here to other times."""
        return frozenset()

    @abstractmethod
    def position(self, variable: Variable) -> Integers:
        """Of its entry in the list or slice; -1 while it is absent."""

    @abstractmethod
    def identity(self, variable: Variable) -> Integers:
        """The code of its key; -1 if that is unknown."""

    @abstractmethod
    def _timed(self, node: core.Temporal | core.History) -> Series: ...

    @abstractmethod
    def _timed_margin(self, node: core.Temporal) -> Bounds[Floats]: ...

    def _inherited(self, read: Read) -> Series | None:
        """What does not depend on this scope's own variables comes from further out."""
        if self.lists.free(node_of(read)):
            return None
        return _spread(self.lists.whole.read(read), self.instants)

    def read(self, read: Read) -> Series:
        """What the vector machine cannot work out by itself. The node has been through `Lists.share`."""
        if read not in self._series:
            found = self._inherited(read)
            self._series[read] = self._worked_out(read) if found is None else found
        return self._series[read]

    def _worked_out(self, read: Read) -> Series:
        match read:
            case Given(formula, int(side)):
                return Series(one_side(self._margin(formula), side))
            case Given(core.Quantified() as node):
                return Series(self.lists.reduced(self, node))
            case Given(formula):
                return self._timed(cast(core.Temporal, formula))
            case core.Aggregate():
                return Series(self.lists.reduced(self, read))
            case core.Member():
                return self._member(read)
            case core.Entries():
                extent = self.extent(read)
                return Series(np.where(extent.is_known, extent.counts, np.nan))
        return self._timed(cast(core.History, read))

    def _margin(self, node: core.Formula) -> Bounds[Floats]:
        if node not in self._margins:
            if isinstance(node, core.Quantified):
                self._margins[node] = self.lists.reduced_margin(self, node)
            else:
                self._margins[node] = self._timed_margin(cast(core.Temporal, node))
        return self._margins[node]

    def series(self, term: core.Term) -> Series:
        term = self.lists.share(term)
        if isinstance(term, core.Signal | core.Member | core.History):
            return self.read(term)
        program = Program(len(self), self.read)
        values = program.keep(program.term(term))
        self._run(program, term)
        return Series(values)

    def truth(self, formula: core.Formula) -> Bounds[Mask]:
        formula = self.lists.share(formula)
        program, bits = Program(len(self), self.read), Bits(len(self))
        kept = program.keep_truth(program.truth(formula))
        true, unknown = self._run(program, formula)[kept]
        sure = bits.unpack(true)
        return Bounds(sure, sure if unknown is None else sure | bits.unpack(unknown))

    def margin(self, formula: core.Formula) -> Bounds[Floats]:
        formula = self.lists.share(formula)
        program = Program(len(self), self.read)
        low, high = (program.keep(program.margin(formula, side)) for side in (-1, 1))
        self._run(program, formula)
        return Bounds(low, high)

    def _run(
        self, program: Program, root: core.Node
    ) -> dict[int, tuple[NDArray[np.uint64], NDArray[np.uint64] | None]]:
        planes = program.run()
        if program.found_no_length:
            self._refuse_lengths(root)
        return planes

    def _refuse_lengths(self, root: core.Node) -> None:
        evaluation, own = self.lists.evaluation, self.lists.free(root)
        for atom in core.walk(root):
            if isinstance(atom, core.Spatial) and self.lists.free(atom) <= own:
                for name, length in atom.lengths:
                    sizes = self.series(length).values
                    for row in np.flatnonzero(sizes <= 0)[:1]:
                        where = evaluation.timeline.describe(int(self.instants[row]))
                        raise no_length(atom, name, sizes[row], f"{where} of {evaluation.trace.name}")

    def _member(self, member: core.Member) -> Series:
        source = self.lists.source(member.signal)
        source.route(member.steps).require_values()
        entries = source.listed.array.entries
        indexes = self.index(member.signal, member.steps)
        return Series(picked(entries.values, indexes, entries.unknown), None, entries.labels)

    def index(self, signal: core.Signal, steps: tuple[Step, ...]) -> Integers:
        """Where these steps lead in a signal's array, or -1. The fields of one list share the work."""
        source = self.lists.representative(signal, len(steps))
        if (source, steps) not in self._indexes:
            rows = source.rows[self.instants]
            self._indexes[source, steps], _ = source.route(steps).follow(rows, self.places(steps))
        return self._indexes[source, steps]

    def places(self, steps: tuple[Step, ...]) -> dict[int, Integers]:
        """The position that each variable among the steps has, by level."""
        return {
            level: self._place(step.choice, steps[:level], step.list)
            for level, step in enumerate(steps)
            if isinstance(step.choice, Variable)
        }

    def _place(self, variable: Variable, outer: tuple[Step, ...], path: str) -> Integers:
        """A variable's position in the whole of one of its lists."""
        position = self.position(variable)
        for entries in self.lists.quantifiers[variable].over:
            if entries.start and (entries.steps, entries.list) == (outer, path):
                return np.where(position < 0, -1, position + self.extent(entries).skipped)
        return position

    def extent(self, entries: core.Entries) -> Extent:
        if entries not in self._extents:
            source, level = self.lists.source(entries.signal), len(entries.steps)
            levels = source.route(entries.steps).levels
            if level >= len(levels):
                raise Error(f"{entries.list} is not an array", entries.place)
            lists = self.index(entries.signal, entries.steps)
            starts, lengths = bounds(levels[level], lists)
            skipped = _clipped(entries.start or 0, lengths)
            stops = lengths if entries.stop is None else _clipped(entries.stop, lengths)
            is_known = source.listed.array.has(level, lists) if level else source.is_known[self.instants]
            counts = np.maximum(stops - skipped, 0)
            self._extents[entries] = Extent(lists, starts + skipped, skipped, counts, is_known)
        return self._extents[entries]

    def counts(self, node: core.Quantifier) -> tuple[Integers, Mask]:
        """How many entries a quantifier goes through on each row, and where that is known."""
        first, *others = map(self.extent, node.over)
        is_known = first.is_known
        for other in others:
            is_known = is_known & other.is_known & (other.counts == first.counts)
        return first.counts * is_known, is_known

    def entries(self, node: core.Quantifier, rows: Integers) -> EntryScope:
        """A row for each entry that the quantifier has on these."""
        counts = self.counts(node)[0][rows]
        return EntryScope(self, node, np.repeat(rows, counts), runs(np.zeros_like(counts), counts))

    def blocks(self, node: core.Quantifier, size: int | None) -> Iterator[EntryScope]:
        """`entries` on every row, about `size` at a time."""
        counts, _ = self.counts(node)
        for rows in in_blocks(counts, size):
            own = counts[rows]
            if own.any():
                parents = np.repeat(np.arange(rows.start, rows.stop), own)
                yield EntryScope(self, node, parents, runs(np.zeros_like(own), own))


class WholeScope(Scope):
    """The evaluation's own rows, on which no variable has a value."""

    @cached_property
    def instants(self) -> Integers:  # type: ignore[override]
        return np.arange(self.lists.evaluation.rows)

    def position(self, variable: Variable) -> Integers:
        raise AssertionError(variable)

    identity = position

    def _inherited(self, read: Read) -> Series | None:
        is_plain = isinstance(read, core.Signal | core.History)
        return self.lists.evaluation.series(cast(core.Term, read)) if is_plain else None

    def _timed(self, node: core.Temporal | core.History) -> Series:
        evaluation = self.lists.evaluation
        truth = evaluation.truth(cast(core.Formula, node))
        return Series(as_numbers(Bounds(*map(evaluation.bits.unpack, (truth.low, truth.high)))))

    def _timed_margin(self, node: core.Temporal) -> Bounds[Floats]:
        return self.lists.evaluation.margin_bounds(node)


class FollowingScope(Scope):
    """Its rows are no stretch of time, so what looks across time follows their identities elsewhere."""

    def _timed(self, node: core.Temporal | core.History) -> Series:
        return Series(self.lists.followed(self, node, False).low)

    def _timed_margin(self, node: core.Temporal) -> Bounds[Floats]:
        return self.lists.followed(self, node, True)


class EntryScope(FollowingScope):
    """Some entries of a quantifier's list. `parents` has the row of the outer scope for each, in order."""

    def __init__(self, outer: Scope, node: core.Quantifier, parents: Integers, positions: Integers) -> None:
        super().__init__(outer.lists)
        self.outer, self.node, self.parents, self._positions = outer, node, parents, positions

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def instants(self) -> Integers:  # type: ignore[override]
        return self.outer.instants[self.parents]

    @cached_property
    def entry(self) -> Integers:
        """Each one's index among all entries at its level."""
        found: Integers = self.outer.extent(self.node.over[0]).starts[self.parents] + self._positions
        return found

    @property
    def variables(self) -> frozenset[Variable]:
        return self.outer.variables | {self.node.variable}

    def only(self, rows: Integers | Sequence[int]) -> EntryScope:
        return EntryScope(self.outer, self.node, self.parents[rows], self._positions[rows])

    def position(self, variable: Variable) -> Integers:
        is_own = variable is self.node.variable
        return self._positions if is_own else self.outer.position(variable)[self.parents]

    def identity(self, variable: Variable) -> Integers:
        if variable is self.node.variable:
            return self.lists.identities(variable).codes[self.entry]
        return self.outer.identity(variable)[self.parents]

    def _inherited(self, read: Read) -> Series | None:
        if self.node.variable in self.lists.free(node_of(read)):
            return None
        return _spread(self.outer.read(read), self.parents)

    def index(self, signal: core.Signal, steps: tuple[Step, ...]) -> Integers:
        return self.entry if self._is_own_field(signal, steps) else super().index(signal, steps)

    def _is_own_field(self, signal: core.Signal, steps: tuple[Step, ...]) -> bool:
        own = self.node.over[0]
        if steps != (*own.steps, Step(own.list, self.node.variable)):
            return False
        return self.lists.representative(signal, len(steps)) is self.lists.representative(
            own.signal, len(steps)
        )

    @cached_property
    def _run_of_entries(self) -> slice | Integers:
        """Entries that follow one another, as when each row brings a new list, need no copying."""
        entry = self.entry
        is_run = entry[-1] - entry[0] == len(entry) - 1 and (entry[1:] > entry[:-1]).all()
        return slice(entry[0], entry[-1] + 1) if is_run else entry

    def _member(self, member: core.Member) -> Series:
        if not self._is_own_field(member.signal, member.steps):
            return super()._member(member)
        source = self.lists.source(member.signal)
        source.route(member.steps).require_values()
        return source.listed.array.entries.take(self._run_of_entries)


def node_of(read: Read) -> core.Node:
    return read.formula if isinstance(read, Given) else read


def as_numbers(truth: Bounds[Mask]) -> Floats:
    return np.where(truth.low == truth.high, truth.low, np.nan)


def one_side(margin: Bounds[Floats], side: int) -> Floats:
    if side:
        return margin.low if side < 0 else margin.high
    return np.where(margin.low == margin.high, margin.low, np.nan)


def in_blocks(counts: Integers, size: int | None) -> Iterator[slice]:
    """Runs of rows whose counts add up to about `size`."""
    offsets = offsets_of(counts)
    cuts = np.searchsorted(offsets, np.arange(size, offsets[-1], size)).tolist() if size else []
    return (slice(*ends) for ends in pairwise(sorted({0, *cuts, len(counts)})))


def _spread(series: Series, rows: Integers) -> Series:
    return Series(series.values[rows], None, series.labels)


def _clipped(end: int, lengths: Integers) -> Integers:
    return np.maximum(lengths + end, 0) if end < 0 else np.minimum(end, lengths)
