"""The HTML report: one file that asks the network for nothing."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qsl.report.rendering import ASSETS, rendered
from qsl.report.verdicts import Verdict, tally

if TYPE_CHECKING:
    from qsl.baseline import Difference
    from qsl.checker import Size
    from qsl.checker.measuring import Measurement
    from qsl.spec import Formula
    from qsl.traces import Log

# Other figures are not drawn until they are opened, which keeps a fleet's report quick.
_MOST_OPEN, _MOST_PASSES_OPEN = 10, 3


def illustrated(formula: Formula, log: Log, strict: bool = False, among: int = 1) -> Verdict:
    """The verdict with its figures, in the detail that suits a page of so many verdicts."""
    from qsl.report.figures import figures
    from qsl.report.packing import packed

    result = formula.check(log)
    drawn = packed(figures(formula, log, result, among))
    return replace(
        Verdict.of(result, strict),
        figures=drawn,
        size=_brief(result.size, "worst" if result.holds is False else "closest"),
    )


def _brief(size: Size | None, word: str) -> str:
    from qsl.checker import show

    if size is None:
        return ""
    number = size.margin if size.value is None else size.value
    short = float(f"{number:.4g}")
    is_clear = size.limit is None or abs(short - number) * 2 < abs(number - size.limit)
    words = f"{'margin' if size.value is None else word} {show(short if is_clear else number)}"
    return f"{words} (partial)" if size.partial else words


def _problems_first(case: tuple[int, Verdict]) -> tuple[bool, bool]:
    _, verdict = case
    return verdict.outcome == "held", verdict.allowed


def html_page(
    verdicts: Sequence[Verdict],
    formulas: Sequence[Formula],
    title: str,
    measurements: Sequence[Measurement] = (),
    baseline: Sequence[Measurement] = (),
    differences: Sequence[Difference] = (),
    allowed: Collection[str] = (),
) -> str:
    """`formulas` has the metrics too. `baseline` is their measurements on the baseline's logs."""
    from qsl.report.comparison import cells
    from qsl.report.spread import spread
    from qsl.spec import Metric

    table: dict[str, dict[str | None, tuple[int, Verdict]]] = {}
    for number, verdict in enumerate(verdicts):
        table.setdefault(verdict.trace, {})[verdict.formula] = number, verdict
    measured: dict[str, dict[str, Measurement]] = {}
    for each in measurements:
        table.setdefault(each.trace, {})
        measured.setdefault(each.trace, {})[each.name] = each
    metrics = {each.name: each for each in formulas if isinstance(each, Metric)}
    sides = {
        name: [[each for each in side if each.name == name] for side in (measurements, baseline)]
        for name in metrics
    }
    cases = sorted(enumerate(verdicts), key=_problems_first)
    problems = [number for number, verdict in cases if verdict.outcome != "held" and verdict.figures]
    return rendered(
        ASSETS / "page.html",
        [],
        [ASSETS / "page.js"],
        title=title,
        verdicts=verdicts,
        cases=cases,
        table=table,
        tally=tally,
        formulas={each.name: each for each in formulas if each.name not in metrics},
        metrics=metrics,
        measured=measured,
        spreads={name: spread(new, old) for name, (new, old) in sides.items() if len(new) + len(old) > 1},
        compared=[
            (cells(each), "held" if each.passed else "allowed" if each.name in allowed else "failed")
            for each in differences
        ],
        sources=formulas[0].spec.sources,
        opened=problems[:_MOST_OPEN] or range(_MOST_PASSES_OPEN),
    )
