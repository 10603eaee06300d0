"""qsl tighten, against numpy and against the checker at neighbouring values."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qsl
from qsl.tightening import Knob, NotMonotone, threshold

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 200))
ASKED, ANSWERED = np.isin(np.arange(200), [10, 50, 120]), np.isin(np.arange(200), [13, 67, 125])
LOG = qsl.Trace({"x": X, "y": Y, "ask": ASKED, "answer": ANSWERED}, time=np.arange(200) / 10)


def tightened(formula, start="1", more="", log=LOG):
    return threshold(Knob(qsl.parse(f"const c = {start} {more} formula f = {formula}")["f"], "c"), log)


@pytest.mark.parametrize(
    ("formula", "start", "value", "row"),
    [
        ("always(x <= c)", "1", X.max(), X.argmax()),
        ("always(x < c)", "inf", math.nextafter(X.max(), 9), X.argmax()),
        ("always(x >= c)", "1e9", X.min(), X.argmin()),
        ("always(-c <= x <= c)", "1", abs(X).max(), abs(X).argmax()),
        ("eventually(x > c)", "1", math.nextafter(X.max(), 0), X.argmax()),
        ("always(y > 1 implies x <= c)", "0", X[Y > 1].max(), np.where(Y > 1, X, -9).argmax()),
        ("eventually[0, c] answer", "1s", 1.3, 13),
        ("always(count(ask) <= c)", "0", 3, 120),
        ("always(ask implies eventually[0, c] answer)", "20ms", 1.7, 50),
        ("always(ask implies eventually[0, c ms] answer)", "1", 1700, 50),
        ("always(ask implies eventually[0, c] answer)", "99 steps", 17, 50),
        ("always(ask implies always[0, c] not answer)", "1s", 0.299999, 13),
        ("always(answer implies max_over(ask, c) > 0)", "1s", 1.600001, 67),  # ask is held for a row
    ],
)
def test_values_and_moments(formula, start, value, row):
    found = tightened(formula, start)
    assert found.row == row
    assert found.value == value


def test_a_constant_is_followed_through_definitions():
    more = "const d = 1 - 2 * c signal room = d - x relation over(a, b) = a > b"
    assert tightened("always(over(room, 0))", more=more).value == pytest.approx((1 - X.max()) / 2)
    assert tightened("always(ask implies eventually[0, d] answer)", "1s", "const d = c + 200ms").value == 1.5


@pytest.mark.parametrize(
    ("formula", "more"),
    [
        ("always(x < c and y > c)", ""),
        ("always(x == c)", ""),
        ("always(abs(x - c) < 9)", ""),
        ("always(x < d)", "const d = (c - 5) ^ 2"),
        ("always(x < d)", "const d = c * c"),
        ("always(x < 1 / c)", ""),
        ("always(x * c < 1)", ""),
        ("eventually(rises(x > c))", ""),
        ("always(x > c iff ask)", ""),
        ("eventually[c s, (c + 1) s] ask", ""),
        ("always(mean_over(x, c s) < 1)", ""),
        ("always(x < c)", "from c s"),
        ("always(x < c)", "default x = c"),
        ("always(mean_over(x, while: y > c) < c)", ""),
    ],
)
def test_what_is_not_monotone_is_refused(formula, more):
    with pytest.raises(NotMonotone):
        tightened(formula, more=more)


def test_an_index_is_not_overlooked():
    with pytest.raises(qsl.Error):
        tightened("always(r[c] < c)", log=qsl.Trace({"r": np.ones((2, 3))}))


def _of(templates, parts):
    return st.builds(str.format, st.sampled_from(templates), parts, parts)


TERMS = st.recursive(
    st.sampled_from(["x", "y", "c", "c", "0.5"]),
    lambda t: _of(["({} + {})", "({} - {})", "({} * {})", "(-{})", "abs({})", "max({}, {})", "({} / -2)"], t),
    max_leaves=3,
)
_TEMPORAL = ["until", "weak_until", "release", "since"]
FORMULAS = st.recursive(
    _of(["{} < {}", "{} >= {}"], TERMS),
    lambda f: _of(
        ["not ({})", "({}) and ({})", "({}) implies ({})", "count({}, c s) > 3", "duration({}, c s) < 1"]
        + [
            f"{word}{b}({{}})"
            for word in ("always", "weak_eventually", "once")
            for b in ("[0, c s]", "[c s, 4s]")
        ]
        + [f"({{}}) {word}{b} ({{}})" for word in _TEMPORAL for b in ("[0, c s]", "[c s, 4s]")],
        f,
    ),
    max_leaves=3,
)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(FORMULAS)
def test_an_accepted_formula_holds_on_the_loose_side_of_its_value_alone(formula):
    try:
        found = tightened(f"always[5s, 5.3s]({formula})")
    except qsl.Error:
        return
    for value in (0, 0.1, 0.35, 1, 2.2, 4):
        holds = qsl.parse(f"const c = {value}").formula(f"always[5s, 5.3s]({formula})").check(LOG).holds
        assert bool(holds) == (value * found.direction >= found.looseness)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.qsl").write_text("const limit = 1 formula low = always(x <= limit) formula other = x > 0")
    for name, peak in {"a": 3, "b": 5, "c": 4, "gap": "nan"}.items():
        Path(f"{name}.csv").write_text(f"time,x\n0,1\n0.5,{peak}\n1,2\n")
    return ["qsl", "tighten", "s.qsl", "-f", "low", "--const", "limit", "a.csv", "b.csv", "c.csv"]


def test_the_loosest_log_sets_the_value(cli, logs):
    found = json.loads(cli(*logs, "--json", "-j", "2").stdout)
    assert (found["value"], found["trace"], found["time"], found["held"]) == (5, "b.csv", 0.5, 3)
    assert cli(*logs).stdout.startswith("limit = 5 is the least at which low holds on 3 of 3 traces")


def test_an_unknown_log_never_counts_as_holding(cli, logs):
    result = cli(*logs, "gap.csv", "--json")
    assert (result.exit_code, json.loads(result.stdout)["value"]) == (1, None)
    found = json.loads(cli(*logs, "gap.csv", "--share", "50%", "--json").stdout)
    assert (found["value"], found["failing"], found["unknown"]) == (4, ["b.csv", "gap.csv"], ["gap.csv"])


def test_an_unreadable_log_gives_no_value(cli, logs):
    result = cli(*logs, "absent.csv")
    assert (result.exit_code, result.stdout) == (2, "")


def test_a_statistic_is_tightened_as_a_metric_and_refused_at_the_start():
    assert tightened("top <= c", more="metric top = max_over(x)").value == X.max()
    with pytest.raises(qsl.Error, match="name the statistic with `metric`"):
        tightened("max_over(x) <= c")
