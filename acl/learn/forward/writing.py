"""Forward models and plans as ACL, and trees as text. A name from a user's table never becomes code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

import acl
from acl.language.syntax import Part
from acl.language.vocabulary import DEFINING_FORMS, RESERVED_VALUES
from acl.learn.forward.model import ForwardModel, Performer
from acl.learn.forward.planner import Plan
from acl.learn.forward.sampler import drawn_from
from acl.learn.forward.sensed import PlanTable
from acl.learn.forward.tree import Leaf, Node


def export_model(model: ForwardModel) -> str:
    """A function `predict-EFFECT` of the inputs for each effect, and `predict-chance` if some failed."""
    parameters = _symbols(each.name for each in model.inputs)
    parts = [
        (effect.name, effect.tree, f"Predicts {effect.name!r}, with a mean error of {effect.mae:.3g}.")
        for effect in model.effects
    ]
    if model.chance:
        parts.append(("chance", model.chance, "Roughly the chance that the other predictions apply."))
    ranges = [
        acl.Comment(f"{symbol} is {each.name!r}, learned from {each.low:.4g} to {each.high:.4g}.")
        for symbol, each in zip(parameters, model.inputs, strict=True)
    ]
    nodes: list[acl.Node] = [acl.Comment(f"Written by acl fit, from {model.rows:,} examples."), *ranges]
    functions = _symbols((f"predict-{name}" for name, _, _ in parts), parameters)
    for function, (_, tree, help) in zip(functions, parts, strict=True):
        definition = acl.form("define", (function, *parameters), _expression(tree, parameters))
        nodes += [acl.Blank(), acl.Comment(help), definition]
    return acl.write(*nodes)


def write_plan(model: ForwardModel, plan: Plan, name: str = "main") -> str:
    """A program that performs the action; or, if the model came from a table, a constant for each input."""
    _require_name(name)
    remarks = [f"Written by acl plan for {_listed(plan.goal.items())}."]
    remarks += [
        f"Predicted: {_listed([(effect, value)])}, give or take {plan.spread[effect]:.2g}."
        for effect, value in plan.predicted.items()
    ]
    comments = [acl.Comment(printable(text)) for text in (*remarks, *(f"Doubt: {d}." for d in plan.doubts))]
    if model.performer is None:
        constants = zip(_symbols(f"{name}-{each}" for each in plan.action), plan.action.values(), strict=True)
        return acl.write(*comments, *(acl.form("define", *constant) for constant in constants))
    performer = model.performer
    program = acl.form(
        "define-control-program", acl.Symbol(name), ("run-to-completion", _call(performer, plan))
    )
    return acl.write(*comments, acl.form("load", acl.String(performer.file)), acl.Blank(), program)


def write_table(model: ForwardModel, table: PlanTable, name: str = "main", doubts: Sequence[str] = ()) -> str:
    """A program that reads its goal and performs the action for it, or else ends with `out-of-reach`."""
    _require_name(name)
    performer = model.performer
    if performer is None:
        raise acl.Error(
            "a goal from a sensor needs a model of trials: one from a table has no program to run"
        )
    goals = _symbols(f"goal-{one.effect}" for one in table.sensed)
    refusal = ("finish", "out-of-reach")

    def choice(bands: tuple[int, ...]) -> Part:
        if len(bands) == len(goals):
            plan = table.plans[bands]
            return refusal if plan.doubts else _call(performer, plan)
        goal, edges = goals[len(bands)], table.sensed[len(bands)].edges
        marks = drawn_from(edges[0], edges[-1], np.linspace(0, 1, len(edges))).tolist()
        forms = [refusal, *(choice((*bands, band)) for band in range(len(edges) - 1)), refusal]
        # A band that does as the next one does needs no clause.
        clauses = [
            (("<", goal, mark), form)
            for mark, (form, following) in zip(marks, pairwise(forms), strict=True)
            if form != following
        ]
        return ("conditional", *clauses, ("else", refusal)) if clauses else refusal

    readings = [(goal, one.reading) for goal, one in zip(goals, table.sensed, strict=True)]
    remarks = ["Written by acl plan. It reads its goal as it starts, and takes the action planned for that."]
    comments = [acl.Comment(printable(text)) for text in (*remarks, *(f"Doubt: {d}." for d in doubts))]
    program = acl.form("define-control-program", acl.Symbol(name), ("let", readings, choice(())))
    return acl.write(*comments, acl.form("load", acl.String(performer.file)), acl.Blank(), program)


def _require_name(name: str) -> None:
    if not acl.is_name(name) or name.casefold() in _built_in():
        raise acl.Error(f"{name!r} cannot be the name of a program")


def _call(performer: Performer, plan: Plan) -> Part:
    return (acl.Symbol(performer.program), *(plan.action[each] for each in performer.parameters))


def tree_lines(node: Node, inputs: Sequence[str], indent: str = "") -> Iterator[str]:
    if isinstance(node, Leaf):
        yield indent + _equation(node, inputs)
        return
    for sign, child in (("<=", node.low), (">", node.high)):
        test = f"{indent}{printable(inputs[node.input])} {sign} {node.threshold:.6g}"
        if isinstance(child, Leaf):
            yield f"{test}: {_equation(child, inputs)}"
        else:
            yield test
            yield from tree_lines(child, inputs, indent + "|  ")


def printable(text: str) -> str:
    """On one line, and without the characters that a terminal would act on."""
    return text if text.isprintable() else repr(text)[1:-1]


def _equation(leaf: Leaf, inputs: Sequence[str]) -> str:
    terms = "".join(
        f" {'+' if factor > 0 else '-'} {abs(factor):.4g} {printable(name)}"
        for factor, name in zip(leaf.coefficients, inputs, strict=True)
        if factor
    )
    return f"{leaf.intercept:.4g}{terms}  ({leaf.rows:,} rows)"


def _listed(values: Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in values)


def _expression(node: Node, inputs: Sequence[str]) -> Part:
    if isinstance(node, Leaf):
        terms = [
            ("*", factor, name) for factor, name in zip(node.coefficients, inputs, strict=True) if factor
        ]
        return ("+", node.intercept, *terms) if terms else node.intercept
    test = ("<=", inputs[node.input], node.threshold)
    return ("if", test, _expression(node.low, inputs), _expression(node.high, inputs))


def _built_in() -> set[str]:
    return {*acl.FORMS, *acl.FUNCTIONS, *DEFINING_FORMS, *RESERVED_VALUES}


def _symbols(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Distinct ACL names that look like these."""
    used, symbols = _built_in() | set(taken), []
    for name in names:
        stem = "-".join(re.findall(r"[^\W_]+", name.casefold()))
        symbol = stem = stem if stem[:1].isalpha() else f"x{stem}"
        count = 1
        while symbol in used:
            count += 1
            symbol = f"{stem}-{count}"
        used.add(symbol)
        symbols.append(symbol)
    return symbols
