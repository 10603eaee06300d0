"""The page: one file that asks the network for nothing, or else only the server that it came from."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qsl.report import Verdict
from qsl.report.packing import packed
from qsl.report.rendering import rendered

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = [_ASSETS / name for name in ("source.js", "bodies.js", "view.js")]


def page(
    title: str,
    data: dict[str, Any] | None,
    ending: tuple[str, str] | None = None,
    verdicts: Sequence[Verdict] = (),
    notes: Sequence[str] = (),
) -> str:
    """With no `data`, it is live. `ending` is the tone and the words of how the last run ended."""
    return rendered(
        _ASSETS / "view.html",
        [_ASSETS / "view.css"],
        _SCRIPTS,
        title=title,
        data=data and packed(data),
        ending=ending,
        verdicts=verdicts,
        notes=notes,
    )
