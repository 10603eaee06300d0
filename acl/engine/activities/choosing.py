"""Forms in which an outcome, or a test, decides what runs next."""

from acl.engine import forms
from acl.engine.activities.activity import Activity, runs
from acl.engine.forms import SUCCESS


@runs(forms.Fallback)
class FallbackActivity(Activity[forms.Fallback]):
    def enter(self) -> None:
        self.position = 0

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        while True:
            if self.child is None:
                if not self.world.may_go_on():
                    return None
                self.child = self.begin(self.form.forms[self.position])
                self.position += 1
            outcome = self.child.step()
            if outcome is None or outcome == SUCCESS or self.position == len(self.form.forms):
                return outcome
            self.child = None


@runs(forms.While)
class WhileActivity(Activity[forms.While]):
    def enter(self) -> None:
        self.latest_pass = -1  # the tick on which it began
        self.passes = 0

    def position_text(self) -> str:
        return f"pass {self.passes}"

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        self.sample()
        while True:
            if self.child is None:
                if not self.world.may_go_on():
                    return None
                if not self.form.test.value(self.frame):
                    return SUCCESS
                if self.latest_pass == self.world.tick:
                    return None
                self.latest_pass = self.world.tick
                self.passes += 1
                self.child = self.begin(self.form.body)
            outcome = self.child.step()
            if outcome != SUCCESS:
                return outcome
            self.child = None


@runs(forms.StateMachine)
class StateMachineActivity(Activity[forms.StateMachine]):
    """Each state is entered at most once a tick, which bounds the work of a cycle."""

    def enter(self) -> None:
        self.state = next(iter(self.form.states.values()))
        self.entered: dict[str, int] = {}  # the latest tick, by state

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        while True:
            state = self.state
            if self.child is None:
                if self.entered.get(state.name) == self.world.tick or not self.world.may_go_on():
                    return None
                self.entered[state.name] = self.world.tick
                self.child = self.begin(state.form)
            outcome = self.child.step()
            if outcome is None or (following := state.following(outcome)) is None:
                return outcome
            self.state, self.child = self.form.states[following], None

    def position_text(self) -> str:
        return self.state.name
