"""Nested future windows on uneven rows: the answer comes on the first row that settles it."""

import random
from itertools import accumulate

import pytest

import qsl
from qsl import core
from qsl.monitor import Template, course
from tests.qsl.monitor.test_bounds import calls
from tests.qsl.monitor.test_same_verdict import SPACINGS, Events, assert_same, stream
from tests.qsl.strategies import TICK, bound


def nested(rng, grammar, depth, past):
    """Mostly windows in seconds, within each other. `past` is the share that look back."""
    if not depth:
        return grammar.atom()
    window, is_past = grammar.window(), rng.random() < past
    while window.in_steps and rng.random() < 0.7:
        window = grammar.window()

    def part():
        return nested(rng, grammar, rng.choice([depth - 1, depth - 1, 0]), past)

    return rng.choice(
        [
            lambda: core.Eventually(part(), window, is_past),
            lambda: core.Always(part(), window, is_past),
            lambda: core.Until(part(), part(), window, is_past),
        ]
        * 3
        + [
            lambda: core.Next(part(), rng.random() < 0.5, is_past, in_edge=is_past),
            lambda: core.Not(part()),
            lambda: rng.choice([core.Iff, core.Implies])(part(), part()),
            lambda: rng.choice([core.And, core.Or])((part(), part())),
        ]
    )()


def counting(rng, grammar):
    window = core.Window(0, rng.randint(1, 6) * TICK, in_steps=False)
    counted = core.Count(core.Eventually(grammar.atom(), window), grammar.span(1))
    return core.Compare(rng.choice("<>"), counted, core.Scalar(1.5))


def answers(template, log):
    monitor = template.start()
    return [monitor.step(time / 1e6, row) for time, row in zip(log.times, log.rows, strict=True)]


def assert_alarms_miss_nothing(seed):
    rng = random.Random(seed)
    grammar = Events(rng, history=False)
    body = counting(rng, grammar) if seed % 8 == 0 else nested(rng, grammar, rng.randint(1, 3), past=0.25)
    template = Template(bound(rng.choice([core.Always, core.Eventually])(body)))
    for spacing in rng.sample(sorted(SPACINGS.keys() - {"even"}), 3):
        log = stream(rng, spacing, may_start_late=False)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(course.Course, "_may_be_settled", lambda _: True)
            replayed = answers(template, log)
        assert answers(template, log) == replayed, seed


def test_an_answer_comes_as_early_as_if_the_backlog_were_replayed_on_every_row():
    for seed in range(80):
        assert_alarms_miss_nothing(seed)


def uneven(count):
    rng = random.Random(0)
    return list(accumulate(rng.choice([0.01, 0.03, 0.2]) for _ in range(count)))


@pytest.mark.parametrize(
    "response",
    ["eventually[0, 60s](always[0, 60s](y < 1))", "y < 2 until[1s, 60s] y < 1", "eventually[1s, 60s](y < 1)"],
)
def test_a_deadline_among_many_uneven_rows(response):
    monitor, times = qsl.formula(f"always(x > 0 implies ({response}))").monitor(["x", "y"]), uneven(1200)
    asked = 201
    given = [monitor.step(time, {"x": row % 2 * (row >= asked), "y": 1}) for row, time in enumerate(times)]
    assert given.index(False) == next(
        row for row, time in enumerate(times) if time > times[asked] + 60.000001
    )


def test_work_on_uneven_rows_does_not_grow_with_a_windows_width():
    def work(width):
        text = f"always(x > 0 implies eventually[0, {width}](always[0, {width}](y < 1)))"
        monitor = qsl.formula(text).monitor(["x", "y"])
        return calls(
            lambda rows: [monitor.step(t, {"x": n % 2, "y": 0}) for n, t in enumerate(uneven(rows))], 400
        )

    assert work("8s") < 1.3 * work("500ms")


def assert_same_after_a_late_start(seed):
    rng = random.Random(seed)
    formula = nested(rng, Events(rng, history=rng.random() < 0.3), rng.randint(2, 3), past=0.5)
    formula = rng.choice([formula, formula, core.Always(formula), core.Eventually(formula)])
    assert_same(bound(formula), stream(rng, rng.choice(list(SPACINGS)), may_start_late=True), seed)


def test_past_and_future_nested_after_a_late_start():
    for seed in range(30):
        assert_same_after_a_late_start(seed)
