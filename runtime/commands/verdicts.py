"""What the commands that write verdicts share: the options, files and exit status of a set of verdicts."""

from collections.abc import Sequence
from pathlib import Path

import click

from qsl.report import Verdict, tally
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

strict_option = click.option(
    "--strict", is_flag=True, help="Fail a pass whose premise never held or whose window was cut short."
)
junit_option = click.option(
    "--junit", metavar="FILE.xml", type=OUTPUT_FILE, help="Also write the verdicts as JUnit XML."
)


def summary(verdicts: Sequence[Verdict]) -> str:
    wording = {"error": "in error"}
    return ", ".join(f"{count:,} {wording.get(name, name)}" for name, count in tally(verdicts).items())


def exit_status(verdicts: Sequence[Verdict]) -> int:
    outcomes = tally(verdicts).keys()
    return BAD_INPUT if "error" in outcomes else NOT_SATISFIED if outcomes - {"held"} else 0
