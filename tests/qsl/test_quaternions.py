import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import qsl
from qsl import quaternions

QUATERNIONS = np.random.default_rng(0).normal(size=(200, 4))  # of any length
EXPECTED = dict(
    zip(("roll", "pitch", "heading"), Rotation.from_quat(QUATERNIONS).as_euler("xyz").T, strict=True)
)


@pytest.mark.parametrize("part", EXPECTED)
def test_floats_arrays_and_terms_agree_with_scipy(part):
    assert quaternions.angles(*QUATERNIONS.T, xp=np)[part] == pytest.approx(EXPECTED[part])
    assert [quaternions.angles(*each)[part] for each in QUATERNIONS.tolist()] == pytest.approx(EXPECTED[part])
    log = {f"imu.orientation.{axis}": column for axis, column in zip("xyzw", QUATERNIONS.T, strict=True)}
    assert qsl.formula(f"always(abs(imu.{part} - right) < 1e-9)").check(log | {"right": EXPECTED[part]}).holds
