"""A difference from the baseline in words, for the terminal, the page and JUnit alike."""

import math
from typing import NamedTuple

from qsl.baseline import Difference, Sample
from qsl.checker.measuring import figure
from qsl.report.verdicts import Verdict


class Cells(NamedTuple):
    name: str
    baseline: str
    new: str
    change: str
    p: str
    verdict: str


def cells(difference: Difference) -> Cells:
    kind, old, new, p = difference.kind, difference.baseline, difference.new, difference.p
    change = difference.change / abs(old.mean) if old.mean else math.nan
    gaps = [
        f"{side.incomplete} {which} with missing data"
        for which, side in (("new", new), ("baseline", old))
        if side.incomplete
    ]
    verdict = f"{difference.verdict}, beyond the scatter" if difference.differs else difference.verdict
    return Cells(
        difference.name,
        _side(kind, old),
        _side(kind, new),
        f"{change:+.1%}" if kind == "metric" and math.isfinite(change) else "",
        "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "; ".join([verdict, *gaps]),
    )


def as_verdict(difference: Difference) -> Verdict:
    row = cells(difference)
    text = f"{row.name}: {row.verdict}\n  {row.new}, against {row.baseline} in the baseline"
    return Verdict("against the baseline", row.name, "held" if difference.passed else "failed", text)


def _side(kind: str, side: Sample) -> str:
    if kind == "formula":
        return f"held {round(side.mean * side.runs) if side.runs else 0} of {side.runs}"
    scatter = f" ± {side.deviation:.2g}" if math.isfinite(side.deviation) else ""
    return f"{figure(side.mean)}{scatter} (n={side.runs})" if side.runs else "unknown"
