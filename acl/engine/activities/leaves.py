"""Forms with no form inside them."""

from acl.engine import forms
from acl.engine.activities.activity import Activity, runs
from acl.engine.compiler import no_command
from acl.engine.expressions import Fault, Missing, finite, microseconds
from acl.engine.forms import CANCELLED, SUCCESS, Valued
from acl.engine.world import Event
from acl.language.syntax import quoted, show
from acl.robot import Command


@runs(forms.Primitive)
class PrimitiveActivity(Activity[forms.Primitive]):
    def enter(self) -> None:
        self.frame.values[self.form.timer] = (self.clock, self.started)
        self.id = 0  # until its tests have let it start
        self.clamped: set[str] = set()
        self.may_miss = self.world.catches_missing

    def step(self) -> str | None:
        if self.memories:
            self.sample()
        outcome = self.form.due(self.frame)
        if outcome is not None:
            self.world.decided.add((self.form, outcome))
            self.cancel(outcome)
            return outcome
        if self.may_miss:
            self._require_readings()
        if not self.id:
            self.id = self.world.begin("primitive", self.form.action, self.form.place)
            self._claim()
            self.only_tests = None if self.memories or self.may_miss else self.form.due
        return None

    def _require_readings(self) -> None:
        """Commands are worked out at the end of the tick, which is too late for on-missing."""
        for argument in self.form.arguments:
            try:
                argument.value(self.frame)
            except Missing:
                raise
            except Fault:
                return  # it matters only if the primitive is still running then

    def cancel(self, cause: str) -> bool:
        if self.id:
            self._release()
            self.world.end(self.id, CANCELLED, cause)
        return True

    def suspend(self) -> None:
        self._release()
        self.world.report("suspend", self.id)

    def resume(self) -> None:
        self.world.report("resume", self.id)
        self._claim()

    def command(self) -> Command:
        """With each argument checked, and clamped to its limits."""
        form = self.form
        values = []
        for argument, name, (low, high) in zip(form.arguments, form.parameters, form.limits, strict=True):
            value = finite(argument, self.frame)
            if low <= value <= high:
                self.clamped.discard(name)
            else:
                wanted, value = value, float(low if value < low else high)
                if name not in self.clamped:
                    self.clamped.add(name)
                    text = f"{name} {show(wanted)} is clamped to {show(value)}"
                    self.world.report("clamped", self.id, text=text)
            values.append(value + 0.0)  # no negative zero
        return Command(form.action, tuple(values))

    def _claim(self) -> None:
        actuator = self.form.actuator
        if self.world.commanders.setdefault(actuator, self) is not self:
            raise RuntimeError(f"{actuator} has two commanders")
        self.world.changing[actuator] = (actuator, no_command, self.frame)

    def _release(self) -> None:
        world, actuator = self.world, self.form.actuator
        if world.commanders.get(actuator) is self:
            del world.commanders[actuator]
            world.commands.pop(actuator, None)
            world.changing.pop(actuator, None)


@runs(forms.Finish)
class FinishActivity(Activity[forms.Finish]):
    def step(self) -> str:
        if not self.form.values:
            return self.form.outcome
        self.sample()
        return Valued.of(self.form.outcome, tuple([finite(each, self.frame) for each in self.form.values]))


@runs(forms.Assign)
class AssignActivity(Activity[forms.Assign]):
    def step(self) -> str:
        self.sample()
        form = self.form
        value = self.frame.stored[form.name] = finite(form.value, self.frame)
        text = f"a list of {len(value)}" if isinstance(value, tuple) else quoted(value)
        self.world.events.append(Event(self.world.time, "set", name=form.name, text=text, place=form.place))
        return SUCCESS


@runs(forms.Log)
class LogActivity(Activity[forms.Log]):
    def step(self) -> str:
        self.sample()
        text = " ".join([show(value.value(self.frame)) for value in self.form.values])
        self.world.events.append(Event(self.world.time, "log", text=text, place=self.form.place))
        return SUCCESS


@runs(forms.Wait)
class WaitActivity(Activity[forms.Wait]):
    def enter(self) -> None:
        self.sample()
        self.deadline = self.started + microseconds(self.form.seconds, self.frame)

    def step(self) -> str | None:
        return SUCCESS if self.clock.now >= self.deadline else None


@runs(forms.WaitUntil)
class WaitUntilActivity(Activity[forms.WaitUntil]):
    def enter(self) -> None:
        self.frame.values[self.form.timer] = (self.clock, self.started)

    def step(self) -> str | None:
        self.sample()
        return SUCCESS if self.form.test.value(self.frame) else None
