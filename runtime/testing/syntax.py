"""What a `define-test` says. Every name in it is checked against the robot, so a slip cannot pass."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import acl
import qsl
from acl import List, Number, Result, Robot, String, Symbol
from acl.checks.formulas import contents
from acl.language.syntax import Code
from acl.language.vocabulary import TEST_CLAUSES, TEST_STEPS
from qsl.errors import Error, Place, suggestion
from runtime.control.loop import Request
from runtime.drivers.faults import Fault

ANY = ...  # written _, it matches any value
MOST_SEEDS = 10_000
_LONGEST_COAST = 86_400  # seconds

_REPEATABLE = ("at", "answers", "fault", "holds")
_REQUESTS: dict[str, Request] = {"cancel": "cancel", "abort": "abort", "pause": "pause", "resume": "resume"}
_READINGS = {"missing": None, "true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf, "nan": math.nan}


class Deed(NamedTuple):
    """Something that a run does: a command, a line of its log, or its ending."""

    name: str  # an action, a skill, log or finish
    values: tuple[Any, ...]


class Expected(NamedTuple):
    deeds: list[Deed]
    place: Place | None


@dataclass
class Step:
    time: float
    place: Place | None = None
    readings: dict[str, float | str | None] = field(default_factory=dict)
    answers: list[tuple[str, Result]] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    expected: Expected | None = None


@dataclass
class Case:
    """With seeds it runs on a simulator, and otherwise on its steps and answers."""

    place: Place | None
    program: str | None = None
    arguments: tuple[Any, ...] = ()
    limit: float = 60.0
    steps: list[Step] = field(default_factory=list)
    answers: dict[str, list[Result]] = field(default_factory=dict)  # by skill, one for each goal
    seeds: Sequence[int] = ()
    settings: dict[str, float] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    coast: float | None = None
    outcome: Expected | None = None
    goals: Expected | None = None
    formulas: list[tuple[qsl.Formula, Place | None]] = field(default_factory=list)

    @property
    def judges_whole_run(self) -> bool:
        return bool(self.outcome or self.goals or self.formulas)


def named_robot(test: acl.Definition) -> String | None:
    for clause in test.body:
        match clause:
            case List(head="robot", code=[_, String() as robot]):
                return robot
            case List(head="robot"):
                raise Error(f"expected {TEST_CLAUSES['robot'].signature}", clause.place)
    return None


def read_case(test: acl.Definition, module: acl.Module, robot: Robot) -> Case:
    reader = _Reader(Case(test.place), module, robot)
    seen: dict[str, Code] = {}
    for clause in test.body:
        head, parts = _split(clause, TEST_CLAUSES)
        if seen.setdefault(head, clause) is not clause and head not in _REPEATABLE:
            raise Error(f"a test has only one {head}", clause.place)
        if not (
            reader.setting_up(head, parts)
            or reader.scripting(head, parts, clause.place)
            or reader.expecting(head, parts, clause.place)
        ):
            raise Error(f"expected {TEST_CLAUSES[head].signature}", clause.place)
    case = reader.case
    for head in seen.keys() & (("at", "answers") if case.seeds else ("settings", "fault", "coast")):
        belongs = "a scripted test, which has no seeds" if case.seeds else "a test with seeds"
        raise Error(f"{head} belongs in {belongs}", seen[head].place)
    if not case.judges_whole_run and not any(step.expected for step in case.steps):
        raise Error("this test checks nothing; give it an expect, outcome, goals or holds", test.place)
    return case


@dataclass
class _Reader:
    """Its first three methods take a clause into the case, and give False for any other."""

    case: Case
    module: acl.Module
    robot: Robot

    def setting_up(self, head: str, parts: Sequence[Code]) -> bool:
        case = self.case
        match head, parts:
            case "robot", _:
                pass
            case "run", [Symbol(name)]:
                case.program = name
            case "run", [List(code=[Symbol(name), *arguments])]:
                case.program, case.arguments = name, tuple(map(_value, arguments))
            case "limit", [Number(seconds)] if seconds > 0:
                case.limit = seconds
            case "coast", [Number(seconds)] if 0 <= seconds <= _LONGEST_COAST:
                case.coast = seconds
            case "seeds", [first, Symbol(key="to"), last]:
                case.seeds = range(_seed(first), _seed(last) + 1)
                return 0 < len(case.seeds[: MOST_SEEDS + 1]) <= MOST_SEEDS
            case "seeds", [_, *_]:
                case.seeds = list(map(_seed, parts))
            case "settings", _:
                case.settings = dict(map(_setting, parts))
            case "fault", [String(text, place=place)]:
                case.faults.append(self._fault(text, place))
            case _:
                return False
        return True

    def scripting(self, head: str, parts: Sequence[Code], place: Place | None) -> bool:
        case = self.case
        match head, parts:
            case "at", [Number(time), *inner]:
                if time < (case.steps[-1].time if case.steps else 0):
                    raise Error("steps come in the order of their times, from 0", place)
                case.steps.append(self._step(Step(time, place), inner))
            case "answers", [skill, _, *_]:
                name = _named(skill, self.robot.skills, "skill")
                case.answers.setdefault(name, []).extend(self._result(name, each) for each in parts[1:])
            case _:
                return False
        return True

    def expecting(self, head: str, parts: Sequence[Code], place: Place | None) -> bool:
        match head, parts:
            case "outcome", [Symbol(key=outcome), *values]:
                self.case.outcome = Expected([Deed("finish", (outcome, *map(_pattern, values)))], place)
            case "goals", _:
                self.case.goals = Expected([_command(each, self.robot.skills) for each in parts], place)
            case "holds", [String() | Symbol() as formula]:
                self.case.formulas.append((self._formula(formula), place))
            case _:
                return False
        return True

    def _step(self, step: Step, nodes: Sequence[Code]) -> Step:
        for node in nodes:
            head, parts = _split(node, TEST_STEPS)
            match head, parts:
                case "given", _:
                    step.readings.update(map(self._reading, parts))
                case "answer", [skill, result]:
                    name = _named(skill, self.robot.skills, "skill")
                    step.answers.append((name, self._result(name, result)))
                case "expect", _ if step.expected:
                    raise Error("a step has one expect, which lists all that the tick does", node.place)
                case "expect", _:
                    step.expected = Expected(list(map(self._deed, parts)), node.place)
                case _, [] if head in _REQUESTS:
                    step.requests.append(_REQUESTS[head])
                case _:
                    raise Error(f"expected {TEST_STEPS[head].signature}", node.place)
        return step

    def _reading(self, node: Code) -> tuple[str, float | str | None]:
        match node:
            case List(code=[sensor, Number(value) | String(value)]):
                return _named(sensor, self.robot.sensors, "sensor"), value
            case List(code=[sensor, Symbol(key=word)]) if word in _READINGS:
                return _named(sensor, self.robot.sensors, "sensor"), _READINGS[word]
        raise Error("expected (SENSOR VALUE), with a number, a string or missing", node.place)

    def _result(self, skill: str, node: Code) -> Result:
        match node:
            case Symbol(key=outcome):
                return Result(outcome)
            case List(code=[Symbol(key=outcome), *fields]):
                return Result(outcome, dict(self._result_value(skill, each) for each in fields))
        raise Error("expected a result: OUTCOME or (OUTCOME (NAME VALUE)...)", node.place)

    def _result_value(self, skill: str, node: Code) -> tuple[str, float | str]:
        match node:
            case List(code=[name, Number(value) | String(value)]):
                return _named(name, self.robot.skills[skill].results, "result"), value
        raise Error("expected (NAME VALUE), with a number or a string", node.place)

    def _deed(self, node: Code) -> Deed:
        match node:
            case List(head="log", code=[_, String(text)]):
                return Deed("log", (text,))
            case List(head="finish", code=[_, Symbol(key=outcome), *values]):
                return Deed("finish", (outcome, *map(_pattern, values)))
            case List(head="log" | "finish"):
                raise Error('expected (log "TEXT") or (finish OUTCOME VALUE...)', node.place)
        return _command(node, [*self.robot.actions, *self.robot.skills])

    def _fault(self, text: str, place: Place | None) -> Fault:
        try:
            fault = Fault.parse(text)
            fault.require_possible(self.robot)
        except Error as error:
            raise Error(str(error), place) from None
        return fault

    def _formula(self, node: String | Symbol) -> qsl.Formula:
        if isinstance(node, Symbol):
            loaded = {each.name: each.formula for each in self.module.definitions.values() if each.formula}
            return loaded[_named(node, loaded, "loaded formula")]
        # It may use the definitions of the QSL file that was loaded last.
        specification = self.module.specifications[-1] if self.module.specifications else qsl.parse("")
        return specification.formula(contents(node))


def _split(node: Code, known: Collection[str]) -> tuple[str, Sequence[Code]]:
    head = node.head if isinstance(node, List) else None
    if not isinstance(node, List) or head is None or head not in known:
        raise Error(f"expected one of {', '.join(known)}{suggestion(head or '', known)}", node.place)
    return head, node.code[1:]


def _named(node: Code, known: Collection[str], what: str) -> str:
    """The name as its owner spells it."""
    written = acl.one_line(node)
    for name in known:
        if name.casefold() == written.casefold():
            return name
    raise Error(f"there is no {what} {written}{suggestion(written, known)}", node.place)


def _command(node: Code, known: Collection[str]) -> Deed:
    name, *values = node.code if isinstance(node, List) and node.code else [node]
    return Deed(_named(name, known, "action or skill"), tuple(map(_pattern, values)))


def _pattern(node: Code) -> Any:
    return ANY if isinstance(node, Symbol) and node.name == "_" else _value(node)


def _value(node: Code) -> acl.Value:
    match node:
        case Number(value) | String(value):
            return value
        case Symbol(key="true" | "false" as word):
            return word == "true"
        case List(head="list"):
            return tuple(map(_value, node.code[1:]))
    raise Error("expected a number, a string, true, false or (list ...)", node.place)


def _seed(node: Code) -> int:
    if not isinstance(node, Number) or node.value < 0 or not node.value.is_integer():
        raise Error("a seed is a whole number, from 0", node.place)
    return int(node.value)


def _setting(node: Code) -> tuple[str, float]:
    match node:
        case List(code=[Symbol(name), Number(value)]):
            return name, value
    raise Error("expected (NAME NUMBER)", node.place)
