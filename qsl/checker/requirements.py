"""What a formula needs of a trace before any row is looked at."""

import re

from qsl import core
from qsl.errors import Error
from qsl.traces import Trace
from qsl.traces.formats import cells

_NO_TIME = "name its time column with --time, or give --rate"


def require_fit(trace: Trace, bound: core.Bound) -> None:
    """Raises an error at the first part that asks for time, text or numbers that the trace lacks."""
    if not len(trace):
        raise Error(f"{trace.name} is empty: it has no rows", bound.root.place)
    advice = _NO_TIME if trace.from_file else "pass time= when making it"
    if trace.microseconds is None and (bound.start, bound.end) != (None, None):
        raise Error(trace.why_untimed or f"{trace.name} has no time, which `from` and `to` need; {advice}")
    nodes = list(core.walk(*bound.roots))
    for node in (each for each in nodes if each.children):
        if trace.microseconds is None and (problem := _need_of_time(node)):
            if trace.why_untimed:
                raise Error(trace.why_untimed)
            raise Error(f"{trace.name} has no time, which {problem}; {advice}", _placed(node, nodes).place)
        if problem := _mismatch(trace, node):
            raise Error(problem, _placed(node, nodes).place)


def _need_of_time(node: core.Node) -> str | None:
    match node:
        case core.Rate() | core.Age():
            return f"{type(node).__name__.lower()} needs"
        case core.Count(_, span) | core.Ago(_, span) if not span.in_steps:
            return "a span in seconds needs (one in steps does not)"
        case core.Eventually() | core.Always() | core.Until() if not node.window.in_steps:
            return "a bound in seconds needs (one in steps does not)"
    return None


def _mismatch(trace: Trace, node: core.Node) -> str | None:
    if isinstance(node, core.TextIs):
        series = trace.series(node.signal.channel)
        is_blank = series.sampled is not None and not series.sampled.any()
        if series.labels is None and not is_blank and (series.values == series.values).any():
            return f'{node.signal.channel} holds numbers in {trace.name}, so it cannot be "{node.text}"'
    elif not isinstance(node, core.Known | core.Age | core.Received):
        for child in node.children:
            if isinstance(child, core.Signal) and (labels := trace.series(child.channel).labels):
                return f"{child.channel} holds text in {trace.name}, not numbers; {_about_text(labels[0])}"
    return None


def _about_text(text: str) -> str:
    if cells.is_number(text):
        return f'"{text}" is stored as text, so save it as a number, with no quotation marks'
    if quantity := re.fullmatch(r"([-+]?[\d.,]+) ?([^\d\s]\S{0,7})", text):
        return f'"{text}" has a unit in its cell, so move {quantity[2]} to the header, or remove it'
    return f'compare it with == or != against text such as "{text[:40]}"'


def _placed(node: core.Node, nodes: list[core.Node]) -> core.Node:
    """The node, or the nearest one around it that the user wrote. Parents come after their children."""
    for later in nodes[nodes.index(node) :]:
        if node.place is None and node in later.children:
            node = later
    return node
