import sys
from functools import partial
from pathlib import Path

import click

from qsl import Error
from qsl.outputs import Output
from qsl.report import Verdict, html_page, illustrated, junit_xml
from runtime.commands.checking import Selection, formula_options, survey
from runtime.commands.logs import Reading, log_options
from runtime.commands.options import overwrite_option
from runtime.commands.parallel import worker_options
from runtime.commands.verdicts import OUTPUT_FILE, exit_status, junit_option, strict_option, summary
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
    help="Where to write.",
)
@strict_option
@junit_option
@overwrite_option
@log_options
@worker_options
def command(
    selection: Selection,
    paths: tuple[str, ...],
    output: Path,
    strict: bool,
    junit: Path | None,
    overwrite: bool,
    reading: Reading,
    workers: Workers,
) -> None:
    """Write the verdicts, and figures of each failure, as one HTML file. A TRACE may be a folder or a glob.

    Exits with 0 if every formula holds, 1 if one fails or is unknown, and 2 on bad input.
    """
    if junit and junit.resolve() == output.resolve():
        raise click.UsageError("give --output and --junit different files")
    formulas = selection.load()
    page = Output(output, "report", overwrite=overwrite)
    results = Output(junit, "JUnit report", overwrite=overwrite) if junit else None
    with survey(partial(illustrated, strict=strict), formulas, paths, reading, workers) as findings:
        verdicts = [
            Verdict(each.trace, each.formula, "error", str(each.answer))
            if isinstance(each.answer, Error)
            else each.answer
            for each in findings
        ]
    page.write(html_page(verdicts, formulas, selection.spec or "QSL report"))
    if results:
        results.write(junit_xml(verdicts))
    click.echo(f"{output}: {summary(verdicts)}")
    sys.exit(exit_status(verdicts))
