"""Checked forms: names are resolved, macros are expanded, and each form knows what it can do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from acl.engine.compiler import FirstOutcome, QuickCommand
from acl.engine.expressions import Expression, Kind, Slot, Variable
from acl.engine.memory import Memory
from acl.robot import Skill
from qsl.errors import Place

SUCCESS = "success"
FAILURE = "failure"
TIMEOUT = "timeout"
CANCELLED = "cancelled"
ERROR = "error"
INTERRUPTED = "interrupted"

# The kinds of the results of one way to succeed. None stands for those of the form before.
Shape: TypeAlias = tuple[Kind, ...] | None


class Valued(str):
    """An outcome with results. They go wherever it goes, through cleanups and races alike."""

    values: tuple[Any, ...]

    @staticmethod
    def of(outcome: str, values: tuple[Any, ...]) -> str:
        valued = Valued(outcome)
        valued.values = values
        return valued

    @staticmethod
    def values_of(outcome: str | None) -> tuple[Any, ...]:
        return outcome.values if isinstance(outcome, Valued) else ()


class Condition(NamedTuple):
    outcome: str
    test: Expression


@dataclass(frozen=True, eq=False, kw_only=True)
class Form:
    label: str  # how the live tree shows it
    place: Place | None
    outcomes: frozenset[str] = frozenset()  # all that it can end with, and perhaps more
    results: frozenset[Shape] = frozenset()
    actuators: frozenset[str] = frozenset()
    memories: tuple[Memory, ...] = ()  # of its own expressions
    size: int = 1  # forms and expressions, with calls written out
    depth: int = 1
    received: Slot | None = None  # set if it takes the outcome of the form before it


@dataclass(frozen=True, eq=False)
class Primitive(Form):
    """An `initiate` of a robot's action."""

    action: str
    actuator: str
    arguments: tuple[Expression, ...]
    parameters: tuple[str, ...]
    limits: tuple[tuple[float, float], ...]
    is_steady: bool  # its arguments cannot change while it runs
    quick_command: QuickCommand
    conditions: tuple[Condition, ...]
    due: FirstOutcome
    timer: Slot


@dataclass(frozen=True, eq=False)
class SkillCall(Form):
    name: str
    skill: Skill
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Initiate(Form):
    activity: Form
    conditions: tuple[Condition, ...]
    due: FirstOutcome
    timer: Slot


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    place: Place | None
    parameters: tuple[Variable, ...]
    defaults: tuple[Expression | None, ...]
    body: Form
    conditions: tuple[Condition, ...]  # of its terminate-on
    due: FirstOutcome  # from the sensor tests among them
    renamed: FirstOutcome  # and from the :outcome tests
    outcomes: frozenset[str]
    results: frozenset[Shape]
    memories: tuple[Memory, ...]  # of those tests
    timer: Slot
    ended_with: Slot
    in_library: bool


@dataclass(frozen=True, eq=False)
class Call(Form):
    program: Program
    arguments: tuple[Expression | None, ...]  # None stands for the default


@dataclass(frozen=True, eq=False)
class Sequence(Form):
    forms: tuple[Form, ...]


@dataclass(frozen=True, eq=False)
class Conditional(Form):
    clauses: tuple[tuple[Expression, Form], ...]


@dataclass(frozen=True, eq=False)
class Finish(Form):
    outcome: str
    values: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Log(Form):
    values: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Wait(Form):
    seconds: Expression


@dataclass(frozen=True, eq=False)
class WaitUntil(Form):
    test: Expression
    timer: Slot


@dataclass(frozen=True, eq=False)
class Parallel(Form):
    branches: tuple[Form, ...]
    is_race: bool
    finishes_all: bool


@dataclass(frozen=True, eq=False)
class Repeat(Form):
    count: Expression | None
    body: Form


@dataclass(frozen=True, eq=False)
class Retry(Form):
    count: Expression
    only: frozenset[str] | None
    between: Form | None
    body: Form


@dataclass(frozen=True, eq=False)
class ForEach(Form):
    """`for-each`, and `let`, which has one row."""

    variables: tuple[Variable, ...]
    rows: tuple[tuple[Expression, ...], ...]
    body: Form


@dataclass(frozen=True, eq=False)
class Timeout(Form):
    seconds: Expression
    body: Form


@dataclass(frozen=True, eq=False)
class Interrupt(Form):
    test: Expression
    at_most: Expression | None
    handler: Form
    body: Form


@dataclass(frozen=True, eq=False)
class Protect(Form):
    body: Form
    cleanups: tuple[Form, ...]


@dataclass(frozen=True, eq=False)
class ForEachInList(Form):
    variables: tuple[Variable, ...]
    items: Expression
    unpacks: bool  # an entry is a row, with a value for each name
    body: Form


class Binding(NamedTuple):
    variable: Variable
    value: Expression
    memories: tuple[Memory, ...]


@dataclass(frozen=True, eq=False)
class LetStar(Form):
    bindings: tuple[Binding, ...]
    body: Form


@dataclass(frozen=True, eq=False)
class WithResult(Form):
    variables: tuple[Variable, ...]
    activity: Form
    body: Form


@dataclass(frozen=True, eq=False)
class Assign(Form):
    name: str
    value: Expression


@dataclass(frozen=True, eq=False)
class While(Form):
    test: Expression
    body: Form


@dataclass(frozen=True, eq=False)
class Fallback(Form):
    forms: tuple[Form, ...]


class State(NamedTuple):
    name: str
    form: Form
    transitions: Mapping[str, str]  # the next state, by outcome
    on_failure: str | None  # and after any other but success

    def following(self, outcome: str) -> str | None:
        return self.transitions.get(outcome, None if outcome == SUCCESS else self.on_failure)


@dataclass(frozen=True, eq=False)
class StateMachine(Form):
    states: Mapping[str, State]


@dataclass(frozen=True, eq=False)
class OnMissing(Form):
    outcome: str
    body: Form
