"""Whole programs: a design's controllers, inside the tests that say whether the goal was met."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import acl
from acl.learn.control.controls import Controls
from acl.learn.control.design import WIDTH, Design, Draft, paused_unless
from acl.learn.control.goals import Condition, Goal, Stage
from acl.learn.control.terms import Term, joined, names_in
from acl.learn.expressions import comment

PROGRAM = "main"
_EXPLORING_TICKS = 150
_MOST_MOVES = 50


@dataclass(frozen=True)
class Task:
    goal: Goal
    robot: acl.Robot
    controls: Controls
    period: float
    ticks: int  # in an episode

    @property
    def seconds(self) -> float:
        return round(self.ticks * self.period, 6)


@dataclass(frozen=True)
class Candidate:
    """A design for each stage, and how far each knob is turned from its usual value."""

    designs: tuple[Design, ...]
    turned: Mapping[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.designs[0].label

    @property
    def knobs(self) -> list[str]:
        return list(dict.fromkeys(name for design in self.designs for name in design.knobs))


@dataclass
class Writer:
    """Only the user's own tests give `success`. No design can."""

    task: Task
    patchy: set[str] = field(default_factory=set)  # the sensors that have been seen without a reading
    ends_at_goal: bool = False  # the robot ends an episode there, so there is no staying

    def program(self, candidate: Candidate, heading: Sequence[str] = ()) -> str:
        draft = Draft(self.task.robot, self.patchy)
        draft.name(PROGRAM)
        tests = self._define_tests(draft)
        began = draft.local("began")
        watch_until = self._last_window_edge()
        is_one_step = len(candidate.designs) == 1 and not watch_until
        clock = "elapsed" if is_one_step else _define_clock(draft, began)
        body: list[Any] = []
        for at, design in enumerate(candidate.designs):
            settings = {key: knob.at(candidate.turned.get(key, 0.0)) for key, knob in design.knobs.items()}
            draft.sensors = {}
            controller = design.write(settings, draft)
            activity, notes = (
                controller.activity,
                [comment(controller.note, WIDTH)] if controller.note else [],
            )
            draft.reads(activity)
            if not controller.pauses and (can_see := draft.can_see()):
                activity = paused_unless(can_see, activity)
            conditions = self._conditions(at, clock if at else "elapsed", tests)
            form: Term = ("initiate", activity, ("termination-conditions", *conditions))
            if is_one_step:
                body += [*notes, activity, ("terminate-on", *conditions)]
            else:
                body += [*notes, ("let", ((began, "elapsed"),), form) if at else form]
        if watch_until:
            conditions = [*self._violations(clock, tests), ("success", (">=", clock, watch_until))]
            form = ("initiate", self.task.controls.activity({}), ("termination-conditions", *conditions))
            body.append(("let", ((began, "elapsed"),), form))
        lines = [comment(text, WIDTH) for text in heading]
        main = acl.form("define-control-program", PROGRAM, *body)
        return acl.write(*lines, *draft.definitions, acl.Blank(), main)

    def _define_tests(self, draft: Draft) -> dict[Term, Term]:
        goal, tests = self.task.goal, dict[Term, Term]()
        note = "The goal, read from the sensors."
        named = [(each.name, each.test) for each in (*goal.stages, *goal.invariants)]
        named += [(f"{stage.name}-so-far", stage.meanwhile) for stage in goal.stages if stage.meanwhile]
        for name, test in named:
            if test not in tests:
                wanted = name.replace("_", "-").lower()
                known = draft.known(names_in(test))
                body = ("and", known, test) if known else test
                tests[test] = draft.define(wanted if acl.is_name(wanted) else "goal", body, note)
                note = ""
        return tests

    def _conditions(self, at: int, clock: Term, tests: Mapping[Term, Term]) -> list[Term]:
        goal = self.task.goal
        is_over = (">=", clock, self.task.seconds)
        conditions = self._violations(clock, tests)
        if not goal.stages:
            return [*conditions, ("success", is_over)]
        stage = goal.stages[at]
        broken = [("violated", ("not", tests[each.meanwhile])) for each in goal.stages[at:] if each.meanwhile]
        # `a until b` asks nothing of a on the row where b is met.
        own = broken[:1] if stage.meanwhile and not stage.dwell else []
        reached = self._reached(stage, "elapsed" if stage.follows else clock, is_over, tests)
        return [*conditions, *broken[len(own) :], ("success", reached), *own, ("timeout", is_over)]

    def _violations(self, clock: Term, tests: Mapping[Term, Term]) -> list[Term]:
        return [
            ("violated", joined("and", [*_within(each, clock), ("not", tests[each.test])]))
            for each in self.task.goal.invariants
        ]

    def _reached(self, stage: Stage, clock: Term, is_over: Term, tests: Mapping[Term, Term]) -> Term:
        test = tests[stage.test]
        if math.isinf(stage.dwell):
            return test if self.ends_at_goal else ("and", is_over, test)
        if not stage.dwell:
            return joined("and", [*_within(stage, clock), test])
        # The stay must begin within the stage's times, and a tick's rounding must not let it begin early.
        earliest = stage.earliest and stage.earliest + stage.dwell + self.task.period
        span = Condition(stage.name, test, earliest, stage.latest + stage.dwell)
        return joined("and", [*_within(span, clock), ("held-for", stage.dwell, test)])

    def _last_window_edge(self) -> float:
        """An invariant with a window has not been met until that has passed."""
        goal = self.task.goal
        times = [time for each in goal.invariants for time in (each.earliest, each.latest)]
        return 0.0 if goal.lasts else min(max(filter(math.isfinite, times), default=0.0), self.task.seconds)

    def exploration(self, number: int, random: Random, strength: float) -> str:
        """Random settings of all controls at once. Episodes differ in how strong and how long they are."""
        task, controls = self.task, self.task.controls
        ticks = min(task.ticks, _EXPLORING_TICKS if number % 3 < 2 else 4 * _EXPLORING_TICKS)
        share = strength * (0.25, 1.0, 0.5)[number % 3]
        longest = max((2, 4, 6)[number % 3], 2 * ticks // _MOST_MOVES)
        moves: list[Term] = []
        while ticks > 0:
            values: dict[int, Term] = {
                at: each.rest + share * (random.uniform(each.low, each.high) - each.rest)
                if each.parameter
                else float(random.random() < 0.5)
                for at, each in enumerate(controls.all)
            }
            held = min(ticks, random.randint(1, longest))
            moves.append(("race", ("wait", round((held - 0.5) * task.period, 6)), controls.activity(values)))
            ticks -= held
        broken = [
            ("violated", ("and", *(("known", name) for name in names_in(each.test)), ("not", each.test)))
            for each in task.goal.invariants
            if not each.earliest
        ]
        ending = [("terminate-on", *broken)] if broken else []
        return acl.write(acl.form("define-control-program", PROGRAM, *moves, *ending))


def _define_clock(draft: Draft, began: str) -> Term:
    since = draft.local("since")
    note = "The time since the start, in whole microseconds, so that 0.1 and 0.7 make 0.8."
    body = ("/", ("round", ("*", 1e6, ("+", began, since))), 1e6)
    return (draft.function("clock", body, note, [began, since]), began, "elapsed")


def _within(condition: Condition, clock: Term) -> list[Term]:
    start: list[Term] = [(">=", clock, condition.earliest)] if condition.earliest else []
    return [*start, ("<=", clock, condition.latest)] if math.isfinite(condition.latest) else start
