"""Whether any scene satisfies a formula, what follows from it, and which parameters it allows.

Only making `Facts` loads Z3, scipy and the kernels, so the rest costs a checker or a planner little.
"""

from qsl.reasoner.facts import TIME_LIMIT, Facts
from qsl.reasoner.impossible import impossible_parts
from qsl.reasoner.region import Conclusion, Region
from qsl.reasoner.scenes import beyond_scenes
from qsl.reasoner.tables import table

__all__ = [
    "TIME_LIMIT",
    "Conclusion",
    "Facts",
    "Region",
    "beyond_scenes",
    "impossible_parts",
    "table",
]
