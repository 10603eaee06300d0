"""A design is a controller with a few numbers left to tune. It is made for an aim, and written as ACL."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

import acl
from acl.learn.arrays import Floats
from acl.learn.control.experience import Experience
from acl.learn.control.goals import Goal
from acl.learn.control.residuals import Residual, residuals_of
from acl.learn.control.terms import Term, joined, names_in, significant, simplified
from acl.learn.expressions import comment
from qsl.traces.names import fold

Settings: TypeAlias = Mapping[str, float]

WIDTH = 92  # of a comment


@dataclass(frozen=True)
class Knob:
    """A number to tune: by factors, or if it `adds`, by amounts."""

    usual: float
    spread: float = 0.5
    adds: bool = False

    def at(self, turned: float) -> float:
        return self.usual + self.spread * turned if self.adds else self.usual * math.exp(self.spread * turned)


@dataclass(frozen=True)
class Aim:
    """Errors to bring to zero, each with the size that counts as near."""

    errors: tuple[Term, ...]
    scales: tuple[float, ...]
    residuals: tuple[Residual, ...]

    @staticmethod
    def of(residuals: Iterable[Residual], experience: Experience) -> Aim:
        usable = [each for each in residuals if _is_numeric(each.term, experience)]
        scales = [each.tolerance or _tenth(each.term, experience) for each in usable]
        errors = (
            simplified(("+", each.term, scale)) if each.is_bound else each.term
            for each, scale in zip(usable, scales, strict=True)
        )
        return Aim(tuple(errors), tuple(scales), tuple(usable))

    def was_seen(self, experience: Experience) -> bool:
        """Whether there are errors, and each has had a value."""
        return bool(self.errors) and all(np.isfinite(experience[error]).any() for error in self.errors)

    def distance(self, experience: Experience) -> Floats:
        """On each row, in tolerances. It is infinite where a reading is missing."""
        squares = np.zeros(len(experience.commands))
        for error, scale, residual in zip(self.errors, self.scales, self.residuals, strict=True):
            values = experience[error] / scale
            squares += (np.maximum(values, 0) if residual.is_bound else values) ** 2
        return np.nan_to_num(np.sqrt(squares), nan=np.inf, posinf=np.inf)


def _tenth(term: Term, experience: Experience) -> float:
    """For a goal that gives no tolerance: a tenth of the term's spread, or of the way that it has to go."""
    way = float(np.median(np.nan_to_num(experience[term][experience.firsts])))
    return significant(max(experience.spread(term), way) / 10, 1) or 1e-3


def _is_numeric(term: Term, experience: Experience) -> bool:
    names = names_in(term)
    return bool(names) and all(name in experience.episodes[0].readings for name in names)


def aims_of(goal: Goal, experience: Experience) -> list[Aim]:
    """One for each stage or, with no stages, one that keeps the invariants."""
    kept = [residual for each in goal.invariants for residual in residuals_of(each.test)]
    if goal.stages:
        return [Aim.of(residuals_of(stage.test), experience) for stage in goal.stages]
    return [Aim.of((_clear_of_edge(each, experience) for each in kept), experience)]


def _clear_of_edge(residual: Residual, experience: Experience) -> Residual:
    """A bound says where not to go, but not where to be. If the start is within it, that is a good place."""
    if not residual.is_bound or not _is_numeric(residual.term, experience):
        return residual
    room = significant(-float(np.median(experience[residual.term][experience.firsts])), 2)
    return Residual(simplified(("+", residual.term, room)), room) if room > 0 else residual


class Draft:
    """The definitions of a program that is being written. It keeps their names apart from the robot's."""

    def __init__(self, robot: acl.Robot, patchy: Collection[str] = ()) -> None:
        self._patchy = patchy  # the sensors that may lack a reading
        self.definitions: list[acl.Node] = []
        names = (*robot.sensors, *robot.actions, *acl.FORMS, *acl.FUNCTIONS, *acl.RESERVED_VALUES)
        self._taken = {fold(name) for name in names}
        self._reserved = frozenset(self._taken)
        self._sensors = set(robot.sensors)
        self.sensors: dict[str, None] = {}  # that the definitions read

    def name(self, wanted: str) -> str:
        choices = (wanted if count == 1 else f"{wanted}-{count}" for count in range(1, len(self._taken) + 2))
        name = next(name for name in choices if fold(name) not in self._taken)
        self._taken.add(fold(name))
        return name

    def local(self, wanted: str) -> str:
        """A name for a parameter, which hides no sensor."""
        while fold(wanted) in self._reserved:
            wanted = f"to-{wanted}"
        return wanted

    def function(self, name: str, body: Term, note: str = "", parameters: Sequence[str] = ()) -> str:
        return self._define("define", name, parameters, body, note)

    def define(self, name: str, body: Term, note: str = "") -> Term:
        """A function of no parameters. Gives the call of it."""
        return (self.function(name, body, note),)

    def macro(self, name: str, body: Term, note: str, parameters: Sequence[str]) -> str:
        return self._define("define-macro", name, parameters, body, note)

    def _define(self, word: str, wanted: str, parameters: Sequence[str], body: Term, note: str) -> str:
        name = self.name(wanted)
        if note:
            self.definitions += [acl.Blank(), comment(note, WIDTH)]
        self.definitions.append(acl.form(word, (name, *parameters), body))
        self.reads(body)
        return name

    def reads(self, term: Term) -> None:
        self.sensors |= dict.fromkeys(name for name in names_in(term) if name in self._sensors)

    def known(self, sensors: Iterable[str]) -> Term | None:
        """The test that these have readings, or None if they always do."""
        tests = [("known", name) for name in sensors if name in self._patchy]
        return joined("and", tests) if tests else None

    def can_see(self) -> Term | None:
        """A call of that test, for all that has been read."""
        known = self.known(self.sensors)
        return self.define("can-see", known, "It waits while a reading is missing.") if known else None


def paused_unless(test: Term, *forms: Any, holding: Sequence[Term] = ()) -> Term:
    """The forms, suspended while the test fails. Only the primitives in `holding` run meanwhile."""
    wait: Term = ("wait-until", test)
    return ("with-interrupt", (("not", test), ("race", wait, *holding) if holding else wait), *forms)


def shown(term: Term) -> str:
    return term if isinstance(term, str) else acl.one_line(acl.form("-", term))[3:-1]


@dataclass(frozen=True)
class Controller:
    activity: Term  # a form that pursues the aim and never succeeds by itself
    note: str = ""  # the comment above it
    pauses: bool = False  # by itself, when a reading is missing


class Design(ABC):
    label: str  # says what it is, and tells it from the others for the same aim
    knobs: Mapping[str, Knob]

    @abstractmethod
    def write(self, settings: Settings, draft: Draft) -> Controller:
        """Any definitions that it needs go into the draft."""
