import json
import sys
from collections import Counter
from typing import Any

import click

from qsl.errors import Error
from runtime.commands.checking import NOT_SATISFIED, Selection, check_file, formula_options, passes
from runtime.commands.group import BAD_INPUT, report
from runtime.commands.logs import Reading, log_options

_COLOURS = {"held": "green", "failed": "red", "unknown": "yellow"}


@click.command("check")
@formula_options
@click.option(
    "--strict", is_flag=True, help="Fail a pass whose premise never held or whose window was cut short."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each trace and formula.")
@log_options
def command(
    selection: Selection, paths: tuple[str, ...], strict: bool, as_json: bool, reading: Reading
) -> None:
    """Give a verdict, with its reasons, for each trace and formula.

    Exits with 0 if every formula holds, 1 if one fails or is unknown, and 2 on bad input.
    """
    formulas = selection.load()
    tally: Counter[str] = Counter()
    for path in paths:
        for verdict in check_file(path, formulas, reading):
            if isinstance(verdict, Error):
                report(verdict)
                tally["in error"] += 1
                continue
            passed = passes(verdict, strict)
            outcome = "held" if passed else "unknown" if verdict["holds"] is None else "failed"
            tally[outcome] += 1
            click.echo(json.dumps(verdict | {"passed": passed}) if as_json else _text(verdict, outcome))
    if tally.total() > 1 and not as_json:
        click.echo(", ".join(f"{tally[each]:,} {each}" for each in (*_COLOURS, "in error") if tally[each]))
    sys.exit(BAD_INPUT if tally["in error"] else NOT_SATISFIED if tally.total() > tally["held"] else 0)


def _text(verdict: dict[str, Any], outcome: str) -> str:
    headline, *reasons = verdict["explanation"].split("\n")
    if verdict["holds"] and outcome == "failed":
        headline += ", but fails --strict"
    return "\n".join([f"{verdict['trace']}: {click.style(headline, _COLOURS[outcome])}", *reasons])
