"""Turns Lark's parse tree into the syntax tree; each method is a rule of grammars/qsl.lark."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lark import Token, Tree

from qsl.errors import Error, Place
from qsl.language import syntax
from qsl.language.syntax import Expression, Name

_SYMBOLS = {"○": "next", "◇": "eventually", "□": "always"}


def build(tree: Tree[Token], within: Place, nesting_limit: int) -> Any:
    """Works from the leaves up without recursion, so that any depth gets an error and not a crash."""
    builder = _Builder()
    built: dict[int, Any] = {}
    depths: dict[int, int] = {}
    for node in tree.iter_subtrees():
        meta = node.meta
        start, end = (0, 0) if meta.empty else (meta.start_pos, meta.end_pos)
        place = Place(within.source, within.start + start, within.start + end)
        deepest = max((depths.get(id(child), 0) for child in node.children), default=0)
        depths[id(node)] = deepest + (node.data not in ("group", "name", "file", "lone"))
        if depths[id(node)] > nesting_limit:
            raise Error(f"this is nested more than {nesting_limit} deep", place)
        parts = [built[id(child)] if isinstance(child, Tree) else child for child in node.children]
        built[id(node)] = getattr(builder, node.data)(place, *parts)
    return built[id(tree)]


class _Builder:
    def file(self, place: Place, *statements: syntax.Statement) -> tuple[syntax.Statement, ...]:
        return statements

    def lone(self, place: Place, expression: Expression) -> Expression:
        return expression

    use = syntax.Use
    tolerance = syntax.Tolerance
    parameter = syntax.Parameter
    predict = syntax.Predict
    rule = syntax.Rule
    bounds = syntax.Bounds
    keyword = syntax.Keyword
    index = syntax.Index
    slice = syntax.Slice
    quantifier = syntax.Quantifier

    def definition(self, place: Place, kind: Token, name: Name, body: Expression) -> syntax.Definition:
        return syntax.Definition(place, str(kind), name, body)

    def relation(self, place: Place, name: Name, *rest: Any) -> syntax.Definition:
        return syntax.Definition(place, "relation", name, rest[-1], parameters=rest[:-1])

    def formula(
        self, place: Place, name: Name, body: Expression, *clauses: list[syntax.Collect]
    ) -> syntax.Definition:
        collects = tuple(collect for clause in clauses for collect in clause)
        return syntax.Definition(place, "formula", name, body, collects=collects)

    def collect(self, place: Place, *parts: Any) -> list[syntax.Collect]:
        return [syntax.Collect(place, label, term, parts[-1]) for label, term in parts[:-1]]

    def column(self, place: Place, label: Name | None, term: Expression) -> tuple[str, Expression]:
        if label is None and not isinstance(term, Name):
            return " ".join(place.text.split()), term
        return str(label or term), term

    def default(self, place: Place, name: Name, value: Expression) -> syntax.Policy:
        return syntax.Policy(place, "default", name, value)

    def stale(self, place: Place, name: Name, value: Expression) -> syntax.Policy:
        return syntax.Policy(place, "stale", name, value)

    def stale_all(self, place: Place, value: Expression) -> syntax.Policy:
        return syntax.Policy(place, "stale", Name(place, (syntax.EVERY_SIGNAL,), quoted=True), value)

    def limit(self, place: Place, word: Token, value: Expression) -> syntax.Limit:
        return syntax.Limit(place, str(word), value)

    def connective(self, place: Place, *parts: Any) -> syntax.Operation:
        for operand in parts[:-1:2]:
            _refuse_two_readings(operand, place)
        return syntax.Operation(place, parts[1].type.lower(), parts[::2])

    def binary_temporal(
        self, place: Place, left: Expression, word: Token, bounds: syntax.Bounds | None, right: Expression
    ) -> syntax.Operation:
        _refuse_two_readings(left, place)
        return syntax.Operation(place, str(word), (left, right), bounds)

    def unary_temporal(
        self, place: Place, word: Token, bounds: syntax.Bounds | None, operand: Expression
    ) -> syntax.Operation:
        return syntax.Operation(place, _SYMBOLS.get(word, str(word)), (operand,), bounds)

    def negation(self, place: Place, word: Token, operand: Expression) -> syntax.Operation:
        return syntax.Operation(place, "not", (operand,))

    def mark(self, place: Place, mark: Token, operand: Expression) -> syntax.Marked:
        return syntax.Marked(place, mark[1:], operand)

    def comparison(self, place: Place, *parts: Any) -> syntax.Comparison:
        return syntax.Comparison(place, tuple(map(str, parts[1::2])), parts[::2])

    def arithmetic(self, place: Place, left: Expression, sign: Token, right: Expression) -> Expression:
        return syntax.Arithmetic(place, "^" if sign.type == "CARET" else str(sign), left, right)

    def sign(self, place: Place, sign: Token, operand: Expression) -> Expression:
        return syntax.Negative(place, operand) if sign == "-" else operand

    def measured(self, place: Place, amount: Expression, unit: Token) -> syntax.Measured:
        return syntax.Measured(place, amount, str(unit))

    def field(self, place: Place, base: Expression, path: Token) -> Expression:
        parts = tuple(path[1:].split("."))
        if isinstance(base, Name | syntax.Field):
            return replace(base, place=place, parts=base.parts + parts)
        return syntax.Field(place, base, parts)

    def number(self, place: Place, digits: Token) -> syntax.Numeral:
        if digits[:2].lower() != "0x":
            return syntax.Numeral(place, float(digits))
        if int(digits, 16) >= 2**53:
            raise Error("this is 2^53 or more, where a float cannot tell it from its neighbours", place)
        return syntax.Numeral(place, float(int(digits, 16)))

    def text(self, place: Place, quoted: Token) -> syntax.Text:
        return syntax.Text(place, re.sub(r'\\(["\\])', r"\1", quoted[1:-1]))

    def name(self, place: Place, token: Token) -> Name:
        if token.type == "QUOTED":
            return Name(place, (token[1:-1],), quoted=True)
        return Name(place, tuple(token.split(".")))

    def group(self, place: Place, *items: Expression) -> Expression:
        return syntax.Group(place, items[0]) if len(items) == 1 else syntax.Tuple(place, items)

    def call(self, place: Place, name: Name, *parts: Expression | syntax.Keyword) -> syntax.Call:
        arguments = tuple(part for part in parts if not isinstance(part, syntax.Keyword))
        return syntax.Call(place, name, arguments, tuple(p for p in parts if isinstance(p, syntax.Keyword)))

    def choices(self, place: Place, *parts: Name | Token) -> list[Name]:
        return [part for part in parts if isinstance(part, Name)]

    def constraint(self, place: Place, name: Name, *parts: Any) -> syntax.Constraint:
        relations: Sequence[list[Name]] = [part for part in parts if isinstance(part, list)]
        call = self.call(place, name, *parts[len(relations) :])
        return syntax.Constraint(place, call, tuple(map(tuple, relations)))


def _refuse_two_readings(left: Expression, whole: Place) -> None:
    """`left` stands before a binary operator: it must not end in a temporal prefix with a bare operand."""
    while isinstance(left, syntax.Operation | syntax.Marked):
        last = left.operand if isinstance(left, syntax.Marked) else left.operands[-1]
        if _is_temporal_prefix(left) and not isinstance(last, syntax.Group):
            text = whole.source.text
            prefix = text[left.place.start : last.place.start].strip()
            operand, rest = last.place.text, text[last.place.end : whole.end]
            readings = (f"{prefix}({operand}{rest})", f"{prefix}({operand}){rest}")
            wide, narrow = (_shortened(reading) for reading in readings)
            raise Error(f"this can be read two ways; write either {wide} or {narrow}", left.place)
        left = last


def _is_temporal_prefix(part: Expression) -> bool:
    return isinstance(part, syntax.Operation) and len(part.operands) == 1 and part.operator != "not"


def _shortened(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= 100 else f"{flat[:70]} ... {flat[-25:]}"
