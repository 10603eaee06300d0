"""A metric's value on one log, and how much of the log it rests on.

A formula sees a metric over a gap as unknown. Here the gap is left out, and the coverage says so.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qsl import core
from qsl.checker.evaluation import Evaluation
from qsl.checker.gaps import find_gap
from qsl.checker.verdicts import evaluate
from qsl.core.gaps import Gap
from qsl.core.vigilance import certainly, is_known
from qsl.traces import Trace
from qsl.traces.series import Mask
from qsl.wording import in_seconds, json_value

if TYPE_CHECKING:
    import polars as pl

_BRIEFLY_LATE = 0.99
_ALMOST_ALL = 0.999999  # a gap that takes no time, as on the last row, is still one


@dataclass(frozen=True)
class Measurement:
    """`value` is NaN if unknown. `coverage` is the share of the log's time, or rows, that had the data."""

    trace: str
    name: str
    value: float
    coverage: float = 1.0
    gap: str | None = None  # what is missing
    notes: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether a formula could use it: nothing is missing, unless before a late start."""
        return self.gap is None

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "unknown"
        if self.is_whole and self.coverage > _BRIEFLY_LATE:
            return figure(self.value)
        return f"{figure(self.value)} (covers {math.floor(round(self.coverage * 1000, 6)) / 10:g}%)"


def figure(value: float) -> str:
    """Six digits, but a count or a time stamp keeps all of its own."""
    return (
        np.format_float_positional(value, 3, trim="-") if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:.6g}"
    )


class Measurements(Mapping[str, float]):
    """The metrics of one log, by name."""

    def __init__(self, each: Sequence[Measurement]) -> None:
        self.each = {one.name: one for one in each}
        self.trace = each[0].trace
        self.coverage = {one.name: one.coverage for one in each}

    def __getitem__(self, name: str) -> float:
        return self.each[name].value

    def __iter__(self) -> Iterator[str]:
        return iter(self.each)

    def __len__(self) -> int:
        return len(self.each)

    def __repr__(self) -> str:
        return f"{self.trace}: " + ", ".join(f"{name} = {one}" for name, one in self.each.items())

    def summary(self) -> dict[str, Any]:
        """Plain data that is strict JSON: a line of `qsl measure --json`."""
        return {
            "trace": self.trace,
            "metrics": {name: json_value(value) for name, value in self.items()},
            "coverage": self.coverage,
            "gaps": {name: one.gap for name, one in self.each.items() if one.gap},
            "notes": list(dict.fromkeys(note for one in self.each.values() for note in one.notes)),
        }

    def row(self) -> dict[str, str | float | None]:
        """The log's name, each value or None, and each coverage."""
        values = {name: None if math.isnan(value) else value for name, value in self.items()}
        shares = {f"{name}.coverage": share for name, share in self.coverage.items()}
        return {"trace.name" if "trace" in self else "trace": self.trace, **values, **shares}

    def to_polars(self) -> pl.DataFrame:
        """One row, so that those of many logs can be concatenated."""
        import polars as pl

        row = self.row()
        return pl.DataFrame([row], dict.fromkeys(row, pl.Float64) | {next(iter(row)): pl.String})

    def to_pandas(self) -> Any:
        return self.to_polars().to_pandas()


def measure(bound: core.Bound, trace: Trace) -> Measurement:
    """`bound` is a metric's, so its root compares the value with itself."""
    evaluation = evaluate(bound, trace)
    found = Measurement(trace.name, bound.name, _value(evaluation, bound.root), notes=tuple(trace.notes))
    if not math.isnan(found.value):
        return replace(found, coverage=_share(evaluation, np.arange(evaluation.rows) >= evaluation.start))
    gap = _described(find_gap(evaluation, bound.root))
    root, needs = _over_gaps(bound.root, evaluation)
    if not needs:
        return replace(found, coverage=0.0, gap=gap)
    has_data = core.And(tuple(needs))
    del evaluation
    evaluation = evaluate(replace(bound, root=core.Or((core.Constant(True), root, has_data))), trace)
    is_covered = evaluation.bits.unpack(evaluation.where(has_data, True))
    value = _value(evaluation, root) if is_covered.any() else math.nan  # a sum of no data is not 0
    return replace(found, value=value, coverage=_share(evaluation, is_covered), gap=gap)


def _described(gap: Gap) -> str:
    start, end = gap.start_time, gap.end_time
    if start is None or end is None or start == end:
        return gap.description
    return f"{gap.description}; that lasts from {in_seconds(start)} to {in_seconds(end)}"


def _value(evaluation: Evaluation, root: core.Formula) -> float:
    assert isinstance(root, core.Compare)
    value = evaluation.value(root.left, evaluation.rows - 1)
    return math.nan if value is None else float(value)


def _over_gaps(root: core.Formula, evaluation: Evaluation) -> tuple[core.Formula, list[core.Formula]]:
    """With each statistic of the whole log leaving out what is unknown; and the tests that nothing is."""
    free, timeline = core.free_variables(root), evaluation.timeline
    rebuilt: dict[core.Node, Any] = {}
    needs: list[core.Formula] = []
    for written in core.walk(root):
        node = rebuilt[written] = replace(written, **core.fields_with(written, rebuilt))
        if free[written] or not isinstance(node, core.Over | core.Count):
            continue
        if node.span and node.span.length < timeline.extent(node.span.in_steps):
            continue
        if isinstance(node, core.Count):
            rebuilt[written] = replace(node, formula=certainly(node.formula))
            needs.append(is_known(node.formula))
        else:
            during = node.during or core.Constant(True)
            kept = core.And((certainly(during), core.Known(node.term)))
            rebuilt[written] = replace(node, during=kept)
            needs.append(core.Or((kept, certainly(core.Not(during)))))
    return rebuilt[root], needs


def _share(evaluation: Evaluation, is_covered: Mask) -> float:
    timeline = evaluation.timeline
    if is_covered.all():
        return 1.0
    if timeline.is_timed and timeline.extent(False):
        return min(
            float(np.diff(timeline.times)[is_covered[:-1]].sum()) / timeline.extent(False), _ALMOST_ALL
        )
    return float(is_covered.mean())
