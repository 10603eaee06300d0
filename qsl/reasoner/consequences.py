"""Completes a description with what follows from it, in its own vocabulary."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import combinations, permutations
from typing import TYPE_CHECKING

from qsl import core
from qsl.errors import Error
from qsl.reasoner.scenes import calculus_name
from qsl.reasoner.translation import atoms
from qsl.traces import Trace

if TYPE_CHECKING:
    from qsl.reasoner.facts import Facts

# below and right_of would say the same again.
_DIRECTED = ("on", "above", "left_of", "inside")
_SIGNS = {"<": "<", "<=": "<=", "=": "==", "=>": ">=", ">": ">", "<>": "!="}


def consequences(facts: Facts, stated: Set[str]) -> Iterator[str]:
    """Nothing unless the formula is consistent. A relation that is undecided stays among the alternatives."""
    if facts.consistent:
        bound = facts.formula.bind_scene()
        already = {"".join(text.split()) for text in stated}
        for family in (_in_calculi, _in_standard_relations, _among_signals):
            yield from (fact for fact in family(facts, bound) if "".join(fact.split()) not in already)


def _in_calculi(facts: Facts, bound: core.Bound) -> Iterator[str]:
    used: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for atom in atoms(bound.root):
        if isinstance(atom, core.Spatial) and atom.constraint.calculus != "tpcc":
            where = re.search(r"(axis|plane)\s*:\s*(\w+)", atom.place.text if atom.place else "")
            names = (shape.name for shape in atom.constraint.objects if shape.name in bound.objects)
            used[calculus_name(atom.constraint), where.expand(r"\1: \2") if where else ""] |= dict.fromkeys(
                names
            )
    for (name, keyword), objects in used.items():
        where_in = dict([keyword.split(": ")] if keyword else [])
        for pair in (permutations if name.startswith("starvars") else combinations)(objects, 2):
            try:
                answers = facts.relations(name, *pair, **where_in)
            except Error:  # as for a point seen from an object that has no heading
                continue
            tuples = {(each if name == "block" else (each,)): occurs for each, occurs in answers.items()}
            every_axis = zip(*tuples, strict=True)
            left = zip(*(each for each, occurs in tuples.items() if occurs is not False), strict=True)
            sets = [_alternatives(*axis) for axis in zip(every_axis, left, strict=True)]
            if set(sets) != {"*"}:
                yield f"{name}{{{', '.join(sets)}}}({', '.join(filter(None, [*pair, keyword]))})"


def _alternatives(everything: tuple[str, ...], left: tuple[str, ...]) -> str:
    return (
        "*"
        if set(left) == set(everything)
        else "|".join(each for each in dict.fromkeys(everything) if each in left)
    )


def _in_standard_relations(facts: Facts, bound: core.Bound) -> Iterator[str]:
    if not any(isinstance(node, core.Named) and node.is_relation for node in core.walk(bound.root)):
        return
    scene = Trace({name: [value] for name, value in (facts.witness or {"row": 0.0}).items()})
    candidates = [f"touches({a}, {b})" for a, b in combinations(bound.objects, 2)]
    candidates += [f"{name}({a}, {b})" for name in _DIRECTED for a, b in permutations(bound.objects, 2)]
    for fact in candidates:
        try:
            # What is false of the witness cannot follow, and that is quick to see.
            if facts.formula.spec.formula(fact).check(scene).holds and facts.follows(fact):
                yield fact
        except Error:  # as for the height of an object in the plane
            continue


def _among_signals(facts: Facts, bound: core.Bound) -> Iterator[str]:
    written = [atom for atom in atoms(bound.root) if isinstance(atom, core.Compare) and atom.place]
    sides = [side for atom in written for side in (atom.left, atom.right) if isinstance(side, core.Signal)]
    names = dict.fromkeys(str(side.channel) for side in sides)
    for a, b in combinations((name if re.fullmatch(r"[\w.]+", name) else f"`{name}`" for name in names), 2):
        left = "".join(sign for sign, occurs in facts.relations("point", a, b).items() if occurs is not False)
        if left in _SIGNS:
            yield f"{a} {_SIGNS[left]} {b}"
