"""What a formula needs of a trace before any row is looked at."""

import re

from qsl import core
from qsl.checker.wording import written_around
from qsl.core.channels import spelled
from qsl.core.drift import is_weighted
from qsl.core.timing import Timing
from qsl.errors import Error
from qsl.traces import Series, Trace
from qsl.traces.formats import cells
from qsl.traces.series import Listed

_NO_TIME = "name its time column with --time, or give --rate"
_TAKES_ANY_TYPE = core.Known | Timing | core.Number | core.Member | core.Entries


def require_fit(trace: Trace, bound: core.Bound) -> None:
    """Raises an error at the first part that asks for time, text or numbers that the trace lacks."""
    if not len(trace):
        raise Error(f"{trace.name} is empty: it has no rows", bound.root.place)
    advice = _NO_TIME if trace.from_file else "pass time= when making it"
    if trace.microseconds is None and (bound.start, bound.end) != (None, None):
        raise Error(trace.why_untimed or f"{trace.name} has no time, which `from` and `to` need; {advice}")
    for node in core.walk(*bound.roots):
        if trace.microseconds is None and (need := _need_of_time(node)):
            if trace.why_untimed:
                raise Error(trace.why_untimed)
            problem: str | None = f"{trace.name} has no time, which {need}; {advice}"
        else:
            problem = _mismatch(trace, node)
        if problem:
            raise Error(problem, written_around(node, *bound.roots).place)


def _need_of_time(node: core.Node) -> str | None:
    match node:
        case core.Rate() | core.Age() | core.Now() | core.Frequency():
            return f"{type(node).__name__.lower()} needs"
        case core.Over(span=None) if is_weighted(node):
            return "a statistic that weighs values by time needs (one with a span in steps does not)"
        case core.Count(span=span) | core.Ago(span=span) | core.Over(span=span) if span and not span.in_steps:
            return "a span in seconds needs (one in steps does not)"
        case core.Eventually() | core.Always() | core.Until() if not node.window.in_steps:
            return "a bound in seconds needs (one in steps does not)"
    return None


def stored(trace: Trace, text: core.Text) -> tuple[str, Series]:
    """The name of a signal, or of a field of a list's entries, and all its samples."""
    if isinstance(text, core.Signal):
        return str(text.channel), trace.series(text.channel)
    listed = trace.series(text.signal.channel)
    samples = listed.array.entries if isinstance(listed, Listed) else listed
    return spelled(str(text.signal.channel), text.steps), samples


def _mismatch(trace: Trace, node: core.Node) -> str | None:
    if isinstance(node, _TAKES_ANY_TYPE):
        return None
    operands = node.children
    if isinstance(node, core.Quantifier):  # a key may be text
        operands = (node.body,) if isinstance(node, core.Aggregate) else ()
    read = [stored(trace, operand) for operand in operands if isinstance(operand, core.Text)]
    numeric = (name for name, series in read if _has_numbers(series))
    if isinstance(node, core.TextIs | core.TextHas):
        wish = f'be "{node.text}"' if isinstance(node, core.TextIs) else f'have "{node.part}" in it'
        return next((f"{name} holds numbers in {trace.name}, so it cannot {wish}" for name in numeric), None)
    texts = [(name, series.labels[0]) for name, series in read if series.labels]
    may_be_texts = isinstance(node, core.Compare) and node.operator in ("==", "!=") and len(read) == 2
    if not texts or (may_be_texts and not any(numeric)):
        return None
    return f"{texts[0][0]} holds text in {trace.name}, not numbers; {_about_text(texts[0][1])}"


def _has_numbers(series: Series) -> bool:
    is_blank = series.sampled is not None and not series.sampled.any()
    return series.labels is None and not is_blank and bool((series.values == series.values).any())


def _about_text(text: str) -> str:
    if cells.is_number(text):
        return f'"{text}" is stored as text, so read it with number(...), or save it with no quotation marks'
    if quantity := re.fullmatch(r"([-+]?[\d.,]+) ?([^\d\s]\S{0,7})", text):
        return f'"{text}" has a unit in its cell, so move {quantity[2]} to the header, or remove it'
    return f'compare it with == or != against text such as "{text[:40]}"'
