"""Decides one proposition: closure prunes, Z3 chooses, and the checker confirms the scene."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from qsl.calculi import calculus
from qsl.reasoner import witness
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.descent import Descent
from qsl.reasoner.forms import PIECEWISE_LINEAR, Form, Variable
from qsl.reasoner.interfaces import Witness
from qsl.reasoner.lemmas import cutting_planes, definitions, lemmas, trigonometric_identities, variables_of
from qsl.reasoner.linear import Program
from qsl.reasoner.logic import Below, Proposition, Related, all_of, conjuncts, parts_of, rows_of, unequal
from qsl.reasoner.networks import MOST_RELATIONS, MOST_THINGS, Network
from qsl.reasoner.smt import Solver
from qsl.reasoner.terms import Terms

Item = TypeVar("Item")
Labels: TypeAlias = dict[Related, frozenset[str]]
Point: TypeAlias = Mapping[Variable, float]
# Of some scenes, the first that the checker accepts.
Confirm: TypeAlias = Callable[[witness.Scenes], Witness | None]

_RANDOM_STARTS = 12
_ROUNDS_OF_CUTS = 5
_SHARE = 0.25  # of the time left, for an attempt that another may have to follow


@dataclass(frozen=True)
class Answer:
    consistent: bool | None
    explanation: str
    witness: Witness | None = None


NO_SCENE = Answer(False, "no scene satisfies it")
NOT_LINEAR = Answer(None, "it is not linear, and neither a scene nor a proof was found")
UNCONFIRMED = Answer(None, "no proof was found, nor a scene that holds in floating-point arithmetic")


def decide(goal: Proposition, confirm: Confirm, terms: Terms, budget: Budget) -> Answer:
    """A witness meets `goal`, and `confirm` has accepted it."""
    narrowed = narrow(conjuncts(goal), budget)
    if narrowed is None:
        return NO_SCENE
    closed, scenario = narrowed
    # The scenario is one choice among many, and suits the rest of the goal only as a rule.
    if scenario != closed:
        answer = _Geometry(goal, _reading(scenario), confirm, terms, budget).settle(_SHARE)
        if answer.consistent:
            return answer
    return _Geometry(goal, _reading(closed), confirm, terms, budget).settle()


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


class _Geometry:
    """The cheap steps come first: linear arithmetic, then numerical descent, then polynomial arithmetic."""

    def __init__(
        self, goal: Proposition, below: Below, confirm: Confirm, terms: Terms, budget: Budget
    ) -> None:
        self._goal, self._below, self._confirm = goal, below, confirm
        self._terms, self._budget = terms, budget
        self._variables = variables_of(rows_of(goal, below))
        self._program = Program([], budget)
        self._was_solved = False  # by a scene that the checker then refused

    def settle(self, share: float = 1.0) -> Answer:
        """Polynomial arithmetic, which may never finish, gets this share of the time left."""
        points = self._solve_linear(self._goal, self._variables, self._budget)
        if not points:
            return NO_SCENE
        if all(variable.function in ("free", *PIECEWISE_LINEAR) for variable in self._variables):
            # No two floats near 1 add up to 0.05 exactly, but smaller ones do.
            return (
                self._witness(points, is_proved=True)
                or self._witness(self._program.solutions(roomy=False)[:1], is_proved=True)
                or UNCONFIRMED
            )
        answer = self._witness(points) or self._descend(points[0], _RANDOM_STARTS) or self._cut(points)
        if answer:
            return answer
        budget = Budget(self._budget.seconds_left * (_SHARE if self._was_solved else share))
        with suppress(Exhausted):
            answer = self._solve_polynomials(budget)
        if answer is None:
            self._budget.spend()
        return answer or (UNCONFIRMED if self._was_solved else NOT_LINEAR)

    def _solve_linear(self, goal: Proposition, variables: Sequence[Variable], budget: Budget) -> list[Point]:
        """Solutions, the roomiest first, with only lemmas to say what is not linear; none is a proof."""
        solver = Solver(all_of([goal, *lemmas(variables, self._terms)]), self._below, budget)
        return [*self._program.solutions(), solver.point()] if solver.solve(self._judge) else []

    def _cut(self, points: Sequence[Point]) -> Answer | None:
        """A few linear bounds on distances often settle what would take polynomial arithmetic minutes."""
        goal, budget = self._goal, Budget(self._budget.seconds_left * _SHARE)
        for _ in range(_ROUNDS_OF_CUTS):
            cuts = [cut for point in points for cut in cutting_planes(point, self._terms)]
            if not cuts or self._was_solved:
                break
            goal = all_of([goal, *cuts])
            try:
                points = self._solve_linear(goal, variables_of(rows_of(goal, self._below)), budget)
            except Exhausted:
                break
            if not points:
                return NO_SCENE
            if answer := self._witness(points) or self._descend(points[0], 1):
                return answer
        return None

    def _solve_polynomials(self, budget: Budget) -> Answer | None:
        identities = trigonometric_identities(self._variables, self._terms)
        known = all_of([self._goal, *definitions(self._variables, self._terms), *identities])
        # The lemmas let x / 0 be anything, which is safe for a proof and seldom gives a scene.
        divisors = [variable.arguments[1] for variable in self._variables if variable.function == "/"]
        finite = all_of([known, *(unequal(divisor, Form()) for divisor in divisors)])
        is_satisfiable = False
        for root in [finite, known] if divisors else [known]:
            solver = Solver(root, self._below, budget, polynomial=True)
            if solver.solve(self._judge):
                is_satisfiable, point = True, solver.point()
                if answer := self._witness([point], is_proved=self._is_algebraic) or self._descend(point, 1):
                    return answer
        return None if is_satisfiable else NO_SCENE

    @property
    def _is_algebraic(self) -> bool:
        return not any(variable.function in ("sin", "cos", "atan2") for variable in self._variables)

    def _judge(self, chosen: list[Proposition]) -> Sequence[Proposition] | None:
        self._program = Program(chosen, self._budget)
        return self._program.conflict()

    def _descend(self, start: Point, random_starts: int) -> Answer | None:
        free = [variable for variable in self._variables if variable.function == "free"]
        if not free:
            return None
        for point in Descent(self._goal, self._below, free, self._budget).near(start, random_starts):
            if answer := self._witness([point]):
                return answer
        return None

    def _witness(self, points: Sequence[Point], *, is_proved: bool = False) -> Answer | None:
        if not points:
            return None
        scenes = witness.exact_scenes(points, self._goal, self._below, self._terms, is_proved=is_proved)
        if scenes is None:
            return None
        self._was_solved = True
        found = self._confirm(scenes)
        return None if found is None else Answer(True, "the checker has confirmed a scene", found)
