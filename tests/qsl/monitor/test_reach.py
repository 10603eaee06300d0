"""Time that passes with no row gives the verdict on a log that is longer than its rows."""

import random

import pytest

import qsl
from qsl.checker import check
from qsl.monitor import Template
from tests.qsl.monitor.test_same_verdict import SPACINGS, draw
from tests.qsl.strategies import TICK, Log, trace_of


def assert_same(spacing, seed):
    rng = random.Random(seed)
    bound, log = draw(seed, spacing, may_start_late=rng.random() < 0.3, is_cropped=rng.random() < 0.2)
    head, tail = (rng.choice([0, 1, 3, 15]) * TICK for _ in range(2))
    log = Log(log.rows, [time + head for time in log.times])
    if len(log.times) > 1 and max(map(int.__sub__, log.times[1:5], log.times)) > 2_000_000:
        return  # first rows so slow are not waited for
    trace, monitor = trace_of(log), Template(bound).start()
    trace.log_ends = 0, log.times[-1] + tail
    answers, last = [monitor.reach(0)], 0
    for time, row in [*zip(log.times, log.rows, strict=True), (trace.log_ends[1], None)]:
        answers += [monitor.reach(now / 1e6) for now in sorted(rng.randint(last, time) for _ in range(2))]
        answers += [] if row is None else [monitor.step(time / 1e6, row)]
        last = time
    monitor.end(last / 1e6)
    offline = check(bound, trace).holds
    assert monitor.finish() is offline, seed
    assert set(answers) <= {None, offline}, seed


@pytest.mark.parametrize("spacing", SPACINGS)
def test_the_verdict_is_the_checkers(spacing):
    for seed in range(25):
        assert_same(spacing, seed)


def test_a_deadline_passes_with_no_row():
    monitor = qsl.formula("always(rises(open) implies eventually[0, 30s](not open))").monitor(["open"])
    assert [monitor.step(0, {"open": 0}), monitor.step(1000, {"open": 1})] == [None, None]
    assert [monitor.reach(1030), monitor.reach(1030.1)] == [None, False]


def test_a_message_that_never_comes():
    monitor = qsl.formula("eventually[0, 5s](received(beat))").monitor(["beat"])
    assert [monitor.reach(time) for time in (0, 5, 5.02, 5.04)][1::2] == [None, False]


def test_a_stretch_with_no_row_leaves_steps_unknown():
    monitor = qsl.parse("from 200ms\nto 1400ms\nformula f = always[1 steps, inf](x > 0)")["f"].monitor(["x"])
    for time in 0, 0.3, 1:
        monitor.reach(time)
    monitor.step(1.5, {"x": 1})
    assert monitor.finish() is None
