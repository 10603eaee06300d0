from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.control.pace import Lateness, Pace


def wake_times(work):
    """When each tick begins at 100 Hz if each takes that long, on a clock that oversleeps a little."""
    now = 50.0

    def sleep(seconds):
        nonlocal now
        now += seconds + 0.0002

    pace = Pace(0.01, lambda: now, sleep)
    times = []
    for seconds in work:
        times.append(pace.wait())
        now += seconds
    return times, pace


def test_lateness_does_not_add_up():
    times, pace = wake_times([0.003] * 1001)
    assert times[-1] == pytest.approx(10.0002)
    assert pace.overruns == 0


def test_missed_deadlines_are_counted_and_left_out():
    times, pace = wake_times([0, 0.052, 0, 0, 0])
    assert times == pytest.approx([0, 0.0102, 0.0622, 0.0702, 0.0802])
    assert pace.overruns == 4
    assert pace.lateness.worst == pytest.approx(0.0422)


@given(st.lists(st.floats(0, 0.05), min_size=2, max_size=30))
def test_ticks_never_come_in_a_burst(work):
    times, pace = wake_times(work)
    assert all(later - earlier >= 0.005 - 1e-9 for earlier, later in pairwise(times))
    assert len(times) + pace.overruns == round(times[-1] / 0.01) + 1


def test_quantiles_agree_with_numpy():
    samples = np.random.default_rng(1).lognormal(-9, 1, 5000)
    lateness = Lateness()
    for sample in samples:
        lateness.add(sample)
    for share in (0.5, 0.99, 1):
        assert lateness.quantile(share) == pytest.approx(np.quantile(samples, share), rel=0.05)
