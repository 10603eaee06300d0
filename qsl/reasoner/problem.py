"""A formula bound to a scene, any choice of whose constraints can be put to the test.

It is bound twice: with no tolerance, which is the geometry that the answers are about, and as the checker
reads it. A scene has to satisfy both, so that a witness is one on a trace too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

from qsl import core
from qsl.calculi import Body, intervals
from qsl.calculi.algebra import TRUE, ZERO
from qsl.errors import Place
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.conflicts import minimal
from qsl.reasoner.decision import NO_SCENE, UNCONFIRMED, Answer, connected, decide, narrow
from qsl.reasoner.forms import Form
from qsl.reasoner.lemmas import variables_of
from qsl.reasoner.linear import Program
from qsl.reasoner.logic import Proposition, Related, Row, all_of, any_of, conjuncts, parts_of, rows_of
from qsl.reasoner.scenes import SceneTranslator, atoms, beyond_scenes
from qsl.reasoner.search import search
from qsl.reasoner.terms import Terms, owner

if TYPE_CHECKING:
    from qsl.spec import Formula

OUT_OF_TIME = Answer(None, "the time limit came before a scene or a proof")
TOO_FINE = Answer(False, "it holds only by differences within the tolerance, which the checker does not see")
NOT_BOXES = Answer(
    None, "no scene of boxes satisfies it, but RCC-8 does not rule out regions of other shapes"
)


@dataclass(frozen=True, eq=False)
class Requirement:
    """One formula, in exact geometry and as the checker reads it."""

    exact: core.Formula
    measured: core.Formula

    @property
    def place(self) -> Place:
        assert self.measured.place is not None
        return self.measured.place

    def negated(self) -> Requirement:
        return Requirement(core.Not(self.exact), core.Not(self.measured))

    def parts(self) -> list[Requirement]:
        pairs = zip(core.children(self.exact), core.children(self.measured), strict=True)
        return [
            Requirement(a, b) for a, b in pairs if isinstance(a, core.Formula) and isinstance(b, core.Formula)
        ]

    def conjuncts(self) -> list[Requirement]:
        """The user's own constraints: a named formula is opened, and the use of a relation is not."""
        found: dict[core.Formula, Requirement | None] = {}
        stack = [self]
        while stack:
            each = stack.pop()
            node = each.measured
            if node not in found:
                opens = isinstance(node, core.And | core.Mark) or (
                    isinstance(node, core.Named) and not node.is_relation
                )
                found[node] = None if opens else each
                stack.extend(reversed(each.parts()) if opens else ())
        return [each for each in found.values() if each]


class Problem:
    """`given` are the formula's constraints, and `asked` has one requirement for each text in `also`."""

    def __init__(self, formula: Formula, also: Sequence[str] = (), *, measured: bool = False) -> None:
        bind = formula.scene(also)
        bound, self.bodies = bind(None)
        if (obstacle := beyond_scenes(bound)) is not None:
            raise obstacle
        whole = Requirement(bound.root if measured else bind(0)[0].root, bound.root)
        given, *self.asked = whole.parts() if also else [whole]
        self.given = given.conjuncts()
        signals = core.signals(*(term for body in self.bodies.values() for term in _terms(body)), bound.root)
        self.terms = Terms(signals, rounded=not measured)
        self._is_exact = not measured
        self._exact = SceneTranslator(
            self.terms, whole.exact, dict(_constant_parts(whole)), exact=not measured
        )
        self._measured = SceneTranslator(self.terms, whole.measured, {}, exact=False)
        sizes = [self._exact.compare(self.terms(size), ">=", Form()) for size in self._sizes()]
        self._background = all_of([self._exact.lengths(whole.exact), *sizes])

    def _sizes(self) -> list[core.Term]:
        return [extent.size for body in self.bodies.values() for extent in body.extents.values()]

    def decide(self, requirements: Sequence[Requirement], budget: Budget) -> Answer:
        self._exact.budget = self._measured.budget = budget
        try:
            return self._decide(requirements, budget)
        except Exhausted:
            return OUT_OF_TIME
        except OverflowError:
            return UNCONFIRMED

    def _decide(self, requirements: Sequence[Requirement], budget: Budget) -> Answer:
        formula = core.And(tuple(each.measured for each in requirements))
        goal = all_of([self._background, *(self._exact(each.exact) for each in requirements)])
        answer = decide(goal, formula, self.terms, budget)
        if answer is UNCONFIRMED and self._is_exact:
            answer = decide(all_of([goal, self._measured(formula)]), formula, self.terms, budget)
            return TOO_FINE if answer is NO_SCENE else answer
        if answer is NO_SCENE and self._is_exact and self._regions_may(requirements, goal, budget):
            return NOT_BOXES
        return answer

    def lifelike(self, budget: Budget) -> Answer | None:
        """Where standard relations would allow less: a scene whose boxes have sizes and rest unsunk."""
        uses = [each.exact for each in self.given if isinstance(each.exact, core.Named)]
        if not uses:
            return None
        sizes = (size for size in self._sizes() if isinstance(size, core.Signal))
        wishes = [core.Compare(">", size, ZERO) for size in sizes]
        for use in (use for use in uses if use.name == "on"):
            # The first plain comparison in its definition bounds the gap beneath the upper object.
            gaps = [part for part in core.children(use.operand) if isinstance(part, core.Compare)]
            wishes += [core.Compare("==", gap.left, gap.right) for gap in gaps[:1]]
        answer = self.decide([*self.given, *(Requirement(wish, TRUE) for wish in wishes)], budget)
        return answer if answer.consistent else None

    def are_independent(self, groups: Sequence[Sequence[Requirement]]) -> bool:
        """Whether no chain of the given constraints ties the variables of one group to those of another."""
        self._exact.budget = Budget()
        goal = all_of([self._background, *(self._exact(each.exact) for each in self.given)])
        asked = [any_of(self._exact(each.exact) for each in group) for group in groups]
        linked = connected([*asked, *conjuncts(goal)], lambda part: [part, *variables_of(rows_of(part))])
        return all(sum(part in group for part in asked) <= 1 for group in linked)

    def _regions_may(self, requirements: Sequence[Requirement], goal: Proposition, budget: Budget) -> bool:
        """Whether the goal survives when objects that only RCC-8 speaks of may have any shape."""
        shapes: list[core.Shape] = []
        spoken_of: set[str] = set()
        for atom in atoms(*(each.exact for each in requirements)):
            if isinstance(atom, core.Spatial) and atom.constraint.calculus == "rcc8":
                shapes += atom.constraint.objects
            else:
                spoken_of |= {owner(str(signal.channel)) for signal in core.signals(atom)}
        by_box = {self._exact.box(shape): shape for shape in shapes}
        regions = {
            box for box, shape in by_box.items() if shape.name not in spoken_of and self._is_free(shape)
        }
        if not regions:
            return False
        boxes = [shape for box, shape in by_box.items() if box not in regions]
        among_boxes = [
            any_of(self._exact.boxes(a, b, frozenset([relation])) for relation in intervals.RCC8)
            for a, b in combinations(boxes, 2)
            if len(a.low) == len(b.low)
        ]

        def below(part: Proposition) -> Sequence[Proposition]:
            return () if isinstance(part, Related) and not regions.isdisjoint(part.things) else parts_of(part)

        def judge(chosen: list[Proposition]) -> Sequence[Proposition] | None:
            related = [each for each in chosen if isinstance(each, Related)]
            if narrow(related, budget) is None:
                return minimal(related, lambda some: narrow(some, budget) is None)
            return Program([each for each in chosen if isinstance(each, Row)], budget).conflict()

        if narrow([each for each in conjuncts(goal) if isinstance(each, Related)], budget) is None:
            return False
        return search(all_of([goal, *among_boxes]), judge, budget, below) is not None

    def _is_free(self, shape: core.Shape) -> bool:
        """Whether nothing is declared of it, not even that it is an interval."""
        names = [str(signal.channel) for signal in core.signals(*shape.low)]
        return len(names) == 2 * len(shape.low) and all(owner(name) == shape.name for name in names)


def _terms(body: Body) -> list[core.Term]:
    """Its position, then its size, then its heading."""
    by_kind = zip(*(extent.given for extent in body.extents.values() if extent.given), strict=True)
    return [*(term for kind in by_kind for term in kind), *filter(None, [body.heading])]


def _constant_parts(whole: Requirement) -> Iterator[tuple[core.Formula, core.Formula]]:
    """Objects whose coordinates are all declared are taken as measured: the checker's reading stands."""
    varying: set[core.Node] = set()
    for node in core.walk(whole.exact):
        if isinstance(node, core.Signal) or not varying.isdisjoint(core.children(node)):
            varying.add(node)
    seen, stack = set(), [whole]
    while stack:
        each = stack.pop()
        if each.exact not in seen:
            seen.add(each.exact)
            if each.exact not in varying:
                yield each.exact, each.measured
            elif _has_written_parts(each):
                stack += each.parts()


def _has_written_parts(each: Requirement) -> bool:
    """The user's operators are the same at any tolerance; a standard relation's may fold differently."""
    nodes = each.exact, each.measured
    is_alike = type(nodes[0]) is type(nodes[1]) and len({len(core.children(node)) for node in nodes}) == 1
    if not is_alike or isinstance(each.exact, core.Atom):
        return False
    return isinstance(each.exact, core.Named) or all(
        part.place for node in nodes for part in core.children(node)
    )
