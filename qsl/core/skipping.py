"""What must be known on the rows that a late start skips: a NaN must not turn into a pass."""

from qsl import core


def remembering(root: core.Formula) -> set[core.Node]:
    """The parts that stay unknown until early gaps are passed over, so that only their inputs can tell."""
    return core.containing(root, lambda node: isinstance(node, core.Count | core.AtLast | core.Over))


def entry_tests(root: core.Formula) -> list[core.Quantified]:
    """For each outermost quantifier that remembers: every field that it reads is known."""
    remembers = remembering(root)
    parts = core.down_to(root, _is_quantifier)
    return [
        _entries_are_known(each) for each in parts if isinstance(each, core.Quantifier) and each in remembers
    ]


def _entries_are_known(node: core.Quantifier) -> core.Quantified:
    parts = [part for child in node.children for part in core.down_to(child, _is_quantifier)]
    tests: list[core.Formula] = [core.Known(part) for part in parts if isinstance(part, core.Member)]
    tests += [_entries_are_known(part) for part in parts if isinstance(part, core.Quantifier)]
    body = core.And((core.Constant(True), *tests))
    return core.Quantified(node.variable, node.over, node.key, None, "all", body, place=node.place)


def _is_quantifier(node: core.Node) -> bool:
    return isinstance(node, core.Quantifier)
