"""Forward models and plans as ACL, and trees as text. A name from a user's table never becomes code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

import acl
from acl.language.syntax import Part
from acl.language.vocabulary import DEFINING_FORMS, RESERVED_VALUES
from acl.learn.arrays import Floats
from acl.learn.errors import UnreachableError
from acl.learn.expressions import weighted
from acl.learn.forward.domain import Bound, bounds_of
from acl.learn.forward.model import ForwardModel, Performer
from acl.learn.forward.planner import Plan
from acl.learn.forward.sampler import drawn_from
from acl.learn.forward.sensed import PlanTable
from acl.learn.forward.tree import Leaf, Node
from qsl.wording import printable


def export_model(model: ForwardModel, actions: Floats | None = None) -> str:
    """Functions of the inputs: `predict-EFFECT`, `can-predict-EFFECT`, and `predict-chance` if some failed.

    `actions` are those that it was learned from, if they are more than it remembers.
    """
    parameters = _symbols(each.name for each in model.inputs)
    names = [f"{verb}-{effect.name}" for effect in model.effects for verb in ("can-predict", "predict")]
    *functions, chance = _symbols([*names, "predict-chance"], parameters)
    bounds = bounds_of(model.inputs, np.array(model.tried) if actions is None else actions)
    is_near = ("and", *(_bounded(bound, parameters) for bound in bounds))
    nodes: list[acl.Node] = [acl.Comment(f"Written by acl fit, from {model.rows:,} examples.")]
    for symbol, each in zip(parameters, model.inputs, strict=True):
        nodes.append(
            acl.Comment(f"{symbol} is {each.name!r}, learned from {each.low:.4g} to {each.high:.4g}.")
        )

    def define(function: str, help: str, body: Part) -> None:
        nodes.extend([acl.Blank(), acl.Comment(help), acl.form("define", (function, *parameters), body)])

    for effect, can_predict, function in zip(model.effects, functions[::2], functions[1::2], strict=True):
        define(can_predict, "Whether the inputs are near those of the examples.", is_near)
        is_near = (can_predict, *parameters)
        # Text that is no number has no value, so the run ends in an error that quotes it.
        refusal = ("number", acl.String(f"{function} beyond its examples; test {can_predict} first"))
        help = f"Predicts {effect.name!r}, with a mean error of {effect.mae:.3g}. Elsewhere it is an error."
        define(function, help, ("if", is_near, _expression(effect.tree, parameters), refusal))
    if model.chance:
        clamped = ("clamp", _expression(model.chance, parameters), 0, 1)
        define(chance, "Roughly the chance that the other predictions apply.", ("if", is_near, clamped, 0))
    return acl.write(*nodes)


def write_plan(model: ForwardModel, plan: Plan, name: str = "main", *, despite_doubts: bool = False) -> str:
    """A program that performs the action; or, if the model came from a table, a constant for each input.

    A plan that has doubts raises UnreachableError, unless `despite_doubts`.
    """
    _require_name(name)
    if plan.doubts and not despite_doubts:
        raise UnreachableError(printable("; ".join(plan.doubts)))
    remarks = [f"Written by acl plan for {_listed(plan.goal)}."]
    remarks += [
        f"Predicted: {effect} = {value:.6g}, give or take {plan.spread[effect]:.2g}."
        for effect, value in plan.predicted.items()
    ]
    heading = _heading(remarks, plan.doubts)
    if model.performer is None:
        constants = zip(_symbols(f"{name}-{each}" for each in plan.action), plan.action.values(), strict=True)
        return acl.write(*heading, *(acl.form("define", *constant) for constant in constants))
    return _program(heading, model.performer, name, ("run-to-completion", _call(model.performer, plan)))


def write_table(model: ForwardModel, table: PlanTable, name: str = "main", doubts: Sequence[str] = ()) -> str:
    """A program that reads its goal and performs the action for it, or else ends with `out-of-reach`."""
    _require_name(name)
    performer = model.performer
    if performer is None:
        raise acl.Error("only a model of trials can take its goal from a sensor: this one has no program")
    if all(plan.doubts for plan in table.plans.values()):
        raise UnreachableError(printable("; ".join(next(iter(table.plans.values())).doubts)))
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
    remark = "Written by acl plan. It reads its goal as it starts, and takes the action planned for that."
    return _program(_heading([remark], doubts), performer, name, ("let", readings, choice(())))


def _heading(remarks: Sequence[str], doubts: Sequence[str]) -> list[acl.Comment]:
    return [acl.Comment(printable(text)) for text in (*remarks, *(f"Doubt: {doubt}." for doubt in doubts))]


def _program(heading: Sequence[acl.Comment], performer: Performer, name: str, body: Part) -> str:
    program = acl.form("define-control-program", acl.Symbol(name), body)
    return acl.write(*heading, acl.form("load", acl.String(performer.file)), acl.Blank(), program)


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


def _equation(leaf: Leaf, inputs: Sequence[str]) -> str:
    terms = "".join(
        f" {'+' if factor > 0 else '-'} {abs(factor):.4g} {printable(name)}"
        for factor, name in zip(leaf.coefficients, inputs, strict=True)
        if factor
    )
    return f"{leaf.intercept:.4g}{terms}  ({leaf.rows:,} rows)"


def _listed(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in values.items())


def _bounded(bound: Bound, inputs: Sequence[str]) -> Part:
    return ("<=", bound.low, weighted(list(zip(inputs, bound.weights, strict=True))), bound.high)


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
