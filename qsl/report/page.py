"""The HTML report: one file that asks the network for nothing."""

from __future__ import annotations

import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from qsl.report.rendering import ASSETS, rendered, template
from qsl.report.verdicts import Verdict, tally

if TYPE_CHECKING:
    from qsl.spec import Formula
    from qsl.traces import Log

# Later figures stay compressed until they are opened, which keeps a fleet's report small and quick.
_MOST_OPEN = 10


def illustrated(formula: Formula, log: Log, strict: bool = False) -> Verdict:
    """The verdict, with figures unless it is a pass."""
    from qsl.report.plan import plan
    from qsl.report.strips import strips

    result = formula.check(log)
    verdict = Verdict.of(result, strict)
    if verdict.outcome == "held":
        return verdict
    figures = template(ASSETS / "figures.html").render(strips=strips(result), plan=plan(formula, log, result))
    return replace(verdict, figures=zlib.compress(figures.encode()))


def html_page(verdicts: Sequence[Verdict], formulas: Sequence[Formula], title: str) -> str:
    table: dict[str, dict[str | None, tuple[int, Verdict]]] = {}
    for number, verdict in enumerate(verdicts):
        table.setdefault(verdict.trace, {})[verdict.formula] = number, verdict
    drawn = [number for number, verdict in enumerate(verdicts) if verdict.figures]
    return rendered(
        ASSETS / "page.html",
        [ASSETS / "page.css"],
        [ASSETS / "page.js"],
        title=title,
        verdicts=verdicts,
        table=table,
        tally=tally,
        formulas={formula.name: formula for formula in formulas},
        sources=formulas[0].spec.sources,
        opened=drawn[:_MOST_OPEN],
        base64=lambda data: b64encode(data).decode(),
    )
