"""Rewritings of a formula with quantifiers that change nothing of its meaning."""

from dataclasses import replace
from typing import Any

from qsl import core
from qsl.core.channels import Ragged


def are_alike(first: core.Node, second: core.Node) -> bool:
    """Whether two bindings are the same, although each has variables of its own."""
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


def with_one_signal_an_array(root: core.Formula) -> core.Formula:
    """Samples go by name, so `age(ranges)` must read the signal that a quantifier over `ranges` has."""
    listed = {str(each.channel): each for each in core.signals(root) if isinstance(each.channel, Ragged)}
    rebuilt: dict[core.Node, Any] = {}
    for node in core.walk(root) if listed else ():
        same = isinstance(node, core.Signal) and listed.get(str(node.channel))
        rebuilt[node] = same or replace(node, **core.fields_with(node, rebuilt))
    result: core.Formula = rebuilt.get(root, root)
    return result
