import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import groupby

import click

from qsl.errors import Error
from qsl.traces import SignalSummary, Summary, fold, summarize
from qsl.wording import counted, json_value, printable
from runtime.commands.group import BAD_INPUT, report
from runtime.commands.logs import Reading, log_options

_MOST_TEXTS = 6
_WIDEST_TEXT = 30
_PLAIN = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


@click.command("signals")
@click.argument("paths", metavar="LOG...", nargs=-1, required=True)
@log_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each trace.")
def command(paths: tuple[str, ...], reading: Reading, as_json: bool) -> None:
    """List a log's signals, by the names that formulas use.

    A LOG may be a folder or a glob.
    """
    failed = False
    for path, problem in reading.find(paths).items():
        try:
            if problem:
                raise problem
            summaries = [summarize(log) for log in reading.open(path)]
        except Error as error:
            report(error)
            failed, summaries = True, _without_time(path, reading)
        for summary in summaries:
            click.echo(_as_json(summary) if as_json else "\n".join(_lines(summary)))
    if failed:
        sys.exit(BAD_INPUT)


def _without_time(path: str, reading: Reading) -> list[Summary]:
    """Where only the time is at fault, the list helps to choose --time or --split-by."""
    try:
        (log,) = replace(reading, time=None, rate=1, split_by=None).open(path)
        summary = summarize(log)
    except Error:
        return []
    signals = tuple(replace(signal, rate=None) for signal in summary.signals)
    return [replace(summary, start=None, duration=None, signals=signals, notes=())]


def _as_json(summary: Summary) -> str:
    fields = asdict(summary)
    for signal in fields["signals"]:
        signal.update(low=json_value(signal["low"]), high=json_value(signal["high"]))
    return json.dumps({"trace": fields.pop("name"), **fields}, allow_nan=False)


def _lines(summary: Summary) -> Iterator[str]:
    is_bag = any(signal.topic for signal in summary.signals)
    size = counted(summary.rows, "message" if is_bag else "row")
    if summary.duration is None:
        yield f"{summary.name}: {size}, no time (give --time COLUMN or --rate HZ for bounds in seconds)"
    else:
        source = f", timed by {summary.time_column}" if summary.time_column else ""
        yield f"{summary.name}: {size} over {summary.duration:.6g} s{source}"
    for topic, group in groupby(summary.signals, lambda signal: signal.topic):
        signals = list(group)
        if topic:
            yield f"{topic}: {_pace(signals[0], 'message')}"
        spellings = _spellings([signal.name for signal in signals])
        width = min(max(map(len, spellings)), 60)
        for spelling, signal in zip(spellings, signals, strict=True):
            yield f"  {spelling:{width}}  {_description(signal, summary.rows)}"
    yield from (f"note: {note}" for note in summary.notes)


def _spellings(names: list[str]) -> list[str]:
    """Each name as a formula would have it: plain where that finds it, else in backticks."""
    uses = Counter(map(fold, names))
    spellings = []
    for name in names:
        if _PLAIN.fullmatch(name):
            spellings.append(name)
        elif _PLAIN.fullmatch(fold(name)) and uses[fold(name)] == 1:
            spellings.append(fold(name))
        else:
            spellings.append(f"`{printable(name)}`")
    return spellings


def _description(signal: SignalSummary, rows: int) -> str:
    if signal.problem:
        return f"unreadable: {signal.problem}"
    if signal.topic:
        return signal.kind
    if signal.kind == "array":
        parts = [f"array of up to {signal.length}"]
    elif signal.kind == "text":
        parts = [_texts(signal.texts)]
    elif signal.low is None:
        parts = ["no values"]
    elif signal.low == signal.high:
        parts = [f"always {signal.low:.13g}"]
    else:
        parts = [f"{signal.low:.13g} to {signal.high:.13g}"]
    if 0 < signal.samples < rows:
        parts.append(_pace(signal, "sample"))
    if signal.unknown:
        parts.append(f"{signal.unknown:,} unknown")
    return "; ".join(parts)


def _texts(texts: Sequence[str]) -> str:
    shown = [
        text if len(text) <= _WIDEST_TEXT else f"{text[:_WIDEST_TEXT]}..." for text in texts[:_MOST_TEXTS]
    ]
    listed = ", ".join(f'"{printable(text)}"' for text in shown)
    more = len(texts) - len(shown)
    return f"text: {listed} and {more} more" if more else f"text: {listed}"


def _pace(signal: SignalSummary, noun: str) -> str:
    return counted(signal.samples, noun) + (f" at {signal.rate:.4g} Hz" if signal.rate else "")
