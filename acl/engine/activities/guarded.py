"""Forms whose own tests can end what runs inside them."""

from typing import Any

from acl.engine import forms
from acl.engine.activities.activity import Activity, F, runs
from acl.engine.expressions import Frame, Missing, finite, microseconds
from acl.engine.forms import CANCELLED, TIMEOUT


class GuardedActivity(Activity[F]):
    def due(self) -> str | None:
        """The outcome of its first test that holds."""
        raise NotImplementedError

    def begin_inner(self) -> Activity[Any]:
        raise NotImplementedError

    def try_tests(self) -> bool:
        if self.ending is None and (due := self.due()) is not None:
            self.decide(due)
        return self.ending is not None

    def decide(self, outcome: str) -> None:
        self.ending = outcome
        self.world.decided.add((self.form, outcome))

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        if self.memories:
            self.sample()
        child = self.child
        if self.world.cleanups and child is not None and child.is_cleaning():
            outcome = self._step_untested(child)
            if self.ending is None:
                return outcome
        elif (due := self.due()) is None:
            if child is None:
                child = self.child = self.begin_inner()
            return child.step()
        else:
            self.decide(due)
        assert self.ending is not None
        if self.child is not None and self.child.cancel(self.ending):
            self.child = None
        return self.wind_down()

    def _step_untested(self, child: Activity[Any]) -> str | None:
        """A cleanup puts this form's tests off until anything else is about to run."""
        missed: list[Missing] = []

        def ends_form() -> bool:
            # An on-missing inside this form must not catch what this form's own test misses.
            try:
                return bool(missed) or self.try_tests()
            except Missing as missing:
                missed.append(missing)
                return True

        self.world.deferred_tests.append(ends_form)
        outcome = child.step()
        if outcome is not None:
            self.child = None
        elif not child.is_cleaning():
            self.world.may_go_on()
        self.world.deferred_tests.pop()
        if missed:
            raise missed[0]
        return outcome


@runs(forms.Initiate)
class InitiateActivity(GuardedActivity[forms.Initiate]):
    def enter(self) -> None:
        self.frame.values[self.form.timer] = (self.clock, self.started)

    def due(self) -> str | None:
        return self.form.due(self.frame)

    def begin_inner(self) -> Activity[Any]:
        return self.begin(self.form.activity)


@runs(forms.Timeout)
class TimeoutActivity(GuardedActivity[forms.Timeout]):
    def enter(self) -> None:
        self.sample()
        self.deadline = self.started + microseconds(self.form.seconds, self.frame)

    def due(self) -> str | None:
        return TIMEOUT if self.clock.now >= self.deadline else None

    def begin_inner(self) -> Activity[Any]:
        return self.begin(self.form.body)


@runs(forms.Call)
class CallActivity(GuardedActivity[forms.Call]):
    """A program, with its `terminate-on` declarations."""

    def enter(self) -> None:
        self.sample()
        program = self.program = self.form.program
        caller = self.frame
        frame = self.frame = Frame(
            caller.readings, program.name, caller, self.form.place, stored=caller.stored
        )
        frame.values[program.timer] = (self.clock, self.started)
        for memory in program.memories:
            memory.forget(frame)
        for parameter, argument, default in zip(
            program.parameters, self.form.arguments, program.defaults, strict=True
        ):
            if argument is not None:
                frame.values[parameter] = finite(argument, caller)
            elif default is not None:
                frame.values[parameter] = finite(default, frame)
        self.memories = program.memories
        self.cause = ""
        self.id = self.world.begin("program", program.name, self.form.place)

    def due(self) -> str | None:
        return self.program.due(self.frame)

    def begin_inner(self) -> Activity[Any]:
        return self.begin(self.program.body)

    def decide(self, outcome: str) -> None:
        self.ending = outcome
        self.world.decided.add((self.program, outcome))

    def step(self) -> str | None:
        outcome = super().step()
        if outcome is None:
            return None
        if self.ending is None:
            self.frame.values[self.program.ended_with] = outcome
            if renamed := self.program.renamed(self.frame):
                self.decide(renamed)
                outcome = renamed
        self.world.end(self.id, outcome, self.cause)
        return outcome

    def cancel(self, cause: str) -> bool:
        self.cause = cause
        is_over = super().cancel(cause)
        if is_over:
            self.world.end(self.id, CANCELLED, cause)
        return is_over
