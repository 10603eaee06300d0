"""The spatial calculi and measures, each spelled out in the core language's arithmetic."""

from qsl.calculi import algebra, attitude, bodies, collision, directions, frames, intervals, measures
from qsl.calculi.bodies import AXES, LINE, PARTS, SIDES, TILTS, Body, Extent, shared_axes
from qsl.calculi.catalogue import CALCULUS_NAMES, Calculus, calculus, constrain

__all__ = [
    "AXES",
    "CALCULUS_NAMES",
    "LINE",
    "PARTS",
    "SIDES",
    "TILTS",
    "Body",
    "Calculus",
    "Extent",
    "algebra",
    "attitude",
    "bodies",
    "calculus",
    "collision",
    "constrain",
    "directions",
    "frames",
    "intervals",
    "measures",
    "shared_axes",
]
