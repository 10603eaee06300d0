import numpy as np
import pytest

from acl.learn.operators.model import Sensor
from acl.learn.operators.preconditions import predict

SENSORS = [Sensor("bearing", -100, 100), Sensor("other", -100, 100)]


@pytest.mark.parametrize(
    ("sets_other", "misses", "expected"),
    [("lift", 3, ["bearing", "other"]), ("turn", 3, ["bearing"]), ("turn", 30, ["bearing", "other"])],
)
def test_a_second_condition_that_the_same_activity_sets_needs_more_evidence(sets_other, misses, expected):
    near = [(bearing, 50 + bearing) for bearing in np.linspace(-9, 9, 8)]
    near_misses = [(bearing, -50) for bearing in np.linspace(-8, 8, misses)]
    far = [(bearing, 50) for bearing in np.linspace(30, 90, 80)]
    starts = np.array(near + near_misses + far)
    happened = np.arange(len(starts)) < len(near)
    prediction = predict(SENSORS, starts, happened, likely={"bearing": {"turn"}, "other": {sets_other}})
    assert [condition.sensor for condition in prediction.conditions] == expected
