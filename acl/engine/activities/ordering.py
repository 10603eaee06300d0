"""Forms that run others one after another, or side by side."""

from collections.abc import Sequence
from typing import Any

from acl.engine import forms, lists
from acl.engine.activities.activity import Activity, F, runs
from acl.engine.expressions import Fault, whole
from acl.engine.forms import CANCELLED, SUCCESS
from acl.engine.world import NO_CLAUSE


@runs(forms.Sequence)
class SequenceActivity(Activity[forms.Sequence]):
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
class ConditionalActivity(Activity[forms.Conditional]):
    def enter(self) -> None:
        self.sample()
        for test, body in self.form.clauses:
            if test.value(self.frame):
                self.child = self.begin(body)
                return
        self.world.decided.add((self.form, NO_CLAUSE))
        self.ending = SUCCESS if self.form.received is None else self.frame.values[self.form.received]

    def step(self) -> str | None:
        return self.child.step() if self.child is not None and self.ending is None else self.wind_down()


class LoopActivity(Activity[F]):
    body: forms.Form
    most: float  # passes

    def enter(self) -> None:
        self.sample()
        self.passes = 0
        self.latest_pass = -1  # the tick on which it began

    def goes_on_after(self, outcome: str) -> bool:
        return outcome == SUCCESS

    def after_pass(self) -> str | None:
        """Begin what comes between two passes. The loop goes on if this gives success."""
        return SUCCESS

    def prepare_pass(self) -> None:
        """Bind the names of the next pass."""

    def position_text(self) -> str:
        return f"pass {self.passes}" + (f" of {self.most}" if self.most < float("inf") else "")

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
            if (outcome := self.after_pass()) != SUCCESS:
                return outcome


@runs(forms.Repeat)
class RepeatActivity(LoopActivity[forms.Repeat]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.most = float("inf") if self.form.count is None else whole(self.form.count, self.frame, 0)


@runs(forms.Retry)
class RetryActivity(LoopActivity[forms.Retry]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.most = whole(self.form.count, self.frame, 1)
        self.is_recovering = False

    def step(self) -> str | None:
        if self.is_recovering and self.ending is None and (outcome := self._recover()) != SUCCESS:
            return outcome
        return super().step()

    def after_pass(self) -> str | None:
        self.is_recovering = self.form.between is not None
        return self._recover()

    def _recover(self) -> str | None:
        if self.form.between is None:
            return SUCCESS
        if self.child is None:
            if not self.world.may_go_on():
                return None
            self.child = self.begin(self.form.between)
        outcome = self.child.step()
        if outcome == SUCCESS:
            self.child, self.is_recovering = None, False
        return outcome

    def goes_on_after(self, outcome: str) -> bool:
        return outcome != SUCCESS and (self.form.only is None or outcome in self.form.only)


@runs(forms.ForEach)
class ForEachActivity(LoopActivity[forms.ForEach]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.rows = [[entry.value(self.frame) for entry in row] for row in self.form.rows]
        self.most = len(self.rows)

    def position_text(self) -> str:
        return super().position_text() if self.most > 1 else ""  # a `let` has one row

    def prepare_pass(self) -> None:
        self.frame.values.update(zip(self.form.variables, self.rows[self.passes], strict=True))


@runs(forms.ForEachInList)
class ForEachInListActivity(LoopActivity[forms.ForEachInList]):
    def enter(self) -> None:
        super().enter()
        self.body = self.form.body
        self.items = self.form.items.value(self.frame)
        self.most = len(self.items)

    def prepare_pass(self) -> None:
        form, entry = self.form, self.items[self.passes]
        try:
            row = lists.unpacked(entry, len(form.variables)) if form.unpacks else (entry,)
        except lists.ListError as error:
            raise Fault(f"{error}: one for each name", form.items.place, self.frame) from None
        self.frame.values.update(zip(form.variables, row, strict=True))


@runs(forms.LetStar)
class LetStarActivity(Activity[forms.LetStar]):
    def enter(self) -> None:
        for variable, value, memories in self.form.bindings:
            for memory in memories:
                memory.sample(self.frame, self.world.tick, self.clock.now)
            self.frame.values[variable] = value.value(self.frame)
        self.child = self.begin(self.form.body)

    def step(self) -> str | None:
        return self.child.step() if self.child is not None and self.ending is None else self.wind_down()


@runs(forms.Parallel)
class ParallelActivity(Activity[forms.Parallel]):
    def enter(self) -> None:
        self.branches: list[Activity[Any]] = []
        self.is_new = True
        self.first_failure: str | None = None

    def step(self) -> str | None:
        if self.ending is None:
            outcome = self._start_branches() if self.is_new else self._step_branches()
            if outcome is None:
                return None if self.branches else self.first_failure or SUCCESS
            self.cancel(outcome)
            self.ending = outcome
        self._step_branches()
        return None if self.branches else self.ending

    def _is_decisive(self, outcome: str) -> bool:
        if self.ending is not None:
            return False
        if self.form.finishes_all and outcome != SUCCESS:
            self.first_failure = self.first_failure or outcome
            return False
        return self.form.is_race or outcome != SUCCESS

    def _start_branches(self) -> str | None:
        self.is_new = False
        for form in self.form.branches:
            branch = self.begin(form)
            self.branches.append(branch)
            if (outcome := branch.step()) is not None:
                self.branches.pop()
                if self._is_decisive(outcome):
                    return outcome
        return None

    def _step_branches(self) -> str | None:
        ended = set()
        frame = self.frame
        try:
            for branch in self.branches:
                tests = branch.only_tests
                if tests is not None and tests(frame) is None:
                    continue
                if (outcome := branch.step()) is not None:
                    ended.add(branch)
                    if self._is_decisive(outcome):
                        return outcome
        finally:
            if ended:
                self.branches = [branch for branch in self.branches if branch not in ended]
        return None

    def cancel(self, cause: str) -> bool:
        self.ending = CANCELLED
        self.branches = [branch for branch in self.branches if not branch.cancel(cause)]
        return not self.branches

    def awake(self) -> Sequence[Activity[Any]]:
        return self.branches
