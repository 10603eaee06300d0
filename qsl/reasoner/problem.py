"""A formula bound to a scene, any choice of whose constraints can be put to the test.

It is bound twice: with no tolerance, which is the geometry that the answers are about, and as the checker
reads it. A scene has to satisfy both, so that a witness is one on a trace too.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, product

from qsl import core
from qsl.calculi import Body, intervals
from qsl.calculi.algebra import TRUE, ZERO, unguarded
from qsl.errors import Place
from qsl.reasoner import witness
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.conflicts import minimal
from qsl.reasoner.decision import NO_SCENE, UNCONFIRMED, Answer, connected, decide, narrow, networks_of
from qsl.reasoner.forms import Form
from qsl.reasoner.interfaces import Check, Formula
from qsl.reasoner.lemmas import domain, variables_of
from qsl.reasoner.linear import Program
from qsl.reasoner.logic import Proposition, Related, all_of, any_of, conjuncts, parts_of, rows_of
from qsl.reasoner.scenes import SceneTranslator, beyond_scenes
from qsl.reasoner.smt import Solver
from qsl.reasoner.terms import Terms, owner
from qsl.reasoner.translation import atoms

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
        pairs = zip(self.exact.children, self.measured.children, strict=True)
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

    def __init__(self, formula: Formula, check: Check, also: Sequence[str], *, measured: bool) -> None:
        self._check = check
        bind = formula.scene(also)
        bound, self.bodies = bind(None)
        if (obstacle := beyond_scenes(bound)) is not None:
            raise obstacle
        # The calculi are translated from their constraints, which say nothing of the tolerance.
        once = measured or all(isinstance(atom, core.Spatial) for atom in atoms(bound.root))
        whole = Requirement(bound.root if once else bind(0)[0].root, bound.root)
        given, *self.asked = whole.parts() if also else [whole]
        self.given = given.conjuncts()
        signals = core.signals(*(term for body in self.bodies.values() for term in _terms(body)), bound.root)
        self.terms = Terms(signals, rounded=not measured)
        self._is_exact = not measured
        self._exact = SceneTranslator(
            self.terms, whole.exact, dict(_constant_parts(whole)), exact=not measured
        )
        self._measured = SceneTranslator(self.terms, whole.measured, {}, exact=False)
        self._translate = cache(
            lambda node: all_of([self._exact.admissible(node), self._exact(node), self._domain(node)])
        )
        self._background = all_of(self._exact(core.Compare(">=", size, ZERO)) for size in self._sizes())

    def _sizes(self) -> list[core.Term]:
        sizes = [extent.size for body in self.bodies.values() for extent in body.extents.values()]
        own = [size for body in self.bodies.values() if body.frame for size in body.frame.sizes]
        return list(map(unguarded, [*sizes, *own]))

    def _domain(self, node: core.Formula) -> Proposition:
        """A comparison that holds has values on both sides. One whose negation is asked for need not."""
        sides = (self.terms(node.left), self.terms(node.right)) if isinstance(node, core.Compare) else ()
        return all_of(domain(side) for side in sides if isinstance(side, Form))

    def _goal(self, requirements: Sequence[Requirement]) -> Proposition:
        return all_of([self._background, *(self._translate(each.exact) for each in requirements)])

    def decide(self, requirements: Sequence[Requirement], budget: Budget) -> Answer:
        self._exact.budget = self._measured.budget = budget
        try:
            budget.spend()
            return self._decide(requirements, budget)
        except Exhausted:
            return OUT_OF_TIME
        except OverflowError:
            return UNCONFIRMED

    def _decide(self, requirements: Sequence[Requirement], budget: Budget) -> Answer:
        formula = core.And(tuple(each.measured for each in requirements))
        goal = self._goal(requirements)
        confirm = partial(witness.confirmed, formula=formula, terms=self.terms, check=self._check)
        answer = decide(goal, confirm, self.terms, budget)
        if answer is UNCONFIRMED and self._is_exact:
            answer = decide(all_of([goal, self._measured(formula)]), confirm, self.terms, budget)
            return TOO_FINE if answer is NO_SCENE else answer
        if answer is NO_SCENE and self._is_exact and self._holds_of_regions(requirements, goal, budget):
            return NOT_BOXES
        return answer

    def closure_refutes(self, requirements: Sequence[Requirement]) -> bool:
        """A quick test, which passes some networks that have no scene."""
        self._exact.budget = Budget()
        return not all(network.close() for network in networks_of(conjuncts(self._goal(requirements))))

    def lifelike(self, budget: Budget) -> Answer | None:
        """Where relations would allow less: a scene whose boxes have sizes and rest unsunk."""
        uses = [each.exact.operand for each in self.given if isinstance(each.exact, core.Named)]
        if not uses:
            return None
        wishes = [core.Compare(">", size, ZERO) for size in self._sizes() if isinstance(size, core.Signal)]
        heights = [body.extents["z"] for body in self.bodies.values() if "z" in body.extents]
        bottoms, tops = [each.low for each in heights], [each.high for each in heights]
        gaps = {self._variation(*pair) for pair in product([*bottoms, ZERO], [*tops, ZERO])}
        # A limit on how far one object's bottom is above another's top is met exactly.
        wishes += [
            core.Compare("==", part.left, part.right)
            for use in uses
            for part in (use, *use.children)
            if isinstance(part, core.Compare) and part.operator == "<="
            if self._variation(part.left, part.right) in gaps
        ]
        answer = self.decide([*self.given, *(Requirement(wish, TRUE) for wish in wishes)], budget)
        return answer if answer.consistent else None

    def _variation(self, left: core.Term, right: core.Term) -> Hashable:
        """Their difference, without its constant."""
        difference = self.terms(core.Binary("-", left, right))
        return difference.terms if isinstance(difference, Form) else ()

    def are_independent(self, groups: Sequence[Sequence[Requirement]]) -> bool:
        """Whether no chain of the given constraints ties the variables of one group to those of another."""
        self._exact.budget = Budget()
        goal = self._goal(self.given)
        asked = [any_of(self._exact(each.exact) for each in group) for group in groups]
        linked = connected([*asked, *conjuncts(goal)], lambda part: [part, *variables_of(rows_of(part))])
        return all(sum(part in group for part in asked) <= 1 for group in linked)

    def _holds_of_regions(
        self, requirements: Sequence[Requirement], goal: Proposition, budget: Budget
    ) -> bool:
        """Whether the goal survives when objects that only RCC-8 speaks of may have any shape."""
        by_box, regions = self._rcc8_objects(requirements)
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
            return Program(chosen, budget).conflict()

        if narrow(conjuncts(goal), budget) is None:
            return False
        return Solver(all_of([goal, *among_boxes]), below, budget).solve(judge)

    def _rcc8_objects(
        self, requirements: Sequence[Requirement]
    ) -> tuple[dict[Hashable, core.Shape], set[Hashable]]:
        """The shapes in RCC-8 constraints, by their boxes, and the boxes of which nothing else speaks."""
        by_box: dict[Hashable, core.Shape] = {}
        spoken_of: set[str] = set()
        for atom in atoms(*(each.exact for each in requirements)):
            if isinstance(atom, core.Spatial) and atom.constraint.calculus == "rcc8":
                by_box |= {self._exact.box(shape): shape for shape in atom.constraint.objects}
            else:
                spoken_of |= {owner(str(signal.channel)) for signal in core.signals(atom)}
        regions = {
            box for box, shape in by_box.items() if shape.name not in spoken_of and self._is_free(shape)
        }
        return by_box, regions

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
    varying = core.containing(whole.exact, lambda node: isinstance(node, core.Signal))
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
    is_alike = type(nodes[0]) is type(nodes[1]) and len({len(node.children) for node in nodes}) == 1
    if not is_alike or isinstance(each.exact, core.Atom):
        return False
    return isinstance(each.exact, core.Named) or all(part.place for node in nodes for part in node.children)
