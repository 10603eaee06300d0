"""A monitor gives the checker's verdict on the same rows, at any spacing, and never takes it back."""

import math
import random
from dataclasses import replace

import pytest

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
    for seed in range(60):
        assert_same(*draw(seed, spacing), seed)


@pytest.mark.parametrize("spacing", ["irregular", "gappy", "even"])
def test_late_starts_and_crops(spacing):
    for seed in range(50):
        assert_same(*draw(seed, spacing, may_start_late=True), seed)
        assert_same(*draw(seed, spacing, is_cropped=True), seed)
