"""Whether two bindings of a formula are the same, although each has variables of its own."""

from dataclasses import replace
from typing import Any

from qsl import core


def are_alike(first: core.Node, second: core.Node) -> bool:
    variables = [
        dict.fromkeys(node.variable for node in core.walk(root) if isinstance(node, core.Quantifier))
        for root in (second, first)
    ]
    renamed: dict[Any, Any] = dict(zip(*variables, strict=False))
    rebuilt: dict[core.Node, Any] = {}
    for node in core.walk(second) if renamed else ():
        fields = core.fields_with(node, rebuilt)
        if isinstance(node, core.Quantifier):
            fields["variable"] = renamed.get(node.variable, node.variable)
        elif isinstance(node, core.Member | core.Entries):
            fields["steps"] = tuple(replace(s, choice=renamed.get(s.choice, s.choice)) for s in node.steps)
        rebuilt[node] = replace(node, **fields)
    shared = core.Sharing()
    return shared(first) is shared(rebuilt.get(second, second))
