"""Checked forms: names are resolved, macros are expanded, and each form knows what it can do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from acl.engine.compiler import FirstOutcome, QuickCommand
from acl.engine.expressions import Expression, Slot, Variable
from acl.engine.memory import Memory
from qsl.errors import Place

SUCCESS = "success"
FAILURE = "failure"
TIMEOUT = "timeout"
CANCELLED = "cancelled"
ERROR = "error"


class Condition(NamedTuple):
    outcome: str
    test: Expression


@dataclass(frozen=True, eq=False, kw_only=True)
class Form:
    label: str  # how the live tree shows it
    place: Place | None
    outcomes: frozenset[str] = frozenset()  # all that it can end with, and perhaps more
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
    due: FirstOutcome
    timer: Slot


@dataclass(frozen=True, eq=False)
class Initiate(Form):
    activity: Form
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
    memories: tuple[Memory, ...]  # of those tests
    timer: Slot
    ended_with: Slot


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


@dataclass(frozen=True, eq=False)
class Repeat(Form):
    count: Expression | None
    body: Form


@dataclass(frozen=True, eq=False)
class Retry(Form):
    count: Expression
    only: frozenset[str] | None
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
