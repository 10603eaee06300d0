"""Interrupts, cleanups and missing readings."""

from collections.abc import Sequence
from typing import Any

from acl.engine import forms
from acl.engine.activities.activity import Activity, runs, start
from acl.engine.expressions import MICROSECONDS, Clock, Fault, Missing, whole
from acl.engine.forms import CANCELLED, FAILURE, SUCCESS
from acl.language.syntax import show
from qsl.errors import Place


def _within_limit(activity: Activity[Any], duration: int, what: str, place: Place | None) -> None:
    limit = activity.world.cleanup_limit
    if duration / MICROSECONDS > limit:
        raise Fault(f"{what} for more than its limit of {show(limit)} s", place, activity.frame)


@runs(forms.Interrupt)
class InterruptActivity(Activity[forms.Interrupt]):
    """`child` is the body. Once cancelled, it still interrupts cleanups that use an actuator.

    Their clock stands still meanwhile, so these interruptions have a time limit of their own.
    """

    def enter(self) -> None:
        self.sample()
        self.left = float("inf") if self.form.at_most is None else whole(self.form.at_most, self.frame, 0)
        self.body_clock = Clock(self.clock.now)
        self.lag = 0  # the time that the body has spent suspended
        self.handler: Activity[Any] | None = None
        self.is_suspended = False
        self.again_after: int | None = None  # the handler is to begin after this tick
        self.has_given_up = False
        self.lag_when_cancelled: int | None = None  # as of the first handler to begin after that

    def step(self) -> str | None:
        outcome = self._step()
        if self.is_suspended and self.lag_when_cancelled is not None:
            delay = self.clock.now - self.body_clock.now - self.lag_when_cancelled
            _within_limit(self, delay, "this cancelled interrupt has held up a cleanup", self.form.test.place)
        return outcome

    def _step(self) -> str | None:
        self.sample()
        if not self.is_suspended:
            self.body_clock.now = self.clock.now - self.lag
            if not self._is_due():
                return self._step_body()
            self.is_suspended = True
            if self.child is not None:
                self.child.suspend()
            self._begin_handler()
        elif self.again_after is not None:
            if self.again_after == self.world.tick:
                return None
            self._begin_handler()
        if self.again_after is not None:
            return None
        if self.handler is not None:
            outcome = self.handler.step()
            if outcome is None:
                return None
            self.handler = None
            if outcome not in (SUCCESS, CANCELLED):
                self._give_up(outcome)
        return self._resume_body()

    def _resume_body(self) -> str | None:
        if self._is_due():
            self.again_after = self.world.tick
            return None
        if self.ending is None and not self.world.may_go_on():
            return None
        self.is_suspended = False
        self.lag = self.clock.now - self.body_clock.now
        if self.child is not None:
            self.child.resume()
        return self._step_body()

    def _is_due(self) -> bool:
        if self.has_given_up:
            return False
        if self.ending is None:
            return bool(self.form.test.value(self.frame))
        owed = self.child.owed_cleanups() if self.child else []
        if not any(cleanup.actuators for each in owed for cleanup in each.cleanups):
            return False  # nothing is left to guard, so the handler must not move the robot
        try:
            return bool(self.form.test.value(self.frame))
        except Missing:
            if self.world.catches_missing:  # which has promised to run the cleanups
                return False
            raise

    def _awaits_answer(self) -> bool:
        """No other branch can use the body's actuators, so a goal on one of them is the body's."""
        return not self.form.body.actuators.isdisjoint(self.world.goals.unanswered)

    def _begin_handler(self) -> None:
        self.again_after = None
        if not self.left:
            self._give_up(FAILURE)
        elif self._awaits_answer():
            self.again_after = self.world.tick
        elif self.world.may_go_on():
            if self.ending is not None and self.lag_when_cancelled is None:
                self.lag_when_cancelled = self.clock.now - self.body_clock.now
            self.left -= 1
            self.handler = self.begin(self.form.handler)

    def _give_up(self, outcome: str) -> None:
        self.has_given_up = True
        if self.ending is None:
            super().cancel(outcome)
            self.ending = outcome

    def _step_body(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        if self.child is None:
            self.child = start(self.form.body, self.world, self.frame, self.body_clock)
        return self.child.step()

    def cancel(self, cause: str) -> bool:
        if self.handler is not None and self.handler.cancel(cause):
            self.handler = None
        self.again_after = None
        return super().cancel(cause) and self.handler is None

    def awake(self) -> Sequence[Activity[Any]]:
        if not self.is_suspended:
            return super().awake()
        return () if self.handler is None else (self.handler,)

    def position_text(self) -> str:
        return "interrupted" if self.is_suspended else ""

    def asleep(self) -> Sequence[Activity[Any]]:
        return super().awake() if self.is_suspended else ()


@runs(forms.Protect)
class ProtectActivity(Activity[forms.Protect]):
    """`child` is the protected form, and then each cleanup form in turn."""

    def enter(self) -> None:
        self.id = 0  # of the cleanup, once that has begun
        self.position = 0
        self.cleanup_started = 0
        self.cleanup_outcome = SUCCESS
        self.passes_on: str | None = None  # the form's outcome, while a conditional may hand it back

    def step(self) -> str | None:
        world = self.world
        if not self.id:
            if self.child is None and self.ending is None:
                self.child = self.begin(self.form.body)
            outcome = CANCELLED if self.child is None else self.child.step()
            if outcome is None:
                return None
            self.child = None
            self.ending = self.passes_on = self.ending or outcome
            self.id = world.begin("cleanup", self.frame.program, self.form.place)
            self.cleanup_started = self.clock.now
            world.cleanups += 1
        outside, world.deferred_tests = world.deferred_tests, []
        catches, world.catches_missing = world.catches_missing, False
        try:
            is_over = self._step_cleanup()
        except Missing as missing:  # nothing can cancel a cleanup, so nothing outside it can catch this
            raise Fault(missing.message, missing.place, missing.frame) from None
        world.deferred_tests, world.catches_missing = outside, catches
        if is_over:
            world.cleanups -= 1
            world.end(self.id, self.cleanup_outcome)
            return self.ending
        running = self.form.cleanups[self.position - 1]
        _within_limit(self, self.clock.now - self.cleanup_started, "this cleanup has run", running.place)
        return None

    def _step_cleanup(self) -> bool:
        cleanups = self.form.cleanups
        outcome = self.passes_on if self.child is None else self.child.step()
        while outcome is not None:
            form = cleanups[self.position] if self.position < len(cleanups) else None
            if form is not None and form.received is not None:
                self.frame.values[form.received] = outcome
            else:
                if outcome not in (SUCCESS, self.passes_on):
                    self.cleanup_outcome = outcome
                    failed = cleanups[self.position - 1]
                    text = f"the cleanup {failed.label} at {failed.place} ended with {outcome}"
                    self.world.report("cleanup-failed", self.id, outcome, text)
                self.passes_on = None
            if form is None:
                return True
            self.position += 1
            self.child = self.begin(form)
            outcome = self.child.step()
        return False

    def cancel(self, cause: str) -> bool:
        if not self.id:
            super().cancel(cause)
        self.ending = CANCELLED
        return False

    def is_cleaning(self) -> bool:
        return bool(self.id) or super().is_cleaning()

    def owed_cleanups(self) -> list[forms.Protect]:
        return [self.form, *super().owed_cleanups()]


@runs(forms.OnMissing)
class OnMissingActivity(Activity[forms.OnMissing]):
    def step(self) -> str | None:
        world = self.world
        catches, world.catches_missing = world.catches_missing, True
        deferred = len(world.deferred_tests)
        # After the first cancel only a handler around a cleanup can miss a reading, each once a tick.
        while True:
            try:
                outcome = self._step_body()
                break
            except Missing:
                del world.deferred_tests[deferred:]
                world.decided.add((self.form, self.form.outcome))
                ending = self.ending or self.form.outcome
                self.cancel(ending)
                self.ending = ending
        world.catches_missing = catches
        return outcome

    def _step_body(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        if self.child is None:
            self.child = self.begin(self.form.body)
        return self.child.step()
