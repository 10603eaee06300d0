"""A monitor gives the checker's verdict on the same rows, at any spacing, and never takes it back."""

import math
import random
from dataclasses import replace

import pytest

import qsl
from benchmarks.monitor import bytes_held
from qsl import core
from qsl.checker import check
from qsl.monitor import Template
from tests.qsl.strategies import LABELS, NUMBERS, TICK, Grammar, Log, trace_of

SPACINGS = {
    "irregular": lambda rng, row: rng.choice([0, 1, 1, 2, 3, 7, 30]) * TICK,
    "off the grid": lambda rng, row: rng.randint(1, 6 * TICK),
    "bursty": lambda rng, row: 4 * TICK if row % 8 == 0 else TICK // 5,
    "gappy": lambda rng, row: rng.choice([3, 25]) * TICK if rng.random() < 0.12 else TICK,
    "jittery": lambda rng, row: 14 * TICK if rng.random() < 0.1 else TICK + rng.randint(0, 9000),
    "even": lambda rng, row: TICK,
}


class Events(Grammar):
    """Also edges, `received`, and the commonest requirements."""

    def atom(self, depth=0):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.07:
            now = super().atom()
            return core.And((now, core.Next(core.Not(now), past=True, in_edge=True)))
        if roll < 0.12:
            return core.Compare("!=", core.Received(self.term(0)), core.Scalar(0.0))
        if roll < 0.17:
            return core.Compare(rng.choice("<>"), core.Age(self.term(0)), core.Scalar(rng.random() / 2))
        return super().atom(depth)

    def _history(self, depth):
        term = super()._history(depth)
        return core.Received(term.term) if isinstance(term, core.Age) else term

    def requirement(self):
        rng, window = self.rng, self.window()
        p, q = self.formula(rng.randint(0, 1)), self.formula(rng.randint(0, 2))
        cut_short = core.Always(core.Constant(False), core.Window(window.high or 0, None, window.in_steps))
        eventually = core.Eventually(q, window)
        response = rng.choice([eventually, core.Always(q, window), core.Or((eventually, cut_short))])
        return rng.choice(
            [
                self.formula(3),
                core.Always(self.formula(2)),
                core.Eventually(self.formula(2), window),
                core.Always(core.Implies(p, response)),
            ]
        )


def stream(rng, spacing, may_start_late):
    times = [0]
    for row in range(1, rng.randint(1, 26)):
        times.append(times[-1] + SPACINGS[spacing](rng, row))
    rows = [{} for _ in times]
    for name in (*NUMBERS, "mode"):
        choices = LABELS if name == "mode" else (-1.0, 0.0, 0.5, 1.0, 2.0, *[math.nan] * (rng.random() < 0.1))
        on_change, changing = rng.random() < 0.4, rng.choice([0.5, 0.2, 0.05])
        first, value = rng.choice([0, 0, 1, 3]) * may_start_late, None
        for row in rows[min(first, len(rows) - 1) :]:
            if value is None or rng.random() < changing:
                value = row[name] = rng.choice(choices)
            elif not on_change:
                row[name] = value
    return Log(rows, times)


def draw(seed, spacing, may_start_late=False, is_cropped=False):
    rng = random.Random(f"{spacing} {seed}")
    log = stream(rng, spacing, may_start_late)
    bound = core.Bound("formula", Events(rng, history=rng.random() < 0.5).requirement(), {})
    if is_cropped:
        start, end = sorted(rng.randint(0, log.times[-1] // TICK) * TICK for _ in range(2))
        bound = replace(bound, start=rng.choice([start, start, None]), end=rng.choice([end, None]))
    return bound, log


def verdicts(bound, log):
    """The checker's, the monitor's at the end, and the monitor's answers on the way."""
    monitor = Template(bound).start()
    answers = [monitor.step(time / 1e6, row) for time, row in zip(log.times, log.rows, strict=True)]
    return check(bound, trace_of(log)).holds, monitor.finish(), answers


def assert_same(bound, log, seed):
    offline, live, answers = verdicts(bound, log)
    given = [answer for answer in answers if answer is not None]
    assert live is offline, seed
    assert answers[len(answers) - len(given) :] == [offline] * len(given), seed


@pytest.mark.parametrize("spacing", SPACINGS)
def test_any_spacing(spacing):
    for seed in range(40):
        assert_same(*draw(seed, spacing), seed)


@pytest.mark.parametrize("spacing", ["irregular", "gappy", "even"])
def test_late_starts_and_crops(spacing):
    for seed in range(25):
        assert_same(*draw(seed, spacing, may_start_late=True), seed)
        assert_same(*draw(seed, spacing, is_cropped=True), seed)


def answers(text, rows):
    """What each step gives, and then `finish`. `rows` has the samples by their time."""
    monitor = qsl.formula(text).monitor()
    return [*(monitor.step(time, samples) for time, samples in rows.items()), monitor.finish()]


DOOR = {0: {"open": 0}, 10: {"open": 1}, 50: {"open": 0}, 60: {}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("always(not (open since[5s, inf] open))", [None, None, False, False, False]),
        ("always[20s, 30s](not open)", [None, None, False, False, False]),
        ("eventually[20s, 30s](open)", [None, None, True, True, True]),
        ("always[51s, inf](not open)", [None, None, None, None, True]),
        ("always(open implies eventually[0, 39s](not open))", [None, None, False, False, False]),
        ("always(open implies (open until[0, 39s] not open))", [None, None, False, False, False]),
        ("eventually(open and always[39s, 45s](open))", [None, None, None, None, True]),
        ("eventually(eventually[7s, 7s](rises(open)) and not open)", [None, None, True, True, True]),
        ("eventually(age(open) == 33)", [None, None, True, True, True]),
        ("always(open implies received(open))", [None, None, False, False, False]),
        ("always(count(open, 100s) <= 1)", [None, None, None, None, True]),
    ],
)
def test_a_door_that_reports_on_change_is_answered_on_the_next_row(text, expected):
    assert answers(text, DOOR) == expected


def test_a_long_pause_costs_no_more_than_a_short_one():
    text = (
        "always(a implies once[1ms, 1ms](a) or ago(a, 1ms) == 1 or always[1ms, 2ms](historically[0, 1ms](a)))"
    )
    assert answers(text, {0: {"a": 0}, 1: {"a": 1}, 10**9: {}})[-1] is True


def test_an_edge_on_the_next_row_waits_for_a_signal_that_may_go_stale():
    rows = {0: {"a": 1}, 0.1: {"a": 1}, 0.2: {"a": 1}, 30: {"a": 1}}
    assert answers("next(next(not next(rises(a))))", rows) == [None] * 5


def test_a_late_start_never_moves_a_window_off_a_missing_value():
    rows = {row / 10: {"x": math.nan if row == 12 else 1} if row >= 5 else {"x": None} for row in range(40)}
    assert answers("always[1s, 2s](x < 5)", rows)[-1] is None
    assert answers("always[1s, 2s](historically[0, 100ms](x < 5))", rows)[-1] is None
    assert answers("always[0, 500ms](x < 5)", rows)[11:] == [True] * 30


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("historically(x > 0 or eventually(y > 0))", True),
        ("once(x < 0 and always(y == 0))", False),
        ("historically(x > 0 iff always(y == 0))", True),
        ("always(y > 0 or historically[300ms, 500ms](x > 0))", True),
        ("eventually[0, 2 steps](y < 0 since[100ms, 700ms] x < 0)", False),
    ],
)
def test_past_operators_pass_over_a_late_start(text, expected):
    rows = {row / 10: {"x": 1 if row else None, "y": 0} for row in range(10)}
    trace = qsl.Trace({name: [row[name] for row in rows.values()] for name in "xy"}, time=list(rows))
    assert answers(text, rows)[-1] is qsl.formula(text).check(trace).holds is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("always(count(x > 0) < 3 and y > 0)", True),
        ("eventually(count(x > 0) > 2 and y > 0)", False),
        ("always(y > 0 and frequency(max_over(x), 500ms) < 5)", True),
    ],
)
def test_after_a_late_start_a_term_has_only_its_own_samples(text, expected):
    rows = {row / 10: {"x": 1 if row in (2, 12) else None, "y": 1} for row in range(20)}
    trace = qsl.Trace({name: [row[name] for row in rows.values()] for name in "xy"}, time=list(rows))
    assert answers(text, rows)[-1] is qsl.formula(text).check(trace).holds is expected


def test_a_rate_of_two_samples_with_one_time_is_no_warm_up():
    monitor = qsl.formula("always(rate(x) < 5)").monitor(["x"])
    for time in 0, 0, 0.1, 0.2:
        monitor.step(time, {"x": 1})
    assert monitor.finish() is None


@pytest.mark.parametrize(("first", "period", "expected"), [(1, 1, True), (8, 5, True), (3, 1, None)])
def test_a_signal_may_start_late_by_a_second_or_two_periods(first, period, expected):
    rows = {time: {"x": 1 if time >= first and (time - first) % period == 0 else None} for time in range(40)}
    assert answers("always(x < 5)", rows)[-1] is expected


def test_one_column_of_an_array_holds_its_value_and_goes_stale():
    rows = {row / 10: {"r[0]": 1, "r[1]": 2 if row < 9 else None} for row in range(30)}
    assert answers("always[0, 1.5s](max(r) == 2)", rows)[-1] is True
    assert answers("always(max(r) == 2)", rows)[-1] is None
    for limit, text, expected in ("300ms", "always[0, 1.5s]", None), ("never", "always", True):
        monitor = qsl.parse(f"stale r after {limit}\nformula f = {text}(max(r) == 2)")["f"].monitor()
        for time, samples in rows.items():
            monitor.step(time, samples)
        assert monitor.finish() is expected


def test_a_doubtful_jump_is_not_passed_over_as_a_late_start():
    rows = {row / 10: {"yaw": 3 if row else -3, "y": 1 if row > 1 else None} for row in range(4)}
    assert answers("always(abs(rate(yaw)) < 1 and y > 0)", rows)[-1] is None


@pytest.mark.parametrize(
    "text",
    [
        "always(x > 0.5 implies (x < 2 until[0, 2s] always[0, 1s](x < 2)) or eventually(x > 2))",
        "always(rate(x, 1s) < 1e9 and (x < 2 or once[1s, 2s](eventually[0, 1s](x > 0.5))))",
    ],
)
def test_memory_is_flat_on_an_irregular_stream(text):
    monitor, rng, time, sizes = qsl.formula(text).monitor(["x"]), random.Random(0), 0.0, []
    for row in range(1, 1001):
        time += rng.uniform(0.01, 0.9)
        assert monitor.step(time, {"x": rng.random()}) is None
        if row % 50 == 0:
            sizes.append(bytes_held(monitor))
    assert max(sizes[12:]) < 1.3 * max(sizes[:12])


@pytest.mark.parametrize("text", ["always(x < 5)", "always(historically[0, 3s](x < 5))"])
def test_a_signal_goes_stale_on_time_after_any_change_of_pace(text):
    formula = qsl.formula(text)
    for seed in range(40):
        rng, times, xs = random.Random(seed), [0.0], [1.0]
        for _ in range(3):
            period = rng.choice([0.05, 0.5, 1, 4])
            for value in [1.0] * rng.randint(1, 14) + [None] * rng.choice([0, 0, 8, 10, 11, 25]):
                times.append(round(times[-1] + period, 2))
                xs.append(value)
        expected = formula.check(qsl.Trace({"x": xs}, time=times)).holds
        assert answers(text, {time: {"x": x} for time, x in zip(times, xs, strict=True)})[-1] is expected, (
            seed
        )


def test_no_message_stands_for_the_time_after_it():
    rows = {row / 2: {"scan": 1} for row in range(12)}
    assert answers("always(eventually[0, 100ms](received(scan)))", rows)[1:] == [False] * 12
    assert answers("always(eventually[0, 500ms](received(scan)))", rows)[-1] is True
