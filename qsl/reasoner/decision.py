"""Decides one proposition: closure prunes, search chooses, and a linear program settles the geometry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from qsl import core
from qsl.calculi import calculus
from qsl.reasoner import witness
from qsl.reasoner.budget import Budget
from qsl.reasoner.descent import Descent
from qsl.reasoner.forms import PIECEWISE_LINEAR, Variable
from qsl.reasoner.lemmas import lemmas, refinements, variables_of
from qsl.reasoner.linear import Program
from qsl.reasoner.logic import Below, Proposition, Related, Row, all_of, conjuncts, parts_of, rows_of
from qsl.reasoner.networks import MOST_RELATIONS, MOST_THINGS, Network
from qsl.reasoner.search import search
from qsl.reasoner.terms import Terms
from qsl.reasoner.witness import Witness

Item = TypeVar("Item")
Labels = dict[Related, frozenset[str]]

_ROUNDS = 6
_RANDOM_STARTS = 12


@dataclass(frozen=True)
class Answer:
    consistent: bool | None
    explanation: str
    witness: Witness | None = None


NO_SCENE = Answer(False, "no scene satisfies it")
NOT_LINEAR = Answer(None, "it is not linear, and neither a scene nor a proof was found")
UNCONFIRMED = Answer(None, "no proof was found, nor a scene that holds in floating-point arithmetic")


def decide(goal: Proposition, formula: core.Formula, terms: Terms, budget: Budget) -> Answer:
    """A witness meets `goal`, and the checker finds that `formula` holds on it."""
    narrowed = narrow(conjuncts(goal), budget)
    if narrowed is None:
        return NO_SCENE
    closed, scenario = narrowed
    # The scenario is one choice among many, and suits the rest of the goal only as a rule.
    if scenario != closed:
        answer = _Geometry(goal, _reading(scenario), formula, terms, budget).settle()
        if answer.consistent:
            return answer
    return _Geometry(goal, _reading(closed), formula, terms, budget).settle()


def narrow(parts: Iterable[Proposition], budget: Budget) -> tuple[Labels, Labels] | None:
    """What closure leaves of each constraint among `parts`, and one choice from that; None if nothing."""
    networks = list(networks_of(parts))
    closed: Labels = {}
    scenario: Labels = {}
    for network in networks:
        if not network.close():
            return None
        closed |= network.labels()
    for network in networks:
        if network.calculus in ("allen", "rcc8") and not network.refine(budget):
            return None
        scenario |= network.labels()
    return closed, scenario


def networks_of(parts: Iterable[Proposition]) -> Iterator[Network]:
    """The constraints among `parts` that closure can take, in networks that share no object."""
    constraints = (each for each in parts if isinstance(each, Related))
    for group in connected(constraints, lambda each: [(each.calculus, thing) for thing in each.things]):
        things = {thing for each in group for thing in each.things}
        if len(calculus(group[0].calculus).relations) <= MOST_RELATIONS and len(things) <= MOST_THINGS:
            yield Network(group)


def connected(items: Iterable[Item], keys: Callable[[Item], Sequence[Hashable]]) -> list[list[Item]]:
    """The items in groups, such that two with a key in common are in one group. Each has a key."""
    parents: dict[Hashable, Hashable] = {}

    def find(key: Hashable) -> Hashable:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key] = key = parents[parent]
        return key

    keyed = [(item, keys(item)) for item in items]
    for _, (first, *others) in keyed:
        for other in others:
            parents[find(other)] = find(first)
    groups = defaultdict(list)
    for item, (first, *_) in keyed:
        groups[find(first)].append(item)
    return list(groups.values())


def _reading(labels: Mapping[Related, frozenset[str]]) -> Below:
    def below(part: Proposition) -> Sequence[Proposition]:
        return (part.spell(labels[part]),) if isinstance(part, Related) and part in labels else parts_of(part)

    return below


@dataclass
class _Geometry:
    goal: Proposition
    below: Below
    formula: core.Formula
    terms: Terms
    budget: Budget
    _program: Program | None = None
    _was_solved: bool = False

    def settle(self) -> Answer:
        rows = rows_of(self.goal, self.below)
        variables = variables_of(rows)
        free = [variable for variable in variables if variable.function == "free"]
        is_linear = all(variable.function in ("free", *PIECEWISE_LINEAR) for variable in variables)
        descent = Descent(self.goal, self.below, free, self.budget)
        learned: list[Proposition] = []
        for attempt in range(_ROUNDS):
            known = all_of([self.goal, *learned, *lemmas(variables, self.terms)])
            if search(known, self._judge, self.budget, self.below) is None:
                return NO_SCENE
            assert self._program is not None
            solutions = self._program.solutions()
            if answer := self._confirm(solutions, is_linear):
                return answer
            if is_linear:
                # No two floats near 1 add up to 0.05 exactly, but smaller ones do.
                return self._confirm(self._program.solutions(roomy=False)[:1], True) or UNCONFIRMED
            for point in descent.near(solutions[0], 1 if attempt else _RANDOM_STARTS) if free else ():
                if answer := self._confirm([point], False):
                    return answer
            further = list(refinements(solutions[-1], rows, self.terms))
            if not further or self._was_solved:
                break
            learned += further
            variables = variables_of(rows_of(all_of([known, *further]), self.below))
        return UNCONFIRMED if self._was_solved else NOT_LINEAR

    def _judge(self, chosen: list[Proposition]) -> list[Row] | None:
        self._program = Program([each for each in chosen if isinstance(each, Row)], self.budget)
        return self._program.conflict()

    def _confirm(self, points: Sequence[Mapping[Variable, float]], is_proved: bool) -> Answer | None:
        scenes = witness.exact_scenes(points, self.goal, self.below, self.terms, is_proved=is_proved)
        if scenes is None:
            return None
        self._was_solved = True
        found = witness.confirmed(scenes, self.formula, self.terms)
        return None if found is None else Answer(True, "the checker has confirmed a scene", found)
