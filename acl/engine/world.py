"""What the forms of one run share: the tick's readings, who commands what, and the record of events."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from acl.engine.expressions import Frame
from acl.engine.forms import Primitive
from acl.robot import Command
from qsl.errors import Place

EventKind: TypeAlias = Literal["start", "stop", "suspend", "resume", "log", "clamped", "cleanup-failed"]
Subject: TypeAlias = Literal["primitive", "program", "cleanup", ""]


class Event(NamedTuple):
    time: float
    kind: EventKind
    subject: Subject = ""
    name: str = ""
    id: int = 0  # the same on every event of one primitive, program or cleanup
    outcome: str | None = None
    text: str = ""  # a message or, when something is cancelled, the outcome that caused it
    place: Place | None = None


class Commander(Protocol):
    """A running primitive, which owns its actuator."""

    form: Primitive
    frame: Frame
    clamped: set[str]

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
        self.changing: dict[str, Commander] = {}  # the commanders whose command must be worked out
        self.cleanups = 0  # how many are running
        self.deferred_tests: list[Callable[[], bool]] = []  # of the forms around a running cleanup
        self._open: dict[int, Event] = {}
        self._begun = 0

    def begin(self, subject: Subject, name: str, place: Place | None) -> int:
        self._begun += 1
        event = self._open[self._begun] = Event(self.time, "start", subject, name, self._begun, place=place)
        self.events.append(event)
        return self._begun

    def report(self, kind: EventKind, about: int, outcome: str | None = None, text: str = "") -> None:
        start = self._open[about]
        self.events.append(
            Event(self.time, kind, start.subject, start.name, about, outcome, text, start.place)
        )

    def end(self, about: int, outcome: str, cause: str = "") -> None:
        self.report("stop", about, outcome, cause)
        del self._open[about]

    def end_all(self, outcome: str, cause: str = "") -> None:
        """Stop everything without running any form's code, which may be what failed."""
        for about in reversed(list(self._open)):
            self.end(about, outcome, cause)
        for held in (self.commanders, self.commands, self.changing):
            held.clear()

    def may_go_on(self) -> bool:
        """Try the tests that were put off, before anything starts or resumes after a cleanup."""
        return not self.deferred_tests or not any(ends_form() for ends_form in self.deferred_tests)
