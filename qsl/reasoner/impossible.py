"""Finds the parts of a formula that no row of any trace can satisfy, quickly enough to do it always.

The reading is the checker's own, tolerance included, and nothing here loads Z3, scipy or a kernel. Most
parts are passed over because no two of their conditions share a signal. The rest get a fixed number of
steps, so that a hard one costs little and the outcome is the same on every machine.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from qsl import core
from qsl.core.channels import Channel
from qsl.errors import Place
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.elimination import is_refuted
from qsl.reasoner.forms import Form
from qsl.reasoner.lemmas import lemmas, variables_of
from qsl.reasoner.logic import Proposition, all_of, rows_of
from qsl.reasoner.terms import Terms, Value
from qsl.reasoner.translation import Translator, positive_lengths

_STEPS_FOR_A_PART = 1500
_STEPS_IN_ALL = 3000


@dataclass(frozen=True)
class _Question:
    """Equal for one formula on all traces that give its names the same meanings."""

    place: Place | None
    leaves: tuple[Channel | float, ...]
    root: core.Formula = field(compare=False)


def impossible_parts(bound: core.Bound) -> tuple[core.Formula, ...]:
    """The innermost parts that can never hold, each with a place.

    It misses some. It is never wrong about finite values, sizes that are not negative and exact arithmetic.
    """
    nodes = (node for node in core.walk(bound.root) if isinstance(node, core.Signal | core.Scalar))
    leaves = tuple(node.channel if isinstance(node, core.Signal) else node.value for node in nodes)
    return _answer(_Question(bound.root.place, leaves, bound.root)) if bound.root.place else ()


class _TraceTerms(Terms):
    """A standard relation's tolerance, whose cap has many cases, is just some value from 0 to the limit."""

    def _convert(self, term: core.Term) -> Value:
        match term:
            case core.Binary("min", cap, core.Scalar(limit) as uncapped) if limit > 0 and self._is_cap(cap):
                self.sizes[f"cap {len(self.sizes)}"] = unknown = self.unknown(cap)
                most = self(uncapped)
                return self._binary("min", unknown, most) if isinstance(most, Form) else unknown
        return super()._convert(term)

    def _is_cap(self, term: core.Term) -> bool:
        """It reads only sizes, and asks whether one is positive, which a user has no way to write."""
        asks = any(isinstance(node, core.Unary) and node.function == "positive" for node in core.walk(term))
        return asks and all(str(signal.channel) in self.sizes for signal in core.signals(term))


class _TraceTranslator(Translator):
    """Values are finite and sizes are not negative, except where the user asks whether they are."""

    def __init__(self, root: core.Formula) -> None:
        super().__init__(_TraceTerms(core.signals(root)))
        written = [node for node in core.walk(root) if isinstance(node, core.Compare) and node.place]
        self._with_infinity = {
            node
            for node in written
            if any(isinstance(part, core.Scalar) and math.isinf(part.value) for part in core.walk(node))
        }
        for signal in core.signals(*written):
            self.terms.sizes.pop(str(signal.channel), None)

    def _translate(self, formula: core.Formula, holds: bool) -> Proposition:
        return (self._unknown if formula in self._with_infinity else super()._translate)(formula, holds)


@lru_cache(maxsize=256)
def _answer(question: _Question) -> tuple[core.Formula, ...]:
    translator = _TraceTranslator(question.root)
    found: list[core.Formula] = []
    steps: float = _STEPS_IN_ALL
    for part in _suspects(question.root):
        if steps > 0 and not (found and set(found).intersection(core.walk(part))):
            allowed = min(steps, _STEPS_FOR_A_PART)
            translator.budget = Budget(steps=allowed)
            with suppress(Exhausted, OverflowError, RecursionError):
                if _names_two_relations(part, translator.terms) or _is_impossible(part, translator):
                    found.append(part)
            steps -= allowed - translator.budget.steps_left
    return tuple(found)


def _names_two_relations(part: core.Formula, terms: Terms) -> bool:
    """As with `and` written for `|`: within a calculus, exactly one base relation holds."""
    allowed: dict[Hashable, frozenset[str]] = {}
    for atom in part.operands if isinstance(part, core.And) else ():
        if isinstance(atom, core.Spatial):
            each = atom.constraint
            parts = (term for shape in each.objects for term in (*shape.low, *shape.high, shape.heading))
            subject = (each.calculus, each.granularity, each.plane, *(term and terms(term) for term in parts))
            for axis, relations in enumerate(each.relations):
                allowed[subject, axis] = allowed.get((subject, axis), relations) & relations
    return not all(allowed.values())


def _is_impossible(part: core.Formula, translator: Translator) -> bool:
    goal = all_of([translator(part), *map(translator, positive_lengths(part))])
    known = lemmas(variables_of(rows_of(goal)), translator.terms)
    return is_refuted(all_of([goal, *known]), translator.budget)


def _suspects(root: core.Formula) -> list[core.Formula]:
    """The user's parts, inner ones first, in which conditions could clash."""
    reads: dict[core.Node, frozenset[Channel]] = {}
    suspects: list[core.Formula] = []
    for node in core.walk(root):
        own = [node.channel] if isinstance(node, core.Signal) else []
        reads[node] = frozenset(own).union(*(reads[child] for child in node.children))
        if node.place is None:
            continue
        match node:
            case core.And(operands) | core.Not(core.Or(operands)):
                if sum(len(reads[operand]) for operand in operands) > len(reads[node]):
                    suspects.append(node)
            case core.Compare(_, left, right):
                is_plain = all(isinstance(side, core.Signal | core.Scalar) for side in (left, right))
                if reads[node] and (not is_plain or reads[left] == reads[right]):
                    suspects.append(node)
            case core.Spatial(_, core.Constant(False)) | core.Named(_, core.Constant(False), True):
                suspects.append(node)
    return suspects
