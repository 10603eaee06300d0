"""Forms that run others one after another, or side by side."""

from collections.abc import Sequence
from typing import Any

from acl.engine import forms
from acl.engine.activities.activity import Activity, F, runs
from acl.engine.expressions import whole
from acl.engine.forms import CANCELLED, SUCCESS


@runs(forms.Sequence)
class Sequencing(Activity[forms.Sequence]):
    def enter(self) -> None:
        self.position = 0

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        outcome = SUCCESS if self.child is None else self.child.step()
        while outcome is not None and self.position < len(self.form.forms):
            self.child = None
            form = self.form.forms[self.position]
            if form.received is not None:
                self.frame.values[form.received] = outcome
            elif outcome != SUCCESS:
                break
            if not self.world.may_go_on():
                return None
            self.position += 1
            self.child = self.begin(form)
            outcome = self.child.step()
        return outcome


@runs(forms.Conditional)
class Choosing(Activity[forms.Conditional]):
    def enter(self) -> None:
        self.sample()
        for test, body in self.form.clauses:
            if test.value(self.frame):
                self.child = self.begin(body)
                return
        self.ending = SUCCESS if self.form.received is None else self.frame.values[self.form.received]

    def step(self) -> str | None:
        return self.child.step() if self.child is not None and self.ending is None else self.wind_down()


class Looping(Activity[F]):
    body: forms.Form
    most: float  # passes

    def enter(self) -> None:
        self.sample()
        self.passes = 0
        self.latest_pass = -1  # the tick on which it began

    def goes_on_after(self, outcome: str) -> bool:
        return outcome == SUCCESS

    def prepare_pass(self) -> None:
        """Bind the names of the next pass."""

    def step(self) -> str | None:
        if self.ending is not None:
            return self.wind_down()
        if not self.most:
            return SUCCESS
        while True:
            if self.child is None:
                if self.latest_pass == self.world.tick or not self.world.may_go_on():
                    return None
                self.latest_pass = self.world.tick
                self.prepare_pass()
                self.passes += 1
                self.child = self.begin(self.body)
            outcome = self.child.step()
            if outcome is None or self.passes == self.most or not self.goes_on_after(outcome):
                return outcome
            self.child = None


@runs(forms.Repeat)
class Repeating(Looping[forms.Repeat]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.most = float("inf") if self.form.count is None else whole(self.form.count, self.frame, 0)


@runs(forms.Retry)
class Retrying(Looping[forms.Retry]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.most = whole(self.form.count, self.frame, 1)

    def goes_on_after(self, outcome: str) -> bool:
        return outcome != SUCCESS and (self.form.only is None or outcome in self.form.only)


@runs(forms.ForEach)
class Iterating(Looping[forms.ForEach]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.rows = [[entry.value(self.frame) for entry in row] for row in self.form.rows]
        self.most = len(self.rows)

    def prepare_pass(self) -> None:
        self.frame.values.update(zip(self.form.variables, self.rows[self.passes], strict=True))


@runs(forms.Parallel)
class Branching(Activity[forms.Parallel]):
    def enter(self) -> None:
        self.branches: list[Activity[Any]] = []
        self.is_new = True

    def step(self) -> str | None:
        if self.ending is None:
            outcome = self._start_branches() if self.is_new else self._step_branches()
            if outcome is None:
                return None if self.branches else SUCCESS
            self.cancel(outcome)
            self.ending = outcome
        self.branches = [branch for branch in self.branches if branch.step() is None]
        return None if self.branches else self.ending

    def _start_branches(self) -> str | None:
        self.is_new = False
        for form in self.form.branches:
            branch = self.begin(form)
            outcome = branch.step()
            if outcome is None:
                self.branches.append(branch)
            elif self.form.is_race or outcome != SUCCESS:
                return outcome
        return None

    def _step_branches(self) -> str | None:
        ended = set()
        decisive = None
        frame = self.frame
        for branch in self.branches:
            tests = branch.only_tests
            if tests is not None and tests(frame) is None:
                continue
            if (outcome := branch.step()) is not None:
                ended.add(branch)
                if self.form.is_race or outcome != SUCCESS:
                    decisive = outcome
                    break
        if ended:
            self.branches = [branch for branch in self.branches if branch not in ended]
        return decisive

    def cancel(self, cause: str) -> bool:
        self.ending = CANCELLED
        self.branches = [branch for branch in self.branches if not branch.cancel(cause)]
        return not self.branches

    def awake(self) -> Sequence[Activity[Any]]:
        return self.branches
