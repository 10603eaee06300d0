"""What the commands that write verdicts share: the options, files and exit status of a set of verdicts."""

from collections.abc import Sequence
from pathlib import Path

import click

from qsl.errors import Error
from qsl.report import Verdict, tally
from runtime.commands.group import BAD_INPUT, NOT_SATISFIED

OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

strict_option = click.option(
    "--strict", is_flag=True, help="Fail a pass whose premise never held or whose window was cut short."
)
junit_option = click.option(
    "--junit", metavar="FILE.xml", type=OUTPUT_FILE, help="Also write the verdicts as JUnit XML."
)


def prepare(output: Path | None, start: str, kind: str = "report") -> None:
    """Refuse, before any work, to replace a file that does not begin as ours do: it might be a log."""
    if output is None:
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot make the folder {output.parent}: {str(error.strerror).lower()}") from None
    if output.is_file():
        with output.open("rb") as existing:
            if existing.read(len(start.encode())) not in (b"", start.encode()):
                raise Error(f"{output} exists and is not an earlier {kind}; remove it or choose another name")


def summary(verdicts: Sequence[Verdict]) -> str:
    wording = {"error": "in error"}
    return ", ".join(f"{count:,} {wording.get(name, name)}" for name, count in tally(verdicts).items())


def exit_status(verdicts: Sequence[Verdict]) -> int:
    outcomes = tally(verdicts).keys()
    return BAD_INPUT if "error" in outcomes else NOT_SATISFIED if outcomes - {"held"} else 0
