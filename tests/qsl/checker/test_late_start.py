"""Files whose signals do not all start on the first row. Rows are 100 ms apart; a dot is no sample."""

import pytest

import qsl


@pytest.fixture
def check(tmp_path):
    def run(text, definitions="", **columns):
        cells = [
            [{".": "", "?": "nan"}.get(cell, cell) for cell in row]
            for row in zip(*columns.values(), strict=True)
        ]
        lines = [",".join([str(row / 10), *values]) for row, values in enumerate(cells)]
        path = tmp_path / "log.csv"
        path.write_text("\n".join([",".join(["time", *columns]), *lines]) + "\n")
        return qsl.parse(definitions).formula(text).check(path)

    return run


@pytest.mark.parametrize(
    ("text", "columns", "holds", "start"),
    [
        ("always(x < 2 and y < 2)", {"x": "1...1", "y": "..111"}, True, 2),
        ("always(historically(y < 2) and count(y > 0, 1s) < 4)", {"y": "..111"}, True, 2),
        ("eventually(y > 2)", {"y": "..111"}, False, 2),
        ("always(y < 2)", {"y": "." * 10 + "1"}, True, 10),
        ("always(y < 2)", {"y": "." * 11 + "1"}, None, 0),
        ("always(x < 2 and y < 2)", {"x": "31111", "y": "..111"}, False, 0),
        ("eventually(y < 2)", {"y": "..111"}, True, 0),
        ("always(x < 2 and y < 2)", {"x": "1?111", "y": "..111"}, None, 0),
        ("always(x < y + 2)", {"x": "1?111", "y": "..111"}, None, 0),
        ("always(sqrt(x - 1) < 2 and y < 2)", {"x": "10111", "y": "..111"}, None, 0),
        ("always(y > 0 implies once(x > 5))", {"x": "07000", "y": "...11"}, True, 3),
        ("always(historically(y > 0) and count(x > 5, 1s) == 1)", {"x": "70000", "y": "...11"}, True, 3),
        ("always(y > 0 and at_last(x > 5, x) == 7)", {"x": "70000", "y": "...11"}, True, 3),
        ("always(rises(x) implies y == 0)", {"x": "00111", "y": "..111"}, False, 0),
        ("not rises(x) and y > 0 or historically(y > 0) and once(x > 5)", {"x": "001", "y": "..1"}, False, 2),
        ("y > 0 and not once(x > 5)", {"x": "07000", "y": "...11"}, False, 3),
        ("always(y < 2)", {"y": "?1111"}, None, 0),
        ("always(y < 2)", {"y": "..1?1"}, None, 2),
        ("always(abs(rate(y, 100ms)) < 2)", {"y": "11111"}, True, 1),
        ("always(abs(rate(y, 2 steps)) < 2)", {"y": ".1.1.1."}, True, 5),
        ("always(y == ago(y, 1.5s))", {"y": "." * 5 + "1" * 20}, True, 20),
        ("always(y == ago(y, 2 steps))", {"y": "11111"}, True, 2),
        ("always(y == ago(y, 1.5s))", {"y": "11111"}, None, 0),
        ("always(rate(y, 100ms) < 2)", {"y": "1" + "." * 20 + "1"}, None, 0),
    ],
)
def test_where_the_verdict_is_taken(check, text, columns, holds, start):
    result = check(text, **columns)
    assert (result.holds, result.start) == (holds, start)
    assert any(f"(row {start})" in note for note in result.notes) == (start > 0)


def test_a_signal_with_a_default_need_not_report(check):
    result = check(
        "always(y < 2 and not estop)", "default estop = 0", y=".1" + "1" * 20, estop="." * 21 + "0"
    )
    assert (result.holds, result.start) == (True, 1)


def test_rows_keep_their_numbers(check):
    result = check("y < 2 until @hit y > 2", y="..113")
    assert (result.first, result.marks, result.truth.tolist()) == (2, {"hit": 4}, [0, 0, 1, 1, 1])
    assert result.summary()["marks"] == {"hit": {"row": 4, "time": 0.4}}
    assert check("y < 2 and always(y < 2)", y="..1?1").unknown.row == 3
    assert check("eventually(y > 5)", y="..111").violations[0].start == 2


def test_rows_before_the_start_are_still_found(check):
    result = check("x > 0 or y > 0", x="01000", y="...01")
    assert (result.holds, result.start, result.first) == (False, 3, 1)
    assert [(each.start, each.end) for each in result.intervals] == [(1, 1), (4, 4)]


def test_a_trace_made_in_python_may_start_late_too():
    assert qsl.formula("always(y < 2)").check(qsl.Trace({"y": [None, 1]}, time=[0, 0.1])).holds


@pytest.mark.parametrize(("first", "holds"), [(20, True), (21, None)])
def test_a_slow_signal_may_start_two_periods_late(check, first, holds):
    assert check("always(y < 2)", y="." * first + "1........." * 4).holds is holds


def test_a_signal_that_is_only_timed_need_not_report(check):
    assert check("always(y < 2 and age(x) < 5s and not received(x))", x="." * 20, y="." + "1" * 19).holds
