import math

import numpy as np
import pytest

import qsl

NAN = math.nan
RUN = {
    "speed": [0.0, 0.4, 1.3, 1.2, 0.6, 1.5, 0.1, 0.0],
    "estop": [0, 0, 0, 1, 1, 1, 1, 0],
    "mode": ["idle", "run", "run", "run", "stop", "stop", "stop", "idle"],
}


def check(text, definitions="", **columns):
    columns = columns or RUN
    time = [row / 10 for row in range(len(next(iter(columns.values()))))]
    return qsl.parse(definitions).formula(text).check(qsl.Trace(columns, time=time))


def test_each_run_that_breaks_an_always_is_a_violation():
    result = check("always(speed < 1)")
    spans = [(each.start, each.end, each.start_time, each.end_time) for each in result.violations]
    assert spans == [(5, 5, 0.5, 0.5), (2, 3, 0.2, 0.3)]
    assert str(result) == (
        "always(speed < 1) fails, with 2 violations\n"
        "  at 0.5 s (row 5): `speed < 1` is false\n"
        "    speed = 1.5\n"
        "  from 0.2 s to 0.3 s (rows 2 to 3): `speed < 1` is false\n"
        "    worst at 0.2 s (row 2): speed = 1.3"
    )


@pytest.mark.parametrize(
    ("text", "rows", "part", "values", "words"),
    [
        ("always(estop implies speed < 1)", (3, 3, 3), "speed < 1", {"speed": 1.2, "estop": 1}, "is false"),
        (
            "always(speed >= 0 and 2 * speed < 2.8)",
            (5, 5, 5),
            "2 * speed < 2.8",
            {"2 * speed": 3, "speed": 1.5},
            "",
        ),
        ("not eventually(estop)", (3, 6, 3), "estop", {"estop": 1}, "is true"),
        ("eventually(speed > 2)", (0, 7, 0), "eventually(speed > 2)", {"speed": 0}, "between 0 and 1.5"),
        ("speed < 1 until estop", (2, 2, 2), "speed < 1", {"speed": 1.3, "estop": 0}, "before `estop` holds"),
        ("speed < 1 weak_until estop", (2, 2, 2), "speed < 1", {"speed": 1.3, "estop": 0}, "before `estop`"),
        ("estop release speed < 1", (2, 2, 2), "speed < 1", {"speed": 1.3}, ""),
        ("@a @b estop", (0, 0, 0), "estop", {"estop": 0}, ""),
        (
            "not (estop release speed < 9)",
            (3, 3, 3),
            "estop",
            {"estop": 1, "speed": 1.2},
            "`not (speed < 9)`",
        ),
        ("not (false release estop < 9)", (0, 0, 0), "false release estop < 9", {"estop": 0}, "is true"),
        ("always(next(speed < 9))", (7, 7, 7), "next(speed < 9)", {"speed": 0}, "no later row"),
        ("always(not falls(estop))", (7, 7, 7), "falls(estop)", {"estop": 0}, "is true"),
        (
            "eventually[5s, 6s](estop)",
            (0, 0, 0),
            "eventually[5s, 6s](estop)",
            {"estop": 0},
            "beyond the trace",
        ),
        ('always(mode != "stop")', (4, 6, 4), 'mode != "stop"', {"mode": "stop"}, ""),
        (
            "always(rises(estop) implies always[100ms, 1s](speed < 1))",
            (3, 3, 5),
            "speed < 1",
            {"speed": 1.5, "estop at row 3": 1},
            "is false at 0.5 s",
        ),
        (
            "always(estop implies eventually[0, 1s](speed > 1))",
            (6, 6, 6),
            "eventually[0, 1s](speed > 1)",
            {"speed": 0.1, "estop": 1},
            "end cuts the window short",
        ),
    ],
)
def test_the_part_at_fault(text, rows, part, values, words):
    violation = min(check(text).violations, key=lambda each: each.start)
    assert (violation.start, violation.end, violation.row) == rows
    assert (violation.part, violation.values) == (part, values)
    assert words in violation.description


def test_conjuncts_are_listed_worst_first_and_names_are_looked_into():
    definitions = "formula calm = always(not estop)  # a comment\nformula slow = always(speed <\n  1.25)"
    found = [(each.start, each.part) for each in check("calm and slow and slow", definitions).violations]
    assert found == [(5, "speed < 1.25"), (2, "speed < 1.25"), (3, "estop")]


def test_a_relation_is_one_atom():
    result = check("always(not on(ball, ground))", **{"ball.x": [0, 1], "ball.y": [0, 0], "ball.z": [1, 0]})
    assert [(each.part, each.values["ball.z"]) for each in result.violations] == [("on(ball, ground)", 0)]
    assert "object ball: a point" in result.explanation


def test_a_million_violations_cost_nothing_until_they_are_read():
    result = qsl.formula("always(x)").check({"x": np.arange(2_000_000) % 2})
    assert len(result.violations) == result.summary()["violation_count"] == 1_000_000
    assert result.violations[-1].start == 1_999_998
    assert "and 999,995 more" in result.explanation


@pytest.mark.parametrize(
    ("text", "definitions", "x", "row", "words"),
    [
        ("always(x < 2)", "", [1, 1, NAN, NAN], 2, "is NaN"),
        ("always(x < 2)", "", [None] * 12 + [1], 0, "first sample is at 1.2 s"),
        ("always(x < 2)", "", [None, None], 0, "no sample at all"),
        ("always(x < 2)", "stale x after 150ms", [1, None, None, 1], 2, "silent since"),
        ("always(x < 2)", "", [1] * 6 + [None] * 12, 16, "silent since its sample at 0.5 s"),
        ("always[200ms, 1s](ago(x, 100ms) < 2)", "", [1, NAN, 1], 1, "is NaN"),
        ("ago(x, 1s) < 2", "", [1, 1], 0, "that far back"),
        ("always(rate(x, 200ms) < 2)", "", [1, 1], 0, "far enough back"),
        ("always(sqrt(x) < 2)", "", [1, -1], 1, "`sqrt(x)` is unknown"),
        ("at_last(x > 5, x) < 2", "", [1], 0, "has not held yet"),
        ("next(count(x > 5, 1s) < 2)", "", [NAN, 1], 0, "is NaN"),
        ("x < 2 until x > 5", "", [1, NAN, 6], 1, "is NaN"),
    ],
)
def test_unknown_names_the_signal_and_the_row(text, definitions, x, row, words):
    result = check(text, definitions, x=x)
    assert (result.holds, result.unknown.signal, result.unknown.row) == (None, "x", row)
    assert words in result.explanation and result.violations == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("always(speed > 9 implies estop)", "premise `speed > 9` never held"),
        ("always[0, 200ms](estop implies speed < 9)", "never held where it is tested"),
        ('always(estop implies (mode == "idle" implies false))', 'premise `mode == "idle"` never held'),
        ("always[0, 1s](speed < 9)", "ran past the end"),
        ("always[1s, inf](false)", "ran past the end"),
        ("not eventually[0, 20 steps](speed > 9)", "`eventually[0, 20 steps](speed > 9)` ran past"),
        ("always(estop implies always[0, 200ms](speed < 9))", "`always[0, 200ms](speed < 9)` ran past"),
        ("always(rises(estop) implies historically[0, 1s](speed < 9))", "ran past the start"),
        ("always(estop implies speed < 9)", None),
        ("always[0, 700ms](speed < 9)", None),
        ("always(estop implies eventually[0, 5s](speed < 0.05))", None),
        ("always(rises(estop) implies always[0, 200ms](speed < 9))", None),
        ("eventually(always[0, 100ms](speed < 1))", None),
        ("not (speed < 0.1 until[0, 9s] speed > 9)", None),
    ],
)
def test_a_pass_that_proves_little_says_so(text, words):
    result = check(text)
    assert result.holds
    assert [words in note for note in result.doubts] == ([True] if words else [])
    assert result.notes == result.doubts


def test_a_text_that_never_occurs_gets_the_near_label():
    result = check('always(mode != "Stop")')
    assert result.notes == ('mode is never "Stop"; did you mean "stop"?',) and not result.doubts


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("not estop until @hit estop", {"hit": 3}),
        ("eventually(@a speed > 1 and next(eventually(@b speed > 1.4)))", {"a": 2, "b": 5}),
        ("eventually[400ms, 1s](@late speed > 1)", {"late": 5}),
        ("eventually(falls(estop) and once(@fast speed > 1))", {"fast": 5}),
        ("eventually(falls(estop) and previous(estop since @off not estop))", {"off": 2}),
        ("eventually(@a speed > 9) or eventually(@b estop) or eventually(@c speed > 1)", {"b": 3}),
        ("estop implies eventually(@a speed > 1)", {}),
        ("@here estop", {"here": 3}),
        ("eventually(@never speed > 9)", {}),
    ],
)
def test_marks_follow_the_witness_from_first(text, marks):
    assert check(text).marks == marks


def test_collect_takes_only_traces_where_the_formula_holds():
    spec = qsl.parse(
        "formula a = eventually(@hit estop) or @other true  collect mode, twice = 2 * speed at hit"
        "  collect speed at other\n"
        "formula b = @hit estop  collect speed at hit"
    )
    assert spec["a"].check(RUN).collected == {"mode": "run", "twice": 2.4, "speed": None}
    assert spec["b"].check(RUN).collected == {}


def test_the_truth_of_each_part_can_be_drawn():
    result = check("always(estop implies speed < 1)")
    outline = [(depth, text) for depth, text, _ in result.parts]
    assert outline[1:] == [(1, "estop implies speed < 1"), (2, "estop"), (2, "speed < 1")]
    slow = result.parts[-1][2]
    assert [(each.start, each.end) for each in result.where(False, slow)] == [(2, 3), (5, 5)]
    assert result.values(slow.left).tolist() == RUN["speed"]


@pytest.mark.parametrize(
    ("text", "owners"),
    [
        ("always(touches(a, b))", ["a"]),
        ("always(inside(b, a))", ["a"]),
        ("always(touches(declared, b))", ["declared"]),
        ("always(touches(span, interval(5, 6)))", ["span"]),
        ("always(distance(a, b) < 9)", []),
        ("always(touches(b, b))", []),
    ],
)
def test_a_negative_logged_size_is_noted_where_it_is_used(text, owners):
    columns = {f"{name}.{part}": [1, 1, 1] for name in "ab" for part in ("x", "y", "size_x", "size_y")}
    columns |= {"a.size_x": [1, 1, -1], "a.size_y": [0, -1, -1], "w": [NAN, -2, 1]}
    columns |= {"span.lo": [0, 2, 0], "span.hi": [1, 1, 1]}
    result = check(text, "object declared = box(x: 0, y: 0, size: w)", **columns)
    notes = [note.partition(";")[0] for note in result.notes if "negative" in note]
    assert notes == [f"{name} has a negative size, first at 0.1 s (row 1)" for name in owners]


def test_a_nan_entry_points_to_valid():
    gap = check("always(min(ranges) > 0)", ranges=[[1, 2], [1, NAN]]).unknown
    assert "write `min(valid(ranges))`" in gap.remedies[0]


@pytest.mark.parametrize("argument", ["robot", "point(x: robot.x * 2, y: 0)"])
def test_a_part_of_an_argument_is_not_named_as_the_whole(argument):
    result = check(
        f"always(near({argument}))", "relation near(a) = a.x < 1", **{"robot.x": [0, 2], "robot.y": [0, 0]}
    )
    assert result.size.term in ("robot.x", "robot.x * 2")
