"""A form that is running."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from acl.engine.compiler import FirstOutcome
from acl.engine.expressions import Clock, Frame
from acl.engine.forms import CANCELLED, Form, Protect
from acl.engine.world import World

F = TypeVar("F", bound=Form)
A = TypeVar("A", bound="type[Activity[Any]]")

_RUNNERS: dict[type[Form], type[Activity[Any]]] = {}


def runs(form: type[Form]) -> Callable[[A], A]:
    def register(runner: A) -> A:
        _RUNNERS[form] = runner
        return runner

    return register


def start(form: Form, world: World, frame: Frame, clock: Clock) -> Activity[Any]:
    """Enter a form. The caller steps it straight away."""
    return _RUNNERS[type(form)](form, world, frame, clock)


class Activity(Generic[F]):
    """Its parent calls `step` on every tick that it is awake, until that gives an outcome.

    A second `step` in one tick changes nothing that the first has settled, so a branch can be stepped,
    cancelled by a later branch, and stepped again to begin its cleanups.

    A missing reading can cut a step short, after which the form is then cancelled. So at every evaluation it
    must hold exactly the children that are still running.
    """

    def __init__(self, form: F, world: World, frame: Frame, clock: Clock) -> None:
        self.form = form
        self.world = world
        self.frame = frame
        self.clock = clock
        self.started = clock.now
        self.child: Activity[Any] | None = None
        self.ending: str | None = None  # the outcome that it will give once the cleanups within it are done
        # Set while a step would do nothing but try these tests, so that a wide `parallel` can skip the call.
        self.only_tests: FirstOutcome | None = None
        world.entered[form] = world.tick
        self.memories = form.memories
        for memory in form.memories:
            memory.forget(frame)
        self.enter()

    def enter(self) -> None:
        """Take the values that are taken once."""

    def step(self) -> str | None:
        raise NotImplementedError

    def cancel(self, cause: str) -> bool:
        """Stop all but cleanups. True if none are owed; otherwise `step` runs them, from this tick on."""
        self.ending = CANCELLED
        if self.child is not None and self.child.cancel(cause):
            self.child = None
        return self.child is None

    def wind_down(self) -> str | None:
        """The step of a form that is ending."""
        if self.child is not None and self.child.step() is None:
            return None
        self.child = None
        return self.ending

    def begin(self, form: Form) -> Activity[Any]:
        return _RUNNERS[type(form)](form, self.world, self.frame, self.clock)

    def sample(self) -> None:
        for memory in self.memories:
            memory.sample(self.frame, self.world.tick, self.clock.now)

    def awake(self) -> Sequence[Activity[Any]]:
        return () if self.child is None else (self.child,)

    def asleep(self) -> Sequence[Activity[Any]]:
        return ()

    def is_cleaning(self) -> bool:
        """Whether all that is awake within it is cleanup."""
        children = self.awake()
        return bool(children) and all(child.is_cleaning() for child in children)

    def owed_cleanups(self) -> list[Protect]:
        """Each `unwind-protect` within it that has yet to end."""
        return [each for child in (*self.awake(), *self.asleep()) for each in child.owed_cleanups()]

    def position_text(self) -> str:
        """Which pass or state it is in, for the live tree."""
        return ""

    def suspend(self) -> None:
        for child in self.awake():
            child.suspend()

    def resume(self) -> None:
        for child in self.awake():
            child.resume()

    def walk(self) -> Iterator[Activity[Any]]:
        """It and everything awake within it, in written order."""
        stack: list[Activity[Any]] = [self]
        while stack:
            activity = stack.pop()
            yield activity
            stack += reversed(activity.awake())
