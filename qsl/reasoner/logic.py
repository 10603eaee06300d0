"""Propositions over linear inequalities, with every negation pushed into the atoms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from qsl.reasoner.forms import Form


@dataclass(frozen=True, slots=True)
class Row:
    """form < 0, or form <= 0. The first coefficient is 1 or -1, so that equal rows look equal."""

    form: Form
    strict: bool
    # Its coefficients are rounded sines, so exact arithmetic on them proves nothing.
    approximate: bool = False

    def negated(self) -> Row:
        return Row(-self.form, not self.strict, self.approximate)


@dataclass(frozen=True, eq=False)
class Conjunction:
    parts: tuple[Proposition, ...]


@dataclass(frozen=True, eq=False)
class Disjunction:
    parts: tuple[Proposition, ...]


@dataclass(frozen=True, eq=False)
class Related:
    """Two things stand in one of `relations`. `spell` says in rows what any such set means for them."""

    calculus: str
    things: tuple[Hashable, Hashable]
    relations: frozenset[str]
    spell: Callable[[frozenset[str]], Proposition]


Proposition: TypeAlias = Row | Conjunction | Disjunction | Related
# What a proposition is made of; a caller may have its own reading of a Related.
Below: TypeAlias = Callable[[Proposition], Sequence[Proposition]]

TRUE, FALSE = Conjunction(()), Disjunction(())


def _junction(parts: Iterable[Proposition], neutral: Conjunction | Disjunction) -> Proposition:
    kept: dict[Proposition, None] = {}
    for part in parts:
        if part is TRUE or part is FALSE:
            if part is not neutral:
                return part
        else:
            kept[part] = None
    if len(kept) > 1:
        return type(neutral)(tuple(kept))
    return next(iter(kept), neutral)


def all_of(parts: Iterable[Proposition]) -> Proposition:
    return _junction(parts, TRUE)


def any_of(parts: Iterable[Proposition]) -> Proposition:
    return _junction(parts, FALSE)


def below_zero(form: Form, *, strict: bool, approximate: bool = False) -> Proposition:
    if not form.terms:
        return TRUE if form.constant < 0 or (form.constant == 0 and not strict) else FALSE
    leading = max(form.terms[0][1], -form.terms[0][1])
    return Row(form if leading == 1 else form * Fraction(1, leading), strict, approximate)


def less(left: Form, right: Form) -> Proposition:
    return below_zero(left - right, strict=True)


def at_most(left: Form, right: Form) -> Proposition:
    return below_zero(left - right, strict=False)


def equal(left: Form, right: Form) -> Proposition:
    return all_of([at_most(left, right), at_most(right, left)])


def unequal(left: Form, right: Form) -> Proposition:
    return any_of([less(left, right), less(right, left)])


def reachable(root: Proposition, below: Below) -> Iterator[Proposition]:
    seen, stack = {root}, [root]
    while stack:
        yield (proposition := stack.pop())
        fresh = [part for part in below(proposition) if part not in seen]
        seen.update(fresh)
        stack.extend(reversed(fresh))


def conjuncts(root: Proposition) -> list[Proposition]:
    found = reachable(root, lambda each: each.parts if isinstance(each, Conjunction) else ())
    return [each for each in found if not isinstance(each, Conjunction)]


def parts_of(proposition: Proposition) -> tuple[Proposition, ...]:
    if isinstance(proposition, Related):
        return (proposition.spell(proposition.relations),)
    return () if isinstance(proposition, Row) else proposition.parts


def rows_of(root: Proposition, below: Below = parts_of) -> list[Row]:
    return [each for each in reachable(root, below) if isinstance(each, Row)]
