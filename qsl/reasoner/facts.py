"""What a user asks of a set of constraints, and the answers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qsl import core
from qsl.calculi import calculus
from qsl.errors import Error, Place, Source, suggestion
from qsl.language import parse_expression, syntax, whole
from qsl.reasoner.budget import Budget
from qsl.reasoner.conflicts import minimal
from qsl.reasoner.consequences import consequences
from qsl.reasoner.interfaces import Check, Formula, Witness
from qsl.reasoner.tables import POINT
from qsl.reasoner.translation import positive_lengths, preconditions

if TYPE_CHECKING:
    from qsl.reasoner.problem import Problem, Requirement

TIME_LIMIT = 30.0
_TIDYING_TIME = 2.0
_SHARES = 4


class _Conflict(NamedTuple):
    places: tuple[Place, ...]
    is_minimal: bool


class Facts:
    """What is known of a formula about one scene. Wherever an answer is None, it is undecided."""

    def __init__(
        self, formula: Formula, check: Check, *, time_limit: float = TIME_LIMIT, measured: bool = False
    ) -> None:
        """Each question gets `time_limit` seconds. If `measured`, ends within the tolerance are equal."""
        if not time_limit > 0:
            raise Error("the time limit must be a positive number of seconds")
        self.formula = formula
        self._check, self._time_limit, self._measured = check, time_limit, measured
        self._problem = self._with()
        budget = Budget(time_limit)
        answer = self._problem.decide(self._problem.given, budget)
        if answer.consistent:
            answer = self._problem.lifelike(Budget(min(budget.seconds_left, _TIDYING_TIME))) or answer
        self.consistent = answer.consistent
        self.witness = answer.witness
        self.explanation = answer.explanation

    def __repr__(self) -> str:
        verdict = {True: "consistent", False: "inconsistent", None: "undecided"}[self.consistent]
        return f"<qsl.Facts {verdict}: {self.explanation}>"

    @property
    def conflict(self) -> tuple[Place, ...]:
        """If inconsistent, constraints that cannot hold together, each with its `text` and `line`."""
        return self._conflict.places

    @property
    def conflict_is_minimal(self) -> bool:
        """False if a smaller set was left undecided, so that some of the conflict may not be needed."""
        return self._conflict.is_minimal

    @cached_property
    def _conflict(self) -> _Conflict:
        if self.consistent is not False:
            return _Conflict((), is_minimal=True)
        budget, answers = Budget(self._time_limit), []

        def conflicts(some: Sequence[Requirement]) -> bool:
            answers.append(self._problem.decide(some, budget).consistent)
            return answers[-1] is False

        def closure_refutes(some: Sequence[Requirement]) -> bool:
            return budget.seconds_left > 0 and self._problem.closure_refutes(some)

        # Closure, where it is enough, spares a search and a witness for each large part that is consistent.
        given = self._problem.given
        needed = minimal(minimal(given, closure_refutes) if closure_refutes(given) else given, conflicts)
        if None in answers:
            answers.clear()
            for each in needed[:]:
                if conflicts(rest := [other for other in needed if other is not each]):
                    needed = rest
        return _Conflict(tuple(dict.fromkeys(each.place for each in needed)), is_minimal=None not in answers)

    def follows(self, fact: str) -> bool | None:
        """Whether the fact holds in every scene that satisfies the formula."""
        return self.test(fact)[0]

    def test(self, fact: str) -> tuple[bool | None, Witness | None]:
        """Whether the fact follows and, if it does not, a scene in which it is false."""
        problem = self._with(fact)
        if self.consistent is False:
            return True, None
        budget, (asked,) = Budget(self._time_limit), problem.asked
        answer = problem.decide([*problem.given, asked.negated()], budget)
        may_be_vacuous = self.consistent and answer.consistent is False and preconditions(asked.exact)
        if may_be_vacuous and self._occurs(problem, [asked], budget) is False:
            if not positive_lengths(asked.exact):
                raise Error("this needs a truth value, and the formula makes it neither 0 nor 1", asked.place)
            raise Error("this needs objects with a length, and the formula leaves one with none", asked.place)
        return None if answer.consistent is None else not answer.consistent, answer.witness

    def possible(self, calculus: str, /, *objects: str, **where: str) -> set[Any] | None:
        """Exactly the base relations in which the objects stand in some scene; see `relations`."""
        answers = self.relations(calculus, *objects, **where)
        return (
            None if None in answers.values() else {relation for relation, occurs in answers.items() if occurs}
        )

    def relations(self, name: str, /, *objects: str, **where: str) -> dict[Any, bool | None]:
        """For each base relation of a calculus, whether it occurs in some scene.

        `where` is a constraint's `plane` or `axis`. In the "point" calculus the objects are terms and the
        relations "<", "=" and ">". A "block" relation is a tuple, with an Allen relation for each axis.
        """
        self._check_names(name, objects)
        arguments = ", ".join([*objects, *(f"{keyword}: {value}" for keyword, value in where.items())])
        budget = Budget(self._time_limit)
        if name == "block":
            return self._blocks(arguments, budget)
        if name == "point":
            texts = {relation: f"({objects[0]}) {sign} ({objects[1]})" for relation, sign in POINT.items()}
        else:
            texts = {each: f"{name}{{{each}}}({arguments})" for each in calculus(name).relations}
        problem = self._with(*texts.values())
        answers = {}
        for done, (relation, each) in enumerate(zip(texts, problem.asked, strict=True)):
            # One hard relation must not take the time of all the rest.
            share = Budget(budget.seconds_left * min(_SHARES / (len(texts) - done), 1))
            answers[relation] = self._occurs(problem, [each], share)
        return answers

    def consequences(self) -> Iterator[str]:
        """In QSL, what follows about each pair of objects, in the formula's own calculi and relations."""
        return consequences(self, {each.place.text for each in self._problem.given})

    def draw(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Save a picture of the witness, in the format that the path's ending names."""
        from qsl.reasoner.picture import draw, picture_output  # loads matplotlib

        if self.witness is None:
            raise Error(f"there is no scene to draw: {self.explanation}")
        draw(self.formula.name, self._problem.bodies, self.witness, picture_output(path, overwrite=overwrite))

    def summary(
        self, follows: Sequence[str] = (), possible: Sequence[str] = (), *, consequences: bool = False
    ) -> dict[str, Any]:
        """Everything as plain data. Each of `possible` is a question such as "allen(a, c)"."""
        summary: dict[str, Any] = {
            "formula": self.formula.name,
            "consistent": self.consistent,
            "explanation": self.explanation,
            "witness": self.witness,
            "conflict": [
                {"text": each.text, "file": each.source.name, "line": each.line, "column": each.column}
                for each in self.conflict
            ],
            "conflict_is_minimal": self.conflict_is_minimal,
            "follows": [self._entailment(fact) for fact in follows],
            "possible": [self._possibilities(question) for question in possible],
        }
        return summary | {"consequences": list(self.consequences())} if consequences else summary

    def _entailment(self, fact: str) -> dict[str, Any]:
        follows, counterexample = self.test(fact)
        return {"fact": fact, "follows": follows, "counterexample": counterexample}

    def _possibilities(self, question: str) -> dict[str, Any]:
        call = parse_expression(whole(Source("<question>", question)))
        if not isinstance(call, syntax.Call):
            raise Error("expected a calculus and its objects, as in allen(a, c)", call.place)
        where = {str(keyword.name): keyword.value.place.text for keyword in call.keywords}
        answers = self.relations(str(call.name), *(each.place.text for each in call.arguments), **where)
        return {
            "question": question,
            "relations": [relation for relation, occurs in answers.items() if occurs],
            "undecided": [relation for relation, occurs in answers.items() if occurs is None],
        }

    def _with(self, *also: str) -> Problem:
        from qsl.reasoner.problem import Problem  # loads Z3, scipy and the kernels

        return Problem(self.formula, self._check, also, measured=self._measured)

    def _occurs(self, problem: Problem, asked: Sequence[Requirement], budget: Budget) -> bool | None:
        return self.consistent is not False and problem.decide([*problem.given, *asked], budget).consistent

    def _blocks(self, arguments: str, budget: Budget) -> dict[Any, bool | None]:
        probe = self._with(f"rcc8{{eq}}({arguments})").asked[0].exact
        assert isinstance(probe, core.Spatial)
        axes, names = range(len(probe.constraint.objects[0].low)), calculus("block").relations
        keys = list(product(axes, names))
        patterns = (", ".join(name if other == axis else "*" for other in axes) for axis, name in keys)
        problem = self._with(*(f"block{{{pattern}}}({arguments})" for pattern in patterns))
        asked = dict(zip(keys, problem.asked, strict=True))
        alone = {key: self._occurs(problem, [each], budget) for key, each in asked.items()}
        independent = problem.are_independent([[asked[axis, name] for name in names] for axis in axes])

        def occurs(relation: tuple[str, ...]) -> bool | None:
            each_axis = [alone[key] for key in enumerate(relation)]
            if False in each_axis or (independent and None not in each_axis):
                return all(each_axis)
            return self._occurs(problem, [asked[key] for key in enumerate(relation)], budget)

        return {relation: occurs(relation) for relation in product(names, repeat=len(axes))}

    def _check_names(self, name: str, objects: Sequence[str]) -> None:
        """A misspelt name would be a new object, of which anything is possible."""
        arity = 2 if name == "point" else calculus(name).arity
        if len(objects) != arity:
            raise Error(f"{name} relates {arity} objects, not {len(objects)}")
        known = {*self.formula.spec.scope.definitions, *core.RESERVED, "ground"}
        known |= {signal.partition(".")[0] for signal in self._problem.terms.signals}
        for each in objects:
            if (plain := re.fullmatch(r"([^\W\d]\w*)(\.\w+)*", each)) and plain[1] not in known:
                raise Error(f"the formula says nothing of {plain[1]}{suggestion(plain[1], known)}")
