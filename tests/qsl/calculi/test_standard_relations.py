import numpy as np
import pytest
from matplotlib.path import Path
from matplotlib.transforms import Bbox

import qsl
from tests.qsl.calculi.test_calculi import ROWS, SCENES


def transcribed(columns):
    def low(name, axis):
        return columns[f"{name}.{axis}"] - size(name, axis) / 2

    def high(name, axis):
        return columns[f"{name}.{axis}"] + size(name, axis) / 2

    def size(name, axis):
        return columns.get(f"{name}.size_{axis}", np.zeros(ROWS))

    def slack(axis):
        shorter = np.minimum(size("a", axis), size("b", axis))
        return np.where(shorter > 0, np.minimum(0.002, shorter / 4), 0.002)

    def before(first, second, axis):
        return low(second, axis) - high(first, axis) > slack(axis)

    def within(first, second, axis):
        return np.maximum(
            low(second, axis) - low(first, axis), high(first, axis) - high(second, axis)
        ) <= slack(axis)

    def overlap(axis):
        if not size("a", axis).any():
            return within("a", "b", axis)
        return np.minimum(high("a", axis), high("b", axis)) - np.maximum(
            low("a", axis), low("b", axis)
        ) > slack(axis)

    return {
        "touches(a, b)": np.all(
            [~before("a", "b", axis) & ~before("b", "a", axis) for axis in "xyz"], axis=0
        ),
        "inside(a, b)": np.all([within("a", "b", axis) for axis in "xyz"], axis=0),
        "on(a, b)": overlap("x")
        & overlap("y")
        & ~before("b", "a", "z")
        & (high("b", "z") - columns["a.z"] <= slack("z")),
        "above(a, b)": before("b", "a", "z"),
        "below(a, b)": before("a", "b", "z"),
        "left_of(a, b)": before("a", "b", "x"),
        "right_of(a, b)": before("b", "a", "x"),
    }


@pytest.mark.parametrize("columns", SCENES.values(), ids=SCENES)
@pytest.mark.parametrize("a_is", ["box", "point"])
def test_relations_equal_their_definitions(columns, a_is):
    columns = {name: each for name, each in columns.items() if a_is == "box" or not name.startswith("a.size")}
    for text, expected in transcribed(columns).items():
        assert 0 < expected.sum() < ROWS
        assert qsl.formula(text).check(columns).truth.tolist() == expected.tolist(), text


def test_any_depth_is_on_the_ground_and_only_height_is_needed():
    heights = {"ball.z": [1, 0.0021, 0.002, 0, -5]}
    for text in ("on(ball, ground)", "touches(ball, ground)", "not above(ball, ground)"):
        assert qsl.formula(text).check(heights).truth.tolist() == [False, False, True, True, True]
    assert qsl.formula("on(ball, ground)").margin(heights)[0] == pytest.approx(-0.998)


def test_a_file_can_set_the_tolerance_and_the_ground():
    ball = {"ball.x": [0, 0], "ball.y": [0, 0], "ball.z": [0.05, 1]}
    assert qsl.parse("tolerance 0.1 formula f = on(ball, ground)")["f"].check(ball).holds is True
    raised = qsl.parse("object ground = box(0, 0, 0.5, size: (9, 9, 1)) formula f = on(ball, ground)")
    assert raised["f"].check(ball).truth.tolist() == [False, True]


@pytest.mark.parametrize("relation", ["on", "above", "below", "touches"])
def test_height_of_a_flat_object_is_an_error(relation):
    with pytest.raises(qsl.Error, match=r"<formula>:1:\d: a has no height"):
        qsl.formula(f"{relation}(a, ground)").check({"a.x": [0], "a.y": [0]})


def test_distance_is_between_centres_on_the_axes_that_both_have():
    columns = {"a.x": [3], "a.y": [4], "a.z": [12]}
    for other, expected in (("point(0, 0, 0)", 13), ("point(0, 0)", 5), ("point(0, 0, 0), plane: xy", 5)):
        assert qsl.formula(f"distance(a, {other}) > 0").margin(columns)[0] == pytest.approx(expected)


NOTCHED = [(0, 0), (6, 0), (6, 5), (4, 5), (3, 1), (2, 5), (0, 4)]


def zone(corners):
    return qsl.parse(f"tolerance 0 object zone = polygon({', '.join(map(str, corners))})")


@pytest.mark.parametrize("corners", [NOTCHED, NOTCHED[::-1]], ids=["anticlockwise", "clockwise"])
def test_a_point_in_a_concave_zone(corners):
    places = np.random.default_rng(0).uniform(-1, 7, (2000, 2))
    columns = {"p.x": places[:, 0], "p.y": places[:, 1], "p.z": places[:, 0]}
    expected = Path(corners).contains_points(places)
    for text in ("inside(p, zone)", "touches(zone, p)"):
        assert zone(corners).formula(text).check(columns).truth.tolist() == expected.tolist()
    outline = np.concatenate(
        [np.linspace(a, b, 1500) for a, b in zip(corners, corners[1:] + corners[:1], strict=True)]
    )
    nearest = np.linalg.norm(places[:100, None] - outline, axis=2).min(axis=1)
    margin = zone(corners).formula("inside(p, zone)").margin(columns)[:100]
    assert margin == pytest.approx(np.where(expected[:100], nearest, -nearest), abs=0.003)


def test_a_zone_owns_its_edge_and_rays_through_corners_count_once():
    columns = {"p.x": [0, 3, 6, 1, -1, 3, -1, 5], "p.y": [0, 1, 2, 1, 5, 5, 0, 4]}
    expected = [True, True, True, True, False, False, False, True]
    assert zone(NOTCHED).formula("inside(p, zone)").check(columns).truth.tolist() == expected


def test_a_box_against_a_concave_zone():
    rng = np.random.default_rng(1)
    centres, sizes = rng.uniform(-1, 7, (1500, 2)), rng.uniform(0.1, 4, (1500, 2))
    columns = {"b.x": centres[:, 0], "b.y": centres[:, 1], "b.size_x": sizes[:, 0], "b.size_y": sizes[:, 1]}
    outline = Path([*NOTCHED, NOTCHED[0]])
    boxes = [
        Bbox([centre - size / 2, centre + size / 2]) for centre, size in zip(centres, sizes, strict=True)
    ]
    cut = np.array([outline.intersects_bbox(box, filled=False) for box in boxes])
    centred = outline.contains_points(centres)
    assert zone(NOTCHED).formula("inside(b, zone)").check(columns).truth.tolist() == (centred & ~cut).tolist()
    assert zone(NOTCHED).formula("touches(b, zone)").check(columns).truth.tolist() == (centred | cut).tolist()


def test_a_size_of_zero_in_the_log_does_not_cap_the_tolerance():
    sizes = [0, 0, 0.0004]
    trace = qsl.Trace({"a.x": [0.501, 0.503, 0.501], "a.y": [0] * 3, "a.size_x": sizes, "a.size_y": sizes})
    touching = qsl.formula("touches(a, box(x: 0, y: 0, size: 1))")
    assert touching.check(trace).truth.tolist() == [True, False, False]
