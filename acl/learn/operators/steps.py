"""The steps of a plan: what the search finds, and the planner writes as ACL."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from acl.learn.operators.model import Arrival, Condition, Operator, Ramp

Effect = TypeVar("Effect", Ramp, Arrival)


@dataclass(frozen=True)
class Means(Generic[Effect]):
    operator: Operator
    effect: Effect


@dataclass(frozen=True)
class Drive:
    """Run a ramp, and stop early enough to come to rest at `aim`."""

    means: Means[Ramp]
    aim: float
    needs: tuple[Step, ...]


@dataclass(frozen=True)
class Steer:
    """Drive the sensor into a range, from whichever side it is on."""

    goal: Condition
    finding: tuple[Step, ...]  # what gives it a reading
    drives: tuple[Drive, ...]
    start: float | None  # its reading, where that is known beforehand
    tolerance: float
    is_needed: bool  # as a precondition, which later steps watch


@dataclass(frozen=True)
class Arrive:
    goal: Condition
    means: Means[Arrival]
    needs: tuple[Step, ...]
    is_certain: bool  # the goal is known not to hold beforehand
    also: tuple[Condition, ...] = ()  # other parts of the goal that the same run brings about


@dataclass(frozen=True)
class Require:
    """A precondition that nothing brings about, so the program can only look."""

    goal: Condition


Step: TypeAlias = Steer | Arrive | Require
