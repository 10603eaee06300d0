"""The HTML report: one file that asks the network for nothing."""

from __future__ import annotations

import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsl.report.verdicts import Verdict, tally, visible

if TYPE_CHECKING:
    from jinja2 import Template

    from qsl.spec import Formula
    from qsl.traces import Log

# Later figures stay compressed until they are opened, which keeps a fleet's report small and quick.
_MOST_OPEN = 10
_ASSETS = Path(__file__).parent / "assets"


def illustrated(formula: Formula, log: Log, strict: bool = False) -> Verdict:
    """The verdict, with figures unless it is a pass."""
    from qsl.report.plan import plan
    from qsl.report.strips import strips

    result = formula.check(log)
    verdict = Verdict.of(result, strict)
    if verdict.outcome == "held":
        return verdict
    figures = _template("figures.html").render(strips=strips(result), plan=plan(formula, log, result))
    return replace(verdict, figures=zlib.compress(figures.encode()))


def html_page(verdicts: Sequence[Verdict], formulas: Sequence[Formula], title: str) -> str:
    from hashlib import sha256

    from markupsafe import Markup

    table: dict[str, dict[str | None, tuple[int, Verdict]]] = {}
    for number, verdict in enumerate(verdicts):
        table.setdefault(verdict.trace, {})[verdict.formula] = number, verdict
    drawn = [number for number, verdict in enumerate(verdicts) if verdict.figures]
    inline = {name: (_ASSETS / name).read_text(encoding="utf-8") for name in ("page.css", "page.js")}
    return _template("page.html").render(
        title=title,
        verdicts=verdicts,
        table=table,
        tally=tally,
        formulas={formula.name: formula for formula in formulas},
        sources=formulas[0].spec.sources,
        opened={n: Markup(zlib.decompress(verdicts[n].figures).decode()) for n in drawn[:_MOST_OPEN]},
        base64=lambda data: b64encode(data).decode(),
        inline={name: Markup(text) for name, text in inline.items()},
        hashes={name: b64encode(sha256(text.encode()).digest()).decode() for name, text in inline.items()},
    )


@cache
def _template(name: str) -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
