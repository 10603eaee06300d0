"""The interpreter. It does no I/O and reads no clock: time and readings go in, commands and events come out.

The rules of a tick:

1. Its readings and its time, rounded to the microsecond, do not change while it lasts. Its results end their
   goals before anything else happens.
2. Requests from outside are acted on first: abort, then cancel, then pause or resume.
3. A form tries its own tests before it steps the forms inside it, also on the tick at which it starts.
   Branches are stepped in the order written.
4. When a form ends, what follows it starts on the same tick. A loop begins at most one pass a tick, and an
   interrupt's handler that has just ended waits for the next, so the work of a tick is bounded.
5. Cancelling a form stops everything in it at once, except cleanups, which whatever cancelled it waits for.
   While a form runs nothing but cleanups its tests are put off, until anything else in it would run.
   Interrupts are never put off, and a cancelled one still guards any cleanup that uses an actuator.
   Cleanups, and cancelled interrupts that hold them up, have a time limit, so whatever is cancelled ends.
   A cancelled goal is waited for like a cleanup, until the driver answers it.
6. Last, the primitives that are running and awake have their arguments evaluated. They are the commands,
   with the goals of the skills that are, and every other actuator is at rest. Only now is a new goal sent.
7. A fault of any kind ends the run on that tick with `error`, with no commands and no cleanups. The one
   exception is a missing reading within `on-missing`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from acl.engine.activities import Activity, CallActivity, PrimitiveActivity, SkillActivity, start
from acl.engine.compiler import no_command
from acl.engine.expressions import MICROSECONDS, Clock, Fault, Frame, Missing
from acl.engine.forms import CANCELLED, ERROR, Call, Form, Valued
from acl.engine.outline import RunningForm, as_tree, outline
from acl.engine.world import Decision, Event, World
from acl.language.syntax import Value, show
from acl.robot import Command, Readings, Results
from qsl.errors import Diagnostic


class Run:
    """One execution of a program. `pause`, `resume`, `cancel` and `abort` take effect on the next tick."""

    def __init__(
        self, call: Call, cleanup_limit: float, variables: Mapping[str, Value], reachable: tuple[str, ...]
    ) -> None:
        self.program = call.program.name
        self.definition = call.program
        self.outcome: str | None = None
        self.values: tuple[Value, ...] = ()  # the results that came with the outcome
        self.variables = dict(variables)
        self.callable = reachable  # every program and skill that can be `running`
        self.error: str | None = None
        self.paused = False  # as last asked for
        # Asked once the forms have made their step. True pauses the run before that tick's commands.
        self.breaks: Callable[[], bool] | None = None
        self._call = call
        self._world = World(cleanup_limit)
        self._root: Activity[Any] | None = None
        self._clock = Clock()
        self._now: int | None = None
        self._is_suspended = False
        self._cancel_asked = False
        self._abort_asked = False

    @property
    def events(self) -> list[Event]:
        """What happened on the latest tick, in order."""
        return self._world.events

    @property
    def goals(self) -> dict[int, Command]:
        """Those that were sent and have no result yet, whether or not they are still wanted."""
        commands = [goal.command for goal in self._world.goals.unanswered.values()]
        return {command.goal: command for command in commands if command.goal is not None}

    @property
    def entered(self) -> list[Form]:
        """The forms that began on the latest tick, whether or not they have ended."""
        return [form for form, tick in self._world.entered.items() if tick == self._world.tick]

    def has_reached(self, point: Form | Decision) -> bool:
        return point in (self._world.entered if isinstance(point, Form) else self._world.decided)

    def pause(self) -> None:
        self.paused = True

    def resume(self) -> None:
        self.paused = False

    def cancel(self) -> None:
        self._cancel_asked = True

    def abort(self) -> None:
        self._abort_asked = True

    def tick(self, time: float, readings: Readings, results: Results | None = None) -> dict[str, Command]:
        """The commands by actuator. One that is left out is at rest."""
        world = self._world
        world.events = []
        if self.outcome is not None:
            return {}
        try:
            self._advance(time)
            world.readings.clear()
            try:
                world.readings.update(readings)
            except (TypeError, ValueError):
                given = type(readings).__name__
                raise Fault(f"the readings of a tick must be a mapping by sensor name, not {given}") from None
            if results:
                world.receive(results)
            outcome = self._step()
            if outcome is None:
                world.goals.require_answers(world.cleanup_limit)
                if self.breaks is not None and self._root and not self._is_suspended and self.breaks():
                    self.paused = self._is_suspended = True
                    self._root.suspend()
                return self._commands()
            self._end(outcome, "abort" if self._abort_asked else "")
        except Fault as fault:
            self._fail(_explain(fault))
        except BaseException as error:
            self._fail(f"internal error: {type(error).__name__}: {error}")
            if not isinstance(error, Exception):
                raise
        return {}

    def _advance(self, time: float) -> None:
        try:
            if not math.isfinite(time):
                raise Fault(f"the time of this tick is {time}")
            now = round(time * MICROSECONDS)
        except TypeError:
            raise Fault(
                f"the time of a tick must be a number of seconds, not {type(time).__name__}"
            ) from None
        except OverflowError:
            raise Fault("the time of this tick is too large") from None
        before = now if self._now is None else self._now
        if now < before:
            raise Fault(f"time ran backwards, from {show(self._world.time)} s to {show(time)} s")
        if not self._is_suspended:
            self._clock.now += now - before
        self._now = self._world.goals.now = now
        self._world.time = time
        self._world.tick += 1

    def _step(self) -> str | None:
        root = self._root
        if self._abort_asked:
            return CANCELLED
        if self._cancel_asked and (root is None or (root.ending != CANCELLED and root.cancel("cancel"))):
            return CANCELLED
        paused = self.paused  # another thread or a signal handler may change it
        if root is not None and paused != self._is_suspended:
            (root.suspend if paused else root.resume)()
        self._is_suspended = paused
        if paused:
            return CANCELLED if root is not None and self._owes_nothing(root) else None
        if root is None:
            frame = Frame(self._world.readings, stored=self.variables)
            root = self._root = start(self._call, self._world, frame, self._clock)
        return root.step()

    def _owes_nothing(self, root: Activity[Any]) -> bool:
        """Whether a cancelled run was waiting only for answers, and has them."""
        return root.ending == CANCELLED and not self._world.goals.unanswered and not root.owed_cleanups()

    def _commands(self) -> dict[str, Command]:
        world = self._world
        commands = world.commands
        steady: list[str] = []
        for actuator, quick, frame in world.changing.values():
            if command := quick(frame):
                commands[actuator] = command
            else:
                self._checked_command(actuator, steady)
        for actuator in steady:
            del world.changing[actuator]
        if world.unsent:
            for send in world.unsent.values():
                send()
            world.unsent.clear()
        return commands.copy()

    def _checked_command(self, actuator: str, steady: list[str]) -> None:
        """A primitive's first command, and any that is clamped or lacks a reading."""
        world = self._world
        commander = world.commanders[actuator]
        form = commander.form
        try:
            world.commands[actuator] = commander.command()
        except Missing:
            if not commander.may_miss:
                raise
            # A later set! has made it need the reading. It rests, and its next step will tell on-missing.
            world.commands.pop(actuator, None)
        if form.is_steady:
            steady.append(actuator)
        quick = no_command if commander.clamped else form.quick_command
        world.changing[actuator] = (actuator, quick, commander.frame)

    def _fail(self, explanation: str) -> None:
        self.error = explanation
        self._end(ERROR)

    def _end(self, outcome: str, cause: str = "") -> None:
        self.outcome = str(outcome)
        values = Valued.values_of(outcome)
        self.values = () if any(isinstance(value, Fault) for value in values) else values
        self._root = None
        self._world.end_all(outcome, cause)

    @property
    def activities(self) -> tuple[tuple[str, ...], ...]:
        """For each innermost activity that is awake, the programs that led to it and its own name."""
        if self._root is None or self._is_suspended:
            return ()
        chains: list[tuple[str, ...]] = []
        for activity in self._root.walk():
            if isinstance(activity, CallActivity | PrimitiveActivity | SkillActivity):
                chain = tuple(frame.program for frame in activity.frame.chain()[1:])
                if isinstance(activity, PrimitiveActivity):
                    chain += (activity.form.action,)
                elif isinstance(activity, SkillActivity):
                    chain += (activity.form.name,)
                if chains and chains[-1] == chain[:-1]:  # its parent is not innermost after all
                    chains.pop()
                chains.append(chain)
        return tuple(chains)

    @property
    def activity(self) -> str:
        """What the program itself has initiated and is running now; several are joined with spaces."""
        return " ".join(dict.fromkeys(chain[1] for chain in self.activities if len(chain) > 1))

    @property
    def running(self) -> frozenset[str]:
        """The programs and skills that are awake, at any depth."""
        if self._root is None or self._is_suspended:
            return frozenset()
        return frozenset(
            activity.program.name if isinstance(activity, CallActivity) else activity.form.name
            for activity in self._root.walk()
            if isinstance(activity, CallActivity | SkillActivity)
        )

    def tree(self) -> dict[str, Any] | None:
        """The running forms as plain data, or None before the first tick and after the last."""
        return as_tree(self.outline())

    def outline(self) -> list[RunningForm]:
        return [] if self._root is None else list(outline(self._root, self._is_suspended))


def _explain(fault: Fault) -> str:
    lines = [str(Diagnostic(fault.message, fault.place))]
    frames = fault.frame.chain()[1:] if fault.frame else []
    for frame in reversed(frames):
        called = f", called at {frame.called_at}" if frame is not frames[0] else ""
        lines.append(f"  in {frame.program}{called}")
    return "\n".join(lines)
