"""Walks over a formula's graph, and what they tell of its shape."""

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, TypeVar, cast

from qsl.core.channels import Channel, Variable
from qsl.core.formulas import (
    Atom,
    Constraint,
    Eventually,
    Formula,
    Mark,
    Named,
    Quantified,
    Temporal,
    Until,
    Windowed,
)
from qsl.core.node import Node
from qsl.core.terms import Entries, Member, Quantifier, Signal


def walk(*roots: Node, skipping: Container[Node] = ()) -> Iterator[Node]:
    """Every node once, each after its children. It does not enter those in `skipping`."""
    seen: set[Node] = set()
    path: list[Node] = []
    unvisited = [iter(roots)]  # the roots, and then the children of each node on the path
    while unvisited:
        for node in unvisited[-1]:
            if node not in seen and node not in skipping:
                seen.add(node)
                path.append(node)
                unvisited.append(iter(node.children))
                break
        else:
            unvisited.pop()
            if path:
                yield path.pop()


def down_to(root: Node, is_leaf: Callable[[Node], bool]) -> list[Node]:
    """`walk`, without the parts that lie only under leaves."""
    order, reached = list(walk(root)), {root}
    for node in reversed(order):
        if node in reached and not is_leaf(node):
            reached.update(node.children)
    return [node for node in order if node in reached]


def signals(*roots: Node) -> list[Signal]:
    """The signals read, one for each channel, in the order written."""
    found: dict[Channel, Signal] = {}
    for node in walk(*roots):
        if isinstance(node, Signal):
            found.setdefault(node.channel, node)
    return list(found.values())


def is_atom(node: Formula) -> bool:
    return isinstance(node, Atom) or (isinstance(node, Named) and node.is_relation)


def operands(node: Formula) -> tuple[Formula, ...]:
    """The formulas directly under a node; an atom has none."""
    return () if isinstance(node, Atom) else cast("tuple[Formula, ...]", node.children)


def upward(root: Formula, is_leaf: Callable[[Formula], bool] | None = None) -> list[Formula]:
    """The subformulas down to atoms and leaves, each once and after its operands."""
    order: dict[Formula, None] = {}
    stack: list[tuple[Formula, Iterator[Formula] | None]] = [(root, None)]
    while stack:
        node, pending = stack.pop()
        pending = pending or iter(() if is_leaf and is_leaf(node) else operands(node))
        if (operand := next((each for each in pending if each not in order), None)) is None:
            order[node] = None
        else:
            stack += [(node, pending), (operand, None)]
    return list(order)


def containing(root: Node, is_sought: Callable[[Node], bool]) -> set[Node]:
    """The parts of `root` that are sought, or have a sought part within them."""
    found: set[Node] = set()
    for node in walk(root):
        if is_sought(node) or not found.isdisjoint(node.children):
            found.add(node)
    return found


def free_variables(*roots: Node) -> dict[Node, frozenset[Variable]]:
    """For each part, the variables that it depends on and that a quantifier outside it binds."""
    free: dict[Node, frozenset[Variable]] = {}
    for node in walk(*roots):
        steps = node.steps if isinstance(node, Member | Entries) else ()
        own = frozenset(step.choice for step in steps if isinstance(step.choice, Variable))
        free[node] = own.union(*(free[child] for child in node.children))
        if isinstance(node, Quantifier):
            free[node] -= {node.variable}
    return free


def for_every(quantifier: Quantifier, formula: Formula) -> Quantified:
    """The formula holds for each entry that the quantifier goes through, whether it keeps it or not."""
    return Quantified(quantifier.variable, quantifier.over, quantifier.key, None, "all", formula)


def for_all_free(formula: Formula, root: Node) -> Formula:
    """A formula about parts of `root`, for every entry that their free variables can stand for."""
    quantifiers = [node for node in walk(root) if isinstance(node, Quantifier)]
    for quantifier in quantifiers:  # inner ones come first
        if quantifier.variable in free_variables(formula)[formula]:
            formula = for_every(quantifier, formula)
    return formula


def is_future(node: Node) -> bool:
    return isinstance(node, Temporal) and not node.past


def looking_ahead(root: Node) -> set[Node]:
    """The parts whose value depends on later rows."""
    return containing(root, is_future)


def looks_ahead(root: Node) -> bool:
    return root in looking_ahead(root)


def as_until(node: Windowed) -> tuple[Formula | None, Formula, bool]:
    """The node as `left until right`, or its dual; and the value that one witness gives it."""
    if isinstance(node, Until):
        return node.left, node.right, True
    return None, node.operand, isinstance(node, Eventually)


def fields_with(node: Node, replacements: Mapping[Node, Node]) -> dict[str, Any]:
    """The node's fields other than its place, with each child replaced."""

    def new(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(new, value))
        return replacements[value] if isinstance(value, Node) else value

    names: tuple[str, ...] = node.__match_args__
    return {name: new(getattr(node, name)) for name in names}


SomeNode = TypeVar("SomeNode", bound=Node)


class Sharing:
    """Gives nodes of equal structure one representative, without names and marks, to evaluate once."""

    def __init__(self) -> None:
        self._representatives: dict[Node, Any] = {}
        self._by_structure: dict[tuple[object, ...], Node] = {}

    def __call__(self, root: SomeNode) -> SomeNode:
        if root not in self._representatives:
            for node in walk(root, skipping=self._representatives):
                self._representatives[node] = self._represent(node)
        representative: SomeNode = self._representatives[root]
        return representative

    def _represent(self, node: Node) -> Node:
        if isinstance(node, Named | Mark):
            return self(node.operand)
        parts = fields_with(node, self._representatives)
        # repr tells 0.0 from -0.0, which atan2 and division can see.
        key = (repr(value) if isinstance(value, float) else value for value in parts.values())
        structure = (type(node), *(value for value in key if not isinstance(value, Constraint)))
        if structure not in self._by_structure:
            shared = self._by_structure[structure] = type(node)(**parts, place=node.place)
            self._representatives[shared] = shared
        return self._by_structure[structure]
