"""Random small formulas against every scene on a grid, with their constraints in any order."""

import random
from itertools import combinations

import numpy as np
import pytest

import qsl
from qsl.calculi import calculus
from qsl.reasoner import decision
from tests.qsl.reasoner.scenes import (
    all_intervals,
    all_numbers,
    all_points,
    combined,
    every,
    holds_on,
    random_constraint,
    somewhere,
)

SIGNS = ["<", "<=", "==", "!=", ">=", ">"]
ALLEN = calculus("allen").relations
ROUNDS = 12


def decided(rng, constraints):
    """The answer, which is the same in another order and comes with a true witness."""
    answers = set()
    for order in (constraints, rng.sample(constraints, len(constraints))):
        facts = qsl.reason(" and ".join(order))
        assert not facts.consistent or holds_on(facts.formula, facts.witness), order
        answers.add(facts.consistent)
    (answer,) = answers
    assert answer is not None, constraints
    return answer


def agree(draw, scenes, grid_has_every_scene=True):
    rng, seen = random.Random(0), set()
    for _ in range(ROUNDS):
        constraints = draw(rng)
        answer, on_grid = decided(rng, constraints), somewhere(" and ".join(constraints), scenes)
        assert answer == on_grid if grid_has_every_scene else answer >= on_grid, constraints
        seen.add(answer)
    assert seen == {True, False}


def test_point_calculus():
    def draw(rng):
        return [combined(rng, lambda: f" {rng.choice(SIGNS)} ".join(rng.sample("abcd", 2))) for _ in range(7)]

    agree(draw, all_numbers("abcd"))


def test_allen_mixed_with_comparisons_of_ends():
    def atom(rng):
        if rng.random() < 0.25:
            return f" {rng.choice(SIGNS)} ".join(
                name + rng.choice([".lo", ".hi"]) for name in rng.sample("abc", 2)
            )
        return random_constraint(rng, "allen", ALLEN, "abc", 7)

    every_interval = "allen{*}(a, b) and allen{*}(b, c)"
    agree(
        lambda rng: [every_interval, *(combined(rng, lambda: atom(rng)) for _ in range(5))],
        all_intervals("abc"),
    )


def test_blocks_mixed_with_rcc8_and_standard_relations():
    spans = [((low + high) / 2, high - low) for low, high in combinations(range(4), 2)]
    boxes = every([".x", ".size_x", ".y", ".size_y"], [(*x, *y) for x in spans for y in spans], "ab")

    def atom(rng):
        pair = ", ".join(rng.sample("ab", 2))
        axes = ", ".join("|".join(rng.sample(ALLEN, 9)) for _ in "xy")
        rcc8 = random_constraint(rng, "rcc8", calculus("rcc8").relations, "ab", 5)
        return rng.choice(
            [f"block{{{axes}}}({pair})", rcc8, f"{rng.choice(['touches', 'inside', 'left_of'])}({pair})"]
        )

    agree(lambda rng: ["block{*, *}(a, b)", *(combined(rng, lambda: atom(rng)) for _ in range(3))], boxes)


@pytest.mark.parametrize("names", [("star2", "fullstar2"), ("star4", "fullstar4", "star3")])
def test_star_calculi(names):
    def atom(rng):
        relations = calculus(name := rng.choice(names)).relations
        return random_constraint(rng, name, relations, "abc", len(relations) // 2)

    scenes = all_points("abc", 6)
    agree(lambda rng: [combined(rng, lambda: atom(rng)) for _ in range(5)], scenes, "star3" not in names)


def test_starvars():
    poses = [(x, y, turn * np.pi / 2) for x in range(3) for y in range(3) for turn in range(4)]
    relations = calculus("starvars4").relations
    agree(
        lambda rng: [random_constraint(rng, "starvars4", relations, "abc", 3) for _ in range(5)],
        every([".x", ".y", ".heading"], poses, "abc"),
    )


def test_linear_inequalities_with_pieces():
    def atom(rng):
        a, b, c = rng.sample("xyz", 3)
        term = rng.choice([a, f"{a} + {b}", f"2 * {a} - {b}", f"abs({a} - {b})", f"min({a}, {b}) - {c}"])
        return f"{term} {rng.choice(['<', '<=', '>=', '>', '!='])} {rng.randint(-2, 2)}"

    scenes = every([""], np.arange(-5, 5.1, 0.5), "xyz")
    agree(lambda rng: [combined(rng, lambda: atom(rng)) for _ in range(8)], scenes, False)


def test_clause_learning_alone_agrees_with_closure_on_larger_networks(monkeypatch):
    rng, seen = random.Random(4), set()
    for _ in range(ROUNDS // 2):
        pairs = combinations("abcdefgh", 2)
        formula = qsl.formula(
            " and ".join(f"allen{{{'|'.join(rng.sample(ALLEN, 6))}}}({a}, {b})" for a, b in pairs)
        )
        seen.add(expected := qsl.reason(formula).consistent)
        with monkeypatch.context() as without_closure:
            without_closure.setattr(decision, "MOST_THINGS", 0)
            assert qsl.reason(formula).consistent == expected
    assert seen == {True, False}


def test_possible_relations_are_those_of_some_scene():
    rng, scenes = random.Random(5), all_intervals("abc")
    for _ in range(4):
        text = " and ".join(f"allen{{{'|'.join(rng.sample(ALLEN, 2))}}}({pair})" for pair in ("a, b", "c, b"))
        text += " and a.hi != c.hi"
        occurring = {each for each in ALLEN if somewhere(f"{text} and allen{{{each}}}(a, c)", scenes)}
        assert qsl.reason(text).possible("allen", "a", "c") == occurring


def test_tpcc_descriptions_of_real_scenes_are_never_refuted():
    rng, found = random.Random(6), []
    for _ in range(3):
        scene = {f"{name}.{axis}": rng.randint(-3, 3) for name in "abcd" for axis in "xy"}
        triples = (", ".join(rng.sample("abcd", 3)) for _ in range(3))
        candidates = (
            f"tpcc{{{each}}}({triple})" for triple in triples for each in calculus("tpcc").relations
        )
        found.append(
            qsl.reason(" and ".join(each for each in candidates if holds_on(each, scene))).consistent
        )
    assert found == [True] * 3
