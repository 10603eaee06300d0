"""Pages from templates. Users' text is escaped, and the page's security policy admits only our own code."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsl.report.verdicts import visible

if TYPE_CHECKING:
    from jinja2 import Template

ASSETS = Path(__file__).parent / "assets"
_FIGURES = '<div class="figures" data-figures="{}"><p>Figures need JavaScript.</p></div>'


def rendered(path: Path, styles: Sequence[Path], scripts: Sequence[Path], **values: Any) -> str:
    """The template also gets `style`, `script`, the hash of each, and `figures(verdict)`."""
    from hashlib import sha256

    from markupsafe import Markup

    for name, files in (("style", styles), ("script", scripts)):
        text = "\n".join(file.read_text(encoding="utf-8") for file in files)
        values |= {name: Markup(text), f"{name}_hash": b64encode(sha256(text.encode()).digest()).decode()}
    return _template(path).render(
        figures=lambda verdict: Markup(_FIGURES).format(verdict.figures) if verdict.figures else "", **values
    )


@cache
def _template(path: Path) -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(path.parent),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(path.name)


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
