"""What a file says about an action to learn: its parameters, the effects to predict, and planning rules."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from qsl import core
from qsl.errors import Diagnostic, Error, suggestion
from qsl.language import syntax
from qsl.language.binding import Binder
from qsl.language.environment import TooLarge, Written
from qsl.language.scope import Scope
from qsl.language.signals import OpenNames
from qsl.traces.names import Names, fold

GOAL = "goal"


@dataclass(frozen=True)
class Rule:
    """Both sides read an attempt and its goal. Only the conclusion reads the next attempt, in primes."""

    name: str
    premise: core.Bound
    conclusion: core.Formula
    goals: frozenset[str]  # the predictions whose goals it reads


class Task:
    """The `parameter`, `predict` and `rule` statements of a file and of those that it uses, checked."""

    def __init__(self, scope: Scope) -> None:
        self.parameters: dict[str, tuple[float, float]] = {}
        self.predictions: list[str] = []
        self.rules: list[Rule] = []
        self._scope = scope
        self._declared: dict[str, syntax.Name] = {}
        self._collects: dict[str, list[syntax.Collect]] = defaultdict(list)
        # A rule is not looked at while a name that it may need is in doubt.
        self._add_all([each for each in scope.task if not isinstance(each, syntax.Rule)])
        self._add_all([each for each in scope.task if isinstance(each, syntax.Rule)])

    @property
    def goals(self) -> dict[str, str]:
        """Each name by which a rule can read a goal, with the prediction that it is the goal for."""
        names = {f"{GOAL}.{name}": name for name in self.predictions}
        return names | ({GOAL: self.predictions[0]} if len(self.predictions) == 1 else {})

    def bind_predictions(self, names: Names) -> list[core.Bound]:
        """The formulas that the predictions name, each collecting its predictions from a trial."""
        binder = Binder(self._scope, names)
        return [
            binder.bind(replace(self._scope.definitions[formula], collects=tuple(collects)))
            for formula, collects in self._collects.items()
        ]

    def _add_all(self, statements: list[syntax.Parameter | syntax.Predict | syntax.Rule]) -> None:
        problems: list[Diagnostic] = []
        for statement in statements:
            try:
                match statement:
                    case syntax.Parameter():
                        self._add_parameter(statement)
                    case syntax.Predict():
                        self._add_prediction(statement)
                    case syntax.Rule():
                        self._add_rule(statement)
            except TooLarge:
                raise
            except Error as error:
                problems += error.diagnostics
        if problems:
            raise Error.of(problems)

    def _declare(self, name: syntax.Name) -> None:
        head = name.parts[0]
        if str(name).endswith("'"):
            raise Error("a prime belongs in a rule's conclusion, where it means the next attempt", name.place)
        if head in core.RESERVED or fold(head) == GOAL:
            raise Error(f"{head} is built in", name.place)
        if definition := self._scope.definitions.get(head):
            raise Error(f"{head} is already defined at {definition.name.place}", name.place)
        if earlier := self._declared.get(fold(str(name))):
            raise Error(f"{name} is already declared at {earlier.place}", name.place)
        self._declared[fold(str(name))] = name

    def _add_parameter(self, statement: syntax.Parameter) -> None:
        self._declare(statement.name)
        binder = Binder(self._scope, OpenNames())
        low, high = (binder.number(Written(end, binder.top)) for end in (statement.low, statement.high))
        if not 0 < high - low < math.inf:
            message = f"the range of {statement.name} must be finite and rise, not [{low:g}, {high:g}]"
            raise Error(message, statement.low.place)
        self.parameters[str(statement.name)] = (low, high)

    def _add_prediction(self, statement: syntax.Predict) -> None:
        self._declare(statement.name)
        at = statement.mark
        if len(at.parts) != 2:
            raise Error("expected FORMULA.MARK, as in landing.hit", at.place)
        formula, mark = at.parts
        formulas = {name: each for name, each in self._scope.definitions.items() if each.kind == "formula"}
        if formula not in formulas:
            raise Error(f"there is no formula {formula}{suggestion(formula, formulas)}", at.place)
        collect = syntax.Collect(
            statement.place, str(statement.name), statement.term, syntax.Name(at.place, (mark,))
        )
        Binder(self._scope, OpenNames()).bind(replace(formulas[formula], collects=(collect,)))
        self._collects[formula].append(collect)
        self.predictions.append(str(statement.name))

    def _add_rule(self, statement: syntax.Rule) -> None:
        from qsl.reasoner import Conclusion  # slow to import, and few files have rules

        if any(rule.name == str(statement.name) for rule in self.rules):
            raise Error(f"there is already a rule {statement.name}", statement.name.place)
        primed = [f"{name}'" for name in self.parameters]
        names = Names([*self.parameters, *self.predictions, *self.goals, *primed], owner="the task")
        binder = Binder(self._scope, names)
        premise, conclusion = (
            binder.bind(syntax.Definition(side.place, "formula", statement.name, side))
            for side in (statement.premise, statement.conclusion)
        )
        _check_sides(statement, premise.root, conclusion.root, primed)
        Conclusion(conclusion.root, primed)
        read = {str(signal.channel) for signal in core.signals(premise.root, conclusion.root)}
        goals = frozenset(effect for name, effect in self.goals.items() if name in read)
        self.rules.append(Rule(str(statement.name), premise, conclusion.root, goals))


def _check_sides(
    statement: syntax.Rule, premise: core.Formula, conclusion: core.Formula, primed: list[str]
) -> None:
    for node in core.walk(premise, conclusion):
        if isinstance(node, core.Temporal | core.History):
            message = "a rule is about one attempt, so it cannot look at other rows"
            raise Error(message, node.place or statement.name.place)
    given, concluded = (
        {str(signal.channel): signal for signal in core.signals(side)} for side in (premise, conclusion)
    )
    if early := next((name for name in primed if name in given), None):
        message = f"{early} is the next attempt's, so it belongs after ~>"
        raise Error(message, given[early].place or statement.premise.place)
    if concluded.keys().isdisjoint(primed):
        message = "a conclusion must say where a parameter goes next, as in speed' < speed"
        raise Error(message, statement.conclusion.place)
