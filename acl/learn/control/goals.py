"""What a task's formulas ask for: states to reach in order, and states to keep to."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import acl
from acl.learn.control.terms import Term, joined
from qsl import Spec, core
from qsl.errors import Error, Place
from qsl.traces import Names

MOST_PARTS = 2000
_SHAPES = (
    "a task is made of eventually(P), eventually(always(P)), always(P), P until Q and "
    "eventually(P and eventually(Q)), with or without time bounds, where P and Q speak of one moment"
)


@dataclass(frozen=True)
class Condition:
    """A test that is to hold at some time, or at all times, within a span of seconds."""

    name: str  # of its formula
    test: Term
    earliest: float = 0.0
    latest: float = math.inf


@dataclass(frozen=True)
class Stage(Condition):
    """A state to reach. After the first of a formula, its times count from the end of the stage before."""

    dwell: float = 0.0  # how long it must then hold; for ever means to the end of the episode
    follows: bool = False
    meanwhile: Term | None = None  # must hold from the start until it is reached


@dataclass(frozen=True)
class Goal:
    stages: tuple[Stage, ...]
    invariants: tuple[Condition, ...]
    text: tuple[str, ...]  # the formulas as written

    @property
    def lasts(self) -> bool:
        """Whether only the end of an episode can show that it is met."""
        return not self.stages or math.isinf(self.stages[-1].dwell)

    @property
    def is_exact(self) -> bool:
        """Whether it only asks for sensors to equal values."""
        return bool(self.stages) and all(_is_equation(stage.test) for stage in self.stages)


def _is_equation(test: Term) -> bool:
    match test:
        case ("and", *parts):
            return all(map(_is_equation, parts))
        case ("=", _, _):
            return True
    return False


def read_goal(task: Spec, robot: acl.Robot, period: float) -> Goal:
    if not task:
        raise Error(f"{task.sources[0].name} has no formula, so there is nothing to train for")
    names = Names(robot.sensors, owner=f"the robot {robot.name}")
    reader = _Reader(period)
    for formula in task.values():
        reader.read(formula.name, formula.place, formula.bind(names).root)
    stages = [stage for stage in reader.stages if math.isfinite(stage.dwell)]
    if lasting := [stage for stage in reader.stages if math.isinf(stage.dwell)]:
        stages.append(replace(lasting[0], test=joined("and", (stage.test for stage in lasting))))
    text = (f"{name} = {' '.join(formula.place.text.split())}" for name, formula in task.items())
    return Goal(tuple(stages), tuple(reader.invariants), tuple(text))


class _Reader:
    def __init__(self, period: float) -> None:
        self._period = period
        self.stages: list[Stage] = []
        self.invariants: list[Condition] = []

    def read(self, name: str, place: Place, root: core.Formula) -> None:
        self._name, self._place, self._parts = name, place, 0
        for part in _conjuncts(root):
            match part:
                case core.Always(operand, window, past=False):
                    test = self._test(operand)
                    self.invariants.append(Condition(name, test, *self._span(window)))
                    if window.low and window.high is None:  # to hold from some time on, it must be reached
                        self.stages.append(Stage(name, test, dwell=math.inf))
                case core.Not(core.Eventually(operand, window, past=False)):
                    self.invariants.append(Condition(name, ("not", self._test(operand)), *self._span(window)))
                case core.Eventually(operand, window, past=False):
                    self._reach(operand, window, follows=False)
                case core.Until(left, right, window, past=False):
                    self._reach(right, window, follows=False, meanwhile=self._test(left))
                case _:
                    raise self._refusal(part)

    def _reach(
        self, operand: core.Formula, window: core.Window, follows: bool, meanwhile: Term | None = None
    ) -> None:
        parts = list(_conjuncts(operand))
        now = [part for part in parts if not isinstance(part, core.Temporal)]
        later = [part for part in parts if isinstance(part, core.Temporal)]
        earliest, latest = self._span(window)

        def stage(tests: Iterable[core.Formula], dwell: float = 0.0) -> Stage:
            test = joined("and", map(self._test, tests))
            return Stage(self._name, test, earliest, latest, dwell, follows, meanwhile)

        match later:
            case []:
                self.stages.append(stage(now))
            case [core.Eventually(inner, span, past=False)] if now:
                self.stages.append(stage(now))
                self._reach(inner, span, follows=True)
            case [core.Always(inner, span, past=False)] if span.high is not None and not span.low:
                self.stages.append(stage([*now, inner], self._span(span)[1]))
            case [core.Always(inner, core.Window(0, None), past=False)] if not (now or meanwhile or earliest):
                if math.isfinite(latest):
                    if follows:
                        raise self._refusal(operand)
                    self.invariants.append(Condition(self._name, self._test(inner), latest))
                self.stages.append(Stage(self._name, self._test(inner), dwell=math.inf))
            case _:
                raise self._refusal(later[-1])

    def _span(self, window: core.Window) -> tuple[float, float]:
        unit = self._period if window.in_steps else 1e-6
        return round(window.low * unit, 6), math.inf if window.high is None else round(window.high * unit, 6)

    def _test(self, node: core.Formula) -> Term:
        self._count()
        match node:
            case core.Compare(operator, left, right):
                return ({"==": "=", "!=": "/="}.get(operator, operator), self._term(left), self._term(right))
            case core.Named(operand=inner) | core.Mark(operand=inner) | core.Spatial(definition=inner):
                return self._test(inner)
            case core.And(operands) | core.Or(operands):
                return joined("and" if isinstance(node, core.And) else "or", map(self._test, operands))
            case core.Not(inner):
                return ("not", self._test(inner))
            case core.Implies(premise, conclusion):
                return ("or", ("not", self._test(premise)), self._test(conclusion))
            case core.Iff(left, right):
                return ("if", self._test(left), self._test(right), ("not", self._test(right)))
            case core.Constant(value):
                return value
            case core.TextIs(signal, text):
                return ("=", self._term(signal), acl.String(text))
            case core.Known(core.Signal() as signal):
                return ("known", self._term(signal))
        raise self._refusal(node)

    def _term(self, node: core.Term) -> Term:
        self._count()
        match node:
            case core.Scalar(value) if math.isfinite(value):
                return float(value)
            case core.Signal(channel) if acl.is_name(str(channel)):
                return str(channel)
            case core.Unary("positive", operand):
                return ("if", (">", self._term(operand), 0.0), 1.0, 0.0)
            case core.Unary("nonnegative", size):
                return self._term(size)
            case core.Unary(function, operand):
                return ("-" if function == "neg" else function, self._term(operand))
            case core.Binary("bit", value, position):
                return ("if", ("bit", self._term(value), self._term(position)), 1.0, 0.0)
            case core.If(condition, then, otherwise):
                return ("if", self._test(condition), self._term(then), self._term(otherwise))
            case core.Binary("hypot", left, right):
                first = self._term(left)
                so_far = first if isinstance(first, tuple) and first[0] == "hypot" else ("hypot", first)
                return (*so_far, self._term(right))
            case core.Binary(function, left, right):
                return (function, self._term(left), self._term(right))
        raise self._refusal(node)

    def _count(self) -> None:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise Error(f"{self._name} has over {MOST_PARTS} parts when written out", self._place)

    def _refusal(self, node: core.Node) -> Error:
        return Error(f"cannot train for this part of {self._name}: {_SHAPES}", node.place or self._place)


def _conjuncts(node: core.Formula) -> Iterator[core.Formula]:
    if isinstance(node, core.Named | core.Mark):
        yield from _conjuncts(node.operand)
    elif isinstance(node, core.And):
        for operand in node.operands:
            yield from _conjuncts(operand)
    else:
        yield node
