"""Turned boxes against Shapely."""

import math

import numpy as np
import pytest
import shapely
from shapely import affinity

import qsl
from qsl.monitor import Template
from qsl.traces import Names

ROWS = 1500
ZONE = [(-2, -2), (2, -2), (2, 0), (0, 0), (0, 2), (-2, 2)]
DECLARED = {
    "turned": "box(x: {0}x, y: {0}y, heading: {0}h, size: ({0}l, {0}w))",
    "square": "box(x: {0}x, y: {0}y, size: ({0}l, {0}w))",
    "fixed": "box(x: {0}x, y: {0}y, heading: 0.7, size: ({0}l, {0}w))",
    "point": "point({0}x, {0}y)",
    "zone": f"polygon({', '.join(map(str, ZONE))})",
}
KINDS = [("turned", kind) for kind in DECLARED] + [(kind, "turned") for kind in DECLARED if kind != "turned"]


def scene(seed=0):
    random = np.random.default_rng(seed)
    columns = {}
    for name in "ab":
        scale = random.choice([0.5, 6], ROWS)
        columns |= {name + part: random.uniform(-1.5, 1.5, ROWS) for part in "xy"}
        columns |= {name + part: scale * random.uniform(0.2, 1.5, ROWS) for part in "lw"}
        columns[name + "h"] = random.uniform(-7, 7, ROWS)
    return columns


def rectangle(x, y, length, width, heading):
    plain = shapely.box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
    return affinity.rotate(plain, heading, use_radians=True)


def shapes(kind, name, columns):
    x, y, length, width, heading = (columns[name + part] for part in "xylwh")
    if kind in ("point", "zone"):
        return shapely.points(x, y) if kind == "point" else np.full(ROWS, shapely.Polygon(ZONE))
    heading = heading if kind == "turned" else np.full(ROWS, 0.7 * (kind == "fixed"))
    return np.array(list(map(rectangle, x, y, length, width, heading)))


@pytest.fixture(scope="module")
def drawn():
    columns = scene()
    return columns, {(kind, name): shapes(kind, name, columns) for kind in DECLARED for name in "ab"}


def spec_of(first, second, tolerance=0):
    a, b = DECLARED[first].format("a"), DECLARED[second].format("b")
    return qsl.parse(f"tolerance {tolerance} object a = {a} object b = {b}")


@pytest.mark.parametrize(("first", "second"), KINDS)
def test_the_standard_relations_are_exact(drawn, first, second):
    columns, by_kind = drawn
    spec, a, b = spec_of(first, second), by_kind[first, "a"], by_kind[second, "b"]
    touching = shapely.intersects(a, b)
    assert 0 < touching.sum() < ROWS
    expected = {
        "touches(a, b)": touching,
        "gap(a, b) <= 0": touching,
        "inside(a, b)": shapely.covers(b, a),
        "overhang(a, b) <= 0": shapely.covers(b, a),
        "left_of(a, b)": shapely.bounds(a)[:, 2] < shapely.bounds(b)[:, 0],
    }
    for text, truth in expected.items():
        assert (spec.formula(text).check(columns).truth == truth).all(), text


@pytest.mark.parametrize("second", ["turned", "square", "point"])
def test_a_gap_is_never_more_than_the_distance(drawn, second):
    columns, by_kind = drawn
    gap = spec_of("turned", second).formula("gap(a, b) > 0").margin(columns)
    distance = shapely.distance(by_kind["turned", "a"], by_kind[second, "b"])
    assert (gap <= distance + 1e-9).all() and (distance <= np.maximum(gap, 0) * math.sqrt(2) + 1e-9).all()


@pytest.mark.parametrize("second", ["turned", "square"])
def test_rcc8_is_exact_and_block_takes_the_bounding_box(drawn, second):
    columns, by_kind = drawn
    spec, a, b = spec_of("turned", second), by_kind["turned", "a"], by_kind[second, "b"]
    (_, _, right, _), (left, low, _, high) = shapely.bounds(a).T, shapely.bounds(b).T
    expected = {
        "rcc8{dc}(a, b)": shapely.disjoint(a, b),
        "rcc8{po}(a, b)": shapely.overlaps(a, b),
        "rcc8{ntpp}(a, b)": shapely.contains_properly(b, a),
        "rcc8{ntppi}(a, b)": shapely.contains_properly(a, b),
        "block{b, *}(a, b)": right < left,
        "block{*, d}(a, b)": (shapely.bounds(a)[:, 1] > low) & (shapely.bounds(a)[:, 3] < high),
    }
    for text, truth in expected.items():
        assert truth.any() and (spec.formula(text).check(columns).truth == truth).all(), text


def test_a_monitor_agrees(drawn):
    columns, by_kind = drawn
    template = Template(spec_of("turned", "turned").formula("touches(a, b)").bind(Names(columns)))
    for row in range(40):
        verdict = template.start().step(0, {name: column[row] for name, column in columns.items()})
        assert verdict == by_kind["turned", "a"][row].intersects(by_kind["turned", "b"][row])


FACING_Y = {"x": [0], "y": [0], "yaw": [1.5707963], "p.x": [0], "p.y": [0], "p.heading": [1.5707963]}
FACING_Y |= {f"r.position.{axis}": [0] for axis in "xyz"}
FACING_Y |= {f"r.orientation.{axis}": [math.sqrt(0.5) * (axis in "zw")] for axis in "xyzw"}


@pytest.mark.parametrize("place", ["x, y, heading: yaw", "0, 0, heading: pi / 2", "p", "r", "pose(r)"])
def test_a_box_turns_with_its_heading_or_pose(place):
    spec = qsl.parse(f"object car = box({place}, size: (4, 2))")
    facts = "touches(car, point(0, 1.5)) and not touches(car, point(1.5, 0)) and abs(car.max_y - 2) < 1e-6"
    assert spec.formula(facts).check(FACING_Y).holds is True


def test_sizes_in_columns_and_a_box_at_a_point_stay_along_the_axes():
    columns = FACING_Y | {"p.size_x": [4], "p.size_y": [2]}
    for car in "p", "box(point(p), size: (4, 2))":
        assert qsl.formula(f"touches({car}, point(1.5, 0))").check(columns).holds is True


def test_height_counts_beside_the_turn():
    spec = qsl.parse("object shelf = box(0, 0, 1, heading: h, size: (4, 0.2, 0.2))")
    columns = {"h": [math.pi / 4] * 3, "c.x": [1, 1, 1], "c.y": [1, -1, 1], "c.z": [1.1, 1.1, 1.5]}
    for relation in "on", "touches", "inside":
        assert spec.formula(f"{relation}(c, shelf)").check(columns).truth.tolist() == [True, False, False]
    assert spec.formula("above(shelf, ground)").check(columns).holds is True


def test_an_unknown_heading_is_unknown():
    formula = qsl.formula("touches(box(0, 0, heading: h, size: (4, 2)), point(0, 1.5))")
    assert formula.check({"h": [math.nan]}).holds is None


@pytest.mark.parametrize(
    ("text", "possible"),
    [
        ("touches(bar, point(x, y)) and x > 1 and y > 1", True),
        ("touches(bar, point(x, y)) and x > 1 and y < -1", False),
        ("rcc8{dc}(bar, box(x, y, size: 0.1)) and block{di, di}(bar, box(x, y, size: 0.1))", True),
        ("rcc8{dc}(bar, box(x, y, size: 0.1)) and x == 1 and y == 1", False),
        ("touches(box(0, 0, heading: h, size: (4, 0.2)), point(0, 1.5))", True),
    ],
)
def test_the_reasoner_sees_the_turn(text, possible):
    spec = qsl.parse("object bar = box(0, 0, heading: pi / 4, size: (4, 0.2))")
    assert qsl.reason(spec.formula(text)).consistent is possible


def test_real_traffic_has_no_false_collisions(real_data):
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(real_data / "logs" / "argoverse_scenario.parquet").to_pylist()
    ego = {row["timestep"]: row for row in table if row["track_id"] == "AV"}
    others = [row for row in table if row["track_id"] != "AV" and row["object_type"] == "vehicle"]
    columns = {
        name + part: np.array([row[field] for row in rows])
        for name, rows in (("a", [ego[row["timestep"]] for row in others]), ("b", others))
        for part, field in (("x", "position_x"), ("y", "position_y"), ("h", "heading"))
    }
    columns |= {
        name + part: np.full(len(others), size) for name in "ab" for part, size in (("l", 4.5), ("w", 2))
    }
    collisions = shapely.intersects(shapes("turned", "a", columns), shapes("turned", "b", columns))
    assert (spec_of("turned", "turned").formula("touches(a, b)").check(columns).truth == collisions).all()
    assert spec_of("square", "square").formula("touches(a, b)").check(columns).truth.sum() > collisions.sum()
