"""The angles of a quaternion, as ROS has them: roll about x, then pitch about y, then heading about z.

Its length does not matter, but must not be 0. `xp` is `math` for floats, or `numpy` for arrays.
calculi/attitude.py spells the same out as terms of a formula.
"""

import math
from types import ModuleType
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Real = TypeVar("Real", float, NDArray[np.float64])


def heading(x: Real, y: Real, z: Real, w: Real, xp: ModuleType = math) -> Real:
    angle: Real = xp.atan2(2 * (w * z + x * y), (w * w + x * x) - (y * y + z * z))
    return angle


def angles(x: Real, y: Real, z: Real, w: Real, xp: ModuleType = math) -> dict[str, Real]:
    """By name: heading, roll and pitch."""
    left, up = 2 * (w * x + y * z), (w * w + z * z) - (x * x + y * y)
    return {
        "heading": heading(x, y, z, w, xp),
        "roll": xp.atan2(left, up),
        "pitch": xp.atan2(2 * (w * y - z * x), xp.hypot(left, up)),
    }
