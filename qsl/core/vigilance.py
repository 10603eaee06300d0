"""Whether a formula that is meant to stop a robot keeps watch: past its first row, and with known values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias, cast

from qsl import core
from qsl.errors import Error

WarmsUp: TypeAlias = core.Rate | core.Ago | core.Frequency

_CONNECTIVES = (core.Named, core.Mark, core.Not, core.And, core.Or, core.Implies, core.Iff)
_EVERY_ROW = core.Constant(True)
_FIRST_ROW = core.Next(core.Constant(False), weak=True, past=True, in_edge=True)


class _Sampled(core.Received):
    """`received` for a check's own use. Unlike a user's, it lets steady rows stand for the time between."""


def require_lasting(root: core.Formula) -> None:
    """Refuse a formula if it, or a condition at its top, is judged at the start and never again."""
    ahead = core.looking_ahead(root)

    def is_part(node: core.Formula) -> bool:
        return node not in ahead or not isinstance(node, (*_CONNECTIVES, core.Next))

    parts = [node for node in core.upward(root, is_part) if is_part(node)]
    brief = [part for part in parts if part not in ahead and core.signals(part)]
    brief += [part for part in parts if isinstance(part, core.Quantified)]  # of the first row's entries alone
    if not any(_lasts(node) for node in ahead):
        brief = [root]
    if brief:
        raise Error(
            "this is judged only at the start, so it would guard nothing; put it inside always(...)",
            brief[0].place or root.place,
        )


def _lasts(node: core.Node) -> bool:
    return isinstance(node, core.Windowed) and not node.past and node.window.high != 0


def past_warm_ups(root: core.Formula) -> core.Formula:
    """With each statistic that has no span starting where its `rate` or the like does, and so ever known."""
    warming = core.containing(root, lambda node: isinstance(node, WarmsUp)) - core.looking_ahead(root)
    if not any(isinstance(node, core.Over) for node in warming):
        return root
    rebuilt: dict[core.Node, Any] = {}
    warm: dict[core.Node, core.Formula] = {}
    for written in core.walk(root):
        node = replace(written, **core.fields_with(written, rebuilt))
        if isinstance(node, core.Over) and not (node.span or node.during) and written in warming:
            is_due = core.Or((core.Known(node.term), warm[node.term]))
            node = replace(node, during=core.Eventually(is_due, past=True))
        rebuilt[written], warm[node] = node, _warm(node, of_parts(node, warm))
    return cast(core.Formula, rebuilt[root])


def knowledge_check(root: core.Formula) -> core.Formula:
    """A formula about one row: true unless `root` needs a value there that is unknown past its warm-up."""
    root = core.Sharing()(root)
    ahead = core.looking_ahead(root)
    passes = _passes([node for node in core.walk(root) if node not in ahead])
    tests = (core.Implies(is_needed, passes[part]) for part, is_needed in _all_needs(root).items())
    return core.And(tuple(core.for_all_free(test, root) for test in tests))


def needs(root: core.Formula) -> dict[core.Node, core.Formula]:
    """The largest parts that do not look ahead, each with the test that its value on a row can matter.

    Those that depend on a quantifier's variable have no one value on a row, and are left out.
    """
    found = _all_needs(root)
    free = core.free_variables(*found, *found.values())
    return {part: test for part, test in found.items() if not (free[part] or free[test])}


def _all_needs(root: core.Formula) -> dict[core.Node, core.Formula]:
    ahead = core.looking_ahead(root)
    tests: dict[core.Node, list[core.Formula]] = defaultdict(list, {root: [_FIRST_ROW]})
    for node in filter(ahead.__contains__, reversed(list(core.walk(root)))):
        for child, is_needed in _needs(node, core.Or(tuple(tests[node])), ahead):
            tests[child].append(is_needed)
    return {node: core.Or(tuple(each)) for node, each in tests.items() if node not in ahead}


def _needs(
    node: core.Node, needed: core.Formula, ahead: set[core.Node]
) -> Iterator[tuple[core.Node, core.Formula]]:
    """Each child, with the test that its value on this row can matter. `needed` is the node's own."""
    match node:
        case core.Not() | core.Iff():
            yield from ((child, needed) for child in node.children)
        case core.And() | core.Or() | core.Implies():
            deciding = [_decides(node, part) for part in core.operands(node) if part not in ahead]
            is_open = core.And((needed, *map(core.Not, deciding)))
            yield from ((child, is_open) for child in node.children)
        case core.Next(operand, past=False):
            yield operand, core.Next(needed, past=True)
        case core.Eventually(past=False) | core.Always(past=False) | core.Until(past=False):
            left, right, _ = core.as_until(node)
            if left:
                whole = core.Window(0, node.window.high, node.window.in_steps)
                yield left, core.Eventually(needed, whole, past=True)
            yield right, core.Eventually(needed, node.window, past=True)
        case core.Quantifier(where=where):
            is_kept = core.Not(certainly(core.Not(where))) if where and where not in ahead else _EVERY_ROW
            for child in node.children:
                is_picking = child is where or child is node.key or child in node.over
                yield child, needed if is_picking else core.And((needed, is_kept))
        case _:
            yield from ((child, _EVERY_ROW) for child in node.children)


def _decides(connective: core.Formula, part: core.Formula) -> core.Formula:
    is_premise = isinstance(connective, core.Implies) and part is connective.premise
    return certainly(core.Not(part) if is_premise or isinstance(connective, core.And) else part)


def certainly(formula: core.Formula) -> core.Formula:
    """True where the formula is, and false elsewhere: `if` is unknown wherever its condition is."""
    return core.And((formula, core.Known(core.If(formula, core.Scalar(1.0), core.Scalar(0.0)))))


def _passes(nodes: list[core.Node]) -> dict[core.Node, core.Formula]:
    """For each node, the test that it is known, or unknown only while a `rate` or the like warms up."""
    passes: dict[core.Node, core.Formula] = {}
    warm: dict[core.Node, core.Formula] = {}  # all that the node looks back on has been there
    warming: set[core.Node] = set()
    for node in nodes:
        warm[node] = _warm(node, of_parts(node, warm))
        passes[node] = is_known(node)
        if isinstance(node, WarmsUp) or not warming.isdisjoint(node.children):
            warming.add(node)
            excuse = [] if isinstance(node, core.Frequency) else [of_parts(node, passes)]
            if isinstance(node, core.Aggregate):  # with no entry kept, it is not for want of a warm-up
                excuse.append(core.Not(warm[node]))
            if isinstance(node, core.History):
                excuse.append(core.Not(warm[node]))
            passes[node] = core.Or((passes[node], core.And(tuple(excuse))))
        if isinstance(node, core.Over) and node.during and node.term in warming:
            # `while: known(rate(x))` keeps nothing until the rate has begun.
            has_begun = core.Eventually(core.Known(node.term), past=True)
            passes[node] = core.Or((passes[node], core.And((passes[node.term], core.Not(has_begun)))))
            warm[node] = core.And((warm[node], has_begun))
    return passes


def of_parts(node: core.Node, tests: Mapping[core.Node, core.Formula]) -> core.Formula:
    """The `and` of the tests of a node's children, for those that have one and whose value can matter."""

    def test(*parts: core.Node | None) -> core.Formula:
        return core.And(tuple(tests[part] for part in parts if part and part in tests))

    def unless(condition: core.Formula, part: core.Node) -> core.Formula:
        return core.Or((certainly(condition), test(part)))

    match node:
        case core.If(condition, then, otherwise):
            return core.And(
                (test(condition), unless(core.Not(condition), then), unless(condition, otherwise))
            )
        case core.Aggregate(where=where, body=body) | core.Quantified(where=where, body=body):
            of_body = unless(core.Not(where), body) if where else test(body)
            of_entries = core.for_every(node, core.And((test(node.key, where), of_body)))
            unlisted = (core.Not(core.Known(each)) for each in node.over)
            return core.And((test(*node.over), core.Or((certainly(of_entries), *unlisted))))
        case core.Over(term=term, during=during) if during:
            return core.And((test(during), unless(core.Not(during), term)))
    return test(*node.children)


def is_known(node: core.Node) -> core.Formula:
    if isinstance(node, core.Term):
        return core.Known(node)
    assert isinstance(node, core.Formula)
    return certainly(core.Or((node, core.Not(node))))


def _warm(node: core.Node, children_warm: core.Formula) -> core.Formula:
    match node:
        case core.Signal() | core.Member():
            return core.Known(node)
        case core.Frequency(span=span):
            return _throughout(_EVERY_ROW, span.length, in_steps=False)
        case core.Known() | core.Age():
            return _EVERY_ROW
        case core.Rate(term, span):  # it changes only with a sample
            is_sampled = core.Compare("!=", _Sampled(term), core.Scalar(0))
            is_spanned = _throughout(children_warm, span.length, span.in_steps)
            return core.Until(children_warm, core.And((is_sampled, is_spanned)), past=True)
        case core.Ago(span=span) | core.Count(span=span) | core.Over(span=span) if span:
            return _throughout(children_warm, span.length, span.in_steps)
        case core.Next():
            return _throughout(children_warm, 1, in_steps=True)
        case core.Eventually(window=window) | core.Always(window=window) | core.Until(window=window):
            return _throughout(children_warm, window.high or window.low, window.in_steps)
    return children_warm


def _throughout(formula: core.Formula, length: int, in_steps: bool) -> core.Formula:
    """It has held on every row since one that is at least `length` back."""
    return core.Until(formula, formula, core.Window(length, None, in_steps), past=True)
