"""What a forward model is learned from: actions, their effects, and which of them pass each filter."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

import qsl
from acl.learn.arrays import Flags, Floats
from acl.learn.forward.summaries import summary_rows
from acl.learn.forward.tree import LARGEST
from qsl import Error, Spec, Trace, core
from qsl.core.channels import Channel, Column
from qsl.traces import Names, Series
from qsl.wording import counted


@dataclass(frozen=True)
class Examples:
    inputs: tuple[str, ...]
    effects: tuple[str, ...]
    X: Floats  # a row for each action
    Y: Floats  # a row of effects for each; NaN where the action gave none
    passes: Mapping[str, Flags] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what of their source was left out

    def usable(self, filter: str | None = None) -> Flags:
        complete = _complete(self.Y)
        return complete if filter is None else complete & self.passes[filter]

    def take(self, rows: Flags) -> Examples:
        passes = {name: flags[rows] for name, flags in self.passes.items()}
        return replace(self, X=self.X[rows], Y=self.Y[rows], passes=passes)


@dataclass(frozen=True)
class Finding:
    """What one trial showed. With no effects it is only an action that did not work."""

    action: Mapping[str, float]
    effects: Mapping[str, float] = field(default_factory=dict)
    passes: frozenset[str] = frozenset()


class Examiner:
    """Takes a task's predictions and the verdicts of filters from the traces of trials."""

    def __init__(self, spec: Spec, filters: Sequence[str] = ()) -> None:
        self.task = require_task(spec).task
        self._filters = {formula.name: formula for formula in map(spec.formula, filters)}
        self._bound: dict[tuple[str, ...], tuple[list[core.Bound], list[core.Bound]]] = {}

    def bind(self, names: Names) -> tuple[list[core.Bound], list[core.Bound]]:
        """The predictions and the filters. Trials have the same signals, so this is done once."""
        if names.all not in self._bound:
            filters = [formula.bind(names) for formula in self._filters.values()]
            self._bound[names.all] = (self.task.bind_predictions(names), filters)
        return self._bound[names.all]

    def examine(self, action: Mapping[str, float], trace: Trace) -> Finding:
        from qsl.checker import check

        predictions, filters = self.bind(trace.names)
        effects = {}
        for bound in predictions:
            for name, value in check(bound, trace).collected.items():
                if isinstance(value, str):
                    raise Error(f"{name} is text in {trace.name}, and only a number can be predicted")
                if value is not None and math.isfinite(value):
                    effects[name] = value
        return Finding(action, effects, frozenset(bound.name for bound in filters if check(bound, trace)))

    def examples(self, findings: Sequence[Finding]) -> Examples:
        inputs, effects = tuple(self.task.parameters), tuple(self.task.predictions)
        X = np.array([[each.action[name] for name in inputs] for each in findings])
        Y = np.array([[each.effects.get(name, math.nan) for name in effects] for each in findings])
        passes = {name: np.array([name in each.passes for each in findings], bool) for name in self._filters}
        return Examples(inputs, effects, X.reshape(-1, len(inputs)), Y.reshape(-1, len(effects)), passes)


def require_task(spec: Spec) -> Spec:
    if not spec.task.parameters:
        raise Error(f"{spec.sources[0].name} declares no parameter; write one as: parameter speed in [0, 3]")
    if not spec.task.predictions:
        example = "predict range = ball.x at landing.hit"
        raise Error(f"{spec.sources[0].name} predicts nothing; say what to learn, as in: {example}")
    return spec


def table_examples(
    table: Trace,
    targets: Sequence[str],
    inputs: Sequence[str] = (),
    filters: Sequence[str] = (),
    spec: Spec | None = None,
) -> Examples:
    """A table's rows. The inputs default to its other columns of numbers, and a filter tests each row."""
    notes, table = list(table.notes), _unheld(table)
    found = {name: table.names.require(name) for name in (*targets, *inputs)}
    if len(set(found.values())) < len(targets) + len(inputs):
        raise Error("a column can be only one input or one target")
    if not inputs:
        inputs = _default_inputs(table, [found[name] for name in targets], notes)
        if not inputs:
            raise Error(f"{table.name} has no other column of numbers to predict {targets[0]} from")
    X, Y = (np.column_stack([_cells(table, found.get(n, n)) for n in names]) for names in (inputs, targets))
    formulas = map(spec.formula if spec is not None else qsl.formula, filters)
    passes = {formula.name: formula.check(table).truth for formula in formulas}
    # An empty cell is a gap in the table, and says nothing about whether the action works.
    cells = np.hstack([X, Y])
    summaries = summary_rows(cells, _texts(table))
    if summaries.any():
        first = np.flatnonzero(summaries)[0] + 1
        notes.append(
            f"{counted(int(summaries.sum()), 'row')} of totals or the like left out, from row {first:,}"
        )
    lacking = ~_complete(cells) & ~summaries
    if lacking.any():
        gaps = ", ".join(compress((*inputs, *targets), ~_complete(cells[lacking].T)))
        notes.append(f"{lacking.sum():,} of {len(table):,} rows are left out for lack of a number in {gaps}")
    return Examples(tuple(inputs), tuple(targets), X, Y, passes, tuple(notes)).take(~lacking & ~summaries)


def _default_inputs(table: Trace, targets: Sequence[str], notes: list[str]) -> list[str]:
    others = [name for name in table if name not in table.names.arrays and name not in targets]
    inputs = [name for name in others if _has_numbers(table.series(Column(name)))]
    if unused := [name for name in others if name not in inputs]:
        notes.append(f"only columns of numbers are inputs, so these are not used: {', '.join(unused)}")
    return inputs


def _texts(table: Trace) -> list[list[str | None]]:
    columns = []
    for name in table:
        with suppress(Error):  # a bad cell in a column that is not used does no harm
            if name not in table.names.arrays and (series := table.series(Column(name))).labels is not None:
                columns.append(series.plain().tolist())
    return columns


def _unheld(table: Trace) -> Trace:
    """Unlike a log, a table of examples holds no value over an empty cell."""

    def cells(channel: Channel) -> Series:
        series = table.series(channel)
        if series.sampled is None:
            return series
        return Series(np.where(series.sampled, series.values, series.unknown), None, series.labels)

    return Trace.of(table.name, table.names, len(table), table.microseconds, cells, from_file=table.from_file)


def _complete(table: Floats) -> Flags:
    return np.asarray((np.abs(table) <= LARGEST).all(axis=1))


def _has_numbers(series: Series) -> bool:
    return series.labels is None and not np.isnan(series.values).all()


def _cells(table: Trace, name: str) -> Floats:
    if name in table.names.arrays or (series := table.series(Column(name))).labels is not None:
        raise Error(f"the column {name} of {table.name} does not hold one number a row")
    return series.values
