"""Which terms of a formula are plotted, and against which limits."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from qsl import core
from qsl.checker import Result, text_of
from qsl.checker.quantities import Quantity
from qsl.core.channels import Ragged, Reports, Variable

_OF = ", of "  # after "min over p"


def quantities_of(result: Result) -> list[Quantity]:
    """What the user's comparisons compute and then the other signals, those in the explanation first."""
    quantities = _compared(result.bound.root)
    terms = [term for quantity in quantities for term in quantity.terms.values()]
    drawn = {term.channel for term in terms if isinstance(term, core.Signal)}
    for signal in core.signals(result.bound.root):
        if signal.channel not in drawn and not isinstance(signal.channel, Reports | Ragged):
            quantities.append(Quantity({str(signal.channel): signal}))
    blamed = {
        *(result.violations[0].values if result.violations else ()),
        result.size and result.size.term,
        result.unknown and result.unknown.signal,
    }

    def is_aside(quantity: Quantity) -> bool:
        channels = (str(term.channel) for term in quantity.terms.values() if isinstance(term, core.Signal))
        return blamed.isdisjoint([*(name.rpartition(_OF)[2] for name in quantity.terms), *channels])

    return sorted(quantities, key=is_aside)


def _compared(root: core.Formula) -> list[Quantity]:
    share = core.Sharing()
    found: dict[frozenset[core.Term], Quantity] = {}
    free = core.free_variables(root)
    for node in free:
        if isinstance(node, core.Compare) and node.place:
            written = [side for side in (node.left, node.right) if side.place]
            varying: list[core.Term] = [side for side in written if not isinstance(side, core.Scalar)]
            terms = _extreme(node, free) if free[node] else {text_of(side): side for side in varying}
            if terms:
                quantity = found.setdefault(frozenset(map(share, terms.values())), Quantity(terms))
                quantity.limits |= {side.value for side in written if isinstance(side, core.Scalar)}
    return list(found.values())


def _extreme(test: core.Compare, free: Mapping[core.Node, frozenset[Variable]]) -> dict[str, core.Term]:
    """For `all(p in people: clearance(...) > 1)`, the least clearance: the side of the entry that decides."""
    if not isinstance(test.right, core.Scalar) or test.operator in ("==", "!="):
        return {}
    inner: core.Node = test
    term, words = test.left, ""
    while free[term]:
        around = (
            node for node in free if isinstance(node, core.Quantified) and inner in core.walk(node.body)
        )
        if (node := next(around, None)) is None:
            return {}
        is_least = (node.kind == "all") == (">" in test.operator)
        reduction: Literal["min", "max"] = "min" if is_least else "max"
        term = core.Aggregate(node.variable, node.over, node.key, node.where, reduction, term)
        words = f"{reduction} over {node.variable.name}{_OF}{words}"
        inner, free = node, {**free, term: free[node]}
    return {words + text_of(test.left): term}
