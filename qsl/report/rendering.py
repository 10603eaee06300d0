"""Pages from templates. Users' text is escaped, and the page's security policy admits only our own code."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qsl.report.verdicts import visible
from qsl.wording import counted

if TYPE_CHECKING:
    from jinja2 import Template

ASSETS = Path(__file__).parent / "assets"
# What every page has. Its own come after these.
_SCRIPTS = [ASSETS / name for name in ("time.js", "plots.js", "scene.js", "figures.js")]
_STYLES = [ASSETS / name for name in ("page.css", "plots.css")]
_WORDS = {"held": "holds", "failed": "fails", "unknown": "unknown", "error": "error"}
_FIGURES = '<div class="figures" data-figures="{}"><p>Figures need JavaScript.</p></div>'


def rendered(path: Path, styles: Sequence[Path], scripts: Sequence[Path], **values: Any) -> str:
    """The template extends base.html, and also gets `figures(verdict)`, `words` and `counted`."""
    from hashlib import sha256

    from markupsafe import Markup

    for name, files in (("style", [*_STYLES, *styles]), ("script", [*_SCRIPTS, *scripts])):
        text = "\n".join(file.read_text(encoding="utf-8") for file in files)
        values |= {name: Markup(text), f"{name}_hash": b64encode(sha256(text.encode()).digest()).decode()}
    return _template(path).render(
        figures=lambda verdict: Markup(_FIGURES).format(verdict.figures) if verdict.figures else "", **values
    )


@cache
def _template(path: Path) -> Template:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([path.parent, ASSETS]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": _WORDS, "counted": counted}
    return environment.get_template(path.name)


def _shown(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
