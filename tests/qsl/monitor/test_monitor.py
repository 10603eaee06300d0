"""The Python interface: what it takes, what it refuses, and when it answers."""

import math
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import qsl
from qsl import core
from qsl.monitor import Monitor, Template, can_settle
from qsl.monitor import monitor as binding
from qsl.traces import Names
from tests.qsl.monitor.earliness import verdict
from tests.qsl.semantics import Semantics

NAN = math.nan


def formula_of(text):
    return qsl.parse(text)["f"] if "formula f" in text else qsl.formula(text)


def answers(text, rows, signals=None, start=0.0, period=1.0):
    """What each step gives, and then what `finish` does."""
    monitor = formula_of(text).monitor(signals)
    return [*(monitor.step(start + index * period, row) for index, row in enumerate(rows)), monitor.finish()]


def bits(**columns):
    return [dict(zip(columns, map(int, row), strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("start", [0.0, 1.7e9])
@pytest.mark.parametrize(
    ("text", "rows", "expected"),
    [
        ("eventually(a and next(b))", bits(a="001", b="000"), "000"),
        ("not a until[0, 1 steps] a", bits(a="01"), "11"),
        ("a weak_until b", bits(a="11", b="00"), "11"),
        ("eventually[0, 50 steps](a)", bits(a="010"), "110"),
        ("eventually[100ms, 200ms](a)", bits(a="00010"), "01100"),
        ("always(a)", bits(a="1"), "1"),
        ("a >= 1 and not a > 1", bits(a="10"), "10"),
    ],
)
def test_faults_known_from_other_monitors(text, rows, expected, start):
    untouched = [dict(row) for row in rows]
    for spelling in (text, f"({text}) and ({text})", f"formula part = {text}\nformula f = part or part"):
        found = [answers(spelling, rows[row:], start=start, period=0.1)[-1] for row in range(len(rows))]
        assert found == [value == "1" for value in expected]
    assert rows == untouched


def test_a_nan_is_never_a_pass():
    for text in ("always(x < 5)", "always(not x >= 5)", "always(x != 5)", "always(min(x, 1) < 5)"):
        assert answers(text, [{"x": 1}, {"x": NAN}, {"x": 1}]) == [None] * 4
    assert answers("always(x < 5)", [{"x": NAN}, {"x": 7}]) == [None, False, False]


def test_none_keeps_the_last_value():
    assert answers("always(x < 5)", [{"x": 1}, {"x": None}, {}])[-1] is True


def test_a_steady_signal_that_falls_silent_is_unknown():
    rows = [{"x": 1}] * 6 + [{}] * 11
    assert answers("always(known(x))", rows, period=0.1)[-3:] == [None, False, False]


def test_finish_can_be_asked_at_any_time():
    monitor = qsl.formula("always(a implies eventually(b))").monitor()
    with pytest.raises(qsl.Error, match="no rows"):
        monitor.finish()
    monitor.step(0, {"a": 1, "b": 0})
    assert monitor.finish() is monitor.finish() is False
    monitor.step(1, {"b": 1})
    assert monitor.finish() is True


def test_a_time_window_closes_on_the_first_row_beyond_it():
    assert answers("eventually[0, 2s](a)", bits(a="0000")) == [None, None, None, False, False]
    assert answers("eventually[0, 2 steps](a)", bits(a="000")) == [None, None, False, False]


def test_what_the_past_has_decided_for_good_settles_the_future():
    assert answers("eventually(a and historically(b))", bits(a="00", b="10")) == [None, False, False]
    assert answers("always(a implies once(b))", bits(a="00", b="01")) == [None, True, True]


def test_a_late_signal_is_unknown_until_it_reports():
    rows = [{"x": 1}, {"x": 2}, {"y": 1}]
    assert answers("always(x < 5 and y < 5)", rows) == [None] * 4
    assert answers("x == 1 and eventually(y == 1)", rows) == [None, None, True, True]
    assert answers("default y = 0\nformula f = always(x < 5 and y < 5)", rows)[-1] is True


def test_a_signal_that_never_comes_delays_no_verdict_and_is_an_error_at_the_end():
    monitor = qsl.formula("always(x < 5 and sped < 5)").monitor()
    assert [monitor.step(0, {"x": x, "speed": 1}) for x in (1, 9)] == [None, False]
    with pytest.raises(qsl.Error, match="no signal sped; did you mean speed"):
        monitor.finish()


@pytest.mark.parametrize("late", [{"b": 0}, {"B": 0}])
def test_a_late_signal_delays_no_verdict(late):
    assert answers("a or b", [{"a": 1}, {}, late]) == [True] * 4
    assert answers("always(a or b)", [{"a": 1}, {"a": 0}, late]) == [None, None, False, False]
    assert answers("always(age(b) < 1.5)", [{}, {}, {}, late]) == [None, None, False, False, False]


def test_a_signal_with_a_default_need_never_come(monkeypatch):
    monkeypatch.setattr(binding, "MOST_ROWS_AWAITING_A_SIGNAL", 2)
    monkeypatch.setattr(binding, "MOST_ROWS_AWAITING_A_PART", 2)
    text, rows = "default estop = 0\nformula f = always(x < 5 and not estop)", [{"x": 1}] * 4
    assert answers(text, rows)[-1] is True
    assert answers(text, [*rows, {"estop": 1}])[-3:] == [None, False, False]
    with pytest.raises(qsl.Error, match="did you mean e_stop"):
        answers(text, [{"x": 1, "e_stop": 1}])


def test_the_next_rows_past_is_known_now():
    assert answers("next(previous(a))", bits(a="0")) == [False, False]
    assert answers("next(previous(a))", bits(a="1")) == [None, False]
    assert answers("always(b implies next(rises(a)))", bits(a="01", b="01")) == [None, False, False]


def test_a_misspelt_signal_is_an_error_on_a_stream_that_never_ends(monkeypatch):
    monkeypatch.setattr(binding, "MOST_ROWS_AWAITING_A_SIGNAL", 5)
    monitor = qsl.formula("always(sped < 5)").monitor()
    for row in range(4):
        monitor.step(row, {"speed": 1})
    for row in (4, 5):
        with pytest.raises(qsl.Error, match=r"(?s)did you mean speed.*has not come in 5 rows"):
            monitor.step(row, {"speed": 1})


def test_declared_signals_are_checked_at_once_and_not_waited_for():
    with pytest.raises(qsl.Error, match="did you mean speed"):
        qsl.formula("always(sped < 5)").monitor(["speed"])
    assert answers("always(x < 5 and y < 5)", [{"x": 9}], ["x", "y"]) == [False, False]


def test_names_match_as_in_a_log():
    assert answers("trans_vel > 1", [{"TRANS-VEL [mm/s]": 2}]) == [True, True]
    with pytest.raises(qsl.Error, match="more than one signal"):
        answers("always(trans_vel > 1)", [{"TRANS-VEL": 2}, {"Trans-Vel": 0}])


def test_an_objects_part_that_comes_late_is_used():
    rows = [{"a.x": 0, "a.y": 0, "b.x": 1, "b.y": 0}, {"a.size_x": 2, "a.size_y": 2}]
    assert answers("eventually(touches(a, b))", rows) == [None, True, True]


def test_a_part_that_comes_too_late_is_an_error(monkeypatch):
    first, late = {"a.x": 0, "a.y": 0, "b.x": 1, "b.y": 0}, {"a.size_x": 2}
    with pytest.raises(qsl.Error, match=r"a\.size_x first reported after"):
        answers("touches(a, b)", [first, late])
    monkeypatch.setattr(binding, "MOST_ROWS_AWAITING_A_PART", 2)
    assert answers("eventually(touches(a, b))", [first, {}, {}, {"a.mass": 1}])[-1] is False
    with pytest.raises(qsl.Error, match=r"a\.size_x first reported after"):
        answers("eventually(touches(a, b))", [first, {}, {}, late])


def test_new_names_that_cannot_matter_cost_nothing():
    rows = [{"x": 1, f"track{row}": {"id": row}} for row in range(binding.MOST_BINDINGS + 5)]
    assert answers("always(x < 5)", rows)[-1] is True


@pytest.mark.parametrize(
    "one", [1, True, np.float32(1), np.float64(1), np.int8(1), np.bool_(True), np.array(1.0), Fraction(1)]
)
def test_every_kind_of_number(one):
    assert answers("x == 1 and x / 0 > 9 and x + x == 2", [{"x": one}]) == [True, True]


def test_text():
    rows = [{"mode": "idle"}, {"mode": NAN}, {"mode": np.str_("run")}]
    assert answers('eventually(mode == "run")', rows) == [None, None, True, True]
    assert answers('always(mode != "stop")', rows)[-1] is None


def test_text_in_a_formula_stays_text():
    name, text = "x'); raise SystemExit #", "'''); {0} import os #"
    assert answers(f'`{name}` == "{text}"', [{name: text}]) == [True, True]


@pytest.mark.parametrize(
    ("time", "samples", "message"),
    [
        (0.5, {"x": 9}, "row 1: time runs backwards, from 1.0 s to 0.5 s"),
        (None, {"x": 9}, "row 1 has no time"),
        (NAN, {"x": 9}, "not a time"),
        (1e300, {"x": 9}, "out of range"),
        ("2", {"x": 9}, "must be a number of seconds"),
        (2, {"x": "9"}, "row 1: x is the text '9'"),
        (2, {"x": [9]}, "neither a number nor text"),
        (2, {"x": 10**400}, "too large"),
        (2, {"x": 9, "mode": 3}, "mode is the number 3"),
        (2, [9], "named samples"),
    ],
)
def test_a_row_that_is_refused_changes_nothing(time, samples, message):
    monitor = qsl.formula('always(x < 5 and mode != "stop")').monitor()
    monitor.step(1, {"x": 1, "mode": "run"})
    with pytest.raises(qsl.Error, match=message):
        monitor.step(time, samples)
    assert monitor.step(1, {}) is None
    assert monitor.finish() is True


def test_time_is_optional_only_for_steps():
    monitor = qsl.formula("eventually[0, 1 steps](a)").monitor()
    assert [monitor.step(None, row) for row in bits(a="00")] == [None, False]
    with pytest.raises(qsl.Error, match="the rows before it have none"):
        monitor.step(1.0, {})
    with pytest.raises(qsl.Error, match="which the formula needs"):
        qsl.formula("eventually[0, 1s](a)").monitor().step(None, {"a": 1})


def test_nested_objects():
    rows = [{"odom": None}, {"odom": {"twist": {"x": 1}}}, {"odom.twist.x": 2}, {"odom": {"twist": {"x": 7}}}]
    assert answers("eventually(odom.twist.x > 5)", rows) == [None, None, None, True, True]
    assert answers("always(age(odom) < 1.5)", [*rows, {}, {}])[-3:] == [None, False, False]


@pytest.mark.parametrize(
    "term", ["min(r)", "max(abs(r[1:]))", "mean(r[:2])", "sum(r)", "length(r)", "r[0]", "r[2]", "r[-1]"]
)
def test_lists_read_as_in_a_log(term):
    lists = [[3, NAN, -4], None, [], [math.inf, 2], np.array([1.0, 2, 3]), [NAN], (0, None, 1)]
    trace = qsl.Trace({"r": lists})
    bound = qsl.formula(f"{term} > 0").bind(trace.names)
    (signal,) = core.signals(bound.root)
    monitor, held = qsl.formula(f"always({term} > 0)").monitor(), []
    for row, entries in enumerate(lists):
        monitor.step(row, {"r": entries})
        held += monitor.values().values()
    np.testing.assert_array_equal(held, qsl.traces.hold(trace, signal).values)


def test_a_list_of_objects_may_be_empty():
    rows = [{"tracks": []}, {"tracks": [{"range": 2}]}, {"tracks": []}]
    assert answers("eventually(length(tracks.range) == 1 and next(length(tracks.range) == 0))", rows)[-2]


def test_entries_by_name():
    rows = [
        {"joints": {"name": ["grip"], "velocity": [9]}},
        {"joints": {"name": ["wrist", "elbow"], "velocity": [9, 1]}},
        {"joints": {"name": ["grip"], "velocity": [9]}},
        {"joints": {"name": ["elbow"], "velocity": [7]}},
    ]
    assert answers('always(joints.velocity["elbow"] < 5)', rows) == [None, None, None, False, False]
    monitor = qsl.formula('joints.velocity[0] > 0 or joints.velocity["elbw"] < 5').monitor()
    assert monitor.step(0, rows[1]) is True
    with pytest.raises(qsl.Error, match="did you mean elbow"):
        monitor.finish()


@pytest.mark.parametrize(
    "text",
    [
        "touches(a, b) until (not touches(a, b) and eventually(on(a, ground)))",
        "always(inside(a, b) implies eventually[0, 2s](left_of(a, b) or above(a, b)))",
        "eventually(starvars12{v11|v0}(a, b) and next(star4{s1|s2}(a, b)))",
        "rcc8{dc}(a, b) weak_until block{o|d|s, *, *}(a, b)",
        "always(distance(a, b) < 2.5 or once(tpcc{cbl|dfl}(a, b, c)))",
    ],
)
def test_spatial_formulas(text):
    rng, formula = random.Random(text), qsl.formula(text)
    places = [f"{name}.{part}" for name in "abc" for part in ("x", "y", "z", "heading")]
    sizes = [f"{name}.size_{axis}" for name in "ab" for axis in "xyz"]
    template, seen = Template(formula.bind(Names(places + sizes))), set()
    for _ in range(25):
        rows = [
            {name: rng.choice([0.0, 0.5, 1.0, 2.0]) for name in places}
            | {name: rng.choice([1.0, 3.0]) for name in sizes}
            for _ in range(4)
        ]
        expected = verdict(Semantics(rows, [row * 10**6 for row in range(4)]), template.bound.root)
        monitor = template.start()
        for row, samples in enumerate(rows):
            monitor.step(row, samples)
        assert monitor.finish() is expected
        seen.add(expected)
    assert seen == {True, False}


def test_an_interval_without_length_is_an_error_for_good():
    monitor = qsl.formula("always(allen{b}(a, b))").monitor()
    monitor.step(0, {"a.lo": 0, "a.hi": 1, "b.lo": 2, "b.hi": 3})
    for call in (lambda: monitor.step(1, {"a.hi": 0}), lambda: monitor.step(2, {"a.hi": 1}), monitor.finish):
        with pytest.raises(qsl.Error, match="row 1: a has a length of 0"):
            call()


def test_counting_what_lies_ahead():
    text = "always(count(a and next(not a), 10 steps) < 2)"
    assert answers(text, bits(a="10110")) == [None, None, None, None, False, False]
    with pytest.raises(qsl.Error, match="needs an upper bound"):
        qsl.formula("always(count(eventually(a), 5s) < 3)").monitor(["a"])


def bound(text):
    return qsl.formula(text).bind(Names("ab"))


def test_a_templates_monitors_share_nothing():
    template = pickle.loads(pickle.dumps(Template(bound("always(count(a, 5 steps) < 2)"))))
    first, second = template.start(), template.start()
    assert [first.step(0, {"a": 1}), second.step(0, {"a": 1}), first.step(1, {"a": 1})] == [None, None, False]
    assert second.finish() is True


def test_a_formula_that_looks_ahead_has_no_present_value():
    with pytest.raises(qsl.Error, match="looks ahead"):
        Template(bound("a and eventually(b)"), every_row=True)


@pytest.mark.parametrize(
    ("text", "possible"),
    [
        ("a", {True, False}),
        ("always(a)", {False}),
        ("eventually(a)", {True}),
        ("not eventually(a)", {False}),
        ("always[0, 5s](a)", {True, False}),
        ("a until b", {True, False}),
        ("a until always(b)", {False}),
        ("always(a implies eventually(b))", set()),
        ("always(a implies eventually[0, 1s](b))", {False}),
        ("always(a) or eventually(b)", {True}),
        ("always(a) iff eventually(b)", {False}),
        ("next(always(a))", {False}),
        ("eventually(a and historically(b))", {True, False}),
    ],
)
def test_which_verdicts_can_come_before_the_end(text, possible):
    assert {value for value in (True, False) if can_settle(bound(text).root, value)} == possible


def test_monitoring_imports_neither_numba_nor_scipy():
    program = """
import sys
from runtime.commands.qsl import main
main(["monitor", "-e", "always(min(r) > 0 implies eventually[0, 1s](on(a, ground)))"], standalone_mode=False)
"""
    program = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)){program}"
    row = '{"time": 0, "r": [1], "a": {"x": 0, "y": 0, "z": 0}}\n'
    run = subprocess.run(
        [sys.executable, "-c", program], input=row, capture_output=True, text=True, check=True
    )
    assert "qsl.monitor" in run.stdout.split()
    assert not {"numba", "scipy", "pyarrow"} & set(run.stdout.split())


@pytest.mark.parametrize(
    ("text", "advice"),
    [("abs(rate(yaw)) < 99", "write unwrap(yaw)"), ("min(r) > 0", "write `min(valid(r))`")],
)
def test_an_unknown_says_what_to_write(text, advice):
    monitor = Monitor(qsl.formula(f"always({text})").bind, explains=True)
    for time, yaw in enumerate([6.0, 6.2, 0.1, 0.3]):
        monitor.step(time, {"yaw": yaw, "r": [1.0, math.nan]})
    assert monitor.finish() is None
    assert advice in " ".join([str(monitor.gap()), *monitor.gap().advice()])
