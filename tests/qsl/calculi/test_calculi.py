import json
import math

import numpy as np
import pytest

import qsl
from qsl.calculi import calculus
from tests.qsl.calculi import definitions

ROWS = 1500


def scene(seed, scale=1.0):
    """Three objects on a small grid, so that ends meet and directions lie on boundaries all the time."""
    rng = np.random.default_rng(seed)
    columns = {}
    for name in "abc":
        for axis in "xyz":
            columns[f"{name}.{axis}"] = rng.integers(-2, 3, ROWS) * scale
            columns[f"{name}.size_{axis}"] = rng.integers(1, 4, ROWS) * 2.0 * scale
        columns[f"{name}.heading"] = rng.integers(-24, 24, ROWS) * math.pi / 12
    for axis in "xyz":
        columns[f"b.{axis}"][:100] = columns[f"a.{axis}"][:100]
        columns[f"c.{axis}"][:50] = columns[f"a.{axis}"][:50]
    return columns


def jittered(columns, seed, spread):
    rng = np.random.default_rng(seed)
    return {name: values + rng.uniform(-spread, spread, ROWS) for name, values in columns.items()}


def points(columns, name, axes="xy"):
    return list(zip(*(columns[f"{name}.{axis}"].tolist() for axis in axes), strict=True))


def ends(columns, name, axis):
    centre, size = columns[f"{name}.{axis}"], columns[f"{name}.size_{axis}"]
    return list(zip((centre - size / 2).tolist(), (centre + size / 2).tolist(), strict=True))


def allen_along(columns, axis):
    return [
        definitions.allen(a, b, 0.002) for a, b in zip(*(ends(columns, n, axis) for n in "ab"), strict=True)
    ]


def observed(name, arguments, columns):
    """The base relation on each row, once it is seen that exactly one holds."""
    trace, relations = qsl.Trace(columns), calculus(name).relations
    truth = np.array([qsl.formula(f"{name}{{{each}}}({arguments})").check(trace).truth for each in relations])
    assert (truth.sum(axis=0) == 1).all()
    return [relations[index] for index in truth.argmax(axis=0)]


def check(name, arguments, columns, expected):
    assert observed(name, arguments, columns) == expected
    rng, relations = np.random.default_rng(0), calculus(name).relations
    for size in rng.integers(1, len(relations) + 1, 6):
        chosen = set(rng.choice(relations, size, replace=False))
        formula = qsl.formula(f"{name}{{{'|'.join(sorted(chosen))}}}({arguments})")
        truth, margin = formula.check(columns).truth, formula.margin(columns)
        assert truth.tolist() == [relation in chosen for relation in expected], chosen
        assert (margin[truth] >= 0).all()
        assert (margin[~truth] <= 0).all()


SCENES = {
    "grid": scene(1),
    "measured": jittered(scene(2), 2, 0.002),
    "smaller than the tolerance": jittered(scene(3, scale=0.001), 3, 0.0005),
}


@pytest.fixture(scope="module")
def columns():
    """Every scene in one trace, since a check costs far more than its rows."""
    return {name: np.concatenate([each[name] for each in SCENES.values()]) for name in SCENES["grid"]}


def test_allen(columns):
    expected = allen_along(columns, "x")
    assert all(len(set(expected[start : start + ROWS])) == 13 for start in range(0, len(expected), ROWS))
    check("allen", "a, b, axis: x", columns, expected)


@pytest.mark.parametrize(("axes", "arguments"), [("xyz", "a, b"), ("xz", "a, b, plane: xz")])
def test_rcc8(columns, axes, arguments):
    expected = [
        definitions.rcc8(row) for row in zip(*(allen_along(columns, axis) for axis in axes), strict=True)
    ]
    check("rcc8", arguments, columns, expected)


def test_blocks_take_a_set_for_each_axis(columns):
    rows = list(zip(*(allen_along(columns, axis) for axis in "xyz"), strict=True))
    solid = qsl.formula("block{d|o|s, *, mi|oi|eq}(a, b)").check(columns).truth
    assert solid.tolist() == [x in ("d", "o", "s") and z in ("mi", "oi", "eq") for x, _, z in rows]
    flat = qsl.formula("block{o, oi}(a, b) or block{oi, o}(a, b)").check(columns).truth
    assert flat.tolist() == [{x, y} == {"o", "oi"} for x, y, _ in rows]


@pytest.mark.parametrize(
    ("name", "lines"), [("star", 1), ("star", 3), ("star", 4), ("fullstar", 1), ("fullstar", 4)]
)
def test_star(columns, name, lines):
    pairs = zip(points(columns, "a"), points(columns, "b"), strict=True)
    check(
        f"{name}{lines}", "a, b", columns, [definitions.star(lines, *pair, name != "star") for pair in pairs]
    )


@pytest.mark.parametrize("sectors", [1, 2, 3, 8, 12])
def test_starvars(columns, sectors):
    rows = zip(points(columns, "a"), columns["a.heading"], points(columns, "b"), strict=True)
    check(f"starvars{sectors}", "a, b", columns, [definitions.starvars(sectors, *row) for row in rows])


def test_tpcc(columns):
    rows = zip(*(points(columns, name) for name in "abc"), strict=True)
    check("tpcc", "a, b, c", columns, [definitions.tpcc(*row) for row in rows])


def test_two_planes_make_a_cone():
    columns = SCENES["grid"]
    cone = qsl.formula("star4{s7|s0}(a, b) and star4{s1|s2}(a, b, plane: yz)").check(columns).truth
    x, y, z = (columns[f"b.{axis}"] - columns[f"a.{axis}"] for axis in "xyz")
    assert cone.tolist() == ((-y <= x) & (x < y) & (-y < z) & (z <= y)).tolist()


@pytest.mark.parametrize("name", ["star4", "fullstar4", "starvars8", "starvars2"])
def test_one_relation_holds_however_close_to_a_cut(name):
    angles = np.add.outer(np.arange(16) * math.pi / 8, [sign * 1e-9 for sign in (-1, 1)]).ravel()
    angles = np.add.outer(angles, np.arange(-8, 9) * 1e-16).ravel()
    x, y = np.append(np.cos(angles), [-1e-20, 5e-324, 1e150]), np.append(np.sin(angles), [1, 0, -1e150])
    columns = {"a.x": 0 * x, "a.y": 0 * x, "a.heading": 0 * x, "b.x": x, "b.y": y}
    assert "same" not in observed(name, "a, b", columns)


@pytest.mark.parametrize("name", ["allen", "rcc8", "star4", "fullstar4"])
def test_observed_triples_stay_inside_the_published_tables(real_data, name):
    table = json.loads((real_data / "calculi" / f"{name}.json").read_text())
    suffix = {"allen": ", axis: x", "rcc8": ", plane: xy"}.get(name, "")
    ab, bc, ac, ba = (observed(name, pair + suffix, scene(4)) for pair in ("a, b", "b, c", "a, c", "b, a"))
    assert [
        row for row in zip(ab, bc, ac, strict=True) if row[2] not in table["composition"][row[0]][row[1]]
    ] == []
    assert ba == [table["converse"][relation] for relation in ab]


@pytest.mark.parametrize(
    "text",
    [
        "allen{m}(interval(0, 2), interval(2, 5))",
        "allen{mi}(interval(5, 6), interval(0, 5))",
        "block{d, d, mi}(box(1.5, 1.5, 3.5, size: 1), box(2.5, 2.5, 1.5, size: (5, 5, 3)))",
        "block{d, d, mi}(box(7, 7, 0.5, size: 1), ground)",
        "star4{s2}(point(0, 0), point(2, -1))",
        "star4{s6}(point(0, 0), point(-1, 0))",
        "fullstar4{s6}(point(0, 0), point(2, -2))",
        "fullstar4{s13}(point(0, 0), point(-2, 1))",
        "starvars8{v6}(pose(0, 0, pi / 2), point(1, 0))",
        "starvars8{v5}(pose(1, 1, pi), point(2, 2))",
        "tpcc{dsb}(point(0, 0), point(2, 0), point(4, 0))",
        "tpcc{cbl}(point(0, 0), point(2, 0), point(2.5, 1))",
        "tpcc{crf}(point(0, 0), point(2, 0), point(1, -0.5))",
    ],
)
def test_worked_examples(text):
    assert qsl.formula(text).check({"x": [0]}).holds is True


def test_a_margin_has_no_seam_between_chosen_relations():
    columns = {"a.lo": [0], "a.hi": [2], "b.lo": [2], "b.hi": [5]}
    assert qsl.formula("allen{b|m|o}(a, b)").margin(columns)[0] == pytest.approx(1.998)


def test_an_interval_of_no_length_names_the_object():
    with pytest.raises(qsl.Error, match="door"):
        qsl.formula("allen{b}(door, b)").check(
            {"door.lo": [0, 1], "door.hi": [1, 1], "b.lo": [3, 3], "b.hi": [4, 4]}
        )
    with pytest.raises(qsl.Error, match="jar has no length"):
        qsl.formula("rcc8{dc}(jar, box(0, 0, size: 1))").check({"jar.x": [3], "jar.y": [3]})


def test_a_constraint_that_reads_nan_is_unknown():
    columns = {"a.x": [9], "a.y": [math.nan], "a.size_x": [1], "a.size_y": [1]}
    assert qsl.formula("rcc8{dc}(a, box(0, 0, size: 1))").check(columns).holds is None
