import random
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from qsl.reasoner import networks, table
from qsl.reasoner.budget import Budget, Exhausted
from qsl.reasoner.logic import Related
from qsl.reasoner.networks import Network


def random_network(rng, name, count, edges, density):
    relations = table(name).relations
    return [
        Related(name, pair, frozenset(r for r in relations if rng.random() < density), None)
        for pair in rng.sample(list(combinations(range(count), 2)), edges)
    ]


def plain_closure(name, count, labels):
    derived = table(name)
    left = {
        (i, j): {derived.identity} if i == j else set(derived.relations)
        for i, j in product(range(count), repeat=2)
    }
    for constraint, relations in labels.items():
        i, j = constraint.things
        left[i, j] &= relations
        left[j, i] &= {derived.converse[r] for r in relations}
    changed = True
    while changed:
        changed = False
        for i, j, k in product(range(count), repeat=3):
            allowed = set().union(*(derived.composition[pair] for pair in product(left[i, j], left[j, k])))
            changed |= not left[i, k] <= allowed
            left[i, k] &= allowed
    return {each: left[each.things] for each in labels} if all(left.values()) else None


def plain_search(name, count, labels):
    closed = plain_closure(name, count, labels)
    if closed is None:
        return False
    edge = next((each for each, relations in closed.items() if len(relations) > 1), None)
    return edge is None or any(plain_search(name, count, closed | {edge: {r}}) for r in closed[edge])


@pytest.mark.parametrize("name", ["allen", "rcc8", "star4", "fullstar4"])
def test_closure_equals_its_definition(name):
    rng, outcomes = random.Random(1), set()
    for _ in range(25):
        constraints = random_network(rng, name, 5, 8, rng.uniform(0.2, 0.5))
        network = Network(constraints)
        expected = plain_closure(name, 5, {each: each.relations for each in constraints})
        assert (network.labels() if network.close() else None) == expected
        outcomes.add(expected is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["allen", "rcc8"])
def test_search_agrees_with_plain_backtracking(name):
    rng = random.Random(2)
    for _ in range(25):
        constraints = random_network(rng, name, 5, 10, 0.4)
        network = Network(constraints)
        solved = network.close() and network.refine(Budget())
        assert solved == plain_search(name, 5, {each: each.relations for each in constraints})


@pytest.mark.parametrize(("name", "edges", "density"), [("allen", 200, 0.45), ("rcc8", 230, 0.45)])
def test_the_chordal_graph_decides_as_the_complete_one_does(monkeypatch, name, edges, density):
    def answers():
        rng, found = random.Random(4), []
        for _ in range(40):
            network = Network(random_network(rng, name, 70 if len(found) % 8 == 0 else 45, edges, density))
            if network.close():
                found.append(network.refine(Budget()))
                scenario = [replace(each, relations=left) for each, left in network.labels().items()]
                assert not found[-1] or Network(scenario).close()
        return found

    expected = answers()
    monkeypatch.setattr(networks, "_chordal", lambda count, _: np.ones((count, count), bool))
    assert answers() == expected
    assert True in expected and (False in expected or name == "rcc8")


def test_restarts_change_no_answer(monkeypatch):
    def answers():
        rng, found = random.Random(3), []
        for _ in range(30):
            network = Network(random_network(rng, "allen", 25, 110, 0.5))
            if network.close():
                found.append(network.refine(Budget()))
                assert not found[-1] or all(len(label) == 1 for label in network.labels().values())
        return found

    expected = answers()
    monkeypatch.setattr(networks, "_FIRST_RESTART", 2)
    assert answers() == expected
    assert set(expected) == {True, False}


def test_search_stops_with_its_budget():
    network = Network(random_network(random.Random(0), "allen", 6, 5, 0.6))
    assert network.close()
    with pytest.raises(Exhausted):
        network.refine(Budget(steps=0))
