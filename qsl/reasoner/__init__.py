"""Whether any scene satisfies a formula, what follows from it, and which parameters it allows.

Only `reason` loads scipy and the kernels, so the rest costs a checker or a planner little to import.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from qsl.reasoner.facts import TIME_LIMIT, Facts
from qsl.reasoner.impossible import impossible_parts
from qsl.reasoner.region import Conclusion, Region
from qsl.reasoner.scenes import beyond_scenes
from qsl.reasoner.tables import Table, table

if TYPE_CHECKING:
    from qsl.spec import Formula

__all__ = [
    "TIME_LIMIT",
    "Conclusion",
    "Facts",
    "Region",
    "Table",
    "beyond_scenes",
    "impossible_parts",
    "reason",
    "table",
]


def reason(formula: Formula, *, time_limit: float = TIME_LIMIT, measured: bool = False) -> Facts:
    """Each question gets `time_limit` seconds. If `measured`, ends within the tolerance count as equal."""
    return Facts(formula, time_limit, measured)
