"""All that one evaluation knows about lists."""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from qsl import core
from qsl.checker.lists import reductions, tracks
from qsl.checker.lists.identities import Identities
from qsl.checker.lists.scopes import Floats, Read, Scope, WholeScope, node_of
from qsl.checker.lists.sources import Source
from qsl.checker.operators import Bounds
from qsl.checker.program import Given
from qsl.core.channels import Variable
from qsl.core.truth_values import IsTrue, no_truth_value
from qsl.traces import Series
from qsl.traces.series import Mask

if TYPE_CHECKING:
    from qsl.checker.evaluation import Evaluation

SomeNode = TypeVar("SomeNode", bound=core.Node)


class Lists:
    def __init__(self, evaluation: Evaluation) -> None:
        # No cycle of references, so that a large log is freed as soon as its result is.
        self.evaluation: Evaluation = weakref.proxy(evaluation)
        self._weakly: Lists = weakref.proxy(self)
        self.quantifiers: dict[Variable, core.Quantifier] = {}
        self._free: dict[core.Node, frozenset[Variable]] = {}
        self._sources: dict[core.Signal, Source] = {}
        self._representatives: dict[tuple[Source, int], Source] = {}
        self._sampled: dict[core.Node, Mask] = {}
        self._identities: dict[Variable, Identities] = {}
        self._nobodies: dict[frozenset[Variable], tracks.Tracks] = {}

    @cached_property
    def whole(self) -> Scope:
        return WholeScope(self._weakly)

    def series(self, read: Read) -> Series:
        """On the evaluation's rows. There, what depends on a variable is unknown."""
        read = Given(self.share(read.formula), read.side) if isinstance(read, Given) else self.share(read)
        if not self.free(node := node_of(read)):
            return self.whole.read(read)
        rows = self.evaluation.rows
        if isinstance(node, core.Member) and (labels := self.source(node.signal).listed.array.entries.labels):
            return Series(np.full(rows, -1, np.int32), None, labels)
        return Series(np.full(rows, read.side * np.inf if isinstance(read, Given) and read.side else np.nan))

    def share(self, node: SomeNode) -> SomeNode:
        return self.evaluation.share(node)

    def free(self, node: core.Node) -> frozenset[Variable]:
        if node not in self._free:
            self._free |= core.free_variables(node)
        return self._free[node]

    def follows(self, node: core.Quantifier) -> bool:
        """Whether its body looks across time at its variable."""
        timed = (part for part in core.walk(node) if isinstance(part, core.Temporal | core.History))
        return any(node.variable in self.free(part) for part in timed)

    def source(self, signal: core.Signal) -> Source:
        signal = self.share(signal)
        if signal not in self._sources:
            self._sources[signal] = Source(self.evaluation, signal)
        return self._sources[signal]

    def sampled(self, node: core.Node) -> Mask:
        if node not in self._sampled:
            self._sampled[node] = self.evaluation.sampled(node)
        return self._sampled[node]

    def representative(self, signal: core.Signal, depth: int) -> Source:
        """The first array that was seen to line up with this one, that many lists deep."""
        source = self.source(signal)
        if (source, depth) not in self._representatives:
            others = {other: None for (_, level), other in self._representatives.items() if level == depth}
            self._representatives[source, depth] = next(
                (other for other in others if source.lines_up(other, depth)), source
            )
        return self._representatives[source, depth]

    def identities(self, variable: Variable) -> Identities:
        if variable not in self._identities:
            self._identities[variable] = Identities(self, self.quantifiers[variable])
        return self._identities[variable]

    def nobody(self, variables: frozenset[Variable]) -> tracks.Tracks:
        if variables not in self._nobodies:
            self._nobodies[variables] = tracks.nobody(self._weakly, variables)
        return self._nobodies[variables]

    def admit(self, node: core.Quantifier) -> None:
        """Before its first use: refuses repeated keys, and truth values that are neither 0 nor 1."""
        if node.variable in self.quantifiers:
            return
        self.quantifiers[node.variable] = node
        if node.key is not None:
            self.identities(node.variable)
        for part in core.walk(node):
            if isinstance(part, IsTrue) and isinstance(member := part.left, core.Member):
                values = self.source(member.signal).listed.array.entries.values
                for value in values[(values != 0) & (values != 1) & (values == values)][:1].tolist():
                    where = f"in {member.signal.channel} of {self.evaluation.trace.name}"
                    raise no_truth_value(member.place, value, where)

    def reduced(self, scope: Scope, node: core.Quantified | core.Aggregate) -> Floats:
        self.admit(node)
        if isinstance(node, core.Quantified):
            return reductions.truth(scope, node)
        return reductions.number(scope, node)

    def reduced_margin(self, scope: Scope, node: core.Quantified) -> Bounds[Floats]:
        self.admit(node)
        return reductions.margin(scope, node)

    def followed(self, scope: Scope, node: core.Temporal | core.History, as_margin: bool) -> Bounds[Floats]:
        return tracks.followed(scope, node, as_margin)
