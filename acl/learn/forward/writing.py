"""Forward models and plans as ACL, and trees as text. A name from a user's table never becomes code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import acl
from acl.language.syntax import Part
from acl.language.vocabulary import DEFINING_FORMS, RESERVED_VALUES
from acl.learn.forward.model import ForwardModel
from acl.learn.forward.planner import Plan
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
    if not acl.is_name(name) or name.casefold() in _built_in():
        raise acl.Error(f"{name!r} cannot be the name of a program")
    remarks = [f"Written by acl plan for {_listed(plan.goal.items())}."]
    remarks += [
        f"Predicted: {_listed([(effect.name, plan.predicted[effect.name])])}, give or take {effect.rmse:.2g}."
        for effect in model.effects
    ]
    comments = [acl.Comment(printable(text)) for text in (*remarks, *(f"Doubt: {d}." for d in plan.doubts))]
    if model.performer is None:
        constants = zip(_symbols(f"{name}-{each}" for each in plan.action), plan.action.values(), strict=True)
        return acl.write(*comments, *(acl.form("define", *constant) for constant in constants))
    performer = model.performer
    call = acl.form(acl.Symbol(performer.program), *(plan.action[each] for each in performer.parameters))
    program = acl.form("define-control-program", acl.Symbol(name), ("run-to-completion", call))
    return acl.write(*comments, acl.form("load", acl.String(performer.file)), acl.Blank(), program)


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
