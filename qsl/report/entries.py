"""The entries of a quantifier's list in the scene: its offender through time, and the others around then."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qsl import core
from qsl.calculi import Body
from qsl.checker import Evaluation
from qsl.checker.lists.offenders import Offender
from qsl.checker.lists.scopes import EntryScope
from qsl.core.channels import Ragged, Step
from qsl.report.packing import digits_for, stored_number
from qsl.report.scene import moving_body, terms_of, variables_of
from qsl.report.thinning import Floats, Integers, Mask, Stored, Thinning
from qsl.traces import Trace, fold

MOST_BYSTANDERS = 300  # on one row
_MOST_ROWS_AROUND = 100


class Listing:
    """The entries that a quantifier keeps, each as a body."""

    def __init__(self, evaluation: Evaluation, node: core.Quantifier, body: Body) -> None:
        free = core.free_variables(node)
        where = node.where if node.where and free[node.where] <= {node.variable} else None
        self._node = evaluation.share(replace(core.for_every(node, core.Constant(True)), where=where))
        self._evaluation, self._body = evaluation, body
        evaluation.lists.admit(self._node)

    def has(self, offender: Offender, row: int) -> bool:
        """Two quantifiers may have one variable's name."""
        node = self._node
        if (offender.variable, fold(offender.list)) != (node.variable.name, fold(node.over[0].list)):
            return False
        scope = self._on(np.array([row]))
        return bool(not len(scope) or (self._is(scope, offender, row) & self._is_kept(scope)).any())

    def offender(self, offender: Offender, row: int, thinning: Thinning) -> Stored:
        """One with no identity is known only on its own row."""

        def table(rows: Integers) -> Floats:
            found, scope = np.full((len(rows), len(terms_of(self._body))), np.nan), self._on(rows)
            if len(scope) and len(own := scope.only(np.flatnonzero(self._is(scope, offender, row)))):
                found[np.searchsorted(rows, own.parents)] = self._table(own)
            return found

        node, evaluation = self._node, self._evaluation
        if is_it := self._identifies(offender):
            x, y = (
                evaluation.series(
                    core.Aggregate(node.variable, node.over, node.key, is_it, "min", term)
                ).values
                for term in self._body.position
            )
        else:
            x, y = np.full((2, evaluation.rows), np.nan)
            x[row], y[row] = table(np.array([row]))[0, :2]
        return moving_body(str(offender), x, y, table, thinning) | {"isOffender": True}

    def crowd(self, offender: Offender | None, row: int, thinning: Thinning) -> Stored:
        """The others, on as many rows around this one as there is room for: a list of shapes for each."""
        clock = thinning.clock
        each = max(1, len(self._on(np.array([row]))))
        reach = min(_MOST_ROWS_AROUND, thinning.columns // each // 2)
        rows = np.arange(max(0, row - reach), min(len(clock), row + reach + 1))
        frames: list[list[list[object]]] = [[] for _ in rows]
        if len(scope := self._on(rows)):
            is_shown = self._is_kept(scope) & ~(self._is(scope, offender, row) if offender else np.False_)
            table = np.delete(self._table(scope), 2, axis=1)
            table = table[:, 2:] if table.shape[1] > 2 else table  # its corners, or else its centre
            is_shown &= np.isfinite(table).all(axis=1)
            digits = max(digits_for(table[is_shown, axis].tolist()) for axis in (0, 1)) - 1
            for parent, shape in zip(scope.parents[is_shown], table[is_shown].tolist(), strict=True):
                if len(frame := frames[parent - rows[0]]) < MOST_BYSTANDERS:
                    frame.append([stored_number(value, digits) for value in shape])
        return {"times": (clock[rows[0] : rows[-1] + 2] / 1e6).tolist(), "frames": frames}

    def _on(self, rows: Integers) -> EntryScope:
        return self._evaluation.lists.whole.entries(self._node, rows)

    def _table(self, scope: EntryScope) -> Floats:
        share = self._evaluation.share
        return np.column_stack([scope.series(share(term)).values for term in terms_of(self._body)])

    def _is_kept(self, scope: EntryScope) -> Mask:
        return scope.truth(self._node.where).high if self._node.where else np.ones(len(scope), bool)

    def _is(self, scope: EntryScope, offender: Offender, row: int) -> Mask:
        if is_it := self._identifies(offender):
            return scope.truth(self._evaluation.share(is_it)).low
        skipped = scope.outer.extent(self._node.over[0]).skipped[row]
        is_there: Mask = scope.position(self._node.variable) + skipped == offender.position
        is_there &= scope.parents == row
        return is_there

    def _identifies(self, offender: Offender) -> core.Formula | None:
        if offender.identity is None or not (key := self._node.key or self._named_identity()):
            return None
        if isinstance(offender.identity, str):
            assert isinstance(key, core.Text)
            return core.TextIs(key, offender.identity)
        return core.Compare("==", key, core.Scalar(offender.identity))

    def _named_identity(self) -> core.Member | None:
        """The field that `--objects` named."""
        listed = self._node.over[0]
        if name := self._evaluation.trace.names.identities.get(fold(listed.list)):
            steps = (*listed.steps, Step(listed.list, self._node.variable))
            return core.Member(replace(listed.signal, channel=Ragged(name)), steps)
        return None


def listings(root: core.Formula, bodies: Sequence[Body], trace: Trace) -> Iterator[Listing]:
    evaluation, free = Evaluation(trace), core.free_variables(root)
    for node in free:
        if isinstance(node, core.Quantifier) and not any(free[each] for each in node.over):
            own = [body for body in bodies if variables_of(body) == {node.variable}]
            # The pose that places a box is met too, and would only repeat it.
            for body in [body for body in own if not body.is_point] or own[:1]:
                yield Listing(evaluation, node, body)
