"""Warping distances, clustering and piecewise fits, as the Python API offers them."""

from itertools import pairwise

import numpy as np
import pytest
from dtaidistance import dtw_ndim

from acl import Error, learn
from qsl.traces import read_trace


def plain_distance(one, other):
    one, other = (np.reshape(series, (len(series), -1)) for series in (one, other))
    table = np.full((len(one) + 1, len(other) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(one), len(other)):
        table[i + 1, j + 1] = ((one[i] - other[j]) ** 2).sum() + min(
            table[i, j], table[i, j + 1], table[i + 1, j]
        )
    return table[-1, -1] / ((len(one) + len(other)) / 2)


@pytest.mark.parametrize(("count", "channels"), [(2, 1), (16, 2), (17, 1), (33, 5)])
def test_distances_equal_the_definition(count, channels):
    rng = np.random.default_rng(count)
    series = [rng.normal(size=(rows, channels)) for rows in rng.integers(1, 6, count)]
    expected = [[plain_distance(one, other) for other in series] for one in series]
    np.testing.assert_allclose(learn.dtw_matrix(series), expected, rtol=1e-12)


def test_distances_equal_dtaidistance_s_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    lengths = rng.integers(30, 90, 40)
    series = [rng.normal(size=(rows, 3)) for rows in lengths]
    expected = dtw_ndim.distance_matrix(series, use_c=True, parallel=False) ** 2 / (
        (lengths[:, None] + lengths) / 2
    )
    np.testing.assert_allclose(learn.dtw_matrix(series, threads=3), expected, rtol=1e-10)
    assert (learn.dtw_matrix(series, threads=1) == learn.dtw_matrix(series, threads=3)).all()


def test_integers_constants_and_too_few_series():
    bytes_ = [np.array([0, 200], np.uint8), np.array([255, 255, 255], np.uint8)]
    assert learn.dtw_matrix(bytes_)[0, 1] == pytest.approx((255**2 + 2 * 55**2) / 2.5)
    assert learn.dtw_matrix([]).shape == (0, 0)
    assert learn.dtw_matrix([[1, 2]]).tolist() == [[0]]
    assert learn.cluster([]).tolist() == []
    assert learn.cluster([[1, 2]]).tolist() == [0]
    for rule in ("silhouette", "paper"):
        assert learn.cluster([[5] * rows for rows in range(1, 9)], rule=rule).tolist() == [0] * 8
    assert learn.cluster([[0, 0], [7, 7], [0], [7]]).tolist() == [0, 1, 0, 1]
    assert learn.cluster([[1]] * 4, k=4).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([[1], []], {}, "series 1 is empty"),
        ([[1], [1, np.nan]], {}, "series 1 has NaN or infinity on row 1"),
        ([[1], [[1, 2]]], {}, "series 1 has 2 channels"),
        ([["a"]], {}, "series 0 is not an array of numbers"),
        ([1, 2], {}, r"series 0 has the shape \(\)"),
        ([[1e200], [-1e200]], {}, "too large"),
        ([[1], [2]], {"k": 3}, "cannot make 3 clusters of 2 series"),
        ([[1], [2]], {"linkage": "mean"}, "unknown linkage"),
    ],
)
def test_bad_series(series, options, message):
    with pytest.raises(Error, match=message):
        learn.cluster(series, **options)


def outcomes(count, noise):
    """Warped copies of shapes, two of which are near each other and far from the rest."""
    shapes = [[0, 0, 0, 0], [0, 1, 1, 0], [9, 6, 3, 0], [9, 6, 3, 9], [0, 3, 6, 9]][:count]
    rng = np.random.default_rng(count)
    series = []
    for index in range(15 * count):
        knots, rows = np.cumsum(rng.uniform(0.5, 1.5, 4)), rng.integers(40, 70)
        course = np.interp(np.linspace(knots[0], knots[-1], rows), knots, shapes[index % count])
        series.append(course + rng.normal(0, noise, rows))
    return series, [index % count for index in range(15 * count)]


@pytest.mark.parametrize("linkage", ["average", "ward"])
@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_the_number_of_outcomes_is_found(count, linkage):
    series, truth = outcomes(count, noise=0.1)
    assert learn.cluster(series, linkage=linkage).tolist() == truth
    assert learn.cluster(series, k=count, linkage=linkage).tolist() == truth


def test_a_stray_does_not_hide_the_outcomes():
    series, truth = outcomes(3, noise=0.1)
    assert learn.cluster([*series, [1000.0]]).tolist() == [*truth, 3]


def test_the_paper_s_rule_keeps_outcomes_apart_but_divides_them():
    series, truth = outcomes(3, noise=0.1)
    labels = learn.cluster(series, rule="paper").tolist()
    assert len({*zip(labels, truth, strict=True)}) == len({*labels}) > 3


TIME = np.arange(100) / 10


def test_clean_corners_are_exact():
    pieces = learn.fit_segments(TIME, np.interp(TIME, [1, 6, 6.5], [1000, 500, 459.85]))
    found = [(piece.start, piece.end, piece.slope, piece.intercept) for piece in pieces]
    expected = [(0, 1, 0, 1000), (1, 6, -100, 1100), (6, 6.5, -80.3, 981.8), (6.5, 9.9, 0, 459.85)]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_noise_neither_divides_a_line_nor_hides_corners():
    rng = np.random.default_rng(0)
    trapezium = np.interp(TIME, [1, 2, 7, 7.5], [0, 100, 100, 0])
    for course, count in ((3 * TIME, 1), (trapezium, 5)):
        counts = [len(learn.fit_segments(TIME, course + rng.normal(0, 2, 100))) for _ in range(40)]
        assert counts.count(count) >= 36


def test_steps_gaps_integers_and_short_series():
    assert learn.fit_segments(range(10), [7] * 10) == [learn.Piece(0, 9, 0, 7)]
    assert learn.fit_segments([3], [7]) == [learn.Piece(3, 3, 0, 7)]
    assert [piece.slope for piece in learn.fit_segments(range(4), [0, np.nan, 4, 6])] == pytest.approx([2])
    assert learn.fit_segments(range(20), [0] * 8 + [1] * 12) == [
        learn.Piece(0, 8, 0, 0),
        learn.Piece(8, 19, 0, 1),
    ]
    slopes = [piece.slope for piece in learn.fit_segments(TIME + 1.7e9, np.abs(TIME - 4))]
    assert slopes == pytest.approx([-1, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("time", "values", "message"),
    [
        ([], [], "nothing to fit"),
        ([0, 1], [np.nan, np.nan], "nothing to fit"),
        ([0, 1], [1], "one length"),
        ([0, 0], [1, 2], "rise"),
        ([0, 1], [1, np.inf], "value 1 is infinite"),
    ],
)
def test_bad_fits(time, values, message):
    with pytest.raises(Error, match=message):
        learn.fit_segments(time, values)


@pytest.mark.parametrize(("trial", "cruise"), [("T148", -250), ("T161", -120), ("T195", 250), ("T79", 250)])
def test_a_real_pioneer_speeds_up_cruises_and_stops(real_data, trial, cruise):
    trace = read_trace(real_data / "pioneer1" / f"{trial}.csv")
    time, speed = trace.time - trace.time[0], trace["trans-vel"]
    pieces = learn.fit_segments(time, speed)
    assert 4 <= len(pieces) <= 8
    assert all(before.end == after.start for before, after in pairwise(pieces))
    assert 300 < pieces[1].slope * np.sign(cruise) < 750
    assert max(abs(pieces[0].slope), abs(pieces[-1].slope)) < 15
    fitted = [next(piece for piece in pieces if moment <= piece.end).at(moment) for moment in time]
    assert np.sqrt(np.mean((fitted - speed) ** 2)) < 0.08 * abs(cruise)
