"""Completes a description with what follows from it, in its own vocabulary."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from itertools import combinations, permutations
from typing import Any, NamedTuple, Protocol

from qsl import core
from qsl.errors import Error
from qsl.reasoner.interfaces import Formula, Witness
from qsl.reasoner.scenes import calculus_name
from qsl.reasoner.translation import atoms
from qsl.traces import Trace

# below and right_of would say the same again.
_DIRECTED = ("on", "above", "left_of", "inside")
_SIGNS = {"<": "<", "<=": "<=", "=": "==", "=>": ">=", ">": ">", "<>": "!="}


class Oracle(Protocol):
    """Answers questions about the scenes of one formula."""

    formula: Formula
    consistent: bool | None
    witness: Witness | None

    def follows(self, fact: str) -> bool | None: ...

    def relations(self, name: str, /, *objects: str, **where: str) -> dict[Any, bool | None]: ...


def consequences(facts: Oracle, stated: Set[str]) -> Iterator[str]:
    """Nothing unless the formula is consistent. A relation that is undecided stays among the alternatives."""
    if facts.consistent:
        bound = facts.formula.bind_scene()
        already = {"".join(text.split()) for text in stated}
        for family in (_in_calculi, _in_standard_relations, _among_signals):
            yield from (fact for fact in family(facts, bound) if "".join(fact.split()) not in already)


class _Usage(NamedTuple):
    """A calculus as the formula uses it, with its `axis` or `plane` if it has one."""

    calculus: str
    keywords: tuple[tuple[str, str], ...]


def _in_calculi(facts: Oracle, bound: core.Bound) -> Iterator[str]:
    for (name, keywords), objects in _objects_by_usage(bound).items():
        # Only in StarVars does one order of a pair not determine the other.
        pairs = permutations(objects, 2) if name.startswith("starvars") else combinations(objects, 2)
        for pair in pairs:
            try:
                answers = facts.relations(name, *pair, **dict(keywords))
            except Error:  # as for a point seen from an object that has no heading
                continue
            each_axis = _alternatives(answers)
            if set(each_axis) - {"*"}:
                arguments = [*pair, *(f"{keyword}: {value}" for keyword, value in keywords)]
                yield f"{name}{{{', '.join(each_axis)}}}({', '.join(arguments)})"


def _objects_by_usage(bound: core.Bound) -> dict[_Usage, dict[str, None]]:
    used: dict[_Usage, dict[str, None]] = defaultdict(dict)
    for atom in atoms(bound.root):
        if isinstance(atom, core.Spatial) and atom.constraint.calculus != "tpcc":
            keywords = re.findall(r"(axis|plane)\s*:\s*(\w+)", atom.place.text if atom.place else "")
            names = (shape.name for shape in atom.constraint.objects if shape.name in bound.objects)
            used[_Usage(calculus_name(atom.constraint), tuple(keywords[:1]))] |= dict.fromkeys(names)
    return used


def _alternatives(answers: Mapping[Any, bool | None]) -> list[str]:
    """The relations that are not ruled out, as in "b|m": one set, or for blocks one for each axis."""
    by_axes = {key if isinstance(key, tuple) else (key,): occurs for key, occurs in answers.items()}
    possible = [relation for relation, occurs in by_axes.items() if occurs is not False]
    sets = []
    for axis in range(len(possible[0]) if possible else 0):
        everything = dict.fromkeys(relation[axis] for relation in by_axes)
        left = {relation[axis] for relation in possible}
        sets.append("*" if left == set(everything) else "|".join(name for name in everything if name in left))
    return sets


def _in_standard_relations(facts: Oracle, bound: core.Bound) -> Iterator[str]:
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


def _among_signals(facts: Oracle, bound: core.Bound) -> Iterator[str]:
    written = [atom for atom in atoms(bound.root) if isinstance(atom, core.Compare) and atom.place]
    sides = [side for atom in written for side in (atom.left, atom.right) if isinstance(side, core.Signal)]
    names = dict.fromkeys(str(side.channel) for side in sides)
    for a, b in combinations((name if re.fullmatch(r"[\w.]+", name) else f"`{name}`" for name in names), 2):
        left = "".join(sign for sign, occurs in facts.relations("point", a, b).items() if occurs is not False)
        if left in _SIGNS:
            yield f"{a} {_SIGNS[left]} {b}"
