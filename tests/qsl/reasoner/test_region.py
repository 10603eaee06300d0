import math
import random

import numpy as np
import pytest
from scipy.spatial import KDTree

import qsl
from qsl.reasoner import Conclusion
from tests.qsl.reasoner.scenes import combined


def distances(text, points, scale=1.0, **values):
    return Conclusion(qsl.formula(text).bind_scene().root, ["u", "v"], scale).region(values).distance(points)


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("u < a and v < b", {"a": 1, "b": 2}, [0, 5]),
        ("u < a or v < b", {"a": 1, "b": 2}, [0, 3]),
        ("not (u <= a)", {"a": 1}, [1, 0]),
        ("u == a", {"a": 1}, [1, 3]),
        ("u + v <= a", {"a": 0}, [0, 10 / math.sqrt(2)]),
        ("abs(u - a) < b / 2", {"a": 2, "b": 2}, [1, 1]),
        ("u * cos(a) + v * sin(a) < hypot(a, b)", {"a": 0, "b": 1}, [0, 3]),
        ("star2{s0}(point(a, b), point(u, v))", {"a": 3, "b": 4}, [5, 0]),
        ('mode == "far" implies u < 1', {"mode": "far"}, [0, 3]),
        ('mode == "far" implies u < 1', {"mode": "near"}, [0, 0]),
        ("a > 0", {"a": 1}, [0, 0]),
        ("u < a", {"a": math.inf}, [0, 0]),
        ("u < a", {"a": math.nan}, [math.inf] * 2),
        ("u < a and u >= a", {"a": 1}, [math.inf] * 2),
        ("u + v < a and u + v > a", {"a": 1}, [math.inf] * 2),
    ],
)
def test_distances(text, values, expected):
    assert distances(text, [[0, 0], [4, 6]], **values) == pytest.approx(expected, abs=1e-6)


def test_distances_equal_those_to_the_nearest_allowed_point_of_a_fine_grid():
    rng, scale = random.Random(0), np.array([0.5, 2.0])
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 241) + 0.003] * 2), -1).reshape(-1, 2) * scale
    scenes, points = qsl.Trace({"u": grid[:, 0], "v": grid[:, 1]}), grid[::997]

    def atom():
        return f"{rng.randint(-2, 2)} * u / 0.5 + {rng.randint(-2, 2)} * v / 2 < {rng.uniform(0.2, 2):.2f}"

    for _ in range(15):
        text = " and ".join(["abs(u) < 1.4 and abs(v) < 5.6", *(combined(rng, atom) for _ in range(2))])
        allowed = grid[qsl.formula(text).check(scenes).truth]
        expected = KDTree(allowed / scale).query(points / scale)[0]
        assert distances(text, points, scale) == pytest.approx(expected, abs=0.1), text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u * v < 1", "must be linear"),
        ("sin(u) < 1", "must be linear"),
        ("always(u < 1)", "one moment"),
        ("u < a", "needs a value for a"),
        (" and ".join(f"u + {k} * v != 1" for k in range(14)), "more than 4096 alternatives"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(qsl.Error, match=message):
        distances(text, [[0, 0]])
