"""Branch coverage: the ways that a program could go, and those that runs of it have taken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from acl.engine import forms
from acl.engine.expressions import Constant
from acl.engine.forms import INTERRUPTED, TIMEOUT, Form, Program
from acl.engine.interpreter import Run
from acl.engine.world import NO_CLAUSE, Decision
from qsl.errors import Place

# What a run notes when it takes a branch: a form that it entered, or a decision.
_Sign: TypeAlias = Form | Decision
_Way: TypeAlias = tuple[_Sign, Place | None, str]  # a branch, with its place and its description


class Branch(NamedTuple):
    file: str
    line: int
    column: int
    what: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.what}"


@dataclass(frozen=True)
class Coverage:
    """Of the user's own programs: those of a robot's library do not count. `|` merges two."""

    branches: frozenset[Branch] = frozenset()
    reached: frozenset[Branch] = frozenset()

    @staticmethod
    def of(run: Run) -> Coverage:
        branches = _branches(run.definition)
        reached = (branch for sign, branch in branches if run.has_reached(sign))
        return Coverage(frozenset(branch for _, branch in branches), frozenset(reached))

    @staticmethod
    def untried(program: Program) -> Coverage:
        return Coverage(frozenset(branch for _, branch in _branches(program)))

    @property
    def missed(self) -> list[Branch]:
        return sorted(self.branches - self.reached)

    def __or__(self, other: Coverage) -> Coverage:
        return Coverage(self.branches | other.branches, self.reached | other.reached)


@lru_cache(maxsize=8)
def _branches(program: Program) -> list[tuple[_Sign, Branch]]:
    return [
        (sign, Branch(place.source.name, place.line, place.column, what))
        for part in _reachable(program)
        for sign, place, what in (*_entries(part), *_decisions(part))
        if place is not None
    ]


def _reachable(program: Program) -> Iterable[Form | Program]:
    found: dict[Form | Program, None] = {}
    waiting: list[Form | Program] = [program]
    while waiting:
        part = waiting.pop()
        if part not in found and not (isinstance(part, Program) and part.in_library):
            found[part] = None
            waiting += _inner(part)
    return found


def _inner(part: Form | Program) -> Sequence[Form | Program]:
    match part:
        case forms.Conditional():
            return [body for _, body in part.clauses]
        case forms.StateMachine():
            return [state.form for state in part.states.values()]
    fields = [value if isinstance(value, tuple) else (value,) for value in vars(part).values()]
    return [each for field in fields for each in field if isinstance(each, Form | Program)]


def _entries(part: Form | Program) -> Iterator[_Way]:
    """The forms within it that may or may not run."""
    match part:
        case Program():
            yield part.body, part.place, f"the program {part.name}"
        case forms.Conditional():
            clauses = enumerate(part.clauses, 1)
            yield from (
                (body, test.place or part.place, f"clause {n} is chosen") for n, (test, body) in clauses
            )
        case forms.Fallback():
            choices = enumerate(part.forms[1:], 2)
            yield from ((form, form.place, f"choice {n} of the fallback") for n, form in choices)
        case forms.StateMachine():
            yield from (
                (each.form, each.form.place, f"the state {each.name}") for each in part.states.values()
            )
        case forms.Interrupt():
            yield part.handler, part.test.place, "the interrupt"
        case forms.Retry(between=Form() as between):
            yield between, between.place, "the recovery between tries"
        case forms.While() | forms.ForEachInList():
            yield part.body, part.place, "a pass of the loop"


def _decisions(part: Form | Program) -> Iterator[_Way]:
    match part:
        case Program() | forms.Primitive() | forms.Initiate():
            # Tests with the same outcome are one branch, at the first of them.
            for outcome, test in dict(reversed(part.conditions)).items():
                yield (part, outcome), test.place or part.place, f"the ending {outcome}"
        case forms.SkillCall():
            for outcome in part.outcomes - {INTERRUPTED}:
                yield (part, outcome), part.place, f"{part.name} answers {outcome}"
        case forms.Conditional(received=None) if not any(_always_holds(test) for test, _ in part.clauses):
            yield (part, NO_CLAUSE), part.place, "no clause is chosen"
        case forms.Timeout():
            yield (part, TIMEOUT), part.place, "the timeout"
        case forms.OnMissing():
            yield (part, part.outcome), part.place, "a missing reading"


def _always_holds(test: object) -> bool:
    return isinstance(test, Constant) and test.constant is True
