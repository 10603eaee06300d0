"""A formula never quietly means something else, offline or live."""

import json
import math

import numpy as np
import pytest

import qsl
from tests.qsl.traces.bags import write_bag

NAN = math.nan


def offline(formula, rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return formula.check(qsl.Trace(columns, time=range(len(rows)))).holds


def live(formula, rows):
    monitor = formula.monitor()
    for time, row in enumerate(rows):
        monitor.step(time, row)
    return monitor.finish()


@pytest.fixture(params=[offline, live])
def verdict(request):
    return lambda text, *rows, spec="": request.param(qsl.parse(spec).formula(text), rows)


@pytest.mark.parametrize(
    "text", ["flags & 4", "flags | 2", "not 0.5", "flags & MASK", "has(flags, 8)", "x & 1 + 1"]
)
def test_a_written_number_is_no_truth_value(text):
    spec = qsl.parse("const MASK = 4  relation has(x, m) = x & m")
    with pytest.raises(qsl.Error, match=r"no truth value.*bit\("):
        spec.formula(text).check({"flags": [0], "x": [0]})


@pytest.mark.parametrize(
    "text", ["flags & 1", "flags & on", "not flags", "flags == true", "flags - on", "rises(flags)"]
)
def test_a_logged_number_is_no_truth_value(verdict, text):
    with pytest.raises(qsl.Error, match=r"is [56] .*row 1.*no truth value.*bit\("):
        verdict(f"always(on or ({text}))", {"flags": 1, "on": 1}, {"flags": 6, "on": 1})


@pytest.mark.parametrize(
    "text", ["on", "on & 1", "1 - off", "max(a)", "ENABLED implies on", "code != 0", "named"]
)
def test_zero_and_one_are_truth_values(verdict, text):
    spec = "const ENABLED = 1  const LIMIT = 7  signal named = on  signal twice = 2 * code"
    assert verdict(text, {"on": True, "off": 0, "a": [0, 1], "code": 7}, spec=spec) is True
    assert verdict("on", {"on": NAN}) is None


def test_the_reasoner_takes_a_truth_value_for_zero_or_one():
    assert qsl.reason("a and b > 5 and (c or b < 0)").witness == pytest.approx(
        {"a": 1, "b": 6, "c": 1}, abs=1
    )
    assert qsl.reason("a and a > 5").consistent is False
    assert qsl.reason("a and not b").follows("a - b == 1") is True


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        ("min(x, 2s)", "min_over"),
        ("max(500ms, abs(x))", "max_over"),
        ("min(x, 2 * WINDOW)", "min_over"),
        ("min(x, 1, 10 steps)", "min_over"),
        ("mean(x, 2s)", "mean_over"),
    ],
)
def test_a_duration_beside_a_signal_is_refused(term, advice):
    with pytest.raises(qsl.Error, match=advice):
        qsl.parse(f"const WINDOW = 1s  formula f = {term} > 0")


@pytest.mark.parametrize("term", ["min(age(x), 2s)", "max(1s, 2s)", "min(x, 2)", "min(x, 1 / 2s)"])
def test_durations_go_beside_each_other(verdict, term):
    assert verdict(f"{term} <= 2", {"x": 1}) is True


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("x < tolerance", "tolerance"),
        ("x < tolerance", "Tolerance (m)"),
        ("x < pi", "pi"),
        ("x < inf", "inf"),
        ("x == true", "true"),
        ("x or false", "false"),
    ],
)
def test_a_built_in_does_not_hide_a_column(verdict, text, column):
    with pytest.raises(qsl.Error, match="is built in"):
        verdict(text, {"x": 1, column: 5})


def test_a_column_named_as_a_built_in_can_be_read_and_disturbs_nothing_else(verdict):
    row = {"tolerance": 5, "inf": 0, "a.x": 0, "a.y": 0}
    assert verdict("always[0, inf steps](`tolerance` == 5 and touches(a, a))", row) is True


@pytest.mark.parametrize(
    ("term", "value"),
    [
        *((f"{reduction}(a)", None) for reduction in ("min", "max", "sum", "mean")),
        ("max(abs(a))", None),
        ("max(a[2:])", 1),
        ("length(a)", 4),
        ("length(valid(a))", 3),
        ("max(abs(valid(a)))", 4),
        ("max(valid(abs(a)))", 4),
        ("mean(valid(a))", -1),
        ("mean(nonzero(a))", -1.5),
        ("min(nonzero(abs(valid(a[1:]))))", 1),
        ("sum(valid(a[1:2]))", None),
    ],
)
def test_a_nan_entry_is_unknown_unless_left_out(verdict, term, value):
    assert verdict(f"{term} == {value or 0}", {"a": [-4, NAN, 0, 1]}) is (value and True)


@pytest.mark.parametrize(
    "text",
    [
        "touches(a, point(5, 0))",
        "inside(point(0, 0), a)",
        "touches(a, polygon((3, 0), (4, 0), (4, 1)))",
        "rcc8{dc}(a, box(9, 9, size: 1))",
        "a.max_x < 9",
        "touches(box(0, 0, heading: 1, size: (a.size_x, 1)), point(2.7, 4.2))",
        "gap(i, interval(7, 8)) > 0",
    ],
)
def test_a_negative_size_is_unknown(verdict, text):
    row = {"a.x": 0, "a.y": 0, "a.size_x": -1, "a.size_y": 1, "i.lo": 2, "i.hi": 1}
    assert verdict(text, row) is None
    assert verdict(text, row | {"a.size_x": 1, "i.hi": 3}) is not None


def test_a_negative_size_is_named():
    result = qsl.formula("a.max_x < 9").check({"a.x": [0], "a.y": [0], "a.size_x": [-1]})
    assert "a.size_x is negative" in str(result.unknown)


NESTED = ['positions["knee"]', "positions[2]", "positions[-1]"]
POINTS = [{"positions": [0.1, 0.2]}, {"positions": [0.3, 5.0]}]


@pytest.mark.parametrize(
    "term",
    [*(f"plan.points.{end}" for end in NESTED), "plan.points[1].positions", "max(plan.points.positions[2:])"],
)
def test_an_index_into_nested_lists_is_refused(tmp_path, term):
    plan = {"joint_names": ["hip", "knee"], "points": POINTS}
    (tmp_path / "a.jsonl").write_text(json.dumps({"time": 0, "plan": plan}))
    write_bag(tmp_path / "a.mcap", "mcap", [("/plan", "trajectory_msgs/JointTrajectory", 0, plan)])
    formula = qsl.formula(f"{term} < 1")
    for name in "a.jsonl", "a.mcap":
        trace = qsl.read_trace(tmp_path / name)
        with pytest.raises(qsl.Error, match="lists within lists"):
            formula.check(trace)
        assert qsl.formula("max(plan.points.positions) == 5").check(trace).holds is True
        assert np.array_equal(trace["plan.points.positions"], [[0.1, 0.2, 0.3, 5.0]])
    with pytest.raises(qsl.Error, match="lists within lists"):
        live(formula, [{"plan": plan}])


@pytest.mark.parametrize(
    ("term", "row"),
    [
        ('j.v["knee"]', {"j.name": ["hip", "knee"], "j.v": [0, 0, 9, 9]}),
        (
            'p.points.time_from_start["knee"]',
            {"p.joint_names": ["hip", "knee"], "p.points.time_from_start": [0, 0]},
        ),
        ('v["knee"]', {"v[hip]": 0}),
        ("v[-1]", {"v": 0}),
    ],
)
def test_an_index_reads_no_other_entry(verdict, term, row):
    with pytest.raises(qsl.Error):
        verdict(f"{term} < 1", row)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("always(flags & 4 == 4)", "bit"),
        ("always(flags & 2 != 0)", "bit"),
        ("always(max(a[0s:2s]) < 3)", "not a time"),
        ("always(a[1s] < 3)", "not a time"),
        ("always(sum(a[2:1]) < 3)", "no entries"),
    ],
)
def test_habits_from_other_languages_do_not_pass(text, advice):
    with pytest.raises(qsl.Error, match=advice):
        qsl.formula(text).check({"flags": [1, 1], "a": [[1, 2, 9]] * 2})


@pytest.mark.parametrize(
    "heading",
    [
        {"car.yaw": [math.pi / 2]},
        {"car.heading [deg]": [90]},
        {"car.qx": [0], "car.qy": [0], "car.qz": [0.5**0.5], "car.qw": [0.5**0.5]},
    ],
)
def test_a_box_turns_however_its_heading_is_logged(heading):
    scene = {"car.x": [0], "car.y": [0], **heading}
    assert qsl.formula("inside(point(0, 1.9), box(car, size: (4, 0.2)))").check(scene).holds is True
    assert qsl.formula("inside(point(1.9, 0), box(car, size: (4, 0.2)))").check(scene).holds is False


@pytest.mark.parametrize(("column", "written"), [("yaw [deg]", "yaw"), ("yaw_deg", "yaw_deg")])
def test_a_heading_declared_from_a_column_in_degrees_is_converted(verdict, column, written):
    for heading in (written, f"{written} * pi / 180"):
        assert verdict(f"abs(pose(0, 0, {heading}).heading - pi / 2) < 1e-9", {column: 90}) is True


def test_an_orientation_that_was_never_set_has_no_heading(verdict):
    assert verdict("abs(imu.heading) < 0.1", {f"imu.orientation.{part}": 0 for part in "xyzw"}) is None


@pytest.mark.parametrize("bounds", ["1000ms, max(a, b)", "min(a, b), 0.05min", "1000ms, round(b)"])
def test_a_function_of_durations_keeps_its_unit_in_a_bound(bounds):
    spec = qsl.parse("const a = 1s  const b = 3s")
    window = spec.formula(f"always[{bounds}](x)").bind_scene().root.window
    assert (window.low, window.high) == (1_000_000, 3_000_000)


@pytest.mark.parametrize("text", ["mode == 0 or 1", "mode == IDLE or RUN", "mode != 1 and 0"])
def test_a_list_of_values_is_refused(text):
    with pytest.raises(qsl.Error, match=r"is a number, not a formula; write mode [=!]= "):
        qsl.parse("const IDLE = 0  const RUN = 1").formula(text).check({"mode": [7]})


def test_a_column_under_ground_can_be_read(verdict):
    assert verdict("ground.clearance > 4", {"ground.clearance": 5}) is True


@pytest.mark.parametrize(
    ("spec", "word", "meant"),
    [("", "pi", 3), ("", "inf", 3), ("", "tolerance", 3), ("tolerance 0.5", "tolerance", 0.5)],
)
def test_a_program_s_constant_hides_a_built_in(spec, word, meant):
    bound = qsl.parse(spec).formula(f"x < {word}").bind(qsl.traces.Names(["x"]), {word: 3})
    assert bound.root.right.value == meant
