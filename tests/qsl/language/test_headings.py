"""The rate of a heading does not jump where it wraps, and a column's unit is never taken on trust."""

import math
from functools import cache

import numpy as np
import pytest

import qsl
from qsl.monitor import Template
from qsl.traces import Names
from tests.qsl.language.test_words import truths

TURNING = (np.arange(40) * 0.5 + 2.5 + math.pi) % math.tau - math.pi  # half a radian a second


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("robot.heading", {"robot.x": TURNING, "robot.y": TURNING, "robot.heading": TURNING}),
        ("turtle.theta", {"turtle.x": TURNING, "turtle.y": TURNING, "turtle.theta": TURNING % math.tau}),
        ("r.heading", {"r.x": TURNING, "r.y": TURNING, "r.yaw [deg]": np.degrees(TURNING)}),
        ("r.yaw * pi / 180", {"r.x": TURNING, "r.y": TURNING, "r.yaw [deg]": np.degrees(TURNING)}),
        ("r.yaw / 20", {"r.x": TURNING, "r.y": TURNING, "r.yaw": 10.0 * np.arange(1, 41)}),
        ("base.heading", {"a": TURNING}),
        ("aim", {"a": TURNING}),
        ("pose(x: 0, y: 0, heading: a).heading", {"a": TURNING}),
        ("(base.heading - -base.heading) / 2", {"a": TURNING}),
        ("unwrap(a)", {"a": TURNING}),
        ("wrap(a + 1)", {"a": TURNING}),
        ("atan2(sin(a), cos(a))", {"a": TURNING}),
    ],
)
def test_the_rate_of_a_heading_does_not_jump(term, columns):
    spec = "object base = pose(x: 0, y: 0, heading: a)  signal aim = base.heading"
    assert truths(f"abs(rate({term}) - 0.5) < 1e-9", columns, spec) == "?" + "T" * 39


@pytest.mark.parametrize("name", ["yaw", "Heading", "theta", "yaw_rad", "gps.heading", "ATT.Yaw"])
def test_nor_does_that_of_a_column_named_as_one(name):
    assert truths(f"abs(rate({name}) - 0.5) < 1e-9", {name: TURNING}) == "?" + "T" * 39


def test_a_heading_that_is_too_large_for_radians_is_in_degrees_or_does_not_wrap():
    assert truths("abs(rate(heading) - 5) < 1e-9", {"heading": [350, 355, 0, 5]}) == "?TTT"
    assert truths("abs(rate(yaw_deg) - 5) < 1e-9", {"yaw_deg": [-5, 0, 5]}) == "?TT"
    assert truths("rate(heading) == 500", {"heading": [0, 500, 1000]}) == "?TT"


def test_only_a_heading_known_to_be_in_radians_wraps_at_zero():
    assert truths("abs(rate(yaw)) < 0.3", {"yaw": [0, 6]}) == "??"
    assert truths("abs(rate(yaw_rad)) < 0.3", {"yaw_rad": [0, 6]}) == "?T"
    assert truths("abs(rate(yaw)) < 0.3", {"yaw [rad]": [0, 6]}) == "?T"
    pose = {"a.x": [0, 0], "a.y": [0, 0], "a.heading": [0, 6]}
    assert truths("abs(rate(a.heading)) < 0.3", pose) == "?T"


def test_a_jolt_of_a_few_degrees_of_roll_is_no_whole_turn():
    assert truths("rate(ATT.Roll) == 6", {"ATT.Roll": [-3, 3]}) == "?T"


def test_the_rate_of_any_other_column_is_left_alone():
    assert (
        truths("rate(yaw_rate) == 5 and rate(gyro.yaw) == 5", {"yaw_rate": [0, 5], "gyro.yaw": [0, 5]})
        == "?T"
    )


@cache
def template(text):
    return Template(qsl.formula(text).bind(Names(["yaw", "given"])))


def verdicts(text, columns):
    """On a log, and on a stream."""
    run = template(text).start()
    for time, row in enumerate(zip(*columns.values(), strict=True)):
        run.step(time, dict(zip(columns, row, strict=True)))
    return qsl.formula(text).check(qsl.Trace(columns, time=np.arange(time + 1))).holds, run.finish()


@pytest.mark.parametrize(
    ("yaw", "limit", "verdict"),
    [
        ([3.0, 3.1, -3.1, -3.0], 1, True),
        ([3.14, -3.14, 3.13, -3.14], 1, True),  # noise, facing along -x
        ([3.0, 3.1, math.nan, -3.1, -3.0], 1, None),
        ([340, 350, 10, 20], 25, True),
        ([0, 5, 10, 15], 6, True),
        ([35_800, 35_950, 100, 250], 200, True),
        ([5.9, 6.1, 6.3, 6.5, 6.7], 1, True),  # unwrapped radians
        ([-3, 3], 1, None),
        ([-3, 3, 3, 3], 1, None),
        ([0, -1, -2, -3, 3, 3], 1.5, None),
        ([6.0, 6.2, 0.1, 0.3], 1, None),
        ([0, 0, 6.25, 6.25], 1, None),
        ([0, 50, 300, 300], 200, None),  # degrees or centidegrees
        ([3.1, -3.1, -4, -5, -6, -7], 1, None),  # in the end, it was no radians
        ([-3, 3, 3, 20], 1, False),
    ],
)
def test_a_jump_is_a_wrap_only_if_it_fits_one(yaw, limit, verdict):
    assert verdicts("always(abs(rate(yaw)) <= given)", {"yaw": yaw, "given": [limit] * len(yaw)}) == (
        verdict,
        verdict,
    )


def test_only_the_rates_across_a_doubtful_jump_are_unknown():
    columns = {"yaw": [-3, -3, -3, 3, 3, 3, 3]}
    assert truths("rate(yaw) == 0", columns) == "?TT?TTT"
    assert truths("rate(yaw, 2s) == 0", columns) == "??T??TT"


def test_a_late_start_passes_over_no_doubtful_jump():
    columns = {"yaw": [-3, 3, 3, 3], "given": [None, None, 1, 1]}
    formula = qsl.formula("always(abs(rate(yaw)) < 1 and given > 0)")
    assert formula.check(qsl.Trace(columns, time=[0, 0.1, 0.2, 0.3])).holds is None
    monitor = formula.monitor(columns)
    for row, (yaw, given) in enumerate(zip(*columns.values(), strict=True)):
        monitor.step(row / 10, {"yaw": yaw, "given": given})
    assert monitor.finish() is None


def test_the_explanation_says_how_to_give_the_unit():
    result = qsl.formula("always(abs(rate(yaw)) < 1)").check(qsl.Trace({"yaw": [-3, -3, 3]}, time=[0, 1, 2]))
    assert "`rate(yaw)` is unknown at 2 s (row 2): yaw jumps" in result.explanation
    assert "unwrap(yaw * pi / 180)" in result.explanation


def test_each_column_of_a_sum_has_its_own_unit():
    columns = {"yaw": TURNING, "heading": np.degrees(TURNING) % 360}
    assert truths("abs(rate(heading * pi / 180 - yaw)) < 1e-9", columns) == "?" + "T" * 39


def test_each_entry_of_a_list_has_its_own_past():
    rows = [[{"id": 1, "heading": angle}, {"id": 2, "heading": -angle}] for angle in TURNING]
    text = "always[1s, inf](all(p in cars by p.id: abs(rate(p.heading)) < 0.51))"
    assert truths(text, {"cars": rows})[0] == "T"
    monitor = qsl.formula(text).monitor()
    for time, cars in enumerate(rows):
        monitor.step(time, {"cars": cars})
    assert monitor.finish()


@pytest.mark.parametrize("turn", [math.tau, 360, 36_000])
@pytest.mark.parametrize("lowest", [-0.5, 0, None])
def test_in_any_unit_and_range_a_rate_is_right_or_unknown(turn, lowest):
    random = np.random.default_rng(0)
    text = "always(abs(rate(yaw) - given) < 1e-6)"
    found = []
    for _ in range(4):
        steps = np.cumsum(random.normal(0, 0.004, 60))  # in turns
        turns = random.uniform(-0.5, 0.5) + np.cumsum(steps)
        yaw = turns if lowest is None else (turns - lowest) % 1 + lowest
        on_log, on_stream = verdicts(text, {"yaw": yaw * turn, "given": steps * turn})
        assert on_log is on_stream
        found.append(on_log)
    assert False not in found
    assert all(found) or (turn, lowest) == (math.tau, 0)
