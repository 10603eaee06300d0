import sys
from functools import partial
from pathlib import Path

import click

from qsl import Error
from qsl.report import JUNIT_START, PAGE_START, Verdict, html_page, illustrated, junit_xml
from runtime.commands.checking import Selection, formula_options, survey
from runtime.commands.logs import Reading, log_options
from runtime.commands.parallel import worker_options
from runtime.commands.verdicts import OUTPUT_FILE, exit_status, junit_option, prepare, strict_option, summary
from runtime.process.workers import Workers


@click.command("report")
@formula_options
@click.option(
    "-o",
    "--output",
    metavar="FILE.html",
    type=OUTPUT_FILE,
    default="report.html",
    show_default=True,
    help="Where to write. Only an earlier report is replaced.",
)
@strict_option
@junit_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    output: Path,
    strict: bool,
    junit: Path | None,
    reading: Reading,
    workers: Workers,
) -> None:
    """Write the verdicts, and figures of each failure, as one HTML file. A TRACE may be a folder or a glob.

    Exits with 0 if every formula holds, 1 if one fails or is unknown, and 2 on bad input.
    """
    if junit and junit.resolve() == output.resolve():
        raise click.UsageError("give --output and --junit different files")
    formulas = selection.load()
    prepare(output, PAGE_START)
    prepare(junit, JUNIT_START)
    with survey(partial(illustrated, strict=strict), formulas, paths, reading, workers) as findings:
        verdicts = [
            Verdict(each.trace, each.formula, "error", str(each.answer))
            if isinstance(each.answer, Error)
            else each.answer
            for each in findings
        ]
    output.write_bytes(html_page(verdicts, formulas, selection.spec or "QSL report").encode())
    if junit:
        junit.write_bytes(junit_xml(verdicts).encode())
    click.echo(f"{output}: {summary(verdicts)}")
    sys.exit(exit_status(verdicts))
