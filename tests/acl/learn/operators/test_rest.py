from types import SimpleNamespace

import numpy as np

from acl.learn.operators import rest


def experience(*stretches):
    """Alternately so many rows without a reading and with one. The activity starts on row 20."""
    seen = np.repeat(np.arange(len(stretches)) % 2, stretches)
    return SimpleNamespace(values=np.where(seen, 1.0, np.nan)[:, None], on=20)


def test_the_end_of_a_dropout_at_rest_does_not_hide_that_an_activity_finds_a_reading():
    members = [experience(0, 8, 1, 51)] * 10 + [experience(50, 10)] * 5
    assert not rest.flips_anyway(members, 0, rest.has_lasting_reading)


def test_a_reading_that_comes_and_goes_by_itself_is_no_effect():
    assert rest.flips_anyway([experience(*[10] * 6)] * 5, 0, rest.has_lasting_reading)
