"""Clearance, relations and time to collision for every pair of shapes, against Shapely."""

import math
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

import qsl
from qsl.checker import Evaluation
from tests.qsl.traces.bags import write_bag
from tests.qsl.traces.test_transforms import sent, transform

ROWS = 600
ZONE = [(-3, -3), (3, -3), (3, 0), (0, 0), (0, 3), (-3, 3), (-3, -3)]
FORK = [(-1, -0.6), (1, -0.6), (0, 0), (1, 0.6), (-1, 0.6)]
SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
MOVING = "velocity: ({0}u, {0}v)"
DECLARED = {
    "point": f"point({{0}}x, {{0}}y, {MOVING})",
    "circle": f"circle({{0}}x, {{0}}y, radius: {{0}}l / 2, {MOVING})",
    "square": f"box({{0}}x, {{0}}y, size: ({{0}}l, {{0}}w), {MOVING})",
    "turned": f"box({{0}}x, {{0}}y, heading: {{0}}h, size: ({{0}}l, {{0}}w), {MOVING})",
    "fork": f"polygon(pose({{0}}x, {{0}}y, {{0}}h, {MOVING}), {', '.join(map(str, FORK))})",
    "zone": f"polygon({', '.join(map(str, ZONE))}, {MOVING})",
}
PAIRS = list(combinations_with_replacement(DECLARED, 2))


@cache
def scene():
    """Odd rows are on a grid, where corners and sides often meet exactly."""
    random, columns = np.random.default_rng(0), {}
    for name in "ab":
        columns |= {name + part: random.uniform(-4, 4, ROWS) for part in "xyuv"}
        scale = random.choice([1, 8], ROWS)
        columns |= {name + part: scale * random.uniform(0.6, 1.5, ROWS) for part in "lw"}
        columns[name + "h"] = random.uniform(-7, 7, ROWS)
    for name, each in columns.items():
        each[1::2] = np.rint(each[1::2]) * (math.pi / 2 if name[1] == "h" else 1)
    return columns


@cache
def shapes(kind, name):
    """Each row's shape, and how far it is grown: a circle is a point and a radius."""
    x, y, length, width, heading = (scene()[name + part] for part in "xylwh")
    if kind in ("point", "circle"):
        return shapely.points(x, y), length / 2 * (kind == "circle")
    if kind == "zone":
        return np.full(ROWS, shapely.Polygon(ZONE)), np.zeros(ROWS)
    own = np.array([FORK]) if kind == "fork" else SQUARE * np.column_stack([length, width])[:, None]
    turn = np.exp(1j * heading * (kind != "square"))[:, None]
    corners = (own[..., 0] + 1j * own[..., 1]) * turn + (x + 1j * y)[:, None]
    return shapely.polygons(np.stack([corners.real, corners.imag], axis=-1)), np.zeros(ROWS)


def values(term, columns, declarations="", time=None):
    bound, trace = qsl.parse(declarations).formula(f"{term} > 0").read(qsl.Trace(columns, time=time))
    return Evaluation(trace).series(bound.root.left).values


def declared(first, second):
    return f"object a = {DECLARED[first].format('a')} object b = {DECLARED[second].format('b')}"


def distances(first, second):
    (a, grown), (b, also) = shapes(first, "a"), shapes(second, "b")
    return np.maximum(shapely.distance(a, b) - grown - also, 0)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_clearance_is_the_distance_between_surfaces(first, second):
    found = values("clearance(a, b)", scene(), declared(first, second))
    np.testing.assert_allclose(found, distances(first, second), atol=1e-9)


@pytest.mark.parametrize(
    ("first", "second"), [pair for pair in product(DECLARED, repeat=2) if {"circle", "fork"} & set(pair)]
)
def test_the_standard_relations_take_circles_and_moving_polygons(first, second):
    spec = qsl.parse(f"tolerance 0 {declared(first, second)}")
    (a, grown), (b, also) = shapes(first, "a"), shapes(second, "b")
    if second == "circle":
        within = shapely.hausdorff_distance(a, b) + grown <= also
    else:
        within = shapely.covers(b, a) & (shapely.distance(a, shapely.boundary(b)) >= grown)
    for text, expected in {
        "touches(a, b)": distances(first, second) == 0,
        "inside(a, b)": within,
    }.items():
        found = spec.formula(text).check(scene()).truth
        np.testing.assert_array_equal(found[::2], expected[::2], text)


def test_a_footprints_margin_in_a_zone_is_its_distance_from_the_edge():
    (a, _), (b, _) = shapes("fork", "a"), shapes("zone", "b")
    within, found = shapely.covers(b, a), values("overhang(a, b)", scene(), declared("fork", "zone"))
    assert within.sum() > 5
    np.testing.assert_allclose(-found[within], shapely.distance(a, shapely.boundary(b))[within], atol=1e-9)


def test_a_shape_that_fills_a_notch_is_not_inside():
    notch = "polygon((1, -0.6), (0, 0), (1, 0.6))"
    assert (
        qsl.formula(f"inside({notch}, polygon({', '.join(map(str, FORK))}))").check({"x": [0]}).holds is False
    )


def swept(shape, move):
    corners = shapely.get_coordinates(shape)
    strips = [
        shapely.MultiPoint([p, q, p + move, q + move]).convex_hull
        for p, q in zip(corners, np.roll(corners, 1, axis=0), strict=True)
    ]
    return [shape, *strips]


@pytest.mark.parametrize(("first", "second"), PAIRS[1:])
def test_time_to_collision_is_when_they_first_touch(first, second):
    columns = scene()
    found = values("time_to_collision(a, b)", columns, declared(first, second))
    (a, grown), (b, also) = shapes(first, "a"), shapes(second, "b")
    velocity = np.column_stack([columns["au"] - columns["bu"], columns["av"] - columns["bv"]])
    for row, seconds in enumerate(found[:40]):
        reach = grown[row] + also[row]
        if seconds < math.inf:
            moved = shapely.transform(a[row], lambda at: at + velocity[row] * seconds)  # noqa: B023
            assert moved.distance(b[row]) <= reach + 1e-7
        if seconds > 1e-3:
            before = swept(a[row], velocity[row] * min(seconds - 1e-3, 1e3))
            assert shapely.distance(before, b[row]).min() > reach


def test_a_velocity_comes_from_a_speed_or_from_the_positions():
    columns = {"x": [0, 1, 3, 3], "speed": [2, 2, -1, 0]}
    wall = "object wall = box(x: 10, y: 0, size: 2)"
    found = values("time_to_collision(circle(x, 0, 1), wall)", columns, wall, time=[0, 1, 2, 3])
    np.testing.assert_array_equal(found, [np.nan, 7, 2.5, np.inf])
    found = values("time_to_collision(box(pose(x, 0, 0, speed: speed), size: 2), wall)", columns, wall)
    np.testing.assert_array_equal(found, [4, 3.5, np.inf, np.inf])


def test_clearance_counts_height_where_both_have_one():
    crate = "object crate = box(0, 0, 1, heading: pi / 4, size: 2)"
    columns = {"x": [0, 3 + math.sqrt(2), 0], "z": [5, 6, 1]}
    np.testing.assert_allclose(values("clearance(point(x, 0, z), crate)", columns, crate), [3, 5, 0])
    np.testing.assert_allclose(values("clearance(point(x, 0, z), ground)", columns), [5, 6, 1])
    np.testing.assert_allclose(
        values("clearance(point(x, 0, z), crate, plane: xy)", columns, crate), [0, 3, 0]
    )


@pytest.mark.parametrize("term", ["clearance(a, b)", "time_to_collision(a, b)"])
@pytest.mark.parametrize("kind", ["circle", "turned"])
def test_a_missing_part_or_a_negative_size_is_unknown(term, kind):
    columns = {name: values[:4].copy() for name, values in scene().items()}
    columns["ax"][0], columns["al"][1], columns["bh"][2] = np.nan, -1, np.nan
    assert np.isnan(values(term, columns, declared(kind, "turned"))).tolist() == [True, True, True, False]


@pytest.mark.parametrize("second", ["circle", "turned"])
def test_monitors_agree(second):
    columns, declarations = scene(), declared("turned", second)
    for term in ("clearance(a, b)", "time_to_collision(a, b)"):
        formula = qsl.parse(declarations).formula(f"always({term} == e or abs({term} - e) < 1e-9)")
        monitor, expected = formula.monitor(), values(term, columns, declarations)
        for row in range(40):
            monitor.step(row, {"e": expected[row], **{name: each[row] for name, each in columns.items()}})
        assert monitor.finish() is True


def test_a_pose_in_another_frame():
    columns = scene()
    turn = np.exp(-1j * columns["bh"])
    away = (columns["ax"] - columns["bx"] + 1j * (columns["ay"] - columns["by"])) * turn
    expected = {"x": away.real, "y": away.imag, "heading": np.angle(np.exp(1j * columns["ah"]) * turn)}
    for part, each in expected.items():
        found = values(f"relative(a, b).{part}", columns, declared("turned", "turned"))
        np.testing.assert_allclose(found[::2], each[::2])


@pytest.mark.parametrize("written", ["imu", "imu.orientation", "pose(base)", "box(base, size: 1)"])
def test_roll_and_pitch_of_a_quaternion(written):
    quaternions = np.random.default_rng(0).normal(size=(50, 4))
    expected = Rotation.from_quat(quaternions).as_euler("xyz")
    columns = {f"base.position.{axis}": np.zeros(51) for axis in "xy"}
    for name, (at, part) in product(("imu", "base"), enumerate("xyzw")):
        columns[f"{name}.orientation.{part}"] = [*quaternions[:, at], 0]
    for at, part in enumerate(("roll", "pitch")):
        np.testing.assert_allclose(values(f"{written}.{part}", columns), [*expected[:, at], np.nan])


def test_roll_and_pitch_of_a_chain_of_transforms(tmp_path):
    first, second = Rotation.from_euler("xyz", [[0.3, -0.2, 1], [0.1, 0.6, -2]])
    links = transform(1, 0, "map", "base", first.as_quat()), transform(1, 0, "base", "arm", second.as_quat())
    log = qsl.open_log(write_bag(tmp_path / "run.mcap", "mcap", [sent(1, *links)]))
    for part, angle in zip(("roll", "pitch"), (first * second).as_euler("xyz"), strict=False):
        assert qsl.formula(f'abs(tf("map", "arm").{part} - {angle}) < 1e-9').check(log).holds


def test_a_column_named_roll_keeps_its_meaning():
    assert values("drone.roll", {"x": [0], "drone.roll": [7]}, "object drone = point(x, 0)").tolist() == [7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_to_collision(point(x, 0), point(1, 1)) > 1", "both points"),
        ("time_to_collision(circle(x, 0, 1, speed: 1), point(1, 1)) > 1", "has no heading"),
        ("touches(circle(x, 0, -1), point(1, 1))", "radius cannot be negative"),
        ("touches(circle(x, 0), point(1, 1))", "needs radius"),
        ("rcc8{dc}(circle(x, 0, 1), box(0, 0, size: 1))", "is a circle"),
        ("relative(point(x, 0), point(1, 1)).x > 0", "has no heading"),
        ("point(x, 0).roll > 0", "has no roll"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(qsl.Error, match=message):
        qsl.formula(text).check({"x": [0]})


def test_contact_that_rounding_opens_is_still_a_collision():
    touching = "point(x, 0, velocity: (0, 0)), box(1, 0.5, heading: turn, size: (7, 1))"
    log = qsl.Trace({"x": [0, 0], "turn": [math.pi, -math.pi]}, time=[0, 1])
    assert qsl.formula(f"always(time_to_collision({touching}) == 0)").check(log).holds


def test_a_monitor_judges_shapes_in_a_list_that_starts_or_stays_empty():
    monitor = qsl.formula("always(all(p in seen: clearance(point(0, 0), box(p, size: 1)) > 1))").monitor()
    monitor.step(0, {"seen": []})
    assert monitor.finish() is True
    assert monitor.step(1, {"seen": [{"x": 1, "y": 0}]}) is False
