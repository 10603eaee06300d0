"""What the forms of one run share: the tick's readings, who commands what, and the record of events."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from acl.engine.compiler import QuickCommand
from acl.engine.expressions import Frame
from acl.engine.forms import Form, Primitive, Program
from acl.engine.goals import Goals
from acl.robot import Command, Results
from qsl.errors import Place

EventKind: TypeAlias = Literal[
    "start", "stop", "suspend", "resume", "goal", "result", "set", "log", "clamped", "cleanup-failed"
]
Subject: TypeAlias = Literal["primitive", "skill", "program", "cleanup", ""]
# An outcome that a form or a program chose by itself: by a test of its own, or by a driver's answer.
Decision: TypeAlias = tuple[Form | Program, str]
NO_CLAUSE = ""  # the decision of a conditional whose tests all failed


class Event(NamedTuple):
    time: float
    kind: EventKind
    subject: Subject = ""
    name: str = ""
    id: int = 0  # the same on every event of one primitive, skill, program or cleanup
    outcome: str | None = None
    text: str = ""  # a message or, when something is cancelled, the outcome that caused it
    place: Place | None = None
    goal: int | None = None


class Commander(Protocol):
    """A running primitive, which owns its actuator."""

    form: Primitive
    frame: Frame
    clamped: set[str]
    may_miss: bool  # it is within an on-missing

    def command(self) -> Command: ...


class World:
    def __init__(self, cleanup_limit: float) -> None:
        self.cleanup_limit = cleanup_limit
        self.time = 0.0
        self.tick = 0
        self.readings: dict[str, Any] = {}
        self.events: list[Event] = []
        self.commanders: dict[str, Commander] = {}  # by actuator
        self.commands: dict[str, Command] = {}
        # The commands to work out on each tick, laid out for the shortest loop.
        self.changing: dict[str, tuple[str, QuickCommand, Frame]] = {}
        self.goals = Goals()
        self.unsent: dict[str, Callable[[], None]] = {}  # by actuator: sends a goal at the end of the tick
        self.cleanups = 0  # how many are running, with the cancelled skills that await an answer
        self.catches_missing = False  # the form being stepped is within an on-missing
        self.deferred_tests: list[Callable[[], bool]] = []  # of the forms around a running cleanup
        self.entered: dict[Form, int] = {}  # each with the latest tick on which it began
        self.decided: set[Decision] = set()  # so far in the run
        self._open: dict[int, Event] = {}
        self._begun = 0

    def begin(self, subject: Subject, name: str, place: Place | None) -> int:
        self._begun += 1
        event = self._open[self._begun] = Event(self.time, "start", subject, name, self._begun, place=place)
        self.events.append(event)
        return self._begun

    def report(
        self, kind: EventKind, about: int, outcome: str | None = None, text: str = "", goal: int | None = None
    ) -> None:
        start = self._open[about]
        outcome = outcome and str(outcome)
        self.events.append(
            Event(self.time, kind, start.subject, start.name, about, outcome, text, start.place, goal)
        )

    def receive(self, results: Results) -> None:
        """Each skill finds its result when it is next stepped, which may be after a suspension."""
        for goal in self.goals.answer(results):
            if goal.cancelled_at is None:
                del self.commands[goal.actuator]
            if result := goal.result:
                self.report("result", goal.owner, result.outcome, result.message, goal.command.goal)

    def end(self, about: int, outcome: str, cause: str = "") -> None:
        self.report("stop", about, outcome, cause)
        del self._open[about]

    def end_all(self, outcome: str, cause: str = "") -> None:
        """Stop everything without running any form's code, which may be what failed."""
        for about in reversed(list(self._open)):
            self.end(about, outcome, cause)
        for held in (self.commanders, self.commands, self.changing, self.unsent, self.goals.unanswered):
            held.clear()

    def may_go_on(self) -> bool:
        """Try the tests that were put off, before anything starts or resumes after a cleanup."""
        return not self.deferred_tests or not any(ends_form() for ends_form in self.deferred_tests)
