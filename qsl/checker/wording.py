"""How explanations quote formulas and show values."""

import json
import re
from collections.abc import Mapping, Sequence

from qsl import core
from qsl.core.channels import spelled
from qsl.errors import Error

_COMMENT = re.compile(r'("[^"\n]*"|`[^`\n]*`)|#.*')
_LONGEST_QUOTE = 100
_MOST_VALUES = 16


def text_of(node: core.Node) -> str:
    """What the user wrote, on one line."""
    if node.place is not None:
        return " ".join(_COMMENT.sub(lambda match: match[1] or "", node.place.text).split())
    if isinstance(node, core.Not):
        return f"not ({text_of(node.operand)})"
    if isinstance(node, core.Signal):
        return str(node.channel)
    if isinstance(node, core.Member):
        return spelled(str(node.signal.channel), node.steps)
    return node.name if isinstance(node, core.Named) else type(node).__name__.lower()


def written_around(node: core.Node, *roots: core.Node) -> core.Node:
    """The node, or the nearest one around it that the user wrote."""
    for later in core.walk(*roots):  # parents come after their children
        if node.place is None and node in later.children:
            node = later
    return node


def quote(node: core.Node) -> str:
    return f"`{_shortened(text_of(node))}`"


def show(value: float | str | None) -> str:
    """Ten digits, so that a value just past a limit does not look equal to it."""
    if value is None:
        return "unknown"
    return json.dumps(_shortened(value), ensure_ascii=False) if isinstance(value, str) else f"{value:.10g}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


def listed(values: Mapping[str, float | str | None]) -> str:
    shown = [f"{name} = {show(value)}" for name, value in values.items()]
    return ", ".join(shown if len(shown) <= _MOST_VALUES else [*shown[:_MOST_VALUES], "..."])


def no_length(atom: core.Spatial, name: str, size: float | str | None, where: str) -> Error:
    needs = f"{atom.constraint.calculus} needs a length above 0"
    return Error(f"{name} has a length of {show(size)} {where}, but {needs}", atom.place)


def blamed(offenders: Sequence[object]) -> str:
    return f", for {', and '.join(map(str, offenders))}" if offenders else ""
