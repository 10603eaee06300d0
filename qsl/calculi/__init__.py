"""The spatial calculi and measures, each spelled out in the core language's arithmetic."""

from qsl.calculi.bodies import Body, Extent
from qsl.calculi.catalogue import CALCULUS_NAMES, Calculus, calculus, constrain

__all__ = ["CALCULUS_NAMES", "Body", "Calculus", "Extent", "calculus", "constrain"]
