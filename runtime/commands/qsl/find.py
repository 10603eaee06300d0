from __future__ import annotations

import json
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from qsl import Error, Formula
from qsl.report import visible
from qsl.traces import Log
from runtime.commands.checking import Selection, formula_options, json_lines_option, survey
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED
from runtime.commands.logs import Reading, log_options
from runtime.commands.parallel import worker_options
from runtime.process.workers import Workers

if TYPE_CHECKING:
    from qsl.checker import Interval, Result

_WORTH_SAYING = 1.0  # seconds


@click.command("find")
@formula_options
@json_lines_option
@log_options
@worker_options
def command(
    selection: Selection, paths: tuple[str, ...], as_json: bool, reading: Reading, workers: Workers
) -> None:
    """List the stretches on which a formula holds.

    Exits with 0 if there is one, 1 if there is none, and 2 on bad input.
    """
    found = faulty = False
    with survey(partial(_search, as_json), selection.load(), paths, reading, workers) as findings:
        for finding in findings:
            if isinstance(finding.answer, Error):
                faulty = True
            else:
                holds_somewhere, text = finding.answer
                found |= holds_somewhere
                click.echo(text)
    sys.exit(BAD_INPUT if faulty else 0 if found else NOT_SATISFIED)


def _search(as_json: bool, formula: Formula, log: Log) -> tuple[bool, str]:
    result = formula.check(log)
    return bool(result.intervals), _json(result) if as_json else visible(_text(result))


def _json(result: Result) -> str:
    return json.dumps(
        {
            "trace": result.trace.name,
            "formula": result.bound.name,
            "intervals": [vars(interval) for interval in result.intervals],
            "unknown": [vars(interval) for interval in result.where(None)],
            "notes": result.remarks,
            "objects": dict(result.bound.objects),
        }
    )


def _stretch(interval: Interval, until: float | None) -> str:
    """A signal that reports on change holds for much longer than its one row shows."""
    if until is None or interval.end_time is None or until - interval.end_time <= _WORTH_SAYING:
        return str(interval)
    return f"{interval}, and held until {until:.16g} s"


def _text(result: Result) -> str:
    intervals, gaps = result.intervals, result.where(None)
    how_often = {0: "never holds", 1: "holds once"}.get(len(intervals), f"holds {len(intervals):,} times")
    if gaps and not intervals:
        how_often = "is never known to hold"
    lines = [
        f"{result.trace.name}: {result.bound.name} {how_often}",
        *map(_stretch, intervals, result.held_until),
    ]
    lines += [f"object {name}: {meaning}" for name, meaning in result.bound.objects.items()]
    if gaps:
        others = f", the first of {len(gaps):,} times" if len(gaps) > 1 else ""
        lines.append(f"note: it is unknown {gaps[0]}{others}")
    return "\n  ".join([*lines, *(f"note: {note}" for note in result.remarks)])
