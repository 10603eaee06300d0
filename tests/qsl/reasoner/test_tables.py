import json
from itertools import product

import pytest

import qsl
from qsl.reasoner import table
from qsl.reasoner.tables import ord_horn
from tests.qsl.reasoner.scenes import all_points


@pytest.mark.parametrize("name", ["point", "allen", "rcc8", "star4", "fullstar4"])
def test_derived_tables_equal_the_published_ones(real_data, name):
    published, derived = json.loads((real_data / "calculi" / f"{name}.json").read_text()), table(name)
    assert set(derived.relations) == set(published["relations"])
    assert derived.identity == published["identity"]
    assert derived.converse == published["converse"]
    assert derived.composition == {
        (a, b): set(entry) for a, row in published["composition"].items() for b, entry in row.items()
    }


@pytest.mark.parametrize(
    "name", ["point", "allen", "rcc8", "star1", "star3", "star6", "fullstar1", "fullstar5"]
)
def test_tables_obey_the_laws_of_a_relation_algebra(name):
    derived = table(name)
    converse, composition = derived.converse, derived.composition
    for a, b in product(derived.relations, repeat=2):
        assert {converse[c] for c in composition[a, b]} == composition[converse[b], converse[a]]
        assert all(b in composition[converse[a], c] for c in composition[a, b])


@pytest.mark.parametrize("name", ["star1", "star2", "fullstar1", "fullstar2"])
def test_star_tables_equal_what_occurs_on_a_grid(name):
    scenes, relations = all_points("abc", 4), table(name).relations
    truth = {
        (relation, pair): qsl.formula(f"{name}{{{relation}}}({pair})").check(scenes).truth
        for relation, pair in product(relations, ["a, b", "b, c", "a, c"])
    }
    for first, second in product(relations, repeat=2):
        both = truth[first, "a, b"] & truth[second, "b, c"]
        assert table(name).composition[first, second] == {
            r for r in relations if truth[r, "a, c"][both].any()
        }


def test_allen_has_its_known_counts():
    assert sum(map(len, table("allen").composition.values())) == 409
    assert len(ord_horn()) == 868


def test_a_calculus_without_a_table_says_so():
    with pytest.raises(qsl.Error, match="tpcc has no composition table"):
        table("tpcc")
