"""Restates a formula so that it has a given value wherever it would be unknown."""

from dataclasses import replace

from qsl import core
from qsl.core.vigilance import certainly


def completed(root: core.Formula, value: bool) -> core.Formula:
    """`certainly` has to wait for a formula's whole future, so it goes inside the parts that look ahead.

    That changes nothing, since every operator but negation is monotone.
    """
    ahead = core.looking_ahead(root)
    done: dict[tuple[core.Formula, bool], core.Formula] = {}

    def of(node: core.Formula, value: bool) -> core.Formula:
        if (node, value) not in done:
            done[node, value] = from_parts(node, value) if node in ahead else _at_once(node, value)
        return done[node, value]

    def from_parts(node: core.Formula, value: bool) -> core.Formula:
        match node:
            case core.Not(operand):
                return core.Not(of(operand, not value))
            case core.Implies(premise, conclusion):
                return core.Implies(of(premise, not value), of(conclusion, value))
            case core.Iff(left, right):
                neither = core.Not(core.Or((of(left, not value), of(right, not value))))
                return core.Or((core.And((of(left, value), of(right, value))), neither))
            case core.Quantified(where=where, body=body):
                where = where and of(where, value == (node.kind == "any"))
                entries = replace(node, where=where, body=of(body, value))
                is_listed = core.And(tuple(map(core.Known, node.over)))
                return core.Implies(is_listed, entries) if value else core.And((is_listed, entries))
        if isinstance(node, core.Atom):
            return _at_once(node, value)
        parts: dict[core.Node, core.Node] = {part: of(part, value) for part in core.operands(node)}
        return replace(node, **core.fields_with(node, parts))

    return of(root, value)


def _at_once(formula: core.Formula, value: bool) -> core.Formula:
    return core.Not(certainly(core.Not(formula))) if value else certainly(formula)
